"""The issue's own example as a node, and what it shows of the fixes that it cannot vouch for."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bonsai_nb.core import controls, limits
from bonsai_nb.core.activities import EDIT, FIX, ISSUES_EXAMPLE, REPRODUCE, TAKEN
from bonsai_nb.core.branch import Branch, Candidate
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.events import Provenance
from bonsai_nb.core.job import Job
from bonsai_nb.core.paths import ONLY_DIFFERS, is_strangers
from bonsai_nb.core.snapshot import Changes
from bonsai_nb.core.text import some
from bonsai_nb.fix import brought
from bonsai_nb.fix.examples import making
from bonsai_nb.fix.examples.making import ExampleTest, WithAFix
from bonsai_nb.judge.assessing import reproduction_of
from bonsai_nb.judge.reproductions import replaced_examples
from bonsai_nb.session import actions, tracing, views
from bonsai_nb.session.state import Caller, State

_MOST_FIXES = 8
_SHOWN = 600  # characters


def issues_example(caller: Caller, expected: str | None = None) -> ExampleTest | None:
    state = caller.state
    issue = str(state.issue or "")
    snapshot = state.tree.snapshot(state.root)
    if not making.has_example(issue, snapshot):
        return None
    state.judge.require_runnable(state.root)
    with caller.job("Running the issue's example", is_slow=True) as job:
        place = state.judge.runner.prepare(job)
        attached = partial(attachment, state, state.attachments)
        trials = making.try_report(
            issue, snapshot, place, job, state.judge.check, attached, expected
        )
        if expected is None:
            tracing.note_example(state, trials)
        test = making.as_test(trials)
        why = _unlike_the_example(state, test, job) if test and test.changes else ""
        return ExampleTest(problem=why) if why else test


def _unlike_the_example(state: State, test: ExampleTest, job: Job) -> str:
    """A test runs inside a function, and under the project's rules for warnings."""
    files = state.tree.snapshot(state.root).changed(test.changes)
    (path,) = test.changes
    run = partial(state.judge.runner.run_added, files, path, job)
    result = run()
    failed = result.named("failed")
    if failed and test.should_pass:
        return f"The example runs as it should, but not as a test ({result.headline(failed[0])})."
    if failed or not result.named("passed"):
        return ""
    # All our runs have one order of sets, which may hide a bug that comes only now and then.
    for seed in range(1, limits.HASH_SEEDS + 1) if path.endswith(".py") else ():
        if run({"PYTHONHASHSEED": str(seed)}).named("failed"):
            return (
                "The example goes wrong only now and then. If the order of a set is the cause, "
                f"set PYTHONHASHSEED={seed} and start again."
            )
    if test.has_run and not test.should_pass:
        return "The example goes wrong as a script, but not as a test."
    return ""


def attachment(state: State, folder: Path | None, name: str) -> bytes | None:
    """A report among the project's files cannot ask for those that the project ignores."""
    project = state.project.folder
    if folder and project and (folder.resolve() / name).is_relative_to(project):
        own = {project / path for path in state.project.files}
        if any(path.is_relative_to(folder.resolve()) for path in own):
            return None
    return brought.beside(folder, name)


def propose(caller: Caller, test: ExampleTest, strategy: str, hint: str = "") -> Branch:
    provenance = Provenance(REPRODUCE.name, strategy=strategy, hint=hint, problem=test.problem)
    return actions.propose(caller, caller.state.root, [Candidate(test.changes, provenance)])[0]


def said(caller: Caller, branch: Branch) -> Branch:
    verdict = caller.state.judge.verdict(branch)
    caller.say(f"{verdict.name}: {verdict.reason}")
    result = caller.state.judge.result(branch)
    if result and any(test.endswith(ONLY_DIFFERS) for test in result.failing):
        caller.say(
            f"The issue gives only the wrong result, so no fix can be a PASS. {controls.GIVE_EXPECTED}"
        )
    return branch


def with_expected(caller: Caller, expected: str | Branch) -> tuple[Branch, list[Branch]]:
    """The new test, and under it the fixes that lacked only this."""
    state = caller.state
    if isinstance(expected, Branch):
        (found,) = with_fixes(caller, [expected])
        if not (example := found.test if found else None):
            raise InputError(
                f"With node {expected.id} the issue's example shows no new result that a test "
                "could ask for. Give a test."
            )
    else:
        example = issues_example(caller, expected)
    if example is None or example.only_differs:
        raise InputError("The issue has no example whose result that could be. Give a test.")
    before = views.reproduction(state)
    hint = TAKEN if isinstance(expected, Branch) else ""
    branch = propose(caller, example, ISSUES_EXAMPLE, hint)
    if before and before.digest == branch.digest:
        branch = before
    elif before and branch.id < before.id:  # the newest test is the one in force
        branch = propose(
            caller, example, ISSUES_EXAMPLE, f"{hint} in place of node {before.id}".strip()
        )
    said(caller, branch)
    if before is branch or branch is not views.reproduction(state):
        return branch, []
    fixes = [
        fix
        for shown in [None, *replaced_examples(state.visible, state.judge)]
        for fix in _unchecked(state, state.visible, shown)
    ]
    fixes += [expected] if isinstance(expected, Branch) and expected not in fixes else []
    waiting = [
        Candidate(_own_changes(fix), Provenance(FIX.name, strategy=name_again(fix.id)))
        for fix in fixes
    ]
    return branch, actions.propose(caller, branch, waiting) if waiting else []


def _own_changes(fix: Branch) -> Changes:
    shown = reproduction_of(fix)
    return {
        path: file for path, file in fix.changes.items() if not (shown and path in shown.changes)
    }


def name_again(node: int) -> str:
    return f"node {node} again"


def show_results(caller: Caller, fixes: list[Branch]) -> None:
    """Whether one is right is the user's to say. That the issue quotes it is not enough: a report
    also quotes its inputs, and results that are wrong in other ways.
    """
    unchecked = (fix for fix in fixes if caller.state.judge.verdict(fix).name == "UNCHECKED")
    waiting = [fix for fix in unchecked if awaits_a_word(caller.state, fix)][:_MOST_FIXES]
    results = with_fixes(caller, waiting) if waiting else []
    nodes: dict[str, list[str]] = defaultdict(list)
    for fix, found in zip(waiting, results, strict=True):
        if found:
            nodes[found.gives].append(f"node {fix.id}")
    for gives, alike in nodes.items():
        text = gives if len(gives) < _SHOWN else f"{gives[:_SHOWN]}…"
        caller.say(f"With {some(alike)} the example gives:\n{text}")
    if any(found and found.test for found in results):
        caller.say(controls.TAKE_RESULT)


def awaits_a_word(state: State, fix: Branch) -> bool:
    """Whether the issue's example can be run with it, and what that gives could change its verdict.

    A fix that fails the example alone may be right, since its test is our reading of the issue.
    """
    shown = views.reproduction(state)
    can_run = not state.judge.as_recorded and state.root.uid in state.tree.complete
    has_example = (
        shown.provenance.strategy == ISSUES_EXAMPLE
        if shown
        else any(b.provenance.strategy == ISSUES_EXAMPLE for b in state.root.children)
    )
    result = state.judge.result(fix)
    failing = result.failing if result and shown and reproduction_of(fix) is shown else ()
    differs = failing and all(map(is_strangers, failing))
    return can_run and has_example and bool(differs or _unchecked(state, [fix], shown))


def _unchecked(state: State, branches: Sequence[Branch], shown: Branch | None) -> list[Branch]:
    return [
        fix
        for fix in branches
        if fix.activity in (FIX, EDIT) and reproduction_of(fix) is shown
        if state.judge.verdict(fix).name == "UNCHECKED"
    ]


def with_fixes(caller: Caller, fixes: list[Branch]) -> list[WithAFix | None]:
    state = caller.state
    state.judge.require_runnable(state.root)
    if not tracing.example_trials(state, state.root):
        issues_example(caller)
    if not (trials := tracing.example_trials(state, state.root)):
        return [None] * len(fixes)
    with caller.job("Running the issue's example with the fixes", is_slow=True) as job:
        place = state.judge.runner.prepare(job)
        return [making.with_fix(trials, state.judge.judged(fix), place, job) for fix in fixes]
