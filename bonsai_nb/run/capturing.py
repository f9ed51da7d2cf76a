"""Takes a copy of the kernel's variables, without touching them or what they have open."""

import json
import random
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bonsai_nb.core import process
from bonsai_nb.core.cells import Variables
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.secrets import Secrets
from bonsai_nb.run.sandbox import PROBE

_SECONDS = 300


def users_names(shell: Any) -> list[str]:
    hidden = shell.user_ns_hidden
    return [
        name
        for name, value in list(shell.user_ns.items())
        if isinstance(name, str) and not name.startswith("__")
        if name not in hidden or hidden[name] is not value
    ]


def known_to_kernel(shell: Any, sources: Iterable[str]) -> Secrets:
    """Secrets that were typed into any cell, or that a variable is named for."""
    values = ((name, shell.user_ns[name]) for name in users_names(shell))
    texts = {name: value for name, value in values if type(value) is str and len(value) < 10_000}
    return Secrets.of().with_texts(*sources).with_variables(texts)


def capture(
    shell: Any, reads: Sequence[str], words: Sequence[str], labels: Mapping[int, str]
) -> tuple[Variables, list[str]]:
    """Also gives the iterators among `reads` that could not be copied.

    `words` are all those of the cells that may run. `labels` name each cell's file in tracebacks.
    """
    variables, names = Variables(), users_names(shell)
    counts = getattr(shell.compile, "_filename_map", {})
    plan = {
        "reads": [name for name in reads if name in names or _is_output(name)],
        "words": words,
        "paths": {file: labels[count] for file, count in counts.items() if count in labels},
        "random": random.getstate(),
        "path": [entry for entry in sys.path if isinstance(entry, str)],
    }

    def write() -> None:
        sys.path.append(str(PROBE))
        writer = __import__("bonsai_probe.capture", fromlist="*")
        writer.write(str(variables.folder), shell.user_ns, names, plan)

    if problem := process.in_fork(write, _SECONDS):
        raise CheckError(f"Cannot copy the variables that the cell reads: {problem}")
    index = json.loads((variables.folder / "index.json").read_bytes())
    return variables, list(index["uncopied"])


def _is_output(name: str) -> bool:
    return name == "Out" or (name.startswith("_") and not name.strip("_0123456789"))
