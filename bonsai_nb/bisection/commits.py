"""The commits between two ends, each read through a scratch repository that borrows the objects."""

import re
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bonsai_nb.bisection.versions import Variant
from bonsai_nb.core import limits
from bonsai_nb.core.apply import folders_above
from bonsai_nb.core.check import Check
from bonsai_nb.core.errors import CheckError, InputError
from bonsai_nb.core.job import Job
from bonsai_nb.core.paths import is_test_path
from bonsai_nb.core.project import Project, require_room
from bonsai_nb.core.snapshot import File, Files, read_file
from bonsai_nb.core.walk import Walk
from bonsai_nb.run import git

UNCOMMITTED = "uncommitted"
_LFS_POINTER = b"version https://git-lfs."


class Commits:
    def __init__(
        self,
        project: Project,
        files: Files,
        added: frozenset[str],
        check: Check,
        ends: tuple[str, str | None],
        scratch: Path,
        job: Job,
    ):
        """`files` are the project as it is now, with the tests that were `added` to it."""
        assert project.folder
        self._project, self._now, self._added, self._check = project, files, added, check
        self._top = git.top(project.folder)
        self._within = project.folder.relative_to(self._top)
        self._scratch = scratch
        self._reading = threading.Lock()
        if project.origin:
            git.fetch_history(self._top, job)
        if not (head := git.resolve(self._top, "HEAD")):
            raise InputError(f"{self._top} has no commits, so there is no history to search.")
        self.good, self.bad = self._resolve(ends[0]), self._resolve(ends[1] or "HEAD")
        git.borrow_objects(self._top, scratch)
        self._read: dict[str, Files] = {}
        self._alike = {file: file for file in files.values()}  # so that commits share their bytes
        self.unshown: set[str] = set()  # tracked, but too large for a session, or ignored
        self._tracked = self._files_at(head, job)
        today = {path: read_file(project.folder / path) for path in self.unshown}
        self._now = {**{path: file for path, file in today.items() if file}, **files}
        self._titles, self.parents = self._history()
        own = {path: file for path, file in self._now.items() if path not in added}
        if not ends[1] and own != self._tracked:
            self.parents[UNCOMMITTED], self.bad = [head], UNCOMMITTED
        if not self.parents:
            raise InputError(
                f"{ends[0]} already holds {ends[1] or 'HEAD'}, so no commit lies between them. "
                "The good end must be the older one."
            )
        self._carried: Files = {}
        next(self.ways([]))  # the bad end, which is run first, needs them too

    def _resolve(self, name: str) -> str:
        if found := git.resolve(self._top, name):
            return found
        hint = " This clone is shallow: `git fetch --unshallow --tags` gets the rest."
        raise InputError(
            f"There is no commit, tag or branch {name!r} in {self._top}."
            + (hint if git.is_shallow(self._top) else "")
        )

    def _history(self) -> tuple[dict[str, str], dict[str, list[str]]]:
        log = git.log(self._top, self.good, self.bad, limits.COMMITS + 1)
        if len(log) > limits.COMMITS:
            raise InputError(f"More than {limits.COMMITS:,} commits lie between the two ends.")
        titles = {entry.id: entry.subject for entry in log}
        return titles, {entry.id: entry.parents for entry in log}

    def title(self, version: str) -> str:
        if version == UNCOMMITTED:
            return "your uncommitted work"
        return f"{version[:10]} {self._titles.get(version, '')}".strip()

    def own_files(self, version: str, job: Job) -> Files:
        files = self._now if version == UNCOMMITTED else self._files_at(version, job)
        return {path: file for path, file in files.items() if path not in self._carried}

    def variant(self, version: str, job: Job, own: Files | None = None) -> Variant:
        """Dependencies, and data that git does not track, are the user's own as they are now."""
        files = {**(self.own_files(version, job) if own is None else own), **self._carried}
        code = {path: file for path, file in files.items() if path not in self._added}
        changed = {p for p in {*files, *self._tracked} if files.get(p) != self._now.get(p)}
        covered = {*changed, *folders_above(changed)}
        project = replace(
            self._project,
            files=code,
            extras={p: file for p, file in self._project.extras.items() if p not in changed},
            links={name: path for name, path in self._project.links.items() if name not in covered},
        )
        return Variant(project, files)

    def ways(self, failing: list[str]) -> Iterator[None]:
        """Some files are run on every commit as they are today: a test is often newer than the bug.

        The bug may be in one of those files, so less is carried if the good end fails with them.
        """
        then = self._files_at(self.good, Job())
        words = set(re.findall(r"[\w./-]+", " ".join(self._check.argv)))
        named = {p for p in self._now if {p, f"./{p}", _module(p)} & words}
        needed = named.difference(then) | self._added
        tests = set(filter(is_test_path, named)) | {
            path
            for path in self._now
            if any(test.startswith((f"{path}::", f"{_module(path)}.")) for test in failing)
            or path in failing
        }
        untracked = self._now.keys() - self._tracked.keys()
        choices = (needed | tests | untracked, needed | tests, needed)
        for paths in dict.fromkeys(map(frozenset, choices)):
            self._carried = {path: self._now[path] for path in paths}
            yield

    def _files_at(self, commit: str, job: Job) -> Files:
        with self._reading:
            if commit not in self._read:
                git.unpack(self._scratch, commit, job)
                folder = self._scratch / self._within
                if not folder.is_dir():
                    raise CheckError(f"It has no folder {self._within}.")
                self._read[commit] = dict(self._tracked_in(folder))
            return self._read[commit]

    def _tracked_in(self, folder: Path) -> Iterator[tuple[str, File]]:
        """All but credentials and dependencies: the culprit may be a change to data."""
        count = size = 0
        for entry in Walk(folder).through(lambda entry: entry.is_folder and entry.is_plain):
            if entry.is_folder or not entry.is_plain:
                continue
            count += 1
            size += entry.size
            require_room(folder, count, size)
            file = read_file(entry.path)
            if file and file.data.startswith(_LFS_POINTER):  # its content is not in the history
                file = self._now.get(entry.name)
            # Today's rules count too: they need not have been committed.
            elif entry.is_large or entry.kind != "source" or self._project.ignores(entry.name):
                self.unshown.add(entry.name)
            if file:
                yield entry.name, self._alike.setdefault(file, file)


def _module(path: str) -> str:
    return path.removesuffix(".py").replace("/", ".") if path.endswith(".py") else path
