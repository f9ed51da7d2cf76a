"""What a command needs of the terminal or the notebook that it is typed in."""

from collections.abc import Callable
from typing import Any, Protocol

from bonsai_nb.agent import assistant
from bonsai_nb.core.errors import ModelError
from bonsai_nb.core.ipynb import CodeCell
from bonsai_nb.core.job import Job
from bonsai_nb.reducer.result import Reduction
from bonsai_nb.session.handles import Node, Run, Session
from bonsai_nb.session.source import CheckLike


class CodeSource(Protocol):
    """A notebook's cells, which stand in for a path."""

    @property
    def body(self) -> str | None:
        """The rest of the cell, under `%%bonsai`."""

    def open(self, check: CheckLike, arguments: dict[str, Any]) -> Session | None: ...

    def up_to_the_failure(self, raises: bool) -> tuple[list[CodeCell], dict[str, Any]]: ...

    def last_error(self, rows: bool) -> str:
        """The cell that raised last and the state there, unless it has been corrected."""


class FrontEnd(Protocol):
    program: str  # as the user types it
    replays: bool  # Run All may repeat the command
    cells: CodeSource | None
    latest: Session | None  # what `apply`, `undo` and `redo` act on, in place of a journal

    def keep(self, session: Session, node: Node | None, apply: bool) -> None:
        """Offers a command's result to a later `apply`, or applies it now."""

    def put_questions(self, session: Session) -> None:
        """Asks the user which branch is right, if there is a user and it is in doubt."""

    def require_model(self, model: str | None, path: str | None) -> None:
        """Fails before the tests are run, unless a model can still be chosen after that."""

    def drive(
        self, session: Session, start: Callable[[], list[Run]]
    ) -> tuple[list[Run], ModelError | None]:
        """Takes the agent's runs as far as they can go here. Gives the error that cut them short."""

    def chat(self, session: Session, interactive: bool, may_download: bool) -> None: ...

    def confirm(self, draft: assistant.CommitDraft, yes: bool) -> bool:
        """Shows a commit message, and says whether to commit."""

    def stdin(self) -> bytes:
        """What a command that is reduced is to read."""

    def reduce(self, make: Callable[[Job], Any]) -> Reduction:
        """Makes a reducer and runs it, showing its progress."""
