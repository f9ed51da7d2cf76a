"""What the live objects show about an error, for when no mend is found."""

from __future__ import annotations

import ast
import builtins
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from bonsai_probe import raised, values
from bonsai_probe.mends import arrays, calls, files, keys, origins, packages
from bonsai_probe.mends.likeness import nearest
from bonsai_probe.mends.scene import (
    UNKNOWN,
    File,
    Scene,
    bound_by,
    called_name,
    has,
    is_array,
    is_instance,
    loaded,
)

_LISTED = 12


def _code(scene: Scene, node: Any) -> str:
    text = " ".join(scene.file.of(node).split())
    return f"`{text[:57]}...`" if len(text) > 60 else f"`{text}`"


def _where(scene: Scene, file: File, node: Any) -> str:
    return f"line {node.lineno}" + (f" of {file.path}" if file is not scene.file else "")


def _listed(items: Iterable[Any]) -> str:
    found = [values.text(item) for item in items]
    more = f" and {len(found) - _LISTED:,} more" if len(found) > _LISTED else ""
    return ", ".join(found[:_LISTED]) + more


def _nearest(name: str, names: Iterable[Any]) -> str:
    found = nearest(name, names)
    return f" Nearest: {_listed(found)}." if found else ""


def missing_name(scene: Scene) -> Iterator[str]:
    node = scene.node
    if scene.is_a(NameError) and isinstance(node, ast.Name):
        made = [(f, s) for f in scene.cells for s in f.tree.body if node.id in bound_by(s)]
        if made:
            yield f"`{node.id}` is set on {_where(scene, *made[0])}, which has to run first."
        else:
            known = [name for name in scene.scope if not name.startswith("_")]
            yield f"Nothing that has run sets `{node.id}`.{_nearest(node.id, known)}"
    elif scene.is_a(AttributeError) and isinstance(node, ast.Attribute):
        owner = scene.value(node.value)
        if node.attr.endswith("_") and has(owner, "fit") and not has(owner, "n_features_in_"):
            yield f"{_code(scene, node.value)} has not been fitted, and `fit` is what sets `{node.attr}`."
        elif owner is not UNKNOWN and owner is not None:
            names = [name for name in dir(owner) if not name.startswith("_")]
            kind = values.type_name(type(owner))
            yield f"{_code(scene, node.value)} has type {kind}, with no `{node.attr}`.{_nearest(node.attr, names)}"
    package = str(getattr(scene.error, "name", "")).partition(".")[0]
    if scene.is_a(ModuleNotFoundError) and not packages.is_installed(package):
        yield f"The package `{package}` is not installed here. No change to the code can mend that."


def missing_label(scene: Scene) -> Iterator[str]:
    if not scene.is_a(KeyError) and not scene.says("column|not found|interpret"):
        return
    named = [node.value for _, node in keys.blamed(scene)]
    wanted = named or (scene.error.args[:1] if scene.is_a(KeyError) else ())
    for node, holder in keys.holders(scene)[:2]:
        labels = keys.labels_of(holder)
        if getattr(node, "attr", "") in ("loc", "at"):
            node, holder = node.value, holder.obj
        for key in [key for key in dict.fromkeys(wanted) if key not in labels][:3]:
            is_table = values.kind_of(holder) == "table" or is_instance(holder, "pandas.GroupBy")
            text = (
                f"{_code(scene, node)} has no {'column' if is_table else 'key'} {values.text(key)}."
            )
            removal = keys.taken_away(scene, key)
            if removal:
                yield f"{text} It was taken out on {_where(scene, *removal)}."
                continue
            # Columns are a schema, but keys may be data, so only the nearest of those are named.
            listed = (
                f" Its columns are {_listed(keys.labels_of(holder))}."
                if is_table
                else f" Its length is {len(holder if has(holder, '__len__') else labels):,}."
            )
            again = (
                " If this code has run before, it took the column out itself."
                if called_name(scene.node) in ("drop", "pop", "set_index")
                else ""
            )
            yield text + _nearest(str(key), labels) + listed + again


def missing_file(scene: Scene) -> Iterator[str]:
    if wanted := files.missing(scene):
        here = files.here()
        alike = [path for path in here if os.path.splitext(path)[1] == os.path.splitext(wanted)[1]]
        others = _nearest(wanted, here) or (
            f" Files of that kind here: {_listed(alike)}." if alike else ""
        )
        yield f"There is no file {wanted!r}.{others}"


def bad_value(scene: Scene) -> Iterator[str]:
    """The row and the value that a conversion stopped at."""
    if not scene.is_a(ValueError, TypeError):
        return
    quoted = [a or b for a, b in re.findall(r"""'([^'\n]*)'|"([^"\n]*)\"""", scene.message)]
    for node in scene.operands():
        value = scene.value(node)
        if is_instance(value, "pandas.GroupBy"):
            value = value.obj
        if is_instance(value, "pandas.DataFrame"):
            columns = [(f"Column {name!r} of {_code(scene, node)}", c) for name, c in value.items()]
        else:
            columns = [(_code(scene, node), value)] if is_instance(value, "pandas.Series") else []
        for title, column in columns[:200]:
            is_text = column.dtype.kind in "OUT"
            if scene.says(r"\bNaN\b|\bNA\b|non-finite|missing values") and column.isna().any():
                bad, what = column.isna(), "missing"
            elif is_text and called_name(scene.node) == "to_datetime":
                form = {k.arg: scene.value(k.value) for k in scene.node.keywords if k.arg}
                dates = loaded("pandas").to_datetime(column, **{**form, "errors": "coerce"})
                bad, what = dates.isna() & column.notna(), "not a date in the form of the others"
            elif is_text and (
                column.isin(quoted).any() or scene.says("numeric|convert|support operation")
            ):
                numbers = loaded("pandas").to_numeric(column, errors="coerce")
                bad, what = numbers.isna() & column.notna(), "not a number"
            else:
                continue
            if bad.any():
                place = int(bad.to_numpy().argmax())
                row, held = values.text(column.index[place]), values.text(column.iloc[place])
                count = f"{int(bad.sum()):,} of {len(column):,} rows"
                yield f"{title} is {what} in {count}. The first is row {row}: {held}."


def sizes(scene: Scene) -> Iterator[str]:
    nodes = scene.operands()
    if isinstance(scene.statement, ast.Assign) and scene.node in scene.statement.targets:
        nodes = [*nodes[:1], scene.statement.value]
    nodes = [part for n in nodes for part in (n.values if isinstance(n, ast.Dict) else [n])]
    if scene.is_a(IndexError) or scene.says("shape|length|size|dimension|samples|align|unpack"):
        found = []
        for node in nodes:
            value = scene.value(node)
            if is_array(value):
                found.append(f"{_code(scene, node)} has shape {tuple(value.shape)}")
            elif isinstance(value, (list, tuple, str)) and not isinstance(node, ast.Constant):
                found.append(f"{_code(scene, node)} has length {len(value):,}")
            elif isinstance(value, int) and not isinstance(node, ast.Constant):
                found.append(f"{_code(scene, node)} is {values.text(value)}")
        if found:
            yield ", and ".join(found[:4]) + "."


def wrong_kind(scene: Scene) -> Iterator[str]:
    node = scene.node
    for file, call in origins.nones(scene):
        yield f"`{called_name(call)}` on {_where(scene, file, call)} returned None."
    if arrays.is_ambiguous(scene):
        yield (
            f"{_code(scene, node)} has an answer for each row, where one is needed. Use .any() or "
            ".all() for one answer, or np.where to choose row by row."
        )
    if scene.is_a(ZeroDivisionError):
        yield f"{_code(scene, scene.operands()[-1])} is zero."
    elif scene.is_a(TypeError) and isinstance(node, (ast.BinOp, ast.Compare, ast.Subscript)):
        held = [(n, scene.value(n)) for n in raised.operands(node)]
        kinds = [
            f"{_code(scene, n)} has type {values.type_name(type(v))}"
            for n, v in held
            if v is not UNKNOWN
        ]
        yield ", and ".join(kinds) + "."
    if isinstance(node, ast.Call) and scene.is_a(TypeError):
        function, name = scene.value(node.func), called_name(node)
        if isinstance(node.func, ast.Name) and has(builtins, name) and not callable(function):
            yield f"A variable named `{name}` hides Python's own `{name}`. Rename it, and run `del {name}`."
        elif scene.says("argument") and (known := calls.keywords_of(function)):
            yield f"`{name}` takes {_listed(dict.fromkeys(known))}."


RULES = (missing_name, missing_label, missing_file, bad_value, sizes, wrong_kind)
