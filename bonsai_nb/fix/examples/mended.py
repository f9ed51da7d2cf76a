"""What an example newly gives once a fix is in, and the plan of a test that asks for just that."""

import re
from dataclasses import replace
from typing import NamedTuple

from bonsai_nb.core.secrets import REDACTED
from bonsai_nb.fix.examples import shell
from bonsai_nb.fix.examples.claims import Claims
from bonsai_nb.fix.examples.example import Example
from bonsai_nb.fix.examples.matching import ADDRESS, QUOTED, Output
from bonsai_nb.fix.examples.plan import ANY_ERROR, Claim, Form, Outcome, Outcomes, Plan, Refusal

_CUT = "…"


class Mended(NamedTuple):
    gives: str
    plan: Plan | None  # None if we do not have that exactly, or it differs from run to run


def mended(
    example: Example, plan: Plan | None, before: Outcomes, after: Outcomes, again: Outcomes
) -> Mended | None:
    """None unless it runs to its end, or is now refused. It `gives` only what is new.

    `after` and `again` are two runs with the fix, since an example may draw random numbers.
    """
    if plan is None:  # a session may hold a step that cannot run here
        broken = (n for n, o in after.items() if o.errors and n in before and before[n].errors)
        plan = Plan(fails=True, left_out=frozenset(broken if example.is_session else ()))
    # A session now gets further, and a command's exit status and files count too.
    plan = replace(plan, left_out=frozenset(n for n in plan.left_out if not _runs(n, after)))
    # Where the issue asks for an error, a fix may just let Python's own through.
    may_slip = bool(plan.refusals)
    plan = replace(plan, fails=True, reported=(), is_one_of=False, refusals=(), is_vague=False)
    steps = range(len(example.steps))
    ran = sorted(after.keys() - plan.left_out)
    error = next((after[n] for n in ran if after[n].errors), None)
    refusal = []
    if error and (may_slip or not error.is_slip) and (refused := _new_refusal(error, before)):
        refusal = [f"{error.errors[0]}: {error.message}"]
        left_out = plan.left_out.union(steps[error.step + 1 :])
        plan = replace(plan, refusals=(refused,), left_out=left_out)
    kept = set(steps) - plan.left_out - {each.steps.start for each in plan.refusals}
    if not all(_runs(number, after) for number in kept):
        return None
    now = Claims(example, {n: after[n] for n in kept})
    old = Claims(example, before).outputs()
    last = max(set(steps) - plan.left_out, default=0)
    shown = [
        output
        for output in reversed(now.outputs())
        if len(output.steps) == 1
        if output.steps.start == last or _is_for_the_reader(example, output)
    ]
    changed = [output for output in shown if output not in old]
    steady = Claims(example, again).outputs()
    exact = [o for o in shown if o in steady and _is_exact(_as_shown(example, o))]
    # Another fix must also keep what this one keeps.
    plan = replace(plan, expected=tuple(_as_it_is(now, output) for output in exact))
    gives = "\n".join([*(_labelled(example, output) for output in changed), *refusal])
    is_known = all(output in exact and not _is_mute(example, output) for output in changed)
    return Mended(gives, plan if is_known else None)


def _labelled(example: Example, output: Output) -> str:
    text = _as_shown(example, output) or '""'
    step = example.steps[output.steps.start]
    if step.expression == shell.STATUS:
        return f"exit status {text}"
    is_of_files = example.is_shell and not shell.is_ours(step)
    return f"$ {shell.command_of(step)}\n{text}" if is_of_files else text


def _is_mute(example: Example, output: Output) -> bool:
    """`rows.drop(2)` is there for what it does to `rows`, of which its `None` says nothing."""
    step = example.steps[output.steps.start]
    method = re.match(r"(\w+)\.\w+\(", step.expression)
    is_own = method and re.search(rf"(?m)^(\w+ )?{method[1]} ?=(?! ?require)", example.code)
    return bool(is_own) and not step.prints and output.forms.get("repr") in ("None", "undefined")


def _runs(step: int, outcomes: Outcomes) -> bool:
    return step in outcomes and not (outcomes[step].errors or outcomes[step].hangs)


def _new_refusal(error: Outcome, before: Outcomes) -> Refusal | None:
    """For an error that it did not raise before."""
    kind, step = error.errors[0], range(error.step, error.step + 1)
    old = next((outcome for outcome in before.values() if kind in outcome.errors), None)
    if error.is_own or kind == "Crash":
        return None
    if old is None:
        return Refusal(step, kind)
    # To ask for that class would be to take the old error too.
    message = old.message.partition("\n")[0]
    is_new = message not in error.message and _is_exact(message) and not error.is_slip
    return Refusal(step, ANY_ERROR, (old.errors[0], message)) if is_new else None


def _is_exact(text: str) -> bool:
    return not (_CUT in text or REDACTED in text or ADDRESS.search(text))


def _is_for_the_reader(example: Example, output: Output) -> bool:
    """A script also has calls whose value nobody looks at, such as a builder's."""
    step = example.steps[output.steps.start]
    is_echoed = example.is_session and not ADDRESS.search(_as_shown(example, output))
    return bool(step.prints or step.shown or step.comment or is_echoed or "printed" in output.forms)


def _as_shown(example: Example, output: Output) -> str:
    return output.forms[_form(example, output)].strip("\n")


def _as_it_is(claims: Claims, output: Output) -> Claim:
    form = _form(claims.example, output)
    if output.is_text:  # Node shows a long one in pieces
        form = "repr" if QUOTED.fullmatch(output.forms["repr"]) else "text"
    return claims.worded(output.forms[form], form, output)


def _form(example: Example, output: Output) -> Form:
    if "printed" in output.forms:
        return "printed"
    return "text" if example.steps[output.steps.start].prints else "repr"
