"""A session as the plain data that the browser draws. js/widget/types.ts mirrors it."""

from typing import Any

from bonsai_nb.analysis.functions import language_of
from bonsai_nb.core.check import Result
from bonsai_nb.core.edits import is_text, text_of
from bonsai_nb.core.errors import BonsaiError
from bonsai_nb.core.events import (
    Acted,
    AnyEvent,
    Called,
    Decided,
    Grown,
    Noted,
    Opened,
    Planted,
    Ran,
    Stopped,
    Tasked,
    Undone,
)
from bonsai_nb.core.guard import is_test_path
from bonsai_nb.core.tree import Tree
from bonsai_nb.session.node import Node
from bonsai_nb.session.runs import Run
from bonsai_nb.session.session import Session

Data = dict[str, Any]
_TESTS_SHOWN, _LOG_LINES = 200, 300


def summary(node: Node) -> Data:
    made, twin, result = node.provenance, node.duplicate_of, node.result
    is_step = node.branch in node.session.tree.run_of
    return {
        "id": node.id,
        "parent": node.branch.parent and node.branch.parent.id,
        "activity": made.activity,
        "strategy": made.strategy,
        "tokens": made.tokens,
        "verdict": node.verdict,
        "duplicateOf": twin and twin.id,
        "warned": bool(made.warning),
        # Changes when the details do.
        "stamp": hash((node.reason, id(result), id(node.own_result), is_step)) % 10**6,
    }


def overview(session: Session) -> Data:
    """What changes only with the record."""
    check, history, tree = session.judge.check, session.history, session.tree
    root, best = session.roots[0] if session.roots else None, session.best
    undo, redo = history.undoable(session.roots), history.redoable(session.roots)
    applied = root and history.applied(root)
    return {
        "name": session.name,
        "source": root and root.planted.source,
        "main": root and root.planted.main,
        "canApply": bool(root and root.planted.source != "code" and not session.project.origin),
        "check": "" if check.inline else str(check),
        "checkKind": "model"
        if check.by_model
        else "inline"
        if check.inline
        else "given"
        if check
        else "none",
        "confinement": str(session.judge.runner.sandbox),
        "best": best and best.id,
        "applied": applied.id if applied and applied.parent else None,
        "undo": undo and history.describe(undo),
        "redo": redo and history.describe(redo),
        "earlier": sum(
            tree.root(branch) not in session.roots for branch in list(tree.branches.values())
        ),
    }


def activity(session: Session) -> Data:
    """What changes from moment to moment."""
    try:
        model = session.settings().model
    except BonsaiError:  # a settings file was just broken; the next action says how
        model = "?"
    jobs = [
        {"id": id(job), "title": job.title, "clicked": job.clicked, "steps": dict(job.steps)}
        for job in session.jobs
    ]
    return {"model": model, "jobs": jobs, "instructions": len(session.instructions)}


def details(node: Node) -> Data:
    made, parent, judge = node.provenance, node.parent, node.session.judge
    snapshot, files = node.snapshot, node.files
    others = [
        p for p, file in snapshot.items() if p not in files and language_of(p) and is_text(file)
    ]
    return {
        "id": node.id,
        "stamp": summary(node)["stamp"],
        "reason": node.reason,
        "files": [file(node, path) for path in files],
        "otherPaths": sorted(others, key=lambda path: (is_test_path(path), path))[:2000],
        "diffParent": _text(node.diff_from(parent)) if parent else "",
        "diffRoot": _text(node.diff),
        "made": vars(made) | _agents_words(node),
        "result": _result(node.result),
        "ownResult": _result(node.own_result),
        "editedTests": judge.edited_tests(node.branch),
        "waived": sorted(judge.waived(node.branch)),
        "coverage": _coverage(node),
    }


def _agents_words(node: Node) -> Data:
    """An agent's step has its prompt in the run, where it is recorded only once."""
    if not (transcript := node.session.tree.run_of.get(node.branch)):
        return {}
    step = next(step for step in Run(node.session, transcript).steps if step.node == node)
    return {"prompt": step.prompt}


def file(node: Node, path: str) -> Data:
    is_cut = node.branch.reduced and path in node.branch.reduced.files
    covered = node.result.covered.get(path, []) if node.result and not is_cut else []
    code = node.files[path] if is_cut else text_of(path, node.snapshot[path])
    return {"path": path, "code": code, "language": language_of(path), "covered": covered}


def _coverage(node: Node) -> list[Data]:
    return [
        {"name": name, "ran": ran, "of": total} for name, (ran, total) in node.coverage.items()
    ][:_TESTS_SHOWN]


def pair(one: Node, other: Node) -> Data:
    return {"diff": _text(other.diff_from(one))}


def metrics(node: Node) -> list[Data]:
    now = node.metrics
    before = node.parent.metrics_in(node.files) if node.parent else now
    rows = [
        {"name": name, "now": now.get(name), "before": before.get(name)} for name in now | before
    ]
    return sorted(rows, key=lambda row: row["now"] == row["before"])


def _result(result: Result | None) -> Data | None:
    if result is None:
        return None
    names = sorted(result.tests, key=lambda test: result.tests[test] in ("passed", "skipped"))
    return {
        "tests": [test(result, name) for name in names[:_TESTS_SHOWN]],
        "total": len(names),
        "passed": len(result.named("passed")),
        "output": result.output,
        "milliseconds": result.milliseconds,
        "confinement": result.confinement,
        "runs": result.runs,
    }


def test(result: Result | None, name: str) -> Data:
    outcome = result.tests.get(name, "not run") if result else "not run"
    return {"name": name, "outcome": outcome, "message": result and result.messages.get(name, "")}


def log(session: Session) -> list[Data]:
    tree = session.tree
    by_digest = {digest: branch.id for (_, digest), branch in list(tree.first_with.items())}
    lines = ((e.time, _describe(e, session, tree, by_digest)) for e in tree.events[-_LOG_LINES:])
    return [{"time": time, "text": text} for time, text in lines if text][::-1]


def _describe(event: AnyEvent, session: Session, tree: Tree, by_digest: dict[str, int]) -> str:
    match event:
        case Planted():
            return f"Node {tree.branches[event.id].id} is the root: {event.main or event.folder}"
        case Grown():
            branch, made = tree.branches[event.id], event.provenance
            by = f" by {made.model}" if made.model else ""
            return f"Node {branch.id} grew on {tree.branches[event.parent].id}: {made.activity}{by}"
        case Opened():
            return f"The check is {str(event.check).splitlines()[0]}" if event.check else ""
        case Ran():
            node = f"node {by_digest[event.snapshot]}" if event.snapshot in by_digest else "a node"
            failing, time = len(event.result.failing), event.result.milliseconds
            return f"Ran {node} in {time:,} ms ({event.result.confinement}): {failing} failing"
        case Acted():
            return session.history.describe(event).capitalize()
        case Undone():
            return "Undid the action before"
        case Tasked():
            return f"The agent was told: {event.task[:200]}"
        case Called():
            return f"The agent called: {event.title}"
        case Decided():
            return "The call was approved" if event.approved else "The call was declined"
        case Stopped():
            return f"Run {tree.runs[event.run].id}: {event.state}"
        case Noted():
            return event.text
    return ""


def _text(text: str) -> str:
    """Bytes that are not UTF-8 cannot travel as JSON."""
    return text.encode(errors="replace").decode()
