"""Runs the user's code, then a check written in Python: each assertion or call is a test."""

from __future__ import annotations

import ast
import contextlib
import importlib
import linecache
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from bonsai_probe import report

if TYPE_CHECKING:
    Namespace = dict[str, Any]
    Step = tuple[str | None, Callable[[Namespace], None]]  # a step with no name is not a test

_PROBE = os.path.dirname(os.path.dirname(__file__))
_COROUTINE = 0x80


def execute(source: str | bytes | ast.Module, filename: str, namespace: Namespace) -> None:
    if isinstance(source, str):
        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # as in a notebook cell
    code = compile(source, filename, "exec", flags, dont_inherit=True)
    with contextlib.ExitStack() as stack:
        if "values" in report.task and isinstance(source, ast.Module) and filename != "<check>":
            from bonsai_probe import observing

            stack.enter_context(observing.assignments(report.emit, namespace, source))
        awaitable = eval(code, namespace)
        if code.co_flags & _COROUTINE:
            import asyncio

            asyncio.run(awaitable)


def show(value: object) -> None:
    """The value of a script's or a cell's last expression."""
    if value is not None:
        print(repr(value))
    if value is not None and "values" in report.task:
        from bonsai_probe import values

        report.emit("assigned", values={"_": values.summarize(value)})


def load_code(main: str | None, state: ModuleType | None, as_script: bool = False) -> Namespace:
    """Runs the file under repair, on top of the earlier cells' state if there is any."""
    if state:
        return _load_cell(main, vars(state), as_script)
    if main is None:
        return {"__name__": "check"}
    path = os.path.abspath(main)
    folder, names = os.path.dirname(path), [os.path.basename(path)[:-3]]
    while os.path.exists(os.path.join(folder, "__init__.py")) and folder != os.getcwd():
        folder, package = os.path.split(folder)
        names.insert(0, package)
    sys.path.insert(0, folder)
    if len(names) > 1 and not as_script:
        return vars(importlib.import_module(".".join(n for n in names if n != "__init__")))

    module = ModuleType("__main__" if as_script else names[-1])
    module.__file__, module.__package__ = path, ".".join(names[:-1])
    sys.modules[module.__name__] = sys.modules[".".join(names)] = module
    sys.argv[:] = [main]
    with open(path, "rb") as stream:
        tree = ast.parse(stream.read(), path)
    if as_script and tree.body and isinstance(tree.body[-1], ast.Expr):
        vars(module)["__bonsai_show__"] = show
        tree.body[-1].value = wrapped("__bonsai_show__", tree.body[-1].value)
    execute(tree, path, vars(module))
    return vars(module)


def _load_cell(main: str | None, namespace: Namespace, as_script: bool) -> Namespace:
    from bonsai_probe import notebook, steps

    if report.task.get("earlier_values"):
        from bonsai_probe import values

        report.emit("assigned", values=values.assigned(namespace, {}, ast.parse("")))
    if main:
        steps.before_the_cell(main, namespace)
        notebook.run(main, namespace, prints_value=as_script)
    return namespace


def run_script(name: str, main: str, state: ModuleType | None) -> None:
    def script() -> None:
        try:
            load_code(main, state, as_script=True)
        except SystemExit as exit:
            if exit.code:
                raise

    report.plan([name])
    attempt(name, script)


def run_check(source: str, main: str | None, state: ModuleType | None) -> None:
    linecache.cache["<check>"] = (len(source), None, source.splitlines(True), "<check>")
    steps: list[Step] = []
    for name, step in (_examples if source.startswith(">>>") else _statements)(source):
        taken = sum(1 for other, _ in steps if other and other.partition("  #")[0] == name)
        steps.append((f"{name}  #{taken + 1}" if taken else name, step))
    report.plan([name for name, _ in steps if name])

    loaded: list[Namespace] = []
    blocker = attempt(None, lambda: loaded.append(load_code(main, state)))
    for name, step in steps:
        if blocker and name:
            report.outcome(name, "failed", blocker)
        elif not blocker:
            failure = attempt(name, partial(step, loaded[0]))
            blocker = "" if name else failure
    if blocker and not steps[-1][0]:
        report.outcome("the rest of the check", "failed", blocker)
    elif not steps[-1][0]:
        report.outcome("the rest of the check", "passed")


def attempt(name: str | None, step: Callable[[], None]) -> str:
    """Runs a step, reports it if it is a test, and returns its traceback if it raises."""
    if name:
        report.start(name)
    try:
        step()
        failure = ""
    except BaseException as error:
        report.raised(name or "", "call", error)
        failure = describe(error)
    report.stop()
    if name:
        report.outcome(name, "failed" if failure else "passed", failure)
    print(failure, end="", file=sys.stderr)
    return failure


def describe(error: BaseException) -> str:
    summary = traceback.TracebackException.from_exception(error)
    ours = (_PROBE, ast.__file__, "<frozen importlib")
    summary.stack[:] = [frame for frame in summary.stack if not frame.filename.startswith(ours)]
    return "".join(summary.format())


def _statements(source: str) -> Iterator[Step]:
    body: list[ast.stmt] = []
    for statement in ast.parse(source).body:  # the check is the main program, whatever its name
        is_main = isinstance(statement, ast.If) and "'__main__'" in ast.dump(statement.test)
        body += statement.body if isinstance(statement, ast.If) and is_main else [statement]
    for statement in body:
        is_definition = isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef))
        is_test = not is_definition and any(map(_tests_something, ast.walk(statement)))
        name = " ".join((ast.get_source_segment(source, statement) or "").split())[:120]
        yield (name if is_test else None), partial(_run_statement, statement)


def _tests_something(node: ast.AST) -> bool:
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, (ast.Call, ast.Await))
    return is_call or isinstance(node, (ast.Assert, ast.Raise))


def _run_statement(statement: ast.stmt, namespace: Namespace) -> None:
    """A failed comparison says which values it saw, which is what a model needs most."""
    sides: list[object] = []

    def keep(value: object) -> object:
        sides[:] = [*sides[-1:], value]
        return value

    def explain(_: None) -> str:
        return f"left is {sides[0]!r:.300}, right is {sides[1]!r:.300}"

    namespace.update(__bonsai_keep__=keep, __bonsai_explain__=explain)
    for node in ast.walk(statement):
        if isinstance(node, ast.Assert) and isinstance(node.test, ast.Compare) and not node.msg:
            node.test.left = wrapped("__bonsai_keep__", node.test.left)
            node.test.comparators = [wrapped("__bonsai_keep__", c) for c in node.test.comparators]
            node.msg = wrapped("__bonsai_explain__", ast.copy_location(ast.Constant(None), node))
    execute(ast.Module([statement], []), "<check>", namespace)


def wrapped(function: str, argument: ast.expr) -> ast.expr:
    name = ast.copy_location(ast.Name(function, ast.Load()), argument)
    return ast.copy_location(ast.Call(name, [argument], []), argument)


def _examples(source: str) -> Iterator[Step]:
    """A pasted `>>>` session: each example must print what it printed then."""
    import doctest

    def run(example: doctest.Example, namespace: Namespace) -> None:
        test, complaint = doctest.DocTest([example], {}, "check", None, 0, None), [""]
        test.globs = namespace
        runner = doctest.DocTestRunner(verbose=False)
        if runner.run(test, out=complaint.append, clear_globs=False).failed:
            raise AssertionError(
                " ".join("".join(complaint).partition("Failed example:")[2].split())
            )

    for example in doctest.DocTestParser().get_examples(source):
        yield " ".join(example.source.split())[:120], partial(run, example)
