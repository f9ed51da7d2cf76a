"""Runs a task whose check is Python source: `python -m bonsai_probe TASK [SETUP]`.

With SETUP, a list of earlier notebook cells, it runs those once and then forks for each task
that the host names on standard input.
"""

from __future__ import annotations

import builtins
import contextlib
import json
import os
import sys
from types import ModuleType
from typing import Any

from bonsai_probe import report, screen, statements


def perform(task: dict[str, Any], state: ModuleType | None) -> int:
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


def run_setup(path: str) -> ModuleType:
    with open(path, encoding="utf-8") as stream:
        cells = json.load(stream)
    state = sys.modules["snippet"] = ModuleType("__main__")
    sys.modules["__main__"] = state
    for number, cell in enumerate(cells, 1):
        try:
            statements.execute(cell, f"<earlier cell {number}>", vars(state))
        except BaseException as error:
            sys.exit(statements.describe(error))
    return state


def serve(state: ModuleType, ready: str) -> None:
    requests = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # `random` reseeds itself in a forked child, which would undo an earlier cell's seed.
    random = sys.modules.get("random")
    seed = random and random.getstate()
    open(ready, "w").close()
    for line in requests:
        task_path = line.rstrip("\n")
        pid = screen.fork()
        if not pid:
            if random:
                random.setstate(seed)
            output = os.open(task_path + ".output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
            os.dup2(output, 1)
            os.dup2(output, 2)
            code = perform(report.load(task_path), state)
            sys.stdout.flush()
            os._exit(code)
        code = screen.wait(pid, lambda path=task_path: os.path.exists(path + ".stop"))  # type: ignore[misc]
        with open(task_path + ".part", "w") as stream:
            stream.write(str(code))
        os.rename(task_path + ".part", task_path + ".done")


def main() -> None:
    vars(builtins).setdefault("display", print)  # a cell may take it for granted
    if len(sys.argv) == 2:
        sys.exit(perform(report.load(sys.argv[1]), None))
    ready, setup = sys.argv[1:]
    keep_alive = sys.modules["__main__"]  # noqa: F841  # the cells take over this module's name
    serve(run_setup(setup), ready)


main()
