"""The thread between long work and whoever waits for it."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import TypeVar

from bonsai_nb.core.errors import Cancelled

T = TypeVar("T")
R = TypeVar("R")


@dataclass(eq=False)
class Job:
    title: str = ""
    clicked: bool = False  # a click is always new; a call may be a replay
    on_change: Callable[[], None] = lambda: None
    is_slow: bool = False  # worth a progress line
    steps: dict[str, str] = field(default_factory=dict)
    cancelled: threading.Event = field(default_factory=threading.Event)

    def progress(self, step: str, state: str | None) -> None:
        """Shows what one strand of the job is doing, or with None that it is over."""
        if state is None:
            self.steps.pop(step, None)
        else:
            self.steps[step] = state
        self.on_change()

    def stop_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled

    def map(self, work: Callable[[T], R], items: Iterable[T], workers: int) -> list[R]:
        """Works in parallel. An interrupt or an error stops the rest, and waits until it has."""

        def unless_cancelled(item: T) -> R:
            self.stop_if_cancelled()
            return work(item)

        with ThreadPoolExecutor(max(1, workers)) as pool:
            try:
                futures = [pool.submit(unless_cancelled, item) for item in items]
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                self.cancelled.set()
                raise
        return [future.result() for future in futures]
