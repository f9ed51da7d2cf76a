"""Writes the user's answers as a file of tests, in the style of those that the project has."""

import ast
import builtins
import posixpath
import textwrap
from collections.abc import Sequence
from itertools import count

from bonsai_nb.core.behaviour import Answer
from bonsai_nb.core.check import Check
from bonsai_nb.core.edits import rewrite, text_of
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.snapshot import Changes, Snapshot
from bonsai_nb.fix.reproducing import example_test


def as_changes(files: Snapshot, answers: Sequence[Answer], check: Check) -> Changes:
    if not all(answer.call.path.endswith(".py") for answer in answers):
        raise InputError("Only answers about Python code can be saved as tests.")
    example = example_test(files, ".py", posixpath.dirname(answers[0].call.path))
    has_cases = "TestCase" in text_of(example, files[example]) if example else False
    is_unittest = has_cases or "unittest" in check.argv
    names = (f"test_bonsai_answers{f'_{n}' if n > 1 else ''}.py" for n in count(1))
    paths = (posixpath.join(posixpath.dirname(example or ""), name) for name in names)
    path = next(path for path in paths if path not in files)
    return {path: rewrite(files, path, _source(files, answers, is_unittest))}


def as_statement(answer: Answer, is_unittest: bool = False) -> str:
    call, expected = answer.call.source, answer.expected
    if answer.kind == "raises":
        context = "self.assertRaises" if is_unittest else "pytest.raises"
        return f"with {context}({expected}):\n    {call}"
    before = ""
    if answer.kind == "prints":
        before = f"with contextlib.redirect_stdout(io.StringIO()) as printed:\n    {call}\n"
        call = "printed.getvalue()"
    if expected == "nan":
        return f"assert math.isnan({call})"
    if _is_inexact(expected):
        is_near = f"assert {call} == pytest.approx({expected})"
        return f"self.assertAlmostEqual({call}, {expected})" if is_unittest else is_near
    if is_unittest:
        return f"{before}self.assertEqual({call}, {expected})"
    return f"{before}assert {call} == {expected}"


def _is_inexact(source: str) -> bool:
    """A float such as 0.30000000000000004, whose last digits are an accident."""
    try:
        return len(source) > 12 and isinstance(ast.literal_eval(source), float)
    except (ValueError, SyntaxError):
        return False


def _source(files: Snapshot, answers: Sequence[Answer], is_unittest: bool) -> str:
    imports: dict[str, set[str]] = {}
    modules = {"unittest"} if is_unittest else set()
    tests = []
    for number, answer in enumerate(answers, 1):
        statement = as_statement(answer, is_unittest)
        for name in _free_names(statement) - {"self"}:
            if name in ("pytest", "contextlib", "io", "math"):
                modules.add(name)
            else:
                home = "math" if name in ("nan", "inf") else _module(files, answer.call.path)
                imports.setdefault(home, set()).add(name)
        header = f"def test_answer_{number}({'self' if is_unittest else ''}):"
        tests.append(f"{header}\n{textwrap.indent(statement, '    ')}\n")
    head = [
        "\n".join(f"import {module}" for module in sorted(modules)),
        "\n".join(f"from {m} import {', '.join(sorted(n))}" for m, n in sorted(imports.items())),
    ]
    body = "\n\n".join(tests)
    if is_unittest:
        body = "class AnswersTest(unittest.TestCase):\n" + textwrap.indent("\n".join(tests), "    ")
    return "\n\n".join(filter(None, head)) + f"\n\n\n{body}"


def _free_names(statement: str) -> set[str]:
    nodes = list(ast.walk(ast.parse(statement)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    return {name.id for name in names} - bound - set(vars(builtins))


def _module(files: Snapshot, path: str) -> str:
    *folders, name = path.removesuffix(".py").split("/")
    parts = [] if name == "__init__" else [name]
    while folders and "/".join([*folders, "__init__.py"]) in files:
        parts.insert(0, folders.pop())
    is_a_namespace = folders and folders[0] not in ("src", "lib")
    return ".".join([*folders, *parts] if is_a_namespace else parts)
