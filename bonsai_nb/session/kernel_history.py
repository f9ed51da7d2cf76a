"""What IPython remembers of the cells that it ran."""

import linecache
import re
import sys
import traceback
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Self

from bonsai_nb.core.errors import BonsaiError
from bonsai_nb.core.ipynb import SavedError
from bonsai_nb.languages.cell_code import calls_us

_ALIKE = 0.7  # of their tokens, for one cell to be taken as another's correction
_TARGET = re.compile(r"^(\S[^=(\n]*?) *=(?!=)", re.MULTILINE)
_TOKEN = re.compile(r"\w+|\S")


@dataclass(frozen=True)
class KernelHistory:
    shell: Any
    cells: dict[int, str]  # by execution count, less those that hold our magic
    errors: dict[int, SavedError]
    ours: frozenset[int]  # those that raised an error of this package
    count: int  # of the running cell

    @classmethod
    def of(cls, shell: Any) -> Self:
        inputs, raised = shell.history_manager.input_hist_raw, shell.history_manager.exceptions
        cells = {
            n: text for n, text in enumerate(inputs[:-1]) if text.strip() and not calls_us(text)
        }
        errors = {
            n: SavedError(raised[n]["ename"], raised[n]["evalue"]) for n in cells if n in raised
        }
        names = {kind.__name__ for kind in BonsaiError.__subclasses__()} - _defined_in(shell)
        ours = frozenset(n for n, error in errors.items() if error.type in names)
        return cls(shell, cells, errors, ours, len(inputs) - 1)

    @property
    def last_failure(self) -> int | None:
        return max(self.errors.keys() - self.ours, default=None)

    def correction_of(self, failed: int) -> int | None:
        """A later cell that ran, and is this one again or an edit of it."""
        later = (n for n in self.cells if n > failed and n not in self.errors)
        return next((n for n in later if is_edit_of(self.cells[failed], self.cells[n])), None)

    @property
    def last_magic(self) -> int:
        """The latest cell before the running one that held our magic, or 0."""
        inputs = self.shell.history_manager.input_hist_raw[: self.count]
        return next((n for n in reversed(range(len(inputs))) if calls_us(inputs[n])), 0)


def is_edit_of(earlier: str, later: str) -> bool:
    before, after = (_TOKEN.findall(text)[:2000] for text in (earlier, later))
    # One that only does less is a look at the values: `df.columns` after `df.colums[0]`.
    is_as_long = len(after) >= 0.8 * len(before)
    has_same_target = set(_TARGET.findall(earlier)[:1]) <= set(_TARGET.findall(later))
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    return is_as_long and has_same_target and matcher.ratio() >= _ALIKE


def remember_errors(shell: Any) -> None:
    """IPython does that itself from 9.1. Colab's is older, and knows only its latest error."""
    history = shell.history_manager
    if hasattr(history, "exceptions"):
        return
    history.exceptions = {}

    def note(count: int | None, error: BaseException | None) -> None:
        if count and error is not None:
            history.exceptions[count] = {"ename": type(error).__name__, "evalue": str(error)}

    def after_cell(result: Any) -> None:
        if result:
            note(result.execution_count, result.error_before_exec or result.error_in_exec)

    frames = traceback.walk_tb(getattr(sys, "last_traceback", None))
    names = (frame.f_code.co_filename for frame, _ in frames if frame.f_globals is shell.user_ns)
    if source := "".join(linecache.getlines(next(names, ""))).strip():
        cells = enumerate(history.input_hist_parsed[:-1])
        note(max((n for n, text in cells if text.strip() == source), default=None), sys.last_value)
    after_cell(shell.last_execution_result)
    shell.events.register("post_run_cell", after_cell)


def _defined_in(shell: Any) -> set[str]:
    classes = (value for value in list(shell.user_ns.values()) if isinstance(value, type))
    return {kind.__name__ for kind in classes if not issubclass(kind, BonsaiError)}
