"""Conversions that an operand's value suggests. None loses or invents data."""

from __future__ import annotations

import ast
import datetime
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from bonsai_probe import raised, values
from bonsai_probe.mends.scene import (
    FAIR,
    GUESS,
    LIKELY,
    SURE,
    UNKNOWN,
    Mend,
    Scene,
    called_name,
    has,
    is_array,
    is_instance,
    loaded,
)

_NUMBER = r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*"
# Commas count as thousands only in threes, so that `1,5` is not read as 15.
_DRESSED = r"\s*-?[$€£]?\s*-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?\s*[%$€£]?\s*"
_GAP = r"\s*(?:[-?.]*|[Nn]/?[Aa]|[Nn]one|null|missing|unknown)\s*"  # where a number is not known
_DATE = r"\s*(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d? \w{3,9} \d{4}|\w{3,9} \d\d?, \d{4}).*"
_VIEWS = (
    "dict_keys",
    "dict_values",
    "dict_items",
    "map",
    "filter",
    "zip",
    "range",
    "generator",
    "dict_keyiterator",
    "networkx.NodeView",
    "networkx.OutEdgeView",
    "networkx.EdgeView",
)
_PANDAS_TIMES = ("pandas.Series", "pandas.Index", "pandas.Timestamp")
_KIND = "conversion"
# These would change only the converted copy, or read labels that the conversion made up.
_NOT_ON_A_COPY = re.findall(
    r"\w+", "sort resize fill append add replace columns index loc drop name keys items"
)


def strings_in(value: Any) -> list[str]:
    """The different values of a column of text, or nothing if it holds anything else."""
    if isinstance(value, str):
        return [value]
    if is_instance(value, "pandas.Series", "pandas.Index") and value.dtype.kind in "OUT":
        found = value.dropna().unique().tolist()
    elif is_instance(value, "numpy.ndarray") and value.dtype.kind in "OU":
        found = value.ravel().tolist()
    else:
        found = list(value) if isinstance(value, (list, tuple)) else []
    return found if all(isinstance(item, str) for item in found) else []


def _all(pattern: str, strings: list[str]) -> bool:
    return bool(strings) and all(map(re.compile(pattern).fullmatch, strings))


def _is_number(value: Any) -> bool:
    kind = getattr(getattr(value, "dtype", None), "kind", "")
    return isinstance(value, (int, float)) or kind in tuple("iuf")


def operands(scene: Scene) -> Iterator[Mend]:
    if scene.is_a(NameError, ImportError, OSError, KeyError, AssertionError):
        return
    nodes = scene.operands()[1:] if isinstance(scene.node, ast.AugAssign) else scene.operands()
    if isinstance(scene.node, ast.Attribute):
        if isinstance(scene.node.ctx, ast.Load):
            yield from _for_attribute(scene, nodes[0])
            return
        nodes = [scene.statement.value]
    if scene.says("changed size during iteration"):
        yield scene.swap(scene.node, f"list({scene.file.of(scene.node)})", _KIND, LIKELY)
    nodes += [part for node in nodes if isinstance(node, ast.Dict) for part in node.values]
    for node in (node for node in nodes if scene.value(node) is not UNKNOWN):
        of_its_type = _of_array if is_array(scene.value(node)) else _of_plain_value
        for convert in (_to_text if _joins_words(scene, node) else _from_text, of_its_type):
            for text, weight in convert(scene, node, scene.value(node)):
                yield scene.swap(node, text, _KIND, weight)
    # Both sides of a subtraction may be text.
    if isinstance(scene.node, (ast.BinOp, ast.Compare)) and len(nodes) == 2:
        both = [next(_from_text(scene, node, scene.value(node)), None) for node in nodes]
        if both[0] and both[1]:
            edits = [scene.file.replace(node, new[0]) for node, new in zip(nodes, both) if new]
            yield scene.mend(_KIND, FAIR - 0.02, *edits)


def _joins_words(scene: Scene, node: Any) -> bool:
    """Whether the operand is written, or is part of a sum with text that is no number or date."""
    if called_name(scene.node) == "write":
        return node in scene.node.args
    if not isinstance(getattr(scene.node, "op", None), ast.Add):
        return False
    for operand in scene.operands():
        value = scene.value(operand)
        strings = [] if isinstance(value, (list, tuple)) else strings_in(value)
        # Nobody writes a number as "-01".
        number = r"[1-9][\d.]*" if isinstance(operand, ast.Constant) else _DRESSED
        if strings and not _all(number, strings) and not _all(_DATE, strings):
            return True
    return False


def _to_text(scene: Scene, node: Any, value: Any) -> Iterator[tuple[str, float]]:
    if value is None or strings_in(value) or callable(value) or isinstance(value, bytes):
        return
    if is_array(value):
        yield f"{scene.file.atom(node)}.astype(str)", LIKELY
    else:
        yield f"str({scene.file.of(node)})", LIKELY


def _from_text(scene: Scene, node: Any, value: Any) -> Iterator[tuple[str, float]]:
    """Numbers and dates that are held as text."""
    strings, called = strings_in(value), called_name(scene.node)
    is_parsing = called in ("astype", "to_numeric", "int", "float")
    if _all(_DRESSED, strings) or _all(_NUMBER, strings):
        yield from _as_numbers(scene, node, value, is_parsing)
    elif _all(r"\s*-?\d+(,\d\d?)?\s*", strings) and is_parsing:
        accessor = "" if isinstance(value, str) else ".str"
        yield f'{scene.file.atom(node)}{accessor}.replace(",", ".")', FAIR
    elif _all(f"{_NUMBER}|{_GAP}", strings) and has(value, "isna") and scene.library("numpy"):
        gaps = [string for string in strings if re.fullmatch(_GAP, string)]
        marks = repr(gaps[0] if len(gaps) == 1 else gaps).replace("'", '"')
        text = f"{scene.file.atom(node)}.replace({marks}, {scene.spell('numpy.nan')})"
        if len(gaps) < len(strings):
            yield text if is_parsing else f"{scene.spell('pandas.to_numeric')}({text})", FAIR
    elif _all(_DATE, strings) and scene.library("pandas") and not is_parsing:
        if called not in ("to_datetime", "strptime"):
            yield f"{scene.spell('pandas.to_datetime')}({scene.file.of(node)})", LIKELY - 0.05


def _as_numbers(
    scene: Scene, node: Any, value: Any, is_parsing: bool
) -> Iterator[tuple[str, float]]:
    strings, text, atom = strings_in(value), scene.file.of(node), scene.file.atom(node)
    is_series = is_instance(value, "pandas.Series", "pandas.Index")
    marks = [mark for mark in "$€£%," if any(mark in string for string in strings)]
    kind = "float" if any(re.search("[.eE]", string) for string in strings) else "int"
    weight = FAIR if "%" in marks else LIKELY
    if marks and not (is_series or isinstance(value, str)):
        return
    if marks:
        accessor = ".str" if is_series else ""
        text = atom + "".join(f'{accessor}.replace("{mark}", "")' for mark in marks)
    if is_parsing and marks:
        yield text, weight
    elif is_parsing:
        if all(float(string).is_integer() for string in strings):  # as in `int("2.0")`
            yield f"{atom}.astype(float)" if is_array(value) else f"float({text})", FAIR
    elif isinstance(node, ast.Constant) and not marks:
        yield repr(float(value) if kind == "float" else int(value)), weight
    elif isinstance(value, str):
        yield f"{kind}({text})", weight
    elif is_series:
        yield f"{scene.spell('pandas.to_numeric')}({text})", weight
    elif is_array(value):
        yield f"{atom}.astype({kind})", weight
    else:
        yield f"[{kind}(item) for item in {text}]", FAIR


def _of_plain_value(scene: Scene, node: Any, value: Any) -> Iterator[tuple[str, float]]:
    text, atom, failing = scene.file.of(node), scene.file.atom(node), scene.node
    others = [scene.value(other) for other in scene.operands() if other is not node]
    is_arithmetic = isinstance(failing, (ast.BinOp, ast.Compare, ast.AugAssign, ast.UnaryOp))
    is_indexed = isinstance(failing, ast.Subscript) and node is failing.value
    if isinstance(value, str):
        if scene.says("bytes|encoded"):
            yield f"{atom}.encode()", FAIR - 0.02
        if scene.says(
            "list-?like|list of|lists are accepted|sequence of|iterable over|a collection"
        ):
            yield f"[{text}]", LIKELY
        if scene.says("color") and re.fullmatch("[bgrcmykw]{2,}", value):
            yield f"list({text})", LIKELY
        if isinstance(node, ast.Constant) and value in ("True", "False", "None"):
            yield value, LIKELY
    elif isinstance(value, bytes) and scene.is_a(TypeError):
        yield f"{atom}.decode()", FAIR
    elif values.type_name(type(value)) in _VIEWS or (isinstance(value, set) and not is_indexed):
        if isinstance(node, ast.GeneratorExp):
            yield f"[{text[1:-1]}]", LIKELY
        elif not (is_indexed and isinstance(getattr(failing, "ctx", None), ast.Store)):
            yield f"list({text})", LIKELY
    elif isinstance(value, list):
        # A list plus something may as well be meant to grow.
        is_sum = isinstance(getattr(failing, "op", None), ast.Add)
        is_elementwise = (
            is_arithmetic and not is_sum and not any(isinstance(o, str) for o in others)
        )
        if scene.says(r"(Series|ndarray).* (got|not) .?list"):
            yield f"{scene.spell('numpy.array')}({text})", LIKELY
        elif all(map(_is_number, value)) and (
            is_elementwise or (is_indexed and is_array(others[0]))
        ):
            yield f"{scene.spell('numpy.array')}({text})", FAIR + 0.05
    elif _is_method(value) and node is not getattr(failing, "func", None) and not is_indexed:
        if is_arithmetic or scene.says("method|function"):
            yield f"{atom}()", LIKELY
    elif type(value) is datetime.date and any(is_instance(o, *_PANDAS_TIMES) for o in others):
        yield f"{scene.spell('pandas.Timestamp')}({text})", LIKELY
    elif scene.says("sparse|dense") and has(value, "toarray"):
        yield f"{atom}.toarray()", LIKELY
    elif isinstance(value, float) and value != value and scene.says("StrDType.* promoted"):
        yield "None", FAIR  # NaN cannot stand among NumPy's strings
    elif isinstance(value, datetime.datetime) and datetime.date in map(type, others):
        yield f"{atom}.date()", FAIR
    if not isinstance(value, str):
        yield from _of_any(scene, node, value)


def _of_array(scene: Scene, node: Any, value: Any) -> Iterator[tuple[str, float]]:
    atom = scene.file.atom(node)
    kind = getattr(getattr(value, "dtype", None), "kind", "")
    if scene.says("DatetimeIndex") and _all(_DATE, strings_in(getattr(value, "index", None))):
        yield f"{atom}.set_axis({scene.spell('pandas.to_datetime')}({atom}.index))", LIKELY
    if scene.says("1-?d|one-dimensional") and value.shape[1:] == (1,):
        yield f"{atom}.ravel()" if kind else f'{atom}.squeeze("columns")', LIKELY if kind else FAIR
    if scene.says("'x0' must only have one dimension") and kind:
        yield f"{atom}.ravel()", LIKELY
    if scene.says("unsupported format string") and called_name(scene.node) == "format":
        yield f"str({scene.file.of(node)})", LIKELY
    if scene.says("np.matrix is not supported") and is_instance(value, "numpy.matrix"):
        yield f"{scene.spell('numpy.asarray')}({scene.file.of(node)})", LIKELY
    if scene.says("all input features have string names") and has(value, "columns"):
        yield f"{atom}.rename(columns=str)", LIKELY
    if kind == "b" and scene.says("numeric|boolean (subtract|negative)"):
        yield f"{atom}.astype(int)", LIKELY
    if kind == "O" and scene.says("dtype.{1,4}(O|object)|input types|loop of ufunc"):
        if not strings_in(value):
            yield f"{atom}.astype(float)", FAIR
    if has(value, "cat") or (has(value, "str") and not _all(_DRESSED, strings_in(value))):
        if scene.says("'c' argument must be") and scene.file.parents[node].arg == "c":
            yield f'{atom}.astype("category").cat.codes', FAIR
        elif scene.says("no numeric data") and re.search("bar|pie", scene.file.of(scene.node)):
            yield f"{atom}.value_counts()", FAIR
    if kind == "m" and scene.says("Invalid comparison") and has(value, "dt"):
        if (value.dropna().dt.seconds == 0).all():  # so that a number can only count days
            yield f"{atom}.dt.days", FAIR
    if scene.says("iLocation based boolean|Multi-dimensional indexing"):
        yield f"{atom}.to_numpy()", LIKELY
    if kind == "f" and scene.says("indices") and (value == value.round()).all():
        yield f"{atom}.astype(int)", LIKELY
    yield from _of_any(scene, node, value)


def _of_any(scene: Scene, node: Any, value: Any) -> Iterator[tuple[str, float]]:
    text, called = scene.file.of(node), called_name(scene.node)
    if scene.says("set as an indexer|dict as an indexer|cannot be a set|type is unordered"):
        if isinstance(value, (set, dict)) and called != "DataFrame":
            yield f"list({text})", LIKELY - 0.01
    if isinstance(value, (list, set)) and scene.says("a tuple of"):
        yield f"tuple({text})", LIKELY
    if scene.says(r"(must be|expected|requires) (a )?str") and scene.says(type(value).__name__):
        # A float here is most often a missing value, which "nan" would hide.
        if is_instance(value, "int", "numpy.integer", "pathlib.PurePath") and called != "join":
            yield f"str({text})", FAIR
    if called == "set" and scene.says("unhashable type: '(list|numpy.ndarray)"):
        if node in scene.node.args and len(set(map(len, value))) == 1:
            if all(isinstance(item, (int, float)) for item in value[0]):  # words may be pooled
                yield f"map(tuple, {text})", FAIR - 0.04
    if called == "join" and scene.says("expected str"):
        if not any(item is None or item != item for item in value):
            yield f"map(str, {text})", LIKELY
    if called == "range" and node in scene.node.args and has(value, "__len__"):
        yield f"len({text})", LIKELY
    if scene.says("not JSON serializable") and has(value, "tolist"):
        yield f"{scene.file.atom(node)}.tolist()", LIKELY


def _is_method(value: Any) -> bool:
    return callable(value) and has(value, "__self__") and not isinstance(value.__self__, ModuleType)


def _for_attribute(scene: Scene, node: Any) -> Iterator[Mend]:
    """The value is not of the type that has this attribute, but holds the same data."""
    value, name = scene.value(node), scene.node.attr
    text, atom = scene.file.of(node), scene.file.atom(node)
    is_series = is_instance(value, "pandas.Series", "pandas.Index")
    is_table = is_instance(value, "pandas.DataFrame")

    def wrapped(function: str, weight: float, suffix: str = "", kind: str = _KIND) -> Mend:
        return scene.swap(node, f"{scene.spell(function)}({text}){suffix}", kind, weight)

    if _all(_DATE, strings_in(value)) and scene.library("pandas"):
        yield wrapped("pandas.to_datetime", SURE, kind="text as dates" if name == "dt" else _KIND)
        yield wrapped("pandas.to_datetime", LIKELY, ".dt")
    elif is_series and name == "dt" and value.dtype.kind == "O":
        yield wrapped("pandas.to_datetime", LIKELY)
    if is_series and name == "str" and value.dtype.kind in "iuM":
        yield scene.swap(node, f"{atom}.astype(str)", _KIND, LIKELY)
    if is_series and name == "cat":
        yield scene.swap(node, f'{atom}.astype("category")', _KIND, LIKELY)
    if is_table and value.shape[1] == 1:
        columns = raised.index_of(node) if isinstance(node, ast.Subscript) else None
        if isinstance(columns, ast.List):
            yield scene.swap(columns, scene.file.of(columns.elts[0]), _KIND, SURE)
        yield scene.swap(node, f'{atom}.squeeze("columns")', _KIND, FAIR + 0.05)
    if (is_series or is_table) and name in ("tolist", "flatten", "ravel", "reshape"):
        yield scene.swap(node, f"{atom}.to_numpy()", _KIND, FAIR)
    if values.type_name(type(value)) in _VIEWS and name in ("index", "count"):
        yield wrapped("list", LIKELY)
    if name in _NOT_ON_A_COPY:
        return
    is_rows = isinstance(value, list) and value and isinstance(value[0], (dict, list, tuple))
    is_columns = isinstance(value, dict) and all(has(v, "__len__") for v in value.values())
    if (is_rows or is_columns) and (name.startswith("to_") or name in ("head", "groupby")):
        yield wrapped("pandas.DataFrame", FAIR - 0.02)
    if isinstance(value, (list, tuple, range)) and has(
        getattr(scene.library("numpy"), "ndarray", None), name
    ):
        if not any(is_instance(item, "pandas.DataFrame") for item in value[:1]):
            yield wrapped("numpy.array", FAIR + 0.05)
    elif is_instance(value, "numpy.ndarray", "list") and scene.library("pandas"):
        weight = FAIR if is_array(value) or name in ("value_counts", "unique") else GUESS
        yield wrapped(
            "pandas.DataFrame" if getattr(value, "ndim", 1) == 2 else "pandas.Series", weight
        )


def wider_column(scene: Scene) -> Iterator[Mend]:
    """pandas once widened a column's type to take what was put in it."""
    node, file = scene.node, scene.file
    if not isinstance(node, ast.Subscript) or not scene.says("Invalid value .* for dtype"):
        return
    is_indexer = getattr(node.value, "attr", "") in ("loc", "iloc", "at", "iat")
    table = raised.operands(node.value)[0] if is_indexer else node.value
    target, last = file.of(table), getattr(raised.index_of(node), "elts", [node])[-1]
    if scene.value(table).ndim == 2 and isinstance(scene.value(last), str):
        target += f"[{file.of(last)}]"
    new = scene.value(scene.statement.value)
    kind = "float" if _is_number(new) and scene.says("dtype '(u?int|bool)") else "object"
    if isinstance(new, int) and scene.says("dtype 'bool"):
        kind = "int"
    yield scene.mend(
        _KIND, FAIR, file.before(scene.statement, f"{target} = {target}.astype({kind})")
    )


def new_category(scene: Scene) -> Iterator[Mend]:
    call = scene.node
    if called_name(call) == "fillna" and scene.says("new category") and call.args:
        column, new = scene.file.atom(call.func.value), scene.file.of(call.args[0])
        yield scene.swap(call.func.value, f"{column}.cat.add_categories({new})", _KIND, LIKELY)


def renamed_label(scene: Scene) -> Iterator[Mend]:
    """An index cannot be changed, only replaced."""
    node, file = scene.node, scene.file
    if scene.says("Index does not support mutable") and node.value.attr in ("columns", "index"):
        table, pair = (
            file.of(node.value.value),
            f"{file.of(node)}: {file.of(scene.statement.value)}",
        )
        if scene.value(node.value).is_unique:
            text = f"{table} = {table}.rename({node.value.attr}={{{pair}}})"
            yield scene.swap(scene.statement, text, _KIND, SURE)


def merge_keys(scene: Scene) -> Iterator[Mend]:
    """Two tables whose keys are numbers in one and text in the other."""
    if called_name(scene.node) != "merge" or not scene.is_a(ValueError):
        return
    tables = [
        node for node in scene.operands() if is_instance(scene.value(node), "pandas.DataFrame")
    ]
    given = {keyword.arg: scene.value(keyword.value) for keyword in scene.node.keywords}
    left, right = map(scene.value, tables)
    shared = given.get("on", [column for column in left.columns if column in right.columns])
    names = [given.get(side, shared) for side in ("left_on", "right_on")]
    for pair in zip(*([name] if isinstance(name, str) else name for name in names)):
        for side in (0, 1):
            column, other = (left, right)[side][pair[side]], (left, right)[1 - side][pair[1 - side]]
            strings = strings_in(column)
            if _all(_NUMBER if _is_number(other) else _DATE, strings) and not strings_in(other):
                text = (
                    f'{scene.file.atom(tables[side])}.astype({{"{pair[side]}": "{other.dtype}"}})'
                )
                yield scene.swap(tables[side], text, _KIND, LIKELY)


def times(scene: Scene) -> Iterator[Mend]:
    """A time with a zone and one without, and a number added to a time."""
    sides = scene.operands()
    if len(sides) != 2 or not scene.is_a(TypeError):
        return
    for node, other in (sides, sides[::-1]):
        value, atom = scene.value(node), scene.file.atom(other)
        accessor = ".dt" if is_instance(scene.value(other), "pandas.Series") else ""
        times = scene.value(other).dt if accessor and has(scene.value(other), "dt") else None
        times = scene.value(other) if times is None else times
        zone = getattr(times, "tz", None)
        if zone and isinstance(value, datetime.datetime) and value.tzinfo is None:
            stamp = f"{scene.spell('pandas.Timestamp')}({scene.file.of(node)})"
            stamp = scene.file.atom(node) if has(value, "tz_localize") else stamp
            yield scene.swap(node, f'{stamp}.tz_localize("{zone}")', _KIND, FAIR)
        if type(value) is int and isinstance(scene.node, ast.BinOp) and has(times, "day"):
            if not isinstance(scene.node.op, (ast.Add, ast.Sub)):
                return
            if not accessor and getattr(times, "freq", None) is not None:
                yield scene.swap(node, f"{scene.file.atom(node)} * {atom}.freq", _KIND, LIKELY)
            elif type(times) is datetime.date or _are_dates(scene.value(other), times):
                span = "datetime.timedelta" if type(times) is datetime.date else "pandas.Timedelta"
                text = f"{scene.spell(span)}(days={scene.file.of(node)})"
                yield scene.swap(node, text, _KIND, FAIR)


def _are_dates(value: Any, times: Any) -> bool:
    """With no time of day, so that a number can only count days."""
    is_midnight = (times.normalize() == value) | loaded("pandas").isna(value)
    return bool(is_midnight.all() if is_array(is_midnight) else is_midnight)
