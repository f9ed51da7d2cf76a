"""Runs a Python command in a fork of an interpreter that has already imported its packages."""

import contextlib
import queue
import re
import signal
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import Files
from bonsai_nb.run.commands import Command
from bonsai_nb.run.interpreter import PYTHON, Interpreter
from bonsai_nb.run.observation import Aspect, Observation
from bonsai_nb.run.place import Place
from bonsai_nb.run.sandbox import PROBE
from bonsai_nb.run.warm import START, WarmPlace

_IMPORTED = "imported"


def as_program(argv: Sequence[str]) -> dict[str, Any] | None:
    """What the probe needs to stand in for this command line, if it can."""
    name, *words = argv
    if Path(name).name in ("pytest", "py.test"):
        return {"module": "pytest", "arguments": words, "from_here": False}
    while words[:1] in (["-B"], ["-u"]):
        del words[0]
    if name != PYTHON and not re.fullmatch(r"python[\d.]*", Path(name).name):
        return None
    if len(words) > 1 and words[0] == "-m":
        return {"module": words[1], "arguments": words[2:], "from_here": True}
    is_script = bool(words) and words[0].endswith(".py") and not words[0].startswith("-")
    return {"script": words[0], "arguments": words[1:]} if is_script else None


class PreloadedPlace:
    """Nothing of the project is imported beforehand. It keeps one interpreter for each caller."""

    def __init__(self, place: Place, python: Path, modules: Sequence[str]):
        paths = {**place.paths, "PYTHONPATH": [str(PROBE), *place.paths.get("PYTHONPATH", ())]}
        interpreter = Interpreter(str(python), place.interpreter.search_path)
        self._place = replace(place, paths=paths, interpreter=interpreter)
        self._modules = modules
        self._idle: queue.LifoQueue[WarmPlace] = queue.LifoQueue()

    def run(
        self, files: Files, command: Command, job: Job, observe: Collection[Aspect] = ()
    ) -> Observation:
        task = {"program": as_program(command.argv), "cpu_seconds": min(command.cpu_seconds, 1e6)}
        try:
            warm = self._idle.get_nowait()
        except queue.Empty:
            warm = WarmPlace(self._place)
        try:
            with warm.turn({}):
                if _IMPORTED not in warm:
                    self._import(warm, job)
                seen = warm.run(
                    _IMPORTED, files, Command((), command.seconds, task=task), job, observe
                )
        finally:
            self._idle.put(warm)
        return replace(seen, ending="timed out") if seen.exit_code == -signal.SIGPROF else seen

    def _import(self, warm: WarmPlace, job: Job) -> None:
        command = Command(task={"imports": list(self._modules)})
        if warm.advance(START, _IMPORTED, {}, command, job, stay=False).exit_code != 0:
            raise CheckError("These packages cannot be imported once and then forked.")

    def close(self) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                self._idle.get_nowait().close()
