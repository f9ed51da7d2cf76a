"""A Series used as a table, and a table's method told the right thing in the wrong way."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from bonsai_probe import raised
from bonsai_probe.mends.conversions import strings_in
from bonsai_probe.mends.scene import FAIR, LIKELY, SURE, Mend, Scene, called_name, has, is_instance

_KIND = "wrong argument"


def one_column(scene: Scene) -> Iterator[Mend]:
    """A Series is asked for its own column, or for a second axis."""
    node = next(iter(scene.operands()))
    if getattr(node, "attr", "") in ("loc", "iloc"):
        node = node.value
    series = scene.value(node)
    if not is_instance(series, "pandas.Series"):
        return
    if isinstance(scene.node, ast.Subscript) and not isinstance(scene.node.ctx, ast.Load):
        return
    is_own = isinstance(scene.node, ast.Subscript) and scene.error.args == (series.name,)
    if is_own or scene.says("Too many indexers|keyword argument 'columns'"):
        if "inplace" not in scene.file.of(scene.node):
            yield scene.swap(node, f"{scene.file.atom(node)}.to_frame()", "conversion", FAIR - 0.02)


def column_as_argument(scene: Scene) -> Iterator[Mend]:
    """`df.mean("age")` for `df["age"].mean()`."""
    call, file = scene.call, scene.file
    if not call or len(call.args) != 1 or not scene.says("No axis named|takes 1 pos|no attribute"):
        return
    owner, name = scene.value(call.func.value), called_name(call)
    table = owner.obj if is_instance(owner, "pandas.DataFrameGroupBy") else owner
    columns = strings_in(scene.value(call.args[0]))
    if not is_instance(table, "pandas.DataFrame") or not columns or set(columns) - set(table):
        return
    given = file.of(call.args[0])
    if name == "dropna":
        yield scene.swap(call.args[0], f"subset={given}", "unnamed argument", SURE)
    elif has(table[columns[0]], name) and not call.keywords:
        yield scene.swap(call, f"{file.atom(call.func.value)}[{given}].{name}()", _KIND, FAIR)


def new_names(scene: Scene) -> Iterator[Mend]:
    """`rename` takes a mapping from old names to new."""
    call, file = scene.node, scene.file
    if called_name(call) != "rename" or not scene.says("'(list|set)' object is not callable"):
        return
    (names,) = (keyword.value for keyword in call.keywords if keyword.arg == "columns")
    old = scene.value(call.func.value).columns
    if isinstance(names, ast.Set) and len(names.elts) == 2 and scene.value(names.elts[0]) in old:
        yield scene.swap(names, "{" + ": ".join(map(file.of, names.elts)) + "}", _KIND, LIKELY)
    elif isinstance(scene.value(names), list) and len(scene.value(names)) == len(old):
        text = f"dict(zip({file.atom(call.func.value)}.columns, {file.of(names)}))"
        yield scene.swap(names, text, _KIND, LIKELY)


def header(scene: Scene) -> Iterator[Mend]:
    """It is a row's number. The error's own advice is the same for True and for False."""
    for keyword in scene.node.keywords if scene.says("bool to header") else ():
        if keyword.arg == "header":
            text = "0" if scene.value(keyword.value) else "None"
            yield scene.swap(keyword.value, text, _KIND, SURE + 0.05)


def query(scene: Scene) -> Iterator[Mend]:
    call, file = scene.node, scene.file
    if called_name(call) != "query":
        return
    node, table = call.args[0], scene.value(call.func.value)
    if is_instance(scene.value(node), "pandas.Series") and not call.keywords:
        yield scene.swap(call, f"{file.atom(call.func.value)}[{file.of(node)}]", _KIND, LIKELY)
        return
    text = re.sub(r"(?<![=!<>])=(?!=)", "==", node.value)
    for column in strings_in(list(table.columns)):
        if not column.isidentifier():
            text = re.sub(rf"(?<![\w`'\"])({re.escape(column)})(?![\w`])", r"`\1`", text)
    for column, word in re.findall(r"(\w+) *[=!]= *([^\W\d]\w*)", text):
        if column in table and word not in table and word in strings_in(table[column]):
            text = re.sub(rf"(= *){word}\b", rf"\1'{word}'", text)
    yield scene.mend(_KIND, LIKELY, file.respell(node, text))


def gaps(scene: Scene) -> Iterator[Mend]:
    """A function of text meets a missing value, which `.str`'s own methods would leave missing."""
    call, file = scene.node, scene.file
    if called_name(call) in ("apply", "map") and scene.says("'float'|NAType"):
        column = scene.value(raised.operands(call)[0])
        if strings_in(column) and column.hasnans and not call.keywords:
            edits = file.rename(call.func, "map"), file.with_keyword(call, 'na_action="ignore"')
            yield scene.mend("missing argument", FAIR - 0.05, *edits)
