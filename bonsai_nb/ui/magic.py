"""`%bonsai` and `%%bonsai`: the command line's grammar, with cells for files."""

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import click
from IPython.core.magic import no_var_expand

from bonsai_nb.analysis.cells import needed_cells, without
from bonsai_nb.analysis.pasted import to_python
from bonsai_nb.core.errors import BonsaiError, InputError
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.session.place import cell_id, kernel_shell
from bonsai_nb.session.session import Session
from bonsai_nb.session.source import CheckLike, read_check
from bonsai_nb.ui.cli import cli

_WORD = re.compile(r"""\s*((?:[^\s'"]|'[^']*'|"(?:\\.|[^"\\])*")+)""")
_MAGIC = re.compile(r"^\s*(\w+ *= *)?%%?bonsai\b", re.MULTILINE)
# Our own calls must not run again. Variables are inherited, and their values may be secrets.
_LEFT_OUT = re.compile(r"\bbonsai(_nb)?\b|^os\.environ\[.*\] = ")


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
    try:
        result = cli.main(_words(line, cell), "%bonsai", standalone_mode=False, obj=Cells(cell))
    except click.ClickException as error:
        raise InputError(error.format_message()) from None
    if isinstance(result, Session) and result.root.branch.planted.source != "code":
        Cells.latest = result
    return None if isinstance(result, int) else result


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
        is_path = may_be_path and Path(_split(word[1])[0]).exists()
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


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"Cannot read the line: {error}.") from None


def _history() -> tuple[dict[int, str], list[int], list[int]]:
    """The cells that ran, those that raised, and those whose error was not one of ours."""
    history = kernel_shell().history_manager
    ran = dict(enumerate(history.input_hist_raw[:-1]))
    ran = {count: source for count, source in ran.items() if not _MAGIC.search(source)}
    failed = [count for count in ran if count in history.exceptions]
    ours = {kind.__name__ for kind in BonsaiError.__subclasses__()}
    return ran, failed, [n for n in failed if history.exceptions[n]["ename"] not in ours]


@dataclass
class Cells:
    """How the `fix` command gets its code in a notebook."""

    body: str | None
    latest: ClassVar[Session | None] = None  # what `apply`, `undo` and `redo` act on

    def up_to_the_failure(self) -> list[str]:
        """The cell that last raised, after the earlier ones that did not."""
        ran, failed, fixable = _history()
        if not fixable:
            raise InputError("No cell has raised in this kernel, so there is nothing to reduce.")
        return [ran[n] for n in ran if n < fixable[-1] and n not in failed] + [ran[fixable[-1]]]

    def open(self, check: CheckLike, arguments: dict[str, Any]) -> Session | None:
        history = kernel_shell().history_manager
        ran, failed, fixable = _history()
        if self.body is not None:
            source, before, raised = self.body, len(history.input_hist_raw), None
        elif fixable:
            source, before = ran[fixable[-1]], fixable[-1]
            raised = history.exceptions[before]["ename"]
        else:
            print("No cell has raised in this kernel, so there is nothing to fix.")
            return None

        earlier = {}
        for count in (count for count in ran if count < before and count not in failed):
            try:
                earlier[count] = without(to_python(ran[count]), _LEFT_OUT)
            except InputError:  # a cell in another language
                continue
        given = read_check(check)
        needed = needed_cells(to_python(source) + given.source, earlier)
        if needed:
            print("It starts from these earlier cells, run again once in a confined copy:")
            for count in needed:
                first, *more = ran[count].strip().splitlines()
                print(f"  [{count}] {first[:70]}{' …' * bool(more)}")
        setup = tuple(earlier[count] for count in needed)
        # Named without the earlier cells, which differ between a day's work and a Run All.
        name = (
            arguments.pop("name", None)
            or f"cell-{fingerprint(source, given.digest, cell_id())[:8]}"
        )
        session = Session(source, replace(given, setup=setup), name, **arguments)
        session.view.origin = source
        result = session.root.result
        if raised and result and not given and raised not in "".join(result.messages.values()):
            found = result.signature or "no error"
            raise InputError(
                f"The cell raised {raised}, but run again from its earlier cells it gives {found}. "
                "It depends on something that the notebook's history does not show."
            )
        return session
