"""Tells a failure that confinement or set-up caused from one that the code did.

"Fixing" the first kind would only teach the code to do without its network or its data.
"""

import os
import re
from pathlib import Path

from bonsai_nb.running.sandbox import Sandbox
from bonsai_nb.running.workspace import Workspace

_NO_NETWORK = re.compile(
    r"Errno (101|111|99|-2|-3)\]|ENETUNREACH|ECONNREFUSED|EAI_AGAIN|ENOTFOUND"
    r"|Could not resolve host|Network is unreachable|Couldn't connect to server"
)
_LANDLOCK_NETWORK = re.compile(r"\[Errno 13\] Permission denied(?!:)|connect EACCES")
_NO_WRITING = re.compile(r"[Rr]ead-only file system|EROFS|attempt to write a readonly database")
_DENIED = re.compile(r"[Pp]ermission denied|EACCES")
_ABSENT = re.compile(r"[Nn]o such file|ENOENT|not found|does not exist")
_PATHS = re.compile(r"""'([^'\n]+)'|"([^"\n]+)"|(?<![\w'"])(/[^\s:'"]+)""")
_NO_RUNNER = re.compile(r"No module named '?pytest'?$", re.MULTILINE)


def obstacle(message: str, sandbox: Sandbox, workspace: Workspace) -> str | None:
    """The sentence that names the missing grant, if this failure is of our making."""
    for line in reversed(message.splitlines()):
        # Tracebacks quote source code, indented, and it may merely mention an error.
        if line.startswith(("  ", ">")):
            continue
        if line.lstrip().startswith("WARN") and ".npmrc" in line:  # pnpm says so, and goes on
            continue
        if need := _need(line[:2000], sandbox, workspace):
            return f"The check cannot run as it is confined ({line.strip()[:200]}). {need}"
    if _NO_RUNNER.search(message):
        return "The check needs pytest, which the project's Python does not have."
    return None


def _need(line: str, sandbox: Sandbox, workspace: Workspace) -> str | None:
    project = workspace.project
    names = [next(filter(None, groups)) for groups in _PATHS.findall(line) if "\0" not in line]
    paths = [Path(os.path.normpath((project.folder or workspace.inside) / name)) for name in names]
    granted = [path.expanduser().resolve() for path in sandbox.settings.read]

    if "KeyError" in line:
        withheld = os.environ.keys() - sandbox.environment(workspace).keys()
        if variable := next((name for name in names if name in withheld), None):
            return f"Grant the variable with env=[{variable!r}]."
    if _ABSENT.search(line) or _DENIED.search(line):
        for path in paths:
            if (
                os.path.exists(path)
                and path not in granted
                and _is_hidden(path, sandbox, workspace)
            ):
                return f"Grant it with read=[{str(path)!r}]."
    if sandbox.kind == "none":
        return None
    by_landlock = sandbox.kind == "landlock"
    if not sandbox.settings.network and (
        _NO_NETWORK.search(line) or (by_landlock and _LANDLOCK_NETWORK.search(line))
    ):
        return "Grant it with network=True."
    denied = by_landlock and _DENIED.search(line)
    # In a hidden folder, a write fails for want of the folder that it should go into.
    lost = [
        p for p in paths if os.path.isdir(p.parent) and _is_hidden(p.parent, sandbox, workspace)
    ]
    if _NO_WRITING.search(line) or (denied and paths and os.access(paths[-1].parent, os.W_OK)):
        return f"Grant it with write=[{str(paths[-1].parent) if paths else 'FOLDER'!r}]."
    if _ABSENT.search(line) and lost:
        return f"Grant the folder with read= or write=[{str(lost[-1].parent)!r}]."
    return None


def _is_hidden(path: Path, sandbox: Sandbox, workspace: Workspace) -> bool:
    project, lineage = workspace.project, {path, *path.parents}
    if lineage & set(project.withheld):
        return True
    if project.folder and project.folder in lineage and path != project.folder:
        top = path.relative_to(project.folder).parts[0]
        return not project.whole and not os.path.lexists(workspace.copy / top)
    if sandbox.kind != "bubblewrap" or workspace.scratch in lineage:
        return False
    grants = {p.expanduser().resolve() for p in sandbox.settings.read + sandbox.settings.write}
    is_masked = lineage & set(sandbox.stores()) or set(path.parents) & set(sandbox.hidden())
    return bool(is_masked) and path != project.folder and not lineage & grants
