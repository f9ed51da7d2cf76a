"""Python source as spans of text, so that edits leave everything else as it was written."""

import ast
import textwrap
from itertools import accumulate

from bonsai_nb.core.edits import lines_of, parse_python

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


def merge_definitions(old: str, new: str, may_remove: bool = False) -> str | None:
    """If `new` holds only some of the file's definitions, puts them in their places.

    Returns None when `new` should be taken as the whole file.
    """
    is_indented = new.lstrip("\n")[:1] in (" ", "\t")
    before, after = parse_python(old), parse_python(f"if 1:\n{new}" if is_indented else new)
    if before is None or after is None:
        return None
    body = after.body[0].body if is_indented and isinstance(after.body[0], ast.If) else after.body
    old_lines, new_lines = lines_of(old), [""] * is_indented + lines_of(new)
    theirs, ours = _by_name(body), _by_name(before.body)
    methods = [
        m for c in ours.values() if isinstance(c, ast.ClassDef) for m in _definitions(c.body)
    ]

    def home(node: Definition) -> Definition | None:
        namesakes = [method for method in methods if method.name == node.name]
        is_method = is_indented or ast.unparse(getattr(node, "args", node)).startswith(
            ("self", "cls")
        )
        found = namesakes[0] if len(namesakes) == 1 else None
        return found if found and (is_method or node.name not in ours) else ours.get(node.name)

    if not any(map(home, theirs.values())):
        return None
    lost = _members(before.body) - _members(body)
    if not is_indented and not lost and (_has_statements(body) or not _has_statements(before.body)):
        if _imports(body) or not _imports(before.body):
            return None
    if may_remove and len(new_lines) > len(old_lines) * 0.7:
        return None

    def text(node: ast.stmt, column_of: ast.stmt | None = None) -> list[str]:
        lines = [new_lines[number - 1] for number in line_range(node)]
        indent = old_lines[column_of.lineno - 1][: column_of.col_offset] if column_of else ""
        if indent == new_lines[node.lineno - 1][: node.col_offset]:
            return lines
        return lines_of(textwrap.indent(textwrap.dedent("\n".join(lines)), indent))

    splices: list[tuple[int, int, list[str]]] = []

    def put(node: ast.stmt, target: ast.stmt) -> None:
        if isinstance(node, ast.ClassDef) and isinstance(target, ast.ClassDef):
            known = _by_name(target.body)
            if known.keys() - _by_name(node.body).keys():  # the class, with only some methods
                for method in _definitions(node.body):
                    end = line_range(target).stop - 1
                    if method.name in known:
                        put(method, known[method.name])
                    else:
                        splices.append((end, end, ["", *text(method, target.body[-1])]))
                return
        lines = line_range(target)
        keeps_decorators = not getattr(node, "decorator_list", None)
        start = target.lineno if keeps_decorators else lines.start
        splices.append((start - 1, lines.stop - 1, text(node, target)))

    anchor = next(filter(None, map(home, theirs.values())))
    top = next(s for s in before.body if anchor.lineno in line_range(s))
    assigned = {_assigned(s): s for s in before.body if _assigned(s)}
    known_imports = {ast.dump(statement) for statement in _imports(before.body)}
    for node in body:
        target = home(node) if isinstance(node, Definition) else assigned.get(_assigned(node))
        if target:
            put(node, target)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            if ast.dump(node) not in known_imports:
                first = before.body[ast.get_docstring(before) is not None]
                later = [s for s in _imports(before.body) if s.lineno < top.lineno]
                place = line_range(later[-1]).stop - 1 if later else line_range(first).start - 1
                splices.append((place, place, text(node)))
        elif isinstance(node, Definition) and anchor is not top:
            place = line_range(anchor).start - 1
            splices.append((place, place, [*text(node, anchor), ""]))
        elif isinstance(node, Definition) or (
            _assigned(node) and node.lineno < max(d.lineno for d in theirs.values())
        ):
            place = line_range(top).start - 1
            splices.append((place, place, [*text(node), "", ""]))
    for start, end, lines in sorted(splices, key=lambda splice: splice[:2], reverse=True):
        old_lines[start:end] = lines
    return "\n".join(old_lines) + "\n"


def _definitions(body: list[ast.stmt]) -> list[Definition]:
    return [node for node in body if isinstance(node, Definition)]


def _by_name(body: list[ast.stmt]) -> dict[str, Definition]:
    return {node.name: node for node in _definitions(body)}


def _members(body: list[ast.stmt]) -> set[str]:
    classes = [node for node in body if isinstance(node, ast.ClassDef)]
    methods = (f"{c.name}.{name}" for c in classes for name in _by_name(c.body))
    return {*_by_name(body), *methods, *filter(None, map(_assigned, body))}


def _imports(body: list[ast.stmt]) -> list[ast.stmt]:
    return [node for node in body if isinstance(node, ast.Import | ast.ImportFrom)]


def _has_statements(body: list[ast.stmt]) -> bool:
    return len(body) > len(_definitions(body)) + len(_imports(body))


def _assigned(node: ast.stmt) -> str:
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0])
    return ast.unparse(node.target) if isinstance(node, ast.AnnAssign) else ""
