"""Holds the outputs that a report quotes against those of its example's run."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from bonsai_nb.analysis import sayings
from bonsai_nb.analysis.sayings import APPROVED, Said
from bonsai_nb.core.text import one_line
from bonsai_nb.fix.examples.example import Example, errors_shown
from bonsai_nb.fix.examples.matching import (
    ADDRESS,
    CONSTANT,
    NUMBER,
    OF_PYTHON,
    QUOTED,
    Output,
    agree,
    form_of,
    has_number,
    is_code,
    is_literal,
    is_near,
    is_part,
    is_plausible,
    likeness,
    members,
    nearness,
    unquoted,
)
from bonsai_nb.fix.examples.plan import Claim, Form, NoTest, Outcome, Outcomes, Plan

_BARE = re.compile(rf"{NUMBER.pattern}|true|false")


@dataclass
class Claims:
    example: Example
    outcomes: Outcomes
    is_given: bool = False

    def outputs(self) -> list[Output]:
        """The last first, and then all that was printed."""
        found = []
        lines: list[tuple[int, str]] = []
        steps = self.example.steps
        for number, outcome in sorted(self.outcomes.items()):
            step = steps[number]
            one = range(number, number + 1)
            if outcome.errors or (outcome.repr or "").startswith("Promise {"):
                continue
            if outcome.printed:
                found.append(Output(one, {"printed": outcome.printed}))
            elif outcome.text is not None and outcome.repr is not None:
                # In a script that prints what matters, nobody sees what other calls return.
                is_hidden = "(" in step.expression and any(s.prints for s in steps[number:])
                is_echoed = self.example.is_session or not is_hidden
                is_seen = step.prints or step.shown or step.comment or number == len(steps) - 1
                if is_seen or (is_echoed and outcome.repr not in ("None", "undefined")):
                    forms: dict[Form, str] = {"text": outcome.text, "repr": outcome.repr}
                    found.append(Output(one, forms, outcome.is_text, outcome.is_plain))
            printed = outcome.printed + (f"{outcome.text}\n" if step.prints else "")
            lines += [(number, printed)] if printed else []
        if len(lines) > 1:
            whole = range(lines[0][0], lines[-1][0] + 1)
            found.insert(0, Output(whole, {"printed": "".join(text for _, text in lines)}))
        return found[::-1]

    def said_of(self, number: int) -> list[Said]:
        step = self.example.steps[number]
        found = list(sayings.values_in_comment(step.comment))
        if self.example.is_expected and len(found) == 1 and not found[0].role:
            found = [found[0]._replace(role="expected")]
        if step.shown and not errors_shown(self.example, step):
            shown, _, remark = step.shown.partition("  #")
            role: sayings.Role = "expected" if self.example.is_expected else "actual"
            found += [
                Said(shown.strip("\n"), role, is_block=True),
                *sayings.values_in_comment(remark),
            ]
        return found

    def in_text(self, role: sayings.Role) -> list[Said]:
        """Less the spans that only quote the example's own code."""
        code = self.example.code
        outputs = self.outputs()
        printed = [output for output in outputs if "printed" in output.forms]

        def is_output(said: Said) -> bool:
            if said.is_block or not is_code(said.text, code, self.example.is_shell):
                return True
            # `size=3` reads as code, until the run is seen to print its like.
            if said.text in code:  # an input may be handed back, and a piece of it too
                return said.text in "".join(QUOTED.findall(code))
            return any(nearness(said, output) > 0.6 for output in printed)

        def role_of(said: Said) -> sayings.Role:
            """A block that nothing introduces is what the report got, if the run gives it too."""
            matches = (form_of(said, o, True) or is_part(said, o) for o in outputs)
            return said.role or ("actual" if "\n" in said.text and any(matches) else "")

        return [said for said in self.example.said if role_of(said) == role and is_output(said)]

    def is_as_reported(self) -> bool:
        """Whether some output is one that the report got."""
        actual = self.in_text("actual")
        for output in self.outputs():
            own = self.said_of(output.steps.start) if len(output.steps) == 1 else []
            for said in (*own, *actual):
                is_same = form_of(said, output, "\n" in said.text) or is_part(said, output)
                if is_same and said.role != "expected":
                    return True
        return False

    def expected_of_steps(self) -> Iterator[tuple[Claim, bool]]:
        """What stands beside a step, or is said of its code. Each with whether it holds now."""
        named = {}
        for expected in reversed(self.in_text("expected")):
            if meant := self._named(expected):
                named[meant[1].steps] = expected, meant[0]
        for output in reversed(self.outputs()):
            said = self.said_of(output.steps.start) if len(output.steps) == 1 else []
            actual = [each for each in said if each.role != "expected"]
            for each in said:
                is_plain = self.is_given and self.example.is_expected and len(said) == 1
                if (each.role == "expected" or is_plain) and is_plausible(each, output):
                    yield self._claim(each, [] if is_plain else actual, output)
                    break
            else:
                if output.steps in named:
                    yield self._claim(*named[output.steps], output)

    def approved(self) -> Iterator[Claim]:
        """The results that a comment gives and calls right, which a fix must keep."""
        for output in (each for each in self.outputs() if len(each.steps) == 1):
            comment = self.example.steps[output.steps.start].comment
            verdict = APPROVED.search(comment)
            said = Said(
                comment[: verdict.start("word")].strip(" ,;(-") if verdict else "", "expected"
            )
            if said.text and (form := form_of(said, output)):
                yield self.worded(said.text, form, output)

    def differs_only_at_the_ends(self) -> bool:
        """We compare without the blanks there, which a paste may add or lose."""
        shown = [s for n in range(len(self.example.steps)) for s in self.said_of(n)]
        actual = [s for s in (*shown, *self.in_text("actual")) if s.is_block and s.role == "actual"]
        right = [said for said in self.in_text("expected") if said.is_block]
        return any(
            a.text != b.text and a.text.strip() == b.text.strip() for a in actual for b in right
        )

    def expected_in_text(self) -> list[tuple[Claim, bool]]:
        """The same claim for each output that the prose may speak of."""
        for expected in self.in_text("expected"):
            if self.example.steps_meant(expected):
                continue
            claims = [self._claim(expected, *meant) for meant in self._meant_by(expected)]
            ways = {replace(claim, steps=range(0)) for claim, _ in claims}
            if len(claims) == 1 or (len(ways) == 1 and claims[0][0].relation == "is"):
                return claims
        return []

    def goes_on_after(self, claims: Iterable[Claim]) -> bool:
        """Whether the reader is shown a later result, which the report does not account for."""
        last = max(claim.steps.stop for claim in claims)
        later = (self.example.steps[o.steps.start] for o in self.outputs() if o.steps.start >= last)
        return any(step.prints and not step.shown and not step.comment for step in later)

    def _meant_by(self, expected: Said) -> list[tuple[list[Said], Output]]:
        """The outputs that the prose may speak of, each with what it is said to be now.

        One that is only there for comparison stays as it is after a fix, so it is never taken alone.
        """
        outputs = self.outputs()
        likely = [output for output in outputs if is_plausible(expected, output)]
        steps = self.example.steps
        if mended := [o for o in outputs if errors_shown(self.example, steps[o.steps[-1]])]:
            return [([], output) for output in mended[:1] if output in likely]
        lines = self._lines_by_step() if "\n" not in expected.text else {}
        if any(agree(line, expected.text) for line in lines.values()):
            # The steps that give it already are there for comparison.
            others = [n for n, line in lines.items() if not agree(line, expected.text)]
            return [
                ([Said(lines[others[0]], "actual", is_block=True)], output)
                for output in (outputs if len(others) == 1 else ())
                if list(output.steps) == others
            ]
        shown = [
            (said, output)
            for output in outputs
            for said in (self.said_of(output.steps.start)[-1:] if len(output.steps) == 1 else ())
            if said.is_block or is_literal(said.text) or is_near(said.text, expected.text)
            if not agree(said.text, expected.text)
        ]
        if shown:
            best = max(likeness(said.text, expected.text) for said, _ in shown)
            return [
                ([said], output)
                for said, output in shown
                if likeness(said.text, expected.text) > best - 0.1
                if output in likely or is_near(said.text, expected.text)
            ]
        actual = [said for said in self.in_text("actual") if not agree(said.text, expected.text)]
        nearest = max(likely, key=partial(nearness, expected), default=None)
        is_all = nearest is not None and len(nearest.steps) > 1  # all that was printed
        likely = [output for output in likely if (len(output.steps) > 1) == is_all]
        for output in likely if actual else ():
            if any(form_of(said, output) or is_part(said, output) for said in [expected, *actual]):
                return [(actual, output)]
        # A block with what several steps printed bears out each of them.
        for output in likely:
            seen = next(iter(output.forms.values())).strip()
            if output is nearest and len(seen) > 20 and any(seen in said.text for said in actual):
                return [([Said(seen, "actual", is_block=True)], output)]
        return [(actual, output) for output in likely if self._could_become(output, expected)]

    def _named(self, expected: Said) -> tuple[list[Said], Output] | None:
        """None if the report also shows that step to give it."""
        meant = self.example.steps_meant(expected)
        outputs = [o for o in self.outputs() if len(o.steps) == 1 and o.steps.start in meant]
        if not outputs or not is_plausible(expected, last := outputs[0]):
            return None
        if any(o.forms != last.forms for o in outputs) and not form_of(expected, last):
            raise NoTest(f"`{expected.subject}` changes, and the issue may mean any of its values.")
        own = [s for s in self.said_of(last.steps.start) if s.is_block or is_literal(s.text)]
        actual = own or [s for s in self.in_text("actual") if s.subject in ("", expected.subject)]
        is_shown = any(said.role != "expected" and agree(said.text, expected.text) for said in own)
        return None if is_shown else (actual, last)

    def _lines_by_step(self) -> dict[int, str]:
        """If the reported output has one line for each of several steps that print."""
        printing = [number for number, step in enumerate(self.example.steps) if step.prints]
        blocks = (said.text.split("\n") for said in self.in_text("actual") if said.is_block)
        lines = next(blocks, [])
        return dict(zip(printing, lines, strict=True)) if 1 < len(lines) == len(printing) else {}

    def _could_become(self, output: Output, expected: Said) -> bool:
        """Where nothing that the report got bears the reading out. No fix would take away a label
        in front of a value, or a complaint of the shell's, or turn some object into text.
        """
        seen = next(iter(output.forms.values())).strip()
        if self.example.is_shell and re.search(r"(?i)not found|no such file|^usage:", seen):
            return False
        if expected.is_users or form_of(expected, output) or nearness(expected, output) > 0.5:
            return True
        if "printed" in output.forms or self.example.is_shell:
            return not 0 < 2 * len(expected.text.split()) <= len(seen.split())
        return output.is_text or output.is_plain or is_literal(expected.text)

    def _claim(self, expected: Said, actual: list[Said], output: Output) -> tuple[Claim, bool]:
        if expected.is_line:
            shown, seen = next(iter(output.forms.items()))
            claim = Claim(output.steps, shown, expected.text, "has the line")
            return claim, expected.text in seen.split("\n")
        is_data = "printed" not in output.forms and is_literal(expected.text)
        is_block = "\n" in expected.text.strip()
        has_lines = is_block and not is_data
        is_words = has_lines and any(each.text.split() != expected.text.split() for each in actual)
        # A block may also hold what the reporter printed for the reader, such as a version.
        lines = [said._replace(text=said.text.rpartition("\n")[2]) for said in actual]
        if form := form_of(expected, output, is_words):
            return self.worded(expected.text, form, output, is_words), True
        for each in actual if is_block else [*actual, *lines]:
            if form := form_of(each, output, is_words):
                return self.worded(expected.text, form, output, is_words), False
        shown = next(iter(output.forms))
        if any(is_part(each, output) for each in actual) or (actual and is_part(expected, output)):
            text = unquoted(expected.text).strip()
            whole = _as_lines(output.forms[shown])
            if is_block and any(_as_lines(each.text) in whole for each in [*actual, expected]):
                claim = Claim(output.steps, shown, _as_lines(expected.text), "holds the lines")
                return claim, claim.text in whole
            return Claim(output.steps, shown, text, "holds"), text in output.forms[shown]
        results = (each for each in actual if unquoted(each.text) not in self.example.code)
        is_other = any(is_literal(each.text) and is_plausible(each, output) for each in results)
        if is_other or any(each.is_block or is_near(each.text, expected.text) for each in actual):
            gives = one_line(output.forms[shown], 160) or "nothing"
            raise NoTest(
                f"It gives {gives}, which is neither what the issue got nor what it expects."
            )
        step = self.example.steps[output.steps.start]
        form = shown if step.prints or shown == "printed" or output.is_text else "repr"
        return self.worded(expected.text, form, output, has_lines), False

    def worded(self, text: str, form: Form, output: Output, is_words: bool = False) -> Claim:
        """As a person would assert it: on the value itself, where the text is a literal."""
        text = text.strip("\n")
        if self.example.language == "python" and not output.is_text and form != "printed":
            text = OF_PYTHON.get(text.strip().lower(), text)
        if is_words:
            return Claim(output.steps, form, text, "has the words of")
        seen = output.forms[form]
        is_quoted = QUOTED.fullmatch(text.strip())
        if form != "printed" and output.is_text:
            if is_quoted and (form == "repr" or not QUOTED.fullmatch(seen.strip())):
                return Claim(output.steps, "value", text.strip())
            value = output.forms["text"]
            return Claim(
                output.steps, "text", text.strip(), is_stripped=value != value.strip(), is_text=True
            )
        is_data = form != "printed" and output.is_plain and is_literal(output.forms["repr"])
        is_number = form != "printed" and seen in ("nan", "inf") and NUMBER.fullmatch(text.strip())
        if is_number or (is_data and is_literal(text)):  # 0.0 will do for 0
            return Claim(output.steps, "value", text.strip())
        text = text if QUOTED.fullmatch(seen.strip()) else unquoted(text)
        return Claim(
            output.steps, form, text.strip(), is_stripped=form == "printed" or seen != seen.strip()
        )

    def expected_of_failed(self, failed: Outcome) -> Iterator[Claim]:
        """With no value to hold it against, only a plain word of what is right is taken."""
        last = failed.step if self.example.is_session else len(self.example.steps) - 1
        step = self.example.steps[last]
        others = sum(each.prints or "print(" in each.code for each in self.example.steps[:last])
        if self.example.is_shell:  # most commands before it only write its input
            others = sum(bool(o.text) for number, o in self.outcomes.items() if number < last)
        said = [
            each for each in self.said_of(last) if each.role == "expected" and is_literal(each.text)
        ]
        said = said or [each for each in self.in_text("expected") if each.text]
        for each in said[:1] if step.expression else ():
            is_number = NUMBER.fullmatch(each.text) and not step.prints  # 0.0 will do for 0
            if is_number or (members(each.text) and is_literal(each.text)):
                yield Claim(range(last, last + 1), "value", each.text)
            elif self.example.is_shell and len(each.text.split()) > 3 and "\n" not in each.text:
                # A program puts its name or its usage before a message.
                yield Claim(range(last, last + 1), "text", each.text, "holds", is_text=True)
            elif is_literal(each.text) or (step.prints and not others):
                yield Claim(
                    range(last, last + 1),
                    "either",
                    unquoted(each.text).strip(),
                    "has the words of",
                )

    def as_reported(self, plan: Plan) -> Plan | None:
        """The report shows what it got and not what is right, so anything else will have to do."""
        outputs = [] if self.example.is_approved else self.outputs()
        pairs = (self._got_beside_steps(outputs) or self._got_in_text(outputs)) if outputs else []
        claims = []
        is_same = is_borne_out = True
        for said, output in pairs:
            form = form_of(said, output, "\n" in said.text)
            shown = form or next(iter(output.forms))
            if said.is_block and "\n" in said.text and not form and is_part(said, output):
                raise NoTest("The issue shows only part of what it gives, and a fix may keep that.")
            is_borne_out = bool(form) or has_number(said, output)
            is_same = is_same and is_borne_out
            text = output.forms[shown] if is_borne_out else said.text
            claims.append(self.worded(text, shown, output))
            # More than data or a word also differs by a setting, the time, or how it was pasted.
            is_plain = is_literal(said.text) or bool(re.fullmatch(r"[\w./-]+", said.text.strip()))
            # Text, for a value that is none, is some other way of showing it.
            is_plain = is_plain and (output.is_text or not QUOTED.fullmatch(said.text.strip()))
            # The same items in another order may come from a set.
            is_shuffled = sorted(said.text.strip()) == sorted(output.forms[shown].strip())
            if not is_borne_out and (is_shuffled or not is_plain):
                gives = one_line(output.forms[shown], 160) or "nothing"
                raise NoTest(
                    f"It gives {gives}, which is not what the issue got, and may not be right."
                )
        if claims and is_borne_out and not is_same:
            raise NoTest("It ends as the issue shows, but a result before that differs.")
        return replace(plan, fails=is_same, reported=tuple(claims)) if claims else None

    def _got_beside_steps(self, outputs: list[Output]) -> list[tuple[Said, Output]]:
        pairs: list[tuple[Said, Output]] = []
        for output in reversed(outputs):
            for said in self.said_of(output.steps.start)[-1:] if len(output.steps) == 1 else ():
                is_output = said.is_block or form_of(said, output) or is_plausible(said, output)
                step = self.example.steps[output.steps.start]
                is_right = APPROVED.search(
                    f"{step.comment} {(step.shown or '').partition('  #')[2]}"
                )
                if is_output and not is_right and not ADDRESS.search(said.text):
                    pairs.append((said, output))
        last = self.example.steps[outputs[0].steps[-1]]
        is_unread = last.comment and not APPROVED.search(last.comment)
        if is_unread and not any(output is outputs[0] for _, output in pairs):
            return []  # they may be there for comparison with that one
        return pairs

    def _got_in_text(self, outputs: list[Output]) -> list[tuple[Said, Output]]:
        """What the run bears out. Else the one result that the text gives, which is gone."""
        actual = self.in_text("actual")
        blocks = [said.text for said in actual if said.is_block]
        if len(outputs) == 1 and len(set(blocks)) > 1 and is_near(*blocks[:2]):
            return []  # of two releases, say, and either may be the right one
        gone: list[tuple[Said, Output]] = []
        for said in sorted(actual, key=lambda said: not said.is_block):
            among = outputs[:1] if CONSTANT.fullmatch(said.text) else outputs
            same = [o for o in among if form_of(said, o, "\n" in said.text) or has_number(said, o)]
            if same and not gone:
                return [(said, same[0])]
            whole = [o for o in among if len(o.steps) > 1 and "\n" in said.text]
            output = max(whole or among, key=partial(nearness, said))
            is_remark = QUOTED.fullmatch(said.text) and not said.is_block
            is_remark = is_remark and nearness(said, output) <= 0.5
            if same or (is_plausible(said, output) and not is_remark):
                gone.append((said, output))
        if len({said.text for said, _ in gone}) > 1:
            raise NoTest("It does not give the first of the results that the issue quotes.")
        # A number or a `true` in a sentence need not be a result at all.
        return [
            (said, output)
            for said, output in gone[:1]
            if said.is_block or not _BARE.fullmatch(said.text) or nearness(said, output) > 0.5
        ]


def _as_lines(text: str) -> str:
    return "\n" + text.strip("\n") + "\n"
