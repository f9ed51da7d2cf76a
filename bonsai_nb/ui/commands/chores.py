"""The commands that open no session: those about a project, and about what was applied to it."""

from dataclasses import dataclass
from pathlib import Path

import click

from bonsai_nb.agent import assistant
from bonsai_nb.core.errors import InputError
from bonsai_nb.session import terminal
from bonsai_nb.session.handles import state_of
from bonsai_nb.ui.commands.front_end import FrontEnd
from bonsai_nb.ui.commands.grammar import Subcommand, json_option
from bonsai_nb.ui.commands.sessions import download_option, model_option
from bonsai_nb.ui.consent import asking
from bonsai_nb.ui.progress import shown_job

_project = click.argument("path", default=".", type=click.Path(exists=True, path_type=Path))


@dataclass(frozen=True)
class Explained:
    text: str


@dataclass(frozen=True)
class Committing:
    is_done: bool
    draft: assistant.CommitDraft | None
    text: str


@dataclass(frozen=True)
class Mapped:
    files: dict[str, list[str]]
    depth: int | None


@click.command(cls=Subcommand)
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("question", nargs=-1)
@model_option
@download_option
@json_option
def explain(
    front: FrontEnd, /, file: Path, question: tuple[str, ...], model: str | None, may_download: bool
) -> Explained:
    """Say what a file does, or answer a QUESTION about it, in one request."""

    def work() -> str:
        with shown_job(f"Explaining {file.name}") as job:
            return assistant.explain(
                file, " ".join(question), {"model": model}, job, replay=front.replays
            )

    return Explained(asking(work, may_download))


@click.command(cls=Subcommand)
@_project
@click.option("--hint", default="", help="What the message should say.")
@click.option("-y", "--yes", is_flag=True, help="Commit without asking.")
@click.option("--confirm", "draft_id", metavar="DRAFT", help="Commit with an earlier draft.")
@model_option
@download_option
@json_option
def commit(
    front: FrontEnd,
    /,
    path: Path,
    hint: str,
    yes: bool,
    draft_id: str | None,
    model: str | None,
    may_download: bool,
) -> Committing:
    """Write a conventional message for what is staged, and commit once you confirm it."""
    if yes and front.replays:
        raise InputError("Run All would repeat --yes. Read the draft, then use --confirm.")

    def work() -> assistant.CommitDraft | None:
        with shown_job("Writing a commit message") as job:
            return assistant.draft_commit(path, hint, {"model": model}, job, replay=front.replays)

    if draft_id:
        return Committing(True, None, assistant.commit(path, draft_id))
    if (draft := asking(work, may_download)) is None:
        return Committing(False, None, "Nothing is staged. Choose what to commit with `git add`.")
    if front.confirm(draft, yes):
        return Committing(True, draft, assistant.commit(path, draft.id))
    how = f"{front.program} commit --confirm {draft.id}"
    return Committing(False, draft, f"Not committed. To do so: {how}")


@click.command("map", cls=Subcommand)
@_project
@click.option("--depth", type=click.IntRange(1), help="Show only this many levels of folders.")
@json_option
def map_command(front: FrontEnd, /, path: Path, depth: int | None) -> Mapped:
    """Show the files that the agent sees, with their classes and functions."""
    return Mapped(assistant.symbols(path.resolve()), depth)


@click.command(cls=Subcommand)
@_project
def init(front: FrontEnd, /, path: Path) -> str:
    """Write a starter .bonsaiignore and bonsai.toml. The agent works without them too."""
    return assistant.init(path.resolve())


@click.command(cls=Subcommand)
@_project
@click.option("--node", type=int, help="Which node. Default: where the run finished.")
@click.option("--accept-tests", is_flag=True, help="Also write its edits to the tests.")
def apply(front: FrontEnd, /, path: Path, node: int | None, accept_tests: bool) -> str | None:
    """Write the result of the latest run, chat or fix in this project."""
    if not (session := front.latest):
        return terminal.apply(path, node, accept_tests)
    best = terminal.best_of(state_of(session), state_of(session).agent.latest)
    branch = terminal.chosen(state_of(session).judge, node, accept_tests, best)
    if accept_tests:
        session[branch.id].accept_tests()
    session[branch.id].apply()
    return None


@click.command(cls=Subcommand)
@_project
def undo(front: FrontEnd, /, path: Path) -> str | None:
    """Take back the latest apply in this project."""
    if not front.latest:
        return terminal.undo(path)
    front.latest.undo()
    return None


@click.command(cls=Subcommand)
@_project
def redo(front: FrontEnd, /, path: Path) -> str | None:
    """Apply again what was last undone in this project."""
    if not front.latest:
        return terminal.redo(path)
    front.latest.redo()
    return None


COMMANDS = (explain, commit, map_command, init, apply, undo, redo)
