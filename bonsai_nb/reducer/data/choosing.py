"""Chooses the files that are data, and takes each through its pass."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bonsai_nb.core import limits
from bonsai_nb.core.snapshot import FOLDER, LINKED
from bonsai_nb.languages.outline.data import MANIFESTS
from bonsai_nb.languages.outline.parts import ANYWHERE, FILE, INLINE
from bonsai_nb.reducer.data.document import Unreadable
from bonsai_nb.reducer.data.formats import may_be_data, open_document
from bonsai_nb.reducer.data.shrink import Shrinker
from bonsai_nb.reducer.data.specimens import Clues, loosely
from bonsai_nb.reducer.oracle import is_check
from bonsai_nb.reducer.rejection import Rejection
from bonsai_nb.reducer.result import KeptData
from bonsai_nb.reducer.search.problem import Problem
from bonsai_nb.reducer.search.slice import SHORT_LIST

_LARGE = 100_000  # such a file goes first, as that makes every later run quicker
_FIRST = 3


class _OutOfRuns(Exception):
    pass


@dataclass
class Inputs:
    problem: Problem
    links: Mapping[str, Path]  # where the files over the size limit are
    others: Collection[str]  # files that stay as they are, or that a tool is set up by
    _unreadable: dict[str, str] = field(default_factory=dict)  # and why
    _shrinkers: dict[str, Shrinker | None] = field(default_factory=dict)
    _budget: int = 0

    def is_data(self, path: str) -> bool:
        outline = self.problem.outline
        file = outline.original[path]
        is_file = (file.mode == "file" and file != FOLDER) or (
            file == LINKED and path in self.links
        )
        # An imported table is reduced with the code, which names its entries. Records are data.
        parts = outline.files[path].walk() if outline.users.get((FILE, path)) else ()
        groups = [part.group.members for part in parts if part.group and not part.name]
        has_records = any(len(group) > SHORT_LIST for group in groups)
        is_module = bool(parts and outline.files[path].children) and not has_records
        is_setting = path in self.others or posixpath.basename(path) in MANIFESTS
        return is_file and may_be_data(path) and not is_module and not is_setting

    def read(self) -> list[str]:
        """Those that are left and that a run reads, largest first."""
        problem, outline = self.problem, self.problem.outline

        def is_read(path: str) -> bool:
            if outline.original[path] != LINKED and problem.trace.reads is not None:
                return path in problem.trace.reads
            name = outline.files[path].name
            return bool(outline.users.get((ANYWHERE, name))) or name in problem.words

        paths = [path for path in problem.draft if is_read(path) and self.is_data(path)]
        return sorted(paths, key=lambda path: -outline.files[path].end)

    def shrink_large(self, budget: int, urgent: Collection[str]) -> None:
        """`urgent` files hold secrets."""
        read, files = self.read(), self.problem.outline.files
        large = [path for path in read[:_FIRST] if files[path].end > _LARGE]
        for path in [*large, *(path for path in read if path in urgent)]:
            self._shrink(path, budget, bulk_only=path not in urgent)

    def shrink(self, budget: int) -> bool:
        """Says whether nothing is left to try. The files share what is left of the budget."""
        problem = self.problem
        paths = [path for path in problem.draft if self.is_data(path)]
        paths.sort(key=lambda path: -problem.outline.files[path].end)
        for index, path in enumerate(paths):
            room = budget - problem.candidates
            share = max(room // (len(paths) - index), min(room, 40))
            if problem.outline.files[path].end:
                self._shrink(path, problem.candidates + share, bulk_only=False)
        return all(each.is_done for each in self._left())

    def _left(self) -> list[Shrinker]:
        return [
            each for path, each in self._shrinkers.items() if each and path in self.problem.draft
        ]

    def forget(self) -> None:
        """After the search has gone back, what was learnt no longer describes the draft."""
        self._shrinkers.clear()

    def report(self) -> list[KeptData]:
        return [shrinker.report(self.problem.reader.hidden) for shrinker in self._left()]

    def notes(self) -> list[str]:
        left = (path for path in self._unreadable if path in self.problem.draft)
        return [f"{path} stays whole: {self._unreadable[path]}." for path in left]

    def _shrinker(self, path: str) -> Shrinker | None:
        if path not in self._shrinkers:
            self._shrinkers[path] = self._open(path)
        return self._shrinkers[path]

    def _shrink(self, path: str, budget: int, bulk_only: bool) -> None:
        problem, before = self.problem, self.problem.draft
        shrinker, self._budget = self._shrinker(path), budget
        try:
            if shrinker and not shrinker.is_done:
                shrinker.shrink(self._clues(path), bulk_only)
        except _OutOfRuns:
            pass
        if problem.draft is not before:
            problem.retrace()

    def _open(self, path: str) -> Shrinker | None:
        outline = self.problem.outline
        try:
            if outline.files[path].end > limits.DATA_BYTES:
                raise Unreadable(f"it is larger than {limits.DATA_BYTES // limits.MB} MB")
            file = outline.file(self.problem.draft, path)
            data = self.links[path].read_bytes() if file == LINKED else file.data
            return Shrinker(path, open_document(path, data), partial(self._attempt, path))
        except (Unreadable, OSError) as error:
            self._unreadable[path] = str(error)
            return None

    def _attempt(self, path: str, data: bytes, what: str) -> Rejection | None:
        if self.problem.candidates >= self._budget:
            raise _OutOfRuns
        return self.problem.try_data(path, data, what)

    def _clues(self, path: str) -> Clues:
        problem, failure = self.problem, self.problem.oracle.failure
        original = problem.outline.original
        parts = [*problem.slice.parts, *problem.stack]
        leaves = (p for p in parts if p.role not in (*INLINE, "file") and p.reducer == "source")
        texts = (original[part.path].data[part.start : part.end][:400] for part in leaves)
        code = b"\n".join(texts).decode(errors="replace")
        is_judged = is_check(failure) and not problem.predicate and not problem.oracle.hangs
        clues = Clues(failure.message, code, is_judged, is_assertion=bool(failure.kind))
        clues.is_by_position = failure.kind == "IndexError"
        clues.shuns_zero = failure.kind == "ZeroDivisionError"
        clues.elsewhere = self._values_beside(path, clues)
        return clues

    def _values_beside(self, path: str, clues: Clues) -> dict[str, set[str]]:
        """What the other files have under the names that the code uses, to join on."""
        found = defaultdict(set)
        files = self.problem.outline.files
        others = [other for other in self.read() if other != path and files[other].end][:_FIRST]
        for other in filter(None, map(self._shrinker, others)):
            for _, value in other.specimens.named(clues, other.gone):
                if value.unit not in other.plain and loosely(value.text):
                    found[loosely(value.text)].add(value.text)
        return found
