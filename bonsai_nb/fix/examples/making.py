"""From a report, or from an example that stands alone, to a test of the project's kind."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import NamedTuple, TypeVar

from bonsai_nb.analysis.failures import frames_in
from bonsai_nb.analysis.sayings import REPORT_CHARACTERS, Said, values_in
from bonsai_nb.core.check import Check
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.job import Job
from bonsai_nb.core.paths import FROM_THE_ISSUE
from bonsai_nb.core.snapshot import Changes, Snapshot
from bonsai_nb.fix import reproducing
from bonsai_nb.fix.examples import effects, javascript, python
from bonsai_nb.fix.examples.dry_run import DryRun, try_out
from bonsai_nb.fix.examples.example import Example, Report
from bonsai_nb.fix.examples.library import Library
from bonsai_nb.fix.examples.matching import is_its_repr
from bonsai_nb.fix.examples.mended import mended
from bonsai_nb.fix.examples.plan import Claim, NoTest, Plan, Refusal
from bonsai_nb.fix.examples.planning import plan_for
from bonsai_nb.fix.examples.reading import Attached, read_example, read_report
from bonsai_nb.languages.functions import functions_of
from bonsai_nb.languages.markdown import passages
from bonsai_nb.run.coverage import Lines
from bonsai_nb.run.js_commands import runner_of
from bonsai_nb.run.place import Place

_Asked = TypeVar("_Asked", Claim, Refusal)
_DEFINED = re.compile(r"(?m)^(?:(?:async )?(?:def|class|function|const|let|var) (\w+)|(\w+) ?=)")


@dataclass(frozen=True)
class ExampleTest:
    changes: Changes = field(default_factory=dict)  # one new file
    problem: str = ""  # why there is none
    only_differs: bool = False  # it knows the wrong result, and not the right one
    should_pass: bool = False  # the example now does as it should
    lines: Lines = field(default_factory=dict)  # of the project, that the example ran
    has_run: bool = False  # as a script, which an example that is a test already has not


class WithAFix(NamedTuple):
    gives: str
    test: ExampleTest | None  # that asks for just that


class _Tried(NamedTuple):
    example: Example
    plan: Plan | None
    run: DryRun
    problem: str = ""  # why there is no plan

    @property
    def is_sure(self) -> bool:
        """It fails, and the report says what it should do."""
        return bool(self.plan and self.plan.fails and not self.plan.only_differs)


@dataclass(frozen=True)
class Trials:
    """A report's examples, as they ran on the code that has the bug."""

    report: Report
    library: Library
    check: Check  # the project's own, for whose runner a test is written
    tried: list[_Tried]


def try_report(
    text: str,
    files: Snapshot,
    place: Place,
    job: Job,
    check: Check = Check(),  # noqa: B008
    attached: Attached = lambda name: None,
    expected: str | None = None,
) -> Trials:
    """`expected` is the user's word on what the example should give."""
    library = Library(files, text)
    report = read_report(text, library, attached)
    tried: list[_Tried] = []
    try:
        examples = _as_one_suite(report.examples)
    except NoTest as error:
        return Trials(
            report, library, check, [_Tried(report.examples[0], None, DryRun(), str(error))]
        )
    run = partial(try_out, library=library, place=place, job=job, build=check.build)
    for example in _less_results(examples, run):
        if example.is_aside and any(_has_its_line(each, example) for each in tried):
            continue
        if expected is not None:
            actual = [said for said in example.said if said.role != "expected"]
            example = replace(example, said=[Said(expected, "expected", True, True), *actual])
        latest = _try(example, report, library, place, job, check)
        if example.is_aside and not (latest.is_sure and latest.run.has_raised):
            why = "The issue's code does not give its error, and may not be the code that failed."
            latest = latest._replace(plan=None, problem=why)
        if example.is_expected and tried and not tried[0].plan:
            continue  # our run is not the reporter's, so it will not give their right outputs either
        if latest.is_sure and (expected is None or (latest.plan and latest.plan.expected)):
            return Trials(report, library, check, [latest])
        if not (example.is_aside and tried):
            tried.append(latest)
    return Trials(report, library, check, tried)


def _less_results(examples: list[Example], run: Callable[[Example], DryRun]) -> list[Example]:
    """Code that shows itself when it is run is a result of the example above, and no example."""
    kept = examples[:1]
    for example in examples[1:]:
        said, above = example.as_result, kept[-1]
        own = {n: s.code for n, s in enumerate(example.steps) if said and s.code in said.text}
        outcomes = run(example).outcomes if own else {}
        alike = [
            outcomes[n] for n in own if n in outcomes and is_its_repr(own[n], outcomes[n].repr)
        ]
        if said and own and len(alike) == len(own):
            if said.role == "expected" and above.steps[-1].prints:
                said = said._replace(text="\n".join(each.text or "" for each in alike))
            kept[-1] = replace(above, said=[*above.said, said, *example.said])
        else:
            kept.append(example)
    return kept


def _has_its_line(tried: _Tried, piece: Example) -> bool:
    """Then it knows more than a piece does, such as that the error is caught, if only it can run."""
    can_run = bool(tried.plan) or not tried.run.has_raised
    return can_run and piece.steps[-1].code in tried.example.code


def _as_one_suite(examples: list[Example]) -> list[Example]:
    """Blocks of tests go into one file, since the first may be the one that passes."""
    suites = [example for example in examples if example.defines_tests]
    if len({example.language for example in suites}) != 1:
        return examples
    first, *others = suites
    more = {step.code: step for other in others for step in other.steps if step not in first.steps}
    whole = replace(first, steps=[*first.steps, *more.values()])
    names = ["".join(found) for found in _DEFINED.findall(whole.code)]
    names = [name for name in names if others or name.lower().startswith("test")]
    if len(names) > len(set(names)):
        raise NoTest("The issue's tests define a name in two ways.")
    return [whole if each is first else each for each in examples if each not in others]


def as_test(trials: Trials) -> ExampleTest | None:
    """None if the report holds no example."""
    return (
        _written(_chosen(trials.tried), trials.library, trials.check.argv) if trials.tried else None
    )


def with_fix(trials: Trials, fixed: Snapshot, place: Place, job: Job) -> WithAFix | None:
    """What the examples newly show there, and a test for all that they show."""
    library, check = Library(fixed), trials.check
    results = []

    def run(example: Example) -> DryRun:
        hangs = trials.report.hangs
        return try_out(example, library, place, job, may_hang=hangs, build=check.build)

    for tried in (each for each in trials.tried if each.run.outcomes):
        after, again = (run(tried.example).outcomes for _ in range(2))
        if found := mended(tried.example, tried.plan, tried.run.outcomes, after, again):
            results.append((found.gives, tried._replace(plan=found.plan)))
    changed = [tried for gives, tried in results if gives]
    if not changed:
        return None
    shown = "\n".join(gives for gives, _ in results if gives)
    if not all(tried.plan for tried in changed):
        return WithAFix(shown, None)
    whole = reduce(_joined, [*changed, *(tried for gives, tried in results if not gives)])
    return WithAFix(shown, _written(whole, trials.library, check.argv))


def _chosen(tried: list[_Tried]) -> _Tried:
    if not tried[0].plan:  # the others may only be there for comparison with it
        return tried[0]
    # One that now behaves as it should outweighs those that merely give what the report shows.
    passing = [each for each in tried if each.plan and not each.plan.fails]
    alike = [each for each in tried if each.plan and each.plan.fails]
    if passing and alike and all(map(_says_what_is_right, passing)):
        why = "One example gives what the issue expects, and another what it shows"
        return alike[0]._replace(plan=None, problem=f"{why}. Either may be there for comparison.")
    if passing and len(passing + alike) < len(tried) and not any(map(_says_what_is_right, passing)):
        why = "One example runs well, but the issue may be about another, which gives no test."
        return passing[0]._replace(plan=None, problem=why)
    if not passing and len(alike) < len(tried):
        why = "One example gives what the issue shows, but may be there for comparison"
        return alike[0]._replace(plan=None, problem=f"{why} with another, which gives no test.")
    # The report does not say which of those is wrong, so a fix may change any.
    return passing[0] if passing else reduce(_joined, alike)


def _says_what_is_right(tried: _Tried) -> bool:
    return bool(tried.plan and tried.plan.expected)


def _joined(first: _Tried, second: _Tried) -> _Tried:
    """One after the other, each with its claims."""
    assert first.plan and second.plan
    one, other = first.example, second.example
    if (one.language, one.is_shell) != (other.language, other.is_shell):
        return first
    offset = len(one.steps)

    def moved(asked: tuple[_Asked, ...]) -> tuple[_Asked, ...]:
        return tuple(
            replace(each, steps=range(each.steps.start + offset, each.steps.stop + offset))
            for each in asked
        )

    repeated = (
        n for n, step in enumerate(other.steps) if step.kind == "import" and step in one.steps
    )
    left_out = first.plan.left_out | {n + offset for n in (*second.plan.left_out, *repeated)}
    steps = one.steps + other.steps
    if one.language == "javascript":  # where only `var` can declare a name again
        again = re.compile(r"^(const|let) ")
        steps = [
            s if s.kind == "import" else replace(s, code=again.sub("var ", s.code)) for s in steps
        ]
    return first._replace(
        example=replace(one, steps=steps, files=one.files | other.files),
        plan=replace(
            first.plan,
            expected=first.plan.expected + moved(second.plan.expected),
            reported=first.plan.reported + moved(second.plan.reported),
            refusals=first.plan.refusals + moved(second.plan.refusals),
            left_out=left_out,
            is_vague=first.plan.is_vague or second.plan.is_vague,
        ),
    )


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
    library = Library(files, issue)
    example = None if "```" in text else read_example(text, language, library, attached)
    if example is None:  # it may be a report of its own
        if not has_example(text, files):
            return None
        return as_test(try_report(f"{text}\n\n{issue}", files, place, job, check, attached))
    report = read_report(issue, library, given=example)
    # Its outputs are what it should give, as in a doctest, unless the issue has them as wrong.
    wrong = [said.text for said in example.said if said.role == "actual"]
    wrong += [step.shown for each in report.examples for step in each.steps if step.shown]
    shown = [step.shown for step in example.steps if step.shown]
    has_error = any("Traceback" in output or "Error" in output for output in shown)
    is_expected = not has_error and not set(shown[-1:]) & set(wrong)
    example = replace(example, role="expected" if is_expected else "")
    tried = _try(example, report, library, place, job, check, is_given=True)
    return _written(tried, library, check.argv, tag="")


def _try(
    example: Example,
    report: Report,
    library: Library,
    place: Place,
    job: Job,
    check: Check,
    is_given: bool = False,
) -> _Tried:
    if example.defines_tests:
        is_checked = re.search(r"assert|expect|raises|fail", example.code)
        if not (is_checked or is_given or report.errors or report.crashes or report.hangs):
            return _Tried(example, None, DryRun(), "The example's tests assert nothing.")
        return _Tried(example, Plan(fails=True), DryRun())
    errors = [error.name for error in report.errors if error.message and error.role != "expected"]
    ways = re.findall(r"_repr_[a-z]+_", report.text)  # in a notebook's traceback
    run = partial(
        try_out,
        library=library,
        place=place,
        job=job,
        may_hang=report.hangs,
        reported=[*errors, *ways],
        build=check.build,
    )
    try:
        if example.is_shell:
            seen = effects.observe(example, report, run)
            example, trial = seen.example, seen.run
            plan = seen.plan(is_given)
        else:
            trial = run(example)
            example = _without_inner_values(_fit_for_a_test(example, trial), library, trial)
            example = _without_its_errors_values(example, report, trial)
            plan = plan_for(example, report, trial.outcomes, is_given)
            must_prove = not (plan.fails or is_given)  # that the bug is gone
            if must_prove and _misses(report, library, trial):
                raise NoTest("It runs well, but enters no function of the issue's traceback.")
            if must_prove and example.steps[-1].kind == "definition":
                raise NoTest("It runs well, but ends by defining something that nothing calls.")
    except NoTest as error:
        return _Tried(example, None, trial, f"The example gives no test. {error}")
    return _Tried(example, plan, trial)


def _misses(report: Report, library: Library, run: DryRun) -> bool:
    """Then it is not the code that failed, or only the start of it, and proves nothing."""
    frames = frames_in(report.text, library.modules.values())
    if not all(frame.function for frame in frames):
        return False  # it may have failed on import, which is not traced
    reached = [
        not run.lines.get(path, set()).isdisjoint(range(span.body, span.lines.stop))
        for path, function in {(frame.path, frame.function) for frame in frames}
        for span in functions_of(path, text_of(path, library.files[path]))
        if span.name.rpartition(".")[2] == function
    ]
    return bool(reached) and not any(reached)


def _without_inner_values(example: Example, library: Library, run: DryRun) -> Example:
    """A value of a variable in the project's code, which the example does not show, is no result."""
    shown = (f"{each.printed} {each.text} {each.repr}" for each in run.outcomes.values())
    own = re.findall(r"\w+\b(?!=)", example.code)  # a keyword names the project's variable
    known = {*own, *re.findall(r"\w+", " ".join(shown))}
    inner = {
        word
        for path, numbers in run.lines.items()
        for number, line in enumerate(text_of(path, library.files[path]).split("\n"), 1)
        if number in numbers
        for word in re.findall(r"\w+", line)
    }

    def is_inner(said: Said) -> bool:
        words = set(re.findall(r"\w+", said.subject))
        return said.role == "expected" and bool(words & inner) and not words & known

    return replace(example, said=[said for said in example.said if not is_inner(said)])


def _without_its_errors_values(example: Example, report: Report, run: DryRun) -> Example:
    """In "too many values to unpack (expected 2)", it is Python that expects, not the reporter."""
    said = example.said
    for message in (each.message for each in run.outcomes.values() if each.message):
        if quoted := {each.text for each in values_in(message)}:
            prose = (p for p in passages(report.text[:REPORT_CHARACTERS]) if not p.is_block)
            own = (values_in(part.text.replace(message, "…"), part.heading) for part in prose)
            quoted -= {each.text for values in own for each in values}
            said = [s for s in said if s.text not in quoted or s.is_block or s.is_users]
    return replace(example, said=said)


def _fit_for_a_test(example: Example, run: DryRun) -> Example:
    steps = list(example.steps)
    words = set(re.findall(r"\w+", example.code))
    for number, outcome in run.outcomes.items():
        step = steps[number]
        if outcome.shown_by:  # which a prompt or a notebook calls by itself
            steps[number] = replace(step, code=f"{step.expression}.{outcome.shown_by}()")
        elif used := sorted(words.intersection(outcome.imported)):
            # `import *` may bring in a `test` that runs the project's whole suite.
            steps[number] = replace(step, code=step.code.replace("*", ", ".join(used)))
    return replace(example, steps=steps)


def _written(
    tried: _Tried, library: Library, suite: Sequence[str], tag: str = FROM_THE_ISSUE
) -> ExampleTest:
    example, plan, run, problem = tried
    files, lines = library.files, run.lines
    if plan is None:
        return ExampleTest(problem=problem, lines=lines)
    if example.language == "python":
        # A program that crashes now may get as far as its exit once it is fixed.
        could_exit = not example.is_shell and any(b"exit(" in files[path].data for path in lines)
        plan = replace(plan, exits=plan.exits or (plan.fails and could_exit))
        path = reproducing.path_for(files, ".py", tag=tag)
        text = python.write_test(example, plan, library, "unittest" in suite)
    else:
        path = reproducing.path_for(files, javascript.suffix_for(example, library), tag=tag)
        runner = runner_of(suite, files) or ""
        text = javascript.write_test(example, plan, library, posixpath.dirname(path), runner)
    changes = reproducing.as_change(files, path, text)
    return ExampleTest(changes, "", plan.only_differs, not plan.fails, lines, bool(run.outcomes))
