"""How values flow between cells, as far as their source tells.

This only chooses what to run again and which outputs can speak for a line. A cell's state never
comes from it.
"""

import ast
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from bonsai_nb.core.edits import parse_python
from bonsai_nb.languages.spans import Definition, Function

Key = TypeVar("Key")

_ONLY_LOOK = ("print", "display", "len", "type")


@dataclass(frozen=True)
class CellStatement(Generic[Key]):
    cell: Key
    node: ast.stmt
    reads: set[str]  # also through the functions that it calls
    binds: set[str]  # for certain, so that earlier values do not matter
    changes: set[str]  # perhaps, or in place

    @property
    def lines(self) -> range:
        first = min(node.lineno for node in [self.node, *getattr(self.node, "decorator_list", [])])
        return range(first, (self.node.end_lineno or first) + 1)


def statements(cells: Mapping[Key, str]) -> list[CellStatement[Key]]:
    """The top-level statements of cells that run in this order."""
    found = []
    modules: set[str] = set()
    late_reads: dict[str, set[str]] = {}  # the globals that using each name may read
    late_changes: dict[str, set[str]] = {}  # and that calling it may change
    for cell, source in cells.items():
        for node in (parse_python(source) or ast.Module([], [])).body:
            now = list(_run_now(node))
            named = {n.id for n in now if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
            reads = _closure(named, late_reads)
            changes = set(_changed(now)).union(*(late_changes.get(name, ()) for name in reads))
            changes -= modules
            bound = {
                name for inner in now for name in _bound(inner) if not isinstance(inner, ast.arg)
            }
            bound = {node.name} if isinstance(node, Definition) else bound
            is_certain = isinstance(node, ast.Assign | ast.Import | ast.ImportFrom | Definition)
            binds = bound if is_certain else set()
            found.append(CellStatement(cell, node, reads | changes, binds, changes | bound - binds))

            modules = modules | bound if isinstance(node, ast.Import) else modules - bound
            inner_reads, inner_changes = _in_functions(now)
            is_definition = isinstance(node, Definition)
            for name in bound:
                # An instance's methods read what its class's do.
                inherited = (late_reads.get(other, ()) for other in named)
                late_reads[name] = inner_reads.union(*inherited)
                late_changes[name] = inner_changes if is_definition else set()
    return found


def leading_to(ends: Collection[int], flow: list[CellStatement[Key]]) -> list[CellStatement[Key]]:
    """The statements at these places in `flow`, and those whose values they may use."""
    wanted: set[str] = set()
    kept = []
    for place in reversed(range(max(ends, default=-1) + 1)):
        statement = flow[place]
        if place in ends or wanted & (statement.binds | statement.changes):
            kept.append(statement)
            wanted = (wanted - statement.binds) | statement.reads
    return kept[::-1]


def following_from(
    starts: Collection[int], flow: list[CellStatement[Key]]
) -> list[CellStatement[Key]]:
    """The statements at these places in `flow`, and those that may use their values."""
    touched: set[str] = set()
    kept = []
    for place, statement in enumerate(flow):
        if place in starts or touched & statement.reads:
            kept.append(statement)
            touched |= statement.binds | statement.changes
        else:
            touched -= statement.binds
    return kept


def inputs(flow: list[CellStatement[Key]]) -> set[str]:
    """The names whose earlier values these statements may use."""
    found: set[str] = set()
    own: set[str] = set()
    for statement in flow:
        loops = (n for n in _run_now(statement.node) if isinstance(n, ast.For | ast.comprehension))
        targets = {name for loop in loops for n in ast.walk(loop.target) for name in _bound(n)}
        found |= statement.reads - own - targets
        own |= statement.binds
    return found


def set_by(flow: list[CellStatement[Key]]) -> set[str]:
    return {name for statement in flow for name in statement.binds | statement.changes}


def imports(node: ast.AST) -> Iterator[str]:
    """The dotted names that may be modules which this code loads, packages included."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.Import | ast.ImportFrom):
            package = getattr(inner, "module", None) or ""
            for alias in inner.names:
                parts = f"{package}.{alias.name}".strip(".").split(".")
                yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))


def _closure(names: set[str], more: Mapping[str, set[str]]) -> set[str]:
    found, pending = set(names), list(names)
    for name in pending:
        pending += more.get(name, set()) - found
        found |= more.get(name, set())
    return found


def _in_functions(nodes: list[ast.AST]) -> tuple[set[str], set[str]]:
    """The globals that the functions among `nodes` read and change when they are called."""
    reads: set[str] = set()
    changes: set[str] = set()
    for function in (node for node in nodes if isinstance(node, Function | ast.Lambda)):
        inner = list(ast.walk(function))
        shared = {name for node in inner if isinstance(node, ast.Global) for name in node.names}
        local = {name for node in inner[1:] for name in _bound(node)} - shared
        reads |= {node.id for node in inner if isinstance(node, ast.Name)} - local
        changes |= shared | set(_changed(inner)) - local
    return reads, changes


def _run_now(node: ast.AST) -> Iterator[ast.AST]:
    """A statement's nodes, without the bodies of the functions that it defines."""
    pending = [node]
    for node in pending:
        yield node
        if isinstance(node, Function):
            defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
            pending += [*node.decorator_list, *defaults]
        else:
            pending += ast.iter_child_nodes(node)


def _bound(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(ctx=ast.Store() | ast.Del()):
            return [node.id]
        case ast.arg():
            return [node.arg]
        case ast.alias():
            return [node.asname or node.name.partition(".")[0]]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return [node.name]
    return []


def _changed(nodes: list[ast.AST]) -> Iterator[str]:
    """Names whose objects may be changed in place."""
    for node in nodes:
        targets: list[ast.expr] = []
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            targets = [node]
        elif isinstance(node, ast.AugAssign):
            targets = [node.target]
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            # A call whose result is dropped is there for its effect.
            if isinstance(call.func, ast.Attribute):
                targets = [call.func]
            elif _base(call.func) not in _ONLY_LOOK:
                targets = call.args
        yield from filter(None, map(_base, targets))


def _base(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None
