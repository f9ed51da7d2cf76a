"""A reduction's task: the command, where and how it runs, and the failure."""

import os
import posixpath
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from bonsai_nb.core.config import Settings, load_settings
from bonsai_nb.core.secrets import Secrets
from bonsai_nb.core.snapshot import Files
from bonsai_nb.languages.outline import CELLS
from bonsai_nb.reducer import managers, pythons
from bonsai_nb.reducer.data import secret_columns
from bonsai_nb.reducer.inventory import globs
from bonsai_nb.reducer.launch import Launch, recipients_place
from bonsai_nb.reducer.options import Options
from bonsai_nb.reducer.oracle import Oracle, OutputReader
from bonsai_nb.run.commands import Command
from bonsai_nb.run.interpreter import Interpreter

_HANG_SECONDS = 1.5
_OF_THE_SHELL = ("PWD", "OLDPWD", "_", "VIRTUAL_ENV", "INIT_CWD", "HOME")


class Task(BaseModel):
    """All that a reduction needs besides its files. It is saved, and holds no secret."""

    format: Literal[1, 2] = 2
    argv: tuple[str, ...]
    build: tuple[str, ...] = ()  # a session's, which comes first in each run
    started: Path  # where `resume` looks for it
    root: Path
    directory: str = ""
    options: Options
    output: Path | None = None  # None: the result stays in memory
    notebook: str = ""  # its name, if the files hold its cells as a script
    cells: list[tuple[int, int]] = []  # the line at which each starts there, and its number
    kernelless: str = ""  # the notebook's own Python, if ours stands in as it has no ipykernel
    foreign: bool = False
    limits: dict[str, Any] = {}  # a session's own settings for its runs
    interpreter: Interpreter
    python: Path  # the one that the command is taken to use
    links: dict[str, Path] = {}
    paths: dict[str, list[str]] = {}
    environment: dict[str, str] = {}  # variables that make a flaky failure certain
    withheld: list[str] = []
    ignored: list[str] = []  # by git
    needed: list[str] = []  # files that must stay, though parts of them may go
    manager: managers.Manager | None = None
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

    def cell_at(self, line: int) -> tuple[int, int]:
        """The cell that holds this line of the script, and the line's number there."""
        start, number = max((cell for cell in self.cells if cell[0] <= line), default=(1, 1))
        return number, line - start + 1

    def settings(self) -> Settings:
        return load_settings(self.limits | self.options.grants)

    def is_named(self, path: str) -> bool:
        """Whether the user asked for this file by a pattern, or in the command."""
        words = (piece for word in self.argv for piece in re.split("::|=", word))
        in_command = {posixpath.normpath(posixpath.join(self.directory, word)) for word in words}
        patterns = globs([*self.options.include, *self.options.keep])
        return path in in_command or patterns.match_file(path)

    def reader(self, files: Files) -> OutputReader:
        secrets = Secrets.of(self.settings(), [self.root / name for name in self.withheld], files)
        return OutputReader(
            self.options.wanted,
            self.directory,
            secrets,
            on_output=bool(self.options.fail_on_output),
            secret_cells=secret_columns.in_tables(files, self.links),
        )

    def launch(self) -> Launch:
        place = recipients_place(
            self.root,
            self.settings(),
            self.interpreter,
            links=self.links,
            directory=self.directory,
            paths=self.paths,
            foreign=self.foreign,
            variables=self.environment,
        )
        command = Command(self.argv, self.options.timeout, self.build, wanted=self.options.wanted)
        return Launch(place, command)

    def launch_for_candidates(self) -> Launch:
        launch, timeout = self.launch(), self.options.timeout
        if not (self.oracle and self.oracle.hangs):
            return launch.limited(self.seconds, timeout)
        seconds = min(timeout, max(_HANG_SECONDS, timeout / 10))
        return replace(
            launch, command=replace(launch.command, seconds=seconds), slack=1, is_hang=True
        )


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
