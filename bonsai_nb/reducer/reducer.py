"""One reduction from end to end: the passes in their order, the last runs, and the result."""

import contextlib
import math
import os
import time
from bisect import bisect_left
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bonsai_nb.core.errors import Cancelled, InputError, RecordError, ReductionError
from bonsai_nb.core.job import Job
from bonsai_nb.core.machine import cores
from bonsai_nb.core.snapshot import Files
from bonsai_nb.languages.outline import CELLS
from bonsai_nb.languages.outline.parts import Part
from bonsai_nb.reducer import cell_script, dependencies, flaky, reasons
from bonsai_nb.reducer.data.choosing import Inputs
from bonsai_nb.reducer.export import leaks
from bonsai_nb.reducer.export.reproduction import Reproduction
from bonsai_nb.reducer.inventory import globs
from bonsai_nb.reducer.launch import require_confinement
from bonsai_nb.reducer.oracle import Oracle, Predicate
from bonsai_nb.reducer.plugins import Plugins, load_plugins
from bonsai_nb.reducer.rejection import Rejection
from bonsai_nb.reducer.result import Reduction, Stage, amount
from bonsai_nb.reducer.search import adapters
from bonsai_nb.reducer.search.answers import Cache
from bonsai_nb.reducer.search.drafts import Draft, Outline, replacement
from bonsai_nb.reducer.search.problem import Problem
from bonsai_nb.reducer.search.rounds import WIDTH, Deletions
from bonsai_nb.reducer.search.simplify import simplify
from bonsai_nb.reducer.search.slice import MARGIN_BYTES
from bonsai_nb.reducer.task import Task
from bonsai_nb.reducer.warming import warm_up
from bonsai_nb.run.toolchains import LOCKFILES

_RUNS_FOR_DATA, _RUNS_TO_SIMPLIFY = 60, 12  # kept back from the search over deletions
_PROOF = 5  # plain runs that a draft must hold for, once one has failed to
_RUNS_FOR_SECRETS = 30
_OF_ONE_SHELL = ("PWD", "OLDPWD", "_", "SHLVL", "PYTEST_CURRENT_TEST")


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
        task, options = self.task, self.options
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
        self.reducers = options.reducers(self.plugins.passes)
        keep = globs(options.keep)
        self._asked_for = [path for path in files if options.keep and keep.match_file(path)]
        ours = (cell_script.RUNNER, flaky.SEEDER) if task.notebook else (flaky.SEEDER,)
        kept = [*self._asked_for, *(path for path in files if path.endswith(ours))]
        held = [outline.files[path] for path in (*task.needed, task.script) if path in files]

        manager = self.manager = task.manager
        self.dependencies = None
        if task.output and (manager or any("node_modules" in name for name in task.links)):
            others = manager.needs(files) if manager else [n for n in LOCKFILES if n in files]
            name = manager.manifest if manager else "package.json"
            manifests = dependencies.Manifests(outline, name, others)
            self.dependencies = dependencies.Dependencies(
                self.problem, task, manifests, self._asked_for
            )
            kept += others
            held += manifests.held
        hints = adapters.hints(task.argv, files, self.plugins.adapters)
        likely = [path for paths in hints.values() for path in paths]
        # A session carries edits back to the original, so there the result is made by cuts alone.
        self.inputs = None
        if task.output and "data" in self.reducers:
            self.inputs = Inputs(self.problem, linked, {*kept, *likely, *LOCKFILES})
        is_data = self.inputs.is_data if self.inputs else lambda path: False
        self.deletions = Deletions(
            self.problem, self.reducers, kept, held, likely, self._secrets, is_data
        )
        self._found_secrets: dict[str, list[Part]] = {}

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
        return cls(task, files, plugins, _new_cache(task, files), job, executor)

    @classmethod
    def resume(
        cls, place: Path, job: Job, predicate: Predicate | None = None, executor: Any = None
    ) -> "Reducer":
        cache = Cache.latest(place)
        try:
            start, files = cache.load()
            try:
                task = Task.model_validate(start)
            except ValidationError:
                raise RecordError(
                    "The saved reduction is damaged, or from a newer release. `bonsai-nb clean` removes it."
                ) from None
            if (
                task.notebook and task.argv[1] != cell_script.RUNNER
            ):  # we may have been upgraded since
                task.argv = (task.argv[0], str(cell_script.QUICK_RUNNER), *task.argv[2:])
            plugins = load_plugins(task.options, place)
            if "<function>" in task.plugins:
                plugins.predicate = predicate
                if not predicate:
                    raise InputError(
                        "That reduction had a function as its oracle. Pass it again: bonsai.resume(oracle=...)."
                    )
            if changed := [
                name for name, mark in plugins.prints.items() if task.plugins.get(name) != mark
            ]:
                raise InputError(
                    f"{changed[0]} has changed since that reduction began. Start it again."
                )
            require_confinement(task.settings(), task.root, False)
        except BaseException:
            cache.release()
            raise
        if "<function>" not in task.plugins:
            _share_rejections(cache, task)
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
            self._search(self.options.max_runs)
        reproduction = self._verify()
        if self.result.reproduced < self.result.final_runs and not self.result.verified:
            if self._go_back():
                self._search(self.problem.candidates + self.options.max_runs // 2)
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

    def _search(self, budget: int) -> None:
        """Large data, deletions, the rest of the data, simpler code, and last the dependencies."""
        problem, inputs, manager = self.problem, self.inputs, self.manager
        prunes = bool(manager and manager.manifest) and "dependencies" in self.reducers
        simplifies = bool(self.task.output) and "simplify" in self.reducers
        end = budget - min(dependencies.TRIES, budget // 4) if prunes else budget
        if inputs:
            inputs.shrink_large(end // 2, {part.path for part in self._secrets()})
        if self.task.output:
            self._remove_secrets(min(end, problem.candidates + _RUNS_FOR_SECRETS))
        for_code = min(_RUNS_TO_SIMPLIFY, end // 10) if simplifies else 0
        for_data = min(_RUNS_FOR_DATA, end // 3) if inputs and inputs.read() else 0
        is_done = [self.deletions.run(end - for_code - for_data)]
        if not problem.draft:
            raise ReductionError(
                f"It fails in the same way with none of your files ({self.result.failure}). "
                "Check the command, and the folder that it runs in."
            )
        before = problem.draft
        if simplifies:
            is_done.append(simplify(problem, end - for_data, self.deletions.kept))
        if inputs:
            is_done.append(inputs.shrink(end))
        if not is_done[0] or problem.draft is not before:
            is_done[0] = self.deletions.run(end)
        self.result.exhausted = all(is_done)
        if prunes and manager and self.dependencies:
            self.dependencies.prune(manager, min(dependencies.TRIES, budget - problem.candidates))
            if self.dependencies.drop(manager):
                self.manager = None

    def _remove_secrets(self, budget: int) -> None:
        known = self.problem.reader.secrets
        leaks.refuse_secrets(self.outline.original, known, self.deletions.kept)
        self.deletions.run(budget, until=lambda: not self._secrets())
        if leaking := sorted({part.path for part in self._secrets()}):
            leaks.refuse_secrets(self.outline.original, known, leaking)

    def _secrets(self) -> list[Part]:
        """Those in files that the command reads. The other files go in any case."""
        problem, outline, known = self.problem, self.outline, self.problem.reader.secrets
        read = problem.draft.keys() & (problem.trace.reads or outline.opened)
        found = []
        for path in sorted(read) if self.task.output else ():
            file, gone = outline.files[path], problem.draft[path]
            if content := replacement(gone):
                found += [file for _ in leaks.secrets_in(content.replacement, known)]
                continue
            if path not in self._found_secrets:
                offsets = leaks.secrets_in(outline.original[path].data, known)
                self._found_secrets[path] = [file.holding(offset) for offset in offsets]
            found += [part for part in self._found_secrets[path] if gone.isdisjoint(part.lineage())]
        return found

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
        lockfiles = self.dependencies.lockfiles if self.dependencies else {}
        lockfile = lockfiles.get(self.outline.digest(self.problem.draft))
        return Reproduction(self.task, self.problem, self.result, self.manager, lockfile)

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
        self.manager = self.task.manager
        if self.inputs:
            self.inputs.forget()
        return True

    def _start_again(self, sample: tuple[int, int]) -> None:
        task, files = self.task, dict(self.outline.original)
        assert task.oracle
        task.oracle = flaky.settle(
            task, files, task.oracle, sample, self.plugins.predicate, self.job
        )
        self._other_runs += self.cache.runs
        self.cache.remove()
        self.cache = _new_cache(task, files)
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
        result.kept = reasons.kept_parts(self.problem, self.deletions.kept, result.exhausted)
        result.removed = reasons.removed_parts(self.problem)
        if task.notebook:
            result.kept = [reasons.in_cell(part, task) for part in result.kept]
            result.removed = {p.replace(CELLS, task.notebook): n for p, n in result.removed.items()}
        if self.inputs:
            result.data = self.inputs.report()
            result.notes += self.inputs.notes()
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


def _new_cache(task: Task, files: Files) -> Cache:
    cache = Cache.begin(task.started, task.model_dump(mode="json"), files if task.output else None)
    if "<function>" not in task.plugins:
        _share_rejections(cache, task)
    return cache


def _share_rejections(cache: Cache, task: Task) -> None:
    assert task.oracle
    variables = {name: value for name, value in os.environ.items() if name not in _OF_ONE_SHELL}
    stamps = {name: path.stat().st_mtime_ns for name, path in task.links.items() if path.exists()}
    cache.share_rejections(
        task.started,
        metadata.version("bonsai_nb"),
        task.argv,
        task.environment,
        task.oracle.to_json(),
        task.plugins,
        task.options.plugin_oracle,
        variables,
        stamps,
        task.interpreter.packages(),
        str(task.settings()),
    )
