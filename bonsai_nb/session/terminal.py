"""Sessions that the command line starts, and what a later command does with their journals."""

import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bonsai_nb.core.config import load_settings
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.events import AnyEvent, Grown, Noted, Opened, Tasked, Undone
from bonsai_nb.core.project import Project, read_project
from bonsai_nb.core.record import Journal
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.core.transcript import Transcript
from bonsai_nb.core.tree import Branch, Tree
from bonsai_nb.running.runner import Runner
from bonsai_nb.session import opening
from bonsai_nb.session.applying import to_apply
from bonsai_nb.session.history import History
from bonsai_nb.session.judge import Judge
from bonsai_nb.session.place import kernel_shell, records_of
from bonsai_nb.session.ranking import ranked
from bonsai_nb.session.repo import IssueLike, repo
from bonsai_nb.session.runs import SUCCESSES
from bonsai_nb.session.session import Session
from bonsai_nb.session.source import CheckLike

_OFFER = "The command ended, and offered its result to `bonsai-nb apply`."


def open_session(
    location: str, issue: IssueLike | None, check: CheckLike, arguments: dict[str, Any]
) -> Session:
    source = repo(location, arguments.pop("update", False))
    if not kernel_shell():
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        arguments = {"name": name, "records": records_of(source.path)} | arguments
    return source.session(issue, check, **arguments)


def offer(session: Session, branch: Branch | None) -> None:
    """Notes what a plain `apply` is to write. A replayed command leaves no other trace."""
    session.tree.add(Noted(text=_OFFER, nodes=[branch.uid] if branch else []))


def _work(tree: Tree) -> list[AnyEvent]:
    return [
        event
        for event in tree.events
        if isinstance(event, Opened | Grown | Tasked)
        or (isinstance(event, Noted) and event.text == _OFFER)
    ]


def undo(path: Path) -> str:
    found = _latest(path, lambda tree: list(tree.in_force("apply")))
    if found is None:
        raise InputError(f"Nothing has been applied in {path.resolve()} from the command line.")
    return _history(found, path).undo([], clicked=True, action=found.in_force("apply")[-1])


def redo(path: Path) -> str:
    def undoings(tree: Tree) -> list[AnyEvent]:
        open_ones = {action.id for action in tree.undone if action.verb == "apply"}
        return [e for e in tree.events if isinstance(e, Undone) and e.action in open_ones]

    if (found := _latest(path, undoings)) is None:
        raise InputError(f"Nothing has been undone in {path.resolve()} from the command line.")
    action = [action for action in found.undone if action.verb == "apply"][-1]
    return _history(found, path).redo([], clicked=True, action=action)


def apply(path: Path, node: int | None = None, accept_tests: bool = False) -> str:
    """Applies a node of the latest session, by the results on record. It runs nothing."""
    tree = _latest(path, _work)
    if tree is None or tree.opened is None:
        raise InputError(f"Nothing has been run in {path.resolve()} from the command line.")
    root, history = tree.branches[tree.opened.roots[0]], _history(tree, path)
    judge = Judge(tree, Runner(Project(), root.planted.main, tree.opened.check, load_settings({})))
    judge.as_recorded = True
    last = _work(tree)[-1]
    offered = [tree.branches[uid] for uid in last.nodes] if isinstance(last, Noted) else []
    branch = chosen(judge, node, accept_tests, next(iter(offered), None))

    note, folder = "", (records_of(path) / root.planted.folder).resolve()
    if root.planted.source == "folder":
        now = Snapshot(read_project(folder, main=root.planted.main).files)
        if not any(opening.reattach(tree, at, now) for at in (history.applied(root), root)):
            note = " The project has changed since it was checked."
    if accept_tests:
        history.act("accept", branch, clicked=True)
    report = history.act("apply", branch, clicked=True, judged=to_apply(judge, branch))
    verdict = judge.verdict(branch).name
    return report + f" Its verdict is {verdict}." * (verdict != "PASS") + note


def chosen(judge: Judge, node: int | None, accept_tests: bool, best: Branch | None) -> Branch:
    """The node that an `apply` command means."""
    if node is None and accept_tests:
        raise InputError("Name the node whose edits to the tests you accept.")
    branch = best if node is None else judge.tree.by_id.get(node)
    if branch is None and node is None:
        raise InputError("The latest run finished no change. To apply a node anyway, name it.")
    if branch is None or not branch.parent or branch.provenance.problem:
        raise InputError(f"The latest run has no change as node {node}.")
    return branch


def best_of(session: Session, runs: Sequence[Transcript]) -> Branch | None:
    """The best end of those runs that the agent finished; with no runs, the best PASS."""
    judge, root = session.judge, session.root.branch
    ends = {run.branch_after() for run in runs if run.stopped and run.stopped.state in SUCCESSES}
    good = ("PASS", "UNCHECKED") if runs else ("PASS",)
    shown = (branch for branch in judge.tree.visible([root]) if branch in ends or not runs)
    return next(iter(ranked([b for b in shown if judge.verdict(b).name in good], judge)), None)


def _latest(path: Path, events_of: Callable[[Tree], list[Any]]) -> Tree | None:
    """The journal with the newest such event. One last written before that cannot have a newer."""
    journals = records_of(path).glob(".bonsai/*.jsonl")
    found, newest = None, -1
    for written, journal in sorted(((j.stat().st_mtime, j) for j in journals), reverse=True):
        if written < newest:
            break
        tree = Tree(journal=Journal(journal))
        if (events := events_of(tree)) and events[-1].time > newest:
            found, newest = tree, events[-1].time
    return found


def _history(tree: Tree, path: Path) -> History:
    return History(tree, lambda branch: (records_of(path) / branch.planted.folder).resolve())
