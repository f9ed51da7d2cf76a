"""The agent's commands, and those that keep or take back what a run made."""

import contextlib
import json
from pathlib import Path
from typing import Any

import click

from bonsai_nb.agent import outline
from bonsai_nb.core.config import load_settings
from bonsai_nb.core.errors import InputError, ModelError
from bonsai_nb.core.project import project_root
from bonsai_nb.models.choose import choose_model
from bonsai_nb.session import chores, terminal
from bonsai_nb.session.node import Node
from bonsai_nb.session.place import clicking
from bonsai_nb.session.runs import Run
from bonsai_nb.session.session import Session
from bonsai_nb.ui import repl
from bonsai_nb.ui.cli_parts import WithCommand, asking, json_option
from bonsai_nb.ui.cli_session import (
    download_option,
    model_option,
    node_rows,
    open_session,
    print_diff,
    session_options,
    with_options,
)
from bonsai_nb.ui.progress import printable, shown_job

_project = click.argument("path", default=".", type=click.Path(exists=True, path_type=Path))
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


def _open(ctx: click.Context, options: dict[str, Any]) -> Session:
    has_none, test = options.pop("no_check"), options.pop("test")
    if has_none and (options["check"] or ctx.meta["command"] or test):
        raise InputError("Give either --no-check or a check, not both.")
    if not (ctx.obj and ctx.obj.body is not None):
        options |= {"path": options["path"] or ".", "tests": "none" if has_none else "optional"}
        options["tests"] = "required" if test else options["tests"]
    if test and options["issue"] is None and options["error"] is None:
        options["issue"] = f"The test {test.name} fails."
    if not ctx.obj:  # before the tests are run, which may take minutes
        path = Path(options["path"]).expanduser()
        folder = project_root(path.resolve().parent) if path.is_file() else path.resolve()
        choose_model(load_settings({"model": options["model"]}, folder))
    session = open_session(ctx, options)
    assert session
    if test:
        asking(lambda: session.reproduce(test))
    if not ctx.obj:
        session.agents.announces = False  # the ending belongs on standard output
    return session


@click.command(cls=WithCommand)
@click.argument("task", nargs=-1)
@click.option("-n", default=1, help="How many separate attempts to make.")
@click.option("--apply", is_flag=True, help="Write the result to the project, if it is done.")
@_agent_options
def run(
    ctx: click.Context,
    /,
    task: tuple[str, ...],
    n: int,
    apply: bool,
    interactive: bool,
    may_download: bool,
    as_json: bool,
    **options: Any,
) -> Session:
    """Let the agent work on TASK, in a copy. With no COMMAND, the project's own tests judge it.

    Exits with 0 when it is done, 1 when it stopped short, and 2 on an error.
    """
    if not "".join(task).strip() and not any(options[key] for key in ("issue", "error", "test")):
        raise InputError('Say what to do, as in: run "fix the login form"')
    if interactive and n != 1:
        raise InputError("Several attempts cannot be interactive.")
    session, text = _open(ctx, options), " ".join(task) or None
    if apply and session.project.origin:
        raise InputError("--apply needs a folder: a URL's cached clone is never changed.")

    def start() -> list[Run]:
        return [session.agent(text, interactive)] if n == 1 else session.attempts(text, n)

    runs, failure = list[Run](), None
    try:
        runs = asking(start, may_download)
        for one in () if ctx.obj else runs:
            repl.settle(one)
    except ModelError as error:
        if ctx.obj or not session.runs:
            raise
        runs, failure = runs or session.runs[-n:], error
    finished = [one for one in runs if one.ok]
    best = terminal.best_of(session, [one.transcript for one in runs])
    chosen = next((one for one in finished if one.node.branch is best and one.node.diff), None)
    if not ctx.obj:
        terminal.offer(session, chosen.node.branch if chosen else None)
    if apply and chosen:
        with contextlib.nullcontext() if ctx.obj else clicking():  # a terminal has no Run All
            chosen.apply()
    if ctx.obj:
        return session

    main = chosen or next(iter(finished), runs[-1])
    if as_json:
        facts = _facts(main) | {"applied": bool(apply and chosen), "runs": list(map(_facts, runs))}
        facts |= {"best": session.best and session.best.id, "nodes": node_rows(session)}
        click.echo(json.dumps(facts | ({"error": str(failure)} if failure else {})))
    else:
        _print_runs(runs, main, bool(apply and chosen))
    raise click.exceptions.Exit(2 if failure else 0 if finished else 1)


def _facts(run: Run) -> dict[str, Any]:
    steps = [
        {
            "tool": step.tool,
            "title": step.title,
            "result": step.result,
            "failed": step.failed,
            "node": step.node and step.node.id,
            **step.turn.called.model_dump(include={"prompt_tokens", "cached_tokens", "tokens"}),
        }
        for step in run.steps
    ]
    node = run.node
    return {
        "state": run.state,
        "summary": run.summary,
        "node": node.id,
        "verdict": node.verdict if node.parent else "UNCHECKED",
        "diff": node.diff,
        "left_out": run.session.left_out(node),
        "steps": steps,
    }


def _print_runs(runs: list[Run], main: Run, applied: bool) -> None:
    node, session = main.node, main.session
    if node.diff:
        print_diff(node.diff)
        click.echo()
    for run in runs:
        repl.print_ending(run, f"Attempt {runs.index(run) + 1}: " * (len(runs) > 1))
    if main.state == "check failed":
        click.echo("If that check is not the task, give another after `--`, or use --no-check.")
    if node.diff and not session.project.origin:
        click.echo(_what_next(node, main.ok, applied))


def _what_next(node: Node, is_done: bool, applied: bool) -> str:
    how = "bonsai-nb apply" + f" --node {node.id}" * (not is_done)
    text = f"Your files are untouched. `{how}` writes node {node.id}{'' if is_done else ' anyway'}."
    text = "`bonsai-nb undo` takes it back." if applied else text
    if left_out := node.session.left_out(node):
        accept = f"bonsai-nb apply --node {node.id} --accept-tests"
        text += f" To include its edits to {printable(', '.join(left_out))}: `{accept}`."
    return text


@click.command(cls=WithCommand)
@_agent_options
def chat(
    ctx: click.Context, /, interactive: bool, may_download: bool, as_json: bool, **options: Any
) -> Session | None:
    """Talk with the agent about a project. Nothing is written until you say /apply."""
    if as_json:
        raise InputError("A chat has no JSON form. Use `run --json`.")
    session = _open(ctx, options)
    if ctx.obj:
        session.view.show_agent(interactive)
        return session
    repl.chat(session, interactive, may_download)
    return None


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("question", nargs=-1)
@model_option
@download_option
@json_option
def explain(
    file: Path, question: tuple[str, ...], model: str | None, may_download: bool, as_json: bool
) -> None:
    """Say what a file does, or answer a QUESTION about it, in one request."""

    def work() -> str:
        with shown_job(f"Explaining {file.name}") as job:
            return chores.explain(file, " ".join(question), {"model": model}, job)

    text = asking(work, may_download)
    click.echo(json.dumps({"explanation": text}) if as_json else printable(text))


@click.command()
@_project
@click.option("--hint", default="", help="What the message should say.")
@click.option("-y", "--yes", is_flag=True, help="Commit without asking.")
@click.option("--confirm", "draft_id", metavar="DRAFT", help="Commit with an earlier draft.")
@model_option
@download_option
@json_option
@click.pass_context
def commit(
    ctx: click.Context,
    /,
    path: Path,
    hint: str,
    yes: bool,
    draft_id: str | None,
    model: str | None,
    may_download: bool,
    as_json: bool,
) -> None:
    """Write a conventional message for what is staged, and commit once you confirm it."""
    if yes and ctx.obj:
        raise InputError("Run All would repeat --yes. Read the draft, then use --confirm.")

    def work() -> chores.Draft | None:
        with shown_job("Writing a commit message") as job:
            return chores.draft_commit(path, hint, {"model": model}, job)

    draft, is_confirmed = None, bool(draft_id)
    if draft_id:
        said: str = chores.commit(path, draft_id)
    elif (draft := asking(work, may_download)) is None:
        said = "Nothing is staged. Choose what to commit with `git add`."
    else:
        if not as_json:
            click.echo(printable(f"{draft.message}\n"))
        question = f"Commit {len(draft.files)} staged file{'s' * (len(draft.files) > 1)}? [y/N] "
        is_confirmed = yes or (not (ctx.obj or as_json) and repl.is_yes(repl.ask(question)))
        how = f"{'%bonsai' if ctx.obj else 'bonsai-nb'} commit --confirm {draft.id}"
        said = chores.commit(path, draft.id) if is_confirmed else f"Not committed. To do so: {how}"
    facts = {
        "committed": is_confirmed,
        "draft": draft and draft.id,
        "message": draft and draft.message,
    }
    click.echo(json.dumps(facts) if as_json else said)
    ctx.exit(0 if is_confirmed else 1)


@click.command("map")
@_project
@click.option("--depth", type=click.IntRange(1), help="Show only this many levels of folders.")
@json_option
def map_command(path: Path, depth: int | None, as_json: bool) -> None:
    """Show the files that the agent sees, with their classes and functions."""
    found = chores.symbols(path.resolve())
    click.echo(json.dumps({"files": found}) if as_json else printable(outline.draw(found, depth)))


@click.command()
@_project
def init(path: Path) -> None:
    """Write a starter .bonsaiignore and bonsai.toml. The agent works without them too."""
    click.echo(chores.init(path.resolve()))


@click.command()
@_project
@click.option("--node", type=int, help="Which node. Default: where the run finished.")
@click.option("--accept-tests", is_flag=True, help="Also write its edits to the tests.")
@click.pass_context
def apply(ctx: click.Context, /, path: Path, node: int | None, accept_tests: bool) -> None:
    """Write the result of the latest run, chat or fix in this project."""
    if not (session := ctx.obj and ctx.obj.latest):
        return click.echo(printable(terminal.apply(path, node, accept_tests)))
    best = terminal.best_of(session, session.agents.latest)
    branch = terminal.chosen(session.judge, node, accept_tests, best)
    if accept_tests:
        session[branch.id].accept_tests()
    return session[branch.id].apply()  # type: ignore[no-any-return]


@click.command()
@_project
@click.pass_context
def undo(ctx: click.Context, /, path: Path) -> None:
    """Take back the latest apply in this project."""
    if session := ctx.obj and ctx.obj.latest:
        session.undo()
    else:
        click.echo(printable(terminal.undo(path)))


@click.command()
@_project
@click.pass_context
def redo(ctx: click.Context, /, path: Path) -> None:
    """Apply again what was last undone in this project."""
    if session := ctx.obj and ctx.obj.latest:
        session.redo()
    else:
        click.echo(printable(terminal.redo(path)))


COMMANDS = [run, chat, explain, commit, map_command, init, apply, undo, redo]
