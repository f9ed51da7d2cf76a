"""A confined interpreter that has run a cell's earlier cells once, and forks for each run."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path

from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.job import Job
from bonsai_nb.core.process import HEAD_BYTES, TAIL_BYTES, Child, Completed, join_ends
from bonsai_nb.core.snapshot import File
from bonsai_nb.running.workspace import Workspace

_OUTPUT_BYTES = 2**28  # a fork writes to a file, which an endless loop must not fill


class WarmInterpreter:
    def __init__(self) -> None:
        if not hasattr(os, "fork"):
            raise CheckError("Starting from earlier cells needs fork, which this system lacks.")
        self.lock = threading.Lock()  # its runs share one folder, so they take turns
        self.close: Callable[[], object] = lambda: None
        self._child: Child | None = None

    @property
    def is_alive(self) -> bool:
        return self._child is not None and self._child.exit_code is None

    def adopt(self, child: Child, workspace: Workspace) -> Child:
        self.close()
        self._child, self._workspace = child, workspace
        self.close = weakref.finalize(self, _dispose, child, workspace)
        return child

    def reset(self, files: Mapping[str, File]) -> Workspace:
        self._workspace.restore(files)
        return self._workspace

    def perform(
        self, task: Path, seconds: float, job: Job, memory: int, until: Callable[[], bool]
    ) -> Completed:
        assert self._child
        done, output = task.with_suffix(".done"), task.with_suffix(".output")
        output.touch()
        self._child.send(os.fsencode(task) + b"\n")
        try:
            ending = self._child.wait(
                seconds,
                job,
                memory,
                lambda: done.exists() or until() or output.stat().st_size > _OUTPUT_BYTES,
            )
            exit_code = int(done.read_text()) if done.exists() else None
        finally:
            task.with_suffix(".stop").touch()
            deadline = time.monotonic() + 5
            while self.is_alive and not done.exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            if not done.exists():
                self._child.end()
        with output.open("rb") as stream:
            head, length = stream.read(HEAD_BYTES), output.stat().st_size
            stream.seek(max(len(head), length - TAIL_BYTES))
            text = join_ends(head, stream.read(TAIL_BYTES), length)
        output.unlink()
        return Completed(ending, exit_code, text)


def _dispose(child: Child, workspace: Workspace) -> None:
    child.end()
    workspace.remove()
