"""Writes down, as source, the calls of a check that reach the changed code.

An object is spelt as its history: the call that made it, and those that changed it since.
"""

from __future__ import annotations

import contextlib
import inspect
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from bonsai_probe import values
from bonsai_probe.calls import Follower
from bonsai_probe.compare.spelling import Speller, Unspellable

_SECONDS = 0.7  # of processor time, for the tests that passed all along
_CALLS_A_TEST = 12
_CALLS = 150
_STEPS = 12
_LAZY = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_STARRED = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_PLAIN = (type(None), bool, int, float, str, bytes, list, tuple, dict, set, frozenset)
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "eq": "==", "ne": "!="}
_SIGNS.update(lt="<", le="<=", gt=">", ge=">=")
_FORMS = {
    **{f"__{name}__": f"{name}({{0}})" for name in ("len", "str", "repr", "iter", "bool", "next")},
    **{f"__{name}__": f"({{0}} {sign} {{1}})" for name, sign in _SIGNS.items()},
    "__getitem__": "{0}[{1}]",
    "__contains__": "({1} in {0})",
    "__call__": "{0}({1})",
}
_clock = time.process_time


class _History:
    def __init__(self, value: object, origin: str, name: str):
        self.value = value  # held, so that no other object gets its id
        self.origin = origin
        self.name = name
        self.steps: list[str] = []
        self.is_touched = False  # by the changed code

    def then(self, last: str) -> str:
        """An expression that makes the object and gives `last`, which is about it by name."""
        return f"({', '.join([f'{self.name} := {self.origin}', *self.steps, last])})[-1]"

    def source(self) -> str:
        return self.then(self.name) if self.steps else self.origin


class _Call:
    """One that is under way."""

    def __init__(self, frame: FrameType):
        self.frame = frame
        self.sources: list[str] = []  # as it was made, then with other options
        self.step = ""  # as a step in its receiver's history
        self.receiver: _History | None = None
        self.digest = ""  # of the receiver, beforehand
        self.made: object = None  # the object, if it is a constructor
        self.reaches = False
        self.inner = 0  # how many of its own calls were noted


class Recording:
    def __init__(self, task: dict[str, Any], emit: Callable[..., None]):
        self._changed: dict[str, list[str] | None] = task["changed"]  # None for a whole file
        self._targets = task["targets"]  # None if every test is one
        self._due = set(self._targets or ())
        is_test = set(task["test_files"]).__contains__
        self._follower = Follower(is_test, self._on_call, self._on_return)
        self._emit = emit
        self._speller = Speller(is_test, self._known)
        self._histories: dict[int, _History] = {}
        self._told: set[str] = set()
        self._outermost: _Call | None = None
        self._room = _CALLS
        self._is_target = True
        self._spent = 0.0
        self._since = _clock()
        if not task["in_tests"]:
            sys.setprofile(self._follower.on_event)

    def switch(self, test: str) -> None:
        """Each target is recorded, and other tests for as long as that is cheap."""
        sys.setprofile(None)
        if not self._is_target:
            self._spent += _clock() - self._since
        self._is_target = self._targets is None or test in self._due
        self._due.discard(test)
        self._since = _clock()
        self._room = _CALLS_A_TEST * 3 if self._is_target else _CALLS_A_TEST
        self._outermost = self._follower.outermost = None
        if self._is_target or (self._spent < _SECONDS and len(self._told) < _CALLS):
            sys.setprofile(self._follower.on_event)
        elif not self._due:
            os._exit(0)

    def _on_call(self, frame: FrameType) -> bool:
        code = frame.f_code
        names = self._changed.get(self._follower.path(frame), ())
        is_changed = names is None or code.co_name in names
        outer = self._outermost
        if outer:
            outer.reaches = outer.reaches or is_changed
            # A public function has its own contract. A helper has only its caller's.
            is_helper = outer.sources and code.co_name.startswith("_")
            if not is_changed or is_helper or code is outer.frame.f_code or outer.inner >= 3:
                return False
            outer.inner += 1
        is_resumed = code.co_flags & _LAZY and frame.f_lineno != code.co_firstlineno
        if is_resumed or code.co_name.startswith("<") or not code.co_flags & inspect.CO_NEWLOCALS:
            return False
        call = _Call(frame)
        call.reaches = is_changed
        with contextlib.suppress(Exception):  # an argument has no source; it is followed anyway
            if not self._spell(call):
                return False  # such as a decorator's wrapper: the call that it makes will do
        # A function such as `main()` has nothing to vary, but the calls that it makes do.
        if not outer and (code.co_argcount or code.co_kwonlyargcount or code.co_flags & _STARRED):
            self._outermost = call
        elif is_changed:
            self._tell(call, is_inner=bool(outer))
        return self._outermost is call

    def _on_return(self, frame: FrameType, result: object) -> None:
        call, self._outermost = self._outermost, None
        with contextlib.suppress(Exception):  # it would be raised in the user's test
            if call:
                self._note(call, result)

    def _note(self, call: _Call, result: object) -> None:
        receiver = call.receiver
        is_lazy = call.frame.f_code.co_flags & _LAZY or hasattr(type(result), "__next__")
        may_reach = is_lazy and self._follower.path(call.frame) in self._changed
        if call.reaches or may_reach or (receiver and receiver.is_touched):
            self._tell(call, is_inner=False)
        if receiver and call.step and len(receiver.steps) < _STEPS:
            if not call.digest or values.digest(receiver.value) != call.digest:
                receiver.steps.append(call.step)
                receiver.is_touched = receiver.is_touched or call.reaches
        if call.sources and not call.frame.f_code.co_flags & _LAZY:
            source = call.sources[0]
            made = {source: result if call.made is None else call.made}
            if type(result) in (list, tuple):
                made = {f"{source}[{i}]": item for i, item in enumerate(result[:3])}  # type: ignore[index]
            for origin, value in made.items():
                is_object = type(value) not in _PLAIN and not values.kind_of(value)
                if is_object and not hasattr(type(value), "__next__"):
                    self._history(value, origin).is_touched |= call.reaches

    def _tell(self, call: _Call, is_inner: bool) -> None:
        for number, spelt in enumerate(call.sources if self._room > 0 else ()):
            try:
                source = self._speller.resolve(spelt, call.frame.f_globals)
            except Unspellable:
                return
            if source not in self._told:
                self._told.add(source)
                self._room -= number == 0
                place = {"path": self._follower.path(call.frame), "source": source}
                origin = "option" if number else "inner" if is_inner else "check"
                self._emit("seed", call=place, is_target=self._is_target, origin=origin)

    # Objects

    def _known(self, value: object) -> str | None:
        history = self._histories.get(id(value))
        return history.source() if history else None

    def _history(self, value: object, origin: str) -> _History:
        if id(value) not in self._histories:
            stem = re.sub("(?<=[a-z])(?=[A-Z])", "_", type(value).__name__).lower().strip("_")
            recent = list(self._histories.values())[-8:]
            taken = {history.name for history in recent if history.steps}
            names = (f"a_{stem}{number if number > 1 else ''}" for number in range(1, 10))
            name = next(name for name in names if name not in taken)
            self._histories[id(value)] = _History(value, origin, name)
        return self._histories[id(value)]

    # Calls

    def _spell(self, call: _Call) -> bool:
        """False if the function has no name by which a caller could reach it."""
        frame = call.frame
        code, name = frame.f_code, frame.f_code.co_name
        first = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        owner = first if isinstance(first, type) else type(first)
        member = _member(owner, code) if code.co_argcount else None
        if member is None or isinstance(member, staticmethod):
            function = _function(frame)
            if function is None:
                return False
            holder, found = function
            callee = f"{self._speller.name(holder)}.{name}" if holder else ""
            callee = callee or self._speller.placeholder(found)
            call.sources = [f"{callee}({text})" for text in self._arguments(frame, found, 0)]
            return True

        texts = list(self._arguments(frame, member, 1))
        if name in ("__init__", "__new__"):
            call.made = first if name == "__init__" else None
            call.sources = [f"{self._speller.name(owner)}({text})" for text in texts]
            return True
        form = _FORMS.get(name, f"{{0}}.{name}({{1}})")
        if isinstance(member, property) or type(member).__name__.lower().endswith("property"):
            form = f"setattr({{0}}, {name!r}, {{1}})" if code.co_argcount > 1 else f"{{0}}.{name}"
        if first is owner:
            call.sources = [form.format(self._speller.name(owner), text) for text in texts]
            return True
        history = self._histories.get(id(first))
        if history is None or self._outermost:
            spelt = self._spelt(first, frame)
            if self._outermost:  # what the project does to an object is in no history
                call.sources = [form.format(spelt, text) for text in texts]
                return True
            history = self._history(first, spelt)
        call.receiver = history
        call.digest = values.digest(first)
        call.step = form.format(history.name, texts[0])
        call.sources = [
            history.then(form.format(history.name, text))
            if history.steps
            else form.format(history.origin, text)
            for text in texts
        ]
        return True

    def _spelt(self, value: object, frame: FrameType) -> str:
        try:
            return self._speller.spell(value)
        except Unspellable:
            if any(value is other for other in list(frame.f_globals.values())):
                return self._speller.placeholder(value)
            raise

    def _arguments(self, frame: FrameType, function: object, skipped: int) -> Iterator[str]:
        """The argument list as it was given, and then with each option that was left out."""
        code, given = frame.f_code, frame.f_locals
        defaults = _defaults(function, code)
        count = code.co_argcount + code.co_kwonlyargcount
        further = iter(code.co_varnames[count:])
        rest = given[next(further)] if code.co_flags & inspect.CO_VARARGS else ()
        keywords = given[next(further)] if code.co_flags & inspect.CO_VARKEYWORDS else {}
        positional: list[str] = []
        named: list[str] = []
        options: list[str] = []
        for place, name in list(enumerate(code.co_varnames[:count]))[skipped:]:
            value = given[name]
            is_forced = place < code.co_posonlyargcount or (rest and place < code.co_argcount)
            if is_forced or (name not in defaults and place < code.co_argcount):
                positional.append(self._spelt(value, frame))
            elif name not in defaults or value is not defaults[name]:
                named.append(f"{name}={self._spelt(value, frame)}")
            elif type(value) in (bool, int, float):
                options.append(f"{name}={(not value) if type(value) is bool else value!r}")
        positional += [self._spelt(value, frame) for value in rest]
        named += [f"{name}={self._spelt(value, frame)}" for name, value in keywords.items()]
        yield ", ".join(positional + named)
        for option in options[:4] if len(self._told) < _CALLS // 3 else ():
            yield ", ".join([*positional, *named, option])


def _written(member: Any, code: CodeType) -> Any:
    """The function that has this code, behind a descriptor or decorators."""
    for _ in range(6):
        if getattr(member, "__code__", None) is code:
            return member
        setter = getattr(member, "fset", None)
        if getattr(setter, "__code__", None) is code:
            return setter
        inner = (getattr(member, way, None) for way in ("__wrapped__", "__func__", "fget", "func"))
        cells = (cell.cell_contents for cell in getattr(member, "__closure__", None) or ())
        member = next(filter(None, inner), None) or next(filter(callable, cells), None)
    return None


def _member(owner: type, code: CodeType) -> object:
    members = (vars(base).get(code.co_name) for base in owner.__mro__)
    found = next((member for member in members if member and _written(member, code)), None)
    return found.__func__ if code.co_name == "__new__" and found else found


def _function(frame: FrameType) -> tuple[type | None, object] | None:
    """A function of the module, or a static method with its class."""
    code = frame.f_code
    found = frame.f_globals.get(code.co_name)
    if found is not None and _written(found, code):
        return None, found
    for value in list(frame.f_globals.values()):
        if isinstance(value, type) and isinstance(member := _member(value, code), staticmethod):
            return value, member
    return None


def _defaults(member: object, code: CodeType) -> dict[str, object]:
    function = _written(member, code)
    given = function.__defaults__ or ()
    names = code.co_varnames[code.co_argcount - len(given) : code.co_argcount]
    return {**dict(zip(names, given)), **(function.__kwdefaults__ or {})}
