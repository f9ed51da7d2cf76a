"""What the check says to the agent: before it starts, after each change, and when it says done."""

import sys

from bonsai_nb.core.branch import Branch
from bonsai_nb.core.check import Result
from bonsai_nb.core.job import Job
from bonsai_nb.core.paths import is_added
from bonsai_nb.core.text import clip, one_line
from bonsai_nb.judge.assessing import reproduction_of
from bonsai_nb.judge.judge import Judge


def briefing(judge: Judge, start: Branch) -> str:
    if not judge.check:
        return ""
    start = _usable(start)
    result = judge.result(start)
    # A small model takes the likeliest words for a path, so a command is said to be one.
    check = clip(str(judge.check).strip(), 400)
    text = f"This check must pass: {check}"
    if judge.check.argv:
        command = check.replace(sys.executable, "python", 1)
        text = f"After each change, the shell command `{command}` is run for you. It must pass."
    if result and (failing := _counted(judge, start, result)):
        more = f" and {len(failing) - 1} more" if len(failing) > 1 else ""
        text += f"\nIt fails in {one_line(failing[0])}{more}: {result.headline(failing[0])}"
    return text


def report(judge: Judge, job: Job, branch: Branch) -> str:
    _run(judge, job, branch)
    name, reason = judge.verdict(branch)
    if not judge.check:
        return reason if name == "FAIL" else ""
    return f"Check: {reason}" if name == "UNCHECKED" else f"Check: {name}. {reason}"


def objection(judge: Judge, job: Job, branch: Branch) -> str:
    """Done means a PASS, or, where nothing failed to begin with, that nothing fails now."""
    if not judge.check:
        return ""
    branch = _usable(branch)
    _run(judge, job, branch)
    (name, reason) = judge.verdict(branch)
    result = judge.result(branch)
    origins = filter(None, [judge.tree.root(branch), reproduction_of(branch)])
    had_targets = any(_counted(judge, branch, judge.result(origin)) for origin in origins)
    is_clean = result and result.ending == "finished" and not _counted(judge, branch, result)
    has_nothing_to_show = name in ("UNCHECKED", "NOT_REPRODUCED") and (
        judge.check.by_model or not had_targets
    )
    if name != "PASS" and not (is_clean and has_nothing_to_show):
        return _with_failure(f"The verdict is {name}. {reason}", judge, branch, result)
    own = judge.own_result(branch)
    if own and (own.ending != "finished" or _counted(judge, branch, own)):
        return _with_failure("The tests that were added or changed fail.", judge, branch, own)
    return ""


def _run(judge: Judge, job: Job, branch: Branch) -> None:
    job.progress("check", "running")
    try:
        judge.run(branch, job)
    finally:
        job.progress("check", None)


def _usable(branch: Branch) -> Branch:
    return next(b for b in branch.lineage() if not b.provenance.problem)


def _counted(judge: Judge, branch: Branch, result: Result | None) -> list[str]:
    aside = judge.set_aside(branch)
    failing = [test for test in result.failing if test not in aside] if result else []
    return sorted(failing, key=lambda test: not is_added(test))


def _with_failure(why: str, judge: Judge, branch: Branch, result: Result | None) -> str:
    if not result or not (failing := _counted(judge, branch, result)):
        return why
    return f"{why}\n{failing[0]}:\n{clip(result.messages.get(failing[0]) or result.output, 900)}"
