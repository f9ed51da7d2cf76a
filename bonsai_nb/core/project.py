"""A user's folder as a session holds it: the snapshot, and what runs merely find beside it."""

import contextlib
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from bonsai_nb.core import limits
from bonsai_nb.core.cells import Cells, KernelCells
from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.paths import is_test_path
from bonsai_nb.core.secrets import Secrets, is_credential, may_hold_settings
from bonsai_nb.core.snapshot import File, Snapshot, fingerprint, read_file
from bonsai_nb.core.walk import Entry, Rules, Walk, is_dependencies, is_ignored, is_shared_folder

_BUILD_OUTPUT = {"build", "dist", "target", "out", ".next"}  # stale for every candidate
_EXTRA_FILES, _EXTRA_BYTES = 300, 20 * limits.MB


@dataclass
class Project:
    """A folder on disk, sorted by how each entry reaches a run."""

    folder: Path | None = None
    whole: bool = False  # the snapshot is the folder, rather than one file or a pasted cell
    files: dict[str, File] = field(default_factory=dict)  # the snapshot
    extras: dict[str, File] = field(default_factory=dict)  # copied; never edited, sent or recorded
    links: dict[str, Path] = field(default_factory=dict)  # read-only: dependencies and large data
    droppable: set[str] = field(default_factory=set)  # links that a run gets only by naming them
    withheld: list[Path] = field(default_factory=list)  # credentials
    origin: str = ""  # the URL, if the folder is our clone of a repository
    rules: Rules = field(default_factory=list)
    # Folders outside it that its cells write to. A run is shown a copy of each, by name within it,
    # in which a file that is None is a link to the original.
    stand_ins: dict[Path, dict[str, File | None]] = field(default_factory=dict)
    cells: Cells | None = None  # which of its files are cells

    @property
    def has_own_path(self) -> bool:
        """Whether a run should see its copy where the folder is, as paths in variables lead there."""
        return self.whole or bool(self.cells and self.folder and not is_shared_folder(self.folder))

    def ignores(self, name: str) -> bool:
        return is_ignored(name, self.rules)

    def secrets(self, settings: Settings) -> Secrets:
        """All that its runs could show."""
        found = Secrets.of(
            settings, self.withheld, {**self._linked_settings(), **self.extras, **self.files}
        )
        return (
            found.with_values(self.cells.secrets) if isinstance(self.cells, KernelCells) else found
        )

    def _linked_settings(self) -> dict[str, File]:
        """The small files of settings among what runs can read, but is not copied."""
        found = {}
        for top in (path for path in self.links.values() if not is_dependencies(path)):
            for path in [top, *islice(top.glob("*"), 200)]:
                with contextlib.suppress(OSError):
                    if may_hold_settings(path) and path.is_file() and path.stat().st_size < 100_000:
                        found[str(path)] = File(path.read_bytes())
        return found

    def surroundings(self) -> str:
        """Changes when something that runs can see, other than the snapshot, does."""
        files = (path.stat() for path in self.links.values() if path.is_file())
        stamps = [(status.st_size, status.st_mtime_ns) for status in files]
        return fingerprint(Snapshot(self.extras).digest, list(self.links), stamps)


def read_project(folder: Path, notebook: Path | None = None, main: str | None = None) -> Project:
    """Reads a whole folder. The session's own notebook is left out: every save changes it."""
    if is_shared_folder(folder):
        raise InputError(f"{folder} is not a project. Name the project's own folder, or one file.")
    walk = Walk(folder)
    project = Project(folder, whole=True, rules=walk.rules)

    def is_source(entry: Entry) -> bool:
        leads_to_main = f"{main}/".startswith(f"{entry.name}/")
        return entry.kind == "source" or (entry.kind in ("ignored", "private") and leads_to_main)

    wanted: list[str] = []
    size = 0
    for entry in walk.through(lambda entry: entry.is_folder and is_source(entry)):
        if entry.path == notebook or not _is_for_runs(entry, project):
            continue
        if entry.kind == "dependency" or entry.is_large:
            project.links[entry.name] = entry.path
        elif not is_source(entry):
            if entry.path.name not in _BUILD_OUTPUT:
                _bring_along(project, walk, entry)
        elif not entry.is_folder:
            wanted.append(entry.name)
            size += entry.size
            require_room(folder, len(wanted), size, "List data folders in .bonsaiignore.")
    project.files = {name: file for name in wanted if (file := read_file(folder / name))}
    return project


def require_room(folder: Path, count: int, size: int, advice: str = "") -> None:
    if count > limits.PROJECT_FILES or size > limits.PROJECT_BYTES:
        most = f"{limits.PROJECT_FILES:,} files or {limits.PROJECT_BYTES // limits.MB} MB"
        raise InputError(f"{folder} holds more than {most}. {advice}".rstrip())


def read_surroundings(folder: Path, files: dict[str, File], mentions: str) -> Project:
    """For one file or a pasted cell: the rest of its folder is there to import and to read."""
    walk = Walk(folder)
    project = Project(folder, files=files, rules=walk.rules)
    entries = [
        entry
        for entry in walk.entries()
        if _is_for_runs(entry, project) and entry.name not in files
        if entry.path.suffix != ".ipynb"
    ]
    for entry in sorted(entries, key=lambda e: (e.path.stem not in mentions, e.path.is_dir())):
        is_neighbour = not is_shared_folder(folder) and not entry.name.startswith(".")
        is_small = entry.path.is_file() or is_test_path(f"{entry.name}/")
        if entry.path.stem in mentions or (is_neighbour and is_small):
            _bring_along(project, walk, entry)
        elif is_neighbour:
            _link(project, entry)
    return project


def _is_for_runs(entry: Entry, project: Project) -> bool:
    """Notes a credential as withheld."""
    if entry.kind == "credential":
        project.withheld.append(entry.path)
    return entry.kind not in ("credential", "leftover", "unreadable")


def _bring_along(project: Project, walk: Walk, top: Entry) -> None:
    """Copies while a small budget lasts, so that a run may write there; then links."""

    # A relative link would dangle in the copy. A link to the link does not.
    if top.path.is_symlink() or not top.is_plain:
        return _link(project, top)
    within = walk.through(lambda e: e.is_folder and e.is_plain, top) if top.is_folder else [top]
    files = (e for e in within if _is_for_runs(e, project) and e.is_plain and not e.is_folder)
    room = _EXTRA_FILES - len(project.extras)
    found = list(islice(files, room + 1))
    size = sum(len(file.data) for file in project.extras.values()) + sum(e.size for e in found)
    if not 0 < len(found) <= room or size > _EXTRA_BYTES or any(e.is_large for e in found):
        return _link(project, top)
    project.extras |= {entry.name: file for entry in found if (file := read_file(entry.path))}
    return None


def _link(project: Project, entry: Entry) -> None:
    """Makes an entry readable, but for the credentials that a short look into it finds."""
    path = project.links[entry.name] = entry.path
    if path.is_dir() and entry.kind != "dependency":
        nearest = islice(chain(path.glob("*"), path.glob("*/*")), 500)
        project.withheld += [found for found in nearest if is_credential(found)]
