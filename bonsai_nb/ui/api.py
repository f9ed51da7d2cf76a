"""`bonsai.reduce`, `resume` and `verify`: the reducer, with progress shown where the caller is."""

import os
from pathlib import Path
from typing import Any

from bonsai_nb.reducer.result import Reduction, Verification
from bonsai_nb.session.history import settle
from bonsai_nb.session.kernel import kernel_shell
from bonsai_nb.ui.commands.reduction import verify_folder
from bonsai_nb.ui.notebook.watching import watch

PathLike = str | os.PathLike[str]


def reduce(
    command: Any = None,
    cwd: PathLike = ".",
    match: str | None = None,
    output: PathLike | None = None,
    *,
    stdin: str | bytes = b"",
    executor: Any = None,
    **options: Any,
) -> Any:
    """Shrinks the project in `cwd` while `command` fails in the same way. Returns a Reduction.

    `command` is a list of words, or a notebook's path. With none, a notebook shows a form.
    The options are those of `bonsai-nb reduce`, and `oracle` may also be a function.
    """
    from bonsai_nb.reducer.start import begin

    settle()
    arguments = options | {"match": match, "output": output}
    if command is None and kernel_shell():
        from bonsai_nb.ui.notebook.reduce_form import ReduceForm

        return ReduceForm(Path(cwd), arguments, executor)
    data = stdin.encode() if isinstance(stdin, str) else stdin
    return watch(lambda job: begin(command or (), Path(cwd), arguments, job, data, executor))


def resume(cwd: PathLike = ".", *, oracle: Any = None, executor: Any = None) -> Reduction:
    """Goes on with the latest unfinished reduction that was started in `cwd`."""
    from bonsai_nb.reducer.reducer import Reducer

    return watch(lambda job: Reducer.resume(Path(cwd).resolve(), job, oracle, executor))


def verify(folder: PathLike, **options: Any) -> Verification:
    """Checks a reproduction's files against its manifest, installs it afresh, and runs it."""
    return verify_folder(Path(folder), options)
