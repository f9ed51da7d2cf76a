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
    def __init__(self, project: Project, files: Mapping[str, File], mounted: bool):
        """If `mounted`, the sandbox shows the copy at the project's own path.

        Editable installs, absolute paths and links then all lead to the copy.
        """
        self._folder = tempfile.TemporaryDirectory(prefix="bonsai-", ignore_cleanup_errors=True)
        self.scratch = Path(self._folder.name).resolve()
        self.copy, self.tmp = self.scratch / "copy", self.scratch / "tmp"
        self.project, self.mounted = project, mounted
        self.inside = project.folder if mounted and project.folder else self.copy
        self.links = [name for name in project.links if name not in files]
        self.tmp.mkdir()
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
        for name in self.links:
            assert self.project.folder
            original = self.project.folder / name
            if original.is_symlink() or not self.mounted:
                links[name] = File(os.fsencode(original.resolve()), "link")
        # Last, and never through one another: nothing may be written outside the copy.
        for path, link in links.items():
            target = self.copy / path
            if target.parent.resolve() == target.parent and not os.path.lexists(target):
                write_file(target, link)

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
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()
