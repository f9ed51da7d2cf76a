"""What pandas once did unasked, where the mend takes more than one row of `removed.txt`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from bonsai_probe.mends.scene import (
    LIKELY,
    SURE,
    Edit,
    File,
    Mend,
    Scene,
    bound_by,
    bounded,
    called_name,
    has,
    is_instance,
    walk,
)

_KIND = "removed API"
_ONLY_OF_NUMBERS = ("mean", "median", "std", "var", "sem")
_TO_A_TABLE = (
    *_ONLY_OF_NUMBERS,
    *("sum", "prod", "min", "max", "count", "first", "last", "cumsum", "agg", "transform"),
)


def across_columns(scene: Scene) -> Iterator[Mend]:
    """`groupby(axis=1)` groups the transposed table, and each result is then turned back."""
    call, file = scene.node, scene.file
    if called_name(call) != "groupby" or not scene.says("axis"):
        return
    (axis,) = (keyword for keyword in call.keywords if keyword.arg == "axis")
    if scene.value(axis.value) not in (1, "columns"):
        return
    edits = [file.rename(call.func, "T.groupby"), file.without_keyword(call, axis)]
    table = file.of(call.func.value)
    for home, use, set_since in _uses(scene, call):
        method = home.parents[use]
        result: Any = home.parents.get(method)
        if called_name(result) in _TO_A_TABLE and result.func is method:
            end = home.span(result)[1]
            edits.append(Edit(home.path, end, end, ".T"))
        elif getattr(method, "iter", None) is use or called_name(method) == "list":
            if use is call or not table.isidentifier() or table in set_since:
                return
            # The columns are taken from the table, since transposing loses their types.
            text = f"((key, {table}[rows.index]) for key, rows in {home.of(use)})"
            edits.append(home.replace(use, text))
        elif not isinstance(method, ast.Expr) and getattr(method, "attr", "") != "groups":
            return  # this would be given its groups transposed
    yield scene.mend(_KIND, SURE, *edits)


def _uses(scene: Scene, node: Any) -> Iterator[tuple[File, Any, list[str]]]:
    """The expression or each reading of the name that it is given, with the names set since."""
    statement = scene.statement
    names = bound_by(statement)
    is_named = isinstance(statement, ast.Assign) and statement.value is node and len(names) == 1
    if not is_named or scene.file.parents[statement] is not scene.file.tree:
        yield scene.file, node, []
        return
    set_since: list[str] = []
    for file in scene.cells[scene.cells.index(scene.file) :]:
        body = file.tree.body
        for later in body[body.index(statement) + 1 :] if file is scene.file else body:
            for part in walk(later):
                if getattr(part, "id", "") == names[0] and isinstance(part.ctx, ast.Load):
                    yield file, part, set_since
            set_since = [*set_since, *bound_by(later)]
            if names[0] in set_since:
                return


def resampled(scene: Scene) -> Iterator[Mend]:
    """`resample` with no method after it once gave the means."""
    if scene.is_a(AttributeError, TypeError) and scene.says("Resampler"):
        name = getattr(scene.node, "attr", "")
        for node in scene.operands():
            value = scene.value(node)
            if is_instance(value, "pandas.Resampler") and (not name or has(value.obj, name)):
                file, made = scene.origin(node)
                if called_name(made) == "resample":
                    yield scene.mend(_KIND, LIKELY, file.replace(made, f"{file.of(made)}.mean()"))


def numeric_columns(scene: Scene) -> Iterator[Mend]:
    """Columns of text were once left out of a mean, and not every method has `numeric_only`."""
    call, file = scene.node, scene.file
    name = called_name(call)
    if name not in ("agg", "aggregate", "transform", "pivot_table") or not scene.is_a(TypeError):
        return
    owner = scene.value(call.func.value)
    given = {keyword.arg: scene.value(keyword.value) for keyword in call.keywords}
    if name == "pivot_table":
        if "values" in given or call.args[0 if is_instance(owner, "pandas.DataFrame") else 1 :]:
            return
        table = scene.value(call.args[0]) if call.args else owner
        keys = [*_listed(given.get("index")), *_listed(given.get("columns"))]
        if _are_of_numbers(given.get("aggfunc", "mean")):
            edit = file.with_keyword(call, f"values={_numeric(table, keys)}")
            yield scene.mend(_KIND, LIKELY, edit)
    elif is_instance(owner, "pandas.DataFrameGroupBy"):
        table, keys = owner.head(0), _listed(owner.keys)
        columns = _numeric(table, keys)
        named = [*columns, *(key for key in keys if isinstance(key, (str, int)))]
        others = [column for column in table.columns if column not in named]
        functions = _listed(scene.value(call.args[0]))
        if others and all(_refuses(owner[c], function) for c in others for function in functions):
            text = f"{file.atom(call.func.value)}[{columns}]"
            yield scene.swap(call.func.value, text, _KIND, LIKELY - 0.01)


def counted(scene: Scene) -> Iterator[Mend]:
    """`value_counts` once kept the column's name for the counts, and left the labels unnamed."""
    for file, call in scene.sources if scene.is_a(KeyError, AttributeError, ValueError) else ():
        if called_name(call) == "value_counts" and is_instance(scene.value(call), "pandas.Series"):
            name = scene.value(call).index.name
            after = file.text[file.span(call)[1] :]
            if not after.startswith(".rename") and scene.says(rf"\bindex\b|{re.escape(str(name))}"):
                text = f"{file.of(call)}.rename_axis(None).rename({name!r})"
                yield scene.mend(_KIND, LIKELY, file.replace(call, text))
                return


def applied(scene: Scene) -> Iterator[Mend]:
    """`groupby.apply` once gave each group with its key columns, and kept an index that fitted."""
    for file, call in scene.sources:
        if called_name(call) != "apply":
            continue
        groups = scene.value(call.func.value)
        if is_instance(groups, "pandas.DataFrameGroupBy") and scene.is_a(KeyError, AttributeError):
            keys = [key for key in _listed(groups.keys) if isinstance(key, str)]
            if any(key in scene.message for key in keys):
                text = f"{file.atom(call.func.value)}[{groups.obj.columns.tolist()}]"
                yield scene.mend(_KIND, LIKELY + 0.03, file.replace(call.func.value, text))
        if scene.says("incompatible index|already exists|both an index level|Unalignable"):
            for made in (n for n in walk(call.func) if called_name(n) == "groupby"):
                yield scene.mend(_KIND, LIKELY + 0.02, file.with_keyword(made, "group_keys=False"))


def as_arrays(scene: Scene) -> Iterator[Mend]:
    """`values` and `unique` once gave NumPy's arrays, for text too, and those could be written to."""
    is_foreign = any(is_instance(scene.value(n), "pandas.ExtensionArray") for n in scene.operands())
    is_frozen = scene.says("read-only")
    for file, node in scene.sources if is_foreign or is_frozen else ():
        is_values = getattr(node, "attr", "") == "values"
        if is_values and is_instance(scene.value(node.value), "pandas.NDFrame", "pandas.Index"):
            # A write to a copy that no name holds would be lost.
            if not is_frozen or node not in walk(scene.statement):
                text = f"{file.atom(node.value)}.to_numpy({'copy=True' if is_frozen else ''})"
                yield scene.mend(_KIND, LIKELY + 0.01, file.replace(node, text))
                return
        elif called_name(node) == "unique" and has(scene.value(node), "to_numpy") and is_foreign:
            yield scene.mend(
                _KIND, LIKELY + 0.01, file.replace(node, f"{file.of(node)}.to_numpy()")
            )
            return


def _refuses(groups: Any, function: Any) -> bool:
    try:
        with bounded():
            groups.agg(function)
    except TypeError:
        return True
    return False


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _are_of_numbers(functions: Any) -> bool:
    return all(getattr(each, "__name__", each) in _ONLY_OF_NUMBERS for each in _listed(functions))


def _numeric(table: Any, keys: list[Any]) -> list[Any]:
    named = [key for key in keys if isinstance(key, (str, int))]
    kept = table.select_dtypes(["number", "bool", "datetime", "datetimetz"])
    columns = [column for column in kept.columns.tolist() if column not in named]
    if not columns:
        raise ValueError("nothing would be left to work on")
    return columns
