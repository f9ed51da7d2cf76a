"""Reports the results of unittest's text runner, whatever command started it."""

from __future__ import annotations

import os
import re
import sys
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
        report.collected(_file(test) for test in tests.values())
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


def _file(test: Any) -> str:
    examples = getattr(test, "_dt_test", None)
    module = sys.modules.get(type(test).__module__)
    return str(examples.filename if examples else getattr(module, "__file__", "<none>"))


def _is_group(test: Any) -> bool:
    """unittest invents a test for a module that does not import, or a class that is not set up."""
    return type(test).__name__ in ("_FailedTest", "_ErrorHolder")


def _name(test: Any) -> str:
    name = str(getattr(test, "test_case", test).id())
    if _is_group(test):
        name = re.sub(r"^unittest\.loader\._FailedTest\.|^\w+ \(|\)$", "", name)
    return name


def _listen_to(result: Any) -> Any:
    def also(method: str, listener: Any) -> None:
        plain = getattr(result, method)

        def both(*arguments: Any) -> None:
            listener(*arguments)  # first, as unittest cuts its own frames out of a traceback
            plain(*arguments)

        setattr(result, method, both)

    unreported: set[str] = set()

    def ended(outcome: str, test: Any, error: Any = None) -> None:
        name = _name(test)
        if hasattr(test, "test_case"):
            name = report.subtest(name, test._message, dict(test.params))
        unreported.discard(name)
        if isinstance(error, tuple) and outcome == "failed":
            report.raised(name, "call", error[1])
        message = result._exc_info_to_string(error, test) if isinstance(error, tuple) else ""
        is_error = outcome == "failed" and _is_group(test)
        report.outcome(name, "error" if is_error else outcome, message)

    def start(test: Any) -> None:
        unreported.add(_name(test))
        report.start(_name(test))

    def stop(test: Any) -> None:
        # unittest says nothing of a test that only a subtest kept from succeeding.
        if _name(test) in unreported and not sys.exc_info()[0]:
            report.outcome(_name(test), "passed")
        report.stop()

    for method, outcome in _OUTCOMES.items():
        also(method, lambda *arguments, outcome=outcome: ended(outcome, *arguments))
    also("addSubTest", lambda _, part, error: ended("failed" if error else "passed", part, error))
    also("startTest", start)
    also("stopTest", stop)
    return result
