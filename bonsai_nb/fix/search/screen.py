"""The fixer that needs no model: try small edits where the failing tests point, best first."""

import math
import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from bonsai_nb.analysis.changed_code import documented_examples
from bonsai_nb.core import controls
from bonsai_nb.core.behaviour import Answer
from bonsai_nb.core.branch import Candidate
from bonsai_nb.core.check import COMMAND, Result, whole_test
from bonsai_nb.core.edits import rewrite
from bonsai_nb.core.errors import EditError
from bonsai_nb.core.events import Provenance
from bonsai_nb.core.job import Job
from bonsai_nb.core.machine import cores
from bonsai_nb.core.paths import is_added
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.fix.search.suspects import RankedEdit, Spectrum, rank_edits
from bonsai_nb.fix.search.tidy import applied, tidied
from bonsai_nb.languages.spans import Source, line_range, meaning
from bonsai_nb.run.calls import may_vary
from bonsai_nb.run.commands import BRIEF
from bonsai_nb.run.messages import Message, Screened, Tested
from bonsai_nb.run.runner import Runner

_STEP = "search"
_BATCH = 20_000
_TESTS_PER_EDIT = 300  # the full run that confirms a winner has the rest
_HUNG_TESTS = 4  # each costs a second to trace
_FALSE_WINNERS = 6  # each costs a full run
_WINNERS_AT_A_SPOT = 2
# After the first edit that passes, the search goes on until it meets one of these limits.
_FURTHER_EDITS = 150
_FURTHER_SECONDS = 3  # of processor time
_FAR_FETCHED = 1 / 20  # of that edit's score
_SECONDS_AFTER_A_SPARE = 15  # and after one that passes but looks wrong, for this long
_NO_HORIZON = math.inf, math.inf

Way = Literal["hot", "cold"]  # see the probe's screen.py
# Each way has its turn until this share of the time is spent. Hot edits are many times cheaper,
# but the likeliest cold ones should not wait for them all.
_ROUNDS: list[tuple[Way, float]] = [
    ("hot", 0.3),
    ("cold", 0.5),
    ("hot", 0.85),
    ("cold", 1),
    ("hot", 1),
]


def _whole_tests(failing: list[str], passing: list[str]) -> tuple[list[str], set[str]]:
    """A subtest cannot be traced or run apart from its test."""
    whole = list(dict.fromkeys(map(whole_test, failing)))
    return whole, set(map(whole_test, passing)) - set(whole)


@dataclass
class Tally:
    """Takes the lanes' outcomes in the order of the edits, and says when there are enough.

    It counts edits and processor time, so that a busy machine finds what an idle one does.
    """

    scores: Sequence[float]  # of the edits, best first
    lanes: int
    wanted: int
    candidate: Callable[[int], Candidate | None]
    spot: Callable[[int], object] = lambda place: place  # the text that an edit replaces
    winners: dict[int, Candidate] = field(default_factory=dict)
    spares: dict[int, Candidate] = field(default_factory=dict)  # they pass, but look wrong
    reached: int = 0  # every edit before this one is accounted for
    tried: set[int] = field(default_factory=set)
    _spent: float = 0
    _horizon: tuple[float, float] = _NO_HORIZON  # in edits, and in seconds
    _waiting: dict[int, Screened] = field(default_factory=dict)
    _ended: set[int] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_settled(self) -> bool:
        edits, seconds = self._horizon
        return len(self.winners) >= self.wanted or self.reached >= edits or self._spent >= seconds

    def look_a_little_further(self) -> None:
        """The first edit that passes is often not the right one, but that one is seldom far."""
        least = self.scores[max(self.reached - 1, 0)] * _FAR_FETCHED
        plausible = sum(score >= least for score in self.scores)
        edits = min(plausible, self.reached + max(_FURTHER_EDITS, self.reached / 2))
        seconds = self._spent + max(_FURTHER_SECONDS, self._spent / 2)
        self._horizon = edits, seconds

    def add(self, outcomes: Iterable[Screened], ended_lane: int | None = None) -> None:
        with self._lock:
            self._waiting |= {screened.candidate: screened for screened in outcomes}
            if ended_lane is not None:
                self._ended.add(ended_lane)
            while self.reached < len(self.scores) and not self.is_settled:
                place = self.reached
                screened = self._waiting.pop(place, None)
                if screened is None and place % self.lanes not in self._ended:
                    break  # a lane that lags may still hold a more plausible winner
                self.reached += 1
                if screened:
                    self.tried.add(place)
                    self._spent += screened.seconds
                if screened and screened.passed and (found := self.candidate(place)):
                    self._take(screened, found)

    def _take(self, screened: Screened, found: Candidate) -> None:
        place = screened.candidate
        alike = [n for n in [*self.winners, *self.spares] if self.spot(n) == self.spot(place)]
        # Where any word will do, the edits only switch something off.
        if screened.breaks_an_example or len(alike) >= _WINNERS_AT_A_SPOT:
            self.spares[place] = found
            if self._horizon == _NO_HORIZON:
                self._horizon = math.inf, self._spent + _SECONDS_AFTER_A_SPARE
        else:
            self.winners[place] = found
            if self._horizon[0] == math.inf:
                self.look_a_little_further()


@dataclass
class Search:
    """Iterate to get candidates that passed screening, most plausible first.

    They come as many at a time as can be run side by side. The caller confirms each with a full
    run, and reports back through `kept`.
    """

    snapshot: Snapshot
    result: Result
    targets: list[str]
    runner: Runner
    job: Job
    wanted: int
    hint: str = ""
    protected: Callable[[str], Collection[int] | None] = lambda _: ()  # lines, or None for all
    is_known: Callable[[Candidate], bool] = lambda _: False
    answers: Sequence[Answer] = ()  # which an edit must also agree with
    share: float = 1  # of the time that a search is allowed
    meanwhile: Callable[[], None] = lambda: None  # for a core that is idle during the trace
    kept: int = 0
    tried: int = 0
    screening_seconds: float = 0
    ending: str = "every edit was tried"
    _seen: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        # A reproduction test screens alone; the full run that confirms a winner has the suite.
        added = [test.partition("::")[0] for test in self.targets if is_added(test)]
        self._alone = added[0] if added and added[0].endswith(".py") else None
        kept = (path for path in self.snapshot if path == self._alone or not is_added(path))
        self._files = {path: self.snapshot[path] for path in kept}
        self._ignored = [test for test in self.result.failing if test not in self.targets]
        self._spectrum = Spectrum(*_whole_tests(self.targets, self.result.named("passed")))

    def __iter__(self) -> Iterator[list[Candidate]]:
        try:
            yield from self._candidates()
        finally:
            self.job.progress(_STEP, None)

    def _candidates(self) -> Iterator[list[Candidate]]:
        if not hasattr(os, "fork"):
            self.ending = "it needs fork, which this system lacks"
            return
        chores = [self._trace, self.meanwhile][: self.runner.width]
        self.job.map(lambda chore: chore(), chores, len(chores))
        self._texts, suspects = rank_edits(
            self.snapshot,
            self._spectrum,
            self.result,
            lambda path, _: self.protected(path),
            self.hint,
        )
        if not suspects:
            self.ending = "the failing tests ran no Python code that it may change"
            return
        runner = self.runner
        # Hot needs tests that can be run one at a time: a harness has to have collected them.
        is_hot = (runner.has_harness or bool(self._alone)) and all(
            self.result.tests[t] == "failed" for t in self.targets
        )
        is_hot = is_hot and COMMAND not in self.targets
        hot = [s for s in suspects if is_hot and s.can_be_hot]
        cold = [s for s in suspects if not is_hot or s.needs_cold]

        budget = runner.settings.search_seconds * self.share
        offered = 0
        queues = {"hot": hot, "cold": cold}
        for way, share in _ROUNDS:
            while queues[way] and self.screening_seconds < budget * share:
                left = budget * share - self.screening_seconds
                winners = self._screen(way, queues[way], left)
                if winners and way == "hot":  # a constant may explain it better than its use does
                    least = winners[0][0]
                    likelier = [s for s in cold if s.score > least and not s.can_be_hot]
                    if likelier:
                        winners += self._screen("cold", likelier, left, has_a_winner=True)
                waiting = [candidate for _, candidate in sorted(winners, key=lambda w: -w[0])]
                while waiting:
                    some = waiting[: min(runner.width, self.wanted - self.kept)]
                    del waiting[: len(some)]
                    yield some
                    offered += len(some)
                    if self.kept >= self.wanted:
                        return
                    if offered - self.kept >= _FALSE_WINNERS:
                        self.ending = "edits that fixed the failing tests broke others"
                        return
                if self.kept:
                    return
        if hot or cold:
            self.ending = f"it stopped after {budget:g} s {controls.SEE_SEARCH_SECONDS}"

    def _trace(self) -> None:
        self.job.progress(_STEP, "tracing the tests")
        spectrum = self._spectrum
        task = {"hang_seconds": 1 if self.result.ending != "finished" else 0, **BRIEF}
        hung: list[str] = []

        def has_seen_enough(messages: list[Message]) -> bool:
            ended = (message for message in messages if isinstance(message, Tested))
            hung.extend(t.test for t in ended if t.message.rstrip().endswith("Hang"))
            return len(hung) >= _HUNG_TESTS

        seconds = 5 * self.runner.seconds
        seen = self.runner.observe(
            self._files, self.job, seconds, {"lines"}, task, has_seen_enough, self._alone
        )
        spectrum.add(seen)
        traced = seen.to_result()
        # Only now do we know these tests, as the probe names them.
        if task["hang_seconds"] or self._alone:
            spectrum.failing = [t for t in traced.failing if t in spectrum.seconds] or self.targets
            spectrum.passing = set(traced.named("passed"))
        # A test that fails for being traced, or brief, would reject every edit.
        self._ignored += set(traced.failing) & spectrum.passing
        spectrum.passing -= set(traced.failing)
        if not any(test in spectrum.seconds for test in spectrum.failing):
            spectrum.failing = [""]  # it failed outside any test

    def _screen(
        self, way: Way, queue: list[RankedEdit], seconds: float, has_a_winner: bool = False
    ) -> list[tuple[float, Candidate]]:
        """Takes edits off the queue until some pass, and a little longer in case more do."""
        batch = queue[:_BATCH]
        lanes = min(self.runner.width, cores(), 8, 1 + len(batch) // 20)
        scores = [suspect.score for suspect in batch]
        tally = Tally(
            scores,
            lanes,
            self.wanted,
            candidate=lambda place: self._candidate(batch[place]),
            spot=lambda place: (batch[place].path, *batch[place].edit[:2]),
        )
        if has_a_winner:
            tally.look_a_little_further()
        started = time.monotonic()

        def watch(messages: list[Message]) -> bool:
            tally.add(message for message in messages if isinstance(message, Screened))
            tried = self.tried + len(tally.tried)
            self.job.progress(_STEP, f"{tried:,} edits tried, {len(tally.winners)} pass so far")
            is_late = time.monotonic() - started > seconds
            return tally.is_settled or (is_late and bool(tally.tried))

        def lane(number: int) -> None:
            task = self._task(way, dict(list(enumerate(batch))[number::lanes]))
            self.runner.observe(
                self._files, self.job, seconds + self.runner.seconds, (), task, watch, self._alone
            )
            tally.add((), ended_lane=number)

        self.job.map(lane, range(lanes), lanes)
        self.screening_seconds += time.monotonic() - started
        self.tried += len(tally.tried)
        # If nothing was screened, this way does not work for this command.
        queue[:] = [s for place, s in enumerate(queue) if tally.tried and place not in tally.tried]
        winners = [(batch[place].score, found) for place, found in tally.winners.items()]
        return winners + [(0, found) for found in tally.spares.values()]

    def _task(self, way: Way, suspects: dict[int, RankedEdit]) -> dict[str, Any]:
        spectrum = self._spectrum
        failing = sorted(spectrum.failing, key=spectrum.seconds.__getitem__)
        names = [*failing, *sorted(spectrum.passing, key=lambda t: (spectrum.seconds[t], t))]
        places = {name: place for place, name in enumerate(names)}
        sources = {path: Source(self._texts[path]) for path in {s.path for s in suspects.values()}}
        groups: dict[int, list[int]] = {}
        candidates = []
        for number, (_, path, site, tests, edit) in suspects.items():
            candidate = {"id": number, "path": path, "group": str(id(site)), **edit._asdict()}
            if way == "hot":
                if id(site) not in groups:
                    covering = sorted(places[test] for test in tests if test in spectrum.passing)
                    groups[id(site)] = [*range(len(failing))][:50] + covering[:_TESTS_PER_EDIT]
                lines, starts = line_range(site.scopes[0]), sources[path].starts
                header = "if 1:" if site.scopes[0].col_offset else ""
                if site.owner:
                    header = f"class {site.owner}:"
                candidate["function"] = (
                    starts[lines.start - 1],
                    starts[lines.stop - 1],
                    lines.start,
                    header,
                )
            candidates.append(candidate)
        # A test that hung was stopped after a second, which says nothing of its proper time.
        hung = self.result.ending != "finished"
        seconds = [0.05 if hung and name in failing else spectrum.seconds[name] for name in names]
        may_run_more = way == "hot" and may_vary(self.runner)
        return {
            **BRIEF,
            "screen": way,
            "candidates": candidates,
            "sources": {path: source.text for path, source in sources.items()},
            "examples": {p: documented_examples(self._texts[p]) for p in sources if may_run_more},
            "groups": groups,
            "names": names,
            "seconds": seconds,
            "run_seconds": 0.15
            + 2 * (sum(seconds) + (0 if hung and "" in failing else spectrum.seconds[""])),
            "targets": list(map(whole_test, self.targets)),
            "answers": [
                {**vars(answer.call), "kind": answer.kind, "expected": answer.expected}
                for answer in self.answers
            ],
            "ignored": self._ignored,
            "modules": self._libraries(),
        }

    def _libraries(self) -> list[str]:
        """Modules worth importing once for all candidates: not the project's, nor pytest plugins."""
        own = {
            part.removesuffix(".py") for path in self._spectrum.tests_at for part in path.split("/")
        }
        return [
            name
            for name in self._spectrum.modules
            if name not in own and not name.startswith(("_", "pytest_", "test", "conftest"))
        ]

    def _candidate(self, suspect: RankedEdit) -> Candidate | None:
        """The edit as a candidate, unless it only spells an earlier one differently."""
        path = suspect.path
        old = self._texts[path]
        edit = tidied(old, suspect.edit)
        new = applied(old, edit)
        try:
            changes = {path: rewrite(self.snapshot, path, new)}
        except EditError:
            return None
        number = old.count("\n", 0, edit.start) + 1
        before, after = (" ".join(text.split()) for text in (old[edit.start : edit.end], edit.text))
        what = f"replaced `{before}` with `{after}`" if before else f"added `{after}`"
        failing = len(suspect.tests.intersection(self._spectrum.failing))
        reasoning = (
            f"The built-in search, with no model, {what} on line {number} of {path}. "
            f"That line is run by {failing} failing and "
            f"{len(suspect.tests & self._spectrum.passing)} passing tests. "
            "The search knows only what the check asks, so read the change before you keep it."
        )
        candidate = Candidate(
            changes, Provenance("fix", "search", edit.kind, self.hint, reasoning=reasoning)
        )
        identity = path + meaning(path, new)
        if identity in self._seen or self.is_known(candidate):
            return None
        self._seen.add(identity)
        return candidate
