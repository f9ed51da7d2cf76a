"""Indexing of the wrong kind: by label for by position, a tuple for a list, one past the end."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Iterator
from typing import Any

from bonsai_probe import raised
from bonsai_probe.mends.keys import labels_of
from bonsai_probe.mends.scene import (
    FAIR,
    GUESS,
    LIKELY,
    SURE,
    Edit,
    Mend,
    Scene,
    called_name,
    has,
    is_array,
    is_instance,
)


def subscripts(scene: Scene) -> Iterator[Mend]:
    node, file = scene.node, scene.file
    if not isinstance(node, ast.Subscript):
        return
    start = file.text.index("[", file.span(node.value)[1]) + 1
    inside = Edit(
        file.path, start, file.span(node)[1] - 1, file.text[start : file.span(node)[1] - 1]
    )
    owner, key = scene.value(node.value), _key(scene, inside.text)
    parts = key if isinstance(key, tuple) else (key,)
    if isinstance(key, tuple) and all(isinstance(part, str) for part in key):
        yield scene.mend(
            "list of columns", SURE, inside._replace(text=f"[{inside.text.strip('()')}]")
        )
    if isinstance(key, int) and str(key) in labels_of(owner):
        text = f'"{key}"' if inside.text.strip().isdigit() else f"str({inside.text})"
        yield scene.mend("wrong key", LIKELY + 0.05, inside._replace(text=text))
    if scene.is_a(TypeError):
        yield from _not_a_key(scene, owner, key, inside)
    if is_instance(owner, "pandas.DataFrame", "pandas.Series"):
        yield from _without_indexer(scene, owner, parts)
        if owner.ndim == 1:
            yield from _reindexed(scene, node.value, parts)
    elif getattr(node.value, "attr", "") in ("loc", "iloc", "at", "iat"):
        yield from _other_indexer(scene, owner.obj, parts)
        yield from _reindexed(scene, raised.operands(node.value)[0], parts)
    elif is_array(owner) and owner.ndim == 1 and len(parts) == 2 and has(owner[0], "figure"):
        for zero, other in (raised.index_of(node).elts, raised.index_of(node).elts[::-1]):
            if getattr(zero, "value", None) == 0:  # `subplots` drops an axis of length one
                yield scene.mend("shape", LIKELY, inside._replace(text=file.of(other)))
    elif is_array(owner) and isinstance(key, list) and any(isinstance(k, slice) for k in key):
        # NumPy once read a list with slices in it as a tuple.
        yield scene.mend("removed API", SURE, inside._replace(text=f"tuple({inside.text})"))
    elif isinstance(owner, (list, tuple)) and len(parts) > 1:
        if all(isinstance(part, int) for part in parts):
            nested = inside._replace(text=re.sub(r"\s*,\s*", "][", inside.text))
            yield scene.mend("nested index", LIKELY, nested)
        else:
            array = f"{scene.spell('numpy.array')}({file.of(node.value)})"
            yield scene.swap(node.value, array, "conversion", LIKELY)
    elif callable(owner) and not has(owner, "__getitem__"):
        call = Edit(file.path, inside.start - 1, inside.end + 1, f"({inside.text})")
        yield scene.mend("brackets", LIKELY, call)
        yield scene.mend("brackets", FAIR, call._replace(text=f"([{inside.text}])"))
        if all(map(_is_position, parts)) or key in labels_of(getattr(owner, "__self__", None)):
            weight = FAIR + 0.05 if isinstance(key, str) else LIKELY + 0.02
            yield scene.swap(node.value, f"{file.atom(node.value)}()", "missing call", weight)
    if inspect.ismethod(key):
        yield scene.mend("missing call", LIKELY, inside._replace(text=f"{inside.text}()"))
    if scene.is_a(IndexError) and isinstance(key, int) and key == len(owner):
        is_set = getattr(scene.statement, "targets", None) == [node] and isinstance(owner, list)
        if is_set and not owner:  # a list does not grow by being assigned to
            text = f"{file.atom(node.value)}.append({file.of(scene.statement.value)})"
            if not isinstance(scene.statement.value, ast.Tuple):
                yield scene.swap(scene.statement, text, "other function", FAIR)
        yield from _one_too_far(scene, raised.index_of(node))


def _not_a_key(scene: Scene, owner: Any, key: Any, inside: Edit) -> Iterator[Mend]:
    """An attribute's name, or a list, between the brackets."""
    node = scene.node
    is_named = isinstance(key, str) and isinstance(raised.index_of(node), ast.Constant)
    if is_named and key.isidentifier() and has(owner, key) and not callable(getattr(owner, key)):
        yield scene.swap(node, f"{scene.file.atom(node.value)}.{key}", "brackets", LIKELY)
    elif isinstance(owner, dict) and scene.says("unhashable type: '(list|numpy.ndarray)"):
        if tuple(key) in owner or all(isinstance(other, tuple) for other in owner):
            yield scene.mend("conversion", FAIR, inside._replace(text=f"tuple({inside.text})"))


def _without_indexer(scene: Scene, table: Any, parts: tuple[Any, ...]) -> Iterator[Mend]:
    node = scene.node.value
    atom = scene.file.atom(node)
    if table.ndim == 1 and len(parts) == 2 and parts[1] is None:
        yield scene.swap(node, f"{atom}.to_numpy()", "conversion", SURE)
    elif len(parts) == 1 and is_instance(parts[0], "numpy.ndarray") and _is_position(parts[0]):
        # As a splitter gives them. If there are so few that they may be columns, nothing tells.
        is_rows = table.ndim == 1 or parts[0].max() >= table.shape[1]
        is_label = scene.once_ran and table.ndim == 1 and table.index.dtype.kind in "iu"
        weight = LIKELY if is_rows and not is_label else GUESS
        yield scene.swap(node, f"{atom}.iloc", "position", weight)
    elif all(map(_is_position, parts)) and len(parts) == table.ndim:
        # Among whole-number labels, a missing one may well be meant as a label.
        is_label = table.ndim == 1 and table.index.dtype.kind in "iu" and parts[0] not in (0, -1)
        yield scene.swap(node, f"{atom}.iloc", "position", GUESS if is_label else LIKELY)
    elif len(parts) == 2 and not all(isinstance(part, str) for part in parts):
        yield scene.swap(node, f"{atom}.loc", "label", LIKELY)


def _other_indexer(scene: Scene, table: Any, parts: tuple[Any, ...]) -> Iterator[Mend]:
    node, file = scene.node.value, scene.file
    is_positional = all(map(_is_position, parts))
    if node.attr.startswith("i"):
        if not is_positional and not any(isinstance(part, float) for part in parts):
            yield scene.mend("label", LIKELY, file.rename(node, node.attr[1:]))
    elif is_positional:
        axes = [axis for axis, part in zip(table.axes, parts) if not _is_all(part)]
        if any(axis.dtype.kind not in "iuf" for axis in axes):
            yield scene.mend("position", LIKELY, file.rename(node, f"i{node.attr}"))
    elif len(parts) == 1 and isinstance(parts[0], str) and parts[0] in labels_of(table):
        index = raised.index_of(scene.node)
        yield scene.swap(index, f":, {file.of(index)}", "column, not row", LIKELY)


def _reindexed(scene: Scene, table: Any, parts: tuple[Any, ...]) -> Iterator[Mend]:
    """pandas once filled missing labels with NaN, if it had any of them."""
    index, file = raised.index_of(scene.node), scene.file
    if not scene.says("not in index") or not isinstance(scene.node.ctx, ast.Load):
        return
    given = [
        (axis, file.of(node))
        for axis, node, part in zip(("index", "columns"), getattr(index, "elts", ()), parts)
        if not _is_all(part)
    ]
    if len(parts) == 1:
        given = [("index", file.of(index))]
    text = ", ".join(f"{axis}={labels}" for axis, labels in given)
    yield scene.swap(
        scene.node, f"{file.atom(table)}.reindex({text})", "removed API", scene.as_before
    )


def _is_all(key: Any) -> bool:
    return isinstance(key, slice) and key == slice(None)


def _key(scene: Scene, text: str) -> Any:
    """What the text between square brackets gives, slices included."""
    return scene.evaluate(f"type('', (), {{'__getitem__': lambda _, key: key}})()[{text}]")


def _is_position(key: Any) -> bool:
    if isinstance(key, slice):
        return all(part is None or _is_position(part) for part in (key.start, key.stop))
    if isinstance(key, (list, range)):
        return all(map(_is_position, key))
    if is_array(key):
        return getattr(getattr(key, "dtype", None), "kind", "O") in "iu"
    return has(key, "__index__")


def _one_too_far(scene: Scene, index: Any) -> Iterator[Mend]:
    file = scene.file
    if called_name(index) == "len":
        yield scene.swap(index, f"{file.of(index)} - 1", "off by one", LIKELY)
    elif isinstance(index, ast.Constant) and index.value:
        # Counted from one, perhaps. In a loop or a function it is rather this input that is short.
        last = scene.value(index) - 1
        is_once = file.parents[scene.statement] is file.tree and not scene.callers
        yield scene.swap(index, str(last), "off by one", FAIR if is_once and last else GUESS)
    for loop in file.ancestors(scene.node):
        if isinstance(loop, ast.For) and called_name(loop.iter) == "range":
            bounds = raised.operands(loop.iter)[1:]
            stop, counter = bounds[min(1, len(bounds) - 1)], file.of(loop.target)
            if file.of(index) == counter and len(bounds) == 1 and file.of(stop).endswith("+ 1"):
                yield scene.swap(stop, file.of(stop)[:-3].rstrip(), "off by one", LIKELY)
            elif file.of(index).replace(" ", "") == f"{counter}+1" and called_name(stop) == "len":
                yield scene.swap(stop, f"{file.of(stop)} - 1", "off by one", LIKELY)
        elif isinstance(loop, ast.While) and f"{file.of(index)} <= len(" in file.of(loop.test):
            yield scene.swap(
                loop.test, file.of(loop.test).replace("<= len(", "< len("), "off by one", LIKELY
            )


def by_position_or_label(scene: Scene) -> Iterator[Mend]:
    """pandas' `.ix` took labels, and took whole numbers as positions where the labels were not."""
    node, file = scene.node, scene.file
    lookup = file.parents.get(node)
    if getattr(node, "attr", "") != "ix" or not isinstance(lookup, ast.Subscript):
        return
    table, atom = scene.value(node.value), file.atom(node.value)
    index = raised.index_of(lookup)
    parts = index.elts if isinstance(index, ast.Tuple) else [index]
    keys = [_key(scene, file.of(part)) for part in parts]
    ways = {
        place: _is_position(key) and axis.get_level_values(0).dtype.kind not in "iu"
        for place, (axis, key) in enumerate(zip(table.axes, keys))
        if not _is_all(key)
    }
    if len(set(ways.values())) < 2:
        yield scene.mend(
            "removed API", SURE, file.rename(node, "iloc" if any(ways.values()) else "loc")
        )
        return
    place = 0 if ways[0] else 1
    labels = f"{atom}.{('index', 'columns')[place]}[{file.of(parts[place])}]"
    yield scene.mend(
        "removed API", SURE, file.rename(node, "loc"), file.replace(parts[place], labels)
    )
