"""Finding a session's record, and in it the root that the project still matches."""

import os
from collections.abc import Iterable
from pathlib import Path

from bonsai_nb.core import record
from bonsai_nb.core.check import Check
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.events import AnyEvent, Planted
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import Snapshot, fingerprint
from bonsai_nb.core.tree import Branch, Tree
from bonsai_nb.session.source import Subject, surroundings


def default_name(subject: Subject | None, check: Check, folder: Path) -> str:
    """The same cell must get the same name in the next kernel, and in a copy of the notebook."""
    if subject is None:
        return "pasted"
    if subject.kind == "code":
        identity = Snapshot(subject.project.files).digest
    else:
        identity = f"{relative_folder(subject, folder)}/{subject.main}"
    stem = shortened(Path(subject.main or "project").stem)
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
    events = []
    if notebook and notebook.stat().st_size:
        events = record.notebook_sessions(record.read_json(notebook), notebook, name).get(name, [])
    journal = record.Journal.of(folder, name)
    tree = Tree(
        [*events, *more], journal, " or ".join(map(str, filter(None, [notebook, journal.path])))
    )
    with tree.writing():  # brings the journal up to date: Run All is about to clear the outputs
        return tree


def relative_folder(subject: Subject, folder: Path) -> str:
    origin, place = subject.project.origin, subject.project.folder
    if subject.kind == "code" or place is None:
        return ""
    if place.drive != folder.drive:  # on Windows, no relative path leads there
        return origin or place.as_posix()
    return origin or Path(os.path.relpath(place, folder)).as_posix()


def find_root(tree: Tree, subject: Subject, folder: Path) -> Branch:
    """The root of an earlier run if the code is as it was then, or as we left it; else a new one."""
    now = Snapshot(subject.project.files)
    planted = Planted(
        number=1,
        digest=now.digest,
        source=subject.kind,
        folder=relative_folder(subject, folder),
        main=subject.main,
    )
    applied = [tree.as_applied(action) for action in reversed(tree.in_force("apply"))]
    for branch in [*applied, *(b for b in tree.branches.values() if not b.parent)]:
        was = branch.planted
        is_same = (was.source, was.folder, was.main) == (
            planted.source,
            planted.folder,
            planted.main,
        )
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
    if project.whole or project.folder is None:
        return project
    return surroundings(project.folder, project.files, check)
