"""What the user's Python has installed, as far as it bears on a reduction."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib import metadata
from itertools import pairwise
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bonsai_nb.core import process
from bonsai_nb.core.snapshot import Files
from bonsai_nb.run.interpreter import PYTHON, Interpreter, sites_under

_HAS_KERNEL = "import importlib.util as u, sys; sys.exit(not u.find_spec('ipykernel'))"
_IMPORT = re.compile(rb"^[ \t]*(?:from +(\w[\w.]*) +import|import +([\w., ]+))", re.MULTILINE)


def python_for(argv: Sequence[str], folder: Path, interpreter: Interpreter) -> Path:
    """The Python that the command runs, or else the one that a script would find."""
    if argv[0] == PYTHON or (argv[0] == "uv" and (folder / ".venv").exists()):
        return Path(interpreter.python)
    first = str(folder / argv[0]) if os.sep in argv[0] else argv[0]
    program = Path(shutil.which(first, path=interpreter.search_path) or interpreter.python)
    guesses = [program] if program.name.startswith("python") else []
    if argv[0] != "make":
        guesses.append(program.with_name("python3"))
    found = next(filter(Path.exists, guesses), None)
    found = found or Path(shutil.which("python3", path=interpreter.search_path) or sys.executable)
    if found.parent.name == "shims":  # pyenv and its kind choose by folder
        answer = process.ask(
            [str(found), "-ISc", "import sys; print(sys.executable)"], 20, cwd=folder
        )
        return Path(answer.text.strip()) if answer.exit_code == 0 else found
    return found


def sites(python: Path) -> list[Path]:
    prefix = python.parent.parent
    return [*sites_under(prefix), *prefix.glob("lib/python3/dist-packages")]


def has_kernel(python: Path) -> bool:
    return process.ask([str(python), "-I", "-c", _HAS_KERNEL], 60).exit_code == 0


def editable_paths(python: Path) -> list[Path]:
    """The folders that an editable install has put on Python's path."""
    found = []
    for site in sites(python):
        for file in [*site.glob("*.pth"), *site.glob("*.egg-link")]:
            found += [Path(line) for line in file.read_text("utf-8-sig", "replace").splitlines()]
        for file in site.glob("_*editable*.py"):  # these map each package to its folder
            found += [
                Path(p).parent
                for p in re.findall(r"'(/[^']+)'", file.read_text("utf-8", "replace"))
            ]
    return [path for path in found if "site-packages" not in path.parts]


def editable_folders(python: Path, root: Path) -> list[str]:
    inside = (path for path in editable_paths(python) if path.is_relative_to(root))
    return sorted({path.relative_to(root).as_posix() for path in inside})


def shadowing(
    files: Files, folders: Iterable[str], python: Path, editable: Sequence[str]
) -> list[str]:
    """Modules that must stay, as an installed one of the same name would quietly take their place."""
    installed = {entry.name for site in sites(python) for entry in site.iterdir()}
    found = []
    for folder in folders:
        prefix = "" if folder in ("", ".") else f"{folder}/"
        for path in files:
            module = (
                re.fullmatch(r"(\w+\.py)|(\w+)/__init__\.py", path[len(prefix) :])
                if path.startswith(prefix)
                else None
            )
            if module and (folder in editable or (module[1] or module[2]) in installed):
                found.append(path)
    return found


def requirements(
    files: Files,
    argv: Sequence[str],
    python: Path,
    with_plugins: bool = False,
    direct: bool = False,
) -> list[str]:
    """Pins, at the installed versions, for what these files import and the command starts.

    Unless `direct`, also for all that those require.
    """
    local = {
        piece.removesuffix(".py")
        for path in files
        if path.endswith(".py")
        for piece in path.split("/")
    }
    modules = {
        name.partition(".")[0]
        for path, file in files.items()
        if path.endswith(".py")
        for name in imported(file.data)
    }
    words = [
        *argv,
        *(
            w
            for p, f in files.items()
            if p.endswith((".sh", "Makefile"))
            for w in f.data.decode(errors="replace").split()
        ),
    ]
    modules |= {name.partition(".")[0] for flag, name in pairwise(words) if flag == "-m"}
    modules -= {*local, *sys.stdlib_module_names}
    programs = {
        Path(word).name
        for word in [argv[0], *words[len(argv) :]]
        if not re.fullmatch(r".*(python[\d.]*\}?|node|np[mx]|uv)", word)
    }
    if not modules and not programs:
        return []
    known = {
        canonicalize_name(d.name): d
        for d in metadata.distributions(path=list(map(str, sites(python))))
        if d.name
    }
    pending = [
        name for name, found in known.items() if _provides(found, modules, programs, with_plugins)
    ]
    pins: dict[str, str] = {}
    while pending:
        if (name := pending.pop()) in known and name not in pins:
            pins[name] = f"{name}=={known[name].version.partition('+')[0]}"
            pending += map(canonicalize_name, () if direct else _required_by(known[name]))
    return sorted(pins.values())


def imported(source: bytes) -> Iterator[str]:
    """The modules that it names, with their dots."""
    for module, several in _IMPORT.findall(source):
        yield from (
            name.strip().partition(" ")[0] for name in (module or several).decode().split(",")
        )


def _provides(
    found: metadata.Distribution, modules: set[str], programs: set[str], plugins: bool
) -> bool:
    points = found.entry_points
    if points.select(group="console_scripts").names & programs or (
        plugins and "pytest11" in points.groups
    ):
        return True
    record = found.read_text("RECORD") or found.read_text("top_level.txt") or "" if modules else ""
    return any(re.search(rf"(?m)^{name}([/.]|$)", record) for name in modules if name in record)


def _required_by(found: metadata.Distribution) -> Iterator[str]:
    for text in found.requires or ():
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield requirement.name
