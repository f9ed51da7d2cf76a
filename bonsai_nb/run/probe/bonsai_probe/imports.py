"""Makes imports find the copy, however the original is installed."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location

TYPE_CHECKING = False  # every Python of a run loads this file, and `typing` is slow to import
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any


def prefer_the_copy() -> None:
    copy = os.environ["BONSAI_COPY"]
    for original in os.environ["BONSAI_ORIGINALS"].split(os.pathsep):
        if original and original != copy:
            finder = _CopyFinder(original, copy)
            sys.path[:] = [finder.twin(entry) or entry for entry in sys.path]
            sys.meta_path.insert(0, finder)
    # Ahead of an installed release of the project, but behind the standard library.
    packages = next((i for i, entry in enumerate(sys.path) if entry.endswith("-packages")), None)
    place = len(sys.path) if packages is None else packages
    sys.path[place:place] = filter(None, os.environ["BONSAI_SOURCES"].split(os.pathsep))
    if lent := os.environ.get("BONSAI_PYTEST"):
        sys.meta_path.append(_PytestFinder(lent))


class _PytestFinder:
    """Comes last, so it serves only an environment that has no pytest of its own."""

    _PACKAGES = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")

    def __init__(self, folder: str):
        self.folder = folder
        self.is_lending = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if sys.version_info < (3, 11):  # ours would need packages that we do not have
            return None
        self.is_lending |= name == "pytest"
        is_lent = self.is_lending and name in self._PACKAGES
        return PathFinder.find_spec(name, [self.folder]) if is_lent else None

    def find_distributions(self, context: Any) -> Iterable[Any]:
        from importlib import metadata

        is_lent = (
            self.is_lending and context.name in self._PACKAGES and self.folder not in context.path
        )
        return metadata.distributions(name=context.name, path=[self.folder]) if is_lent else ()


class _CopyFinder:
    """Editable installs may map a package to its folder with a finder instead of a path entry."""

    def __init__(self, original: str, copy: str):
        self.original, self.copy = original, copy

    def twin(self, path: str) -> str | None:
        real = os.path.realpath(path) + os.sep
        if not os.path.isabs(path) or not real.startswith(self.original + os.sep):
            return None
        twin = os.path.normpath(os.path.join(self.copy, os.path.relpath(real, self.original)))
        is_copied = os.path.realpath(twin) == twin  # dependencies are links back to the original
        return twin if is_copied and os.path.exists(twin) else None

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            find = getattr(finder, "find_spec", None)
            spec: ModuleSpec | None = find(name, path, target) if find else None
            if spec:
                twin = spec.has_location and spec.origin and self.twin(spec.origin)
                return spec_from_file_location(name, twin) if twin else spec
        return None
