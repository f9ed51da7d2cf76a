import os
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.branch import Candidate
from bonsai_nb.core.events import Provenance
from bonsai_nb.core.snapshot import File
from bonsai_nb.session.actions import propose
from bonsai_nb.session.handles import branch_of, caller_of
from support.samples import BUGGY, CHECK, FIXED, WRONG, contents, write

IMPORTED = f"from calc import add\n{CHECK}"


@pytest.fixture
def node(project):
    session = bonsai.Session(project, IMPORTED, name="work")
    return session.root.edit(FIXED, "calc.py").edit("B = 1\n", "new/b.py")


def test_undo_spares_other_work_and_can_be_redone(project, node):
    (project / "calc.py").chmod(0o640)
    before = contents(project)
    node.apply()
    applied = contents(project)
    assert applied == before | {"calc.py": FIXED.encode(), "new/b.py": b"B = 1\n"}
    assert (project / "calc.py").stat().st_mode & 0o777 == 0o640
    write(project, {"notes.txt": "mine"})
    node.session.undo()
    assert contents(project) == before | {"notes.txt": b"mine"}
    node.session.redo()
    assert contents(project) == applied | {"notes.txt": b"mine"}


@pytest.mark.parametrize("verb", ["apply", "undo"])
def test_a_conflict_writes_nothing(project, node, verb):
    if verb == "undo":
        node.apply()
    write(project, {"new/b.py": "mine"})
    before = contents(project)
    with pytest.raises(bonsai.ConflictError, match=r"new/b\.py changed"):
        node.apply() if verb == "apply" else node.session.undo()
    assert contents(project) == before


def test_a_write_that_fails_half_way_is_taken_back(project, node, monkeypatch):
    before, replace = contents(project), Path.replace

    def fail_on_the_second(self, target):
        if target.name == "b.py":
            raise OSError("No space left on device")
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", fail_on_the_second)
    with pytest.raises(bonsai.ConflictError, match="Nothing was changed: No space"):
        node.apply()
    assert contents(project) == before
    assert not (project / "new").exists()


def test_apply_does_not_follow_a_link_out_of_the_project(project, node, tmp_path):
    (tmp_path / "outside").mkdir()
    (project / "new").symlink_to(tmp_path / "outside")
    with pytest.raises(bonsai.ConflictError, match="symbolic link"):
        node.apply()
    assert not os.listdir(tmp_path / "outside")


def test_one_node_replaces_another(project, node, tmp_path):
    node.apply()
    node.session.root.edit(WRONG, "calc.py").apply()
    assert not (project / "new" / "b.py").exists()
    node.session.undo()
    assert (project / "calc.py").read_text() == FIXED
    assert BUGGY.encode() in contents(tmp_path / "home" / "data" / "backups").values()


def test_running_it_all_again_keeps_the_root_and_repeats_nothing(project, capsys):
    def run_all(undo=False):
        session = bonsai.Session(project, IMPORTED, name="work")
        session.fix(n=1)
        session.best.apply()
        if undo:
            session.undo()
        return [(node.id, node.verdict) for node in session.nodes]

    assert run_all() == run_all() == [(1, "FAIL"), (2, "PASS")]
    assert (project / "calc.py").read_text() == FIXED
    run_all(undo=True)
    capsys.readouterr()
    run_all(undo=True)
    assert capsys.readouterr().err.count("not repeated") == 2
    assert (project / "calc.py").read_text() == BUGGY


def test_a_lone_file_keeps_its_bytes():
    data = b"\xef\xbb\xbf# th\xc3\xa9\r\ndef add(a, b):\r\n    return a - b"
    path = write(".", {"mon café.py": data}) / "mon café.py"
    bonsai.Session(path, CHECK).fix(n=1)[0].apply()
    assert path.read_bytes() == data.replace(b"a - b", b"a + b")


def test_pasted_code_has_nowhere_to_go():
    with pytest.raises(bonsai.InputError, match="no file"):
        bonsai.Session(BUGGY, CHECK).root.edit(FIXED).apply()


def test_a_file_takes_no_folders_place_while_the_user_has_something_in_it(project):
    session = bonsai.Session(write(project, {"docs/a.md": "a"}), IMPORTED)
    moved = {"docs/a.md": None, "docs": File(b"b")}
    candidate = Candidate(moved, Provenance("edit"))
    node = session[propose(caller_of(session), branch_of(session.root), [candidate])[0].id]
    before = contents(write(project, {"docs/mine.md": "mine"}))
    with pytest.raises(bonsai.ConflictError, match="not empty"):
        node.apply()
    assert contents(project) == before
