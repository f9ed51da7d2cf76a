"""Runs drafts and judges them, here or on other machines, and never twice."""

import contextlib
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import Files
from bonsai_nb.reducing.bench import Bench, Run, Setup, run_once
from bonsai_nb.reducing.memory import Memory, Outcome
from bonsai_nb.reducing.oracle import Lens, Oracle, Predicate, objection
from bonsai_nb.reducing.project import Draft, Outline
from bonsai_nb.running.launch import MissingProgram
from bonsai_nb.running.remote import Remote, for_workers, require_shared


def _run_there(files: Files, setup: Setup, trace: bool) -> Run:
    require_shared(setup.links)
    return run_once(files, setup, trace)


@dataclass
class Trials:
    outline: Outline
    bench: Bench
    lens: Lens
    oracle: Oracle
    predicate: Predicate | None
    memory: Memory
    job: Job
    jobs: int
    remote: Remote | None = None
    _judging: threading.Lock = field(default_factory=threading.Lock)

    def judge_all(self, drafts: Iterable[Draft], trace: bool) -> list[Outcome]:
        return self.job.map(partial(self.judge, trace=trace), drafts, self.jobs)

    def judge(self, draft: Draft, trace: bool = False) -> Outcome:
        key = self.outline.digest(draft) + "+" * trace
        if known := self.memory.recall(key):
            return known
        files = self.outline.files_of(draft)
        try:
            if self.remote:
                ours = self.bench.setup
                setup = replace(ours, python=None, settings=for_workers(ours.settings))
                run = self.remote.call(_run_there, files, setup, trace, job=self.job)
            else:
                run = self.bench.run(files, self.job, trace)
        except MissingProgram:
            if "/" not in (program := self.bench.setup.argv[0]) or program.startswith("/"):
                raise
            run = Run(127, f"Cannot find '{program}'")  # it is the draft that lacks it
        reason = self.objection(run, draft)
        is_traced = trace and not reason
        reads = sorted(run.reads) if is_traced and run.reads else None
        outcome = Outcome(reason, reads, run.idle if is_traced else {})
        self.memory.note(key, outcome, is_lasting=run.ending == "finished")
        return outcome

    def objection(self, run: Run, draft: Draft) -> str:
        seen = self.lens.sighting(run, draft, partial(self.outline.origin, draft))
        with self._judging if self.predicate else contextlib.nullcontext():
            return objection(run, seen, self.oracle, self.predicate)
