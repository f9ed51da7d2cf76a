"""Opens a session: finds its record, and in that the root that the project still matches."""

import contextlib
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from bonsai_nb.core import record
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.cells import NotebookCells
from bonsai_nb.core.check import Check
from bonsai_nb.core.config import load_settings
from bonsai_nb.core.errors import ConsentError, InputError
from bonsai_nb.core.events import AnyEvent, Planted
from bonsai_nb.core.placeholders import with_texts
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import Snapshot, fingerprint
from bonsai_nb.core.tree import Tree
from bonsai_nb.session import recorded, views
from bonsai_nb.session.history import recall, settle
from bonsai_nb.session.kernel import current_notebook, kernel_shell
from bonsai_nb.session.source import (
    CheckLike,
    SourceLike,
    Subject,
    or_own_tests,
    read_again,
    read_check,
    read_source,
    surroundings,
)
from bonsai_nb.session.state import Caller, State

on_open: list[Callable[[Caller], None]] = []  # how an interface learns of a session


def open_session(
    source: SourceLike | Subject | None,
    check: CheckLike,
    clicked: bool = False,
    /,
    *,
    name: str | None = None,
    trust: bool = False,
    filename: str | None = None,
    notebook: str | os.PathLike[str] | None = None,
    records: str | os.PathLike[str] | None = None,
    executor: Any = None,
    **arguments: Any,
) -> Caller:
    """The keywords are those of `Session`."""
    settle()
    given = read_check(check)
    notebook = Path(notebook).resolve() if notebook else current_notebook()
    if notebook and not notebook.is_file():
        raise InputError(f"There is no notebook {notebook}.")
    subject = None if source is None else read_source(source, given, filename, notebook)
    given = or_own_tests(given, subject)
    # A bad setting fails before anything is written.
    own_folder = subject.project.folder if subject and not subject.project.origin else None
    load_settings(arguments, own_folder)

    folder = Path(records or (notebook.parent if notebook else Path.cwd())).resolve()
    is_kept = name is not None or notebook or kernel_shell()
    name = default_name(subject, given, folder, notebook) if name is None else name
    tree = open_tree(name, folder, notebook) if is_kept else Tree()
    state = State(
        tree, name, folder, notebook=notebook, arguments=arguments, trust=trust, executor=executor
    )
    _restore(state, subject, given)
    caller = announce(state, clicked)
    if not state.issue:  # locating needs no run, and the suite may be long
        _check_afresh(caller)
    return caller


def _restore(state: State, subject: Subject | None, given: Check) -> None:
    state.given_check = given
    state.tree.recall(check=given)
    # What was pasted over a call's own code came with a check of its own.
    openings = [each for each in state.tree.openings.values() if not (subject and each.is_pasted)]
    last = openings[-1] if openings else None
    # A check that was set by a click holds until the cell's own check changes.
    is_replaced = last and last.given == given.wording
    check = replace(last.check, setup=given.setup) if last and is_replaced else given
    if subject:
        adopt(state, subject, check)
    elif last:
        state.is_pasted = last.is_pasted
        state.roots = [state.tree.branches[uid] for uid in last.roots]
        state.project = code_surroundings(state.tree, state.root, check)
        state.use_check(check)


def announce(state: State, clicked: bool) -> Caller:
    caller = Caller.of(state, clicked=clicked)
    for hook in on_open:
        hook(caller)
    return caller


def _check_afresh(caller: Caller) -> None:
    """If the root or the best node no longer gives what is on record, every node is run again."""
    state = caller.state
    is_slow = state.project.whole or bool(state.project.cells)
    with contextlib.suppress(ConsentError), caller.job("Running the check", is_slow) as job:
        samples = (b for b in [*state.roots, views.best(state)] if b and not state.keeps_result(b))
        has_changed = any(state.judge.has_changed(branch, job) for branch in samples)
        state.catch_up(job, again=has_changed)


def adopt(state: State, subject: Subject, check: Check, *, as_it_is: bool = False) -> None:
    """Makes this the code that the session works on.

    If an apply left it so, the root is the code from before that, unless it is taken `as_it_is`.
    """
    placeholders = state.tree.placeholders
    settings = load_settings(state.arguments)
    placeholders.learn(subject.project.secrets(settings).with_texts(str(subject.issue or "")))
    state.roots = [find_root(state.tree, subject, state.folder, as_it_is)]
    state.subject = subject
    state.project = subject.project
    state.issue = with_texts(subject.issue, placeholders.redact)
    state.is_foreign = bool(subject.project.origin)
    state.history.looks_back = True
    state.use_check(check)


def start_from(caller: Caller, code: str, check: CheckLike, filename: str | None) -> None:
    """Starts a tree from pasted code. The session's earlier trees stay in its record."""
    given = read_check(check)
    subject = read_source(code, given, filename, caller.state.notebook)
    caller.state.is_pasted = True
    adopt(caller.state, subject, or_own_tests(given, subject))
    with caller.job("Running the check") as job:
        caller.state.catch_up(job)


def edits_since(state: State, known: Snapshot, *, as_root: bool) -> list[str]:
    """The files that now differ on disk. With `as_root`, the code as it is becomes the root."""
    if not state.subject or state.is_foreign:
        return []
    subject = read_again(state.subject, state.judge.check, state.notebook)
    files = subject.project.files
    edited = sorted(path for path in {*known, *files} if known.get(path) != files.get(path))
    if edited and as_root:
        adopt(state, subject, state.judge.check, as_it_is=True)
    return edited


def default_name(subject: Subject | None, check: Check, folder: Path, notebook: Path | None) -> str:
    """The same cell must get the same name in the next kernel, and in a copy of the notebook."""
    if subject is None:
        return recorded.pasted_name(notebook) if kernel_shell() else recorded.PASTED
    if subject.kind == "code":
        identity = Snapshot(subject.project.files).digest
    else:
        identity = f"{relative_folder(subject, folder)}/{subject.main}"
    cells = subject.project.cells
    name = cells.path.name if isinstance(cells, NotebookCells) else ""
    identity += name
    stem = shortened(Path(subject.main or name or "project").stem)
    return f"{stem}-{fingerprint(identity, check.digest)[:8]}"


def shortened(name: str) -> str:
    """As much of a file's name as leaves room in a session's, which is counted in bytes."""
    return name[:40].encode(errors="replace")[:60].decode(errors="ignore")


def open_tree(
    name: str, folder: Path, notebook: Path | None, more: Iterable[AnyEvent] = ()
) -> Tree:
    """Merges the notebook's two copies of the record with the journal."""
    if not isinstance(name, str) or not name.strip() or len(name.encode()) > 80:
        raise InputError("A session's name must be text of 1 to 80 bytes.")
    events = record.notebook_sessions(record.saved_content(notebook), notebook, name).get(name, [])
    journal = record.Journal.of(folder, name)
    tree = Tree(
        [*events, *more], journal, " or ".join(map(str, filter(None, [notebook, journal.path])))
    )
    with tree.writing():  # brings the journal up to date: Run All is about to clear the outputs
        return tree


def relative_folder(subject: Subject, folder: Path) -> str:
    origin = subject.project.origin
    place = subject.project.folder
    if subject.kind == "code" or place is None:
        return ""
    if place.drive != folder.drive:  # on Windows, no relative path leads there
        return origin or place.as_posix()
    return origin or Path(os.path.relpath(place, folder)).as_posix()


def find_root(tree: Tree, subject: Subject, folder: Path, as_it_is: bool = False) -> Branch:
    """The root of an earlier run if the code is as it was then, or as we left it; else a new one."""
    now = Snapshot(subject.project.files)
    cells = subject.project.cells
    planted = Planted(
        number=1,
        digest=now.digest,
        source=subject.kind,
        folder=relative_folder(subject, folder),
        main=subject.main,
        notebook=cells.path.name if isinstance(cells, NotebookCells) else None,
    )
    recall(tree, subject.project.folder, now)
    applies = [] if as_it_is else tree.in_force("apply")
    applied = [tree.as_applied(action) for action in reversed(applies)]
    for branch in [*applied, *(b for b in tree.branches.values() if not b.parent)]:
        is_same = branch.planted.place == planted.place
        if is_same and reattach(tree, branch, now):
            return tree.root(branch)
    return tree.plant(planted, now)


def reattach(tree: Tree, branch: Branch, now: Snapshot) -> bool:
    """If the project is at this node, gives the tree all the files of the node's root."""
    if branch.digest != now.digest:
        return False
    base = tree.base(branch)
    original = now.changed({path: base.get(path) for path in branch.changes})
    tree.attach(tree.root(branch), Snapshot(dict(original), original.digest))
    return True


def code_surroundings(tree: Tree, root: Branch, check: Check) -> Project:
    """For a root that was pasted into the widget, and so is known only from the record."""
    if root.planted.source != "code":
        raise InputError("This session was started from a file or folder. Pass its Path again.")
    return surroundings(Path.cwd().resolve(), dict(tree.base(root)), check)


def refreshed(project: Project, check: Check) -> Project:
    """Reads again what lies beside a lone file: a new check may come with new test files."""
    if project.whole or project.cells or project.folder is None:
        return project
    return surroundings(project.folder, project.files, check)
