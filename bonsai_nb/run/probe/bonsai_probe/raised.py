"""Describes a raised exception: where, the failing expression, its operands and the locals.

Nothing that the user wrote runs again. An operand is looked up or worked out from plain data, or
else it is left out.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import dis
import inspect
import itertools
import linecache
import sys
import warnings
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, ModuleType, TracebackType
from typing import Any

from bonsai_probe import values

_FRAMES = 20  # the innermost, after the one where the run came in
_OPERANDS = 8
_LOCALS = 20
_MESSAGE = 1000
_SCALARS = (type(None), bool, int, float, complex, str, bytes, slice, range)
_PURE_FUNCTIONS = (len, int, float, str, abs, round, range, min, max, sum, sorted, list, tuple)
# Of plain data, arrays and tables. None of these changes anything, unless told `inplace` or `out`.
_PURE_METHODS = frozenset(
    """all any array asarray astype copy count drop dropna fillna flatten get groupby head isin isna
    keys lower max mean median min notna ones ravel reset_index reshape round set_index sort_values
    split std strip sum tail to_numpy tolist transpose unique upper value_counts zeros""".split()  # noqa: SIM905
)


class _Unknown(Exception):
    """Only running the user's code would tell."""


def describe(error: BaseException, path_of: Callable[[str], str | None]) -> dict[str, Any]:
    """The fields of the host's `Raised`. `path_of` names a file if it is the user's own."""
    own = own_frames(error, path_of)
    described: dict[str, Any] = {
        "type": type(error).__name__,
        "message": message_of(error),
        "frames": [_frame(trace, path_of) for trace in [*own[:1], *own[1:][-_FRAMES:]]],
    }
    if isinstance(error, SyntaxError) and (path := path_of(error.filename or "<none>")):
        code = (error.text or "").strip()[:200]
        described["frames"].append({"path": path, "line": error.lineno or 1, "code": code})
    elif own:
        with contextlib.suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            described.update(_state(own[-1]))
    return described


def message_of(error: BaseException) -> str:
    try:
        return str(error)[:_MESSAGE]
    except Exception:
        return ""


def traces(error: BaseException) -> Iterator[TracebackType]:
    trace = error.__traceback__
    while trace:
        yield trace
        trace = trace.tb_next


def own_frames(error: BaseException, path_of: Callable[[str], str | None]) -> list[TracebackType]:
    return [trace for trace in traces(error) if path_of(trace.tb_frame.f_code.co_filename)]


def source_of(frame: FrameType) -> str:
    return "".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals))


def failing_node(trace: TracebackType, source: str, tree: ast.Module) -> ast.AST | None:
    """The expression of `tree` that raised, or else its statement."""
    code = trace.tb_frame.f_code
    if sys.version_info >= (3, 11):
        line, end_line, column, end_column = next(
            itertools.islice(code.co_positions(), trace.tb_lasti // 2, None)
        )
        ending_there = [n for n in _nodes(tree) if _span(n)[2:] == (end_line, end_column)]
        exact = [node for node in ending_there if _span(node)[:2] == (line, column)]
        # In a chain over several lines, a method's position starts at its name.
        around = [node for node in ending_there if _span(node)[:2] <= (line or 0, column or 0)]
        found = next(reversed(exact or around), None)
    else:
        found = _by_instruction(trace, source, tree)
    statements = [
        node
        for node in _nodes(tree)
        if isinstance(node, ast.stmt) and node.lineno <= trace.tb_lineno <= _span(node)[2]
    ]
    return found or (statements[-1] if statements else None)


def operands(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        receiver = node.func.value if isinstance(node.func, ast.Attribute) else node.func
        return [receiver, *node.args, *(keyword.value for keyword in node.keywords)]
    if isinstance(node, ast.Assert):
        return operands(node.test) or [node.test]
    if isinstance(node, ast.Subscript):
        return [node.value, index_of(node)]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def index_of(node: ast.Subscript) -> Any:
    return node.slice.value if type(node.slice).__name__ == "Index" else node.slice  # type: ignore[attr-defined]


def _nodes(tree: ast.AST) -> list[ast.AST]:
    """Outermost first."""
    return [node for node in ast.walk(tree) if isinstance(node, (ast.expr, ast.stmt))]


def _span(node: Any) -> tuple[int, int, int, int]:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def _by_instruction(trace: TracebackType, source: str, tree: ast.Module) -> ast.AST | None:
    """Before 3.11 code knows only lines, so it is compiled again with a line for every node."""
    code, nodes, numbered = trace.tb_frame.f_code, _nodes(tree), ast.parse(source)
    for number, node in enumerate(_nodes(numbered), 1):
        node.lineno = node.end_lineno = number  # type: ignore[attr-defined]
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    again = compile(numbered, "<numbered>", "exec", flags, dont_inherit=True)
    *earlier, (failing, _) = [p for p in _instructions(code) if p[0].offset <= trace.tb_lasti]

    def is_alike(other: dis.Instruction) -> bool:
        is_jump = other.opcode in dis.hasjabs or other.opcode in dis.hasjrel
        return other.opname == failing.opname and (is_jump or other.argval == failing.argval)

    statement = [
        node
        for node in nodes
        if isinstance(node, ast.stmt) and node.lineno <= trace.tb_lineno <= _span(node)[2]
    ][-1]
    lines = range(statement.lineno, _span(statement)[2] + 1)
    place = sum(is_alike(other) and line in lines for other, line in earlier)
    for twin in _codes(again):
        alike = [nodes[number - 1] for other, number in _instructions(twin) if is_alike(other)]
        alike = [node for node in alike if _span(node)[0] in lines]
        if twin.co_name == code.co_name and place < len(alike):
            return alike[place]
    return None


def _instructions(code: CodeType) -> Iterator[tuple[dis.Instruction, int]]:
    starts, line = dict(dis.findlinestarts(code)), code.co_firstlineno
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset) or line
        yield instruction, line


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _frame(trace: TracebackType, path_of: Callable[[str], str | None]) -> dict[str, Any]:
    code = trace.tb_frame.f_code
    return {
        "path": path_of(code.co_filename),
        "line": trace.tb_lineno or 0,
        "function": code.co_name,
        "code": linecache.getline(code.co_filename, trace.tb_lineno or 0).strip()[:200],
    }


def _state(trace: TracebackType) -> Iterator[tuple[str, Any]]:
    frame = trace.tb_frame
    source = source_of(frame)
    tree = ast.parse(source)
    node = failing_node(trace, source, tree)
    scope = {**vars(builtins), **frame.f_globals, **frame.f_locals}
    # At the top level every variable is a local, so only those that this file names are given.
    named = {name.id for name in ast.walk(tree) if isinstance(name, ast.Name)}
    near = [name.id for name in ast.walk(node or tree) if isinstance(name, ast.Name)]
    names = dict.fromkeys([*near, *(name for name in frame.f_locals if name in named)])
    names = {name: None for name in names if name in frame.f_locals or name in frame.f_globals}
    data = [name for name in names if not values.is_definition(scope[name])][:_LOCALS]
    yield "locals", {name: values.summarize(scope[name], with_digest=False) for name in data}
    yield "versions", _versions(trace, [scope[name] for name in names])
    if node is None:
        return
    yield "expression", (ast.get_source_segment(source, node) or "").partition(":\n")[0][:300]
    found = {}
    for operand in operands(node)[:_OPERANDS]:
        with contextlib.suppress(Exception):
            value = _peek(operand, scope)
            if not values.is_definition(value) and not isinstance(operand, ast.Constant):
                spelt = (ast.get_source_segment(source, operand) or "")[:200]
                found[spelt] = values.summarize(value, with_digest=False)
    yield "operands", found


def _versions(trace: TracebackType | None, held: list[Any]) -> dict[str, str]:
    """Of Python, and of the packages that the failure went through or whose values it is about."""
    names = [v.__name__ if type(v) is ModuleType else values.type_name(type(v)) for v in held]
    while trace:
        names.append(str(trace.tb_frame.f_globals.get("__name__")))
        trace = trace.tb_next
    versions = {"python": sys.version.split()[0]}
    for package in sorted({name.partition(".")[0] for name in names}):
        version = values.fields(sys.modules.get(package)).get("__version__")
        if type(version) is str:
            versions[package] = version[:40]
    return versions


def _is_data(value: Any, depth: int = 3) -> bool:
    """Whether operators and methods on it run none of the user's code."""
    if type(value) in (list, tuple, set, frozenset, dict):
        items = itertools.chain(value, value.values() if type(value) is dict else ())
        return depth > 0 and all(_is_data(item, depth - 1) for item in items)
    package = values.type_name(type(value)).partition(".")[0]
    is_iterator = hasattr(type(value), "__next__")
    return type(value) in _SCALARS or (package in ("numpy", "pandas", "polars") and not is_iterator)


def _peek(node: Any, scope: dict[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        return scope[node.id]
    if isinstance(node, ast.Attribute):
        owner = _peek(node.value, scope)
        if _is_data(owner):
            return getattr(owner, node.attr)
        own = values.fields(owner)
        found = own[node.attr] if node.attr in own else inspect.getattr_static(owner, node.attr)
        if node.attr not in own and hasattr(type(found), "__get__"):
            raise _Unknown
        return found
    if isinstance(node, ast.Subscript):
        owner, key = _peek(node.value, scope), _peek(index_of(node), scope)
        if (type(owner) in (list, tuple, dict) or _is_data(owner)) and _is_data(key):
            return owner[key]
        raise _Unknown
    if isinstance(node, ast.Call):
        function = _peek(node.func, scope)
        arguments = [_peek(argument, scope) for argument in node.args]
        keywords = {str(keyword.arg): _peek(keyword.value, scope) for keyword in node.keywords}
        is_pure = any(function is pure for pure in _PURE_FUNCTIONS)
        if isinstance(node.func, ast.Attribute) and node.func.attr in _PURE_METHODS:
            owner = _peek(node.func.value, scope)
            is_pure = _is_data(owner) or owner is sys.modules.get("numpy")
        if (
            is_pure
            and _is_data([arguments, keywords], 5)
            and not {"inplace", "out"} & set(keywords)
        ):
            return function(*arguments, **keywords)
        raise _Unknown
    if isinstance(node, ast.Slice):
        return slice(*(part and _peek(part, scope) for part in (node.lower, node.upper, node.step)))
    if isinstance(node, (ast.List, ast.Tuple)):
        items = [_peek(item, scope) for item in node.elts]
        return items if isinstance(node, ast.List) else tuple(items)
    if not isinstance(node, (ast.Constant, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Dict)):
        raise _Unknown
    if not all(_is_data(_peek(operand, scope)) for operand in operands(node)):
        raise _Unknown
    return eval(compile(ast.Expression(node), "<operand>", "eval"), dict(scope))
