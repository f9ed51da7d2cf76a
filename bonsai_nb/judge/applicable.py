"""Which files an apply writes."""

from bonsai_nb.core.activities import AGENT, PATCHS_TEST
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.paths import is_added, is_test_configuration, is_test_file
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.judge.assertions import is_assertion, is_constant
from bonsai_nb.judge.assessing import added_by, reproduction_of
from bonsai_nb.judge.inline import declares_test
from bonsai_nb.judge.judge import Judge
from bonsai_nb.judge.sources import Rewrite, Sources, is_member
from bonsai_nb.languages.statements import Statement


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


def vouched(judge: Judge, branch: Branch) -> Snapshot:
    """The node as it was judged, with any tests that the agent added and that were run too."""
    judged = judge.judged(branch)
    if any(ancestor.activity is AGENT for ancestor in branch.lineage()):
        return _with_agents_files(judge, branch, judged)
    return judged


def applicable(judge: Judge, branch: Branch) -> Snapshot:
    """What is vouched for, less our copy of a test that the project has."""
    judged, base = vouched(judge, branch), judge.tree.base(branch)
    added = [path for path in branch.changes if is_added(path) and path in judged]
    shown = reproduction_of(branch)
    if shown and shown.provenance.strategy == PATCHS_TEST and not judge.edited_tests(branch):
        judged = judged.changed(dict.fromkeys(added_by(shown)))  # the patch's own was accepted
        added = [path for path in added if path in judged]
    own = {text_of(path, file) for path, file in base.items() if added and is_test_file(path)}
    return judged.changed({path: None for path in added if text_of(path, judged[path]) in own})


def _with_agents_files(judge: Judge, branch: Branch, judged: Snapshot) -> Snapshot:
    """A task may well be to add tests or configuration, so those go in if they silence nothing."""
    if not judge.check:
        return judge.tree.snapshot(branch)
    result, own = judge.result(branch), judge.own_result(branch)
    if not (result and own and own.ending == "finished"):
        return judged
    if any(own.tests.get(test) != result.tests[test] for test in result.named("passed", "failed")):
        return judged
    rewrite = Rewrite(Sources(judged), Sources(judge.tree.snapshot(branch)), branch.changes)
    has_new_tests = bool(own.tests.keys() - result.tests.keys())
    return judged.changed(
        {
            path: file
            for path, file in branch.changes.items()
            if path not in judged or (has_new_tests and file and _only_adds_tests(path, rewrite))
        }
    )


def _only_adds_tests(path: str, rewrite: Rewrite) -> bool:
    """Whether every test that the file had is still there, and means what it meant."""
    old = rewrite.old.module(path).descendants
    added = [statement for statement in rewrite.added if statement.path == path]
    longer = {new for s in rewrite.removed for new in rewrite.replacements(s) if _extends(s, new)}
    for statement in (s for s in rewrite.removed if s.path == path):
        if not longer.intersection(rewrite.replacements(statement)):
            return False
    if any(twin.path == path for twin in rewrite.moved()) and not longer:
        return False
    for statement in (s for s in added if s not in longer and s.parent not in set(added) - longer):
        neighbours = statement.parent.children if statement.parent else []
        is_rebound = any(
            s is not statement and set(s.binds) & set(statement.binds) for s in neighbours
        )
        is_value = statement.kind == "assign" and not statement.is_update
        is_outside = statement.scope.kind == "module" and (is_value or statement.binds)
        is_test = declares_test(statement) or (
            statement.kind == "function" and is_member(statement)
        )
        if is_rebound or not (is_outside or is_test or is_assertion(statement)):
            return False
    return bool(old and added) and not is_test_configuration(path)


def _extends(old: Statement, new: Statement) -> bool:
    """More names in an import, or more rows in a table of cases."""
    rest = iter(new.tokens)
    is_table = "parametrize" in old.tokens or (old.kind == "assign" and is_constant(new))
    is_longer = old.kind == new.kind and all(token in rest for token in old.tokens)
    return is_longer and bool(old.imports or is_table) and set(new.binds) >= set(old.binds)
