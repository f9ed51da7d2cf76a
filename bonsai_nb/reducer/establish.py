"""Gives a task its oracle: installs what is missing, and finds the failure that is meant."""

import contextlib
import posixpath
import re
from dataclasses import replace

from bonsai_nb.analysis.failures import Failure
from bonsai_nb.core import controls
from bonsai_nb.core.errors import Exit, InputError, ReductionError
from bonsai_nb.core.ipynb import CodeCell
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import File
from bonsai_nb.reducer import cell_script, flaky, managers
from bonsai_nb.reducer.first_runs import FirstRuns
from bonsai_nb.reducer.inventory import Inventory
from bonsai_nb.reducer.launch import require_confinement
from bonsai_nb.reducer.oracle import Oracle
from bonsai_nb.reducer.plugins import Plugins
from bonsai_nb.reducer.search.drafts import Outline
from bonsai_nb.reducer.task import Task

_NOT_INSTALLED = re.compile(
    r"Cannot find (module|package) '[^./<]|: (command )?not found|ENOTCACHED"
)
_ACCIDENTS = 8  # statements that may be skipped on the way to a saved error


def establish(
    task: Task, found: Inventory, plugins: Plugins, job: Job, saved: CodeCell | None = None
) -> None:
    """`saved` is the cell of a notebook that was saved with an error."""
    options = task.options
    options.reducers(plugins.passes)
    require_confinement(task.settings(), task.root, options.trust)
    if task.output:
        task.manager = managers.detect(found.files, task.argv, options, plugins.package_managers)
    try:
        if task.notebook:
            _establish_notebook(task, found, plugins, job, saved)
        else:
            task.oracle = _baseline(task, found, plugins, job)
    finally:
        job.progress("baseline", None)
    is_used = any(name not in found.files for name in task.links) or ".pnp.cjs" in found.files
    if task.manager and task.manager.manifest and not is_used and not options.install_command:
        task.manager = None  # it fails with nothing installed


def _baseline(task: Task, found: Inventory, plugins: Plugins, job: Job) -> Oracle:
    baseline = FirstRuns(
        found, task.launch(), task.reader(found.files), task.options, plugins.predicate, job
    )
    try:
        first = baseline.run_in_place()
        is_bare = all(name in found.files for name in task.links)
        is_lacking = task.options.install_command or _NOT_INSTALLED.search(first.output)
        if task.manager and is_bare and is_lacking and _install(task, task.manager, found, job):
            return _baseline(task, found, plugins, job)
        oracle = baseline.establish()
    finally:
        task.runs += len(baseline.runs)
    task.seconds = max(run.seconds for run in baseline.runs)
    task.notes += baseline.notes
    failed, count = baseline.sample()
    if failed < count:
        return flaky.settle(task, found.files, oracle, (failed, count), plugins.predicate, job)
    return oracle


def _install(task: Task, manager: managers.Manager, found: Inventory, job: Job) -> bool:
    """For a fresh checkout. The installation goes into our cache, where a resumed run finds it."""
    done = managers.install(
        found.files, manager, task.settings(), task.python, job, refresh=False, root=task.root
    )
    found.links |= done.links
    found.files |= done.made
    task.links = found.links
    if done.links:
        task.notes.append(f"The dependencies were not installed, so `{manager}` was run on a copy.")
    return bool(done.links)


def _establish_notebook(
    task: Task, found: Inventory, plugins: Plugins, job: Job, saved: CodeCell | None
) -> None:
    python, _, script = quick = task.argv
    runner = posixpath.join(task.directory, cell_script.RUNNER)
    in_kernel = task.argv = (python, cell_script.RUNNER, script)
    found.files[runner] = cell_script.runner()
    task.manager = None
    if saved:
        _reach(saved, task, found, job)
    real = task.oracle = _baseline(task, found, plugins, job)
    seconds = task.seconds
    is_output = bool(task.options.fail_on_output or plugins.predicate or real.hangs)
    if not real.failure.kind and not is_output and "kernel died" not in real.failure.message:
        raise ReductionError(f"The notebook's kernel did not run: {real.failure.message}")
    if real.failure.kind == "StdinNotImplementedError":
        raise InputError("The notebook asks for typed input. Put the answer in the cell instead.")
    if task.kernelless:
        said = f"{task.kernelless} has no ipykernel, so the notebook was run with {task.python}"
        if real.failure.kind in ("ModuleNotFoundError", "ImportError") and not saved:
            raise InputError(f"{said}, which gives {real.failure}. Install ipykernel there.")
        task.notes.append(f"{said}.")
    task.kernel_oracle = replace(real, failure=replace(real.failure, frames=()))
    task.argv = quick
    with contextlib.suppress(ReductionError):
        oracle = _baseline(task, found, plugins, job)
        if is_output or (oracle.failure.kind, str(oracle)) == (real.failure.kind, str(real)):
            task.oracle = oracle
            del found.files[runner]
            return
    task.argv = in_kernel
    task.seconds = seconds
    task.notes.append("It fails this way only in a kernel, so each run starts one.")


def _reach(saved: CodeCell, task: Task, found: Inventory, job: Job) -> None:
    """Skips what fails on this machine before the saved error, such as an import that it lacks."""
    assert saved.error
    met: list[str] = []
    for _ in range(_ACCIDENTS):
        job.progress("baseline", f"looking for the saved {saved.error.type}")
        run = task.launch().run(found.files, job)
        task.runs += 1
        failure = task.reader(found.files).read(run, found.files).failures[0]
        line = next((n for path, n in reversed(failure.frames) if path == task.script), 0)
        if not line:
            met += [str(failure)] if run.exit_code else []
            break
        number = task.cell_at(line)[0]
        if number == saved.number and cell_script.is_saved_error(saved, failure):
            task.notes += [
                f"On the way to the saved error, this was skipped: {each}" for each in met
            ]
            return
        met.append(f"cell {number}, {failure}")
        found.files[task.script] = _skipping(found.files[task.script], task.script, line)
    saved_error = Failure(*saved.error)
    here = f"Here it fails first in {met[0]}." if met else "From top to bottom it does not fail."
    raise ReductionError(
        f"The error that the notebook was saved with was not reached: cell {saved.number}, "
        f"{saved_error}. {here} It was run with {task.python}. Pick another failure {controls.MATCH}.",
        Exit.FELL_SHORT if met else Exit.NOTHING_FAILS,
    )


def _skipping(script: File, path: str, line: int) -> File:
    """With blank lines in place of the statement, so that the others keep their numbers."""
    outline = Outline({path: script})
    outline.open([path])
    *_, statement, _ = [None, *outline.files[path].holding(outline.offset((path, line))).lineage()]
    if statement is None:
        return script
    blank = b"\n" * script.data.count(b"\n", statement.start, statement.end)
    return File(script.data[: statement.start] + blank + script.data[statement.end :])
