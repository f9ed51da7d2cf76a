"""Edits for what Python 3 does otherwise without raising. Only a saved output can tell them."""

import ast
from collections.abc import Iterator, Sequence

from bonsai_nb.core.edits import text_of
from bonsai_nb.core.snapshot import Files
from bonsai_nb.languages import dataflow
from bonsai_nb.languages.syntax import Source

_NOW_LAZY = ("map", "filter", "zip", "range")


def edits(files: Files, cells: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """The kind, path and new text of each, for code that the last of `cells` depends on."""
    texts = {path: text_of(path, files[path]) for path in cells}
    has_floored = not any("from __future__ import division" in text for text in texts.values())
    flow = dataflow.statements(texts)
    ends = [place for place, statement in enumerate(flow) if statement.cell == cells[-1]]
    for statement in reversed(dataflow.leading_to(ends, flow)):
        text = texts[statement.cell]
        source = Source(text)
        iterated = {getattr(node, "iter", None) for node in ast.walk(statement.node)}
        for node in ast.walk(statement.node):
            if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Div):
                left = node.left if isinstance(node, ast.BinOp) else node.target
                sign = text.index("/", source.span(left)[1])
                if has_floored and not _has_float(node):
                    yield "Python 2's division", statement.cell, f"{text[:sign]}/{text[sign:]}"
            elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in _NOW_LAZY:
                start, end = source.span(node)
                if node not in iterated:
                    listed = f"{text[:start]}list({text[start:end]}){text[end:]}"
                    yield "Python 2's lists", statement.cell, listed


def _has_float(node: ast.AST) -> bool:
    return any(
        isinstance(getattr(inner, "value", None), float) or getattr(inner, "id", "") == "float"
        for inner in ast.walk(node)
    )
