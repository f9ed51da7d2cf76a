"""The shell tool: one command in a fresh, confined copy, whose changes are then read back."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bonsai_nb.agent.tools.files import describe
from bonsai_nb.agent.working_copy import Copy, ToolResult
from bonsai_nb.core import limits
from bonsai_nb.core.errors import EditError, InputError
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project, read_project
from bonsai_nb.core.snapshot import File, Files, read_file
from bonsai_nb.core.text import clean, clip, some
from bonsai_nb.core.walk import is_dependencies
from bonsai_nb.run.commands import Command
from bonsai_nb.run.runner import Runner
from bonsai_nb.run.workspace import Workspace

MOST_FILES = 1000  # that one command may change
MOST_BYTES = 20 * limits.MB
_LONGEST = 100_000  # Linux takes no longer argument

# A courtesy that saves a step. It is the sandbox that protects.
_START = r"(^|[;&|(`\n])\s*(\S*/)?"
_DENIED = {
    "deletes the root or the home folder": _START
    + r"""rm\s+(-\S+\s+)+["']?(/|~|\$HOME|\$\{HOME\})["']?/?\*?["']?(\s|$|[;&|)])""",
    "is a fork bomb": r"(?<![\w:])([\w:]+)\s*\(\)\s*\{\s*\1\s*\|\s*\1\s*&",
    "writes to a disk": _START + r"(mkfs\b|dd\s[^;&|\n]*\bof=/dev/(?!null|std))",
    "acts on the machine": _START + r"(sudo|su|doas|shutdown|reboot|halt|poweroff)(\s|$)",
    "runs a download": _START + r"(curl|wget)\s[^;&|\n]*\|\s*(ba|z)?sh\b",
    "publishes": _START + r"(git\s+push|npm\s+publish|twine\s+upload)\b",
}


def require_allowed(command: str) -> None:
    if not command.strip() or "\0" in command or len(command.encode()) > _LONGEST:
        raise EditError(f"A command must be text of 1 to {_LONGEST:,} bytes.")
    for why, pattern in _DENIED.items():
        if re.search(pattern, command):
            raise EditError(f"Refused: that command {why}.")


def shell(runner: Runner, job: Job, copy: Copy, command: str) -> ToolResult:
    require_allowed(command)
    settings = runner.settings
    place = runner.prepare(job).as_stranger()
    project = _visible(copy.project, place.project)
    place = replace(place, project=project, in_container=bool(settings.docker))
    files = {p: f for p, f in copy.snapshot.items() if not _leads_out(p, f, copy.snapshot)}
    argv = (_shell_program(), "-c", command)
    plain = {"TERM": "dumb", "NO_COLOR": "1"}
    with place.holding(files) as workspace:
        asked = Command(argv, settings.shell_timeout, variables=plain)
        done = place.run_in(workspace, files, asked, job)
        output = done.output.strip("\n")
        if done.ending == "finished":
            changes, note = _read_back(workspace, files, copy)
            changes = {p: f and copy.placeholders.restore_file(f) for p, f in changes.items()}
            copy.placeholders.require_kept(copy.snapshot, changes)
            lines = [f"Exit code {done.exit_code}.", describe(copy.snapshot, changes), note]
        else:  # it may have been stopped in the middle of writing a file
            after = f" after {settings.shell_timeout:g} s" if done.ending == "timed out" else ""
            changes = {}
            lines = [f"The command {done.ending}{after}. Its changes are dropped."]
    heading = " ".join(filter(None, lines))
    text = f"{heading}\n{clip(copy.redact(output), copy.room)}".rstrip()
    return ToolResult(text, changes, failed=done.exit_code != 0)


def _shell_program() -> str:
    return "/bin/bash" if os.path.exists("/bin/bash") else "sh"


def _visible(own: Project, installed: Project) -> Project:
    """The ignore rules bind the shell too. Only installed dependencies are exempt."""
    hidden = {path for path in own.extras if own.ignores(path)}
    for name, path in own.links.items():
        is_barred = path.is_symlink() or own.ignores(f"{name}/" if path.is_dir() else name)
        if is_barred and not is_dependencies(path):
            hidden.add(name)
    originals = [own.folder / name for name in sorted(hidden) if own.folder]
    return replace(
        installed,
        extras={p: file for p, file in installed.extras.items() if p not in hidden},
        links={name: path for name, path in installed.links.items() if name not in hidden},
        withheld=[*own.withheld, *(path for path in originals if not path.is_symlink())],
    )


def _leads_out(path: str, file: File, files: Files) -> bool:
    """Follows a link through the snapshot, as the kernel would through the copy."""
    if file.mode != "link":
        return False
    here = list[str]()
    pending = path.split("/")
    for _ in range(1000):
        if not pending:
            return False
        part = pending.pop(0)
        if part == "..":
            if not here:
                return True
            here.pop()
        elif (found := files.get("/".join([*here, part]))) and found.mode == "link":
            if found.data.startswith(b"/"):
                return True
            pending[:0] = os.fsdecode(found.data).split("/")
        elif part not in ("", "."):
            here.append(part)
    return True  # a loop


def _read_back(
    workspace: Workspace, files: Files, copy: Copy
) -> tuple[dict[str, File | None], str]:
    """What the command changed, and a sentence on what is not kept of that."""
    folder = workspace.copy
    given = workspace.project
    changes: dict[str, File | None] = {}
    try:
        found = read_project(folder)
    except (InputError, OSError):
        return {}, "Its changes are dropped: it left too many files, or unreadable ones."
    dropped = {*found.links, *found.extras, *(str(p.relative_to(folder)) for p in found.withheld)}
    for path, before in files.items():
        try:  # a file that a new rule ignores is still there
            now = found.files.get(path) or _read_plain(folder / path)
            dropped.discard(path)
            if now != before:
                changes[path] = now
        except (OSError, EditError):
            dropped.add(path)
    for path in found.files.keys() - files.keys() - given.extras.keys() - given.links.keys():
        try:
            if path in copy.snapshot or copy.path(path) != path:  # a link that was left out
                raise EditError
            changes[path] = found.files[path]
        except EditError:
            dropped.add(path)
    after = copy.snapshot.changed(changes)
    if link := next(
        (p for p, file in changes.items() if file and _leads_out(p, file, after)), None
    ):
        return {}, f"Its changes are dropped: the link {link} would lead out of the project."
    # Keeping the deletion alone would turn a move into a loss.
    dropped -= {*given.links, *given.extras}
    dropped.update(
        path for path, file in given.extras.items() if found.files.get(path, file) != file
    )
    gone = [path for path, file in changes.items() if not file]
    dropped.update(_strays(folder, after, {files[path].data for path in gone}))
    if dropped and gone:
        return {}, (
            f"Its changes are dropped: it deletes {some(gone)}, "
            f"and {some(_shown(dropped))} cannot be kept."
        )
    size = sum(len(file.data) for file in changes.values() if file)
    if len(changes) > MOST_FILES or size > MOST_BYTES:
        limit = f"{MOST_FILES:,} files or {MOST_BYTES // limits.MB} MB"
        return {}, f"Its changes are dropped: they exceed {limit}."
    if not dropped:
        return changes, ""
    why = "ignored, secret, large or not the session's"
    return changes, f"Not kept ({why}): {some(_shown(dropped))}."


def _strays(folder: Path, kept: Files, deleted: set[bytes]) -> Iterator[str]:
    """Deleted files that turn up where no snapshot looks, as in an ignored `build/`."""
    sizes = set(map(len, deleted)) - {0}
    for above, _, names in os.walk(folder) if sizes else ():
        for path in (Path(above, name) for name in names):
            name = path.relative_to(folder).as_posix()
            with contextlib.suppress(OSError):
                if name not in kept and not path.is_symlink() and path.stat().st_size in sizes:
                    if path.read_bytes() in deleted:
                        yield name


def _shown(paths: set[str]) -> list[str]:
    return sorted(clean(path) for path in paths)


def _read_plain(path: Path) -> File | None:
    """The command may have left anything there: a pipe, a huge file, a link for a folder."""
    if path.parent.resolve() != path.parent or not os.path.lexists(path):
        return None
    if not path.is_symlink() and not (path.is_file() and path.stat().st_size <= limits.FILE_BYTES):
        raise EditError
    return read_file(path)
