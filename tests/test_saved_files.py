"""Every reader, on files as editors and other systems save them, and on files past the limits."""

import codecs
import json
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core import limits
from bonsai_nb.core.config import load_settings
from bonsai_nb.core.snapshot import File, Snapshot
from bonsai_nb.models.replay import Replay
from bonsai_nb.run import git
from bonsai_nb.run.toolchains import detect
from bonsai_nb.session.handles import state_of
from support.samples import BUGGY, CHECK, FIXED, ROOT, write

SPELLINGS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "notepad": lambda data: codecs.BOM_UTF8 + data.rstrip(b"\n").replace(b"\n", b"\r\n"),
    "blank-lines": lambda data: b"\n" + data + b"\n\n",
}
PATCH = "--- a/é à.py\t\n+++ b/é à.py\t\n@@ -1 +1 @@\n-x = 1\n+x = 'é'\n"
RECORD = ROOT / "tests" / "session" / "record-v1.jsonl"


@pytest.fixture(params=SPELLINGS)
def saved(request):
    def save(name, text):
        data = SPELLINGS[request.param](text.encode())
        return write("mes données", {name: data}) / name

    return save


def facts(session):
    return [(node.id, node.verdict, node.diff) for node in session.nodes], state_of(
        session
    ).tree.events


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".ipynb"])
def test_a_session(saved, suffix):
    session = bonsai.load(RECORD)
    file = RECORD if suffix == ".jsonl" else session.export(f"work{suffix}")
    assert facts(bonsai.load(saved(f"déjà vu{suffix}", file.read_text("utf-8")))) == facts(session)


def test_a_journal_goes_on_growing(saved):
    def opened():
        return bonsai.Session(BUGGY, name="déjà vu", records="mes données")

    opened().root.edit(FIXED).trim()
    (journal,) = Path("mes données").glob(".bonsai/*.jsonl")
    saved(f".bonsai/{journal.name}", journal.read_text())
    session = opened()
    assert len(session.nodes) == 1
    session.undo()
    assert bonsai.load(journal, name="déjà vu").nodes[1].code == FIXED


def test_settings(saved):
    assert load_settings({}, saved("bonsai.toml", "# é\ntimeout = 7\n").parent).timeout == 7


def test_an_issue(saved, project):
    issue = bonsai.repo(project).session(saved("problème 1.md", "# Café\n\nun\ndeux\n")).issue
    assert (issue.title, issue.body) == ("Café", "un\ndeux")


def test_a_patch(saved):
    patch = saved("a.diff", PATCH).read_bytes()
    changes = git.patched(Snapshot({"é à.py": File(b"x = 1\n")}), patch)
    assert changes == {"é à.py": File("x = 'é'\n".encode())}


def test_replies(saved):
    file = saved("mes réponses.json", '{"author": "Zoé",\n"replies": []}\n')
    assert Replay(str(file)).recording.author == "Zoé"


def test_manifests(saved):
    def detected(name, text):
        return detect({name: File(saved(name, text).read_bytes()), "a.py": File(b"")})

    assert detected("package.json", '{"scripts":\n{"test": "jest"}}\n').name == "npm"
    assert "six" in detected("pyproject.toml", '[project]\ndependencies = ["six"]\n').setup[-1]


def test_source_is_fixed_in_its_own_spelling(saved):
    expected = saved("fixed.txt", f"# é\n{FIXED}").read_bytes()
    file = saved("mon café.py", f"# é\n{BUGGY}")
    bonsai.Session(file, CHECK).fix(n=1)[0].apply()
    assert file.read_bytes() == expected


def test_a_long_name_in_another_script():
    file = write(".", {"計算" * 20 + ".py": BUGGY}) / ("計算" * 20 + ".py")
    notebook = write(".", {"new.ipynb": ""}) / "new.ipynb"  # as `touch` leaves it
    assert bonsai.Session(file, CHECK, notebook=notebook).root.verdict == "FAIL"


@pytest.mark.parametrize("data", [b"", b"\r\n", codecs.BOM_UTF8], ids=["none", "crlf", "bom"])
def test_empty_files(data, project):
    names = ["a.py", "a.md", "a.diff", "a.json", "a.ipynb", "a.jsonl", "bonsai.toml"]
    write(".", dict.fromkeys(names, data))
    session = bonsai.repo(project).session("It subtracts.")
    readers = {"a.py": bonsai.Session, "a.md": bonsai.repo(project).session}
    for name, read in [*readers.items(), ("a.py", session.reproduce)]:
        with pytest.raises(bonsai.InputError, match="is empty"):
            read(Path(name))
    for name in ("a.json", "a.ipynb", "a.jsonl"):
        with pytest.raises(bonsai.RecordError, match=name):
            bonsai.load(name)
    with pytest.raises(bonsai.EditError, match="is empty"):
        git.patched(session.root.snapshot, data)
    assert load_settings({}, Path.cwd()).model == "search"


def test_utf_16_is_refused_by_name():
    folder = write(".", {"bonsai.toml": "timeout = 7".encode("utf-16")})
    with pytest.raises(bonsai.InputError, match="not UTF-8"):
        load_settings({}, folder)
    with pytest.raises(bonsai.EditError, match="not UTF-8"):
        git.patched(Snapshot({}), PATCH.encode("utf-16"))


def test_what_is_no_journal():
    Path("folder.jsonl").mkdir()
    for name in ("folder.jsonl", "absent.jsonl"):
        with pytest.raises(bonsai.InputError, match="no journal"):
            bonsai.load(name)


@pytest.mark.parametrize("name", ["bonsai.toml", "pyproject.toml", "package.json"])
def test_endless_nesting(project, name):
    write(project, {name: "a = " * name.endswith(".toml") + "[" * 100_000})
    with pytest.raises(bonsai.InputError, match=name):
        bonsai.repo(project).session("It subtracts.")


def test_sizes_past_the_limits(project):
    long = "assert 1\n" * (limits.PASTED_CHARACTERS // 9 + 1)
    for what, arguments in {"code": (long,), "check": (BUGGY, long)}.items():
        with pytest.raises(bonsai.InputError, match=f"{what} is longer than 1,000,000"):
            bonsai.Session(*arguments)
    with pytest.raises(bonsai.InputError, match="longer than 1,000,000"):
        bonsai.repo(project).session("x" * (limits.ISSUE_CHARACTERS + 1))
    for name in ("a.json", "a.jsonl", "bonsai.toml"):
        with open(name, "wb") as file:
            file.truncate(limits.RECORD_BYTES + 1)  # sparse
        with pytest.raises(bonsai.BonsaiError, match="larger than"):
            load_settings({}, Path.cwd()) if name == "bonsai.toml" else bonsai.load(name)


def test_too_many_nodes_are_refused_before_any_is_read():
    rows = [{"kind": "grown"}] * (limits.NODES + 1)  # each of which is invalid
    ours = {"cells": [], "metadata": {"bonsai_nb": {"version": 1, "sessions": {"a": rows}}}}
    files = {
        "a.ipynb": json.dumps(ours),
        "a.json": json.dumps({"branches": [{"nodes": rows}]}),
        "a.jsonl": "\n".join(map(json.dumps, [{"version": 1}, *rows])),
    }
    for name, text in files.items():
        Path(name).write_text(text)
        with pytest.raises(bonsai.RecordError, match="more than 50,000 nodes"):
            bonsai.load(name)
