"""Says what the project's code reaches for: files, addresses, variables and other programs.

An audit hook sees an operation even if its error is swallowed, and does not see a mock. Whether
confinement stood in the way is for the host to say.
"""

from __future__ import annotations

import contextlib
import os
import sys

from bonsai_probe import tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_MOST = 2000  # messages from one process
_WRITING = os.O_WRONLY | os.O_RDWR
_STANDARD = os.path.dirname(os.__file__) + os.sep
_PROBE = os.path.dirname(__file__)
_LISTENING = "0A"
# Tests may patch these.
_open, _frame, _absolute, _environ = open, sys._getframe, os.path.abspath, os.environ

test = ""
_emit: Callable[..., None] | None = None
_told: set[tuple[object, ...]] = set()
_is_busy = False


def start(emit: Callable[..., None]) -> None:
    global _emit
    is_first = _emit is None
    _emit = emit
    _told.clear()
    if is_first:
        sys.addaudithook(_on_event)
        _listen_to_questions()


def current_test() -> str:
    """A program that a test starts, or a worker of pytest's, knows it from its environment."""
    return test or _environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    global _is_busy
    if event in _HANDLERS and not _is_busy and len(_told) < _MOST:
        _is_busy = True
        try:
            _HANDLERS[event](*arguments)
        except Exception:  # it would be raised in the user's code
            pass
        finally:
            _is_busy = False


def _caller() -> tuple[str, bool] | None:
    """The nearest file of the project on the stack, and whether no package stands in between."""
    frame: Any = _frame(1)
    is_direct = True
    while frame:
        filename = frame.f_code.co_filename
        if filename == "<check>" or filename.startswith("<earlier cell"):
            return filename, is_direct
        if path := tracer.project_path(filename):
            return path, is_direct
        is_standard = (
            filename.startswith((_STANDARD, _PROBE, "<frozen")) and "-packages" not in filename
        )
        is_direct = is_direct and is_standard and "importlib" not in filename
        frame = frame.f_back
    return None


def _tell(kind: str, **fields: object) -> None:
    key = (kind, *fields.values())
    if key not in _told and _emit:
        _told.add(key)
        _emit(kind, **fields)


def _attempt(action: str, target: str, only_direct: bool = False) -> None:
    by, is_direct = _caller() or ("", False)
    if is_direct or not only_direct:
        is_missing = action in ("find", "read") and not os.path.lexists(target)
        _tell(
            "attempt",
            action=action,
            target=target,
            test=current_test(),
            by=by,
            is_missing=is_missing,
        )


def _on_open(file: Any, mode: object, flags: int) -> None:
    if isinstance(file, int) or os.fsdecode(file).endswith((".py", ".pyc", ".report", ".lines")):
        return
    path = _absolute(os.fsdecode(file))
    inner = tracer.project_path(path)
    if flags & _WRITING:
        _attempt("write", path, only_direct=True)
    elif inner and os.path.lexists(path):
        caller = _caller()
        _tell("opened", path=inner, by=caller[0] if caller else "")
    else:
        _attempt("read", path, only_direct=True)


def _on_connect(socket: Any, address: Any) -> None:
    if isinstance(address, tuple):
        is_own = _is_listening(address[1]) and address[0] in ("127.0.0.1", "::1", "localhost", "")
        _attempt("serve" if is_own else "connect", f"{address[0]}:{address[1]}")
    elif address:
        _attempt("read", _absolute(os.fsdecode(address)))


def _is_listening(port: int) -> bool:
    for table in ("tcp", "tcp6", "udp", "udp6"):
        with contextlib.suppress(OSError), _open(f"/proc/net/{table}") as rows:
            for row in map(str.split, rows):
                if row[1].endswith(f":{port:04X}") and (row[3] == _LISTENING or "udp" in table):
                    return True
    return False


def _on_bind(socket: Any, address: Any) -> None:
    if isinstance(address, tuple) and _caller():
        _attempt("bind", f"{address[0]}:{address[1]}")


def _on_lookup(host: Any, *_: object) -> None:
    if host:
        _attempt("resolve", os.fsdecode(host))


def _on_spawn(*_: object) -> None:
    if _caller():
        _attempt("spawn", "")


def _on_native(name: Any, filename: Any = None, *_: object) -> None:
    path = filename or name
    if isinstance(path, str) and path.endswith((".so", ".dylib", ".pyd", ".dll")):
        if inner := tracer.project_path(_absolute(path)):
            _tell("loaded", language="python", native=(inner,))


_HANDLERS: dict[str, Callable[..., None]] = {
    "open": _on_open,
    "socket.connect": _on_connect,
    "socket.sendto": _on_connect,
    "socket.bind": _on_bind,
    "socket.getaddrinfo": _on_lookup,
    "socket.gethostbyname": _on_lookup,
    "subprocess.Popen": _on_spawn,
    "os.system": _on_spawn,
    "import": _on_native,
    "ctypes.dlopen": _on_native,
    "bonsai.missed": lambda action, target: _attempt(action, target, only_direct=True),
}


def _listen_to_questions() -> None:
    """Asking whether a file or a variable is there raises no audit event, but decides a skip."""
    import functools
    import pathlib

    def wrap(owner: Any, name: str, describe: Callable[..., tuple[str, str] | None]) -> None:
        plain = getattr(owner, name)

        @functools.wraps(plain)
        def asking(*arguments: Any, **keywords: Any) -> Any:
            answer = plain(*arguments, **keywords)
            with contextlib.suppress(Exception):
                if missed := describe(answer, *arguments):
                    _on_event("bonsai.missed", missed)
            return answer

        setattr(owner, name, asking)

    def file(answer: bool, path: Any) -> tuple[str, str] | None:
        return None if answer else ("find", _absolute(os.fsdecode(path)))

    def variable(_: object, environ: Any, name: str, *__: object) -> tuple[str, str] | None:
        return None if environ.encodekey(name) in environ._data else ("variable", name)

    for name in ("exists", "isfile", "isdir"):
        wrap(os.path, name, file)
    for name in ("exists", "is_file", "is_dir"):
        wrap(pathlib.Path, name, file)
    for name in ("get", "__contains__"):
        wrap(type(_environ), name, variable)


def name_the_packages() -> None:
    """Which top-level modules came from an installation, and not from the copy."""
    installed = []
    for name, module in list(sys.modules.items()):
        if "." not in name and type(module) is type(sys):
            file = vars(module).get("__file__") or str(vars(module).get("__path__"))
            if "-packages" in file:
                installed.append(name)
    _tell("loaded", language="python", installed=tuple(sorted(installed)))
