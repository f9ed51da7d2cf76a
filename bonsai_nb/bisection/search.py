"""Bisection over a history with merges and versions that cannot be tested. It runs nothing itself."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from bonsai_nb.core.events import VersionState

Parents = Mapping[str, Sequence[str]]  # oldest first; a parent that is no key is known to be good
States = Mapping[str, VersionState]

_INSIDE_A_STRETCH = 12  # tries between two skipped versions, in the hope of one that runs


class Ancestry:
    def __init__(self, parents: Parents):
        self.parents = parents
        self.order = list(parents)
        self._ancestors: dict[str, int] = {}  # as bits, each version's own included
        for index, (version, above) in enumerate(parents.items()):
            bits = 1 << index
            for parent in above:
                bits |= self._ancestors.get(parent, 0)
            self._ancestors[version] = bits

    def narrow(self, test: Callable[[list[str]], States], known: States, width: int) -> list[str]:
        """The versions of which one is the first bad one. The last of them is known to be bad.

        `known` must say that the newest is bad. `test` gets up to `width` versions at a time.
        """
        states, guesses = dict(known), 0
        while True:
            bits = min(
                (self._suspects(v, states) for v in self._first_bad(states)), key=int.bit_count
            )
            suspects = [version for i, version in enumerate(self.order) if bits >> i & 1]
            if len(suspects) == 1:
                # That its parents are good may so far be only an inference.
                due = [
                    p for p in self.parents[suspects[0]] if p not in states and p in self.parents
                ]
            else:
                due, is_guess = self._next(suspects, bits, states, width)
                guesses += len(due) if is_guess else 0
            if not due or guesses > _INSIDE_A_STRETCH:
                return suspects
            states |= test(due)

    def _first_bad(self, states: States) -> list[str]:
        """The oldest bad versions from which the failure may have come down to the newest.

        One that only good versions follow was mended, and the newest fails for a later reason.
        """
        unmended = {self.order[-1]}
        for version in reversed(self.order):
            if version in unmended:
                unmended.update(p for p in self.parents[version] if states.get(p) != "good")
        bad = {v: i for i, v in enumerate(self.order) if v in unmended and states.get(v) == "bad"}
        bits = sum(1 << index for index in bad.values())
        return [
            version
            for version, index in bad.items()
            if self._ancestors[version] & bits == 1 << index
        ]

    def _suspects(self, bad: str, states: States) -> int:
        """A good version clears its ancestors, unless the bug came and went before it."""
        bits = self._ancestors[bad]
        own = 1 << (bits.bit_length() - 1)
        for version, state in states.items():
            cleared = self._ancestors.get(version, 0)
            if state == "good" and not cleared & own:
                bits &= ~cleared
        return bits

    def _next(
        self, suspects: list[str], bits: int, states: States, width: int
    ) -> tuple[list[str], bool]:
        """Splits the longest untried runs, first those at either end, which no skip has cut off."""
        line = sorted(suspects[:-1], key=lambda v: (self._ancestors[v] & bits).bit_count())
        walls = [-1, *(i for i, version in enumerate(line) if version in states), len(line)]
        gaps = [line[start + 1 : end] for start, end in pairwise(walls)]
        ends = [gap for gap in (gaps[:1] if len(gaps) == 1 else [gaps[0], gaps[-1]]) if gap]
        chosen = ends or sorted(filter(None, gaps), key=len, reverse=True)[:width]
        parts = max(1, width // max(1, len(chosen))) + 1
        due = [gap[len(gap) * cut // parts] for gap in chosen for cut in range(1, parts)]
        return list(dict.fromkeys(due)), not ends
