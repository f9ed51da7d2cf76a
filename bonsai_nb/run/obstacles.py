"""Tells from its text a failure that confinement or set-up caused, where the probe cannot look.

"Fixing" the first kind would only teach the code to do without its network or its data.
"""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from bonsai_nb.run.home import in_real_home
from bonsai_nb.run.sandbox import Sandbox
from bonsai_nb.run.workspace import Workspace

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


@dataclass(frozen=True)
class Denial:
    """What a run lacked."""

    grant: Literal["network", "env", "read", "write", "folder", "pytest"]
    value: str = ""  # the variable or path
    sign: str = ""  # how that showed

    def __str__(self) -> str:
        return self.advice(for_terminal=False)

    def advice(self, for_terminal: bool) -> str:
        if self.grant == "pytest":
            return "The check needs pytest, which the project's Python does not have."
        subject = "command" if for_terminal else "check"
        return (
            f"The {subject} cannot run as it is confined ({self.sign}). {self.remedy(for_terminal)}"
        )

    def remedy(self, for_terminal: bool) -> str:
        names = ["read", "write"] if self.grant == "folder" else [self.grant]
        if for_terminal:
            way = " or ".join(f"--{name}" for name in names)
            way += f" {self.value!r}" if self.value else ""
        else:
            way = " or ".join(f"{name}=" for name in names)
            way += f"[{self.value!r}]" if self.value else "True"
        what = {"env": "the variable", "folder": "the folder"}.get(self.grant, "it")
        return f"Grant {what} with {way}."


def obstacle(message: str, sandbox: Sandbox, workspace: Workspace) -> Denial | None:
    """The missing grant, if this failure is of our making."""
    for line in reversed(message.splitlines()):
        # Tracebacks quote source code, indented, and it may merely mention an error.
        if line.startswith(("  ", ">")):
            continue
        if need := _need(line[:2000], sandbox, workspace):
            return replace(need, sign=line.strip()[:200])
    if _NO_RUNNER.search(message):
        return Denial("pytest")
    return None


def _need(line: str, sandbox: Sandbox, workspace: Workspace) -> Denial | None:
    project = workspace.project
    names = [next(filter(None, groups)) for groups in _PATHS.findall(line) if "\0" not in line]
    paths = [Path(os.path.normpath((project.folder or workspace.inside) / name)) for name in names]
    paths = list(map(in_real_home, paths))
    granted = [path.expanduser().resolve() for path in sandbox.settings.read]

    if "KeyError" in line:
        withheld = os.environ.keys() - sandbox.environment(workspace).keys()
        if variable := next((name for name in names if name in withheld), None):
            return Denial("env", variable)
    if _ABSENT.search(line) or _DENIED.search(line):
        for path in paths:
            if os.path.exists(path) and path not in granted and is_hidden(path, sandbox, workspace):
                return Denial("read", str(path))
    if sandbox.kind == "none":
        return None
    by_landlock = sandbox.kind == "landlock"
    if not sandbox.settings.network and (
        _NO_NETWORK.search(line) or (by_landlock and _LANDLOCK_NETWORK.search(line))
    ):
        return Denial("network")
    denied = by_landlock and _DENIED.search(line)
    # In a hidden folder, a write fails for want of the folder that it should go into.
    lost = [p for p in paths if os.path.isdir(p.parent) and is_hidden(p.parent, sandbox, workspace)]
    if _NO_WRITING.search(line) or (denied and paths and os.access(paths[-1].parent, os.W_OK)):
        return Denial("write", str(paths[-1].parent) if paths else "FOLDER")
    if _ABSENT.search(line) and lost:
        return Denial("folder", str(lost[-1].parent))
    return None


def is_hidden(path: Path, sandbox: Sandbox, workspace: Workspace) -> bool:
    project, lineage = workspace.project, {path, *path.parents}
    if lineage & set(project.withheld):
        return True
    if project.folder and project.folder in lineage and path != project.folder:
        top = path.relative_to(project.folder).parts[0]
        return not project.whole and not os.path.lexists(workspace.copy / top)
    if sandbox.kind == "none" or workspace.scratch in lineage:
        return False
    grants = {p.expanduser().resolve() for p in sandbox.settings.read + sandbox.settings.write}
    grants |= set(project.cells.readable if project.cells else ()) - set(sandbox.stores())
    masks = {*sandbox.stores(), *(folder for folder in sandbox.hidden() if folder != path)}
    nearest = next((above for above in (path, *path.parents) if above in masks | grants), None)
    return nearest in masks - grants and path != project.folder
