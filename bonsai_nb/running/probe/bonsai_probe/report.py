"""What every test harness tells the host, and the line tracer that some tasks ask for."""

from __future__ import annotations

import json
import os
import signal
import sys
import time
import traceback
from types import FrameType, TracebackType
from typing import Any

task: dict[str, Any] = {}
_descriptor = -1
_owner = 0
# Tests may patch these while we are still reporting.
_write, _dumps, _clock, _exit, _pid = os.write, json.dumps, time.perf_counter, os._exit, os.getpid


class Hang(BaseException):
    """Ends a traced test that does not end by itself, so that its lines are still reported."""


def load(path: str) -> dict[str, Any]:
    global _descriptor
    with open(path, encoding="utf-8") as stream:
        task.clear()
        task.update(json.load(stream))
    _descriptor = os.open(task["report"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    if task.get("trace"):
        _tracer.start()
    return task


def emit(**fields: object) -> None:
    _write(_descriptor, _dumps(fields).encode() + b"\n")


def claim() -> bool:
    """Only the outermost harness reports; a test may well start a test runner of its own."""
    global _owner
    if _owner or not task:
        return False
    _owner = _pid()
    os.environ.pop("BONSAI_TASK", None)
    plugins = os.environ.get("PYTEST_PLUGINS", "").split(",")
    os.environ["PYTEST_PLUGINS"] = ",".join(p for p in plugins if not p.startswith("bonsai_probe"))
    if not os.environ["PYTEST_PLUGINS"]:
        del os.environ["PYTEST_PLUGINS"]
    if not task.get("screen"):
        emit(began=True)
    return True


def plan(names: list[str]) -> None:
    if not task.get("screen"):
        emit(planned=names)


def start(name: str) -> None:
    if not task.get("screen"):
        emit(started=name)
    if task.get("trace"):
        _tracer.switch(name)


def outcome(name: str, outcome: str, message: str = "") -> None:
    if not task.get("screen"):
        if len(message) > 3000:
            message = (
                message[:800].rpartition(" ")[0] + "\n...\n" + message[-2000:].partition(" ")[2]
            )
        emit(test=name, outcome=outcome, message=message)
    elif outcome in ("failed", "error") and name not in task["ignored"]:
        _exit(1)


def raised(name: str, phase: str, kind: type[BaseException], trace: TracebackType | None) -> None:
    """Where a traced test failed, outermost frame first."""
    if task.get("trace"):
        frames = [
            (project_path(f.f_code.co_filename), line) for f, line in traceback.walk_tb(trace)
        ]
        emit(raised=name, phase=phase, type=kind.__name__, frames=frames[:50] + frames[50:][-50:])


def stop() -> None:
    if task.get("trace"):
        _tracer.switch("")


def finish() -> None:
    global _owner
    if task.get("screen"):
        _exit(0)
    if _owner == _pid():
        conclude_trace()
        emit(finished=True)
        _owner = 0


def conclude_trace() -> None:
    if task.get("trace"):
        _tracer.switch("")
        emit(modules=sorted({name.partition(".")[0] for name in list(sys.modules)}))


class _Tracer:
    """Collects the project's executed lines, test by test. The name "" is all time in between."""

    def __init__(self) -> None:
        self.name, self.since = "", _clock()
        self.lines: dict[str, set[int]] = {}
        self.paths: dict[str, str | None] = {}

    def start(self) -> None:
        import atexit
        import threading

        atexit.register(conclude_trace)  # a plain script has no harness to call `finish`
        threading.settrace(self.on_call)
        self.switch("")

    def switch(self, name: str) -> None:
        if self.lines:
            lines = {path: sorted(found) for path, found in list(self.lines.items()) if found}
            emit(traced=self.name, lines=lines, seconds=_clock() - self.since)
        for found in self.lines.values():
            found.clear()  # in place, since a suspended generator still adds to its set
        self.name, self.since = name, _clock()
        if task.get("hang_seconds") and hasattr(signal, "SIGPROF"):
            signal.signal(signal.SIGPROF, _raise_hang)
            signal.setitimer(signal.ITIMER_PROF, task["hang_seconds"] * (1 if name else 5))
        sys.settrace(self.on_call)  # again, as Python drops a tracer that overflows the stack

    def on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        filename = frame.f_code.co_filename
        if filename not in self.paths:
            self.paths[filename] = project_path(filename)
        path = self.paths[filename]
        if path is None:
            return None
        add = self.lines.setdefault(path, set()).add

        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            if event == "line":
                add(frame.f_lineno)
            return on_line

        return on_line


def _raise_hang(*_: object) -> None:
    raise Hang


_COPY = os.environ["BONSAI_COPY"] + os.sep


def project_path(filename: str) -> str | None:
    path = os.path.normpath(os.path.join(_COPY, filename))
    if filename.startswith("<") or not path.startswith(_COPY) or "-packages" + os.sep in path:
        return None
    return path[len(_COPY) :].replace(os.sep, "/")


_tracer = _Tracer()
