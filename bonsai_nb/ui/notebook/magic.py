"""`%bonsai` and `%%bonsai`: the command line's grammar, with cells for files."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from IPython.core.getipython import get_ipython
from IPython.core.magic import no_var_expand

from bonsai_nb.core import controls
from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import BonsaiError, InputError
from bonsai_nb.core.ipynb import CodeCell
from bonsai_nb.languages.cell_code import magics_in
from bonsai_nb.session import loading, node_values, recorded
from bonsai_nb.session.cell_sources import MAIN
from bonsai_nb.session.handles import Session
from bonsai_nb.session.kernel import cell_id, current_notebook, kernel_shell
from bonsai_nb.session.kernel_cell import open_cell
from bonsai_nb.session.kernel_history import KernelHistory
from bonsai_nb.session.source import CheckLike, read_check
from bonsai_nb.ui.commands.program import cli, parse
from bonsai_nb.ui.notebook.front import MagicFrontEnd

_WORD = re.compile(r"""\s*((?:[^\s'"]|'[^']*'|"(?:\\.|[^"\\])*")+)""")
_QUESTION = re.compile(r"(\w+ *= *)?%bonsai +(\S.*\?)")

# By the id of a cell that holds `%bonsai fix`:
_pointed_at: dict[str, tuple[str, int | None]] = {}  # the source and count of the cell to take next
_shown: dict[str, tuple[int, str]] = {}  # the count of the cell that it took, and its session
_runs: list[int] = []  # the counts of those cells' own runs


@no_var_expand
def bonsai(line: str, cell: str | None = None) -> Any:
    """Grow and run fixes for a cell.

    %bonsai fix [options] [hint]     the cell that last raised
    %%bonsai [fix] [options] [hint]  this cell's body; with no words, only opens the session
    %bonsai run [options] task       the agent, on this folder
    %bonsai --help                   the other commands
    """
    if cell is not None and not line.strip():
        return Cells(cell).open(None, {})
    words = _words(line, cell)
    try:
        invocation = parse(words, MagicFrontEnd.program)
    except click.ClickException as error:
        raise InputError(error.format_message()) from None
    if invocation is None:
        return None
    front = MagicFrontEnd(Cells(cell, recalls=words[0] == "fix"), invocation.showing)
    try:
        return front.present(invocation.run(front))
    except BonsaiError as error:
        error.args = (controls.worded(str(error), "command"),)
        raise


def point_at(magic_cell: str, source: str, count: int | None) -> None:
    """Makes the `%bonsai fix` in that cell take this one next. The toolbar's button calls it."""
    _pointed_at[magic_cell] = source, count


def _own_cell() -> str:
    return cell_id() if kernel_shell() else ""


def _remember(history: KernelHistory, count: int, session: Session) -> Session:
    if _own_cell():
        _shown[_own_cell()] = count, session.name
        _runs.append(history.count)
    return session


def keep_question_marks(lines: list[str]) -> list[str]:
    """IPython takes any line that ends in `?` for a request for help, even our hint."""
    if not any("%bonsai" in line for line in lines) or lines[0].startswith("%%"):
        return lines
    kept = list(lines)
    for number, magic in magics_in("".join(lines)).items():
        if question := _QUESTION.fullmatch(magic):
            call = f"{question[1] or ''}get_ipython().run_line_magic('bonsai', {question[2]!r})"
            kept[number] = kept[number].replace(magic, call)
    return kept


def _words(line: str, cell: str | None) -> list[str]:
    """After the options of `fix` or `run`, the rest of the line is text, exactly as it was typed."""
    name, _, rest = line.strip().partition(" ")
    if name not in cli.commands and cell is not None:
        name, rest = "fix", line
    if name not in ("fix", "run"):
        return _split(line) or ["--help"]
    options = [p for p in cli.commands[name].params if isinstance(p, click.Option)]
    takes_value = {flag for option in options if not option.is_flag for flag in option.opts}
    words = [name]
    while word := _WORD.match(rest):
        if word[1] == "--":
            return [*words, *_split(rest)]
        may_be_path = name == "fix" and cell is None and re.search(r"[./]", word[1])
        path = Path(_split(word[1])[0]) if may_be_path else None
        is_path = path and (path.suffix == ".ipynb" or path.exists())
        if not (word[1].startswith("-") or words[-1] in takes_value or is_path):
            break
        words += _split(word[1])
        rest = rest[word.end() :]
    if name == "run":  # a task in quotes may be followed by more options, as in a terminal
        return [
            *words,
            *(_split(rest) if re.match(r"""\s*(".*"|'.*')(\s+-.*)?\s*$""", rest) else [rest]),
        ]
    return [*words, "--hint", rest.strip()] if rest.strip() else words


def _recalled(
    history: KernelHistory, known: tuple[int, str] | None, arguments: dict[str, Any]
) -> Session | None:
    notebook = current_notebook()
    folder = notebook.parent if notebook else Path.cwd().resolve()
    found = kernel_shell() and recorded.for_mended_cell(history, folder, notebook, known)
    if not found:
        return None
    count, name = found
    text = f"Cell {count} runs now. This is its tree, from the record."
    if not known and (failed := history.last_failure) and not history.correction_of(failed):
        text += f" To fix cell {failed}, run that again first."
    print(text)
    settings = {key: value for key, value in arguments.items() if key in Settings.model_fields}
    return _remember(history, count, Session(loading.open_own(name, folder, notebook, settings)))


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"Cannot read the line: {error}.") from None


@dataclass
class Cells:
    """How the `fix` command gets its code in a notebook."""

    body: str | None
    recalls: bool = False  # below a cell that is mended, the tree that mended it is shown

    def up_to_the_failure(self, raises: bool) -> tuple[list[CodeCell], dict[str, Any]]:
        """The cell that last raised, after the earlier ones that did not, and the variables.

        If the failure is not that something `raises`, all the cells that ran.
        """
        history = KernelHistory.of(get_ipython())
        last = history.last_failure if raises else max(history.cells, default=None)
        if last is None:
            raise InputError("No cell has raised in this kernel, so there is nothing to reduce.")
        ran = [n for n in history.cells if n < last and n not in history.errors]
        cells = [CodeCell(n, history.cells[n], error=history.errors.get(n)) for n in [*ran, last]]
        return cells, history.shell.user_ns

    def last_error(self, rows: bool) -> str:
        history = KernelHistory.of(get_ipython())
        failed = history.last_failure
        if self.body is not None or failed is None or history.correction_of(failed):
            return ""
        caller = open_cell(history, failed, history.cells[failed], read_check(None), {"rows": rows})
        with caller.job("Reading the last error") as job:
            account = node_values.account(caller.state, caller.state.root, job)
        return account and f"The last error in the notebook, where {MAIN} is the cell:\n{account}"

    def open(self, check: CheckLike, arguments: dict[str, Any]) -> Session | None:
        history, given = KernelHistory.of(get_ipython()), read_check(check)
        if self.body is not None:
            return Session(open_cell(history, history.count, self.body, given, arguments))
        if pointed := _pointed_at.pop(_own_cell(), None):
            source, count = pointed
            runs = [n for n, text in history.cells.items() if text.strip() == source.strip()]
            number = count if count in runs else max(runs, default=history.count)
            session = Session(open_cell(history, number, source, given, arguments))
            return _remember(history, number, session)

        # Run again, it stays with its cell, unless another has raised since the last fix.
        failed = history.last_failure
        known = _shown.get(_own_cell()) if (failed or 0) < max(_runs, default=0) else None
        if self.recalls and (recalled := _recalled(history, known, arguments)):
            return recalled
        if known and known[0] in history.errors:
            failed = known[0]
        if failed is None:
            print("No cell has raised in this kernel, so there is nothing to fix.")
            return None
        if later := history.correction_of(failed):
            print(
                f"Cell {failed} has been corrected, in cell {later}, so there is nothing to fix. "
                "If it has not, run it again first."
            )
            return None
        session = Session(open_cell(history, failed, history.cells[failed], given, arguments))
        result = session.root.result
        if result and not result.failing and not given:
            print(f"Cell {failed} runs now, on what the kernel holds, so there is nothing to fix.")
            return None
        return _remember(history, failed, session)
