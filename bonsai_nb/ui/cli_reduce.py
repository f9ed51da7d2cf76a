"""The commands of the reducer: reduce, resume, verify and clean."""

import contextlib
import json
import os
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click

from bonsai_nb.core.errors import BonsaiError, InputError, ReductionError
from bonsai_nb.core.job import Job
from bonsai_nb.reducing.result import Reduction, amount
from bonsai_nb.ui import reducing
from bonsai_nb.ui.cli_parts import WithCommand, asking, json_option
from bonsai_nb.ui.piped import read_piped
from bonsai_nb.ui.progress import ProgressLine, printable, shown_job

T = TypeVar("T")
BAD_INPUT, INTERRUPTED = 6, 130


def _flag(name: str, text: str) -> Any:
    return click.option(name, is_flag=True, default=None, help=text)


def _many(name: str, metavar: str, text: str) -> Any:
    return click.option(name, multiple=True, metavar=metavar, help=text)


def _options(*options: Any) -> Callable[[T], T]:
    def decorate(command: T) -> T:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_SHOWING = (
    json_option,
    _flag("--quiet", "Print only the result's folder."),
    _flag("--verbose", "Also say why each deletion was rejected."),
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


class _Command(click.Command):
    """Exit code 2 means that the command passes, so bad input has another."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with self._exit_codes(ctx, "--json" in args[: [*args, "--"].index("--")]):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with self._exit_codes(ctx, ctx.params.get("as_json", False)):
            return super().invoke(ctx)

    @contextlib.contextmanager
    def _exit_codes(self, ctx: click.Context, as_json: bool) -> Iterator[None]:
        try:
            yield
        except (BonsaiError, click.UsageError) as error:
            if ctx.obj:
                raise
            code = error.exit_code if isinstance(error, ReductionError) else BAD_INPUT
            text = error.format_message() if isinstance(error, click.UsageError) else str(error)
            if as_json:
                click.echo(
                    json.dumps(
                        {"verified": False, "output": None, "error": text, "exit_code": code}
                    )
                )
            click.echo(f"bonsai-nb: {printable(text)}", err=True)
            ctx.exit(code)


class _ReduceCommand(_Command, WithCommand):
    pass


@click.command(cls=_ReduceCommand)
@_options(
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
        "files, manifests, dependencies, data, comments, tests, source or parts.",
    ),
    _many("--only-reducer", "NAME", "Use no others."),
    click.option("--install-command", metavar="COMMAND", help="How to install the dependencies."),
    _flag("--allow-install-scripts", "Let packages run their install scripts."),
    click.option("-j", "--jobs", type=int, help="Runs at once.  [default: one for each core]"),
    *_RUNNING,
    *_SHOWING,
    click.pass_context,
)
def reduce(ctx: click.Context, /, notebook: str | None, **options: Any) -> Any:
    """Shrink the project here, or a NOTEBOOK, to a small one that fails in the same way.

    Exits with 0 when the result is verified, 1 when it is not, 2 when the command does not
    fail, 3 when the failure is unstable, 4 for a secret, 6 for bad input, 130 on an interrupt.
    """
    from bonsai_nb.reducing.start import begin

    showing = {key: options.pop(key) for key in ("as_json", "quiet", "verbose", "no_color")}
    command, cells = ctx.meta["command"], None
    if ctx.obj and not notebook and not command:
        notebook, cells = "failing.ipynb", ctx.obj.up_to_the_failure()
    if bool(notebook) == bool(command) or (notebook and not notebook.endswith(".ipynb")):
        raise InputError(
            "Put the failing command after --, as in `bonsai-nb reduce -- npm test`, or name a notebook."
        )
    stdin = read_piped() if command and not ctx.obj else b""
    return _run(
        ctx,
        lambda job: begin(notebook or command, Path.cwd(), dict(options), job, stdin, None, cells),
        **showing,
    )


@click.command(cls=_Command)
@_options(*_SHOWING, click.pass_context)
def resume(ctx: click.Context, /, **showing: Any) -> Any:
    """Go on with the latest unfinished reduction that was started here."""
    from bonsai_nb.reducing.reducer import Reducer

    return _run(ctx, lambda job: Reducer.resume(Path.cwd().resolve(), job), **showing)


def _run(
    ctx: click.Context,
    make: Callable[[Job], Any],
    as_json: bool,
    quiet: bool,
    verbose: bool,
    no_color: bool,
) -> Any:
    if ctx.obj:
        return reducing.watch(make)
    ctx.color = False if no_color or os.environ.get("NO_COLOR") else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    line, said = ProgressLine(), [1, 0]

    def tell(result: Reduction) -> None:
        for what, why in result.rejections[said[1] :] if verbose else ():
            line.say(f"✗ kept {what}: {why}")
        for step in result.steps[said[0] :]:
            line.say(f"✓ removed {step.text} → {amount(step)}")
        said[:] = len(result.steps), len(result.rejections)

    with contextlib.nullcontext(Job()) if quiet else shown_job("Reducing", line) as job:
        reducer = asking(lambda: make(job))
        if not quiet:
            line.say(f"✓ the failure is steady: {reducer.result.failure}")
            reducer.on_change = tell
        result: Reduction = reducer.run()
    if as_json:
        click.echo(json.dumps(result.to_json()))
    elif quiet:
        click.echo(result.output or "")
    else:
        _print(result)
    for problem in result.problems:
        click.echo(f"bonsai-nb: {printable(problem)}", err=True)
    raise click.exceptions.Exit(INTERRUPTED if result.interrupted else 0 if result.verified else 1)


def _print(result: Reduction) -> None:
    click.secho(f"\n{result.state}\n", fg="green" if result.verified else "red", bold=True)
    end = "nothing was left to try" if result.exhausted else "--max-runs allows more"
    rows = {
        "Original": amount(result.steps[0]),
        "Reproduction": amount(result.steps[-1]),
        "Runs": f"{result.runs} in {result.seconds:.1f} s" + f"; {end}" * (not result.interrupted),
        "Folder": result.output,
        "Archive": result.archive,
    }
    for name, value in [*rows.items(), *(("Note", note) for note in result.notes)]:
        if value:
            click.echo(printable(f"{name:14}{value}"))


@click.command(cls=_Command)
@_options(click.argument("folder"), *_RUNNING, *_SHOWING, click.pass_context)
def verify(
    ctx: click.Context,
    /,
    folder: str,
    as_json: bool,
    quiet: bool,
    verbose: bool,
    no_color: bool,
    **options: Any,
) -> Any:
    """Check a reproduction: every file, a clean installation, and the failure."""
    found = asking(lambda: reducing.verify(folder, **options))
    if ctx.obj:
        return found
    if as_json:
        click.echo(json.dumps(vars(found) | {"verified": found.verified}))
    elif not (quiet and found.verified):
        click.secho(
            printable(repr(found)),
            fg="green" if found.verified else "red",
            color=False if no_color else None,
        )
    raise click.exceptions.Exit(0 if found.verified else 1)


@click.command(cls=_Command)
@click.option("--all", "everywhere", is_flag=True, help="Those of every folder, and downloads too.")
@json_option
def clean(everywhere: bool, as_json: bool) -> None:
    """Forget the unfinished reductions that were started here. Results stay."""
    from bonsai_nb.reducing import memory

    count = memory.clean(None if everywhere else Path.cwd().resolve())
    click.echo(
        json.dumps({"removed": count}) if as_json else f"Unfinished reductions removed: {count}."
    )


COMMANDS = (reduce, resume, verify, clean)
