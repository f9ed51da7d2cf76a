"""`bonsai.reduce`, `resume` and `verify`: the reducer, with progress shown where the caller is."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bonsai_nb.core.job import Job
from bonsai_nb.reducing.result import Reduction, Verification
from bonsai_nb.session.place import kernel_shell
from bonsai_nb.ui.progress import shown_job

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
    from bonsai_nb.reducing.start import begin

    arguments = options | {"match": match, "output": output}
    if command is None and kernel_shell():
        from bonsai_nb.ui.reduce_form import ReduceForm

        return ReduceForm(Path(cwd), arguments, executor)
    data = stdin.encode() if isinstance(stdin, str) else stdin
    return watch(lambda job: begin(command or (), Path(cwd), arguments, job, data, executor))


def resume(cwd: PathLike = ".", *, oracle: Any = None, executor: Any = None) -> Reduction:
    """Goes on with the latest unfinished reduction that was started in `cwd`."""
    from bonsai_nb.reducing.reducer import Reducer

    return watch(lambda job: Reducer.resume(Path(cwd).resolve(), job, oracle, executor))


def verify(folder: PathLike, **options: Any) -> Verification:
    """Checks a reproduction's files against its manifest, installs it afresh, and runs it."""
    from bonsai_nb.reducing import verify as verifying
    from bonsai_nb.reducing.options import load_options

    with shown_job("Verifying") as job:
        return verifying.verify(
            Path(folder).resolve(), load_options(options, Path.cwd(), False), job
        )


def watch(make: Callable[[Job], Any]) -> Reduction:
    with shown_job("Reducing") as job:
        reducer = make(job)
        with _live(view_of(reducer.result)) as reducer.on_change:
            result: Reduction = reducer.run()
    if result.interrupted and not kernel_shell():  # a script must still stop
        raise KeyboardInterrupt
    return result


@functools.lru_cache(8)  # the browser loads plotly again for each
def view_of(result: Reduction) -> Any:
    if not kernel_shell():
        return None
    from bonsai_nb.ui.reduction_view import ReductionView

    return ReductionView(result)


@contextlib.contextmanager
def _live(view: Any) -> Iterator[Callable[[Reduction], None]]:
    """Shows the view while the work lasts. After that the cell's value does."""
    if view is None:
        yield lambda _: None
        return
    from IPython.display import display

    blank = {"text/plain": ""}
    output = display(blank, raw=True, display_id=True)  # type: ignore[no-untyped-call]
    output.update(view._repr_mimebundle_() | blank, raw=True)
    try:
        yield view.follow
    finally:
        view.draw()
        output.update(blank, raw=True)
