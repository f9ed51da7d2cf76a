"""Rewrites a JavaScript or TypeScript file so that calls to its functions are reported."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from bonsai_nb.languages.table import grammar_of, parse

if TYPE_CHECKING:
    from tree_sitter import Node

_FUNCTIONS = ("arrow_function", "function_expression")
_CARRIERS = (
    *("program", "export_statement", "lexical_declaration", "variable_declaration"),
    *("expression_statement", "assignment_expression", "variable_declarator", "object", "pair"),
)


def watched(path: str, text: str, watcher: str) -> str:
    """`watcher` defines `__bonsaiWatch(path, name, function)`. No line moves."""
    data = text.encode()
    root = parse(grammar_of(path), data)
    opening = (n for n in root.children if n.type not in ("hash_bang_line", "comment"))
    top = next((n.start_byte for n in opening if not _text(n).startswith(("'use ", '"use '))), 0)
    insertions = [(top, " ".join(watcher.split())), *_insertions(root, json.dumps(path), top)]
    insertions.sort(key=lambda insertion: insertion[0])
    for place, new in reversed(insertions):
        data = data[:place] + new.encode() + data[place:]
    return data.decode()


def _insertions(node: "Node", path: str, top: int) -> Iterator[tuple[int, str]]:
    def watch(name: str) -> str:
        return f"__bonsaiWatch({path}, {json.dumps(name)}, "

    name = _text(node.child_by_field_name("name"))
    if node.type == "function_declaration":  # it is hoisted, and may be exported above its place
        yield top, f";{name} = {watch(name)}{name});"
    elif node.type in _FUNCTIONS and node.parent:
        fields = (node.parent.child_by_field_name(field) for field in ("name", "key", "left"))
        own = name or _text(next(filter(None, fields), None)).rpartition(".")[2]
        yield node.start_byte, watch(own or "default")
        yield node.end_byte, ")"
    elif node.type == "class_declaration" and (body := node.child_by_field_name("body")):
        for method in (child for child in body.children if child.type == "method_definition"):
            own = _text(method.child_by_field_name("name"))
            words = {child.type for child in method.children}
            if own.isidentifier() and own != "constructor" and not words & {"get", "set"}:
                member = f"{name}.{own}" if "static" in words else f"{name}.prototype.{own}"
                yield node.end_byte, f";{member} = {watch(f'{name}.{own}')}{member});"
    elif node.type in _CARRIERS:
        for child in node.children:
            yield from _insertions(child, path, top)


def _text(node: "Node | None") -> str:
    return node.text.decode() if node and node.text else ""
