"""Keeps a folder of things that can be made again from growing without bound."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

_IN_USE_SECONDS = 24 * 3600  # another session may still be running on it


def stale(entries: Iterable[Path], keep: int) -> list[Path]:
    """By their times of change: all but the `keep` newest, and none that may still be in use."""
    newest_first = sorted(((path.lstat().st_mtime, path) for path in entries), reverse=True)
    return [path for used, path in newest_first[keep:] if time.time() - used > _IN_USE_SECONDS]


def note_use(folder: Path, keep: int) -> None:
    """Marks a folder as just used, and removes the stale ones beside it."""
    with contextlib.suppress(OSError):  # another process is tidying too
        os.utime(folder)
        for path in stale(filter(Path.is_dir, folder.parent.iterdir()), keep):
            shutil.rmtree(path)
            Path(f"{path}.lock").unlink(missing_ok=True)
