import pytest

import bonsai_nb as bonsai
from support.github import ISSUE, REPRODUCTION
from support.samples import BUGGY, CHECK, FIXED, PYTEST, write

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
