import json
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from support.samples import BUGGY, CHECK, FIXED, ROOT, WRONG, eventually, write
from support.server import fence

JOURNAL = Path(".bonsai/work.jsonl")


def shape(session):
    return [
        (node.id, node.parent and node.parent.id, node.verdict, node.code) for node in session.nodes
    ]


def reopen(code=BUGGY, check=CHECK):
    return bonsai.Session(code, check, name="work")


def test_a_call_replays_and_a_larger_n_adds(server):
    server.reset(fence(FIXED), fence(WRONG))
    first = reopen()
    first.fix(n=2)[1].trim()
    again = reopen()
    assert len(again.fix(n=2)) == 2
    assert (shape(again), len(server.requests)) == (shape(first), 2)
    assert len(again.fix(n=3)) == len(server.requests) == 3
    again.fix(n=1, hint="another call")
    assert len(server.requests) == 4


def test_a_changed_check_or_code_never_gets_an_old_verdict(server):
    server.reset(fence(WRONG))
    assert reopen(check="assert add(2, 2) == 4").fix(n=1)[0].verdict == "PASS"
    assert reopen()[2].verdict == "FAIL"
    changed = reopen(code=f"{BUGGY}x = 1\n", check="assert add(2, 2) == 4")
    assert [node.verdict for node in changed.nodes] == ["FAIL"]
    assert changed[2].code == WRONG  # still in the record


def test_a_changed_neighbour_is_noticed():
    write(".", {"helper.py": "STEP = 1"})
    code = "from helper import STEP\ndef f(): return 0"
    assert reopen(code, "assert f() == 1").root.edit(code.replace("0", "STEP")).verdict == "PASS"
    write(".", {"helper.py": "STEP = 2"})
    assert reopen(code, "assert f() == 1")[2].verdict == "FAIL"


def test_an_interrupt_keeps_finished_branches(server):
    server.reset(fence(FIXED), server.silence)
    session = reopen()

    def interrupt():
        eventually(lambda: session.best)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        session.fix(n=3)
    server.reset(fence(WRONG))
    assert sorted(node.verdict for node in reopen().fix(n=3)) == ["FAIL", "FAIL", "PASS"]
    assert len(server.requests) == 2


def test_two_writers_share_a_journal():
    one, other = reopen(), reopen()
    assert [one.root.edit(FIXED).id, other.root.edit(WRONG).id] == [2, 3]
    assert len(reopen().nodes) == 3


def test_a_line_torn_by_a_kill_costs_nothing_else():
    reopen().root.edit(FIXED)
    torn = JOURNAL.read_bytes() + b'{"kind": "gro'
    JOURNAL.write_bytes(torn)
    reopen().root.edit(WRONG)
    assert len(reopen().nodes) == 3
    assert JOURNAL.read_bytes().startswith(torn)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'{"version": 2}', b'{"version": 3}', "newer"),
        (b"a + b", b"a * b", "does not match its id"),
        (b'"kind": "grown"', b'"kind" "grown"', r"line \d+.*not JSON"),
        (b'"kind": "grown"', b'"kind": "groan"', "damaged"),
    ],
)
def test_a_damaged_or_newer_record_is_reported_and_left_alone(old, new, message):
    reopen().root.edit(FIXED)
    damaged = JOURNAL.read_bytes().replace(old, new)
    JOURNAL.write_bytes(damaged)
    with pytest.raises(bonsai.RecordError, match=message):
        reopen()
    assert JOURNAL.read_bytes() == damaged


def test_a_journal_that_git_gave_windows_line_ends_still_opens():
    reopen().root.edit(FIXED)
    JOURNAL.write_bytes(JOURNAL.read_bytes().replace(b"\n", b"\r\n"))
    assert reopen().best.code == FIXED


def test_a_project_is_never_recorded_whole(project):
    write(project, {"other.py": "UNTOUCHED = 1"})
    session = bonsai.Session(project, f"from calc import add\n{CHECK}", name="work")
    diff = session.root.edit(FIXED, "calc.py").diff
    assert b"UNTOUCHED" not in JOURNAL.read_bytes()
    assert bonsai.load(JOURNAL).root.edit(WRONG, "calc.py").verdict == "FAIL"
    shutil.rmtree(project)
    loaded = bonsai.load(JOURNAL)
    assert (loaded.best.diff, loaded.best.verdict) == (diff, "PASS")
    with pytest.raises(bonsai.CheckError, match="read but not run"):
        loaded.fix()
    with pytest.raises(bonsai.ConflictError, match="missing or has changed"):
        loaded.best.apply()


def test_format_version_2_opens():
    session = bonsai.load(ROOT / "tests" / "session" / "record-v2.jsonl")
    assert [node.verdict for node in session.nodes] == ["FAIL", "PASS", "FAIL"]
    assert "+    for x in xs:" in session.best.diff and "you answered 1" in session[3].reason


def test_format_version_1_opens():
    session = bonsai.load(ROOT / "tests" / "session" / "record-v1.jsonl")
    assert [(node.id, node.activity, node.verdict) for node in session.nodes] == [
        (1, "root", "FAIL"),
        (2, "fix", "PASS"),
        (4, "tests", "PASS"),
    ]
    assert session.best.code == FIXED


@pytest.mark.parametrize(
    "tool", [["nbconvert", "--execute", "--inplace"], ["execute", "--inplace"]]
)
@pytest.mark.slow
def test_a_headless_notebook_is_its_own_record(server, tool):
    import nbformat

    server.reset(fence(FIXED), fence(WRONG))
    cells = [f"import bonsai_nb\ns = bonsai_nb.Session({BUGGY!r}, {CHECK!r})\ns", "s.fix(n=2)"]
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))), "a.ipynb"
    )
    for _ in range(2):
        subprocess.run([sys.executable, "-m", "jupyter", *tool, "a.ipynb"], check=True)
        shutil.rmtree(".bonsai")
    assert len(server.requests) == 2
    saved = json.loads(Path("a.ipynb").read_text())
    assert "3 nodes" in "".join(saved["cells"][0]["outputs"][0]["data"]["image/svg+xml"])
    del saved["metadata"]["widgets"]
    Path("a.ipynb").write_text(json.dumps(saved))
    assert sorted(node.verdict for node in bonsai.load("a.ipynb").nodes) == ["FAIL", "FAIL", "PASS"]


def test_a_changed_variable_is_noticed(monkeypatch):
    code, check = "def f(): return 0", "import os\nassert f() == int(os.environ['WANT'])"
    monkeypatch.setenv("WANT", "1")
    assert reopen(code, check).root.edit("def f(): return 1").verdict == "PASS"
    monkeypatch.setenv("WANT", "2")
    assert reopen(code, check)[2].verdict == "FAIL"
