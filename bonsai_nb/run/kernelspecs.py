"""Which Python a notebook file is run with."""

import os
from pathlib import Path

from bonsai_nb.core.walk import is_shared_folder, project_root
from bonsai_nb.run.interpreter import Interpreter

_ANY_PYTHON = ("", "python", "python2", "python3")  # every environment has a kernel of this name


def notebook_interpreter(path: Path, kernel: str) -> Interpreter:
    """The installed kernel that it names, else the nearest project's environment, else the user's."""
    ours = Interpreter.of(None)
    if python := _python_of(kernel):
        return Interpreter(python, os.pathsep.join([os.path.dirname(python), ours.search_path]))
    top = project_root(path.parent)
    for folder in path.parents:
        found = Interpreter.of(folder)
        if found.source == "project":
            return found
        if folder == top or is_shared_folder(folder.parent):
            break
    return Interpreter.of(path.parent)


def _python_of(kernel: str) -> str | None:
    if kernel.lower() in _ANY_PYTHON:
        return None
    from jupyter_client.kernelspec import KernelSpecManager

    try:
        program = Path(KernelSpecManager().get_kernel_spec(kernel).argv[0])
    except (LookupError, OSError, ValueError):  # the author's kernel, which this machine lacks
        return None
    is_python = program.is_absolute() and program.name.startswith("python") and program.exists()
    return str(program) if is_python else None
