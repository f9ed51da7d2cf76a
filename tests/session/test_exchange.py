import json
from pathlib import Path

import nbformat
import pytest

import bonsai_nb as bonsai
from bonsai_nb.core import limits
from support.samples import BUGGY, CHECK, FIXED, WRONG


def theirs(*nodes, **more):
    rows = [
        {"id": id, "parentId": parent, "code": code, "activity": what}
        for id, parent, code, what in nodes
    ]
    export = {
        "schema": "bonsai.v1",
        "activeBranchId": "main",
        "branches": [{"id": "main", "nodes": rows}],
    }
    Path("theirs.json").write_text("\ufeff" + json.dumps(export | more))
    return "theirs.json"


@pytest.fixture
def session():
    session = bonsai.Session(BUGGY, CHECK)
    session.root.edit(FIXED)
    session.root.edit(WRONG).trim()
    return session


@pytest.mark.parametrize("name", ["work.json", "work.ipynb"])
def test_an_export_holds_the_whole_record(session, name):
    loaded = bonsai.load(session.export(name))
    assert [(n.id, n.verdict, n.diff) for n in loaded.nodes] == [
        (n.id, n.verdict, n.diff) for n in session.nodes
    ]
    loaded.undo()
    assert loaded[3] in loaded.nodes


def test_exports_are_valid_for_their_readers(session):
    nbformat.validate(nbformat.read(session.export("work.ipynb"), 4))
    export = json.loads(session.export("work.json").read_text())
    assert export.keys() == {"schema", "exportedAt", "activeBranchId", "branches", "bonsai_nb"}
    root, child = export["branches"][0]["nodes"]
    assert (root["activity"], root["parentId"], root["isLeaf"]) == ("initial", None, False)
    assert (child["parentId"], child["code"], child["children"]) == (1, FIXED, [])
    del export["bonsai_nb"]  # as BonsAIDE would export it again
    Path("back.json").write_text(json.dumps(export))
    assert bonsai.load("back.json")[2].code == FIXED


def test_an_export_replaces_only_an_earlier_export(session):
    session.export("work.json")
    session.undo()
    session.export("work.json")
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("mine")]), "mine.ipynb"
    )
    for other, name in ((session, "mine.ipynb"), (bonsai.Session(WRONG), "work.json")):
        before = Path(name).read_bytes()
        with pytest.raises(bonsai.ConflictError, match="other work"):
            other.export(name)
        assert Path(name).read_bytes() == before


def test_their_export_keeps_its_ids_runs_nothing_and_can_be_judged(tmp_path):
    nodes = [
        (9, 3, f"# tidy\n{WRONG}", "refactor"),
        (1, None, BUGGY, "initial"),
        (2, 1, FIXED, "fix_with_context"),
    ]
    nodes += [(3, 1, WRONG, "fix_without_context"), (0, None, FIXED, "initial")]
    session = bonsai.load(theirs(*nodes))
    assert not any(node.result for node in session.nodes)
    session.check(CHECK)
    assert {node.id: node.verdict for node in session.nodes} == {
        1: "FAIL",
        2: "PASS",
        3: "FAIL",
        9: "FAIL",
        0: "PASS",
    }


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([(1, None), (1, None)], "duplicate id.*node 1"),
        ([(1, None), (2, 7)], "Node 2 .* orphan"),
        ([(1, None), (2, 3), (3, 2)], "Node 3 .* cycle"),
        ([(1, 1)], "Node 1 .* cycle"),
        ([("one", None)], "Node one .* invalid"),
        ([(i, i - 1 or None) for i in range(1, 600)], "levels deep"),
        ([], "holds no bonsai session"),
    ],
)
def test_a_broken_tree_is_refused_by_name(nodes, message):
    with pytest.raises(bonsai.BonsaiError, match=message):
        bonsai.load(theirs(*[(id, parent, BUGGY, "initial") for id, parent in nodes]))


def test_bad_files_are_refused_by_name(session, monkeypatch):
    text = session.export("work.json").read_text()
    bad = {
        "": "is empty",
        "[]": "neither a notebook nor an export",
        "[" * 100_000: "not valid JSON",
        '{"cells": 3}': "not a Jupyter notebook",
        text.replace('"snippet.py"', '"../snippet.py"'): r"'\.\./snippet\.py' leaves the project",
        text.replace('"version": 2', '"version": 9'): "newer",
        text.replace("bonsai.v1", "bonsai.v2"): "schema",
    }
    for content, message in bad.items():
        Path("bad.json").write_text(content)
        with pytest.raises(bonsai.RecordError, match=message):
            bonsai.load("bad.json")
    monkeypatch.setattr(limits, "RECORD_BYTES", 100)
    with pytest.raises(bonsai.RecordError, match="larger than"):
        bonsai.load("work.json")


def test_bonsaides_notes_on_a_repository_are_no_fixes():
    session = bonsai.load(theirs((1, None, BUGGY, "initial"), (2, 1, "Cloned.", "repo_clone")))
    assert session[2].files["notes.txt"] == "Cloned."
    assert session[2].snapshot["snippet.py"] == session.root.snapshot["snippet.py"]
