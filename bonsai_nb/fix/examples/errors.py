"""Holds the errors that a report shows, or asks for, against those of its example's run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import product

from bonsai_nb.analysis import sayings
from bonsai_nb.analysis.failures import in_todays_words, normalised
from bonsai_nb.analysis.sayings import APPROVED, Said
from bonsai_nb.core.text import one_line
from bonsai_nb.fix.examples.example import Example, Report, errors_shown
from bonsai_nb.fix.examples.matching import is_literal
from bonsai_nb.fix.examples.plan import (
    ANY_ERROR,
    Claim,
    NoTest,
    Outcome,
    Outcomes,
    Plan,
    Refusal,
)

_CATCHES = re.compile(
    r"(?m)^\s*except\b|\bcatch\s*[({]|([rR]aises|[tT]hrows?|rejects|suppress)\w*\("
)
# What an example raises when it lacks something here that its reporter had.
_SET_UP = {"NameError", "ReferenceError", "ImportError", "SyntaxError", "OSError"}
_TOO_DEEP = "maximum recursion depth exceeded"  # what follows is where the stack happened to end


@dataclass
class Errors:
    example: Example
    report: Report
    outcomes: Outcomes
    expected: list[Said]  # the outputs that its prose asks for
    is_given: bool

    def __post_init__(self) -> None:
        self.wanted = [error.name for error in self.report.errors if error.role == "expected"]
        self.reported = [error for error in self.report.errors if error.role == "actual"]
        self.absent = [error.name for error in self.report.errors if not error.role]

    def failure(self) -> Outcome | None:
        if pinned := self._pinned():
            raise NoTest(f"It asks for the very {pinned} that the issue reports.")
        raised = [o for o in self.outcomes.values() if o.errors and not self._is_wanted(o)]
        raised = [outcome for outcome in raised if not self._is_for_comparison(outcome)]
        if shown := [outcome for outcome in raised if self._is_reported(outcome)]:
            return shown[-1]
        for outcome in raised:
            step = self.example.steps[outcome.step]
            is_last = outcome.step == len(self.example.steps) - 1
            if is_last or not (self.example.is_session and step.expression):
                error = one_line(f"{outcome.errors[0]}: {outcome.message}", 160)
                raise NoTest(f"It raises an error that the issue does not report ({error}).")
        return None

    def _pinned(self) -> str:
        """Such an example passes with the bug, and fails without it."""
        asked = re.findall(r"""\(\s*(\w+), *match=r?['"]([^'"]+)""", self.example.code)
        got = (e for e in self.reported if e.name not in self.wanted and not self.is_given)
        return next((n for e in got for n, text in asked if n == e.name and text in e.message), "")

    def _is_for_comparison(self, outcome: Outcome) -> bool:
        """A session shows a refusal that is right, beside the result that it is about."""
        steps = self.example.steps
        others = [
            n
            for n, o in self.outcomes.items()
            if steps[n].shown and not (o.errors and errors_shown(self.example, steps[n]))
        ]
        is_shown = errors_shown(self.example, steps[outcome.step])
        if not (is_shown and others):
            return False
        if outcome.is_slip and self.report.wants_an_error and others[-1] > outcome.step:
            raise NoTest("The issue asks for an error, which either of two steps may lack.")
        if outcome.is_slip:
            return False
        remark = steps[others[-1]].comment
        is_marked = bool(self.expected or (remark and not APPROVED.search(remark)))
        return self.report.wants_an_error or (others[-1] > outcome.step and is_marked)

    def _is_wanted(self, outcome: Outcome) -> bool:
        kind = outcome.errors[0]
        if self._is_reported(outcome) and kind not in self.wanted:
            return False
        is_quoted = any(error.name == kind and error.message for error in self.reported)
        if is_quoted and self._is_reported(outcome) and not self.example.is_session:
            raise NoTest(f"It raises {kind}, which the issue both reports and asks for.")
        is_any = self.report.wants_an_error and not self.wanted and not outcome.is_own
        is_proper = is_any and not _SET_UP.intersection(outcome.errors) and not outcome.is_slip
        return is_proper or any(name in outcome.errors for name in self.wanted)

    def _is_reported(self, outcome: Outcome) -> bool:
        kind = outcome.errors[0]
        if APPROVED.search(self.example.steps[outcome.step].comment) or self._is_anothers(outcome):
            return False
        if kind == "AssertionError" and (outcome.is_own or self.example.language != "python"):
            return True
        if kind == "Failed" and outcome.message.startswith("DID NOT RAISE"):
            return True
        named = [error for error in self.reported if error.name == kind]
        if quoted := [error.message for error in named if error.message]:
            return any(_is_alike(message, outcome.message) for message in quoted)
        if kind in self.absent and not named:
            return False
        message = " ".join(outcome.message.split())[:60]
        if len(message) > 12 and message in " ".join(self.prose.split()):
            return True
        if named or (kind in self.prose and kind not in self.wanted and len(kind) > 5):
            return True
        if self.reported or self.wanted or self.report.wants_an_error:
            # The traceback may have been pasted only as far as its first error.
            return any(error.name in outcome.causes for error in self.reported[-1:])
        if _SET_UP.intersection(outcome.errors) or outcome.is_own:
            return False
        # An error of the project's own making may be just what its fix brought in.
        return self.is_given or bool(outcome.is_slip and sayings.FAILS.search(self.prose))

    def _is_anothers(self, outcome: Outcome) -> bool:
        """The reporter got a value from this step, and such an error from another."""
        step = self.example.steps[outcome.step]
        if not step.shown or self.example.is_expected or errors_shown(self.example, step):
            return False
        shown = (errors_shown(e, other) for e in self.report.examples for other in e.steps)
        return any(error.name == outcome.errors[0] for errors in shown for error in errors)

    @cached_property
    def prose(self) -> str:
        """The report and what the example shows, less its code, whose names report nothing."""
        text = self.report.text
        for line in self.example.code.split("\n"):
            text = text.replace(line.strip(), "", 1)
        return "\n".join([text, *(step.shown or "" for step in self.example.steps)])

    def has_own_error(self) -> bool:
        """Whether the report is about an error, which did not come."""
        shown = (errors_shown(self.example, step) for step in self.example.steps)
        return any(shown) or any(error.message for error in self.reported)

    def is_met(self) -> bool:
        """Whether the run has an error or a warning that the report has."""
        names = {error.name for error in self.reported}
        return any(
            names.intersection([*outcome.errors[:1], *(name for name, _ in outcome.warnings)])
            or any(name in f"{outcome.printed}{outcome.text}" for name in names)
            for outcome in self.outcomes.values()
        )

    def rewording(self) -> Plan | None:
        """Where the report gets the right error, and gives the message that it should have."""
        wanted = (error for error in self.report.errors if error.role == "expected")
        raised = [outcome for outcome in self.outcomes.values() if outcome.errors]
        first = [] if self.example.is_shell else raised[:1]
        for right, wrong, outcome in product(wanted, self.reported, first):
            is_one_class = right.name == wrong.name == outcome.errors[0]
            # It may be only a sketch, or run on into the next sentence.
            is_exact = right.message and not re.search(r"\.\.\.|…|<\w+>|\. ", right.message)
            if is_one_class and is_exact and wrong.message and right.message not in wrong.message:
                is_met = right.message == outcome.message
                if is_met or wrong.message in outcome.message:
                    step = range(outcome.step, outcome.step + 1)
                    refusal = Refusal(step, right.name, message=right.message)
                    later = frozenset(range(step.stop, len(self.example.steps)))
                    return Plan(fails=not is_met, refusals=(refusal,), left_out=later)
        return None

    def other_message(self, plan: Plan, failed: Outcome, expected: Sequence[Claim]) -> Plan | None:
        """Where the report wants or allows a better error, which may be any but this one."""
        is_sketched = any(error.message and not error.role for error in self.report.errors)
        is_sketched |= self.report.allows_an_error
        is_wanted = self.report.wants_a_message or is_sketched or self.report.wants_an_error
        if self.example.is_shell:
            return replace(plan, is_vague=True) if is_wanted and not expected else None
        if not (self.report.wants_a_message or is_sketched) or failed.hangs:
            return None
        now = failed.errors[0], failed.message.partition("\n")[0]
        is_same = any(now[1] in error.message for error in self.reported)
        if not (is_same or failed.is_slip):
            raise NoTest("The issue asks for another message, and this one may be that.")
        steps = range(failed.step, len(self.example.steps))
        refusal = Refusal(steps, ANY_ERROR, now, is_optional=True)
        return replace(plan, refusals=(refusal,), is_vague=True)

    def refusal(self, plan: Plan, failed: Outcome | None) -> Plan | None:
        """Where the report wants an error that it does not get."""
        names = [name for name in self.wanted if not name.endswith("Warning")]
        names = [name for name in names if not (failed and name in failed.errors)]
        if not names and (not self.report.wants_an_error or self.wanted or plan.seconds):
            return None
        if any(is_literal(said.text) for said in self.expected):
            return None  # the example is to give that, so the error is for some other input
        if self.example.is_shell:  # a program refuses by a message, and not by a traceback
            if failed or self.expected or self.has_own_error():
                return None
            raise NoTest("The issue asks a command for an error, and does not give its message.")
        work = "\n".join(step.code for step in self.example.steps if step.kind != "import")
        handed = (re.search(rf"\([^()]*\b{re.escape(name)}\b(?!\()", work) for name in names)
        if _CATCHES.search(work) or any(handed):  # as to `pytest.raises` or `suppress`
            if failed or re.search(r"assert|raises|expect\(", work):
                return None  # another error gets past its handler, or it checks for this one itself
            raise NoTest("It catches the error that the issue asks for, so no run can show that.")
        last = len(self.example.steps) - 1
        raised = [o for o in self.outcomes.values() if o.errors and self._is_wanted(o)]
        crash = next((error for error in self.reported if not names), None)
        now = (failed.errors[0], failed.message) if failed else crash and crash[:2]
        is_compared = any(o.errors and self._is_for_comparison(o) for o in self.outcomes.values())
        now = None if is_compared or not now else (now[0], now[1].partition("\n")[0][:60])
        left_out = plan.left_out
        if failed:
            raised = []
        elif is_compared and not names:
            raised = [o for o in self.outcomes.values() if o.errors]
            raised = [
                o for o in raised if not errors_shown(self.example, self.example.steps[o.step])
            ]
            left_out = left_out - {o.step for o in raised}
        elif self.example.is_session:
            # Those that the session shows to raise it are there for comparison.
            rightly = {
                o.step for o in raised if errors_shown(self.example, self.example.steps[o.step])
            }
            is_all = (
                all(o.step in rightly for o in raised) and last in rightly and len(rightly) == 1
            )
            kept = {o.step for o in raised} - (
                set() if is_all and self.example.is_expected else rightly
            )
            left_out = left_out - kept
            raised = [o for o in raised if o.step in kept]
        elif raised and not names and self._work_after(raised[0].step):
            error = one_line(f"{raised[0].errors[0]}: {raised[0].message}", 160)
            raise NoTest(f"It stops early, on what may not be the error that is wanted ({error}).")
        steps = range(self._first_to_refuse(), last + 1)
        refusal = Refusal(steps, names[0] if names else ANY_ERROR, now)
        return replace(plan, fails=not raised, refusals=(refusal,), left_out=left_out)

    def _work_after(self, number: int) -> bool:
        later = self.example.steps[number + 1 :]
        return any("(" in (step.expression or step.code) for step in later)

    def _first_to_refuse(self) -> int:
        """The steps before it must go on working."""
        comments = [step.comment for step in self.example.steps]
        if re.search(r"(?i)\b(last|final) (line|call|statement) (should|must|ought)", self.prose):
            return len(comments) - 1
        asking = (n for n, text in enumerate(comments) if sayings.wants_an_error(text, ""))
        approved = (n + 1 for n, text in enumerate(comments[:-1]) if APPROVED.search(text))
        return min(next(asking, len(comments)), max(approved, default=0))

    def warning(self) -> tuple[tuple[str, str] | None, bool]:
        """The one that the report is about, and whether it came. Others lie in its output by chance."""
        is_all = all(error.name.endswith("Warning") for error in self.reported)
        is_about_a_value = any(said.text for said in self.expected)
        if not self.reported or not is_all or is_about_a_value or self.example.language != "python":
            return None, False
        given = [each for outcome in self.outcomes.values() for each in outcome.warnings]
        quoted = [error for error in self.reported if error.message] or self.reported
        if self.example.is_shell:  # another process's warnings are only text
            output = "\n".join(outcome.text or "" for outcome in self.outcomes.values())
            given = [(error.name, error.message) for error in sayings.errors_in(output)]
        for name, message in given:
            if any(e.name == name and _is_alike(e.message, message) for e in quoted):
                return (name, message), True
        return (quoted[0].name, quoted[0].message), False


def _is_alike(reported: str, message: str) -> bool:
    """Versions differ in their wording, and reporters cut messages short."""
    both = (in_todays_words(normalised(text)) for text in (reported, message))
    one, other = (" ".join(text.split())[:200] for text in both)
    one = one.rstrip(".… ")
    # It is the reporter's own example, so the names in the message are the same.
    names = (found[0] for found in re.finditer(r"'\w+'", other) if found.start() < len(one))
    has_names = all(name in one for name in names)
    is_near = SequenceMatcher(None, one, other[: len(one) + 20]).ratio() > 0.75
    is_too_deep = one.startswith(_TOO_DEEP) and other.startswith(_TOO_DEEP)
    runs_on = len(other) > 12 and one.startswith(f"{other}. ")  # into the next sentence
    return one in other or runs_on or is_too_deep or (has_names and is_near)
