"""A failing run, studied once, so that each candidate can be compared with it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from bonsai_nb.core.check import Check, Objection, whole_test
from bonsai_nb.judge import by_text, skips
from bonsai_nb.judge.doing_less import Shortfall
from bonsai_nb.judge.failure import PlacedFailure, failures_of
from bonsai_nb.judge.given import dropped_work, given_output, given_value
from bonsai_nb.judge.made_up import MadeUp, Spy
from bonsai_nb.judge.protected import Protection
from bonsai_nb.judge.reach import Reach
from bonsai_nb.judge.same_answer import same_answer
from bonsai_nb.judge.sources import CHECK, Rewrite, Sources
from bonsai_nb.judge.unasserted import avoidable_assertions, unchecked_steps
from bonsai_nb.languages.statements import Statement, has_statements
from bonsai_nb.run.commands import CHECK_FILE, defines_tests
from bonsai_nb.run.observation import Observation
from bonsai_nb.run.witnessed import Watching, Witnessed

_WITH_CALLS = 10  # tests
_MOST_GIVEN = 30  # tests
_MOST_COUNTED = 50  # files


class Baseline:
    def __init__(self, sources: Sources, check: Check, seen: Observation):
        self.sources = sources
        self.seen = seen
        self.failures = list(failures_of(seen, sources))
        self.protection = Protection(sources, check, seen, self.failures)
        self.watched: Witnessed | None = None  # in a second run, as `watching` asks

    @cached_property
    def _unchecked(self) -> list[tuple[PlacedFailure, list[Statement]]]:
        """The failures of which the check says nothing but that they happen."""
        causes = (failure.cause for failure in self.failures if failure.cause)
        found = ((f, unchecked_steps(f, self.protection)) for f in (*self.failures, *causes))
        return [(failure, steps) for failure, steps in found if steps is not None]

    @cached_property
    def _avoidable(self) -> list[tuple[PlacedFailure, Statement]]:
        failures = (f for f in self.failures[:_MOST_GIVEN] if not f.is_group)
        found = ((f, s) for f in failures for s in avoidable_assertions(f, self.protection))
        # Under pytest, a check that is written in Python has other lines.
        return [
            (f, s) for f, s in found if s.path != CHECK or not defines_tests(self.protection.check)
        ]

    @cached_property
    def _compared(self) -> list[PlacedFailure]:
        tested = (f for f in self.failures if f.is_assertion and f.steps)
        return [f for f in tested if self.protection.is_test_file(f.steps[0].path)][:_WITH_CALLS]

    def watching(self, changed: list[str]) -> Watching:
        counted = {step.path for _, steps in self._unchecked for step in steps}
        is_scripts_failure = self._unchecked and self.protection.is_blind and not changed
        if is_scripts_failure or any(not steps for _, steps in self._unchecked):
            # Which of its code had run by then, or where it failed if it only gave an exit code.
            ran = (path for path in self.seen.reads or () if has_statements(path))
            counted.update(
                sorted(p for p in ran if not self.protection.is_test_file(p))[:_MOST_COUNTED]
            )
        if self._unchecked:
            counted.update(filter(has_statements, changed))
        avoidable = self._avoidable if changed else []
        counted.update(assertion.path for _, assertion in avoidable)
        test_files = [
            *filter(self.protection.is_test_file, self.sources.code),
            CHECK_FILE,
            "<check>",
        ]
        return Watching(
            counted=tuple(sorted(counted)),
            tests=tuple(
                {whole_test(failure.test) for failure, _ in (*self._unchecked, *avoidable)}
            ),
            calls_of=tuple({whole_test(failure.test) for failure in self._compared}),
            test_files=tuple(test_files) if self._compared else (),
        )

    @property
    def needs_watching(self) -> bool:
        is_possible = not self.protection.check.outputs  # a notebook's cells run from checkpoints
        return self.watched is None and is_possible and bool(self._unchecked or self._compared)

    def shortcuts(self, rewrite: Rewrite, after: Observation, spy: Spy) -> Iterator[Objection]:
        """The ways in which tests now pass without the failure being mended."""
        before = self.watched or Witnessed()
        gone = [failure for failure, _ in self._unchecked if failure.test not in after.failing]
        made_up = None if self.protection.check.outputs else MadeUp(rewrite, gone, after, spy)
        for failure, steps in self._unchecked:
            if failure.test in after.failing:
                continue
            yield from by_text.cut_short(failure, rewrite)
            if failure.type not in ("SyntaxError", "IndentationError", "TabError") or steps:
                test = whole_test(failure.test)
                reach = Reach(before, test)
                if not steps:
                    error, steps = reach.last_exception(self.sources)
                    failure = replace(failure, type=error)
                shortfall = Shortfall(rewrite, reach, Reach(after.witnessed, test), made_up)
                yield from filter(None, [shortfall.of(failure, steps)])
        for failure, assertion in self._avoidable:
            twin, reach = rewrite.twin(assertion), Reach(after.witnessed, whole_test(failure.test))
            if failure.test not in after.failing and twin and reach.count(twin) == 0:
                yield Objection("avoids", assertion.path, assertion.lines.start, failure.test)
        for failure in self.failures[:_MOST_GIVEN]:
            if failure.test not in after.failing:
                yield from filter(None, [given_value(failure, self.protection, rewrite)])
        for failure in self._compared:
            if failure.test not in after.failing:
                test = whole_test(failure.test)
                old, new = before.called.get(test), after.witnessed.called.get(test)
                yield from filter(None, [same_answer(failure, old, new, rewrite)])
        if self.protection.check.outputs:
            yield from filter(None, [dropped_work(rewrite)])
        if self.protection.check.outputs or self.protection.comparing_commands:
            yield from filter(None, [given_output(rewrite)])
        yield from skips.skipped_by_change(self.seen, after, rewrite)
        yield from skips.skipped_by_us(self.seen)
