"""A test's failure, placed among the statements of the code."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from bonsai_nb.analysis.failures import frames_in, read_failures
from bonsai_nb.core.check import BUILD, COMMAND, whole_test
from bonsai_nb.judge.assertions import guard_of, is_about_status, is_assertion
from bonsai_nb.judge.sources import CHECK, Sources
from bonsai_nb.languages.statements import Statement
from bonsai_nb.run.commands import CHECK_FILE
from bonsai_nb.run.messages import Stack
from bonsai_nb.run.observation import Observation
from bonsai_nb.run.witnessed import Attempt

_ASSERTION_ERRORS = ("AssertionError", "Failed", "JestAssertionError")
_MOST = 200


@dataclass(frozen=True)
class PlacedFailure:
    test: str
    type: str
    message: str
    steps: tuple[Statement, ...]  # the project's statements that it went through, outermost first
    text: str = ""  # all that the test runner said
    expression: str = ""
    phase: str = "call"
    is_group: bool = False  # a file of tests did not load
    missed: tuple[Attempt, ...] = ()  # the files that the test's run looked for in vain
    place: tuple[int, int] | None = None  # a line and column in the last step, of what raised
    cause: "PlacedFailure | None" = None  # the error that a handler only turned into this one

    @property
    def is_assertion(self) -> bool:
        gave_up = self.type in ("", "SystemExit", "Error") and any(
            map(is_assertion, self.steps[-1:])
        )
        return gave_up or self.type in _ASSERTION_ERRORS

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.type, self.message.partition("\n")[0][:200]]))


def failures_of(seen: Observation, sources: Sources) -> Iterator[PlacedFailure]:
    # A test's first failure counts, and any crash before an exit.
    ordered = sorted(seen.stacks, key=lambda stack: stack.phase == "exit")
    own = {stack.test: stack for stack in reversed(ordered) if stack.phase != "child"}
    children = {stack.test: stack for stack in seen.stacks if stack.phase == "child"}
    missing = [attempt for attempt in seen.witnessed.attempts if attempt.is_missing]
    for test in (test for test in seen.failing[:_MOST] if test != BUILD):
        text = seen.output if test == COMMAND else seen.messages.get(test, "")
        if stack := own.get(test) or own.get(""):
            failure = _from_stack(test, stack, sources)
            if stack.caught and _only_passes_on(failure.steps):
                caught = _from_stack(test, stack.caught, sources)
                caught = replace(caught, steps=failure.steps[:-1] + caught.steps)
                failure = caught if failure.is_assertion else replace(failure, cause=caught)
            if failure.type == "SystemExit" and not any(map(guard_of, failure.steps[-1:])):
                failure = replace(failure, steps=())  # what went wrong was somewhere else
        else:
            failure = _from_text(test, f"{text}\n{seen.messages.get(test, '')}", sources)
        child = children.get(whole_test(test))
        is_passed_on = failure.type == "CalledProcessError" or any(
            map(is_about_status, failure.steps[-1:])
        )
        if child and is_passed_on:  # the test only saw that a program crashed
            inner = _from_stack(test, child, sources)
            failure = replace(inner, steps=failure.steps + inner.steps, phase=failure.phase)
        missed = tuple(attempt for attempt in missing if attempt.is_in(test))
        yield replace(failure, text=text, is_group=seen.tests[test] == "error", missed=missed)


def _only_passes_on(steps: tuple[Statement, ...]) -> bool:
    """`except ValueError: self.fail()` says no more than the error itself would."""
    step = steps[-1] if steps else None
    if not (step and step.parent and step.parent.kind == "handler"):
        return False
    return step.kind == "raise" or step.tokens[1:2] == ("False",) or "fail" in step.tokens


def _from_stack(test: str, stack: Stack, sources: Sources) -> PlacedFailure:
    places = (_in_check(path, line) for path, line in stack.frames if path and line)
    steps = _distinct(sources.module(path).nearest(line) for path, line in places)
    steps = _without_rethrow(steps)
    failure = PlacedFailure(test, stack.type, stack.message, steps, place=stack.place)
    return replace(failure, expression=stack.expression, phase=stack.phase)


def _without_rethrow(steps: tuple[Statement, ...]) -> tuple[Statement, ...]:
    """A handler that raises the error again is in its traceback, but a fixed run never goes there."""
    for last, step in enumerate(steps[:-1]):
        handling = [
            n for n in range(last + 1) if any(b.kind == "handler" for b in steps[n].blocks())
        ]
        if step.kind == "raise" and handling:
            return steps[: handling[-1]] + _without_rethrow(steps[last + 1 :])
    return steps


def _in_check(path: str, line: int) -> tuple[str, int]:
    if path == CHECK_FILE:
        return CHECK, line - 1
    return CHECK if path == "<check>" else path, line


def _from_text(test: str, text: str, sources: Sources) -> PlacedFailure:
    """Where the probe did not see it: in Node, in a worker, or in a run that we stopped."""
    found = next(iter(read_failures(text, sources.files)), None)
    frames = (
        found.frames if found and found.frames else [f[:2] for f in frames_in(text, sources.files)]
    )
    steps = [
        sources.module(path).nearest(line, column)
        for path, line in frames
        for column in _columns(text, path, line)
    ]
    kind, message = (found.kind, found.message) if found else ("", "")
    places = ((line, c) for path, line in frames[:1] for c in _columns(text, path, line) if c)
    return PlacedFailure(test, kind, message, _distinct(reversed(steps)), place=next(places, None))


def _columns(text: str, path: str, line: int) -> list[int | None]:
    found = re.findall(rf"{re.escape(path)}:{line}:(\d{{1,6}})\b", text)
    return [int(column) - 1 for column in dict.fromkeys(found)] or [None]


def _distinct(steps: Iterable[Statement | None]) -> tuple[Statement, ...]:
    """The innermost stays last, though it may be a callback on the line that handed it over."""
    known = list(filter(None, steps))
    distinct = tuple(dict.fromkeys(known))
    return distinct if distinct[-1:] == tuple(known[-1:]) else (*distinct, known[-1])
