"""A place on another machine, reached through any `concurrent.futures.Executor`.

Files travel by hash. Each goes out once, and again only to a worker that asks for it.
"""

import hashlib
import sys
import threading
from collections import OrderedDict
from collections.abc import Collection
from concurrent.futures import Executor, wait
from dataclasses import dataclass, replace
from typing import Any

from bonsai_nb.core import limits
from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import CheckError, InputError
from bonsai_nb.core.job import Job
from bonsai_nb.core.secrets import Secrets
from bonsai_nb.core.snapshot import File, Files, Mode
from bonsai_nb.run import sandbox
from bonsai_nb.run.commands import Command
from bonsai_nb.run.install import Installation
from bonsai_nb.run.interpreter import Interpreter
from bonsai_nb.run.observation import Aspect, Observation
from bonsai_nb.run.place import Place
from bonsai_nb.run.toolchains import Toolchain
from bonsai_nb.run.workspace import remove_idle

Listing = dict[str, tuple[str, Mode]]  # each file's hash and mode

_ATTEMPTS = 8
_held: OrderedDict[str, bytes] = OrderedDict()  # on a worker, least recently used first
_holding = threading.Lock()


@dataclass(frozen=True)
class _Request:
    place: Place  # less its files, which are listed
    toolchain: Toolchain | None
    uses_our_python: bool  # for which a worker's own stands in
    command: Command
    observe: frozenset[Aspect]
    listings: tuple[Listing, ...]  # the run's files, the root's, and the extras


@dataclass
class _Missing:
    hashes: list[str]


class RemotePlace:
    def __init__(self, executor: Any, place: Place, toolchain: Toolchain | None = None):
        """`executor` may also be a Dask client. With a `toolchain`, each worker installs for itself."""
        if hasattr(executor, "get_executor"):
            executor = executor.get_executor(pure=False)  # two equal runs are still two runs
        if not isinstance(executor, Executor):
            raise InputError("executor must be a concurrent.futures.Executor or a Dask client.")
        self._executor, self.place, self._toolchain = executor, place, toolchain
        self._hashes: dict[File, str] = {}

    def run(
        self, files: Files, command: Command, job: Job, observe: Collection[Aspect] = ()
    ) -> Observation:
        project = self.place.project
        groups = (files, project.files if self._toolchain else {}, project.extras)
        every = {file for group in groups for file in group.values()}
        new = {file: hashlib.sha256(file.data).hexdigest() for file in every - self._hashes.keys()}
        self._hashes |= new
        request = _Request(
            self._for_workers(),
            self._toolchain,
            self.place.interpreter.python == sys.executable,
            command,
            frozenset(observe),
            tuple({p: (self._hashes[f], f.mode) for p, f in group.items()} for group in groups),
        )
        wanted = set(new.values())
        for _ in range(_ATTEMPTS):
            blobs = {self._hashes[f]: f.data for f in every if self._hashes[f] in wanted}
            future = self._executor.submit(_serve, request, blobs)
            try:
                while not wait([future], 0.1).done:
                    job.stop_if_cancelled()
            finally:
                future.cancel()
            answer = future.result()
            if isinstance(answer, Observation):
                return answer.rewritten(self.place.redacted)  # workers are told no secret of ours
            wanted.update(answer.hashes)  # the next try may land on yet another worker
        raise CheckError("The workers keep losing the files that they are sent.")

    def _for_workers(self) -> Place:
        """Only what bounds a run, and no key. A worker that cannot confine it as we do must refuse."""
        ours = self.place.sandbox
        bounds = ours.settings.model_dump(
            include={"timeout", "memory_mb", "network", "read", "write", "env"}
        )
        settings = Settings(**bounds, confinement="auto" if ours.kind == "none" else ours.kind)
        return replace(
            self.place,
            project=replace(self.place.project, files={}, extras={}, rules=[]),
            sandbox=replace(ours, settings=settings),
            secrets=Secrets(),
        )


def _serve(request: _Request, blobs: dict[str, bytes]) -> Observation | _Missing:
    hashes = [digest for listing in request.listings for digest, _ in listing.values()]
    with _holding:
        _held.update(blobs)
        if missing := [digest for digest in hashes if digest not in _held]:
            return _Missing(missing)
        files, root, extras = (
            {path: File(_held[digest], mode) for path, (digest, mode) in listing.items()}
            for listing in request.listings
        )
        for digest in hashes:
            _held.move_to_end(digest)
        size = sum(map(len, _held.values()))
        while size > limits.PROJECT_BYTES:
            size -= len(_held.popitem(last=False)[1])
    try:
        return _on_this_machine(request, root, extras).run(
            files, request.command, Job(), request.observe
        )
    finally:
        remove_idle()  # a worker may be ended without notice


def _on_this_machine(request: _Request, root: Files, extras: Files) -> Place:
    place = request.place
    for name, path in place.project.links.items():  # dependencies and large files are not sent
        if not path.exists():
            raise CheckError(f"A worker lacks {name}. It must be at {path} there too.")
    project = replace(place.project, files=dict(root), extras=dict(extras))
    if project.folder and not project.folder.is_dir():
        project.folder = None
    place = replace(
        place,
        project=project,
        sandbox=replace(place.sandbox, kind=sandbox.choose(place.sandbox.settings)),
        interpreter=Interpreter.of(None) if request.uses_our_python else place.interpreter,
    )
    if not request.toolchain:
        return place
    named = replace(project, folder=request.place.project.folder)  # the cache goes by its name
    return Installation(named, request.toolchain).applied_to(place, Job())
