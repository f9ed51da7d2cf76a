"""Opens a saved session. That runs nothing, and what is run later is treated as a stranger's code."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from bonsai_nb.core import record
from bonsai_nb.core.errors import BonsaiError, InputError, RecordError
from bonsai_nb.core.events import AnyEvent, Opened
from bonsai_nb.core.project import Project, read_project
from bonsai_nb.core.snapshot import Snapshot, read_file
from bonsai_nb.core.tree import Tree
from bonsai_nb.session import bonsaide, opening
from bonsai_nb.session.cell_sources import notebook_project
from bonsai_nb.session.history import recall, settle
from bonsai_nb.session.kernel import current_notebook, kernel_shell
from bonsai_nb.session.state import Caller, State


def open_file(
    path: str | os.PathLike[str] | None, name: str | None, arguments: dict[str, Any], trust: bool
) -> Caller:
    settle()
    file = Path(path).expanduser().resolve() if path else current_notebook()
    if file is None:
        raise InputError("Cannot tell which notebook this is. Pass its path to load().")
    if file.suffix == ".jsonl":
        if not file.is_file():
            raise InputError(f"There is no journal {file}.")
        sessions = {unquote(file.stem): record.Journal(file).read_new()}
    else:
        sessions = parse_sessions(record.read_json(file), file)
    if name and not path:  # the notebook may not have been saved since
        sessions[name] = opening.open_tree(name, file.parent, file).events
    return open_one(sessions, file, name, arguments, trust)


def open_own(name: str, folder: Path, notebook: Path | None, arguments: dict[str, Any]) -> Caller:
    """A session of this notebook whose code is gone, to be read."""
    tree = opening.open_tree(name, folder, notebook)
    if tree.opened is None:
        raise RecordError(f"The session {name!r} has no code yet.")
    state = State(tree, name, folder, notebook=notebook, arguments=arguments)
    return opening.announce(_as_recorded(state, tree.opened, notebook or folder), clicked=False)


def open_one(
    sessions: dict[str, list[AnyEvent]],
    file: Path,
    name: str | None = None,
    arguments: Mapping[str, Any] = {},
    trust: bool = False,
    *,
    clicked: bool = False,
) -> Caller:
    """Opens the named session, or else the one that was worked on last."""
    names = [key for key, events in sessions.items() if events]
    if not names:
        raise RecordError(f"{file} holds no bonsai session.")
    if name is not None and name not in names:
        raise InputError(f"{file} has no session {name!r}, only {', '.join(map(repr, names))}.")
    chosen = name or max(reversed(names), key=lambda key: max(e.time for e in sessions[key]))
    state = _from_events(sessions[chosen], chosen, file, dict(arguments), trust)
    caller = opening.announce(state, clicked)
    if not name and (others := [key for key in names if key not in (chosen, state.name)]):
        caller.say(
            f"Loaded {chosen!r}. With name=, the file also has {', '.join(map(repr, others))}."
        )
    return caller


def parse_sessions(content: Any, where: object) -> dict[str, list[AnyEvent]]:
    if not isinstance(content, dict):
        raise RecordError(f"{where} is neither a notebook nor an export.")
    if "cells" in content or "worksheets" in content:
        return record.notebook_sessions(content, where)
    trees = bonsaide.read_trees(content, where)
    if record.METADATA_KEY in content:
        return record.from_json(content[record.METADATA_KEY], where)
    return {name: bonsaide.to_events(nodes) for name, nodes in trees.items()}


def _from_events(
    events: list[AnyEvent], name: str, file: Path, arguments: dict[str, Any], trust: bool
) -> State:
    tree = Tree(events, where=file)
    saved = tree.opened
    if saved is None or not saved.roots:
        raise RecordError(f"The session in {file} has no code yet.")
    notebook = current_notebook()
    home = notebook.parent if notebook else Path.cwd().resolve()
    if kernel_shell():
        # Work done on it here belongs to this notebook's record. The loaded file is never written.
        name = f"loaded-{saved.roots[0][:8]}"
        tree = opening.open_tree(name, home, notebook, events)

    state = State(tree, name, home, notebook=notebook, arguments=arguments, trust=trust)
    return _as_recorded(state, saved, file)


def _as_recorded(state: State, saved: Opened, file: Path) -> State:
    tree, home = state.tree, state.folder
    state.is_foreign = True
    state.roots = [tree.branches[uid] for uid in saved.roots]
    places = (file.parent.parent if file.suffix == ".jsonl" else file.parent, home)
    projects = (_find_project(state, place, file) for place in places)
    state.project = next(filter(None, projects), Project())
    state.given_check = saved.check
    state.issue = saved.issue
    last = tree.opened
    state.use_check(last.check if last and last.given == saved.check.wording else saved.check)
    state.judge.as_recorded = True
    return state


def _find_project(state: State, place: Path, file: Path) -> Project | None:
    """A record may name any folder, so it gets one only if it knows exactly what is in it."""
    root = state.roots[0]
    planted = root.planted
    folder = (place / planted.folder).resolve()
    if planted.source in ("code", "cell") or not folder.is_dir():
        return None
    with contextlib.suppress(BonsaiError, OSError):
        if planted.source == "folder":
            project = read_project(folder, file, planted.main)
        elif planted.notebook:
            project = notebook_project(folder / planted.notebook, "")
        else:
            found = {planted.main: read_file(folder / planted.main)} if planted.main else {}
            project = Project(folder, files={path: f for path, f in found.items() if f})
        now = Snapshot(project.files)
        if now.digest in (root.digest, state.history.applied(root).digest):
            state.tree.placeholders.learn(project.secrets(state.settings()))
            recall(state.tree, folder, now)
        if any(opening.reattach(state.tree, b, now) for b in (state.history.applied(root), root)):
            return project
    return None
