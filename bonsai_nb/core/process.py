"""The one place that starts processes. They are bounded, and none outlives its owner."""

import contextlib
import gc
import io
import math
import os
import signal
import stat
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, NamedTuple, Self

import psutil

from bonsai_nb.core.check import Ending
from bonsai_nb.core.job import Job

OnLine = Callable[[bytes], None]

HEAD_BYTES, TAIL_BYTES = 4_000, 12_000
_LINE_BYTES = 32 << 20  # a longer line is dropped

# Linux sends the parent-death signal when the *thread* that started a child ends, so every
# child is started from one thread that lasts as long as the interpreter.
_starter = ThreadPoolExecutor(1, "bonsai-start")


class Child:
    """A running command. `on_line` gets each line of its output, whose head and tail are kept.

    Standard error is merged into that output, as in a terminal. A tool that `answers` has two
    pipes, since a warning or a log may come in the middle of a line: `on_line` then gets standard
    output alone, and standard error alone is kept.
    """

    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        on_line: OnLine | None = None,
        kept_bytes: tuple[int, int] = (HEAD_BYTES, TAIL_BYTES),
        answers: bool = False,
    ):
        self._head_bytes, self._tail_bytes = kept_bytes
        self._process = _starter.submit(
            lambda: subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if answers else subprocess.STDOUT,
                start_new_session=True,
            )
        ).result()
        self.pid = self._process.pid
        self._seen: set[psutil.Process] = set()
        self._ended = False
        self._output_lock = threading.Lock()
        self._head, self._tail, self._length = b"", b"", 0
        self._readers = [self._start_reader(self._process.stdout, on_line, keep=not answers)]
        if answers:
            self._readers.append(self._start_reader(self._process.stderr, None, keep=True))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def send(self, data: bytes, close: bool = False) -> threading.Thread:
        """Writes to standard input, without waiting for the child to read it."""

        def write() -> None:
            assert self._process.stdin
            with contextlib.suppress(OSError, ValueError):  # the child has ended
                rest = memoryview(data)
                while rest:
                    rest = rest[self._process.stdin.write(rest) :]
                if close:
                    self._process.stdin.close()

        (writer := threading.Thread(target=write, daemon=True)).start()
        return writer

    def wait(
        self,
        seconds: float,
        job: Job,
        memory: int | None = None,
        until: Callable[[], bool] = lambda: False,
        cpu_seconds: float = math.inf,
    ) -> Ending:
        """Waits until the child exits, passes a limit, or `until` is true. Does not end it."""
        started = weighed = last_open = time.monotonic()
        while self.exit_code is None and not until():
            job.stop_if_cancelled()
            now = time.monotonic()
            if now - started > seconds:
                return "timed out"
            if now - weighed > min(0.2, cpu_seconds / 3):
                weighed = now
                resident, spent = self._usage()
                if memory and resident > memory and self._unshared() > memory:
                    return "ran out of memory"
                if spent > cpu_seconds:
                    return "timed out"
            if self._readers[0].is_alive():  # the end of the output is the first sign of an exit
                self._readers[0].join(min(0.05, 0.01 + (now - started) / 20))
                last_open = time.monotonic()
            else:
                time.sleep(min(0.05, 0.0005 + (now - last_open) / 4))
        return "finished"

    def nudge(self) -> None:
        """Sends SIGURG, which programs ignore unless they ask for it, to those that are busy."""
        for member in self._family() if sys.platform != "win32" else ():
            with contextlib.suppress(psutil.Error):
                if member.status() == psutil.STATUS_RUNNING:
                    member.send_signal(signal.SIGURG)

    def end(self) -> None:
        """Kills the child and everything it started."""
        if self._ended:
            return
        self._ended = True
        family = self._family() | self._seen
        if sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        for member in family:
            with contextlib.suppress(psutil.Error):
                member.kill()
        self._process.wait()
        deadline = time.monotonic() + 2
        while any(map(_is_alive, family)) and time.monotonic() < deadline:
            time.sleep(0.005)
        for reader in self._readers:
            reader.join(2)
        assert self._process.stdin
        self._process.stdin.close()

    def take_output(self) -> str:
        """The head and tail of what was written since the last call."""
        with self._output_lock:
            head, tail, length = self._head, self._tail, self._length
            self._head, self._tail, self._length = b"", b"", 0
        return join_ends(head, tail, length)

    def _start_reader(
        self, stream: IO[bytes] | None, on_line: OnLine | None, keep: bool
    ) -> threading.Thread:
        reader = threading.Thread(target=self._read, args=(stream, on_line, keep), daemon=True)
        reader.start()
        return reader

    def _read(self, stream: IO[bytes], on_line: OnLine | None, keep: bool) -> None:
        pending = bytearray()
        with stream:
            while chunk := stream.read(1 << 16):
                if keep:
                    self._keep(chunk)
                if on_line and len(pending) < _LINE_BYTES and b"\n" not in chunk:
                    pending += chunk
                elif on_line:
                    *lines, rest = bytes(pending + chunk).split(b"\n")
                    pending = bytearray(rest if len(rest) < _LINE_BYTES else b"")
                    for line in lines:
                        on_line(line)
        if on_line and pending and not keep:  # or an answer's last words would be nowhere
            on_line(bytes(pending))

    def _keep(self, chunk: bytes) -> None:
        with self._output_lock:
            room = self._head_bytes - len(self._head)
            self._head += chunk[:room]
            self._tail = (self._tail + chunk[room:])[-self._tail_bytes :]
            self._length += len(chunk)

    def _family(self) -> set[psutil.Process]:
        with contextlib.suppress(psutil.Error):
            if self.exit_code is None:
                leader = psutil.Process(self.pid)
                return {leader, *leader.children(recursive=True)}
        return set()

    def _unshared(self) -> int:
        """Resident bytes, counting once the pages that forks share. It is slower to find."""
        total = 0
        for member in self._family():
            with contextlib.suppress(psutil.Error):
                try:
                    total += getattr(member.memory_full_info(), "pss", member.memory_info().rss)
                except psutil.AccessDenied:
                    total += member.memory_info().rss
        return total

    def _usage(self) -> tuple[int, float]:
        """Resident bytes and processor seconds."""
        family, resident, spent = self._family(), 0, 0.0
        self._seen = family | set(filter(_is_alive, self._seen - family))
        for member in family:
            with contextlib.suppress(psutil.Error):
                resident += member.memory_info().rss
                spent += sum(member.cpu_times()[:2])
        return resident, spent


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def join_ends(head: bytes, tail: bytes, length: int) -> str:
    if length > len(head) + len(tail):
        # Cut between words: half a secret would no longer be recognised, and so not redacted.
        head = b"".join(head.rsplit(None, 1)[:-1])
        tail = b"".join(tail.split(None, 1)[1:])
        head += b"\n[... %d bytes left out ...]\n" % (length - len(head) - len(tail))
    return (head + tail).decode(errors="replace")


def in_fork(work: Callable[[], None], seconds: float) -> str:
    """Calls `work` in a copy of this process, and returns what went wrong, if anything did.

    The copy can read the files that we have open, but neither moves nor writes them, and has
    none of our sockets or pipes.
    """
    with tempfile.TemporaryFile() as problem, warnings.catch_warnings(action="ignore"):
        if not (pid := os.fork()):
            try:
                gc.disable()  # a finalizer could delete a file that we still need
                _let_go(but=problem.fileno())
                sys.stdout = sys.stderr = io.StringIO()
                work()
                os._exit(0)
            except BaseException as error:
                os.write(problem.fileno(), repr(error)[:500].encode(errors="replace"))
            finally:
                os._exit(1)
        copy = psutil.Process(pid)
        try:
            exit_code = copy.wait(seconds)
        except psutil.TimeoutExpired:
            return f"it took more than {seconds:g} s."
        finally:
            with contextlib.suppress(psutil.Error):
                copy.kill()
                copy.wait()
        problem.seek(0)
        return (problem.read().decode() or "the copy crashed.") if exit_code else ""


def _let_go(but: int) -> None:
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
            if descriptor == but:
                continue
            try:  # only Linux opens the file afresh, with an offset of its own
                own = os.open(f"/proc/self/fd/{descriptor}" if is_file else os.devnull, os.O_RDONLY)
                os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR) if is_file else 0, os.SEEK_SET)
            except OSError:
                own = os.open(os.devnull, os.O_RDONLY)
            os.dup2(own, descriptor)
            os.close(own)


class Completed(NamedTuple):
    ending: Ending
    exit_code: int | None
    output: str


def run(argv: Sequence[str], seconds: float, job: Job) -> Completed:
    """For a command whose output is to be shown."""
    with Child(argv) as child:
        child.send(b"", close=True)
        ending = child.wait(seconds, job)
        exit_code = child.exit_code
    return Completed(ending, exit_code, child.take_output())


class Answer(NamedTuple):
    ending: Ending
    exit_code: int | None
    text: str  # the lines of standard output, unless `on_line` took them
    complaint: str  # standard error


def ask(
    argv: Sequence[str],
    seconds: float,
    job: Job | None = None,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    until: Callable[[], bool] = lambda: False,
    on_line: OnLine | None = None,
) -> Answer:
    """For a tool whose output is to be parsed."""
    lines: list[bytes] = []
    with Child(argv, cwd, env, on_line or lines.append, answers=True) as child:
        child.send(stdin, close=True)
        ending = child.wait(seconds, job or Job(), until=until)
        exit_code = child.exit_code
    text = b"\n".join(lines).decode(errors="replace")
    return Answer(ending, exit_code, text, child.take_output().strip())
