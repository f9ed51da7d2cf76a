"""A reducer plugin with one component of each kind, for shell scripts that make runs."""

import re
from collections.abc import Iterator
from typing import Any

API_VERSION = 1
NAME = "shell"
VERSION = "1.0"


def lines(path: str, data: bytes) -> Iterator[tuple[int, int]]:
    """The byte ranges of a file that may be deleted."""
    if path.endswith(".sh"):
        yield from (line.span() for line in re.finditer(rb"(?m)^(?!#!).+$", data))


def makefiles(argv: list[str], paths: list[str]) -> list[str]:
    """Files that the command is likely to need, though nothing imports them."""
    return [path for path in paths if path.endswith(("Makefile", ".mk")) and argv[0] == "make"]


def make_deps(paths: list[str]) -> dict[str, Any] | None:
    """How to install, if this manager applies."""
    return {"install": ["make", "deps"], "lockfile": "Makefile"} if "Makefile" in paths else None


def overdrawn(run: Any) -> bool | str:
    """True if the run shows the failure. Text says why it does not."""
    return bool(re.search(r"balance: -\d", run.output)) or "no balance is negative"


passes = {"lines": lines}
adapters = {"make": makefiles}
package_managers = {"make": make_deps}
oracles = {"overdrawn": overdrawn}
