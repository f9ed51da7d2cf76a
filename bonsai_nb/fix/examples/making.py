"""From a report, or from an example that stands alone, to a test of the project's kind."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bonsai_nb.core.check import Check
from bonsai_nb.core.job import Job
from bonsai_nb.core.paths import FROM_THE_ISSUE
from bonsai_nb.core.snapshot import Changes, Snapshot
from bonsai_nb.fix import reproducing
from bonsai_nb.fix.examples import javascript, python
from bonsai_nb.fix.examples.library import Library
from bonsai_nb.fix.examples.plan import Plan
from bonsai_nb.fix.examples.planning import NoTest, plan_for
from bonsai_nb.fix.examples.reading import Attached, Example, Report, read_example, read_report
from bonsai_nb.fix.examples.trial import Trial, try_out
from bonsai_nb.run.coverage import Lines
from bonsai_nb.run.js_commands import runner_of
from bonsai_nb.run.place import Place


@dataclass(frozen=True)
class ExampleTest:
    changes: Changes = field(default_factory=dict)  # one new file
    problem: str = ""  # why there is none
    only_differs: bool = False  # it knows the wrong result, and not the right one
    lines: Lines = field(default_factory=dict)  # of the project, that the example ran


def from_report(
    text: str,
    files: Snapshot,
    place: Place,
    job: Job,
    check: Check = Check(),  # noqa: B008
    attached: Attached = lambda name: None,
) -> ExampleTest | None:
    """None, with nothing run, if the report holds no example. `files` should have the bug.

    `check` is the project's own, whose runner the test is written for.
    """
    library = Library(files)
    report = read_report(text, library, attached)
    made = []
    for example in report.examples:
        test, plan = _make(example, report, library, place, job, check)
        if plan and plan.fails and not plan.reported:
            return test
        made.append((test, plan))
    # One that now behaves as it should outweighs one that merely gives what the report shows.
    passing = (test for test, plan in made if plan and not plan.fails)
    usable = (test for test, plan in made if plan)
    return next(passing, None) or next(usable, None) or next((test for test, _ in made), None)


def has_example(text: str, files: Snapshot) -> bool:
    return bool(read_report(text, Library(files)).examples)


def from_example(
    text: str,
    language: str,
    *,
    issue: str,
    files: Snapshot,
    place: Place,
    job: Job,
    check: Check,
    attached: Attached,
) -> ExampleTest | None:
    """The user's script, session or command, read with what the issue says."""
    library = Library(files)
    example = None if "```" in text else read_example(text, language, library, attached)
    if example is None:  # it may be a report of its own
        return (
            from_report(f"{text}\n\n{issue}", files, place, job, check, attached)
            if has_example(text, files)
            else None
        )
    report = read_report(issue, library, given=example)
    # Its outputs are what it should give, as in a doctest, unless the issue has them as wrong.
    wrong = [said.text for said in example.said if said.role == "actual"]
    wrong += [step.shown for each in report.examples for step in each.steps if step.shown]
    shown = [step.shown for step in example.steps if step.shown]
    has_error = any("Traceback" in output or "Error" in output for output in shown)
    is_expected = not has_error and not set(shown[-1:]) & set(wrong)
    example = replace(example, is_expected=is_expected)
    return _make(example, report, library, place, job, check, is_given=True)[0]


def _make(
    example: Example,
    report: Report,
    library: Library,
    place: Place,
    job: Job,
    check: Check,
    is_given: bool = False,
) -> tuple[ExampleTest, Plan | None]:
    trial = Trial()
    plan = Plan(fails=True)
    if not example.defines_tests:
        trial = try_out(example, library, place, job, may_hang=report.hangs, build=check.build)
        try:
            plan = plan_for(example, report, trial.outcomes, is_given)
        except NoTest as error:
            problem = f"The example gives no test. {error}"
            return ExampleTest(problem=problem, lines=trial.lines), None
    changes = _written(example, plan, library, check.argv, "" if is_given else FROM_THE_ISSUE)
    return ExampleTest(changes, only_differs=bool(plan.reported), lines=trial.lines), plan


def _written(
    example: Example, plan: Plan, library: Library, suite: Sequence[str], tag: str
) -> Changes:
    files = library.files
    if example.language == "python":
        path = reproducing.path_for(files, ".py", tag=tag)
        text = python.write_test(example, plan, library, "unittest" in suite)
    else:
        path = reproducing.path_for(files, javascript.suffix_for(example, library), tag=tag)
        runner = runner_of(suite, files) or ""
        text = javascript.write_test(example, plan, library, posixpath.dirname(path), runner)
    return reproducing.as_change(files, path, text)
