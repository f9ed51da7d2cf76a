"""Sessions that the command line starts. Their journals live in our home, not in the project."""

import time
import uuid
from pathlib import Path
from typing import Any

from bonsai_nb.core.check import Check
from bonsai_nb.core.config import home
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.project import project_root
from bonsai_nb.core.record import Journal
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.core.tree import Tree
from bonsai_nb.running.toolchains import test_command
from bonsai_nb.session.history import History
from bonsai_nb.session.place import kernel_shell
from bonsai_nb.session.session import Session
from bonsai_nb.session.source import CheckLike, or_own_tests, read_source


def _records(path: Path) -> Path:
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    folder = project_root(folder) or folder
    return home("data") / "sessions" / f"{folder.name}-{fingerprint(str(folder))}"


def open_session(path: Path, check: CheckLike, arguments: dict[str, Any]) -> Session:
    if not check:
        subject = read_source(path, Check(), None, None)
        is_own = or_own_tests(Check(), subject)
        project = subject.project
        check = None if is_own else test_command(project.files | project.extras)
        if not check and subject.kind == "folder":
            raise InputError(f"Found no tests in {project.folder}. Give the command after `--`.")
    if kernel_shell():
        return Session(path, check, **arguments)
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    return Session(path, check, arguments.pop("name", name), records=_records(path), **arguments)


def undo(path: Path) -> str:
    records = _records(path)
    journals = sorted(records.glob(".bonsai/*.jsonl"), key=lambda file: -file.stat().st_mtime_ns)
    for journal in journals:
        tree = Tree(journal=Journal(journal))
        if applied := tree.in_force("apply"):
            history = History(tree, lambda branch: (records / branch.planted.folder).resolve())
            return history.undo([], clicked=True, action=applied[-1])
    raise InputError(f"Nothing has been applied in {path.resolve()} from the command line.")
