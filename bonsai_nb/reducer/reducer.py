"""One reduction from end to end: the search, the last runs, and the result."""

import contextlib
import math
import time
from bisect import bisect_left
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bonsai_nb.core.errors import Cancelled, ReductionError
from bonsai_nb.core.job import Job
from bonsai_nb.core.machine import cores
from bonsai_nb.core.snapshot import Files
from bonsai_nb.languages.outline import CELLS
from bonsai_nb.reducer import flaky, reasons, saving
from bonsai_nb.reducer.export import leaks
from bonsai_nb.reducer.export.reproduction import Reproduction
from bonsai_nb.reducer.oracle import Oracle, Predicate
from bonsai_nb.reducer.passes import Passes
from bonsai_nb.reducer.plugins import Plugins
from bonsai_nb.reducer.rejection import Rejection
from bonsai_nb.reducer.result import Reduction, Stage, amount
from bonsai_nb.reducer.search.drafts import Draft, Outline, replacement
from bonsai_nb.reducer.search.problem import Problem
from bonsai_nb.reducer.search.resuming import Cache
from bonsai_nb.reducer.search.rounds import WIDTH
from bonsai_nb.reducer.search.slice import MARGIN_BYTES
from bonsai_nb.reducer.task import Task
from bonsai_nb.reducer.warming import warm_up

_PROOF = 5  # plain runs that a draft must hold for, once one has failed to


class _Intermittent(Exception):
    """The original turns out not to fail every time."""

    def __init__(self, failed: int, count: int):
        self.sample = failed, count


class Reducer:
    def __init__(
        self,
        task: Task,
        files: Files,
        plugins: Plugins,
        cache: Cache,
        job: Job,
        executor: Any = None,
    ):
        self.task = task
        self.options = task.options
        self.plugins = plugins
        self.cache = cache
        self.job = job
        self.executor = executor
        self.on_change: Callable[[Reduction], None] = lambda result: None
        self.wants_snippet = task.options.snippet or task.options.github_issue
        self.result = Reduction(list(task.argv), str(task.oracle), notes=list(task.notes))
        self._other_runs = 0
        self._set_up(files)

    def _set_up(self, files: Files) -> None:
        task = self.task
        assert task.oracle
        linked = {
            name: path for name, path in task.links.items() if name in files and path.exists()
        }
        sizes = {name: path.stat().st_size for name, path in linked.items()}
        outline = self.outline = Outline(files, sizes, self.plugins.passes)
        launch = task.launch_for_candidates()
        self.problem = Problem(
            outline,
            launch.through(self.executor) if self.executor else launch,
            task.reader(files),
            task.oracle,
            self.plugins.predicate,
            self.cache,
            self.job,
            jobs=self._jobs(),
            # A session's result goes to a fixer, which may need any branch.
            margin=MARGIN_BYTES if task.output else math.inf,
            on_accept=self._accepted,
            on_reject=self._rejected,
        )
        self.passes = Passes(task, self.problem, self.plugins, linked)

    def _jobs(self) -> int:
        settings = self.task.settings()
        if self.options.jobs or self.executor:
            return self.options.jobs or WIDTH
        # Runs that share the network or a folder might disturb one another.
        return 1 if settings.network or settings.write else min(WIDTH, cores())

    @classmethod
    def begin(
        cls, task: Task, files: Files, plugins: Plugins, job: Job, executor: Any = None
    ) -> "Reducer":
        is_lambda = bool(plugins.predicate) and not (
            task.options.oracle or task.options.plugin_oracle
        )
        task.plugins = plugins.prints | ({"<function>": ""} if is_lambda else {})
        return cls(task, files, plugins, saving.begin(task, files), job, executor)

    @classmethod
    def resume(
        cls, place: Path, job: Job, predicate: Predicate | None = None, executor: Any = None
    ) -> "Reducer":
        task, files, plugins, cache = saving.load(place, predicate)
        return cls(task, files, plugins, cache, job, executor)

    def run(self) -> Reduction:
        result, started = self.result, time.monotonic()
        try:
            try:
                self._reduce()
            except _Intermittent as found:
                self._start_again(found.sample)
                self._reduce()
            self.cache.remove()
        except (KeyboardInterrupt, Cancelled):
            result.interrupted = True
            self._keep_the_best()
        except leaks.IgnoredFiles:  # it can go on, once the user has agreed
            raise
        except ReductionError:  # going on would only end the same way
            self.cache.remove()
            raise
        finally:
            self.cache.release()
            self.job.progress("reducing", None)
        result.seconds = time.monotonic() - started
        return result

    def _reduce(self) -> None:
        self._accepted("the original")
        self._trace_the_original()
        warm, runs = warm_up(self.problem, self.task)
        self._other_runs += runs
        with contextlib.closing(warm) if warm else contextlib.nullcontext():
            self.result.exhausted = self.passes.run(self.options.max_runs)
        reproduction = self._verify()
        if self.result.reproduced < self.result.final_runs and not self.result.verified:
            if self._go_back():
                budget = self.problem.candidates + self.options.max_runs // 2
                self.result.exhausted = self.passes.run(budget)
                reproduction = self._verify()
        if reproduction:
            if self.result.verified and self.wants_snippet:
                reproduction.runs = 0
                reproduction.make_snippet()
                self._other_runs += reproduction.runs
                self.result.runs += reproduction.runs
            warning = "" if self.result.verified else "It could not be verified."
            reproduction.write(warning, self.cache.unfinished)

    def _trace_the_original(self) -> None:
        problem = self.problem
        if not self.options.max_runs or not problem.retrace():
            return
        self._require_steady()
        problem.can_trace = False  # it is the tracer that disturbs it
        if (rejection := problem.retrace()) and self.executor:
            raise ReductionError(
                f"On a worker {rejection}. Workers need the same programs as we have."
            )

    # The end

    def _verify(self) -> Reproduction | None:
        result, reproduction = self.result, None
        if self.task.output:
            reproduction = self._reproduction()
            found = reproduction.verify()
            self._other_runs += reproduction.runs
            result.problems = found.problems
            result.final_runs = found.runs
            result.reproduced = found.reproduced
            result.installed = found.installed
        else:
            result.final_runs = self.options.final_runs or 3
            drafts = [self.problem.draft] * result.final_runs
            rejections = self.job.map(self._run_plainly, drafts, self.problem.jobs)
            result.problems = [
                f"In a fresh copy {why}." for why in dict.fromkeys(rejections) if why
            ]
            result.reproduced = rejections.count(None)
        result.verified = not result.problems
        self._tally()
        self._explain()
        return reproduction

    def _keep_the_best(self) -> None:
        self.job.cancelled.clear()
        self._tally()
        self._explain()
        if self.task.output and len(self.result.steps) > 1:
            warning = "The reduction was interrupted, and this is not verified."
            with contextlib.suppress(ReductionError):  # it cannot be shared yet
                self._reproduction().write(warning, self.cache.unfinished)
                self.cache.unfinished = self.result.output
        elif not self.task.output:
            self.cache.remove()

    def _reproduction(self) -> Reproduction:
        lockfiles = self.passes.dependencies.lockfiles if self.passes.dependencies else {}
        lockfile = lockfiles.get(self.outline.digest(self.problem.draft))
        return Reproduction(self.task, self.problem, self.result, self.passes.manager, lockfile)

    # A failure that comes and goes

    def _run_plainly(self, draft: Draft, oracle: Oracle | None = None) -> Rejection | None:
        """Here, with no tracer, no warm start and the whole timeout."""
        for _ in range(self.problem.oracle.attempts):
            self._other_runs += 1
            run = self.task.launch().run(self.outline.files_of(draft), self.job)
            if not (rejection := self.problem.judge(run, draft, oracle)):
                break
        return rejection

    def _holds(self, draft: Draft, oracle: Oracle) -> bool:
        return not any(self._run_plainly(draft, oracle) for _ in range(_PROOF))

    def _require_steady(self) -> None:
        original, oracle = self.problem.history[0]
        if oracle.attempts == 1 and not oracle.hangs:
            self.job.progress("reducing", "measuring how often the original fails")
            failed, count = flaky.measure(lambda: not self._run_plainly(original, oracle))
            if failed < count:
                raise _Intermittent(failed, count)

    def _go_back(self) -> bool:
        """To the last draft that really holds. One was accepted by luck, or only in a quick run."""
        problem, history = self.problem, self.problem.history
        if not self.result.reproduced and self._holds(*history[-1]):
            return False  # it is the clean installation, or the kernel, that differs
        self._require_steady()
        broken = bisect_left(history, True, 1, len(history) - 1, key=lambda h: not self._holds(*h))
        problem.launch = self.task.launch()
        problem.repeats = 1 if problem.oracle.hangs else _PROOF
        problem.go_back(max(broken - 1, 0))
        self._accepted("nothing: a step that did not hold was taken back")
        self.passes.forget()
        return True

    def _start_again(self, sample: tuple[int, int]) -> None:
        task, files = self.task, dict(self.outline.original)
        assert task.oracle
        task.oracle = flaky.settle(
            task, files, task.oracle, sample, self.plugins.predicate, self.job
        )
        self._other_runs += self.cache.runs
        self.cache.remove()
        self.cache = saving.begin(task, files)
        self.result.command = list(task.argv)
        self.result.notes = list(task.notes)
        self._set_up(files)

    # Progress

    def _tally(self) -> None:
        draft, result = self.problem.draft, self.result
        result.runs = self.task.runs + self._other_runs + self.cache.runs
        result.candidates = self.problem.candidates
        result.failure = str(self.problem.oracle)
        result.files = self.outline.files_of(draft)
        result.excerpts = {
            path: self.outline.excerpt(path, gone)
            for path, gone in draft.items()
            if gone and not replacement(gone)
        }

    def _explain(self) -> None:
        result, task = self.result, self.task
        result.kept = reasons.kept_parts(self.problem, self.passes.deletions.kept, result.exhausted)
        result.removed = reasons.removed_parts(self.problem)
        if task.notebook:
            result.kept = [reasons.in_cell(part, task) for part in result.kept]
            result.removed = {p.replace(CELLS, task.notebook): n for p, n in result.removed.items()}
        if inputs := self.passes.inputs:
            result.data = inputs.report()
            result.notes += inputs.notes()
        result.notes = list(dict.fromkeys(result.notes))

    def _accepted(self, text: str) -> None:
        self._tally()
        draft, runs = self.problem.draft, self.task.runs + self._other_runs + self.cache.used
        text = text.replace(CELLS, self.task.notebook)
        self.result.steps.append(Stage(runs, len(draft), self.outline.size(draft), text))
        self._show()

    def _rejected(self, text: str, rejection: Rejection) -> None:
        self.result.rejections.append((text.replace(CELLS, self.task.notebook), str(rejection)))
        self._show()

    def _show(self) -> None:
        budget = f"{self.problem.candidates} of {self.options.max_runs} candidates"
        self.job.progress("reducing", f"{amount(self.result.steps[-1])} left, {budget}")
        self.on_change(self.result)
