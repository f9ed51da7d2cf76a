"""Holds what a report says against what its example did, and decides what the test asserts.

A test is written to fail only on what the report shows: its error, its output, its hang. An example
that goes wrong in another way shows nothing, and gets no test.
"""

import re
from dataclasses import replace

from bonsai_nb.core import limits
from bonsai_nb.fix.examples.claims import Claims
from bonsai_nb.fix.examples.errors import Errors
from bonsai_nb.fix.examples.example import Example, Report
from bonsai_nb.fix.examples.plan import NoTest, Outcomes, Plan

_NEITHER = "It neither raises the error that the issue reports, nor does what the issue expects."


def plan_for(example: Example, report: Report, outcomes: Outcomes, is_given: bool) -> Plan:
    """`is_given` says that the user stands behind the example, so any failure of it counts."""
    quoted = Claims(example, outcomes, is_given)
    errors = Errors(example, report, outcomes, quoted.in_text("expected"), is_given)
    hung = next((o for o in outcomes.values() if o.hangs), None)
    if hung and not report.hangs:
        raise NoTest("It does not end, and the issue speaks of no hang.")
    if rewording := errors.rewording():
        return rewording
    failed = hung or errors.failure()
    warning, warns = errors.warning()
    plan = Plan(fails=bool(failed or warns), warning=warning)
    # The reporter's own run ended, so the hang that they speak of is not this example's.
    last = example.steps[-1].shown or ""
    has_ended = last and "KeyboardInterrupt" not in last and quoted.is_as_reported()
    if report.hangs and (hung or not has_ended):
        plan = replace(plan, seconds=limits.HANG_SECONDS)
    is_import = failed and example.steps[failed.step].kind == "import"
    raised = {o.step for o in outcomes.values() if o.errors and o is not failed}
    plan = replace(
        plan,
        exits=any(o.exits for o in outcomes.values()) and "SystemExit" not in errors.prose,
        keeps_imports=bool(is_import or plan.warning),
        left_out=frozenset(raised if example.is_session else ()),
    )
    if failed and example.is_session:  # the reporter went on; a test does not
        later = range(failed.step + 1, len(example.steps))
        plan = replace(plan, left_out=plan.left_out | set(later))
    # What should happen is our reading of prose. What does happen must still be as reported.
    lacks_its_error = not plan.fails and errors.has_own_error()
    is_gone = lacks_its_error and not errors.is_met()
    is_other = is_gone and not is_given and not quoted.is_as_reported()
    if refusing := errors.refusal(plan, failed):
        if refusing.fails and is_other:
            raise NoTest(_NEITHER)
        return refusing
    if failed:
        expected = tuple(quoted.expected_of_failed(failed))
        return errors.other_message(plan, failed, expected) or replace(plan, expected=expected)
    if quoted.differs_only_at_the_ends():
        raise NoTest("The issue's two results differ only in the blanks at their ends.")
    marked = list(quoted.expected_of_steps())
    if claims := marked or quoted.expected_in_text():
        is_met = (all if marked else any)(holds for _, holds in claims)
        if is_other and not is_met:
            raise NoTest(_NEITHER)
        if is_met and not marked and quoted.goes_on_after(c for c, holds in claims if holds):
            raise NoTest("One result is what the issue expects, but it may mean a later one.")
        asked = [claim for claim, _ in claims]
        is_one_of = not marked and len(claims) > 1
        used = {number for claim in asked for number in claim.steps}
        kept = (claim for claim in quoted.approved() if claim.steps.start not in used)
        expected = tuple(asked if is_one_of else [*asked, *kept])
        return replace(plan, fails=plan.fails or not is_met, expected=expected, is_one_of=is_one_of)
    if lacks_its_error and not is_gone:
        raise NoTest("It shows the error that the issue reports, but does not stop on it.")
    if errors.absent and not errors.reported and not quoted.is_as_reported():
        raise NoTest(f"It raises no {errors.absent[0]}, and the issue does not say that it should.")
    has_assertions = re.search(r"(?m)^\s*(assert\b|expect\()|\bassert_\w+\(", example.code)
    if has_assertions and not plan.fails and quoted.is_as_reported():
        raise NoTest("Its assertions hold, and yet it gives what the issue shows.")
    if plan.fails or has_assertions or lacks_its_error or plan.seconds:
        return plan
    if loose := quoted.as_reported(plan):
        return loose
    # Where no error is named, the crash may be in a function that only a server would call.
    has_functions = any(step.kind == "definition" for step in example.steps)
    if errors.reported or is_given or (report.crashes and not has_functions):
        return plan
    raise NoTest("It runs, and the issue does not say what it gives or should give.")
