"""Reports pytest's results, whatever command started it. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from bonsai_probe import report, witness


def pytest_addoption(pluginmanager: Any) -> None:
    # The earliest hook: a conftest.py may fail or exit before any later one.
    if report.claim():
        pluginmanager.register(_Reporter(), "bonsai-reporter")
        if report.task.get("is_brief") and pluginmanager.rewrite_hook in sys.meta_path:
            sys.meta_path.remove(pluginmanager.rewrite_hook)


def _message(result: Any) -> str:
    crash = getattr(result.longrepr, "reprcrash", None)
    text = str(result.longreprtext)
    if crash:
        return f"{text}\n{crash.message.strip().partition(chr(10))[0]}"
    return text.rpartition("\nE   ")[0] + "\n" + text.rpartition("\nE   ")[2]


class _Reporter:
    def __init__(self) -> None:
        self.screening = bool(report.task.get("screen"))
        self.with_failed_subtests: set[str] = set()
        self.error: BaseException | None = None
        self.above = ""  # from pytest's root to the project's, where its settings lie further up

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: Any) -> None:
        project, root = Path(os.environ.get("BONSAI_COPY", "")), Path(str(session.fspath))
        if root in project.parents:
            self.above = f"{project.relative_to(root).as_posix()}/"

    def _name(self, nodeid: str) -> str:
        own = nodeid[len(self.above) :] if nodeid.startswith(self.above) else nodeid
        return own.replace("check_bonsai.py::", "") or "the test session"

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        if self.screening or "record" in report.task or report.task.get("trace"):
            config.option.numprocesses, config.option.dist = 0, "no"  # stay in this process
        if report.task.get("is_brief"):
            config.option.tbstyle = "native"
        yield

    if hasattr(pytest, "version_tuple"):

        def pytest_ignore_collect(self, collection_path: Path, config: Any) -> bool | None:
            return self._is_needless(collection_path, config)

    else:  # before pytest 7 the argument had another name

        def pytest_ignore_collect(self, path: Any, config: Any) -> bool | None:  # type: ignore[misc]
            return self._is_needless(Path(path), config)

    def _is_needless(self, collection_path: Path, config: Any) -> bool | None:
        """A screened candidate need only load the files in which tests failed."""
        if report.task.get("screen") != "cold" or not collection_path.is_file():
            return None
        root = config.rootpath / self.above
        files = [root / name.partition("::")[0] for name in report.task["targets"][:3]]
        if all(file.is_file() for file in files) and collection_path.name != "__init__.py":
            return collection_path not in files or None
        return None

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            _outcome(self._name(report.nodeid), report, "error" if report.failed else "skipped")

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if call.when == "collect":
            error = call.excinfo.value
            is_wrapped = isinstance(error, node.CollectError) or hasattr(error, "path")
            report.described(self._name(node.nodeid), (is_wrapped and error.__cause__) or error)

    def pytest_collection_finish(self, session: Any) -> None:
        report.plan([self._name(item.nodeid) for item in session.items])
        report.collected(str(item.fspath) for item in session.items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> None:
        if report.task.get("screen") == "cold":
            targets = set(report.task["targets"])
            session.items.sort(key=lambda item: self._name(item.nodeid) not in targets)
        elif "record" in report.task:
            targets = set(report.task["record"]["targets"] or ())
            session.items.sort(key=lambda item: self._name(item.nodeid) not in targets)
        elif self.screening:
            from _pytest.runner import runtestprotocol

            from bonsai_probe import screen

            items = {self._name(item.nodeid): item for item in session.items}

            def run(name: str, following: str | None) -> None:
                steps = runtestprotocol(items[name], False, items.get(following or ""))
                if not all(step.passed for step in steps):
                    os._exit(1)

            screen.serve_hot(run, items)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        report.start(self._name(item.nodeid))
        yield
        report.stop()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        error = call.excinfo or next(iter(getattr(item, "_excinfo", None) or ()), None)  # unittest
        if error and report.task.get("screen") == "hot":
            os._exit(1)  # formatting the failure would take longer than the test did
        self.error = error and error.value

    def pytest_assertrepr_compare(self, left: object, right: object) -> None:
        if witness.recorder:
            witness.recorder.compared(left, right)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        self._ended(report)

    def _ended(self, result: Any) -> None:
        name, outcome = self._name(result.nodeid), result.outcome
        if context := getattr(result, "context", None):
            self.with_failed_subtests.update([name] if result.failed else [])
            name = report.subtest(name, context.msg, dict(context.kwargs))
        elif result.failed and name in self.with_failed_subtests and not self.error:
            outcome = "passed"  # it only repeats that a subtest failed
        if outcome == "failed" and self.error:
            report.raised(name, result.when, self.error)
        self.error = None
        if outcome != "passed" or result.when == "call":
            _outcome(name, result, outcome)

    def pytest_unconfigure(self) -> None:
        report.finish()


def _outcome(name: str, result: Any, outcome: str) -> None:
    if outcome in ("passed", "failed", "error", "skipped"):  # plugins add others, such as "rerun"
        message = _message(result) if outcome in ("failed", "error") else ""
        report.outcome(name, outcome, message)
