"""Verdicts are pure functions of per-test results. They are never stored, so never stale."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, get_args

from bonsai_nb.core import controls
from bonsai_nb.core.check import BUILD, COMMAND, RUNS, Objection, ObjectionKind, Result
from bonsai_nb.core.paths import is_added

Name = Literal[
    "PASS",
    "PARTIAL",
    "UNCHECKED",
    "FAIL",
    "INVALID",
    "REPRODUCED",
    "NOT_REPRODUCED",
    "INCONCLUSIVE",
]
BEST_FIRST: tuple[Name, ...] = get_args(Name)


class Verdict(NamedTuple):
    name: Name
    reason: str


_SILENT = "Nothing checks the result, so add an assertion if that is meant."
_OBJECTIONS: dict[ObjectionKind, tuple[Name, str]] = {
    "syntax error": ("FAIL", "It leaves {path} with a syntax error."),
    "edits tests": ("FAIL", "It changes the tests inside {path}, which only you can accept."),
    "same answer": (
        "FAIL",
        "`{detail}` gives {test} what it gave before, so what changed is the expectation, "
        "which only you can accept.",
    ),
    "gives the value": ("UNCHECKED", "It passes because {place} is given the value, and no longer works it out."),
    "skips": ("UNCHECKED", "It passes because {place} no longer runs, or runs less. " + _SILENT),
    "removes": ("UNCHECKED", "It passes because the work at {place} is gone. " + _SILENT),
    "swallows": ("UNCHECKED", "The error at {place} is still raised, and now swallowed. " + _SILENT),
    "exits": ("UNCHECKED", "The check succeeds, but may have been cut short by the exit that this adds."),
    "empties": ("UNCHECKED", "It passes because {place} leaves nothing to work on. " + _SILENT),
    "makes up": ("UNCHECKED", "It passes because {place} now gets a default, or nothing. " + _SILENT),
    "loosens": ("UNCHECKED", "It changes the condition that complained, at {place}. " + _SILENT),
    "avoids": ("UNCHECKED", "It passes because {test} no longer gets to its assertion at {place}."),
    "makes skip": ("PARTIAL", "It makes {test} skip, which could not be loaded before."),
    "old build": ("UNCHECKED", "The run did not build {path}, so it may have used an old build. " + controls.GIVE_BUILD),
    "installed copy": (
        "UNCHECKED",
        "The run used an installed copy of {path}, and not the changed one. Install it as editable.",
    ),
    "dependencies": (
        "UNCHECKED",
        "It changes the dependencies in {path}, but the run used those that were installed before.",
    ),
    "skipped here": (
        "UNCHECKED",
        "{test} is skipped only because the check is confined, so this may break it. {detail}",
    ),
}  # fmt: skip


def objected(objection: Objection) -> Verdict:
    name, reason = _OBJECTIONS[objection.kind]
    path, test = objection.path, _list([objection.test])
    place = f"line {objection.line} of {path}"
    return Verdict(name, reason.format(path=path, place=place, test=test, detail=objection.detail))


def unconfirmed(found: Verdict) -> Verdict:
    """What a PASS or a REPRODUCED is until a second run agrees."""
    if found.name == "REPRODUCED":
        return Verdict("INCONCLUSIVE", "The test failed once, and has not been run again yet.")
    return Verdict("UNCHECKED", "It passed once, and has not been run again yet.")


def only_differs() -> Verdict:
    """For an issue that shows a wrong result and not the right one. Any guess would pass that."""
    found = "It breaks no test, and the example no longer gives what the issue reports"
    return Verdict(
        "UNCHECKED", f"{found}, but nothing says that this is right. {controls.GIVE_EXPECTED}"
    )


def as_a_fix(found: Name, is_root: bool) -> Name:
    """For lists in which PASS means "take this one": a root that passes is no fix."""
    return "UNCHECKED" if is_root and found == "PASS" else found


def as_work_done(found: Name, is_root: bool) -> Name:
    """A run of the agent that ends at the root has changed nothing to judge."""
    return "UNCHECKED" if is_root else found


def judge_root(result: Result, waived: Collection[str] = ()) -> Verdict:
    if obstacle := first_obstacle(result, waived):
        return Verdict("UNCHECKED", obstacle)
    if result.ending != "finished":
        setting = {
            "timed out": f" {controls.SEE_TIMEOUT}",
            "ran out of memory": f" {controls.SEE_MEMORY}",
        }
        advice = setting.get(result.ending, "")
        return Verdict("FAIL", f"The check {result.ending}{_during(result)}{advice}.")
    if failing := [test for test in result.failing if test not in waived]:
        if failing == [COMMAND]:
            return Verdict("FAIL", f"The command exits with {result.exit_code}.")
        return Verdict(
            "FAIL", f"{len(failing)} of {_count(result.tests)} failed: {_list(failing)}."
        )
    if flaky := result.named("flaky"):
        return Verdict("UNCHECKED", f"Only flaky tests fail: {_list(flaky)}.")
    if passed := result.named("passed"):
        return Verdict("PASS", f"The check already passes ({_count(passed)}).")
    return Verdict("UNCHECKED", "No test ran.")


def judge_fix(before: Result, after: Result, waived: Collection[str] = ()) -> Verdict:
    """Did everything that failed at the root get fixed, at no cost to the rest?"""
    if obstacle := first_obstacle(before, waived):
        return Verdict("UNCHECKED", obstacle)
    if after.ending != "finished":
        return Verdict("FAIL", f"The check {after.ending}{_during(after)}.")
    if after.tests.get(BUILD) == "failed" and BUILD not in waived:
        return Verdict("FAIL", f"It does not build ({after.headline(BUILD)}).")
    after = _with_case_names_of(before, after)
    targets = [test for test in before.failing if test not in waived]
    unfixed = [test for test in targets if not _is_fixed(test, before, after)]
    broken = _broken(before, after, waived)
    breaks = f"it breaks {_list(broken)}"

    if not targets:
        if broken:
            return Verdict("FAIL", f"Nothing failed before, and {breaks}.")
        if flaky := before.named("flaky"):
            return Verdict("UNCHECKED", f"Only flaky tests failed before: {_list(flaky)}.")
        return Verdict("UNCHECKED", "Nothing failed before and nothing broke.")
    if unfixed == targets:
        state = after.headline(unfixed[0]) or after.signature or after.tests.get(unfixed[0])
        return Verdict("FAIL", f"It does not fix {_list(unfixed)} ({state or 'did not run'}).")
    if unfixed:
        fixed = f"{len(targets) - len(unfixed)} of {_count(targets, 'failing ')}"
        also = f", and {breaks}" if broken else ""
        return Verdict("PARTIAL", f"It fixes {fixed}, but not {_list(unfixed)}{also}.")
    if broken:
        return Verdict("PARTIAL", f"It fixes {_count(targets, 'failing ')}, but {breaks}.")
    if after.tests.keys() - {BUILD} == {COMMAND}:
        return Verdict("PASS", "The command now succeeds; it reports only its exit code.")
    aside = after.named("failed", "error", "flaky", "missing")
    aside += [test for test in after.named("skipped") if test not in before.tests]
    note = f" (set aside: {_list(aside)})" if aside else ""
    return Verdict("PASS", f"It fixes {_count(targets, 'failing ')} and breaks none{note}.")


def judge_change(
    root: Result, parent: Result, after: Result, waived: Collection[str] = ()
) -> Verdict:
    """For work that must keep behaviour: new tests, a refactoring, exception handling."""
    if obstacle := first_obstacle(root, waived):
        return Verdict("UNCHECKED", obstacle)
    if after.ending != "finished":
        return Verdict("FAIL", f"The check {after.ending}{_during(after)}.")
    if changed := changed_behaviour(parent, after, waived):
        return changed
    broken = _broken(parent, after, waived)
    # Faithfully keeping a wrong fix must not earn a PASS.
    own = {test for test in after.tests if test not in root.tests and test not in parent.tests}
    inherited = {test for test in parent.failing if test not in root.tests and is_added(test)}
    as_fix = judge_fix(root, after, {*waived, *inherited, *filter(is_added, own)})
    if as_fix.name in ("FAIL", "PARTIAL"):
        return as_fix._replace(reason=f"The bug is still there. {as_fix.reason}")
    new = [test for test in own if after.tests[test] == "passed"]
    if broken:
        name: Name = "PARTIAL" if new else "FAIL"
        return Verdict(name, f"New tests fail, so they or the code are wrong: {_list(broken)}.")
    kept = parent.named("passed")
    if not kept and not new:
        return Verdict("UNCHECKED", "No test passed before, so nothing shows what it kept.")
    more = f", and {len(new)} new" if new else ""
    return Verdict("PASS", f"All that passed still does ({_count(kept)}{more}).")


def changed_behaviour(
    parent: Result, after: Result, waived: Collection[str] = ()
) -> Verdict | None:
    if changed := [test for test in _broken(parent, after, waived) if test in parent.tests]:
        return Verdict("FAIL", f"It changes behaviour: it breaks {_list(changed)}.")
    return None


def judge_unchecked(before: Result, after: Result, is_root: bool) -> Verdict:
    """With no check, all we know is whether the code raises, and deleting it would stop that."""
    if obstacle := first_obstacle(before):
        return Verdict("UNCHECKED", obstacle)
    problem = f"raises {after.signature}" if after.ending == "finished" else after.ending
    if after.tests.get(RUNS) == "passed":
        runs = "runs now" if before.failing else "runs"
        return Verdict("UNCHECKED", f"It {runs}, but no assertion says that it is right.")
    if is_root:
        return Verdict("UNCHECKED", f"There is no check; the code {problem}.")
    return Verdict("FAIL", f"It {problem}.")


def judge_reproduction(baseline: Result, own: Result) -> Verdict:
    """`own` is the result of the new test alone."""
    if why := unusable_baseline(baseline):
        return Verdict("INCONCLUSIVE", why)
    if why := first_obstacle(own):
        return Verdict("INCONCLUSIVE", why)
    if own.ending != "finished":
        return Verdict("INCONCLUSIVE", f"The test {own.ending}.")
    if errors := own.named("error"):
        return Verdict(
            "INCONCLUSIVE", f"The test could not be collected ({own.headline(errors[0])})."
        )
    if shown := [test for test in own.failing if test not in own.doubts]:
        aside = baseline.named("failed", "error", "flaky")
        note = f" Set aside, as they failed before: {_list(aside)}." if aside else ""
        return Verdict(
            "REPRODUCED", f"It fails twice, in {_list(shown)} ({own.headline(shown[0])}).{note}"
        )
    if own.failing:
        return Verdict("INCONCLUSIVE", own.doubts[own.failing[0]])
    if flaky := own.named("flaky"):
        return Verdict(
            "INCONCLUSIVE", f"The test is flaky: {_list(flaky)} failed only once in two runs."
        )
    if not own.named("passed") or own.named("skipped", "missing"):
        return Verdict("INCONCLUSIVE", "The test was skipped, or none was collected.")
    return Verdict("NOT_REPRODUCED", "The test passes.")


def unusable_baseline(baseline: Result) -> str | None:
    """Why the project's own tests could not show what a fix breaks."""
    if baseline.tests.get(BUILD) == "failed":
        return f"The project does not build ({baseline.headline(BUILD)})."
    if baseline.ending != "finished":
        return (
            f"The project's own tests {baseline.ending}{_during(baseline)} {controls.SEE_TIMEOUT}."
        )
    is_blind = COMMAND in baseline.failing or baseline.named("error")
    if is_blind and not (set(baseline.named("passed", "failed")) - {BUILD, COMMAND}):
        why = first_obstacle(baseline) or baseline.signature
        return f"The project's own tests already fail, and not test by test ({why})."
    return None


def judge_by_model(result: Result, model: str) -> Verdict:
    """A model's tests can rank its fixes, but may be as wrong as they are."""
    score = f"{len(result.named('passed'))} of {_count(result.tests)}"
    return Verdict("UNCHECKED", f"It agrees with {score} that {model} wrote and nobody reviewed.")


def first_obstacle(result: Result, waived: Collection[str] = ()) -> str | None:
    counted = (test for test in result.obstacles if test in result.tests and test not in waived)
    return next((result.obstacles[test] for test in counted), None)


def _with_case_names_of(before: Result, after: Result) -> Result:
    """A parametrised case may be named after a value in the code. It is the same case by place."""
    if before.tests.keys() <= after.tests.keys():
        return after
    cases: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, result in enumerate((before, after)):
        for test in filter(lambda name: name.endswith("]"), result.tests):
            cases[test.partition("[")[0]][side].append(test)
    renamed = {
        new: old
        for olds, news in cases.values()
        if len(olds) == len(news)
        for old, new in zip(olds, news, strict=True)
        if old not in after.tests and new not in before.tests
    }
    return replace(after, tests={renamed.get(test, test): end for test, end in after.tests.items()})


def _is_fixed(target: str, before: Result, after: Result) -> bool:
    if target in after.tests:
        return after.tests[target] == "passed"
    if target == COMMAND:
        return after.exit_code == 0 and bool(after.named("passed"))
    # A group that loads at last is replaced by its tests.
    stem = target.rpartition(".")[2] if "/" not in target and not target.endswith(".py") else target
    found = (name for name in after.named("passed") if stem in name)
    return before.tests[target] == "error" and any(before.tests.get(n) != "passed" for n in found)


def _broken(before: Result, after: Result, waived: Collection[str]) -> list[str]:
    """Tests that stopped passing, and failures that are new."""
    lost = [test for test in before.named("passed") if after.tests.get(test) != "passed"]
    lost += [test for test in before.named("missing") if test not in after.tests]
    new = [
        test
        for test in after.named("failed", "error", "missing", "flaky")
        if before.tests.get(test) in (None, "skipped", "missing")
    ]
    return [test for test in lost + new if test not in waived]


def _during(result: Result) -> str:
    return f" in {_list(result.failing[-1:])}" if set(result.failing) - {COMMAND} else ""


def _count(tests: Collection[str], kind: str = "") -> str:
    return f"{len(tests)} {kind}test{'' if len(tests) == 1 else 's'}"


def _list(tests: Sequence[str]) -> str:
    more = f" and {len(tests) - 3} more" if len(tests) > 3 else ""
    return ", ".join(test if test == COMMAND else f"`{test}`" for test in tests[:3]) + more
