"""From a node's files back to cells, and to what is written on disk for them."""

import contextlib
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bonsai_nb.core.edits import text_of
from bonsai_nb.core.errors import ConflictError, InputError, Outdated
from bonsai_nb.core.events import Planted
from bonsai_nb.core.ipynb import parse_notebook
from bonsai_nb.core.snapshot import Changes, File, Files, read_file
from bonsai_nb.languages.cell_code import as_python, as_typed

_reloaded: dict[Any, Any] = {}  # every version of each function, as the kernel may hold any


def is_cell(path: str, planted: Planted) -> bool:
    has_cells = planted.source in ("cell", "notebook")
    return has_cells and (path == planted.main or bool(re.fullmatch(r"cell-[^/]+\.py", path)))


def on_disk(
    planted: Planted, folder: Path, before: Changes, after: Changes
) -> tuple[Changes, Changes]:
    """The same change with the notebook's file in place of its cells. A kernel's have no file."""
    expected = {path: file for path, file in before.items() if not is_cell(path, planted)}
    wanted = {path: after[path] for path in expected}
    cells = [path for path in before if path not in expected]
    if not (planted.notebook and cells):
        return expected, wanted
    if not (file := read_file((folder / planted.notebook).resolve())):
        raise ConflictError(f"Nothing was changed: {planted.notebook} is gone.")
    notebook = parse_notebook(file.data, planted.notebook)
    now = {cell.number: cell.source for cell in notebook.cells}
    sources = {}
    for path in cells:
        number = int(re.sub(r"\D", "", path) or 0)
        old, new = before[path], after[path]
        if number not in now or not old or as_python(now[number]) != text_of(path, old):
            raise Outdated(f"Nothing was changed. Cell {number} is not as it was when it was run.")
        sources[number] = as_typed(text_of(path, new) if new else "", now[number])
    mended = File(notebook.with_sources(sources), file.mode)
    return expected | {planted.notebook: file}, wanted | {planted.notebook: mended}


def as_cells(notebook: File) -> File:
    """All of its code, as the files of its cells have it."""
    cells = parse_notebook(notebook.data, "the notebook").cells
    return File("\n".join(as_python(cell.source) for cell in cells).encode(errors="replace"))


def holds(planted: Planted, folder: Path, files: Files, paths: Iterable[str]) -> bool:
    """Whether the notebook's cells are as they are among `files`."""
    cells: Mapping[str, File | None] = {p: files.get(p) for p in paths if is_cell(p, planted)}
    try:
        on_disk(planted, folder, cells, cells)
    except ConflictError:
        return False
    return True


def require_free(path: Path) -> None:
    if path.is_symlink() or (path.exists() and (path.is_dir() or path.stat().st_size)):
        raise InputError(f"{path} already exists. Remove it, or choose another name.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}.")


def write_new(path: Path, data: bytes) -> None:
    require_free(path)
    try:
        path.write_bytes(data)
    except OSError as error:
        with contextlib.suppress(OSError):
            path.unlink()
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def reload_modules(folder: Path, paths: Iterable[str]) -> None:
    """In place, so that the cell reaches the new code when the user runs it."""
    from importlib.util import cache_from_source

    from IPython.extensions.autoreload import superreload

    for file in (folder / path for path in paths if path.endswith(".py")):
        # Bytecode is known by the second of its source and its size, which a small fix may keep.
        Path(cache_from_source(str(file))).unlink(missing_ok=True)
        for module in list(sys.modules.values()):
            loaded = getattr(module, "__dict__", {}).get("__file__")
            if loaded and Path(loaded).name == file.name and Path(loaded).resolve() == file:
                superreload(module, old_objects=_reloaded)  # type: ignore[no-untyped-call]
