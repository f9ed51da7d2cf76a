"""A snapshot is an immutable map from path to file, named by its content.

Its digest is the sum of one hash per entry. A child's digest therefore costs only what changed,
and can be worked out from the root's digest and the changed files when the project is absent.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Literal

from bonsai_nb.core.errors import CheckError, EditError

Mode = Literal["file", "executable", "link"]
_PRIVILEGE_NOT_HELD = 1314  # Windows' error code


@dataclass(frozen=True)
class File:
    data: bytes  # for a link, its target
    mode: Mode = "file"
    stands_for: str = ""  # if `data` has placeholders for secrets, the real file's hash


FOLDER = File(b"\0an empty folder")  # in place of a file
LINKED = File(b"", "link")  # in place of one that is too large to copy

Files = Mapping[str, File]
Changes = Mapping[str, File | None]  # None deletes


class Snapshot(Mapping[str, File]):
    def __init__(self, files: Mapping[str, File], digest: str | None = None):
        """With `digest`, `files` are only the known part of a larger snapshot."""
        self._base = files
        self._overlay: Changes = {}
        self.digest = digest or _hex(sum(_weight(*entry) for entry in files.items()))

    def changed(self, changes: Changes) -> "Snapshot":
        gain = sum(_weight(p, new) - _weight(p, self.get(p)) for p, new in changes.items())
        child = Snapshot(self._base, _hex(int(self.digest, 16) + gain))
        child._overlay = {**self._overlay, **changes}
        return child

    def __getitem__(self, path: str) -> File:
        file = self._overlay[path] if path in self._overlay else self._base[path]
        if file is None:
            raise KeyError(path)
        return file

    def __iter__(self) -> Iterator[str]:
        yield from (path for path in self._base if path not in self._overlay)
        yield from (path for path, file in self._overlay.items() if file)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def file_hash(path: str, file: File) -> str:
    header = os.fsencode(f"{path}\0{file.mode}\0")
    return file.stands_for or hashlib.sha256(header + file.data).hexdigest()


def _weight(path: str, file: File | None) -> int:
    return int(file_hash(path, file), 16) if file else 0


def _hex(total: int) -> str:
    return f"{total % 2**256:064x}"


def fingerprint(*values: object) -> str:
    """A short, stable name for JSON-like values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def inside_path(path: str) -> str:
    """Returns `path` if it can only mean a file of the project."""
    parts = path.lower().split("/")
    if {"", ".", ".."} & set(parts) or "\\" in path or "\0" in path or PureWindowsPath(path).drive:
        raise EditError(f"The path {path!r} leaves the project.")
    if {".git", ".bonsai"} & set(parts):
        raise EditError(f"The path {path!r} is not part of the project's code.")
    return path


def read_file(path: Path) -> File | None:
    if path.is_symlink():
        return File(os.fsencode(os.readlink(path)), "link")
    if not path.exists() or path.is_dir():
        return None
    return File(path.read_bytes(), "executable" if path.stat().st_mode & 0o100 else "file")


def write_file(path: Path, file: File) -> None:
    """Creates a file that does not exist yet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if file.mode == "link":
        write_link(path, file)
        return
    with path.open("xb") as stream:
        stream.write(file.data)
    if file.mode == "executable":
        path.chmod(path.stat().st_mode | 0o111)


def write_link(path: str | Path, link: File) -> None:
    try:
        os.symlink(os.fsdecode(link.data), path)
    except OSError as error:
        if getattr(error, "winerror", None) != _PRIVILEGE_NOT_HELD:
            raise
        raise CheckError(
            f"A copy of the project needs a symbolic link for {Path(path).name}, which Windows "
            "allows only in Developer Mode. Turn that on in Settings, or work in WSL."
        ) from None
