"""Which file an import means. A wrong guess costs a run, never a wrong result."""

import contextlib
import json
import posixpath
from collections.abc import Iterator
from functools import cached_property

from bonsai_nb.core.snapshot import Files

BROUGHT = "bonsai-outside"  # holds what the project imports from elsewhere on this machine
_ENDINGS = ("", ".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".json", ".d.ts")


class Resolver:
    def __init__(self, files: Files):
        self._files = files

    def resolve(self, importer: str, name: str) -> list[str]:
        """The file itself comes first, then whatever else has to load with it."""
        folder = posixpath.dirname(importer)
        guesses = (
            self._python(folder, name) if importer.endswith(".py") else self._script(folder, name)
        )
        found = next(
            (path for path in map(posixpath.normpath, guesses) if path in self._files), None
        )
        return [found] if found else []

    def packages_above(self, path: str) -> list[str]:
        folder = posixpath.dirname(path.removesuffix("/__init__.py"))
        package = posixpath.join(folder, "__init__.py")
        return [package] if path.endswith(".py") and package in self._files else []

    def _python(self, folder: str, name: str) -> Iterator[str]:
        dots = len(name) - len(name.lstrip("."))
        bases = (
            [posixpath.join(folder, *[".."] * (dots - 1))]
            if dots
            else ["", "src", *_upwards(folder), BROUGHT]
        )
        for base in bases:
            stem = posixpath.join(base, name.lstrip(".").replace(".", "/"))
            yield from (posixpath.join(stem, "__init__.py"), f"{stem}.py")

    def _script(self, folder: str, name: str) -> Iterator[str]:
        stems = [posixpath.join(folder, name)] if name.startswith(".") else []
        for package, (base, main) in self._packages.items():
            if name == package or name.startswith(package + "/"):
                rest = name[len(package) + 1 :] or main
                stems += [posixpath.join(base, rest), posixpath.join(base, "src", rest)]
        if name.startswith(("@/", "~/", "/", "src/")):  # the usual aliases
            rest = name.partition("/")[2]
            stems += [
                posixpath.join(base, within, rest)
                for base in _upwards(folder)
                for within in ("src", "")
            ]
        for stem in stems:
            for form in (stem, posixpath.splitext(stem)[0], f"{stem}/index"):
                yield from (form + ending for ending in _ENDINGS)

    @cached_property
    def _packages(self) -> dict[str, tuple[str, str]]:
        """The folder and the main file of each package of a workspace."""
        found = {}
        for path in self._files:
            if posixpath.basename(path) == "package.json":
                with contextlib.suppress(ValueError, LookupError, TypeError):
                    manifest = json.loads(self._files[path].data)
                    found[str(manifest["name"])] = (
                        posixpath.dirname(path),
                        str(manifest.get("main", "index")),
                    )
        return found


def _upwards(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = posixpath.dirname(folder)
    yield ""
