"""Tells whether an expression gives real values, or only nothing and its own defaults.

The host wraps it in a call to this, in a run that is made for that alone. node_spy.cjs is its twin.
"""

from __future__ import annotations

import contextlib
import io
import os
from collections import Counter
from collections.abc import Callable, Iterator
from types import GeneratorType
from typing import Any

_LAZY = (GeneratorType, map, filter, zip)
_SCALARS = (bool, int, float, str, bytes)
_MOST_LOOKS = 100_000
_MOST_LOOKS_ONCE_REAL = 1_000
_MOST_KEPT = 100


class Spy:
    def __init__(self, emit: Callable[..., None]):
        self._emit = emit
        self._told: set[tuple[int, bool, bool]] = set()
        self._looks: Counter[int] = Counter()
        self._empty: list[tuple[int, Any]] = []  # which may yet be filled

    def __call__(self, number: int, is_used: bool, value: Any, defaults: Callable[[], Any]) -> Any:
        was_real = (number, False, False) in self._told
        if self._looks[number] > (_MOST_LOOKS_ONCE_REAL if was_real else _MOST_LOOKS):
            return value
        self._looks[number] += 1
        if is_used and type(value) in _LAZY:
            self._tell(number, True)
            return self._items(number, value)
        is_nothing = is_sure = False
        with contextlib.suppress(Exception):
            is_nothing = _has_failed(value) or (is_used and _is_nothing(value))
            is_missing = value is None or (isinstance(value, float) and value != value)
            is_sure = is_used and (is_missing or any(_is(value, each) for each in defaults()))
        self._tell(number, bool(is_nothing or is_sure), bool(is_sure))
        is_empty = is_used and isinstance(value, (list, set, dict)) and not value
        if is_empty and len(self._empty) < _MOST_KEPT:
            self._empty.append((number, value))
        return value

    def finish(self) -> None:
        for number, value in self._empty:
            self._tell(number, not value, not value)

    def _items(self, number: int, items: Iterator[Any]) -> Iterator[Any]:
        for item in items:
            self._tell(number, False)
            yield item

    def _tell(self, number: int, is_default: bool, is_sure: bool = False) -> None:
        if (number, is_default, is_sure) not in self._told:
            self._told.add((number, is_default, is_sure))
            self._emit("spied", number=number, is_default=is_default, is_sure=is_sure)


def _has_failed(value: Any) -> bool:
    return type(value).__name__ == "CompletedProcess" and bool(value.returncode)


def _is(value: Any, default: Any) -> bool:
    return value is default or (type(value) in _SCALARS and value == default)


def _is_nothing(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip() in ("", "None", "nan")
    if isinstance(value, (int, float)):
        return not isinstance(value, bool) and (value == 0 or value != value)
    if isinstance(value, (bytes, list, tuple, set, dict)):
        return not value
    if isinstance(value, io.IOBase):  # such as one that holds `{}`
        return value.readable() and not value.writable() and os.fstat(value.fileno()).st_size < 4
    if type(value).__module__.startswith("pandas") and hasattr(value, "isna"):
        return bool(value.isna().values.all())
    return value is None or (type(value).__module__ == "numpy" and bool((value != value).all()))
