"""Follows exceptions: tries the mends that the probe proposes for one, and goes on to the next."""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from bonsai_nb.core.cells import OUTPUT, NotebookCells
from bonsai_nb.core.edits import differences, lines_of, text_of
from bonsai_nb.core.job import Job
from bonsai_nb.core.secrets import REDACTED
from bonsai_nb.core.snapshot import File, Snapshot
from bonsai_nb.core.values import Raised
from bonsai_nb.fix.search import silent, syntax
from bonsai_nb.fix.search.scope import Scope
from bonsai_nb.run.messages import Failed, Mend
from bonsai_nb.run.notebook_place import PAST

_STEP = "search"
_STEPS = 200
_STEPS_IN_A_STATEMENT = 8
_GUESS = 0.5  # a mend that weighs less needs an assertion or a saved output to bear it out
_SURE = 0.8
_SETTLED = 0.7  # once one that weighs more gets past its statement, no other is tried there


class Link(NamedTuple):
    error: Raised
    kind: str
    changes: dict[str, File]


class Chain(NamedTuple):
    steps: tuple[Link, ...]
    failure: Failed | None  # what is still raised after them

    @property
    def changes(self) -> dict[str, File]:
        return {path: file for step in self.steps for path, file in step.changes.items()}


class _Proposal(NamedTuple):
    kind: str
    weight: float
    texts: dict[str, str]


class _Outcome(NamedTuple):
    failure: Failed | None
    passed: Collection[str]
    is_clean: bool


@dataclass
class Mender:
    """Iterate to get chains of mends after which nothing is raised, most plausible first."""

    scope: Scope
    job: Job
    tried: int = 0
    # Failing that, the chain that gets furthest. With no steps, it is the failure at the start.
    furthest: Chain = field(default_factory=lambda: Chain((), None))
    _wasted_seconds: float = 0
    _seen: set[str] = field(default_factory=set)
    _unmended: list[Failed] = field(default_factory=list)  # in a notebook's cells, in order

    def __iter__(self) -> Iterator[Chain]:
        files = self.scope.files
        self._seen.add(files.digest)
        try:
            self.job.progress(_STEP, "reading the error")
            start = self._run(files)
            self.furthest = Chain((), start.failure)
            is_mended = False
            for chain in self._continued(files, start, (), 0):
                is_mended = True
                yield chain
            if self._is_notebook and not is_mended:
                yield from self._after_the_unmended()
        finally:
            self.job.progress(_STEP, None)

    def _after_the_unmended(self) -> Iterator[Chain]:
        """A cell with no mend does not hold up the cells that do not need it."""
        while self.furthest.failure and self.furthest.failure.test not in self._past:
            self._unmended.append(self.furthest.failure)
            steps, files = self.furthest.steps, self.scope.files.changed(self.furthest.changes)
            start = self._run(files)
            self.furthest = Chain(steps, start.failure)
            for chain in self._continued(files, start, steps, 0):
                yield chain._replace(failure=self._unmended[0])
        if self._unmended:
            self.furthest = self.furthest._replace(failure=self._unmended[0])

    @property
    def _past(self) -> list[str]:
        return [*self.scope.ignored, *(failure.test for failure in self._unmended)]

    def _continued(
        self, files: Snapshot, before: _Outcome, steps: tuple[Link, ...], in_statement: int
    ) -> Iterator[Chain]:
        failure = before.failure
        if not failure or len(steps) >= _STEPS or in_statement >= _STEPS_IN_A_STATEMENT:
            return
        can_be_borne_out = self._is_notebook or self.scope.is_asserted(failure, files)
        for kind, weight, texts in self._proposals(files, failure):
            if self._wasted_seconds > self.scope.runner.settings.search_seconds:
                return
            changes = self.scope.changes(files, texts)
            mended = files.changed(changes)
            is_guess = weight < _GUESS
            if not changes or mended.digest in self._seen or (is_guess and not can_be_borne_out):
                continue
            self._seen.add(mended.digest)
            self.tried += 1
            self.job.progress(_STEP, f"step {len(steps) + 1}: {failure.raised.type}, {kind}")
            started = time.monotonic()
            after = self._run(mended)
            longer = (*steps, Link(failure.raised, kind, changes))
            is_borne_out = (
                f"{failure.test}{OUTPUT}" in after.passed if self._is_notebook else after.is_clean
            )
            if is_guess and not is_borne_out:
                self._wasted_seconds += time.monotonic() - started
            elif after.is_clean:
                yield Chain(longer, None)
            elif after.failure and _is_further(files, before, mended, after):
                has_moved = _has_moved(files, failure, mended, after.failure)
                if has_moved and len(longer) > len(self.furthest.steps):
                    self.furthest = Chain(longer, after.failure)
                yield from self._continued(
                    mended, after, longer, 0 if has_moved else in_statement + 1
                )
                is_wrong_value = after.failure.raised.type == "AssertionError"
                is_settled = weight >= _SETTLED or after.failure.test != failure.test
                if has_moved and is_settled and not is_wrong_value:
                    return
                # Another mend of this cell would only lead to the same search of the later ones.
                stop = self.furthest.failure
                if self._is_notebook and stop and self.furthest.steps[: len(longer)] == longer:
                    if stop.test != failure.test and stop.raised.type != "AssertionError":
                        return
            else:
                self._wasted_seconds += time.monotonic() - started

    @property
    def _is_notebook(self) -> bool:
        return isinstance(self.scope.runner.project.cells, NotebookCells)

    @cached_property
    def _once_ran(self) -> set[str]:
        """The cells of a notebook file that ran, or have no error saved, when it was written."""
        source = self.scope.runner.project.cells
        assert isinstance(source, NotebookCells)
        return {str(c) for c in source.cells if not source.notebook.cells[c.number - 1].error}

    def _run(self, files: Snapshot) -> _Outcome:
        scope = self.scope
        mend: dict[str, object] = {"paths": scope.python, "cells": scope.cells}
        task = {"mend": mend, "ignored": scope.ignored}
        # A notebook is run plainly, which leaves checkpoints, and then asked about where it stops.
        seen = scope.observe(files, self.job, {PAST: self._past} if self._is_notebook else task)
        passed = {test for test, outcome in seen.tests.items() if outcome == "passed"}
        failing = [t for t in seen.failing if t not in self._past and not t.endswith(OUTPUT)]
        is_denied = any(test in seen.denied for test in failing)
        failures = seen.failures
        if self._is_notebook and failing:
            is_readable = seen.ending == "finished" and not is_denied
            mend["once_ran"] = failing[0] in self._once_ran
            task |= {PAST: self._past, "ignored": []}
            failures = scope.observe(files, self.job, task).failures if is_readable else []
            kind, _, message = seen.to_result().headline(failing[0]).partition(": ")
            failures = failures or [Failed(failing[0], Raised(kind, message))]
        crashes = [failure for failure in failures if failure.raised.type != "AssertionError"]
        failure = next(iter(crashes or failures), None)
        if failure and is_denied:  # what confinement caused is never mended
            failure = replace(failure, mends=[], findings=[])
        has_ended = seen.ending == "finished" or bool(self._unmended)
        return _Outcome(failure, passed, not failing and not failure and has_ended)

    def _proposals(self, files: Snapshot, failure: Failed) -> Iterator[_Proposal]:
        raised = failure.raised
        path = raised.frames[-1].path if raised.frames else ""
        if path in files and raised.type in ("SyntaxError", "IndentationError", "TabError"):
            if parsed := syntax.parsing(text_of(path, files[path])):
                yield _Proposal(parsed.kind, 1, {path: parsed.text} | self._python_2(files, parsed))
        elif path in files and raised.frames[-1].code.startswith("print"):
            # `print >>log, x` and `print ("%d") % n` parse, and raise.
            text = syntax.from_python_2(text_of(path, files[path]))
            yield _Proposal(syntax.PYTHON_2, 1, {path: text})
        # What pandas now does silently shows later, as an error about the data. To mend that would hide it.
        is_about_data = not any(mend.weight >= _SURE for mend in failure.mends)
        is_about_data = is_about_data and raised.type.endswith(
            ("ValueError", "TypeError", "NaNError")
        )
        if is_about_data and raised.frames and raised.frames[0].path in self.scope.cells:
            cells = self.scope.cells[: self.scope.cells.index(raised.frames[0].path) + 1]
            for kind, texts in silent.edits(files, cells, was_python_2=False):
                yield _Proposal(kind, _SETTLED, texts)
        for mend in failure.mends:
            # An edit that moves a secret arrives without it.
            is_whole = all(edit.path in files and REDACTED not in edit.text for edit in mend.edits)
            # A name that another cell sets is no slip for a near one.
            is_unset = raised.type == "NameError" and raised.expression in self.scope.unset
            if is_whole and not (is_unset and mend.kind == "wrong name"):
                yield _Proposal(mend.kind, mend.weight, dict(_edited(files, mend)))

    def _python_2(self, files: Snapshot, first: syntax.Parsed) -> dict[str, str]:
        """If one cell is Python 2, the others are."""
        cells = self.scope.cells if first.kind == syntax.PYTHON_2 and self._is_notebook else ()
        parsed = {path: syntax.parsing(text_of(path, files[path])) for path in cells}
        return {path: new.text for path, new in parsed.items() if new and new.kind == first.kind}


def _edited(files: Snapshot, mend: Mend) -> Iterator[tuple[str, str]]:
    for path, edits in groupby(sorted(mend.edits, reverse=True), lambda edit: edit.path):
        text = text_of(path, files[path])
        for edit in edits:
            text = text[: edit.start] + edit.text + text[edit.end :]
        yield path, text


def _place(files: Snapshot, failure: Failed) -> list[tuple[str, int]]:
    """Each frame's file, and its line counted from the end, which a mend above it leaves be."""
    frames = [frame for frame in failure.raised.frames if frame.path in files]
    return [(f.path, f.line - len(files[f.path].data.splitlines())) for f in frames]


def _has_moved(old_files: Snapshot, old: Failed, new_files: Snapshot, new: Failed) -> bool:
    """Whether the new error is somewhere that the mend did not touch."""
    was, now = old.raised, new.raised
    if not was.expression or _place(old_files, old) != _place(new_files, new):
        return True
    return now.expression != was.expression and now.expression in was.frames[-1].code


def _is_further(old_files: Snapshot, old: _Outcome, new_files: Snapshot, new: _Outcome) -> bool:
    assert old.failure and new.failure
    was, now = old.failure.raised, new.failure.raised
    if len(new.passed) != len(old.passed) and old.failure.test != new.failure.test:
        return len(new.passed) > len(old.passed)
    if not was.expression or now.type == "AssertionError":  # it did not parse; it runs now
        return True
    places = _place(old_files, old.failure), _place(new_files, new.failure)
    for before, after in zip(*places, strict=False):
        if before != after:
            # In a function, a loop may reach an earlier line later.
            return (
                before[0] != after[0]
                or after[1] > before[1]
                or was.frames[-1].function != "<module>"
            )
    lines = [frame.code for frame in was.frames], [frame.code for frame in now.frames]
    return (was.type, was.message) != (now.type, now.message) or lines[0] != lines[1]


def described(step: Link, before: Snapshot, names: dict[str, str]) -> str:
    """`names` has what to call each file that is a cell."""
    places = []
    for path, file in step.changes.items():
        old, new = (lines_of(text_of(path, each)) for each in (before[path], file))
        first = next((start for _, _, start, _ in differences(old, new)), 0)
        places.append(f"line {first + 1} of {names.get(path, path)}")
    more = f" and {len(places) - 3} more" if len(places) > 3 else ""
    return f"{step.error.headline} Mended on {', '.join(places[:3])}{more} ({step.kind})."
