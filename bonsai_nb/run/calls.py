"""Runs calls, rather than a check: the same ones in several versions of the files.

All versions share one confined process, which loads each once and forks it for the calls.
"""

import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TypeVar

from bonsai_nb.analysis.changed_code import ChangedCode
from bonsai_nb.core.behaviour import Behaviour, Call
from bonsai_nb.core.job import Job
from bonsai_nb.core.paths import is_added, is_test_configuration, is_test_path
from bonsai_nb.core.snapshot import Files
from bonsai_nb.run import node_calls
from bonsai_nb.run.commands import BRIEF, CHECK_FILE
from bonsai_nb.run.messages import Displayed, Evaluated, Explored, Seed
from bonsai_nb.run.observation import Observation
from bonsai_nb.run.runner import Runner

T = TypeVar("T")
_CALL_SECONDS = 5
_SEEDS = 80


def run_calls(
    runner: Runner, versions: Sequence[Files], calls: Sequence[Call], job: Job
) -> list[list[Behaviour]]:
    """What each version does with each call. A call leaves no trace for the next."""
    if any(node_calls.is_javascript(call.path) for call in calls):
        return node_calls.run_calls(runner, versions, calls, job)
    task = {"calls": [(call.path, call.source) for call in calls], "seconds": _CALL_SECONDS}
    seen = _perform(runner, versions, "evaluate", [call.path for call in calls], task, job)
    found = [list(each.behaviours) for each in _replies(seen, Evaluated)]
    return found + [[Behaviour("unfit")] * len(calls)] * (len(versions) - len(found))


def record_calls(
    runner: Runner,
    files: Files,
    changed: ChangedCode,
    targets: Sequence[str],
    job: Job,
    *,
    in_tests: bool,
) -> list[Seed]:
    """The calls that the check makes on its way into the changed code, the targets' first.

    Without `in_tests`, also those that are made outside any test.
    """
    tests = [p for p in files if is_test_path(p) or is_test_configuration(p) or is_added(p)]
    record = {
        "changed": changed.functions,
        "targets": [target for target in targets if not is_added(target)],
        "test_files": [path for path in [*tests, CHECK_FILE] if path not in changed.functions],
        "in_tests": in_tests,
    }
    suite = {path: file for path, file in files.items() if not is_added(path)}
    seeds = _replies(runner.observe(suite, job, task={"record": record, **BRIEF}), Seed)
    for path in {t.partition("::")[0] for t in targets if is_added(t)} & files.keys():
        task = {"record": record | {"targets": None, "in_tests": True}, **BRIEF}
        seeds += _replies(runner.observe(files, job, task=task, alone=path), Seed)
    seeds.sort(key=lambda seed: (seed.origin == "option", not seed.is_target))
    return seeds[:_SEEDS]


def explore(
    runner: Runner,
    versions: Sequence[Files],
    seeds: Sequence[Seed],
    changed: ChangedCode,
    job: Job,
    *,
    calls: int,
    seconds: float,
    run_seconds: float,
) -> Explored | None:
    """Tries the seeds, a script's variables, and up to `calls` varied calls within `seconds`."""
    task = {
        "seeds": [
            {**asdict(seed.call), "origin": seed.origin, "is_target": seed.is_target}
            for seed in seeds
            if seed.origin != "option" or may_vary(runner)
        ],
        "changed": changed.functions,
        "constants": changed.constants,
        "examples": changed.examples if may_vary(runner) else [],
        "needs_order": changed.needs_order,
        "calls": calls if may_vary(runner) else 0,
        "seconds": seconds,
        "load_seconds": 0.5 + 3 * run_seconds,  # the root may never end
    }
    paths = [*(seed.call.path for seed in seeds), *(path for path, _ in changed.examples)]
    seen = _perform(runner, versions, "explore", paths, task, job)
    return next(iter(_replies(seen, Explored)), None)


def can_compare(runner: Runner) -> bool:
    return hasattr(os, "fork") and runner.can_run


def may_vary(runner: Runner) -> bool:
    """Nobody wrote a varied call, so it runs only where it can harm nothing."""
    settings = runner.settings
    return runner.sandbox.kind != "none" and not settings.network and not settings.write


def display(runner: Runner, versions: Sequence[Files], job: Job) -> Displayed | None:
    """What each version of a script or cell assigned and showed."""
    return next(iter(_replies(_perform(runner, versions, "show", [], {}, job), Displayed)), None)


def differing_paths(versions: Sequence[Files]) -> list[str]:
    first = versions[0]
    paths = {path for files in versions for path in files}
    return sorted(p for p in paths if any(files.get(p) != first.get(p) for files in versions))


def _perform(
    runner: Runner,
    versions: Sequence[Files],
    name: str,
    paths: Sequence[str],
    details: dict[str, Any],
    job: Job,
) -> Observation:
    differing = differing_paths(versions)
    main = runner.script
    cells = [cell.path for cell in runner.project.cells.cells] if runner.project.cells else []
    task = {
        "job": name,
        "versions": [
            {
                path: files[path].data.decode("latin-1") if path in files else None
                for path in differing
            }
            for files in versions
        ],
        "main": main,
        "as_script": not runner.check.source,
        "paths": list(dict.fromkeys(filter(None, [main, *paths]))),
        "cells": cells or list(filter(None, [main])),
        "load_seconds": runner.seconds,
        **details,
    }
    seconds = 60 + (len(versions) + 1) * runner.seconds
    return runner.probe(versions[0], {"versions": task, "check": runner.check.source}, job, seconds)


def _replies(seen: Observation, kind: type[T]) -> list[T]:
    return [reply for reply in seen.replies if isinstance(reply, kind)]
