"""What an example did, and what its test is to assert. Neither depends on the language."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from bonsai_nb.core.errors import BonsaiError

# How a step's result is turned into text: the value itself as a literal, its str, its repr, any
# of those two, or what was printed while it ran.
Form = Literal["value", "text", "repr", "either", "printed"]
Relation = Literal[
    "is", "is the file", "has the words of", "holds", "holds the lines", "has the line"
]
ANY_ERROR = "Exception"


class NoTest(BonsaiError):
    """The example cannot be made into a test that shows what was reported."""


@dataclass(frozen=True)
class Outcome:
    step: int
    printed: str = ""
    text: str | None = None  # of its value, if it is an expression
    repr: str | None = None
    is_text: bool = False
    is_plain: bool = True  # it is equal to the literal that it looks like, if it looks like one
    errors: tuple[str, ...] = ()  # the class of what it raised, and that one's bases
    message: str = ""
    causes: tuple[str, ...] = ()  # the classes of the errors that were being handled
    is_own: bool = False  # the example raised it itself
    is_slip: bool = False  # the language raised it, and no code meant to
    shown_by: str = ""  # the method of its value that raised that, such as `_repr_html_`
    imported: tuple[str, ...] = ()  # its names, if a runner would take one of them for a test
    warnings: tuple[tuple[str, str], ...] = ()  # the class and the message of each
    hangs: bool = False
    exits: bool = False  # with success, as a command-line program does


Outcomes = Mapping[int, Outcome]  # by step


@dataclass(frozen=True)
class Claim:
    steps: range  # one, unless the form is "printed"
    form: Form
    text: str  # for a "value", as code
    relation: Relation = "is"
    is_stripped: bool = False  # blanks at the ends do not count
    is_text: bool = False  # the value is text as it is


@dataclass(frozen=True)
class Refusal:
    """One of these steps is to raise an error."""

    steps: range
    error: str
    instead_of: tuple[str, str] | None = None  # the error that it gets now, and its message
    message: str = ""  # that it is to have
    is_optional: bool = False  # no error will do as well


@dataclass(frozen=True)
class Plan:
    """With nothing set, the test is that the example runs."""

    fails: bool  # as it ran just now
    expected: tuple[Claim, ...] = ()
    is_one_of: bool = False  # the report does not say which step it expects that of
    reported: tuple[Claim, ...] = ()  # where all that is known is that not all of these are right
    refusals: tuple[Refusal, ...] = ()
    warning: tuple[str, str] | None = None  # its class, and how its message begins
    seconds: float = 0  # it must end within these
    left_out: frozenset[int] = frozenset()  # steps of a session that have no part in it
    exits: bool = False  # it may end by exiting with success
    keeps_imports: bool = False  # inside the test, since one of them is what fails
    is_vague: bool = False  # the report asks for more than a test can, such as a better message

    @property
    def only_differs(self) -> bool:
        """It knows the wrong result, and not the right one."""
        return bool(self.reported) or self.is_vague
