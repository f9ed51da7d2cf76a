"""Performs the host's requests to evaluate calls in several versions. See run/calls.py."""

from __future__ import annotations

import ast
import contextlib
import functools
import io
import os
import signal
import sys
from types import ModuleType
from typing import Any

from bonsai_probe import report, statements, values
from bonsai_probe.compare import evaluating, narrowing, versions, viewing
from bonsai_probe.compare.exploring import Exploration
from bonsai_probe.compare.versions import Loaded, Version
from bonsai_probe.compare.viewing import PICTURES, PRINTED

_NAMES = 30
_SECONDS = 30


def perform(task: dict[str, Any], state: ModuleType | None) -> int:
    signal.signal(signal.SIGURG, signal.SIG_IGN)  # a call that never ends is no end to this run
    os.environ.setdefault("MPLBACKEND", "agg")
    sys.dont_write_bytecode = False  # so that the files which no version changes compile once
    if not state:
        versions.import_libraries(task["paths"])
    load = functools.partial(_load, task, state)
    loaded = [Version(n, files, load) for n, files in enumerate(task["versions"])]

    def twin() -> Version:
        loaded.append(Version(1, task["versions"][1], load))
        return loaded[-1]

    try:
        if task["job"] == "explore":
            report.emit("explored", **Exploration(task, loaded[:], twin).run())
        elif task["job"] == "show":
            report.emit("displayed", **_side_by_side(task["main"], loaded))
        else:
            for version in loaded:
                found = version.ask(
                    task["calls"], "whole", task["seconds"], apart=True, is_trusted=True
                )
                report.emit("evaluated", behaviours=found)
    finally:
        for version in loaded:
            version.close()
    return 0


def _side_by_side(main: str, versions: list[Version]) -> dict[str, Any]:
    """The fields of the host's `Displayed`."""
    names = list(dict.fromkeys(name for v in versions for name in v.assigned))[-_NAMES:]
    calls = [(main, name) for name in [PRINTED, *names]]
    sides = []
    for version in versions:
        output, *found = version.ask(calls, "shown", _SECONDS)
        variables = {name: each for name, each in zip(names, found) if "value" in each}
        sides.append({**output, "variables": variables, "has_run": version.has_run})
    differences = []
    for name in names:
        holders = [v for v, side in zip(versions, sides) if name in side["variables"] and v.has_run]
        if (
            len({sides[versions.index(v)]["variables"][name]["value"]["digest"] for v in holders})
            > 1
        ):
            for source in narrowing.narrowed(main, name, holders, _SECONDS):
                behaviours = [
                    v.ask([(main, source)], "whole", _SECONDS)[0]
                    if v in holders
                    else {"kind": "unfit"}
                    for v in versions
                ]
                call = {"path": main, "source": source}
                differences.append({"call": call, "behaviours": behaviours, "variable": name})
    return {"sides": sides, "differences": differences}


def _load(task: dict[str, Any], state: ModuleType | None) -> Loaded:
    """A script that fails half-way still has the functions that it defined by then."""
    main = task["main"]
    printed = io.StringIO()
    has_run = True
    pictures = viewing.keep_pictures() if task["job"] == "show" else []
    try:
        with evaluating.bounded(task["load_seconds"]), contextlib.redirect_stdout(printed):
            _run(task, state)
    except BaseException as error:
        has_run = isinstance(error, (AssertionError, SystemExit))
    if task["job"] == "show":
        viewing.take_open_pictures()
    namespaces = {path: _namespace(path, main, state, task["cells"]) for path in task["paths"]}
    own = namespaces.get(main, {})
    own.update({PRINTED: printed.getvalue(), PICTURES: pictures})
    written = list(dict.fromkeys(name for path in task["cells"] for name in _written(path)))
    assigned = [name for name in written if name in own and not values.is_definition(own[name])]
    return Loaded(namespaces, {"has_run": has_run, "written": written, "assigned": assigned})


def _run(task: dict[str, Any], state: ModuleType | None) -> None:
    if state and "steps" in task:  # the rest of a notebook
        from bonsai_probe import steps

        for step in task["steps"]:
            steps.run_cell(step, vars(state))
    elif task["main"]:
        statements.load_code(task["main"], state, task["as_script"])


def _namespace(
    path: str, main: str | None, state: ModuleType | None, cells: list[str]
) -> dict[str, Any]:
    file = os.path.join(os.environ["BONSAI_COPY"], path)
    if state and (path == main or path in cells):
        return vars(state)
    for module in reversed(list(sys.modules.values())):
        own = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if isinstance(own, str) and os.path.abspath(own) == file:
            return vars(module)
    with contextlib.suppress(BaseException), evaluating.bounded(30):
        return statements.load_code(file, None)
    return {}


def answers_hold(answers: list[dict[str, str]]) -> bool:
    """For the search, in a process that has just passed the tests with one of its edits."""
    for answer in answers:
        is_cell = "snippet" in sys.modules and answer["path"] == report.task["main"]
        names = (
            vars(sys.modules["snippet"]) if is_cell else _namespace(answer["path"], None, None, [])
        )
        found = evaluating.evaluate(answer["source"], names, 1, "quick")
        if answer["kind"] == "raises":
            holds = answer["expected"].rpartition(".")[2] in found.get("bases", ())
        else:
            holds = (
                found["digest"]
                == evaluating.evaluate(answer["expected"], names, 1, "quick")["digest"]
            )
        if not holds:
            return False
    return True


def _written(path: str) -> list[str]:
    """The names that a file's top level assigns, other than those of its loops."""
    try:
        with open(os.path.join(os.environ["BONSAI_COPY"], path), "rb") as stream:
            tree = ast.parse(stream.read())
    except (OSError, SyntaxError, ValueError):
        return []
    loops = (node for node in ast.walk(tree) if isinstance(node, (ast.For, ast.comprehension)))
    counters = {name for loop in loops for name in values.written(loop.target)}
    return [name for name in values.written(tree) if name not in counters and name[0] != "_"]
