"""The passes of a reduction, in their order, and how they share its budget."""

from collections.abc import Mapping
from pathlib import Path

from bonsai_nb.core.errors import ReductionError
from bonsai_nb.languages.outline.parts import Part
from bonsai_nb.reducer import cell_script, dependencies, flaky
from bonsai_nb.reducer.data.choosing import Inputs
from bonsai_nb.reducer.export import leaks
from bonsai_nb.reducer.inventory import globs
from bonsai_nb.reducer.plugins import Plugins
from bonsai_nb.reducer.search import adapters
from bonsai_nb.reducer.search.drafts import replacement
from bonsai_nb.reducer.search.problem import Problem
from bonsai_nb.reducer.search.rounds import Deletions
from bonsai_nb.reducer.search.simplify import simplify
from bonsai_nb.reducer.task import Task
from bonsai_nb.run.toolchains import LOCKFILES

_RUNS_FOR_DATA, _RUNS_TO_SIMPLIFY = 60, 12  # kept back from the search over deletions
_RUNS_FOR_SECRETS = 30


class Passes:
    def __init__(self, task: Task, problem: Problem, plugins: Plugins, linked: Mapping[str, Path]):
        """`linked` has the places of the files over the size limit."""
        self.task = task
        self.problem = problem
        options, outline, files = task.options, problem.outline, problem.outline.original
        self.reducers = options.reducers(plugins.passes)
        keep = globs(options.keep)
        asked_for = [path for path in files if options.keep and keep.match_file(path)]
        ours = (cell_script.RUNNER, flaky.SEEDER) if task.notebook else (flaky.SEEDER,)
        kept = [*asked_for, *(path for path in files if path.endswith(ours))]
        held = [outline.files[path] for path in (*task.needed, task.script) if path in files]

        manager = self.manager = task.manager
        self.dependencies = None
        if task.output and (manager or any("node_modules" in name for name in task.links)):
            others = manager.needs(files) if manager else [n for n in LOCKFILES if n in files]
            name = manager.manifest if manager else "package.json"
            manifests = dependencies.Manifests(outline, name, others)
            self.dependencies = dependencies.Dependencies(self.problem, task, manifests, asked_for)
            kept += others
            held += manifests.held
        hints = adapters.hints(task.argv, files, plugins.adapters)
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

    def run(self, budget: int) -> bool:
        """Large data, deletions, the rest of the data, simpler code, and last the dependencies.

        Says whether nothing is left to try.
        """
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
                f"It fails in the same way with none of your files ({problem.oracle}). "
                "Check the command, and the folder that it runs in."
            )
        before = problem.draft
        if simplifies:
            is_done.append(simplify(problem, end - for_data, self.deletions.kept))
        if inputs:
            is_done.append(inputs.shrink(end))
        if not is_done[0] or problem.draft is not before:
            is_done[0] = self.deletions.run(end)
        if prunes and manager and self.dependencies:
            self.dependencies.prune(manager, min(dependencies.TRIES, budget - problem.candidates))
            if self.dependencies.drop(manager):
                self.manager = None
        return all(is_done)

    def forget(self) -> None:
        """After the search has gone back."""
        self.manager = self.task.manager
        if self.inputs:
            self.inputs.forget()

    def _remove_secrets(self, budget: int) -> None:
        known = self.problem.reader.secrets
        leaks.refuse_secrets(self.problem.outline.original, known, self.deletions.kept)
        self.deletions.run(budget, until=lambda: not self._secrets())
        if leaking := sorted({part.path for part in self._secrets()}):
            leaks.refuse_secrets(self.problem.outline.original, known, leaking)

    def _secrets(self) -> list[Part]:
        """Those in files that the command reads. The other files go in any case."""
        problem, outline, known = self.problem, self.problem.outline, self.problem.reader.secrets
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
