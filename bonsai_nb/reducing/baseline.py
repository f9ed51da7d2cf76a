"""Establishes the failure: that there is one, that it is steady, and that the copy did not cause it."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

from bonsai_nb.core import limits
from bonsai_nb.core.errors import InputError, ReductionError
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import File
from bonsai_nb.reducing.bench import Bench, Run
from bonsai_nb.reducing.inventory import Inventory
from bonsai_nb.reducing.options import Options
from bonsai_nb.reducing.oracle import Lens, Oracle, Predicate, objection

PASSES, UNSTABLE, SECRET = 2, 3, 4  # exit codes
_SAMPLE, _SAMPLE_SECONDS = 20, 10
_AS_OPTIONS = (
    (r"network=True", "--network"),
    (r"read= or write=\[(.*)\]", r"--read or --write \1"),
    (r"(read|write|env)=\[(.*)\]", r"--\1 \2"),
)


@dataclass
class Baseline:
    inventory: Inventory
    bench: Bench
    lens: Lens
    options: Options
    predicate: Predicate | None
    job: Job
    in_place: list[Run] = field(default_factory=list)  # as near to the user's own run as can be
    elsewhere: list[Run] = field(default_factory=list)  # as the result will be run

    @property
    def runs(self) -> list[Run]:
        return [*self.in_place, *self.elsewhere]

    def establish(self) -> Oracle:
        first = self.in_place[0] if self.in_place else self.run_in_place()
        self._refuse_if_hindered(first)
        for _ in range(max(1, self.options.stability_runs - 1)):
            self._run_elsewhere()
        if oracle := self._common(self.runs):
            return oracle

        deadline = time.monotonic() + _SAMPLE_SECONDS
        while len(self.runs) < _SAMPLE and (
            time.monotonic() < deadline or (len(self.runs) < 6 and self._count())
        ):
            self.run_in_place()
            self._run_elsewhere()
        if not self._count():
            raise ReductionError(f"{self._no_failure(first)} There is nothing to reduce.", PASSES)
        sides = (self.in_place, self.elsewhere)
        if all(self._common(runs) or all(map(self._no_failure, runs)) for runs in sides):
            raise self._differs()
        if self._count() < len(self.runs):
            raise intermittent(self._count(), len(self.runs))
        kinds = list(dict.fromkeys(self._said(run) for run in self.runs))
        raise ReductionError(
            f"The failure is unstable: {len(self.runs)} runs failed in {len(kinds)} ways, such as "
            f"{' and '.join(map(repr, kinds[:2]))}. Name the steady part with --match.",
            UNSTABLE,
        )

    def run_in_place(self) -> Run:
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
        self.in_place.append(
            self.bench.run_in_place(Project(found.root, links=links), files, self.job)
        )
        return self.in_place[-1]

    def _run_elsewhere(self) -> None:
        self.job.progress("baseline", f"run {len(self.runs) + 1}")
        self.elsewhere.append(self.bench.run(self.inventory.files, self.job))

    def _granted(self) -> list[str]:
        readable = {Path(path).expanduser().resolve() for path in self.bench.setup.settings.read}
        return [
            name
            for name in self.inventory.withheld
            if (self.inventory.root / name).resolve() in readable
        ]

    def _stand_ins(self) -> list[str]:
        names = set(self.inventory.withheld) - set(self._granted())
        return sorted(name for name in names if (self.inventory.root / name).is_file())

    def _refuse_if_hindered(self, run: Run) -> None:
        if run.ending != "finished":
            limit = (
                f"--timeout ({self.options.timeout:g} s)"
                if run.ending == "timed out"
                else "memory_mb"
            )
            raise InputError(f"The command {run.ending}, before any reduction. Raise {limit}.")
        if (self.lens.wanted or self.predicate) and not self._no_failure(run):
            return  # it is the failure that the user described
        if read := [name for name in self._stand_ins() if name in (run.reads or run.output)]:
            raise ReductionError(
                f"The command reads {read[0]}, which holds credentials and is never copied, so the "
                f"failure may need it. `--read {read[0]}` lets one run use it, to find out. "
                f"`--exclude {read[0]}` goes on without it.",
                SECRET,
            )
        if run.obstacle and run.exit_code:
            advice = reduce(lambda text, pair: re.sub(*pair, text), _AS_OPTIONS, run.obstacle)
            raise InputError(self.lens.hidden(advice.replace("The check", "The command")))

    def _no_failure(self, run: Run) -> str:
        options = self.options
        if run.ending != "finished":
            return f"The command {run.ending}."
        if options.wanted and not self.lens.sighting(run, ()).lines:
            end = self._said(run) if run.exit_code else "success"
            return f"The text to match is not in the command's output, which ends with: {end}."
        if options.exit_code not in (None, run.exit_code):
            return f"The command exits with {run.exit_code}, not {options.exit_code}."
        if self.predicate:
            return (
                ""
                if not objection(
                    run, self.lens.sighting(run, ()), self._oracle(run), self.predicate
                )
                else "The oracle does not accept the command's own run."
            )
        if run.exit_code == 0 and not options.fail_on_output:
            return (
                "The command passes."
                + " For text that is a failure by itself, use --fail-on-output."
                * bool(options.wanted)
            )
        return ""

    def _count(self) -> int:
        return sum(not self._no_failure(run) for run in self.runs)

    def _oracle(self, run: Run) -> Oracle:
        return Oracle.of(self.lens.sighting(run, self.inventory.files), self.lens.wanted)

    def _said(self, run: Run) -> str:
        return str(self._oracle(run).failure) or f"exit code {run.exit_code}"

    def _common(self, runs: list[Run]) -> Oracle | None:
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
                SECRET,
            )
        causes = [*list(self.inventory.left_out)[:8], f"the path {self.inventory.root} itself"]
        return ReductionError(
            f"A copy does not fail as the project does.\n  In place: {here}\n  A copy:   {there}\n"
            f"The copy lacks {', '.join(causes)}. --include brings a file along, and --root a folder above."
        )


def intermittent(failed: int, count: int) -> ReductionError:
    return ReductionError(
        f"The failure is intermittent: it came in {failed} of {count} runs ({failed / count:.0%}). "
        "Make it certain, with a fixed seed or a loop, and reduce that.",
        UNSTABLE,
    )


def measure(fails: Callable[[], bool]) -> tuple[int, int]:
    """How often it fails, and of how many runs."""
    seen: list[bool] = []
    deadline = time.monotonic() + _SAMPLE_SECONDS
    while len(seen) < _SAMPLE and (len(seen) < 6 or time.monotonic() < deadline):
        seen.append(fails())
    return sum(seen), len(seen)
