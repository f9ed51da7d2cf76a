"""Follows the calls that a test makes into other files of the project, and notes their values."""

from __future__ import annotations

import dis
import sys
import time
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any

from bonsai_probe import tracer, values

_MOST_CALLS = 200
_MOST_EVENTS = 200_000
_SECONDS = 1  # of processor time for digests, in one test
_RETURNS = {
    dis.opmap.get(name) for name in ("RETURN_VALUE", "RETURN_CONST", "YIELD_VALUE", "RESUME")
}
_clock = time.process_time


class Follower:
    """`on_call` gets each call into the project, and says whether to follow it to `on_return`.

    One is followed at a time, as `outermost`. `is_test` says which files are the test's own.
    """

    def __init__(
        self,
        is_test: Callable[[str], bool],
        on_call: Callable[[FrameType], bool],
        on_return: Callable[[FrameType, object], None],
    ):
        self.outermost: FrameType | None = None
        self._is_test = is_test
        self._on_call = on_call
        self._on_return = on_return
        self._paths: dict[str, str] = {}

    def path(self, frame: FrameType) -> str:
        """Empty for a test's frame, or a library's."""
        filename = frame.f_code.co_filename
        if filename not in self._paths:
            path = tracer.project_path(filename) or ""
            self._paths[filename] = "" if self._is_test(path) else path
        return self._paths[filename]

    def on_event(self, frame: FrameType, event: str, argument: object) -> None:
        """For `sys.setprofile`."""
        if event == "call" and self.path(frame) and frame.f_code.co_name != "<module>":
            if self._on_call(frame):
                self.outermost = frame
        elif event == "return" and frame is self.outermost:
            self.outermost = None
            self._on_return(frame, argument)


class Recorder:
    """Keeps digests of the outermost calls, for a verdict."""

    def __init__(self, is_test: Callable[[str], bool]):
        self.calls: list[dict[str, Any]] = []
        self.operands: list[str] = []
        self.is_whole = True
        self._follower = Follower(is_test, self._on_call, self._on_return)
        self._events = 0
        self._spent = 0.0

    def start(self) -> None:
        self.is_whole = sys.getprofile() is None
        if self.is_whole:
            sys.setprofile(self._on_event)

    def stop(self) -> None:
        self.is_whole = self.is_whole and sys.getprofile() == self._on_event
        if self.is_whole:
            sys.setprofile(None)

    def compared(self, *operands: object) -> None:
        self.operands = [values.digest(operand) for operand in operands]

    def failed(self, trace: TracebackType | None) -> None:
        """unittest's assertions call their operands `first` and `second`."""
        while trace and not self.operands:
            frame = trace.tb_frame
            if "__unittest" in frame.f_globals and {"first", "second"} <= set(frame.f_locals):
                self.compared(frame.f_locals["first"], frame.f_locals["second"])
            trace = trace.tb_next

    def _on_event(self, frame: FrameType, event: str, argument: object) -> None:
        self._events += 1
        if self._events > _MOST_EVENTS or self._spent > _SECONDS or len(self.calls) > _MOST_CALLS:
            sys.setprofile(None)
        else:
            self._follower.on_event(frame, event, argument)

    def _on_return(self, frame: FrameType, value: object) -> None:
        has_returned = value is not None or frame.f_code.co_code[frame.f_lasti] in _RETURNS
        self.calls[-1].update(
            result=self._digest(value) if has_returned else "",
            gives_none=value is None and frame.f_code.co_name != "__init__",
            after=self._digest(self._arguments),
        )

    def _on_call(self, frame: FrameType) -> bool:
        if self._follower.outermost:
            return False
        path, code = self._follower.path(frame), frame.f_code
        caller = frame.f_back
        while caller and not _is_users(caller.f_code.co_filename):
            caller = caller.f_back
        count = code.co_argcount + code.co_kwonlyargcount + bin(code.co_flags & 0x0C).count("1")
        self._arguments = [frame.f_locals.get(name) for name in code.co_varnames[:count]]
        self.calls.append(
            {
                "path": path,
                "function": code.co_name,
                "line": caller.f_lineno if caller else 0,
                "arguments": self._digest(self._arguments),
            }
        )
        return True

    def _digest(self, value: object) -> str:
        started = _clock()
        found = values.digest(value)
        self._spent += _clock() - started
        return found


def _is_users(filename: str) -> bool:
    return filename == "<check>" or bool(tracer.project_path(filename))
