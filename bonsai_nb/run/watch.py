"""Follows a run while it lasts: names a test that takes long, and stops one that loops for ever."""

import time
from collections.abc import Callable

from bonsai_nb.core.job import Job
from bonsai_nb.core.process import Child
from bonsai_nb.run.messages import Message, ProbeLog, Spinning, Started

Listener = Callable[[list[Message]], bool]  # sees the probe's new messages; True stops the run

_SLOW_SECONDS = 1.5


class Watch:
    def __init__(
        self, report: ProbeLog, job: Job, redact: Callable[[str], str], listener: Listener | None
    ):
        self._report, self._job, self._redact, self._listener = report, job, redact, listener
        self._step = ""  # the running test, as the job shows it
        self._test = ""
        self._since = time.monotonic()
        self._next_look = _SLOW_SECONDS

    def has_seen_enough(self, child: Child | None) -> bool:
        new = self._report.read_new()
        for message in new:
            if isinstance(message, Started):
                self._forget_test()
                self._test = message.test
        if self._listener:  # the search bounds its own candidates
            return self._listener(new)
        spent = time.monotonic() - self._since
        if child and spent > self._next_look:
            self._next_look = spent * 1.5  # each look slows the test for a moment
            child.nudge()
            if self._test:
                self._step = self._redact(self._test)
                self._job.progress(self._step, f"still running after {spent:.0f} s")
        return any(isinstance(message, Spinning) for message in new)

    def close(self) -> None:
        self.has_seen_enough(None)
        self._forget_test()

    def _forget_test(self) -> None:
        if self._step:
            self._job.progress(self._step, None)
        self._step = ""
        self._since = time.monotonic()
        self._next_look = _SLOW_SECONDS
