"""Confines a command with Landlock, and ends all its descendants when it or its owner ends.

Usage: supervise.py OPTIONS_JSON COMMAND...    With no command, prints Landlock's version.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import signal
import struct
import sys
from collections.abc import Iterator

libc = ctypes.CDLL(None, use_errno=True)
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
PARENT_DEATH_SIGNAL, CHILD_SUBREAPER, NO_NEW_PRIVILEGES = 1, 36, 38
WRITE_FILE, REMOVE_AND_MAKE, REFER, TRUNCATE = 1 << 1, 0x1FF0, 1 << 13, 1 << 14
READ_FILE = 1 << 2
CONNECT_TCP, SOCKETS_AND_SIGNALS = 2, 3


def call(*arguments: object) -> int:
    answer: int = libc.syscall(*arguments)
    if answer < 0:
        raise OSError(ctypes.get_errno(), "Landlock: " + os.strerror(ctypes.get_errno()))
    return answer


def version() -> int:
    return call(CREATE_RULESET, None, 0, 1)


def readable(path: str, is_allowed: bool, rules: dict[str, bool]) -> Iterator[str]:
    """Landlock can only allow. To deny a path, it allows all that lies beside the way there."""
    is_allowed = rules.get(path, is_allowed)
    prefix = path.rstrip("/") + "/"
    below = {rule: allows for rule, allows in rules.items() if rule.startswith(prefix)}
    if is_allowed and all(below.values()):
        yield path
        return
    on_the_way = {rule[len(prefix) :].partition("/")[0] for rule in below if rule != path}
    for name in on_the_way:
        yield from readable(prefix + name, is_allowed, below)
    if is_allowed:
        with contextlib.suppress(OSError):
            yield from (prefix + name for name in os.listdir(path) if name not in on_the_way)


def confine(writable: list[str], reads: dict[str, bool], network: bool) -> None:
    """`reads` says of real paths whether the files at and under them may be read."""
    abi = version()
    writes = WRITE_FILE | REMOVE_AND_MAKE | REFER | TRUNCATE
    blocked = CONNECT_TCP if abi >= 4 and not network else 0
    scoped = SOCKETS_AND_SIGNALS if abi >= 6 else 0
    attributes = struct.pack("QQQ", writes | READ_FILE, blocked, scoped)
    ruleset = call(CREATE_RULESET, attributes, len(attributes), 0)

    def allow(path: str, access: int, flags: int = 0) -> None:
        descriptor = os.open(path, os.O_PATH | flags)
        try:
            call(ADD_RULE, ruleset, 1, struct.pack("=Qi", access, descriptor), 0)
        finally:
            os.close(descriptor)

    for path in filter(os.path.exists, writable):
        allow(path, writes if os.path.isdir(path) else WRITE_FILE | TRUNCATE)
    for path in readable("/", True, reads):
        with contextlib.suppress(OSError):  # it has gone since, or is another user's
            allow(path, READ_FILE, os.O_NOFOLLOW)  # a link may lead to what is denied
    libc.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    call(RESTRICT_SELF, ruleset, 0)


def end_descendants() -> None:
    """Orphans come to us as children, so killing our children until none is left gets them all."""
    with contextlib.suppress(ChildProcessError):
        while True:
            for pid in filter(str.isdigit, os.listdir("/proc")):
                with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stream:
                    if int(stream.read().rpartition(b")")[2].split()[1]) == os.getpid():
                        os.kill(int(pid), signal.SIGKILL)
            os.wait()


def main(options: str = "", *command: str) -> int:
    if not command:
        print(version())
        return 0
    owner = os.getppid()
    # Blocked and waited for, as it comes once for each of the owner's threads as they die.
    signals = {signal.SIGTERM, signal.SIGCHLD}
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    libc.prctl(PARENT_DEATH_SIGNAL, int(signal.SIGTERM), 0, 0, 0)
    libc.prctl(CHILD_SUBREAPER, 1, 0, 0, 0)
    pid = os.fork()
    if not pid:
        if rules := json.loads(options):
            confine(**rules)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(command[0], command)
    try:
        while os.getppid() == owner and signal.sigwait(signals) == signal.SIGCHLD:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == pid:
                    code = os.waitstatus_to_exitcode(ended[1])
                    return code if code >= 0 else 128 - code
        return 143
    finally:
        end_descendants()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
