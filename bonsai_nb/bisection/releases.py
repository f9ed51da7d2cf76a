"""A dependency's published releases, each installed apart and put in front of the user's own."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib import metadata
from itertools import pairwise
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from bonsai_nb.bisection.registries import (
    Published,
    find_links,
    from_index,
    from_npm,
    npm_version,
    parse_version,
)
from bonsai_nb.bisection.versions import Variant
from bonsai_nb.core.config import require_trust
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import Files, read_file
from bonsai_nb.run.install import Installation
from bonsai_nb.run.interpreter import sites_under
from bonsai_nb.run.place import Place
from bonsai_nb.run.toolchains import Toolchain

_SPEC = re.compile(r"\s*((?:@[\w.-]+/)?\w[\w.-]*)\s*(?:==\s*|@(?=\d))v?(\S+)\s*")
_IN_COPY = ".release"  # where a Python release is, first on the path


def is_release(text: str) -> bool:
    return bool(_SPEC.fullmatch(text))


class Releases:
    def __init__(
        self,
        project: Project,
        files: Files,
        place: Place,
        ends: tuple[str, str | None],
        is_trusted: bool,
    ):
        found = _SPEC.fullmatch(ends[0])
        assert found
        self.name = found[1]
        self._project, self._files, self._place = project, files, place
        in_node = place.project.links.get("node_modules", Path(os.devnull)) / self.name
        listed = f'"{self.name}"'.encode() in getattr(files.get("package.json"), "data", b"")
        self.is_npm = in_node.is_dir() or listed or self.name.startswith("@")
        self._sites = sites_under(Path(place.interpreter.python).parent.parent)
        registry = "npm" if self.is_npm else "PyPI"
        require_trust(
            f"{registry}:{self.name}",
            f"Searching the releases of {self.name} downloads them from {registry}, and runs your "
            "code on each, confined. Do you trust that package?",
            is_trusted,
        )
        published = from_npm(self.name) if self.is_npm else from_index(self.name, self._python())
        ours = npm_version(in_node) if self.is_npm else self._installed(self.name)
        other = _SPEC.fullmatch(ends[1] or "")
        if other and canonicalize_name(other[1]) != canonicalize_name(self.name):
            raise InputError(f"The two ends name different packages: {self.name} and {other[1]}.")
        newest = max((v for v in published if not v.is_prerelease), default="")
        good = self._known(found[2], published)
        bad = self._known((other[2] if other else ends[1]) or ours or str(newest), published)
        if good >= bad:
            raise InputError(f"The good release, {good}, must be older than the bad one, {bad}.")
        between = [v for v in sorted(published) if good < v < bad and not v.is_prerelease]
        self.left_out = [published[v][0] for v in between if not published[v][1]]
        line = [published[v][0] for v in (good, *(v for v in between if published[v][1]), bad)]
        self.good, self.bad = line[0], line[-1]
        self.parents = {version: [before] for before, version in pairwise(line)}

    def _known(self, text: str, published: Published) -> Version:
        if (version := parse_version(text)) in published and version:
            return version
        near = ", ".join(published[v][0] for v in sorted(published)[-8:])
        raise InputError(f"{self.name} has no release {text}. Its latest are {near}.")

    def title(self, version: str) -> str:
        return f"{self.name} {version}"

    def pin(self, version: str) -> str:
        return f"{self.name}@{version}" if self.is_npm else f"{self.name}=={version}"

    def ways(self, failing: list[str]) -> Iterator[None]:
        yield

    def own_files(self, version: str, job: Job) -> Files:
        top = self._install(version, job)
        paths = (path for path in top.rglob("*") if path.is_file())
        return {p.relative_to(top).as_posix(): file for p in paths if (file := read_file(p))}

    def variant(self, version: str, job: Job, own: Files | None = None) -> Variant:
        name = f"node_modules/{self.name}" if self.is_npm else _IN_COPY
        links = {**self._project.links, name: self._install(version, job)}
        if self.is_npm:  # where the release finds what it requires
            links[f"{_IN_COPY}/packages"] = links[name].parents[self.name.count("/")].parent
        files = {**self._files, **{f"{name}/{path}": file for path, file in (own or {}).items()}}
        project = replace(self._project, links=links)
        if self.is_npm:
            return Variant(project, files, is_portable=False)
        warn = {"PYTHONWARNINGS": "default"}
        return Variant(project, files, {"PYTHONPATH": [_IN_COPY]}, warn, is_portable=False)

    def _install(self, version: str, job: Job) -> Path:
        if self.is_npm:
            npm = ("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix=.")
            return self._prepared((*npm, self.pin(version)), job) / "node_modules" / self.name
        step = (
            *("{uv}", "pip", "install", "--only-binary=:all:", "--target=packages", "--no-config"),
            *("--link-mode=copy", f"--python={self._place.interpreter.python}"),
            *(f"--find-links={link}" for link in find_links()),
            *(["--no-index"] if os.environ.get("PIP_NO_INDEX") else []),
            self.pin(version),
        )
        # Alone if the user's other packages will do, so that only one thing changes.
        alone = self._prepared((*step, "--no-deps"), job) / "packages"
        return alone if self._has_what_it_needs(alone) else self._prepared(step, job) / "packages"

    def _prepared(self, step: tuple[str, ...], job: Job) -> Path:
        installation = Installation(Project(origin="a release"), Toolchain("", (), setup=(step,)))
        sandbox, python = self._place.sandbox, Path(self._place.interpreter.python)
        needs = [*self._place.interpreter.needs(python), *map(Path, find_links())]
        installation.prepare(sandbox, job, [path for path in needs if path.is_absolute()])
        return installation.source

    def _has_what_it_needs(self, folder: Path) -> bool:
        markers = {"extra": "", "python_version": "{}.{}".format(*self._python())}
        for found in metadata.distributions(path=[str(folder)]):
            for needed in map(Requirement, found.requires or ()):
                if not needed.marker or needed.marker.evaluate(markers):
                    version = self._installed(needed.name)
                    if not version or not needed.specifier.contains(version, prereleases=True):
                        return False
        return True

    def _installed(self, name: str) -> str:
        found = metadata.distributions(name=name, path=self._place.interpreter.import_path())
        return next((each.version for each in found), "")

    def _python(self) -> tuple[int, int]:
        found = re.search(r"python(3)\.(\d+)", " ".join(site.parent.name for site in self._sites))
        return (int(found[1]), int(found[2])) if found else sys.version_info[:2]
