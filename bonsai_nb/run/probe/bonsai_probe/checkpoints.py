"""A checkpoint is a process that waits, with the state that some cells left, to be forked.

Each listens on one of a fixed set of pipes, its slot. The first process only passes the host's
requests on. A request is a line: the slot, the slot to go on in, whether the checkpoint is to
stay after that, and the file of the task. In place of the second, "fork" leaves no new checkpoint,
and "none" performs nothing.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import stat
import sys
import warnings
from collections.abc import Callable
from typing import NoReturn

from bonsai_probe import screen

SLOTS = 16
ALONE = 75  # the exit code of a step that leaves a state which a fork would not have whole
RAISED = 76  # and of one that fails, but leaves a state to go on from

_sleepers: set[int] = set()  # the checkpoints that are this process's children


def serve(perform: Callable[[str], int]) -> NoReturn:
    """`perform` is given a task's file, and returns an exit code."""
    pipes = [os.pipe() for _ in range(SLOTS)]
    if not os.fork():
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for _, writing in pipes:
            os.close(writing)  # so that every checkpoint ends with the first process
        _listen([reading for reading, _ in pipes], perform)
    for line in sys.stdin.buffer:
        slot, _, request = line.partition(b" ")
        os.write(pipes[int(slot)][1], request)
    os._exit(0)


def _listen(slots: list[int], perform: Callable[[str], int]) -> NoReturn:
    slot, rewind = 0, _marked()
    while request := os.read(slots[slot], 8192):
        following, stays, task = os.fsdecode(request[:-1]).split(" ", 2)
        if following == "none":
            _finish(task, 0)
            if stays == "0":
                break
        elif following == "fork":
            _finish(task, _in_child(task, perform, rewind))
        else:
            # The cells run on in this process, so their threads and children live, and a fork
            # takes its place as the checkpoint.
            reading, writing = os.pipe()
            runner = os.getpid()
            if pid := _fork(os.fork):
                os.close(reading)
                _sleepers.add(pid)
                code = _step(task, perform, rewind, writing)
                slot, rewind = int(following), _marked()
                os.write(writing, b"%d" % (code or (0 if _can_fork() else ALONE)))
                os.close(writing)
            else:
                os.close(writing)
                os.setpgid(0, 0)
                code = _watch(task, runner, reading)
                _finish(task, code)
                if stays == "0" and code in (0, ALONE):
                    break
    os._exit(0)


def _fork(fork: Callable[[], int]) -> int:
    for pid in list(_sleepers):
        with contextlib.suppress(ChildProcessError):
            if not os.waitpid(pid, os.WNOHANG)[0]:
                continue
        _sleepers.remove(pid)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of forking with threads, which `_can_fork` sees to
        return fork()


def _in_child(task: str, perform: Callable[[str], int], rewind: Callable[[], None]) -> int:
    pid = _fork(screen.fork)
    if not pid:
        os._exit(_performed(task, perform, rewind))
    return screen.wait(pid, lambda: os.path.exists(task + ".stop"))


def _step(task: str, perform: Callable[[str], int], rewind: Callable[[], None], to: int) -> int:
    """Returns only if the step leaves a checkpoint."""
    runner = os.getpid()
    code = _performed(task, perform, rewind)
    if os.getpid() != runner:  # the cell forked
        os._exit(code)
    if code == RAISED and not _can_fork():
        code = 1
    if code not in (0, RAISED):
        os.write(to, b"%d" % code)
        os._exit(code)
    return code


def _performed(task: str, perform: Callable[[str], int], rewind: Callable[[], None]) -> int:
    output = os.open(task + ".output", os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    rewind()
    try:
        return perform(task)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        return 1
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()


def _watch(task: str, runner: int, pipe: int) -> int:
    """Waits for a step's exit code, and ends all that is left of one that did not pass."""
    said = b""
    while not os.path.exists(task + ".stop") and os.getppid() == runner:
        if select.select([pipe], [], [], 0.02)[0]:
            break
    if select.select([pipe], [], [], 0)[0]:
        said = os.read(pipe, 8)
    os.close(pipe)
    code = int(said or -signal.SIGKILL)
    if code not in (0, ALONE, RAISED):
        with contextlib.suppress(OSError):
            os.killpg(runner, signal.SIGKILL)
    return code


def _finish(task: str, code: int) -> None:
    with open(task + ".part", "w") as stream:
        stream.write(str(code))
    os.rename(task + ".part", task + ".done")


def _can_fork() -> bool:
    threading, children = sys.modules.get("threading"), sys.modules.get("multiprocessing")
    workers = threading and [thread for thread in threading.enumerate()[1:] if not thread.daemon]
    return not workers and not (children and children.active_children())


def _marked() -> Callable[[], None]:
    """Notes what forks share or lose: the folder, the place in each file, the state of `random`."""
    offsets = {}
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            status = os.fstat(descriptor)
            if descriptor > 2 and stat.S_ISREG(status.st_mode):
                offsets[descriptor] = status.st_ino, os.lseek(descriptor, 0, os.SEEK_CUR)
    random = sys.modules.get("random")
    seed = random and random.getstate()
    folder = os.getcwd()

    def rewind() -> None:
        os.chdir(folder)  # an earlier run may have replaced it
        for descriptor, (inode, offset) in offsets.items():
            with contextlib.suppress(OSError):  # the garbage collector may have closed it since
                if os.fstat(descriptor).st_ino == inode:
                    os.lseek(descriptor, offset, os.SEEK_SET)
        if random:
            random.setstate(seed)

    return rewind
