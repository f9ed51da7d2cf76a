"""Stands in for `python SCRIPT` or `python -m MODULE`, in a fork that has the packages imported."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import gc
import importlib
import os
import runpy
import signal
import sys
import tempfile
from typing import Any

from bonsai_probe import tracer


def preload(modules: list[str]) -> int:
    """It runs in an empty copy, so no code of the project can get in and go stale."""
    for name in modules:
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    if "pytest" in modules:
        with contextlib.suppress(Exception):
            _preload_plugins()
            _rehearse()
            # It parses each file of a traceback, which is slow to trace and runs none of them.
            entry = sys.modules["_pytest._code.code"].TracebackEntry
            entry.getsource = tracer.unwatched(entry.getsource)
    gc.freeze()  # or each fork would copy the pages that a collection touches
    return 0


def _preload_plugins() -> None:
    from importlib import metadata

    for name in sys.modules["_pytest.config"].default_plugins:
        importlib.import_module(f"_pytest.{name}")
    importlib.import_module("pdb")
    if not os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD"):
        for found in metadata.distributions():
            for point in (point for point in found.entry_points if point.group == "pytest11"):
                with contextlib.suppress(Exception):  # it may be the project's own
                    point.load()
        # pytest would warn that it can no longer rewrite their assertions.
        hook = sys.modules["_pytest.assertion.rewrite"].AssertionRewritingHook
        hook._warn_already_imported = lambda *_: None


def _rehearse() -> None:
    """A first failing test fills the caches of `re` and `inspect`, which takes a third of a run."""
    path, environment = list(sys.path), dict(os.environ)
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="", PYTEST_PLUGINS="")
    try:
        with tempfile.TemporaryDirectory() as folder:
            with open(f"{folder}/bonsai_rehearsal.py", "w") as test:
                test.write("def test():\n    assert [] == [1]\n")
            options = ["-pno:cacheprovider", "--noconftest", "-c", os.devnull, "--rootdir", folder]
            sys.modules["pytest"].main([*options, test.name])
    finally:
        sys.path[:] = path
        os.environ.clear()
        os.environ.update(environment)
        sys.modules.pop("bonsai_rehearsal", None)


def run(task: dict[str, Any]) -> int:
    program = task["program"]
    signal.setitimer(signal.ITIMER_PROF, task["cpu_seconds"])  # it ends a loop that never would
    if task.get("trace"):  # for the programs that this one starts
        os.environ.update(BONSAI_LINES=task["trace"], NODE_V8_COVERAGE=task["trace"])
    for name in ("display", "get_ipython"):
        vars(builtins).pop(name, None)
    sys.path_importer_cache.clear()  # the copy was empty when that was filled
    sys.argv[1:] = program["arguments"]
    try:
        if "script" in program:
            sys.path[0] = os.path.dirname(os.path.abspath(program["script"]))
            runpy.run_path(os.path.abspath(program["script"]), run_name="__main__")
        else:
            sys.path[:1] = [os.getcwd()] if program["from_here"] else []
            runpy.run_module(program["module"], run_name="__main__", alter_sys=True)
    except SystemExit as ended:
        if ended.code is None or isinstance(ended.code, int):
            return ended.code or 0
        print(ended.code, file=sys.stderr)
        return 1
    finally:
        if threading := sys.modules.get("threading"):
            threading._shutdown()
        atexit._run_exitfuncs()
    return 0
