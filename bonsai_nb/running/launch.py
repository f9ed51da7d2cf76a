"""Starts one command in a workspace: its environment, its program, and its confinement."""

import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.process import Child
from bonsai_nb.running.interpreter import PYTHON, Interpreter
from bonsai_nb.running.sandbox import PROBE, Sandbox
from bonsai_nb.running.workspace import Workspace


class MissingProgram(CheckError):
    pass


@dataclass(frozen=True)
class Launcher:
    sandbox: Sandbox
    interpreter: Interpreter
    installation: Path | None = None  # where we installed the dependencies, if we did
    variables: dict[str, str] = field(default_factory=dict)

    def start(
        self,
        argv: Sequence[str],
        workspace: Workspace,
        more: Mapping[str, str] = {},
        on_line: Callable[[bytes], None] | None = None,
    ) -> Child:
        env = self.with_probe(workspace, more)
        command = self.confined(argv, workspace, env)
        try:
            return Child(command, workspace.copy, env, on_line)
        except OSError as error:
            raise CheckError(f"Cannot start {argv[0]}: {error.strerror}.") from None

    def confined(
        self, argv: Sequence[str], workspace: Workspace, env: Mapping[str, str]
    ) -> list[str]:
        folder = workspace.project.folder
        words = [self.interpreter.python if word == PYTHON else word for word in argv]
        if folder and not workspace.mounted:
            words = [_in_copy(word, folder, workspace.copy) for word in words]

        has_folder = os.path.dirname(words[0])
        places = [workspace.copy / workspace.directory, folder] if has_folder else [None]
        found = (
            shutil.which(place / words[0] if place else words[0], path=env["PATH"])
            for place in places
        )
        program = next(filter(None, found), None)
        if program is None:
            advice = " Give a command as a list of words." if " " in words[0] else ""
            raise MissingProgram(
                f"Cannot run the check: no program {words[0]!r} was found.{advice}"
            )
        if sys.platform == "win32":  # which would search our own PATH, and miss npm.cmd
            words[0] = str(program)
        given = [*words, *env.get("PYTHONPATH", "").split(os.pathsep)]
        needs = [Path(word) for word in given if os.path.isabs(word) and os.path.exists(word)]
        needs += [*self.interpreter.needs(Path(program)), *filter(None, [self.installation])]
        # An editable install or an entry of PATH must not uncover what is masked.
        linked = {PROBE, *workspace.project.links.values()}
        needs = [
            path
            for path in needs
            if not {path, *path.parents} & set(self.sandbox.masked)
            or {path, *path.parents} & linked
        ]
        return self.sandbox.wrap(words, workspace, needs)

    def environment(self, workspace: Workspace) -> dict[str, str]:
        """As near to the user's own shell as confinement allows."""
        ours = {"PATH": self.interpreter.search_path, "PYTHONDONTWRITEBYTECODE": "1"}
        if sys.platform == "win32":  # where a pipe has a legacy code page, and print("→") raises
            ours["PYTHONIOENCODING"] = "utf-8"
        return self.sandbox.environment(workspace) | self.variables | ours

    def with_probe(self, workspace: Workspace, more: Mapping[str, str]) -> dict[str, str]:
        env, project = {**self.environment(workspace), **more}, workspace.project
        sources = [workspace.inside / "src", workspace.inside] if project.whole else []
        originals = [project.folder, self.installation and self.installation / "copy"]
        env |= {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(PROBE), env.get("PYTHONPATH")])),
            "PYTHONUNBUFFERED": "1",
            "PYTHONHASHSEED": env.get("PYTHONHASHSEED", "0"),
            "BONSAI_COPY": str(workspace.inside),
            "BONSAI_ORIGINALS": os.pathsep.join(map(str, filter(None, originals))),
            "BONSAI_SOURCES": os.pathsep.join(map(str, sources)),
        }
        if "BONSAI_TASK" in env:
            plugins = [env.get("PYTEST_PLUGINS"), "bonsai_probe.pytest_hook"]
            env["PYTEST_PLUGINS"] = ",".join(filter(None, plugins))
        return env


def _in_copy(word: str, folder: Path, copy: Path) -> str:
    """An absolute path into the project would run the original."""
    twin = Path(word.replace(str(folder), str(copy), 1))
    is_copied = copy in (twin, *twin.parents) and twin.parent.resolve() == twin.parent
    exists = os.path.exists(str(twin).partition("::")[0])
    return str(twin) if os.path.isabs(word) and is_copied and exists else word
