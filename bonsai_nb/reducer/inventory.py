"""Takes all that the failing command could see, git-ignored files too, and names what it leaves out."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from pathspec import GitIgnoreSpec

from bonsai_nb.core import controls, limits
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.project import require_room
from bonsai_nb.core.snapshot import FOLDER, LINKED, File, read_file
from bonsai_nb.core.walk import Entry, Walk, is_shared_folder

_LINKED_FILES = 5000  # in one folder outside the project


@dataclass
class Inventory:
    root: Path
    files: dict[str, File] = field(default_factory=dict)  # a large file is here as a link
    links: dict[str, Path] = field(default_factory=dict)  # dependencies and large files
    left_out: dict[str, Path] = field(default_factory=dict)  # only the first run sees these
    withheld: list[str] = field(default_factory=list)  # credentials
    ignored: set[str] = field(default_factory=set)  # those of `files` that git ignores
    followed: list[str] = field(default_factory=list)  # links that led out of the project


def globs(patterns: Iterable[str]) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns)
    except ValueError as error:
        raise InputError(f"Bad glob: {error}") from None


def take_inventory(
    root: Path,
    exclude: Collection[str] = (),
    include: Collection[str] = (),
    only: Collection[str] | None = None,
) -> Inventory:
    """With `only`, no other entry of the top folder is taken."""
    if only is None and is_shared_folder(root):
        raise InputError(f"{root} is not a project. Run the command from the project's own folder.")
    excluded, included = globs(exclude), globs(include)
    found = Inventory(root)
    entered: set[str] = set()
    size = 0
    for entry in Walk(root).through(lambda entry: entry.name in entered):
        name = entry.name
        spelling = f"{name}/" if entry.path.is_symlink() and entry.path.is_dir() else entry.spelling
        is_asked_for = included.match_file(spelling)
        is_excluded = excluded.match_file(spelling)
        if only is not None and "/" not in name and name not in only:
            continue
        if entry.kind == "leftover" and not is_asked_for:
            if entry.path.name == ".git":
                found.left_out[name] = entry.path
        elif entry.kind == "credential":
            if not is_excluded:
                found.withheld.append(name)
        elif entry.kind == "dependency":
            found.links[name] = entry.path
        elif (is_excluded or entry.kind == "private") and not is_asked_for:
            if entry.is_folder and any(p.removeprefix("./").startswith(spelling) for p in include):
                entered.add(name)
            else:
                found.left_out[name] = entry.path
        elif entry.kind == "unreadable":
            found.left_out[name] = entry.path
        elif entry.path.is_symlink() and not _follow(entry, found):
            continue
        elif spelling != name:
            entered.add(name)
            if not os.listdir(entry.path):
                found.files[name] = FOLDER
        else:
            size += _take(entry, found)
            require_room(
                root, len(found.files), size, f"Leave data folders out with {controls.EXCLUDE}."
            )
    return found


def _take(entry: Entry, found: Inventory) -> int:
    """Returns how many bytes it read."""
    path = entry.path.resolve() if entry.name in found.followed else entry.path
    if entry.kind == "ignored":
        found.ignored.add(entry.name)
    if path.stat().st_size > limits.FILE_BYTES:
        found.links[entry.name] = entry.path
        found.files[entry.name] = LINKED
    elif file := read_file(path):
        found.files[entry.name] = file
        return len(file.data)
    return 0


def _follow(link: Entry, found: Inventory) -> bool:
    """Whether to copy what a link leads to. No run may write through it to the user's disk."""
    target = Path(os.path.realpath(link.path))
    if target.is_relative_to(found.root):
        way = os.path.relpath(target, link.path.parent)
        found.files[link.name] = File(os.fsencode(way), "link")
        return False
    is_nested = target.is_dir() and any(link.name.startswith(f"{o}/") for o in found.followed)
    is_vast = found.root.is_relative_to(target) or any(
        islice(target.rglob("*"), _LINKED_FILES, None)
    )
    is_readable = (target.is_dir() or target.is_file()) and os.access(target, os.R_OK)
    if is_nested or is_vast or not is_readable:
        found.left_out[link.name] = link.path
        return False
    found.followed.append(link.name)
    return True
