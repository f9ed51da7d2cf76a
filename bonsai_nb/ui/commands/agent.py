"""`run` and `chat`."""

import re
from dataclasses import dataclass
from typing import Any

import click

from bonsai_nb.core.errors import (
    InputError,
    ModelError,
)
from bonsai_nb.session import terminal
from bonsai_nb.session.handles import (
    Run,
    Session,
    branch_of,
    state_of,
    transcript_of,
)
from bonsai_nb.ui.commands.front_end import FrontEnd
from bonsai_nb.ui.commands.grammar import (
    Invocation,
    WithCommand,
    with_options,
)
from bonsai_nb.ui.commands.sessions import (
    open_session,
    session_options,
)
from bonsai_nb.ui.consent import asking

_ABOUT_AN_ERROR = re.compile(r"error|exception|traceback|fail|crash|rais|wrong|last cell", re.I)

_agent_options = with_options(
    click.option("-C", "--path", help="The project: a folder, a file or a git URL. Default: here."),
    click.option("-i", "--interactive", is_flag=True, help="Ask before each diff and command."),
    click.option("--max-steps", type=int, help="Requests to the model for one task. Default: 20."),
    click.option("--no-check", is_flag=True, help="Run no tests: take the model's word for done."),
    click.option("--web", is_flag=True, default=None, help="Offer web search, through Tavily."),
    click.option(
        "--allow", multiple=True, metavar="TOOL", help="Approve a web or MCP tool's calls."
    ),
    click.option("--docker", metavar="IMAGE", help="Run shell commands in this image."),
    session_options,
)


class _WithoutJson(WithCommand):
    def invoke(self, ctx: click.Context) -> Invocation:
        if ctx.params["as_json"]:
            raise InputError("A chat has no JSON form. Use `run --json`.")
        return super().invoke(ctx)


@dataclass(frozen=True)
class Worked:
    session: Session
    runs: list[Run]
    main: Run  # the one whose changes are shown
    applied: bool
    failure: ModelError | None


def _open(front: FrontEnd, options: dict[str, Any]) -> Session:
    has_none = options.pop("no_check")
    test = options.pop("test")
    if has_none and (options["check"] or options["command"] or test):
        raise InputError("Give either --no-check or a check, not both.")
    if not (front.cells and front.cells.body is not None):
        options |= {"path": options["path"] or ".", "tests": "none" if has_none else "optional"}
        options["tests"] = "required" if test else options["tests"]
    if test and options["issue"] is None and options["error"] is None:
        options["issue"] = f"The test {test.name} fails."
    front.require_model(options["model"], options["path"])
    session = open_session(front, options)
    assert session
    if test:
        asking(lambda: session.reproduce(test))
    return session


@click.command(cls=WithCommand)
@click.argument("task", nargs=-1)
@click.option("-n", default=1, help="How many separate attempts to make.")
@click.option("--apply", is_flag=True, help="Write the result to the project, if it is done.")
@_agent_options
def run(
    front: FrontEnd,
    /,
    task: tuple[str, ...],
    n: int,
    apply: bool,
    interactive: bool,
    may_download: bool,
    **options: Any,
) -> Worked:
    """Let the agent work on TASK, in a copy. With no COMMAND, the project's own tests judge it.

    Exits with 0 when it is done, 1 when it stopped short, and 2 on an error.
    """
    if not "".join(task).strip() and not any(options[key] for key in ("issue", "error", "test")):
        raise InputError('Say what to do, as in: run "fix the login form"')
    if interactive and n != 1:
        raise InputError("Several attempts cannot be interactive.")
    session = _open(front, options)
    text = " ".join(task) or None
    if text and front.cells and _ABOUT_AN_ERROR.search(text):
        error = front.cells.last_error(state_of(session).settings().rows)
        text = f"{text}\n\n{error}".strip()
    if apply and state_of(session).project.origin:
        raise InputError("--apply needs a folder: a URL's cached clone is never changed.")

    def start() -> list[Run]:
        return [session.agent(text, interactive)] if n == 1 else session.attempts(text, n)

    runs, failure = front.drive(session, lambda: asking(start, may_download))
    finished = [one for one in runs if one.ok]
    best = terminal.best_of(state_of(session), [transcript_of(one) for one in runs])
    chosen = next((one for one in finished if branch_of(one.node) is best and one.node.diff), None)
    front.keep(session, chosen.node if chosen else None, apply)
    main = chosen or next(iter(finished), runs[-1])
    return Worked(session, runs, main, applied=bool(apply and chosen), failure=failure)


@click.command(cls=_WithoutJson)
@_agent_options
def chat(front: FrontEnd, /, interactive: bool, may_download: bool, **options: Any) -> Session:
    """Talk with the agent about a project. Nothing is written until you say /apply."""
    session = _open(front, options)
    front.chat(session, interactive, may_download)
    return session


COMMANDS = (run, chat)
