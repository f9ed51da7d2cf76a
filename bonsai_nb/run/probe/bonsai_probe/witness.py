"""Starts what a verdict asks to have watched, in every Python of a run, and follows the tests."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import json
import os
import sys
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bonsai_probe import audit, tracer

if TYPE_CHECKING:
    from bonsai_probe.calls import Recorder
    from bonsai_probe.counts import Counter
    from bonsai_probe.spy import Spy

OTHER_TESTS = "<other tests>"
_COMMAND = "the command"
_MOST_FAILURES = 200

recorder: Recorder | None = None
_counter: Counter | None = None
_spy: Spy | None = None
_asked: dict[str, Any] = {}
_emit: Callable[..., None] = print
_failures = 0
_group = ""  # whose lines are being counted
# Tests may patch these.
_open, _write, _close, _dumps, _environ = os.open, os.write, os.close, json.dumps, os.environ


def start(path: str) -> None:
    """`path` is the task's file. Programs that this one starts find it in their environment."""
    global _emit, _counter, _spy, _group
    try:
        with open(path, encoding="utf-8") as stream:
            task = json.load(stream)
    except OSError:  # a program that outlives its test, or that has a sandbox of its own
        return
    _asked.clear()  # those of the step that made a checkpoint
    if "witness" not in task or task.get("screen"):
        return
    report = task["report"]

    def emit(kind: str, **fields: object) -> None:
        # Opened each time, as a program may close every descriptor that it does not know.
        descriptor = _open(report, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        _write(descriptor, _dumps({"kind": kind, **fields}).encode() + b"\n")
        _close(descriptor)

    _emit = emit
    _asked.update(task["witness"], is_traced="trace" in task)
    _environ["BONSAI_WITNESS"] = path
    audit.test = _environ.get("BONSAI_TEST", "")
    _group = _group_of(audit.test)
    audit.start(emit)
    atexit.register(finish)
    if not isinstance(getattr(sys.exit, "__self__", None), _Endings):
        endings = _Endings()
        sys.excepthook, sys.exit = endings.on_crash, endings.exit  # type: ignore[assignment]
    if _asked["calls_of"] or _asked["is_traced"]:
        # Now, while no module of the project can stand in for one that these need.
        from bonsai_probe import calls, raised  # noqa: F401
    if _asked["has_spies"]:
        from bonsai_probe.spy import Spy

        _spy = vars(builtins)["__bonsai_spy__"] = Spy(emit)
    if _asked["counted"] and not _counter:
        from bonsai_probe.counts import Counter

        tracer.stop_waiting()  # the counter passes events on to the tracer that it finds
        _counter = Counter(_asked["counted"])
        _counter.resume()


class _Endings:
    """Methods, because a function in place of `sys.exit` would bind to a class that kept it."""

    def __init__(self) -> None:
        self._plain_hook, self._plain_exit = sys.excepthook, sys.exit

    def on_crash(self, kind: type[BaseException], error: BaseException, trace: Any) -> None:
        failed(_emit, audit.test or _COMMAND, "child" if audit.test else "call", error)
        self._plain_hook(kind, error, trace)

    def exit(self, status: Any = None) -> None:
        if status and not audit.test and not sys.exc_info()[0]:
            stack = reversed(list(traceback.walk_stack(sys._getframe(1))))
            frames = [(_path(frame.f_code.co_filename), line) for frame, line in stack]
            _emit("stack", test=_COMMAND, phase="exit", type="SystemExit", frames=frames[-50:])
        self._plain_exit(status)


def failed(emit: Callable[..., None], test: str, phase: str, error: BaseException) -> None:
    """Says where a test failed, outermost frame first."""
    global _failures
    _failures += 1
    if recorder:
        recorder.failed(error.__traceback__)
    if _failures > _MOST_FAILURES:
        return
    facts = _described(test, phase, error)
    if error.__context__:
        facts["caught"] = _described(test, phase, error.__context__)
    emit("stack", **facts)


def _described(test: str, phase: str, error: BaseException) -> dict[str, Any]:
    walked = traceback.walk_tb(error.__traceback__)
    frames = [(_path(frame.f_code.co_filename), line) for frame, line in walked]
    facts: dict[str, Any] = {"test": test, "phase": phase, "type": type(error).__name__}
    facts["frames"] = frames[:50] + frames[50:][-50:]
    with contextlib.suppress(Exception):
        facts["message"] = str(error)[:1000]
    with contextlib.suppress(Exception):  # code knows its columns from Python 3.11 on
        facts["place"] = _place(error)
    if _asked.get("is_traced"):
        from bonsai_probe import raised

        facts["expression"] = raised.describe(error, _path).get("expression", "")
    return facts


def _place(error: BaseException) -> tuple[int, int]:
    trace: Any = error.__traceback__
    while trace:
        if _path(trace.tb_frame.f_code.co_filename):
            own = trace
        trace = trace.tb_next
    _, line, _, end = list(own.tb_frame.f_code.co_positions())[own.tb_lasti // 2]
    return line, end - 1


def _path(filename: str) -> str | None:
    return filename if filename == "<check>" else tracer.project_path(filename)


def _group_of(test: str) -> str:
    return test if not test or test in _asked["tests"] else OTHER_TESTS


def switch(test: str) -> None:
    """What runs next is this test's, or with "" no test's."""
    global recorder, _group
    if not _asked:
        return
    if recorder:
        recorder.stop()
        facts = {"calls": recorder.calls, "operands": recorder.operands}
        _emit("called", test=audit.test, is_whole=recorder.is_whole, **facts)
        recorder = None
    audit.test = test
    _environ["BONSAI_TEST"] = test.replace("\0", "").encode(errors="replace").decode()
    if _counter:
        group = _group_of(test) if test or _group != OTHER_TESTS else OTHER_TESTS
        if group != _group:
            _counter.tell(_emit, _group)
        _group = group
        _counter.resume(is_asked=group != OTHER_TESTS)
    if test in _asked["calls_of"]:
        from bonsai_probe.calls import Recorder

        recorder = Recorder(set(_asked["test_files"]).__contains__)
        recorder.start()


def finish() -> None:
    global _counter
    if _asked:
        audit.name_the_packages()
    if _spy:
        _spy.finish()
    if _counter:
        _counter.tell(_emit, _group)
        _counter = None
