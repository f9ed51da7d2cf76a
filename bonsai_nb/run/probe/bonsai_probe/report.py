"""What every test harness tells the host."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import re
import signal
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

from bonsai_probe import tracer, witness

_MOST_SUBTESTS = 500  # of one test; the rest count as the test itself

task: dict[str, Any] = {}
_descriptor = -1
_owner = 0
_recording: Any = None  # of the calls into changed code
_subtests: dict[str, int] = {}
_labels: set[tuple[str, str]] = set()
# Tests may patch these while we are still reporting.
_write, _dumps, _exit, _pid = os.write, json.dumps, os._exit, os.getpid


class Hang(BaseException):
    """Ends a traced test that does not end by itself, so that its lines are still reported."""


def load(path: str) -> dict[str, Any]:
    global _descriptor, _recording
    with open(path, encoding="utf-8") as stream:
        task.clear()
        task.update(json.load(stream))
    if _descriptor >= 0:  # a checkpoint's, from the step that made it
        os.close(_descriptor)
    _descriptor = os.open(task["report"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    if task.get("trace"):
        tracer.start(task["trace"], is_fresh="program" in task)
        atexit.register(_name_the_modules)  # a plain script has no harness to call `finish`
        _trace("")
    witness.start(path)
    if "record" in task:
        from bonsai_probe.compare.recording import Recording

        _recording = Recording(task["record"], emit)
    if hasattr(signal, "SIGURG") and not task.get("screen"):
        signal.signal(signal.SIGURG, _look_for_a_spin)
        signal.siginterrupt(signal.SIGURG, False)
    return task


def emit(kind: str, **fields: object) -> None:
    """`run/messages.py` has the kinds and their fields."""
    _write(_descriptor, _dumps({"kind": kind, **fields}).encode() + b"\n")


def claim() -> bool:
    """Only the outermost harness reports; a test may well start a test runner of its own."""
    global _owner
    if _owner or not task:
        return False
    _owner = _pid()
    os.environ.pop("BONSAI_TASK", None)
    plugins = os.environ.get("PYTEST_PLUGINS", "").split(",")
    os.environ["PYTEST_PLUGINS"] = ",".join(p for p in plugins if not p.startswith("bonsai_probe"))
    if not os.environ["PYTEST_PLUGINS"]:
        del os.environ["PYTEST_PLUGINS"]
    if not task.get("screen"):
        emit("began")
    return True


def plan(names: list[str]) -> None:
    if not task.get("screen"):
        emit("planned", tests=names)


def start(name: str) -> None:
    if not task.get("screen"):
        emit("started", test=name)
    _trace(name)
    witness.switch(name)
    if _recording:
        _recording.switch(name)
    if task.get("patience"):
        from bonsai_probe import patience

        patience.allow(task["patience"])


def outcome(name: str, outcome: str, message: str = "") -> None:
    if not task.get("screen"):
        if len(message) > 3000:
            message = (
                message[:800].rpartition(" ")[0] + "\n...\n" + message[-2000:].partition(" ")[2]
            )
        emit("tested", test=name, outcome=outcome, message=message)
    elif outcome in ("failed", "error") and name not in task["ignored"]:
        _exit(1)


def raised(name: str, phase: str, error: BaseException) -> None:
    if not task.get("screen"):
        witness.failed(emit, name, phase, error)
    described(name, error)


def collected(filenames: Iterable[str]) -> None:
    if not task.get("screen"):
        emit("collected", paths=sorted(filter(None, map(tracer.project_path, set(filenames)))))


def subtest(test: str, message: object, parameters: dict[str, object]) -> str:
    """A name that is the same in every run: its plain parameters, or else its place."""
    _subtests[test] = place = _subtests.get(test, 0) + 1
    if place > _MOST_SUBTESTS:
        return test
    parts = [message] if isinstance(message, str) else []
    parts += [f"{name}={value!r:.40}" for name, value in parameters.items()]
    label = ", ".join(parts)[:100]
    if not label or re.search(r"0x|/tmp|\d{5}", label) or (test, label) in _labels:
        label = f"#{place}"
    _labels.add((test, label))
    return f"{test} [subtest {label}]"


def described(name: str, error: BaseException) -> None:
    if "values" in task or "mend" in task:
        from bonsai_probe import observing

        observing.failed(emit, task, name, error)


def describe_uncaught(kind: type[BaseException], error: BaseException, trace: Any) -> None:
    sys.__excepthook__(kind, error, trace)
    described("", error)


def stop() -> None:
    if task.get("patience"):
        from bonsai_probe import patience

        patience.allow(0)
    _trace("")
    witness.switch("")


def answers_hold() -> bool:
    """Whether an edit that has passed the search's tests also does what the user answered."""
    if not task.get("answers"):
        return True
    from bonsai_probe.compare import tasks

    return tasks.answers_hold(task["answers"])


def finish() -> None:
    global _owner
    if task.get("screen"):
        _exit(0 if answers_hold() else 1)
    if _owner == _pid():
        _trace("")
        _name_the_modules()
        witness.finish()
        emit("finished")
        _owner = 0


def _name_the_modules() -> None:
    if task.get("trace"):
        emit("imported", modules=sorted({name.partition(".")[0] for name in list(sys.modules)}))


def _trace(test: str) -> None:
    if not task.get("trace"):
        return
    tracer.switch(test)
    if task.get("hang_seconds") and hasattr(signal, "SIGPROF"):
        signal.signal(signal.SIGPROF, _raise_hang)
        # It repeats, as Python drops an exception that is raised while a generator is collected.
        seconds = task["hang_seconds"]
        signal.setitimer(signal.ITIMER_PROF, seconds * (1 if test else 5), seconds * 5)


def _raise_hang(*_: object) -> None:
    raise Hang


def _look_for_a_spin(_: int, frame: Any) -> None:
    if "importlib" in frame.f_code.co_filename:  # an import from here would break its locking
        return
    with contextlib.suppress(Exception):  # it would be raised in the middle of the user's test
        from bonsai_probe import spin

        spin.look(frame, partial(emit, "spinning"))
