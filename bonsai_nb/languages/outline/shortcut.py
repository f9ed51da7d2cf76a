"""Ways to make a Python statement simpler. Each is still a deletion, of text around what stays."""

import re
from collections.abc import Iterator
from itertools import pairwise

from tree_sitter import Node

from bonsai_nb.languages.outline.parts import Part

_CONDITIONS = ("comparison_operator", "lambda", "conditional_expression", "boolean_operator")
_BLOCKS = ("with_statement", "try_statement", "if_statement", "for_statement")


class Shortcuts:
    def __init__(self, root: Node, data: bytes):
        self._root = root
        self._data = data

    def links(self, statement: Part) -> Iterator[Part]:
        """The method calls that something else is done to, as in `df.dropna().sum()`.

        Each is named by its method. One that holds a condition is not offered. For `df =
        df.dropna()`, which is a chain over several statements, it is the statement itself.
        """
        top = self._node(statement)
        value = self._value(top)
        for node in _within(top):
            callee = node.child_by_field_name("function") if node.type == "call" else None
            if not callee or callee.type != "attribute":
                continue
            receiver, method = callee.named_children[0], callee.named_children[-1]
            arguments = _within(node.named_children[-1])
            if any(inner.type in _CONDITIONS for inner in arguments):
                continue
            link = self._part(statement, self._text(method), (receiver.end_byte, node.end_byte))
            if node != value or (node.parent and node.parent.type != "expression_statement"):
                yield link

    def is_idle_assignment(self, statement: Part, links: list[Part]) -> bool:
        """Whether these links are all that there is to `df = df.dropna().copy()`."""
        text = bytearray(self._data[statement.start : statement.end])
        for start, end in sorted((cut for link in links for cut in link.cuts), reverse=True):
            del text[start - statement.start : end - statement.start]
        return bool(re.fullmatch(rb"(\w+)\s*=[\s(]*\1[\s)]*", text))

    def operands(self, statement: Part) -> list[Part]:
        """Its expression replaced by each one inside it, smallest first."""
        whole = self._value(self._node(statement))
        target = whole.parent.child_by_field_name("left") if whole and whole.parent else None
        if (
            target and target.type != "identifier"
        ):  # it may be the unpacking or the store that fails
            return []
        found, pending = [], _operands(whole) if whole else []
        for node in pending:
            pending += _operands(node)
            if whole and any(inner.type in ("call", "subscript") for inner in _within(node)):
                cuts = (whole.start_byte, node.start_byte), (node.end_byte, whole.end_byte)
                found.append(self._part(statement, "what follows the failure", *cuts))
        return found[:12][::-1]

    def block(self, statement: Part) -> Part | None:
        """Its head and its other clauses, so that its body is left, moved out by one step."""
        node = self._node(statement)
        body = next((child for child in node.named_children if child.type == "block"), None)
        clauses = {child.type for child in node.named_children}
        if node.type not in _BLOCKS or not body or clauses & {"except_clause", "elif_clause"}:
            return None
        data, margin = self._data, node.start_point.column
        step = body.start_point.column - margin
        if body.start_point.row == node.start_point.row:
            cuts = [(node.start_byte, body.start_byte)]
        else:
            first = data.rindex(b"\n", 0, body.start_byte) + 1
            cuts = [(node.start_byte - margin, first)]
            texts = [n.byte_range for n in _within(body, into_blocks=True) if n.type == "string"]
            indented = re.compile(rb"(?m)^[ \t]{%d}" % (margin + step))
            for line in indented.finditer(data, first, body.end_byte):
                if not any(start < line.start() < end for start, end in texts):
                    cuts.append((line.start() + margin, line.end()))
        keyword = node.type.removesuffix("_statement")
        return self._part(statement, f"`{keyword}`", *cuts, (body.end_byte, node.end_byte))

    def cell_borders(self, file: Part) -> Part | None:
        """A cell that starts with `%%` has to stay one, and so does the cell after it."""
        marks = list(re.finditer(rb"(?m)^# %% bonsai\n(%%|from __future__)?", self._data))
        cuts = [mark.span() for before, mark in pairwise(marks) if not before[1] and not mark[1]]
        return self._part(file, "the borders between cells", *cuts) if cuts else None

    def _node(self, statement: Part) -> Node:
        node = self._root.named_descendant_for_byte_range(statement.start, statement.end)
        while node and node.parent and not node.type.endswith(("_statement", "_clause")):
            node = node.parent
        return node or self._root

    def _value(self, statement: Node) -> Node | None:
        if statement.type != "expression_statement":
            return None
        inner = statement.named_children[0]
        return inner.child_by_field_name("right") if inner.type == "assignment" else inner

    def _text(self, node: Node) -> str:
        return self._data[node.start_byte : node.end_byte].decode(errors="replace")

    def _part(self, above: Part, name: str, *cuts: tuple[int, int]) -> Part:
        cuts = tuple((start, end) for start, end in cuts if start < end)
        start, end = cuts[0][0], cuts[-1][1]
        return Part(above.path, start, end, "shortcut", "simplify", above, name=name, cuts=cuts)


def _within(node: Node, into_blocks: bool = False) -> Iterator[Node]:
    pending = [node]
    for inner in pending:
        yield inner
        pending += [c for c in inner.named_children if into_blocks or c.type != "block"]


def _operands(node: Node) -> list[Node]:
    """Those that are evaluated whatever else happens."""
    children = [child for child in node.named_children if child.type != "comment"]
    if node.type == "call":
        return [
            children[0],
            *(_operands(children[1]) if children[1].type == "argument_list" else []),
        ]
    if node.type in ("attribute", "keyword_argument"):
        return children[:1] if node.type == "attribute" else children[1:]
    whole = (
        "binary_operator",
        "comparison_operator",
        "subscript",
        "argument_list",
        "tuple",
        "list",
    )
    is_whole = node.type in (*whole, "parenthesized_expression", "unary_operator", "not_operator")
    return children if is_whole else []
