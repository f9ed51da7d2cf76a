"""A column, key or option that does not exist."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from bonsai_probe import raised, values
from bonsai_probe.mends.likeness import near
from bonsai_probe.mends.scene import (
    FAIR,
    LIKELY,
    SURE,
    UNKNOWN,
    Edit,
    File,
    Mend,
    Scene,
    called_name,
    is_instance,
    walk,
)

_LABELS = 20_000
_QUOTED = re.compile(r"""['"`‘]([^'"`’\n]{1,60})['"`’]""")
_DATA_TYPES = {
    "integer": "int",
    "text": "str",
    "categorical": "category",
    "date": "datetime64[ns]",
    "datetime": "datetime64[ns]",
    "datetime64": "datetime64[ns]",
    "timestamp": "datetime64[ns]",
}
_TAKES_AWAY = ("drop", "pop", "set_index", "get_dummies")


def labels_of(value: Any) -> list[Any]:
    """The columns of a table, or the keys of a mapping or a series."""
    if is_instance(value, "pandas.DataFrameGroupBy"):
        value = value.obj
    elif is_instance(value, "pandas._LocationIndexer", "pandas._ScalarAccessIndexer"):
        return [*labels_of(value.obj), *value.obj.index[:_LABELS]]
    if values.kind_of(value) == "table" or is_instance(value, "polars.LazyFrame"):
        return list(value.columns[:_LABELS])
    if is_instance(value, "pandas.Series"):
        return list(value.index[:_LABELS])
    return list(islice(value, _LABELS)) if isinstance(value, Mapping) else []


def holders(scene: Scene) -> list[tuple[Any, Any]]:
    """The operands that have labels, each with its value."""
    found = [(node, scene.value(node)) for node in scene.operands()]
    return [(node, value) for node, value in found if labels_of(value)]


def blamed(scene: Scene) -> list[tuple[File, Any]]:
    """The string literals that the error names."""
    found = []
    for file, node in dict.fromkeys(scene.literals()):
        if isinstance(node.value, str) and node.value.strip():
            edge = r"(?<![\w-]){}(?![\w-])" if len(node.value) > 2 else r"""['"`]{}['"`]"""
            if re.search(edge.format(re.escape(node.value)), scene.message):
                found.append((file, node))
    return found


def taken_away(scene: Scene, key: str) -> tuple[File, Any] | None:
    """An earlier statement that removes this column or key."""
    for file, statement in scene.earlier():
        for node in walk(statement) if not hasattr(statement, "body") else ():
            if isinstance(node, ast.Delete) or called_name(node) in _TAKES_AWAY:
                if any(getattr(part, "value", None) == key for part in walk(node)):
                    return file, statement
    return None


def labels(scene: Scene) -> Iterator[Mend]:
    if scene.is_a(OSError, ImportError) or isinstance(scene.node, ast.Name):
        return
    tables = holders(scene)
    for file, node in blamed(scene):
        key = node.value
        lacking = [(n, value) for n, value in tables if key not in labels_of(value)]
        for holder, value in lacking:
            yield from _in_index(scene, holder, value, key)
        if not lacking or taken_away(scene, key):
            continue
        known = [label for _, value in lacking for label in labels_of(value)]
        for other, weight in [*_renamed(scene, key, known), *near(key, known)]:
            if len(lacking) < len(tables) and called_name(scene.node) == "merge":
                yield from _two_keys(scene, node, other, tables[0] in lacking, weight)
            elif not _is_written(scene, file, node):
                yield scene.mend("wrong key", weight, file.respell(node, other))
        # Python joins two strings that have no comma between them.
        parted = re.sub(r"""(?<=\w["'])(\s+)(?=["']\w)""", r",\1", file.of(node))
        if isinstance(file.parents[node], (ast.List, ast.Tuple)):
            yield scene.mend(
                "missing comma", SURE + 0.03, Edit(file.path, *file.span(node), parted)
            )
        if key.lstrip("-").isdigit() and int(key) in known:
            yield scene.mend("wrong key", LIKELY, file.respell(node, int(key)))
    # A name inside a query or a formula.
    for wrong in _QUOTED.findall(scene.message)[:1] if tables and not scene.is_a(KeyError) else ():
        for file, node in scene.literals():
            if isinstance(node.value, str) and wrong != node.value:
                options = near(wrong, labels_of(tables[0][1]))
                options += [(f"@{wrong}", SURE)] if wrong in scene.scope else []
                for other, weight in options:
                    text = re.sub(rf"\b{re.escape(wrong)}\b", other.replace("\\", ""), node.value)
                    yield scene.mend("wrong key", weight, file.respell(node, text))


def _is_written(scene: Scene, file: File, node: ast.AST) -> bool:
    """Whether the literal is a key of the very dictionary that lacks it."""
    parent = file.parents[node]
    return isinstance(parent, ast.Dict) and parent not in walk(scene.node) and node in parent.keys


def _renamed(scene: Scene, key: str, known: list[Any]) -> Iterator[tuple[str, float]]:
    for _, statement in scene.earlier():
        for call in (node for node in walk(statement) if called_name(node) == "rename"):
            for mapping in (node for node in walk(call) if isinstance(node, ast.Dict)):
                for old, new in zip(mapping.keys, mapping.values):
                    if getattr(old, "value", None) == key and getattr(new, "value", None) in known:
                        yield ast.literal_eval(new), SURE + 0.06


def _two_keys(scene: Scene, node: Any, other: str, is_left: bool, weight: float) -> Iterator[Mend]:
    keyword = scene.file.parents[node]
    if isinstance(keyword, ast.keyword) and keyword.arg == "on":
        same, new = scene.file.of(node), scene.file.respell(node, other).text
        left, right = (new, same) if is_left else (same, new)
        yield scene.swap(keyword, f"left_on={left}, right_on={right}", "wrong key", weight)
    else:
        yield scene.mend("wrong key", weight, scene.file.respell(node, other))


def _in_index(scene: Scene, holder: Any, table: Any, key: str) -> Iterator[Mend]:
    if not is_instance(table, "pandas.DataFrame", "pandas.Series"):
        return
    atom, node = scene.file.atom(holder), scene.node
    is_lookup = isinstance(node, ast.Subscript) and scene.value(raised.index_of(node)) == key
    if key in table.index.names:
        if is_lookup and table.index.nlevels == 1:
            yield scene.swap(node, f"{atom}.index", "column is the index", LIKELY)
        if called_name(node) not in _TAKES_AWAY:  # that is the same line, run a second time
            yield scene.swap(holder, f"{atom}.reset_index()", "column is the index", FAIR)
    elif is_lookup and key in table.index:
        yield scene.swap(holder, f"{atom}.loc", "row, not column", LIKELY)


def options(scene: Scene) -> Iterator[Mend]:
    """A string that is not one of the choices, which the error or the documentation lists."""
    if not isinstance(scene.node, ast.Call) or scene.is_a(OSError):
        return
    function = scene.value(scene.node.func)
    suspects = blamed(scene)
    for keyword in scene.node.keywords:
        if keyword.arg and isinstance(getattr(keyword.value, "value", None), str):
            if re.search(rf"\b{keyword.arg}\b", scene.message) and isinstance(
                keyword.value, ast.Constant
            ):
                suspects.append((scene.file, keyword.value))
    if not suspects or scene.says("could not convert|invalid literal|unable to parse"):
        return
    *_, innermost = raised.traces(scene.error)
    message = str(scene.error)[:20_000]
    choices = [*_QUOTED.findall(message), *re.findall(r"[\w-]+", message.partition(":")[2])]
    choices += (
        _QUOTED.findall(getattr(function, "__doc__", None) or "")
        if not scene.is_a(KeyError)
        else []
    )
    for held in innermost.tb_frame.f_locals.values() if innermost is not scene.trace else ():
        if isinstance(held, (Mapping, list, tuple, set, frozenset)):
            choices += islice(held, 1000)
    owner = getattr(function, "__self__", UNKNOWN)
    for file, node in dict.fromkeys(suspects):
        if (
            "%" in node.value
            or taken_away(scene, node.value)
            or any(node.value in labels_of(v) for _, v in holders(scene))
        ):
            continue
        is_method = scene.is_a(AttributeError)  # as in `agg("mean")`
        found = near(node.value, [n for n in dir(owner) if n[0] != "_"] if is_method else choices)
        if is_method and node.value.lower() in ("average", "avg"):
            found.append(("mean", SURE))
        # Where the error lists the choices, one that is the word cut short is meant.
        listed = {word for word in _QUOTED.findall(message) if len(word) > 2} - {node.value}
        found += [(word, FAIR) for word in listed if node.value.startswith(word)]
        for other, weight in found:
            yield scene.mend("wrong option", weight - 0.03, file.respell(node, other))


def data_types(scene: Scene) -> Iterator[Mend]:
    """A type under its everyday name."""
    for file, node in blamed(scene) if scene.says("not understood|has no unit|unit-less") else ():
        if name := _DATA_TYPES.get(node.value.lower()):
            yield scene.mend("wrong option", LIKELY, file.respell(node, name))
