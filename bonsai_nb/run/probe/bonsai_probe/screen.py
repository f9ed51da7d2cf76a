"""Tries many small edits quickly, each in a forked child of a warm interpreter.

Hot: the tests are collected once, and a child swaps the code of one live function.
Cold: only libraries are imported once, and a child goes on with the command from its start.
Either can be wrong about a candidate, so the host confirms each winner with a fresh full run.
"""

from __future__ import annotations
import __future__

import contextlib
import gc
import importlib
import io
import mmap
import os
import select
import signal
import sys
import time
import tokenize
from collections.abc import Callable, Container, Iterator
from types import CodeType, FunctionType
from typing import Any

from bonsai_probe import report, tracer

_exits: dict[int, int] = {}  # for each child, a pipe that closes when it ends


def fork() -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    ours, theirs = os.pipe()
    pid = os.fork()
    os.close(theirs if pid else ours)
    if pid:
        _exits[pid] = ours
    else:
        os.setpgid(0, 0)
    return pid


def wait(pid: int, give_up: Callable[[], bool]) -> int:
    """Returns the child's exit code, negative if it was killed, and ends its process group."""
    pipe, status = _exits.pop(pid), None
    while status is None:
        closed = select.select([pipe], [], [], 0.02)[0]
        ended, code = os.waitpid(pid, os.WNOHANG)
        if ended:
            status = code
        elif give_up():
            os.kill(pid, signal.SIGKILL)
        elif closed:
            time.sleep(0.0003)
    os.close(pipe)
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    return os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)


def serve_hot(run: Callable[[str, str | None], None], known: Container[str]) -> None:
    """Never returns. `run` runs one test, given the next one, and exits if it fails."""
    task = report.task
    names = task["names"]
    live: dict[str, list[FunctionType]] = {path: [] for path in task["sources"]}
    paths: dict[str, str | None] = {}
    for thing in gc.get_objects():
        if type(thing) is FunctionType:
            filename = thing.__code__.co_filename
            if filename not in paths:
                paths[filename] = tracer.project_path(filename)
            live.get(paths[filename] or "", []).append(thing)
    gc.freeze()
    # The child notes each test here first, so the parent learns which one rejected it.
    current = mmap.mmap(-1, 4)
    rejections: dict[int, int] = {}
    held: dict[str, set[int]] = {}  # for a file, the examples that hold with no edit

    for candidate in task["candidates"]:
        path = candidate["path"]
        tests = sorted(task["groups"][candidate["group"]], key=lambda i: -rejections.get(i, 0))
        tests = [i for i in tests if names[i] in known]
        with _on_disk(candidate) if not live[path] else contextlib.nullcontext():
            pid = _fork_bounded()
            if not pid:
                try:
                    _swap_code(candidate, live[path])
                    for place, index in enumerate(tests, 1):
                        current[:] = index.to_bytes(4, "big")
                        signal.setitimer(signal.ITIMER_PROF, 0.15 + 3 * task["seconds"][index])
                        run(names[index], names[tests[place]] if place < len(tests) else None)
                    os._exit(0 if tests and report.answers_hold() else 1)
                finally:
                    os._exit(1)
            passed, cost = _outcome(pid, 3 + 3 * sum(task["seconds"][i] for i in tests))
        breaks = False
        if passed and live[path] and task["examples"].get(path):
            if path not in held:
                held[path] = _examples_met(path, None, live[path])
            breaks = bool(held[path] - _examples_met(path, candidate, live[path]))
        _tell(candidate, passed, cost, breaks)
        if not passed:
            culprit = int.from_bytes(current[:], "big")
            rejections[culprit] = rejections.get(culprit, 0) + 1
    os._exit(0)


def serve_cold() -> None:
    """Returns only in children, each with one candidate on disk."""
    task = report.task
    for name in task["modules"]:
        with contextlib.suppress(BaseException):
            importlib.import_module(name)
    if not task.get("warm"):
        for name, module in list(sys.modules.items()):  # a library may have imported the project
            if tracer.project_path(getattr(module, "__file__", None) or "<none>"):
                del sys.modules[name]
    sys.dont_write_bytecode = False  # safe, as each version of a file gets its own time stamp
    gc.freeze()
    for candidate in task["candidates"]:
        version = _on_disk(candidate)
        version.__enter__()
        pid = _fork_bounded()
        if not pid:
            task["version"] = version  # were it collected, it would put the original back
            signal.setitimer(signal.ITIMER_PROF, task["run_seconds"])
            return
        _tell(candidate, *_outcome(pid, 3 + 3 * task["run_seconds"]))
        version.__exit__(None, None, None)
    os._exit(0)


def _fork_bounded() -> int:
    pid = fork()
    if not pid:
        import resource

        silence = os.open(os.devnull, os.O_WRONLY)
        os.dup2(silence, 1)
        os.dup2(silence, 2)
        # The timer counts processor time, so a busy machine does not look like an endless loop.
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as stream:
            limit = int(stream.read().split()[0]) * mmap.PAGESIZE + 2**30
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    return pid


def _outcome(pid: int, seconds: float) -> tuple[bool, float]:
    """Whether the child passed, and what it cost."""
    started = time.monotonic()
    before = sum(os.times()[2:4])
    passed = wait(pid, lambda: time.monotonic() > started + seconds) == 0
    # Tests that only wait use no processor time, and still cost some.
    return passed, max(sum(os.times()[2:4]) - before, (time.monotonic() - started) / 5)


def _tell(candidate: dict[str, Any], passed: bool, cost: float, breaks: bool = False) -> None:
    fields = {"passed": passed, "seconds": cost, "breaks_an_example": breaks}
    report.emit("screened", candidate=candidate["id"], **fields)


def _examples_met(
    path: str, candidate: dict[str, Any] | None, live: list[FunctionType]
) -> set[int]:
    """The places of those examples in a file's docstrings that hold."""
    from bonsai_probe.compare.evaluating import examples_met

    docstrings = report.task["examples"][path]
    flags = mmap.mmap(-1, sum(map(len, docstrings)))
    pid = _fork_bounded()
    if not pid:
        try:
            if candidate:
                _swap_code(candidate, live)
            for examples in docstrings:
                flags.write(bytes(examples_met(examples, live[0].__globals__, 0.1)))
        finally:
            os._exit(0)
    _outcome(pid, 3)
    return {place for place, is_met in enumerate(flags[:]) if is_met}


def _edited(candidate: dict[str, Any], start: int = 0, end: int | None = None) -> str:
    text: str = report.task["sources"][candidate["path"]]
    return text[start : candidate["start"]] + str(candidate["text"]) + text[candidate["end"] : end]


@contextlib.contextmanager
def _on_disk(candidate: dict[str, Any]) -> Iterator[None]:
    path = os.path.join(os.environ["BONSAI_COPY"], candidate["path"])
    with open(path, "rb") as stream:
        original = stream.read()

    def write(data: bytes, stamp: int) -> None:
        with open(path, "wb") as stream:
            stream.write(data)
        os.utime(path, (stamp, stamp))

    encoding = tokenize.detect_encoding(io.BytesIO(original).readline)[0]
    write(_edited(candidate).encode(encoding, "replace"), 10**9 + 1 + candidate["id"])
    yield
    write(original, 10**9)


def _swap_code(candidate: dict[str, Any], live: list[FunctionType]) -> None:
    """Compiles only the edited function, and gives its code to the functions already made."""
    if not live:
        return
    start, end, line, header = candidate["function"]
    text = report.task["sources"][candidate["path"]]
    flags = __future__.annotations.compiler_flag & live[0].__code__.co_flags
    old, new = (
        compile(
            header + "\n" * (line - 1) + body, live[0].__code__.co_filename, "exec", flags, True
        )
        for body in (text[start:end], _edited(candidate, start, end))
    )
    replacements = {(a.co_name, a.co_firstlineno): b for a, b in _pairs(old, new)}
    for function in live:
        code = replacements.get((function.__code__.co_name, function.__code__.co_firstlineno))
        if code and code.co_freevars == function.__code__.co_freevars:
            function.__code__ = code


def _pairs(old: CodeType, new: CodeType) -> Iterator[tuple[CodeType, CodeType]]:
    olds, news = ([c for c in code.co_consts if isinstance(c, CodeType)] for code in (old, new))
    for a, b in zip(olds, news):
        if a.co_name == b.co_name:
            yield a, b
            yield from _pairs(a, b)
