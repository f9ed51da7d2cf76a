"""Whether a line of a Python test depends on the project's code, or would fail whatever that did."""

import ast
import builtins
import re
from collections.abc import Collection

from bonsai_nb.analysis.syntax import Definition, Function, line_range
from bonsai_nb.core.edits import parse_python

_INERT_FIXTURES = {"self", "cls", "tmp_path", "tmpdir", "monkeypatch", "request"}
_INERT = {"pytest", *dir(builtins)}
_BLOCKS = (ast.If, ast.For, ast.While, ast.With, ast.AsyncWith, ast.AsyncFor, ast.Try, ast.Match)


def python_depends(text: str, line: int, modules: Collection[str]) -> bool:
    """By data, through names, or by control, through the blocks around the line."""
    module = parse_python(text)
    if module is None:
        return False
    tainted = _tainted(module, modules)
    around = [n for n in ast.walk(module) if isinstance(n, ast.stmt) and line in line_range(n)]
    if not around:
        return False
    blocks = [block for block in around if isinstance(block, _BLOCKS)]
    is_certain = {s for block in blocks for s in getattr(block, "finalbody", [])}.intersection(
        around
    )
    conditions = [part for block in blocks for part in _guards(block) if not is_certain]
    functions = [node for node in around if isinstance(node, Function)]
    # An earlier `if ok: return` decides whether the line is reached, too.
    for earlier in ast.walk(functions[-1]) if functions else ():
        if isinstance(earlier, _BLOCKS) and earlier.lineno < line:
            if any(isinstance(node, ast.Return) for node in ast.walk(earlier)):
                conditions += _guards(earlier)
    return any(_names(node) & tainted for node in [*_examined(around[-1]), *conditions])


def _examined(statement: ast.stmt) -> list[ast.AST]:
    """What decides whether a statement fails. Its message does not."""
    if re.match(
        r"raise |[\w.]*fail\(|assert (False|0|None)\b(?! or|.* in )", ast.unparse(statement)
    ):
        return []
    return [statement.test if isinstance(statement, ast.Assert) else statement]


def _guards(block: ast.stmt) -> list[ast.AST]:
    if isinstance(block, ast.Try):
        return list(block.body)
    fields = (getattr(block, name, None) for name in ("test", "iter", "subject"))
    return [*filter(None, fields), *getattr(block, "items", [])]


def _tainted(module: ast.Module, modules: Collection[str]) -> set[str]:
    tainted: set[str] = set()
    flows: list[tuple[set[str], set[str]]] = []  # from any of these, to all of those
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            own = (alias for alias in node.names if alias.name.partition(".")[0] in modules)
            tainted |= {alias.asname or alias.name.partition(".")[0] for alias in own}
        elif isinstance(node, ast.ImportFrom):
            if node.level or (node.module or "").partition(".")[0] in modules:
                tainted |= {alias.asname or alias.name for alias in node.names}
        elif isinstance(node, Definition):
            flows.append((_names(node), {node.name}))
            if isinstance(node, Function):
                # Fixtures and a helper's arguments may carry anything; listed values do not.
                listed = re.findall(r"\w+", " ".join(map(ast.unparse, node.decorator_list)))
                tainted |= {a.arg for a in node.args.args} - _INERT_FIXTURES - set(listed)
        elif isinstance(node, ast.With | ast.AsyncWith | ast.Try):
            # What is caught, captured or redirected comes from the body.
            caught = {handler.name for handler in getattr(node, "handlers", []) if handler.name}
            flows.append((_names(node), caught.union(*map(_names, getattr(node, "items", [])))))
        elif isinstance(node, ast.For | ast.AsyncFor | ast.comprehension):
            flows.append((_names(node.iter), _names(node.target)))
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr):
            loaded = re.search(
                r"(?:import_module|__import__|importorskip)\('(\w+)", ast.unparse(node)
            )
            tainted |= _stored([node]) if loaded and loaded[1] in modules else set()
            # A call may change whatever it is given, or is made on.
            calls = [call for call in ast.walk(node) if isinstance(call, ast.Call)]
            given = set().union(*map(_names, calls)) - _INERT
            flows.append((_names(node), _stored([node]) | given))
    if "*" in tainted:  # any name that the file does not bind may be the project's
        tainted |= _names(module) - _stored([module]) - _INERT
    while (
        new := {n for sources, targets in flows if sources & tainted for n in targets}
        - tainted
        - _INERT
    ):
        tainted |= new
    return tainted


def _names(node: ast.AST) -> set[str]:
    """`self.x` counts as a name of its own, or one attribute would taint every assertion."""
    names = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)} - {"self"}
    owned = (n for n in ast.walk(node) if isinstance(n, ast.Attribute))
    return names | {n.attr for n in owned if getattr(n.value, "id", "") == "self"}


def _stored(nodes: Collection[ast.AST]) -> set[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    return {
        name for p in parts if isinstance(getattr(p, "ctx", None), ast.Store) for name in _names(p)
    }
