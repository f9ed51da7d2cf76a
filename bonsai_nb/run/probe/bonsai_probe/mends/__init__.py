"""Proposes mends for an exception, here where its objects are alive.

Each rule reads the error and the values, and yields edits. An edit inside the failing statement is
rehearsed at once on the live values, so that the host tries only the few that get past the error.
Rehearsing may change those values, so the process must end afterwards.
"""

from __future__ import annotations

import ast
import contextlib
import os
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from bonsai_probe import raised, values
from bonsai_probe.mends import (
    advice,
    arrays,
    attributes,
    calls,
    classes,
    conversions,
    estimators,
    explain,
    files,
    frames,
    indexing,
    keys,
    keywords,
    names,
    numbers,
    operators,
    origins,
    packages,
    parts,
    removed,
    tables,
)
from bonsai_probe.mends.scene import GUESS, LIKELY, Edit, File, Mend, Scene, TooSlow

# Those that need to look through a package, or to run the failure again, come last.
_RULES = (
    removed.expressions,
    removed.arguments,
    tables.across_columns,
    tables.resampled,
    tables.numeric_columns,
    tables.counted,
    tables.applied,
    tables.as_arrays,
    advice.advised,
    indexing.by_position_or_label,
    names.variables,
    names.hidden_builtin,
    names.hidden_import,
    attributes.missing,
    classes.never_set,
    classes.special_method,
    calls.called_early,
    parts.several_items,
    estimators.switched_off,
    estimators.single_values,
    estimators.untransformed,
    parts.held,
    parts.looped_over,
    parts.each_item,
    parts.each_row,
    parts.each_column,
    parts.one_of,
    operators.negation,
    operators.other_sign,
    operators.containers,
    keys.labels,
    indexing.subscripts,
    keys.options,
    frames.one_column,
    frames.column_as_argument,
    frames.new_names,
    frames.header,
    frames.query,
    frames.gaps,
    calls.as_function,
    keys.data_types,
    files.elsewhere,
    files.no_folder,
    calls.uncalled,
    calls.spread,
    calls.own_column,
    calls.not_callable,
    calls.signature,
    keywords.missing,
    keywords.split_columns,
    keywords.date_format,
    keywords.reading,
    calls.named_aggregation,
    calls.formatting,
    estimators.options,
    estimators.grid,
    estimators.unfitted,
    estimators.averaged,
    estimators.solver,
    estimators.uninstantiated,
    estimators.labels,
    estimators.samples,
    arrays.other_half,
    calls.sibling,
    arrays.logic,
    arrays.masks,
    arrays.negated_mask,
    arrays.shapes,
    arrays.stacked,
    arrays.image,
    arrays.one_row,
    arrays.stored,
    numbers.scales,
    numbers.quotients,
    numbers.counts,
    numbers.scalars,
    numbers.widened,
    numbers.ranges,
    conversions.times,
    conversions.operands,
    conversions.wider_column,
    conversions.new_category,
    conversions.renamed_label,
    conversions.merge_keys,
    origins.none,
    origins.set_by_position,
    origins.table,
    origins.unpacking,
    origins.loop_variable,
    origins.lazy,
    origins.fixed_tuple,
    origins.empty_braces,
    origins.axes,
    packages.imports,
    packages.module_attributes,
)
_CALLER_RULES = (
    keywords.missing,
    arrays.whole_column,
    frames.gaps,
    tables.numeric_columns,
    tables.applied,
    numbers.quotients,
    origins.lazy,
)
_OF_NAMES = (
    "wrong name",
    "wrong key",
    "wrong keyword",
    "wrong option",
    "wrong file",
    "removed API",
    "moved name",
    "missing import",
    "unnamed argument",
    "missing accessor",
    "advice",
    "text as dates",
    "whole number",
    "unused import",
)
_REHEARSALS = 40


def diagnose(
    error: BaseException,
    path_of: Callable[[str], str | None],
    folder: str,
    paths: Sequence[str],
    cells: Sequence[str],
    once_ran: bool = False,
) -> dict[str, Any]:
    """`paths` may be edited. `cells` are those of them that share one namespace, in order."""
    scenes = _scenes(error, path_of, folder, paths, cells)
    if not scenes:
        return {}
    for scene in scenes:
        scene.once_ran = once_ran
    scene = scenes[0]
    with warnings.catch_warnings(), open(os.devnull, "w") as sink, contextlib.redirect_stdout(sink):
        warnings.simplefilter("ignore")
        findings = list(dict.fromkeys(_gather(explain.RULES, scene)))
        mends = _rehearsed(scene, _RULES)
        for caller in scenes[1:3]:
            mends += _rehearsed(caller, _CALLER_RULES)
        if not mends and not scene.is_a(AssertionError):
            mends = _rehearsed(scene, [advice.warned_of])
    mends.sort(key=lambda mend: -mend.weight)
    described = [{"kind": m.kind, "weight": m.weight, "edits": list(m.edits)} for m in mends]
    return {"findings": findings[:4], "mends": described}


def _scenes(
    error: BaseException,
    path_of: Callable[[str], str | None],
    folder: str,
    paths: Sequence[str],
    cells: Sequence[str],
) -> list[Scene]:
    """Innermost first."""
    known = {path: File(folder, path) for path in paths}
    scenes: list[Scene] = []
    for trace in raised.own_frames(error, path_of)[-20:]:
        file = known.get(path_of(trace.tb_frame.f_code.co_filename) or "")
        if file and raised.failing_node(trace, file.text, file.tree):
            scene = Scene(error, trace, file, [known[path] for path in cells if path in known])
            scene.callers, scene.files = list(scenes), list(known.values())
            scenes.insert(0, scene)
    return scenes


def _gather(rules: Sequence[Callable[[Scene], Iterator[Any]]], scene: Scene) -> Iterator[Any]:
    for rule in rules:
        # Rules handle the user's objects, which may raise anything.
        with contextlib.suppress(BaseException):
            yield from rule(scene)


def _rehearsed(scene: Scene, rules: Sequence[Callable[[Scene], Iterator[Mend]]]) -> list[Mend]:
    kept: dict[tuple[Edit, ...], tuple[Mend, bool]] = {}
    for mend in sorted(_gather(rules, scene), key=lambda mend: -mend.weight)[:_REHEARSALS]:
        imports = [scene.file.importing(text, scene.statement.lineno) for text in mend.imports]
        edits = tuple(sorted({*mend.edits, *imports}))
        is_outweighed = any(mend.weight < other.weight - 0.35 for other, _ in kept.values())
        if edits in kept or is_outweighed or not _changes(scene, edits):
            continue
        error = _rehearse(scene, mend)
        if error is None:
            kept[edits] = Mend(mend.kind, mend.weight, edits), True
        elif _may_be_second_bug(scene, mend, error):
            kept[edits] = (
                Mend(mend.kind, max(mend.weight - 0.18, min(mend.weight, 0.5)), edits),
                False,
            )

    def is_rivalled(mend: Mend, has_run: bool) -> bool:
        """Two mends that the evidence cannot tell apart are both guesses."""
        return any(
            other is not mend
            and (other.kind, other.weight) == (mend.kind, mend.weight)
            and (has_run or other.edits[-1][:3] == mend.edits[-1][:3])
            for other, _ in kept.values()
        )

    return [m._replace(weight=GUESS) if is_rivalled(m, ran) else m for m, ran in kept.values()]


def _changes(scene: Scene, edits: Sequence[Edit]) -> bool:
    known = {file.path: file for file in scene.files}
    return any(known[edit.path].text[edit.start : edit.end] != edit.text for edit in edits)


def _may_be_second_bug(scene: Scene, mend: Mend, error: BaseException) -> bool:
    """After a name is put right, another error may be another slip. After a guess, it is the guess."""
    is_same = (type(error), raised.message_of(error)) == (type(scene.error), scene.message)
    # Python names only the first unknown keyword, and the row may have been for the second.
    if mend.kind == "removed API" and scene.says("unexpected keyword"):
        return not isinstance(error, SyntaxError)
    unknown = re.search(r"unexpected keyword argument '(\w+)'", raised.message_of(error))
    if unknown and not is_same and f"{unknown[1]}=" in scene.file.of(scene.statement):
        return True
    return not is_same and mend.kind in _OF_NAMES and mend.weight >= LIKELY - 0.06


def _rehearse(scene: Scene, mend: Mend) -> BaseException | None:
    """What the mended expression raises. None, too, where only a run of the whole can tell."""
    file = scene.file
    start, end = file.span(scene.statement)
    inside = [e for e in mend.edits if e.path == file.path and start <= e.start and e.end <= end]
    inside = [edit for edit in inside if not edit.text.endswith("\n")]
    if (mend.edits and not inside) or mend.kind == "hidden built-in":
        return None
    around = file.ancestors(scene.call or scene.node)
    for node in (node for node in around if isinstance(node, (ast.expr, ast.stmt))):
        first, last = file.span(node)
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if is_read and all(first <= edit.start and edit.end <= last for edit in inside):
            break
    text = file.text[first:last]
    if re.search(r"\b(await|yield|return)\b", text) or (
        isinstance(node, ast.stmt) and hasattr(node, "body")
    ):
        return None
    for edit in sorted(inside, reverse=True):
        text = text[: edit.start - first] + edit.text + text[edit.end - first :]
    try:
        is_whole = (first, last) == (start, end) and mend.kind == "removed API"
        if isinstance(node, ast.stmt) or is_whole or mend.kind == "new array":
            scene.execute(textwrap.dedent(file.indent(node) + text), mend.imports)
        elif _is_hollow(scene.evaluate(text, mend.imports)) and mend.kind == "missing argument":
            return scene.error  # the option left nothing to work on
    except TooSlow:
        return None
    except BaseException as error:
        # The error has already left the `with` block that the statement is in.
        is_closed = re.search("closed (file|database)", raised.message_of(error))
        return None if is_closed and not scene.says("closed") else error
    return None


def _is_hollow(value: Any) -> bool:
    return values.kind_of(value) in ("table", "column") and 0 in value.shape
