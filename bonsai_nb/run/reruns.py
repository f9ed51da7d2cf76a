"""What must run again before a cell, when an earlier cell or a module is changed."""

import ast
import hashlib
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from bonsai_nb.core.edits import parse_python, text_of
from bonsai_nb.core.snapshot import Files
from bonsai_nb.languages import dataflow
from bonsai_nb.languages.spans import Definition


def flow_of(files: Files, cells: Sequence[str]) -> list[dataflow.CellStatement[str]]:
    return dataflow.statements(
        {path: text_of(path, files[path]) for path in cells if path in files}
    )


def after_changes(old: Files, new: Files, cells: Sequence[str]) -> list[str]:
    """The changed modules and cells, and the cells whose values depend on what is new in them."""
    changed = [path for path in old if path in new and old[path] != new[path]]
    known = {(statement.cell, ast.dump(statement.node)) for statement in flow_of(old, cells)}
    flow = flow_of(new, cells)
    starts = {n for n, s in enumerate(flow) if (s.cell, ast.dump(s.node)) not in known}
    return _following(starts, changed, flow, new, cells)


def after_any_change(files: Files, cells: Sequence[str]) -> dict[str, list[str]]:
    """The same for each file, where the change is not known yet."""
    flow = flow_of(files, cells)
    edits = {
        path: {n for n, s in enumerate(flow) if s.cell == path and not is_import(s.node)}
        for path in files
        if path in cells or is_module(path)
    }
    return {path: _following(edits[path], [path], flow, files, cells) for path in edits}


def to_restore(names: Collection[str], files: Files, cells: Sequence[str]) -> list[str]:
    """The cells that make these variables anew, and leave whole the others that they set."""
    flow = [
        s
        for s in flow_of(files, cells)
        if not (is_import(s.node) or isinstance(s.node, Definition))
    ]
    wanted = set(names)
    while True:
        ends = {n for n, s in enumerate(flow) if wanted & (s.binds | s.changes)}
        due = {statement.cell for statement in dataflow.leading_to(ends, flow)}
        also = {name for s in flow if s.cell in due for name in s.binds | s.changes}
        if also <= wanted:
            return [path for path in cells if path in due]
        wanted |= also


def is_module(path: str) -> bool:
    return path.endswith(".py") and PurePosixPath(path).stem.isidentifier() and path != "snippet.py"


def importers(modules: Collection[str], files: Files) -> list[str]:
    """These modules, and then those that import them."""
    found = list(modules)
    trees = {p: parse_python(text_of(p, files[p])) for p in files if found and is_module(p)}
    for module in found:
        found += [p for p, t in trees.items() if t and p not in found and imports(t, [module])]
    return found


def imports(node: ast.AST, modules: Collection[str]) -> bool:
    paths = [f"/{path}".removesuffix(".py").removesuffix("/__init__") for path in modules]
    names = ["/" + name.replace(".", "/") for name in dataflow.imports(node)] if paths else []
    return any(path.endswith(name) for path in paths for name in names)


def plan(files: Files, cells: Sequence[str], always: Sequence[str] = ()) -> dict[str, object]:
    """For the probe, which also looks for itself whether a file has changed."""
    if_changed = after_any_change(files, cells)
    digests = {path: hashlib.sha256(files[path].data).hexdigest() for path in if_changed}
    return {"always": always, "if_changed": if_changed, "digests": digests, "order": cells}


def _following(
    starts: set[int],
    changed: Sequence[str],
    flow: list[dataflow.CellStatement[str]],
    files: Files,
    cells: Sequence[str],
) -> list[str]:
    modules = importers([path for path in changed if is_module(path)], files)
    starts = starts | {n for n, statement in enumerate(flow) if imports(statement.node, modules)}
    # A module is loaded again in place, so only an import of its plain values must run again.
    defined = {s.node.name for s in flow_of(files, modules) if isinstance(s.node, Definition)}

    def is_current(node: ast.stmt) -> bool:
        names = {alias.name for alias in node.names} if isinstance(node, ast.ImportFrom) else None
        return isinstance(node, ast.Import) or (names is not None and names <= defined)

    affected = dataflow.following_from(starts, flow)
    due = {*changed, *(s.cell for s in affected if not is_current(s.node))}
    return [*modules, *(path for path in cells if path in due)]


def is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)
