"""Copies of a failing test that each differ in one detail, such as an argument or a word of its input.

A reporter keeps only the details that matter. So the code that runs otherwise without one of them is
code that deals with it, while the way in, which the report names, runs the same for all.
"""

import ast
import copy
import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import TypeGuard

from bonsai_nb.core.edits import parse_python
from bonsai_nb.languages.spans import Function

_MOST = 40
_CLOSING = {"(": ")", "[": "]", "{": "}", "<": ">"}

# A field of a node, and what takes its place.
_Change = tuple[ast.AST, str, object]


def near_misses(text: str, test: str) -> tuple[str, list[str]] | None:
    """The file with these tests in place of its own, and their names.

    The first two are `test` as it is: only the second runs with its caches filled, as the rest do.
    """
    module = parse_python(text)
    if module is None:
        return None
    holders: list[ast.Module | ast.ClassDef] = [module]
    holders += [node for node in module.body if isinstance(node, ast.ClassDef)]
    found = [(h, node) for h in holders for node in h.body if _is_test(node) and node.name == test]
    if not found:
        return None
    holder, function = found[0]
    copies = [copy.deepcopy(function), copy.deepcopy(function)]
    by_turns = chain.from_iterable(zip_longest(*_changes(function)))
    for node, field, value in islice(filter(None, by_turns), _MOST):
        before = getattr(node, field)
        setattr(node, field, value)
        copies.append(copy.deepcopy(function))
        setattr(node, field, before)
    names = [f"test_near_miss_{number:02}" for number in range(len(copies))]
    for each, name in zip(copies, names, strict=True):
        each.name = name
    for each_holder in holders:
        kept = [node for node in each_holder.body if not _is_test(node)]
        each_holder.body = [*kept, *copies] if each_holder is holder else [*kept, ast.Pass()]
    return ast.unparse(module) + "\n", names


def _is_test(node: ast.stmt) -> TypeGuard[Function]:
    return isinstance(node, Function) and node.name.startswith("test")


def _changes(function: ast.stmt) -> Iterator[list[_Change]]:
    """For each place in the test, the ways to change it."""
    pending: list[ast.AST] = [function]
    for node in pending:
        pending += _inputs(node)
        match node:
            case ast.Constant(value) if isinstance(value, bool):
                yield [(node, "value", not value)]
            case ast.Constant(value) if isinstance(value, int | float):
                yield [(node, "value", value * 2 + 1)]
            case ast.Constant(value) if isinstance(value, str | bytes):
                for edited in _edits(value):
                    yield [(node, "value", text) for text in edited]
            case ast.Call():
                yield _without_one(node, "keywords")
            case ast.List() | ast.Tuple() | ast.Set() if len(node.elts) > 1:
                yield _without_one(node, "elts")
        if isinstance(body := getattr(node, "body", None), list):
            yield [(node, "body", rest) for rest in _without_an_effect(body)]


def _inputs(node: ast.AST) -> list[ast.AST]:
    """Its children, less what an assertion expects, which decides nothing about what runs."""
    children = list(ast.iter_child_nodes(node))
    is_assertion = isinstance(node, ast.Call) and "assert" in getattr(node.func, "attr", "")
    if is_assertion or isinstance(node, ast.Compare | ast.Assert):
        return [c for c in children if any(isinstance(n, ast.Name) for n in ast.walk(c))]
    return [child for child in children if child not in getattr(node, "decorator_list", ())]


def _without_one(node: ast.AST, field: str) -> list[_Change]:
    items = getattr(node, field)
    return [(node, field, items[:n] + items[n + 1 :]) for n in range(len(items))]


def _without_an_effect(body: list[ast.stmt]) -> Iterator[list[ast.stmt]]:
    for number, statement in enumerate(body[:-1]):
        targets = getattr(statement, "targets", [statement])
        if isinstance(targets[0], ast.Expr | ast.AugAssign | ast.Subscript | ast.Attribute):
            yield body[:number] + body[number + 1 :]


def _edits(value: str | bytes) -> list[list[str | bytes]]:
    """Without a line, a bracket with its contents, or a sign; and with another word for one."""
    text = value.decode("latin-1") if isinstance(value, bytes) else value

    def spans(pattern: str) -> list[tuple[int, int]]:
        return [found.span() for found in islice(re.finditer(pattern, text), _MOST)]

    kinds = [(spans(r".+\n"), ""), (_brackets(text), ""), (spans(r"[^\w\s]"), "")]
    kinds.append((spans(r"[^\W\d]+"), "zq"))
    edited = ([text[:a] + new + text[b:] for a, b in found] for found, new in kinds)
    return [[t.encode("latin-1") if isinstance(value, bytes) else t for t in ts] for ts in edited]


def _brackets(text: str) -> list[tuple[int, int]]:
    """The outermost first."""
    opened: list[int] = []
    found = []
    for position, letter in enumerate(text[:5000]):
        if letter in _CLOSING:
            opened.append(position)
        elif opened and letter == _CLOSING[text[opened[-1]]]:
            start = opened.pop()
            found.append((len(opened), start, position + 1))
    return [(start, end) for _, start, end in sorted(found)[:_MOST]]
