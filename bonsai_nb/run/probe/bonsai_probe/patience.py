"""Turns a hang into an exception, which has a stack as any other failure does."""

from __future__ import annotations

import signal


class Hangs(BaseException):
    """Not an Exception, which the code might catch."""


def allow(seconds: float) -> None:
    """From now. With 0, there is no limit."""

    def interrupt(number: int, frame: object) -> None:
        raise Hangs(f"It has not ended after {seconds} s")

    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
