"""Turns what a user asked for into a reducer that is ready to run."""

import os
import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from bonsai_nb.core.errors import InputError, ReductionError
from bonsai_nb.core.ipynb import CodeCell, Notebook, read_notebook
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import File, Files
from bonsai_nb.core.text import some
from bonsai_nb.core.walk import is_shared_folder
from bonsai_nb.languages.outline import CELLS
from bonsai_nb.reducer import cell_script, held, outside, portable, pythons
from bonsai_nb.reducer.establish import establish
from bonsai_nb.reducer.export import write
from bonsai_nb.reducer.inventory import Inventory, take_inventory
from bonsai_nb.reducer.launch import STDIN
from bonsai_nb.reducer.options import Options, load_options
from bonsai_nb.reducer.plugins import Plugins, load_plugins
from bonsai_nb.reducer.reducer import Reducer
from bonsai_nb.reducer.task import Task, lead_imports_to_the_copy
from bonsai_nb.run.interpreter import PYTHON, Interpreter
from bonsai_nb.run.kernelspecs import notebook_interpreter

Request = Sequence[str | os.PathLike[str]] | str | os.PathLike[str]  # an argv, or a notebook


@dataclass(frozen=True)
class LiveCells:
    """What a kernel has run, in place of a notebook's file."""

    cells: Sequence[CodeCell]
    variables: Mapping[str, Any]


def begin(
    command: Request,
    cwd: Path,
    arguments: dict[str, Any],
    job: Job,
    stdin: bytes = b"",
    executor: Any = None,
    live: LiveCells | None = None,
) -> Reducer:
    """Given `live`, the notebook that `command` names need not exist."""
    place = cwd.expanduser().resolve()
    predicate = arguments.pop("oracle") if callable(arguments.get("oracle")) else None
    options = load_options(arguments, place)
    if isinstance(command, str | os.PathLike):
        argv, is_list = [os.fspath(command)], False
    else:
        argv, is_list = [str(word) for word in command], True
    is_notebook = len(argv) == 1 and argv[0].endswith(".ipynb")
    if not is_notebook and not (is_list and argv and argv[0] and "\0" not in "".join(argv)):
        raise InputError(
            'Give the failing command as a list of words, such as ["npm", "test"], or a notebook.'
        )
    plugins = load_plugins(options, place)
    plugins.predicate = predicate or plugins.predicate
    if is_notebook:
        path = (place / argv[0]).absolute()
        prepare = partial(_for_notebook, path, place, options, plugins, job)
        task, found = (
            _for_kernel(live, place, prepare) if live else prepare(read_notebook(path), {})
        )
    else:
        task, found = _plan(argv, place, place, options, stdin)
        establish(task, found, plugins, job)
    return Reducer.begin(task, found.files, plugins, job, executor)


def _for_notebook(
    path: Path,
    started: Path,
    options: Options,
    plugins: Plugins,
    job: Job,
    notebook: Notebook,
    more: Files,
) -> tuple[Task, Inventory]:
    is_described = plugins.predicate or options.fail_on_output
    saved = None if is_described else cell_script.with_saved_error(notebook.cells, options.wanted)
    if saved:
        notebook = replace(notebook, cells=notebook.cells[: notebook.cells.index(saved) + 1])
    folder = path.parent.resolve()
    root = options.root or (started if folder.is_relative_to(started) else folder)
    options = options.model_copy(update={"root": root})
    task, found = _plan([path.name], started, folder, options, notebook=notebook)
    for name, file in more.items():
        name = posixpath.join(task.directory, name)
        found.files[name] = file
        found.links.pop(name, None)
    establish(task, found, plugins, job, saved)
    return task, found


def _for_kernel(
    live: LiveCells, folder: Path, prepare: Callable[[Notebook, Files], tuple[Task, Inventory]]
) -> tuple[Task, Inventory]:
    """From the cells alone or from the frames that they made, whichever gives the failure."""

    def from_cells() -> tuple[Task, Inventory]:
        return prepare(Notebook("", tuple(live.cells)), {})

    def from_frames() -> tuple[Task, Inventory]:
        if not (frames := held.from_kernel(live.cells, live.variables)):
            raise InputError("The cell reads no frame or array.")
        task, found = prepare(Notebook("", frames.cells), frames.files)
        task.notes.append(
            f"It starts from what the kernel holds as {some(frames.names)}, "
            "and not from the cells that made that."
        )
        return task, found

    ways = [from_cells, from_frames]
    if held.comes_first(live.cells, live.variables, folder):
        ways.reverse()
    errors = {}
    for way in ways:
        try:
            return way()
        except (InputError, ReductionError) as error:
            errors[way] = error
    raise errors[from_cells]


def _plan(
    command: Sequence[str],
    started: Path,
    place: Path,
    options: Options,
    stdin: bytes = b"",
    notebook: Notebook | None = None,
) -> tuple[Task, Inventory]:
    """Reads the project and runs nothing of it. The command is to run in `place`.

    With `notebook`, the command is just its name.
    """
    root = options.root or place
    if not place.is_dir() or not place.is_relative_to(root):
        within = f" inside the root, {root}" if options.root else ""
        raise InputError(f"{place} is not a folder{within}.")
    output = options.output or write.free_name(started / "bonsai-repro")
    write.refuse_to_overwrite(options, output)
    script, starts = cell_script.script_of(notebook.cells) if notebook else (None, [])
    only = cell_script.neighbours(root, script) if script and is_shared_folder(root) else None
    found = take_inventory(root, options.exclude, options.include, only)
    for name in write.REPORTS:  # a result may itself be reduced
        found.files.pop(name, None)
    found.files |= {STDIN: File(stdin)} if stdin else {}

    directory = "/".join(place.relative_to(root).parts)
    ours, own = Interpreter.of(None), Interpreter.of(place if (place / ".venv").exists() else root)
    # The user's own PATH comes first, so that the command means what it means in their shell.
    interpreter = Interpreter(
        own.python, os.pathsep.join([ours.search_path, os.path.dirname(own.python)])
    )
    kernelless = ""
    if notebook:
        interpreter, kernelless = _kernel_for(notebook, place / command[0])
        argv: tuple[str, ...] = (PYTHON, str(cell_script.QUICK_RUNNER), CELLS)
    else:
        argv = tuple(portable.relative(word, root, place) for word in command)
        portable.refuse_private(argv, place)
    python = pythons.python_for(argv, place, interpreter)
    task = Task(
        argv=argv,
        started=started,
        root=root,
        directory=directory,
        options=options,
        output=output,
        interpreter=interpreter,
        python=python,
        links=found.links,
        withheld=found.withheld,
        ignored=sorted(found.ignored),
        notebook=command[0] if script else "",
        cells=starts,
        kernelless=kernelless,
    )
    if script:
        found.files.pop(posixpath.join(directory, command[0]), None)
        found.files[task.script] = script
    lead_imports_to_the_copy(task, found.files)
    outside.bring_along(task, found)
    task.links = found.links
    task.notes += [
        f"{name} links to a place outside the project, and was copied in."
        for name in found.followed
    ]
    left = [
        *found.withheld,
        *(name for name in found.left_out if posixpath.basename(name) != ".git"),
    ]
    if left:
        task.notes.append(f"Left out: {some(left, 12)}.")
    return task, found


def _kernel_for(notebook: Notebook, path: Path) -> tuple[Interpreter, str]:
    """Also the notebook's own Python, if that cannot run it. A live kernel's cells are ours."""
    ours = Interpreter.of(None)
    own = notebook_interpreter(path, notebook.kernel) if notebook.text else ours
    if own.python == ours.python or pythons.has_kernel(Path(own.python)):
        return own, ""
    return ours, own.python
