"""Fixes of a cell are compared by what they do to its variables."""

from pathlib import Path

import bonsai_nb as bonsai
from support.notebooks import code, kernel, save

CELL = "ages = [int(row[1]) for row in rows]\ntotal = sum(ages)\n"


def test_in_a_kernel_the_data_stays_out_of_the_record(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    with kernel() as run:
        run("import bonsai_nb")
        run("rows = [(f'Person{n}', str(n)) for n in range(500)] + [('Nobody', '3.0')]")
        run(f"s = get_ipython().run_cell_magic('bonsai', '', {CELL!r})")
        for old, new in [("in rows", "in rows[:9]"), ("row[1]", "float(row[1])")]:
            run(f"s.root.edit({CELL.replace(old, new)!r})")
        assert "`ages` keeps 9 of 501 rows" in run("print(s[2].reason)")
        assert "#3: 124753" in run("print(s.compare())")
        run("next(q for q in s.distinguish() if q.call == 'total').answer('124753')")
        assert run("print(s[2].verdict, s[3].verdict, 'total' in dir())") == "FAIL PASS False\n"
    assert "Person" not in "".join(path.read_text() for path in Path(".bonsai").glob("*.jsonl"))


def test_in_a_file_later_cells_count_too():
    cells = [code("rows = [4, 6]"), code("half = [r / tw for r in rows]"), code("end = sum(half)")]
    session = bonsai.Session(save("old.ipynb", *cells))
    path = next(path for path, file in session.root.snapshot.items() if b"tw" in file.data)
    for divisor in (2, 20):
        session.root.edit(f"half = [r / {divisor} for r in rows]\n", path)
    question = session.distinguish()[0]
    assert (question.call, question.outcomes) == ("end", {2: "5.0", 3: "0.5"})
    question.answer("5")
    assert session[3].verdict == "FAIL" != session[2].verdict
