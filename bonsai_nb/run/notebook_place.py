"""Runs a notebook file cell by cell, and compares what each shows with what was saved.

A run starts at the last cell that its snapshot changes, from a checkpoint. What the cells before
that did is known from the run that made the checkpoint.
"""

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from bonsai_nb.analysis import outputs
from bonsai_nb.core.cells import OUTPUT, Cell, NotebookCells
from bonsai_nb.core.check import Outcome
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.ipynb import CodeCell, Output
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import Files, Snapshot, fingerprint
from bonsai_nb.languages import dataflow
from bonsai_nb.languages.cells import magics_in
from bonsai_nb.run import reruns
from bonsai_nb.run.commands import Command
from bonsai_nb.run.observation import Aspect, Observation
from bonsai_nb.run.place import Place
from bonsai_nb.run.warm import PLAIN_TASK, START, WarmPlace
from bonsai_nb.run.watch import Listener

_WORTH_A_CHECKPOINT = 1.0  # seconds of cells since the last one
_ANY_ERROR = "BaseException"


@dataclass(frozen=True)
class _Compared:
    outcome: Outcome | None  # None: nothing was saved to compare with
    message: str = ""


class NotebookPlace:
    def __init__(self, place: Place, source: NotebookCells):
        self._warm = WarmPlace(place)
        self._root = place.project.files
        saved = source.notebook.cells
        self._cells = [c for c in source.cells if "skip-execution" not in saved[c.number - 1].tags]
        self._saved = [saved[cell.number - 1] for cell in self._cells]
        self._paths = [cell.path for cell in self._cells]
        self._passed: dict[str, Observation] = {}  # by the key of the state that the cell left
        self._finished: set[str] = set()
        self._root_keys = self._keys(self._root)

    def run(
        self,
        files: Files,
        command: Command,
        job: Job,
        observe: Collection[Aspect] = (),
        listener: Listener | None = None,
    ) -> Observation:
        """A trace or a task of the search is performed on the first cell that fails."""
        with self._warm.turn(files):
            keys = self._keys(files)
            if "versions" in command.task:
                return self._for_versions(files, keys, command, job)
            changed = [
                n for n, path in enumerate(self._paths) if files.get(path) != self._root[path]
            ]
            known = next((n for n, key in enumerate(keys[1:]) if key not in self._passed), None)
            start = len(self._cells) - 1 if known is None else known
            if {"lines", "values"} & set(observe) or command.task.keys() - PLAIN_TASK:
                return self._at_failure(files, keys, command, job, observe, listener)
            if keys[-1] in self._finished:  # it is being confirmed
                start = min([start, *changed])
            cells = self._run_cells(files, keys, start, command.seconds, job, changed)
            seen = self._summed(files, keys, cells, command.seconds, job)
            if keys[-1] not in self._warm or not all(map(_has_passed, cells)):
                return seen
            self._finished.add(keys[-1])
            if not command.task.get("check"):
                return seen
            checked = self._warm.run(keys[-1], files, command, job, observe)
        return replace(
            seen,
            tests=seen.tests | checked.tests,
            messages=seen.messages | checked.messages,
            denied=checked.denied,
            borne_out=self._borne_out(files, [], [], command.task["check"], seen.borne_out),
        )

    def _keys(self, files: Files, salt: str = "") -> list[str]:
        """For the state before each cell, and after the last."""
        others = Snapshot({p: f for p, f in files.items() if p not in self._paths}).digest
        texts = (text_of(path, files[path]) if path in files else "" for path in self._paths)
        return [START, *list(accumulate(texts, fingerprint, initial=others + salt))[1:]]

    def _run_cells(
        self,
        files: Files,
        keys: list[str],
        start: int,
        seconds: float,
        job: Job,
        changed: Collection[int] = (),
        end: int | None = None,
    ) -> list[Observation]:
        """What each cell does, up to the first that fails. From `start` on, that is seen afresh."""
        start = max(n for n in range(start + 1) if keys[n] in self._warm)
        cells = [self._passed[key] for key in keys[1 : start + 1]]
        spent = 0.0
        try:
            for n in range(start, len(self._cells) if end is None else end):
                job.progress("notebook", f"{self._cells[n]} of {self._cells[-1].number}")
                stay = n == start or n in changed or spent > _WORTH_A_CHECKPOINT
                command = Command(seconds=seconds, task=self._step(n))
                seen = self._warm.advance(keys[n], keys[n + 1], files, command, job, stay=stay)
                cells.append(seen)
                # Every candidate starts after a slow cell, or at the failure, of the notebook as it is.
                is_shared = keys[n] == self._root_keys[n] and keys[n] not in self._warm.precious
                if is_shared and (spent > _WORTH_A_CHECKPOINT or not _has_passed(seen)):
                    self._warm.precious.append(keys[n])
                if keys[n + 1] not in self._warm or not _has_passed(seen):
                    break
                self._passed[keys[n + 1]] = seen
                spent = seen.seconds + (0 if stay else spent)
        finally:
            job.progress("notebook", None)
        return cells

    def _step(self, n: int) -> dict[str, object]:
        cell, saved = self._cells[n], self._saved[n]
        step = {"step": "cell", "path": cell.path, "name": str(cell), "is_first": n == 0}
        return step | {"count": saved.count, "meant": self._meant_error(n)}

    def _meant_error(self, n: int) -> str:
        """An error is not meant where the save shows that it stopped a Run All."""
        saved, later = self._saved[n], self._saved[n + 1 :]
        if "raises-exception" in saved.tags or "nbval-raises-exception" in saved.tags:
            return saved.error.type if saved.error else _ANY_ERROR
        has_stopped_it = later and all(cell.count is None and not cell.outputs for cell in later)
        return saved.error.type if saved.error and not has_stopped_it else ""

    def _for_versions(
        self, files: Files, keys: list[str], command: Command, job: Job
    ) -> Observation:
        """They share the cells before the first that any of them changes."""
        versions = command.task["versions"]
        paths = versions["versions"][0]
        n = min((self._paths.index(p) if p in self._paths else 0 for p in paths), default=0)
        if n and keys[n] not in self._warm:
            self._run_cells(files, keys, n, command.seconds, job, end=n)
        n = max(m for m in range(n + 1) if keys[m] in self._warm)
        steps = [self._step(m) for m in range(n, len(self._cells))]
        task = {**command.task, "versions": versions | {"steps": steps, "cells": self._paths[n:]}}
        return self._warm.run(keys[n], files, replace(command, task=task), job, {"tests"})

    def _at_failure(
        self,
        files: Files,
        keys: list[str],
        command: Command,
        job: Job,
        observe: Collection[Aspect],
        listener: Listener | None,
    ) -> Observation:
        n = next((n for n, key in enumerate(keys[1:]) if key not in self._passed), len(self._cells))
        cells = self._run_cells(files, keys, n, command.seconds, job, end=n)
        if keys[n] not in self._warm:
            return cells[-1]
        task = dict(command.task)
        if n < len(self._cells):
            task = {key: value for key, value in task.items() if key != "pytest"}
            task |= {"main": self._paths[n], "name": str(self._cells[n]), "check": ""}
        flow = reruns.flow_of(files, self._paths[: n + 1])
        own = {place for place, statement in enumerate(flow) if statement.cell == task["main"]}
        used = {statement.cell for statement in dataflow.leading_to(own, flow)}
        earlier = [path for path in self._paths[:n] if path in used]
        task["rerun"] = reruns.plan(files, earlier)
        task["earlier_values"] = "values" in observe
        return self._warm.run(keys[n], files, replace(command, task=task), job, observe, listener)

    # Against the saved outputs

    def _summed(
        self, files: Files, keys: list[str], cells: list[Observation], seconds: float, job: Job
    ) -> Observation:
        ran = [seen for seen in cells if _has_passed(seen)]
        compared = [self._compared(n, seen) for n, seen in enumerate(ran)]
        differing = [n for n, each in enumerate(compared) if each.outcome == "failed"]
        if differing and len(ran) == len(self._cells):
            for n, again in self._again(files, differing, seconds, job):
                compared[n] = self._compared(n, ran[n], again)

        tests: dict[str, Outcome] = {}
        messages = {}
        for n, cell in enumerate(self._cells):
            tests[str(cell)] = "passed" if n < len(ran) else "missing"
            # Until the notebook runs, it is not known which differences are chance.
            is_known = n < len(ran) and (n not in differing or len(ran) == len(self._cells))
            if is_known and (outcome := compared[n].outcome):
                tests[f"{cell}{OUTPUT}"] = outcome
                if outcome == "failed":
                    messages[f"{cell}{OUTPUT}"] = self._warm.place.redacted(compared[n].message)
        last, seconds = cells[-1], sum(seen.seconds for seen in cells)
        summed = replace(last, tests=tests, messages=messages, seconds=seconds, shown=[], output="")
        if len(ran) == len(self._cells):
            matching = [n for n, each in enumerate(compared) if each.outcome == "passed"]
            return replace(summed, exit_code=0, borne_out=self._borne_out(files, ran, matching))
        name = str(self._cells[len(ran)])
        tests[name] = "failed"
        messages[name] = next(iter(last.messages.values()), f"The run {last.ending}.")
        return replace(summed, denied={name: last.denied[name]} if name in last.denied else {})

    def _again(
        self, files: Files, places: Sequence[int], seconds: float, job: Job
    ) -> Iterator[tuple[int, Observation]]:
        """These cells in another run from the top, which shares nothing with the first."""
        keys, end = self._keys(files, "again"), places[-1] + 1
        start = next((n for n in range(end) if keys[n + 1] not in self._passed), None)
        if start is not None:
            changed = [
                n for n, path in enumerate(self._paths) if files.get(path) != self._root[path]
            ]
            self._run_cells(files, keys, start, seconds, job, changed[-1:], end)
        return ((n, self._passed[keys[n + 1]]) for n in places if keys[n + 1] in self._passed)

    def _compared(self, n: int, seen: Observation, again: Observation | None = None) -> _Compared:
        saved, now = _comparable(self._cells[n], self._saved[n]), _outputs(seen)
        error = self._saved[n].error
        if error and self._meant_error(n) and not any(s.type == "error" for s in seen.shown):
            return _Compared("failed", f"no longer raises {error.type}")
        found = outputs.difference(saved, now)
        if found and again and _varies(now, _outputs(again)):
            found = outputs.steady_difference(saved, now, _outputs(again))
            if not found:
                return _Compared("skipped")
        if found:
            return _Compared(
                "failed", f"now gives {found.now or 'nothing'} for {found.was or 'nothing'}"
            )
        return _Compared("passed" if outputs.has_values(saved) else None)

    def _borne_out(
        self,
        files: Files,
        ran: list[Observation],
        matching: list[int],
        check: str = "",
        known: Mapping[str, list[int]] = {},
    ) -> dict[str, list[int]]:
        """The lines that a matching output or an assertion depends on."""
        texts = {path: text_of(path, files[path]) for path in self._paths if path in files}
        flow = dataflow.statements(texts | {"": check})
        showing = {
            (self._paths[n], shown.line)
            for n in matching
            for shown in ran[n].shown
            if outputs.has_values([Output(shown.type, shown.text, shown.html)])  # type: ignore[arg-type]
        }
        ends = {
            place
            for place, each in enumerate(flow)
            if not each.cell
            or isinstance(each.node, ast.Assert)
            or any((each.cell, line) in showing for line in each.lines)
        }
        # `df.plot()` looks as if it might change `df`, but only its picture could bear it out.
        drawing = {
            path
            for path, saved in zip(self._paths, self._saved, strict=True)
            if any(output.kind == "picture" for output in saved.outputs)
        }
        showers = [flow[place] for place in ends]
        support = [
            each
            for each in dataflow.leading_to(ends, flow)
            if not (each.cell in drawing and isinstance(each.node, ast.Expr)) or each in showers
        ]
        # An import computes nothing, so it is enough that the notebook runs.
        imports = [each for each in flow if isinstance(each.node, ast.Import | ast.ImportFrom)]
        lines = {path: set(numbers) for path, numbers in known.items()}
        for statement in [*support, *imports] if support else []:
            lines.setdefault(statement.cell, set()).update(statement.lines)
        for path in filter(reruns.is_module, files):
            if any(reruns.imports(s.node, reruns.importers([path], files)) for s in support):
                lines[path] = set(range(1, files[path].data.count(b"\n") + 2))
        return {path: sorted(numbers) for path, numbers in lines.items() if path}


def _has_passed(seen: Observation) -> bool:
    return bool(seen.tests) and not seen.failing and seen.ending == "finished"


def _outputs(seen: Observation) -> list[Output]:
    return [Output(each.type, each.text, each.html) for each in seen.shown if each.type != "error"]


def _varies(first: list[Output], second: list[Output]) -> bool:
    return bool(outputs.difference(first, second) or outputs.difference(second, first))


def _comparable(cell: Cell, saved: CodeCell) -> Sequence[Output]:
    """What a shell command or a magic shows is about the machine, not about the code."""
    is_plain = all(
        magic.startswith(("%time ", "%%time", "%matplotlib", "%run ")) and "timeit" not in magic
        for magic in magics_in(cell.source).values()
    )
    return saved.outputs if is_plain and "nbval-ignore-output" not in saved.tags else ()
