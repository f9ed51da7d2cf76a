"""What versions of the code do with the same calls, and what the user says they should do."""

from dataclasses import dataclass, field
from typing import Literal

# "prints" returns nothing but output. "refuses" is an error that the code raises on purpose.
# "unfit" means that the call never got to the code, so it says nothing about it.
Kind = Literal["gives", "prints", "raises", "refuses", "hangs", "unfit"]
# Which of the check's calls an input is like. "between" was varied from a passing one, but runs
# the same lines as a failing one.
Likeness = Literal["failing", "between", "passing"]
Size = tuple[int, int]  # rows, and missing values

WITH_A_VALUE: tuple[Kind, ...] = ("gives", "prints")
ODD = 2  # from this oddness on, an input may be none that the code is meant for


@dataclass(frozen=True)
class Call:
    """An expression among the names of one file."""

    path: str
    source: str


@dataclass(frozen=True)
class Behaviour:
    """What one version does with one call."""

    kind: Kind
    text: str = ""  # the value, or the name of the error
    digest: str = ""
    is_literal: bool = False  # `text` is source for the value
    bases: tuple[str, ...] = ()  # the error's classes

    @property
    def has_value(self) -> bool:
        return self.kind in WITH_A_VALUE

    @property
    def can_be_an_answer(self) -> bool:
        return self.is_literal or self.kind in ("raises", "refuses")

    @property
    def identity(self) -> tuple[str, str]:
        """Equal where two versions agree."""
        return "raises" if self.kind == "refuses" else self.kind, self.digest

    @property
    def phrase(self) -> str:
        """To follow the name of a node or a call."""
        if self.kind == "hangs":
            return "does not end"
        if self.kind == "unfit":
            return f"raises {self.text}" if self.text else "cannot be run"
        return f"{self.identity[0]} {self.text}"

    def __str__(self) -> str:
        return self.text if self.kind == "gives" else self.phrase


@dataclass(frozen=True)
class Pattern:
    """How many inputs divide the versions in one way. It holds nothing of the inputs."""

    groups: tuple[int, ...]  # for each version, the first that does the same; -1 if unfit
    kinds: tuple[Kind, ...]
    likeness: Likeness
    is_odd: bool
    count: int


@dataclass(frozen=True)
class Difference:
    """The smallest call that was found for one pattern."""

    call: Call
    behaviours: tuple[Behaviour, ...]  # for each version
    likeness: Likeness = "failing"
    oddness: int = 0
    variable: str = ""  # of a script or a cell, if the call is about one


@dataclass(frozen=True)
class Comparison:
    versions: tuple[str, ...]  # the digests of their code, the root's first
    patterns: tuple[Pattern, ...] = ()
    differences: tuple[Difference, ...] = ()
    sizes: dict[str, tuple[Size | None, ...]] = field(default_factory=dict)  # where they differ
    # For each version, the docstrings' examples that hold in another version and not in it.
    unmet: tuple[tuple[str, ...], ...] = ()
    is_thorough: bool = False
    environment: str = ""


@dataclass(frozen=True)
class Asked:
    """A question as it was put."""

    call: Call
    behaviours: dict[int, Behaviour]  # by node

    def groups(self) -> list[tuple[Behaviour, list[int]]]:
        found: dict[object, tuple[Behaviour, list[int]]] = {}
        for node, behaviour in self.behaviours.items():
            found.setdefault(behaviour.identity, (behaviour, []))[1].append(node)
        return list(found.values())


@dataclass(frozen=True)
class Answer:
    """What a call must do."""

    call: Call
    kind: Literal["gives", "prints", "raises"]
    expected: str  # source for the value, or the name of the error

    def __str__(self) -> str:
        """Also its name as a test."""
        if self.kind == "gives":
            return f"assert {self.call.source} == {self.expected}"
        return f"{self.call.source} {self.kind} {self.expected}"

    def is_met(self, found: Behaviour, expected: Behaviour) -> bool:
        """`expected` is what its own source gives."""
        if self.kind == "raises":
            is_error = found.kind in ("raises", "refuses")
            return is_error and self.expected.rpartition(".")[2] in found.bases
        return found.kind == self.kind and expected.has_value and found.digest == expected.digest
