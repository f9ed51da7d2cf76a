"""All that a file defines: its functions, and the classes, tables and constants around them."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from bonsai_nb.core.edits import parse_python
from bonsai_nb.languages.functions import Span, functions_of
from bonsai_nb.languages.spans import Function, line_range
from bonsai_nb.languages.table import grammar_of, language_of, parse

Kind = Literal["function", "value", "class"]


class Definition(NamedTuple):
    kind: Kind
    span: Span  # of a class, its heading and its docstring
    docstring: range = range(0)
    bases: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.span.name.rpartition(".")[2]

    @property
    def owner(self) -> str:
        """The class that it is, or is in."""
        return self.name if self.kind == "class" else self.span.name.rpartition(".")[0]


@lru_cache(maxsize=4096)
def definitions_of(path: str, text: str) -> tuple[Definition, ...]:
    if path.endswith(".py"):
        module = parse_python(text)
        lines = text.split("\n")
        return (
            tuple(_with_comment(each, lines) for each in _in_python(module, "", ()))
            if module
            else ()
        )
    found = [Definition("function", span) for span in functions_of(path, text)]
    if language_of(path) in ("javascript", "typescript"):
        taken = {line for each in found for line in each.span.lines}
        found += [
            value for value in _script_values(path, text) if taken.isdisjoint(value.span.lines)
        ]
    return tuple(sorted(found, key=lambda each: each.span.lines.start))


def _with_comment(definition: Definition, lines: list[str]) -> Definition:
    """What stands just above a table often says what it is for."""
    rows = definition.span.lines
    start = rows.start
    while 1 < start > rows.start - 4 and lines[start - 2].lstrip().startswith("#"):
        start -= 1
    return definition._replace(span=definition.span._replace(lines=range(start, rows.stop)))


def _in_python(node: ast.AST, prefix: str, owners: tuple[int, ...]) -> Iterator[Definition]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            span = Span(prefix + child.name, line_range(child), child.body[0].lineno, owners)
            yield Definition("function", span, _docstring(child))
        elif isinstance(child, ast.ClassDef):
            docstring = _docstring(child)
            end = docstring.stop if docstring else line_range(child.body[0]).start
            lines = range(line_range(child).start, max(end, child.lineno + 1))
            names = (
                ast.unparse(getattr(b, "value", b) if isinstance(b, ast.Subscript) else b)
                for b in child.bases
            )
            bases = tuple(name.rpartition(".")[2] for name in names)
            yield Definition(
                "class", Span(prefix + child.name, lines, end, owners), docstring, bases
            )
            yield from _in_python(child, f"{prefix}{child.name}.", (*owners, child.lineno))
        elif isinstance(child, ast.Assign | ast.AnnAssign | ast.AugAssign) and child.value:
            target = child.targets[0] if isinstance(child, ast.Assign) else child.target
            name = next((n.id for n in ast.walk(target) if isinstance(n, ast.Name)), "")
            if name and name != "__all__":
                yield Definition(
                    "value", Span(prefix + name, line_range(child), child.lineno, owners)
                )
        elif not isinstance(child, ast.expr):
            yield from _in_python(child, prefix, owners)


def _docstring(node: Function | ast.ClassDef) -> range:
    return line_range(node.body[0]) if ast.get_docstring(node) is not None else range(0)


def _script_values(path: str, text: str) -> Iterator[Definition]:
    for node in parse(grammar_of(path), text.encode(errors="replace")).named_children:
        inner = node.child_by_field_name("declaration") or node
        code = (inner.text or b"").decode()
        if inner.type in ("lexical_declaration", "variable_declaration") and "require(" not in code:
            name = inner.named_children[0].child_by_field_name("name")
            lines = range(node.start_point[0] + 1, node.end_point[0] + 2)
            if name and name.type == "identifier":
                yield Definition("value", Span((name.text or b"").decode(), lines, lines.start))
