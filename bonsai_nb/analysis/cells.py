"""Which earlier notebook cells a cell depends on."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from bonsai_nb.analysis.syntax import Definition, Function, Source
from bonsai_nb.core.edits import parse_python

# These change what later cells do without binding a name that they read.
_GLOBAL_EFFECT = re.compile(r"sys\.path\b|\.(manual_)?seed\(|set_option\(|import \*")


@dataclass
class _Uses:
    reads: set[str] = field(default_factory=set)  # before the cell binds them
    binds: set[str] = field(default_factory=set)  # for certain, so earlier values do not matter
    changes: set[str] = field(default_factory=set)  # perhaps, or in place
    deferred: set[str] = field(
        default_factory=set
    )  # read by its functions, whenever they are called


def needed_cells(cell: str, earlier: Mapping[int, str]) -> list[int]:
    """A backward slice of the cells that ran, by execution count. In doubt, a cell is in."""
    effects: dict[str, set[str]] = {}  # the globals that calling each function may change
    aliases: dict[str, set[str]] = {}
    uses = {count: _uses(source, effects, aliases) for count, source in sorted(earlier.items())}
    own = _uses(cell, effects, aliases)
    late = own.deferred - own.binds
    while True:
        wanted, kept = own.reads | late, []
        for count in sorted(uses, reverse=True):
            used = uses[count]
            if wanted & (used.binds | used.changes) or _GLOBAL_EFFECT.search(earlier[count]):
                kept.append(count)
                wanted = (wanted - used.binds) | used.reads
        # A function may read a global that a cell after its own defines.
        more = late.union(*(uses[count].deferred for count in kept))
        if more == late:
            return kept[::-1]
        late = more


def _uses(source: str, effects: dict[str, set[str]], aliases: dict[str, set[str]]) -> _Uses:
    uses = _Uses()
    for statement in (parse_python(source) or ast.Module([], [])).body:
        nodes = list(_run_now(statement))
        reads = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
        changes = set(_changed(nodes))
        changes |= {name for read in reads for name in effects.get(read, ())}
        changes |= {other for name in changes for other in aliases.get(name, ())}
        bound = {name for node in nodes for name in _bound(node)}
        uses.reads |= (reads | changes) - uses.binds
        is_certain = isinstance(statement, ast.Assign | ast.Import | ast.ImportFrom | Definition)
        (uses.binds if is_certain else uses.changes).update(bound)
        uses.changes |= changes
        for function in (n for n in nodes if isinstance(n, Function | ast.Lambda)):
            inner = list(ast.walk(function))
            shared = {name for n in inner if isinstance(n, ast.Global) for name in n.names}
            local = {name for node in inner[1:] for name in _bound(node)} - shared
            uses.deferred |= {n.id for n in inner if isinstance(n, ast.Name)} - local
            if isinstance(statement, Definition):
                effects.setdefault(statement.name, set()).update(
                    shared | set(_changed(inner)) - local
                )
        if isinstance(statement, ast.Assign) and (origin := _base(statement.value)):
            aliases.update({name: {origin, *aliases.get(origin, ())} for name in bound})
    return uses


def _run_now(node: ast.AST) -> Iterator[ast.AST]:
    """A statement's nodes, without the bodies of the functions that it defines."""
    yield node
    if isinstance(node, Function | ast.Lambda):
        defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        children: list[ast.AST] = [*getattr(node, "decorator_list", []), *defaults]
    else:
        children = list(ast.iter_child_nodes(node))
    for child in children:
        yield from _run_now(child)


def _bound(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(ctx=ast.Store() | ast.Del()):
            return [node.id]
        case ast.arg():
            return [node.arg]
        case ast.alias() if node.asname or "." not in node.name:
            return [node.asname or node.name]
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
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            targets = [node.func]
        elif isinstance(node, ast.alias) and "." in node.name:
            yield node.name.partition(".")[0]
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            if _base(node.value.func) not in ("print", "display", "len", "type"):
                targets += node.value.args  # a call whose result is dropped is there for its effect
        yield from filter(None, map(_base, targets))


def _base(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def without(source: str, unwanted: re.Pattern[str]) -> str:
    """The cell less the top-level statements that the pattern finds."""
    spans = Source(source)
    for statement in reversed((parse_python(source) or ast.Module([], [])).body):
        if not isinstance(statement, Definition) and unwanted.search(ast.unparse(statement)):
            start, end = spans.span(statement)
            source = f"{source[:start]}pass{source[end:]}"
    return source
