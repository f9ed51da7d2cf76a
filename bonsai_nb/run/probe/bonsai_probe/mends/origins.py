"""Mends to the earlier statement that made a bad value, in this file or an earlier cell."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from bonsai_probe import raised
from bonsai_probe.mends import keys
from bonsai_probe.mends.scene import (
    FAIR,
    FUNCTIONS,
    LIKELY,
    SURE,
    Edit,
    File,
    Mend,
    Scene,
    bound_by,
    called_name,
    is_instance,
    names_in,
    statements,
    walk,
)

_IN_PLACE = ("append", "extend", "insert", "remove", "update", "add", "sort", "reverse", "shuffle")
_NEW_TABLE = ("rename", "assign", "reset_index", "merge", "join")
_LAZY = ("range", "map", "filter", "zip", "keys", "values", "items")
_TAKE_ANY = ("list", "tuple", "dict", "set", "sorted", "enumerate", "join", "zip", "map")
_COUNTERS = ("i", "idx", "index")


def set_by_position(scene: Scene) -> Iterator[Mend]:
    """On a Series with other labels, `s[-1] = x` once set the last value. Now it adds a label."""
    used = {node.id for node in walk(scene.statement) if isinstance(node, ast.Name)}
    for file, statement in [(scene.file, scene.statement), *scene.earlier()]:
        for target in getattr(statement, "targets", []):
            name = getattr(getattr(target, "value", None), "id", "")
            series = scene.scope.get(name) if name in used else None
            if not (isinstance(target, ast.Subscript) and is_instance(series, "pandas.Series")):
                continue
            key = scene.evaluate(file.of(raised.index_of(target)))
            is_position = type(key) is int or getattr(getattr(key, "dtype", ""), "kind", "") == "i"
            if is_position and series.index.inferred_type != "integer":  # type: ignore[union-attr]
                yield scene.mend("removed API", LIKELY, file.replace(target.value, f"{name}.iloc"))


def nones(scene: Scene) -> list[tuple[File, Any]]:
    """The calls that gave the None that the error is about."""
    nodes = [*scene.operands(), scene.node] if scene.says("NoneType") else []
    nodes += [scene.statement.value] if isinstance(scene.statement, ast.Assign) and nodes else []
    made = [scene.origin(node) for node in dict.fromkeys(nodes) if scene.value(node) is None]
    return [(file, node) for file, node in made if isinstance(node, ast.Call)]


def none(scene: Scene) -> Iterator[Mend]:
    for file, call in nones(scene):
        name, statement = called_name(call), file.parents[call]
        for keyword in call.keywords:
            if keyword.arg == "inplace":
                yield scene.mend("result is None", SURE, file.without_keyword(call, keyword))
        if isinstance(call.func, ast.Attribute) and name in _IN_PLACE:
            changed = file.of(call.args[0] if name == "shuffle" else call.func.value)
            if isinstance(statement, ast.Assign) and file.of(statement.targets[0]) == changed:
                yield scene.mend("result is None", SURE, file.replace(statement, file.of(call)))
            elif name == "sort":
                given = ", ".join([changed, *map(file.of, call.keywords)])
                yield scene.mend("result is None", SURE, file.replace(call, f"sorted({given})"))
            elif name == "reverse":
                yield scene.mend("result is None", SURE, file.replace(call, f"{changed}[::-1]"))
        for home in scene.files:
            for function in walk(home.tree) if f"def {name}" in home.text else ():
                if isinstance(function, FUNCTIONS) and function.name == name:
                    yield from _missing_return(scene, home, function)


def _missing_return(scene: Scene, file: File, function: Any) -> Iterator[Mend]:
    last, body = function.body[-1], list(statements(function))
    value: Any = getattr(last, "value", None)
    if isinstance(last, ast.Expr) and called_name(last.value) == "print":
        if len(value.args) == 1:
            text = f"{file.of(last)}\n{file.indent(last)}return {file.of(value.args[0])}"
            yield scene.mend("missing return", FAIR, file.replace(last, text))
    elif (
        isinstance(last, ast.Expr)
        and called_name(last.value) not in _IN_PLACE
        and "inplace" not in file.of(last)
    ):
        yield scene.mend("missing return", LIKELY, file.replace(last, f"return {file.of(last)}"))
    elif not any(isinstance(statement, ast.Return) for statement in body):
        # What the last statement sets or changes is what the function was working towards.
        final = body[-1]
        target = [
            *getattr(final, "targets", []),
            getattr(final, "target", None) or getattr(final, "value", None),
        ][0]
        while isinstance(target, (ast.Subscript, ast.Attribute, ast.Call)):
            target = target.func if isinstance(target, ast.Call) else target.value
        if isinstance(target, ast.Name) and target.id != "self":
            end = file.starts[last.end_lineno] - 1
            text = f"\n{file.indent(last)}return {target.id}"
            yield scene.mend("missing return", LIKELY, Edit(file.path, end, end, text))


def table(scene: Scene) -> Iterator[Mend]:
    """A column is missing because of how the table was read, or a result that was not kept."""
    wanted = [node.value for _, node in keys.blamed(scene)] or [getattr(scene.node, "attr", "")]
    for node, value in keys.holders(scene):
        if not isinstance(node, ast.Name) or not is_instance(value, "pandas.DataFrame"):
            continue
        for file, statement in scene.earlier():
            call: Any = getattr(statement, "value", None)
            if node.id in bound_by(statement):
                header = str(value.columns[0])
                for mark in (";", "\t", "|", ",") if called_name(call).startswith("read_") else ():
                    if value.shape[1] == 1 and set(wanted) & set(header.split(mark)):
                        text = f"sep={mark!r}".replace("'", '"')
                        yield scene.mend("separator", SURE, file.with_keyword(call, text))
                break
            if isinstance(statement, ast.Expr) and called_name(call) in _NEW_TABLE:
                if file.of(call.func).startswith(node.id + ".") and "inplace" not in file.of(call):
                    if set(wanted) <= set(scene.evaluate(file.of(call)).columns):
                        edit = file.replace(statement, f"{node.id} = {file.of(call)}")
                        yield scene.mend("dropped result", SURE + 0.07, edit)
            if called_name(call) == "rename" and len(call.args) == 1 and wanted[0] in file.of(call):
                if not any(keyword.arg == "axis" for keyword in call.keywords):
                    start = file.span(call.args[0])[0]
                    yield scene.mend(
                        "missing argument", SURE, Edit(file.path, start, start, "columns=")
                    )


def unpacking(scene: Scene) -> Iterator[Mend]:
    names = {node.id for node in walk(scene.node) if isinstance(node, ast.Name)}
    for file, statement in scene.earlier() if scene.is_a(ValueError) else ():
        if called_name(getattr(statement, "value", None)) == "train_test_split":
            targets = getattr(getattr(statement, "targets", [None])[0], "elts", [])
            spelt = [file.of(target) for target in targets]
            # It returns the two parts of each array in turn, the training part first.
            stems = [re.sub("train|test|val(id)?", "", name.lower()) for name in spelt]
            ordered = sorted(
                spelt,
                key=lambda name: (
                    stems.index(stems[spelt.index(name)]),
                    "train" not in name.lower(),
                ),
            )
            if names & set(spelt) and ordered != spelt and len(set(stems)) * 2 == len(stems):
                yield scene.mend("order of results", SURE, *map(file.replace, targets, ordered))
            break
    file = scene.file
    for loop in walk(scene.statement) if scene.says("unpack") else ():
        if isinstance(getattr(loop, "target", None), ast.Tuple) and hasattr(loop, "iter"):
            if isinstance(scene.value(loop.iter), dict):
                yield scene.swap(loop.iter, f"{file.atom(loop.iter)}.items()", "missing call", SURE)
            elif is_instance(scene.value(loop.iter), "pandas.DataFrame"):
                yield scene.swap(
                    loop.iter, f"{file.atom(loop.iter)}.iterrows()", "missing call", FAIR
                )
            elif (
                isinstance(scene.value(loop.iter), list)
                and file.of(loop.target.elts[0]) in _COUNTERS
            ):
                yield scene.swap(
                    loop.iter, f"enumerate({file.of(loop.iter)})", "missing call", LIKELY
                )


def loop_variable(scene: Scene) -> Iterator[Mend]:
    """A loop gives pairs, or rows of axes, where the code expects one thing."""
    file, (node, *_) = scene.file, scene.operands() or [None]
    loops = [
        loop
        for around in file.ancestors(scene.node)
        for loop in getattr(around, "generators", [around])
    ]
    for loop in loops if isinstance(node, ast.Name) else ():
        if called_name(getattr(loop, "iter", None)) in ("zip", "enumerate"):
            for grid in loop.iter.args if file.of(node) in names_in(loop.target) else ():
                if is_instance(scene.value(grid), "numpy.ndarray") and scene.is_a(AttributeError):
                    if hasattr(scene.value(grid).flat[0], scene.node.attr):
                        yield scene.swap(grid, f"{file.atom(grid)}.flat", "shape", LIKELY)
        if hasattr(loop, "iter") and file.of(loop.target) == file.of(node):
            if called_name(loop.iter) in ("iterrows", "groupby") and isinstance(
                scene.value(node), tuple
            ):
                yield scene.swap(loop.target, f"_, {file.of(node)}", "unpacking", LIKELY)
            elif is_instance(scene.value(loop.iter), "pandas.DataFrame"):
                # It gives the names of the columns.
                key = getattr(scene.node, "attr", None) or scene.value(scene.operands()[-1])
                if scene.says("string indices|'str' object") and key in scene.value(loop.iter):
                    rows = file.replace(loop.iter, f"{file.atom(loop.iter)}.iterrows()")
                    pair = file.replace(loop.target, f"_, {file.of(node)}")
                    yield scene.mend("missing call", LIKELY, pair, rows)
            elif is_instance(scene.value(node), "numpy.ndarray") and scene.is_a(AttributeError):
                if hasattr(scene.value(node).flat[0], scene.node.attr):
                    yield scene.swap(loop.iter, f"{file.atom(loop.iter)}.flat", "shape", LIKELY)


def lazy(scene: Scene) -> Iterator[Mend]:
    """In Python 2 `range`, `map`, `zip` and `keys` gave lists, which the code goes on to use as such."""
    if scene.is_a(NameError, OSError, ImportError, AssertionError):
        return
    found = []
    for file, node in scene.sources:
        parent = file.parents[node]
        is_used_up = getattr(parent, "iter", None) is node or called_name(parent) in _TAKE_ANY
        if called_name(node) in _LAZY and not is_used_up:
            is_builtin = isinstance(node.func, ast.Name) and node.func.id not in scene.scope
            if is_builtin or type(scene.value(node)).__name__.startswith("dict_"):
                found.append((node, file.replace(node, f"list({file.of(node)})")))
    # One that has been put in an array shows in the error only as an array with no axes.
    if not scene.says(r"range|map|filter|zip|dict_|0-d|unsized|too many indices|out of range"):
        return
    for place, (_, edit) in enumerate(found[:3]):
        yield scene.mend("conversion", LIKELY + 0.05 - place / 100, edit)
    apart = [e for node, e in found if not any(node in walk(n) for n, _ in found if n is not node)]
    if len(apart) > 1:
        yield scene.mend("conversion", LIKELY - 0.01, *apart)


def fixed_tuple(scene: Scene) -> Iterator[Mend]:
    if scene.says("'tuple' object (does not support item assignment|has no attribute 'append')"):
        file, made = scene.origin(scene.operands()[0])
        if isinstance(made, ast.Tuple) and made.elts:
            start, end = file.span(made.elts[0])[0], file.span(made.elts[-1])[1]
            yield scene.mend("conversion", FAIR, file.replace(made, f"[{file.text[start:end]}]"))


def empty_braces(scene: Scene) -> Iterator[Mend]:
    """`{}` is a dictionary."""
    if scene.says("'dict' object has no attribute '(add|append)'"):
        file, made = scene.origin(scene.node.value)
        if file.of(made) == "{}" and not scene.value(scene.node.value):
            text = "set()" if scene.node.attr == "add" else "[]"
            yield scene.mend("conversion", LIKELY, file.replace(made, text))


def axes(scene: Scene) -> Iterator[Mend]:
    """`subplots` returns the figure and its axes."""
    node = scene.node
    if isinstance(node, ast.Attribute) and isinstance(scene.value(node.value), tuple):
        file, made = scene.origin(node.value)
        if called_name(made) == "subplots" and isinstance(file.parents[made], ast.Assign):
            target = file.parents[made].targets[0]
            is_figure = hasattr(scene.value(node.value)[0], node.attr) and target.id.startswith("f")
            text = f"{target.id}, _" if is_figure else f"_, {target.id}"
            yield scene.mend("unpacking", LIKELY, file.replace(target, text))
