"""In a Python script that checks itself, which statements are the check and not the code."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BODIES = ("body", "orelse", "finalbody", "handlers", "cases")


class _Step(NamedTuple):
    statement: ast.stmt
    way: tuple[str, ...]  # the blocks that lead to it, by their headings
    headings: tuple[ast.AST, ...]
    function: str


def is_assertion(node: ast.AST) -> bool:
    if isinstance(node, ast.Raise) and node.exc:
        return bool(re.match(r"SystemExit\((?!0?\))|AssertionError", ast.unparse(node.exc)))
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        is_check = r"([\w.]+\.)?(assert\w*\(|expect\(|fail\(|_?exit\((?!0?\)))"
        return bool(re.match(is_check, ast.unparse(node.value)))
    return isinstance(node, ast.Assert)


def looks_like_script(module: ast.Module) -> bool:
    outer = (s for s in module.body if not isinstance(s, (*_FUNCTIONS, ast.ClassDef)))
    return any(
        re.match(r"if __name__|\w+\(", ast.unparse(statement))
        or any(map(is_assertion, ast.walk(statement)))
        for statement in outer
    )


def checking_code(module: ast.Module) -> Iterator[tuple[str, set[int]]]:
    """The meaning and the lines of each assertion, the way to it, and what only it reads."""
    steps = list(_steps(module, (), (), ""))
    checking = [step for step in steps if is_assertion(step.statement)]
    # In `sys.exit(main())`, what main returns is the verdict.
    exits = _calls([s.statement for s in checking if "xit(" in ast.unparse(s.statement)])
    checking += [s for s in steps if s.function in exits and isinstance(s.statement, ast.Return)]
    while more := _serving(checking, steps):
        checking += more
    giving = {
        s.function for s in steps if isinstance(s.statement, ast.Return) and s.statement.value
    } - exits
    for statement, way, headings, function in checking:
        # A new way out before it would skip it, though a function that gives a value may need one.
        earlier = (
            s for s in steps if s.function == function and s.statement.lineno < statement.lineno
        )
        leaves = sum(
            isinstance(s.statement, ast.Return | ast.Continue | ast.Break) for s in earlier
        )
        parts = (part for node in (statement, *headings) for part in ast.walk(node))
        lines = {part.lineno for part in parts if isinstance(part, ast.expr | ast.stmt)}
        yield f"{way} {leaves * (function not in giving)} {ast.dump(statement)}", lines


def _serving(checking: list[_Step], steps: list[_Step]) -> list[_Step]:
    """Steps that call a function that checks, or only make a value for the check to look at."""
    watched = {node for step in checking for node in (step.statement, *step.headings)}
    rest = {node for step in steps for node in (step.statement, *step.headings)} - watched
    code = [node for node in rest if not (isinstance(node, ast.Expr) and "print" in _calls([node]))]
    updated = {getattr(node.target, "id", "") for node in code if isinstance(node, ast.AugAssign)}
    only_watched = _reads(watched) - _reads(code) - updated
    checkers = {step.function for step in checking}

    def serves(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Expr):
            return bool(_calls([statement]) & checkers)
        if not isinstance(statement, ast.Assign):
            return False
        value = statement.value
        called = getattr(getattr(value, "func", None), "id", "print")
        is_given = not _reads([value]) or not hasattr(builtins, called)  # a literal, or a trial
        return is_given and getattr(statement.targets[0], "id", "") in only_watched

    return [step for step in steps if step.statement not in watched and serves(step.statement)]


def _steps(
    node: ast.AST, way: tuple[str, ...], headings: tuple[ast.AST, ...], function: str
) -> Iterator[_Step]:
    for field in _BODIES:
        for child in getattr(node, field, []):
            if not any(hasattr(child, name) for name in _BODIES):
                yield _Step(child, (*way, field), headings, function)
            elif isinstance(child, (*_FUNCTIONS, ast.ClassDef)):
                yield from _steps(child, (*way, child.name), (), child.name)
            else:
                heading = [
                    c for c in ast.iter_child_nodes(child) if isinstance(c, ast.expr | ast.withitem)
                ]
                mark = f"{field} {type(child).__name__} {list(map(ast.dump, heading))}"
                yield from _steps(child, (*way, mark), (*headings, *heading), function)


def _reads(nodes: Iterable[ast.AST]) -> set[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    return {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Load)}


def _calls(nodes: Iterable[ast.AST]) -> set[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    return {p.func.id for p in parts if isinstance(p, ast.Call) and isinstance(p.func, ast.Name)}
