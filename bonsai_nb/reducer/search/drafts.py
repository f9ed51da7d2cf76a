"""The project under reduction: its parts, which of them refers to which, and any draft's files."""

import hashlib
import os
import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from functools import lru_cache
from itertools import accumulate

from bonsai_nb.analysis.failures import Frame
from bonsai_nb.core.excerpt import Excerpt
from bonsai_nb.core.snapshot import File, Files
from bonsai_nb.languages import outline
from bonsai_nb.languages.outline.parts import ANYWHERE, FILE, Key, Part, completed, render
from bonsai_nb.reducer.search.references import Resolver

Draft = Mapping[str, frozenset[Part]]  # the files that are left, and what is gone from each
Pass = Callable[[str, bytes], Iterable[tuple[int, int]]]  # a plugin's: ranges that may go
_NOTHING: frozenset[Part] = frozenset()


class Outline:
    def __init__(
        self, files: Files, sizes: Mapping[str, int] = {}, passes: Mapping[str, Pass] = {}
    ):
        """`sizes` are those of large files, which are here only as links."""
        self.original = files
        self._passes = passes
        self.files = {
            path: Part(path, 0, sizes.get(path, len(files[path].data)), "file", "files")
            for path in sorted(files)
        }
        self.definers: dict[Key, list[Part]] = defaultdict(list)
        self.users: dict[Key, list[Part]] = defaultdict(list)
        self.writers: dict[Key, list[Part]] = defaultdict(list)
        self.named: dict[str, list[Part]] = defaultdict(list)  # files, without their folders
        self.opened: set[str] = set()
        self._importers: dict[str, list[Part]] = defaultdict(list)  # of files not yet opened
        self._resolver = Resolver(files)
        for path, file in self.files.items():
            file.name = posixpath.basename(path)
            self.named[file.name].append(file)
            file.defines = [(FILE, path), (ANYWHERE, file.name)]
        self.excerpt = lru_cache(4096)(self._excerpt)
        self._rendered = lru_cache(4096)(self._render)
        self._hashes: dict[File, bytes] = {}
        self._line_starts = lru_cache(256)(_line_starts)
        self.parses = lru_cache(4096)(self._parses)

    def whole(self) -> Draft:
        return dict.fromkeys(self.files, _NOTHING)

    def open(self, paths: Iterable[str]) -> None:
        """Finds the parts of these files. Most files go unread, and are never opened."""
        new = [self.files[path] for path in sorted(set(paths) - self.opened)]
        self.opened.update(file.path for file in new)
        imports = [found for file in new for found in self._outline(file)]
        for part in (part for file in new for part in file.walk()):
            for key in part.defines:
                self.definers[key].append(part)
        for part, name in imports:
            targets = self._resolver.resolve(part.path, name)
            part.uses.update((FILE, target) for target in targets)
            for alias in part.walk() if targets and part.role == "import" else ():
                self._importers[targets[0]].append(alias)
        for part in (part for file in new for part in file.walk()):
            for key in part.uses:
                self.users[key].append(part)
            for key in part.writes:
                self.writers[key].append(part)
        for target in sorted(self._importers.keys() & self.opened):
            for alias in self._importers.pop(target):
                self._narrow(alias, target)

    def _outline(self, file: Part) -> list[tuple[Part, str]]:
        original = self.original[file.path]
        if original.mode == "link":
            target = posixpath.join(posixpath.dirname(file.path), os.fsdecode(original.data))
            file.uses.add((FILE, posixpath.normpath(target)))
            return []
        imports = outline.outline(file, original.data)
        file.uses.update((FILE, path) for path in self._resolver.packages_above(file.path))
        if not file.children:  # a shell script, say, names the files that it needs
            words = re.findall(r"[\w.@-]+", original.data[:100_000].decode(errors="replace"))
            file.uses.update((ANYWHERE, word) for word in words if "." in word)
        for name, find in self._passes.items():
            for start, end in find(file.path, original.data):
                if 0 <= start < end <= len(original.data):
                    around = next(p for p in file.holding(start).lineage() if p.end >= end)
                    around.children.append(Part(file.path, start, end, "plugin", name, around))
        return imports

    def _narrow(self, alias: Part, target: str) -> None:
        """An imported name means that file's export, and not everything of the same name."""
        for scope, name in list(alias.uses) if alias.role == "alias" else ():
            if scope == ANYWHERE and ((target,), name) in self.definers:
                alias.uses ^= {(ANYWHERE, name), ((target,), name)}
                self.users[ANYWHERE, name].remove(alias)
                self.users[(target,), name].append(alias)

    # Drafts

    def without(self, draft: Draft, parts: Iterable[Part]) -> Draft:
        by_path: dict[str, set[Part]] = defaultdict(set)
        for part in parts:
            by_path[part.path].add(part)
        result = dict(draft)
        for path, more in by_path.items():
            if self.files[path] in more:
                result.pop(path, None)
            elif path in result:
                gone = completed(result[path], more)
                result[path] = frozenset(
                    p for p in gone if p.parent and gone.isdisjoint(p.parent.lineage())
                )
        return result

    def replaced(self, draft: Draft, path: str, data: bytes) -> Draft:
        file = self.files[path]
        content = Part(path, 0, file.end, "content", "data", file, replacement=data)
        return {**draft, path: frozenset([content])}

    def file(self, draft: Draft, path: str) -> File:
        gone = draft[path]
        if content := replacement(gone):  # which may be large, and so is kept in no cache
            return File(content.replacement)
        return self._rendered(path, gone) if gone else self.original[path]

    def files_of(self, draft: Draft) -> dict[str, File]:
        return {path: self.file(draft, path) for path in draft}

    def size(self, draft: Draft) -> int:
        return sum(
            len(self.file(draft, path).data) if gone else self.files[path].end
            for path, gone in draft.items()
        )

    def digest(self, draft: Draft) -> str:
        total = hashlib.sha256()
        for path, file in self.files_of(draft).items():
            digest = self._hashes.get(file)
            digest = digest or hashlib.sha256(file.mode.encode() + file.data).digest()
            if not replacement(draft[path]):
                self._hashes[file] = digest
            total.update(os.fsencode(path) + b"\0" + digest)
        return total.hexdigest()[:32]

    def gone(self, draft: Draft) -> set[Part]:
        """The outermost parts that are not in a draft."""
        found = {part for parts in draft.values() for part in parts}
        for path, file in self.files.items():
            if path not in draft:
                found.add(file)
            elif replacement(draft[path]):
                found.update(file.children)
        return found

    def _excerpt(self, path: str, gone: Set[Part]) -> Excerpt:
        return render(self.original[path].data, gone)

    def _render(self, path: str, gone: Set[Part]) -> File:
        return File(self.excerpt(path, gone).data, self.original[path].mode)

    def _parses(self, path: str, gone: Set[Part]) -> bool:
        """A syntax error that was there before may be the very failure."""
        return (
            outline.parses(path, self.excerpt(path, gone).data)
            or not gone
            or not self._is_sound(path)
        )

    def _is_sound(self, path: str) -> bool:
        return outline.parses(path, self.original[path].data)

    # Lines

    def offset(self, frame: Frame) -> int:
        """Where the code of an original line starts."""
        return _code_start(
            self.original[frame[0]].data, self._line_starts(self.original[frame[0]].data), frame[1]
        )

    def origin(self, draft: Draft, frame: Frame) -> Frame:
        path, line = frame
        if not draft.get(path) or replacement(draft[path]):
            return frame
        excerpt = self.excerpt(path, draft[path])
        offset = excerpt.origin(_code_start(excerpt.data, self._line_starts(excerpt.data), line))
        return path, self.line(path, offset)

    def line(self, path: str, offset: int) -> int:
        return bisect_right(self._line_starts(self.original[path].data), offset)


def replacement(gone: Set[Part]) -> Part | None:
    """The content that stands in for a file of data."""
    return next((part for part in gone if part.role == "content"), None) if len(gone) == 1 else None


def _line_starts(data: bytes) -> list[int]:
    return [0, *accumulate(map(len, data.splitlines(keepends=True)))]


def _code_start(data: bytes, starts: list[int], line: int) -> int:
    start = starts[max(0, min(line, len(starts)) - 1)]
    text = data[start : start + 400]
    return start + len(text) - len(text.removeprefix(b"\xef\xbb\xbf").lstrip(b" \t"))
