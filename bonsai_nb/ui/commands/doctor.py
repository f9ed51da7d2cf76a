"""Tries each thing that bonsai_nb relies on."""

import contextlib
import importlib.util
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from bonsai_nb.agent.tools.schemas import Servers
from bonsai_nb.core import process
from bonsai_nb.core.check import Check
from bonsai_nb.core.config import Settings, load_settings
from bonsai_nb.core.errors import BonsaiError
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.models import catalog, pi
from bonsai_nb.run import docker, sandbox
from bonsai_nb.run.interpreter import PYTHON, Interpreter
from bonsai_nb.run.runner import Runner


class Diagnosis(NamedTuple):
    name: str
    state: Literal["ok", "note", "broken"]
    text: str


def findings() -> Iterator[Diagnosis]:
    try:
        settings = load_settings({}, Path.cwd())
    except BonsaiError as error:
        yield Diagnosis("settings", "broken", str(error))
        return
    yield Diagnosis(
        "settings", "ok", f"The model is {settings.model}, from {settings.origin('model')}."
    )
    for name, examine in _EXAMINATIONS.items():
        try:
            yield Diagnosis(name, *examine(settings))
        except BonsaiError as error:
            yield Diagnosis(name, "note" if name == "Pi" else "broken", str(error))


_Answer = tuple[Literal["ok", "note", "broken"], str]


def _confinement(settings: Settings) -> _Answer:
    runner = Runner(Project(), None, Check("assert 1 + 1 == 2"), settings)
    lacks_it = sys.platform == "linux" and not sandbox.works("bubblewrap")
    advice = f" {bubblewrap_advice(Path('/proc/sys'))}" if lacks_it else ""
    if runner.sandbox.kind == "none":
        return "note", f"None works here. Checks run with your permissions, after --trust.{advice}"
    result = runner.run({}, Job())
    if result.failing:
        return "broken", f"A trivial check fails under {runner.sandbox}: {result.output}"
    if runner.sandbox.kind == "landlock":
        return "note", f"{runner.sandbox}.{advice}"
    return "ok", f"Checks run under {runner.sandbox}."


def bubblewrap_advice(sysctl: Path) -> str:
    """`sysctl` is the folder in which the kernel shows its settings."""

    def setting(name: str) -> str:
        path = sysctl / name
        return path.read_text().strip() if path.is_file() else ""

    gain = "It also hides other programs' sockets, and lets tests start a local server."
    program = shutil.which("bwrap")
    if setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
        first = "" if program else "install it, and "
        return (
            f"AppArmor keeps bubblewrap from making user namespaces, as on Ubuntu 24.04. To use it, "
            f"{first}give {program or '/usr/bin/bwrap'} a profile with `userns,` as docs/install.md "
            f"shows. {gain}"
        )
    if not program:
        return f"Install bubblewrap. {gain}"
    for name in ("kernel/unprivileged_userns_clone", "user/max_user_namespaces"):
        if setting(name) == "0":
            return f"bubblewrap needs user namespaces, and {name.replace('/', '.')} is 0."
    return "bubblewrap is installed but cannot make namespaces here, as in most containers."


def _python(_: Settings) -> _Answer:
    return "ok", f"Code in this folder runs with {Interpreter.of(Path.cwd()).behind(PYTHON)}."


def _search(_: Settings) -> _Answer:
    return ("ok", "Available.") if hasattr(os, "fork") else ("note", "It needs fork. Use a model.")


def _model(settings: Settings) -> _Answer:
    return "ok", f"{settings.model}: {catalog.try_model(settings, Job())}"


def _runtime(_: Settings) -> _Answer:
    if importlib.util.find_spec("xllamacpp"):
        return "ok", "llama.cpp is installed. `bonsai-nb models` lists the weights."
    return "broken", "Run `pip install xllamacpp`."


def _pi(_: Settings) -> _Answer:
    count = len(pi.list_models(Job()))
    return (
        ("ok", f"Models: {count}.") if count else ("note", "No models. Run `pi`, and use /login.")
    )


def _sidebar(_: Settings) -> _Answer:
    from jupyter_core.paths import jupyter_path

    if any(Path(folder, "bonsai-nb").exists() for folder in jupyter_path("labextensions")):
        return "ok", "The JupyterLab extension is installed."
    return "broken", "Install bonsai_nb into the environment that runs JupyterLab."


def _node(_: Settings) -> _Answer:
    if program := shutil.which("node"):
        return "ok", process.ask([program, "--version"], 20).text.strip()
    return "note", "Not found. Only JavaScript and TypeScript checks need it."


def _package_managers(_: Settings) -> _Answer:
    names = ("npm", "pnpm", "yarn", "bun")
    found = [name for name in names if shutil.which(name)]
    return "ok", f"A reduction can install with {', '.join([*found, 'uv', 'pip'])}."


def _agent(settings: Settings) -> _Answer:
    if settings.docker:
        docker.engine(settings)
    place = f"in Docker ({settings.docker})" if settings.docker else "confined like a check"
    web = "on, " + ("with a key" if settings.tavily_key else "keyless") if settings.web else "off"
    text = f"Its shell runs {place}. Web search is {web}."
    if shutil.which("rg"):
        return "ok", text
    return "note", f"{text} Install ripgrep for a faster search."


def _mcp(settings: Settings) -> _Answer:
    problems: list[str] = []
    with contextlib.closing(Servers()) as servers:
        count = len(servers.tools(settings, Job(), problems.append))
    if problems:
        return "broken", " ".join(problems)
    return "ok", f"Tools: {count}." if settings.mcp else "No servers are configured."


_EXAMINATIONS = {
    "confinement": _confinement,
    "Python": _python,
    "search": _search,
    "model": _model,
    "runtime": _runtime,
    "agent": _agent,
    "MCP": _mcp,
    "Pi": _pi,
    "sidebar": _sidebar,
    "Node": _node,
    "installers": _package_managers,
}
