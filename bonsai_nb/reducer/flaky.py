"""A failure that comes and goes: a seed that makes it certain, or else enough runs to meet it."""

import math
import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bonsai_nb.core.errors import Exit, ReductionError
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import File
from bonsai_nb.reducer.oracle import Oracle, Predicate
from bonsai_nb.reducer.task import Task

SEEDER = "bonsai-seed/sitecustomize.py"
SAMPLE, SAMPLE_SECONDS = 20, 10
_MISS = 0.01  # the chance that a draft which still has the failure is thrown away
_RAREST = 0.1
_DRAWS = re.compile(rb"random|\.sample\(|shuffle|train_test_split")
_ORDER = re.compile(r"--(?:randomly|random-order)-seed=\d+")  # pytest's plugins print it


def measure(fails: Callable[[], bool]) -> tuple[int, int]:
    """How often it fails, and of how many runs."""
    seen: list[bool] = []
    deadline = time.monotonic() + SAMPLE_SECONDS
    while len(seen) < SAMPLE and (len(seen) < 6 or time.monotonic() < deadline):
        seen.append(fails())
    return sum(seen), len(seen)


def settle(
    task: Task,
    files: dict[str, File],
    oracle: Oracle,
    sample: tuple[int, int],
    predicate: Predicate | None,
    job: Job,
) -> Oracle:
    """`sample` is what `measure` gave. A seed that is found goes into `task` and `files`."""
    failed, count = sample
    rate = failed / count
    said = f"The failure is intermittent: it came in {failed} of {count} runs ({rate:.0%})."
    if rate < _RAREST:
        raise ReductionError(
            f"{said} That is too rare to reduce. Make it likelier, as with a loop.", Exit.UNSTABLE
        )
    # A session's result is shown as its own code, to which no seed can be added.
    if task.output and not task.environment:
        if how := _find_seed(task, files, oracle, rate, predicate, job):
            task.notes.append(f"{said} The result makes it certain, with {how}.")
            return oracle
    attempts = max(2, math.ceil(math.log(_MISS) / math.log(1 - min(rate, 0.9))))
    task.notes.append(
        f"{said} No seed makes it certain, so each candidate had up to {attempts} runs. "
        f"At that rate, one that still fails is missed less than {_MISS:.0%} of the time."
    )
    return replace(oracle, attempts=attempts)


def _find_seed(
    task: Task,
    files: dict[str, File],
    oracle: Oracle,
    rate: float,
    predicate: Predicate | None,
    job: Job,
) -> str:
    reader = task.reader(files)
    code = b"\n".join(file.data for path, file in files.items() if path.endswith(".py"))
    proof = min(SAMPLE, math.ceil(math.log(_MISS) / math.log(rate)))  # runs in a row
    for seed in range(1, math.ceil(4 / rate) + 1):
        job.progress("baseline", f"trying seed {seed}")
        seeded, more, how = _seeded(task, code, seed)
        for number in range(1 + proof):
            run = seeded.launch().run(files | more, job)
            task.runs += 1
            if oracle.judge(run, reader.read(run, files), predicate):
                break
            if not number and (order := _ORDER.search(run.output)) and order[0] not in task.argv:
                seeded.argv = (*seeded.argv, order[0])
                how = order[0]
        else:
            task.argv = seeded.argv
            task.paths = seeded.paths
            task.environment = seeded.environment
            files |= more
            return how
        if number:  # the same seed gave both outcomes
            return ""
    return ""


def _seeded(task: Task, code: bytes, seed: int) -> tuple[Task, dict[str, File], str]:
    seeded = task.model_copy(update={"environment": {"PYTHONHASHSEED": str(seed)}})
    if Path(task.argv[0]).stem == "node":
        seeded.argv = (task.argv[0], f"--random-seed={seed}", *task.argv[1:])
        return seeded, {}, seeded.argv[1]
    if not _DRAWS.search(code):
        return seeded, {}, f"PYTHONHASHSEED={seed}"
    source = f"import random\n\nrandom.seed({seed})\n"
    if re.search(rb"\b(numpy|pandas|sklearn)\b", code):
        source += f"\nimport numpy\n\nnumpy.random.seed({seed})\n"
    folders = [SEEDER.partition("/")[0], *task.paths.get("PYTHONPATH", ())]
    seeded.paths = task.paths | {"PYTHONPATH": folders}
    return seeded, {SEEDER: File(source.encode())}, f"the seed in {SEEDER}"
