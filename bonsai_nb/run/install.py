"""The one installer: runs a project's set-up on a copy, confined, with the network on."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from bonsai_nb.core import controls
from bonsai_nb.core.cache import note_use
from bonsai_nb.core.config import home
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.secrets import Secrets
from bonsai_nb.core.snapshot import Snapshot, fingerprint, read_file
from bonsai_nb.languages.table import is_compiled
from bonsai_nb.run import environments, older
from bonsai_nb.run.commands import Command
from bonsai_nb.run.interpreter import PYTHON, Interpreter
from bonsai_nb.run.observation import Observation
from bonsai_nb.run.place import MissingProgram, Place
from bonsai_nb.run.sandbox import Sandbox
from bonsai_nb.run.toolchains import Argv, Toolchain, is_manifest
from bonsai_nb.run.workspace import Workspace

_SECONDS = 1800
_KEPT = 12  # installations in the cache
# How to reach a package index from this network.
_PASSED_ON = (
    *("PIP_", "UV_", "SSL_CERT_", "NPM_CONFIG_", "NODE_EXTRA_CA_CERTS", "GOPROXY", "CARGO_HTTP_"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "COREPACK_"),
    *("YARN_NPM_", "YARN_HTTP", "YARN_REGISTRY", "CONDA_SSL_", "MAMBA_SSL_", "CURL_CA_BUNDLE"),
)
# uv reads none of pip's settings.
_FOR_UV = {
    "PIP_INDEX_URL": "UV_DEFAULT_INDEX",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
    "PIP_CERT": "SSL_CERT_FILE",
    "PIP_CLIENT_CERT": "SSL_CLIENT_CERT",
}
_NOT_GENERATED = {"__pycache__", "build", "dist", "target", ".gradle", ".pixi"}
# The user's own lead to their home folder, and not to what we installed.
_YARNS = (".pnp.", ".yarn/")


class Installation:
    """In `folder`, or else in our cache, once for each version of the files that set-up reads."""

    def __init__(self, project: Project, toolchain: Toolchain, folder: Path | None = None):
        self.project, self.toolchain = project, toolchain
        inputs = {
            path: file
            for path, file in project.files.items()
            if is_manifest(path) or (toolchain.compiles and is_compiled(path))
        }
        # The folder is part of it, or one repository's install script could serve another.
        identity = (project.origin or str(project.folder), Snapshot(inputs).digest, toolchain.setup)
        self._is_cached = folder is None
        self.folder = folder or home("cache") / "environments" / fingerprint(*identity, sys.version)
        self.source = self.folder / "copy"
        self.log = self.folder / "setup.log"
        # Written last. It lists the files in `source` that were given to set-up, not made by it.
        self._ready = self.folder / "ready"

    @property
    def is_ready(self) -> bool:
        return self._ready.exists() and self._ready.stat().st_size > 0

    @property
    def variables(self) -> dict[str, str]:
        return {name: self._filled(value) for name, value in self.toolchain.variables.items()}

    def prepare(self, sandbox: Sandbox, job: Job, readable: Sequence[Path] = ()) -> None:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.folder}.lock"):
            if not self.is_ready:
                shutil.rmtree(self.folder, ignore_errors=True)  # an interrupted attempt
                try:
                    given = self._install(self._place(sandbox, readable), job)
                finally:
                    job.progress("set-up", None)
                staged = self._ready.with_suffix(".part")
                staged.unlink(missing_ok=True)  # set-up may have left a link there
                staged.write_text(json.dumps(given))
                staged.replace(self._ready)
        if self._is_cached:
            note_use(self.folder, _KEPT)

    def applied_to(self, place: Place, job: Job) -> Place:
        """The same place, with the dependencies, which are installed now if they are not yet."""
        self.prepare(place.sandbox, job)
        prefixes = [self.folder / "venv", *environments.in_pixi(self.source)]
        return replace(
            place,
            project=self.added_to(place.project),
            interpreter=Interpreter.first_of(prefixes) or Interpreter.of(None),
            installation=self.folder,
            variables={**place.variables, **self.variables},
        )

    def added_to(self, project: Project) -> Project:
        """With the packages and the generated files that set-up left."""
        extras, links = dict(project.extras), dict(project.links)
        # Another version may have been installed, with files that this one has not.
        known = {*json.loads(self._ready.read_bytes()), *self.project.files}
        for folder, children, names in os.walk(self.source):
            here = Path(folder)
            packages = [name for name in children if name in ("node_modules", ".venv")]
            links |= {self._name_of(here / name): here / name for name in packages}
            children[:] = [c for c in children if c not in {*_NOT_GENERATED, *packages}]
            for path in (here / name for name in names):
                name = self._name_of(path)
                is_users = name in extras and not name.startswith(_YARNS)
                if name not in known and not is_users and (file := read_file(path)):
                    extras[name] = file
        return replace(project, extras=extras, links=links)

    def _name_of(self, path: Path) -> str:
        return path.relative_to(self.source).as_posix()

    def _install(self, place: Place, job: Job) -> list[str]:
        """Returns the files that are none of its making."""
        workspace, files = Workspace(self.folder), {**self.project.files, **self.toolchain.files}
        place.fill(workspace, files)
        extras = self._times_of_extras()

        def run(step: Argv) -> Observation:
            job.progress("set-up", show(step))
            command = Command(tuple(map(self._filled, step)), _SECONDS)
            try:
                seen = place.run_in(workspace, {}, command, job)
            except MissingProgram as error:
                raise CheckError(
                    f"Setting up needs the program {error.program!r}, which was not found."
                ) from None
            seen = replace(seen, output=Secrets.of().redact(seen.output))
            with self.log.open("a", encoding="utf-8") as log:
                log.write(f"$ {show(step)}\n{seen.output}\n")
            return seen

        for step in self.toolchain.setup:
            seen = older.install(step, self.toolchain, self.project, run)
            if seen.exit_code != 0:
                problem = "failed" if seen.ending == "finished" else seen.ending
                raise CheckError(
                    f"Installing the dependencies {problem}.",
                    f"{controls.GIVE_SETUP} The log is {self.log}:\n"
                    f"$ {show(step)}\n{seen.output[-1500:]}",
                )
        if self.toolchain.warm_up:
            job.progress("set-up", show(self.toolchain.warm_up))
            place.run_in(workspace, {}, Command(self.toolchain.warm_up, _SECONDS), job)
        shutil.rmtree(workspace.tmp, ignore_errors=True)
        return [*files, *(name for name, _ in extras & self._times_of_extras())]

    def _times_of_extras(self) -> set[tuple[str, int]]:
        paths = {name: self.source / name for name in self.project.extras}
        return {(name, path.lstat().st_mtime_ns) for name, path in paths.items() if path.exists()}

    def _place(self, sandbox: Sandbox, readable: Sequence[Path]) -> Place:
        passed = {n: value for n, value in os.environ.items() if n.upper().startswith(_PASSED_ON)}
        grants = {"network": True, "env": (*sandbox.settings.env, *passed)}
        variables = self.variables | {"UV_PYTHON_DOWNLOADS": "never", "CI": "true"}
        variables |= {
            ours: passed.get(ours) or passed[pips]
            for pips, ours in _FOR_UV.items()
            if pips in passed
        }
        named = (value.removeprefix("file://") for value in passed.values())
        return Place(
            # No links: a package manager must not find, and so change, the user's own installation.
            replace(self.project, whole=False, links={}),
            Sandbox(sandbox.kind, sandbox.settings.model_copy(update=grants), foreign=True),
            Interpreter.of(None),
            variables=variables,
            readable=(*readable, *(Path(value) for value in named if os.path.isabs(value))),
            plain=True,
            is_set_up=True,
        )

    def _filled(self, word: str) -> str:
        if word == "{uv}":
            import uv

            return uv.find_uv_bin()
        return word.replace("{env}", str(self.folder))


def show(argv: tuple[str, ...]) -> str:
    return " ".join(argv).replace("{uv}", "uv").replace(PYTHON, "python").replace("{env}/", "")
