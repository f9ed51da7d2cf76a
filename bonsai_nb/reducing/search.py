"""The loop: plan a round of deletions, run them side by side, merge those that held, trace again.

A round's width does not depend on the number of workers, so neither does the result.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field

from bonsai_nb.reducing import guard
from bonsai_nb.reducing.odds import Facts
from bonsai_nb.reducing.parts import Part
from bonsai_nb.reducing.project import Draft
from bonsai_nb.reducing.schedule import NO_CODE, Batch, Schedule
from bonsai_nb.reducing.trace import Trace
from bonsai_nb.reducing.trials import Trials

WIDTH = 10
_ENDLESS = re.compile("^it (timed out|ran out of memory)|Maximum call stack|RecursionError")


@dataclass
class Search:
    trials: Trials
    reducers: Set[str]
    kept: list[str]  # files that stay as they are
    held: list[Part]  # these stay, though parts of them may go
    likely: list[str]
    on_accept: Callable[[str], None]
    on_reject: Callable[[str, str], None]
    secrets: Callable[[Draft, Trace], list[Part]]  # the innermost parts that hold one
    is_steady: Callable[[Draft], bool]  # asked when a draft that was accepted does not fail again
    candidates: int = 0
    is_exhausted: bool = False
    trace: Trace = field(default_factory=Trace)
    schedule: Schedule = field(default_factory=Schedule)

    def __post_init__(self) -> None:
        self.outline, self.failure = self.trials.outline, self.trials.oracle.failure
        self.draft = self.outline.whole()
        self._can_trace = True
        paths = list(dict.fromkeys(path for path, _ in self.failure.frames))
        self.outline.open(paths)
        files = self.outline.files
        self._stack = [
            files[frame[0]].holding(self.outline.offset(frame)) for frame in self.failure.frames
        ]
        self._way_past = guard.way_past(self._stack)
        source = "\n".join(
            self.outline.original[path].data.decode(errors="replace") for path in paths
        )
        self.allowance = (
            0 if self.trials.predicate else guard.allowance(self.failure, self._stack, source)
        )

    def run(self, budget: int, until: Callable[[], bool] = bool) -> None:
        if budget and self.trace.reads is None and not self.candidates:
            self._retrace(self.draft)
        while self.candidates < budget and not until():
            facts, room = self._facts(), budget - self.candidates
            urgent = [
                above for part in self.secrets(self.draft, self.trace) for above in part.lineage()
            ]
            is_strict = self.allowance == guard.ALL
            batches = self.schedule.plan(facts, min(WIDTH, max(1, room - 2)), urgent, is_strict)
            if batches:
                self._round(batches, facts, budget)
            elif not self.schedule.forget():
                self.is_exhausted = True
                return

    def _round(self, batches: list[Batch], facts: Facts, budget: int) -> None:
        size = self.outline.size(self.draft)
        tried: list[tuple[Batch, Draft]] = []

        def drafts() -> Iterator[Draft]:  # each is made while the one before it runs
            for batch in batches:
                if (draft := self._drafted(batch, size)) is not None:
                    tried.append((batch, draft))
                    yield draft

        is_strict = self.allowance == guard.ALL and self._can_trace
        outcomes = self.trials.judge_all(drafts(), is_strict)
        self.candidates += len(tried)
        passed = []
        for (batch, draft), outcome in zip(tried, outcomes, strict=True):
            reason = outcome.reason
            if is_strict and not reason:
                reason = self._gutted(
                    batch, facts, Trace.of(self.outline, draft, outcome.reads, outcome.idle)
                )
            if reason:
                self._reject(batch, reason)
            else:
                passed.append((batch, draft))
        if not passed:
            return
        batch, draft = min(passed, key=lambda pair: self.outline.size(pair[1]))
        together = {part: why for parts, _ in passed for part, why in parts.items()}
        can_merge = len(passed) > 1 and self.candidates < budget
        if can_merge and (merged := self._drafted(together, size)) is not None:
            self.candidates += 1
            outcome = self.trials.judge(merged, self._can_trace)
            trace = Trace.of(self.outline, merged, outcome.reads, outcome.idle)
            if not outcome.reason and not (is_strict and self._gutted(together, facts, trace)):
                batch, draft = together, merged
        if set(batch.values()) - NO_CODE and self._begins_to_spin(draft):
            spins = self._would_spin([draft for _, draft in passed])
            for (guilty, _), is_guilty in zip(passed, spins, strict=True):
                if is_guilty:
                    self._reject(guilty, "once repaired, it would never end")
            if all(spins):
                return
            batch, draft = passed[spins.index(False)]
        if self.candidates < budget and not self._retrace(draft):
            self._reject(batch, "it then fails only now and then")
            return
        self.draft = draft
        self.schedule.generation += 1
        self.on_accept(describe(batch))

    def _drafted(self, batch: Batch, size: int) -> Draft | None:
        """Nothing is run that is no smaller. What would not parse is taken out of the batch."""
        draft = self.outline.without(self.draft, batch)
        for path in sorted({part.path for part in batch} & draft.keys()):
            while not self.outline.parses(path, draft[path]):
                culprit = self._first_to_break([part for part in batch if part.path == path])
                self._reject({culprit: batch.pop(culprit)}, "it does not parse")
                draft = self.outline.without(self.draft, batch)
        if len(draft) == len(self.draft) and self.outline.size(draft) >= size:
            if batch:
                self._reject(batch, "it is no smaller")
            return None
        return draft

    def _first_to_break(self, parts: list[Part]) -> Part:
        path = parts[0].path

        def breaks(last: int) -> bool:
            gone = self.outline.without({path: self.draft[path]}, parts[: last + 1])[path]
            return not self.outline.parses(path, gone)

        return parts[bisect_left(range(len(parts) - 1), True, key=breaks)]

    def _begins_to_spin(self, draft: Draft) -> bool:
        if not self._would_spin([draft])[0]:
            return False
        if self._would_spin([self.draft])[0]:  # it is our way past that does it
            self._way_past = None
        return self._way_past is not None

    def _would_spin(self, drafts: list[Draft]) -> list[bool]:
        """A loop that the failure breaks out of seems to need nothing that makes it end."""
        if not self._way_past:
            return [False] * len(drafts)
        past = (self.outline.without(draft, [self._way_past]) for draft in drafts)
        outcomes = self.trials.judge_all(past, False)
        return [bool(_ENDLESS.search(outcome.reason)) for outcome in outcomes]

    def _reject(self, batch: Batch, reason: str) -> None:
        self.schedule.reject(batch, reason)
        self.on_reject(describe(batch), reason)

    def _gutted(self, batch: Batch, facts: Facts, after: Trace) -> str:
        """Where the failure says nothing of the value, the code that computes it must run as before."""
        if "other test" in batch.values() and set(batch.values()) <= NO_CODE:
            return ""
        for part in (inner for whole in facts.whole for inner in whole.walk(facts.gone)):
            if part.path in self.trace.idle and part.role not in ("comment", "pragma", "file"):
                if self.trace.ran(part) != after.ran(part):
                    return f"the code under test no longer runs as it did, in {part.path}"
        return ""

    def _retrace(self, draft: Draft) -> bool:
        """Also a second run of the draft. Says whether it still fails."""
        if not self._can_trace:
            return True
        outcome = self.trials.judge(draft, trace=True)
        if outcome.reason:
            self._can_trace = not self.is_steady(draft)  # if it is, tracing disturbs it
            return not self._can_trace
        trace = Trace.of(self.outline, draft, outcome.reads, outcome.idle)
        if any(map(trace.is_idle, self._stack)):  # another tracer has taken over from ours
            trace = Trace(trace.reads)
        self.trace = trace
        self.outline.open(trace.reads or ())
        return True

    def _facts(self) -> Facts:
        outline, files = self.outline, self.outline.files
        gone = {part for parts in self.draft.values() for part in parts}
        gone.update(file for path, file in files.items() if path not in self.draft)
        tests = list(self._failing_tests(gone))
        words = re.findall(r"[\w.@-]+", " ".join(self.trials.bench.setup.argv))
        started = [f for word in words for f in outline.named.get(word, ()) if f not in gone]
        outline.open(file.path for file in started)
        stack = self._stack or tests
        whole = guard.guarded(
            outline, gone, self.trace, stack, self.failure, self.allowance, started
        )
        checks = [part for part in self._stack if part.role == "assertion"]
        return Facts(
            outline,
            self.draft,
            gone,
            self.trace,
            anchors=[
                *self._stack,
                *tests,
                *self.held,
                *guard.ways_out(self._stack, gone, self.trace),
            ],
            whole=[*whole, *checks, *(files[path] for path in self.kept)],
            likely=[
                files[path]
                for path in self.likely
                if path in self.draft and not self.trace.is_unread(path)
            ],
            words=words,
            reducers=self.reducers,
            knows_test=bool(self._stack or tests),
            untouched=set(self.kept),
        )

    def _failing_tests(self, gone: Set[Part]) -> Iterator[Part]:
        """By name, as a stack may be cut off before it reaches the test."""
        name = self.failure.test
        if not name or any(
            above.role == "test" for part in self._stack for above in part.lineage()
        ):
            return
        for path in sorted(self.outline.opened):
            for part in self.outline.files[path].walk(gone):
                if (
                    part.role == "test"
                    and part.name
                    and re.search(rf"(?<!\w){re.escape(part.name)}(?!\w)", name)
                ):
                    yield part


def describe(batch: Batch) -> str:
    if len(batch) == 1:
        (part,) = batch
        what = part.role if part.role != "file" else ""
        return " ".join(filter(None, [what, what and part.name[:40], what and "in", part.path]))
    nouns = ("file", "comment", "test", "function", "import", "dependency")
    counts = Counter(part.role if part.role in nouns else "other part" for part in batch)
    return ", ".join(
        f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in counts.most_common()
    ).replace("cys", "cies")
