"""The `bonsai-nb` command: the terminal as a front end."""

import contextlib
import gc
import io
import json
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from bonsai_nb.agent import assistant
from bonsai_nb.core import controls
from bonsai_nb.core.config import load_settings
from bonsai_nb.core.errors import (
    BonsaiError,
    Exit,
    ModelError,
    ReductionError,
    is_full_disk,
)
from bonsai_nb.core.job import Job
from bonsai_nb.core.text import counted
from bonsai_nb.core.walk import project_root
from bonsai_nb.models.choose import choose_model
from bonsai_nb.reducer.result import Reduction, amount
from bonsai_nb.session import terminal
from bonsai_nb.session.handles import (
    Node,
    Run,
    Session,
    branch_of,
    state_of,
    without_replay,
)
from bonsai_nb.ui.cli import interview, repl
from bonsai_nb.ui.cli.piped import read_piped
from bonsai_nb.ui.cli.presenter import present
from bonsai_nb.ui.cli.tutorials import copy_tutorials
from bonsai_nb.ui.commands import reduction
from bonsai_nb.ui.commands.front_end import CodeSource
from bonsai_nb.ui.commands.grammar import Showing
from bonsai_nb.ui.commands.program import Tour, cli, parse
from bonsai_nb.ui.consent import asking
from bonsai_nb.ui.progress import ProgressLine, printable, shown_job


@dataclass
class Terminal:
    showing: Showing
    program: str = "bonsai-nb"
    replays: bool = False
    cells: CodeSource | None = None
    latest: Session | None = None

    def keep(self, session: Session, node: Node | None, apply: bool) -> None:
        terminal.offer(state_of(session), branch_of(node) if node else None)
        if apply and node:
            without_replay(session)[node.id].apply()

    def put_questions(self, session: Session) -> None:
        if sys.stdin.isatty() and sys.stdout.isatty() and not self.showing.as_json:
            interview.put_questions(session)

    def require_model(self, model: str | None, path: str | None) -> None:
        place = Path(path or ".").expanduser().resolve()
        folder = project_root(place.parent) if place.is_file() else place
        choose_model(load_settings({"model": model}, folder))

    def drive(
        self, session: Session, start: Callable[[], list[Run]]
    ) -> tuple[list[Run], ModelError | None]:
        state_of(session).agent.announces = False  # the ending belongs on standard output
        earlier = len(session.runs)
        runs: list[Run] = []
        try:
            runs = start()
            for run in runs:
                repl.settle(run)
        except ModelError as error:
            if not session.runs:
                raise
            return runs or session.runs[earlier:] or session.runs[-1:], error
        return runs, None

    def chat(self, session: Session, interactive: bool, may_download: bool) -> None:
        state_of(session).agent.announces = False
        repl.chat(session, interactive, may_download)

    def confirm(self, draft: assistant.CommitDraft, yes: bool) -> bool:
        if self.showing.as_json:
            return yes
        click.echo(printable(f"{draft.message}\n"))
        question = f"Commit {counted(len(draft.files), 'staged file')}? [y/N] "
        return yes or repl.is_yes(repl.ask(question))

    def stdin(self) -> bytes:
        return read_piped()

    def reduce(self, make: Callable[[Job], Any]) -> Reduction:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        quiet = self.showing.quiet
        line = ProgressLine()
        steps_told = 1  # the first is the original
        rejections_told = 0

        def tell(result: Reduction) -> None:
            nonlocal steps_told, rejections_told
            for what, why in result.rejections[rejections_told:] if self.showing.verbose else ():
                line.say(f"✗ kept {what}: {why}")
            for step in result.steps[steps_told:]:
                line.say(f"✓ removed {step.text} → {amount(step)}")
            steps_told = len(result.steps)
            rejections_told = len(result.rejections)

        def work() -> Reduction:
            with contextlib.nullcontext(Job()) if quiet else shown_job("Reducing", line) as job:
                reducer = make(job)
                if not quiet:
                    line.say(f"✓ it fails with {reducer.result.failure}")
                    reducer.on_change = tell
                result: Reduction = reducer.run()
            return result

        return asking(work)  # at the end too, about files that git ignores


def main() -> None:
    gc.freeze()  # no collection, nor the exit, need go through what the imports made
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has a legacy code page
        sys.stdout.reconfigure(errors="backslashreplace")
    words = sys.argv[1:]
    try:
        code = _run(words)
    except (KeyboardInterrupt, click.Abort):
        click.echo("\nInterrupted.", err=True)
        code = Exit.INTERRUPTED
    except BrokenPipeError:  # as in `bonsai-nb map | head`. Python flushes once more at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = Exit.FELL_SHORT
    except (BonsaiError, OSError, click.ClickException) as error:  # a full disk can stop any step
        code = _report(error, words[: [*words, "--"].index("--")])
    sys.exit(int(code))


def _run(words: list[str]) -> Exit:
    if not (invocation := parse(words, Terminal.program)):
        return Exit.OK
    result = invocation.run(Terminal(invocation.showing))
    if isinstance(result, Tour):
        _open_lab(result)
    return present(result, invocation.showing)


def _report(error: Exception, words: list[str]) -> Exit:
    text = error.format_message() if isinstance(error, click.ClickException) else str(error)
    text = controls.worded(text, "command")
    command = next((cli.commands[word] for word in words if word in cli.commands), None)
    code = Exit.ERROR
    facts: dict[str, Any] = {"error": text}
    is_the_machines = isinstance(error, OSError) or is_full_disk(error)
    if command in reduction.COMMANDS and not is_the_machines:  # there, 2 means that nothing fails
        code = Exit(error.exit_code) if isinstance(error, ReductionError) else Exit.BAD_INPUT
        facts = {"verified": False, "output": None, "error": text, "exit_code": code}
    elif isinstance(error, click.ClickException):
        error.show()
        return code
    if "--json" in words:
        click.echo(json.dumps(facts))
    click.echo(f"bonsai-nb: {printable(text)}", err=True)
    return code


def _open_lab(tour: Tour) -> None:
    from jupyterlab.labapp import LabApp

    options = [f"--LabApp.default_url=/lab/tree/{copy_tutorials().as_posix()}"]
    if tour.port:
        options.append(f"--port={tour.port}")
    if tour.no_browser:
        options.append("--no-browser")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.append("--allow-root")
    LabApp.launch_instance(options)  # type: ignore[no-untyped-call]
