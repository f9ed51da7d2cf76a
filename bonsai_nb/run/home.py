"""A stand-in for the home folder, in which the credential stores are absent.

Landlock can refuse a read, but not hide a file, and many programs that do well without their
optional credentials stop when they find some that they may not read.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from bonsai_nb.core.cache import note_use
from bonsai_nb.core.config import home
from bonsai_nb.core.snapshot import fingerprint

_KEPT = 5


def home_without(stores: Sequence[str]) -> Path:
    """A folder of links to all else that is in the home folder. Runs cannot write to it."""
    if not stores:
        return Path.home()
    try:
        names = sorted(_beside("", stores))
        folder = home("cache") / "homes" / fingerprint(str(Path.home()), names)
        if not folder.exists():
            _link(names, folder)
        note_use(folder, _KEPT)
    except OSError:  # the stores are still unreadable
        return Path.home()
    return folder


def in_real_home(path: Path) -> Path:
    """What a run meant by a path in a stand-in."""
    homes = home("cache") / "homes"
    return (
        Path.home().joinpath(*path.relative_to(homes).parts[1:]) if homes in path.parents else path
    )


def _beside(prefix: str, stores: Sequence[str]) -> Iterator[str]:
    for name in (prefix + name for name in os.listdir(Path.home() / prefix)):
        if any(store.startswith(f"{name}/") for store in stores):
            yield from _beside(f"{name}/", stores)
        elif name not in stores:
            yield name


def _link(names: list[str], folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    staged = Path(tempfile.mkdtemp(dir=folder.parent))
    try:
        for name in names:
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).symlink_to(Path.home() / name)
        with contextlib.suppress(OSError):  # another run was first
            staged.rename(folder)
    finally:
        shutil.rmtree(staged, ignore_errors=True)
