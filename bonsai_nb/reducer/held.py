"""Frames and arrays that a kernel holds, as files of data that can be reduced.

They stand in for the cells that made them, where those read a database or the network, or cannot
be run again. A frame that came from a file is better reduced there, with the code that cleans it.
"""

import io
import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bonsai_nb.core.ipynb import CodeCell
from bonsai_nb.core.snapshot import File
from bonsai_nb.languages import dataflow
from bonsai_nb.languages.cell_code import as_python
from bonsai_nb.languages.pasted import to_cell
from bonsai_nb.reducer.data.formats import has_format

_LARGE = 1000  # rows
_ARRAYS = "arrays.npz"


@dataclass
class Held:
    cells: tuple[CodeCell, ...]  # these load the files, and go on to the failure
    files: dict[str, File]
    names: list[str]


def comes_first(cells: Sequence[CodeCell], variables: Mapping[str, Any], folder: Path) -> bool:
    words = re.findall(r"""["']([^"'\n]{1,200})["']""", "\n".join(cell.source for cell in cells))
    reads_a_file = any(has_format(word) and (folder / word).is_file() for word in words)
    values = (variables[name] for name in _needs(cells, variables)[1])
    return not reads_a_file and any(len(value) >= _LARGE for value in values)


def from_kernel(cells: Sequence[CodeCell], variables: Mapping[str, Any]) -> Held | None:
    """None if the last cell reads no frame or array."""
    statements, names = _needs(cells, variables)
    files, lines = {}, []
    arrays = {name: variables[name] for name in names if _is(variables[name], "numpy", "ndarray")}
    for name in (name for name in names if name not in arrays):
        path, data, expression = _saved_frame(name, variables[name])
        files[path] = File(data)
        lines += [f"import {_library(variables[name])}", f"{name} = {expression}"]
    if arrays:  # in one file, so that X and y lose the same rows
        stream = io.BytesIO()
        sys.modules["numpy"].savez(stream, **arrays)
        files[_ARRAYS] = File(stream.getvalue())
        lines += ["import numpy", *(f'{n} = numpy.load("{_ARRAYS}")["{n}"]' for n in arrays)]
    if not files:
        return None
    earlier = []
    for cell in cells[:-1]:
        source = as_python(cell.source).split("\n")
        kept = (
            source[n - 1] for each in statements if each.cell == cell.number for n in each.lines
        )
        earlier.append(replace(cell, source=to_cell("\n".join(kept))))
    loader = CodeCell(0, "\n".join(dict.fromkeys(lines)))
    return Held((loader, *earlier, cells[-1]), files, names)


def _needs(
    cells: Sequence[CodeCell], variables: Mapping[str, Any]
) -> tuple[list[dataflow.CellStatement[int]], list[str]]:
    """The statements that the last cell depends on, as far back as the frames, and those frames."""
    tables = {name for name, value in list(variables.items()) if _is_table(value)}
    flow = dataflow.statements({cell.number: as_python(cell.source) for cell in cells})
    last = cells[-1].number
    flow = [
        each for each in flow if each.cell == last or tables.isdisjoint(each.binds | each.changes)
    ]
    needed = dataflow.leading_to([n for n, each in enumerate(flow) if each.cell == last], flow)
    names, bound = set[str](), set[str]()
    for statement in needed:
        names |= (statement.reads & tables) - bound
        bound |= statement.binds
    return needed, sorted(names)


def _is(value: Any, module: str, *kinds: str) -> bool:
    library = sys.modules.get(module)
    return library is not None and any(type(value) is getattr(library, kind) for kind in kinds)


def _is_table(value: Any) -> bool:
    if _is(value, "numpy", "ndarray"):
        return bool(value.ndim and not value.dtype.hasobject)
    return _is(value, "pandas", "DataFrame", "Series") or _is(value, "polars", "DataFrame")


def _library(frame: Any) -> str:
    return "polars" if _is(frame, "polars", "DataFrame") else "pandas"


def _saved_frame(name: str, frame: Any) -> tuple[str, bytes, str]:
    """A file's name, its bytes, and the expression that reads it."""
    stream, path = io.BytesIO(), f"{name}.parquet"
    if _library(frame) == "polars":
        frame.write_parquet(stream)
        return path, stream.getvalue(), f'polars.read_parquet("{path}")'
    column = ""
    if _is(frame, "pandas", "Series"):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
        column = ".iloc[:, 0]"
    try:
        frame.to_parquet(stream)
        return path, stream.getvalue(), f'pandas.read_parquet("{path}"){column}'
    except (ImportError, ValueError, TypeError, NotImplementedError):
        # Parquet has no column of mixed types, which may be the very bug.
        rows = (json.dumps(row, default=str) + "\n" for row in frame.to_dict("records"))
        options = "lines=True, dtype=False, convert_dates=False"
        reader = f'pandas.read_json("{name}.jsonl", {options}){column}'
        return f"{name}.jsonl", "".join(rows).encode(), reader
