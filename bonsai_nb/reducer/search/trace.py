"""What one run of a draft touched, in terms of the original's parts."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Self

from bonsai_nb.languages.outline.parts import Part
from bonsai_nb.reducer.search.drafts import Draft, Outline, replacement
from bonsai_nb.run.coverage import Idle


@dataclass(frozen=True)
class Trace:
    reads: frozenset[str] | None = None  # None: not known
    idle: Idle = field(default_factory=dict)
    _known: dict[Part, bool] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of(cls, outline: Outline, draft: Draft, reads: list[str] | None, idle: Idle) -> Self:
        ranges = {}
        for path, spans in idle.items():
            if replacement(draft[path]):
                continue
            excerpt = outline.excerpt(path, draft[path])
            # From just after the last byte that ran, so that what is gone counts as idle too.
            ranges[path] = [
                (
                    excerpt.origin(a - 1) + 1 if a else 0,
                    excerpt.origin(b) if b < len(excerpt.data) else outline.files[path].end,
                )
                for a, b in spans
            ]
        return cls(None if reads is None else frozenset([*reads, *idle]), ranges)

    def is_idle(self, part: Part) -> bool:
        if (known := self._known.get(part)) is None:
            spans = self.idle.get(part.path, ())
            index = bisect_left(spans, (part.start + 1,)) - 1
            known = self._known[part] = index >= 0 and part.end <= spans[index][1]
        return known

    def ran(self, part: Part) -> bool:
        return part.path in self.idle and not self.is_idle(part)

    def is_unread(self, path: str) -> bool:
        return self.reads is not None and path not in self.reads


def body_of(part: Part) -> Part | None:
    return next((child for child in part.children if child.role == "body"), None)
