"""The group of all commands, and those about this installation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from bonsai_nb.core.config import Settings, load_settings
from bonsai_nb.core.job import Job
from bonsai_nb.models import catalog
from bonsai_nb.session.history import settle
from bonsai_nb.ui.commands import agent, bisecting, chores, fixing, reduction
from bonsai_nb.ui.commands.doctor import Diagnosis, findings
from bonsai_nb.ui.commands.front_end import FrontEnd
from bonsai_nb.ui.commands.grammar import Invocation, Subcommand, json_option
from bonsai_nb.ui.consent import download


@dataclass(frozen=True)
class Tour:
    port: int | None
    no_browser: bool


@dataclass(frozen=True)
class Models:
    settings: Settings
    offers: list[catalog.Offer]


@dataclass(frozen=True)
class Checkup:
    findings: list[Diagnosis]


@click.group(invoke_without_command=True)
@click.version_option(package_name="bonsai_nb")
@click.option("--port", type=click.IntRange(1, 65535), envvar="PORT", help="JupyterLab's port.")
@click.option("--no-browser", is_flag=True, help="Only print JupyterLab's address.")
def cli(port: int | None, no_browser: bool) -> Invocation:
    """Grow candidate fixes, run every one, and keep the right one.

    With no command, opens JupyterLab on a copy of the tour.
    """
    settle()
    return Invocation(lambda _: Tour(port, no_browser))


@cli.command(cls=Subcommand)
@click.option("--look", is_flag=True, help="Also try llama-server's and Ollama's usual ports.")
@click.option("--download", "wanted", metavar="MODEL", help="Fetch a Bonsai model's weights.")
@json_option
def models(front: FrontEnd, /, look: bool, wanted: str | None) -> Models:
    """List the models that can be used here."""
    if wanted:
        download(wanted)
    settings = load_settings({}, Path.cwd())
    return Models(settings, list(catalog.offers(settings, Job(), look)))


@cli.command(cls=Subcommand)
@json_option
def doctor(front: FrontEnd, /) -> Checkup:
    """Say what works here, and how to mend the rest."""
    return Checkup(list(findings()))


for _command in (
    *fixing.COMMANDS,
    bisecting.bisect,
    *agent.COMMANDS,
    *chores.COMMANDS,
    *reduction.COMMANDS,
):
    cli.add_command(_command)


def parse(words: Sequence[str], program: str) -> Invocation | None:
    """None if the words asked only for the help or the version, which is then printed."""
    found = cli.main(words, program, standalone_mode=False)
    return found if isinstance(found, Invocation) else None
