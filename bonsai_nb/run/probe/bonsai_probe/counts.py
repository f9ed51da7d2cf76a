"""Counts how often each line of a few files runs, and notes the exceptions that pass through them."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any

from bonsai_probe import tracer

_MOST_EVENTS = 2_000_000  # about a second; a longer run goes on at full speed
_MOST_CALLS = 2_000_000  # after these, only the tests that were asked for are watched


class _File:
    def __init__(self) -> None:
        self.counts: dict[int, int] = {}
        self.looped: set[int] = set()
        self.raised: dict[tuple[int, str], int] = {}  # in the order in which they last passed


class Counter:
    def __init__(self, paths: list[str]):
        self.files = {path: _File() for path in paths if path.endswith(".py")}
        self.is_whole = True
        self._by_filename: dict[str, _File | None] = {}
        self._other: Any = None
        self._events = 0
        self._calls = 0
        self._is_resting = False

    def resume(self, is_asked: bool = True) -> None:
        """Our line tracer goes on beside this. A debugger or coverage.py is left alone."""
        present = sys.gettrace()
        has_seen_enough = self._calls > _MOST_CALLS or self._events > _MOST_EVENTS // 2
        self._is_resting = has_seen_enough and not is_asked
        if self._is_resting:
            if present == self._on_call:
                threading.settrace(self._other)
                sys.settrace(self._other)
            return
        if present == self._on_call or not self.is_whole:
            return
        if present is not None and not isinstance(present, FunctionType):
            self.is_whole = False
            return
        self._other = present
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def tell(self, emit: Callable[..., None], test: str) -> None:
        """Reports what was counted since the last time."""
        self.is_whole = self.is_whole and (self._is_resting or sys.gettrace() is not None)
        for path, file in self.files.items():
            spans = [(line, 0, line + 1, 0, count) for line, count in list(file.counts.items())]
            raised = [(line, 0, kind, count) for (line, kind), count in list(file.raised.items())]
            facts: dict[str, Any] = {"spans": spans, "looped": list(file.looped), "raised": raised}
            emit("counted", test=test, path=path, is_whole=self.is_whole, **facts)
            for kept in (file.counts, file.looped, file.raised):
                kept.clear()

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        other = self._other and self._other(frame, event, argument)
        filename = frame.f_code.co_filename
        self._calls += 1
        if filename not in self._by_filename:
            path = "<check>.py" if filename == "<check>" else tracer.project_path(filename)
            self._by_filename[filename] = self.files.get(path or "")
        file = self._by_filename[filename]
        if file is None:
            return other
        position = -1

        def on_line(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal position
            line = frame.f_lineno
            if other:
                other(frame, event, argument)
            if event == "line":
                file.counts[line] = file.counts.get(line, 0) + 1
                if frame.f_lasti <= position:
                    file.looped.add(line)
                position = max(position, frame.f_lasti)
                self._events += 1
                if self._events == _MOST_EVENTS:
                    self.is_whole = False
                    sys.settrace(self._other)
            elif event == "return" and frame.f_code.co_name == "<genexpr>" and argument is not None:
                file.looped.add(line)
            elif event == "exception":
                key = line, argument[0].__name__
                file.raised[key] = file.raised.pop(key, 0) + 1
            return on_line

        return on_line
