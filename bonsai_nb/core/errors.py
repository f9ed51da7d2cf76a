"""The failures that users can expect.

BonsaiError
├── InputError      bad code, check, argument, setting or file
├── EditError       a change that cannot be made safely
├── CheckError      the check cannot give a usable result
├── ModelError      a model gave no reply
├── ConflictError   the project is not as `apply` or `undo` expects it
├── RecordError     a damaged or newer record
├── ReductionError  a failure that cannot be reduced, or a result that cannot be shared
├── ConsentError    the user has to agree first
└── Cancelled
"""

import errno
from enum import IntEnum
from typing import Literal

from pydantic import ValidationError


class Exit(IntEnum):
    """What the command line ends with."""

    OK = 0
    FELL_SHORT = 1
    ERROR = 2
    INTERRUPTED = 130
    # The reducer's commands tell their errors apart.
    NOTHING_FAILS = 2
    UNSTABLE = 3
    SECRET = 4
    BAD_INPUT = 6


class BonsaiError(Exception):
    """An expected failure. `cause` can stand without the advice or the output that follows it."""

    def __init__(self, cause: str = "", details: str = ""):
        super().__init__(f"{cause} {details}" if details else cause)
        self.cause = cause

    def _render_traceback_(self) -> list[str]:
        # IPython's hook. Our frames would only bury the message.
        return [f"{type(self).__name__}: {self}"]


class InputError(BonsaiError):
    pass


class EditError(BonsaiError):
    pass


class NoMatch(EditError):
    """The text that is to be replaced is not there."""


class CheckError(BonsaiError):
    pass


class ModelError(BonsaiError):
    pass


class ConflictError(BonsaiError):
    pass


class Outdated(ConflictError):
    """Someone has changed the files since the node was judged."""


class RecordError(BonsaiError):
    pass


class ReductionError(BonsaiError):
    """`exit_code` is what the command line ends with."""

    def __init__(self, message: str, exit_code: int = Exit.FELL_SHORT):
        super().__init__(message)
        self.exit_code = exit_code


class ConsentError(BonsaiError):
    """Raised instead of blocking on a question, so that each interface can ask in its own way."""

    def __init__(self, question: str, how: str, kind: Literal["trust", "download"], subject: str):
        super().__init__(f"{question} {how}")
        self.question, self.kind, self.subject = question, kind, subject


class Cancelled(BonsaiError):
    def __init__(self) -> None:
        super().__init__("Cancelled. Finished branches are kept.")


def is_full_disk(error: BaseException | None) -> bool:
    no_room = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    while error and getattr(error, "errno", None) not in no_room:
        error = error.__context__
    return error is not None


def first_problem(error: ValidationError) -> str:
    """Names the field and the rule, never the value, which may be a secret."""
    problem = error.errors()[0]
    rule = problem["msg"].removeprefix("Value error, ")
    return f"{'.'.join(map(str, problem['loc']))}: {rule}".lstrip(": ")
