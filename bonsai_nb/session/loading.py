"""Opens a saved session. That runs nothing, and what is run later is treated as a stranger's code."""

import contextlib
import os
from pathlib import Path
from typing import Any

from bonsai_nb.core import record
from bonsai_nb.core.errors import BonsaiError, InputError, RecordError
from bonsai_nb.core.events import AnyEvent
from bonsai_nb.core.project import Project, read_project
from bonsai_nb.core.snapshot import Snapshot, read_file
from bonsai_nb.core.tree import Tree
from bonsai_nb.session import opening
from bonsai_nb.session.place import current_notebook, kernel_shell
from bonsai_nb.session.session import Session


def load(
    path: str | os.PathLike[str],
    trust: bool = False,
    *,
    name: str | None = None,
    model: str | None = None,
    **settings: Any,
) -> Session:
    """Reads a saved notebook or a journal. `name` picks one of several sessions."""
    file = Path(path).expanduser().resolve()
    sessions = _read(file)
    if not sessions:
        raise RecordError(f"{file} holds no bonsai session.")
    if name is None:
        name = max(sessions, key=lambda found: max((e.time for e in sessions[found]), default=0))
    elif name not in sessions:
        raise InputError(f"{file} has no session {name!r}, only {', '.join(map(repr, sessions))}.")
    folder = file.parent.parent if file.suffix == ".jsonl" else file.parent
    session = from_events(sessions[name], name, file, folder, {"model": model, **settings}, trust)
    if others := [other for other in sessions if other != name]:
        session.say(f"Loaded {name!r}. With name=, the file also has {', '.join(map(repr, others))}.")
    return session


def _read(file: Path) -> dict[str, list[AnyEvent]]:
    if file.suffix == ".jsonl":
        events = record.Journal(file).read_new()
        return {file.stem: events} if events else {}
    return record.notebook_sessions(record.read_json(file), file)


def from_events(
    events: list[AnyEvent],
    name: str,
    file: Path,
    folder: Path,
    arguments: dict[str, Any],
    trust: bool,
) -> Session:
    tree = Tree(events, where=file)
    saved = tree.opened
    if saved is None or not saved.roots:
        raise RecordError(f"The session in {file} has no code yet.")
    notebook = current_notebook()
    if kernel_shell():
        # Work done on it here belongs to this notebook's record. The loaded file is never written.
        name = f"loaded-{saved.roots[0][:8]}"
        home = notebook.parent if notebook else Path.cwd().resolve()
        tree = opening.open_tree(name, home, notebook, events)

    session = Session.__new__(Session)
    session.notebook = notebook
    session._set_up(tree, name, folder, arguments, trust)
    session.is_foreign = True
    session.roots = [tree.branches[uid] for uid in saved.roots]
    session._project = _find_project(session, file)
    session._given = saved.check
    last = tree.opened
    session._use(last.check if last and last.given == saved.check.digest else saved.check)
    session.judge.as_recorded = True
    for hook in Session.on_open:
        hook(session)
    return session


def _find_project(session: Session, file: Path) -> Project:
    """A record may name any folder, so it gets one only if it knows exactly what is in it."""
    root = session.roots[0]
    planted = root.planted
    folder = (session.folder / planted.folder).resolve()
    if planted.source == "code" or not folder.is_dir():
        return Project()
    with contextlib.suppress(BonsaiError, OSError):
        if planted.source == "folder":
            project = read_project(folder, file, planted.main)
        else:
            found = {planted.main: read_file(folder / planted.main)} if planted.main else {}
            project = Project(folder, files={path: f for path, f in found.items() if f})
        now = Snapshot(project.files)
        if any(opening.reattach(session.tree, b, now) for b in (session.history.applied(root), root)):
            return project
    return Project()
