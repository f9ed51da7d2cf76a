import pytest

import bonsai_nb as bonsai
from bonsai_nb.run import git
from bonsai_nb.session import opening
from bonsai_nb.session.handles import caller_of
from support.github import ISSUE, REPRODUCTION, commit
from support.notebooks import code, save
from support.samples import BUGGY, CHECK, FIXED, PYTEST, write
from support.server import fence

NOTE = "NOTE = 'old'\n"


@pytest.fixture
def calc():
    return write(".", {"calc.py": NOTE + BUGGY}) / "calc.py"


def test_a_fix_is_carried_past_an_edit_right_beside_it(calc):
    s = bonsai.Session(calc, CHECK)
    node = s.root.edit(NOTE + FIXED)
    with pytest.raises(bonsai.InputError, match="as it is now"):
        s.carry(node)
    calc.write_bytes(b"NOTE = 'old'\r\ndef add(a, b=0):\r\n    return a - b\r\n")
    with pytest.raises(bonsai.ConflictError, match=r"s\.carry\(node\)"):
        node.apply()
    carried = s.carry(node)
    assert carried.verdict == "PASS" and s.nodes == [carried.parent, carried]
    carried.apply()
    assert calc.read_bytes() == b"NOTE = 'old'\r\ndef add(a, b=0):\r\n    return a + b\r\n"


@pytest.mark.parametrize(
    "now, error, said",
    [
        (NOTE + BUGGY.replace("a - b", "b - a"), bonsai.ConflictError, "same part of calc.py"),
        ("NOTE = 'new'\n" + FIXED, bonsai.InputError, "already has the change"),
    ],
)
def test_what_cannot_be_carried_is_said(calc, now, error, said):
    s = bonsai.Session(calc, CHECK)
    node = s.root.edit(NOTE + FIXED)
    calc.write_text(now)
    with pytest.raises(error, match=said):
        s.carry(node)
    assert calc.read_text() == now and s.root.code == now


def test_reproducing_again_runs_the_same_test_on_the_edited_files(project):
    s = bonsai.repo(project).session(ISSUE, PYTEST)
    assert s.reproduce(REPRODUCTION).verdict == "REPRODUCED"
    (project / "calc.py").write_text(FIXED)
    assert s.reproduce().verdict == "NOT_REPRODUCED"


def test_a_replay_counts_the_nodes_as_they_now_are(capsys):
    for node in bonsai.Session(BUGGY, CHECK, name="sums").fix(n=1):
        node.trim()
    bonsai.Session(BUGGY, CHECK, name="sums").fix(n=1)
    assert "From the record: 1 trimmed. Raise n for more." in capsys.readouterr().err


def test_a_fix_is_carried_to_pasted_code_of_another_name(calc):
    s = bonsai.Session(calc, CHECK)
    node = s.root.edit(NOTE + FIXED)
    opening.start_from(caller_of(s), BUGGY, CHECK, None)
    assert s.carry(node).files == {"snippet.py": FIXED}


def test_a_line_that_both_have_added_is_not_added_twice(calc):
    s = bonsai.Session(calc, CHECK)
    node = s.root.edit(f"{NOTE}import os\n{FIXED}")
    calc.write_text(f"NOTE = 'new'\nimport os\n{BUGGY}")
    assert s.carry(node).code == f"NOTE = 'new'\nimport os\n{FIXED}"


def test_a_refactored_fix_is_carried_as_a_fix(calc, server):
    s = bonsai.Session(calc, CHECK)
    server.reset(fence(NOTE + FIXED.replace("a + b", "b + a")))
    (node,) = s.root.edit(NOTE + FIXED).refactor(n=1)
    calc.write_text(BUGGY)
    carried = s.carry(node)
    assert (carried.activity, carried.verdict) == ("edit", "PASS")


def test_a_secret_that_the_record_left_out_is_not_carried_as_its_placeholder(calc):
    key = "ghp_" + "a1B2c3D4e5F6" * 3
    node = bonsai.Session(calc, CHECK, name="sums").root.edit(f"{NOTE}{FIXED}KEY = {key!r}\n")
    calc.write_text(BUGGY)
    with pytest.raises(bonsai.ConflictError, match="leaves out a secret"):
        bonsai.Session(calc, CHECK, name="sums").carry(node.id)


def test_a_fix_follows_its_cell_to_another_place():
    cells = [code("side = 4"), code("print(math.sqrt(side))", printed="2.0\n")]
    s = bonsai.Session(save("work.ipynb", *cells))
    node = s.root.edit("import math\nprint(math.sqrt(side))\n", "cell-2.py")
    save("work.ipynb", code("title = 'Roots'"), *cells)
    assert s.carry(node).cells == {3: "import math\nprint(math.sqrt(side))"}
    save("work.ipynb", code("title = 'Roots'"), cells[0])
    with pytest.raises(bonsai.ConflictError, match="its cell"):
        s.carry(node)


def test_a_lone_file_keeps_its_issue_when_it_is_edited(calc):
    s = bonsai.repo(calc).session(ISSUE, CHECK)
    calc.write_text(BUGGY)
    assert s.reproduce(REPRODUCTION).verdict == "REPRODUCED" and s.root.code == BUGGY
    assert s.issue.title == "add gives the wrong sum"


def test_a_report_names_the_commit_that_the_session_has_moved_on_to(project):
    s = bonsai.repo(commit(project)).session(ISSUE, PYTEST)
    (project / "calc.py").write_text(NOTE + BUGGY)
    now = git.commit(commit(project))
    assert now in (s.reproduce(REPRODUCTION).report() / "report.md").read_text()
