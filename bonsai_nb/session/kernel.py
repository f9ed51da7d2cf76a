"""Where we are running: in a kernel or not, and in which notebook."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil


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
    yield from _known_to_the_server()
    yield os.environ.get("JPY_SESSION_NAME", "")  # JupyterLab, Notebook, nbconvert
    yield str(kernel_shell().user_ns.get("__vsc_ipynb_file__", ""))
    yield Path(os.environ.get("PYTEST_CURRENT_TEST", "").partition("::")[0]).name  # nbval
    with contextlib.suppress(psutil.Error):  # `jupyter execute`, which tells the kernel nothing
        if parent := psutil.Process().parent():
            words = parent.cmdline()
            named = [word for word in words if word.endswith(".ipynb")]
            if len(named) == 1 and any("execute" in word for word in words):
                yield os.path.join(parent.cwd(), named[0])


def _known_to_the_server() -> list[str]:
    """Only the server that started this kernel knows what the notebook is called after a rename."""
    from urllib.request import ProxyHandler, Request, build_opener

    from ipykernel.connect import get_connection_file

    try:
        connection = Path(get_connection_file())
        about = connection.with_name(f"jpserver-{os.environ['JPY_PARENT_PID']}.json")
        server = json.loads(about.read_bytes())
        token = {"Authorization": f"token {server['token']}"}
        request = Request(f"{server['url']}api/sessions", headers=token)
        with build_opener(ProxyHandler({})).open(request, timeout=5) as response:
            sessions = json.load(response)
        own = [each for each in sessions if connection.stem == f"kernel-{each['kernel']['id']}"]
        paths = [os.path.join(server["root_dir"], each["path"]) for each in own]
    except (OSError, ValueError, LookupError, RuntimeError):  # there is none, or it wants a login
        return []
    # Several notebooks may share a kernel.
    return sorted(paths, key=lambda path: path != os.environ.get("JPY_SESSION_NAME"))


def cell_id() -> str:
    """The running cell's id, where the front end sends it."""
    return str(kernel_shell().get_parent().get("metadata", {}).get("cellId", ""))
