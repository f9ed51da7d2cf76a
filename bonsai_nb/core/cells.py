"""The cells that a session works on. Each is a Python file of the snapshot."""

import shutil
import tempfile
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bonsai_nb.core.ipynb import Notebook
from bonsai_nb.core.snapshot import fingerprint

OUTPUT = "'s output"  # after a cell's name, the test that it shows what was saved


@dataclass(frozen=True)
class Cell:
    number: int  # its execution count in a kernel, its place among the code cells of a file
    path: str  # in the snapshot
    source: str = field(repr=False)  # as it was typed

    def __str__(self) -> str:
        """Also the name of the test that it runs."""
        return f"cell {self.number}"


class Variables:
    """A private folder for a copy of a kernel's variables. It goes when this value does."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="bonsai-")).resolve()
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)


@dataclass(frozen=True)
class KernelCells:
    """One cell, after those that made the values it reads, and what the kernel held."""

    cells: tuple[Cell, ...]
    variables: Variables
    # For an iterator that cannot be pickled, the source of the cells that made it and used it.
    remake: Mapping[str, list[str]] = field(default_factory=dict, repr=False)
    stands_alone: bool = False  # the cell reads none of the variables
    # Earlier cells that must run first, because the cell changed their values before it raised.
    first: tuple[str, ...] = ()
    secrets: frozenset[str] = field(default=frozenset(), repr=False)  # that the kernel knows of
    readable: tuple[Path, ...] = ()  # outside the folder, and named by the code or `sys.path`

    @property
    def identity(self) -> str:
        """Results for another copy of the variables are stale."""
        return fingerprint(self.variables.folder.name, self.first)


@dataclass(frozen=True)
class NotebookCells:
    """All the code cells of a file."""

    cells: tuple[Cell, ...]
    path: Path
    notebook: Notebook = field(repr=False)
    readable: tuple[Path, ...] = ()  # outside the folder, and named by the code

    @property
    def identity(self) -> str:
        return fingerprint([(c.outputs, c.error, c.tags) for c in self.notebook.cells])


Cells = KernelCells | NotebookCells
