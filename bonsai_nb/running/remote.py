"""Calls a function on another machine, through any `concurrent.futures.Executor`.

Files travel by hash. Each goes out once, and again only to a worker that asks for it.
"""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from bonsai_nb.core import limits
from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import CheckError, InputError
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import File, Files, Mode
from bonsai_nb.running import sandbox

T = TypeVar("T")
_ATTEMPTS = 8
_held: OrderedDict[str, bytes] = OrderedDict()  # on a worker, least recently used first
_holding = threading.Lock()


@dataclass
class _Missing:
    hashes: list[str]


class Remote:
    def __init__(self, executor: Any):
        """`executor` may also be a Dask client."""
        if hasattr(executor, "get_executor"):
            executor = executor.get_executor(pure=False)  # two equal runs are still two runs
        if not isinstance(executor, Executor):
            raise InputError("executor must be a concurrent.futures.Executor or a Dask client.")
        self._executor = executor
        self._hashes: dict[File, str] = {}
        self.bytes_sent = 0

    def call(self, function: Callable[..., T], files: Files, *arguments: object, job: Job) -> T:
        """`function(files, *arguments)`, on whichever worker is free."""
        new = {
            file: hashlib.sha256(file.data).hexdigest()
            for file in files.values()
            if file not in self._hashes
        }
        self._hashes |= new
        listing = {path: (self._hashes[file], file.mode) for path, file in files.items()}
        wanted = set(new.values())
        for _ in range(_ATTEMPTS):
            blobs = {
                digest: files[p].data for p, (digest, _) in listing.items() if digest in wanted
            }
            self.bytes_sent += sum(map(len, blobs.values()))
            future = self._executor.submit(_serve, function, listing, blobs, arguments)
            try:
                while not wait([future], 0.1).done:
                    job.stop_if_cancelled()
            finally:
                future.cancel()
            answer = future.result()
            if not isinstance(answer, _Missing):
                return answer
            # The next try may land on yet another worker.
            wanted = wanted.union(answer.hashes)
        raise CheckError("The workers keep losing the files that they are sent.")


def for_workers(settings: Settings) -> Settings:
    """Only what bounds a run, and no key. A worker that cannot confine it as we do must refuse."""
    bounds = settings.model_dump(
        include={"timeout", "memory_mb", "network", "read", "write", "env"}
    )
    kind = sandbox.choose(settings)
    return Settings(**bounds, confinement="auto" if kind == "none" else kind)


def require_shared(links: Mapping[str, Path]) -> None:
    """Dependencies and large files are not sent."""
    for name, path in links.items():
        if not path.exists():
            raise CheckError(f"A worker lacks {name}. It must be at {path} there too.")


def _serve(
    function: Callable[..., T],
    listing: dict[str, tuple[str, Mode]],
    blobs: dict[str, bytes],
    arguments: tuple[object, ...],
) -> T | _Missing:
    with _holding:
        _held.update(blobs)
        if missing := [digest for digest, _ in listing.values() if digest not in _held]:
            return _Missing(missing)
        files = {path: File(_held[digest], mode) for path, (digest, mode) in listing.items()}
        for digest, _ in listing.values():
            _held.move_to_end(digest)
        size = sum(map(len, _held.values()))
        while size > limits.PROJECT_BYTES:
            size -= len(_held.popitem(last=False)[1])
    return function(files, *arguments)
