"""Ties each new session to where it runs: a widget and a record in a kernel, else a status line."""

from typing import Any

from bonsai_nb.reducing.result import Reduction
from bonsai_nb.session.place import kernel_shell
from bonsai_nb.session.repo import Repo
from bonsai_nb.session.session import Session
from bonsai_nb.ui.progress import ProgressLine
from bonsai_nb.ui.reducing import view_of


def register() -> None:
    Session.on_open.append(_attach)
    Repo.form, Reduction.view = _form, view_of
    if shell := kernel_shell():
        load_ipython_extension(shell)


def load_ipython_extension(shell: Any) -> None:
    """Adds `%bonsai` and `%%bonsai`. Importing the package in a notebook does that too."""
    from bonsai_nb.ui.magic import bonsai

    shell.register_magic_function(bonsai, "line_cell", "bonsai")


def _attach(session: Session) -> None:
    line = ProgressLine()
    session.say = line.say
    session.tree.listeners.append(lambda: line.follow(session.jobs))
    if kernel_shell():
        from bonsai_nb.ui.widget import TreeWidget

        session.view = TreeWidget(session)


def _form(repo: Repo) -> Any:
    from bonsai_nb.ui.repo_form import RepoForm

    return RepoForm(repo)
