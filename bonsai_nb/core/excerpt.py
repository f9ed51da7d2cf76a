"""A file with parts cut out, which remembers where its bytes came from."""

import difflib
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from bonsai_nb.core.edits import differences

Cut = tuple[int, int, bytes]  # a range of the original, and what stands in its place
_TOKEN = re.compile(rb"\w+|\s+|.", re.DOTALL)


@dataclass(frozen=True)
class Excerpt:
    data: bytes
    spans: tuple[tuple[int, int, int], ...]  # offset here, offset in the original, length

    @classmethod
    def of(cls, original: bytes, cuts: Iterable[Cut] = ()) -> Self:
        """`cuts` are in order, and do not overlap."""
        pieces, spans, here, there = [], [], 0, 0
        for start, end, filler in [*cuts, (len(original), len(original), b"")]:
            if start > there:
                spans.append((here, there, start - there))
            pieces += [original[there:start], filler]
            here, there = here + start - there + len(filler), end
        return cls(b"".join(pieces), tuple(spans))

    def origin(self, offset: int) -> int:
        """Where the byte at `offset` stood. A filler stands where the cut began."""
        index = bisect_right(self.spans, offset, key=lambda span: span[0]) - 1
        here, there, length = self.spans[index] if index >= 0 else (offset, 0, 0)
        return there + min(offset - here, length)

    def carry(self, edited: bytes, original: bytes) -> bytes:
        """Makes the change from this excerpt to `edited` in the original. What was cut stays."""
        cuts: list[Cut] = []
        for start, end, text in self._changes(edited):
            place = self._place(start, text) if start == end else self.origin(start)
            cuts.append((place, place, text))
            for here, there, length in self.spans:
                low, high = max(start, here), min(end, here + length)
                if low < high:
                    cuts.append((there + low - here, there + high - here, b""))
        return Excerpt.of(original, sorted(cuts, key=lambda cut: cut[:2])).data

    def _changes(self, edited: bytes) -> Iterator[Cut]:
        old, new = self.data.splitlines(keepends=True), edited.splitlines(keepends=True)
        starts = [0, *accumulate(map(len, old))]
        for start, end, new_start, new_end in differences(old, new):
            if end - start != new_end - new_start:
                yield starts[start], starts[end], b"".join(new[new_start:new_end])
                continue
            # Word by word, so that a comment or an element cut from the line keeps its place.
            for i, line in enumerate(new[new_start:new_end], start):
                before, after = _TOKEN.findall(old[i]), _TOKEN.findall(line)
                offsets = list(accumulate(map(len, before), initial=starts[i]))
                for tag, a, b, c, d in difflib.SequenceMatcher(None, before, after).get_opcodes():
                    if tag != "equal":
                        yield offsets[a], offsets[b], b"".join(after[c:d])

    def _place(self, offset: int, text: bytes) -> int:
        """New lines go just before the line that they lead up to, else just after the last one."""
        following = self.data[offset:].partition(b"\n")[0]
        is_sibling = len(following) - len(following.lstrip()) == len(text) - len(text.lstrip())
        if offset == 0 or (text.endswith(b"\n") and following.strip() and is_sibling):
            return self.origin(offset)
        return self.origin(offset - 1) + 1
