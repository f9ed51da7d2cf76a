"""Data comes down to the rows that matter, and nothing private stays that is not needed."""

import gzip
import io
import json
import math
import sys
from xml.etree import ElementTree

import numpy
import pandas
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from bonsai_nb.core import limits
from bonsai_nb.core.secrets import Secrets
from bonsai_nb.core.snapshot import File
from bonsai_nb.reducer.data.formats import open_document
from bonsai_nb.reducer.data.minimise import minimise
from bonsai_nb.reducer.data.shrink import Shrinker
from bonsai_nb.reducer.data.specimens import Clues
from bonsai_nb.reducer.export import leaks
from bonsai_nb.reducer.rejection import Rejection
from support.reducing import reduced, texts

MAIN = [sys.executable, "-S", "main.py"]
ROWS = "import csv\nrows = list(csv.DictReader(open('people.csv')))\n"
PEOPLE = pandas.DataFrame(
    {
        "name": [f"Zoë {n}" for n in range(200)],
        "city": pandas.Categorical(["Oslo", "Paris"] * 100),
        "born": pandas.date_range("1971-03-04", periods=200),
        "age": [-7 if n == 150 else 20 + n % 60 for n in range(200)],
    }
)
RECORDS = json.loads(PEOPLE.to_json(orient="records", date_format="iso"))


def people(count, **changed):
    rows = (changed.get(f"at{n}", f"person{n},Oslo,{20 + n % 60}") for n in range(count))
    return "name,city,age\n" + "".join(f"{row}\n" for row in rows)


@pytest.mark.slow
def test_a_file_over_the_limit_comes_down_to_its_row_by_the_failing_value():
    table = people(300_000, at170000="Ann Lee,Rome,unknown")
    assert len(table) > limits.FILE_BYTES
    script = "import csv\nfor row in csv.DictReader(open('people.csv')):\n    int(row['age'])\n"
    result = reduced({"people.csv": table, "main.py": script}, MAIN, snippet=True)
    assert texts(result)["people.csv"] == "age\nunknown\n" and result.runs < 25
    (data,) = result.to_json()["data"]
    assert data["places"] == ["row 170001 (line 170002)"]
    assert data["values"] == [("the age of row 170001 (line 170002)", "unknown")]
    assert "io.StringIO(" in result.snippet and "Ann" not in result.snippet


def test_a_row_that_is_too_long_keeps_none_of_its_values():
    table = people(50, at30="Ann Lee,Rome,41,has asthma")
    script = ROWS + "for row in rows:\n    assert None not in row, 'too long'\n"
    left = texts(reduced({"people.csv": table, "main.py": script}, MAIN))["people.csv"]
    header, row = left.splitlines()
    assert row.count(",") == header.count(",") + 1 and "asthma" not in row


def test_two_rows_that_clash_are_found_and_made_plain():
    table = people(1000, at123="Ann Lee,Rome,30", at876="Ann Lee,Bern,41")
    script = f"{ROWS}assert len({{row['name'] for row in rows}}) == len(rows), len(rows)\n"
    result = reduced({"people.csv": table, "main.py": script}, MAIN)
    assert texts(result)["people.csv"] == "name\na\na\n" and result.runs < 45
    assert result.data[0].places == ["row 124 (line 125)", "row 877 (line 878)"]
    assert "No original value is left" in str(result.data[0])


def test_a_position_in_the_message_may_shrink_with_the_data():
    script = "import json, sys\njson.loads('[' + ','.join(sys.stdin) + ']')\n"
    lines = "".join("12 oops 13\n" if n == 70 else f"{n}\n" for n in range(100))
    result = reduced({"main.py": script}, MAIN, stdin=lines)
    assert texts(result)["bonsai-stdin.txt"] == "0 a \n" and "line 1" in result.failure


def test_data_stays_whole_when_any_part_of_it_would_fail_the_check():
    script = f"{ROWS}assert sum(int(row['age']) for row in rows[1:]) == 1035\n"
    result = reduced({"people.csv": people(30), "main.py": script}, MAIN)
    assert texts(result)["people.csv"] == people(30)
    assert "original values are still in it" in str(result.data[0])


@pytest.mark.parametrize(
    "line, old, new",
    [
        ("[row['Age'] for row in rows]", "Age", "age"),
        ("[row for row in rows if row['city'] == 'rome'][0]", "rome", "Rome"),
        ("[row for row in rows if int(row['age']) > 780][0]", "780", "78"),
    ],
)
def test_what_a_repair_would_look_for_stays(line, old, new, monkeypatch):
    files = {"people.csv": people(90, at50="Ann,Rome,30"), "main.py": f"{ROWS}{line}\n"}
    result = reduced(files, MAIN)
    left = texts(result)
    assert left["people.csv"].count("\n") <= 3 and "person" not in left["people.csv"]
    monkeypatch.chdir(result.output)
    exec(left["main.py"].replace(old, new), {})


SALES = "city,units,price\n" + "Oslo,3,250\n" * 40 + "Rome,1,{}\n" + "Bern,4,75\n" * 40


@pytest.mark.parametrize(
    "odd, line, repair",
    [
        ('"1,200"', 'df.mean(numeric_only=True)["price"]', {"thousands": ","}),
        ("ask", "df.mean(numeric_only=True).price", {"na_values": "ask"}),
        ("ask", 'df.select_dtypes("number").filter(like="price").iloc[:, 0]', {"na_values": "ask"}),
        ("ask", 'df["price"] / 2', {"na_values": "ask"}),
    ],
)
def test_the_odd_value_that_makes_a_column_text_stays(odd, line, repair):
    def failure(data, **options):
        try:
            eval(line, {"df": from_csv(**options)(data)})
        except Exception as error:
            return str(error)

    def attempt(candidate, what):
        return None if failure(candidate) == message else Rejection("passes")

    data = SALES.format(odd).encode()
    message = failure(data)
    shrinker = Shrinker("a.csv", open_document("a.csv", data), attempt)
    shrinker.shrink(Clues(message, line, needs_control=False, is_assertion=False))
    left = shrinker.document.render(shrinker.gone, shrinker.plain)
    assert left.decode() in (f"price\n0\n{odd}\n", f"price\n{odd}\n")
    assert failure(left) == message and failure(left, **repair) is None


@pytest.mark.parametrize(
    "path, text, line, old, new",
    [
        (
            "a.json",
            '{"by": "person", "result": {"page": 1, "items": [{"n": 5}, {"n": 6}]}}',
            "json.load(open('a.json'))['items'][0]",
            "['items']",
            "['result']['items']",
        ),
        (
            "a.csv",
            "id,name\n" + "".join(f"{n},person{n}\n" for n in range(60)),
            "{row['id']: 1 for row in csv.DictReader(open('a.csv'))}[42]",
            "42",
            "'42'",
        ),
        (
            "a.conf",
            "owner = person\nport = 8080\nmode = fast\n",
            "int(dict(line.partition('=')[::2] for line in open('a.conf'))['port'])",
            "'='",
            "' = '",
        ),
    ],
)
def test_what_is_missed_is_not_deleted(path, text, line, old, new, monkeypatch):
    result = reduced({path: text, "main.py": f"import csv, json\n{line}\n"}, MAIN)
    left = texts(result)
    assert "person" not in left[path]
    monkeypatch.chdir(result.output)
    exec(left["main.py"].replace(old, new), {})


def saved(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def from_csv(**options):
    return lambda data: pandas.read_csv(io.BytesIO(data), **options)


ARRAY = numpy.array([[n + 0.5, age] for n, age in enumerate(PEOPLE.age)], "float32")
SEMICOLONS = PEOPLE.to_csv(sep=";", index=False, lineterminator="\r\n", quoting=1)
FORMATS = {
    "excel.csv": (SEMICOLONS.encode("utf-8-sig"), from_csv(sep=";")),
    "latin.csv": (PEOPLE.to_csv().encode("latin-1"), from_csv(encoding="latin-1")),
    "wide.tsv": (PEOPLE.to_csv(sep="\t").encode("utf-16"), from_csv(sep="\t", encoding="utf-16")),
    "titled.csv": (f"Staff\n\n{PEOPLE.to_csv()}".encode(), from_csv(skiprows=2)),
    "lines.csv": (PEOPLE.assign(name='Zoë\n"Z", 1').to_csv().encode(), from_csv()),
    "a.csv.gz": (gzip.compress(PEOPLE.to_csv().encode()), from_csv(compression="gzip")),
    "a.jsonl": (
        "".join(json.dumps(record) + "\n" for record in RECORDS).encode(),
        lambda data: pandas.read_json(io.BytesIO(data), lines=True),
    ),
    "a.parquet": (saved(PEOPLE.to_parquet), lambda data: pandas.read_parquet(io.BytesIO(data))),
    "a.xlsx": (saved(PEOPLE.to_excel), lambda data: pandas.read_excel(io.BytesIO(data))),
    "a.npy": (
        saved(lambda stream: numpy.save(stream, ARRAY)),
        lambda data: pandas.DataFrame({"age": numpy.load(io.BytesIO(data))[:, -1]}),
    ),
    "a.npz": (
        saved(lambda stream: numpy.savez(stream, name=ARRAY, age=PEOPLE.age)),
        lambda data: pandas.DataFrame({"age": numpy.load(io.BytesIO(data))["age"]}),
    ),
    "a.json": (
        json.dumps({"by": "Zoë", "people": RECORDS}, indent=1).encode(),
        lambda data: pandas.DataFrame(json.loads(data)["people"]),
    ),
    "a.yaml": (
        f"# By Zoë\n{yaml.dump({'by': 'Zoë', 'people': RECORDS}, allow_unicode=True)}".encode(),
        lambda data: pandas.DataFrame(yaml.safe_load(data)["people"]),
    ),
    "a.xml": (
        PEOPLE.to_xml(parser="etree").replace("<data>", '<data by="Zoë"><!-- Zoë -->').encode(),
        lambda data: pandas.DataFrame(
            {"age": [int(e.text) for e in ElementTree.XML(data).iter("age")]}
        ),
    ),
}


@pytest.mark.parametrize("path", FORMATS)
def test_each_format_keeps_its_one_value_with_its_type_and_encoding(path):
    data, read = FORMATS[path]
    best = [data]

    def attempt(candidate, what):
        try:
            frame = read(candidate)
            is_kept = (frame["age"] == -7).any() and ("born" in frame or path[-3:] in "npy npz xml")
        except Exception:
            is_kept = False
        best.extend([candidate] if is_kept and what else [])
        return None if is_kept else Rejection("passes")

    shrinker = Shrinker(path, open_document(path, data), attempt)
    shrinker.shrink(Clues("", "", needs_control=False, is_assertion=False))
    before, after = read(data), read(best[-1])
    assert len(after) == 1 and "name" not in after and "1971" not in after.to_string()
    assert after.dtypes.to_dict() == before.dtypes[after.columns].to_dict()
    assert [float(text) for _, text in shrinker.report().values] == [-7]
    assert not any(word in best[-1] for word in (b"Zo", b"Oslo", b"Paris"))
    assert shrinker.document.render(shrinker.gone, shrinker.plain) == best[-1]
    if path in ("excel.csv", "wide.tsv"):
        assert best[-1][:2] == data[:2] and (b"\r" in best[-1]) == (b"\r" in data)


USERS = pandas.DataFrame(
    {"key": ["colour", "size"], "password": ["sunshine", 'Vq8 "m",Zt'], "api_key": ["9f3b7c1d", ""]}
)
WITH_SECRETS = {
    "a.csv": (USERS.to_csv().encode("utf-16"), from_csv(encoding="utf-16")),
    "a.txt": (USERS.to_csv(sep="\t").encode(), from_csv(sep="\t")),
    "a.parquet": (saved(USERS.to_parquet), FORMATS["a.parquet"][1]),
    "a.xlsx": (saved(USERS.to_excel), FORMATS["a.xlsx"][1]),
    "a.json": (USERS.to_json().encode(), lambda data: pandas.DataFrame(json.loads(data))),
    "a.jsonl": (USERS.to_json(orient="records", lines=True).encode(), FORMATS["a.jsonl"][1]),
    "a.yaml": (yaml.dump({"people": USERS.to_dict("records")}).encode(), FORMATS["a.yaml"][1]),
}


@pytest.mark.parametrize("path", WITH_SECRETS)
def test_values_under_a_secret_s_name_are_made_up_in_each_format(path):
    data, read = WITH_SECRETS[path]
    frame = read(leaks.made_up({path: File(data)}, Secrets())[path].data)
    assert list(frame["key"]) == ["colour", "size"] and frame["password"].nunique() == 2
    assert not any(word in frame.to_string() for word in ("sunshine", "Vq8", "Zt", "9f3b"))


def test_a_header_that_recurs_as_a_value_still_names_its_secrets():
    data = b"user,password\nann,password\nbob,password\ncy,sunshine\n"
    assert b"sunshine" not in leaks.made_up({"a.csv": File(data)}, Secrets())["a.csv"].data


@pytest.mark.parametrize("max_runs", [0, 5])
@pytest.mark.parametrize("line", ["assert len(rows[1:]) == 2", "int(rows[1]['password'])"])
def test_a_secret_column_is_never_shipped_or_shown(line, max_runs):
    table = "name,password,api_key\nann,sunshine,9f3b7c1de2a8\nbob,Rk2 nXw77Qa,1c7e5a90bd3f\n"
    files = {"people.csv": table, "main.py": f"{ROWS}{line}\n"}
    result = reduced(files, MAIN, max_runs=max_runs, github_issue=True)
    shown = [result.to_json(), result.rejections, *(p.read_text() for p in result.output.iterdir())]
    assert not any(word in str(shown) for word in ("sunshine", "Rk2", "9f3b7c1d", "1c7e5a90"))


@given(st.integers(1, 5000), st.randoms(use_true_random=False), st.integers(1, 3))
def test_each_needed_unit_costs_about_log_n_tries(size, chance, count):
    needed, tries = set(chance.sample(range(size), min(count, size))), []
    found = minimise(range(size), lambda kept: tries.append(kept) or needed <= set(kept))
    assert found == sorted(needed) and len(tries) <= len(needed) * (math.log2(size) + 3) + 1


@pytest.mark.parametrize("needed", [[137_411], [40_123, 171_999], [150_001, 199_999]])
def test_a_large_table_is_halved_so_that_later_tries_are_small(needed):
    sizes = []
    found = minimise(range(200_000), lambda kept: sizes.append(len(kept)) or {*needed} <= {*kept})
    assert found == needed and len(sizes) <= 24 * len(needed)
    assert len(needed) > 1 or sum(sizes) < 500_000


SCALARS = st.none() | st.booleans() | st.integers() | st.text("ab:#-'\" é\n", max_size=6)
NESTED = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abc", min_size=1), inner),
    max_leaves=12,
)
WRITERS = [
    ("a.json", json.dumps, json.loads),
    ("a.json", lambda value: json.dumps(value, indent=2), json.loads),
    ("a.yaml", yaml.dump, yaml.safe_load),
    ("a.yaml", lambda value: yaml.dump(value, default_flow_style=True), yaml.safe_load),
]


@settings(max_examples=150)
@given(st.lists(NESTED, min_size=1), st.sampled_from(WRITERS), st.randoms(use_true_random=False))
def test_any_elements_can_go_and_leave_the_rest_as_it_was(value, writer, chance):
    path, write, read = writer
    document = open_document(path, write(value).encode())
    units = document.level(0, set()).units
    gone = {unit for unit in units if chance.random() < 0.5}
    assert read(document.render(gone, {})) == [
        v for v, u in zip(value, units, strict=True) if u not in gone
    ]
    deeper = document.level(1, gone)
    gone |= {unit for unit in (deeper.units if deeper else ()) if chance.random() < 0.5}
    assert isinstance(read(document.render(gone, {})), list)
