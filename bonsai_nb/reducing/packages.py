"""Package managers: which one a project uses, and a clean installation that nothing else shares."""

import os
import posixpath
import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bonsai_nb.core.config import Settings, home
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import File, Files, read_file
from bonsai_nb.reducing.options import Options
from bonsai_nb.reducing.plugins import Components
from bonsai_nb.running import sandbox
from bonsai_nb.running.dependencies import Dependencies
from bonsai_nb.running.interpreter import Interpreter
from bonsai_nb.running.reuse import FOLDER
from bonsai_nb.running.toolchains import LOCKFILES, Toolchain, package_json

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
    locks = [name for name in (*LOCKFILES, "npm-shrinkwrap.json") if name in files]
    if command := options.install_command:
        lock = next((n for n in [*locks, "uv.lock"] if n in files and _owner(n) == command[0]), "")
        manifest = "pyproject.toml" if command[0] in ("uv", "pip", "poetry") else "package.json"
        return Manager(command[0], (command,), (command,), lock, manifest)
    scripts = options.allow_install_scripts
    if "uv.lock" in files and (argv[0] == "uv" or "package.json" not in files):
        sync = ("uv", "sync", "--no-install-workspace", *["--no-build"] * (not scripts))
        return Manager("uv", ((*sync, "--frozen"),), (sync,), "uv.lock", "pyproject.toml")
    if "package.json" not in files:
        return None
    try:
        declared = str(package_json(files).get("packageManager", ""))
    except InputError:  # that may be the very failure
        return None
    name = declared.partition("@")[0]
    if not name and len(owners := sorted(set(map(_owner, locks)))) > 1:
        raise InputError(
            f"There are lockfiles of {' and '.join(owners)}. Which one installs this project? "
            'Set "packageManager" in package.json, or give --install-command.'
        )
    name = name or (
        _owner(locks[0]) if locks else argv[0] if argv[0] in ("pnpm", "yarn", "bun") else "npm"
    )
    lock = next((lock for lock in locks if _owner(lock) == name), "")
    off, frozen, loose = ["--ignore-scripts"], ["--frozen-lockfile"], []
    if name == "npm":
        refresh = ("npm", "install", "--no-audit", "--no-fund", *off * (not scripts))
        return Manager(
            name,
            (("npm", "ci", *refresh[2:]) if lock else refresh,),
            (refresh,),
            lock,
            "package.json",
        )
    if name == "pnpm":
        loose = ["--no-frozen-lockfile"]
    elif name == "yarn" and (".yarnrc.yml" in files or re.match(r"yarn@[2-9]", declared)):
        off, frozen, loose = ["--mode=skip-build"], ["--immutable"], ["--no-immutable"]
    base = (name, "install", *off * (not scripts))
    return Manager(
        name, ((*base, *(frozen if lock else loose)),), ((*base, *loose),), lock, "package.json"
    )


def _owner(lockfile: str) -> str:
    return LOCKFILES[lockfile][0] if lockfile in LOCKFILES else re.split(r"[-.]", lockfile)[0]


def pip(options: Options) -> Manager:
    """For Python with no lockfile: the result gets pins of its own."""
    wheels = ("--only-binary", ":all:") * (not options.allow_install_scripts)
    steps = (
        ("python3", "-m", "venv", ".venv"),
        (".venv/bin/pip", "install", *wheels, "-r", REQUIREMENTS),
    )
    return Manager("pip", steps, steps)


@dataclass(frozen=True)
class Installation:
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
) -> Iterator[Installation]:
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
    folder: Path,
) -> Installation:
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
    project = Project(files={path: file for path, file in files.items() if file != FOLDER})
    dependencies = Dependencies(project, Toolchain(manager.name, (), (), steps, variables), folder)
    prefixes = (python.parent.parent, python.resolve().parent.parent)
    readable = (*settings.read, *(prefix for prefix in prefixes if prefix.parent != prefix))
    grants = {"write": (*settings.write, downloads), "read": readable}
    dependencies.prepare(
        sandbox.Sandbox(sandbox.choose(settings), settings.model_copy(update=grants)), job
    )
    environment = dependencies.source / ".venv"
    if environment.is_dir():
        result = replace(project, links={".venv": environment})
    else:
        result = dependencies.installed()
    made = {
        path: file
        for path, file in result.extras.items()
        if posixpath.basename(path) not in LOCKFILES
    }
    lockfile = read_file(dependencies.source / manager.lockfile) if manager.lockfile else None
    return Installation(result.links, made, lockfile)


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
