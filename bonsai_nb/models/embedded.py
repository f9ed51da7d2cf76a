"""A GGUF file served by llama.cpp in a child process, which starts on demand and ends with us."""

import os
import secrets
import sys
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import ConsentError, ModelError
from bonsai_nb.core.job import Job
from bonsai_nb.core.process import Child
from bonsai_nb.models import weights
from bonsai_nb.models.base import Capacity, OnText, Reply, Request
from bonsai_nb.models.grammars import grammar_for
from bonsai_nb.models.openai import Server
from bonsai_nb.models.providers import Address

CONTEXT = 8192  # Bonsai-4B's cache takes 144 KiB a token
# As the maker of the Bonsai models serves them.
_SAMPLING = {
    "top_p": 0.85,
    "top_k": 20,
    "min_p": 0,
    "chat_template_kwargs": {"enable_thinking": False},
}


@dataclass
class _Runtime:
    loaded: tuple[Path, int]
    child: Child
    url: str
    key: str


_lock = threading.Lock()
_runtime: _Runtime | None = None  # one at a time: weights and cache fill a small machine


@dataclass
class Embedded:
    name: str
    settings: Settings

    def connect(self, job: Job) -> Capacity:
        return replace(self._server(job).connect(job), parallel=1)

    def reply(self, request: Request, job: Job, on_text: OnText) -> Reply:
        server = self._server(job)
        server.options = _SAMPLING | {"max_tokens": self.settings.max_tokens or request.max_tokens}
        server.options["grammar"] = grammar_for(request)
        return server.reply(request, job, on_text)

    def _server(self, job: Job) -> Server:
        global _runtime
        wanted = (self._path(job), self.settings.context or CONTEXT)
        with _lock:
            if not _runtime or _runtime.loaded != wanted or _runtime.child.exit_code is not None:
                stop()
                _runtime = _start(*wanted, job)
            address = Address(f"{_runtime.url}/v1", "the embedded runtime", _runtime.key)
            return Server(self.name, self.name, address, self.settings)

    def _path(self, job: Job) -> Path:
        if known := weights.BONSAI.get(self.name):
            if known.path.with_suffix(".part").exists():  # the user has agreed already
                return weights.download(self.name, job)
            if not known.path.exists():
                raise ConsentError(
                    f"{self.name} needs a download of {known.megabytes} MB from Hugging Face.",
                    f"Fetch it once with bonsai.download({self.name!r}), or with --download.",
                    "download",
                    self.name,
                )
            return known.path
        path = Path(self.name).expanduser().resolve()
        if not path.is_file():
            raise ModelError(f"There is no file {path} (from {self.settings.origin('model')}).")
        return path


def stop() -> None:
    global _runtime
    if _runtime:
        _runtime.child.end()
    _runtime = None


def _start(path: Path, context: int, job: Job) -> _Runtime:
    key, addresses = secrets.token_urlsafe(24), list[bytes]()
    # -P, or our models/http.py would be imported in place of the standard library's http.
    script = str(Path(__file__).with_name("llama_child.py"))
    argv = [sys.executable, "-P", script, str(path), str(context)]
    # Any web page may call a loopback server, hence the key.
    env = {**os.environ, "LLAMA_API_KEY": key}
    # Threads that spin for one another crawl as soon as a check takes one of their cores.
    env.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    child = Child(argv, env=env, on_line=addresses.append, answers=True)
    job.progress(path.name, "loading")
    try:
        child.wait(600, job, until=lambda: bool(addresses))
    finally:
        job.progress(path.name, None)
        if not addresses:
            child.end()
    if not addresses:
        complaint = "\n".join(child.take_output().strip().splitlines()[-6:])
        raise ModelError(f"llama.cpp could not load {path}:\n{complaint}")
    return _Runtime((path, context), child, addresses[0].decode().strip(), key)
