"""A few lines of Python or JavaScript as steps, and the names that they use without having them."""

import ast
import builtins
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from bonsai_nb.core.edits import lines_of, parse_python
from bonsai_nb.core.errors import InputError
from bonsai_nb.languages.pasted import to_python
from bonsai_nb.languages.spans import Definition, Source, line_range
from bonsai_nb.languages.table import parse

if TYPE_CHECKING:
    from tree_sitter import Node

Language = Literal["python", "javascript"]
Kind = Literal["import", "definition", "statement"]

_SCRIPT_DEFINITIONS = ("function_declaration", "class_declaration")
_SCRIPT_GLOBALS = (
    *("console", "process", "module", "exports", "undefined", "Buffer", "JSON", "Math", "Date"),
    *("Object", "Array", "String", "Number", "Map", "Set", "Promise", "RegExp", "Error", "URL"),
)
_SCRIPT_BINDINGS = {
    "variable_declarator": "name",
    "function_declaration": "name",
    "class_declaration": "name",
    "arrow_function": "parameter",
    "catch_clause": "parameter",
    "for_in_statement": "left",
    "assignment_expression": "left",
}


@dataclass(frozen=True)
class TopLevel:
    """One statement at the top level."""

    code: str
    kind: Kind = "statement"
    expression: str = ""  # if it is one, or the one value that it prints
    prints: bool = False
    comment: str = ""  # beside it, or just below
    shown: str | None = None  # what a pasted session has below it


@dataclass(frozen=True)
class Use:
    """How a name that nothing binds is used."""

    is_called: bool
    attributes: frozenset[str]


def steps_of(text: str, language: Language) -> list[TopLevel]:
    """Nothing, if it is not code in that language."""
    return list(_python_steps(text) if language == "python" else _script_steps(text))


def pasted_steps(code: str, language: Language) -> list[TopLevel]:
    """Of code as people paste it: from a notebook, or from Python 2."""
    if language == "python":
        try:
            code = to_python(code) if code.strip() else ""
        except InputError:
            return []
        if not steps_of(code, language):  # as Python 2 had it
            code = re.sub(r"(?m)^(\s*)print (?![=(])(.+?)(\s+#.*)?$", r"\1print(\2)\3", code)
    return [step for step in steps_of(code, language) if step.code not in ("pass", "...")]


def is_part_of_a_function(text: str) -> bool:
    """Python with a `return` of its own, as people quote the code that they suspect."""
    pending: list[ast.AST] = [parse_python(text) or ast.Pass()]
    for node in pending:
        pending += (n for n in ast.iter_child_nodes(node) if not isinstance(n, Definition))
    return any(isinstance(node, ast.Return) for node in pending)


def free_names(text: str, language: Language) -> dict[str, Use]:
    bound: set[str] = set()
    uses: dict[str, set[str]] = {}
    for name, use in _python_names(text) if language == "python" else _script_names(text):
        if use is None:
            bound.add(name)
        else:
            uses.setdefault(name, set()).add(use)
    return {
        name: Use("()" in found, frozenset(found - {"", "()"}))
        for name, found in uses.items()
        if name not in bound and not name.startswith("__")
    }


def indented(code: str, margin: str, language: Language) -> str:
    """Lines inside a string stay as they are."""
    if language == "python":
        nodes = ast.walk(parse_python(code) or ast.Pass())
        strings = [n for n in nodes if isinstance(n, ast.Constant | ast.JoinedStr)]
        spans = [range(n.lineno, n.end_lineno or 0) for n in strings]
    else:
        found = (n for n in _walk(parse("tsx", code.encode())) if "string" in n.type)
        spans = [range(n.start_point[0] + 1, n.end_point[0] + 1) for n in found]
    inside = {row for span in spans for row in span}
    rows = enumerate(code.split("\n"))
    return "\n".join(line if row in inside or not line else margin + line for row, line in rows)


def _comment(lines: list[str], rest: str, row: int, mark: str) -> str:
    """`rest` is what follows the statement on its last line, and `row` is the line below."""
    found = []
    while row < len(lines) and lines[row].lstrip().startswith(mark):
        found.append(lines[row].lstrip().removeprefix(mark).removeprefix(" "))
        row += 1
    is_about_the_next = row < len(lines) and lines[row].strip()
    is_output = found and re.match(
        r"(?i)=>|->|>|(output|expected|actual|prints|returns)\b", found[0]
    )
    if mark in rest:  # which may be only a remark on the result below
        beside = rest.partition(mark)[2].strip()
        is_remark = is_output and not re.search(
            r"[\d'\"`\[{(]|True|False|None|true|false|null", beside
        )
        return "\n".join(found) if is_remark and not is_about_the_next else beside
    return "\n".join(found) if is_output or not is_about_the_next else ""


# Python


def _python_steps(text: str) -> Iterator[TopLevel]:
    module = parse_python(text)
    source = Source(text)
    for node in module.body if module else ():
        rows = line_range(node)
        if isinstance(node, ast.If) and re.fullmatch(_IS_MAIN, ast.unparse(node.test)):
            first = node.body[0]
            body = source.lines[line_range(first).start - 1 : node.body[-1].end_lineno]
            margin = source.lines[first.lineno - 1][: first.col_offset]
            inner = "\n".join(line.removeprefix(margin) for line in body)
            is_same = (moved := parse_python(inner)) and ast.unparse(moved) == _unparsed(node.body)
            yield from _python_steps(inner if is_same else _unparsed(node.body))
            continue
        if isinstance(node, Definition):
            yield TopLevel("\n".join(source.lines[rows.start - 1 : rows.stop - 1]), "definition")
            continue
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield TopLevel(source.of(node), "import")
            continue
        rest = text[source.span(node)[1] :].partition("\n")[0]
        comment = _comment(source.lines, "" if ";" in rest[:2] else rest, rows.stop - 1, "#")
        value = node.value if isinstance(node, ast.Expr) else None
        if isinstance(value, ast.Call) and ast.unparse(value.func) in ("sys.exit", "exit"):
            # It would end the test too, so only the work in its brackets is kept.
            yield from (TopLevel(source.of(a)) for a in value.args if isinstance(a, ast.Call))
            continue
        prints = False
        if isinstance(value, ast.Call) and ast.unparse(value.func) == "print":
            prints = len(value.args) == 1 and not value.keywords
            prints = prints and not isinstance(value.args[0], ast.Starred)
            value = value.args[0] if prints else None
        expression = source.of(value) if value else ""
        is_atom = isinstance(value, ast.Call | ast.Name | ast.Attribute | ast.Subscript)
        if value and not (is_atom and parse_python(expression)):
            expression = f"({expression})"
        yield TopLevel(source.of(node), "statement", expression, prints, comment)


_IS_MAIN = r"__name__ == '__main__'|'__main__' == __name__"


def _unparsed(body: list[ast.stmt]) -> str:
    return ast.unparse(ast.Module(body, []))


def _python_names(text: str) -> Iterator[tuple[str, str | None]]:
    """Each name, with its attribute or `()` where it is used, and None where it is bound."""
    yield from ((name, None) for name in dir(builtins))
    for node in ast.walk(parse_python(text) or ast.Pass()):
        match node:
            case ast.Name(name, ast.Load()):
                yield name, ""
            case ast.Attribute(ast.Name(name), attribute):
                yield name, attribute
            case ast.Call(ast.Name(name)):
                yield name, "()"
            case ast.Name(name) | ast.arg(name):
                yield name, None
            case ast.alias(name, alias):
                yield alias or name.partition(".")[0], None
            case _ if isinstance(bound := getattr(node, "name", None), str):
                yield bound, None


# JavaScript


def _walk(root: "Node") -> Iterator["Node"]:
    pending = [root]
    for node in pending:
        pending += node.named_children
        yield node


def _text(node: "Node | None") -> str:
    return (node.text or b"").decode() if node else ""


def _script_steps(text: str) -> Iterator[TopLevel]:
    data = text.encode(errors="replace")
    root = parse("tsx", data)
    for node in () if root.has_error else root.named_children:
        code = _text(node)
        if node.type in ("comment", "hash_bang_line", "empty_statement"):
            continue
        if node.type == "import_statement" or re.match(
            r"(const|let|var) [^=]+= ?require\([^()]+\)[.\w]*;?$", code
        ):
            yield TopLevel(code, "import")
            continue
        if node.type in _SCRIPT_DEFINITIONS:
            yield TopLevel(code, "definition")
            continue
        # A comment can be the last child of a statement that has no semicolon.
        last = [child for child in node.children if child.type != "comment"][-1]
        code = data[node.start_byte : last.end_byte].decode()
        rest = data[last.end_byte :].partition(b"\n")[0].decode()
        comment = _comment(lines_of(text), rest, last.end_point[0] + 1, "//")
        if block := re.match(rb"[ \t]*\n?/\*(.*?)\*/\s*?(\n\n|\Z)", data[last.end_byte :], re.S):
            comment = block[1].decode().strip()
        value = node.named_children[0] if node.type == "expression_statement" else None
        if value and (awaited := _as_awaited(value)):
            yield from _script_steps(awaited)
            continue
        prints = False
        if value and _text(value.child_by_field_name("function")) == "console.log":
            arguments = value.named_children[-1].named_children
            prints = len(arguments) == 1
            value = arguments[0] if prints else None
        elif value and "assignment" in value.type:
            value = None
        yield TopLevel(code, "statement", _text(value), prints, comment)


def _as_awaited(call: "Node") -> str:
    """The body of `(async () => { … })()` or of `work.then((result) => { … })`, as plain steps."""
    callee, given = (call.child_by_field_name(name) for name in ("function", "arguments"))
    if not (callee and given and callee.named_children):
        return ""
    is_then = _text(callee.child_by_field_name("property")) == "then"
    functions = given.named_children if is_then else callee.named_children
    is_at_once = callee.type == "parenthesized_expression" and not given.named_children
    body = functions[0].child_by_field_name("body") if len(functions) == 1 else None
    if not (body and (is_then or is_at_once)) or re.search(r"\breturn\b", _text(body)):
        return ""
    steps = textwrap.dedent(_text(body)[1:-1]) if body.type == "statement_block" else _text(body)
    if is_at_once:
        return steps
    names = (functions[0].child_by_field_name(name) for name in ("parameter", "parameters"))
    name = _text(next(filter(None, names))).strip("()")
    work = f"await {_text(callee.named_children[0])};"
    return f"const {name} = {work}\n{steps}" if name else f"{work}\n{steps}"


def _script_names(text: str) -> Iterator[tuple[str, str | None]]:
    yield from ((name, None) for name in _SCRIPT_GLOBALS)
    for node in _walk(parse("tsx", text.encode(errors="replace"))):
        pattern = None
        if node.type in ("formal_parameters", "import_clause"):
            pattern = node
        elif node.type in _SCRIPT_BINDINGS:
            pattern = node.child_by_field_name(_SCRIPT_BINDINGS[node.type])
        if pattern and pattern.type not in ("member_expression", "subscript_expression"):
            yield from ((_text(n), None) for n in _walk(pattern) if "identifier" in n.type)
        if node.type == "identifier" and node.parent:
            if node.parent.type == "member_expression":
                yield _text(node), _text(node.parent.child_by_field_name("property"))
            else:
                yield _text(node), "()" if node.parent.type.startswith(("call", "new")) else ""
