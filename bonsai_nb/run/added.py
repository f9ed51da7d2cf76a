"""Tests that we added to a project run on their own, under the runner they were written for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from bonsai_nb.core.check import BUILD, COMMAND, Result
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.snapshot import File
from bonsai_nb.run import js_commands
from bonsai_nb.run.coverage import OUTSIDE_TESTS, Coverage
from bonsai_nb.run.interpreter import PYTHON
from bonsai_nb.run.python_project import needs_pytest
from bonsai_nb.run.toolchains import MATCHING_NONE

_MAY_MATCH_NONE = ("-Dsurefire.failIfNoSpecifiedTests=false", "-DfailIfNoTests=false")


def command_for(path: str, files: Mapping[str, File], suite: Sequence[str]) -> list[str]:
    file, text = PurePosixPath(path), text_of(path, files[path])
    if file.suffix == ".py":
        if needs_pytest(text) or "pytest" in " ".join(suite):  # which runs TestCases as well
            return [PYTHON, "-m", "pytest", "--tb=short", "--maxfail=0", path]
        top = ["-t", "."] if f"{file.parent}/__init__.py" in files else []
        return [PYTHON, "-m", "unittest", "discover", "-s", str(file.parent), *top, "-p", file.name]
    if file.suffix == ".rs":
        return ["cargo", "test", "--offline", "--test", file.stem]
    if file.suffix == ".go":
        names = "|".join(re.findall(r"func (Test\w+)", text))
        return ["go", "test", "-run", f"^({names})$", f"./{file.parent}"]
    if file.suffix in (".java", ".kt"):
        if "pom.xml" in files:  # of several modules, only one has it
            return [*suite, f"-Dtest={file.stem}", *_MAY_MATCH_NONE]
        return [*suite, "--init-script", str(MATCHING_NONE), "--tests", f"*{file.stem}"]
    return js_commands.for_one_file(path, files, suite)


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


def as_added(path: str, result: Result, coverage: Coverage, files: Mapping[str, File]) -> Result:
    """The result of running one added file, with the lines that its tests ran."""
    tests = dict(result.tests)
    if COMMAND in tests and len(tests.keys() - {BUILD}) > 1:
        del tests[COMMAND]  # such as a coverage threshold that one file cannot reach
    elif COMMAND in tests:
        tests[COMMAND] = "error" if tests[COMMAND] == "failed" else "skipped"
    traced = [test for test in coverage.lines if test != OUTSIDE_TESTS]
    covered: dict[str, set[int]] = {}
    is_reproduction = "repro" in path.lower()
    failing = [test for test in traced if is_reproduction and test in result.failing]
    for test in failing or traced:
        for source, lines in coverage.lines[test].items():
            if source in files and source != path:
                covered.setdefault(source, set()).update(lines)
    return replace(
        result,
        tests={own_name(path, name): outcome for name, outcome in tests.items()},
        messages={own_name(path, name): text for name, text in result.messages.items()},
        obstacles={own_name(path, name): text for name, text in result.obstacles.items()},
        covered={source: sorted(lines) for source, lines in covered.items()},
    )
