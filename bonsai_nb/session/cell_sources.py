"""Cells as a source: those of a notebook file, or one of a kernel with what it depends on."""

import ast
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from bonsai_nb.core import limits
from bonsai_nb.core.cells import Cell, Cells, KernelCells, NotebookCells
from bonsai_nb.core.config import home
from bonsai_nb.core.edits import parse_python, text_of
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.ipynb import read_notebook
from bonsai_nb.core.project import Project, read_surroundings
from bonsai_nb.core.secrets import HOME_STORES, is_credential
from bonsai_nb.core.snapshot import FOLDER, File, read_file
from bonsai_nb.core.walk import Entry, Walk, is_shared_folder
from bonsai_nb.languages import dataflow
from bonsai_nb.languages.cell_code import as_python, calls_us
from bonsai_nb.run.capturing import capture, known_to_kernel, users_names
from bonsai_nb.session.kernel_history import KernelHistory

MAIN = "snippet.py"
_EARLIER_CELLS = 20
_MODULES = 50
_LINKS = 200  # for one folder
_WRITES = re.compile(
    r"""\b(to_\w+|save\w*|dump|\w*write\w*|makedirs|mkdir|connect)\(|['"][wa]b?['"]"""
)
_WORD = re.compile(r"[^\W\d]\w*")


def notebook_project(path: Path, mentions: str) -> Project:
    notebook = read_notebook(path)
    width = len(str(len(notebook.cells)))
    cells = tuple(
        Cell(cell.number, f"cell-{cell.number:0{width}}.py", cell.source)
        for cell in notebook.cells
        if cell.source.strip() and not calls_us(cell.source)
    )
    if not cells:
        raise InputError(f"{path.name} has no code.")
    return _project(path.parent, NotebookCells(cells, path, notebook), [path.parent], mentions)


def kernel_project(history: KernelHistory, number: int, source: str, mentions: str) -> Project:
    """`source` is cell `number`, which is to run on what the kernel holds now."""
    secrets = known_to_kernel(history.shell, history.cells.values())
    # Of a cell that was run twice, the second run counts.
    latest = {history.cells[count]: count for count in sorted(history.cells)}
    ran = {
        count: as_python(history.cells[count].lstrip("\n"))
        for count in sorted(latest.values())
        if count not in history.errors
    }
    ran.pop(number, None)
    flow = dataflow.statements({**ran, number: as_python(source) + mentions})
    own = [place for place, statement in enumerate(flow) if statement.cell == number]
    origins: dict[int, str] = {}
    for statement in dataflow.leading_to(own, flow):
        names = sorted(statement.binds | statement.changes)
        # A key that was typed into a cell stays in the kernel, even if that cell then cannot be fixed.
        if statement.cell != number and names and not secrets.find(ran[statement.cell]):
            origins[statement.cell] = names[0]

    cells: list[Cell] = []
    for count in list(origins)[-_EARLIER_CELLS:]:
        # Named by what they define, as execution counts differ between a day's work and a Run All.
        stem = f"cell-{origins[count][:40].lower()}"
        twins = sum(cell.path.startswith((f"{stem}.", f"{stem}-")) for cell in cells)
        path = f"{stem}-{twins + 1}.py" if twins else f"{stem}.py"
        cells.append(Cell(count, path, history.cells[count].lstrip("\n")))
    cells.append(Cell(number, MAIN, source))

    words = dict.fromkeys(_WORD.findall(f"{source}\n{mentions}"))
    all_words = dict.fromkeys([*words, *(w for cell in cells for w in _WORD.findall(cell.source))])
    paths = {latest[history.cells[cell.number]]: cell.path for cell in cells[:-1]}
    labels = {
        count: paths.get(latest[text], f"<cell {count}>") for count, text in history.cells.items()
    }
    variables, uncopied = capture(history.shell, list(words), list(all_words), labels)
    used = {name for place in own for name in flow[place].reads} & set(users_names(history.shell))
    used -= {name for place in own for name in flow[place].binds}
    remake = {name: _cells_about(name, history) for name in uncopied}
    folder = Path.cwd().resolve()
    entries = [Path(entry).resolve() for entry in sys.path]
    roots = [folder, *(entry for entry in entries if folder in entry.parents)]
    roots = [root for root in roots if not root.name.endswith("-packages")]
    readable = tuple(e for e in entries if not e.is_relative_to(folder) and not is_shared_folder(e))
    state = KernelCells(tuple(cells), variables, remake, secrets=secrets.values, readable=readable)
    state = replace(state, stands_alone=len(cells) == 1 and not used)
    return _project(folder, state, roots, mentions)


def _cells_about(name: str, history: KernelHistory) -> list[str]:
    """The cell that last bound a variable, and each that has named it since."""
    texts = {count: as_python(source) for count, source in history.cells.items()}
    flow = dataflow.statements(texts)
    binders = [s.cell for s in flow if name in s.binds] or [
        s.cell for s in flow if name in s.changes
    ]
    if not binders:
        return []
    using = (s.cell for s in flow if s.cell > binders[-1] and name in s.reads)
    return [texts[count] for count in dict.fromkeys([binders[-1], *using])]


def _project(folder: Path, cells: Cells, roots: list[Path], mentions: str) -> Project:
    texts = {cell.path: as_python(cell.source) for cell in cells.cells}
    modules = dict(_modules(texts.values(), folder, roots))
    for written in re.findall(r"%%(?:write)?file +(?:-a +)?(\S+)", "".join(texts.values())):
        modules.pop(written, None)  # a cell makes it, so a change to the file would be lost
    files = {path: File(text.encode(errors="replace")) for path, text in texts.items()} | modules
    named = [*texts.values(), *modules, *(text_of(*module) for module in modules.items()), mentions]
    project = read_surroundings(folder, files, "\n".join(named))
    text = "\n".join(named)
    if not is_shared_folder(folder):
        _open_up(project, folder, text)
    # What is linked cannot be changed in a copy, and what is ignored is not to be shown.
    for path in modules:
        is_linked = any(path.startswith(f"{link}/") for link in project.links)
        if is_linked or project.ignores(path):
            del files[path]
            project.extras |= {} if is_linked else {path: modules[path]}
    project.extras = {path: file for path, file in project.extras.items() if path not in files}
    project.links = {path: file for path, file in project.links.items() if path not in files}
    above = sorted(_named_above(folder, text))
    project.cells = replace(cells, readable=(*cells.readable, *above))
    for other in above if _WRITES.search(text) else ():
        if _may_stand_in(other, folder):
            project.stand_ins[other] = dict(_contents(Walk(other), None, text))
    return project


def _open_up(project: Project, folder: Path, text: str) -> None:
    """The copy stands in the folder's place. So it needs the hidden environments and the other
    notebooks too, and room for new files in the folders that the code names.
    """
    walk = Walk(folder)
    for entry in walk.entries():
        is_in_use = any(Path(each).is_relative_to(entry.path) for each in sys.path)
        is_run = entry.path.suffix == ".ipynb" and re.search(
            rf"%run .*{re.escape(entry.name)}", text
        )
        if entry.kind == "dependency" or is_run or (is_in_use and entry.name.startswith(".")):
            project.links[entry.name] = entry.path
        elif entry.is_folder and entry.name in project.links and entry.name in text:
            within = list(islice(walk.entries(entry), _LINKS + 1))
            if len(within) <= _LINKS and not entry.path.is_symlink():
                del project.links[entry.name]
                project.extras[entry.name] = FOLDER
                for name, file in _contents(walk, entry, text):
                    project.extras |= {name: file} if file else {}
                    project.links |= {} if file else {name: folder / name}


def _named_above(folder: Path, text: str) -> Iterator[Path]:
    """Data in `../data` is as much the notebook's as that beside it."""
    for way in set(re.findall(r"""['"]((?:\.\./)+[^'"/\n]*)""", text)):
        path = (folder / way).resolve()
        if os.path.exists(path) and not is_shared_folder(path) and not is_credential(path):
            yield path


def _may_stand_in(path: Path, folder: Path) -> bool:
    """Not for a folder in which the sandbox hides something, which its links would uncover."""
    inside = [folder, Path.home(), home("data"), home("config")]
    is_plain = path.is_dir() and not any(each.resolve().is_relative_to(path) for each in inside)
    is_hidden = any(part.startswith(".") for part in path.parts) or any(
        (Path.home() / name).is_relative_to(path) for name in HOME_STORES
    )
    return is_plain and not is_hidden and len(list(islice(path.iterdir(), _LINKS + 1))) <= _LINKS


def _contents(walk: Walk, folder: Entry | None, text: str) -> Iterator[tuple[str, File | None]]:
    """What the code names is there to be written to. The rest, as None, is only to be read."""
    for entry in (each for each in walk.entries(folder) if each.kind != "credential"):
        is_named = entry.path.name in text and entry.is_plain
        if is_named and entry.is_folder and len(walk.entries(entry)) <= _LINKS:
            yield entry.name, FOLDER
            yield from _contents(walk, entry, text)
        else:
            yield entry.name, _copy(entry) if is_named else None


def _copy(entry: Entry) -> File | None:
    is_small = entry.path.is_file() and not (entry.is_large or entry.path.is_symlink())
    return read_file(entry.path) if is_small else None


def _modules(texts: Iterable[str], folder: Path, roots: list[Path]) -> Iterator[tuple[str, File]]:
    """The user's own modules that the code imports, or that those do."""
    found: set[Path] = set()
    pending = [(text, roots) for text in texts]
    for text, places in pending:
        for name in _imported(text):
            for path in (p for place in places for p in _files_for(name, place)):
                if path in found or len(found) == _MODULES or path.resolve() != path:
                    continue
                found.add(path)
                if path.stat().st_size <= limits.FILE_BYTES and (file := read_file(path)):
                    yield path.relative_to(folder).as_posix(), file
                    pending.append((text_of(path.name, file), [*roots, path.parent]))


def _imported(text: str) -> Iterator[str]:
    """Line by line where the whole does not parse, as in Python 2."""
    lines = re.findall(r"^[ \t]*((?:from|import) .*)", text, re.MULTILINE)
    modules: list[ast.Module | None] = [parse_python(text)]
    for module in filter(None, modules if modules[0] else map(parse_python, lines)):
        yield from (name for name in dataflow.imports(module) if not name.startswith("bonsai_nb"))


def _files_for(name: str, root: Path) -> list[Path]:
    stem = root.joinpath(*name.split("."))
    return [path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()]
