"""Where a file's functions are, in any language that we can read."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from bonsai_nb.core.edits import parse_python
from bonsai_nb.languages.spans import Function, line_range


class Span(NamedTuple):
    name: str  # with its classes: "Parser.parse"
    lines: range
    body: int  # the first line that runs when it is called, rather than when it is defined
    owners: tuple[int, ...] = ()  # the lines on which its classes start


@lru_cache(maxsize=4096)
def functions_of(path: str, text: str) -> tuple[Span, ...]:
    """The outermost functions and methods, in order."""
    if path.endswith(".py"):
        module = parse_python(text)
        return tuple(_python_functions(module, "", ())) if module else ()
    import lizard

    spans: list[Span] = []
    found = lizard.analyze_file.analyze_source_code(path, text).function_list
    for function in sorted(found, key=lambda f: (f.start_line, -f.end_line)):
        if not spans or function.start_line >= spans[-1].lines.stop:
            lines = range(function.start_line, function.end_line + 1)
            spans.append(Span(function.name.replace("::", "."), lines, lines.start))
    return tuple(spans)


def _python_functions(node: ast.AST, prefix: str, owners: tuple[int, ...]) -> Iterator[Span]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield Span(prefix + child.name, line_range(child), child.body[0].lineno, owners)
        elif isinstance(child, ast.ClassDef):
            yield from _python_functions(child, f"{prefix}{child.name}.", (*owners, child.lineno))
        elif not isinstance(child, ast.expr):
            yield from _python_functions(child, prefix, owners)
