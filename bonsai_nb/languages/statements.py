"""Python, JavaScript and TypeScript as one kind of tree: statements, what each binds and uses.

A statement that opens a block stands for its heading alone, and its children are the block. A
function inside an expression becomes a child of the statement that holds it.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from bonsai_nb.languages.table import grammar_of, language_of, parse

if TYPE_CHECKING:
    from tree_sitter import Node

Kind = Literal[
    "module", "function", "class", "if", "branch", "loop", "try", "handler", "with",
    "import", "assign", "expression", "return", "raise", "assert", "jump", "nothing",
]  # fmt: skip

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("function_definition", "function_declaration", "method_definition"), "function"),
    **dict.fromkeys(("generator_function_declaration", "generator_function"), "function"),
    **dict.fromkeys(("arrow_function", "function_expression"), "function"),
    **dict.fromkeys(("class_definition", "class_declaration"), "class"),
    **dict.fromkeys(("if_statement", "match_statement", "switch_statement"), "if"),
    **dict.fromkeys(("elif_clause", "else_clause", "case_clause", "finally_clause"), "branch"),
    **dict.fromkeys(("switch_case", "switch_default"), "branch"),
    **dict.fromkeys(("for_statement", "for_in_statement", "while_statement"), "loop"),
    "do_statement": "loop",
    "try_statement": "try",
    **dict.fromkeys(("except_clause", "except_group_clause", "catch_clause"), "handler"),
    "with_statement": "with",
    **dict.fromkeys(("import_statement", "import_from_statement"), "import"),
    **dict.fromkeys(("lexical_declaration", "variable_declaration"), "assign"),
    "public_field_definition": "assign",
    "return_statement": "return",
    **dict.fromkeys(("raise_statement", "throw_statement"), "raise"),
    "assert_statement": "assert",
    **dict.fromkeys(("break_statement", "continue_statement"), "jump"),
    **dict.fromkeys(("pass_statement", "empty_statement", "global_statement"), "nothing"),
    **dict.fromkeys(("nonlocal_statement", "future_import_statement"), "nothing"),
}  # fmt: skip
_BLOCKS = {"block", "statement_block", "class_body", "switch_body"}
_BODY_FIELDS = {"body", "consequence"}
_NAMES = {"identifier", "shorthand_property_identifier", "this"}
_PATTERN_NAMES = {"identifier", "shorthand_property_identifier_pattern"}
_LITERALS = {"integer", "float", "number", "true", "false", "none", "null", "undefined", "regex"}
_STRINGS = {"string", "template_string"}
_MEMBERS = {"attribute", "member_expression"}
_CALLS = {"call", "call_expression", "new_expression"}
_UPDATES = {"augmented_assignment", "augmented_assignment_expression", "update_expression"}
_ASSIGNMENTS = {"assignment", "assignment_expression", "variable_declarator", *_UPDATES}
_UNREAD = {"comment", "type", "type_annotation", "parameters", "formal_parameters"}
_UNREAD |= {"lambda_parameters", "as_pattern_target"}
_COMPREHENSIONS = {"for_in_clause"}
_NOISE = {";", "comment", "line_continuation"}
_LARGEST = 1_000_000  # characters; more is generated code


class Term(NamedTuple):
    """A name such as `a.b`, a call of one, or a literal. A method of a result is called `.b`."""

    kind: Literal["name", "call", "literal"]
    text: str
    arguments: tuple["Term", ...] = ()

    @property
    def root(self) -> str:
        return "" if self.kind == "literal" else self.text.partition(".")[0]

    @property
    def last(self) -> str:
        return self.text.rpartition(".")[2]


class Binding(NamedTuple):
    name: str  # that it binds
    module: str  # as it is written
    member: str = ""


@dataclass(eq=False)
class Statement:
    kind: Kind
    path: str
    parent: "Statement | None" = None
    lines: range = range(0)  # of the heading, for a block
    column: int = 0
    end_line: int = 0
    tokens: tuple[str, ...] = ()  # the same however it is laid out, and whichever quotes it has
    terms: tuple[Term, ...] = ()
    binds: tuple[str, ...] = ()  # `a` for `a = `, `a[0] = `, `a.b = ` and `def a`
    is_update: bool = False  # the old value stays in part, as with `a += ` and `a[0] = `
    has_comprehension: bool = False
    parameters: tuple[str, ...] = ()
    imports: tuple[Binding, ...] = ()
    children: list["Statement"] = field(default_factory=list, repr=False)

    @cached_property
    def text(self) -> str:
        return " ".join(self.tokens)

    @property
    def name(self) -> str:
        return self.binds[0] if self.binds else ""

    @cached_property
    def all_terms(self) -> tuple[Term, ...]:
        return tuple(flatten(self.terms))

    @cached_property
    def reads(self) -> frozenset[str]:
        return frozenset(term.root for term in self.all_terms) - {""}

    @property
    def calls(self) -> list[Term]:
        return [term for term in self.all_terms if term.kind == "call"]

    @property
    def literals(self) -> list[str]:
        return [term.text for term in self.all_terms if term.kind == "literal"]

    @cached_property
    def scope(self) -> "Statement":
        """The function or module that runs it."""
        return next((s for s in self.ancestors() if s.kind in ("function", "module")), self)

    def ancestors(self) -> Iterator["Statement"]:
        statement = self.parent
        while statement:
            yield statement
            statement = statement.parent

    def blocks(self) -> list["Statement"]:
        """The headings between it and its scope, innermost first."""
        around = list(self.ancestors())
        return around[: around.index(self.scope)] if around else []

    @cached_property
    def descendants(self) -> list["Statement"]:
        return [found for child in self.children for found in (child, *child.descendants)]

    @cached_property
    def body(self) -> list["Statement"]:
        """What this function or module itself runs, in the order of the text."""
        return [statement for statement in self.descendants if statement.scope is self]

    def nearest(self, line: int, column: int | None = None) -> "Statement | None":
        """The statement inside this one that is at this place. With no column, the last on the line."""
        there = [s for s in self.descendants if line in s.lines]
        begun = [s for s in there if column is None or (s.lines.start, s.column) <= (line, column)]
        return next((s for s in reversed(begun) if s.terms), next(iter(there), None))

    def precedes(self, other: "Statement") -> bool:
        return (self.lines.start, self.column) < (other.lines.start, other.column)


def flatten(terms: Iterable[Term]) -> Iterator[Term]:
    for term in terms:
        yield term
        yield from flatten(term.arguments)


def has_statements(path: str) -> bool:
    return bool(language_of(path) and grammar_of(path))


@lru_cache(maxsize=512)
def read_statements(path: str, text: str) -> Statement:
    """The module. It is empty for other languages, and holds what can be read of broken code."""
    module = Statement("module", path, end_line=text.count("\n") + 1)
    if has_statements(path) and len(text) <= _LARGEST:
        data = text.encode(errors="replace")
        try:
            _Reader(data).read_block(parse(grammar_of(path), data), module)
        except RecursionError:  # generated code
            module.children.clear()
    return module


class _Reader:
    def __init__(self, data: bytes):
        self.data = data

    def text(self, node: "Node | None") -> str:
        return self.data[node.start_byte : node.end_byte].decode() if node else ""

    def read_block(self, node: "Node", parent: Statement) -> None:
        for child in node.named_children:
            if child.type in _BLOCKS or child.type == "ERROR":
                self.read_block(child, parent)
            elif child.type not in _NOISE:
                self.read_statement(child, parent)

    def read_statement(self, outer: "Node", parent: Statement) -> None:
        wrapped = (outer.child_by_field_name(name) for name in ("definition", "declaration"))
        node = next(filter(None, wrapped), outer)
        statement = Statement(_KINDS.get(node.type, "expression"), parent.path, parent)
        parent.children.append(statement)
        heading = [child for child in outer.children if child != node and outer != node]
        inner: list[Node] = []
        for index, child in enumerate(node.children if node.type not in _STRINGS else ()):
            is_clause = _KINDS.get(child.type) in ("branch", "handler")
            is_body = node.field_name_for_child(index) in _BODY_FIELDS or (
                node.type == "else_clause" and child.type.endswith("_statement")
            )
            (inner if is_clause or is_body or child.type in _BLOCKS else heading).append(child)

        functions: list[Node] = []
        leaves = [leaf for part in heading or [node] for leaf in self.leaves(part, functions)]
        statement.tokens = tuple(self.token(leaf) for leaf in leaves)
        row, byte_column = outer.start_point
        before = self.data[outer.start_byte - byte_column : outer.start_byte]
        statement.column = len(before.decode())
        last = (
            max(leaf.end_point.row for leaf in leaves) if inner and leaves else outer.end_point.row
        )
        statement.lines = range(row + 1, (row if node.type == "do_statement" else last) + 2)
        statement.end_line = outer.end_point.row + 1
        statement.has_comprehension = any(
            leaf.parent and leaf.parent.type in _COMPREHENSIONS for leaf in leaves
        )
        self.describe(statement, node, heading)
        for child in [*functions, *inner]:
            if child.type in _BLOCKS:
                self.read_block(child, statement)
            elif node.type == "arrow_function" and child in inner:
                self.read_result(child, statement)
            else:
                self.read_statement(child, statement)

    def read_result(self, node: "Node", function: Statement) -> None:
        """An arrow function's expression is its `return`."""
        self.read_statement(node, function)
        if (result := function.children[-1]).kind in ("expression", "nothing"):
            result.kind = "return"

    def leaves(self, node: "Node", functions: list["Node"]) -> Iterator["Node"]:
        if _is_inner_function(node):
            functions.append(node)
        elif node.type in _STRINGS or not node.children:
            if node.type not in _NOISE and node.end_byte > node.start_byte:
                yield node
        else:
            for child in node.named_children if _are_spare_brackets(node) else node.children:
                yield from self.leaves(child, functions)

    def token(self, leaf: "Node") -> str:
        text = self.text(leaf)
        return re.sub(r"""['`]|"{3}""", '"', text) if leaf.type in _STRINGS else text

    def describe(self, statement: Statement, node: "Node", heading: list["Node"]) -> None:
        """Fills in what it binds and uses."""
        name = node.child_by_field_name("name")
        if statement.kind == "import":
            statement.imports = tuple(self.imports(node))
            statement.binds = tuple(found.name for found in statement.imports)
            return
        if statement.kind in ("function", "class"):
            holder = statement.parent
            is_named_by_holder = holder and holder.kind == "assign" and not holder.calls
            given = holder.binds[-1:] if holder and is_named_by_holder else ()
            statement.binds = (self.text(name),) if name else given
            listed = node.child_by_field_name("parameters") or node.child_by_field_name("parameter")
            statement.parameters = tuple(self.pattern(listed)) if listed else ()
            heading = [part for part in heading if part not in (name, listed)]

        targets: list[Node] = []
        parts = [node] if statement.kind == "expression" else heading
        statement.terms = tuple(term for part in parts for term in self.terms(part, targets))
        if statement.kind == "loop" and (left := node.child_by_field_name("left")):
            statement.binds = tuple(self.pattern(left))
            statement.terms = tuple(self.terms(node.child_by_field_name("right"), targets))
        if node.type == "public_field_definition":
            statement.binds = (self.text(name),)
        for target in targets:
            statement.binds += tuple(self.pattern(target))
            is_part = target.type in (*_MEMBERS, "subscript", "subscript_expression")
            statement.is_update |= is_part or bool(target.parent and target.parent.type in _UPDATES)
        if statement.kind == "expression" and targets:
            statement.kind = "assign"
        elif statement.kind == "expression" and not statement.reads and not statement.calls:
            statement.kind = "nothing"  # such as a docstring, or `...`
        loads = [call for call in statement.calls if call.text in ("require", "import")]
        for place, call in enumerate(loads):
            is_each = len(loads) == len(targets) > 1  # as in `const a = require(…), b = require(…)`
            names = tuple(self.pattern(targets[place])) if is_each else statement.binds or ("",)
            for module in call.arguments[:1]:
                statement.imports += tuple(Binding(name, module.text) for name in names)

    def terms(self, node: "Node | None", targets: list["Node"]) -> Iterator[Term]:
        """What an expression uses. What it assigns to is added to `targets`."""
        if node is None:
            return
        kind = node.type
        if _is_inner_function(node):  # a short callback is part of the expression that is given it
            body = node.child_by_field_name("body")
            if (
                body
                and body.type not in _BLOCKS
                and node.parent
                and node.parent.type == "arguments"
            ):
                yield from self.terms(body, [])
            return
        if kind == "as_pattern_target":
            targets.append(node)
        elif kind in _UNREAD:
            return
        elif kind in _LITERALS:
            yield Term("literal", self.text(node))
        elif kind in _STRINGS:
            plain = [c for c in node.named_children if c.type.endswith(("content", "fragment"))]
            yield Term("literal", "".join(map(self.text, plain)))
            for child in node.named_children:
                if child.type in ("interpolation", "template_substitution"):
                    yield from self.terms(child, targets)
        elif dotted := self.dotted(node):
            yield Term("name", dotted)
        elif kind in _MEMBERS:
            yield from self.terms(node.child_by_field_name("object"), targets)
        elif kind in _CALLS:
            callee = node.child_by_field_name("function") or node.child_by_field_name("constructor")
            name = self.dotted(callee)
            if not name:
                yield from self.terms(callee, targets)
                is_method = callee and callee.type in _MEMBERS
                name = "." + (self.text(callee.children[-1]) if callee and is_method else "")
            given = self.terms(node.child_by_field_name("arguments"), targets)
            yield Term("call", name, tuple(given))
        elif kind in _ASSIGNMENTS:
            fields = (node.child_by_field_name(name) for name in ("left", "name", "argument"))
            target = next(filter(None, fields))
            targets.append(target)
            if target.type in ("subscript", "subscript_expression"):
                for index in target.named_children[1:]:
                    yield from self.terms(index, targets)
            value = node.child_by_field_name("right") or node.child_by_field_name("value")
            yield from self.terms(value, targets)
        elif kind == "keyword_argument":
            yield from self.terms(node.child_by_field_name("value"), targets)
        else:
            for child in node.named_children:
                yield from self.terms(child, targets)

    def dotted(self, node: "Node | None") -> str:
        if node and (node.type in _NAMES or node.type == "import"):
            return self.text(node)
        if node and node.type in _MEMBERS:
            owner = self.dotted(node.child_by_field_name("object"))
            return owner and f"{owner}.{self.text(node.children[-1])}"
        return ""

    def pattern(self, node: "Node") -> Iterator[str]:
        """The names that a target or a list of parameters binds."""
        if node.type in _PATTERN_NAMES:
            yield self.text(node)
        elif node.type in _MEMBERS and self.text(node.children[0]) in ("exports", "module.exports"):
            yield self.text(node.children[-1])
        elif node.type in (*_MEMBERS, "subscript", "subscript_expression") or (
            node.type.endswith(("_parameter", "assignment_pattern"))
        ):
            yield from self.pattern(node.named_children[0])
        else:
            for child in node.named_children:
                yield from self.pattern(child)

    def imports(self, node: "Node") -> Iterator[Binding]:
        if source := node.child_by_field_name("source"):
            module = self.text(source)[1:-1]
            clauses = [child for child in node.named_children if child.type == "import_clause"]
            names = [name for clause in clauses for name in self.pattern(clause)]
            yield from (Binding(name, module) for name in names or [""])
            return
        origin = self.text(node.child_by_field_name("module_name"))
        if any(child.type == "wildcard_import" for child in node.named_children):
            yield Binding("*", origin)
        for item in node.children_by_field_name("name"):
            name = self.text(item.child_by_field_name("name") or item)
            alias = self.text(item.child_by_field_name("alias"))
            bound = alias or name.partition(".")[0]
            yield Binding(bound, origin, name) if origin else Binding(bound, name)


def _are_spare_brackets(node: "Node") -> bool:
    """As in `(a < 0) or (a > n)`, where they are only layout."""
    return (
        node.type == "parenthesized_expression"
        and node.parent is not None
        and node.parent.type == "boolean_operator"
        and node.named_children[0].type == "comparison_operator"
    )


def _is_inner_function(node: "Node") -> bool:
    return _KINDS.get(node.type) == "function"
