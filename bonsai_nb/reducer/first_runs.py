"""Establishes the failure: that there is one, that it is steady, and that the copy did not cause it."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from bonsai_nb.core import controls, limits
from bonsai_nb.core.check import COMMAND
from bonsai_nb.core.errors import Exit, InputError, ReductionError
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import File
from bonsai_nb.reducer.flaky import SAMPLE, SAMPLE_SECONDS
from bonsai_nb.reducer.inventory import Inventory
from bonsai_nb.reducer.launch import Launch
from bonsai_nb.reducer.options import Options
from bonsai_nb.reducer.oracle import Oracle, OutputReader, Predicate
from bonsai_nb.run.observation import Observation


@dataclass
class FirstRuns:
    inventory: Inventory
    launch: Launch
    reader: OutputReader
    options: Options
    predicate: Predicate | None
    job: Job
    notes: list[str] = field(default_factory=list)
    hangs: bool = False
    in_place: list[Observation] = field(default_factory=list)  # nearest to the user's own run
    elsewhere: list[Observation] = field(default_factory=list)  # as the result will be run

    @property
    def runs(self) -> list[Observation]:
        return [*self.in_place, *self.elsewhere]

    def establish(self) -> Oracle:
        first = self.in_place[0] if self.in_place else self.run_in_place()
        if first.ending == "timed out":
            self._tell_hang_from_slow(first)
        self._refuse_if_hindered(first)
        while len(self.elsewhere) < max(1, self.options.stability_runs - 1):
            self._run_elsewhere()
        if oracle := self._common(self.runs):
            return oracle

        deadline = time.monotonic() + SAMPLE_SECONDS
        while len(self.runs) < SAMPLE and (
            time.monotonic() < deadline or (len(self.runs) < 6 and self._count())
        ):
            self.run_in_place()
            self._run_elsewhere()
        if not self._count():
            raise ReductionError(
                f"{self._no_failure(first)} There is nothing to reduce.", Exit.NOTHING_FAILS
            )
        sides = (self.in_place, self.elsewhere)
        if all(self._common(runs) or all(map(self._no_failure, runs)) for runs in sides):
            raise self._differs()
        failing = [run for run in self.runs if not self._no_failure(run)]
        if oracle := self._common(failing):
            return oracle
        kinds = list(dict.fromkeys(self._said(run) for run in failing))
        raise ReductionError(
            f"The failure is unstable: {len(self.runs)} runs failed in {len(kinds)} ways, such as "
            f"{' and '.join(map(repr, kinds[:2]))}. Name the steady part {controls.MATCH}.",
            Exit.UNSTABLE,
        )

    def sample(self) -> tuple[int, int]:
        """How many runs failed, and of how many."""
        return self._count(), len(self.runs)

    def _tell_hang_from_slow(self, first: Observation) -> None:
        """Unless the user's oracle says that this is the failure, it gets much more time once."""
        timeout = self.options.timeout
        if self.predicate:
            self.hangs = True
            self.hangs = not self._no_failure(first)
            return
        patience = min(max(3 * timeout, 10), timeout + 60)
        self.job.progress("baseline", f"it did not end, so it gets {patience:g} s")
        patient = replace(self.launch, command=replace(self.launch.command, seconds=patience))
        run = patient.run(self.inventory.files, self.job)
        if run.ending == "timed out":
            self.hangs = True
            self.elsewhere.append(run)
            self.notes.append(
                f"It was still running after {patience:g} s, so the failure is taken to be a hang. "
                f"If it is only slow, raise {controls.TIMEOUT}."
            )

    def run_in_place(self) -> Observation:
        """Each credential file is an empty stand-in, unless it was granted, so that a read shows."""
        found, granted = self.inventory, self._granted()
        files, links = dict(found.files), dict(found.links)
        for name, path in {
            **found.left_out,
            **{name: found.root / name for name in granted},
        }.items():
            if (
                path.is_file()
                and not path.is_symlink()
                and path.stat().st_size <= limits.FILE_BYTES
            ):
                files[name] = File(
                    path.read_bytes(), "executable" if path.stat().st_mode & 0o100 else "file"
                )
            elif path.exists():
                links[name] = path
        files |= {name: File(b"\n") for name in self._stand_ins()}
        self.job.progress("baseline", f"run {len(self.runs) + 1}")
        project = Project(found.root, whole=True, links=links)
        self.in_place.append(self.launch.run_in_place(project, files, self.job))
        return self.in_place[-1]

    def _run_elsewhere(self) -> None:
        self.job.progress("baseline", f"run {len(self.runs) + 1}")
        self.elsewhere.append(self.launch.run(self.inventory.files, self.job))

    def _granted(self) -> list[str]:
        readable = {Path(path).expanduser().resolve() for path in self.launch.settings.read}
        return [
            name
            for name in self.inventory.withheld
            if (self.inventory.root / name).resolve() in readable
        ]

    def _stand_ins(self) -> list[str]:
        names = set(self.inventory.withheld) - set(self._granted())
        return sorted(name for name in names if (self.inventory.root / name).is_file())

    def _refuse_if_hindered(self, run: Observation) -> None:
        if run.ending != "finished" and not self.hangs:
            limit = (
                f"{controls.TIMEOUT} ({self.options.timeout:g} s)"
                if run.ending == "timed out"
                else "memory_mb"
            )
            raise InputError(f"The command {run.ending}, before any reduction. Raise {limit}.")
        if (self.reader.wanted or self.predicate) and not self._no_failure(run):
            return  # it is the failure that the user described
        if read := [name for name in self._stand_ins() if name in (run.reads or run.output)]:
            raise ReductionError(
                f"The command reads {read[0]}, which holds credentials and is never copied, so the "
                f"failure may need it. To find out, let one run use it with {controls.READ}. "
                f"To go on without it, name it with {controls.EXCLUDE}.",
                Exit.SECRET,
            )
        if run.exit_code and (denial := run.denied.get(COMMAND)):
            raise InputError(self.reader.hidden(denial.advice(for_terminal=True)))

    def _no_failure(self, run: Observation) -> str:
        options = self.options
        if run.ending != ("timed out" if self.hangs else "finished"):
            return f"The command {run.ending}."
        if options.wanted and not self.reader.read(run, ()).lines:
            end = self._said(run) if run.exit_code else "success"
            return f"The text to match is not in the command's output, which ends with: {end}."
        if options.exit_code not in (None, run.exit_code):
            return f"The command exits with {run.exit_code}, not {options.exit_code}."
        if self.predicate:
            rejection = self._oracle(run).judge(run, self.reader.read(run, ()), self.predicate)
            return "The oracle does not accept the command's own run." if rejection else ""
        if run.exit_code == 0 and options.wanted and not options.fail_on_output:
            return (
                "The command passes. For text that is a failure by itself, "
                f"use {controls.FAIL_ON_OUTPUT}."
            )
        return "The command passes." if run.exit_code == 0 and not options.fail_on_output else ""

    def _count(self) -> int:
        return sum(not self._no_failure(run) for run in self.runs)

    def _oracle(self, run: Observation) -> Oracle:
        return Oracle.of(self.reader.read(run, self.inventory.files), self.reader.wanted)

    def _said(self, run: Observation) -> str:
        return str(self._oracle(run).failure) or f"exit code {run.exit_code}"

    def _common(self, runs: list[Observation]) -> Oracle | None:
        if any(map(self._no_failure, runs)):
            return None
        oracle: Oracle | None = self._oracle(runs[-1])
        for run in () if self.predicate else runs[:-1]:
            oracle = oracle and oracle.loosened(self._oracle(run))
        return oracle

    def _differs(self) -> ReductionError:
        here, there = (
            self._no_failure(runs[0]) or self._said(runs[0])
            for runs in (self.in_place, self.elsewhere)
        )
        if granted := self._granted():
            return ReductionError(
                f"The failure needs {', '.join(granted)}, which holds credentials and cannot be "
                "shared. Move the values that matter to an ordinary file.",
                Exit.SECRET,
            )
        causes = [*list(self.inventory.left_out)[:8], f"the path {self.inventory.root} itself"]
        return ReductionError(
            f"A copy does not fail as the project does.\n  In place: {here}\n  A copy:   {there}\n"
            f"The copy lacks {', '.join(causes)}. {controls.INCLUDE} brings a file along, "
            f"and {controls.ROOT} a folder above."
        )
