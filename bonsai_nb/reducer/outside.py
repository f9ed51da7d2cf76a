"""What a project leans on outside its own folder. A result brings it along, or is not verified."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bonsai_nb.core.snapshot import File, Files
from bonsai_nb.languages.table import language_of
from bonsai_nb.reducer import pythons
from bonsai_nb.reducer.inventory import Inventory, take_inventory
from bonsai_nb.reducer.search.references import BROUGHT
from bonsai_nb.reducer.task import Task
from bonsai_nb.run.place import Place

SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH")
_REQUIRED = re.compile(rb"""\brequire\(["']([\w-]+)""")
_SYSTEM = "usr bin sbin lib lib32 lib64 libx32 etc dev proc sys run tmp var opt nix snap"


def bring_along(task: Task, found: Inventory) -> None:
    """The modules that are imported from a search path or from another editable checkout."""
    for variable in SEARCH_PATHS:
        folders = [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep)]
        folders += pythons.editable_paths(task.python) if variable == "PYTHONPATH" else []
        folders = [folder for folder in folders if _is_checkout(folder, task.root)]
        new: Files = found.files
        seen = {"bonsai_nb", *(path.partition("/")[0].removesuffix(".py") for path in found.files)}
        while folders and (names := set(_imports(new, variable)) - seen):
            seen |= names
            new = _take(task, found, folders, names)
            found.files |= new
            if new and BROUGHT not in task.paths.setdefault(variable, []):
                task.paths[variable].append(BROUGHT)


def _is_checkout(folder: Path, root: Path) -> bool:
    is_elsewhere = folder.is_absolute() and folder.is_dir() and not folder.is_relative_to(root)
    return is_elsewhere and not any(folder.glob("*.dist-info")) and folder.name != "node_modules"


def _imports(files: Files, variable: str) -> Iterator[str]:
    for path, file in files.items():
        if variable == "PYTHONPATH" and path.endswith(".py"):
            yield from (name.partition(".")[0] for name in pythons.imported(file.data))
        elif variable == "NODE_PATH" and language_of(path) in ("javascript", "typescript"):
            yield from (name.decode() for name in _REQUIRED.findall(file.data))


def _take(task: Task, found: Inventory, folders: list[Path], names: set[str]) -> dict[str, File]:
    taken: dict[str, File] = {}
    for name in sorted(filter(None, names)):
        places = (folder / (name + end) for folder in folders for end in ("", ".py", ".js"))
        if not (place := next(filter(Path.exists, places), None)):
            continue
        theirs = take_inventory(place.parent, only={place.name})
        taken |= {f"{BROUGHT}/{path}": file for path, file in theirs.files.items()}
        found.links.update({f"{BROUGHT}/{path}": link for path, link in theirs.links.items()})
        task.ignored += [f"{BROUGHT}/{path}" for path in sorted(theirs.ignored)]
        # Without it, the original would quietly take its place.
        tops = (place.name, f"{name}/__init__.py", f"{name}/index.js")
        task.needed += [f"{BROUGHT}/{top}" for top in tops if top in theirs.files]
        task.notes.append(f"{place.name} is outside the project, and was copied into {BROUGHT}/.")
    return taken


def alone(place: Place) -> Place:
    """With none of the user's own files in reach, wherever the code gets their paths from.

    Programs stay: the system's folders, any other at the top that is there for the tools, and the
    home folder's hidden ones.
    """
    interpreter, home = place.interpreter, Path.home()
    found = (shutil.which(name, path=interpreter.search_path) for name in ("node", "python3"))
    programs = [interpreter.python, *filter(None, found)]
    tools = [path for program in programs for path in interpreter.needs(Path(program))]
    tools += map(
        Path, filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    )
    stay = {*_SYSTEM.split(), *map(_top, tools)} - {_top(place.original or home), _top(home)}
    tops = (Path("/", name) for name in os.listdir("/") if name not in (*stay, *_SYSTEM.split()))
    veiled = [path for path in (*tops, home) if os.path.isdir(path) and path.parent != path]
    if not place.sandbox.foreign:
        tools += (path for path in home.glob(".*") if os.path.isdir(path))
    settings = place.sandbox.settings.model_copy(update={"read": ()})
    sandbox = replace(place.sandbox, settings=settings, veiled=tuple(veiled))
    return replace(place, sandbox=sandbox, readable=(*place.readable, *tools))


def _top(path: Path) -> str:
    return "".join(path.resolve().parts[1:2])
