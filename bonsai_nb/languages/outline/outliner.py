"""What the outliners of all languages share: making parts, and telling which name is which."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from tree_sitter import Node

from bonsai_nb.languages.outline.parts import ANYWHERE, Group, Key, Part, Role

_PRAGMA = re.compile(
    rb"""^\#!|coding[:=]|@ts-|@(jest|vitest)-|@jsx|^///\s*<|eslint|noqa|\#\s*type:|@flow|webpack
      |@vite-|sourceMappingURL|\#\s*(py(lint|right)|mypy|ruff):""",
    re.VERBOSE,
)
_ACCESSES = ("attribute", "subscript", "member_expression", "subscript_expression")
_MUTATORS = {
    *(name for kind in (list, dict, set, deque) for name in dir(kind)),
    *("push", "shift", "unshift", "splice", "fill", "set", "delete", "put", "write", "subtract"),
} - {*dir(tuple), *dir(frozenset), *dir(Mapping)}
_CHANGE_AN_ARGUMENT = {"next", "setattr", "shuffle", "heapify", "heappush", "heappop", "insort"}
_FOR_SHOW = re.compile(
    r"\.(head|tail|sample|info|describe|glimpse|summary|show|plot|hist|boxplot|scatter|bar|keys"
    r"|sum|mean|median|min|max|std|corr|count|size|value_counts|n?unique|is(na|null))\b"
)
_WORD = re.compile(r"[A-Za-z_$][\w$]*")


@dataclass(eq=False)
class Namespace:
    """A function or a file."""

    outer: "Namespace | None" = None
    names: set[str] = field(default_factory=set)
    outside: set[str] = field(default_factory=set)  # `global` and `nonlocal`


class Outliner:
    """A method `on_TYPE` handles the nodes of that type. Other nodes are only looked through."""

    def __init__(self, file: Part, text: bytes):
        self.file = file
        self.text = text
        self.top = self.scope = Namespace()
        self.imports: list[tuple[Part, str]] = []
        self._mentions: list[tuple[set[Key], Namespace, str]] = []
        self._handlers: dict[str, Callable[[Node, Part], None]] = {
            name[3:]: getattr(self, name) for name in dir(self) if name.startswith("on_")
        }

    def run(self, root: Node) -> None:
        self.visit(root, self.file)
        for keys, start, name in self._mentions:
            scope: Namespace | None = start
            while scope and name not in scope.names:
                scope = scope.outer
            keys.add((scope or ANYWHERE, name))

    def visit(self, node: Node | None, part: Part) -> None:
        if node:
            self._handlers.get(node.type, self.look_through)(node, part)

    def look_through(self, node: Node, part: Part, *but: Node | None) -> None:
        for child in node.named_children:
            if child not in but:
                self.visit(child, part)

    def of(self, node: Node | None) -> str:
        return self.text[node.start_byte : node.end_byte].decode(errors="replace") if node else ""

    def add(self, node: Node, parent: Part, role: Role, reducer: str = "source") -> Part:
        part = Part(parent.path, node.start_byte, node.end_byte, role, reducer, parent)
        parent.children.append(part)
        return part

    def add_all(
        self,
        nodes: Iterable[Node],
        parent: Part,
        make: Callable[[Node, Part], Part],
        group: Group | None = None,
    ) -> None:
        """Makes a part of each of these siblings, with the comma or semicolon that follows it."""
        group = group or Group()
        for node in nodes:
            if node.type == "comment":
                self.visit(node, parent)
                continue
            part, after = make(node, parent), node.next_sibling
            while after and after.type == "comment":
                after = after.next_sibling
            if after and after.type in (",", ";") and not after.is_missing:
                part.comma = after.start_byte
            part.group = group
            group.members.append(part)

    def declare(self, part: Part, name: str, is_public: bool = False) -> None:
        """`part` binds a variable. A public one can also be imported, or read as a property."""
        if name in self.scope.outside:
            return
        self.scope.names.add(name)
        part.name = part.name or name
        part.defines += [(self.scope, name)]
        if is_public:
            self.export(part, name)

    def export(self, part: Part, name: str) -> None:
        part.defines += [((part.path,), name), (ANYWHERE, name)]

    def declare_property(self, part: Part, name: str) -> None:
        part.name = part.name or name
        part.defines.append((ANYWHERE, name))

    def on_identifier(self, node: Node, part: Part) -> None:
        self._mentions.append((part.uses, self.scope, self.of(node)))

    def mark_written(self, target: Node | None, part: Part) -> None:
        """`part` changes this variable, or something that it holds, as in `rows[0].total = 1`."""
        if target is None:
            return
        if target.type in ("identifier", "this", "shorthand_property_identifier_pattern"):
            self._mentions.append((part.writes, self.scope, self.of(target)))
        elif target.type in _ACCESSES:
            holder, name = target.named_children[0], target.named_children[-1]
            if target.type in ("attribute", "member_expression"):
                part.writes.add((ANYWHERE, self.of(name)))
            self.mark_written(holder, part)
        elif target.type in ("call", "call_expression"):
            self.mark_written(target.named_children[0], part)
        else:
            for child in target.named_children:
                self.mark_written(child, part)

    def mark_stored(self, target: Node | None, part: Part) -> None:
        self.mark_written(target, part)
        if target and target.type in _ACCESSES:
            name = target.named_children[-1]
            if name.type == "string" or target.type in ("attribute", "member_expression"):
                part.slot = self.of(name).strip("\"'")

    def mark_call(self, node: Node, part: Part) -> None:
        """The language's own containers are changed by a few methods, known by name."""
        part.calls = True
        callee, given = node.child_by_field_name("function"), node.child_by_field_name("arguments")
        method = self.of(callee).rpartition(".")[2]
        if callee and callee.type in _ACCESSES:
            if method in _MUTATORS or re.search(r"\binplace *= *True", self.of(given)[-200:]):
                self.mark_written(callee.named_children[0], part)
        if method in _CHANGE_AN_ARGUMENT and given and given.named_children:
            self.mark_written(given.named_children[0], part)

    def mark_dropped(self, call: Node, part: Part) -> None:
        """`db.execute(...)` changes its receiver, and `df.dropna()` was meant to."""
        node = callee = call.named_children[0]
        while node.type in (*_ACCESSES, "call", "call_expression"):
            node = node.named_children[0]
        if node != callee and node.type == "identifier" and not _FOR_SHOW.search(self.of(callee)):
            self._mentions.append((part.receivers, self.scope, self.of(node)))

    def mention_text(self, node: Node, part: Part) -> None:
        """A string may name a property, as in `getattr`, or be looked up in a table."""
        if node.end_byte - node.start_byte < 300:
            text = self.of(node)
            part.uses.update(
                (ANYWHERE, word) for word in (text.rpartition("/")[2], *_WORD.findall(text))
            )

    def on_comment(self, node: Node, part: Part) -> None:
        text = self.text[node.start_byte : node.end_byte]
        if not text.startswith(b"# %% bonsai"):  # between a notebook's cells
            comment = self.add(
                node, part, "pragma" if _PRAGMA.search(text) else "comment", "comments"
            )
            comment.end -= text.endswith(b"\r")

    def mark_progress(self, loop: Part, condition: Node | None) -> None:
        """Deleting what moves a loop on makes a run that never ends, which is the dearest kind."""
        names = set(_WORD.findall(self.of(condition))) - {"self", "this", "len", "length"}
        loop.is_open_ended = True
        for part in loop.walk():
            text = self.text[part.start : part.end][:200].decode(errors="replace")
            target = re.split(r"(?<![=!<>])=(?!=)", text)[0]
            moves = names.intersection(_WORD.findall(target)) or re.search(r"\bbreak\b", text)
            if moves and part.role in ("statement", "variable", "member") and part is not loop:
                part.writes.update(part.defines)
                part.role, part.defines = "progress", []
