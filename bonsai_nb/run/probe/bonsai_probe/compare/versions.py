"""Each version of the code is loaded once, in a process that forks for every batch of calls."""

from __future__ import annotations

import ast
import contextlib
import functools
import gc
import importlib.util
import json
import mmap
import os
import random
import select
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any, NamedTuple

from bonsai_probe import screen, tracer
from bonsai_probe.compare import evaluating, viewing

UNFIT = {"kind": "unfit", "digest": "", "text": ""}
project_path = functools.lru_cache(None)(tracer.project_path)
_WAITING_SECONDS = 3  # for a call that sleeps, or that no signal gets through to
# What a call that nobody wrote must not do, even where confinement would let it.
_OUTWARD = (
    "os.kill",
    "os.system",
    "os.exec",
    "os.posix_spawn",
    "os.spawn",
    "os.fork",
    "subprocess.Popen",
    "socket.connect",
    "socket.send",
    "socket.getaddrinfo",
)


class Loaded(NamedTuple):
    namespaces: dict[str, dict[str, Any]]  # by path
    facts: dict[str, Any]  # for the attributes of `Version`


def import_libraries(paths: Iterable[str]) -> None:
    """Those that these files import at their top, once for all versions."""
    for path in paths:
        with contextlib.suppress(OSError, SyntaxError, ValueError), open(_in_copy(path), "rb") as f:
            for node in ast.parse(f.read()).body:
                names = [alias.name for alias in node.names] if type(node) is ast.Import else []
                if isinstance(node, ast.ImportFrom) and not node.level:
                    names = [node.module or ""]
                for name in names:
                    with contextlib.suppress(BaseException):
                        _import_library(name, os.path.dirname(_in_copy(path)))


def _import_library(name: str, folder: str) -> None:
    top = name.partition(".")[0]
    spec = importlib.util.find_spec(top)
    is_beside = any(os.path.exists(os.path.join(folder, top + end)) for end in ("", ".py"))
    if spec and spec.origin and not is_beside and not tracer.project_path(spec.origin):
        known = set(sys.modules)
        importlib.import_module(name)
        for new in set(sys.modules) - known:  # a library may have imported the project
            if tracer.project_path(getattr(sys.modules[new], "__file__", None) or "<none>"):
                del sys.modules[new]


def _in_copy(path: str) -> str:
    return os.path.join(os.environ["BONSAI_COPY"], path)


class _Channel:
    """JSON lines through a pipe."""

    def __init__(self) -> None:
        self._reader, self._writer = os.pipe()
        self._buffer = bytearray()

    def send(self, message: object) -> None:
        data = memoryview(json.dumps(message).encode() + b"\n")
        while data:
            data = data[os.write(self._writer, data) :]

    def only_read(self) -> None:
        os.close(self._writer)

    def close(self) -> None:
        os.close(self._reader)

    def receive(self, seconds: float | None) -> Any:
        """None if the other end is gone, or stays silent."""
        while b"\n" not in self._buffer:
            ready = select.select([self._reader], [], [], seconds)[0]
            data = os.read(self._reader, 1 << 20) if ready else b""
            if not data:
                return None
            self._buffer += data
        line, _, self._buffer = self._buffer.partition(b"\n")
        return json.loads(line)


class Version:
    """The versions share one folder, so each puts its files there while it is at work."""

    def __init__(self, number: int, files: dict[str, str | None], load: Callable[[], Loaded]):
        """`files` has a character for each byte. None stands for a file that it lacks."""
        self._stamp = 10**9 + 1 + number  # so that cached bytecode is never another version's
        self._files = files
        self._requests = _Channel()
        self._replies = _Channel()
        self.spent = 0.0  # seconds of processor time, on calls
        self._put_files()
        self._pid = screen.fork()
        if not self._pid:
            try:
                self._serve(load)
            finally:
                os._exit(0)
        self._replies.only_read()
        facts = self._replies.receive(None) or {}
        self._is_alive = bool(facts)
        self.has_run: bool = facts.get("has_run", False)  # to its end, or to an assertion
        self.written: list[str] = facts.get("written", [])  # the names that its source assigns
        self.assigned: list[str] = facts.get("assigned", [])  # those that hold a value

    def ask(
        self, calls: list[tuple[str, str]], mode: str, seconds: float, **options: Any
    ) -> list[dict[str, Any]]:
        """Options: `apart` forks for each call, `seed` is for random numbers, and
        `is_trusted` says that a user stands behind these calls. The mode "lines" needs `changed`.
        """
        if calls and self._is_alive:
            self._put_files()
            sent = [(path, source, _prepared(source, mode)) for path, source in calls]
            self._requests.send({"calls": sent, "mode": mode, "seconds": seconds, **options})
            if reply := self._replies.receive(None):
                found: list[dict[str, Any]] = reply["found"]
                self.spent = reply["spent"]
                return found
            self._is_alive = False
        return [UNFIT] * len(calls)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)

    def _put_files(self) -> None:
        for path, text in self._files.items():
            file = _in_copy(path)
            if text is None:
                with contextlib.suppress(OSError):
                    os.remove(file)
                continue
            os.makedirs(os.path.dirname(file), exist_ok=True)
            with open(file, "wb") as stream:
                stream.write(text.encode("latin-1"))
            os.utime(file, (self._stamp, self._stamp))

    def _serve(self, load: Callable[[], Loaded]) -> None:
        silence = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(silence, descriptor)
        warnings.simplefilter("ignore")
        importlib.invalidate_caches()
        self._requests.only_read()
        import resource  # which Windows lacks

        namespaces, facts = load()
        gc.freeze()
        self._replies.send(facts)
        while request := self._requests.receive(None):
            found: list[dict[str, Any]] = []
            while len(found) < len(request["calls"]):
                end = len(found) + 1 if request.get("apart") else None
                found += _in_a_fork(request, request["calls"][len(found) : end], namespaces)
            used = resource.getrusage(resource.RUSAGE_CHILDREN)
            self._replies.send({"found": found, "spent": used.ru_utime + used.ru_stime})


def _prepared(source: str, mode: str) -> str:
    try:
        return evaluating.prepared(source, mode)
    except (SyntaxError, ValueError, RecursionError):
        return ""  # each version will find it unfit


def _in_a_fork(
    request: dict[str, Any], calls: list[list[str]], namespaces: dict[str, dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    """Ends early, with the call that the process did not survive."""
    channel = _Channel()
    pid = os.fork()
    if not pid:
        try:
            _evaluate_all(request, calls, namespaces, channel.send)
        finally:
            os._exit(0)
    channel.only_read()
    try:
        for _ in calls:
            found = channel.receive(_WAITING_SECONDS + 5 * request["seconds"])
            yield found or UNFIT
            if not found:
                return
    finally:
        channel.close()
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


class _Outward(BaseException):
    pass


def _evaluate_all(
    request: dict[str, Any],
    calls: list[list[str]],
    namespaces: dict[str, dict[str, Any]],
    send: Callable[[object], None],
) -> None:
    attempts: list[str] = []

    def refuse(event: str, _: object) -> None:
        if event.startswith(_OUTWARD):
            attempts.append(event)
            raise _Outward

    if not request.get("is_trusted"):
        sys.addaudithook(refuse)
        _limit_memory()
        time.sleep = lambda seconds: None
    seconds = request["seconds"]
    for path, source, code in calls:
        random.seed(request.get("seed", 0))
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed(request.get("seed", 0))
        if request["mode"] == "shown":
            send(viewing.shown(source, namespaces[path]) or UNFIT)
            continue
        if request["mode"] == "examples":
            met = evaluating.examples_met(ast.literal_eval(source), namespaces[path], seconds)
            send({"met": met})
            continue
        lines: set[int] = set()
        sys.settrace(_tracer(request["changed"], lines) if request["mode"] == "lines" else None)
        found = evaluating.evaluate(source, namespaces[path], seconds, request["mode"], code)
        if request["mode"] == "lines":
            found["lines"] = list(lines)
        if found["kind"] == "hangs" and request["mode"] == "quick":
            seconds = max(seconds / 2, request["seconds"] / 8)  # each is confirmed later
        send(UNFIT if attempts else found)
        attempts.clear()


def _tracer(changed: dict[str, list[str] | None], lines: set[int]) -> Callable[..., Any]:
    """Notes which lines of the changed functions run."""

    def on_line(frame: FrameType, event: str, _: object) -> Callable[..., Any]:
        lines.add(frame.f_lineno)
        return on_line

    def on_call(frame: FrameType, event: str, _: object) -> Callable[..., Any] | None:
        names = changed.get(project_path(frame.f_code.co_filename) or "", ())
        return on_line if names is None or frame.f_code.co_name in names else None

    return on_call


def _limit_memory() -> None:
    import resource

    with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as stream:
        limit = int(stream.read().split()[0]) * mmap.PAGESIZE + 2**29
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
