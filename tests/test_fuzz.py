"""The parsers that we wrote give an answer or a BonsaiError, whatever they are fed."""

import contextlib
import json
import tomllib
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.analysis.locate import locate
from bonsai_nb.core.config import load_settings
from bonsai_nb.core.edits import parse_python, text_of
from bonsai_nb.core.events import event_validator
from bonsai_nb.core.process import Completed
from bonsai_nb.core.project import Project
from bonsai_nb.core.record import Journal
from bonsai_nb.core.snapshot import File, Snapshot
from bonsai_nb.languages import dataflow
from bonsai_nb.languages.cell_code import as_python, as_typed
from bonsai_nb.languages.pasted import to_cell, to_python
from bonsai_nb.models.replies import split_reasoning, to_changes
from bonsai_nb.models.tool_calls import find_call
from bonsai_nb.run import python_project
from bonsai_nb.run.interpreter import Interpreter
from bonsai_nb.run.messages import ProbeLog
from bonsai_nb.run.observation import observe_tests
from bonsai_nb.run.reporters import Reporters
from bonsai_nb.run.toolchains import detect
from bonsai_nb.run.workspace import borrowed
from bonsai_nb.session.exporting import export_text
from bonsai_nb.session.handles import state_of
from bonsai_nb.session.source import read_check
from support.fuzzing import fuzz
from support.samples import BUGGY, CHECK, FIXED, ROOT, TESTS, edits
from support.server import fence

RECORD = ROOT / "tests" / "session" / "record-v1.jsonl"
SHAPES = """\
import math

class Circle:
    '''Round.'''
    def __init__(self, radius):
        self.radius = radius

    @property
    def area(self):
        return math.pi * self.radius
"""
SCRIPT = "export function add(a, b) {\n  return a - b;\n}\n\nexport const one = () => 1;\n"
TEXTS = {"calc.py": BUGGY, "shapes.py": SHAPES, "calc.js": SCRIPT}
PROJECT = Snapshot({path: File(text.encode()) for path, text in TEXTS.items()})


def open_and_use(content):
    Path("a.json").write_text(json.dumps(content))
    session = bonsai.load("a.json")
    for node in session.nodes:
        assert node.verdict and node.reason and isinstance(node.diff, str)
    Path("b.json").write_text(export_text(state_of(session), ".json"))
    assert [n.id for n in bonsai.load("b.json").nodes] == [n.id for n in session.nodes]


def as_notebook(events):
    return {"cells": [], "metadata": {"bonsai_nb": {"version": 1, "sessions": {"a": events}}}}


def test_events_whose_ids_match_their_damage():
    def read(events):
        """Without new ids, every case would stop at the first hash."""
        texts = [json.dumps(event) for event in events]
        for place in range(len(texts)):
            with contextlib.suppress(ValueError, bonsai.BonsaiError):
                event = event_validator().validate_python(json.loads(texts[place]))
                if len(event.id) == 20:
                    texts = [text.replace(event.id, event.sealed().id) for text in texts]
        open_and_use(as_notebook([json.loads(text) for text in texts]))

    fuzz(read, [[json.loads(line) for line in RECORD.read_text().splitlines()[1:]]])


def test_notebooks_and_bonsaides_exports():
    theirs = json.loads(export_text(state_of(bonsai.load(RECORD)), ".json"))
    record = theirs.pop("bonsai_nb")
    theirs["branches"][0]["nodes"][0]["lizard"] = {"filename": "a.js"}
    fuzz(open_and_use, [theirs])
    notebook = json.loads(export_text(state_of(bonsai.load(RECORD)), ".ipynb"))
    notebook["cells"][0]["outputs"][0]["data"] = {"application/vnd.bonsai-nb.record+json": record}
    fuzz(open_and_use, [notebook], 100)


def test_a_journal_never_gives_an_event_that_was_not_written():
    written = Journal(RECORD).read_new()

    def read(text):
        Path("a.jsonl").write_text(text, "utf-8")
        journal = Journal(Path("a.jsonl"))
        assert all(event in written for event in journal.read_new())
        journal.append(written)
        assert {event.id for event in Journal(journal.path).read_new()} == {e.id for e in written}

    fuzz(read, [RECORD.read_text()])


def test_pasted_code_and_checks():
    def read(text):
        code = to_python(text)
        assert "\r" not in to_cell(code)
        assert {each.cell for each in dataflow.statements({1: code, 2: code})} <= {1, 2}
        assert as_typed(as_python(code), code) == code

    magics = "%time x = f(1)\nfiles = !ls\nif x:\n    !echo {x}\nx?\n"
    prompts = [">>> x = [1,\n... 2]\n>>> x\n[1, 2]", "In [1]: x = 1\n   ...: assert x"]
    fuzz(read, [SHAPES, TESTS, CHECK, magics, "```python\n  x = 1\n  y = x\n```", *prompts], 500)
    fuzz(read_check, [TESTS, CHECK, *prompts], 500)


def test_replies():
    def read(reply):
        changes = to_changes(split_reasoning(reply)[1], PROJECT, list(PROJECT))
        assert changes and all(file != PROJECT.get(path) for path, file in changes.items())
        if "SEARCH" not in reply and "@@" not in reply:  # a merge keeps what the reply left out
            code = text_of("shapes.py", PROJECT.changed(changes)["shapes.py"])
            assert "import math" in code or not parse_python(code) or "Circle" in reply

    replies = [
        "<think>Hm.</think>\n" + fence(FIXED, "calc.py"),
        fence("@property\ndef area(self):\n    return math.pi * self.radius**2", "shapes.py"),
        fence(SHAPES.replace("* self.radius", "* self.radius**2"), "shapes.py"),
        fence("export function add(a, b) {\n  return a + b;\n}", "calc.js", "js"),
        edits(("calc.py", "    return a - b", "    return a + b")),
        fence(
            "--- a/calc.py\n+++ b/calc.py\n@@ -2 +2 @@\n-    return a - b\n+    return 8",
            "",
            "diff",
        ),
    ]
    fuzz(read, replies, 500)


def test_tool_calls():
    def read(text):
        call = find_call(text)[0]
        assert call is None or isinstance(call.name, str)

    call = {"name": "edit", "arguments": {"path": "a.py", "old": "{", "new": "}"}}
    fuzz(read, [json.dumps(call), fence(json.dumps(call, indent=1), "So:", "json")], 500)
    fuzz(lambda value: read(json.dumps(value)), [call])


def test_issues():
    def read(text):
        assert {path for path, _ in locate(PROJECT, text)} <= set(PROJECT)

    python = 'Traceback:\n  File "C:\\me\\shapes.py", line 10, in area\nTypeError: `Circle.area`'
    fuzz(read, [python, "Error: add()\n    at add (file:///srv/calc.js:2:10)\nsee calc.py:2"])
    read("0f" * 400_000 + f"\ncalc.py:{'9' * 5000}")  # a pasted dump is one long word


def test_settings():
    def read(text):
        Path("bonsai.toml").write_text(text, "utf-8")
        settings = load_settings({}, Path.cwd())
        assert not settings.network and (settings.timeout or 1) > 0

    fuzz(read, ['model = "search"\ntimeout = 2.5\ncontext = 4096\n[reduce]\nmax_runs = 3\n'])


PYPROJECT = """\
build-system = { requires = ["hatchling"] }
project = { dependencies = ["six>=1; os_name == 'nt'"], optional-dependencies = { test = ["a"] } }
dependency-groups = { tests = ["pytest", { include-group = "b" }], b = ["c"] }
tool = { poetry = { dependencies = { d = "1" }, group = { test = { dependencies = { e = "1" } } } } }
"""
MANIFESTS = {
    "pyproject.toml": PYPROJECT,
    "setup.cfg": "[options.extras_require]\ntest =\n    pytest\n    six>=1\n",
    "requirements-test.txt": "six>=1 ; python_version > '3'  # why\n-r requirements.txt\n",
    "package.json": '{"packageManager": "pnpm@9", "scripts": {"test": "jest"}, "workspaces": ["a"]}',
}


def as_toml(value):
    if isinstance(value, dict):
        return f"{{{', '.join(f'{json.dumps(k)} = {as_toml(v)}' for k, v in value.items())}}}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


@pytest.mark.parametrize("name", MANIFESTS)
def test_manifests(name):
    def read(text):
        files = {name: File(text.encode()), "test_calc.py": File(TESTS.encode())}
        toolchain = detect(files)
        assert all(isinstance(word, str) for argv in toolchain.setup for word in argv)
        assert python_project.is_satisfied_by(Interpreter.of(None), files) in (True, False)

    fuzz(read, [MANIFESTS[name]])
    if name == "package.json":
        fuzz(lambda value: read(json.dumps(value)), [json.loads(MANIFESTS[name])])
    if name == "pyproject.toml":
        tables = tomllib.loads(PYPROJECT)
        fuzz(lambda v: read("".join(f"{k} = {as_toml(t)}\n" for k, t in v.items())), [tables])


def result_of(entries):
    result = observe_tests(entries, Completed("finished", 1, ""), None)
    assert result.failing  # whatever is reported, the command failed
    return result


def test_the_probes_report():
    def read(entries):
        Path("report").write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
        result_of(ProbeLog(Path("report")).read_new())

    entries = [
        {"kind": "began"},
        {"kind": "planned", "tests": ["a", "b"]},
        {"kind": "started", "test": "a"},
        {"kind": "tested", "test": "a", "outcome": "failed", "message": "No."},
    ]
    fuzz(read, [entries])


def test_other_runners_reports():
    test = {"ancestorTitles": ["a"], "title": "b", "status": "failed", "failureMessages": ["No."]}
    jest = {"testResults": [{"name": "a.js", "status": "failed", "assertionResults": [test]}]}
    junit = '<testsuite>\n<testcase classname="a" name="b">\n<failure message="No."/>\n</testcase>\n</testsuite>'
    with borrowed() as workspace:
        workspace.show(Project(), mounted=False)
        workspace.hold({})

        def read(path, text):
            path.write_text(text, "utf-8")
            result_of(Reporters(["jest"], {}, workspace, Path("report")).messages())

        fuzz(lambda text: read(workspace.copy / "a.xml", text), [junit])
        fuzz(lambda value: read(workspace.scratch / "results.json", json.dumps(value)), [jest])
