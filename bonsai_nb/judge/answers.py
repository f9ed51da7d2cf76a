"""The user's answers are tests that join the check. Each is run and recorded apart from it,
so that giving one, or undoing it, never runs a suite again.
"""

from collections.abc import Sequence
from dataclasses import replace

from bonsai_nb.core.behaviour import Answer, Behaviour, Call
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.check import Check, Result
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.core.text import counted, one_line
from bonsai_nb.core.tree import Tree
from bonsai_nb.judge.verdict import Verdict
from bonsai_nb.run.calls import run_calls
from bonsai_nb.run.runner import Runner

_AT_ONCE = 16  # versions, each of which is a process


def in_force(tree: Tree, branch: Branch) -> list[Answer]:
    """A later answer about a call replaces an earlier one."""
    given = {
        action.answer.call: action.answer
        for action in tree.in_force("answer")
        if action.answer and tree.branches[action.node].planted is branch.planted
    }
    return list(given.values())


def _check_of(answer: Answer) -> Check:
    return Check(f"# {answer.call.path}\n{answer}")


def recorded(tree: Tree, answer: Answer, digest: str, environment: str | None) -> Result | None:
    result = tree.results.get((_check_of(answer).digest, digest))
    return result if result and environment in (None, result.environment) else None


def run(
    tree: Tree, runner: Runner, answers: Sequence[Answer], versions: Sequence[Snapshot], job: Job
) -> None:
    """Records how each version does on the answers, unless that is known."""
    due = {
        files.digest: files
        for files in versions
        if not all(recorded(tree, a, files.digest, runner.environment) for a in answers)
    }
    calls = [call for a in answers for call in (a.call, Call(a.call.path, a.expected))]
    every = list(due.values())
    for start in range(0, len(every), _AT_ONCE):
        batch = every[start : start + _AT_ONCE]
        # Changes to cells are found by comparing the files with the root's.
        first = [Snapshot(runner.project.files)] if runner.project.cells else []
        found = run_calls(runner, [*first, *batch], calls, job)[len(first) :]
        for files, behaviours in zip(batch, found, strict=True):
            pairs = zip(answers, behaviours[::2], behaviours[1::2], strict=True)
            for answer, given, expected in pairs:
                result = replace(_result(answer, given, expected), environment=runner.environment)
                tree.add_result(_check_of(answer), files.digest, result)


def _result(answer: Answer, given: Behaviour, expected: Behaviour) -> Result:
    if answer.is_met(given, expected):
        return Result({str(answer): "passed"})
    wanted = (
        answer.expected if answer.kind == "gives" else f"that it {answer.kind} {answer.expected}"
    )
    message = f"`{answer.call.source}` {given.phrase}, but you answered {wanted}"
    return Result({str(answer): "failed"}, {str(answer): message})


def joined(result: Result, more: Sequence[Result | None]) -> Result:
    """The check's result, with the answers as further tests."""
    for each in filter(None, more):
        result = replace(
            result, tests=result.tests | each.tests, messages=result.messages | each.messages
        )
    return result


def weighed(found: Verdict, results: Sequence[Result | None], may_pass: bool) -> Verdict:
    """`may_pass` says that the node runs, and lacked only an assertion."""
    if found.name not in ("PASS", "UNCHECKED"):
        return found
    for result in filter(None, results):
        if result.failing:
            return Verdict("FAIL", f"{one_line(result.messages[result.failing[0]], 400)}.")
    if not all(results):
        return Verdict("UNCHECKED", "It has not been run against your answers yet.")
    yours = "your answer" if len(results) == 1 else f"your {counted(len(results), 'answer')}"
    if found.name == "PASS":
        return Verdict("PASS", f"{found.reason} It agrees with {yours}.")
    return Verdict("PASS", f"It runs, and agrees with {yours}.") if may_pass else found
