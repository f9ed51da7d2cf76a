"""The parts of Python source."""

import re

from tree_sitter import Node

from bonsai_nb.core.edits import compiling_quietly
from bonsai_nb.core.paths import is_test_path
from bonsai_nb.languages.outline.outliner import Namespace, Outliner
from bonsai_nb.languages.outline.parts import ANYWHERE, Group, Part, Role

_OUTPUT = re.compile(r"(print|display|warnings\.warn|(self\.)?_?log(ger|ging)?\.\w+)\(", re.I)
_ASSERTION = re.compile(r"(self\.|\w+\.testing\.)?assert\w*\(")
_RECORD = re.compile(r"NamedTuple|dataclass|@(attrs?\.)?(s|define|frozen)\b")
_MAGIC = re.compile(
    rb"^([ \t]*(?:[\w, ]+= *)?)((?:%%?[a-z]|![^=]|\?\w)[^\r\n]*|[\w.]+\?\??$)", re.M
)
_OTHER_LANGUAGE = re.compile(rb"^%%(?!time|capture|prun)(?:(?!^# %% bonsai).)*", re.M | re.S)
_JUMPS = ("return_statement", "raise_statement", "break_statement", "continue_statement")
_ROLES: dict[str, Role] = {
    "assert_statement": "assertion",
    "return_statement": "return",
    "raise_statement": "return",
    "global_statement": "return",  # never seen to run, and as hard to do without
    "nonlocal_statement": "return",
    "if_statement": "condition",
    "for_statement": "condition",
    "while_statement": "condition",
}


def compiles(data: bytes) -> bool:
    try:
        with compiling_quietly():
            compile(data, "", "exec", flags=0x2000, dont_inherit=True)  # a cell may await
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def without_magics(data: bytes) -> bytes:
    """IPython's own syntax as names of the same length."""

    def one_string(found: re.Match[bytes]) -> bytes:
        text = found[0].rstrip()
        return b"_" * len(text) + found[0][len(text) :]

    def as_call(found: re.Match[bytes]) -> bytes:
        words = re.sub(rb"\W", b" ", found[2]).split()
        names = b"".join(b"," + word for word in words if not word[:1].isdigit())
        joined = names.rjust(len(found[2]), b"_")  # so that they count as used
        joined = b"-" + joined[1:] if joined.startswith(b",") else joined
        return found[1] + (joined if compiles(joined) else b"_" * len(found[2]))

    return data if compiles(data) else _MAGIC.sub(as_call, _OTHER_LANGUAGE.sub(one_string, data))


class PythonOutliner(Outliner):
    in_class = False
    heading = ""  # of the class that is being read
    members = Namespace()  # what its own statements can name

    def on_identifier(self, node: Node, part: Part) -> None:
        if self.in_class and (name := self.of(node)) in self.members.names:
            part.uses.add((self.members, name))
        else:
            super().on_identifier(node, part)

    def on_module(self, node: Node, part: Part) -> None:
        self.add_all(node.named_children, part, self._statement)

    def on_block(self, node: Node, part: Part) -> None:
        self.add_all(node.named_children, part, self._statement, Group(filler=b"pass"))

    def _statement(self, node: Node, parent: Part) -> Part:
        part = self.add(node, parent, _ROLES.get(node.type, "statement"))
        part.throws = node.type == "raise_statement"
        part.jumps = node.type in _JUMPS
        part.is_declaration = node.type in ("global_statement", "nonlocal_statement")
        part.is_loop = node.type in ("for_statement", "while_statement")
        inner = node.named_children[0] if node.type == "expression_statement" else node
        if inner is not node and inner.type in ("string", "concatenated_string"):
            part.role, part.reducer = "comment", "comments"
            part.uses.update((ANYWHERE, word) for word in re.findall(r">>> (\w+)", self.of(node)))
            return part
        if inner.type == "call":
            text = self.of(inner)[:80]
            part.role = "output" if _OUTPUT.match(text) else part.role
            part.role = "assertion" if _ASSERTION.match(text) else part.role
            self.mark_dropped(inner, part)
        if inner.type == "yield":
            part.role = "return"
        if inner.type == "assignment":
            self._assignment(inner, part)
        elif node.type == "case_clause":
            part.role = "branch"
            self.look_through(node, part)
        else:
            self.visit(node, part)
        if node.type == "while_statement":
            self.mark_progress(part, node.child_by_field_name("condition"))
        return part

    def _bind(self, part: Part, name: str) -> None:
        if self.in_class:
            self.declare_property(part, name)
            self.members.names.add(name)
            part.defines.append((self.members, name))
        else:
            self.declare(part, name, is_public=self.scope is self.top)

    def _assignment(self, node: Node, part: Part) -> None:
        left = node.child_by_field_name("left")
        assert left
        targets = left.named_children if left.type.endswith(("_list", "_pattern")) else [left]
        right = node.child_by_field_name("right")
        if right and right.type == "assignment":
            self.scope.names.update(map(self.of, targets))
            self.mark_written(left, part)
            self.look_through(node, part)
        elif all(target.type == "identifier" for target in targets):
            part.role = "member" if self.in_class else "variable"
            for target in targets:
                self._bind(part, self.of(target))
                if self.of(target) in self.scope.outside:
                    self.mark_written(target, part)
            if self.in_class and node.child_by_field_name("type") and _RECORD.search(self.heading):
                part.role, part.defines = "detail", []  # a constructor counts on it, unnamed
            if part.name == "__all__":  # naming a thing here is no use of it
                self._listing(right, part)
            else:
                self.look_through(node, part, left)
        elif left.type == "attribute" and self.of(left.child_by_field_name("object")) == "self":
            part.role = "member"
            self.declare_property(part, self.of(left.child_by_field_name("attribute")))
            self.look_through(node, part, left)
        else:
            self.on_assignment(node, part)

    def on_assignment(self, node: Node, part: Part) -> None:
        self.mark_stored(node.child_by_field_name("left"), part)
        self.look_through(node, part)

    on_augmented_assignment = on_assignment

    def on_delete_statement(self, node: Node, part: Part) -> None:
        self.mark_stored(node.named_children[0], part)
        self.look_through(node, part)

    def on_named_expression(self, node: Node, part: Part) -> None:
        """Also what `with` and `except` bind."""
        for target in node.named_children[:1]:
            if target.type == "identifier":
                self.scope.names.add(self.of(target))
            self.mark_written(target, part)
        self.look_through(node, part)

    on_as_pattern_target = on_named_expression

    def _listing(self, names: Node | None, part: Part) -> None:
        def alias(node: Node, parent: Part) -> Part:
            name = self.add(node, parent, "alias")
            self.declare_property(name, self.of(node).strip("\"'"))
            self.mention_text(node, name)
            return name

        part.role, part.defines = "statement", []
        if names and names.type in ("list", "tuple"):
            self.add_all(names.named_children, part, alias, Group(is_whole=True))

    def on_decorator(self, node: Node, part: Part) -> None:
        self.look_through(node, self.add(node, part, "detail", "parts"))

    def on_function_definition(self, node: Node, part: Part) -> None:
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        self._bind(part, self.of(name))
        part.role = "member" if self.in_class else "function"
        is_suite = not self.in_class or ("Test" in self.heading and is_test_path(part.path))
        if part.name.startswith("test") and self.scope is self.top and is_suite:
            part.role, part.reducer = "test", "tests"
        was_in_class, self.in_class = self.in_class, False
        self.scope = Namespace(self.scope)
        self.look_through(node, part, name, body)
        if body:
            self.visit(body, self.add(body, part, "body"))
        assert self.scope.outer
        self.scope = self.scope.outer
        self.in_class = was_in_class

    def on_parameters(self, node: Node, part: Part) -> None:
        for parameter in node.named_children:
            name = re.match(r"\**(\w*)", self.of(parameter))
            assert name
            self.scope.names.add(name[1])
            if is_test_path(part.path):  # it may name a fixture
                part.uses.add((ANYWHERE, name[1]))
            self.visit(parameter, part)

    def on_class_definition(self, node: Node, part: Part) -> None:
        name = node.child_by_field_name("name")
        self._bind(part, self.of(name))
        part.role = "class"
        body, before = node.child_by_field_name("body"), (self.in_class, self.heading, self.members)
        assert body
        self.look_through(node, part, name, body)
        heading = self.text[part.start : body.start_byte].decode(errors="replace")
        self.in_class, self.heading, self.members = True, heading, Namespace()
        self.visit(body, part)
        self.in_class, self.heading, self.members = before
        if any(child.role == "test" for child in part.children):
            part.role, part.reducer = "test", "tests"

    def on_for_statement(self, node: Node, part: Part) -> None:
        self.scope.names.update(re.findall(r"\w+", self.of(node.child_by_field_name("left"))))
        self.mark_written(node.child_by_field_name("left"), part)
        self.look_through(node, part, node.child_by_field_name("left"))

    def on_global_statement(self, node: Node, part: Part) -> None:
        self.scope.outside.update(map(self.of, node.named_children))

    on_nonlocal_statement = on_global_statement

    def on_else_clause(self, node: Node, part: Part) -> None:
        self.look_through(node, self.add(node, part, "branch"))

    on_elif_clause = on_else_clause

    def on_except_clause(self, node: Node, part: Part) -> None:
        """A `try` cannot lose all its handlers, so the first can only be emptied."""
        before = node.prev_named_sibling
        while before and before.type == "comment":
            before = before.prev_named_sibling
        is_first = before and before.type == "block"
        self.look_through(node, part if is_first else self.add(node, part, "branch"))
        block = next((child for child in node.named_children if child.type == "block"), node)
        goes_on = [child.type for child in block.named_children] != ["raise_statement"]
        if node.type == "except_clause" and goes_on:
            head = self.text[node.start_byte : block.start_byte].decode(errors="replace")
            part.catches += tuple(re.findall(r"\b[A-Z]\w*", head)) or ("BaseException",)

    on_finally_clause = on_except_clause

    def on_import_statement(self, node: Node, part: Part) -> None:
        module = self.of(node.child_by_field_name("module_name"))

        def alias(child: Node, parent: Part) -> Part:
            made, name = self.add(child, parent, "alias"), self.of(child).split()[0]
            renamed = self.of(child.child_by_field_name("alias"))
            self._bind(made, renamed or name.partition(".")[0])
            made.uses.update((ANYWHERE, word) for word in name.split(".") if module)
            self.imports.append((made, f"{module}.{name}" if module.strip(".") else module + name))
            return made

        names = node.children_by_field_name("name")
        part.role = "import" if names else "statement"
        self.imports += [(part, module)] if module else []
        self.add_all(names, part, alias, Group(is_whole=True))
        self.look_through(node, part, *(c for c in node.named_children if c.type != "comment"))

    on_import_from_statement = on_import_statement

    def on_future_import_statement(self, node: Node, part: Part) -> None:
        part.role = "progress"

    def on_attribute(self, node: Node, part: Part) -> None:
        part.uses.add((ANYWHERE, self.of(node.child_by_field_name("attribute"))))
        self.visit(node.child_by_field_name("object"), part)

    def on_keyword_argument(self, node: Node, part: Part) -> None:
        part.uses.add((ANYWHERE, self.of(node.child_by_field_name("name"))))
        self.visit(node.child_by_field_name("value"), part)

    def on_call(self, node: Node, part: Part) -> None:
        self.mark_call(node, part)
        self.look_through(node, part)

    def on_argument_list(self, node: Node, part: Part) -> None:
        self.add_all(node.named_children, part, self._argument)

    def _argument(self, node: Node, parent: Part) -> Part:
        part = self.add(node, parent, "detail", "parts")
        self.visit(node, part)
        return part

    def on_string_content(self, node: Node, part: Part) -> None:
        self.mention_text(node, part)

    def on_list(self, node: Node, part: Part) -> None:
        if node.named_child_count > (2 if node.type == "tuple" else 0):
            self.add_all(node.named_children, part, self._element)
        else:
            self.look_through(node, part)

    on_tuple = on_set = on_dictionary = on_list

    def _element(self, node: Node, parent: Part) -> Part:
        part, key = self.add(node, parent, "element"), node.child_by_field_name("key")
        if key and key.type == "string":
            part.role = "entry"
            self.declare_property(part, self.of(key).strip("\"'"))
            self.look_through(node, part, key)
        else:
            self.visit(node, part)
        return part
