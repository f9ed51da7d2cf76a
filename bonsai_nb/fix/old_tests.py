"""The project's own tests that a fix breaks: their source, and whether they assert the bug itself."""

import re
from collections.abc import Iterator

from bonsai_nb.analysis.sayings import values_in_comment
from bonsai_nb.core.check import Result, file_of_test, whole_test
from bonsai_nb.core.edits import lines_of, text_of
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.fix.examples.library import Library
from bonsai_nb.fix.examples.reading import read_report
from bonsai_nb.languages.functions import functions_of
from bonsai_nb.languages.known_tests import tests_in


def source_of_test(test: str, snapshot: Snapshot) -> str:
    path = file_of_test(test, snapshot)
    if path is None:
        return ""
    text = text_of(path, snapshot[path])
    lines = lines_of(text)
    if not path.endswith(".py"):
        title = re.split(r"::| > ", test)[-1]
        found = (each for each in tests_in(path, text) if title in lines[each.rows.start])
        return next((each.text for each in found), "")
    name = whole_test(test).partition("[")[0].replace("::", ".")
    spans = [span for span in functions_of(path, text) if name.endswith(f".{span.name}")]
    span = max(spans, key=lambda span: len(span.name), default=None)
    return "\n".join(lines[span.lines.start - 1 : span.lines.stop - 1]) if span else ""


def asserted_bug(test: str, result: Result, snapshot: Snapshot, issue: str) -> str:
    """The result that this failing test asks for and the issue reports as wrong, if there is one."""
    source = source_of_test(test, snapshot)
    message = result.messages.get(test, "")
    lines = (line for line in source.split("\n") if re.search(r"assert|expect|raises|throws", line))
    failing = [line for line in lines if line.strip() in message] or [result.headline(test)]
    for wrong in _reported(issue, snapshot):
        # At the end of the line, where what is expected stands, or as the error that it wants.
        pattern = rf"""(?<![\w.]){re.escape(wrong)}['")\s;:]*$|(?i:raises|throws)\W.*\b{re.escape(wrong)}\b"""
        if any(re.search(pattern, line) for line in failing):
            return wrong
    return ""


def _reported(issue: str, snapshot: Snapshot) -> Iterator[str]:
    report = read_report(issue, Library(snapshot))
    yield from (error.name for error in report.errors if error.role == "actual")
    said = list(report.said)
    for step in (step for example in report.examples for step in example.steps):
        said += values_in_comment(step.comment)
        yield from [step.shown.strip("'\"")] if step.shown else []
    yield from (each.text.strip("'\"") for each in said if each.role == "actual" and each.text)
