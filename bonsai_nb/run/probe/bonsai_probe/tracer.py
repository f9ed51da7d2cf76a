"""Notes which lines of the project run, test by test. It changes nothing else about a run.

So it imports nothing that a project could have a module for, and writes its own simple format:
for each test a row of fields that end in NUL: name, seconds, then path and line numbers in turn.

As a script it stands in for `python -S` or `-I`, which import no sitecustomize:
tracer.py SCRIPT ARGUMENTS...  or  tracer.py -m MODULE ARGUMENTS...
"""

from __future__ import annotations

import atexit
import os
import sys
import time

TYPE_CHECKING = False  # importing typing would take longer than a small run does
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

_TOOL = 4
_COPY = os.environ["BONSAI_COPY"] + os.sep
_START = os.getcwd()
# Tests may patch these while we are still tracing.
_open, _write, _close, _clock, _environ = os.open, os.write, os.close, time.perf_counter, os.environ
_monitoring: Any = getattr(sys, "monitoring", None)

_folder = ""
_is_waiting = False
_test = os.environ.get("BONSAI_TEST", "")  # a program that a test starts runs for that test
_since: float | None = None if _test else _clock()
_lines: dict[str, set[int]] = {}
_by_filename: dict[str, set[int] | None] = {}


def project_path(filename: str) -> str | None:
    path = os.path.normpath(os.path.join(_START, filename))
    if filename.startswith("<") or not path.startswith(_COPY):
        return None
    if path.endswith((".pyx", ".pxi", ".pxd")) and not os.path.exists(path):
        return None  # Cython names a library's source relative to where it was built
    inner = path[len(_COPY) :].replace(os.sep, "/")
    return None if "-packages/" in inner else inner


def start(folder: str, is_fresh: bool = False) -> None:
    """`is_fresh` says that this interpreter has yet to run the project's code."""
    global _folder, _is_waiting
    is_first, _folder = not _folder, folder
    if not is_first:
        return
    atexit.register(switch, "")
    if _monitoring:
        _monitoring.use_tool_id(_TOOL, "bonsai")
        _monitoring.register_callback(_TOOL, _monitoring.events.LINE, _on_first_time)
        _monitoring.set_events(_TOOL, _monitoring.events.LINE)
    else:
        import threading

        threading.settrace(_on_call)
        files = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
        _is_waiting = is_fresh and not any(isinstance(f, str) and project_path(f) for f in files)
        if _is_waiting:
            _wait(threading.Thread)
        else:
            sys.settrace(_on_call)


def _wait(thread_class: Any) -> None:
    """Before Python 3.12 every call pays for a tracer, and importing pytest would take twice as long.

    So it waits for the project's first code, or for a thread, which could be the one to load that.
    """
    plain_start = thread_class.start

    def start_thread(self: Any) -> None:
        stop_waiting()
        plain_start(self)

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if _is_waiting and event in ("exec", "function.__new__"):
            if project_path(getattr(arguments[0], "co_filename", "<none>")):
                stop_waiting()

    thread_class.start = start_thread
    sys.addaudithook(on_event)


def stop_waiting() -> None:
    global _is_waiting
    if _is_waiting:
        _is_waiting = False
        if not sys.gettrace():  # a debugger or coverage.py has come since
            sys.settrace(_on_call)


def unwatched(function: Any) -> Any:
    def without_tracing(*arguments: Any, **keywords: Any) -> Any:
        tracing = sys.gettrace()
        if tracing is _on_call:
            sys.settrace(None)
        try:
            return function(*arguments, **keywords)
        finally:
            if tracing is _on_call:
                sys.settrace(_on_call)

    return without_tracing


def switch(test: str) -> None:
    """Saves what has run so far. What runs next is this test's, or with "" no test's."""
    global _test, _since
    if not _folder:
        return
    fields = [_test, str(_clock() - _since if _since else 0)]
    for path, found in list(_lines.items()):
        if found:
            fields += [path, " ".join(map(str, list(found)))]
            found.clear()  # in place, since a suspended generator still adds to its set
    dump = _open(f"{_folder}/{os.getpid()}.lines", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    _write(dump, "\0".join([*fields, "\n"]).encode(errors="replace"))
    _close(dump)
    _test = _environ["BONSAI_TEST"] = test.replace("\0", "").encode(errors="replace").decode()
    _since = _clock()
    if _monitoring:
        _monitoring.restart_events()
    elif test or not _is_waiting:
        sys.settrace(_on_call)  # again, as Python drops a tracer that overflows the stack


def _lines_of(filename: str) -> set[int] | None:
    if filename not in _by_filename:
        path = project_path(filename)
        _by_filename[filename] = _lines.setdefault(path, set()) if path else None
    return _by_filename[filename]


def _on_first_time(code: CodeType, line: int) -> object:
    found = _lines_of(code.co_filename)
    if found is not None:
        found.add(line)
    return _monitoring.DISABLE


def _on_call(frame: FrameType, event: str, argument: object) -> Any:
    filename = frame.f_code.co_filename
    found = _by_filename[filename] if filename in _by_filename else _lines_of(filename)
    if found is None:
        return None
    add = found.add

    def on_line(frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            add(frame.f_lineno)
        return on_line

    return on_line


def main() -> None:
    import runpy

    del sys.argv[0]
    is_module = sys.argv[0] == "-m"
    if is_module:
        del sys.argv[0]
    if not sys.flags.isolated:
        sys.path[0] = os.getcwd() if is_module else os.path.dirname(os.path.abspath(sys.argv[0]))
    start(os.environ["BONSAI_LINES"])
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
