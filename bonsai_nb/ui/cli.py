"""The `bonsai-nb` command. The `%bonsai` magic runs the same commands."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from bonsai_nb.core.config import load_settings, remember_trust
from bonsai_nb.core.errors import BonsaiError, ConsentError, InputError
from bonsai_nb.core.job import Job
from bonsai_nb.models import catalog
from bonsai_nb.session import terminal
from bonsai_nb.session.node import Node
from bonsai_nb.session.session import Session
from bonsai_nb.ui import doctor as checkup
from bonsai_nb.ui.progress import download, printable

T = TypeVar("T")
_COLOURS = {"PASS": "green", "PARTIAL": "yellow", "FAIL": "red"}
_json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


class _WithCommand(click.Command):
    """Everything after `--` is the check's command, and never a path or an option of ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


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

    package, tour = Path(__file__).parent.parent, Path("bonsai-tour.ipynb")
    if not tour.exists():
        shipped = (package / "tour.ipynb", package.parent / "notebooks" / "tour.ipynb")
        shutil.copyfile(next(filter(Path.exists, shipped)), tour)
    options = [f"--port={port}"] * bool(port) + ["--no-browser"] * no_browser
    options += ["--allow-root"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    LabApp.launch_instance([*options, f"--LabApp.default_url=/lab/tree/{tour}"])  # type: ignore[no-untyped-call]


@cli.command(cls=_WithCommand)
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("-n", default=4, show_default=True, help="How many branches to grow.")
@click.option(
    "--model", help="search, bonsai-4b, PATH.gguf, ollama:ID, openai:ID or pi:PROVIDER:ID."
)
@click.option("--hint", help="What you know about the bug.")
@click.option("--check", help="Python assertions, in place of a command.")
@click.option("--apply", is_flag=True, help="Write the best PASS to the project.")
@click.option("--name", help="Keep the session under this name, and replay it next time.")
@click.option("--timeout", type=float, help="Seconds that one run may take.")
@click.option("--network", is_flag=True, default=None, help="Let the check use the network.")
@click.option("--read", multiple=True, help="Let the check read this path.")
@click.option("--write", multiple=True, help="Let the check write to this path.")
@click.option("--env", multiple=True, help="Give the check this variable.")
@click.option("--trust", is_flag=True, help="Run even where nothing can be confined.")
@click.option("--download", "may_download", is_flag=True, help="Fetch the model if it is missing.")
@_json_option
@click.pass_context
def fix(
    ctx: click.Context,
    /,
    path: Path | None,
    n: int,
    hint: str | None,
    check: str | None,
    apply: bool,
    may_download: bool,
    as_json: bool,
    **options: Any,
) -> Session | None:
    """Fix a file or a project. With no COMMAND, its own tests are the check.

    Exits with 0 when a branch is PASS, 1 when none is, and 2 on an error.
    """
    if check and ctx.meta["command"]:
        raise InputError("Give either --check or a command, not both.")
    given = check or ctx.meta["command"] or None
    arguments = {key: value for key, value in options.items() if value not in (None, ())}
    if ctx.obj and path is None:
        session = ctx.obj.open(given, arguments)
    else:
        session = terminal.open_session(path or Path(), given, arguments)
    if session is None:
        return None
    _asking(lambda: session.fix(n, hint), may_download)
    best = session.best
    if apply and best:
        best.apply()
    if ctx.obj:
        return session  # type: ignore[no-any-return]

    if as_json:
        nodes = [_node_json(node) for node in session.nodes]
        click.echo(json.dumps({"best": best and best.id, "nodes": nodes}))
    else:
        _print_tree(session, apply)
    raise click.exceptions.Exit(0 if best else 1)


def _asking(work: Callable[[], T], may_download: bool = False) -> T:
    """Asks the user where there is one; otherwise the error names the option that says yes."""
    while True:
        try:
            return work()
        except ConsentError as error:
            is_given = may_download and error.kind == "download"
            if not is_given and not (
                sys.stdin.isatty() and click.confirm(error.question, err=True)
            ):
                raise
            (download if error.kind == "download" else remember_trust)(error.subject)


def _verdict(node: Node) -> str:
    """A root that passes is no fix."""
    return "UNCHECKED" if node.verdict == "PASS" and not node.parent else node.verdict


def _node_json(node: Node) -> dict[str, object]:
    return {
        "id": node.id,
        "parent": node.parent and node.parent.id,
        "activity": node.activity,
        "verdict": _verdict(node),
        "reason": node.reason,
        "diff": node.diff,
        "duplicate_of": node.duplicate_of and node.duplicate_of.id,
        "warning": node.provenance.warning,
    }


def _print_tree(session: Session, applied: bool) -> None:
    for node in [session.root, *session.ranked]:
        verdict = click.style(f"{_verdict(node):9}", _COLOURS.get(_verdict(node)), bold=True)
        twin = f" Same as node {node.duplicate_of.id}." if node.duplicate_of else ""
        label = node.provenance.strategy or node.activity
        click.echo(f"{node.id:3} {verdict} {label}: {printable(node.reason)}{twin}")
    if best := session.best:
        click.echo(f"\nBest is node {best.id} (confinement: {session.judge.runner.sandbox}):\n")
        for line in printable(best.diff).splitlines():
            click.secho(line, fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))
        click.echo("\n`bonsai-nb undo` takes it back." if applied else "\n--apply writes it.")


@cli.command()
@click.argument("path", default=".", type=click.Path(exists=True, path_type=Path))
def undo(path: Path) -> None:
    """Take back the latest `fix --apply` in this project."""
    click.echo(terminal.undo(path))


@cli.command()
@click.option("--look", is_flag=True, help="Also try llama-server's and Ollama's usual ports.")
@click.option("--download", "wanted", metavar="MODEL", help="Fetch a Bonsai model's weights.")
@_json_option
def models(look: bool, wanted: str | None, as_json: bool) -> None:
    """List the models that can be used here."""
    if wanted:
        download(wanted)
    settings = load_settings({}, Path.cwd())
    offers = list(catalog.offers(settings, Job(), look))
    if as_json:
        click.echo(json.dumps({"chosen": settings.model, "models": [vars(o) for o in offers]}))
        return
    for offer in offers:
        notes = [offer.source, offer.note, offer.url and f"set BONSAI_BASE_URL={offer.url}"]
        notes += [f"fetch with `bonsai-nb models --download {offer.name}`"] * offer.needs_download
        mark = "*" if offer.name == settings.model else " "
        click.echo(printable(f"{mark} {offer.name or '-':14} {'; '.join(filter(None, notes))}"))
    click.echo(
        f"\n* chosen by {settings.origin('model')}. Use --model or BONSAI_MODEL for another."
    )


@cli.command()
@_json_option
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


def main() -> None:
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
