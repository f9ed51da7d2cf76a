"""What is done between checkpoints, and before a cell that starts from one."""

from __future__ import annotations

import builtins
import contextlib
import hashlib
import os
import pickle
import re
import sys
from types import ModuleType
from typing import Any

from bonsai_probe import checkpoints, notebook, report, restore, statements, values

_WORD = re.compile(r"[^\W\d]\w*")


def take(task: dict[str, Any], namespace: dict[str, Any]) -> int:
    """A step is a cell of a file, or the making of a kernel's state."""
    step = run_cell if task["step"] == "cell" else _state
    name = task.get("name", "the state")
    report.plan([name])
    with notebook.showing() as shown:
        failure = statements.attempt(name, lambda: step(task, namespace))
    if task["step"] != "cell":
        return 1 if failure else 0
    for output in shown:
        report.emit("shown", **output)
    if failure and task["goes_on"]:
        notebook.run_imports(task["path"], namespace)
        return checkpoints.RAISED
    return 1 if failure else 0


def run_cell(task: dict[str, Any], namespace: dict[str, Any]) -> None:
    if task["is_first"]:
        notebook.begin_notebook()
    if task.get("only_imports"):
        notebook.run_imports(task["path"], namespace)
        return
    try:
        notebook.run(task["path"], namespace, count=task["count"])
    except BaseException as error:
        meant = getattr(builtins, task["meant"], None)  # IOError is now OSError
        names = [kind.__name__ for kind in type(error).__mro__]
        if task["meant"] not in names and not (
            isinstance(meant, type) and isinstance(error, meant)
        ):
            raise
        notebook.keep("error", type(error).__name__)


def _state(task: dict[str, Any], namespace: dict[str, Any]) -> None:
    def execute(source: str) -> None:
        restore.load_spare(_WORD.findall(source))
        statements.execute(notebook.with_magics(source), "<earlier cell>", namespace)

    if "variables" in task:
        restore.load(task["variables"], task["remake"], execute)
    for source in task["setup"]:
        execute(source)
    _run_again(task.get("first", []), namespace)


def before_the_cell(main: str, namespace: dict[str, Any]) -> None:
    """Runs again what a change calls for. The search makes its changes on disk, unknown to the host."""
    plan = report.task["rerun"]
    due = list(plan["always"])
    for path, digest in plan["digests"].items():
        if hashlib.sha256(_read(path)).hexdigest() != digest:
            due += plan["if_changed"][path]
    modules = [path for path in dict.fromkeys(due) if path not in plan["order"]]
    cells = [path for path in plan["order"] if path in due]
    text = _read(main).decode(errors="replace")
    restore.load_spare(_WORD.findall(f"{text}\n{report.task.get('check', '')}"))
    for path in modules:
        _reload(_in_copy(path))
    with open(os.devnull, "w") as sink, contextlib.redirect_stdout(sink):
        _run_again(cells, namespace)


def _run_again(cells: list[str], namespace: dict[str, Any]) -> None:
    for path in cells:
        restore.load_spare(_WORD.findall(_read(path).decode(errors="replace")))
    for path in cells:
        notebook.run(path, namespace)


def compare(task: dict[str, Any], namespace: dict[str, Any]) -> int:
    """Runs cells again. Each name is a test: that its value is then as it was."""
    restore.load_spare(task["names"])
    before = {name: values.digest(namespace[name]) for name in task["names"] if name in namespace}
    _run_again(task["cells"], namespace)
    for name, digest in before.items():
        is_same = name in namespace and digest in ("", values.digest(namespace[name]))
        report.outcome(name, "passed" if is_same else "failed")
    return 0


def changes(task: dict[str, Any], main: str, namespace: dict[str, Any]) -> int:
    """Each name is a test: that the cell, as far as it gets, leaves its value alone.

    After other `cells` have run again, a change counts only if it leads to the kernel's value.
    """

    def contents() -> dict[str, object]:
        return {name: _content(namespace.get(name)) for name in task["names"]}

    restore.load_spare(task["names"])
    before = kernels = contents()
    if task["cells"]:
        _run_again(task["cells"], namespace)
        before = contents()
    try:
        notebook.run(main, namespace)
    except BaseException as error:
        report.described(main, error)
    for name, after in contents().items():
        is_changed = after != before[name] and (not task["cells"] or after == kernels[name])
        report.outcome(name, "failed" if is_changed else "passed")
    return 0


def _content(value: object) -> object:
    """Tells a value from what it was, also where `digest` cannot, as for an iterator."""
    if digest := values.digest(value):
        return digest
    try:
        return hashlib.sha256(pickle.dumps(value)).digest()
    except Exception:
        return restore.position(value)


def _reload(path: str) -> None:
    """In place, as the kernel does after an apply, so that old references reach the new code."""
    for module in list(sys.modules.values()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if (
            file
            and os.path.basename(file) == os.path.basename(path)
            and os.path.samefile(file, path)
        ):
            module.__cached__ = None  # type: ignore[attr-defined]
            try:
                from IPython.extensions.autoreload import superreload as reload
            except ImportError:
                from importlib import reload  # type: ignore[assignment]
            reload(module)  # type: ignore[no-untyped-call]


def _read(path: str) -> bytes:
    with open(_in_copy(path), "rb") as stream:
        return stream.read()


def _in_copy(path: str) -> str:
    return os.path.join(os.environ["BONSAI_COPY"], path)  # a cell may have changed directory
