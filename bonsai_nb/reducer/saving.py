"""Starts the saved state of a reduction, and takes it up again."""

import os
from importlib import metadata
from pathlib import Path

from pydantic import ValidationError

from bonsai_nb.core.errors import InputError, RecordError
from bonsai_nb.core.snapshot import Files
from bonsai_nb.reducer import cell_script
from bonsai_nb.reducer.launch import require_confinement
from bonsai_nb.reducer.oracle import Predicate
from bonsai_nb.reducer.plugins import Plugins, load_plugins
from bonsai_nb.reducer.search.resuming import Cache
from bonsai_nb.reducer.task import Task

_OF_ONE_SHELL = ("PWD", "OLDPWD", "_", "SHLVL", "PYTEST_CURRENT_TEST")


def load(place: Path, predicate: Predicate | None) -> tuple[Task, Files, Plugins, Cache]:
    """The latest unfinished reduction that was started in `place`."""
    cache = Cache.latest(place)
    try:
        start, files = cache.load()
        try:
            task = Task.model_validate(start)
        except ValidationError:
            raise RecordError(
                "The saved reduction is damaged, or from a newer release. `bonsai-nb clean` removes it."
            ) from None
        if task.notebook and task.argv[1] != cell_script.RUNNER:  # we may have been upgraded since
            task.argv = (task.argv[0], str(cell_script.QUICK_RUNNER), *task.argv[2:])
        plugins = load_plugins(task.options, place)
        if "<function>" in task.plugins:
            plugins.predicate = predicate
            if not predicate:
                raise InputError(
                    "That reduction had a function as its oracle. Pass it again: bonsai.resume(oracle=...)."
                )
        if changed := [
            name for name, mark in plugins.prints.items() if task.plugins.get(name) != mark
        ]:
            raise InputError(
                f"{changed[0]} has changed since that reduction began. Start it again."
            )
        require_confinement(task.settings(), task.root, False)
    except BaseException:
        cache.release()
        raise
    if "<function>" not in task.plugins:
        _share_rejections(cache, task)
    return task, files, plugins, cache


def begin(task: Task, files: Files) -> Cache:
    cache = Cache.begin(task.started, task.model_dump(mode="json"), files if task.output else None)
    if "<function>" not in task.plugins:
        _share_rejections(cache, task)
    return cache


def _share_rejections(cache: Cache, task: Task) -> None:
    assert task.oracle
    variables = {name: value for name, value in os.environ.items() if name not in _OF_ONE_SHELL}
    stamps = {name: path.stat().st_mtime_ns for name, path in task.links.items() if path.exists()}
    cache.share_rejections(
        task.started,
        metadata.version("bonsai_nb"),
        task.argv,
        task.environment,
        task.oracle.to_json(),
        task.plugins,
        task.options.plugin_oracle,
        variables,
        stamps,
        task.interpreter.packages(),
        str(task.settings()),
    )
