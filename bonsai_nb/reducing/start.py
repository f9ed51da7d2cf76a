"""Turns what a user asked for into a reducer that is ready to run."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bonsai_nb.core.errors import InputError
from bonsai_nb.core.job import Job
from bonsai_nb.reducing import notebooks
from bonsai_nb.reducing.options import load_options
from bonsai_nb.reducing.plugins import load_plugins
from bonsai_nb.reducing.reducer import Reducer
from bonsai_nb.reducing.task import establish, plan

Command = Sequence[str | os.PathLike[str]] | str | os.PathLike[str]  # an argv, or a notebook


def begin(
    command: Command,
    cwd: Path,
    arguments: dict[str, Any],
    job: Job,
    stdin: bytes = b"",
    executor: Any = None,
    cells: list[str] | None = None,
) -> Reducer:
    """Given `cells`, the notebook that `command` names need not exist."""
    place = cwd.expanduser().resolve()
    predicate = arguments.pop("oracle") if callable(arguments.get("oracle")) else None
    options = load_options(arguments, place)
    is_one = isinstance(command, str | os.PathLike)
    argv = (
        [os.fspath(command)]
        if isinstance(command, str | os.PathLike)
        else list(map(os.fspath, command))
    )
    if len(argv) == 1 and argv[0].endswith(".ipynb"):
        notebook = (place / argv[0]).absolute()
        cells = notebooks.cells_of(notebook) if cells is None else cells
        folder = notebook.parent.resolve()
        root = options.root or (place if folder.is_relative_to(place) else folder)
        argv, options = [notebook.name], options.model_copy(update={"root": root})
    elif is_one or not argv or not argv[0] or "\0" in "".join(argv):
        raise InputError(
            'Give the failing command as a list of words, such as ["npm", "test"], or a notebook.'
        )
    else:
        folder = place
    plugins = load_plugins(options, place)
    plugins.predicate = predicate or plugins.predicate
    task, found = plan(argv, place, folder, options, stdin, cells)
    establish(task, found, plugins, job)
    return Reducer.begin(task, found.files, plugins, job, executor)
