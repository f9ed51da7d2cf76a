"""Plain copies of the files that each apply and undo replaced, in the data folder."""

import contextlib
import shutil
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from bonsai_nb.core import limits
from bonsai_nb.core.config import home
from bonsai_nb.core.snapshot import Changes, File, fingerprint, read_file, write_file

# Only these are pruned. Release 0.1 wrote its backups without it, with no limit on their life.
_SUFFIX = ".backup"


def _folder_for(project: Path) -> Path:
    return home("data") / "backups" / f"{project.name}-{fingerprint(str(project))}"


def new_folder(project: Path) -> Path:
    """A name that sorts after the earlier ones."""
    stamp = datetime.now(UTC).strftime("%Y%m%d-%H%M%S.%f")
    return _folder_for(project) / f"{stamp}-{uuid.uuid4().hex[:6]}{_SUFFIX}"


def write(backup: Path, files: Changes) -> None:
    for path, file in files.items():
        if file:
            backup.mkdir(0o700, parents=True, exist_ok=True)  # the originals may be private
            write_file(backup / path, file)


def versions(project: Path, path: str) -> Iterator[File]:
    """The copies of one file, newest first."""
    for backup in sorted(_folder_for(project).glob("*/"), reverse=True):
        if (backup / path).is_file() and (file := read_file(backup / path)):
            yield file


def prune(project: Path) -> None:
    """Keeps this project's newest, and drops every project's old ones."""
    with contextlib.suppress(OSError):
        size = 0
        newest_first = sorted(_folder_for(project).glob(f"*{_SUFFIX}"), reverse=True)
        for newer, backup in enumerate(newest_first):
            size += sum(path.lstat().st_size for path in backup.rglob("*"))
            if newer >= limits.BACKUPS or (newer and size > limits.BACKUP_BYTES):
                shutil.rmtree(backup)
        for backup in list((home("data") / "backups").glob(f"*/*{_SUFFIX}")):
            if time.time() - backup.stat().st_mtime > limits.BACKUP_DAYS * 86_400:
                shutil.rmtree(backup)
