"""The commands of the reducer: reduce, resume, verify and clean."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from bonsai_nb.core.errors import InputError
from bonsai_nb.reducer.result import Reduction, Verification
from bonsai_nb.ui.commands.front_end import FrontEnd
from bonsai_nb.ui.commands.grammar import Subcommand, WithCommand, json_option, with_options
from bonsai_nb.ui.consent import asking
from bonsai_nb.ui.progress import shown_job


def _flag(name: str, text: str) -> Any:
    return click.option(name, is_flag=True, default=None, help=text)


def _many(name: str, metavar: str, text: str) -> Any:
    return click.option(name, multiple=True, metavar=metavar, help=text)


_SHOWING = (
    json_option,
    _flag("--quiet", "Print only the result's folder."),
    _flag("--verbose", "Also say why each part stayed, and what went."),
    _flag("--no-color", "Print no colours."),
)
_RUNNING = (
    click.option(
        "--oracle", metavar="FILE", help="A Python file whose oracle(run) judges each run."
    ),
    _many("--plugin", "FILE|MODULE", "Load this plugin."),
    click.option("--plugin-oracle", metavar="NAME", help="Judge by a plugin's oracle."),
    click.option(
        "--final-runs", type=int, help="Runs that verify the result.  [default: 3 or more]"
    ),
    _flag("--no-install", "Install nothing; use the dependencies that are there."),
    _flag("--network", "Let the command use the network."),
    _many("--read", "PATH", "Let the command read this path."),
    _many("--write", "PATH", "Let the command write to this path."),
    _many("--env", "NAME", "Give the command this variable."),
    _flag("--trust", "Agree to what would otherwise be asked."),
)


@dataclass(frozen=True)
class Cleaned:
    count: int


@click.command(cls=WithCommand)
@with_options(
    click.argument("notebook", required=False),
    click.option("-o", "--output", metavar="DIR", help="A new folder.  [default: bonsai-repro]"),
    click.option("--root", metavar="DIR", help="The project's top, if it is above this folder."),
    click.option("--match", metavar="TEXT", help="Text of the failure that is meant."),
    click.option("--match-regex", metavar="PATTERN", help="The same, as a Python pattern."),
    click.option(
        "--fail-on-output", metavar="TEXT", help="This text is the failure, whatever the exit code."
    ),
    click.option("--exit-code", type=int, help="The exit code that the failure must have."),
    click.option("--archive", metavar="FILE", help="Also write a ZIP and its .sha256."),
    _flag("--dockerfile", "Add Dockerfile.bonsai."),
    _flag("--snippet", "Add bonsai-snippet.md: one block of Python to paste."),
    _flag("--github-issue", "Add bonsai-issue.md."),
    click.option(
        "--timeout", metavar="DURATION", help="For one run: 500ms, 90s, 2m.  [default: 60s]"
    ),
    click.option("--stability-runs", type=int, help="Runs of the original.  [default: 2]"),
    click.option("--max-runs", type=int, help="Candidates to try.  [default: 250]"),
    click.option(
        "--mode", type=click.Choice(["fast", "balanced", "thorough"]), help="[default: balanced]"
    ),
    _many("--keep", "GLOB", "Leave these files as they are."),
    _many("--exclude", "GLOB", "Leave these files out from the start."),
    _many("--include", "GLOB", "Take these files, though they would be left out."),
    _many(
        "--skip-reducer",
        "NAME",
        "files, manifests, dependencies, data, comments, tests, source, simplify or parts.",
    ),
    _many("--only-reducer", "NAME", "Use no others."),
    click.option("--install-command", metavar="COMMAND", help="How to install the dependencies."),
    _flag("--allow-install-scripts", "Let packages run their install scripts."),
    click.option("-j", "--jobs", type=int, help="Runs at once.  [default: one for each core]"),
    *_RUNNING,
    *_SHOWING,
)
def reduce(
    front: FrontEnd, /, notebook: str | None, command: list[str], **options: Any
) -> Reduction:
    """Shrink the project here, or a NOTEBOOK, to a small one that fails in the same way.

    Exits with 0 when the result is verified, 1 when it is not, 2 when the command does not
    fail, 3 when the failure is unstable, 4 for a secret, 6 for bad input, 130 on an interrupt.
    """
    from bonsai_nb.reducer.start import LiveCells, begin

    live = None
    if front.cells and not notebook and not command:
        notebook = "failing.ipynb"
        is_described = options["fail_on_output"] or options["oracle"] or options["plugin_oracle"]
        live = LiveCells(*front.cells.up_to_the_failure(raises=not is_described))
    if bool(notebook) == bool(command) or (notebook and not notebook.endswith(".ipynb")):
        raise InputError(
            "Put the failing command after --, as in `bonsai-nb reduce -- npm test`, or name a notebook."
        )
    stdin = front.stdin() if command else b""
    return front.reduce(
        lambda job: begin(notebook or command, Path.cwd(), dict(options), job, stdin, None, live)
    )


@click.command(cls=Subcommand)
@with_options(*_SHOWING)
def resume(front: FrontEnd, /) -> Reduction:
    """Go on with the latest unfinished reduction that was started here."""
    from bonsai_nb.reducer.reducer import Reducer

    return front.reduce(lambda job: Reducer.resume(Path.cwd().resolve(), job))


@click.command(cls=Subcommand)
@with_options(click.argument("folder"), *_RUNNING, *_SHOWING)
def verify(front: FrontEnd, /, folder: str, **options: Any) -> Verification:
    """Check a reproduction: every file, a clean installation, and the failure."""
    return asking(lambda: verify_folder(Path(folder), options))


def verify_folder(folder: Path, arguments: dict[str, Any]) -> Verification:
    from bonsai_nb.reducer.export import verify as verifying
    from bonsai_nb.reducer.options import load_options

    with shown_job("Verifying") as job:
        return verifying.verify(folder.resolve(), load_options(arguments, Path.cwd(), False), job)


@click.command(cls=Subcommand)
@click.option("--all", "everywhere", is_flag=True, help="Those of every folder, and downloads too.")
@json_option
def clean(front: FrontEnd, /, everywhere: bool) -> Cleaned:
    """Forget the unfinished reductions that were started here. Results stay."""
    from bonsai_nb.reducer.search import resuming

    return Cleaned(resuming.clean(None if everywhere else Path.cwd().resolve()))


COMMANDS = (reduce, resume, verify, clean)
