"""Python source as spans of text, so that edits leave everything else as it was written."""

import ast
from itertools import accumulate

from bonsai_nb.core.edits import parse_python

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Located = ast.expr | ast.stmt


class Source:
    def __init__(self, text: str):
        self.text, self.lines = text, text.split("\n")
        self.starts = [0, *accumulate(len(line) + 1 for line in self.lines)]

    def offset(self, line: int, column: int) -> int:
        """Python counts columns in UTF-8 bytes."""
        text = self.lines[line - 1]
        return self.starts[line - 1] + (
            column if text.isascii() else len(text.encode()[:column].decode(errors="ignore"))
        )

    def span(self, node: Located) -> tuple[int, int]:
        assert node.end_lineno is not None and node.end_col_offset is not None
        start = self.offset(node.lineno, node.col_offset)
        return start, self.offset(node.end_lineno, node.end_col_offset)

    def of(self, node: Located) -> str:
        return self.text[slice(*self.span(node))]


def line_range(node: ast.stmt) -> range:
    """A statement's lines, decorators included."""
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return range(first, (node.end_lineno or node.lineno) + 1)


def meaning(path: str, text: str) -> str:
    """The same for two spellings of one program: layout, comments and docstrings do not count."""
    module = parse_python(text) if path.endswith(".py") else None
    if module is None:
        return " ".join(text.split())
    for node in ast.walk(module):
        if isinstance(node, ast.Module | Definition) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(module)
