"""A workspace that serves many runs. Each still finds exactly its files, but pays only for changes."""

import os
import shutil
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import File, Files, write_link
from bonsai_nb.running.workspace import Workspace

_UNREAD = 10**18  # as an access time. Being older than the file, the first read replaces it.
FOLDER = File(b"\0an empty folder")  # in place of a file


class ReusedWorkspace(Workspace):
    def __init__(self, project: Project, mounted: bool = False, directory: str = ""):
        super().__init__(Project(project.folder), {}, mounted)
        self.project, self.directory = project, directory
        self._links = {name: self._links_to(name, path) for name, path in project.links.items()}
        self._written: dict[str, tuple[File, tuple[int, ...]]] = {}
        self._time = time.time_ns() - 10**10

    def take_over(self, other: "ReusedWorkspace") -> None:
        """Saves writing a large project twice."""
        self.copy.rmdir()
        other.copy.rename(self.copy)
        self._written, self._time = other._written, other._time

    def hold(self, files: Files, watch_reads: bool = False) -> None:
        """Undoes whatever the last run did, and makes the difference to `files`."""
        wanted = dict(files)
        for name, links in self._links.items():
            if name in files or not self.project.links[name].is_file():  # a large file may be gone
                wanted.pop(name, None)
                wanted |= links
        folders = {path for path, file in wanted.items() if file == FOLDER}
        for path in [*wanted, f"{self.directory}/."]:
            while (path := path.rpartition("/")[0]) and path not in folders:
                folders.add(path)

        self._clear_scratch()
        missing = {path: file for path, file in wanted.items() if file != FOLDER}
        for path, entry in self._entries("", folders):
            status = entry.stat(follow_symlinks=False)
            if self._written.get(path) != (missing.get(path), _stamp(status)):
                os.unlink(entry)
                continue
            file = missing.pop(path)
            if watch_reads and status.st_atime_ns != _UNREAD:
                self._seal(path, file)
        for folder in sorted(folders):
            (self.copy / folder).mkdir(exist_ok=True)
        for path, file in missing.items():
            self._write(path, file)

    def reads(self) -> set[str] | None:
        """The files that the last run read, or None where the file system does not tell."""
        found = set()
        for path, (file, _) in self._written.items():
            try:
                is_read = os.lstat(f"{self.copy}/{path}").st_atime_ns != _UNREAD
            except OSError:
                is_read = True  # the run removed it
            if is_read and file.mode != "link":
                found.add(path)
        return found or None

    def _clear_scratch(self) -> None:
        for entry in os.scandir(self.scratch):
            if not entry.is_dir(follow_symlinks=False):
                os.unlink(entry)
            elif entry.name != "copy":
                for inner in os.scandir(entry):
                    _remove(inner)
        self.copy.mkdir(exist_ok=True)
        self.tmp.mkdir(exist_ok=True)

    def _entries(self, prefix: str, folders: set[str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
        for entry in list(os.scandir(self.copy / prefix)):
            path = prefix + entry.name
            if not entry.is_dir(follow_symlinks=False):
                yield path, entry
            elif path in folders and entry.stat().st_mode & stat.S_IRWXU == stat.S_IRWXU:
                yield from self._entries(path + "/", folders)
            else:
                _remove(entry)

    def _write(self, path: str, file: File) -> None:
        target = f"{self.copy}/{path}"
        if file.mode == "link":
            write_link(target, file)
        else:
            with open(target, "xb", buffering=0) as stream:
                stream.write(file.data)
            if file.mode == "executable":
                os.chmod(target, 0o755)
        self._seal(path, file)

    def _seal(self, path: str, file: File) -> None:
        target = f"{self.copy}/{path}"
        if file.mode != "link":
            os.utime(target, ns=(_UNREAD, self._time))
        self._written[path] = file, _stamp(os.lstat(target))


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    """No program can set the change time back."""
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_mode, status.st_ino


def _remove(entry: os.DirEntry[str]) -> None:
    if not entry.is_dir(follow_symlinks=False):
        return os.unlink(entry)
    try:
        return shutil.rmtree(entry)
    except PermissionError:  # the run took away our own rights
        Path(entry).chmod(0o700)
        for inner in os.scandir(entry):
            _remove(inner)
        return os.rmdir(entry)
