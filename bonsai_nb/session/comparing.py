"""Similarity and heatmaps for the nodes of a session."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from bonsai_nb.analysis import heatmaps, similarity
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.errors import InputError
from bonsai_nb.judge.standing import Field
from bonsai_nb.session.state import State

Measure = Callable[[Branch, Branch], float | None]

_HEATMAP_NODES = 150
_reading = threading.Lock()
_vectors: WeakKeyDictionary[State, tuple[dict[Branch, int], similarity.Texts]] = WeakKeyDictionary()


def leaves(state: State) -> list[Branch]:
    shown = state.visible
    usable = [branch for branch in shown if not branch.provenance.problem]
    parents = {branch.parent for branch in usable}
    return [branch for branch in usable if branch not in parents]


def similarities(
    state: State, rows: list[Branch], columns: list[Branch], by: str
) -> list[list[float | None]]:
    """None stands for a node that has no result to compare."""
    by = by.replace("behavior", "behaviour")
    if by not in ("text", "behaviour"):
        raise InputError(f'by must be "text" or "behaviour", not {by!r}.')
    measure = _by_text(state) if by == "text" else _by_behaviour(state)
    return [[measure(row, column) for column in columns] for row in rows]


def _by_text(state: State) -> Measure:
    with state.tree.lock:
        branches = list(state.tree.branches.values())
    with _reading:  # a click waits for the reading that began on loading, and does not repeat it
        if state not in _vectors or len(_vectors[state][0]) != len(branches):
            places = {branch: place for place, branch in enumerate(branches)}
            _vectors[state] = places, similarity.Texts(_texts(state, branches))
        places, texts = _vectors[state]
    row = cache(texts.similarities)
    return lambda one, other: row(places[one])[places[other]]


def _by_behaviour(state: State) -> Measure:
    """For two leading branches, half is their tests and half the values that they gave."""
    field = Field(state.visible, state.judge)
    result_of = cache(state.judge.whole_result)

    def measure(one: Branch, other: Branch) -> float | None:
        first, second = result_of(one), result_of(other)
        if not (first and second):
            return None
        tests, values = similarity.agreement(first, second), field.agreement(one, other)
        return round(tests if values is None else (tests + values) / 2, 6)

    return measure


def folds(state: State) -> dict[Branch, Branch]:
    """For each leaf that behaves like an earlier sibling, that sibling."""
    field = Field(state.visible, state.judge)
    parents = {branch.parent for branch in state.visible}
    firsts: dict[object, Branch] = {}
    found = {}
    for branch in (branch for branch in state.visible if branch not in parents):
        result = state.judge.whole_result(branch)
        if result or branch.provenance.problem:
            endings = result and tuple(result.named("failed", "error", "missing", "flaky"))
            verdict = state.judge.verdict(branch).name
            key = branch.parent, branch.activity, verdict, endings, field.signature(branch)
            found[branch] = firsts.setdefault(key, branch)
    return {branch: first for branch, first in found.items() if first is not branch}


def _texts(state: State, branches: list[Branch]) -> list[str]:
    """Of a project, only the files that some node changes: the rest would drown them."""
    paths = sorted({p for b in branches for p in (*b.changes, b.planted.main) if p})
    snapshots = map(state.tree.snapshot, branches)
    return ["\n".join(text_of(p, files[p]) for p in paths if p in files) for files in snapshots]


def heatmap(state: State, by: str) -> Any:
    judge = state.judge
    if by == "tests":
        branches, note = _at_most([b for b in state.visible if judge.result(b)])
        results = [result for b in branches if (result := judge.whole_result(b))]
        return heatmaps.tests_figure([b.id for b in branches], results, f"Node by test{note}")
    if by == "inputs":
        if not (asked := Field(state.visible, judge).differences()):
            raise InputError("No input is known on which the leading branches or the root differ.")
        return heatmaps.inputs_figure(asked, "Branch by input")
    branches, note = _at_most([b for b in leaves(state) if by == "text" or judge.result(b)])
    values = [[v or 0 for v in row] for row in similarities(state, branches, branches, by)]
    title = f"Leaves by {by}{note}"
    return heatmaps.similarity_figure([b.id for b in branches], values, title)


def _at_most(branches: list[Branch]) -> tuple[list[Branch], str]:
    if not branches:
        raise InputError("No node has been run yet. Give the session a check first.")
    if len(branches) <= _HEATMAP_NODES:
        return branches, ""
    return branches[-_HEATMAP_NODES:], f" (the newest {_HEATMAP_NODES} of {len(branches):,})"
