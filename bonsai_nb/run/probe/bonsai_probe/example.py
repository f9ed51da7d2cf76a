"""Runs a report's example statement by statement, and prints a line of JSON on what each did."""

from __future__ import annotations

import ast
import contextlib
import inspect
import io
import json
import linecache
import os
import sys
import tempfile
import traceback
import types
import warnings
from typing import Any

from bonsai_probe import patience, tracer
from bonsai_probe.slips import is_slip

_CHARACTERS = 2000
_RICH = tuple(f"_repr_{kind}_" for kind in ("html", "png", "svg", "latex", "markdown"))


def _evaluate(code: str, mode: str, names: dict[str, Any]) -> Any:
    # As lines of the example's file, for a decorator that reads its function's source.
    path = names["__file__"]
    lines = linecache.cache.setdefault(path, (0, None, [], path))[2]  # type: ignore[misc]
    placed = "\n" * len(lines) + code
    lines += f"{code}\n".splitlines(keepends=True)
    compiled = compile(placed, path, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    value = eval(compiled, names)
    if compiled.co_flags & inspect.CO_COROUTINE:
        import asyncio

        if "__loop__" not in names:
            names["__loop__"] = asyncio.new_event_loop()
        return names["__loop__"].run_until_complete(value)
    return value


def _is_plain(value: object, shown: str) -> bool:
    try:
        literal = ast.literal_eval(shown)
        is_singleton = literal is None or isinstance(literal, bool)
        return value is literal if is_singleton else bool(value == literal)
    except Exception:
        return False


def _displays(value: object, reported: list[str]) -> str:
    """The way of showing a value, in a terminal or a notebook, that raises a reported error."""
    for way in ("__repr__", "__str__", *_RICH) if reported else ():
        try:
            getattr(type(value), way, id)(value)
        except Exception as error:
            if {way, type(error).__name__, type(error.__cause__).__name__}.intersection(reported):
                return way
    return ""


def _perform(step: dict[str, Any], names: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    # Like a terminal's, since code may ask for its encoding or write bytes to it.
    printed = io.BytesIO()
    screen = io.TextIOWrapper(printed, "utf-8", write_through=True)
    with contextlib.redirect_stdout(screen), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            if step["expression"]:
                value = _evaluate(step["expression"], "eval", names)
                if way := _displays(value, step["reported"]):
                    found = {"shown_by": way}
                    getattr(value, way)()
                found = {"text": str(value), "repr": repr(value), "is_text": isinstance(value, str)}
                found["is_plain"] = _is_plain(value, found["repr"])
            elif step["is_import"]:
                before = dict(names)
                _evaluate(step["code"], "exec", names)
                bound = [name for name, value in names.items() if before.get(name) is not value]
                if any(name.lower().startswith("test") for name in bound):
                    found = {"imported": bound}
            else:
                _evaluate(step["code"], "exec", names)
        except patience.Hangs:
            found = {"hangs": True}
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code:
                where = traceback.extract_tb(error.__traceback__)[-1].filename
                found["errors"] = [kind.__name__ for kind in type(error).__mro__]
                found.update(message=str(error), is_own=where == names["__file__"])
                found["is_slip"] = is_slip(error)
                cause = error.__cause__ or error.__context__
                found["causes"] = [type(cause).__name__] if cause else []
            else:
                found = {"exits": True}
    found["printed"] = "" if printed.closed else printed.getvalue().decode(errors="replace")
    found["warnings"] = sorted({(w.category.__name__, str(w.message)[:200]) for w in caught})[:5]
    for key, text in found.items():
        if isinstance(text, str) and len(text) > _CHARACTERS:
            found[key] = text[: _CHARACTERS // 2] + "…" + text[-_CHARACTERS // 2 :]
    return found


def main(path: str) -> None:
    with open(path, encoding="utf-8") as stream:
        task = json.load(stream)
    out = os.fdopen(os.dup(1), "w")
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    sys.argv[:] = ["example.py"]
    if task["elsewhere"]:
        os.chdir(tempfile.mkdtemp())
        sys.path.insert(0, os.getcwd())
    module = sys.modules["example"] = types.ModuleType("example")
    module.__file__ = os.path.abspath("example.py")
    exec(task["prelude"], vars(module))
    for number, step in enumerate(task["steps"]):
        patience.allow(task["seconds"])
        tracer.switch("" if step["is_import"] else "example")
        found = _perform(step, vars(module))
        tracer.switch("")
        print(task["mark"] + json.dumps({"step": number, **found}), file=out, flush=True)
        if "hangs" in found or ("errors" in found and not task["goes_on"]):
            break
    os._exit(0)  # whatever threads it left


if __name__ == "__main__":
    main(sys.argv[1])
