"""Sessions that the command line starts. Their journals live in our home, not in the project."""

import time
import uuid
from pathlib import Path
from typing import Any

from bonsai_nb.core.config import home
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.project import project_root
from bonsai_nb.core.record import Journal
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.core.tree import Tree
from bonsai_nb.session.history import History
from bonsai_nb.session.place import kernel_shell
from bonsai_nb.session.repo import IssueLike, repo
from bonsai_nb.session.session import Session
from bonsai_nb.session.source import CheckLike


def _records(path: Path) -> Path:
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    folder = project_root(folder) or folder
    return home("data") / "sessions" / f"{folder.name}-{fingerprint(str(folder))}"


def open_session(
    location: str, issue: IssueLike | None, check: CheckLike, arguments: dict[str, Any]
) -> Session:
    source = repo(location, arguments.pop("update", False))
    if not kernel_shell():
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        arguments = {"name": name, "records": _records(source.path)} | arguments
    return source.session(issue, check, **arguments)


def undo(path: Path) -> str:
    records = _records(path)
    journals = sorted(records.glob(".bonsai/*.jsonl"), key=lambda file: -file.stat().st_mtime_ns)
    for journal in journals:
        tree = Tree(journal=Journal(journal))
        if applied := tree.in_force("apply"):
            history = History(tree, lambda branch: (records / branch.planted.folder).resolve())
            return history.undo([], clicked=True, action=applied[-1])
    raise InputError(f"Nothing has been applied in {path.resolve()} from the command line.")
