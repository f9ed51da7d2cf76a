"""Decides whether candidates can be forked from an interpreter that has imported their packages."""

import os
import sys
from dataclasses import replace

from bonsai_nb.core.errors import CheckError
from bonsai_nb.reducer import cell_script, pythons
from bonsai_nb.reducer.launch import STDIN
from bonsai_nb.reducer.search.problem import Problem
from bonsai_nb.reducer.task import Task
from bonsai_nb.run.preloaded import PreloadedPlace, as_program


def warm_up(problem: Problem, task: Task) -> tuple[PreloadedPlace | None, int]:
    """Only if the original fails there as it does in a plain run. Also gives the runs that took."""
    launch, oracle = problem.launch, problem.oracle
    program = as_program(task.argv)
    is_steady = oracle.attempts == 1 and not oracle.hangs and not task.environment
    is_simple = (
        not task.build and STDIN not in problem.draft and cell_script.RUNNER not in task.argv
    )
    if not (program and is_steady and is_simple and hasattr(os, "fork")) or launch.instead:
        return None, 0
    if not problem.trace.idle:
        return None, 0
    modules = _packages(problem, program.get("module", ""))
    if all(name.partition(".")[0] in sys.stdlib_module_names for name in modules):
        return None, 0  # it starts about as quickly as a fork is set up
    place = PreloadedPlace(launch.place, task.python, modules)
    warm = replace(launch, instead=place)
    try:
        run = warm.run(problem.outline.files_of(problem.draft), problem.job, problem.can_trace)
        if (
            not problem.judge(run, problem.draft)
            and run.coverage.idle.keys() == problem.trace.idle.keys()
        ):
            problem.launch = warm.calibrated(run.seconds)
            return place, 1
    except CheckError:
        pass
    place.close()
    return None, 1


def _packages(problem: Problem, started: str) -> list[str]:
    """Those that the imports which ran name, less any that a file of the project could stand for."""
    outline, trace = problem.outline, problem.trace
    own = {piece.removesuffix(".py") for path in outline.files for piece in path.split("/")}
    names = [started] if started else []
    for path in sorted(path for path in trace.idle if path.endswith(".py")):
        data = outline.original[path].data
        for part in outline.files[path].walk():
            if part.role == "import" and trace.ran(part):
                names += pythons.imported(data[part.start : part.end])
    return [name for name in dict.fromkeys(names) if name and name.partition(".")[0] not in own]
