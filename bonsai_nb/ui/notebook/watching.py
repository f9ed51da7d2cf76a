"""Runs a reduction, and in a notebook shows it while it lasts."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from bonsai_nb.core.job import Job
from bonsai_nb.reducer.result import Reduction
from bonsai_nb.session.kernel import kernel_shell
from bonsai_nb.ui.progress import shown_job


def watch(make: Callable[[Job], Any]) -> Reduction:
    with shown_job("Reducing") as job:
        reducer = make(job)
        reducer.wants_snippet |= bool(kernel_shell())  # for the view's Copy button
        with _live(view_of(reducer.result)) as reducer.on_change:
            result: Reduction = reducer.run()
    if result.interrupted and not kernel_shell():  # a script must still stop
        raise KeyboardInterrupt
    return result


@functools.lru_cache(8)
def view_of(result: Reduction) -> Any:
    if not kernel_shell():
        return None
    from bonsai_nb.ui.notebook.reduction_view import ReductionView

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
