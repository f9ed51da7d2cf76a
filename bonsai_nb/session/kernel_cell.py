"""Opens a session on one cell of a running IPython."""

import builtins
import os
import re
from dataclasses import replace
from typing import Any

from bonsai_nb.core.cells import KernelCells
from bonsai_nb.core.check import Check, Result
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.ipynb import SavedError
from bonsai_nb.core.secrets import REDACTED
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.languages import dataflow
from bonsai_nb.languages.pasted import suffix_of, tidy
from bonsai_nb.run import reruns
from bonsai_nb.run.observation import Observation
from bonsai_nb.session import opening, recorded
from bonsai_nb.session.cell_sources import MAIN, kernel_project
from bonsai_nb.session.kernel import kernel_shell
from bonsai_nb.session.kernel_history import KernelHistory
from bonsai_nb.session.source import Subject, read_source
from bonsai_nb.session.state import Caller

_QUICK_SECONDS = 2  # for earlier cells that run again only to see whether they need to


def open_cell(
    history: KernelHistory, number: int, source: str, check: Check, arguments: dict[str, Any]
) -> Caller:
    """If cell `number` raised, it should raise the same on the copy; the user is told if not."""
    is_python = source.strip() and (number in history.cells or suffix_of(tidy(source)) == ".py")
    # JavaScript under `%%bonsai` needs no variables, and nothing forks on Windows.
    if is_python and not check.argv and hasattr(os, "fork"):
        subject = Subject("cell", kernel_project(history, number, source, check.source), MAIN)
    else:
        subject = read_source(source, check, None, None)
    # Named without the earlier cells, which differ between a day's work and a Run All.
    if kernel_shell():
        arguments = {"name": recorded.CELL + fingerprint(source, check.digest)[:8]} | arguments
    caller = opening.open_session(subject, check, **arguments)
    state = caller.state
    raised, result = history.errors.get(number), state.judge.result(state.root)
    cells = subject.project.cells
    if not raised or not result or result.obstacles:
        return caller
    differs = bool(result.failing) and not check and not _is_same(raised, result)
    if isinstance(cells, KernelCells):
        changed = _changed_inputs(caller, cells)
        what = " and ".join(f"`{name}`" for name in changed) or "its input"
        earlier = [cell.path for cell in cells.cells[:-1]]
        makers = reruns.to_restore(changed, subject.project.files, earlier)
        # Another error than the kernel's may come of a change that can be seen in no other way.
        for first in [makers, earlier] if differs and makers != earlier else [makers]:
            if _start_earlier(caller, subject, first, raised):
                due = " and ".join(str(cell) for cell in cells.cells if cell.path in first)
                caller.say(f"The cell changed {what} before it raised. Run {due} again before it.")
                return caller
        if changed and result.failing:
            caller.say(
                f"The cell changes {what}, and what it started from cannot be made again. "
                "Fixes are tried on what the kernel holds now."
            )
    if differs:
        caller.say(f"The cell raised {raised.type}. Run now, it gives {result.signature}.")
    return caller


def _is_same(raised: SavedError, result: Result) -> bool:
    def steady(text: str) -> str:
        return " ".join(re.sub(r"0x[0-9a-f]+|/\S*/", "", text).split())

    said = steady("\n".join(result.messages.values()))
    is_about_the_source = raised.type in ("SyntaxError", "IndentationError", "TabError")
    is_unreadable = is_about_the_source or REDACTED in said or not raised.message
    # A traceback may call the type otherwise than the kernel does, and a long message tells enough.
    whole = raised.message if len(raised.message) > 40 else f"{raised.type}: {raised.message}"
    return (raised.type if is_unreadable else steady(whole)[:80]) in said


def _changed_inputs(caller: Caller, cells: KernelCells) -> list[str]:
    """The variables that the cell reads, and changed before it raised, as `-=` or `pop` does."""
    runner, files = caller.state.judge.runner, caller.state.project.files
    *earlier, main = (cell.path for cell in cells.cells)
    flow = reruns.flow_of(files, [*earlier, main])
    own = [statement for statement in flow if statement.cell == main]
    imported = {name for s in flow if reruns.is_import(s.node) for name in s.binds}
    built_in = vars(builtins).keys() - {name for s in flow for name in s.binds}
    inputs = dataflow.inputs(own) - imported - built_in
    if not inputs:
        return []

    def watch(names: set[str], first: list[str], seconds: float) -> Observation:
        task = {"changes": {"names": sorted(names), "cells": first}, "values": True}
        with caller.job("Looking for what the cell changed", is_slow=True) as job:
            return runner.probe(files, task, job, seconds)

    seen = watch(inputs, [], runner.seconds)
    changed = inputs.intersection(seen.failing)
    # A second `clear()` changes nothing, so only a run from the earlier cells shows the first.
    line = next((f.line for each in seen.failures for f in each.raised.frames if f.path == main), 0)
    begun = [s for s in own if not line or s.node.lineno <= line]
    done = begun[:-1] if line and begun and not hasattr(begun[-1].node, "body") else begun
    suspects = {name for s in done for name in s.binds | s.changes} & inputs - changed
    first = reruns.to_restore(suspects, files, earlier)
    if first and not runner.sandbox.can_reach_out:
        changed |= suspects.intersection(watch(suspects, first, _QUICK_SECONDS).failing)
    return sorted(changed)


def _start_earlier(caller: Caller, subject: Subject, first: list[str], raised: SavedError) -> bool:
    """Has every run start after these cells, if the cell then raises as it did."""
    state, cells = caller.state, subject.project.cells
    if not isinstance(cells, KernelCells) or not first:
        return False
    replayed = replace(cells, first=tuple(first))
    for attempt in (replayed, cells):
        project = replace(subject.project, cells=attempt)
        opening.adopt(state, replace(subject, project=project), state.judge.check)
        try:
            with caller.job("Running the earlier cells again", is_slow=True) as job:
                state.catch_up(job)
        except CheckError:
            continue
        result = state.judge.result(state.root)
        if attempt is replayed and result and _is_same(raised, result):
            return True
    return False
