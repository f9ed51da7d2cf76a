"""The one walk through a user's folder, which says what kind of thing each entry is.

Sessions, reductions and manifests make different use of the kinds, but never disagree on them.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from pathspec import GitIgnoreSpec

from bonsai_nb.core import limits
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.secrets import HOME_STORES, is_credential

MANIFEST = "bonsai-manifest.json"  # marks the folder of a reproduction
_MARKERS = ("pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod", ".git")
_OUR_IGNORE_FILES = (".n0xignore", ".bonsaiignore")
_LEFTOVERS = {
    *(".git", ".hg", ".bonsai", ".ipynb_checkpoints", "__pycache__", ".DS_Store", ".coverage"),
    *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"),
}

Kind = Literal[
    "source",
    "ignored",  # by git
    "private",  # by .bonsaiignore
    "credential",
    "dependency",  # node_modules, or a Python environment
    "leftover",  # a cache, a history, or a reproduction that we wrote
    "unreadable",  # a socket, a pipe, or another user's file
]


class Entry(NamedTuple):
    name: str  # from the top of the walk
    path: Path
    kind: Kind
    is_folder: bool  # a link to one is not
    size: int

    @property
    def is_large(self) -> bool:
        return self.size > limits.FILE_BYTES

    @property
    def is_plain(self) -> bool:
        """One of the project's own files or folders, whether or not it is ignored."""
        return self.kind in ("source", "ignored", "private")

    @property
    def spelling(self) -> str:
        """As an ignore pattern sees it."""
        return f"{self.name}/" if self.is_folder else self.name


class Rule(NamedTuple):
    """The ignore files of one folder."""

    prefix: str  # that folder, if it is inside the project
    ignored: GitIgnoreSpec  # git's and then ours, so that ours can take a file back
    private: GitIgnoreSpec  # ours alone
    lead: str = ""  # the way down from it to the project, if it is above


Rules = list[Rule]  # outermost first


class Walk:
    def __init__(self, top: Path):
        self.top = top
        self.rules = _inherited_rules(top)  # grows as folders are entered
        self._rules_in = {"": [*self.rules, *self._own_rules("")]}

    def entries(self, folder: Entry | None = None) -> list[Entry]:
        """What is directly in a folder that this walk has found, or in the top one."""
        prefix = f"{folder.name}/" if folder else ""
        if folder and prefix not in self._rules_in:
            parent = folder.name.removesuffix(folder.path.name)
            self._rules_in[prefix] = [*self._rules_in[parent], *self._own_rules(prefix)]
        with os.scandir(self.top / prefix) as items:
            found = [self._entry(item, prefix, folder) for item in items]
        return sorted(found)

    def through(
        self, enters: Callable[[Entry], bool], start: Entry | None = None
    ) -> Iterator[Entry]:
        """Every entry, and those within each one that `enters` says yes to."""
        pending = [start]
        while pending:
            for entry in self.entries(pending.pop()):
                yield entry
                if enters(entry):
                    pending.append(entry)

    def _own_rules(self, prefix: str) -> Rules:
        rules = _ignore_rules(self.top, prefix)
        self.rules += rules
        return rules

    def _entry(self, item: os.DirEntry[str], prefix: str, parent: Entry | None) -> Entry:
        is_folder = item.is_dir(follow_symlinks=False)
        size = 0 if is_folder else item.stat(follow_symlinks=False).st_size
        entry = Entry(prefix + item.name, Path(item), "source", is_folder, size)
        kind = _kind_on_disk(item, entry.path) or _kind_by_rules(
            entry.spelling, self._rules_in[prefix]
        )
        if parent and parent.kind in ("ignored", "private") and kind in ("source", "ignored"):
            kind = parent.kind
        return entry._replace(kind=kind)


def _kind_on_disk(item: os.DirEntry[str], path: Path) -> Kind | None:
    if item.name in _LEFTOVERS or item.name.endswith(".pyc"):
        return "leftover"
    if _holds_credentials(item, path):
        return "credential"
    is_folder = os.path.isdir(item) if item.is_symlink() else item.is_dir()
    if is_folder and is_dependencies(path):
        return "dependency"
    if item.is_symlink():
        return None
    if not (is_folder or item.is_file()) or not os.access(item, os.R_OK):
        return "unreadable"
    return "leftover" if is_folder and os.path.exists(path / MANIFEST) else None


def _holds_credentials(item: os.DirEntry[str], path: Path) -> bool:
    if item.is_symlink():
        target = Path(os.path.realpath(path))
        in_store = any(target.is_relative_to(Path.home() / store) for store in HOME_STORES)
        return in_store or is_credential(path) or is_credential(target)
    if item.name == ".npmrc" and item.is_file() and os.access(item, os.R_OK):  # most set options
        return any(word in path.read_bytes() for word in (b"_auth", b"_password"))
    return is_credential(path)


def is_dependencies(path: Path) -> bool:
    signs = (path / "pyvenv.cfg", path / "conda-meta")
    return path.is_dir() and (path.name == "node_modules" or any(map(os.path.exists, signs)))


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


# Ignore rules


def is_ignored(name: str, rules: Rules) -> bool:
    """Whether a path, which need not exist, is one that no snapshot would take in."""
    parts = name.removesuffix("/").split("/")
    if not _LEFTOVERS.isdisjoint(parts):
        return True
    folders = ["/".join(parts[:depth]) + "/" for depth in range(1, len(parts))]
    for path in [*folders, name]:
        bearing = [rule for rule in rules if path.startswith(rule.prefix) and path != rule.prefix]
        if _kind_by_rules(path, bearing) != "source":
            return True
    return False


def rules_above(folder: Path, paths: Iterable[str]) -> Rules:
    """The rules that bear on these paths."""
    above = {parent for path in paths for parent in Path(path).parents}
    prefixes = sorted(f"{parent.as_posix()}/".removeprefix("./") for parent in above)
    own = [rule for prefix in prefixes for rule in _ignore_rules(folder, prefix)]
    return [*_inherited_rules(folder), *own]


def _kind_by_rules(name: str, rules: Rules) -> Kind:
    def says(spec_of: Callable[[Rule], GitIgnoreSpec]) -> bool:
        for rule in reversed(rules):  # the deepest file that has an opinion wins
            opinion = spec_of(rule).check_file(rule.lead + name.removeprefix(rule.prefix)).include
            if opinion is not None:
                return opinion
        return False

    if says(lambda rule: rule.private):
        return "private"
    return "ignored" if says(lambda rule: rule.ignored) else "source"


def _inherited_rules(folder: Path) -> Rules:
    """Those of the repository around a folder, unless it ignores the folder that the user chose."""
    lineage = list(takewhile(lambda above: not is_shared_folder(above), (folder, *folder.parents)))
    top = next((above for above in lineage if (above / ".git").exists()), project_root(folder))
    if top is None or top == folder:
        return []
    between = reversed(lineage[1 : lineage.index(top) + 1])
    found = [(above, rule) for above in between for rule in _ignore_rules(above, "")]
    from_top = [rule._replace(prefix=_way(top, above)) for above, rule in found]
    if is_ignored(_way(top, folder), from_top):
        return []
    return [rule._replace(lead=_way(above, folder)) for above, rule in found]


def _way(start: Path, end: Path) -> str:
    return "".join(f"{part}/" for part in end.relative_to(start).parts)


def _ignore_rules(top: Path, prefix: str) -> Rules:
    def lines_of(*names: str) -> list[str]:
        files = filter(os.path.isfile, (top / prefix / name for name in names))
        return [line for f in files for line in f.read_text("utf-8-sig", "replace").splitlines()]

    gits, ours = lines_of(".gitignore"), lines_of(*_OUR_IGNORE_FILES)
    if not gits and not ours:
        return []
    try:
        return [Rule(prefix, GitIgnoreSpec.from_lines(gits + ours), GitIgnoreSpec.from_lines(ours))]
    except ValueError as error:
        place = top / prefix
        raise InputError(
            f"Cannot read the .gitignore or .bonsaiignore in {place}: {error}"
        ) from None
