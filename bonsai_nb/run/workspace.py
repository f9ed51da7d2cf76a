"""A scratch folder in which each run finds exactly its files, and nothing that another run left.

A workspace serves run after run, and pays only for the difference. A run may have done anything
in it, so nothing there is followed or trusted.
"""

import atexit
import contextlib
import os
import shutil
import stat
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import FOLDER, LINKED, File, Files, write_link

_LONG_AGO = 10**18  # in nanoseconds. As an access time, the first read replaces it.
_IDLE_SECONDS = 20
_COPY = "copy/"

Stamp = tuple[int, ...]


@dataclass(frozen=True)
class Leftovers:
    """What runs did to a workspace, by path in it. Files are saved where no run can reach them."""

    folders: frozenset[str] = frozenset({"copy", "tmp"})
    files: Mapping[str, File | Path] = field(default_factory=dict)
    removed: frozenset[str] = frozenset()


class Workspace:
    def __init__(self, folder: Path | None = None):
        """In `folder`, or else in a new temporary one."""
        self.scratch = Path(folder or tempfile.mkdtemp(prefix="bonsai-")).resolve()
        self.copy = self.scratch / "copy"
        self.tmp = self.scratch / "tmp"
        self.project = Project()
        self.mounted = False
        self.is_warm = False
        self.directory = ""  # where in the copy a command starts
        self.mounts: dict[Path, Path] = {}  # where the sandbox is to show what the copy hides
        self.stand_ins: dict[Path, Path] = {}  # and what it is to show in place of other folders
        self._beside: dict[str, File] = {}  # what those hold, by path in the scratch folder
        self._links: dict[str, dict[str, File]] = {}
        self._written: dict[str, tuple[File | Path, Stamp]] = {}  # by path in the scratch folder
        self._time = time.time_ns() - 10**10
        self.kept = Leftovers()  # what the next run starts from, besides its own files
        self._saved: Path | None = None

    @property
    def inside(self) -> Path:
        """Where a run sees the copy."""
        return self.project.folder if self.mounted and self.project.folder else self.copy

    def show(self, project: Project, mounted: bool, directory: str = "") -> None:
        """If `mounted`, the sandbox shows the copy at the project's own path.

        Editable installs, absolute paths and links then all lead to the copy.
        """
        self.directory = directory
        if project is not self.project or mounted != self.mounted:
            self.project, self.mounted = project, mounted
            self.mounts = {}
            links = sorted(project.links.items())  # so that a package can replace one of many
            self._links = {name: self._links_to(name, p) for name, p in links if p.exists()}
            self.stand_ins, self._beside = {}, {}
            for number, folder in enumerate(project.stand_ins if mounted else ()):
                seen_at, top = self.scratch / "originals" / str(number), f"beside-{number}"
                self.mounts[seen_at], self.stand_ins[folder] = folder, self.scratch / top
                self._beside[top] = FOLDER
                for name, file in project.stand_ins[folder].items():
                    self._beside[f"{top}/{name}"] = file or File(
                        os.fsencode(seen_at / name), "link"
                    )

    def hold(self, files: Files, watch_reads: bool = False) -> None:
        """Undoes whatever the last run did, and makes the difference to `files`."""
        try:
            self._sync(self._wanted(files), watch_reads)
        except OSError as error:
            raise CheckError(f"Cannot make a copy to run in: {error}") from None

    def keep(self, ours: str) -> Leftovers:
        """All that runs have done so far, but for the paths that start with `ours`."""
        self._saved = self._saved or Path(tempfile.mkdtemp(prefix="bonsai-"))
        saved = self._saved / str(time.monotonic_ns())
        folders: set[str] = set()
        files: dict[str, File | Path] = {}
        removed = {*self._written, *self.kept.removed}
        for path, entry in self._entries("", None, folders):
            status = entry.stat(follow_symlinks=False)
            removed.discard(path)
            if path in self._written and self._written[path][1] == _stamp(status):
                files |= {path: self.kept.files[path]} if path in self.kept.files else {}
            elif entry.is_symlink():
                files[path] = File(os.fsencode(os.readlink(entry)), "link")
            elif entry.is_file() and not path.startswith(ours):
                saved.mkdir(exist_ok=True)
                files[path] = Path(shutil.copy(entry, saved / str(status.st_ino)))
                self._written[path] = files[path], _stamp(status)
        folders = {folder for folder in folders if not folder.startswith(ours)}
        return Leftovers(frozenset(folders), files, frozenset(removed))

    def reads(self) -> set[str] | None:
        """The files that the last run read, or None where the file system does not tell."""
        found = set()
        for path, (file, _) in self._written.items():
            try:
                is_read = os.lstat(f"{self.scratch}/{path}").st_atime_ns != _LONG_AGO
            except OSError:
                is_read = True  # the run removed it
            if is_read and isinstance(file, File) and file.mode != "link":
                found.add(path.removeprefix(_COPY))
        return found or None

    def remove(self) -> None:
        for folder in filter(None, [self.scratch, self._saved]):
            with contextlib.suppress(OSError):
                remove_tree(folder)

    def _wanted(self, files: Files) -> dict[str, File | Path]:
        in_copy = {**self.project.extras, **files}
        for name, links in self._links.items():
            if files.get(name, None if name in self.project.droppable else LINKED) == LINKED:
                in_copy.pop(name, None)
                in_copy |= links
        wanted: dict[str, File | Path] = {_COPY + path: file for path, file in in_copy.items()}
        wanted |= self._beside
        for path in [*self.kept.removed, *self.kept.files]:
            if path.removeprefix(_COPY) not in files:
                wanted.pop(path, None)
                wanted |= {path: self.kept.files[path]} if path in self.kept.files else {}
        return wanted

    def _links_to(self, name: str, original: Path) -> dict[str, File]:
        seen_at = original.resolve()
        is_hidden = self.mounted and self.inside in seen_at.parents
        if original.name != "node_modules":
            if is_hidden and not original.is_symlink():
                self.mounts[original] = original
                return {}
            return {name: File(os.fsencode(seen_at), "link")}
        if is_hidden:
            seen_at = self.scratch / "packages" / name
            self.mounts[seen_at] = original
        # A link for each package: tools write caches here, and a workspace's own packages are
        # relative links, which must lead to the copy.
        links = {}
        for package in [*original.iterdir(), *original.glob("@*/*")]:
            within = package.relative_to(original)
            if not package.name.startswith(("@", ".cache", ".vite")):
                target = os.readlink(package) if package.is_symlink() else seen_at / within
                links[f"{name}/{within.as_posix()}"] = File(os.fsencode(target), "link")
        return links

    def _sync(self, wanted: dict[str, File | Path], watch_reads: bool) -> None:
        folders = {path for path, file in wanted.items() if file == FOLDER} | self.kept.folders
        for path in [*wanted, f"{_COPY}{self.directory}/.".replace("//", "/")]:
            while (path := path.rpartition("/")[0]) and path not in folders:
                folders.add(path)
        # Where a path is both, the folder wins: nothing is ever written through a link.
        missing = {path: file for path, file in wanted.items() if path not in folders}

        self.scratch.mkdir(parents=True, exist_ok=True)
        self.scratch.chmod(0o700)
        known, self._written = self._written, {}
        for path, entry in self._entries("", folders):
            status, file = entry.stat(follow_symlinks=False), missing.get(path)
            if file and known.get(path) == (file, _stamp(status)):
                self._written[path] = known[path]
                del missing[path]
                if watch_reads and status.st_atime_ns != _LONG_AGO:
                    self._seal(path, file)
            elif not (isinstance(file, Path) and _is_original_of(file, status)):
                os.unlink(entry)
        for folder in sorted(folders):
            (self.scratch / folder).mkdir(exist_ok=True)
        for path, file in missing.items():
            self._write(path, file)

    def _entries(
        self, prefix: str, folders: set[str] | None, found: set[str] | None = None
    ) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """All but folders. Those that are not among `folders` are removed; with None, `found`."""
        for entry in list(os.scandir(self.scratch / prefix)):
            path = prefix + entry.name
            if not entry.is_dir(follow_symlinks=False):
                yield path, entry
            elif folders is None or path in folders:
                if found is not None:
                    found.add(path)
                if entry.stat().st_mode & stat.S_IRWXU != stat.S_IRWXU:
                    os.chmod(entry, 0o755)
                yield from self._entries(f"{path}/", folders, found)
            else:
                remove_tree(Path(entry))

    def _write(self, path: str, file: File | Path) -> None:
        target = f"{self.scratch}/{path}"
        if isinstance(file, Path):
            shutil.copy(file, target)
        elif file.mode == "link":
            write_link(target, file)
        else:
            with open(target, "xb") as stream:
                stream.write(file.data)
            if file.mode == "executable":
                os.chmod(target, 0o755)
        self._seal(path, file)

    def _seal(self, path: str, file: File | Path) -> None:
        target = f"{self.scratch}/{path}"
        if isinstance(file, File) and file.mode != "link":
            # What git ignores is older than any source, so that build tools make it again.
            is_extra = self.project.extras.get(path.removeprefix(_COPY)) is file
            os.utime(target, ns=(_LONG_AGO, _LONG_AGO if is_extra else self._time))
        self._written[path] = file, _stamp(os.lstat(target))


def _stamp(status: os.stat_result) -> Stamp:
    """No program can set the change time back."""
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_mode, status.st_ino


def _is_original_of(saved: Path, status: os.stat_result) -> bool:
    """Such a file is written over, not replaced, as an earlier cell may hold it open."""
    is_plain = stat.S_ISREG(status.st_mode) and status.st_nlink == 1
    return is_plain and saved.name == str(status.st_ino) and bool(status.st_mode & stat.S_IWUSR)


def remove_tree(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except PermissionError:  # a run took away our own rights
        folder.chmod(0o700)
        for entry in os.scandir(folder):
            if entry.is_dir(follow_symlinks=False):
                remove_tree(Path(entry))
            else:
                os.unlink(entry)
        folder.rmdir()


# Workspaces that are between runs, each with the timer that will remove it

_idle: dict[Workspace, threading.Timer] = {}


@contextlib.contextmanager
def borrowed() -> Iterator[Workspace]:
    """The workspace that was used last, if one is free, as it is likely to need least change."""
    try:
        workspace, timer = _idle.popitem()
        timer.cancel()
    except KeyError:
        workspace = Workspace()
    try:
        yield workspace
    except BaseException:
        workspace.remove()
        raise
    timer = _idle[workspace] = threading.Timer(_IDLE_SECONDS, _retire, [workspace])
    timer.daemon = True
    timer.start()


def _retire(workspace: Workspace) -> None:
    if timer := _idle.pop(workspace, None):
        timer.cancel()
        workspace.remove()


@atexit.register
def remove_idle() -> None:
    for workspace in list(_idle):
        _retire(workspace)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # they are still the parent's
