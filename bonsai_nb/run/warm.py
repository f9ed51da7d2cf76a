"""A place whose interpreter stays, with checkpoints from which each run is forked."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.job import Job
from bonsai_nb.core.process import HEAD_BYTES, TAIL_BYTES, Child, Completed, join_ends
from bonsai_nb.core.snapshot import Files
from bonsai_nb.run.commands import Command
from bonsai_nb.run.interpreter import PYTHON
from bonsai_nb.run.observation import Aspect, Observation
from bonsai_nb.run.place import Place
from bonsai_nb.run.watch import Listener
from bonsai_nb.run.workspace import Leftovers, Workspace

START = ""  # the checkpoint at which nothing has run
PLAIN_TASK = ("main", "check", "name", "pytest")  # the keys of a task that only runs the check

_OUTPUT_BYTES = 2**28  # a fork writes to a file, which an endless loop must not fill
_CHECKPOINTS = 8
_PRECIOUS = 4
_IDLE_SECONDS = 600
# As in the probe's checkpoints.py
_SLOTS = 16
_ALONE = 75
_RAISED = 76


@dataclass(frozen=True)
class _Checkpoint:
    slot: int
    files: Leftovers  # what the steps up to it wrote
    is_whole: bool = True  # a fork of it lacks nothing, such as a thread


class WarmPlace:
    """Checkpoints go by keys that the caller makes up. Use it only within `turn`."""

    def __init__(self, place: Place):
        if not hasattr(os, "fork"):
            raise CheckError("Running cells needs fork, which this system lacks. Work in WSL.")
        self.place = place
        self.close: Callable[[], object] = lambda: None
        self.precious: list[str] = []  # the last few of these never make room for others
        self._lock = threading.Lock()  # its runs share one folder
        self._idle = threading.Timer(_IDLE_SECONDS, self.close)
        self._child: Child | None = None
        self._checkpoints: dict[str, _Checkpoint] = {}  # the one used last is last
        self._free: list[int] = []

    @contextlib.contextmanager
    def turn(self, files: Files) -> Iterator[None]:
        with self._lock:
            self._idle.cancel()
            try:
                if self._child is None or self._child.exit_code is not None:
                    self._start(files)
                yield
            finally:
                # A widget keeps its session for ever, and checkpoints hold a copy of the data.
                self._idle = threading.Timer(
                    _IDLE_SECONDS, _close_if_free, [self._lock, self.close]
                )
                self._idle.daemon = True
                self._idle.start()

    def __contains__(self, key: str) -> bool:
        return key in self._checkpoints

    def run(
        self,
        key: str,
        files: Files,
        command: Command,
        job: Job,
        observe: Collection[Aspect] = (),
        listener: Listener | None = None,
    ) -> Observation:
        """Performs a task of the probe in a fork of a checkpoint."""
        return self._run(self._use(key), "fork 1", files, command, job, observe, listener)

    def advance(
        self, key: str, reached: str, files: Files, command: Command, job: Job, *, stay: bool
    ) -> Observation:
        """Takes a step from a checkpoint. If it passes or is a cell that raises, `reached` is one too.

        If it passes the old one ends, unless it is to `stay`.
        """
        self._use(key)
        self._make_room(reached, job)
        start, slot = self._use(key), self._free.pop(0)
        stay = key == START or ((stay or key in self.precious) and start.is_whole)
        try:
            seen = self._run(start, f"{slot} {stay:d}", files, command, job, {"denied"}, None)
        except BaseException:
            self.close()  # the step may or may not have ended
            raise
        has_passed = seen.exit_code in (0, _ALONE)
        if has_passed or seen.exit_code == _RAISED:
            kept = self._workspace.keep(ours="task-")
            self._checkpoints[reached] = _Checkpoint(slot, kept, is_whole=seen.exit_code != _ALONE)
        else:
            self._free.append(slot)
        if has_passed and not stay:
            self._free.append(self._checkpoints.pop(key).slot)
        return seen

    def _use(self, key: str) -> _Checkpoint:
        self._checkpoints[key] = self._checkpoints.pop(key)
        return self._checkpoints[key]

    def _make_room(self, reached: str, job: Job) -> None:
        kept = [START, *self.precious[-_PRECIOUS:]]
        oldest = [key for key in self._checkpoints if key not in kept][:-_CHECKPOINTS]
        for key in {*oldest, reached} & self._checkpoints.keys():
            checkpoint = self._checkpoints.pop(key)
            task = self._workspace.scratch / f"task-{time.monotonic_ns()}"
            self._perform(f"{checkpoint.slot} none 0", 5, job, task, lambda _: False)
            self._free.append(checkpoint.slot)

    def _start(self, files: Files) -> None:
        self.close()
        workspace = Workspace()
        workspace.is_warm = True
        self.close = weakref.finalize(self, workspace.remove)
        self.place.fill(workspace, files)
        # A fork of a process in which OpenMP has started threads hangs at its next parallel loop.
        variables = {"OMP_NUM_THREADS": "1", "BONSAI_COPY": str(workspace.inside)}
        server = Command((PYTHON, "-m", "bonsai_probe"), variables=variables)
        child = self.place.start(server, workspace)
        self.close.detach()
        self.close = weakref.finalize(self, _dispose, child, workspace)
        self._child, self._workspace = child, workspace
        self._checkpoints, self._free = {}, list(range(1, _SLOTS))
        # The sandbox makes its mount points as it starts, and they must outlast every clean-up.
        task = workspace.scratch / "task-ready"
        if self._perform("0 none 1", 60, Job(), task, lambda _: False).exit_code != 0:
            output = self.place.scrubbed(workspace, child.take_output()).strip()
            raise CheckError(f"Python did not start for the cells. {output}")
        self._checkpoints[START] = _Checkpoint(0, workspace.keep(ours="task-"))

    def _run(
        self,
        start: _Checkpoint,
        request: str,
        files: Files,
        command: Command,
        job: Job,
        observe: Collection[Aspect],
        listener: Listener | None,
    ) -> Observation:
        self._workspace.kept = start.files
        self.place.fill(self._workspace, {**files, **command.files}, observe)
        perform = partial(self._perform, f"{start.slot} {request}", command.seconds, job)
        return self.place.run_in(
            self._workspace, files, command, job, {"tests", *observe}, listener, perform
        )

    def _perform(
        self, request: str, seconds: float, job: Job, task: Path, until: Callable[[Child], bool]
    ) -> Completed:
        child = self._child
        assert child
        done, output = task.with_suffix(".done"), task.with_suffix(".output")
        # Opened first, as the run could put a link to one of the user's files in its place.
        with output.open("x+b") as stream:

            def length() -> int:
                return os.fstat(stream.fileno()).st_size

            child.send(os.fsencode(f"{request} {task}\n"))
            try:
                ending = child.wait(
                    seconds,
                    job,
                    self.place.memory,
                    lambda: done.exists() or until(child) or length() > _OUTPUT_BYTES,
                )
            finally:
                has_ended = done.exists()
                self._stop(task, child)
            # A step that ends just as it is stopped has still made its checkpoint.
            said = int(done.read_text()) if done.exists() else None
            exit_code = said if has_ended or said in (0, _ALONE, _RAISED) else None
            head = stream.read(HEAD_BYTES)
            stream.seek(max(len(head), length() - TAIL_BYTES))
            return Completed(ending, exit_code, join_ends(head, stream.read(TAIL_BYTES), length()))

    def _stop(self, task: Path, child: Child) -> None:
        done = task.with_suffix(".done")
        if not done.exists():
            task.with_suffix(".stop").mkdir(exist_ok=True)
        deadline = time.monotonic() + 5
        while child.exit_code is None and not done.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        if not done.exists():
            child.end()


def _close_if_free(lock: threading.Lock, close: Callable[[], object]) -> None:
    if lock.acquire(blocking=False):
        try:
            close()
        finally:
            lock.release()


def _dispose(child: Child, workspace: Workspace) -> None:
    child.end()
    workspace.remove()
