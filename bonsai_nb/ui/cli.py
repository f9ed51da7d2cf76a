"""The `bonsai-nb` command. The `%bonsai` magic runs the same commands."""

import contextlib
import io
import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from bonsai_nb.core.config import load_settings
from bonsai_nb.core.errors import BonsaiError, InputError
from bonsai_nb.core.job import Job
from bonsai_nb.models import advice, catalog
from bonsai_nb.session import terminal
from bonsai_nb.session.place import clicking
from bonsai_nb.session.reports import summary
from bonsai_nb.session.session import Session
from bonsai_nb.ui import cli_agent, cli_reduce
from bonsai_nb.ui import doctor as checkup
from bonsai_nb.ui.cli_parts import WithCommand, asking, json_option
from bonsai_nb.ui.cli_session import (
    node_rows,
    open_session,
    print_diff,
    session_options,
    shown_verdict,
    with_options,
)
from bonsai_nb.ui.progress import download, printable
from bonsai_nb.ui.tutorials import copy_tutorials

_path_and_options = with_options(click.argument("path", required=False), session_options)
_COLOURS = {"PASS": "green", "PARTIAL": "yellow", "FAIL": "red"}


@click.group(invoke_without_command=True)
@click.version_option(package_name="bonsai_nb")
@click.option("--port", type=click.IntRange(1, 65535), envvar="PORT", help="JupyterLab's port.")
@click.option("--no-browser", is_flag=True, help="Only print JupyterLab's address.")
@click.pass_context
def cli(ctx: click.Context, port: int | None, no_browser: bool) -> None:
    """Grow candidate fixes, run every one, and keep the right one.

    With no command, opens JupyterLab on a copy of the tour.
    """
    if ctx.invoked_subcommand or ctx.obj:
        return
    from jupyterlab.labapp import LabApp

    tour = copy_tutorials().as_posix()
    options = [f"--port={port}"] * bool(port) + ["--no-browser"] * no_browser
    options += ["--allow-root"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    LabApp.launch_instance([*options, f"--LabApp.default_url=/lab/tree/{tour}"])  # type: ignore[no-untyped-call]


@cli.command(cls=WithCommand)
@click.option("-n", default=4, show_default=True, help="How many branches to grow.")
@click.option("--hint", help="What you know about the bug, or instructions for every fix.")
@click.option(
    "--patch", multiple=True, type=click.Path(path_type=Path), help="Judge this diff; ask no model."
)
@click.option("--apply", is_flag=True, help="Write the best PASS to the project.")
@_path_and_options
def fix(
    ctx: click.Context,
    /,
    n: int,
    hint: str | None,
    patch: tuple[Path, ...],
    apply: bool,
    test: Path | None,
    may_download: bool,
    as_json: bool,
    **options: Any,
) -> Session | None:
    """Fix a file, a project or a git URL. With no COMMAND, its own tests are the check.

    Exits with 0 when a branch is PASS, 1 when none is, and 2 on an error.
    """
    if (session := _for_issue(ctx, options, test) if test else open_session(ctx, options)) is None:
        return None
    if apply and session.project.origin:
        raise InputError("--apply needs a folder: a URL's cached clone is never changed.")
    if test:
        asking(lambda: session.reproduce(test))
    asking(lambda: session.patch(*patch) if patch else session.fix(n, hint), may_download)
    best = session.best
    if not ctx.obj:
        terminal.offer(session, best.branch if best else None)
    if apply and best:
        with contextlib.nullcontext() if ctx.obj else clicking():  # a terminal has no Run All
            best.apply()
    if ctx.obj:
        return session

    if as_json:
        click.echo(json.dumps({"best": best and best.id, "nodes": node_rows(session)}))
    else:
        _print_tree(session, apply)
    raise click.exceptions.Exit(0 if best else 1)


@cli.command(cls=WithCommand)
@click.option("--ask", is_flag=True, help="Let the model add search terms.")
@_path_and_options
def locate(
    ctx: click.Context,
    /,
    ask: bool,
    test: Path | None,
    may_download: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Rank the files and functions that an issue is about. Runs nothing but --test."""
    session = _for_issue(ctx, options, test)
    places = asking(lambda: session.locate(test, ask), may_download)
    if as_json:
        click.echo(json.dumps({"files": [place._asdict() for place in places]}))
    for rank, (path, functions) in enumerate(() if as_json else places, 1):
        click.echo(printable(f"{rank:2}. {path}  {', '.join(functions[:3])}"))


@cli.command(cls=WithCommand)
@_path_and_options
def reproduce(
    ctx: click.Context, /, test: Path | None, may_download: bool, as_json: bool, **options: Any
) -> Session:
    """Show an issue with a failing test. Exits with 0 when it is REPRODUCED."""
    session = _for_issue(ctx, options, test)
    node = asking(lambda: session.reproduce(test), may_download)
    if ctx.obj:
        return session
    if node.result:
        node.report()
    facts = summary(node)
    if as_json:
        click.echo(json.dumps(facts))
    else:
        click.echo(printable(f"{node.diff}\n{node.verdict}: {node.reason}").lstrip())
        click.echo(f"Reports: {facts['reports']}\n" * bool(facts["reports"]), nl=False)
    raise click.exceptions.Exit(0 if node.verdict == "REPRODUCED" else 1)


def _for_issue(ctx: click.Context, options: dict[str, Any], test: Path | None) -> Session:
    if options["issue"] is None and options["error"] is None:
        if test is None:
            raise InputError("Give the issue with --issue or --error, or a test with --test.")
        options["issue"] = f"The test {test.name} fails."
    session = open_session(ctx, options)
    assert session
    return session


def _print_tree(session: Session, applied: bool) -> None:
    for node in [
        *(n for n in session.nodes if n.activity in ("root", "reproduce")),
        *session.ranked,
    ]:
        verdict = click.style(
            f"{shown_verdict(node):9}", _COLOURS.get(shown_verdict(node)), bold=True
        )
        twin = f" Same as node {node.duplicate_of.id}." if node.duplicate_of else ""
        label = node.provenance.strategy or node.activity
        click.echo(f"{node.id:3} {verdict} {label}: {printable(node.reason)}{twin}")
    if best := session.best:
        click.echo(f"\nBest is node {best.id} (confinement: {session.judge.runner.sandbox}):\n")
        print_diff(best.diff)
        if reports := summary(best)["reports"]:
            click.echo(f"\nReports: {reports}")
        if not session.project.origin:
            click.echo(
                "\n`bonsai-nb undo` takes it back." if applied else "\n`bonsai-nb apply` writes it."
            )


@cli.command()
@click.option("--look", is_flag=True, help="Also try llama-server's and Ollama's usual ports.")
@click.option("--download", "wanted", metavar="MODEL", help="Fetch a Bonsai model's weights.")
@json_option
def models(look: bool, wanted: str | None, as_json: bool) -> None:
    """List the models that can be used here."""
    if wanted:
        download(wanted)
    settings = load_settings({}, Path.cwd())
    offers = list(catalog.offers(settings, Job(), look))
    if as_json:
        facts = {"chosen": settings.model, "models": [vars(offer) for offer in offers]}
        click.echo(json.dumps(facts | {"sizes": advice.sizes(settings)}))
        return
    for offer in offers:
        notes = [offer.source, offer.note, offer.url and f"set BONSAI_BASE_URL={offer.url}"]
        notes += [f"fetch with `bonsai-nb models --download {offer.name}`"] * offer.needs_download
        mark = "*" if offer.name == settings.model else " "
        click.echo(printable(f"{mark} {offer.name or '-':14} {'; '.join(filter(None, notes))}"))
    click.echo(
        f"\n* chosen by {settings.origin('model')}. Use --model or BONSAI_MODEL for another."
    )
    click.echo(f"\n{advice.guide(settings)}")


@cli.command()
@json_option
@click.pass_context
def doctor(ctx: click.Context, as_json: bool) -> None:
    """Say what works here, and how to mend the rest."""
    findings = list(checkup.findings())
    is_well = all(finding.state != "broken" for finding in findings)
    if as_json:
        click.echo(json.dumps({"ok": is_well, "checks": [f._asdict() for f in findings]}))
    for name, state, text in () if as_json else findings:
        colour = {"ok": "green", "note": "yellow", "broken": "red"}[state]
        click.echo(f"{click.style(f'{state:7}', colour)}{name:13}{printable(text)}")
    ctx.exit(0 if is_well else 1)


for _command in [*cli_agent.COMMANDS, *cli_reduce.COMMANDS]:
    cli.add_command(_command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has a legacy code page
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(cli.main(prog_name="bonsai-nb", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except click.Abort:
        click.echo("Interrupted.", err=True)
        sys.exit(130)
    except BonsaiError as error:
        if "--json" in sys.argv[: ([*sys.argv, "--"]).index("--")]:
            click.echo(json.dumps({"error": str(error)}))
        click.echo(f"bonsai-nb: {printable(str(error))}", err=True)
        sys.exit(2)
