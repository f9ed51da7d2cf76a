"""Reports pytest's results, whatever command started it. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import pytest

from bonsai_probe import report


def pytest_addoption(pluginmanager: Any) -> None:
    # The earliest hook: a conftest.py may fail or exit before any later one.
    if report.claim():
        pluginmanager.register(_Reporter(), "bonsai-reporter")


def _name(nodeid: str) -> str:
    return nodeid.replace("check_bonsai.py::", "") or "the test session"


def _message(result: Any) -> str:
    crash = getattr(result.longrepr, "reprcrash", None)
    text = str(result.longreprtext)
    if crash:
        return f"{text}\n{crash.message.strip().partition(chr(10))[0]}"
    return text.rpartition("\nE   ")[0] + "\n" + text.rpartition("\nE   ")[2]


class _Reporter:
    def __init__(self) -> None:
        self.screening = bool(report.task.get("screen"))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        if self.screening or report.task.get("trace"):
            config.option.numprocesses, config.option.dist = 0, "no"  # stay in this process
        yield

    def pytest_ignore_collect(self, collection_path: Any, config: Any) -> bool | None:
        """A screened candidate need only load the files in which tests failed."""
        if report.task.get("screen") != "cold" or not collection_path.is_file():
            return None
        files = [config.rootpath / name.partition("::")[0] for name in report.task["targets"][:3]]
        if all(file.is_file() for file in files) and collection_path.name != "__init__.py":
            return collection_path not in files or None
        return None

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            _outcome(report, "error" if report.failed else "skipped")

    def pytest_collection_finish(self, session: Any) -> None:
        report.plan([_name(item.nodeid) for item in session.items])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> None:
        if report.task.get("screen") == "cold":
            targets = set(report.task["targets"])
            session.items.sort(key=lambda item: _name(item.nodeid) not in targets)
        elif self.screening:
            from _pytest.runner import runtestprotocol

            from bonsai_probe import screen

            items = {_name(item.nodeid): item for item in session.items}

            def run(name: str, following: str | None) -> None:
                steps = runtestprotocol(items[name], False, items.get(following or ""))
                if not all(step.passed for step in steps):
                    os._exit(1)

            screen.serve_hot(run, items)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        report.start(_name(item.nodeid))
        yield
        report.stop()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        error = call.excinfo or next(iter(getattr(item, "_excinfo", None) or ()), None)  # unittest
        if error and report.task.get("screen") == "hot":
            os._exit(1)  # formatting the failure would take longer than the test did
        if error:
            report.raised(_name(item.nodeid), call.when, error.type, error.tb)

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        if not report.passed or (report.when == "call" and not is_subtest):
            _outcome(report, report.outcome)

    def pytest_unconfigure(self) -> None:
        report.finish()


def _outcome(result: Any, outcome: str) -> None:
    if outcome in ("passed", "failed", "error", "skipped"):  # plugins add others, such as "rerun"
        message = _message(result) if result.failed else ""
        report.outcome(_name(result.nodeid), outcome, message)
