"""Runs a cell on a copy of what the kernel holds."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from bonsai_nb.core.cells import KernelCells
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import Files
from bonsai_nb.languages import dataflow
from bonsai_nb.run import reruns
from bonsai_nb.run.commands import Command
from bonsai_nb.run.observation import Aspect, Observation
from bonsai_nb.run.place import Place
from bonsai_nb.run.warm import PLAIN_TASK, START, WarmPlace
from bonsai_nb.run.watch import Listener

_STATE = "state"
_STATE_SECONDS = 600
# For earlier cells that are run again only to see whether the bug is in them
_TRACE_SECONDS = 2
_TRACED_CELLS = 6


class KernelPlace:
    """A change to an earlier cell or a module is tried as the user would: by running again
    whatever depends on it. That counts only where the unchanged cells give the kernel's values.
    """

    def __init__(self, place: Place, cells: KernelCells | None, setup: Sequence[str] = ()):
        """`setup` is source to run first, which a record of 0.1 has in place of variables."""
        self._cells = cells
        self._setup = setup
        self._root = place.project.files
        self._earlier = [cell.path for cell in cells.cells[:-1]] if cells else []
        self._controls: dict[tuple[str, ...], str] = {}
        if cells:  # here only, so that the agent's shell cannot read them
            place = replace(place, readable=(*place.readable, cells.variables.folder))
        self._warm = WarmPlace(place)

    def run(
        self,
        files: Files,
        command: Command,
        job: Job,
        observe: Collection[Aspect] = (),
        listener: Listener | None = None,
    ) -> Observation:
        with self._warm.turn(self._root):
            if _STATE not in self._warm:
                self._make_state(job)
            again, obstacle = self._to_run_again(files, command, job)
            is_judged = "check" in command.task and "lines" not in observe and not listener
            if "lines" in observe:
                watched = reruns.after_any_change(files, self._earlier)
                again = self._with_cheap_cells(again, watched, command, job)
            task = {**command.task, "rerun": reruns.plan(files, self._earlier, always=again)}
            seen = self._warm.run(
                _STATE, files, replace(command, task=task), job, observe, listener
            )
            if is_judged and not obstacle and "passed" in seen.tests.values():
                obstacle = self._owed_to_rerun(files, again, seen, command, job)
        if not self._cells:
            return seen
        obstacles = seen.obstacles | dict.fromkeys(seen.tests if obstacle else (), obstacle)
        first = [path for path in self._earlier if path in (*self._cells.first, *again)]
        return replace(seen, obstacles=obstacles, rerun=first, shows_data=True)

    def _make_state(self, job: Job) -> None:
        task: dict[str, object] = {"step": "state", "setup": list(self._setup)}
        if cells := self._cells:
            # With the network, the cells that made a cursor would repeat what they did on its server.
            remake = {} if self._warm.place.sandbox.settings.network else dict(cells.remake)
            task |= {"variables": str(cells.variables.folder), "remake": remake}
            task |= {"first": cells.first}
        command = Command(seconds=_STATE_SECONDS, task=task)
        seen = self._warm.advance(START, _STATE, self._root, command, job, stay=True)
        if _STATE not in self._warm:
            why = next(iter([*seen.denied.values(), *seen.messages.values()]), seen.output)
            raise CheckError(f"The state that the cell starts from could not be made again. {why}")

    def _to_run_again(self, files: Files, command: Command, job: Job) -> tuple[list[str], str]:
        """The modules and cells, and why a run with them proves nothing, if it does not."""
        again = reruns.after_changes(self._root, files, self._earlier)
        cells = [path for path in again if path in self._earlier]
        if not cells or not self._control(cells, command, job):
            return again, ""
        # A cell such as `df = df.dropna()` needs the one that made its input, too.
        flow = reruns.flow_of(self._root, self._earlier)
        ends = {place for place, statement in enumerate(flow) if statement.cell in cells}
        needed = {*cells, *(statement.cell for statement in dataflow.leading_to(ends, flow))}
        wider = [path for path in self._earlier if path in needed]
        if not (problem := self._control(wider, command, job)):
            return [*(path for path in again if path not in cells), *wider], ""
        return again, self._cannot_judge(cells, problem)

    def _cannot_judge(self, cells: list[str], problem: str) -> str:
        assert self._cells
        names = " and ".join(str(cell) for cell in self._cells.cells if cell.path in cells)
        return f"Even unchanged, running {names} again {problem}, so this cannot be judged."

    def _owed_to_rerun(
        self, files: Files, again: list[str], seen: Observation, command: Command, job: Job
    ) -> str:
        """An obstacle, if all that the edits to earlier code add is that some cells run again."""

        def does_as_well(version: Files, always: list[str]) -> bool:
            task = {key: command.task[key] for key in PLAIN_TASK if key in command.task}
            task["rerun"] = reruns.plan(version, self._earlier, always)
            other = self._warm.run(_STATE, version, replace(command, task=task), job)
            return set(other.failing) <= set(seen.failing)

        cells = [path for path in again if path in self._earlier]
        if not cells:
            return ""
        for undone in dict.fromkeys([tuple(cells), tuple(again)]):  # then the modules too
            rest = {**files, **{path: self._root[path] for path in undone if path in self._root}}
            if all(rest.get(path) == files.get(path) for path in undone):
                continue
            due = reruns.after_changes(self._root, rest, self._earlier)
            if does_as_well(rest, [*due, *cells]) and not does_as_well(rest, due):
                return self._cannot_judge(cells, "ends the failure")
        return ""

    def _with_cheap_cells(
        self, again: list[str], watched: dict[str, list[str]], command: Command, job: Job
    ) -> list[str]:
        """A wrong value may come from an earlier cell, which a trace sees only if it runs."""
        can_reach_out = self._warm.place.sandbox.can_reach_out
        flow = reruns.flow_of(self._root, self._earlier)
        outward = {"open", *(name for s in flow if reruns.is_import(s.node) for name in s.binds)}
        risky = {s.cell for s in flow if can_reach_out and s.reads & outward}
        brief = replace(command, seconds=_TRACE_SECONDS)
        due = set(again)
        for path in reversed(self._earlier[-_TRACED_CELLS:]):
            wider = [other for other in self._earlier if other in {*due, *watched[path]}]
            if path not in due and risky.isdisjoint(wider) and not self._control(wider, brief, job):
                due.update(wider)
        modules = [path for path in again if path not in self._earlier]
        return [*modules, *(path for path in self._earlier if path in due)]

    def _control(self, cells: list[str], command: Command, job: Job) -> str:
        """What goes wrong when these cells run again unchanged, if anything does."""
        key = (*cells, str(command.seconds))
        if key not in self._controls:
            self._controls[key] = self._run_unchanged(cells, command, job)
        return self._controls[key]

    def _run_unchanged(self, cells: list[str], command: Command, job: Job) -> str:
        main = command.task["main"]
        texts = {path: text_of(path, self._root[path]) for path in [*self._earlier, main]}
        flow = dataflow.statements(texts | {"": command.task.get("check", "")})
        made = {name for s in flow if s.cell in cells for name in s.binds | s.changes}
        read = {name for s in flow if s.cell in (main, "") for name in s.reads}
        # What the cell changed before it raised cannot be as the earlier cells left it.
        spoilt = {name for s in flow if s.cell == main for name in s.binds | s.changes}
        first = self._cells.first if self._cells else ()
        spoilt -= {name for s in flow if s.cell in first for name in s.binds}
        names = sorted(made & read - spoilt)
        compare = Command(
            seconds=command.seconds, task={"compare": {"cells": cells, "names": names}}
        )
        seen = self._warm.run(_STATE, self._root, compare, job)
        if seen.exit_code != 0:
            return "fails"
        if seen.failing:
            return f"does not give the kernel's `{seen.failing[0]}`"
        if made & read & spoilt:
            task = {key: command.task[key] for key in PLAIN_TASK if key in command.task}
            task["rerun"] = reruns.plan(self._root, self._earlier, always=cells)
            if not self._warm.run(_STATE, self._root, replace(command, task=task), job).failing:
                return "ends the failure"
        return ""
