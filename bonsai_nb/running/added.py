"""Tests that we added to a project run on their own, under the runner they were written for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from bonsai_nb.core.check import BUILD, COMMAND, Result
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.snapshot import File
from bonsai_nb.running.interpreter import PYTHON
from bonsai_nb.running.python_project import needs_pytest
from bonsai_nb.running.reporters import js_runner
from bonsai_nb.running.results import Entry
from bonsai_nb.running.toolchains import package_json


def command_for(path: str, files: Mapping[str, File], suite: Sequence[str]) -> list[str]:
    file, text = PurePosixPath(path), text_of(path, files[path])
    if file.suffix == ".py":
        if needs_pytest(text) or "pytest" in " ".join(suite):  # which runs TestCases as well
            return [PYTHON, "-m", "pytest", "--tb=short", "--maxfail=0", path]
        top = ["-t", "."] * (f"{file.parent}/__init__.py" in files)
        return [PYTHON, "-m", "unittest", "discover", "-s", str(file.parent), *top, "-p", file.name]
    if file.suffix == ".rs":
        return ["cargo", "test", "--offline", "--test", file.stem]
    if file.suffix == ".go":
        names = "|".join(re.findall(r"func (Test\w+)", text))
        return ["go", "test", "-v", "-run", f"^({names})$", f"./{file.parent}"]
    if file.suffix in (".java", ".kt"):
        is_maven = "pom.xml" in files
        return [*suite, f"-Dtest={file.stem}"] if is_maven else [*suite, "--tests", f"*{file.stem}"]

    imported = re.search(r"""["'](node:test|vitest|@jest/globals|bun:test)["']""", text)
    declared = str(package_json(files).get("devDependencies"))
    usual = js_runner(suite, files) or next((r for r in ("vitest", "jest") if r in declared), "")
    uses_globals = re.search(r"\b(test|it|describe)(\.\w+)?\(", text)
    runner = imported[1] if imported else usual if uses_globals else "node:test"
    if runner == "vitest":
        return ["node_modules/.bin/vitest", "run", path]
    if "jest" in runner:
        return ["node_modules/.bin/jest", "--runInBand", "--runTestsByPath", path]
    if runner == "bun:test":
        return ["bun", "test", "--reporter=junit", "--reporter-outfile=junit.xml", f"./{path}"]
    return ["node", "--test", path]


def own_name(path: str, test: str) -> str:
    """Every runner has its own way to name a test; ours all start with their file."""
    if test == BUILD:
        return test
    if test == COMMAND or ("::" not in test and test.endswith(PurePosixPath(path).stem)):
        return path
    if test.startswith(path):
        return test
    within = re.split(rf"{re.escape(PurePosixPath(path).stem)}(?:\.\w+::|::|\.)", test)[-1]
    return path if test.endswith(PurePosixPath(path).name) else f"{path}::{within}"


def as_added(path: str, result: Result, entries: list[Entry], files: Mapping[str, File]) -> Result:
    """The result of running one added file, with the lines that its tests ran."""
    tests = dict(result.tests)
    if COMMAND in tests and len(tests.keys() - {BUILD}) > 1:
        del tests[COMMAND]  # such as a coverage threshold that one file cannot reach
    elif COMMAND in tests:
        tests[COMMAND] = "error" if tests[COMMAND] == "failed" else "skipped"
    traces = [entry for entry in entries if entry.get("traced")]  # "" is the time between tests
    covered: dict[str, set[int]] = {}
    is_reproduction = "repro" in path.lower()
    failing = [trace for trace in traces if is_reproduction and trace["traced"] in result.failing]
    for trace in failing or traces:
        for source, lines in trace["lines"].items():
            if source in files and source != path:
                covered.setdefault(source, set()).update(lines)
    return replace(
        result,
        tests={own_name(path, name): outcome for name, outcome in tests.items()},
        messages={own_name(path, name): text for name, text in result.messages.items()},
        obstacles={own_name(path, name): text for name, text in result.obstacles.items()},
        covered={source: sorted(lines) for source, lines in covered.items()},
    )
