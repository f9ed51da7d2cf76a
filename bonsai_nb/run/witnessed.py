"""What a verdict asks to have watched in a run, and what the probe then saw."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from bonsai_nb.core.check import whole_test

OTHER_TESTS = "<other tests>"


@dataclass(frozen=True)
class Watching:
    """Files and addresses are always watched. These cost more, so they are asked for by name."""

    counted: tuple[str, ...] = ()  # files whose lines are counted
    tests: tuple[str, ...] = ()  # counted each on its own; the others are counted together
    calls_of: tuple[str, ...] = ()  # tests whose calls into the project are noted
    test_files: tuple[str, ...] = ()  # which such calls come from
    has_spies: bool = False  # the files are rewritten to report some values


@dataclass(frozen=True)
class Collected:
    """Files in which the test runner found tests."""

    paths: tuple[str, ...]
    kind: Literal["collected"] = "collected"


@dataclass(frozen=True)
class Opened:
    path: str
    by: str  # the nearest of the project's files on the stack, if there was one
    kind: Literal["opened"] = "opened"


@dataclass(frozen=True)
class Attempt:
    """Something that confinement may have stood in the way of."""

    action: Literal[
        "connect", "serve", "bind", "resolve", "read", "write", "find", "variable", "spawn"
    ]
    target: str
    test: str
    by: str
    is_missing: bool = False  # a file that was not there
    kind: Literal["attempt"] = "attempt"

    def is_in(self, test: str) -> bool:
        """Node's probe knows a test by its file and its own title."""
        file, _, title = self.test.partition("::")
        is_titled = test.startswith(f"{file}::") and test.endswith(f"::{title}")
        return self.test == whole_test(test) or is_titled


@dataclass(frozen=True)
class Loaded:
    language: Literal["python", "node"]
    native: tuple[str, ...] = ()  # compiled libraries in the project's folder
    installed: tuple[str, ...] = ()  # top-level modules that came from an installation
    kind: Literal["loaded"] = "loaded"


@dataclass(frozen=True)
class ProjectCall:
    """Its values are digests, which are empty where a value could not be read."""

    path: str
    function: str
    line: int  # of the test
    arguments: str
    result: str = ""
    after: str = ""  # the arguments again, which it may have changed
    gives_none: bool = False


@dataclass(frozen=True)
class Called:
    test: str
    calls: tuple[ProjectCall, ...]
    operands: tuple[str, ...]  # digests of the two sides of the comparison that failed
    is_whole: bool
    kind: Literal["called"] = "called"


@dataclass(frozen=True)
class Counted:
    """One process's counts for one file."""

    test: str
    path: str
    spans: tuple[tuple[int, int, int, int, int], ...]  # line and column, those of its end, count
    raised: tuple[tuple[int, int, str, int], ...]  # line, column, type, count; the latest last
    is_whole: bool
    looped: tuple[int, ...] = ()  # lines that were jumped back to
    kind: Literal["counted"] = "counted"


@dataclass(frozen=True)
class Spied:
    """A watched expression gave a value of this sort, once or more."""

    number: int
    is_default: bool
    is_sure: bool = False  # and no real 0 or "", nor something empty that may yet be filled
    kind: Literal["spied"] = "spied"


Sighting = Collected | Opened | Attempt | Loaded | Called | Counted | Spied


@dataclass(frozen=True)
class Witnessed:
    collected: set[str] = field(default_factory=set)
    opened: list[Opened] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    native: set[str] = field(default_factory=set)
    installed: set[str] = field(default_factory=set)
    called: dict[str, Called] = field(default_factory=dict)  # by test
    counted: list[Counted] = field(default_factory=list)
    values: list[Spied] = field(default_factory=list)
    languages: set[str] = field(default_factory=set)  # of the programs that had the probe inside

    @classmethod
    def of(cls, messages: Iterable[object]) -> "Witnessed":
        found = list(messages)
        loaded = [m for m in found if isinstance(m, Loaded)]
        return cls(
            collected={path for m in found if isinstance(m, Collected) for path in m.paths},
            opened=[m for m in found if isinstance(m, Opened)],
            attempts=[m for m in found if isinstance(m, Attempt)],
            native={path for m in loaded for path in m.native},
            installed={name for m in loaded for name in m.installed},
            called={m.test: m for m in found if isinstance(m, Called)},
            counted=[m for m in found if isinstance(m, Counted)],
            values=[m for m in found if isinstance(m, Spied)],
            languages={m.language for m in loaded},
        )

    @classmethod
    def joined(cls, runs: Iterable["Witnessed"]) -> "Witnessed":
        """What several runs loaded and attempted."""
        found = list(runs)
        return cls(
            attempts=[attempt for run in found for attempt in run.attempts],
            native={path for run in found for path in run.native},
            installed={name for run in found for name in run.installed},
            languages={language for run in found for language in run.languages},
        )

    @property
    def has_spawned(self) -> bool:
        return any(attempt.action == "spawn" for attempt in self.attempts)
