"""Holds what a report says against what its example did, and decides what the test asserts.

A test is written to fail only on what the report shows: its error, its output, its hang. An example
that goes wrong in another way shows nothing, and gets no test.
"""

import ast
import builtins
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property, partial
from typing import NamedTuple

from bonsai_nb.analysis import sayings
from bonsai_nb.analysis.failures import normalised
from bonsai_nb.analysis.sayings import Said
from bonsai_nb.core import limits
from bonsai_nb.core.edits import parse_python
from bonsai_nb.core.errors import BonsaiError
from bonsai_nb.core.text import one_line
from bonsai_nb.fix.examples.plan import ACCIDENTS, ANY_ERROR, Claim, Form, Outcome, Plan
from bonsai_nb.fix.examples.reading import Example, Report, errors_shown

Outcomes = Mapping[int, Outcome]

_CATCHES = re.compile(
    r"(?m)^\s*except\b|\bcatch\s*[({]|([rR]aises|[tT]hrows?|rejects|suppress)\w*\("
)
_SLIPS = {"NameError", "ReferenceError", "ImportError", "SyntaxError", "OSError"}
_APPROVED = re.compile(r"(?i)(?<!not )\b(ok|good|fine|correct(ly)?|as expected|passes)\b")
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}")
_QUOTED = re.compile(r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\"", re.DOTALL)
_CONSTANT = re.compile(r"True|False|None|true|false|null|undefined|NaN|-?\d[\d.e+-]*")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_BARE_KEY = re.compile(r"(?<=[{,])(\s*)([A-Za-z_]\w*):")
_OLD_WORDING = re.compile(r"property ('\w+') of (undefined|null)")  # before Node 16
_TOO_DEEP = "maximum recursion depth exceeded"  # what follows is where the stack happened to end
_OF_PYTHON = {"true": "True", "false": "False", "none": "None"}


class NoTest(BonsaiError):
    """The example cannot be made into a test that shows what was reported."""


class _Output(NamedTuple):
    """Something that a reporter would see of a run: one step's value, or printed text."""

    steps: range
    forms: dict[Form, str]
    is_text: bool = False
    is_plain: bool = True


def plan_for(example: Example, report: Report, outcomes: Outcomes, is_given: bool) -> Plan:
    """`is_given` says that the user stands behind the example, so any failure of it counts."""
    return _Planner(example, report, outcomes, is_given).plan()


class _Planner:
    def __init__(self, example: Example, report: Report, outcomes: Outcomes, is_given: bool):
        self.example = example
        self.report = report
        self.outcomes = outcomes
        self.is_given = is_given
        self.wanted = [error.name for error in report.errors if error.role == "expected"]
        self.reported = [error for error in report.errors if error.role != "expected"]

    def plan(self) -> Plan:
        hung = next((o for o in self.outcomes.values() if o.hangs), None)
        if hung and not self.report.hangs:
            raise NoTest("It does not end, and the issue speaks of no hang.")
        failed = hung or self._failure()
        warning, warns = self._warning()
        plan = Plan(fails=bool(failed or warns), warning=warning)
        if self.report.hangs:
            plan = replace(plan, seconds=limits.HANG_SECONDS)
        is_import = failed and self.example.steps[failed.step].kind == "import"
        raised = {o.step for o in self.outcomes.values() if o.errors and o is not failed}
        plan = replace(
            plan,
            exits=any(o.exits for o in self.outcomes.values()) and "SystemExit" not in self._prose,
            keeps_imports=bool(is_import or plan.warning),
            left_out=frozenset(raised if self.example.is_session else ()),
        )
        if failed and self.example.is_session:  # the reporter went on; a test does not
            later = range(failed.step + 1, len(self.example.steps))
            plan = replace(plan, left_out=plan.left_out | set(later))
        if refusing := self._refusal(plan, failed):
            return refusing
        if failed:
            return replace(plan, expected=tuple(self._expected_of_failed(failed)))
        marked = list(self._expected_of_steps())
        if claims := marked or self._expected_in_text():
            is_met = (all if marked else any)(holds for _, holds in claims)
            return replace(
                plan,
                fails=plan.fails or not is_met,
                expected=tuple(claim for claim, _ in claims),
                is_one_of=not marked and len(claims) > 1,
            )
        has_assertions = re.search(r"(?m)^\s*(assert\b|expect\()|\bassert_\w+\(", self.example.code)
        if plan.fails or has_assertions or self._has_own_error() or plan.seconds:
            return plan
        if loose := self._as_reported(plan):
            return loose
        if self.reported or self.is_given or sayings.CRASHES.search(self.report.text):
            return plan
        raise NoTest("It runs, and the issue does not say what it gives or should give.")

    # Errors

    def _failure(self) -> Outcome | None:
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

    def _is_for_comparison(self, outcome: Outcome) -> bool:
        """A session shows a refusal that is right, beside the result that it is about."""
        others = [
            n for n, o in self.outcomes.items() if self.example.steps[n].shown and not o.errors
        ]
        is_shown = errors_shown(self.example, self.example.steps[outcome.step])
        if not (is_shown and others) or _is_accident(outcome):
            return False
        is_later = others[-1] > outcome.step
        return self.report.wants_an_error or (is_later and bool(self._in_text("expected")))

    def _is_wanted(self, outcome: Outcome) -> bool:
        kind = outcome.errors[0]
        if self._is_reported(outcome) and kind not in self.wanted:
            return False
        is_quoted = any(error.name == kind and error.message for error in self.reported)
        if is_quoted and self._is_reported(outcome) and not self.example.is_session:
            raise NoTest(f"It raises {kind}, which the issue both reports and asks for.")
        is_any = self.report.wants_an_error and not self.wanted and not outcome.is_own
        is_proper = is_any and not _SLIPS.intersection(outcome.errors) and kind not in ACCIDENTS
        return is_proper or any(name in outcome.errors for name in self.wanted)

    def _is_reported(self, outcome: Outcome) -> bool:
        kind = outcome.errors[0]
        if _APPROVED.search(self.example.steps[outcome.step].comment):
            return False
        if kind == "AssertionError" and (outcome.is_own or self.example.language != "python"):
            return True
        if kind == "Failed" and outcome.message.startswith("DID NOT RAISE"):
            return True
        named = [error for error in self.reported if error.name == kind]
        if quoted := [error.message for error in named if error.message]:
            return any(_is_alike(message, outcome.message) for message in quoted)
        message = " ".join(outcome.message.split())[:60]
        if len(message) > 12 and message in " ".join(self._prose.split()):
            return True
        if named or (kind in self._prose and kind not in self.wanted and len(kind) > 5):
            return True
        if self.reported or self.wanted or self.report.wants_an_error:
            return False
        if _SLIPS.intersection(outcome.errors) or outcome.is_own:
            return False
        # An error of the project's own making may be just what its fix brought in.
        return self.is_given or bool(_is_accident(outcome) and sayings.CRASHES.search(self._prose))

    @cached_property
    def _prose(self) -> str:
        """The report and what the example shows, less its code, whose names report nothing."""
        text = self.report.text
        for line in self.example.code.split("\n"):
            text = text.replace(line.strip(), "", 1)
        return "\n".join([text, *(step.shown or "" for step in self.example.steps)])

    def _has_own_error(self) -> bool:
        """Whether the report is about an error, which did not come."""
        shown = (errors_shown(self.example, step) for step in self.example.steps)
        return any(shown) or any(error.message for error in self.reported)

    def _refusal(self, plan: Plan, failed: Outcome | None) -> Plan | None:
        """Where the report wants an error that it does not get."""
        names = [name for name in self.wanted if not name.endswith("Warning")]
        names = [name for name in names if not (failed and name in failed.errors)]
        if not names and (not self.report.wants_an_error or self.wanted or plan.seconds):
            return None
        if any(_is_literal(said.text) for said in self._in_text("expected")):
            return None  # the example is to give that, so the error is for some other input
        work = "\n".join(step.code for step in self.example.steps if step.kind != "import")
        handed = (re.search(rf"\([^()]*\b{re.escape(name)}\b(?!\()", work) for name in names)
        if _CATCHES.search(work) or any(handed):  # as to `pytest.raises` or `suppress`
            if re.search(r"assert|raises|expect\(", work):
                return None  # it checks for the error itself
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
            steps = self.example.steps
            raised = [o for o in self.outcomes.values() if o.errors]
            raised = [o for o in raised if not errors_shown(self.example, steps[o.step])]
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
        wanted = names[0] if names else ANY_ERROR
        return replace(plan, fails=not raised, raises=wanted, instead_of=now, left_out=left_out)

    def _warning(self) -> tuple[tuple[str, str] | None, bool]:
        """The one that the report is about, and whether it came. Others lie in its output by chance."""
        is_all = all(error.name.endswith("Warning") for error in self.reported)
        is_about_a_value = any(said.text for said in self._in_text("expected"))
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

    # Outputs

    def _outputs(self) -> list[_Output]:
        """The last first, and then all that was printed."""
        found = []
        lines: list[tuple[int, str]] = []
        for number, outcome in sorted(self.outcomes.items()):
            step = self.example.steps[number]
            one = range(number, number + 1)
            if outcome.errors or (outcome.repr or "").startswith("Promise {"):
                continue
            if outcome.printed:
                found.append(_Output(one, {"printed": outcome.printed}))
            elif outcome.text is not None and outcome.repr is not None:
                is_seen = (
                    step.prints
                    or step.shown
                    or step.comment
                    or outcome.repr not in ("None", "undefined")
                )
                if is_seen or number == len(self.example.steps) - 1:
                    forms: dict[Form, str] = {"text": outcome.text, "repr": outcome.repr}
                    found.append(_Output(one, forms, outcome.is_text, outcome.is_plain))
            printed = outcome.printed + (f"{outcome.text}\n" if step.prints else "")
            lines += [(number, printed)] if printed else []
        if len(lines) > 1:
            whole = range(lines[0][0], lines[-1][0] + 1)
            found.insert(0, _Output(whole, {"printed": "".join(text for _, text in lines)}))
        return found[::-1]

    def _said_of(self, number: int) -> list[Said]:
        step = self.example.steps[number]
        found = list(sayings.values_in_comment(step.comment))
        if step.shown and not errors_shown(self.example, step):
            shown, _, remark = step.shown.partition("  #")
            role: sayings.Role = "expected" if self.example.is_expected else "actual"
            found += [
                Said(shown.strip("\n"), role, is_block=True),
                *sayings.values_in_comment(remark),
            ]
        return found

    def _in_text(self, role: sayings.Role) -> list[Said]:
        """Less the spans that only quote the example's own code."""
        code = self.example.code
        printed = [output for output in self._outputs() if "printed" in output.forms]

        def is_output(said: Said) -> bool:
            if said.is_block or not _is_code(said.text, code, self.example.is_shell):
                return True
            # `size=3` reads as code, until the run is seen to print its like.
            if said.text in code:  # an input may be handed back, and a piece of it too
                return said.text in "".join(_QUOTED.findall(code))
            return any(_nearness(said, output) > 0.6 for output in printed)

        return [said for said in self.example.said if said.role == role and is_output(said)]

    def _expected_of_steps(self) -> Iterator[tuple[Claim, bool]]:
        """Each with whether it holds now."""
        for output in reversed(self._outputs()):
            said = self._said_of(output.steps.start) if len(output.steps) == 1 else []
            actual = [each for each in said if each.role != "expected"]
            for each in said:
                is_plain = self.is_given and self.example.is_expected and len(said) == 1
                if (each.role == "expected" or is_plain) and _is_plausible(each, output):
                    yield self._claim(each, [] if is_plain else actual, output)
                    break

    def _expected_in_text(self) -> list[tuple[Claim, bool]]:
        """The same claim for each output that the prose may speak of."""
        for expected in self._in_text("expected"):
            claims = [self._claim(expected, *meant) for meant in self._meant_by(expected)]
            ways = {replace(claim, steps=range(0)) for claim, _ in claims}
            if len(claims) == 1 or (len(ways) == 1 and claims[0][0].relation == "is"):
                return claims
        return []

    def _meant_by(self, expected: Said) -> list[tuple[list[Said], _Output]]:
        """The outputs that the prose may speak of, each with what it is said to be now.

        One that is only there for comparison stays as it is after a fix, so it is never taken alone.
        """
        outputs = self._outputs()
        likely = [output for output in outputs if _is_plausible(expected, output)]
        steps = self.example.steps
        if mended := [o for o in outputs if errors_shown(self.example, steps[o.steps[-1]])]:
            return [([], output) for output in mended[:1] if output in likely]
        lines = self._lines_by_step() if "\n" not in expected.text else {}
        if any(_agree(line, expected.text) for line in lines.values()):
            # The steps that give it already are there for comparison.
            others = [n for n, line in lines.items() if not _agree(line, expected.text)]
            return [
                ([Said(lines[others[0]], "actual", is_block=True)], output)
                for output in (outputs if len(others) == 1 else ())
                if list(output.steps) == others
            ]
        shown = [
            (said, output)
            for output in outputs
            for said in (self._said_of(output.steps.start)[-1:] if len(output.steps) == 1 else ())
            if said.is_block or _is_literal(said.text) or _is_near(said.text, expected.text)
            if not _agree(said.text, expected.text)
        ]
        if shown:
            best = max(_likeness(said.text, expected.text) for said, _ in shown)
            return [
                ([said], output)
                for said, output in shown
                if _likeness(said.text, expected.text) > best - 0.1
                if output in likely or _is_near(said.text, expected.text)
            ]
        actual = [said for said in self._in_text("actual") if not _agree(said.text, expected.text)]
        nearest = max(likely, key=partial(_nearness, expected), default=None)
        is_all = nearest is not None and len(nearest.steps) > 1  # all that was printed
        likely = [output for output in likely if (len(output.steps) > 1) == is_all]
        for output in likely if actual else ():
            if any(
                _form_of(said, output) or _is_part(said, output) for said in [expected, *actual]
            ):
                return [(actual, output)]
        # A block with what several steps printed bears out each of them.
        for output in likely:
            seen = next(iter(output.forms.values())).strip()
            if output is nearest and len(seen) > 20 and any(seen in said.text for said in actual):
                return [([Said(seen, "actual", is_block=True)], output)]
        return [(actual, output) for output in likely if self._could_become(output, expected)]

    def _lines_by_step(self) -> dict[int, str]:
        """If the reported output has one line for each of several steps that print."""
        printing = [number for number, step in enumerate(self.example.steps) if step.prints]
        blocks = (said.text.split("\n") for said in self._in_text("actual") if said.is_block)
        lines = next(blocks, [])
        return dict(zip(printing, lines, strict=True)) if 1 < len(lines) == len(printing) else {}

    def _could_become(self, output: _Output, expected: Said) -> bool:
        """Where nothing that the report got bears the reading out. No fix would take away a label
        in front of a value, or a complaint of the shell's, or turn some object into text.
        """
        seen = next(iter(output.forms.values())).strip()
        if self.example.is_shell and re.search(r"(?i)not found|no such file|^usage:", seen):
            return False
        if expected.is_users or _form_of(expected, output) or _nearness(expected, output) > 0.5:
            return True
        if "printed" in output.forms or self.example.is_shell:
            return not 0 < 2 * len(expected.text.split()) <= len(seen.split())
        return output.is_text or output.is_plain or _is_literal(expected.text)

    def _claim(self, expected: Said, actual: list[Said], output: _Output) -> tuple[Claim, bool]:
        if expected.is_line:
            shown, seen = next(iter(output.forms.items()))
            claim = Claim(output.steps, shown, expected.text, "has the line")
            return claim, expected.text in seen.split("\n")
        is_data = "printed" not in output.forms and _is_literal(expected.text)
        is_block = "\n" in expected.text.strip()
        has_lines = is_block and not is_data
        is_words = has_lines and any(each.text.split() != expected.text.split() for each in actual)
        # A block may also hold what the reporter printed for the reader, such as a version.
        lines = [said._replace(text=said.text.rpartition("\n")[2]) for said in actual]
        if form := _form_of(expected, output, is_words):
            return self._worded(expected.text, form, output, is_words), True
        for each in actual if is_block else [*actual, *lines]:
            if form := _form_of(each, output, is_words):
                return self._worded(expected.text, form, output, is_words), False
        shown = next(iter(output.forms))
        if any(_is_part(each, output) for each in actual) or (
            actual and _is_part(expected, output)
        ):
            text = _unquoted(expected.text).strip()
            return Claim(output.steps, shown, text, "holds"), text in output.forms[shown]
        results = (each for each in actual if _unquoted(each.text) not in self.example.code)
        is_other = any(_is_literal(each.text) and _is_plausible(each, output) for each in results)
        if is_other or any(each.is_block or _is_near(each.text, expected.text) for each in actual):
            gives = one_line(output.forms[shown], 160) or "nothing"
            raise NoTest(
                f"It gives {gives}, which is neither what the issue got nor what it expects."
            )
        step = self.example.steps[output.steps.start]
        form = shown if step.prints or shown == "printed" or output.is_text else "repr"
        return self._worded(expected.text, form, output, has_lines), False

    def _worded(self, text: str, form: Form, output: _Output, is_words: bool = False) -> Claim:
        """As a person would assert it: on the value itself, where the text is a literal."""
        text = text.strip("\n")
        if self.example.language == "python" and not output.is_text and form != "printed":
            text = _OF_PYTHON.get(text.strip().lower(), text)
        if is_words:
            return Claim(output.steps, form, text, "has the words of")
        seen = output.forms[form]
        is_quoted = _QUOTED.fullmatch(text.strip())
        if form != "printed" and output.is_text:
            if is_quoted and (form == "repr" or not _QUOTED.fullmatch(seen.strip())):
                return Claim(output.steps, "value", text.strip())
            value = output.forms["text"]
            return Claim(
                output.steps, "text", text.strip(), is_stripped=value != value.strip(), is_text=True
            )
        is_data = form != "printed" and output.is_plain and _is_literal(output.forms["repr"])
        if is_data and _is_literal(text):
            return Claim(output.steps, "value", text.strip())
        text = text if _QUOTED.fullmatch(seen.strip()) else _unquoted(text)
        return Claim(
            output.steps, form, text.strip(), is_stripped=form == "printed" or seen != seen.strip()
        )

    def _expected_of_failed(self, failed: Outcome) -> Iterator[Claim]:
        """With no value to hold it against, only a plain word of what is right is taken."""
        last = failed.step if self.example.is_session else len(self.example.steps) - 1
        step = self.example.steps[last]
        others = sum(each.prints or "print(" in each.code for each in self.example.steps[:last])
        said = [
            each
            for each in self._said_of(last)
            if each.role == "expected" and _is_literal(each.text)
        ]
        said = said or [each for each in self._in_text("expected") if each.text]
        for each in said[:1] if step.expression else ():
            if _NUMBER.fullmatch(each.text) and not step.prints:  # 0.0 will do for 0
                yield Claim(range(last, last + 1), "value", each.text)
            elif _is_literal(each.text) or (step.prints and not others):
                yield Claim(
                    range(last, last + 1),
                    "either",
                    _unquoted(each.text).strip(),
                    "has the words of",
                )

    def _as_reported(self, plan: Plan) -> Plan | None:
        """The report shows what it got and not what is right, so anything else will have to do."""
        outputs = [] if self.example.is_approved else self._outputs()
        pairs: list[tuple[Said, _Output]] = []
        for output in reversed(outputs):
            for said in self._said_of(output.steps.start)[-1:] if len(output.steps) == 1 else ():
                is_output = said.is_block or _form_of(said, output) or _is_plausible(said, output)
                step = self.example.steps[output.steps.start]
                is_right = _APPROVED.search(
                    f"{step.comment} {(step.shown or '').partition('  #')[2]}"
                )
                if is_output and not is_right and not _ADDRESS.search(said.text):
                    pairs.append((said, output))
        for said in [] if pairs or not outputs else self._in_text("actual"):
            among = outputs[:1] if _CONSTANT.fullmatch(said.text) else outputs
            same = next((o for o in among if _form_of(said, o, "\n" in said.text)), None)
            whole = [o for o in among if len(o.steps) > 1 and "\n" in said.text]
            output = same or max(whole or among, key=partial(_nearness, said))
            is_remark = _QUOTED.fullmatch(said.text) and _nearness(said, output) <= 0.5
            if same or (_is_plausible(said, output) and (said.is_block or not is_remark)):
                pairs.append((said, output))
                break
        claims = []
        is_same = True
        for said, output in pairs:
            form = _form_of(said, output, "\n" in said.text)
            is_same = is_same and form is not None
            shown = form or next(iter(output.forms))
            text = output.forms[shown] if form else said.text
            claims.append(self._worded(text, shown, output))
        return replace(plan, fails=is_same, reported=tuple(claims)) if claims else None


def _is_accident(outcome: Outcome) -> bool:
    """Of a kind that code seldom raises on purpose."""
    return hasattr(builtins, outcome.errors[0]) and outcome.errors[0] != "ValueError"


# Texts


def _unquoted(text: str) -> str:
    module = parse_python(text.strip()) if _QUOTED.fullmatch(text.strip()) else None
    match module and module.body:
        case [ast.Expr(ast.Constant(str(value)))]:
            return value
    return text


def _is_literal(text: str) -> bool:
    """Data as either language would write it."""
    bare = re.sub(r"\b\w+:", ":", _QUOTED.sub("0", text.strip()))
    if not bare or re.search(r"[^\s\[\](){},:]", _CONSTANT.sub("", bare)):
        return False
    return parse_python("_ = " + re.sub(r"([{,])\s*:", r"\1 0:", bare)) is not None


def _agree(said: str, seen: str, is_words: bool = False) -> bool:
    def tidied(text: str) -> object:
        text = _ADDRESS.sub("", text.strip())
        if is_words:
            return text.split()
        if _is_literal(text) and not _QUOTED.fullmatch(text):
            text = _BARE_KEY.sub(r"\1'\2':", text)
            pieces = zip(_QUOTED.split(text), [*_QUOTED.findall(text), ""], strict=True)
            return [("".join(code.split()).lower(), _unquoted(string)) for code, string in pieces]
        return _OF_PYTHON.get(text.lower()) or [line.rstrip() for line in text.split("\n")]

    both_quoted = _QUOTED.fullmatch(said.strip()) and _QUOTED.fullmatch(seen.strip())
    return _unquoted(said) == _unquoted(seen) if both_quoted else tidied(said) == tidied(seen)


def _form_of(said: Said, output: _Output, is_words: bool = False) -> Form | None:
    """The form in which the output is what was said, if there is one."""
    for form, seen in output.forms.items():
        if _agree(said.text, seen, is_words):
            return form
    if not output.is_text and not said.is_block and _QUOTED.fullmatch(said.text):
        return _form_of(said._replace(text=_unquoted(said.text), is_block=True), output)
    return None


def _is_part(said: Said, output: _Output) -> bool:
    text = _unquoted(said.text).strip()
    is_telling = len(text) > 3 and not _CONSTANT.fullmatch(text)
    return is_telling and text in next(iter(output.forms.values())) and not _form_of(said, output)


def _likeness(one: str, other: str) -> float:
    if _CONSTANT.fullmatch(one.strip()) and _CONSTANT.fullmatch(other.strip()):
        return 1
    return SequenceMatcher(None, one[:500], other[:500], autojunk=False).ratio()


def _nearness(said: Said, output: _Output) -> float:
    return max(_likeness(said.text, seen) for seen in output.forms.values())


def _is_near(one: str, other: str) -> bool:
    return _likeness(one, other) > 0.5


def _is_plausible(said: Said, output: _Output) -> bool:
    """Whether this could be the output at all, and is not a name or a remark."""
    text = said.text.strip()
    if not text:
        return "printed" in output.forms or output.is_text
    if said.is_block or _form_of(said, output) or _nearness(said, output) > 0.5:
        return True
    if _CONSTANT.fullmatch(text):
        return not output.is_text or len(output.forms["text"].split()) <= 1
    is_nothing = output.forms.get("repr") in ("None", "null", "undefined")
    if _QUOTED.fullmatch(text):
        return output.is_text or is_nothing
    if is_nothing and re.fullmatch(r"\w+( \w+){2,}[.!]?", text):  # a sentence is text, too
        return True
    return _is_literal(text) and not output.is_text and "printed" not in output.forms


def _is_code(text: str, code: str, is_shell: bool) -> bool:
    """Whether a span names something in the example, or a call, rather than a result."""
    if _is_literal(text) or not text:
        return False
    name = re.match(r"[\w.]+(?=\(|=|$)|--?[\w-]+", text)
    outside_strings = code if is_shell else _QUOTED.sub("", code)
    return bool(name and re.search(rf"(?<!\w){re.escape(name[0])}(?!\w)", outside_strings))


def _is_alike(reported: str, message: str) -> bool:
    """Versions differ in their wording, and reporters cut messages short."""
    reported = _OLD_WORDING.sub(r"properties of \2 (reading \1)", reported)
    one, other = (" ".join(normalised(text).split())[:200] for text in (reported, message))
    one = one.rstrip(".… ")
    # It is the reporter's own example, so the names in the message are the same.
    has_names = all(name in one for name in re.findall(r"'\w+'", other[: len(one)]))
    is_near = SequenceMatcher(None, one, other[: len(one) + 20]).ratio() > 0.75
    is_too_deep = one.startswith(_TOO_DEEP) and other.startswith(_TOO_DEEP)
    return one in other or is_too_deep or (has_names and is_near)
