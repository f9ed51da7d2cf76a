"""What a command does besides printing: its exit status, and the files that it writes.

A report may be about either, while what the command prints is the same with the bug and without.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from bonsai_nb.analysis import sayings
from bonsai_nb.fix.examples import shell
from bonsai_nb.fix.examples.claims import Claims
from bonsai_nb.fix.examples.dry_run import DryRun
from bonsai_nb.fix.examples.example import FILE_NAME, Example, Report
from bonsai_nb.fix.examples.matching import QUOTED, agree, likeness
from bonsai_nb.fix.examples.plan import Claim, NoTest, Outcomes, Plan
from bonsai_nb.fix.examples.planning import plan_for
from bonsai_nb.languages.snippets import TopLevel

_MOST_FILES = 6
_LISTING = "find . -type f ! -path '*/.*/*' ! -name '*.pyc' | sort"  # less caches


@dataclass
class Effects:
    """Looks are steps after the example's own: its status, a list of its files, and each file."""

    example: Example  # with its looks
    size: int  # without them, which is also the number of the status's step
    report: Report
    run: DryRun
    given: Outcomes  # of a run without the project's program: the files as it was given them

    def __post_init__(self) -> None:
        outcomes = self.run.outcomes
        self.own = {n: outcome for n, outcome in outcomes.items() if n < self.size}
        self.has_crashed = any(outcome.errors or outcome.hangs for outcome in self.own.values())
        self.looks = sorted(n for n in outcomes.keys() & self.given.keys() if n > self.size)
        self.files = self.looks[1:]
        blocks = (said for said in self.example.said if said.is_block)
        self.quoted = {said: n for said in blocks if (n := self._file_like(said.text))}
        # With `echo $?` in a command, the status is printed like anything else.
        is_printed = "$?" in self.example.code
        self.statuses = [] if is_printed else list(sayings.statuses_in(self.report.text))

    def plan(self, is_given: bool) -> Plan:
        plan = self._after_a_crash(is_given) if self.has_crashed else self._of_results(is_given)
        if self.statuses and not any(claim.steps.start == self.size for claim in plan.expected):
            if not plan.fails:
                raise NoTest("The issue may be about its exit status, and does not show both.")
            plan = replace(plan, is_vague=True)
        used = {claim.steps.start for claim in (*plan.expected, *plan.reported)}
        looks = range(self.size, len(self.example.steps))
        return replace(plan, left_out=plan.left_out.union(looks) - used)

    def names(self) -> set[str]:
        """Of the files in its folder, before the program ran or after."""
        lists = (
            each[n].text or "" for n in self.looks[:1] for each in (self.run.outcomes, self.given)
        )
        return set(re.findall(rf"(?m)^\./({FILE_NAME})$", "\n".join(lists)))

    def _of_printing(self, is_given: bool) -> Plan:
        numbers = {said.text for said in self.statuses} - {""}
        said = [s for s in self.example.said if s not in self.quoted and s.text not in numbers]
        example = replace(self.example, steps=self.example.steps[: self.size], said=said)
        plan = plan_for(example, self.report, self.own, is_given)
        if not (self.has_crashed or is_given) and (lack := self._lack(example)):
            is_borne_out = Claims(example, self.own).is_as_reported()
            # It fails only for want of the right output, or passes only for want of the error.
            is_by_absence = plan.fails == bool(plan.expected)
            if is_by_absence and not is_borne_out:
                raise NoTest(f"It does not go as the issue shows, and it lacks {lack}.")
        return plan

    def _lack(self, example: Example) -> str:
        """What the reporter's run may have had, and ours has not."""
        commands = " ".join(shell.command_of(step) for step in example.steps if shell.is_ours(step))
        arguments = re.findall(rf"(?<!-m) ({FILE_NAME})(?!\S)", QUOTED.sub("", commands))
        known = self.names() | shell.targets(example)
        if self.looks and (missing := [name for name in arguments if name not in known]):
            return str(missing[0])
        is_unused = any(said.is_block and not said.role for said in example.said)
        return "a block of the issue that has no file name" if is_unused else ""

    def _after_a_crash(self, is_given: bool) -> Plan:
        """Nothing shows yet where its result will go."""
        plan = self._of_printing(is_given)
        blocks = (
            said.text for said in self.example.said if said.role == "expected" and said.is_block
        )
        text = next(blocks, plan.expected[0].text if plan.expected else "")
        is_a_files = self._file_like(text) or shell.targets(self.example)
        if plan.fails and text and is_a_files:
            places = (range(n, n + 1) for n in (self.size - 1, *self.files))
            claims = (
                Claim(each, "text", text, "has the words of", is_text=True) for each in places
            )
            return replace(plan, expected=tuple(claims), is_one_of=True)
        return plan

    def _of_results(self, is_given: bool) -> Plan:
        asked = [*self._asked_status(), *self._asked_of_files()]
        is_met = all(holds for _, holds in asked)
        got = self._got_in_files()
        try:
            plan = self._of_printing(is_given)
        except NoTest:
            is_shown = any(step.shown for step in self.example.steps)
            is_shown |= any(s.is_block and s not in self.quoted for s in self.example.said)
            if not (asked or got) or (is_shown and not (asked and is_met)):
                raise
            plan = Plan(fails=False)
        if got and plan.expected and not plan.fails and is_met:
            raise NoTest("It prints what the issue expects, but writes what the issue shows.")
        if asked:
            fails = not is_met or (plan.fails and not plan.reported)
            claims = (*(() if plan.is_one_of else plan.expected), *(claim for claim, _ in asked))
            plan = replace(plan, fails=fails, expected=claims, reported=(), is_one_of=False)
            # A program that does nothing also exits with 0.
            return replace(plan, is_vague=[claim.text for claim in claims] == ["0"])
        if got and not plan.expected:
            return Plan(fails=True, reported=tuple(got))
        is_of_a_stream = re.search(r"\b(stderr|standard error)\b", self.report.text)
        is_open = self.statuses or is_of_a_stream or any(map(self._may_be_meant, self.looks))
        if plan.reported and is_open:
            raise NoTest("The issue may be about its exit status, its stream or a file.")
        return plan

    def _asked_status(self) -> Iterator[tuple[Claim, bool]]:
        """Only where the report also has the one that it got. Many name one in passing."""
        wanted = {said.text for said in self.statuses if said.role == "expected"}
        actual = {said.text for said in self.statuses if said.role != "expected"} - {""}
        own = self.example.steps[: self.size]
        seen = self.run.outcomes.get(self.size)
        is_last = [*filter(shell.is_ours, own)] == own[-1:]
        if len(wanted) == 1 and "" not in wanted and actual - wanted and is_last and seen:
            (number,) = wanted
            if seen.repr not in (number, *actual):
                raise NoTest(f"It exits with {seen.repr}, which the issue neither got nor expects.")
            yield Claim(range(self.size, self.size + 1), "value", number), seen.repr == number

    def _asked_of_files(self) -> Iterator[tuple[Claim, bool]]:
        for number in self.files:
            now = self._texts(number)[0]
            actual = self._blocks(number, is_expected=False)
            for text in self._blocks(number, is_expected=True)[:1]:
                if text in actual:
                    raise NoTest("The issue's two files differ only in their last line breaks.")
                if text != now and actual and not any(agree(each, now) for each in actual):
                    raise NoTest("The file that it leaves is neither of those in the issue.")
                # Alone, it may be a part of the file, or another input for a linter.
                if actual or (self._is_written(number) and text.count("\n") >= now.count("\n")):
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
        return self.run.outcomes[number].text != self.given[number].text

    def _texts(self, number: int) -> tuple[str, str]:
        """As the file is now, and as it was."""
        now, given = self.run.outcomes[number].text or "", self.given[number].text or ""
        return now.rstrip("\n"), given.rstrip("\n")

    def _blocks(self, number: int, is_expected: bool) -> list[str]:
        """The input, if it is quoted again, is no result that the reporter got."""
        return [
            said.text
            for said, meant in self.quoted.items()
            if meant == number and (said.role == "expected") == is_expected
            if is_expected or said.text != self._texts(number)[1]
        ]

    def _file_like(self, block: str) -> int | None:
        """The one that it is more like than anything that was printed."""
        printed = (likeness(block, outcome.text or "") for outcome in self.own.values())
        least = max([0.5, *printed])
        alike = [
            (self._is_written(number), near, number)  # an output is much like its input
            for number in self.files
            if (near := max(likeness(block, text) for text in self._texts(number))) > least
        ]
        return max(alike)[-1] if alike else None


def observe(example: Example, report: Report, run: Callable[[Example], DryRun]) -> Effects:
    size = len(example.steps)

    def looking_at(names: list[str]) -> Effects:
        commands = [_LISTING, *(f"cat {name}" for name in names)] if example.needs_a_folder else []
        status = TopLevel(shell.STATUS, expression=shell.STATUS, prints=True)
        looks = [status, *(shell.step_for(command, example.language) for command in commands)]
        nothing = shell.step_for("true", example.language)
        others = [nothing if shell.is_ours(step) else step for step in example.steps]
        given = run(replace(example, steps=[*others, *looks])).outcomes
        whole = replace(example, steps=[*example.steps, *looks])
        return Effects(whole, size, report, run(whole), given)

    # Which files there are shows only once it has run. A crash may leave none at its target.
    first = looking_at([])
    names = first.names() | shell.targets(example)
    by_mention = sorted(names, key=lambda name: (name.rpartition("/")[2] not in report.text, name))
    return looking_at(by_mention[:_MOST_FILES]) if names else first


def _is(number: int, text: str) -> Claim:
    return Claim(range(number, number + 1), "text", text, "is the file", is_text=True)
