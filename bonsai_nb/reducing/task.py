"""From a command and a folder to a task: the files, and a failure that is known to be steady."""

import contextlib
import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from bonsai_nb.core.config import Settings, home, load_settings
from bonsai_nb.core.errors import InputError, ReductionError
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import is_shared_folder
from bonsai_nb.core.secrets import known_secrets
from bonsai_nb.core.snapshot import File, Files, Snapshot
from bonsai_nb.reducing import commands, export, notebooks, packages, pythons
from bonsai_nb.reducing.baseline import Baseline
from bonsai_nb.reducing.bench import STDIN, Bench, Setup, require_confinement
from bonsai_nb.reducing.inventory import Inventory, take_inventory
from bonsai_nb.reducing.options import Options
from bonsai_nb.reducing.oracle import Lens, Oracle
from bonsai_nb.reducing.outline import CELLS
from bonsai_nb.reducing.plugins import Plugins
from bonsai_nb.running.interpreter import PYTHON, Interpreter
from bonsai_nb.running.toolchains import is_manifest

_NOT_INSTALLED = re.compile(
    r"Cannot find (module|package) '[^./<]|: (command )?not found|ENOTCACHED"
)
_OF_THE_SHELL = ("PWD", "OLDPWD", "_", "VIRTUAL_ENV", "INIT_CWD", "HOME")


class Task(BaseModel):
    """All that a reduction needs besides its files. It is saved, and holds no secret."""

    format: Literal[1] = 1
    argv: tuple[str, ...]
    started: Path  # where `resume` looks for it
    root: Path
    directory: str = ""
    options: Options
    output: Path | None = None  # None: the result stays in memory
    notebook: str = ""  # its name, if the files hold its cells as a script
    foreign: bool = False
    limits: dict[str, Any] = {}  # a session's own settings for its runs
    interpreter: Interpreter
    python: Path  # the one that the command is taken to use
    links: dict[str, Path] = {}
    paths: dict[str, list[str]] = {}
    withheld: list[str] = []
    needed: list[str] = []  # files that must stay, though parts of them may go
    manager: packages.Manager | None = None
    plugins: dict[str, str] = {}
    notes: list[str] = []
    # From the baseline
    oracle: Oracle | None = None
    kernel_oracle: Oracle | None = None
    seconds: float = 0
    runs: int = 0

    @property
    def script(self) -> str:
        return posixpath.join(self.directory, CELLS)

    def settings(self) -> Settings:
        return load_settings(self.limits | self.options.grants)

    def lens(self) -> Lens:
        secrets = list(known_secrets(self.root / name for name in self.withheld))
        return Lens(self.options.wanted, self.directory, secrets, bool(self.options.fail_on_output))

    def setup(self) -> Setup:
        setup = Setup(
            self.argv,
            self.settings(),
            self.directory,
            self.root,
            self.links,
            self.paths,
            self.interpreter,
            self.options.wanted,
            self.foreign,
            self.options.timeout,
        )
        if not self.seconds:
            return setup
        # A candidate that takes far longer than the original is in an endless loop.
        busy = self.seconds * (1 + min(os.cpu_count() or 1, 8)) + 0.1
        return replace(setup, seconds=min(setup.seconds, 10 * self.seconds + 5), cpu_seconds=busy)


def plan(
    command: Sequence[str],
    started: Path,
    place: Path,
    options: Options,
    stdin: bytes = b"",
    cells: list[str] | None = None,
) -> tuple[Task, Inventory]:
    """Reads the project and runs nothing of it. The command is to run in `place`.

    With `cells`, the command is just the notebook's name.
    """
    root = options.root or place
    if not place.is_dir() or not place.is_relative_to(root):
        raise InputError(
            f"{place} is not a folder" + f" inside the root, {root}" * bool(options.root) + "."
        )
    output = options.output or export.free_name(started / "bonsai-repro")
    export.refuse_to_overwrite(options, output)
    script = notebooks.script_of(cells) if cells is not None else None
    only = notebooks.neighbours(root, script) if script and is_shared_folder(root) else None
    found = take_inventory(root, options.exclude, options.include, only)
    for name in export.REPORTS:  # a result may itself be reduced
        found.files.pop(name, None)
    found.files |= {STDIN: File(stdin)} if stdin else {}

    directory = "/".join(place.relative_to(root).parts)
    ours, own = Interpreter.of(None), Interpreter.of(place if (place / ".venv").exists() else root)
    # The user's own PATH comes first, so that the command means what it means in their shell.
    interpreter = Interpreter(
        own.python, os.pathsep.join([ours.search_path, os.path.dirname(own.python)])
    )
    if script:
        interpreter = own if pythons.has_kernel(Path(own.python)) else ours
        argv: tuple[str, ...] = (PYTHON, str(notebooks.QUICK_RUNNER), CELLS)
    else:
        argv = tuple(commands.relative(word, root, place) for word in command)
        commands.refuse_private(argv, place)
    python = pythons.python_for(argv, place, interpreter)
    task = Task(
        argv=argv,
        started=started,
        root=root,
        directory=directory,
        options=options,
        output=output,
        interpreter=interpreter,
        python=python,
        links=found.links,
        withheld=found.withheld,
        notebook=command[0] if script else "",
    )
    if script:
        found.files.pop(posixpath.join(directory, command[0]), None)
        found.files[task.script] = script
    lead_imports_to_the_copy(task, found.files)
    task.notes += [
        f"{name} links to a place outside the project, and was copied in."
        for name in found.followed
    ]
    left = [
        *found.withheld,
        *(name for name in found.left_out if posixpath.basename(name) != ".git"),
    ]
    task.notes += [f"Left out: {', '.join(left[:12])}{' and more' * (len(left) > 12)}."] * bool(
        left
    )
    return task, found


def lead_imports_to_the_copy(task: Task, files: Files) -> None:
    for name, value in os.environ.items() if not task.foreign else ():
        entries = (
            [Path(entry) for entry in value.split(os.pathsep)] if str(task.root) in value else []
        )
        inside = [
            p.relative_to(task.root).as_posix() for p in entries if p.is_relative_to(task.root)
        ]
        inside = [
            p
            for p in inside
            if not any(f"{p}/".startswith(f"{link}/") for link in task.links if link not in files)
        ]
        if (
            inside
            and name not in _OF_THE_SHELL
            and not name.startswith(("BONSAI_", "JPY_", "npm_", "PYTEST_"))
        ):
            task.paths[name] = inside
    editable = pythons.editable_folders(task.python, task.root)
    if folders := list(dict.fromkeys([*task.paths.get("PYTHONPATH", ()), *editable])):
        task.paths["PYTHONPATH"] = folders
    task.needed += pythons.shadowing(
        files, dict.fromkeys([task.directory, "src", *folders]), task.python, editable
    )


def establish(task: Task, found: Inventory, plugins: Plugins, job: Job) -> None:
    """Runs the command until the task has its oracle."""
    options = task.options
    options.reducers(plugins.passes)
    require_confinement(task.settings(), task.root, options.trust)
    if task.output:
        task.manager = packages.detect(found.files, task.argv, options, plugins.package_managers)
    try:
        if task.notebook:
            _establish_notebook(task, found, plugins, job)
        else:
            task.oracle = _baseline(task, found, plugins, job)
    finally:
        job.progress("baseline", None)
    is_used = any(name not in found.files for name in task.links) or ".pnp.cjs" in found.files
    if task.manager and task.manager.manifest and not is_used and not options.install_command:
        task.manager = None  # it fails with nothing installed


def _baseline(task: Task, found: Inventory, plugins: Plugins, job: Job) -> Oracle:
    with contextlib.closing(Bench(task.setup())) as bench:
        baseline = Baseline(found, bench, task.lens(), task.options, plugins.predicate, job)
        try:
            first = baseline.run_in_place()
            is_bare = all(name in found.files for name in task.links)
            is_lacking = task.options.install_command or _NOT_INSTALLED.search(first.output)
            if task.manager and is_bare and is_lacking and _install(task, task.manager, found, job):
                return _baseline(task, found, plugins, job)
            oracle = baseline.establish()
        finally:
            task.runs += len(baseline.runs)
    task.seconds = max(run.seconds for run in baseline.runs)
    return oracle


def _install(task: Task, manager: packages.Manager, found: Inventory, job: Job) -> bool:
    """For a fresh checkout. The installation goes into our cache, where a resumed run finds it."""
    manifests = Snapshot({path: file for path, file in found.files.items() if is_manifest(path)})
    folder = (
        home("cache") / "environments" / f"{manager.name.replace('/', '-')}-{manifests.digest[:20]}"
    )
    done = packages.install(found.files, manager, task.settings(), task.python, job, False, folder)
    found.links |= done.links
    found.files |= done.made
    task.links = found.links
    if done.links:
        task.notes.append(f"The dependencies were not installed, so `{manager}` was run on a copy.")
    return bool(done.links)


def _establish_notebook(task: Task, found: Inventory, plugins: Plugins, job: Job) -> None:
    quick, runner = task.argv, posixpath.join(task.directory, notebooks.RUNNER)
    in_kernel = task.argv = (PYTHON, notebooks.RUNNER, CELLS)
    found.files[runner] = notebooks.runner()
    task.manager = None
    task.kernel_oracle = task.oracle = _baseline(task, found, plugins, job)
    real, seconds = task.oracle.failure, task.seconds
    if not real.kind:
        raise ReductionError(f"The notebook's kernel did not run: {real.message}")
    task.argv = quick
    with contextlib.suppress(ReductionError):
        oracle = _baseline(task, found, plugins, job)
        if (oracle.failure.kind, str(oracle.failure)) == (real.kind, str(real)):
            task.oracle = oracle
            del found.files[runner]
            return
    task.argv, task.seconds = in_kernel, seconds
    task.notes.append("It fails this way only in a kernel, so each run starts one.")
