"""Runs a notebook file cell by cell, and compares what each shows with what was saved.

A run starts at the last cell that its snapshot changes, from a checkpoint. What the cells before
that did is known from the run that made the checkpoint. After a cell that raises, it goes on with
the cells that do not need that one.
"""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, takewhile

from bonsai_nb.analysis import outputs
from bonsai_nb.analysis.failures import frames_in
from bonsai_nb.core.cells import OUTPUT, Cell, NotebookCells
from bonsai_nb.core.check import Outcome
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.ipynb import CodeCell, Output
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import Files, Snapshot, fingerprint
from bonsai_nb.languages import dataflow
from bonsai_nb.languages.cell_code import magics_in
from bonsai_nb.run import reruns
from bonsai_nb.run.commands import Command
from bonsai_nb.run.observation import Aspect, Observation
from bonsai_nb.run.obstacles import Denial
from bonsai_nb.run.place import Place
from bonsai_nb.run.warm import PLAIN_TASK, START, WarmPlace
from bonsai_nb.run.watch import Listener

# In a task: the only cells that the run goes on from if they raise. It is then a trial of the search.
PAST = "past"
UNTIL = "until"  # the cell after which a trial ends

_WORTH_A_CHECKPOINT = 1.0  # seconds of cells since the last one
_ANY_ERROR = "BaseException"
_IMPORTED = "imported"  # the checkpoint before the first cell
# These are slow to import, and doing it early changes nothing.
_LIBRARIES = re.compile(
    r"^(?:from|import) +(numpy|pandas|scipy|sklearn|seaborn|sympy|networkx|statsmodels\.api|"
    r"pylab|matplotlib\.pyplot|matplotlib)\b",
    re.MULTILINE,
)
_SETS_UP_IMPORTS = re.compile(r"environ|%env|sys\.(path|modules)|chdir|%cd|%%(write)?file")


@dataclass(frozen=True)
class _Ran:
    """What one cell did, after the cells above it."""

    seen: Observation
    outcome: Outcome  # "missing" if it needs a cell that raised
    lost: frozenset[str]  # the names that are now not as they should be
    is_last: bool = False  # it left no state to go on from


@dataclass(frozen=True)
class _Compared:
    outcome: Outcome | None  # None: nothing was saved to compare with
    message: str = ""


class NotebookPlace:
    def __init__(self, place: Place, source: NotebookCells):
        self._warm = WarmPlace(place)
        self._warm.precious.append(_IMPORTED)
        self._root = place.project.files
        saved = source.notebook.cells
        self._cells = [c for c in source.cells if "skip-execution" not in saved[c.number - 1].tags]
        self._saved = [saved[cell.number - 1] for cell in self._cells]
        self._paths = [cell.path for cell in self._cells]
        self._ran: dict[str, _Ran] = {}  # by the key of the state that the cell left
        self._judged: set[str] = set()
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
            keys, past = self._keys(files), command.task.get(PAST)
            command = replace(command, task={k: v for k, v in command.task.items() if k != PAST})
            if last := command.task.get(UNTIL):
                keys = keys[: list(map(str, self._cells)).index(last) + 2]
                ran = self._results(files, keys, command.seconds, job)
                return self._summed(files, ran, command.seconds, job, is_trial=True)
            if "versions" in command.task:
                return self._for_versions(files, keys, command, job)
            if {"lines", "values"} & set(observe) or command.task.keys() - PLAIN_TASK:
                return self._at_failure(files, keys, past or (), command, job, observe, listener)
            if past is None and keys[-1] in self._judged:
                self._confirm(files, keys, command.seconds, job)
            ran = self._results(files, keys, command.seconds, job, past)
            if past is None:
                self._judged.add(keys[-1])
            seen = self._summed(files, ran, command.seconds, job, is_trial=past is not None)
            if seen.exit_code != 0 or not command.task.get("check"):
                return seen
            self._run_cells(files, keys, len(self._cells), command.seconds, job)
            if keys[-1] not in self._warm:
                return self._summed(files, self._known(keys), command.seconds, job)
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
        return [_IMPORTED, *list(accumulate(texts, fingerprint, initial=others + salt))[1:]]

    def _changed(self, files: Files) -> list[int]:
        return [n for n, path in enumerate(self._paths) if files.get(path) != self._root[path]]

    def _stops(self, n: int, ran: _Ran, past: Collection[str] | None) -> bool:
        is_passed_over = past is None or str(self._cells[n]) in past
        return ran.is_last or (ran.outcome == "failed" and not is_passed_over)

    def _known(self, keys: list[str], past: Collection[str] | None = None) -> list[_Ran]:
        """As far as these cells have been run before, or to where the run stops."""
        known = []
        for n, key in enumerate(takewhile(self._ran.__contains__, keys[1:])):
            known.append(self._ran[key])
            if self._stops(n, known[-1], past):
                break
        return known

    def _results(
        self,
        files: Files,
        keys: list[str],
        seconds: float,
        job: Job,
        past: Collection[str] | None = None,
    ) -> list[_Ran]:
        known = self._known(keys, past)
        has_stopped = known and self._stops(len(known) - 1, known[-1], past)
        if len(known) < len(keys) - 1 and not has_stopped:
            self._run_cells(files, keys, len(known), seconds, job, past, end=len(keys) - 1)
        return self._known(keys, past)

    def _confirm(self, files: Files, keys: list[str], seconds: float, job: Job) -> None:
        """Runs again from the first change. With none, only the first cell that raised."""
        changed, start = self._changed(files), len(self._known(keys, ())) - 1
        if any(files.get(p) != f for p, f in self._root.items() if p not in self._paths):
            changed.append(0)
        self._run_cells(files, keys, min([start, *changed]), seconds, job, None if changed else ())

    def _run_cells(
        self,
        files: Files,
        keys: list[str],
        start: int,
        seconds: float,
        job: Job,
        past: Collection[str] | None = None,
        end: int | None = None,
    ) -> None:
        """From the last checkpoint at or before cell `start`, to where the run stops."""
        self._import_libraries(files, seconds, job)
        start = max(n for n in range(start + 1) if keys[n] in self._warm)
        lost = self._ran[keys[start]].lost if start else frozenset()
        changed, flow = self._changed(files), cache(lambda: reruns.flow_of(files, self._paths))
        spent = 0.0
        try:
            for n in range(start, len(self._cells) if end is None else end):
                job.progress("notebook", f"{self._cells[n]} of {self._cells[-1].number}")
                own = (
                    [statement for statement in flow() if statement.cell == self._paths[n]]
                    if lost
                    else []
                )
                is_left_out = not lost.isdisjoint(dataflow.inputs(own))
                task = self._step(n) | {"only_imports": is_left_out}
                # With a grant, a cell that runs out of turn could do lasting harm.
                task["goes_on"] = not self._warm.place.sandbox.can_reach_out
                stay = n == start or n in changed or spent > _WORTH_A_CHECKPOINT
                command = Command(seconds=seconds, task=task)
                seen = self._warm.advance(keys[n], keys[n + 1], files, command, job, stay=stay)
                # Every candidate starts after a slow cell, or at the failure, of the notebook as it is.
                is_shared = keys[n] == self._root_keys[n] and keys[n] not in self._warm.precious
                if is_shared and (spent > _WORTH_A_CHECKPOINT or not _has_passed(seen)):
                    if all(ran.outcome == "passed" for ran in self._known(keys[: n + 1])):
                        self._warm.precious.insert(-1, keys[n])

                outcome: Outcome = "missing" if is_left_out else "passed"
                if not _has_passed(seen):
                    own = [statement for statement in flow() if statement.cell == self._paths[n]]
                    outcome, lost = "failed", lost | self._not_set(files, n, own, seen)
                elif is_left_out:
                    lost |= dataflow.set_by([s for s in own if not reruns.is_import(s.node)])
                else:
                    lost -= {name for statement in own for name in statement.binds}
                is_last = keys[n + 1] not in self._warm or "*" in lost
                ran = self._ran[keys[n + 1]] = _Ran(seen, outcome, lost, is_last)
                if self._stops(n, ran, past):
                    break
                spent = seen.seconds + (0 if stay else spent)
        finally:
            job.progress("notebook", None)

    def _not_set(
        self, files: Files, n: int, own: list[dataflow.CellStatement[str]], seen: Observation
    ) -> set[str]:
        """The names that a cell which raised has left unset or half done. Its other imports ran."""
        path = self._paths[n]
        if not own:  # it does not parse
            words = re.findall(r"(?<![\w.])[^\W\d]\w*", text_of(path, files[path]))
            return set(words) - {"print", "range", "len"}
        frames = frames_in("\n".join(seen.messages.values()), [path])
        line = frames[0].line if frames else 0
        unrun = [s for s in own if s.lines.stop > line and not reruns.is_import(s.node)]
        return dataflow.set_by([*unrun, *(s for s in own if line in s.lines)])

    def _import_libraries(self, files: Files, seconds: float, job: Job) -> None:
        """Once, so that each trial of a cell that imports them need not."""
        if _IMPORTED in self._warm:
            return
        texts = (cell.source for cell in self._cells)
        early = "\n".join(takewhile(lambda text: not _SETS_UP_IMPORTS.search(text), texts))
        project = self._warm.place.project
        beside = {re.split(r"[./]", p)[0] for p in (*files, *project.extras, *project.links)}
        names = [name for name in _LIBRARIES.findall(early) if name.split(".")[0] not in beside]
        for modules in (["IPython.core.interactiveshell", "bonsai_probe.mends", *names], []):
            command = Command(seconds=max(seconds, 60), task={"imports": modules})
            seen = self._warm.advance(START, _IMPORTED, files, command, job, stay=True)
            if _IMPORTED in self._warm:
                return
        raise CheckError(f"Python did not start for the cells. {seen.output}")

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
        if keys[n] not in self._warm:
            self._run_cells(files, keys, n, command.seconds, job, (), end=n)
        n = max(m for m in range(n + 1) if keys[m] in self._warm)
        steps = [self._step(m) for m in range(n, len(self._cells))]
        task = {**command.task, "versions": versions | {"steps": steps, "cells": self._paths[n:]}}
        return self._warm.run(keys[n], files, replace(command, task=task), job, {"tests"})

    def _at_failure(
        self,
        files: Files,
        keys: list[str],
        past: Collection[str],
        command: Command,
        job: Job,
        observe: Collection[Aspect],
        listener: Listener | None,
    ) -> Observation:
        ran = self._results(files, keys, command.seconds, job, past)
        n = len(ran) - self._stops(len(ran) - 1, ran[-1], past)
        self._run_cells(files, keys, n, command.seconds, job, past, end=n)
        if keys[n] not in self._warm:
            return self._known(keys, past)[-1].seen
        task = dict(command.task)
        if n < len(self._cells):
            task = {key: value for key, value in task.items() if key != "pytest"}
            task |= {"main": self._paths[n], "name": str(self._cells[n]), "check": ""}
        # The search for a wrong value edits the earlier cells in place.
        flow = [] if "mend" in task else reruns.flow_of(files, self._paths[: n + 1])
        own = {place for place, statement in enumerate(flow) if statement.cell == task["main"]}
        used = {statement.cell for statement in dataflow.leading_to(own, flow)}
        task["rerun"] = reruns.plan(files, [path for path in self._paths[:n] if path in used])
        task["earlier_values"] = "values" in observe
        return self._warm.run(keys[n], files, replace(command, task=task), job, observe, listener)

    # Against the saved outputs

    def _summed(
        self, files: Files, ran: list[_Ran], seconds: float, job: Job, is_trial: bool = False
    ) -> Observation:
        passed = [n for n, each in enumerate(ran) if each.outcome == "passed"]
        failed = [n for n, each in enumerate(ran) if each.outcome == "failed"]
        compared = {n: self._compared(n, ran[n].seen) for n in passed}
        differing = [n for n in passed if compared[n].outcome == "failed"]
        # Until every cell has had its turn, it is not asked which differences are chance.
        is_whole = not is_trial and len(passed) + len(failed) == len(self._cells)
        if differing and is_whole:
            keys = self._keys(files, "again")[: differing[-1] + 2]
            again = self._results(files, keys, seconds, job)  # from the top, sharing no cell
            for n in (n for n in differing if n < len(again) and again[n].outcome == "passed"):
                compared[n] = self._compared(n, ran[n].seen, again[n].seen)

        tests: dict[str, Outcome] = {}
        messages = {}
        denied: dict[str, Denial] = {}
        for n, name in enumerate(map(str, self._cells)):
            tests[name] = ran[n].outcome if n < len(ran) else "missing"
            if n in failed[1:] and name in ran[n].seen.denied and not is_trial:
                tests[name] = "missing"  # it is not to be mended, and the first failure may be
            elif n in failed:
                seen = ran[n].seen
                messages[name] = next(iter(seen.messages.values()), f"The run {seen.ending}.")
                denied |= {name: seen.denied[name]} if name in seen.denied else {}
            elif n in passed and (is_whole or n not in differing):
                if outcome := compared[n].outcome:
                    tests[name + OUTPUT] = outcome
                if outcome == "failed":
                    messages[name + OUTPUT] = self._warm.place.redacted(compared[n].message)
        matching = [n for n in passed if compared[n].outcome == "passed"]
        return replace(
            ran[failed[0] if failed else -1].seen,
            exit_code=int(len(passed) < len(self._cells)),
            tests=tests,
            messages=messages,
            denied=denied,
            seconds=sum(each.seen.seconds for each in ran),
            shown=[],
            output="",
            borne_out=self._borne_out(files, [r.seen for r in ran], matching) if is_whole else {},
        )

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
