"""Spells an edit as a person would. `(n - 0)`, `(n * 1)` and `(n + 1 - 1)` are all the one fix `n`."""

import ast

from bonsai_nb.core.edits import parse_python
from bonsai_nb.fix.search.mutations import Edit
from bonsai_nb.languages.spans import Source

_NEUTRAL = {ast.Add: 0, ast.Sub: 0, ast.Mult: 1, ast.Div: 1, ast.FloorDiv: 1, ast.Pow: 1}


def applied(text: str, edit: Edit) -> str:
    return text[: edit.start] + edit.text + text[edit.end :]


def tidied(text: str, edit: Edit) -> Edit:
    bare = _without_brackets(text, edit)
    return _without_brackets(text, _without_idle_operation(text, bare))


def _without_idle_operation(text: str, edit: Edit) -> Edit:
    new = Source(applied(text, edit))
    module = parse_python(new.text)
    edit_end = edit.start + len(edit.text)
    for node in ast.walk(module) if module else ():
        if isinstance(node, ast.BinOp) and (kept := _all_that_counts(node)):
            start, end = new.span(node)
            kept_start, kept_end = new.span(kept)
            is_inside = start <= edit.start and edit_end <= end
            if is_inside and not (kept_start <= edit.start and edit_end <= kept_end):
                old_end = end - edit_end + edit.end
                return Edit(start, old_end, f"({new.of(kept)})", edit.weight, "dropped operand")
    return edit


def _all_that_counts(node: ast.BinOp) -> ast.expr | None:
    """The one operand, if the rest changes nothing."""
    if isinstance(node.left, ast.BinOp) and _shift(node) and _shift(node) == -_shift(node.left):
        return node.left.left
    sides = [(node.left, node.right)]
    if isinstance(node.op, ast.Add | ast.Mult):
        sides.append((node.right, node.left))
    for kept, other in sides:
        if type(node.op) in _NEUTRAL and _whole_number(other) == _NEUTRAL[type(node.op)]:
            return kept
    return None


def _shift(node: ast.BinOp) -> int:
    """-2 for `x - 2`, and 0 for all but a number that is added or taken away."""
    sign = 1 if isinstance(node.op, ast.Add) else -1 if isinstance(node.op, ast.Sub) else 0
    return sign * (_whole_number(node.right) or 0)


def _whole_number(node: ast.expr) -> int | None:
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def _without_brackets(text: str, edit: Edit) -> Edit:
    """Those just around the new text, as far as the program stays the same."""
    program = _program(text, edit)
    while program:
        if edit.text.startswith("(") and edit.text.endswith(")"):
            shorter = edit._replace(text=edit.text[1:-1])
        elif text[edit.start - 1 : edit.start] + text[edit.end : edit.end + 1] == "()" and _is_atom(
            edit.text
        ):
            shorter = edit._replace(start=edit.start - 1, end=edit.end + 1)
        else:
            break
        if _program(text, shorter) != program:
            break
        edit = shorter
    return edit


def _is_atom(text: str) -> bool:
    """Around anything else, the author may have wanted brackets for the reader's sake."""
    module = parse_python(text)
    value = getattr(module.body[0], "value", None) if module and module.body else None
    return isinstance(value, ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.Constant)


def _program(text: str, edit: Edit) -> str:
    module = parse_python(applied(text, edit))
    return ast.dump(module) if module else ""
