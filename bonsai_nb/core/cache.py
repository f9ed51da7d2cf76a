"""Keeps a folder of things that can be made again from growing without bound."""

import contextlib
import os
import shutil
import time
from pathlib import Path

_IN_USE_SECONDS = 24 * 3600  # another session may still be running on it


def note_use(entry: Path, keep: int) -> None:
    """Marks an entry as just used, and removes all but the `keep` most recent beside it."""
    with contextlib.suppress(OSError):  # another process is tidying too
        os.utime(entry)
        others = [path for path in entry.parent.iterdir() if path.suffix != ".lock"]
        others.sort(key=lambda path: path.lstat().st_mtime, reverse=True)
        for path in others[keep:]:
            if time.time() - path.lstat().st_mtime > _IN_USE_SECONDS:
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
                Path(f"{path}.lock").unlink(missing_ok=True)
