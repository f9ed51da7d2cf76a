"""Installs a project's dependencies once for each version of its manifests, into our cache."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from bonsai_nb.core import limits, process
from bonsai_nb.core.config import home
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.secrets import known_secrets, redact
from bonsai_nb.core.snapshot import Snapshot, fingerprint, read_file
from bonsai_nb.running.interpreter import PYTHON, Interpreter
from bonsai_nb.running.results import plain_text
from bonsai_nb.running.sandbox import Sandbox
from bonsai_nb.running.toolchains import Toolchain, is_manifest
from bonsai_nb.running.workspace import Workspace

_SECONDS = 1800
# How to reach a package index from this network.
_PASSED_ON = (
    *("PIP_", "UV_", "SSL_CERT_", "NPM_CONFIG_", "NODE_EXTRA_CA_CERTS", "GOPROXY", "CARGO_HTTP_"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "COREPACK_"),
)
_NOT_GENERATED = {"__pycache__", "build", "dist", "target", ".gradle"}


class Dependencies:
    def __init__(self, project: Project, toolchain: Toolchain, folder: Path | None = None):
        self.project, self.toolchain = project, toolchain
        manifests = Snapshot({p: file for p, file in project.files.items() if is_manifest(p)})
        # The folder is part of it, or one repository's install script could serve another.
        identity = (project.origin or str(project.folder), manifests.digest, toolchain.setup)
        self.folder = folder or home("cache") / "environments" / fingerprint(*identity, sys.version)
        self.source = self.folder / "copy"
        self.log = self.folder / "setup.log"

    @property
    def is_ready(self) -> bool:
        return (self.folder / "ready").exists()

    @property
    def variables(self) -> dict[str, str]:
        return {name: self._filled(value) for name, value in self.toolchain.variables.items()}

    def prepare(self, sandbox: Sandbox, job: Job) -> None:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.folder}.lock"):
            if not self.is_ready:
                shutil.rmtree(self.folder, ignore_errors=True)  # an interrupted attempt
                try:
                    self._install(sandbox, job)
                finally:
                    job.progress("set-up", None)
                (self.folder / "ready").touch()

    def _install(self, sandbox: Sandbox, job: Job) -> None:
        names = tuple(name for name in os.environ if name.upper().startswith(_PASSED_ON))
        grants = {"network": True, "env": (*sandbox.settings.env, *names)}
        sandbox = Sandbox(sandbox.kind, sandbox.settings.model_copy(update=grants), foreign=True)
        # No links: a package manager must not find, and so change, the user's own installation.
        project = replace(self.project, links={})
        workspace = Workspace(project, project.files, mounted=False, folder=self.folder)
        ours = Interpreter.of(None)
        env = sandbox.environment(workspace) | self.variables
        env |= {"PATH": ours.search_path, "UV_PYTHON_DOWNLOADS": "never", "CI": "true"}
        env |= {"UV_CACHE_DIR": str(workspace.tmp / "uv")}
        if index := env.get("PIP_INDEX_URL"):
            env.setdefault("UV_DEFAULT_INDEX", index)
        configured = [Path(env[name]) for name in names if os.path.isabs(env[name])]
        for command in self.toolchain.setup:
            argv = [self._filled(word) for word in command]
            job.progress("set-up", show(command))
            program = shutil.which(argv[0], path=ours.search_path)
            if program is None:
                raise CheckError(f"Setting up needs the program {argv[0]!r}, which was not found.")
            confined = sandbox.wrap(argv, workspace, [*ours.needs(Path(program)), *configured])
            memory = sandbox.settings.memory_mb * limits.MB
            done = process.run(confined, _SECONDS, job, cwd=workspace.copy, env=env, memory=memory)
            output = redact(plain_text(done.output), known_secrets())
            with self.log.open("a", encoding="utf-8") as log:
                log.write(f"$ {show(command)}\n{output}\n")
            if done.exit_code != 0:
                problem = "failed" if done.ending == "finished" else done.ending
                raise CheckError(
                    f"Installing the dependencies {problem}. Give another command with setup= or --setup, or for "
                    f"a reduction --install-command. The log is {self.log}:\n$ {show(command)}\n{output[-1500:]}"
                )
        shutil.rmtree(workspace.tmp, ignore_errors=True)

    def _filled(self, word: str) -> str:
        if word == "{uv}":
            import uv

            return uv.find_uv_bin()
        return sys.executable if word == PYTHON else word.replace("{env}", str(self.folder))

    def installed(self) -> Project:
        """The project, with the packages and the generated files that set-up left."""
        extras, links = dict(self.project.extras), dict(self.project.links)
        for folder, children, names in os.walk(self.source):
            here = Path(folder)
            if "node_modules" in children:
                links[(here / "node_modules").relative_to(self.source).as_posix()] = (
                    here / "node_modules"
                )
            children[:] = [c for c in children if c not in {*_NOT_GENERATED, "node_modules"}]
            for name in names:
                path = (here / name).relative_to(self.source).as_posix()
                if path not in self.project.files and (file := read_file(here / name)):
                    extras.setdefault(path, file)
        return replace(self.project, extras=extras, links=links)


def show(argv: tuple[str, ...]) -> str:
    return " ".join(argv).replace("{uv}", "uv").replace(PYTHON, "python").replace("{env}/", "")
