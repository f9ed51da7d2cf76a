"""What confinement denied a test, from what the probe saw the test attempt."""

import ipaddress
import os
import re
import socket
from functools import cached_property
from pathlib import Path

import psutil

from bonsai_nb.core.check import BUILD, COMMAND, file_of_test
from bonsai_nb.core.paths import is_test_path
from bonsai_nb.core.secrets import OUR_KEYS
from bonsai_nb.run.obstacles import Denial, is_hidden, obstacle
from bonsai_nb.run.sandbox import Sandbox
from bonsai_nb.run.witnessed import Attempt, Witnessed
from bonsai_nb.run.workspace import Workspace

# As Python and Node spell an error that the probe would have seen coming. A C library has its own words.
_OWN_SPELLING = re.compile(r"\[Errno -?\d+\]|\bE[A-Z_]{4,}\b")
_NEVER_OURS = ("NameError", "SyntaxError", "IndentationError", "ImportError", "ModuleNotFoundError")
_FIRST_PASSING_PORT = 32768  # from here on, ports are handed out to whoever asks for any


class Denials:
    def __init__(self, witnessed: Witnessed, sandbox: Sandbox, workspace: Workspace):
        self._witnessed = witnessed
        self._sandbox = sandbox
        self._workspace = workspace

    def of_failure(self, test: str, text: str, error: str | None) -> Denial | None:
        """`error` is the type of what it raised, if the probe saw that."""
        denied = [(a, denial) for a, denial in self._denied if a.is_in(test) or not a.test]
        in_text = obstacle(text, self._sandbox, self._workspace)
        if in_text and (denied or not self._is_made_up(in_text, test, error)):
            return in_text
        if error in _NEVER_OURS or test == BUILD:
            return None
        return next((denial for a, denial in denied if self._may_cause_failure(a, test)), None)

    def of_skip(self, test: str) -> Denial | None:
        for attempt, denial in self._denied:
            is_own_file = not attempt.test and file_of_test(test, [attempt.by]) is not None
            is_shared = not attempt.test and attempt.by.endswith("conftest.py")
            if attempt.is_in(test) or is_own_file or is_shared:
                return denial
        return None

    def _is_made_up(self, denial: Denial, test: str, error: str | None) -> bool:
        """Whether the error's text comes from a mock, since nothing of the kind was attempted."""
        is_seen = error is not None or (test not in (COMMAND, BUILD) and self._witnessed.languages)
        has_spawned = any(a.action == "spawn" and a.is_in(test) for a in self._witnessed.attempts)
        has_spawned |= test == COMMAND and self._witnessed.has_spawned
        is_spelt = denial.grant == "network" and _OWN_SPELLING.search(denial.sign)
        return bool(is_seen and is_spelt and not has_spawned)

    def _may_cause_failure(self, attempt: Attempt, test: str) -> bool:
        if attempt.action == "variable" and attempt.target not in OUR_KEYS:
            return False
        if attempt.action == "find":  # programs look for many a file that they do not need
            return bool(attempt.test) and self._path(attempt) in self._workspace.project.withheld
        if attempt.test or test == COMMAND:
            return True
        # While the tests were being loaded. A test file asks in order to decide on a skip.
        is_program = (
            bool(attempt.by) and not is_test_path(attempt.by) and "conftest" not in attempt.by
        )
        return is_program and attempt.action in ("connect", "resolve")

    @cached_property
    def _denied(self) -> list[tuple[Attempt, Denial]]:
        attempts = self._witnessed.attempts
        made = {attempt.target for attempt in attempts if attempt.action == "write"}
        others = (a for a in attempts if a.action == "write" or a.target not in made)
        found = ((attempt, self._denial(attempt)) for attempt in others)
        return [(attempt, denial) for attempt, denial in found if denial]

    def _denial(self, attempt: Attempt) -> Denial | None:
        by, target = attempt.by or "it", attempt.target
        if attempt.action in ("connect", "serve", "resolve") and self._is_cut_off(attempt):
            return Denial("network", sign=f"{by} tries to reach {target}")
        if attempt.action in ("read", "find") and self._is_unreadable(path := self._path(attempt)):
            return Denial("read", str(path), f"{by} looks for {target}")
        if attempt.action == "write" and self._is_unwritable(path := self._path(attempt)):
            return Denial("write", str(path.parent), f"{by} tries to write {target}")
        if attempt.action == "variable" and not self._sandbox.foreign:
            sign = f"{by} looks for ${target}"
            if target in OUR_KEYS and target in os.environ:
                return Denial("env", target, sign)
            if target in self._withheld_variables:
                return Denial("read", str(self._withheld_variables[target]), sign)
        return None

    def _is_cut_off(self, attempt: Attempt) -> bool:
        if self._sandbox.kind == "none" or self._sandbox.settings.network:
            return False
        if self._sandbox.kind == "landlock":  # which stops every TCP connection, and no look-up
            return attempt.action == "connect" or (attempt.action == "serve" and bool(attempt.by))
        if attempt.action == "resolve":
            return _address(attempt.target) is None and not _is_this_machine(attempt.target)
        host, _, port = attempt.target.rpartition(":")
        if attempt.action == "serve" or not port.isdigit():
            return False
        if not _is_this_machine(host):
            return True
        own = [a for a in self._witnessed.attempts if a.action in ("serve", "bind")]
        if any(a.target.endswith(f":{port}") for a in own):
            return False
        # A test of a refused connection takes any free port, and closes it again.
        may_be_own = int(port) >= _FIRST_PASSING_PORT and any(a.target.endswith(":0") for a in own)
        return not may_be_own or int(port) in _ports_in_use()

    def _path(self, attempt: Attempt) -> Path:
        folder = self._workspace.project.folder or self._workspace.inside
        return Path(os.path.normpath(folder / attempt.target))

    def _is_unreadable(self, path: Path) -> bool:
        granted = [granted.expanduser().resolve() for granted in self._sandbox.settings.read]
        is_there = os.path.exists(path) and path not in granted
        return is_there and is_hidden(path, self._sandbox, self._workspace)

    def _is_unwritable(self, path: Path) -> bool:
        sandbox, workspace = self._sandbox, self._workspace
        free = [granted.expanduser().resolve() for granted in sandbox.settings.write]
        free += [workspace.project.folder or workspace.inside, Path("/dev"), Path("/proc")]
        free += [*sandbox.hidden(), *workspace.stand_ins] if sandbox.kind == "bubblewrap" else []
        is_confined = sandbox.kind != "none" and set(free).isdisjoint([path, *path.parents])
        return is_confined and os.access(path.parent, os.W_OK)

    @cached_property
    def _withheld_variables(self) -> dict[str, Path]:
        granted = {path.expanduser().resolve() for path in self._sandbox.settings.read}
        files = (p for p in self._workspace.project.withheld if p.name.startswith(".env"))
        return {
            name: path
            for path in files
            if path.is_file() and path not in granted
            for name in re.findall(
                r"(?m)^\s*(?:export +)?(\w+) *=", path.read_text(errors="replace")
            )
        }


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_this_machine(host: str) -> bool:
    if address := _address(host):
        return address.is_loopback or address.is_unspecified
    return host in ("", "localhost", socket.gethostname())


def _ports_in_use() -> set[int]:
    listening = (c for c in psutil.net_connections("tcp") if c.status == psutil.CONN_LISTEN)
    return {connection.laddr.port for connection in listening if connection.laddr}
