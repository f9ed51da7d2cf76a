"""The project as the tools see it: one snapshot, behind the ignore rules, with secrets hidden."""

import posixpath
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from bonsai_nb.core import limits
from bonsai_nb.core.edits import is_text, text_of, unified_diff
from bonsai_nb.core.errors import EditError
from bonsai_nb.core.placeholders import Placeholders
from bonsai_nb.core.project import Project
from bonsai_nb.core.secrets import is_credential
from bonsai_nb.core.snapshot import Changes, File, Snapshot, inside_path
from bonsai_nb.languages import notebook_text


@dataclass(frozen=True)
class ToolResult:
    """What a tool gives: words for the model, and changes that are not yet a node."""

    text: str
    changes: Changes = field(default_factory=dict)
    failed: bool = False


@dataclass(frozen=True)
class Copy:
    snapshot: Snapshot
    project: Project
    placeholders: Placeholders
    room: int = 6000  # characters that one result may take

    def redact(self, text: str) -> str:
        return self.placeholders.redact(text)

    def relative(self, given: str) -> str:
        """The shell shows the copy at the project's own path, so a model may well use that."""
        path = PurePosixPath(posixpath.normpath(given.strip()))
        folder = self.project.folder
        is_inside = folder and path.is_relative_to(folder)
        return str(path.relative_to(folder) if folder and is_inside else path)

    def path(self, given: str) -> str:
        """The one gate for paths. Nothing here follows a link, as nothing here is on disk."""
        path = self.relative(given)
        if inside_path(path) in self.snapshot:
            return path
        lineage = [str(part) for part in (PurePosixPath(path), *PurePosixPath(path).parents[:-1])]
        if not path.isprintable() or any(len(name.encode()) > 255 for name in path.split("/")):
            raise EditError(f"{path[:80]!r} cannot be a file's name.")
        if any(is_credential((self.project.folder or Path()) / part) for part in lineage):
            raise EditError(f"{path} is for credentials, which the tools may not touch.")
        if self.project.ignores(path):
            raise EditError(f"{path} is ignored by the project, so the tools may not touch it.")
        if path in self.project.links and self.project.links[path].is_file():
            raise EditError(f"{path} is over {limits.FILE_BYTES // limits.MB} MB: too large.")
        if any(part in self.project.links or part in self.project.extras for part in lineage):
            raise EditError(f"{path} is not part of the code that is being worked on.")
        if link := next((part for part in lineage if part in self.snapshot), None):
            raise EditError(f"There is no {path}: {link} is a file or a link, not a folder.")
        return path

    def file(self, path: str) -> File:
        if path not in self.snapshot:
            name = posixpath.basename(path)
            near = [other for other in self.snapshot if posixpath.basename(other) == name]
            near = near or [word for word in path.split() if word in self.snapshot]  # a command
            advice = f"Did you mean {' or '.join(near[:3])}?" if near else "Find it with glob."
            advice += " A command is for shell." if " " in path else ""
            raise EditError(f"There is no file {path}. {advice}")
        return self.snapshot[path]

    def text(self, path: str) -> str:
        """As the model reads and edits it: with a placeholder for each secret."""
        return self.placeholders.hide(view(path, self.file(path)))

    def under(self, folder: str) -> list[str]:
        return sorted(path for path in self.snapshot if path.startswith(f"{folder}/"))

    def diff(self, changes: Changes) -> str:
        """For a person to approve."""

        def shown(files: Changes) -> Snapshot:
            return Snapshot({p: _readable(p, file) for p, file in files.items() if file})

        before = shown({path: self.snapshot.get(path) for path in changes})
        return self.redact(unified_diff(before, shown(changes), changes).decode(errors="replace"))


def view(path: str, file: File) -> str:
    if file.mode == "link":
        raise EditError(f"{path} is a symbolic link, which the tools do not follow.")
    if not is_text(file):
        raise EditError(f"{path} is a binary file of {len(file.data):,} bytes.")
    text = text_of(path, file)
    return notebook_text.as_cells(path, text) if path.endswith(".ipynb") else text


def _readable(path: str, file: File) -> File:
    try:
        return File(view(path, file).encode(), file.mode)
    except EditError as error:
        return File(f"{error}\n".encode())
