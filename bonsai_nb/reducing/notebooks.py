"""A notebook as one script, for as long as it is being reduced, and then as a notebook again."""

import re
from pathlib import Path

from bonsai_nb.core import limits
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.snapshot import File, Files
from bonsai_nb.reducing.outline import CELLS
from bonsai_nb.running.sandbox import PROBE

RUNNER = "bonsai-run.py"  # runs a notebook in a fresh kernel, and ships with the result
QUICK_RUNNER = PROBE / "bonsai_probe" / "cells.py"  # the same cells with no kernel to start
_MARK = "# %% bonsai\n"
_OURS = re.compile(r"^\s*(\w+ *= *)?%%?bonsai\b|\bbonsai\.(reduce|resume|verify)\(", re.MULTILINE)


def cells_of(path: Path) -> list[str]:
    import nbformat  # takes seconds

    try:
        if path.stat().st_size > limits.RECORD_BYTES:
            raise ValueError(f"it is larger than {limits.RECORD_BYTES // limits.MB} MB")
        notebook = nbformat.reads(path.read_text("utf-8-sig"), 4)  # type: ignore[no-untyped-call]
        language = notebook.metadata.get("kernelspec", {}).get("language", "python")
        cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    except (OSError, ValueError, AttributeError, TypeError, nbformat.ValidationError) as error:
        raise InputError(f"Cannot read the notebook {path}: {error}") from None
    if language != "python":
        raise InputError(f"Only Python notebooks can be reduced, and {path.name} is in {language}.")
    return cells


def script_of(cells: list[str]) -> File:
    kept = (cell.strip("\n") for cell in cells if cell.strip() and not _OURS.search(cell))
    return File("".join(f"{_MARK}{cell}\n" for cell in kept).encode(errors="replace"))


def runner() -> File:
    return File((PROBE / "bonsai_probe" / "kernel.py").read_bytes())


def as_notebook(files: Files, script: str, name: str) -> dict[str, File]:
    """`files`, with a notebook called `name` in the script's place, and the runner beside it."""
    import nbformat

    sources = [source.strip("\n") for source in files[script].data.decode().split(_MARK.strip())]
    cells = [
        nbformat.v4.new_code_cell(source, id=f"cell-{number}")  # type: ignore[no-untyped-call]
        for number, source in enumerate(filter(str.strip, sources), 1)
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})  # type: ignore[no-untyped-call]
    folder = script.removesuffix(CELLS)
    others = {path: file for path, file in files.items() if path != script}
    text = nbformat.writes(notebook) + "\n"  # type: ignore[no-untyped-call]
    return others | {folder + name: File(text.encode()), folder + RUNNER: runner()}


def neighbours(folder: Path, script: File) -> set[str]:
    """In a folder that is no project, such as the home folder: the entries that the code names."""
    found, texts = set[str](), [script.data.decode()]
    entries = [path for path in folder.iterdir() if not path.name.startswith(".")]
    for text in texts:
        for path in entries:
            name = path.stem if path.suffix == ".py" else path.name
            if path.name not in found and re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", text):
                found.add(path.name)
                texts += [path.read_text("utf-8", "replace")] if path.suffix == ".py" else []
    return found
