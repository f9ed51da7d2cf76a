"""Which files an apply writes."""

from bonsai_nb.core.edits import text_of
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.guard import is_test_file
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.core.tree import Branch
from bonsai_nb.core.verdict import is_added
from bonsai_nb.session.judge import Judge


def to_apply(judge: Judge, branch: Branch) -> Snapshot:
    """Refuses what may be half of a move: the deletion, without the file that it became."""
    files, base = applicable(judge, branch), judge.tree.base(branch)
    deleted = [path for path in branch.changes if path in base and path not in files]
    unwritten = [p for p in branch.changes if p not in base and p not in files and not is_added(p)]
    if deleted and unwritten:
        raise InputError(
            f"Nothing was changed: node {branch.id} deletes {min(deleted)}, but its new "
            f"{min(unwritten)} is among its edits to the tests. Accept those first."
        )
    return files


def applicable(judge: Judge, branch: Branch) -> Snapshot:
    """The node as it was judged, less our copy of a test that the project has."""
    judged, base = judge.judged(branch), judge.tree.base(branch)
    if any(ancestor.provenance.activity == "agent" for ancestor in branch.lineage()):
        judged = _with_agents_files(judge, branch, judged)
    added = [path for path in branch.changes if is_added(path) and path in judged]
    own = {text_of(path, file) for path, file in base.items() if added and is_test_file(path)}
    return judged.changed({path: None for path in added if text_of(path, judged[path]) in own})


def _with_agents_files(judge: Judge, branch: Branch, judged: Snapshot) -> Snapshot:
    """A task may well be to add tests or configuration, so new files go in if they silence nothing."""
    if not judge.check:
        return judge.tree.snapshot(branch)
    result, own = judge.result(branch), judge.own_result(branch)
    if not (result and own and own.ending == "finished"):
        return judged
    if any(own.tests.get(test) != result.tests[test] for test in result.named("passed", "failed")):
        return judged
    return judged.changed({p: file for p, file in branch.changes.items() if p not in judged})
