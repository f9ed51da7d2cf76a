"""Notes which lines of the project run, for the reducer. It changes nothing else about a run.

As a script it stands in for `python -S` or `-I`, which import no sitecustomize:
lines.py SCRIPT ARGUMENTS...  or  lines.py -m MODULE ARGUMENTS...
"""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False  # importing typing would take longer than a small run does
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

_lines: dict[str, set[int]] = {}


def start() -> None:
    folder, copy = os.environ["BONSAI_LINES"], os.environ["BONSAI_COPY"] + os.sep
    places: dict[str, set[int] | None] = {}

    def place(filename: str) -> set[int] | None:
        if filename not in places:
            path = os.path.abspath(filename)
            is_ours = path.startswith(copy) and not filename.startswith("<")
            places[filename] = _lines.setdefault(path[len(copy) :], set()) if is_ours else None
        return places[filename]

    def on_call(frame: FrameType, event: str, argument: object) -> Any:
        found = place(frame.f_code.co_filename)
        if found is None:
            return None
        add = found.add

        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            if event == "line":
                add(frame.f_lineno)
            return on_line

        return on_line

    def once(code: CodeType, line: int) -> object:
        found = place(code.co_filename)
        if found is not None:
            found.add(line)
        return monitoring.DISABLE

    def save() -> None:
        sys.settrace(None)
        with open(os.path.join(folder, f"{os.getpid()}.lines"), "a", encoding="utf-8") as stream:
            for path, found in list(_lines.items()):
                print(*found, file=stream, end=f"\t{path}\n")

    atexit.register(save)
    monitoring: Any = getattr(sys, "monitoring", None)
    if monitoring:
        monitoring.use_tool_id(4, "bonsai")
        monitoring.register_callback(4, monitoring.events.LINE, once)
        monitoring.set_events(4, monitoring.events.LINE)
    else:
        import threading

        threading.settrace(on_call)
        sys.settrace(on_call)


def main() -> None:
    import runpy

    is_module = sys.argv[1] == "-m"
    del sys.argv[: 1 + is_module]
    if not sys.flags.isolated:
        sys.path[0] = os.getcwd() if is_module else os.path.dirname(os.path.abspath(sys.argv[0]))
    start()
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
