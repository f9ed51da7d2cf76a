"""Go and Gradle must write to their caches, and no run may leave anything for the next.

So each run gets a stand-in, which starts with what set-up, or the user, has cached already.
"""

import contextlib
import heapq
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import platformdirs

from bonsai_nb.core.snapshot import Files
from bonsai_nb.run.toolchains import is_gradle_build

_GO_ENTRIES = 6000  # the most recently used; the standard library takes about 1,500


def originals(files: Files, installed: Mapping[str, str], foreign: bool) -> dict[str, Path | None]:
    """By variable, those that the project uses. A stranger's code is not shown the user's."""
    usual = {}
    if "go.mod" in files or "go.work" in files:
        usual["GOCACHE"] = platformdirs.user_cache_dir("go-build", False)
    if any(map(is_gradle_build, files)):
        usual["GRADLE_USER_HOME"] = str(Path.home() / ".gradle")
    given = installed if foreign else {**usual, **os.environ, **installed}
    return {
        name: Path(given[name]) if os.path.isabs(given.get(name, "")) else None for name in usual
    }


def stand_ins(caches: Mapping[str, Path | None], tmp: Path) -> dict[str, str]:
    """Makes them, and gives the variables that lead there."""
    variables = {name: str(tmp / name.lower()) for name in caches}
    if go := caches.get("GOCACHE"):
        _for_go(go, Path(variables["GOCACHE"]))
    if gradle := caches.get("GRADLE_USER_HOME"):
        _for_gradle(gradle, Path(variables["GRADLE_USER_HOME"]))
        variables["GRADLE_RO_DEP_CACHE"] = str(gradle / "caches")
    return variables


def _for_go(original: Path, stand_in: Path) -> None:
    """Go rewrites the small entries that describe actions, but never an output."""
    if not stand_in.exists():
        with contextlib.suppress(OSError):  # the user's Go may be trimming it
            for entry in heapq.nlargest(_GO_ENTRIES, original.glob("??/*-[ad]"), os.path.getmtime):
                twin = stand_in / entry.relative_to(original)
                twin.parent.mkdir(parents=True, exist_ok=True)
                if entry.name.endswith("-a"):
                    shutil.copyfile(entry, twin)
                elif entry.is_file():
                    twin.symlink_to(entry)


def _for_gradle(original: Path, stand_in: Path) -> None:
    """The wrapper takes a lock beside each release that it has fetched."""
    if not stand_in.exists():
        for entry in original.glob("wrapper/dists/*/*/*"):
            if entry.suffix != ".lck":
                twin = stand_in / entry.relative_to(original)
                twin.parent.mkdir(parents=True, exist_ok=True)
                twin.symlink_to(entry)
