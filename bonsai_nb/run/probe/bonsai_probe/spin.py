"""Tells a `while` loop that will never end from one that is merely slow.

The host sends a signal when a test keeps the processor busy. We then watch the loops on the stack
for a moment, and report one only on evidence:

- all that decides its way comes back to a state that it has had, or
- its only way out is a comparison whose sides move apart at every turn.

A loop that could be waiting for the clock, chance, input or another thread is left alone.
"""

from __future__ import annotations

import ast
import builtins
import dis
import linecache
import math
import pickle
import sys
import threading
import time
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

from bonsai_probe import tracer

_SECONDS = 0.2
_TURNS_APART = 200
_SCALARS = (int, float, complex, str, bytes, bool, type(None))
_PLAIN = (*_SCALARS, list, tuple, dict, set, frozenset, deque, Counter, OrderedDict, defaultdict)
_UNSTEADY = ("next", "input", "open", "id", "eval", "exec", "__import__")


def look(frame: FrameType | None, tell: Callable[..., None]) -> None:
    if sys.gettrace() or sys.getprofile() or threading.active_count() > 1:
        return
    watch = _Watch(tell)
    while frame:
        path = tracer.project_path(frame.f_code.co_filename)
        loops = _loops_around(frame, path) if path else []
        if loops:
            watch.loops[frame] = loops
        frame = frame.f_back
    if watch.loops:
        watch.start()


def _loops_around(frame: FrameType, path: str) -> list[_Loop]:
    try:
        module = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except (SyntaxError, ValueError):
        return []
    around = [
        node
        for node in ast.walk(module)
        if isinstance(node, (ast.While, ast.Try)) and node.lineno >= frame.f_code.co_firstlineno
        if _is_within(frame, node)
    ]
    is_caught = any(isinstance(node, ast.Try) and node.handlers for node in around)
    return [_Loop(path, node, is_caught) for node in around if isinstance(node, ast.While)]


def _is_within(frame: FrameType, node: ast.While | ast.Try) -> bool:
    # The jump back to a loop's start may have no line.
    line = frame.f_lineno or 0
    for start, known in () if line else dis.findlinestarts(frame.f_code):
        if known and start <= frame.f_lasti:
            line = known
    return node.lineno <= line <= (node.body[-1].end_lineno or 0)


class _Watch:
    def __init__(self, tell: Callable[..., None]) -> None:
        self.tell = tell
        self.loops: dict[FrameType, list[_Loop]] = {}
        self.calls_python = False
        self.deadline = math.inf

    def start(self) -> None:
        for frame in self.loops:
            frame.f_trace = self.on_line
        self.deadline = time.process_time() + _SECONDS
        sys.settrace(self.on_call)
        sys.setprofile(self.on_native_call)

    def stop(self) -> None:
        sys.setprofile(None)
        sys.settrace(None)
        for frame in self.loops:
            frame.f_trace = None
        self.loops = {}

    def on_call(self, frame: FrameType, event: str, argument: object) -> None:
        self.calls_python = self.calls_python or not frame.f_code.co_name.startswith("<")
        if time.process_time() > self.deadline:
            self.stop()

    def on_native_call(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and frame.f_globals is not globals():
            owner = getattr(function, "__self__", None)
            is_steady = owner is builtins or owner is math or type(owner) in _PLAIN
            if not is_steady or function.__name__ in _UNSTEADY:
                self.stop()

    def on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        if frame not in self.loops:
            return None
        loops = [loop for loop in self.loops[frame] if event == "line" and loop.goes_on(frame)]
        self.loops[frame] = loops
        for loop in loops:
            if loop.is_at_start(frame) and loop.spins(frame, self.calls_python):
                self.stop()
                self.tell(path=loop.path, line=loop.node.lineno)
                return None
        if time.process_time() > self.deadline or not any(self.loops.values()):
            self.stop()
        return self.on_line


class _Loop:
    def __init__(self, path: str, node: ast.While, is_caught: bool):
        self.path, self.node = path, node
        self.parts = list(ast.walk(node))
        self.names = _names(node)
        # Where an exception is its way out, any of its values may lead there.
        self.may_raise = is_caught or isinstance(node.test, ast.Constant) or self._has(ast.Try)
        self.deciding = self.names if self.may_raise else self._deciding()
        self.states: set[bytes] = set()
        self.gaps: list[float] = []
        self.first_offset = -1
        self.is_unknown = False

    def goes_on(self, frame: FrameType) -> bool:
        return _is_within(frame, self.node) and not self.is_unknown

    def is_at_start(self, frame: FrameType) -> bool:
        """At one and the same instruction of its heading, or with `while True` of its first line."""
        is_endless = isinstance(self.node.test, ast.Constant)
        if frame.f_lineno != (self.node.body[0] if is_endless else self.node).lineno:
            return False
        if self.first_offset < 0:
            self.first_offset = frame.f_lasti
        is_shared = is_endless and isinstance(self.node.body[0], (ast.For, ast.While))
        return frame.f_lasti == self.first_offset and not is_shared

    def spins(self, frame: FrameType, calls_python: bool) -> bool:
        own = frame.f_locals
        scope = {**frame.f_globals, **own}
        names = self.deciding
        # A function could change anything but this frame's own numbers and strings.
        is_private = own is not frame.f_globals and not frame.f_code.co_cellvars
        is_safe = is_private and names.isdisjoint(frame.f_code.co_freevars)
        if calls_python and not (
            is_safe and all(n in own and type(own[n]) in _SCALARS for n in names if n in scope)
        ):
            names = self.names
        values = [scope[name] for name in sorted(names) if name in scope]
        values = [value for value in values if value is not math]
        try:
            if any(callable(value) or isinstance(value, ModuleType) for value in values):
                raise TypeError
            state = pickle.dumps(values)
        except Exception:  # a generator, a file, a function: what it will give is not known
            self.is_unknown = True
            return False
        is_repeated = state in self.states
        self.states.add(state)
        return is_repeated or (not self.may_raise and self._moves_apart(scope))

    def _deciding(self) -> set[str]:
        """The names that its conditions read, and those that these are computed from."""
        conditions = [getattr(p, "test", None) or getattr(p, "iter", None) for p in self.parts]
        found = set().union(*(_names(part) for part in conditions if part))
        assignments = [p for p in self.parts if isinstance(p, ast.stmt) and not hasattr(p, "body")]
        size = -1
        while len(found) != size:
            size = len(found)
            for statement in assignments:
                if not found.isdisjoint(_changed_by(statement)):
                    found |= _names(statement)
        return found

    def _moves_apart(self, scope: dict[str, Any]) -> bool:
        test = self.node.test
        if self._has(ast.Break, ast.Return, ast.Raise, ast.Mod, ast.BitAnd, ast.If, ast.IfExp):
            return False
        sides = [test.left, *test.comparators] if isinstance(test, ast.Compare) else [test]
        numbers = [_number(side, scope) for side in sides] + [0]
        left, right = numbers[:2]
        if left is None or right is None or len(sides) > 2:
            return False
        gap = abs(left - right)
        self.gaps = [*self.gaps, gap] if self.gaps and gap > self.gaps[-1] else [gap]
        steps = {b - a for a, b in zip(self.gaps, self.gaps[1:])}
        return len(self.gaps) >= _TURNS_APART and len(steps) == 1

    def _has(self, *kinds: type) -> bool:
        return any(isinstance(part, kinds) for part in self.parts)


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _changed_by(statement: ast.stmt) -> set[str]:
    """The names that it assigns to, assigns into, or calls a method of."""
    parts = list(ast.walk(statement))
    targets = [p for p in parts if isinstance(getattr(p, "ctx", None), (ast.Store, ast.Del))]
    targets += [p.func for p in parts if isinstance(p, ast.Call)]
    found = set()
    for target in targets:
        while isinstance(target, (ast.Attribute, ast.Subscript)):
            target = target.value
        found |= _names(target)
    return found


def _number(node: ast.expr, scope: dict[str, Any]) -> float | None:
    value: Any = None
    if isinstance(node, ast.Name):
        value = scope.get(node.id)
    elif isinstance(node, ast.Constant):
        value = node.value
    elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "len" and node.args:
        sized = scope.get(getattr(node.args[0], "id", ""))
        value = len(sized) if isinstance(sized, (list, tuple, str)) else None
    return value if type(value) in (int, float) else None
