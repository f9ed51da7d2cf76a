"""What the commands that open a session share: their options, and how they show nodes."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from bonsai_nb.core.errors import InputError
from bonsai_nb.core.inputs import read_text
from bonsai_nb.session import terminal
from bonsai_nb.session.node import Node
from bonsai_nb.session.reports import summary
from bonsai_nb.session.session import Session
from bonsai_nb.ui.cli_parts import json_option
from bonsai_nb.ui.progress import printable

T = TypeVar("T")


def with_options(*options: Any) -> Callable[[Callable[..., T]], Callable[..., T]]:
    def add(command: Callable[..., T]) -> Callable[..., T]:
        for option in reversed(options):
            command = option(command)
        return command

    return add


model_option = click.option(
    "--model", help="search, bonsai-4b, PATH.gguf, ollama:ID, openai:ID or pi:PROVIDER:ID."
)
download_option = click.option(
    "--download", "may_download", is_flag=True, help="Fetch the model if it is missing."
)
session_options = with_options(
    click.option(
        "--issue", metavar="FILE|URL|N", help="The issue: a file, a GitHub URL or a number."
    ),
    click.option("--error", metavar="TEXT|FILE", help="A stack trace or log, as the issue."),
    click.option("--test", type=click.Path(path_type=Path), help="Your reproduction test."),
    model_option,
    click.option("--check", help="Python assertions, in place of a command."),
    click.option("--setup", help='The command that installs dependencies; "" for none.'),
    click.option("--build", help='The command that builds; "" for none.'),
    click.option("--update", is_flag=True, default=None, help="Fetch a URL's newest commit."),
    click.option("--name", help="Keep the session under this name, and replay it next time."),
    click.option("--timeout", type=float, help="Seconds that one run may take."),
    click.option("--network", is_flag=True, default=None, help="Let the check use the network."),
    click.option("--read", multiple=True, help="Let the check read this path."),
    click.option("--write", multiple=True, help="Let the check write to this path."),
    click.option("--env", multiple=True, help="Give the check this variable."),
    click.option("--trust", is_flag=True, help="Agree to run the repository's code."),
    download_option,
    json_option,
    click.pass_context,
)


def open_session(ctx: click.Context, options: dict[str, Any]) -> Session | None:
    path, check, issue, error = (options.pop(key) for key in ("path", "check", "issue", "error"))
    if check and ctx.meta["command"]:
        raise InputError("Give either --check or a command, not both.")
    given = check or ctx.meta["command"] or None
    arguments = {key: value for key, value in options.items() if value not in (None, ())}
    texts = [_text_of(word) for word in (issue, error) if word is not None]
    if ctx.obj and path is None and not texts:
        return ctx.obj.open(given, arguments)  # type: ignore[no-any-return]
    return terminal.open_session(
        path or ".", "\n\n".join(texts) if texts else None, given, arguments
    )


def _text_of(word: str) -> str:
    if os.path.isfile(word):
        return read_text(Path(word))
    if re.fullmatch(r"[\w./\\-]+\.(md|txt|log)", word):
        raise InputError(f"There is no file {word}.")
    return word


def shown_verdict(node: Node) -> str:
    """A root that passes is no fix."""
    return "UNCHECKED" if node.verdict == "PASS" and not node.parent else node.verdict


def node_rows(session: Session) -> list[dict[str, Any]]:
    return [summary(node) | {"verdict": shown_verdict(node)} for node in session.nodes]


def print_diff(diff: str, err: bool = False) -> None:
    for line in printable(diff).splitlines():
        click.secho(line, fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]), err=err)
