"""What the probe says during a run, one JSON object a line. The code under test can write there too."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from pydantic import Base64Bytes, TypeAdapter

from bonsai_nb.core import limits
from bonsai_nb.core.behaviour import Behaviour, Call, Difference, Pattern, Size
from bonsai_nb.core.check import Outcome
from bonsai_nb.core.values import Raised, Value
from bonsai_nb.run.witnessed import Sighting


@dataclass(frozen=True)
class Began:
    """A test runner has started."""

    kind: Literal["began"] = "began"


@dataclass(frozen=True)
class Finished:
    kind: Literal["finished"] = "finished"


@dataclass(frozen=True)
class Planned:
    tests: list[str]
    kind: Literal["planned"] = "planned"


@dataclass(frozen=True)
class Started:
    test: str
    kind: Literal["started"] = "started"


@dataclass(frozen=True)
class Tested:
    """Set-up, the call and tear-down of one test may each send one."""

    test: str
    outcome: Outcome
    message: str = ""
    kind: Literal["tested"] = "tested"


@dataclass(frozen=True)
class Stack:
    """Where a test failed. Its name is "" if the code failed before any test of a Python check."""

    test: str
    phase: str
    type: str
    frames: list[tuple[str | None, int | None]]  # outermost first; no path outside the project
    message: str = ""
    expression: str = ""  # that raised, in the innermost of the project's frames
    place: tuple[int, int] | None = None  # the line and column of that expression's last letter
    caught: "Stack | None" = None  # the error that was being handled
    kind: Literal["stack"] = "stack"


@dataclass(frozen=True)
class Imported:
    modules: list[str]
    kind: Literal["imported"] = "imported"


@dataclass(frozen=True)
class Screened:
    candidate: int
    passed: bool
    seconds: float  # that it cost, which a busy machine hardly changes
    breaks_an_example: bool = False  # of a docstring, which held without the edit
    kind: Literal["screened"] = "screened"


@dataclass(frozen=True)
class Spinning:
    """A loop that will not end."""

    path: str
    line: int
    kind: Literal["spinning"] = "spinning"


@dataclass(frozen=True)
class Shown:
    """An output of a notebook's cell. An "error" is one that the cell was meant to raise."""

    type: Literal["stdout", "value", "picture", "error"]
    text: str
    html: str
    line: int  # of the cell's statement that it came from
    kind: Literal["shown"] = "shown"


@dataclass(frozen=True)
class Uncopied:
    """The code used something of the kernel's that there is no copy of."""

    what: str
    kind: Literal["uncopied"] = "uncopied"


class TextEdit(NamedTuple):
    path: str
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Mend:
    """Edits that the probe proposes for an exception."""

    kind: str
    weight: float  # how likely they are to be what a person would write
    edits: list[TextEdit]


@dataclass(frozen=True)
class Failed:
    """An exception. Only a task that asks to mend it gets the mends and findings."""

    test: str  # empty outside any test
    raised: Raised
    mends: list[Mend] = field(default_factory=list)  # best first
    findings: list[str] = field(default_factory=list)  # what the values show, for the user
    kind: Literal["failed"] = "failed"


@dataclass(frozen=True)
class Assigned:
    values: dict[str, Value]
    kind: Literal["assigned"] = "assigned"


@dataclass(frozen=True)
class Seed:
    """A call that reached the changed code. An "inner" one was made by the project itself, and an
    "option" adds an argument that was left out.
    """

    call: Call
    origin: Literal["check", "inner", "option"]
    is_target: bool  # a test that failed at the root made it
    kind: Literal["seed"] = "seed"


@dataclass(frozen=True)
class Returned:
    """A call that a JavaScript check made."""

    call: Call
    behaviour: Behaviour
    kind: Literal["returned"] = "returned"


@dataclass(frozen=True)
class Evaluated:
    """What one version did with each call."""

    behaviours: tuple[Behaviour, ...]
    kind: Literal["evaluated"] = "evaluated"


@dataclass(frozen=True)
class Explored:
    patterns: tuple[Pattern, ...] = ()
    differences: tuple[Difference, ...] = ()
    sizes: dict[str, tuple[Size | None, ...]] = field(default_factory=dict)
    unmet: tuple[tuple[str, ...], ...] = ()
    kind: Literal["explored"] = "explored"


@dataclass(frozen=True)
class Variable:
    value: Value
    head: list[list[str]]  # a table's first rows


@dataclass(frozen=True)
class Side:
    """What one version of a script left."""

    variables: dict[str, Variable]
    has_run: bool
    printed: str = ""
    pictures: tuple[Base64Bytes, ...] = ()


@dataclass(frozen=True)
class Displayed:
    sides: list[Side]
    differences: list[Difference]
    kind: Literal["displayed"] = "displayed"


Reply = Seed | Returned | Evaluated | Explored | Displayed  # to the requests of run/calls.py
Message = (
    Began
    | Finished
    | Planned
    | Started
    | Tested
    | Stack
    | Imported
    | Screened
    | Failed
    | Assigned
    | Spinning
    | Shown
    | Uncopied
    | Reply
    | Sighting
)
_BY_KIND = {message.kind: message for message in get_args(Message)}


class ProbeLog:
    """Follows the file that the probe appends to."""

    def __init__(self, path: Path):
        self.path = path
        self.messages: list[Message] = []
        self._position = 0

    def read_new(self) -> list[Message]:
        if not self.path.is_file() or self.path.is_symlink():
            return []
        with self.path.open("rb") as stream:
            stream.seek(self._position)
            data = stream.read(max(0, limits.RECORD_BYTES - self._position))
        whole = data[: data.rfind(b"\n") + 1]
        self._position += len(whole)
        new = [message for message in map(_parse, whole.splitlines()) if message]
        self.messages += new
        return new


def _parse(line: bytes) -> Message | None:
    try:
        # Not `validate_json`, which refuses a lone surrogate, and would so lose a failure.
        fields = json.loads(line)
        return _validator(fields["kind"]).validate_python(fields)
    except (ValueError, RecursionError, KeyError, TypeError):
        return None


@cache
def _validator(kind: str) -> TypeAdapter[Message]:
    """Each is slow to make, and most runs send only a few kinds."""
    return TypeAdapter(_BY_KIND[kind])
