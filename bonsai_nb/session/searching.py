"""Fixes a node with no model: by following its exceptions, and by small edits for a wrong value."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, islice

from bonsai_nb.analysis.failures import is_assertion
from bonsai_nb.core.branch import Branch, Candidate
from bonsai_nb.core.cells import OUTPUT, KernelCells, NotebookCells
from bonsai_nb.core.edits import rewrite
from bonsai_nb.core.errors import BonsaiError
from bonsai_nb.core.events import Provenance
from bonsai_nb.core.ipynb import read_notebook
from bonsai_nb.core.job import Job
from bonsai_nb.core.text import counted
from bonsai_nb.fix.search import silent
from bonsai_nb.fix.search.chains import Chain, Link, Mender, described
from bonsai_nb.fix.search.scope import Scope
from bonsai_nb.fix.search.screen import Search
from bonsai_nb.judge import answers
from bonsai_nb.languages import dataflow
from bonsai_nb.languages.cell_code import as_python
from bonsai_nb.models.choose import SEARCH
from bonsai_nb.run.messages import Failed
from bonsai_nb.run.notebook_place import UNTIL
from bonsai_nb.session.kernel import kernel_shell
from bonsai_nb.session.kernel_history import KernelHistory
from bonsai_nb.session.state import State

_NODES = 6  # a longer chain is one node, since each node costs a run
_CELLS = 50  # and so is one whose nodes would run more cells of a notebook than this
_SILENT_EDITS = 12  # each costs a run of the notebook up to the output
_SHARE_BEFORE_A_CHAIN = 0.3  # of the time for small edits
_CHAINS = 4  # that may turn out to fail the check


@dataclass
class Searched:
    branches: list[Branch] = field(default_factory=list)
    tried: int = 0
    seconds: float = 0
    unmended: Failed | None = None  # what is still raised
    is_known: bool = False  # the mend is a node already, and a new one was asked for
    ending: str = ""  # why the small edits gave nothing


@dataclass
class Searching:
    state: State
    job: Job
    count: int
    hint: str
    wants_new: bool  # a fix that is already a node does not count
    found: Searched = field(default_factory=Searched)

    def scope(self, branch: Branch) -> Scope | None:
        """None if nothing fails there."""
        judge = self.state.judge
        result, aside = judge.result(branch), judge.set_aside(branch)
        failing = result.failing if result else []
        targets = [test for test in failing if test not in aside and not test.endswith(OUTPUT)]
        ignored = [test for test in failing if test in aside]
        source = self.state.project.cells
        changed = [test for test in failing if test.endswith(OUTPUT) and test not in aside]
        if not targets and not any(next(self._silent(branch, test), None) for test in changed):
            return None
        if isinstance(source, NotebookCells):  # the cells after it are not in a trial's run
            targets = targets[:1]
        protected = judge.protection(branch, self.job)
        return Scope(
            judge.judged(branch), judge.runner, targets, ignored, protected, _unset(self.state)
        )

    def why_not(self, branch: Branch) -> str:
        judge = self.state.judge
        result = judge.result(branch)
        if result and any(test.endswith(OUTPUT) for test in result.failing):
            return "The search has nothing to go on: every cell runs, and only outputs differ."
        why = "nothing fails here" if judge.check and result else "it needs a check that fails"
        return f"The search has nothing to go on: {why}."

    def run(self, parent: Branch, scope: Scope) -> Searched:
        started = time.monotonic()
        result = self.state.judge.result(parent)
        assert result
        has_crashed = not all(is_assertion(result.headline(test)) for test in scope.targets)
        if has_crashed and result.ending == "finished" and scope.python:
            chain = self._follow(parent, scope)
            if self._may_be_a_false_trail(chain, scope):
                self._edit(parent, scope, _SHARE_BEFORE_A_CHAIN)
            if chain.steps and not self.found.branches:
                parent = self._grow(parent, chain)
                self.found.branches = [parent]
        parent = self._bring_back_results(parent)
        failure, rest = self.found.unmended, self.scope(parent)
        if rest and rest.targets and not (self.found.branches and failure is None):
            if self._is_worth_editing(parent, rest):
                self._edit(parent, rest)
        self.found.seconds = time.monotonic() - started
        return self.found

    def _is_worth_editing(self, branch: Branch, scope: Scope) -> bool:
        result, failure = self.state.judge.result(branch), self.found.unmended
        if self.found.is_known or not result or result.obstacles.keys() & set(scope.targets):
            return False
        if failure and (failure.raised.frames or not scope.cells):
            return scope.is_asserted(failure, scope.files)
        return bool(scope.runner.check)

    def _may_be_a_false_trail(self, chain: Chain, scope: Scope) -> bool:
        """Where mends stop short of passing, one small edit in their place may do it all."""
        if not (chain.steps and chain.failure and scope.runner.check) or scope.cells:
            return False
        return scope.is_asserted(Failed("", chain.steps[0].error), scope.files)

    def _follow(self, parent: Branch, scope: Scope) -> Chain:
        mender = Mender(scope, self.job)
        is_notebook = isinstance(scope.runner.project.cells, NotebookCells)
        best = None
        for number, chain in enumerate(mender, 1):
            whole = self._candidate(parent, chain.steps)
            if self.wants_new and self._twin(parent, whole):
                self.found.is_known = True
                continue
            # A notebook that runs again is worth having, even where an output has changed.
            if is_notebook or self.state.judge.holds_up(parent, whole, self.job):
                best = chain
            if best or number >= _CHAINS:
                break
        best = best or (Chain((), None) if self.found.is_known else mender.furthest)
        self.found.tried += mender.tried
        self.found.unmended = best.failure
        return best

    def _silent(self, branch: Branch, output: str) -> Iterator[silent.Silent]:
        """The edits that may bring back this saved output."""
        source = self.state.project.cells
        if isinstance(source, NotebookCells):
            place = [f"{cell}{OUTPUT}" for cell in source.cells].index(output)
            paths = [cell.path for cell in source.cells[: place + 1]]
            files = self.state.judge.judged(branch)
            yield from silent.edits(files, paths, source.notebook.was_python_2)

    def _bring_back_results(self, parent: Branch) -> Branch:
        """Keeps an edit only if it gives a saved output back and changes no other."""
        judge, tries = self.state.judge, _SILENT_EDITS
        start = judge.result(parent)
        for output in (test for test in (start.failing if start else ()) if test.endswith(OUTPUT)):
            result, files, cell = judge.result(parent), judge.judged(parent), output[: -len(OUTPUT)]
            if not result or output not in result.failing:
                continue
            for kind, texts in islice(self._silent(parent, output), min(tries, 3)):
                tries -= 1
                self.found.tried += 1
                changes = {path: rewrite(files, path, text) for path, text in texts.items()}
                seen = judge.runner.observe(files.changed(changes), self.job, task={UNTIL: cell})
                if seen.tests.get(output) != "passed":
                    continue
                seen = judge.runner.observe(files.changed(changes), self.job)
                if set(seen.failing) < set(result.failing):
                    why = f"With this, {cell} gives its saved output again ({kind})."
                    made = Provenance("fix", SEARCH, kind, self.hint, reasoning=why)
                    parent = self._node(parent, Candidate(changes, made))
                    judge.run(parent, self.job)
                    self.found.branches = [parent]
                    break
        return parent

    def _grow(self, parent: Branch, chain: Chain) -> Branch:
        source = self.state.project.cells
        cells = len(source.cells) if isinstance(source, NotebookCells) else 0
        is_long = len(chain.steps) > _NODES or len(chain.steps) * cells > _CELLS
        parts = [chain.steps] if is_long else [(step,) for step in chain.steps]
        for steps in parts:
            parent = self._node(parent, self._candidate(parent, steps))
            self.state.judge.run(parent, self.job)
        return parent

    def _candidate(self, parent: Branch, steps: tuple[Link, ...]) -> Candidate:
        source = self.state.project.cells
        names = {cell.path: str(cell) for cell in source.cells} if source else {}
        files = self.state.judge.judged(parent)
        lines = []
        for step in steps:
            lines.append(described(step, files, names))
            files = files.changed(step.changes)
        kinds = list(dict.fromkeys(step.kind for step in steps))
        strategy = ", ".join(kinds) if len(kinds) < 3 else counted(len(steps), "mend")
        reasoning = "\n\n".join([*lines, "The built-in search found this, with no model."])
        made = Provenance("fix", SEARCH, strategy, self.hint, reasoning=reasoning)
        return Candidate(Chain(steps, None).changes, made)

    def _node(self, parent: Branch, candidate: Candidate) -> Branch:
        return self._twin(parent, candidate) or self.state.tree.grow(parent, candidate)

    def _twin(self, parent: Branch, candidate: Candidate) -> Branch | None:
        tree = self.state.tree
        digest = tree.snapshot(parent).changed(candidate.changes).digest
        return next((branch for branch in tree.visible([parent]) if branch.digest == digest), None)

    def _edit(self, parent: Branch, scope: Scope, share: float = 1) -> None:
        judge = self.state.judge
        result = judge.result(parent)
        assert result
        search = Search(
            scope.snapshot, result, scope.targets, scope.runner, self.job, self.count, self.hint
        )
        search.protected = scope.protected
        search.share = share
        search.meanwhile = partial(judge.repeat_failure, parent, self.job)
        search.answers = answers.in_force(judge.tree, parent)
        if self.wants_new:
            search.is_known = lambda candidate: self._twin(parent, candidate) is not None
        grown: list[Branch] = []
        for candidates in search:
            self.job.progress("search", f"confirming fix {len(grown) + 1} with a full run")
            holds_up = partial(judge.holds_up, parent, job=self.job)
            are_good = self.job.map(holds_up, candidates, len(candidates))
            grown += [self._node(parent, each) for each in compress(candidates, are_good)]
            search.kept = len(grown)
        self.found.tried += search.tried
        self.found.ending = search.ending
        if grown:
            self.found.branches, self.found.unmended = grown, None


def _unset(state: State) -> dict[str, str]:
    """What to say of each name that a kernel's other cells set, should it turn out to be missing."""
    if not isinstance(state.project.cells, KernelCells):
        return {}
    sources = {}
    with suppress(BonsaiError, OSError):
        saved = read_notebook(state.notebook).cells if state.notebook else ()
        sources = {f"code cell {c.number} of the notebook. Run that first": c.source for c in saved}
    if shell := kernel_shell():
        history = KernelHistory.of(shell)
        sources |= {
            f"cell {n}, which raised. Fix that first": history.cells[n] for n in history.errors
        }
    own = {cell.source.strip() for cell in state.project.cells.cells}
    others = {place: as_python(text) for place, text in sources.items() if text.strip() not in own}
    flow = dataflow.statements(others)
    return {name: f"`{name}` is set in {each.cell}." for each in flow for name in each.binds}


def explained(failure: Failed, state: State) -> str:
    """The error, where it is, and what the values show."""
    raised, source = failure.raised, state.project.cells
    names = {cell.path: str(cell) for cell in source.cells} if source else {}
    lines = [raised.headline]
    for frame in raised.frames[-1:]:
        lines.append(f"  on line {frame.line} of {names.get(frame.path, frame.path)}: {frame.code}")
    schemas = [
        f"`{source}` is {value}." for source, value in raised.without_data().operands.items()
    ]
    if raised.type == "NameError" and (place := _unset(state).get(raised.expression)):
        return "\n".join([*lines, place])
    return "\n".join([*lines, *(failure.findings or schemas[:3])])
