"""The tests in a file, and that file cut down to the tests that a change is about."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from bonsai_nb.core.edits import parse_python
from bonsai_nb.languages.spans import Function, Source, line_range
from bonsai_nb.languages.table import grammar_of, parse


class Test(NamedTuple):
    rows: range  # from 0
    text: str


def without_old_tests(path: str, old: str, new: str) -> str:
    """All of it, if no test is new: then it is their data or their helpers that changed."""
    known = {test.text for test in tests_in(path, old)}
    tests = list(tests_in(path, new))
    if all(test.text in known for test in tests):
        return new
    gone = {row for test in tests if test.text in known for row in test.rows}
    gone -= {row for test in tests if test.text not in known for row in test.rows}
    lines: list[str | None] = list(Source(new).lines)
    for row in gone:
        lines[row] = None
    module = parse_python(new) if path.endswith(".py") else None
    for node in ast.walk(module) if module else ():
        if isinstance(node, ast.ClassDef) and all(s.lineno - 1 in gone for s in node.body):
            lines[node.body[0].lineno - 1] = " " * node.body[0].col_offset + "pass"
    text = "\n".join(line for line in lines if line is not None)
    return re.sub(r"\n{4,}(?= *(@|def |class ))", "\n\n\n", text).rstrip("\n") + "\n"


def tests_in(path: str, text: str) -> Iterator[Test]:
    if path.endswith(".py"):
        module = parse_python(text)
        for owner in [module, *module.body] if module else ():
            for node in owner.body if isinstance(owner, ast.Module | ast.ClassDef) else ():
                if isinstance(node, Function) and node.name.startswith("test"):
                    rows = line_range(node)
                    name = getattr(owner, "name", "")
                    yield Test(range(rows.start - 1, rows.stop - 1), name + ast.dump(node))
    elif grammar_of(path):
        lines = text.encode().split(b"\n")
        pending = [parse(grammar_of(path), text.encode())]
        for each in pending:
            code = (each.text or b"").decode()
            if each.type == "expression_statement" and re.match(r"(t\.)?(test|it)\b", code):
                first, last = each.start_point[0], each.end_point[0]
                if b"\n".join(lines[first : last + 1]).decode().strip() == code:
                    yield Test(range(first, last + 1), code)
            else:
                pending += each.named_children
