"""Reading the user's folder: what becomes the snapshot, and what runs merely find beside it."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from bonsai_nb.core import limits
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.guard import is_test_path
from bonsai_nb.core.secrets import is_credential
from bonsai_nb.core.snapshot import File, Snapshot, fingerprint, read_file

_MARKERS = ("pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod", ".git")
_IGNORE_FILES = (".gitignore", ".n0xignore", ".bonsaiignore")
LEFTOVERS = {
    *(".git", ".hg", ".bonsai", ".ipynb_checkpoints", "__pycache__", ".DS_Store", ".coverage"),
    *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"),
}
_BUILD_OUTPUT = {"build", "dist", "target", "out", ".next"}  # stale for every candidate
_EXTRA_FILES, _EXTRA_BYTES = 300, 20 * limits.MB


class Rule(NamedTuple):
    """The ignore files of one folder."""

    prefix: str  # that folder, if it is inside the project
    spec: GitIgnoreSpec
    lead: str = ""  # the way down from it to the project, if it is above


Rules = list[Rule]  # outermost first


@dataclass
class Project:
    """A folder on disk, sorted by how each entry reaches a run."""

    folder: Path | None = None
    whole: bool = False  # the snapshot is the folder, rather than one file or a pasted cell
    files: dict[str, File] = field(default_factory=dict)  # the snapshot
    extras: dict[str, File] = field(default_factory=dict)  # copied; never edited, sent or recorded
    links: dict[str, Path] = field(default_factory=dict)  # read-only: dependencies and large data
    withheld: list[Path] = field(default_factory=list)  # credentials
    origin: str = ""  # the URL, if the folder is our clone of a repository
    rules: Rules = field(default_factory=list)

    def ignores(self, name: str) -> bool:
        """Whether a path, which need not exist, is one that no snapshot would take in."""
        parts = name.removesuffix("/").split("/")
        folders = ["/".join(parts[:depth]) + "/" for depth in range(1, len(parts))]
        return not LEFTOVERS.isdisjoint(parts) or any(
            _is_ignored(
                path, [r for r in self.rules if path.startswith(r.prefix) and path != r.prefix]
            )
            for path in [*folders, name]
        )

    def surroundings(self) -> str:
        """Changes when something that runs can see, other than the snapshot, does."""
        files = (path.stat() for path in self.links.values() if path.is_file())
        stamps = [(status.st_size, status.st_mtime_ns) for status in files]
        return fingerprint(Snapshot(self.extras).digest, list(self.links), stamps)


def project_root(path: Path) -> Path | None:
    """The nearest folder at or above `path` that looks like a project."""
    for folder in (path, *path.parents):
        if is_shared_folder(folder):
            break
        if any((folder / marker).exists() for marker in _MARKERS):
            return folder
    return None


def is_shared_folder(folder: Path) -> bool:
    return folder in (Path.home(), Path(tempfile.gettempdir()).resolve(), folder.parent)


def read_project(folder: Path, notebook: Path | None = None, main: str | None = None) -> Project:
    """Reads a whole folder. The session's own notebook is left out: every save changes it."""
    if is_shared_folder(folder):
        raise InputError(f"{folder} is not a project. Name the project's own folder, or one file.")
    project = Project(folder, whole=True, rules=_inherited_rules(folder))
    wanted: list[str] = []
    size = 0
    pending: list[tuple[str, Rules]] = [("", list(project.rules))]
    while pending:
        prefix, rules = pending.pop()
        own = _ignore_rules(folder, prefix)
        rules = [*rules, *own]
        project.rules += own
        for path in _entries(folder / prefix, project):
            name = prefix + path.name
            is_folder = path.is_dir() and not path.is_symlink()
            if path == notebook:
                continue
            if is_dependencies(path) or (not is_folder and _size(path) > limits.FILE_BYTES):
                project.links[name] = path
            elif _is_ignored(name + "/" * is_folder, rules) and not _leads_to(name, main):
                if path.name not in _BUILD_OUTPUT:
                    _bring_along(project, name)
            elif is_folder:
                pending.append((name + "/", rules))
            else:
                wanted.append(name)
                size += _size(path)
            if len(wanted) > limits.PROJECT_FILES or size > limits.PROJECT_BYTES:
                raise InputError(
                    f"{folder} holds more than {limits.PROJECT_FILES:,} files or "
                    f"{limits.PROJECT_BYTES // limits.MB} MB. List data folders in .bonsaiignore."
                )
    project.files = {name: file for name in wanted if (file := read_file(folder / name))}
    return project


def read_surroundings(folder: Path, files: dict[str, File], mentions: str) -> Project:
    """For one file or a pasted cell: the rest of its folder is there to import and to read."""
    project = Project(folder, files=files, rules=_ignore_rules(folder, ""))
    entries = [
        path
        for path in _entries(folder, project)
        if path.name not in files and path.suffix != ".ipynb"
    ]
    for path in sorted(entries, key=lambda path: (path.stem not in mentions, path.is_dir())):
        is_neighbour = not is_shared_folder(folder) and not path.name.startswith(".")
        if path.stem in mentions or (
            is_neighbour and (path.is_file() or is_test_path(f"{path.name}/"))
        ):
            _bring_along(project, path.name)
        elif is_neighbour:
            _link(project, path.name)
    return project


def _entries(folder: Path, project: Project) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name in LEFTOVERS or path.suffix == ".pyc":
            continue
        if is_credential(path):
            project.withheld.append(path)
        elif path.is_symlink() or (
            (path.is_file() or path.is_dir()) and os.access(path, os.R_OK)
        ):  # no sockets, pipes or other users' files
            yield path


def _bring_along(project: Project, name: str) -> None:
    """Copies while a small budget lasts, so that a run may write there; then links."""
    assert project.folder
    room = _EXTRA_FILES - len(project.extras)
    found = list(islice(_files_under(project.folder / name, project), room + 1))
    used = sum(len(file.data) for file in project.extras.values())
    sizes = list(map(_size, found))
    fits = len(found) <= room and used + sum(sizes) <= _EXTRA_BYTES
    top = project.folder / name
    if not found or not fits or max(sizes) > limits.FILE_BYTES or is_dependencies(top):
        _link(project, name)
        return
    for path in found:
        if file := read_file(path):
            project.extras[path.relative_to(project.folder).as_posix()] = file


def _link(project: Project, name: str) -> None:
    """Makes an entry readable, but for the credentials that a short look into it finds."""
    assert project.folder
    path = project.links[name] = project.folder / name
    if path.is_dir() and not is_dependencies(path):
        nearest = islice(chain(path.glob("*"), path.glob("*/*")), 500)
        project.withheld += [found for found in nearest if is_credential(found)]


def _files_under(path: Path, project: Project) -> Iterator[Path]:
    if path.is_symlink():
        return  # a relative link would dangle in the copy; a link to the link does not
    if path.is_file():
        yield path
    elif not is_dependencies(path):
        for child in _entries(path, project):
            yield from [child] if child.is_symlink() else _files_under(child, project)


def _size(path: Path) -> int:
    return path.lstat().st_size


def is_dependencies(path: Path) -> bool:
    signs = (path / "pyvenv.cfg", path / "conda-meta")
    return path.is_dir() and (path.name == "node_modules" or any(map(os.path.exists, signs)))


def _leads_to(name: str, main: str | None) -> bool:
    return main is not None and (main + "/").startswith(name + "/")


def rules_above(folder: Path, paths: Iterable[str]) -> Rules:
    """The rules that bear on these paths."""
    above = {parent for path in paths for parent in Path(path).parents}
    prefixes = sorted(f"{parent.as_posix()}/".removeprefix("./") for parent in above)
    own = [rule for prefix in prefixes for rule in _ignore_rules(folder, prefix)]
    return [*_inherited_rules(folder), *own]


def _inherited_rules(folder: Path) -> Rules:
    """Those of the repository around a folder, unless it ignores the folder that the user chose."""
    lineage = list(takewhile(lambda above: not is_shared_folder(above), (folder, *folder.parents)))
    top = next((above for above in lineage if (above / ".git").exists()), project_root(folder))
    if top is None or top == folder:
        return []
    between = reversed(lineage[1 : lineage.index(top) + 1])
    found = [(above, rule) for above in between for rule in _ignore_rules(above, "")]
    from_top = [Rule(_way(top, above), rule.spec) for above, rule in found]
    if Project(rules=from_top).ignores(_way(top, folder)):
        return []
    return [Rule("", rule.spec, _way(above, folder)) for above, rule in found]


def _way(start: Path, end: Path) -> str:
    return "".join(f"{part}/" for part in end.relative_to(start).parts)


def _ignore_rules(top: Path, prefix: str) -> Rules:
    folder = top / prefix
    files = [folder / name for name in _IGNORE_FILES if (folder / name).is_file()]
    lines = [line for file in files for line in file.read_text("utf-8-sig", "replace").splitlines()]
    try:
        return [Rule(prefix, GitIgnoreSpec.from_lines(lines))] if lines else []
    except ValueError as error:
        raise InputError(f"Cannot read {' or '.join(map(str, files))}: {error}") from None


def _is_ignored(name: str, rules: Rules) -> bool:
    for prefix, spec, lead in reversed(rules):  # the deepest file that has an opinion wins
        ignored = spec.check_file(lead + name.removeprefix(prefix)).include
        if ignored is not None:
            return ignored
    return False
