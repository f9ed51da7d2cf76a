"""What the commands that open a session share."""

import os
import re
import time
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from bonsai_nb.core.errors import InputError
from bonsai_nb.core.inputs import read_text
from bonsai_nb.core.record import records_of
from bonsai_nb.repository.repo import repo
from bonsai_nb.session.handles import Session, caller_of
from bonsai_nb.session.kernel import kernel_shell
from bonsai_nb.ui.commands.front_end import FrontEnd
from bonsai_nb.ui.commands.grammar import json_option, with_options

model_option = click.option(
    "--model", help="search, bonsai-4b, PATH.gguf or PROVIDER:ID. The `models` command lists them."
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
    click.option("--rows", is_flag=True, default=None, help="Show the model a few rows of data."),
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
)


def open_session(front: FrontEnd, options: dict[str, Any]) -> Session | None:
    session = _open(front, options)
    return None if session is None else Session(replace(caller_of(session), front="command"))


def _open(front: FrontEnd, options: dict[str, Any]) -> Session | None:
    path, check, command = (options.pop(key) for key in ("path", "check", "command"))
    issue, error = options.pop("issue"), options.pop("error")
    if check and command:
        raise InputError("Give either --check or a command, not both.")
    given = check or command or None
    arguments = {key: value for key, value in options.items() if value not in (None, ())}
    texts = [_text_of(word) for word in (issue, error) if word is not None]
    if front.cells and path is None and not texts:
        return front.cells.open(given, arguments)
    source = repo(path or ".", arguments.pop("update", False))
    if not kernel_shell():
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        arguments = {"name": name, "records": records_of(source.path)} | arguments
    if issue and error is None and os.path.isfile(issue):  # whose attachments lie beside it
        return source.session(Path(issue), given, **arguments)
    return source.session("\n\n".join(texts) if texts else None, given, **arguments)


def _text_of(word: str) -> str:
    if os.path.isfile(word):
        return read_text(Path(word))
    if re.fullmatch(r"[\w./\\-]+\.(md|txt|log)", word):
        raise InputError(f"There is no file {word}.")
    return word
