"""Ties each new session to where it runs: a widget and a record in a kernel, else a status line."""

from typing import Any

from bonsai_nb.reducer.result import Reduction
from bonsai_nb.repository.repo import Repo
from bonsai_nb.session import opening
from bonsai_nb.session.kernel import kernel_shell
from bonsai_nb.session.kernel_history import remember_errors
from bonsai_nb.session.state import Caller
from bonsai_nb.ui.notebook.watching import view_of
from bonsai_nb.ui.progress import ProgressLine


def register() -> None:
    opening.on_open.append(_attach)
    Repo.form = _form
    Reduction.view = view_of
    if shell := kernel_shell():
        load_ipython_extension(shell)


def load_ipython_extension(shell: Any) -> None:
    """Adds `%bonsai` and `%%bonsai`. Importing the package in a notebook does that too."""
    from bonsai_nb.ui.notebook.magic import bonsai, keep_question_marks

    remember_errors(shell)
    shell.register_magic_function(bonsai, "line_cell", "bonsai")
    if keep_question_marks not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.append(keep_question_marks)


def _attach(caller: Caller) -> None:
    state = caller.state
    line = ProgressLine()
    state.print = line.say
    state.tree.listeners.append(lambda: line.follow(state.jobs))
    if kernel_shell():
        from bonsai_nb.ui.notebook.widget import TreeWidget

        state.widget = TreeWidget(state, has_cell=not caller.clicked)


def _form(repo: Repo) -> Any:
    from bonsai_nb.ui.notebook.repo_form import RepoForm

    return RepoForm(repo)
