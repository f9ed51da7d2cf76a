"""Reduces a node's failure, and keeps the steps as nodes.

A reduce node has its parent's code. What it adds is a smaller view of that code, which a model is
shown in its place. Fixes are carried back, so every verdict is still about the full project.
"""

from __future__ import annotations

import re
import tempfile
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from bonsai_nb.core.errors import Cancelled, CheckError, InputError, ReductionError
from bonsai_nb.core.events import Provenance, Reduced, Remnant
from bonsai_nb.core.excerpt import Excerpt
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import File, Files, fingerprint
from bonsai_nb.core.tree import Branch, Candidate
from bonsai_nb.reducing.baseline import PASSES
from bonsai_nb.reducing.inventory import Inventory
from bonsai_nb.reducing.options import GRANTS, load_options
from bonsai_nb.reducing.plugins import load_plugins
from bonsai_nb.reducing.pythons import python_for
from bonsai_nb.reducing.reducer import Reducer
from bonsai_nb.reducing.result import Reduction, amount
from bonsai_nb.reducing.task import Task, establish, lead_imports_to_the_copy
from bonsai_nb.running import added
from bonsai_nb.running.interpreter import PYTHON
from bonsai_nb.running.runner import CHECK_FILE, DEFINES_TESTS
from bonsai_nb.session.assessing import added_by, reproduction_of
from bonsai_nb.session.node import Node
from bonsai_nb.session.place import is_click

if TYPE_CHECKING:
    from bonsai_nb.session.session import Session

_RECORDED_BYTES = 200_000  # a larger step is recorded by its size alone
_FOR_SHARING = ("output", "archive", "dockerfile", "github_issue", "root", "exclude", "include")
_IMPORT_THE_CODE = (
    "globals().update({{k: v for k, v in vars(__import__({!r}, fromlist='*')).items() "
    "if not k.startswith(('__', 'test', 'Test'))}})\n"
)


def reduce(session: Session, node: Node, arguments: dict[str, Any]) -> Node:
    if wrong := [name for name in _FOR_SHARING if arguments.get(name)]:
        raise InputError(f"{wrong[0]} is for a result on disk, which bonsai.reduce makes.")
    parent, tree = node.branch.unreduced, session.tree
    is_new = is_click() or callable(arguments.get("oracle"))
    call = (parent.uid, "reduce", session.judge.check.digest, str(sorted(arguments.items())))
    key = "" if is_new else fingerprint(*call)
    if key in tree.by_key:
        last = Node(session, tree.branches[tree.by_key[key].id])
        session.say(f"From the record: {last.reason}")
        return last

    with (
        session.job(f"Reducing node {parent.id}", is_slow=True) as job,
        tempfile.TemporaryDirectory(prefix="bonsai-") as nowhere,
    ):
        session.judge.require_runnable(parent)
        session.catch_up(job)
        reducer = _reducer(session, parent, dict(arguments), Path(nowhere).resolve(), job)
        steps = _Steps(session, parent)
        reducer.on_change = steps.follow
        result = reducer.run()
    if result.interrupted:
        steps.grow(result)
        raise Cancelled if job.clicked else KeyboardInterrupt
    last = Node(session, steps.grow(result, key if result.verified else "", is_last=True))
    session.say(f"{last.verdict}: {last.reason}")
    return last


class _Steps:
    """A node each time the size has halved, so that a hundred small gains do not bury the tree."""

    def __init__(self, session: Session, parent: Branch):
        self._session, self._tip = session, parent
        self._snapshot = session.judge.judged(parent)
        self._size = 0

    def follow(self, result: Reduction) -> None:
        self._size = self._size or result.steps[0].bytes
        if result.size < self._size / 2:
            self.grow(result)

    def grow(self, result: Reduction, key: str = "", is_last: bool = False) -> Branch:
        if not is_last and self._size in (0, result.size):
            return self._tip
        self._size, step = result.size, result.steps[-1]
        # What lies beside the snapshot is never recorded or sent.
        paths = [path for path in result.files if path in self._snapshot]
        files = {
            path: Remnant.of(result.excerpts.get(path) or Excerpt.of(result.files[path].data))
            for path in (paths if step.bytes <= _RECORDED_BYTES else ())
        }
        summary = (
            f"Cut from {amount(result.steps[0])} to {amount(step)}, it still fails with "
            f"{result.failure}"
        )
        reduced = Reduced(check=self._session.judge.check.digest, summary=summary, files=files)
        made = Provenance(
            "reduce",
            strategy=amount(step).partition(", ")[2],
            reasoning="\n".join(f"Removed {each.text}." for each in result.steps[1:]),
            milliseconds=int(result.seconds * 1000),
            problem=" ".join(result.problems),
        )
        self._tip = self._session.tree.grow(self._tip, Candidate({}, made, reduced), key)
        return self._tip


def _reducer(
    session: Session, parent: Branch, arguments: dict[str, Any], nowhere: Path, job: Job
) -> Reducer:
    judge, settings = session.judge, session.settings()
    symptoms = _symptoms(session, parent)
    launcher, project = judge.runner.launcher(job)
    files = {**project.extras, **judge.judged(parent)}
    argv, more = _command(session, parent, files)
    files |= more | {name: File(b"", "link") for name, p in project.links.items() if p.is_file()}

    root = (project.whole and project.folder) or nowhere
    is_own = project.whole and not session.is_foreign
    predicate = arguments.pop("oracle") if callable(arguments.get("oracle")) else None
    executor = arguments.pop("executor", None) or session.executor
    granted = {name: getattr(settings, name) for name in GRANTS}
    options = load_options(granted | arguments, root, with_file=is_own)
    plugins = load_plugins(options, root if is_own else Path.cwd())
    plugins.predicate = predicate or plugins.predicate
    task = Task(
        argv=tuple(argv),
        started=session.folder,
        root=launcher.installation / "copy" if launcher.installation else root,
        # The runner has asked already, if there was anything to ask.
        options=options.model_copy(update={"trust": True}),
        limits=settings.model_dump(include={"confinement", "memory_mb"}),
        foreign=session.is_foreign,
        interpreter=launcher.interpreter,
        python=python_for(argv, root, launcher.interpreter),
        links=project.links,
    )
    lead_imports_to_the_copy(task, files)
    sources = ["src"] * any(path.startswith("src/") for path in files) + ["."]
    task.paths["PYTHONPATH"] = list(dict.fromkeys([*sources, *task.paths.get("PYTHONPATH", ())]))
    establish(task, Inventory(task.root, files, project.links), plugins, job)
    assert task.oracle
    if task.oracle.failure.kind.rpartition(".")[2] not in (*symptoms, "AssertionError", ""):
        raise CheckError(f"Run on its own, it fails otherwise, with {task.oracle.failure}.")
    return Reducer.begin(task, files, plugins, job, executor)


def _symptoms(session: Session, parent: Branch) -> set[str]:
    """The words of the failure that the session saw, which is the only one worth reducing."""
    result, shown = session.judge.result(parent), reproduction_of(parent)
    if shown and (verdict := session.judge.verdict(shown)).name != "REPRODUCED":
        raise InputError(f"The test of node {shown.id} does not show the bug. {verdict.reason}")
    aside = session.judge.set_aside(parent)
    failing = [test for test in result.failing if test not in aside] if result else []
    if not result or not failing:
        advice = " Call reproduce() first." * bool(session.issue and not shown)
        raise ReductionError(f"Nothing fails in node {parent.id}.{advice}", PASSES)
    texts = [result.output, result.signature, *(result.messages.get(t, "") for t in failing)]
    return set(re.findall(r"\w+", " ".join(texts)))


def _command(session: Session, parent: Branch, files: Files) -> tuple[list[str], dict[str, File]]:
    """The check as an argv, and any file that this takes."""
    check, main = session.judge.check, parent.planted.main
    if check.setup:
        raise InputError("This code needs earlier cells. `%bonsai reduce` reduces them with it.")
    if shown := reproduction_of(parent):
        return added.command_for(added_by(shown)[0], files, check.argv), {}
    if check.argv:
        return list(check.argv), {}
    if not check.source:
        return [PYTHON, str(main)], {}
    module = PurePosixPath((main or "").removeprefix("src/") or "-").with_suffix("")
    header = _IMPORT_THE_CODE.format(".".join(module.parts)) if main else ""
    runner = ["-m", "pytest", "-q"] if DEFINES_TESTS.search(check.source) else []
    return [PYTHON, *runner, CHECK_FILE], {CHECK_FILE: File((header + check.source).encode())}
