"""A notebook as the text of its cells, and back. Outputs and metadata are neither shown nor lost."""

import json
import re
from typing import Any

from bonsai_nb.core.edits import unix_newlines
from bonsai_nb.core.errors import EditError
from bonsai_nb.core.snapshot import fingerprint

_MARK = re.compile(r"^# %% cell (\d+|new) \((code|markdown|raw)\)$\n?", re.MULTILINE)
_EMPTY = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'
HOW = "Each cell starts with a line `# %% cell N (code)`; a new one with `# %% cell new (code)`."


def _load(path: str, text: str) -> dict[str, Any]:
    try:
        notebook = dict(json.loads(text or _EMPTY))
        for cell in notebook["cells"]:
            _source(cell).encode()
            if cell["cell_type"] not in ("code", "markdown", "raw"):
                raise ValueError
    except (ValueError, LookupError, TypeError, RecursionError):
        raise EditError(f"{path} is not a valid notebook.") from None
    return notebook


def _source(cell: dict[str, Any]) -> str:
    return unix_newlines("".join(cell["source"]))


def as_cells(path: str, text: str) -> str:
    cells = enumerate(_load(path, text)["cells"], 1)
    return "".join(f"# %% cell {n} ({c['cell_type']})\n{_source(c)}\n" for n, c in cells)


def split(cells: str) -> list[tuple[str, str, str]]:
    """Each cell's number, kind and source."""
    before, *parts = _MARK.split(cells)
    if before.strip():
        raise EditError(f"The text must begin with a cell. {HOW}")
    sources = (source.removesuffix("\n") for source in parts[2::3])
    return list(zip(parts[::3], parts[1::3], sources, strict=True))


def with_cells(path: str, text: str, cells: str) -> str:
    """The notebook `text` with these cells, in the JSON style that it had."""
    notebook = _load(path, text)
    if any(_MARK.search(_source(cell)) for cell in notebook["cells"]):
        raise EditError(f"A cell of {path} holds a line like `# %% cell 1 (code)`; use the shell.")
    old = {str(number): cell for number, cell in enumerate(notebook["cells"], 1)}
    notebook["cells"] = []
    for index, (number, kind, source) in enumerate(split(cells)):
        cell = old.pop(number, None)
        if cell is None or cell["cell_type"] != kind:
            cell = {"cell_type": kind, "metadata": {}, "source": []}
            cell |= {"execution_count": None, "outputs": []} if kind == "code" else {}
            if notebook.get("nbformat_minor", 0) >= 5:
                cell["id"] = fingerprint(text, index, source)[:8]
            cell = dict(sorted(cell.items()))
        if source != _source(cell):
            is_one_string = isinstance(cell["source"], str)
            cell["source"] = source if is_one_string else re.findall(r".*\n|.+", source)
        notebook["cells"].append(cell)
    indent = re.match(r"\{\n([ \t]*)", text or _EMPTY)
    is_escaped = text.isascii() and bool(re.search(r"(?<!\\)\\u(?!00[01])", text))
    return json.dumps(notebook, indent=indent and indent[1], ensure_ascii=is_escaped) + "\n"
