"""The parts of JavaScript and TypeScript, with JSX."""

import re

from tree_sitter import Node

from bonsai_nb.languages.outline.outliner import Namespace, Outliner
from bonsai_nb.languages.outline.parts import ANYWHERE, Group, Part, Role

_TEST = re.compile(r"(await )?(t\.)?[xf]?(it|test|describe|suite|bench)\b[\w.]*\s*[(`]")
_HOOK = re.compile(r"(before|after)(Each|All)?\(")
_ASSERTION = re.compile(r"(await )?(t\.)?(assert|expect)\b")
_OUTPUT = re.compile(r"(console\.\w+|debug|log(ger)?\.\w+)\(")
_PROPERTY = re.compile(r"(this|(module\.)?exports|[\w$]+\.prototype)\.([\w$#]+)")
_ROLES: dict[str, Role] = {
    "return_statement": "return",
    "throw_statement": "return",
    "if_statement": "condition",
    "for_statement": "condition",
    "for_in_statement": "condition",
    "while_statement": "condition",
    "switch_case": "branch",
    "switch_default": "branch",
}
_JUMPS = ("return_statement", "throw_statement", "break_statement", "continue_statement")
_LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")
_DEFINED = re.compile(r"""Object\.defineProperty\(\s*exports,\s*["'](?!__)([\w$]+)""")
_MAIN_EXPORTS = ("module.exports =", "exports.default =", "module.exports.default =")
_TYPES = ("interface_declaration", "type_alias_declaration", "enum_declaration")


class ScriptOutliner(Outliner):
    exporting = False

    def run(self, root: Node) -> None:
        self.top.names |= {"exports", "module"}  # Node gives each file its own
        super().run(root)

    def on_program(self, node: Node, part: Part) -> None:
        nodes = [child for child in node.named_children if child.type != "hash_bang_line"]
        self.add_all(nodes, part, self._statement)

    on_statement_block = on_switch_body = on_program

    def on_switch_case(self, node: Node, part: Part) -> None:
        value = node.child_by_field_name("value")
        self.visit(value, part)
        self.add_all([c for c in node.named_children if c != value], part, self._statement)

    on_switch_default = on_switch_case

    def _statement(self, node: Node, parent: Part) -> Part:
        part = self.add(node, parent, _ROLES.get(node.type, "statement"))
        part.throws = node.type == "throw_statement"
        part.jumps = node.type in _JUMPS
        part.is_loop = node.type in _LOOPS
        self.visit(node, part)
        if node.type in ("while_statement", "do_statement", "for_statement"):
            if not node.child_by_field_name("increment"):
                self.mark_progress(part, node.child_by_field_name("condition"))
        return part

    def on_expression_statement(self, node: Node, part: Part) -> None:
        inner, text = node.named_children[0], self.of(node)[:100]
        left = inner.child_by_field_name("left") if inner.type == "assignment_expression" else None
        if part.start != node.start_byte:  # after a label
            left = None
        elif _TEST.match(text):
            part.role, part.reducer = "test", "tests"
            title = re.search(r"""["'`]([^"'`%$]*)""", text)
            part.name = title[1].strip() if title else ""
        elif _HOOK.match(text):
            part.reducer = "tests"
        elif _ASSERTION.match(text) or _OUTPUT.match(text):
            part.role = "output" if _OUTPUT.match(text) else "assertion"
        elif text.startswith((*_MAIN_EXPORTS, "super(")):
            part.role, left = "return", None
        elif defined := _DEFINED.match(text):
            part.role = "member"
            self.declare_property(part, defined[1])
            self.visit(inner.named_children[-1].named_children[-1], part)
            return
        if inner.type == "call_expression":
            self.mark_dropped(inner, part)
        if left and (found := _PROPERTY.fullmatch(self.of(left))):
            part.role = "member"
            self.declare_property(part, found[3])
            self.visit(left.child_by_field_name("object"), part)
            self.look_through(inner, part, left)
            self.look_through(node, part, inner)
        else:
            self.look_through(node, part)

    def on_else_clause(self, node: Node, part: Part) -> None:
        self._guarding(node, self.add(node, part, "branch"))

    def on_if_statement(self, node: Node, part: Part) -> None:
        other = node.child_by_field_name("alternative")
        chained = other and other.named_children[-1]
        if other and chained and chained.type == "if_statement":
            # Either side can go and leave the other, so both spans hold the `else`.
            arm, rest = self.add(node, part, "condition"), self.add(other, part, "branch")
            arm.end = chained.start_byte
            arm.group = rest.group = Group([arm, rest], is_whole=True)
            self._guarding(node, arm, other)
            self.add_all(other.named_children, rest, self._statement, Group(is_whole=True))
        else:
            self._guarding(node, part)

    def _guarding(self, node: Node, part: Part, but: Node | None = None) -> None:
        """As `look_through`, for a statement whose body may lack braces."""
        for child in node.named_children:
            is_body = node.type == "else_clause" or child in (
                node.child_by_field_name("body"),
                node.child_by_field_name("consequence"),
            )
            if is_body and child.type not in ("statement_block", "comment"):
                self.add_all([child], part, self._statement, Group(filler=b"{}"))
            elif child != but:
                self.visit(child, part)

    on_for_statement = on_while_statement = on_do_statement = _guarding

    def on_for_in_statement(self, node: Node, part: Part) -> None:
        left = node.child_by_field_name("left")
        if node.child_by_field_name("kind"):
            self._pattern(left, part, None)
        self.mark_written(left, part)
        self._guarding(node, part, left if node.child_by_field_name("kind") else None)

    def on_catch_clause(self, node: Node, part: Part) -> None:
        part.catches = ("BaseException",)
        self.look_through(node, part)

    def on_finally_clause(self, node: Node, part: Part) -> None:
        has_catch = node.parent and node.parent.child_by_field_name("handler")
        self.look_through(node, self.add(node, part, "branch") if has_catch else part)

    # Declarations

    def _owns(self, node: Node, part: Part) -> bool:
        """Whether `node` is what the part is, and not something deep in an expression."""
        return node.start_byte == part.start or (self.exporting and node.end_byte >= part.end - 1)

    def _bind(self, node: Node, part: Part, role: Role) -> None:
        name = self.of(node.child_by_field_name("name"))
        if self._owns(node, part):
            part.role = role
            self.declare(part, name, self.exporting)
        self.scope.names.add(name)

    def on_export_statement(self, node: Node, part: Part) -> None:
        source = node.child_by_field_name("source")
        if source:
            self.imports.append((part, self.of(source)[1:-1]))
        if clause := next((c for c in node.named_children if c.type == "export_clause"), None):
            part.role = "import"
            group = Group(is_whole=True)
            make = self._re_export if source else self._export
            self.add_all(clause.named_children, part, make, group)
        elif any(child.type == "default" for child in node.children):
            part.role = "return"
            self.look_through(node, part)
        else:
            self.exporting = True
            self.look_through(node, part, source)
            self.exporting = False

    def _re_export(self, node: Node, parent: Part) -> Part:
        part, name = self.add(node, parent, "alias"), self.of(node.child_by_field_name("name"))
        public = self.of(node.child_by_field_name("alias")) or name
        if public == "default":  # too common a name to mean this wherever it is read
            part.defines.append(((part.path,), public))
        else:
            part.name = public
            self.export(part, public)
        part.uses.add((ANYWHERE, name))
        return part

    def _export(self, node: Node, parent: Part) -> Part:
        part = self._re_export(node, parent)
        part.uses.clear()
        self.visit(node.child_by_field_name("name"), part)
        return part

    def on_import_statement(self, node: Node, part: Part) -> None:
        self.imports.append((part, self.of(node.child_by_field_name("source"))[1:-1]))
        clause = next((c for c in node.named_children if c.type == "import_clause"), None)
        if not clause:
            return
        part.role = "import"
        is_plain = clause.named_child_count == 1

        def binding(child: Node, parent: Part) -> Part:
            if child.type == "named_imports":
                if not is_plain:
                    parent = self.add(child, parent, "import")
                self.add_all(child.named_children, parent, binding, Group(is_whole=True))
                return parent
            made = self.add(child, parent, "alias")
            self.declare(made, self.of(child).split()[-1])
            if name := child.child_by_field_name("name"):
                made.uses.add((ANYWHERE, self.of(name)))
            elif child.type == "identifier":
                made.uses.add((ANYWHERE, "default"))
            return made

        if is_plain and clause.named_children[0].type == "named_imports":
            binding(clause.named_children[0], part)
        else:
            self.add_all(clause.named_children, part, binding, Group(is_whole=True))

    def on_lexical_declaration(self, node: Node, part: Part) -> None:
        declarators = [c for c in node.named_children if c.type == "variable_declarator"]
        if not self._owns(node, part):  # in the head of a loop
            for declarator in declarators:
                self._pattern(declarator.child_by_field_name("name"), part, None)
                self.look_through(declarator, part, declarator.child_by_field_name("name"))
            return
        is_public, self.exporting = self.exporting, False

        def variable(declarator: Node, parent: Part) -> Part:
            made = parent if len(declarators) == 1 else self.add(declarator, parent, "variable")
            made.role, name = "variable", declarator.child_by_field_name("name")
            self._pattern(name, made, is_public)
            self.look_through(declarator, made, name)
            if self.of(declarator.child_by_field_name("value")).startswith(_MAIN_EXPORTS):
                made.role = "return"  # as Babel writes `var _default = exports.default = library`
            return made

        if len(declarators) == 1:
            variable(declarators[0], part)
            self.look_through(node, part, *declarators)
        else:
            part.role, group = "import", Group(is_whole=True)
            self.add_all(node.named_children, part, variable, group)
            if group.members:
                group.members[-1].comma = None  # that is the statement's semicolon

    on_variable_declaration = on_lexical_declaration

    def _pattern(self, node: Node | None, part: Part, is_public: bool | None) -> None:
        """Binds the names in a pattern: to `part`, or with None only to the scope."""
        if node is None:
            return
        if node.type in ("identifier", "shorthand_property_identifier_pattern"):
            self.scope.names.add(self.of(node))
            if is_public is not None:
                self.declare(part, self.of(node), is_public)
            if node.type != "identifier":
                part.uses.add((ANYWHERE, self.of(node)))
        elif node.type == "object_pattern" and part.role == "variable" and is_public is not None:

            def binding(child: Node, parent: Part) -> Part:
                made = self.add(child, parent, "alias")
                self._pattern(child, made, is_public)
                return made

            part.role = "import"
            self.add_all(node.named_children, part, binding, Group(is_whole=True))
        elif node.type.endswith(("_pattern", "_parameter", "formal_parameters")):
            default = None if node.type == "pair_pattern" else node.child_by_field_name("value")
            default = default or node.child_by_field_name("right")
            self.visit(default, part)
            for child in node.named_children:
                if child != default:
                    self._pattern(child, part, is_public)
        else:
            self.visit(node, part)

    def on_function_declaration(self, node: Node, part: Part) -> None:
        self._bind(node, part, "function")
        self.on_arrow_function(node, part)

    on_generator_function_declaration = on_function_signature = on_function_declaration

    def on_arrow_function(self, node: Node, part: Part) -> None:
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        parameters = node.child_by_field_name("parameters") or node.child_by_field_name("parameter")
        self.scope = Namespace(self.scope)
        self.exporting = False
        self._pattern(parameters, part, None)
        self.look_through(node, part, name, body, parameters)
        if body and body.type == "statement_block":
            self.visit(body, self.add(body, part, "body"))
        else:
            calls = part.calls
            self.visit(body, part)
            part.calls = calls
        assert self.scope.outer
        self.scope = self.scope.outer

    on_function_expression = on_generator_function = on_method_definition = on_arrow_function

    def on_class_declaration(self, node: Node, part: Part) -> None:
        self._bind(node, part, "variable" if node.type in _TYPES else "class")
        self.exporting = False
        self.look_through(node, part, node.child_by_field_name("name"))

    on_abstract_class_declaration = on_interface_declaration = on_class_declaration
    on_type_alias_declaration = on_enum_declaration = on_class_declaration

    def on_class_body(self, node: Node, part: Part) -> None:
        decorators: list[Node] = []

        def member(child: Node, parent: Part) -> Part:
            made, name = self.add(child, parent, "member"), child.child_by_field_name("name")
            made.start = decorators[0].start_byte if decorators else made.start
            while decorators:
                self.look_through(decorators.pop(), made)
            if name and name.type.endswith("identifier"):
                self.declare_property(made, self.of(name))
            if child.type == "method_definition":
                self.on_method_definition(child, made)
                self.visit(None if made.defines else name, made)
            else:
                self.look_through(child, made, name if made.defines else None)
            return made

        for child in node.named_children:
            if child.type == "decorator":
                decorators.append(child)
            else:
                self.add_all([child], part, member)

    on_interface_body = on_object_type = on_enum_body = on_class_body

    # Expressions

    def on_object(self, node: Node, part: Part) -> None:
        self.add_all(node.named_children, part, self._element)

    on_array = on_object

    def _element(self, node: Node, parent: Part) -> Part:
        part = self.add(node, parent, "element")
        key = node.child_by_field_name("key") or node.child_by_field_name("name")
        key = node if node.type == "shorthand_property_identifier" else key
        is_entry = node.type in ("pair", "method_definition", "shorthand_property_identifier")
        if is_entry and key and key.type != "computed_property_name":
            part.role = "entry"
            self.declare_property(part, self.of(key).strip("\"'"))
        if part.role == "entry" and node.type == "pair":
            self.look_through(node, part, key)
        else:
            self.visit(node, part)
        return part

    def on_call_expression(self, node: Node, part: Part) -> None:
        callee, given = node.child_by_field_name("function"), node.child_by_field_name("arguments")
        first = given.named_children[0] if given and given.named_children else None
        if self.of(callee) in ("require", "import") and first and first.type == "string":
            self.imports.append((part, self.of(first)[1:-1]))
        else:
            self.mark_call(node, part)
            self.look_through(node, part)

    def on_assignment_expression(self, node: Node, part: Part) -> None:
        if not self.of(node).startswith(_MAIN_EXPORTS):  # those are found through their files
            self.mark_stored(node.named_children[0], part)
        self.look_through(node, part)

    on_augmented_assignment_expression = on_update_expression = on_assignment_expression

    def on_new_expression(self, node: Node, part: Part) -> None:
        part.calls = True
        self.look_through(node, part)

    def on_jsx_element(self, node: Node, part: Part) -> None:
        for child in node.named_children:
            is_tag = child.type in ("jsx_opening_element", "jsx_closing_element")
            if is_tag or self.of(child).strip():
                self.visit(child, part if is_tag else self.add(child, part, "element"))

    def on_jsx_attribute(self, node: Node, part: Part) -> None:
        self.look_through(node, self.add(node, part, "detail", "parts"))

    on_decorator = on_jsx_attribute

    def on_property_identifier(self, node: Node, part: Part) -> None:
        part.uses.add((ANYWHERE, self.of(node)))

    on_private_property_identifier = on_property_identifier

    def on_string_fragment(self, node: Node, part: Part) -> None:
        self.mention_text(node, part)

    on_type_identifier = on_shorthand_property_identifier = Outliner.on_identifier
    on_shorthand_property_identifier_pattern = Outliner.on_identifier
