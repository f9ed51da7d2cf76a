"""A check says how to test a snapshot; a result says what happened."""

import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from bonsai_nb.core.snapshot import fingerprint

# "error" stands for a whole group that could not be loaded, so its tests have no names yet.
# "missing" was due to run and did not. "flaky" ended differently in two runs.
Outcome = Literal["passed", "failed", "error", "skipped", "missing", "flaky"]
Ending = Literal["finished", "timed out", "loops for ever", "ran out of memory", "was cut short"]

COMMAND = "the command"  # the one test of a command that reports only its exit code
BUILD = "the build"
RUNS = "the code runs"  # the one test of Python code that has no check

# The rest of a traceback's last frame, and the type and first line of the error below it.
_ERROR = re.compile(r".*\n(?: .*\n)*([A-Za-z_][\w.<>]*): \s*(.+)")


def whole_test(test: str) -> str:
    """The test that a subtest is part of. Any other test is whole already."""
    return test.partition(" [subtest ")[0]


def file_of_test(test: str, paths: Collection[str]) -> str | None:
    """Most runners start a name with the file's path. unittest starts it with the module's name."""
    if (start := test.partition("::")[0]) in paths:
        return start
    parts = whole_test(test).split(".")
    stems = ("/" + "/".join(parts[:length]) + ".py" for length in range(len(parts), 0, -1))
    return next((path for stem in stems for path in paths if f"/{path}".endswith(stem)), None)


@dataclass(frozen=True)
class Check:
    """Python source or a command. With neither, Python code is merely run."""

    source: str = ""
    argv: tuple[str, ...] = ()
    build: tuple[str, ...] = ()  # run first, in the same copy; the tests are tried even if it fails
    setup: tuple[str, ...] = ()  # earlier notebook cells, whose state the code starts from
    inline: bool = False  # the code's own assertions are the check
    outputs: bool = False  # the cells of a notebook are tests, by their saved outputs
    by_model: str = ""  # the model that wrote `source`, whose word alone verifies nothing

    def __bool__(self) -> bool:
        return bool(self.source or self.argv or self.inline or self.outputs)

    def __str__(self) -> str:
        if self.outputs and not self.source:
            return "the notebook's saved outputs"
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


Role = Literal["test", "code"]
ObjectionKind = Literal[
    "syntax error", "edits tests", "same answer", "gives the value",  # it changes the judge
    "skips", "removes", "swallows", "exits", "empties", "makes up", "loosens",  # it does less
    "avoids", "makes skip",
    "old build", "installed copy", "dependencies", "skipped here",  # other code was judged
]  # fmt: skip


@dataclass(frozen=True)
class Objection:
    """Why passing tests do not vouch for a change."""

    kind: ObjectionKind
    path: str = ""
    line: int = 0
    test: str = ""  # that it is about, if it is about one
    detail: str = ""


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
    rerun: list[str] = field(default_factory=list)  # earlier cells that had to run again first
    # The lines of a notebook that an output which matches its saved one depends on.
    borne_out: dict[str, list[int]] = field(default_factory=dict)
    shows_data: bool = False  # the output may hold a kernel's data, so it is not recorded
    roles: dict[str, Role] = field(default_factory=dict)  # of files whose names mislead
    # By the digest of the snapshot that this one was compared with.
    objections: dict[str, tuple[Objection, ...]] = field(default_factory=dict)
    environment: str = ""
    confinement: str = ""
    interpreter: str = ""  # the path of the Python that ran, if one did
    runs: int = 1

    def named(self, *outcomes: Outcome) -> list[str]:
        return [name for name, outcome in self.tests.items() if outcome in outcomes]

    @cached_property
    def failing(self) -> list[str]:
        return self.named("failed", "error")

    def headline(self, test: str) -> str:
        """The first line of a traceback's error, or else the last line of the test's message."""
        message = self.messages.get(test, "").strip()
        _, frame, rest = message.rpartition('\n  File "')
        error = _ERROR.match(rest) if frame and message.startswith("Traceback") else None
        # A bare assertion ends with the values that it saw, but unittest's with a diff.
        if error and (error[1] != "AssertionError" or re.search(r"\n[-+?] ", rest)):
            return f"{error[1]}: {error[2].strip()}"[:200]
        return message.rpartition("\n")[2].strip()[:200]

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
            roles=self.roles,
            objections=self.objections,
            runs=self.runs + again.runs,
        )
