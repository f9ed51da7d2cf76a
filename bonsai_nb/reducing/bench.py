"""Runs the failing command on a set of files, as whoever is handed the result would run it.

That is in another folder, with the original out of sight and none of our test hooks.
"""

import contextlib
import math
import os
import queue
import re
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from bonsai_nb.core import limits
from bonsai_nb.core.check import Ending
from bonsai_nb.core.config import Settings, require_trust
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.job import Job
from bonsai_nb.core.process import Child
from bonsai_nb.core.project import Project, is_shared_folder
from bonsai_nb.core.snapshot import Files
from bonsai_nb.reducing import tracing
from bonsai_nb.running import sandbox as sandboxes
from bonsai_nb.running.interpreter import PYTHON, Interpreter
from bonsai_nb.running.launch import Launcher
from bonsai_nb.running.obstacles import obstacle
from bonsai_nb.running.results import plain_text
from bonsai_nb.running.reuse import ReusedWorkspace

STDIN = "bonsai-stdin.txt"
ROOT = "<root>"  # in output, the folder that the command ran in
_KEPT_BYTES = (100_000, 300_000)
_OFFLINE = {
    "UV_OFFLINE": "1",
    "UV_NO_SYNC": "1",
    "npm_config_update_notifier": "false",
    "npm_config_verify_deps_before_run": "false",
    "pnpm_config_verify_deps_before_run": "false",
}


@dataclass(frozen=True)
class Setup:
    """All that a run needs besides its files. It can be sent to another machine."""

    argv: tuple[str, ...]
    settings: Settings
    directory: str = ""  # to run in, from the project's root
    original: Path | None = None
    links: dict[str, Path] = field(default_factory=dict)  # dependencies and large files
    paths: dict[str, list[str]] = field(
        default_factory=dict
    )  # variables that lead into the project
    python: Interpreter | None = None  # None means this machine's own
    wanted: str = ""  # a pattern for lines that must be seen, however long the output is
    foreign: bool = False
    seconds: float = 600
    cpu_seconds: float = math.inf


@dataclass
class Run:
    """What a predicate is given."""

    exit_code: int | None
    output: str
    ending: Ending = "finished"
    seconds: float = 0
    reads: set[str] | None = None
    idle: tracing.Idle = field(default_factory=dict)
    obstacle: str = ""  # the grant that it lacked


class Bench:
    def __init__(self, setup: Setup):
        self.setup = setup
        self.kind = sandboxes.choose(setup.settings)
        self._free: queue.LifoQueue[_Place] = queue.LifoQueue()
        self._spare: ReusedWorkspace | None = None

    def run(self, files: Files, job: Job, trace: bool = False) -> Run:
        try:
            place = self._free.get_nowait()
        except queue.Empty:
            place = _Place(self.setup, self.kind, Project(links=self.setup.links))
            if spare := self._spare:
                self._spare = None
                with spare:
                    place.workspace.take_over(spare)
        try:
            return place.run(files, self.setup, job, trace)
        finally:
            self._free.put(place)

    def run_in_place(self, project: Project, files: Files, job: Job) -> Run:
        """The nearest thing to the user's own run: the copy is shown at the original's path."""
        place = _Place(self.setup, self.kind, project)
        if self._spare:
            self._spare.remove()
        self._spare = place.workspace
        run = place.run(files, self.setup, job, trace=False, watch_reads=True)
        text = run.output.replace(ROOT, str(project.folder))
        return replace(run, obstacle=obstacle(text, place.launcher.sandbox, place.workspace) or "")

    def close(self) -> None:
        while not self._free.empty():
            self._free.get().workspace.remove()
        if self._spare:
            self._spare.remove()


def require_confinement(settings: Settings, folder: Path, trust: bool) -> None:
    if sandboxes.choose(settings) == "none":
        question = f"Nothing can confine runs here, so {folder} would run with your permissions. Do you trust it?"
        require_trust(str(folder), question, trust)


def run_once(files: Files, setup: Setup, trace: bool = False, job: Job | None = None) -> Run:
    with contextlib.closing(Bench(setup)) as bench:
        return bench.run(files, job or Job(), trace)


class _Place:
    """One workspace, and the command lines for it, which are worked out once."""

    def __init__(self, setup: Setup, kind: sandboxes.Kind, project: Project):
        original = None if project.folder else setup.original
        masked = (original,) if original and not is_shared_folder(original) else ()
        sandbox = sandboxes.Sandbox(kind, setup.settings, setup.foreign, masked)
        self.launcher = Launcher(sandbox, setup.python or Interpreter.of(None), variables=_OFFLINE)
        is_mounted = bool(project.folder) and kind == "bubblewrap"
        self.workspace = ReusedWorkspace(project, is_mounted, setup.directory)
        self._traces = self.workspace.scratch / "traces"
        self._commands: dict[bool, tuple[list[str], dict[str, str]]] = {}

    def run(
        self, files: Files, setup: Setup, job: Job, trace: bool, watch_reads: bool = False
    ) -> Run:
        workspace, seen = self.workspace, list[bytes]()
        try:
            workspace.hold(files, trace or watch_reads)
            if trace:
                self._traces.mkdir(exist_ok=True)
        except OSError as error:
            raise CheckError(f"Cannot make a copy to run the command in: {error}") from None
        if trace not in self._commands:
            self._commands[trace] = self._command(setup, trace)
        argv, env = self._commands[trace]
        pattern = re.compile(setup.wanted)

        def listen(line: bytes) -> None:
            if len(seen) < 20 and pattern.search(line.decode(errors="replace")):
                seen.append(line[:10_000])

        started, slack = time.monotonic(), 4 if trace else 1
        cwd = workspace.copy / setup.directory
        with Child(argv, cwd, env, listen if setup.wanted else None, _KEPT_BYTES) as child:
            child.send(files[STDIN].data if STDIN in files else b"", close=True)
            memory = setup.settings.memory_mb * limits.MB
            ending = child.wait(setup.seconds * slack, job, memory, bool, setup.cpu_seconds * slack)
            run = Run(child.exit_code, "", ending, time.monotonic() - started)
        output = child.take_output()
        lost = [text for line in seen if (text := line.decode(errors="replace")) not in output]
        run.output = self._scrubbed("\n".join([*lost, output]))
        if trace or watch_reads:
            reads = workspace.reads()
            run.reads = reads and (reads | {STDIN}) & files.keys()
        if trace:
            run.idle = tracing.idle_ranges(self._traces, files, workspace.inside)
        return run

    def _command(self, setup: Setup, trace: bool) -> tuple[list[str], dict[str, str]]:
        workspace, launcher = self.workspace, self.launcher
        env = launcher.environment(workspace)
        env |= {"PWD": str(workspace.inside / setup.directory), "UV_CACHE_DIR": str(workspace.tmp)}
        for name, inner in setup.paths.items():
            outer = _outside(env.get(name, ""), setup)
            env[name] = os.pathsep.join([*(str(workspace.inside / path) for path in inner), *outer])
        argv = [launcher.interpreter.python if word == PYTHON else word for word in setup.argv]
        if trace:
            argv = tracing.command(argv)
            probe = os.pathsep.join(filter(None, [str(sandboxes.PROBE), env.get("PYTHONPATH")]))
            env |= tracing.variables(self._traces)
            env |= {"PYTHONPATH": probe, "BONSAI_COPY": str(workspace.inside)}
        return launcher.confined(argv, workspace, env), env

    def _scrubbed(self, text: str) -> str:
        workspace = self.workspace
        text = plain_text(text)
        for name, path in workspace.project.links.items():
            for seen_at in (workspace.scratch / "packages" / name, path):
                text = text.replace(f"{seen_at}/", f"{ROOT}/{name}/")
        for folder in (workspace.inside, workspace.copy):
            text = text.replace(folder.as_uri(), ROOT).replace(str(folder), ROOT)
        text = text.replace(f"file://{ROOT}", ROOT).replace(str(workspace.tmp), "<tmp>")
        return text.replace(str(workspace.scratch), "<scratch>").replace(
            sys.base_prefix + "/lib/", "<lib>/"
        )


def _outside(value: str, setup: Setup) -> Iterator[str]:
    for entry in filter(None, value.split(os.pathsep)):
        lineage = {Path(entry), *Path(entry).parents}
        if setup.original not in lineage or lineage & set(setup.links.values()):
            yield entry
