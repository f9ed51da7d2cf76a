"""Starts one command in a workspace: its environment, its program, and its confinement."""

import os
import shutil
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
        env, folder = self._environment(workspace, more), workspace.project.folder
        words = [self.interpreter.python if word == PYTHON else word for word in argv]
        if folder and not workspace.mounted:
            words = [_in_copy(word, folder, workspace.copy) for word in words]

        places = [workspace.copy, folder] if os.sep in words[0] else [None]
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
        given = [*words, *env["PYTHONPATH"].split(os.pathsep)]
        needs = [Path(word) for word in given if os.path.isabs(word) and os.path.exists(word)]
        needs += [*self.interpreter.needs(Path(program)), *filter(None, [self.installation])]
        return Child(self.sandbox.wrap(words, workspace, needs), workspace.copy, env, on_line)

    def _environment(self, workspace: Workspace, more: Mapping[str, str]) -> dict[str, str]:
        env, project = (
            {**self.sandbox.environment(workspace), **self.variables, **more},
            workspace.project,
        )
        sources = [workspace.inside / "src", workspace.inside] if project.whole else []
        originals = [project.folder, self.installation and self.installation / "copy"]
        env |= {
            "PATH": self.interpreter.search_path,
            "PYTHONPATH": os.pathsep.join(filter(None, [str(PROBE), env.get("PYTHONPATH")])),
            "PYTHONDONTWRITEBYTECODE": "1",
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
