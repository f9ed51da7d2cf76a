"""One reduction from end to end: the search, the dependencies, the last runs, and the result."""

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bonsai_nb.core.errors import Cancelled, CheckError, InputError, RecordError, ReductionError
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import File, Files
from bonsai_nb.reducing import adapters, baseline, dependencies, leaks, notebooks, packages
from bonsai_nb.reducing.bench import Bench, require_confinement, run_once
from bonsai_nb.reducing.inventory import globs
from bonsai_nb.reducing.memory import Memory, Outcome
from bonsai_nb.reducing.oracle import Predicate
from bonsai_nb.reducing.outline import CELLS
from bonsai_nb.reducing.parts import Part
from bonsai_nb.reducing.plugins import Plugins, load_plugins
from bonsai_nb.reducing.project import Draft, Outline
from bonsai_nb.reducing.result import Reduction, Step, amount
from bonsai_nb.reducing.search import WIDTH, Search, describe
from bonsai_nb.reducing.shipping import Shipment
from bonsai_nb.reducing.task import Task
from bonsai_nb.reducing.trace import Trace
from bonsai_nb.reducing.trials import Trials
from bonsai_nb.running.remote import Remote
from bonsai_nb.running.toolchains import LOCKFILES

_RUNS_FOR_SECRETS = 30
_OF_ONE_SHELL = ("PWD", "OLDPWD", "_", "SHLVL", "PYTEST_CURRENT_TEST")


class Reducer:
    def __init__(
        self,
        task: Task,
        files: Files,
        plugins: Plugins,
        memory: Memory,
        job: Job,
        executor: Any = None,
    ):
        assert task.oracle
        self.task, self.memory, self.job, self.options = task, memory, job, task.options
        self.on_change: Callable[[Reduction], None] = lambda result: None
        self.result = Reduction(list(task.argv), str(task.oracle), notes=list(task.notes))
        self._other_runs = task.runs
        self._lockfiles: dict[str, File | None] = {}
        sizes = {
            name: path.stat().st_size
            for name, path in task.links.items()
            if name in files and path.exists()
        }
        outline = self.outline = Outline(files, sizes, plugins.passes)
        # Runs that share the network or a folder might disturb one another.
        is_shared = (settings := task.settings()).network or settings.write
        jobs = self.options.jobs or (
            WIDTH if executor else 1 if is_shared else min(WIDTH, os.cpu_count() or 1)
        )
        remote = Remote(executor) if executor else None
        self.trials = Trials(
            outline,
            Bench(task.setup()),
            task.lens(),
            task.oracle,
            plugins.predicate,
            memory,
            job,
            jobs,
            remote,
        )

        self.manager, self.listed = task.manager, None
        reducers, keep = self.options.reducers(plugins.passes), globs(self.options.keep)
        self._asked_for = (
            [path for path in files if keep.match_file(path)] if self.options.keep else []
        )
        kept = [
            *self._asked_for,
            *(path for path in files if path.endswith(notebooks.RUNNER) and task.notebook),
        ]
        held = [outline.files[path] for path in (*task.needed, task.script) if path in files]
        if task.output and (self.manager or any("node_modules" in name for name in task.links)):
            others = (
                self.manager.needs(files)
                if self.manager
                else [name for name in LOCKFILES if name in files]
            )
            self.listed = dependencies.Listed(
                outline, self.manager.manifest if self.manager else "package.json", others
            )
            kept, held = kept + others, held + self.listed.held
        self._prunes = bool(self.manager and self.manager.manifest) and "dependencies" in reducers
        likely = [
            path
            for paths in adapters.hints(task.argv, files, plugins.adapters).values()
            for path in paths
        ]
        self.search = Search(
            self.trials,
            reducers,
            kept,
            held,
            likely,
            self._accepted,
            self._rejected,
            self._secrets,
            self._is_steady,
        )
        self._found_secrets: dict[str, list[Part]] = {}

    @classmethod
    def begin(
        cls, task: Task, files: Files, plugins: Plugins, job: Job, executor: Any = None
    ) -> "Reducer":
        is_lambda = bool(plugins.predicate) and not (
            task.options.oracle or task.options.plugin_oracle
        )
        task.plugins = plugins.prints | ({"<function>": ""} if is_lambda else {})
        memory = Memory.begin(
            task.started, task.model_dump(mode="json"), files if task.output else None
        )
        if not is_lambda:
            _share_rejections(memory, task)
        return cls(task, files, plugins, memory, job, executor)

    @classmethod
    def resume(
        cls, place: Path, job: Job, predicate: Predicate | None = None, executor: Any = None
    ) -> "Reducer":
        memory = Memory.latest(place)
        try:
            start, files = memory.load()
            try:
                task = Task.model_validate(start)
            except ValidationError:
                raise RecordError(
                    "The saved reduction is damaged, or from a newer release. `bonsai-nb clean` removes it."
                ) from None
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
            memory.release()
            raise
        if "<function>" not in task.plugins:
            _share_rejections(memory, task)
        return cls(task, files, plugins, memory, job, executor)

    def run(self) -> Reduction:
        result, started = self.result, time.monotonic()
        try:
            self._accepted("the original")
            self._search()
            self._prune()
            self._finish()
            self.memory.remove()
        except (KeyboardInterrupt, Cancelled):
            result.interrupted = True
            self._keep_the_best()
        except ReductionError:  # going on would only end the same way
            self.memory.remove()
            raise
        finally:
            self.memory.release()
            self.trials.bench.close()
            self.job.progress("reducing", None)
        result.seconds = time.monotonic() - started
        return result

    def _search(self) -> None:
        search, secrets = self.search, self.trials.lens.secrets
        if self.trials.remote and (reason := self.trials.judge(search.draft).reason):
            raise ReductionError(
                f"On a worker {reason}. Workers need the same programs as we have."
            )
        budget = self.options.max_runs
        budget -= min(dependencies.TRIES, budget // 4) * self._prunes
        if self.task.output:
            leaks.refuse_secrets(self.outline.original, secrets, search.kept)
            search.run(
                min(budget, _RUNS_FOR_SECRETS),
                until=lambda: not self._secrets(search.draft, search.trace),
            )
            leaking = sorted({part.path for part in self._secrets(search.draft, search.trace)})
            if leaking:
                leaks.refuse_secrets(self.outline.original, secrets, leaking)
        search.run(budget)
        if not search.draft:
            raise ReductionError(
                f"It fails in the same way with none of your files ({self.result.failure}). "
                "Check the command, and the folder that it runs in."
            )
        self.result.exhausted = search.is_exhausted

    def _secrets(self, draft: Draft, trace: Trace) -> list[Part]:
        """Those in files that the command reads. The other files go in any case."""
        found = []
        for path in (
            sorted(draft.keys() & (trace.reads or self.outline.opened)) if self.task.output else ()
        ):
            if path not in self._found_secrets:
                offsets = leaks.secrets_in(
                    self.outline.original[path].data, self.trials.lens.secrets
                )
                self._found_secrets[path] = [
                    self.outline.files[path].holding(offset) for offset in offsets
                ]
            found += [
                part for part in self._found_secrets[path] if draft[path].isdisjoint(part.lineage())
            ]
        return found

    def _prune(self) -> None:
        search, listed = self.search, self.listed
        if not (listed and self._prunes):
            return
        spare = [
            p
            for p in listed.unnamed(search.draft, self.task.argv, self.task.links)
            if p.path not in self._asked_for
        ]
        tries = min(dependencies.TRIES, self.options.max_runs - search.candidates)
        for draft, batch, reason in dependencies.prune(
            listed, search.draft, spare, self._try_installed, tries
        ):
            search.candidates += 1
            search.draft, text = (
                draft,
                describe(dict.fromkeys(batch, "")) or "packages of the workspace",
            )
            self._rejected(text, reason) if reason else self._accepted(text)
        if (
            len(listed.paths) == 1
            and listed.dependencies
            and not listed.left(search.draft)
            and self.manager
            and self.manager.name != "uv"
        ):
            idle = [
                path
                for path in (*listed.paths, *listed.others)
                if path == self.manager.lockfile or search.trace.is_unread(path)
            ]
            search.draft = self.outline.without(
                search.draft, [self.outline.files[p] for p in idle if p not in self._asked_for]
            )
            self.manager = None
            self._accepted("what only the package manager read")

    def _try_installed(self, draft: Draft) -> str:
        assert self.manager
        digest, setup, job = self.outline.digest(draft), self.trials.bench.setup, self.job
        if known := self.memory.recall(f"installed {digest}"):
            return known.reason
        files = self.outline.files_of(draft)
        large = {name: path for name, path in setup.links.items() if name in files}
        try:
            with packages.installed(
                files, self.manager, setup.settings, self.task.python, job, True
            ) as done:
                self._lockfiles[digest] = done.lockfile
                fresh = replace(
                    setup, links=large | done.links, python=done.interpreter(self.task.interpreter)
                )
                run = run_once(
                    done.made | files, replace(fresh, seconds=self.options.timeout), job=job
                )
            reason = self.trials.objection(run, draft)
        except CheckError as error:
            reason = "it does not install or start: " + self.trials.lens.hidden(str(error))[-300:]
        self.memory.note(f"installed {digest}", Outcome(reason))
        return reason

    def _finish(self) -> None:
        result, draft = self.result, self.search.draft
        self._tally()
        if self.task.output:
            shipment = self._shipment()
            found = shipment.verify()
            self._other_runs += shipment.runs
            result.problems, result.final_runs, result.installed = (
                found.problems,
                found.runs,
                found.installed,
            )
        else:
            result.final_runs = self.options.final_runs or 3
            reasons = self.job.map(
                lambda _: self._objection(draft), range(result.final_runs), self.trials.jobs
            )
            result.problems = [
                f"In a fresh copy {reason}." for reason in dict.fromkeys(reasons) if reason
            ]
        if result.problems and result.final_runs:
            self._refuse_if_intermittent()
        result.verified = not result.problems
        self._tally()
        if self.task.output:
            shipment.write(
                "" if result.verified else "It could not be verified.", self.memory.unfinished
            )

    def _keep_the_best(self) -> None:
        self.job.cancelled.clear()
        self._tally()
        if self.task.output and len(self.result.steps) > 1:
            with contextlib.suppress(ReductionError):  # a secret is still in it
                self._shipment().write(
                    "The reduction was interrupted, and this is not verified.",
                    self.memory.unfinished,
                )
                self.memory.unfinished = self.result.output
        elif not self.task.output:
            self.memory.remove()

    def _shipment(self) -> Shipment:
        lockfile = self._lockfiles.get(self.outline.digest(self.search.draft))
        return Shipment(
            self.task, self.trials, self.search.draft, self.result, self.manager, lockfile
        )

    # A failure that comes and goes

    def _objection(self, draft: Draft) -> str:
        self._other_runs += 1
        return self.trials.objection(
            self.trials.bench.run(self.outline.files_of(draft), self.job), draft
        )

    def _is_steady(self, draft: Draft) -> bool:
        if not any(self._objection(draft) for _ in range(4)):
            return True
        self._refuse_if_intermittent()
        return False

    def _refuse_if_intermittent(self) -> None:
        self.job.progress("reducing", "measuring how often the original fails")
        failed, count = baseline.measure(lambda: not self._objection(self.outline.whole()))
        if failed < count:
            raise baseline.intermittent(failed, count)

    # Progress

    def _tally(self) -> None:
        draft, result = self.search.draft, self.result
        result.runs, result.candidates = self._other_runs + self.memory.runs, self.search.candidates
        result.files = self.outline.files_of(draft)
        result.excerpts = {
            path: self.outline.excerpt(path, gone) for path, gone in draft.items() if gone
        }

    def _accepted(self, text: str) -> None:
        self._tally()
        draft, text = self.search.draft, text.replace(CELLS, self.task.notebook)
        self.result.steps.append(
            Step(self._other_runs + self.memory.used, len(draft), self.outline.size(draft), text)
        )
        self._show()

    def _rejected(self, text: str, reason: str) -> None:
        self.result.rejections.append((text.replace(CELLS, self.task.notebook), reason))
        self._show()

    def _show(self) -> None:
        budget = f"{self.search.candidates} of {self.options.max_runs} candidates"
        self.job.progress("reducing", f"{amount(self.result.steps[-1])} left, {budget}")
        self.on_change(self.result)


def _share_rejections(memory: Memory, task: Task) -> None:
    assert task.oracle
    variables = {name: value for name, value in os.environ.items() if name not in _OF_ONE_SHELL}
    stamps = {name: path.stat().st_mtime_ns for name, path in task.links.items() if path.exists()}
    memory.share_rejections(
        task.started,
        metadata.version("bonsai_nb"),
        task.argv,
        task.oracle.to_json(),
        task.plugins,
        task.options.plugin_oracle,
        variables,
        stamps,
        task.interpreter.packages(),
        str(task.settings()),
    )
