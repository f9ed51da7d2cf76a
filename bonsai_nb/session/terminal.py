"""What a later command does with the journals of the sessions that the command line started."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bonsai_nb.core.branch import Branch
from bonsai_nb.core.config import load_settings
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.events import AnyEvent, Grown, Offered, Opened, Tasked, Undone
from bonsai_nb.core.project import Project, read_project
from bonsai_nb.core.record import Journal, records_of
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.core.transcript import Transcript
from bonsai_nb.core.tree import Tree
from bonsai_nb.judge.applicable import to_apply
from bonsai_nb.judge.judge import Judge
from bonsai_nb.judge.ranking import ranked
from bonsai_nb.session import opening
from bonsai_nb.session.history import History, recall
from bonsai_nb.session.runs import SUCCESSES
from bonsai_nb.session.state import State


def offer(state: State, branch: Branch | None) -> None:
    """Notes what a plain `apply` is to write. A replayed command leaves no other trace."""
    state.tree.add(Offered(node=branch.uid if branch else ""))


def _work(tree: Tree) -> list[AnyEvent]:
    return [e for e in tree.events if isinstance(e, Opened | Grown | Tasked | Offered)]


def undo(path: Path) -> str:
    found = _latest(path, lambda tree: list(tree.in_force("apply")))
    if found is None:
        raise InputError(f"Nothing has been applied in {path.resolve()} from the command line.")
    return _history(found, path).undo([], replay=False, action=found.in_force("apply")[-1])


def redo(path: Path) -> str:
    def undoings(tree: Tree) -> list[AnyEvent]:
        open_ones = {action.id for action in tree.undone if action.verb == "apply"}
        return [e for e in tree.events if isinstance(e, Undone) and e.action in open_ones]

    if (found := _latest(path, undoings)) is None:
        raise InputError(f"Nothing has been undone in {path.resolve()} from the command line.")
    action = [action for action in found.undone if action.verb == "apply"][-1]
    return _history(found, path).redo([], replay=False, action=action)


def apply(path: Path, node: int | None = None, accept_tests: bool = False) -> str:
    """Applies a node of the latest session, by the results on record. It runs nothing."""
    tree = _latest(path, _work)
    if tree is None or tree.opened is None:
        raise InputError(f"Nothing has been run in {path.resolve()} from the command line.")
    root = tree.branches[tree.opened.roots[0]]
    history = _history(tree, path)
    state = State(tree, "", records_of(path))
    state.roots = [root]
    judge = state.make_judge(tree.opened.check)
    judge.as_recorded = True
    last = _work(tree)[-1]
    offered = tree.branches.get(last.node) if isinstance(last, Offered) else None
    branch = chosen(judge, node, accept_tests, offered)

    note = ""
    folder = (records_of(path) / root.planted.folder).resolve()
    if root.planted.source == "folder":
        now = Snapshot(read_project(folder, main=root.planted.main).files)
        if not any(opening.reattach(tree, at, now) for at in (history.applied(root), root)):
            note = " The project has changed since it was checked, so it is unchecked as it is now."
    if accept_tests:
        history.act("accept", branch, replay=False)
    report = history.act("apply", branch, replay=False, judged=to_apply(judge, branch))
    if (verdict := judge.verdict(branch).name) != "PASS":
        report += f" Its verdict is {verdict}."
    return report + note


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


def best_of(state: State, runs: Sequence[Transcript]) -> Branch | None:
    """The best end of those runs that the agent finished; with no runs, the best PASS."""
    judge = state.judge
    ends = {run.branch_after() for run in runs if run.stopped and run.stopped.state in SUCCESSES}
    good = ("PASS", "UNCHECKED") if runs else ("PASS",)
    shown = (branch for branch in judge.tree.visible([state.root]) if branch in ends or not runs)
    return next(iter(ranked([b for b in shown if judge.verdict(b).name in good], judge)), None)


def _latest(path: Path, events_of: Callable[[Tree], list[Any]]) -> Tree | None:
    """The journal with the newest such event. One last written before that cannot have a newer."""
    journals = records_of(path).glob(".bonsai/*.jsonl")
    found = None
    newest = -1
    for written, journal in sorted(((j.stat().st_mtime, j) for j in journals), reverse=True):
        if written < newest:
            break
        tree = Tree(journal=Journal(journal))
        if (events := events_of(tree)) and events[-1].time > newest:
            found = tree
            newest = events[-1].time
    return found


def _history(tree: Tree, path: Path) -> History:
    def folder_of(branch: Branch) -> Path:
        return (records_of(path) / branch.planted.folder).resolve()

    for root in [branch for branch in tree.branches.values() if not branch.parent]:
        if tree.lacking():  # a value may be known only from another file, such as .env
            project = (
                read_project(folder_of(root)) if root.planted.source == "folder" else Project()
            )
            tree.placeholders.learn(project.secrets(load_settings({})))
            recall(tree, folder_of(root))
    return History(tree, folder_of)
