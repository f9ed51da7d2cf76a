"""`fix`, `locate` and `reproduce`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from bonsai_nb.core.cells import NotebookCells
from bonsai_nb.core.errors import InputError
from bonsai_nb.judge import answers
from bonsai_nb.session import answering, cell_files, questions
from bonsai_nb.session.handles import Node, Session, branch_of, caller_of, state_of
from bonsai_nb.session.issue_work import RankedFile
from bonsai_nb.ui.commands.front_end import FrontEnd
from bonsai_nb.ui.commands.grammar import WithCommand, with_options
from bonsai_nb.ui.commands.sessions import open_session, session_options
from bonsai_nb.ui.consent import asking

_path_and_options = with_options(click.argument("path", required=False), session_options)
_expected = click.option("--expected", metavar="TEXT", help="What the issue's example should give.")


@dataclass(frozen=True)
class Fixed:
    session: Session
    applied: bool
    written: Path | None = None  # a copy of the notebook, with the top-ranked change
    is_held: bool = False  # `--apply` wrote nothing, as it takes an answer


@dataclass(frozen=True)
class Located:
    files: list[RankedFile]


@dataclass(frozen=True)
class Reproduced:
    node: Node


@click.command(cls=WithCommand)
@click.option("-n", default=4, show_default=True, help="How many branches to grow.")
@click.option("--hint", help="What you know about the bug, or instructions for every fix.")
@click.option(
    "--patch", multiple=True, type=click.Path(path_type=Path), help="Judge this diff; ask no model."
)
@click.option("--apply", is_flag=True, help="Write the best PASS, unless a question is open.")
@click.option(
    "--answer", multiple=True, metavar="'CALL == VALUE'", help="Or 'CALL raises ERROR'. Repeatable."
)
@click.option("--save-answers", is_flag=True, help="Add the answers to the fix, as tests.")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="Write the top-ranked notebook here."
)
@_expected
@_path_and_options
def fix(
    front: FrontEnd,
    /,
    n: int,
    hint: str | None,
    patch: tuple[Path, ...],
    apply: bool,
    answer: tuple[str, ...],
    save_answers: bool,
    output: Path | None,
    expected: str | None,
    test: Path | None,
    may_download: bool,
    **options: Any,
) -> Fixed | None:
    """Fix a file, a notebook, a project or a git URL. With no COMMAND, its own tests are the check.

    Exits with 0 when a branch is PASS, 1 when none is, and 2 on an error.
    """
    if (path := options["path"]) and ": " in path and not os.path.exists(path):
        raise InputError("There is no such file or folder. To start from an error, use --error.")
    if output:
        if not str(path).endswith(".ipynb"):
            raise InputError("-o writes a notebook, so it needs one to fix.")
        cell_files.require_free(output)
    if (
        session := open_for_issue(front, options, test) if test else open_session(front, options)
    ) is None:
        return None
    if state_of(session).judge.as_recorded:  # its cell is mended
        return Fixed(session, applied=False)
    if apply and state_of(session).project.origin:
        raise InputError("--apply needs a folder: a URL's cached clone is never changed.")
    if test or expected is not None:
        asking(lambda: session.reproduce(test, expected=expected))
    asking(lambda: session.patch(*patch) if patch else session.fix(n, hint), may_download)
    caller = caller_of(session)
    for statement in answer:
        answering.give(caller, questions.as_stated(caller, statement), ())
    front.put_questions(session)
    if output and isinstance(cells := state_of(session).project.cells, NotebookCells):
        top = next(iter(session.ranked), session.root)
        cell_files.write_new(output, cells.notebook.with_sources(top.cells))
    best = session.best
    is_held = bool(apply and best and questions.in_doubt(caller.state, branch_of(best)))
    if best and save_answers and answers.in_force(caller.state.tree, caller.state.root):
        best = session.save_answers()
    front.keep(session, best, apply and not is_held)
    return Fixed(session, apply and not is_held, output, is_held)


@click.command(cls=WithCommand)
@click.option("--ask", is_flag=True, help="Let the model add search terms.")
@_path_and_options
def locate(
    front: FrontEnd,
    /,
    ask: bool,
    test: Path | None,
    may_download: bool,
    **options: Any,
) -> Located:
    """Rank the files and functions that an issue is about. Runs nothing but --test."""
    session = open_for_issue(front, options, test)
    return Located(asking(lambda: session.locate(test, ask), may_download))


@click.command(cls=WithCommand)
@_expected
@_path_and_options
def reproduce(
    front: FrontEnd, /, test: Path | None, expected: str | None, may_download: bool, **options: Any
) -> Reproduced:
    """Show an issue with a failing test. Exits with 0 when it is REPRODUCED."""
    session = open_for_issue(front, options, test)
    return Reproduced(asking(lambda: session.reproduce(test, expected=expected), may_download))


def open_for_issue(front: FrontEnd, options: dict[str, Any], test: Path | None) -> Session:
    if options["issue"] is None and options["error"] is None:
        if test is None:
            raise InputError("Give the issue with --issue or --error, or a test with --test.")
        options["issue"] = f"The test {test.name} fails."
    session = open_session(front, options)
    assert session
    return session


COMMANDS = (fix, locate, reproduce)
