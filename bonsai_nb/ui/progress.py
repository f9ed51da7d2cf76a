"""One line that says what a call is doing: under its cell, or on a terminal's standard error."""

import contextlib
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from bonsai_nb.core.job import Job
from bonsai_nb.session.kernel import kernel_shell

_PAUSE = 0.25


class ProgressLine:
    def __init__(self) -> None:
        self._shown = self._wanted = ""
        self._when = 0.0
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()
        self._output: Any = None

    def follow(self, jobs: list[Job]) -> None:
        """Call on every change. The first call for a job must come from the cell's own thread."""
        job = next((job for job in jobs if job.is_slow and not job.clicked), None)
        steps = (
            "; ".join(f"{step}: {state}" for step, state in list(job.steps.items())) if job else ""
        )
        text = f"{job.title}… {steps}".strip() if job else ""
        with self._lock:
            self._wanted = text
            if not (text and self._shown and time.monotonic() - self._when < _PAUSE):
                self._update()
            elif self._timer is None:  # this change may be the last for minutes
                self._timer = threading.Timer(_PAUSE, self._catch_up)
                self._timer.daemon = True
                self._timer.start()

    def _catch_up(self) -> None:
        with self._lock:
            self._timer = None
            self._update()

    def _update(self) -> None:
        if self._wanted != self._shown:
            self._show(self._wanted)
            self._shown = self._wanted
            self._when = time.monotonic()

    def _show(self, text: str) -> None:
        if kernel_shell():
            from IPython.display import display

            if not self._shown:  # empty, as it will be in the end, so that reruns compare equal
                self._output = display({"text/plain": ""}, raw=True, display_id=True)  # type: ignore[no-untyped-call]
            self._output.update({"text/plain": text}, raw=True)
        elif sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\x1b[K{printable(text)[:width]}", end="", file=sys.stderr, flush=True)
        elif text and not self._shown:
            print(text, file=sys.stderr, flush=True)

    def say(self, text: str) -> None:
        if kernel_shell():
            print(text)
            return
        with self._lock:
            erase = "\r\x1b[K" if sys.stderr.isatty() else ""
            print(erase + printable(text), file=sys.stderr)
            if self._shown and sys.stderr.isatty():
                self._show(self._shown)


def printable(text: str) -> str:
    """A model's or a test's text must not be able to steer the terminal."""
    return "".join(
        c if c.isprintable() or c in "\n\t" else "\ufffd" for c in text.replace("\r\n", "\n")
    )


@contextlib.contextmanager
def shown_job(title: str, line: ProgressLine | None = None) -> Iterator[Job]:
    """For work that belongs to no session."""
    line = line or ProgressLine()
    job: Job = Job(title, on_change=lambda: line.follow([job]), is_slow=True)
    try:
        job.on_change()
        yield job
    finally:
        line.follow([])
