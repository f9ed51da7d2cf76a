"""A check says how to test a snapshot; a result says what happened."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from bonsai_nb.core.snapshot import fingerprint

# "error" stands for a whole group that could not be loaded, so its tests have no names yet.
# "missing" was due to run and did not. "flaky" ended differently in two runs.
Outcome = Literal["passed", "failed", "error", "skipped", "missing", "flaky"]
Ending = Literal["finished", "timed out", "ran out of memory", "was cut short"]

COMMAND = "the command"  # the one test of a command that reports only its exit code
BUILD = "the build"
RUNS = "the code runs"  # the one test of Python code that has no check


@dataclass(frozen=True)
class Check:
    """Python source or a command. With neither, Python code is merely run."""

    source: str = ""
    argv: tuple[str, ...] = ()
    build: tuple[str, ...] = ()  # run first, in the same copy; the tests are tried even if it fails
    setup: tuple[str, ...] = ()  # earlier notebook cells, whose state the code starts from
    inline: bool = False  # the code's own assertions are the check
    by_model: str = ""  # the model that wrote `source`, whose word alone verifies nothing

    def __bool__(self) -> bool:
        return bool(self.source or self.argv or self.inline)

    def __str__(self) -> str:
        return (
            "the assertions in the code"
            if self.inline
            else self.source or shlex.join(self.argv).replace("'{python}'", "python")
        )

    @cached_property
    def digest(self) -> str:
        """Names what is run. Recorded results are filed under it, so it is part of the format."""
        return fingerprint(self.source, self.argv, self.build, self.setup)

    @property
    def wording(self) -> str:
        """Names what the user wrote. The earlier cells differ between a day's work and a Run All."""
        return fingerprint(self.source, self.argv)


@dataclass(frozen=True)
class Result:
    tests: dict[str, Outcome] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)  # why a test did not pass
    ending: Ending = "finished"
    exit_code: int | None = None
    output: str = ""
    build_output: str = ""
    milliseconds: int = 0
    obstacles: dict[str, str] = field(default_factory=dict)  # tests failed by us, not by the code
    doubts: dict[str, str] = field(default_factory=dict)  # added tests whose failure shows no bug
    covered: dict[str, list[int]] = field(default_factory=dict)  # lines that added tests ran
    environment: str = ""
    confinement: str = ""
    runs: int = 1

    def named(self, *outcomes: Outcome) -> list[str]:
        return [name for name, outcome in self.tests.items() if outcome in outcomes]

    @cached_property
    def failing(self) -> list[str]:
        return self.named("failed", "error")

    def headline(self, test: str) -> str:
        """The last line of a test's message, which is where the error is."""
        return self.messages.get(test, "").strip().rpartition("\n")[2].strip()[:200]

    @property
    def signature(self) -> str:
        """The first failure, in one line."""
        return self.headline(self.failing[0]) if self.failing else ""

    def joined(self, more: "Result") -> "Result":
        """This result with that of further tests, which were run apart."""
        paths = self.covered.keys() | more.covered.keys()
        return replace(
            self,
            tests=more.tests | self.tests,
            messages=self.messages | more.messages,
            obstacles=self.obstacles | more.obstacles,
            doubts=self.doubts | more.doubts,
            covered={
                p: sorted({*self.covered.get(p, ()), *more.covered.get(p, ())}) for p in paths
            },
            ending=more.ending if self.ending == "finished" else self.ending,
            output=self.output + more.output,
            milliseconds=self.milliseconds + more.milliseconds,
            runs=more.runs,
        )

    def only(self, keep: Callable[[str], bool]) -> "Result":
        return replace(self, tests={test: end for test, end in self.tests.items() if keep(test)})

    def confirmed_by(self, again: "Result") -> "Result":
        """Two runs of one snapshot as one result. Tests that disagree are flaky."""
        tests: dict[str, Outcome] = {
            name: outcome if self.tests.get(name) == again.tests.get(name) else "flaky"
            for name, outcome in (self.tests | again.tests).items()
        }
        worse = self if again.ending == "finished" else again
        return replace(
            worse,
            tests=tests,
            messages=again.messages | self.messages,
            doubts=again.doubts | self.doubts,
            runs=self.runs + again.runs,
        )
