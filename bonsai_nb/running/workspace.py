"""A disposable folder that holds exactly one snapshot, and the project's surroundings."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import File, write_file


class Workspace:
    def __init__(
        self, project: Project, files: Mapping[str, File], mounted: bool, folder: Path | None = None
    ):
        """If `mounted`, the sandbox shows the copy at the project's own path.

        Editable installs, absolute paths and links then all lead to the copy. A `folder` is kept.
        """
        self._folder = (
            None
            if folder
            else tempfile.TemporaryDirectory(prefix="bonsai-", ignore_cleanup_errors=True)
        )
        self.scratch = Path(self._folder.name if self._folder else folder or "").resolve()
        self.copy, self.tmp = self.scratch / "copy", self.scratch / "tmp"
        self.project, self.mounted = project, mounted
        self.inside = project.folder if mounted and project.folder else self.copy
        self.directory = ""  # where in it a command starts
        self.mounts: dict[Path, Path] = {}  # where the sandbox is to show what the copy hides
        self.tmp.mkdir(parents=True)
        self.copy.mkdir()
        try:
            self._fill(files)
        except OSError as error:
            self.remove()
            raise CheckError(f"Cannot make a copy to run the check in: {error}") from None

    def _fill(self, files: Mapping[str, File]) -> None:
        links: dict[str, File] = {}
        for path, file in {**self.project.extras, **files}.items():
            if file.mode == "link":
                links[path] = file
                continue
            write_file(self.copy / path, file)
            if path not in files:  # older than any source, so that build tools make it again
                os.utime(self.copy / path, (10**9, 10**9))
        for name, original in self.project.links.items():
            if name not in files and original.exists():
                links |= self._links_to(name, original)
        # Last, and never through one another: nothing may be written outside the copy.
        for path, link in links.items():
            target = self.copy / path
            if target.parent.resolve() == target.parent and not os.path.lexists(target):
                write_file(target, link)

    def _links_to(self, name: str, original: Path) -> dict[str, File]:
        seen_at = original.resolve()
        is_hidden = self.mounted and self.inside in seen_at.parents
        if original.name != "node_modules":
            if is_hidden and not original.is_symlink():
                self.mounts[original] = original
                return {}
            return {name: File(os.fsencode(seen_at), "link")}
        if is_hidden:
            seen_at = self.scratch / "packages" / name
            self.mounts[seen_at] = original
        # A link for each package: tools write caches here, and a workspace's own packages are
        # relative links, which must lead to the copy.
        links = {}
        for package in [*original.iterdir(), *original.glob("@*/*")]:
            within = package.relative_to(original)
            if not package.name.startswith(("@", ".cache", ".vite")):
                target = os.readlink(package) if package.is_symlink() else seen_at / within
                links[f"{name}/{within.as_posix()}"] = File(os.fsencode(target), "link")
        return links

    def save(self) -> None:
        shutil.copytree(self.copy, self.scratch / "saved", symlinks=True)

    def restore(self, files: Mapping[str, File]) -> None:
        """Goes back to what `save` saw, with these files put in. The folder itself stays."""
        for entry in self.copy.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        shutil.copytree(self.scratch / "saved", self.copy, symlinks=True, dirs_exist_ok=True)
        for path, file in files.items():
            (self.copy / path).unlink(missing_ok=True)
            write_file(self.copy / path, file)

    def remove(self) -> None:
        if self._folder:
            self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()
