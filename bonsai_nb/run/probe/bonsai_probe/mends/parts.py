"""The whole where its part is meant: each item of it, or something that it holds."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from bonsai_probe import raised
from bonsai_probe.mends.scene import (
    FAIR,
    LIKELY,
    Mend,
    Scene,
    called_name,
    has,
    is_instance,
    names_in,
    package_of,
)

_EACH = "elementwise"
_PART = "part of it"
# A type, and how to get at what people take it for.
_HOLDS = (
    ("re.Match", "{}.group()"),
    ("_io.TextIOWrapper", "{}.read()"),
    ("pathlib.PurePath", "str({})"),
    ("matplotlib.Axes", "{}.figure"),
    ("sklearn.BaseSearchCV", "{}.best_estimator_"),
    ("sklearn.Pipeline", "{}[-1]"),
    ("requests.Response", "{}.json()"),
)
_TAKE_COLUMNS = ("pandas", "numpy", "scipy", "sklearn", "matplotlib", "seaborn", "builtins")


def held(scene: Scene) -> Iterator[Mend]:
    """The attribute or the key belongs to something that the value holds."""
    node, file = scene.node, scene.file
    is_lookup = isinstance(node, ast.Subscript) and scene.is_a(TypeError)
    if not is_lookup and not (isinstance(node, ast.Attribute) and scene.is_a(AttributeError)):
        return
    value, atom = scene.value(node.value), file.atom(node.value)
    forms = [form for kind, form in _HOLDS if is_instance(value, kind)]
    if is_instance(value, "matplotlib.Figure") and len(value.axes) == 1:
        forms = ["{}.gca()"]
    if getattr(node, "attr", "") in ("index", "count") and is_instance(value, "numpy.ndarray"):
        forms = ["{}.tolist()"] if scene.call and scene.call.args else []
    if is_lookup and is_instance(value, "_io.TextIOWrapper"):
        forms = ["{}.readlines()"]
    elif is_lookup and isinstance(value, str) and value.lstrip().startswith("{"):
        forms = [scene.spell("json.loads") + "({})"]
    elif is_lookup and isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        forms = ["{}[0]"]
    for form in forms:
        yield scene.swap(node.value, form.format(atom), _PART, FAIR + 0.02)


def looped_over(scene: Scene) -> Iterator[Mend]:
    """A loop gives a list's items, not their places, and a dictionary's keys, not its values."""
    node, file = scene.node, scene.file
    if not isinstance(node, ast.Subscript) or not scene.says("indices must be|not subscriptable"):
        return
    for around in file.ancestors(node):
        for loop in getattr(around, "generators", [around]):
            if not hasattr(loop, "iter"):
                continue
            item, whole = file.of(loop.target), file.atom(loop.iter)
            if file.of(node) == f"{whole}[{item}]" and isinstance(node.ctx, ast.Load):
                yield scene.swap(node, item, _PART, LIKELY)
            elif file.of(node.value) == item and isinstance(scene.value(loop.iter), dict):
                yield scene.swap(node.value, f"{whole}[{item}]", _PART, LIKELY)


def each_item(scene: Scene) -> Iterator[Mend]:
    """A list was given to what takes one word or one number."""
    call, name = scene.call, called_name(scene.call)
    if not call:
        return
    kinds: tuple[type, ...]
    if scene.node is call.func:
        whole, kinds = getattr(call.func, "value", None), (str,)
        is_for_one = has("", name) and name not in ("join", "find", "format")
    else:
        whole, kinds = next(iter(call.args), None), (str, int, float)
        is_for_one = scene.value(call.func) in (int, float, abs, round)
        is_for_one = is_for_one or package_of(scene.value(call.func)) == "math"
    items = scene.value(whole) if is_for_one and scene.says(r"\blist\b") else None
    if (
        isinstance(items, list)
        and len(items) > 1
        and all(isinstance(item, kinds) for item in items)
    ):
        item, text = _for_one(scene, call, whole, "item")
        yield scene.swap(call, f"[{text} for {item} in {scene.file.of(whole)}]", _EACH, FAIR)


def several_items(scene: Scene) -> Iterator[Mend]:
    """A list is indexed as an array is, by several places or by a mask."""
    node, file = scene.node, scene.file
    if isinstance(node, ast.Subscript) and scene.says("scalar index|slices, not (list|Series)"):
        items, index = scene.value(node.value), raised.index_of(node)
        if isinstance(items, list) and isinstance(node.ctx, ast.Load):
            text = f"{scene.spell('numpy.array')}({file.of(node.value)})"
            if len(set(map(type, items))) == 1:  # an array would give mixed items one type
                yield scene.swap(node.value, text, "conversion", FAIR + 0.04)
            elif all(type(place) is int for place in scene.value(index)):
                place, text = _for_one(scene, node, index, "i")
                yield scene.swap(node, f"[{text} for {place} in {file.of(index)}]", _EACH, FAIR)


def each_row(scene: Scene) -> Iterator[Mend]:
    """A column was given to a function that takes one value."""
    call = scene.node
    if not isinstance(call, ast.Call) or not scene.says("Series|expected string"):
        return
    columns = [node for node in call.args if is_instance(scene.value(node), "pandas.Series")]
    function = scene.value(call.func)
    if len(columns) == 1 and scene.is_a(TypeError) and package_of(function) not in _TAKE_COLUMNS:
        value, text = _for_one(scene, call, columns[0], "value")
        applied = f"{scene.file.atom(columns[0])}.apply(lambda {value}: {text})"
        yield scene.swap(call, applied, _EACH, FAIR - 0.03)


def each_column(scene: Scene) -> Iterator[Mend]:
    """A table was given to what takes one column."""
    node, file = scene.node, scene.file
    whole: Any
    if getattr(node, "attr", "") in ("str", "dt") and scene.is_a(AttributeError):
        whole, table = file.parents[node], node.value
        around = file.parents[whole]
        whole = around if isinstance(around, ast.Call) and around.func == whole else whole
    elif isinstance(node, ast.Call) and node.args and scene.says("1-?d array"):
        whole, table = node, raised.operands(node)[1]
        if called_name(node) not in ("fit_transform", "to_numeric", "to_timedelta"):
            return
    else:
        return
    if is_instance(scene.value(table), "pandas.DataFrame") and scene.value(table).shape[1] > 1:
        column, text = _for_one(scene, whole, table, "column")
        yield scene.swap(whole, f"{file.atom(table)}.apply(lambda {column}: {text})", _EACH, FAIR)


def one_of(scene: Scene) -> Iterator[Mend]:
    """A column is compared with a list of choices."""
    node, file = scene.node, scene.file
    if isinstance(node, ast.Compare) and scene.says("Lengths must match"):
        (sign,), (choices,) = node.ops, node.comparators
        given = scene.value(choices)
        is_choice = isinstance(given, list) and len(set(given)) == len(given)
        if isinstance(sign, (ast.Eq, ast.NotEq)) and is_choice:
            text = f"{file.atom(node.left)}.isin({file.of(choices)})"
            yield scene.swap(node, text if isinstance(sign, ast.Eq) else f"~{text}", _EACH, LIKELY)


def _for_one(scene: Scene, node: Any, part: Any, name: str) -> tuple[str, str]:
    """A name that the expression does not use, and the expression with that in place of its part."""
    while name in names_in(node):
        name += "_"
    (start, end), (first, last) = scene.file.span(node), scene.file.span(part)
    return name, scene.file.text[start:first] + name + scene.file.text[last:end]
