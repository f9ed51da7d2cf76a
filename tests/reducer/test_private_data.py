"""What is left of data still has the cause, and the result names all of it that is original."""

import csv
import io
import json
import sys

import openpyxl
import pandas
import pytest
import yaml

from bonsai_nb.reducer.data.formats import open_document
from bonsai_nb.reducer.data.shrink import Shrinker
from bonsai_nb.reducer.data.specimens import Clues
from bonsai_nb.reducer.rejection import Rejection
from support.reducing import contents, reduced, texts

MAIN = [sys.executable, "-S", "main.py"]
ROWS = "rows = list(csv.DictReader(io.StringIO(data.decode())))\n"


def failure(code, data):
    modules = {"csv": csv, "io": io, "json": json, "pandas": pandas, "yaml": yaml}
    try:
        exec(code, modules | {"data": data})
    except Exception as error:
        return type(error).__name__, str(error)


def shrunk(path, data, code):
    """What is left, and what the result says of it."""
    data = data if isinstance(data, bytes) else data.encode()
    kind, message = wanted = failure(code, data)

    def attempt(candidate, what):
        found = failure(code, candidate)
        return None if found == wanted else Rejection("other failure" if found else "passes")

    shrinker = Shrinker(path, open_document(path, data), attempt)
    is_check = kind == "AssertionError"
    shrinker.shrink(Clues(message, code, is_check, True, kind == "ZeroDivisionError"))
    left = shrinker.document.render(shrinker.gone, shrinker.plain)
    assert failure(code, left) == wanted
    return left, str(shrinker.report())


def table(header, usual, odd):
    rows = (odd if n == 20 else usual.format(n=n + 1) for n in range(40))
    return "".join(f"{line}\n" for line in [*filter(None, [header]), *rows])


AGES = {f"person{n}@example.org": {"age": "old" if n == 5 else n} for n in range(9)}
PRIVATE = {
    "a title": (
        "a.csv",
        table("Staff of person & Co,,\n,,\nname,city,age", "person{n},Oslo,{n}", "person,Rome,old"),
        "pandas.read_csv(io.BytesIO(data), skiprows=2)['age'].astype(int)",
    ),
    "no header": (
        "a.csv",
        "person@example.org,Oslo\n" + table("", "person{n}@example.org,Oslo", "person@old,Rome,x"),
        "for mail, city in csv.reader(io.StringIO(data.decode())): pass",
    ),
    "words after a time": (
        "a.csv",
        table("note,age", "x,{n}", "2023-01-05 10:30 call person,old"),
        ROWS + "[(row['note'], int(row['age'])) for row in rows]",
    ),
    "keys of JSON": ("a.json", json.dumps(AGES), "[int(v['age']) for v in json.loads(data).values()]"),
    "keys of YAML": ("a.yaml", yaml.dump(AGES), "[int(v['age']) for v in yaml.safe_load(data).values()]"),
    "a broken line": (
        "a.jsonl",
        table("", '{{"n": {n}, "m": "x"}}', "person was here"),
        "[json.loads(line)['m'] for line in data.splitlines()]",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", PRIVATE)
def test_text_that_is_no_cell_is_made_plain_too(name):
    left, _ = shrunk(*PRIVATE[name])
    assert b"person" not in left and len(left) < 70


def test_a_workbook_keeps_its_header_below_its_title():
    book, stream = openpyxl.Workbook(), io.BytesIO()
    people = ([f"person{n}", "old" if n == 5 else n] for n in range(9))
    for row in [["Staff of person & Co"], [], ["name", "age"], *people]:
        book.active.append(row)
    book.save(stream)
    code = "pandas.read_excel(io.BytesIO(data), skiprows=2)['age'].astype(int)"
    left, said = shrunk("a.xlsx", stream.getvalue(), code)
    assert list(openpyxl.load_workbook(io.BytesIO(left)).active.values) == [
        ("a",), (None,), ("age",), ("old",)
    ]  # fmt: skip
    assert "'old' in the age of row 6 (line 9)" in said


def test_a_name_that_the_code_does_not_hold_is_listed_in_its_own_letters():
    data = table("Größe;n", "{n};1", "groß;1").encode("cp1252")
    code = "pandas.read_csv(io.BytesIO(data), sep=';', encoding='cp1252').astype(int)"
    left, said = shrunk("a.csv", data, code)
    assert left == "Größe\ngroß\n".encode("cp1252")
    assert said.endswith("'groß' in the Größe of row 21 (line 22). Names that stay: 'Größe'.")


def test_the_failing_row_is_the_only_one_of_its_kind_to_stay():
    code = ROWS + "[__import__('datetime').date.fromisoformat(row['day']) for row in rows]"
    left, _ = shrunk("a.csv", table("day", "2023-01-05", "2023-02-30"), code)  # "day is out of…"
    assert left == b"day\n2023-02-30\n"


def test_a_plain_value_that_its_type_cannot_hold_is_only_rejected():
    frame = pandas.DataFrame({"n": range(-128, 128)}, dtype="int8")
    code = "1 / (pandas.read_parquet(io.BytesIO(data))['n'].nunique() - 256)"
    left, _ = shrunk("a.parquet", frame.to_parquet(), code)
    assert pandas.read_parquet(io.BytesIO(left))["n"].dtype == "int8"


CAUSES = {
    "a plain value that is as wrong": (
        table("status", "paid", "Paid "),
        ROWS + "assert all(row['status'] in ('paid', 'due') for row in rows)",
        ("row['status']", "row['status'].strip().lower()"),
    ),
    "a zero that is as wrong": (
        table("part,whole", "{n},50", "0,70"),
        ROWS + "[int(row['whole']) / int(row['part']) for row in rows]",
        ("int(row['whole']) / int(row['part'])", "int(row['part']) / int(row['whole'])"),
    ),
    "a number taken for text": (
        table("year", "2021", "2023"),
        ROWS + "[row for row in rows if row['year'] == 2023][0]",
        ("2023", "'2023'"),
    ),
    "a date out of range": (
        table("day", "2023-01-01", "2024-06-01"),
        ROWS + "[row for row in rows if row['day'] > '2042'][0]",
        ("2042", "2024"),
    ),
    "two conditions": (
        table("city,age", "Oslo,{n}", "Rome,30"),
        ROWS + "[row for row in rows if row['city'] == 'rome' and int(row['age']) > 18][0]",
        ("rome", "Rome"),
    ),
    "a title taken for the header": (
        table("Staff,\n,\nname,age", "person{n},{n}", "person,1"),
        "pandas.read_csv(io.BytesIO(data))['age'][0]",
        ("(data))", "(data), skiprows=2)"),
    ),
    "a wrapper": (
        '{"page": 1, "items": [{"price": 5}, {"price": 6}]}',
        "[item['price'] for item in json.loads(data)][0]",
        ("(data)", "(data)['items']"),
    ),
}


@pytest.mark.parametrize("name", CAUSES)
def test_the_repair_works_on_what_is_left(name):
    data, code, repair = CAUSES[name]
    left, _ = shrunk("a.json" if data[0] == "{" else "a.csv", data, code)
    assert left.count(b"\n") <= 5 and failure(code.replace(*repair), left) is None


def test_keys_that_nearly_join_stay_in_both_files(monkeypatch):
    script = """\
        import csv
        known = {row["code"] for row in csv.DictReader(open("shops.csv"))}
        [row for row in csv.DictReader(open("sales.csv")) if row["shop"] in known][0]
        """
    sales, shops = table("shop,by", "K{n} ,person", "K0 ,person"), table("code", "K3{n}", "K7")
    result = reduced({"main.py": script, "sales.csv": sales, "shops.csv": shops}, MAIN)
    left = texts(result)
    assert "person" not in left["sales.csv"] and left["sales.csv"].count("\n") <= 3
    monkeypatch.chdir(result.output)
    exec(left["main.py"].replace('["shop"]', '["shop"].strip()'), {})


def test_a_value_in_the_message_is_not_taken_for_a_position():
    script = """\
        import csv
        for row in csv.DictReader(open("a.csv")):
            if not 0 < int(row["age"]) < 100:
                raise ValueError(f"no age: {row['age']}")
        """
    result = reduced({"main.py": script, "a.csv": "age\n104\n"}, MAIN)
    assert result.failure == "ValueError: no age: 104"


def test_nothing_ships_of_a_file_that_is_not_read_or_of_an_earlier_message():
    script = """\
        import csv, os
        wrong = [row for row in csv.DictReader(open("a.csv")) if row["age"] == "old"]
        assert not (wrong and os.path.exists("b.csv")), wrong
        """
    data = table("name,age", "person{n},{n}", "person,old")
    result = reduced({"main.py": script, "a.csv": data, "b.csv": data.replace("old", "1")}, MAIN)
    assert b"person" not in contents(result.output)["bonsai-manifest.json"]
    assert [each.path for each in result.data] == ["a.csv", "b.csv"]


def test_records_that_are_imported_are_data_too():
    people = [{"name": f"person{n}", "tags": None if n == 7 else ["x"]} for n in range(12)]
    script = 'require("./a.json").map((each) => each.name + each.tags.length);\n'
    result = reduced({"main.js": script, "a.json": json.dumps(people)}, ["node", "main.js"])
    assert "person" not in texts(result)["a.json"] and result.data[0].original == 12
