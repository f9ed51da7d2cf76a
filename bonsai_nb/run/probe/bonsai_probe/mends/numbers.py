"""Numbers of the wrong kind: a float for a count, an array for a scalar, integers that must widen."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from bonsai_probe.mends.scene import (
    FAIR,
    LIKELY,
    SURE,
    Edit,
    Mend,
    Scene,
    called_name,
    has,
    is_array,
    is_instance,
    walk,
)

_KIND = "conversion"
_WANTS_INTEGER = r"integer|indices|\bint\b|float|Cannot cast|int64"


def _given(scene: Scene) -> list[Any]:
    """The operands, with the parts of tuples, lists and slices in their place."""
    found = list(ast.iter_child_nodes(scene.node))
    for node in found:
        if type(node).__name__ in ("Tuple", "List", "Slice", "Index", "ExtSlice", "keyword"):
            found += ast.iter_child_nodes(node)
    whole = (ast.Tuple, ast.List, ast.Slice, ast.Starred)
    return [node for node in found if isinstance(node, ast.expr) and not isinstance(node, whole)]


def _is_whole(value: Any) -> bool:
    return has(value, "__index__") and not is_array(value)


def quotients(scene: Scene) -> Iterator[Mend]:
    """`/` of two integers, where a count is wanted."""
    if not scene.is_a(TypeError, IndexError, ValueError) or not scene.says(_WANTS_INTEGER):
        return
    edits = []
    for file, node in scene.sources:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            if _is_whole(scene.value(node.left)) and _is_whole(scene.value(node.right)):
                sign = file.text.index("/", file.span(node.left)[1])
                edits.append((node in walk(scene.node), Edit(file.path, sign, sign + 1, "//")))
    # Another quotient on the way may be meant as it is, so as few as will do are changed.
    own = [edit for is_own, edit in edits if is_own]
    if own:
        yield scene.mend("whole number", SURE, *own)
    names = [node for node in walk(scene.node) if isinstance(node, ast.Name)]
    names = [node for node in names if isinstance(scene.value(node), float)]
    for file, place in dict.fromkeys(map(scene.origin, names)):
        start, end = file.span(place)
        own += [e for _, e in edits if e.path == file.path and start <= e.start < end]
    if own:
        yield scene.mend("whole number", SURE - 0.01, *set(own))


def counts(scene: Scene) -> Iterator[Mend]:
    """NumPy once cut a float down to an integer by itself."""
    if not scene.is_a(TypeError, IndexError, ValueError) or not scene.says(_WANTS_INTEGER):
        return
    floats = [node for node in _given(scene) if isinstance(scene.value(node), float)]
    for place, nodes in enumerate([*([node] for node in floats), floats] if floats else ()):
        is_exact = all(scene.value(node).is_integer() for node in nodes)
        is_bound = all(isinstance(scene.file.parents[node], ast.Slice) for node in nodes)
        if is_exact or all(abs(scene.value(node)) >= 1 for node in nodes):
            weight = FAIR + 0.05 if is_exact or is_bound else scene.as_before
            edits = (scene.file.replace(node, f"int({scene.file.of(node)})") for node in nodes)
            yield scene.mend(_KIND, weight - place / 1000, *edits)


def scalars(scene: Scene) -> Iterator[Mend]:
    """An array or a column of one value was once taken for that value."""
    if not scene.says("0-dimensional|with a sequence|real number, not|format string|the series to"):
        return
    is_store = isinstance(getattr(scene.node, "ctx", None), ast.Store)
    nodes = [scene.statement.value] if is_store else _given(scene)
    nodes = [n for n in nodes if is_array(scene.value(n)) and scene.value(n).size == 1]
    if nodes:
        edits = (scene.file.replace(node, f"{scene.file.atom(node)}.item()") for node in nodes)
        yield scene.mend(_KIND, SURE, *edits)


def widened(scene: Scene) -> Iterator[Mend]:
    """An array of integers cannot take a fraction in place."""
    node, file = scene.node, scene.file
    if isinstance(node, ast.AugAssign) and scene.says("Cannot cast ufunc"):
        if isinstance(node.target, (ast.Name, ast.Attribute)):
            sign = file.text[file.span(node.target)[1] : file.span(node.value)[0]].strip(" (=")
            target = file.of(node.target)
            text = f"{target} = {target} {sign} {file.atom(node.value)}"
            yield scene.swap(node, text, _KIND, LIKELY)
    if called_name(node) == "astype" and scene.says("non-finite|NaN to int|NA to int"):
        if not isinstance(node.args[0], ast.Dict):
            yield scene.swap(node.args[0], '"Int64"', _KIND, LIKELY)
    if isinstance(node, ast.BinOp) and scene.says("negative integer powers"):
        is_numpy = is_instance(scene.value(node.left), "numpy.ndarray", "numpy.generic")
        text = (
            f"{file.atom(node.left)}.astype(float)" if is_numpy else f"float({file.of(node.left)})"
        )
        yield scene.swap(node.left, text, _KIND, LIKELY)


def ranges(scene: Scene) -> Iterator[Mend]:
    if scene.says(r"'(numpy.)?int\d*' object is not iterable"):
        for loop in (getattr(part, "iter", None) for part in walk(scene.statement)):
            if loop in walk(scene.node) and _is_whole(scene.value(loop)):
                yield scene.swap(loop, f"range({scene.file.of(loop)})", "missing range", LIKELY)


def scales(scene: Scene) -> Iterator[Mend]:
    """A share given as a count or a percentage, or a place that is counted from one."""
    call, file = scene.node, scene.file
    if not isinstance(call, ast.Call) or not call.args or not scene.is_a(ValueError):
        return
    node, value = call.args[-1], scene.value(call.args[-1])
    if called_name(call) == "sample" and isinstance(value, float) and 0 < value < 1:
        yield scene.swap(node, f"frac={file.of(node)}", "unnamed argument", LIKELY)
    elif called_name(call) == "quantile" and scene.says(r"\[0, 1\]"):
        shares = getattr(node, "elts", [node])
        if all(isinstance(n, ast.Constant) for n in shares):
            edits = (file.respell(n, round(n.value / 100, 10)) for n in shares)
            yield scene.mend(_KIND, LIKELY, *edits)
    elif scene.says("1 <= num <= .*not 0") and not isinstance(node, ast.Constant):
        yield scene.swap(node, f"{file.of(node)} + 1", "off by one", LIKELY)
