"""A notebook as one script, for as long as it is being reduced, and then as a notebook again."""

import ast
import json
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from bonsai_nb.analysis.failures import Failure
from bonsai_nb.core.edits import parse_python, unix_newlines
from bonsai_nb.core.ipynb import CodeCell
from bonsai_nb.core.snapshot import File, Files
from bonsai_nb.languages.outline import CELLS
from bonsai_nb.run.sandbox import PROBE

RUNNER = "bonsai-run.py"  # runs a notebook in a fresh kernel, and ships with the result
QUICK_RUNNER = PROBE / "bonsai_probe" / "quick_cells.py"  # the same cells with no kernel to start
_MARK = "# %% bonsai\n"
_OURS = re.compile(r"^\s*(\w+ *= *)?%%?bonsai\b|\bbonsai\.(reduce|resume|verify)\(", re.MULTILINE)
_MEANT_TO_RAISE = {"raises-exception", "nbval-raises-exception"}
_SKIPPED = {"skip-execution", "nbval-skip"}


def with_saved_error(cells: Sequence[CodeCell], wanted: str) -> CodeCell | None:
    """The cell whose error the notebook was saved with. `wanted` is the user's pattern."""
    for cell in cells:
        is_a_bug = cell.error and cell.error.type != "KeyboardInterrupt"
        if cell.error and is_a_bug and _is_run(cell) and _MEANT_TO_RAISE.isdisjoint(cell.tags):
            if re.search(wanted, f"{cell.error.type}: {cell.error.message}"):
                return cell
    return None


def is_saved_error(cell: CodeCell, failure: Failure) -> bool:
    """Another release may word it otherwise, but it names the same things, or has like words."""
    assert cell.error
    messages = cell.error.message, failure.message
    then, now = ({Path(w).name for w in re.findall(r"'([^'\s]+)'", m)} for m in messages)
    if then and now:
        is_alike = not then.isdisjoint(now)
    else:
        then, now = (set(re.findall(r"[a-z_]{2,}", m.partition("\n")[0].lower())) for m in messages)
        is_alike = 2 * len(then & now) >= min(len(then), len(now))
    return failure.kind.rpartition(".")[2] == cell.error.type and is_alike


def _is_run(cell: CodeCell) -> bool:
    return (
        bool(cell.source.strip())
        and not _OURS.search(cell.source)
        and _SKIPPED.isdisjoint(cell.tags)
    )


def script_of(cells: Sequence[CodeCell]) -> tuple[File, list[tuple[int, int]]]:
    """The script, and for each of its cells the first line and the cell's number."""
    texts, starts, line = [], [], 1
    for cell in filter(_is_run, cells):
        source = unix_newlines(cell.source).strip("\n")
        if not _MEANT_TO_RAISE.isdisjoint(cell.tags):
            source = _caught(source)
        texts.append(f"{_MARK}{source}\n")
        starts.append((line + 1, cell.number))
        line += texts[-1].count("\n")
    return File("".join(texts).encode(errors="replace")), starts


def _caught(source: str) -> str:
    """What it does before it raises may be needed. If indenting would change it, it is left out."""
    module = parse_python(source)
    guarded = f"try:\n{textwrap.indent(source, '    ')}\nexcept Exception:\n    pass"
    again = parse_python(guarded)
    if not module or not module.body or not again or not isinstance(again.body[0], ast.Try):
        return "pass"
    is_same = list(map(ast.dump, again.body[0].body)) == list(map(ast.dump, module.body))
    return guarded if is_same else "pass"


def runner() -> File:
    return File((PROBE / "bonsai_probe" / "fresh_kernel.py").read_bytes())


def sources_in(script: File) -> list[str]:
    sources = (source.strip("\n") for source in script.data.decode().split(_MARK.strip()))
    return list(filter(str.strip, sources))


def as_notebook(files: Files, script: str, name: str) -> dict[str, File]:
    """`files`, with a notebook called `name` in the script's place, and the runner beside it."""
    blank: dict[str, object] = {
        "cell_type": "code",
        "execution_count": None,
        "metadata": {},
        "outputs": [],
    }
    cells = [
        blank | {"id": f"cell-{number}", "source": re.findall(r".*\n|.+", source)}
        for number, source in enumerate(sources_in(files[script]), 1)
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {
        "cells": cells,
        "metadata": {"kernelspec": kernel},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    text = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
    folder = script.removesuffix(CELLS)
    others = {path: file for path, file in files.items() if path != script}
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
