"""The agent in a terminal: questions about pending steps, and the chat."""

import contextlib
import sys
from collections.abc import Callable

import click

from bonsai_nb.core import controls
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.errors import BonsaiError, InputError
from bonsai_nb.core.text import some
from bonsai_nb.models.choose import choose_model
from bonsai_nb.session import driver, opening, terminal, views
from bonsai_nb.session.driver import Order
from bonsai_nb.session.handles import (
    Run,
    Session,
    branch_of,
    caller_of,
    state_of,
    transcript_of,
    without_replay,
)
from bonsai_nb.ui.cli.presenter import print_changes, print_diff, print_ending
from bonsai_nb.ui.consent import asking
from bonsai_nb.ui.progress import printable

_HELP = """\
/diff    the changes so far        /apply   write them to the project
/undo    take back the last apply  /redo    apply it again
/more    go on after a stop        /new     forget the conversation
/quit    leave (or Ctrl+D). Ctrl+C stops the agent, and keeps its steps."""


def ask(question: str) -> str | None:
    """None at the end of the input. The question goes to standard error, like all but results."""
    try:
        if sys.stdin.isatty() and sys.stdout.isatty():
            return input(question).strip()
        click.echo(question, nl=False, err=True)
        answer = input().strip()
    except (EOFError, RuntimeError):
        answer = None
    if answer is None or not sys.stdin.isatty():
        click.echo(err=True)
    return answer


def is_yes(answer: str | None) -> bool:
    return (answer or "").lower() in ("y", "yes")


def settle(run: Run) -> None:
    """Puts each pending step to the user. With nobody to ask, the run stays waiting."""
    while step := run.pending:
        click.secho(printable(f"\nStep {step.number} wants to: {step.title}"), bold=True, err=True)
        if step.thought:
            click.secho(printable(step.thought[:600]), dim=True, err=True)
        print_diff(run.summary, err=True)
        answer = ask("Allow? [y]es, [N]o, [q]uit, or say what to do instead: ")
        if answer is None or answer.lower() in ("q", "quit"):
            return
        if is_yes(answer):
            run.approve()
        else:
            run.reject("" if answer.lower() in ("n", "no") else answer)


def chat(session: Session, interactive: bool, may_download: bool) -> None:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  # gives `input` its history and editing

    state = state_of(session)
    model = choose_model(state.settings()).name  # says so now if there is none
    click.echo(printable(f"{model}, on a copy of {state.project.folder}. /help lists commands."))
    talk = _Talk(without_replay(session), interactive, may_download)
    while True:
        try:
            line = ask("> ")
            if line is None or line in ("/quit", "/exit", "exit", "quit"):
                break
            if line:
                talk.hear(line)
        except KeyboardInterrupt:
            click.echo("\nStopped. The steps so far are kept.", err=True)
        except BonsaiError as error:
            click.secho(printable(controls.worded(str(error), "command")), fg="red", err=True)
    if not talk.last:
        return
    terminal.offer(state, terminal.best_of(state, [transcript_of(talk.last)]))
    node = talk.last.node
    if node.diff and state.history.applied(branch_of(node)).uid != branch_of(node).uid:
        click.echo(f"Node {node.id} is not applied. `bonsai-nb apply --node {node.id}` writes it.")


class _Talk:
    def __init__(self, session: Session, interactive: bool, may_download: bool):
        self.session = session
        self.state = state_of(session)
        self.interactive = interactive
        self.may_download = may_download
        self.last: Run | None = None
        self.news = ""  # set while the project has moved on and no run has started from it
        self.start = views.start(self.state)
        self.on_disk = session.root.snapshot  # as far as we know

    def hear(self, line: str) -> None:
        commands: dict[str, Callable[[], object]] = {
            "/help": lambda: click.echo(_HELP),
            "/diff": lambda: print_changes(self._run()),
            "/apply": lambda: self._run().apply(),
            "/undo": self.session.undo,
            "/redo": self.session.redo,
            "/new": self._forget,
        }
        if line == "/more":
            run = self._run()
            limit = self.state.settings().max_steps
            self._work(lambda: run.resume(transcript_of(run).requests + limit))
        elif line in commands:
            commands[line]()
            if line in ("/apply", "/undo", "/redo"):
                applied = self.state.history.applied(self.state.root)
                self.on_disk = self.state.tree.snapshot(applied)
        elif line.startswith("/") and line[1:].isalpha():
            raise InputError(f"There is no command {line}.\n{_HELP}")
        else:
            order = self._order(line)
            self._work(lambda: Run(self.session, driver.start(caller_of(self.session), order)))

    def _order(self, line: str) -> Order:
        """The agent sees what the user has edited meanwhile, unless that would drop its own work."""
        earlier = transcript_of(self.last) if self.last else None
        start = self._position
        is_in_step = start.digest == self.on_disk.digest
        edited = some(opening.edits_since(self.state, self.on_disk, as_root=is_in_step))
        if edited and is_in_step:
            start = self.start = self.state.root
            self.on_disk = self.state.tree.snapshot(start)
            self.news = f"The user has changed {edited}. Read before you edit."
        elif edited:
            warning = f"The agent will not see your changes to {edited} until you /apply its own."
            click.secho(printable(warning), fg="yellow", err=True)
        steps = sum(turn.observed is not None for turn in earlier.turns) if earlier else 0
        return Order(
            line,
            start,
            follows=earlier,
            steps=steps,
            interactive=self.interactive,
            chat=True,
            news=self.news,
        )

    @property
    def _position(self) -> Branch:
        return branch_of(self.last.node) if self.last and not self.news else self.start

    def _work(self, work: Callable[[], Run]) -> None:
        known = len(self.session.runs)
        try:
            self.last = asking(work, self.may_download)
        finally:  # a run that failed is still where the conversation stands
            for run in self.session.runs[known:]:
                self.last = run
                self.news = ""
        assert self.last
        settle(self.last)
        print_ending(self.last)

    def _run(self) -> Run:
        if self.last is None:
            raise InputError("The agent has done nothing yet.")
        return self.last

    def _forget(self) -> None:
        self.start = self._position
        self.last = None
        click.echo("The conversation is forgotten. The changes so far stay.")
