"""Reads all that the failing command could see, git-ignored files too, and names what it leaves out."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from pathspec import GitIgnoreSpec

from bonsai_nb.core import limits
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.project import LEFTOVERS, is_dependencies, is_shared_folder
from bonsai_nb.core.secrets import HOME_STORES, is_credential
from bonsai_nb.core.snapshot import File
from bonsai_nb.running.reuse import FOLDER

MANIFEST = "bonsai-manifest.json"
_LINKED_FILES = 5000  # in one folder outside the project


@dataclass
class Inventory:
    root: Path
    files: dict[str, File] = field(default_factory=dict)  # a large file is here as a link
    links: dict[str, Path] = field(default_factory=dict)  # dependencies and large files
    left_out: dict[str, Path] = field(default_factory=dict)  # only the first run sees these
    withheld: list[str] = field(default_factory=list)  # credentials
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
    ignore_file = root / ".bonsaiignore"
    ignored = (
        ignore_file.read_text("utf-8-sig", "replace").splitlines() if ignore_file.is_file() else []
    )
    excluded, included = globs([*ignored, *exclude]), globs(include)
    found, size = Inventory(root), 0
    pending = [("", str(root))]
    while pending:
        prefix, folder = pending.pop()
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        if prefix and not entries:
            found.files[prefix[:-1]] = FOLDER
        for entry in entries:
            name, is_folder = prefix + entry.name, entry.is_dir()
            shown = name + "/" * is_folder
            if (only is not None and not prefix and name not in only) or entry.name.endswith(
                ".pyc"
            ):
                continue
            is_asked_for = bool(include) and included.match_file(shown)
            if entry.name in LEFTOVERS and not is_asked_for:
                if entry.name == ".git":
                    found.left_out[name] = Path(entry)
            elif _holds_credentials(entry):
                found.withheld += [name] * (not excluded.match_file(shown))
            elif is_folder and is_dependencies(Path(entry)):
                found.links[name] = Path(entry)
            elif excluded.patterns and excluded.match_file(shown) and not is_asked_for:
                if is_folder and any(
                    pattern.removeprefix("./").startswith(shown) for pattern in include
                ):
                    pending.append((shown, entry.path))
                else:
                    found.left_out[name] = Path(entry)
            elif entry.is_symlink() and not _follow(entry, name, found):
                continue
            elif not (is_folder or entry.is_file()) or not os.access(entry, os.R_OK):
                found.left_out[name] = Path(entry)
            elif is_folder:
                if not os.path.exists(f"{entry.path}/{MANIFEST}"):  # an earlier result
                    pending.append((shown, entry.path))
            elif (status := entry.stat()).st_size > limits.FILE_BYTES:
                found.links[name], found.files[name] = Path(entry), File(b"", "link")
            else:
                with open(entry, "rb", buffering=0) as stream:
                    found.files[name] = File(
                        stream.read(), "executable" if status.st_mode & 0o100 else "file"
                    )
                size += status.st_size
            if len(found.files) > limits.PROJECT_FILES or size > limits.PROJECT_BYTES:
                raise InputError(
                    f"{root} holds more than {limits.PROJECT_FILES:,} files or "
                    f"{limits.PROJECT_BYTES // limits.MB} MB. Leave data folders out with --exclude."
                )
    return found


def _holds_credentials(entry: os.DirEntry[str]) -> bool:
    path = Path(entry)
    if (
        entry.name == ".npmrc" and entry.is_file() and not entry.is_symlink()
    ):  # most only set options
        return any(word in path.read_bytes() for word in (b"_auth", b"_password"))
    if not entry.is_symlink():
        return is_credential(path)
    target = Path(os.path.realpath(path))
    in_store = any(target.is_relative_to(Path.home() / store) for store in HOME_STORES)
    return in_store or is_credential(path) or is_credential(target)


def _follow(link: os.DirEntry[str], name: str, found: Inventory) -> bool:
    """Whether to copy what a link leads to. No run may write through it to the user's disk."""
    target, here = Path(os.path.realpath(link)), (found.root / name).parent
    if target.is_relative_to(found.root):
        found.files[name] = File(os.fsencode(os.path.relpath(target, here)), "link")
        return False
    is_nested = target.is_dir() and any(name.startswith(other + "/") for other in found.followed)
    is_vast = found.root.is_relative_to(target) or any(
        islice(target.rglob("*"), _LINKED_FILES, None)
    )
    if is_nested or is_vast or not os.path.exists(target):
        found.left_out[name] = Path(link)
        return False
    found.followed.append(name)
    return True
