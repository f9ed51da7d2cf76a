"""What a command does besides printing: its exit status, and the files that it writes.

A report may be about either, while what the command prints is the same with the bug and without.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bonsai_nb.analysis import sayings
from bonsai_nb.analysis.sayings import Said
from bonsai_nb.fix.examples import shell
from bonsai_nb.fix.examples.example import FILE_NAME, Example, Report
from bonsai_nb.fix.examples.matching import agree, likeness
from bonsai_nb.fix.examples.plan import Claim, NoTest, Outcomes, Plan
from bonsai_nb.fix.examples.planning import plan_for
from bonsai_nb.languages.snippets import TopLevel

_MOST_FILES = 4


def with_looks(example: Example) -> Example:
    """With steps at its end that show the exit status, and each file that it names."""
    names = re.findall(rf"(?<![\w./$-])(?:\./)?({FILE_NAME})(?![\w/(])", _arguments(example))
    files = [*dict.fromkeys(names)][:_MOST_FILES] if example.needs_a_folder else []
    looks = [shell.step_for(f"cat {name}", example.language) for name in files]
    status = TopLevel(shell.STATUS, expression=shell.STATUS, prints=True)
    return replace(example, steps=[*example.steps, status, *looks])


def without_the_program(example: Example) -> Example:
    """Its looks then show the files as the program was given them."""
    nothing = shell.step_for("true", example.language)
    return replace(example, steps=[nothing if shell.is_ours(s) else s for s in example.steps])


def _arguments(example: Example) -> str:
    """Less the code by which we start the project's program."""
    return re.sub(r"import sys, .*?\(\)\)|\"\$ROOT\\?\"\S+", "", example.code)


@dataclass
class Effects:
    example: Example  # without its looks
    report: Report
    outcomes: Outcomes  # with them
    given: Outcomes  # of `without_the_program`

    def __post_init__(self) -> None:
        self.size = len(self.example.steps)  # which is also the number of the status's step
        self.own = {n: outcome for n, outcome in self.outcomes.items() if n < self.size}
        self.files = [n for n in self.outcomes.keys() & self.given.keys() if n > self.size]
        self.quoted = {said: n for said in self.example.said if (n := self._file_of(said))}
        # With `echo $?` the status is printed like anything else.
        is_printed = "$?" in self.example.code
        self.statuses = [] if is_printed else list(sayings.statuses_in(self.report.text))

    def plan(self, is_given: bool) -> Plan:
        numbers = {said.text for said in self.statuses}
        said = [s for s in self.example.said if s not in self.quoted and s.text not in numbers]
        example = replace(self.example, said=said)
        has_crashed = any(outcome.errors or outcome.hangs for outcome in self.own.values())
        asked = [*self._asked_status(), *self._asked_of_files()]
        is_met = all(holds for _, holds in asked)
        got = self._got_in_files()
        try:
            plan = plan_for(example, self.report, self.own, is_given)
        except NoTest:
            is_quoted = any(s.shown for s in example.steps) or any(s.is_block for s in said)
            if has_crashed or not (asked or got) or (is_quoted and not (asked and is_met)):
                raise
            plan = Plan(fails=False)
        if got and plan.expected and not plan.fails and is_met:
            raise NoTest("It prints what the issue expects, but writes what the issue shows.")
        if asked:
            fails = not is_met or (plan.fails and not plan.reported)
            claims = (*(() if plan.is_one_of else plan.expected), *(claim for claim, _ in asked))
            plan = replace(plan, fails=fails, expected=claims, reported=(), is_one_of=False)
        elif got and not (plan.expected or has_crashed):
            plan = Plan(fails=True, reported=tuple(got))
        elif plan.reported and (self.statuses or any(map(self._may_be_meant, self.files))):
            raise NoTest("The issue may be about its exit status or a file, and not its output.")
        elif not has_crashed and not plan.fails and self.statuses:
            raise NoTest("The issue speaks of its exit status, and does not say which is right.")
        used = {claim.steps.start for claim in (*plan.expected, *plan.reported)}
        looks = range(self.size, len(with_looks(self.example).steps))
        return replace(plan, left_out=plan.left_out.union(looks) - used)

    def _asked_status(self) -> Iterator[tuple[Claim, bool]]:
        wanted = {said.text for said in self.statuses if said.role == "expected"}
        actual = {said.text for said in self.statuses if said.role != "expected"} - {""}
        programs = [step for step in self.example.steps if shell.is_ours(step)]
        seen = self.outcomes.get(self.size)
        if len(wanted) != 1 or "" in wanted or programs != self.example.steps[-1:] or not seen:
            return
        (number,) = wanted
        if actual and seen.repr not in (number, *actual):
            raise NoTest(f"It exits with {seen.repr}, which the issue neither got nor expects.")
        yield Claim(range(self.size, self.size + 1), "value", number), seen.repr == number

    def _asked_of_files(self) -> Iterator[tuple[Claim, bool]]:
        for number in self.files:
            now, given = self._texts(number)
            actual = self._blocks(number, is_expected=False)
            # Of a file that it leaves alone, as a linter does, the block is only another input.
            for text in self._blocks(number, is_expected=True)[:1]:
                if text in actual:
                    raise NoTest("The issue's two files differ only in their last line breaks.")
                if text != now and actual and not any(agree(each, now) for each in actual):
                    raise NoTest("The file that it leaves is neither of those in the issue.")
                if actual or now != given:
                    yield _is(number, text), text == now

    def _got_in_files(self) -> list[Claim]:
        return [
            _is(number, self._texts(number)[0])
            for number in self.files
            if any(agree(text, self._texts(number)[0]) for text in self._blocks(number, False))
        ]

    def _may_be_meant(self, number: int) -> bool:
        is_quoted = self._blocks(number, True) or self._blocks(number, False)
        return bool(is_quoted) or self._is_written(number)

    def _is_written(self, number: int) -> bool:
        return self.outcomes[number].text != self.given[number].text

    def _texts(self, number: int) -> tuple[str, str]:
        """As the file is now, and as it was."""
        now, given = (
            (each[number].text or "").rstrip("\n") for each in (self.outcomes, self.given)
        )
        return now, given

    def _blocks(self, number: int, is_expected: bool) -> list[str]:
        """The input, if it is quoted again, is no result that the reporter got."""
        return [
            said.text
            for said, meant in self.quoted.items()
            if meant == number and (said.role == "expected") == is_expected
            if is_expected or said.text != self._texts(number)[1]
        ]

    def _file_of(self, said: Said) -> int | None:
        """The one that a block is more like than anything that was printed."""
        printed = (likeness(said.text, outcome.text or "") for outcome in self.own.values())
        least = max([0.5, *printed])
        alike = [
            (self._is_written(number), near, number)  # an output is much like its input
            for number in self.files
            if (near := max(likeness(said.text, text) for text in self._texts(number))) > least
        ]
        return max(alike)[-1] if alike and said.is_block else None


def _is(number: int, text: str) -> Claim:
    return Claim(range(number, number + 1), "text", text, "is the file", is_text=True)
