"""A notebook file as a source. Each cell is a test, and its saved output is what it should give."""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.run.sandbox import works
from support.agent import DONE, call
from support.notebooks import code, save
from support.samples import ROOT, write


def edited(node, number, source):
    return node.edit(source, next(path for path in node.snapshot if f"-{number}." in path))


def test_verdicts_follow_the_saved_outputs(tmp_path):
    log = write(tmp_path / "log", {"runs": ""}) / "runs"
    path = save(
        "study/old.ipynb",
        code(f"%matplotlib inline\nimport random\nopen({str(log)!r}, 'a').write('x');"),
        code("%%writefile rows.txt\n3\n4", printed="Overwriting rows.txt\n"),
        code("rows = open('rows.txt')\nfirst = int(rows.readline())\nfirst", "3"),
        code("1 / 0", error="ZeroDivisionError"),
        code("total = first + long(rows.readline())"),
        code("print('total', total)\n{'mean': total / 2}", "{u'mean': 3.5}", "('total', 7L)\n"),
        code("[][0]", tags=["raises-exception"]),
    )
    s = bonsai.Session(path, write=[log.parent])
    assert s.root.verdict == "FAIL" and "stops at cell 5 (NameError" in s.root.reason
    assert s.root.result.tests["cell 6"] == "missing"

    right = edited(s.root, 5, "total = first + int(rows.readline())")
    assert (right.verdict, right.cells) == ("PASS", {5: "total = first + int(rows.readline())"})
    assert edited(s.root, 5, "total = frist").verdict == "FAIL"
    further = edited(s.root, 5, "totl = first")
    assert further.verdict == "PARTIAL" and "gets past cell 5" in further.reason
    assert log.read_text() == "x"

    other = edited(s.root, 5, "total = first * int(rows.readline())")
    assert (other.verdict, other.reason) == ("PARTIAL", "It runs, but cell 6 now gives 12 for 7.")
    unseen = edited(s.root, 5, "total = first + int(rows.readline())\nspare = 1")
    assert unseen.verdict == "UNCHECKED" and "cell-5.py:2" in unseen.reason
    assert edited(s.root, 5, "total = 7").verdict == "FAIL"
    assert s.ranked[:4] == [right, unseen, other, further]

    before = path.read_bytes()
    right.apply()
    assert path.read_bytes() == before.replace(b"long(", b"int(")
    assert [entry.name for entry in path.parent.iterdir()] == ["old.ipynb"]
    s.undo()
    assert path.read_bytes() == before
    path.write_bytes(before.replace(b"long(", b"mine("))
    with pytest.raises(bonsai.BonsaiError, match="Cell 5"):
        right.apply()


def test_what_differs_from_run_to_run_is_set_aside_by_name():
    path = save(
        "chance.ipynb",
        code("import random\ndraws = [random.random() for _ in 'ab']"),
        code("n = lenght(draws)\nn", "2"),
        code("sum(draws)", "0.25"),
    )
    s = bonsai.Session(path)
    node = edited(s.root, 2, "n = len(draws)\nn")
    assert node.verdict == "PASS" and "differ from run to run: cell 3" in node.reason
    assert "0.25" not in s.export("record.json").read_text()


def test_an_old_notebook_is_mended_with_no_model():
    path = Path(shutil.copy(ROOT / "notebooks" / "old" / "bakery.ipynb", "."))
    s = bonsai.Session(path)
    s.fix(model="search")
    assert s.best.parent.reason == "It runs, but cell 5 now gives 15.6 for 15."
    assert sorted(s.best.cells) == [2, 3, 5] and s.best.cells[5].endswith("// 5")


def test_what_old_pandas_and_numpy_allowed():
    path = save(
        "arrays.ipynb",
        code(
            "import numpy as np, pandas as pd\ns = pd.Series([1, 2], index=['a', 'b'])\ns[-1] = 5"
        ),
        code("s + np.arange(2)", "a    1\nb    6\ndtype: int64"),
        code("-(s.values > 1)", "array([ True, False], dtype=bool)"),
    )
    s = bonsai.Session(path)
    s.fix(model="search")
    assert s.best.cells[1].endswith("s.iloc[-1] = 5") and s.best.cells[3] == "~(s.values > 1)"


def test_a_file_that_is_closed_between_two_cells():
    closing = "import os\nheld = open('x', 'w')\nos.register_at_fork(before=held.close)"
    assert bonsai.Session(save("n.ipynb", code(closing), code("1", "1"))).root.verdict == "PASS"


def test_dropping_a_seed_does_not_make_a_result_one_that_varies():
    first = "import random\nn = 2\nrandom.sead(n)\nprint(n)"
    cells = [code(first, printed="2\n"), code("random.random()", "0.9560342718892494")]
    s = bonsai.Session(save("seeded.ipynb", *cells))
    assert edited(s.root, 1, first.replace("random.sead(n)\n", "")).verdict != "PASS"
    assert "gives 2 saved outputs" in edited(s.root, 1, first.replace("sead", "seed")).reason


def test_without_saved_outputs_nothing_is_a_pass():
    s = bonsai.Session(save("bare.ipynb", code("x = lenght('ab')"), code("x")))
    assert edited(s.root, 1, "x = len('ab')").verdict == "UNCHECKED"
    s.check("assert x == 2")
    assert s[2].verdict == "PASS"


def test_an_error_that_stopped_run_all_is_not_meant():
    cells = [code("lenght('ab')", error="NameError"), code("print(1)", ran=False)]
    assert "stops at cell 1" in bonsai.Session(save("stopped.ipynb", *cells)).root.reason


def test_the_folder_is_there_to_read_and_write_but_for_its_credentials():
    write(
        "study", {"data/n.txt": "4", "book/settings/.env": "KEY=1", "book/out/big.bin": "x" * 2**23}
    )
    cells = [
        code("import glob\nopen('out/new.txt', 'w').write(open('../data/n.txt').read())", "1"),
        code("''.join(open(path).read() for path in glob.glob('*/.env'))", "''"),
    ]
    root = bonsai.Session(save("study/book/n.ipynb", *cells)).root
    assert root.reason == "It already runs to the end and gives 2 saved outputs."
    assert not Path("study/book/out/new.txt").exists()


def test_the_agent_works_on_the_cells(server):
    path = save("study/n.ipynb", code("xs = [1, 2]"), code("lenght(xs)", "2"))
    server.reset(call("edit", path="cell-2.py", old="lenght", new="len"), DONE)
    run = bonsai.repo(path).agent("Make it run.")
    assert run.ok and (run.node.verdict, run.node.cells) == ("PASS", {2: "len(xs)"})
    assert "cell-2.py" in server.prompts[0]


def test_a_crash_or_a_hang_costs_only_its_own_run():
    s = bonsai.Session(save("n.ipynb", code("x = 2"), code("y", "2")), timeout=8)
    for source in ["import os; os._exit(0)", "import time; time.sleep(60)", "raise SystemExit"]:
        assert edited(s.root, 2, source).verdict == "FAIL"
    assert edited(s.root, 2, "x").verdict == "PASS"


@pytest.mark.slow
def test_the_command_line_in_the_notebooks_own_environment():
    venv.create("study/.venv", symlinks=True)
    site = next(Path("study/.venv").glob("lib/*/site-packages"))
    write(site, {"tariffs.py": "PRICES = {'tea': 2}"})
    write("study", {"helpers.py": "def double(x):\n    return x * 2\n"})
    cells = [
        code("import helpers, tariffs"),
        code("[helpers.double(tariffs.PRICES['tea'])][1]", "4"),
    ]
    path = save("study/n.ipynb", *cells)
    before = path.read_bytes()

    def cli(*words):
        argv = [sys.executable, "-m", "bonsai_nb", *words]
        return subprocess.run(argv, cwd="study", capture_output=True, text=True)

    done = cli("fix", "n.ipynb", "-o", "new.ipynb", "--json")
    assert done.returncode == 0 and json.loads(done.stdout), done.stderr
    assert path.with_name("new.ipynb").read_bytes() == before.replace(b"][1]", b"][0]")
    assert path.read_bytes() == before
    assert "already exists" in cli("fix", "n.ipynb", "-o", "new.ipynb").stderr
    assert cli("fix", "n.ipynb", "--apply").returncode == 0
    assert path.read_bytes() == before.replace(b"][1]", b"][0]")
    assert cli("undo").returncode == 0 and path.read_bytes() == before


def test_a_cell_with_no_mend_holds_up_only_the_cells_that_need_it():
    cells = [
        code("import absent_package\nimport math"),
        code("rows = absent_package.load()"),
        code("row = [1]\nlen(rows)", "1"),
        code("(1, 2).index(3)"),
        code("total = long(math.sqrt(9))"),
        code("total", "3"),
    ]
    s = bonsai.Session(save("book.ipynb", *cells))
    assert "it fails at cell 4 (ValueError), cell 5 (NameError)." in s.root.reason
    (node,) = s.fix(model="search")
    assert (node.verdict, node.cells) == ("PARTIAL", {5: "total = int(math.sqrt(9))"})
    assert node.result.named("missing") == ["cell 2", "cell 3"]
    assert node.reason.startswith("It gets past cell 5, and stops at cell 1 (ModuleNotFoundError")
    assert edited(s.root, 6, "total + 1").verdict == "FAIL"


def test_a_waived_error_hides_no_changed_output():
    cells = [code("n = lenght('ab')"), code("[][0]"), code("n", "2")]
    s = bonsai.Session(save("book.ipynb", *cells))
    right, wrong = (edited(s.root, 1, f"n = len({text!r})") for text in ("ab", "abc"))
    assert (right.verdict, wrong.verdict) == ("PARTIAL", "PARTIAL")
    for node in (right, wrong):
        node.waive("cell 2")
    assert (right.verdict, wrong.reason) == ("PASS", "It runs, but cell 3 now gives 3 for 2.")


def test_a_future_import_need_not_come_first():
    cell = code("%matplotlib inline\nimport os\nfrom __future__ import division\n1 / 2", "0.5")
    assert bonsai.Session(save("n.ipynb", cell)).root.verdict == "PASS"


def test_what_pandas_now_does_silently():
    cells = [
        code("import pandas as pd\ndf = pd.DataFrame({'n': [1, None], 't': ['a1', 'b']})"),
        code("df['n'].fillna(0, inplace=True)"),
        code("df['n'].astype(int).tolist()", "[1, 0]"),
        code("list(df.t.str.replace('[0-9]', ''))", "['a', 'b']"),
        code("[c for c in df if df[c].dtype == 'object']", "['t']"),
    ]
    s = bonsai.Session(save("n.ipynb", *cells))
    s.fix(model="search")
    assert s.best.verdict == "PASS" and sorted(s.best.cells) == [2, 4, 5]
    assert s.best.cells[2] == "df['n'] = df['n'].fillna(0)"


@pytest.mark.skipif(not works("bubblewrap"), reason="Only bubblewrap can show a copy in its place.")
def test_a_folder_beside_the_notebooks_is_written_to_only_in_a_copy():
    before = {"old.txt": "1", "other.txt": "2", "made/kept.txt": "3"}
    data = write("study/data", before)
    cells = [
        code(
            "for name in ('old.txt', 'made/new.txt'):\n    open('../data/' + name, 'a').write('x')"
        ),
        code(
            "import glob\n[open(p).read() for p in sortd(glob.glob('../data/**/*.txt', recursive=True))]",
            "['3', 'x', '1x', '2']",
        ),
    ]
    s = bonsai.Session(save("study/book/n.ipynb", *cells))
    s.fix(model="search")
    assert s.best.verdict == "PASS"
    assert {p.relative_to(data).as_posix(): p.read_text() for p in data.rglob("*.txt")} == before


def test_a_file_that_is_missing_beside_the_notebook_is_not_blamed_on_confinement():
    write("study/data", {"other.txt": ""})
    root = bonsai.Session(save("study/book/n.ipynb", code("open('../data/gone.txt')"))).root
    assert root.verdict == "FAIL" and "gone.txt" in root.reason
