"""Which recorded session a cell goes on with, where neither a name nor the code says so."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from bonsai_nb.core import record
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.errors import RecordError
from bonsai_nb.core.events import AnyEvent
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.core.tree import Tree
from bonsai_nb.languages.cell_code import as_python
from bonsai_nb.session.cell_files import is_cell
from bonsai_nb.session.kernel import cell_id, kernel_shell
from bonsai_nb.session.kernel_history import KernelHistory, is_edit_of

PASTED = "pasted"
CELL = "cell-"
_JOURNALS = 50
_CELLS = 20

_calls: Counter[str] = Counter()  # of `Session()`, in each run of a cell
_taken: dict[str, str] = {}  # for a call's own name, the one that it got


def pasted_name(notebook: Path | None) -> str:
    """Each `Session()` has a tree of its own, named by its cell.

    Not every notebook keeps its cells' ids, so a cell with no tree takes one that has no cell.
    """
    request = kernel_shell().get_parent()
    code = request["content"].get("code", "")  # a widget's callback has none
    content = record.saved_content(notebook)
    sessions = record.notebook_sessions(content, notebook)
    sources = {
        cell["id"]: "".join(cell["source"]) for cell in content.get("cells", []) if "id" in cell
    }
    cell = cell_id() or next((id for id, source in sources.items() if source == code), code)

    def name_for(id: str) -> str:
        return f"{PASTED}-{fingerprint(id)[:8]}"

    run = request["header"]["msg_id"]
    _calls[run] += 1
    own = name_for(cell) if _calls[run] == 1 else f"{name_for(cell)}-{_calls[run]}"
    spoken_for = tuple(map(name_for, sources))
    orphans = [
        name
        for name in sorted(filter(sessions.get, sessions), key=lambda name: sessions[name][0].time)
        if name.partition("-")[0] == PASTED and not name.startswith(spoken_for)
    ]
    if not notebook and record.Journal.of(Path.cwd(), PASTED).path.exists():
        orphans.append(PASTED)
    free = (name for name in orphans if name not in _taken.values())
    return _taken.setdefault(own, own if own in sessions else next(free, own))


def for_mended_cell(
    history: KernelHistory, folder: Path, notebook: Path | None, known: tuple[int, str] | None
) -> tuple[int, str] | None:
    """A cell that has run without raising, and the name of the session that was about it.

    Under Run All, that is the tree which the `%bonsai fix` below a mended cell showed before.
    If it is `known` what that showed in this kernel, the question is only whether it is mended.
    """
    if known:
        recent = [n for n in history.cells if n >= known[0] and n not in history.errors]
    else:
        since = max(history.last_failure or 0, history.last_magic)
        recent = [count for count in history.cells if count > since][-_CELLS:]
    if not recent:
        return None
    saved = record.notebook_sessions(record.saved_content(notebook), notebook)
    trees = _trees(folder, saved, known[1] if known else None)
    ran = {count: as_python(text.lstrip("\n")) for count, text in history.cells.items()}
    found = []
    for name, tree in trees.items():
        texts = {branch: _cell_of(tree, branch) for branch in tree.branches.values()}
        # The journals beside a notebook may be other notebooks', whose cells are merely alike.
        is_own = bool(known) or name in saved
        kept = {text for b, text in texts.items() if is_own or _is_kept(tree, b, ran.values())}
        original = next(iter(texts.values()), "")
        for count in recent:
            if ran[count] in kept or (is_own and is_edit_of(original, ran[count])):
                found.append((ran[count] in kept, count, tree.events[-1].time, name))
    if not found:
        return None
    _, count, _, name = max(found)
    return count, name


def _cell_of(tree: Tree, branch: Branch) -> str:
    main = branch.planted.main or ""
    file = tree.snapshot(branch).get(main)
    return text_of(main, file) if file else ""


def _is_kept(tree: Tree, branch: Branch, ran: Collection[str]) -> bool:
    """Whether this node's change was put into the cells that ran, or into their modules."""
    cells = [text_of(p, f) for p, f in branch.changes.items() if f and is_cell(p, branch.planted)]
    is_applied = any(action.node == branch.uid for action in tree.in_force("apply"))
    return all(text in ran for text in cells) if cells else is_applied


def _trees(folder: Path, saved: dict[str, list[AnyEvent]], only: str | None) -> dict[str, Tree]:
    paths = record.Journal.of(folder, CELL).path.parent.glob(f"{CELL}*.jsonl")
    newest = sorted(paths, key=lambda path: path.stat().st_mtime)[-_JOURNALS:]
    names = {name for name in [*saved, *(path.stem for path in newest)] if name.startswith(CELL)}
    trees = {}
    for name in [only] if only else names:
        with suppress(RecordError):  # it may be another notebook's, and is no reason to stop
            journal = record.Journal.of(folder, name).read_new()
            trees[name] = Tree(record.merge(saved.get(name, []), journal))
    return trees
