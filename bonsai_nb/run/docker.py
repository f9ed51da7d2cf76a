"""Runs one shell command in a container that sees the copy and nothing else of this machine."""

import os
import shutil
import uuid
from pathlib import Path

from bonsai_nb.core import process
from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.job import Job
from bonsai_nb.run.workspace import Workspace


def engine(settings: Settings) -> str:
    """The program, once its engine has answered that it has the image."""
    asked = f"{settings.origin('docker')} asks for the agent's shell to run in Docker"
    program = shutil.which("docker")
    if program is None:
        raise CheckError(f"There is no `docker` on PATH, and {asked}. Install it, or unset docker.")
    done = process.ask([program, "image", "inspect", "--format={{.Id}}", settings.docker], 30)
    if done.exit_code != 0:
        raise CheckError(
            f"Docker cannot use the image {settings.docker}, and {asked}. Start the engine, and "
            f"run `docker pull {settings.docker}`. It said: {done.complaint[-300:]}"
        )
    return program


def arguments(command: str, copy: Path, name: str, settings: Settings) -> list[str]:
    user = [f"--user={os.getuid()}:{os.getgid()}"] if hasattr(os, "getuid") else []
    return [
        *("run", "--rm", "--init", "--pull=never", f"--name={name}", *user),
        *(() if settings.network else ["--network=none"]),
        *("--cap-drop=ALL", "--security-opt=no-new-privileges", "--pids-limit=512"),
        *(f"--memory={settings.memory_mb}m", "--read-only", "--tmpfs=/tmp:exec", "--env=HOME=/tmp"),
        *(f"--env={variable}" for variable in settings.env),
        *(f"--volume={copy}:/project", "--workdir=/project", "--entrypoint=timeout"),
        # Its own limit, as a container outlives a client that is killed.
        *(settings.docker, "-s", "KILL", f"{settings.shell_timeout + 5:.0f}", "sh", "-c", command),
    ]


def run(command: str, workspace: Workspace, settings: Settings, job: Job) -> process.Completed:
    program, name = engine(settings), f"bonsai-{uuid.uuid4().hex[:12]}"
    try:
        argv = [program, *arguments(command, workspace.copy, name, settings)]
        return process.run(argv, settings.shell_timeout, job)
    finally:
        process.ask([program, "rm", "--force", name], 30)
