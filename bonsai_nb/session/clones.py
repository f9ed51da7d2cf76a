"""Removes the clones of old candidates, but never one that somebody has worked in.

Beside each clone is a stamp. Its text says how we left the clone, and its time when we last used it.
"""

import contextlib
import os
import shutil
from pathlib import Path

from bonsai_nb.core.branch import Branch
from bonsai_nb.core.cache import stale
from bonsai_nb.core.config import home
from bonsai_nb.core.snapshot import fingerprint

REPORTS = ".bonsai-reports"
_KEPT = 20
_REWRITTEN = {
    ".git/index",  # by a mere `git status`
    *(f"{REPORTS}/{step}.log" for step in ("setup", "build", "test")),
    *(f"{REPORTS}/{name}" for name in (".gitignore", "changes.diff", "report.md", "report.json")),
}


def path_of(branch: Branch) -> Path:
    return home("data") / "clones" / branch.planted.id[:10] / f"node-{branch.id}-{branch.uid[:6]}"


def note_made(clone: Path) -> None:
    clone.with_suffix(".stamp").write_text(_contents(clone), "utf-8")
    with contextlib.suppress(OSError):  # another process may be tidying too
        _remove_old()


def note_used(clone: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.utime(clone.with_suffix(".stamp"))


def _remove_old() -> None:
    for stamp in stale(home("data").glob("clones/*/*.stamp"), _KEPT):
        clone = stamp.with_suffix("")
        is_untouched = stamp.read_text("utf-8") == _contents(clone)
        stamp.unlink()  # one without a stamp is the user's for good
        if is_untouched:
            shutil.rmtree(clone)
        if not any(clone.parent.iterdir()):
            clone.parent.rmdir()


def _contents(clone: Path) -> str:
    found = []
    for folder, _, names in os.walk(clone):
        for path in (Path(folder, name) for name in names):
            if (name := path.relative_to(clone).as_posix()) not in _REWRITTEN:
                status = path.lstat()
                found.append((name, status.st_size, status.st_mtime_ns))
    return fingerprint(sorted(found))
