"""The notebook as a front end: what the magic's commands do there, and what they show."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from bonsai_nb.agent import assistant
from bonsai_nb.core.errors import ModelError
from bonsai_nb.core.job import Job
from bonsai_nb.reducer.result import Reduction, Verification
from bonsai_nb.session.handles import Bisection, Node, Run, Session, caller_of, state_of
from bonsai_nb.session.kernel import kernel_shell
from bonsai_nb.ui.cli import presenter
from bonsai_nb.ui.commands.agent import Worked
from bonsai_nb.ui.commands.fixing import Fixed, Reproduced
from bonsai_nb.ui.commands.front_end import CodeSource
from bonsai_nb.ui.commands.grammar import Showing
from bonsai_nb.ui.notebook.watching import watch
from bonsai_nb.ui.progress import printable

_latest: list[Session] = []  # the last on a project that a command in this kernel gave


class MagicFrontEnd:
    program = "%bonsai"
    replays = True

    def __init__(self, cells: CodeSource, showing: Showing):
        self.cells: CodeSource | None = cells
        self.showing = showing
        self.latest = next(iter(_latest), None)

    def present(self, result: object) -> object:
        """The cell's value. What has no widget is printed as in a terminal."""
        match result:
            case Fixed(session) if not kernel_shell():  # IPython in a terminal
                presenter.present(result, self.showing)
            case Fixed(session, is_held=True):
                presenter.print_question(session, self.program, is_held=True)
            case Fixed(session) | Worked(session) | (Session() as session):
                pass
            case Bisection():
                session = result.session
            case Reproduced(node):
                session = node.session
            case Reduction() | Verification():
                return result
            case _:
                presenter.present(result, self.showing)
                return None
        if state_of(session).root.planted.source != "code":
            _latest[:] = [session]
        return Session(replace(caller_of(session), front="python"))

    def keep(self, session: Session, node: Node | None, apply: bool) -> None:
        if apply and node:
            node.apply()

    def put_questions(self, session: Session) -> None:
        """The widget does."""

    def require_model(self, model: str | None, path: str | None) -> None:
        """The widget can choose one."""

    def drive(
        self, session: Session, start: Callable[[], list[Run]]
    ) -> tuple[list[Run], ModelError | None]:
        return start(), None  # a pending step waits in the widget

    def chat(self, session: Session, interactive: bool, may_download: bool) -> None:
        state_of(session).widget.show_agent(interactive)

    def confirm(self, draft: assistant.CommitDraft, yes: bool) -> bool:
        if not self.showing.as_json:
            print(printable(f"{draft.message}\n"))
        return False

    def stdin(self) -> bytes:
        return b""

    def reduce(self, make: Callable[[Job], Any]) -> Reduction:
        return watch(make)
