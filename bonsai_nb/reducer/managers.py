"""Package managers: which one a project uses, and a clean installation that nothing else shares."""

import os
import posixpath
import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bonsai_nb.core import controls
from bonsai_nb.core.config import Settings, home
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import FOLDER, File, Files, read_file
from bonsai_nb.reducer.options import Options
from bonsai_nb.reducer.plugins import Components
from bonsai_nb.run import sandbox
from bonsai_nb.run.install import Installation
from bonsai_nb.run.interpreter import Interpreter
from bonsai_nb.run.toolchains import LOCKFILES, Toolchain, node_managers

REQUIREMENTS = "bonsai-requirements.txt"
Argv = tuple[str, ...]
_SETTINGS = re.compile(
    r"(^|/)(\.npmrc|\.yarnrc(\.yml)?|bunfig\.toml|pnpm-workspace\.yaml|uv\.toml)$|^(patches|\.yarn)/"
)


@dataclass(frozen=True)
class Manager:
    name: str
    install: tuple[Argv, ...]  # exactly what the lockfile says
    refresh: tuple[Argv, ...] = ()  # also brings the lockfile up to date
    lockfile: str = ""
    manifest: str = ""  # the name of the files that list dependencies

    def needs(self, files: Files) -> list[str]:
        """What it reads besides the manifests."""
        return [path for path in files if path == self.lockfile or _SETTINGS.search(path)]

    def __str__(self) -> str:
        return " && ".join(map(shlex.join, self.install))


def detect(
    files: Files, argv: Sequence[str], options: Options, from_plugins: Components
) -> Manager | None:
    """None where the project has no manager of its own, or nothing for it to install."""
    if options.no_install:
        return None
    for name, offer in from_plugins.items():
        if found := offer(list(files)):
            install = (tuple(found["install"]),)
            return Manager(
                name,
                install,
                (tuple(found.get("refresh", install[0])),),
                found.get("lockfile", ""),
                found.get("manifest", ""),
            )
    if command := options.install_command:
        owners = {**LOCKFILES, "uv.lock": "uv"}
        lock = next((name for name in owners if name in files and owners[name] == command[0]), "")
        manifest = "pyproject.toml" if command[0] in ("uv", "pip", "poetry") else "package.json"
        return Manager(command[0], (command,), (command,), lock, manifest)
    scripts = options.allow_install_scripts
    if "uv.lock" in files and (argv[0] == "uv" or "package.json" not in files):
        sync = ("uv", "sync", "--no-install-workspace", *([] if scripts else ["--no-build"]))
        return Manager("uv", ((*sync, "--frozen"),), (sync,), "uv.lock", "pyproject.toml")
    if "package.json" not in files:
        return None
    try:
        chosen, *others = node_managers(files, argv[0])
    except InputError:  # that may be the very failure
        return None
    if others:
        names = " and ".join(sorted(manager.name for manager in [chosen, *others]))
        raise InputError(
            f"There are lockfiles of {names}. Which one installs this project? "
            f'Set "packageManager" in package.json, or give {controls.INSTALL_COMMAND}.'
        )
    exact, fresh = (chosen.install(frozen, scripts) for frozen in (True, False))
    return Manager(chosen.name, (exact,), (fresh,), chosen.lockfile, "package.json")


def pip(options: Options) -> Manager:
    """For Python with no lockfile: the result gets pins of its own."""
    wheels = () if options.allow_install_scripts else ("--only-binary", ":all:")
    steps = (
        ("python3", "-m", "venv", ".venv"),
        (".venv/bin/pip", "install", *wheels, "-r", REQUIREMENTS),
    )
    return Manager("pip", steps, steps)


@dataclass(frozen=True)
class Installed:
    links: dict[str, Path]
    made: dict[str, File]  # what else it wrote, such as Yarn's .pnp.cjs
    lockfile: File | None

    def interpreter(self, otherwise: Interpreter) -> Interpreter:
        if ".venv" not in self.links:
            return otherwise
        programs = self.links[".venv"] / "bin"
        return Interpreter(
            str(programs / "python"), f"{programs}{os.pathsep}{otherwise.search_path}"
        )


@contextmanager
def installed(
    files: Files,
    manager: Manager,
    settings: Settings,
    python: Path,
    job: Job,
    refresh: bool = False,
) -> Iterator[Installed]:
    """Installs into a new folder, so that no attempt can damage another, or the user's own."""
    with tempfile.TemporaryDirectory(prefix="bonsai-", ignore_cleanup_errors=True) as folder:
        yield install(
            files, manager, settings, python, job, refresh, Path(folder).resolve() / "install"
        )


def install(
    files: Files,
    manager: Manager,
    settings: Settings,
    python: Path,
    job: Job,
    refresh: bool,
    folder: Path | None = None,
    root: Path | None = None,
) -> Installed:
    """Into `folder`, or else into our cache, for the project at `root`."""
    downloads = home("cache") / "downloads"
    downloads.mkdir(parents=True, exist_ok=True)
    steps = tuple(
        _with_uv(step, python, downloads)
        for step in (manager.refresh if refresh else manager.install)
    )
    caches = {
        "npm_config_cache": "npm",
        "npm_config_store_dir": "pnpm",
        "pnpm_config_store_dir": "pnpm",
        "COREPACK_HOME": "corepack",
    }
    variables = {name: str(downloads / leaf) for name, leaf in caches.items()} | {
        "npm_config_prefer_offline": "true"
    }
    project = Project(root, files={path: file for path, file in files.items() if file != FOLDER})
    installation = Installation(project, Toolchain(manager.name, (), (), steps, variables), folder)
    prefixes = (python.parent.parent, python.resolve().parent.parent)
    readable = (*settings.read, *(prefix for prefix in prefixes if prefix.parent != prefix))
    grants = {"write": (*settings.write, downloads), "read": readable}
    installation.prepare(
        sandbox.Sandbox(sandbox.choose(settings), settings.model_copy(update=grants)), job
    )
    result = installation.added_to(project)
    if ".venv" in result.links:  # what else pip leaves is of no use to a run
        result = Project(links={".venv": result.links[".venv"]})
    made = {
        path: file
        for path, file in result.extras.items()
        if posixpath.basename(path) not in LOCKFILES
    }
    lockfile = read_file(installation.source / manager.lockfile) if manager.lockfile else None
    return Installed(result.links, made, lockfile)


def _with_uv(step: Argv, python: Path, downloads: Path) -> Argv:
    """The README names pip, which everyone has. uv does the same in a tenth of the time."""
    ours = ("{uv}", "--cache-dir", str(downloads / "uv"))
    if step[1:] == ("-m", "venv", ".venv"):
        return (*ours, "venv", "--no-project", "--python", str(python), ".venv")
    if step[0] == ".venv/bin/pip":
        return (
            *ours,
            "pip",
            *step[1:],
            "--compile-bytecode",
            "--link-mode=copy",
            "--python",
            ".venv",
        )
    if step[:2] == ("uv", "sync"):
        return (
            *ours,
            *step[1:],
            "--compile-bytecode",
            "--link-mode=copy",
            "--python",
            os.path.realpath(python),
        )
    return step
