"""Runs a task whose check is Python source: `python -m bonsai_probe TASK`.

With no TASK it stays, and keeps checkpoints between cells for the tasks on standard input.
"""

from __future__ import annotations

import builtins
import contextlib
import os
import sys
from types import ModuleType
from typing import Any

from bonsai_probe import report, screen, statements


def perform(task: dict[str, Any], state: ModuleType | None) -> int:
    if "versions" in task:
        from bonsai_probe.compare import tasks

        return tasks.perform(task["versions"], state)
    if task.get("screen") == "cold":
        screen.serve_cold()
    if task.get("pytest"):
        import pytest

        # The tests import the code through this, so that they too start from the earlier cells.
        builtins.__bonsai_code__ = lambda: statements.load_code(task["main"], state)  # type: ignore[attr-defined]
        os.environ["PYTEST_PLUGINS"] = "bonsai_probe.pytest_hook"
        options = ["-q", "-c", os.devnull, "--rootdir", ".", "--noconftest"]
        options += ["-pno:cacheprovider", "-pno:nbval"]  # nbval takes longer to load than pytest
        if task.get("preload"):
            with contextlib.suppress(BaseException):  # the tests' own import will report it
                statements.load_code(task["main"], state)
        return int(pytest.main([*options, *task["pytest"]]))
    report.claim()
    if task["check"]:
        statements.run_check(task["check"], task["main"], state)
    else:
        statements.run_script(task["name"], task["main"], state)
    report.finish()
    return 0


def serve() -> None:
    from bonsai_probe import as_main, checkpoints, notebook, steps

    state = sys.modules["snippet"] = sys.modules["__main__"] = ModuleType("__main__")
    vars(builtins)["get_ipython"] = notebook.shell

    def perform_on_state(path: str) -> int:
        task = report.load(path)
        if "imports" in task:
            return as_main.preload(task["imports"])
        if "program" in task:
            return as_main.run(task)
        if "step" in task:
            return steps.take(task, vars(state))
        if "compare" in task:
            return steps.compare(task["compare"], vars(state))
        if "changes" in task:
            return steps.changes(task["changes"], task["main"], vars(state))
        return perform(task, state)

    checkpoints.serve(perform_on_state)


def main() -> None:
    vars(builtins).setdefault("display", print)  # a cell may take it for granted
    if len(sys.argv) == 2:
        sys.exit(perform(report.load(sys.argv[1]), None))
    keep_alive = sys.modules["__main__"]  # noqa: F841  # the cells take over this module's name
    serve()


main()
