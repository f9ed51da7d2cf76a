"""Reduces a node's failure, and keeps the steps as nodes.

A reduce node has its parent's code. What it adds is a smaller view of that code, which a model is
shown in its place. Fixes are carried back, so every verdict is still about the full project.
"""

import re
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from bonsai_nb.core import controls
from bonsai_nb.core.activities import REDUCE
from bonsai_nb.core.branch import Branch, Candidate
from bonsai_nb.core.cells import NotebookCells
from bonsai_nb.core.errors import Cancelled, CheckError, Exit, InputError, ReductionError
from bonsai_nb.core.events import AnyEvent, Provenance, Reduced, Remnant
from bonsai_nb.core.excerpt import Excerpt
from bonsai_nb.core.job import Job
from bonsai_nb.core.paths import is_strangers
from bonsai_nb.core.snapshot import LINKED, Files, fingerprint
from bonsai_nb.judge.assessing import added_by, reproduction_of
from bonsai_nb.reducer.establish import establish
from bonsai_nb.reducer.inventory import Inventory
from bonsai_nb.reducer.options import GRANTS, load_options
from bonsai_nb.reducer.plugins import load_plugins
from bonsai_nb.reducer.pythons import python_for
from bonsai_nb.reducer.reducer import Reducer
from bonsai_nb.reducer.result import Reduction, amount, size_text
from bonsai_nb.reducer.task import Task, lead_imports_to_the_copy
from bonsai_nb.run import commands
from bonsai_nb.run.commands import Command
from bonsai_nb.session.state import Caller, State

_RECORDED_BYTES = 200_000  # a larger step is recorded by its size alone
_FOR_SHARING = (
    "output",
    "archive",
    "dockerfile",
    "github_issue",
    "snippet",
    "root",
    "exclude",
    "include",
)


def reduce(caller: Caller, branch: Branch, arguments: dict[str, Any]) -> Branch:
    state = caller.state
    state.require_present(branch)
    if wrong := [name for name in _FOR_SHARING if arguments.get(name)]:
        raise InputError(f"{wrong[0]} is for a result on disk, which bonsai.reduce makes.")
    parent = branch.unreduced

    def recall(event: AnyEvent) -> Branch:
        last = state.tree.branches[event.id]
        caller.say(f"From the record: {state.judge.verdict(last).reason}")
        return last

    call = (parent.uid, REDUCE.name, state.judge.check.digest, str(sorted(arguments.items())))
    work = partial(_reduce, caller, parent, arguments)
    replay = caller.replay and not callable(arguments.get("oracle"))
    return state.tree.once(fingerprint(*call), work, recall, replay=replay)


def _reduce(caller: Caller, parent: Branch, arguments: dict[str, Any], key: str) -> Branch:
    state = caller.state
    with (
        caller.job(f"Reducing node {parent.id}", is_slow=True) as job,
        tempfile.TemporaryDirectory(prefix="bonsai-") as nowhere,
    ):
        state.judge.require_runnable(parent)
        state.catch_up(job)
        reducer = _reducer(state, parent, dict(arguments), Path(nowhere).resolve(), job)
        steps = _Steps(state, parent)
        reducer.on_change = steps.follow
        result = reducer.run()
    if result.interrupted:
        steps.grow(result)
        raise Cancelled if job.clicked else KeyboardInterrupt
    last = steps.grow(result, key if result.verified else "", is_last=True)
    verdict = state.judge.verdict(last)
    caller.say(f"{verdict.name}: {verdict.reason}")
    return last


class _Steps:
    """A node each time the size has halved, so that a hundred small gains do not bury the tree."""

    def __init__(self, state: State, parent: Branch):
        self._state = state
        self._tip = parent
        self._snapshot = state.judge.judged(parent)
        self._size = 0

    def follow(self, result: Reduction) -> None:
        self._size = self._size or result.steps[0].bytes
        if result.size < self._size / 2:
            self.grow(result)

    def grow(self, result: Reduction, key: str = "", is_last: bool = False) -> Branch:
        if not is_last and self._size in (0, result.size):
            return self._tip
        self._size = result.size
        step = result.steps[-1]
        # What lies beside the snapshot is never recorded or sent.
        paths = [path for path in result.files if path in self._snapshot]
        files = {
            path: Remnant.of(result.excerpts.get(path) or Excerpt.of(result.files[path].data))
            for path in (paths if step.bytes <= _RECORDED_BYTES else ())
        }
        cut = f"Cut from {amount(result.steps[0])} to {amount(step)}"
        if is_last:
            summary = f"{cut}, it still fails with {result.failure}"
        else:
            summary = (
                f"{cut}. One traced run failed in the same way; only the last step is verified."
            )
        check = self._state.judge.check.digest
        reduced = Reduced(check=check, summary=summary, files=files, is_final=is_last)
        made = Provenance(
            REDUCE.name,
            strategy=size_text(step.bytes),
            reasoning="\n".join(f"Removed {each.text}." for each in result.steps[1:]),
            milliseconds=int(result.seconds * 1000),
            problem=" ".join(result.problems),
        )
        self._tip = self._state.tree.grow(self._tip, Candidate({}, made, reduced), key)
        return self._tip


def _reducer(
    state: State, parent: Branch, arguments: dict[str, Any], nowhere: Path, job: Job
) -> Reducer:
    judge = state.judge
    settings = state.settings()
    symptoms = _symptoms(state, parent)
    place = judge.runner.prepare(job)
    project = place.project
    files = {**project.extras, **judge.judged(parent)}
    command = _command(state, parent, files)
    files |= {**command.files} | {name: LINKED for name, p in project.links.items() if p.is_file()}

    root = (project.whole and project.folder) or nowhere
    is_own = project.whole and not state.is_foreign
    predicate = arguments.pop("oracle") if callable(arguments.get("oracle")) else None
    executor = arguments.pop("executor", None) or state.executor
    granted = {name: getattr(settings, name) for name in GRANTS}
    options = load_options(granted | arguments, root, with_file=is_own)
    plugins = load_plugins(options, root if is_own else Path.cwd())
    plugins.predicate = predicate or plugins.predicate
    task = Task(
        argv=command.argv,
        build=command.build,
        started=state.folder,
        root=place.installation / "copy" if place.installation else root,
        # The runner has asked already, if there was anything to ask.
        options=options.model_copy(update={"trust": True}),
        limits=settings.model_dump(include={"confinement", "memory_mb"}),
        foreign=state.is_foreign or any(map(is_strangers, files)),
        interpreter=place.interpreter,
        python=python_for(command.argv, root, place.interpreter),
        links=project.links,
    )
    lead_imports_to_the_copy(task, files)
    sources = ["src", "."] if any(path.startswith("src/") for path in files) else ["."]
    task.paths["PYTHONPATH"] = list(dict.fromkeys([*sources, *task.paths.get("PYTHONPATH", ())]))
    establish(task, Inventory(task.root, files, project.links), plugins, job)
    assert task.oracle
    if task.oracle.failure.kind.rpartition(".")[2] not in (*symptoms, "AssertionError", ""):
        raise CheckError(f"Run on its own, it fails otherwise, with {task.oracle.failure}.")
    return Reducer.begin(task, files, plugins, job, executor)


def _symptoms(state: State, parent: Branch) -> set[str]:
    """The words of the failure that the session saw, which is the only one worth reducing."""
    result = state.judge.result(parent)
    shown = reproduction_of(parent)
    if shown and (verdict := state.judge.verdict(shown)).name != "REPRODUCED":
        raise InputError(f"The test of node {shown.id} does not show the bug. {verdict.reason}")
    aside = state.judge.set_aside(parent)
    failing = [test for test in result.failing if test not in aside] if result else []
    if not result or not failing:
        advice = f" {controls.REPRODUCE_FIRST}" if state.issue and not shown else ""
        raise ReductionError(f"Nothing fails in node {parent.id}.{advice}", Exit.NOTHING_FAILS)
    texts = [result.output, result.signature, *(result.messages.get(t, "") for t in failing)]
    return set(re.findall(r"\w+", " ".join(texts)))


def _command(state: State, parent: Branch, files: Files) -> Command:
    check = state.judge.check
    main = parent.planted.main
    cells = state.project.cells
    if isinstance(cells, NotebookCells):
        raise InputError(f"Reduce a notebook with `bonsai-nb reduce {cells.path.name}`.")
    if check.setup or (cells and not cells.stands_alone):
        raise InputError("This code needs earlier cells. `%bonsai reduce` reduces them with it.")
    if shown := reproduction_of(parent):
        return commands.for_test_file(added_by(shown)[0], files, check, main, whole=True)
    return commands.standing_alone(check, main)
