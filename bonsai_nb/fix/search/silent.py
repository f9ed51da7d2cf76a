"""Edits for what Python 3 or a newer pandas does otherwise, without raising.

Only a changed output can tell of them, or an error in a later line that is about the data.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bonsai_nb.core.edits import text_of
from bonsai_nb.core.snapshot import Files
from bonsai_nb.languages import dataflow
from bonsai_nb.languages.spans import Source

_NOW_LAZY = ("map", "filter", "zip", "range")
_NO_COLUMNS = ("loc", "iloc", "at", "iat", "ix", "columns", "index", "values")


class Silent(NamedTuple):
    kind: str
    texts: dict[str, str]  # the new text of each cell that it changes


def edits(files: Files, cells: Sequence[str], was_python_2: bool) -> Iterator[Silent]:
    """For the code that the last of `cells` depends on."""
    texts = {path: text_of(path, files[path]) for path in cells}
    flow = dataflow.statements(texts)
    ends = [place for place, statement in enumerate(flow) if statement.cell == cells[-1]]
    used = dataflow.leading_to(ends, flow)
    code = "\n".join(texts.values())
    if "pandas" in code:
        yield from _of_pandas(texts, used, code)
    if was_python_2:
        yield from _of_python_2(texts, used, "from __future__ import division" not in code)


def _of_pandas(
    texts: Mapping[str, str], used: Sequence[dataflow.CellStatement[str]], code: str
) -> Iterator[Silent]:
    """Each kind everywhere at once, since an output often needs several lines put right."""
    found: dict[str, list[tuple[str, int, int, str]]] = {}
    for statement in used:
        source = Source(texts[statement.cell])
        for node in ast.walk(statement.node):
            if edit := _chained(source, node, code) or _old_default(source, node):
                found.setdefault(edit[0], []).append((statement.cell, *source.span(node), edit[1]))  # type: ignore[arg-type]
    for kind, places in found.items():
        new: dict[str, str] = {}
        done: dict[str, int] = {}
        for path, start, end, text in sorted(places, reverse=True):
            old = new.get(path, texts[path])
            if end <= done.get(path, end):  # and not around one that is changed already
                new[path], done[path] = old[:start] + text + old[end:], start
        yield Silent(kind, new)


def _chained(source: Source, node: ast.AST, code: str) -> tuple[str, str] | None:
    """A write to a table's column once reached the table. Now it changes a copy."""
    kind = "chained assignment"
    match node:
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=column, attr=method)) as call):
            given = [source.of(part) for part in call.args]
            given += [f"{k.arg}={source.of(k.value)}" for k in call.keywords]
            rest = [text for text in given if text != "inplace=True"]
            if rest != given and method in ("fillna", "replace", "interpolate", "clip", "ffill"):
                if _column(source, column, code):
                    target = source.of(column)
                    return kind, f"{target} = {target}.{method}({', '.join(rest)})"
        case ast.Assign(targets=[ast.Subscript(value=column, slice=rows)], value=value):
            is_labelled = getattr(column, "attr", "") in ("loc", "at")
            found = _column(source, getattr(column, "value") if is_labelled else column, code)  # noqa: B009
            if found and not isinstance(rows, ast.Slice | ast.Tuple):
                target = f"{found[0]}.loc[{source.of(rows)}, {found[1]}]"
                return kind, f"{target} = {source.of(value)}"
    return None


def _column(source: Source, node: ast.expr, code: str) -> tuple[str, str] | None:
    """The table and the label, if the code treats that name as a table."""
    match node:
        case ast.Subscript(value=ast.Name(id=table), slice=ast.Constant() | ast.Name() as key):
            label = source.of(key)
        case ast.Attribute(value=ast.Name(id=table), attr=name) if name not in _NO_COLUMNS:
            label = f'"{name}"'
        case _:
            return None
    uses = rf"\b{table}(\.(head|i?loc|columns|info|describe|drop|groupby)\b|\S*\.(fillna|isnull)\b"
    return (table, label) if re.search(rf"{uses}| *= *.*(read_|DataFrame))", code) else None


def _old_default(source: Source, node: ast.AST) -> tuple[str, str] | None:
    match node:
        case ast.Compare(
            left=ast.Attribute(attr="dtype" | "dtypes") as left,
            ops=[ast.Eq() | ast.NotEq() as op],
            comparators=[ast.Constant(value="object" | "O") | ast.Name(id="object")],
        ) if (
            f'{source.of(left)} {"==" if isinstance(op, ast.Eq) else "!="} "str"' not in source.text
        ):
            joint, sign = ("|", "==") if isinstance(op, ast.Eq) else ("&", "!=")
            return "text columns", f'(({source.of(node)}) {joint} ({source.of(left)} {sign} "str"))'
        case ast.Call(
            func=ast.Attribute(attr="replace", value=ast.Attribute(attr="str")),
            args=[ast.Constant(value=str(pattern)), new],
            keywords=[],
        ) if len(pattern) > 1 and re.search(r"[\\\[|*+^]", pattern):
            return (
                "old default",
                f"{source.text[source.span(node)[0] : source.span(new)[1]]}, regex=True)",
            )
        case ast.Call(
            func=ast.Attribute(attr="sum", value=ast.Call(func=ast.Attribute(attr="groupby"))),
            args=[],
            keywords=[],
        ):
            return "numeric columns", f"{source.of(node)[:-1]}numeric_only=True)"
    return None


def _of_python_2(
    texts: Mapping[str, str], used: Sequence[dataflow.CellStatement[str]], has_floored: bool
) -> Iterator[Silent]:
    for statement in reversed(used):
        text = texts[statement.cell]
        source = Source(text)
        iterated = {getattr(node, "iter", None) for node in ast.walk(statement.node)}
        for node in ast.walk(statement.node):
            if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Div):
                left = node.left if isinstance(node, ast.BinOp) else node.target
                sign = text.index("/", source.span(left)[1])
                if has_floored and not _has_float(node):
                    floored = f"{text[:sign]}/{text[sign:]}"
                    yield Silent("Python 2's division", {statement.cell: floored})
            elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in _NOW_LAZY:
                start, end = source.span(node)
                if node not in iterated and not text[:start].endswith("list("):
                    listed = f"{text[:start]}list({text[start:end]}){text[end:]}"
                    yield Silent("Python 2's lists", {statement.cell: listed})


def _has_float(node: ast.AST) -> bool:
    return any(
        isinstance(getattr(inner, "value", None), float) or getattr(inner, "id", "") == "float"
        for inner in ast.walk(node)
    )
