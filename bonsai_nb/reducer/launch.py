"""Runs the failing command on a set of files, as whoever is handed the result would run it.

That is in another folder, with the original out of sight and none of our test hooks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bonsai_nb.core.config import Settings, require_trust
from bonsai_nb.core.job import Job
from bonsai_nb.core.machine import cores
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import Files
from bonsai_nb.run import sandbox
from bonsai_nb.run.commands import Command
from bonsai_nb.run.interpreter import Interpreter
from bonsai_nb.run.observation import Aspect, Observation
from bonsai_nb.run.place import Place, Runs
from bonsai_nb.run.remote import RemotePlace

STDIN = "bonsai-stdin.txt"
_TRACING_SLACK = 4
_OFFLINE = {
    "UV_OFFLINE": "1",
    "UV_NO_SYNC": "1",
    "npm_config_update_notifier": "false",
    "npm_config_verify_deps_before_run": "false",
    "pnpm_config_verify_deps_before_run": "false",
}


def recipients_place(
    original: Path,
    settings: Settings,
    interpreter: Interpreter,
    *,
    links: Mapping[str, Path],
    directory: str,
    paths: Mapping[str, Sequence[str]],
    foreign: bool,
    variables: Mapping[str, str],
) -> Place:
    place = Place.of(with_links(links), settings, foreign).hiding(original)
    return replace(
        place,
        interpreter=interpreter,
        variables={**_OFFLINE, **variables},
        directory=directory,
        paths=paths,
        plain=True,
    )


def with_links(links: Mapping[str, Path]) -> Project:
    return Project(links=dict(links), droppable={n for n, path in links.items() if path.is_file()})


@dataclass(frozen=True)
class Launch:
    place: Place
    command: Command
    instead: Runs | None = None  # the same place on other machines, or kept warm
    slack: float = _TRACING_SLACK  # how much longer a traced run may take
    is_hang: bool = False  # its limit is then what tells the failure

    @property
    def settings(self) -> Settings:
        return self.place.sandbox.settings

    def through(self, executor: Any) -> "Launch":
        return replace(self, instead=RemotePlace(executor, self.place))

    def limited(self, seconds: float, timeout: float) -> "Launch":
        """A candidate that takes far longer than `seconds` is in an endless loop."""
        busy = seconds * (1 + min(cores(), 8)) + 0.3
        limits = replace(self.command, seconds=min(timeout, 10 * seconds + 5), cpu_seconds=busy)
        return replace(self, command=limits)

    def calibrated(self, seconds: float) -> "Launch":
        """`seconds` is what a traced run of the best draft took."""
        if self.is_hang or not seconds:
            return self
        return replace(self.limited(seconds, self.command.seconds * self.slack), slack=1)

    def run(self, files: Files, job: Job, trace: bool = False) -> Observation:
        if not trace:
            return self._run(self.instead or self.place, files, self.command, job, set())
        slower = replace(
            self.command,
            seconds=self.command.seconds * self.slack,
            cpu_seconds=self.command.cpu_seconds * self.slack,
        )
        return self._run(self.instead or self.place, files, slower, job, {"lines", "reads"})

    def run_in_place(self, project: Project, files: Files, job: Job) -> Observation:
        """The nearest thing to the user's own run: the copy is shown at the original's path."""
        place = replace(self.place, project=project, sandbox=replace(self.place.sandbox, masked=()))
        return self._run(place, files, self.command, job, {"reads", "denied"})

    def _run(
        self, place: Runs, files: Files, command: Command, job: Job, observe: set[Aspect]
    ) -> Observation:
        if STDIN not in files:
            return place.run(files, command, job, observe)
        seen = place.run(files, replace(command, stdin=files[STDIN].data), job, observe)
        return replace(seen, reads=seen.reads and seen.reads | {STDIN})


def require_confinement(settings: Settings, folder: Path, trust: bool) -> None:
    if sandbox.choose(settings) == "none":
        question = f"Nothing can confine runs here, so {folder} would run with your permissions."
        require_trust(str(folder), f"{question} Do you trust it?", trust)
