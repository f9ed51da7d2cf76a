"""An attribute that the object does not have."""

from __future__ import annotations

import ast
import builtins
import os
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from bonsai_probe.mends.conversions import strings_in
from bonsai_probe.mends.keys import labels_of
from bonsai_probe.mends.likeness import near
from bonsai_probe.mends.scene import (
    FAIR,
    LIKELY,
    SURE,
    UNKNOWN,
    Mend,
    Scene,
    has,
    is_array,
    is_instance,
    package_of,
    resolve,
)

_KIND = "wrong name"
# What other languages, and other types, call the same method.
_HABITS = {
    "push": ("append",),
    "add": ("append",),
    "append": ("add", "update"),
    "extend": ("update",),
    "find": ("index",),
    "trim": ("strip",),
    "toUpperCase": ("upper",),
    "toLowerCase": ("lower",),
    "uppercase": ("upper",),
    "lowercase": ("lower",),
    "indexOf": ("index",),
    "length": ("len",),
    "average": ("mean",),
    "avg": ("mean",),
    "stdev": ("std",),
    "distinct": ("unique", "drop_duplicates"),
    "iterrows": ("items",),
    "title": ("suptitle",),
}
# A type, and the conversions that would give what it already is.
_ALREADY = (
    ("numpy.ndarray", ("to_numpy", "toarray", "todense", "numpy", "cpu", "detach")),
    ("list", ("tolist", "to_list")),
    ("pandas.DataFrame", ("to_frame", "toPandas", "to_pandas")),
    ("dict", ("to_dict",)),
    ("int", ("item",)),
    ("float", ("item",)),
)


def missing(scene: Scene) -> Iterator[Mend]:
    node = scene.node
    if not scene.is_a(AttributeError) or not isinstance(node, ast.Attribute):
        return
    owner = scene.value(node.value)
    if owner is UNKNOWN or owner is None or not isinstance(node.ctx, ast.Load):
        return
    for name, kind, weight in _other_names(scene, owner, node.attr):
        yield scene.mend(kind, weight, scene.file.rename(node, name))
    if isinstance(owner, ModuleType):
        yield from _not_in_module(scene, node.attr)
        return
    yield from _other_owner(scene, owner, node.attr)
    if scene.call:
        yield from _not_a_method(scene, owner, node.attr)


def _other_names(scene: Scene, owner: Any, name: str) -> Iterator[tuple[str, str, float]]:
    call = scene.call
    if name.startswith("set_") and has(owner, name[4:]):
        yield name[4:], _KIND, LIKELY + 0.1
    if isinstance(owner, ModuleType):  # `packages` looks for its names
        if not call and has(getattr(owner, "Series", UNKNOWN), name):
            yield f"Series.{name}", _KIND, FAIR
        return
    is_inside = name.startswith("_") or scene.file.of(scene.node.value) == "self"
    for other, weight in near(name, [n for n in dir(owner) if is_inside or n[0] != "_"]):
        # A trailing underscore marks what fitting sets, and its absence is no slip.
        if other.endswith("_") or not name.endswith("_"):
            yield other, _KIND, weight - 0.05
    for other in [other for other in _HABITS.get(name, ()) if has(owner, other)][:1]:
        yield other, _KIND, FAIR
    if call and has(owner, f"set_{name}"):
        yield f"set_{name}" if call.args or call.keywords else f"get_{name}", _KIND, LIKELY + 0.1
    if name == "join" and strings_in(owner):  # `.str.join` would join each word's letters
        return
    for accessor in ("str", "dt", "cat") if is_array(owner) else ():
        if has(owner, accessor) and has(getattr(owner, accessor), name):
            yield f"{accessor}.{name}", "missing accessor", SURE


def _not_in_module(scene: Scene, name: str) -> Iterator[Mend]:
    call, file = scene.call, scene.file
    module = scene.value(scene.node.value)
    if name == "ln" or (module is os and has(os.path, name)):
        other = "log" if name == "ln" else f"path.{name}"
        yield scene.mend(_KIND, LIKELY + 0.05, file.rename(scene.node, other))
    elif module.__name__ == "math" and (has(builtins, name) or name in ("mean", "median")):
        other = name if has(builtins, name) else scene.spell(f"statistics.{name}")
        yield scene.swap(scene.node, other, _KIND, LIKELY)
    elif call and call.args and has(scene.value(call.args[0]), name):
        rest = ", ".join(map(file.of, [*call.args[1:], *call.keywords]))
        yield scene.swap(call, f"{file.atom(call.args[0])}.{name}({rest})", _KIND, FAIR)


def _other_owner(scene: Scene, owner: Any, name: str) -> Iterator[Mend]:
    """It is a key, or the object is already what the attribute would give, or not yet."""
    node, whole = scene.node, scene.call or scene.node
    text, atom = scene.file.of(node.value), scene.file.atom(node.value)
    if isinstance(owner, dict) and name in owner:
        yield scene.swap(node, f'{atom}["{name}"]', _KIND, SURE)
    for other, weight in near(name, labels_of(owner)) if not scene.call else ():
        if not other.isidentifier() or isinstance(owner, dict):
            yield scene.swap(node, f'{atom}["{other}"]', _KIND, weight - 0.05)
    if name == "dt" and is_instance(owner, "pandas.DatetimeIndex", "datetime.datetime"):
        yield scene.swap(node, text, "needless accessor", SURE)
    if name == "str" and isinstance(owner, str):
        yield scene.swap(node, text, "needless accessor", LIKELY)
    if name in ("values", "iloc") and is_instance(owner, "numpy.ndarray"):
        plain = text if scene.call else f"{scene.spell('numpy.asarray')}({text})"
        yield scene.swap(whole, plain, "needless conversion", LIKELY + 0.1)
    if scene.call and any(name in names and is_instance(owner, kind) for kind, names in _ALREADY):
        yield scene.swap(whole, text, "needless conversion", LIKELY + 0.1)
    if name in ("len", "length", "size") and has(owner, "__len__"):
        yield scene.swap(whole, f"len({text})", _KIND, LIKELY)
    if callable(owner) and getattr(owner, "__name__", "") == name:  # taken for its module
        yield scene.swap(node, text, _KIND, SURE + 0.01)
    if not isinstance(owner, type) and callable(owner):
        yield scene.swap(node.value, f"{atom}()", "missing call", LIKELY + 0.1)
    elif isinstance(owner, type) and owner.__name__ == owner.__module__:
        if has(resolve([owner.__module__]), name):  # the class, taken for its module
            yield scene.swap(node, scene.spell(f"{owner.__module__}.{name}"), _KIND, SURE)


def _not_a_method(scene: Scene, owner: Any, name: str) -> Iterator[Mend]:
    call, file = scene.call, scene.file
    text, atom = file.of(scene.node.value), file.atom(scene.node.value)
    given = ", ".join([text, *map(file.of, [*call.args, *call.keywords])])
    package = package_of(type(owner))
    if package == "builtins" and name in ("sum", "max", "min", "abs", "round", "sorted"):
        yield scene.swap(call, f"{name}({given})", _KIND, LIKELY)
    if package == "builtins" and name in ("contains", "includes") and len(call.args) == 1:
        yield scene.swap(call, f"{file.atom(call.args[0])} in {atom}", _KIND, LIKELY)
    if name == "join" and len(call.args) == 1 and isinstance(scene.value(call.args[0]), str):
        if isinstance(owner, (list, tuple, set)) or strings_in(owner):
            yield scene.swap(call, f"{file.atom(call.args[0])}.join({text})", _KIND, SURE)
    if name == "show" and package == "matplotlib":
        yield scene.swap(call.func, scene.spell("matplotlib.pyplot.show"), _KIND, LIKELY)
    if _is_scalar(owner):
        yield from _of_one_value(scene, name, given)
    if not is_array(owner):
        return
    if name == "concat" and call.args:
        yield from _concatenated(scene)
        return
    # NumPy's functions of these names give a new array, where a list's methods change the list.
    if name not in ("append", "insert", "delete", "sort"):
        for home, weight in {package: FAIR + 0.05, "numpy": FAIR}.items():
            if has(resolve([home]), name):
                yield scene.swap(call, f"{scene.spell(f'{home}.{name}')}({given})", _KIND, weight)
    elif name == "append" and isinstance(file.parents[call], ast.Expr) and owner.ndim == 1:
        joined = f"{text} = {scene.spell('numpy.append')}({given})"
        yield scene.swap(scene.statement, joined, "new array", LIKELY)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, (str, int, float)) or is_instance(
        value, "numpy.generic", "datetime.date"
    )


def _of_one_value(scene: Scene, name: str, given: str) -> Iterator[Mend]:
    """A column's method, or a list's, used on one value."""
    call, file, owner = scene.call, scene.file, scene.node.value
    first = file.of(call.args[0]) if len(call.args) == 1 and not call.keywords else ""
    if name in ("isna", "isnull", "notna", "notnull"):
        yield scene.swap(call, f"{scene.spell(f'pandas.{name}')}({given})", _KIND, LIKELY)
    elif is_instance(getattr(scene.library("numpy"), name, None), "numpy.ufunc"):
        yield scene.swap(call, f"{scene.spell(f'numpy.{name}')}({given})", _KIND, FAIR)
    elif name == "astype" and first.strip("'\"") in ("int", "float", "str", "bool"):
        kind = first.strip("'\"")
        yield scene.swap(call, f"{kind}({file.of(owner)})", _KIND, LIKELY)
    elif name == "isin" and first:
        yield scene.swap(call, f"{file.atom(owner)} in {file.atom(call.args[0])}", _KIND, LIKELY)
    elif name == "reverse" and not isinstance(file.parents[call], ast.Expr):
        yield scene.swap(call, f"{file.atom(owner)}[::-1]", _KIND, FAIR)


def _concatenated(scene: Scene) -> Iterator[Mend]:
    """`concat` is pandas' function, and takes all the tables in one list."""
    call, file = scene.call, scene.file
    own, first = file.of(scene.node.value), call.args[0]
    tables = [file.of(node) for node in getattr(first, "elts", [first])]
    if isinstance(first, (ast.List, ast.Tuple)) or is_array(scene.value(first)):
        text = ", ".join(tables if own in tables and len(tables) > 1 else [own, *tables])
        function = file.replace(call.func, scene.spell("pandas.concat"))
        yield scene.mend(_KIND, LIKELY, function, file.replace(first, f"[{text}]"))
