"""Chooses which deletions to try together, and learns from those that were rejected.

Deleting a batch gains its bytes if none of it is needed, so parts are taken in the order of
hazard per byte for as long as the expected gain rises. A rejection says that one of the batch is
needed: its hazards are scaled up until only half of it fits a batch, which is a search by halves
that looks first where the risk is.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from bonsai_nb.languages.outline.parts import ANYWHERE, Part
from bonsai_nb.reducer.rejection import Rejection
from bonsai_nb.reducer.search.priors import Evidence, Marking, Odds

Batch = dict[Part, str]  # each part, and why it was thought spare
_NO_CODE = frozenset({"other test", "unread", "comment"})
_REJECTED_HAZARD, _DOUBT = 2.0, 0.2
_STUCK = 3
_MISSING = re.compile(
    r"""(?:attribute|name|named|module|member|open|directory:|import|resolve|find|fixture)\ ['"`]([^'"`]+)
      | ([\w$]+)\ is\ not\ (?:defined|a\ function|a\ constructor|iterable)
      | KeyError:\ '([^']+) | variable\ '(\w+) | script:\ "([^"]+)""",
    re.VERBOSE,
)


@dataclass
class Schedule:
    rejected: list[tuple[Batch, int]] = field(default_factory=list)  # and in which generation
    generation: int = 0  # counts accepted drafts
    setbacks: int = 0  # counts the rounds in which nothing held
    _missed: Counter[Part | None] = field(default_factory=Counter)  # members, by their class
    _needed: list[Part] = field(default_factory=list)

    def reject(self, batch: Batch, rejection: Rejection) -> None:
        """An error that names what is missing saves the search by halves."""
        names = {name for groups in _MISSING.findall(rejection.output) for name in groups if name}
        names |= {piece for name in names for piece in re.split("[./]", name)[-2:]}
        names |= {name.rpartition("/")[2] for name in names}
        named = {
            part: why
            for part, why in batch.items()
            if part.name
            and (
                part.name in names or (part.role == "file" and part.name.partition(".")[0] in names)
            )
        }
        self.rejected.append((named or batch, self.generation))
        # Methods that are looked up in a row would otherwise be found one to a run.
        for holder in {part.parent for part in named if part.role == "member"}:
            self._missed[holder] += 1
            for part in batch if self._missed[holder] >= _STUCK else ():
                if part.parent is holder and part.role == "member":
                    self.rejected.append(({part: batch[part]}, self.generation))

    def forget(self) -> bool:
        """What was needed before other things went may be needed no longer."""
        recent = [entry for entry in self.rejected if entry[1] == self.generation]
        has_forgotten = len(recent) < len(self.rejected)
        self.rejected = recent
        self._needed = []
        self._missed.clear()
        return has_forgotten

    def plan(self, evidence: Evidence, width: int, urgent: Iterable[Part] = ()) -> list[Batch]:
        """Up to `width` batches, best first. `urgent` parts hold secrets.

        Other tests go before any code, as the slice is then seen more sharply.
        """
        while True:
            marking = Marking(evidence, self._needed)
            odds = marking.odds()
            open_sets = self._open(evidence, odds)
            known = set(self._needed)
            needed = [next(iter(parts)) for parts in open_sets if len(parts) == 1]
            fresh = [
                part for part in dict.fromkeys(needed) if part not in known and odds[part].reason
            ]
            if not fresh:
                break
            self._needed += fresh
        barred = {*needed, *self._needed}
        hazards = {part: found.hazard for part, found in odds.items() if part not in barred}
        # Each part that promised much and had to stay makes the next such promise less likely.
        size = evidence.outline.size(evidence.draft)
        bold = {part for part, found in odds.items() if not found.reason and found.gain > size / 20}
        doubt = _DOUBT * len(bold & barred)
        hazards |= {part: hazards[part] + doubt for part in bold - barred}
        open_sets = [parts for parts in open_sets if barred.isdisjoint(parts)]
        for parts in sorted(open_sets, key=len):
            scale = max(1, _REJECTED_HAZARD / sum(hazards[part] for part in parts))
            hazards.update({part: hazards[part] * scale for part in parts})
        if any(odds[part].reason == "other test" for part in hazards):
            hazards = {p: h for p, h in hazards.items() if odds[p].reason in _NO_CODE}
        gains = {part: odds[part].gain for part in hazards}
        gains |= {part: gains[part] + 1e6 for part in urgent if part in gains}

        # A rejection casts doubt on its whole batch, so what is spare never goes with live code.
        spare = {part: hazard for part, hazard in hazards.items() if odds[part].reason}
        # Nor does what may change how the slice runs go with what must not.
        asides = {p: h for p, h in spare.items() if p in evidence.slice.asides}
        others = {part: hazard for part, hazard in spare.items() if part not in asides}
        pools = [asides, *(_by_place(others, odds) if self.setbacks >= _STUCK else [others])]
        offers = [offer for pool in pools for offer in _greedy(pool, gains, 2 * width)]
        if sum(value for value, _ in offers) < size / 20:
            live = {part: hazard for part, hazard in hazards.items() if part not in spare}
            offers += _greedy(live, gains, 2 * width)

        batches = []
        for value, seeds in offers:
            batch = _with_users(seeds, evidence, marking.spare)
            if any(batch >= set(parts) for parts in open_sets):  # known to fail
                self.rejected.append(({p: odds[p].reason for p in seeds}, self.generation))
                if len(seeds) == 1 or not any(set(seeds) >= set(parts) for parts in open_sets):
                    continue
                batch = _with_users(seeds[: len(seeds) // 2], evidence, marking.spare)
            batches.append((value, {part: odds[part].reason for part in odds if part in batch}))
        batches.sort(key=lambda entry: -entry[0])
        if not batches and hazards:
            return self.plan(evidence, width, urgent)
        # While one batch outweighs the rest, they are better planned once its result is known.
        worthy = [batch for value, batch in batches if value >= batches[0][0] / 12]
        return worthy[:width]

    def _open(self, evidence: Evidence, odds: Mapping[Part, Odds]) -> list[list[Part]]:
        """What is left of each rejected batch, unless enough has changed to explain it."""
        found = []
        for batch, _ in self.rejected:
            left = [
                p
                for p in batch
                if p.path in evidence.draft and evidence.gone.isdisjoint(p.lineage())
            ]
            same = [p for p in left if p in odds and bool(odds[p].reason) == bool(batch[p])]
            if len(same) > 0.75 * len(left):
                found.append(same)
        return found


def _by_place(hazards: Mapping[Part, float], odds: Mapping[Part, Odds]) -> list[dict[Part, float]]:
    """Code that reads its own names or docstrings needs much that looks spare, but in few files."""
    pools: dict[tuple[str, bool], dict[Part, float]] = defaultdict(dict)
    for part, hazard in hazards.items():
        path = "" if part.role == "file" else part.path
        pools[path, odds[part].reason == "comment"][part] = hazard
    return list(pools.values())


def _greedy(
    hazards: Mapping[Part, float], gains: Mapping[Part, float], count: int
) -> Iterator[tuple[float, list[Part]]]:
    """Batches and their expected gains."""
    taken: set[Part] = set()
    batch: list[Part] = []
    hazard = gain = 0.0
    for part in sorted(hazards, key=lambda part: hazards[part] / gains[part]):
        if not taken.isdisjoint(part.lineage()):
            continue
        if batch and hazards[part] > math.log1p(gains[part] / gain):
            yield gain * math.exp(-hazard), batch
            batch, hazard, gain, count = [], 0, 0, count - 1
            if not count:
                return
        batch.append(part)
        taken.add(part)
        hazard, gain = hazard + hazards[part], gain + gains[part]
    if batch:
        yield gain * math.exp(-hazard), batch


def _with_users(seeds: list[Part], evidence: Evidence, spare: Mapping[Part, str]) -> set[Part]:
    """A file goes with its imports and re-exports, and a definition with the spare code that names it."""
    batch, pending = set(seeds), [part for part in seeds if part in spare]
    while pending:
        part = pending.pop()
        if spare[part] in ("unread", "comment"):
            continue
        inner = part.walk(evidence.gone) if part.role in ("import", "file") else [part]
        for key in {key for each in inner for key in each.defines}:
            is_loose = key[0] == ANYWHERE and (part.role == "file" or spare[part] == "never ran")
            for user in () if is_loose else evidence.outline.users.get(key, ()):
                holder = next((above for above in user.lineage() if above in spare), None)
                if holder and holder not in batch and evidence.gone.isdisjoint(user.lineage()):
                    batch.add(holder)
                    pending.append(holder)
    return batch
