"""Tells whether an expression with a fallback, such as `d.get(k, 0)`, ever does without it.

A look-up leaves no trace, so it is repeated here, where that runs none of the project's code.
Other work is known by the instructions that ran, where Python gives their columns.
"""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterator
from functools import cached_property
from types import CodeType, FrameType, WrapperDescriptorType
from typing import Any, NamedTuple

_IS_3_12 = sys.version_info[:2] == (3, 12)  # it reports instructions for all code or for none
_HAS_COLUMNS = hasattr(CodeType, "co_positions") and not _IS_3_12
_IS_FUNCTION = 1  # CO_OPTIMIZED
_MAKERS = {"bool", "dict", "float", "int", "list", "set", "str", "tuple"}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_ABSENT = object()
_MOST_EVENTS = 20_000  # watching is slow, and must not make a run time out


class _Unknown(Exception):
    """Only running the project's code would tell."""


class _Lookup(NamedTuple):
    owner: ast.expr
    key: ast.expr | None = None  # with none, the owner must not be None
    is_attribute: bool = False


class Fallback:
    def __init__(self, node: ast.expr, ways: list[_Lookup | ast.expr], source: str):
        self.node = node
        self.source = source
        self.lookups = [way for way in ways if isinstance(way, _Lookup)]
        self.work = [way for way in ways if not isinstance(way, _Lookup)]
        self.events = 0
        self.is_reached = False
        self.may_have_worked = bool(self.work) and not _HAS_COLUMNS

    @property
    def is_watched(self) -> bool:
        return not self.may_have_worked and self.events < _MOST_EVENTS

    @cached_property
    def text(self) -> str:
        return ast.get_source_segment(self.source, self.node) or ""

    def look(self, frame: FrameType) -> None:
        for lookup in self.lookups:
            try:
                self.may_have_worked |= _finds(lookup, frame)
                self.is_reached |= not self.work
            except NameError:  # a comprehension has yet to bind it
                pass
            except Exception:
                self.may_have_worked = True

    def step(self, position: tuple[Any, ...]) -> None:
        self.is_reached |= _holds(self.node, position)
        self.may_have_worked |= any(_holds(work, position) for work in self.work)


def by_line(source: str) -> dict[int, list[Fallback]]:
    found: dict[int, list[Fallback]] = {}
    try:
        tree = ast.parse(source)
        parts = (node for node in ast.walk(tree) if isinstance(node, ast.Subscript))
        filled = {_spelling(p.value, _index(p)) for p in parts if isinstance(p.ctx, ast.Store)}
        for fallback in _fallbacks(tree, source):
            # A tally or a cache rightly starts without its keys.
            if not any(_spelling(each.owner, each.key) in filled for each in fallback.lookups):
                for line in range(fallback.node.lineno, (fallback.node.end_lineno or 0) + 1):
                    found.setdefault(line, []).append(fallback)
    except (SyntaxError, ValueError, RecursionError):
        return {}
    return found


def _fallbacks(node: ast.AST, source: str) -> Iterator[Fallback]:
    inner: list[ast.AST] = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.expr) and (choices := _choices(node)) != [node]:
        work = [c for c in choices if isinstance(c, _Lookup) or not _is_plain(c)]
        inner = [c.owner if isinstance(c, _Lookup) else c for c in work]
        used = {name for part in inner for name in _names(part)}
        # A variable is a default, except in `x.decode() if ... else x` or `x if x else 0`.
        names = [c for c in choices if isinstance(c, ast.Name) and (c.id in used or not work)]
        if work or names:
            yield Fallback(node, [*work, *names], source)
    elif isinstance(node, _COMPREHENSIONS) and any(loop.ifs for loop in node.generators):
        # Its fallback is to be empty, if the filter lets nothing through.
        yield Fallback(node, [node.value if isinstance(node, ast.DictComp) else node.elt], source)
    for child in inner:
        yield from _fallbacks(child, source)


def _choices(node: ast.expr) -> list[_Lookup | ast.expr]:
    """Where its value may come from."""
    if isinstance(node, ast.IfExp):
        test = node.test
        if not _HAS_COLUMNS and isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In):
            return [_Lookup(test.comparators[0], test.left), *_choices(node.orelse)]
        return [*_choices(node.body), *_choices(node.orelse)]
    if isinstance(node, ast.BoolOp):
        tried = node.values[:-1] if isinstance(node.op, ast.Or) else []
        found = [[_Lookup(v)] if isinstance(v, ast.Name) else _choices(v) for v in tried]
        return [*(choice for part in found for choice in part), *_choices(node.values[-1])]
    if isinstance(node, ast.Call) and not node.keywords:
        callee, given = node.func, node.args
        if isinstance(callee, ast.Name) and callee.id == "getattr" and len(given) == 3:
            return [_Lookup(given[0], given[1], is_attribute=True), *_choices(given[2])]
        if isinstance(callee, ast.Attribute) and (callee.attr, len(given)) == ("get", 1):
            return [_Lookup(callee.value, given[0])]
        if isinstance(callee, ast.Attribute) and len(given) == 2:
            is_fixed = callee.attr == "setdefault" and isinstance(given[1], ast.Constant)
            if is_fixed or callee.attr in ("get", "pop"):
                return [_Lookup(callee.value, given[0]), *_choices(given[1])]
    return [node]


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _is_plain(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) or _names(node) <= _MAKERS


def _index(node: ast.Subscript) -> ast.expr:
    index: Any = node.slice
    return index.value if type(index).__name__ == "Index" else node.slice  # Python 3.8 wraps it


def _spelling(owner: ast.expr, key: ast.expr | None) -> tuple[str, str]:
    return ast.dump(owner), ast.dump(key) if key else ""


def _holds(node: ast.expr, position: tuple[Any, ...]) -> bool:
    line, end_line, column, end_column = position
    if None in position or (line, column) < (node.lineno, node.col_offset):
        return False
    return (end_line, end_column) <= (node.end_lineno or 0, node.end_col_offset or 0)


def _finds(lookup: _Lookup, frame: FrameType) -> bool:
    owner = _value(lookup.owner, frame)
    if lookup.key is None:
        return owner is not None
    key = _value(lookup.key, frame)
    if lookup.is_attribute:
        return _attribute(owner, key) is not _ABSENT
    return _has(owner, key)


def _has(owner: Any, key: Any) -> bool:
    kind: Any = type(owner)
    is_dict = issubclass(kind, dict) and kind.get is dict.get
    if is_dict and type(key) in (str, bytes, int, float, bool):
        return dict.__contains__(owner, key)
    if type(key) is str and (owner is os.environ or kind.__module__.startswith("pandas")):
        return key in owner
    raise _Unknown


def _attribute(owner: Any, name: str) -> Any:
    kind: Any = type(owner)
    if issubclass(kind, (type, super)) or type(kind.__getattribute__) is not WrapperDescriptorType:
        raise _Unknown
    scopes = [vars(base) for base in kind.__mro__]
    if any("__dict__" in scope for scope in scopes):
        scopes.insert(0, object.__getattribute__(owner, "__dict__"))
    found = next((scope[name] for scope in scopes if name in scope), _ABSENT)
    if found is _ABSENT and any("__getattr__" in scope for scope in scopes):
        raise _Unknown
    return found


def _variable(name: str, frame: FrameType) -> Any:
    code = frame.f_code
    if _IS_3_12 and code.co_varnames and not code.co_flags & _IS_FUNCTION:
        # Reading `f_locals` here would set a comprehension's variables to None.
        if name in (*code.co_varnames, *code.co_cellvars) or code.co_name != "<module>":
            raise _Unknown
        scopes = [frame.f_globals]
    else:
        scopes = [frame.f_locals, frame.f_globals]
    for scope in scopes:
        if name in scope:
            return scope[name]
    raise NameError(name)


def _value(node: ast.expr, frame: FrameType) -> Any:
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return _variable(node.id, frame)
    if isinstance(node, ast.Attribute):
        found = _attribute(_value(node.value, frame), node.attr)
        if found is not _ABSENT and not hasattr(type(found), "__get__"):
            return found
    if isinstance(node, ast.Subscript):
        owner, key = _value(node.value, frame), _value(_index(node), frame)
        if type(owner) in (list, tuple) and type(key) is int:
            return owner[key]
        if type(owner) is dict and _has(owner, key):
            return owner[key]
    if isinstance(node, ast.Call):  # the first half of `d.get("a", {}).get("b")`
        first, *rest = _choices(node)
        if isinstance(first, _Lookup) and first.key and not first.is_attribute:
            owner, key = _value(first.owner, frame), _value(first.key, frame)
            if type(owner) is dict and _has(owner, key):
                return owner[key]
            if type(owner) is dict and len(rest) == 1 and isinstance(rest[0], ast.Dict):
                return ast.literal_eval(rest[0])
    raise _Unknown
