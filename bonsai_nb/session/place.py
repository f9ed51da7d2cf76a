"""Where we are running: in a kernel or not, in which notebook, and for a cell or for a click."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from bonsai_nb.core.config import home
from bonsai_nb.core.project import project_root
from bonsai_nb.core.snapshot import fingerprint

_thread = threading.local()


def is_click() -> bool:
    return bool(getattr(_thread, "is_click", False))


@contextlib.contextmanager
def clicking() -> Iterator[None]:
    """Within this, in this thread, calls are new work and never replays."""
    _thread.is_click = True
    try:
        yield
    finally:
        _thread.is_click = False


def kernel_shell() -> Any:
    """IPython's shell if this is a Jupyter kernel, else None. Imports nothing."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    return shell if hasattr(shell, "kernel") else None


def current_notebook() -> Path | None:
    if kernel_shell() is None:
        return None
    paths = (Path(guess) for guess in _guesses() if guess.endswith(".ipynb"))
    return next((path.resolve() for path in paths if path.is_file()), None)


def _guesses() -> Iterator[str]:
    yield os.environ.get("JPY_SESSION_NAME", "")  # JupyterLab, Notebook, nbconvert
    yield str(kernel_shell().user_ns.get("__vsc_ipynb_file__", ""))
    yield Path(os.environ.get("PYTEST_CURRENT_TEST", "").partition("::")[0]).name  # nbval
    with contextlib.suppress(psutil.Error):  # `jupyter execute`, which tells the kernel nothing
        if parent := psutil.Process().parent():
            words = parent.cmdline()
            named = [word for word in words if word.endswith(".ipynb")]
            if len(named) == 1 and any("execute" in word for word in words):
                yield os.path.join(parent.cwd(), named[0])


def records_of(path: Path) -> Path:
    """Where the command line keeps a project's journals: in our home, not in the project."""
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    folder = project_root(folder) or folder
    return home("data") / "sessions" / f"{folder.name}-{fingerprint(str(folder))}"


def cell_id() -> str:
    """The running cell's id, where the front end sends it."""
    return str(kernel_shell().get_parent().get("metadata", {}).get("cellId", ""))
