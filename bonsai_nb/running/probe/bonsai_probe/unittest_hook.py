"""Reports the results of unittest's text runner, whatever command started it."""

from __future__ import annotations

import os
import re
import unittest
from collections.abc import Iterator
from typing import Any

from bonsai_probe import report

_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addUnexpectedSuccess": "failed",
}


def install() -> None:
    plain_run = unittest.TextTestRunner.run

    def run(runner: Any, suite: Any) -> Any:
        if not report.claim():
            return plain_run(runner, suite)
        tests = {_name(test): test for test in _flatten(suite)}
        report.plan([name for name, test in tests.items() if not _is_group(test)])
        if report.task.get("screen") == "hot":
            _screen(tests)
        make_result = runner._makeResult
        runner._makeResult = lambda: _listen_to(make_result())
        result = plain_run(runner, suite)
        report.finish()
        return result

    unittest.TextTestRunner.run = run  # type: ignore[method-assign, assignment]


def _screen(tests: dict[str, Any]) -> None:
    from bonsai_probe import screen

    def run(name: str, following: str | None) -> None:
        if not unittest.TestSuite([tests[name]]).run(unittest.TestResult()).wasSuccessful():
            os._exit(1)

    screen.serve_hot(run, tests)


def _flatten(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.TestSuite):
        for child in suite:
            yield from _flatten(child)
    elif isinstance(suite, unittest.TestCase):
        yield suite


def _is_group(test: Any) -> bool:
    """unittest invents a test for a module that does not import, or a class that is not set up."""
    return type(test).__name__ in ("_FailedTest", "_ErrorHolder")


def _name(test: Any) -> str:
    name = str(getattr(test, "test_case", test).id())  # a subtest counts as its test
    if _is_group(test):
        name = re.sub(r"^unittest\.loader\._FailedTest\.|^\w+ \(|\)$", "", name)
    return name


def _listen_to(result: Any) -> Any:
    def also(method: str, listener: Any) -> None:
        plain = getattr(result, method)

        def both(*arguments: Any) -> None:
            plain(*arguments)
            listener(*arguments)

        setattr(result, method, both)

    def ended(outcome: str, test: Any, error: Any = None) -> None:
        message = result._exc_info_to_string(error, test) if isinstance(error, tuple) else ""
        if isinstance(error, tuple):
            report.raised(_name(test), "call", error[0], error[2])
        is_error = outcome == "failed" and _is_group(test)
        report.outcome(_name(test), "error" if is_error else outcome, message)

    for method, outcome in _OUTCOMES.items():
        also(method, lambda *arguments, outcome=outcome: ended(outcome, *arguments))
    also("addSubTest", lambda test, _, error: ended("failed", test, error) if error else None)
    also("startTest", lambda test: report.start(_name(test)))
    also("stopTest", lambda test: report.stop())
    return result
