"""The difference between two versions as hunks, and the fewest of them that bring a failure in."""

import difflib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from bonsai_nb.core.edits import differences, is_text, unified_diff
from bonsai_nb.core.snapshot import Changes, File, Files, Snapshot

_ALIKE = 0.5  # the share of lines that makes one file another's new name
_RENAME_PAIRS = 2500


@dataclass(frozen=True)
class Hunk:
    path: str
    old: range | None = None  # lines; with None, the whole file comes, goes or is replaced
    new: range | None = None


class Diff:
    def __init__(self, good: Files, bad: Files):
        """A file that moved is taken to have had its new name all along."""
        moved = renames(good, bad)
        self.good = {moved.get(path, path): file for path, file in good.items()}
        self.bad = bad
        paths = (p for p in sorted({*self.good, *bad}) if self.good.get(p) != bad.get(p))
        self.hunks = [hunk for path in paths for hunk in self._hunks_of(path)]

    def _hunks_of(self, path: str) -> list[Hunk]:
        old, new = self.good.get(path), self.bad.get(path)
        if not (old and new and old.mode == new.mode and is_text(old) and is_text(new)):
            return [Hunk(path)]
        found = differences(_lines(old), _lines(new))
        return [Hunk(path, range(a, b), range(c, d)) for a, b, c, d in found]

    def with_only(self, hunks: Iterable[Hunk]) -> dict[str, File]:
        """The good version with these hunks, which are in order."""
        files = dict(self.good)
        for path, group in groupby(hunks, lambda hunk: hunk.path):
            own, bad = list(group), self.bad.get(path)
            if bad is None:
                del files[path]
            elif own[0].old is None:
                files[path] = bad
            else:
                edits = [(hunk.old, _part(bad, hunk.new)) for hunk in own if hunk.old is not None]
                files[path] = _spliced(files[path], edits)
        return files

    def diff(self, hunks: Sequence[Hunk]) -> str:
        before, after = Snapshot(self.good, "0"), Snapshot(self.with_only(hunks), "0")
        return unified_diff(before, after, {hunk.path for hunk in hunks}).decode(errors="replace")

    def taken_back(self, hunks: Sequence[Hunk], now: Files) -> Changes | None:
        """The same hunks undone in a later version, or None if it has changed those lines since."""
        moved = renames(self.bad, now)
        changes: dict[str, File | None] = {}
        for path, group in groupby(hunks, lambda hunk: hunk.path):
            own, name = list(group), moved.get(path, path)
            good, bad, current = self.good.get(path), self.bad.get(path), now.get(name)
            if own[0].old is None:
                if current != bad:
                    return None
                changes[name] = good
                continue
            if not (good and bad and current):
                return None
            since = list(differences(_lines(bad), _lines(current)))
            edits = []
            for hunk in own:
                assert hunk.new is not None
                if (place := _followed(hunk.new, since)) is None:
                    return None
                edits.append((place, _part(good, hunk.old)))
            changes[name] = _spliced(current, edits)
        return changes


def _followed(lines: range, since: list[tuple[int, int, int, int]]) -> range | None:
    shift = 0
    for start, end, new_start, new_end in since:
        if end <= lines.start:
            shift += (new_end - new_start) - (end - start)
        elif start < lines.stop:
            return None
    return range(lines.start + shift, lines.stop + shift)


def _lines(file: File) -> list[bytes]:
    return file.data.splitlines(keepends=True)


def _part(file: File, lines: range | None) -> list[bytes]:
    assert lines is not None
    return _lines(file)[lines.start : lines.stop]


def _spliced(file: File, edits: list[tuple[range, list[bytes]]]) -> File:
    lines = _lines(file)
    for place, new in reversed(edits):
        lines[place.start : place.stop] = new
    return File(b"".join(lines), file.mode)


def renames(old: Files, new: Files) -> dict[str, str]:
    gone, come = sorted(old.keys() - new.keys()), sorted(new.keys() - old.keys())
    if len(gone) * len(come) > _RENAME_PAIRS:  # then only files that kept their name are compared
        pairs = [(a, b) for a in gone for b in come if a.split("/")[-1] == b.split("/")[-1]]
    else:
        pairs = [(a, b) for a in gone for b in come]
    scored = [
        (difflib.SequenceMatcher(None, _lines(old[a]), _lines(new[b])).quick_ratio(), a, b)
        for a, b in pairs[:_RENAME_PAIRS]
        if old[a].data
    ]
    found: dict[str, str] = {}
    for score, before, after in sorted(scored, reverse=True):
        if score >= _ALIKE and before not in found and after not in found.values():
            found[before] = after
    return found


def fewest(
    hunks: list[Hunk], fails: Callable[[list[list[Hunk]]], list[bool]], width: int, budget: int
) -> list[Hunk]:
    """Delta debugging. `fails` tries up to `width` sets at once; all of `hunks` are known to fail."""
    parts, refused = 2, set[tuple[Hunk, ...]]()
    while len(hunks) > 1:
        cuts = [len(hunks) * i // parts for i in range(parts + 1)]
        pieces = list(pairwise(cuts))
        # A piece alone is the larger gain. It is seldom enough once the pieces are small.
        alone = [hunks[a:b] for a, b in pieces] if parts <= 4 else []
        rests = [hunks[:a] + hunks[b:] for a, b in pieces]
        trials = [t for t in dict.fromkeys(map(tuple, alone + rests)) if t and t not in refused]
        smaller = None
        while trials and smaller is None:
            if len(refused) >= budget:
                return hunks
            batch, trials = trials[:width], trials[width:]
            answers = dict(zip(batch, fails([list(trial) for trial in batch]), strict=True))
            refused.update(trial for trial, failed in answers.items() if not failed)
            smaller = next((list(trial) for trial, failed in answers.items() if failed), None)
        if smaller is not None:
            parts = 2 if smaller in alone else max(2, parts - 1)
            hunks = smaller
        elif parts >= len(hunks):
            break
        else:
            parts = min(len(hunks), parts * 2)
    return hunks
