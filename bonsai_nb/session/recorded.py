"""Which recorded session a cell goes on with, where neither a name nor the code says so."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from bonsai_nb.core import record
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.errors import RecordError
from bonsai_nb.core.events import AnyEvent
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.core.tree import Tree
from bonsai_nb.languages.cells import as_python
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
    code = request["content"]["code"]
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
    history: KernelHistory, folder: Path, notebook: Path | None
) -> tuple[int, str] | None:
    """A cell that has just run without raising, and the name of the session that was about it.

    Under Run All, that is the tree which the `%bonsai fix` below a mended cell showed before.
    """
    since = max(history.last_failure or 0, history.last_magic)
    recent = [count for count in history.cells if count > since][-_CELLS:]
    sessions = _cell_sessions(folder, notebook) if recent else {}
    trees = {name: Tree(events) for name, events in sessions.items()}
    for count in reversed(recent):
        source = as_python(history.cells[count].lstrip("\n"))
        found = []
        for name, tree in trees.items():
            texts = [
                text_of(main, file)
                for branch in tree.branches.values()
                if (main := branch.planted.main) and (file := tree.snapshot(branch).get(main))
            ]
            if texts and (source in texts or is_edit_of(texts[0], source)):
                found.append((source in texts, tree.events[-1].time, name))
        if found:
            return count, max(found)[-1]
    return None


def _cell_sessions(folder: Path, notebook: Path | None) -> dict[str, list[AnyEvent]]:
    saved = record.notebook_sessions(record.saved_content(notebook), notebook)
    sessions = {name: events for name, events in saved.items() if name.startswith(CELL)}
    journals = record.Journal.of(folder, CELL).path.parent.glob(f"{CELL}*.jsonl")
    for path in sorted(journals, key=lambda path: path.stat().st_mtime)[-_JOURNALS:]:
        with suppress(RecordError):  # it may be another notebook's, and is no reason to stop
            events = record.Journal(path).read_new()
            sessions[path.stem] = record.merge(sessions.get(path.stem, []), events)
    return sessions
