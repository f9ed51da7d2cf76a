"""An option that the function has, and that its arguments' values call for."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from bonsai_probe.mends import calls, conversions, keys
from bonsai_probe.mends.scene import (
    FAIR,
    LIKELY,
    SURE,
    UNKNOWN,
    File,
    Mend,
    Scene,
    called_name,
    is_instance,
    resolve,
    walk,
)

_KIND = "missing argument"
_OF_TABLES = ("pandas.DataFrameGroupBy", "pandas.Resampler", "pandas.BaseWindow")
# What the error says, and the keyword that answers it.
_ANSWERS = (
    ("match format|month must be", "dayfirst=True", LIKELY),
    ("all scalar values", "index=[0]", LIKELY),
    ("File exists", "exist_ok=True", LIKELY),
    (r"string '[^\W\d]\w*' to float64 at row 0, column 1", "skiprows=1", LIKELY),
    ("Trailing data", "lines=True", LIKELY),
    ("Bin edges must be unique", 'duplicates="drop"', FAIR),
    (
        "unterminated|nothing to repeat|unbalanced paren|bad escape|Invalid regular expr",
        "regex=False",
        LIKELY,
    ),
    ("regex=False", "regex=True", LIKELY),
    (
        r"type (u?int\d+|float\d+|bool_?|ndarray|Series) is not JSON",
        "default=lambda value: value.tolist()",
        FAIR,
    ),
    ("type (datetime|date|Timestamp|Decimal|UUID|PosixPath) is not JSON", "default=str", FAIR),
)


def missing(scene: Scene) -> Iterator[Mend]:
    call = scene.node
    if isinstance(call, ast.Call):
        known = set(calls.keywords_of(scene.value(call.func)))
        if called_name(call) in ("agg", "aggregate", "transform"):  # which pass it on
            known.add("numeric_only")
        for text, weight in _called_for(scene, call):
            if text.partition("=")[0] in known:
                yield scene.mend(_KIND, weight, scene.file.with_keyword(call, text))


def _called_for(scene: Scene, call: ast.Call) -> Iterator[tuple[str, float]]:
    yield from ((text, weight) for pattern, text, weight in _ANSWERS if scene.says(pattern))
    if scene.says("inhomogeneous shape"):
        yield "dtype=object", scene.as_before
    if scene.says("match format|unconverted data") and len(call.args) + len(call.keywords) == 1:
        yield 'format="mixed"', scene.as_before
    owner = scene.value(call.func.value) if isinstance(call.func, ast.Attribute) else UNKNOWN
    is_table = is_instance(owner, "pandas.DataFrame")
    if is_table or is_instance(owner, *_OF_TABLES):
        if scene.is_a(TypeError, ValueError, NotImplementedError) or scene.says("non-numeric"):
            yield "numeric_only=True", LIKELY
    if is_table and scene.is_a(KeyError, AttributeError):
        named = [node.value for _, node in keys.blamed(scene)]
        named = named or re.findall(r"'(\w+)'", scene.message)[-1:]
        if named and all(name in owner.columns for name in named):
            yield "axis=1", SURE
    if is_table and scene.says("Only valid with DatetimeIndex"):
        for column in owner.select_dtypes(["datetime", "datetimetz"]):
            yield f'on="{column}"', LIKELY
    if called_name(call) == "loadtxt":
        for mark in re.findall(r"string '[^',;|]*([,;|])", scene.message):
            yield f'delimiter="{mark}"', LIKELY
    if scene.says(r"Expected \d+ fields") and isinstance(scene.value(call.args[0]), str):
        with open(scene.value(call.args[0]), errors="replace") as stream:
            lines = stream.read(20_000).split("\n")[:-1]
        for mark in ";\t|":
            if len({line.count(mark) for line in lines}) == 1 and mark in lines[0]:
                yield f"sep={mark!r}".replace("'", '"'), LIKELY
        widths = [line.count(",") for line in lines]
        titles = widths.index(widths[-1])
        if titles and set(widths[titles:]) == {widths[-1]} and max(widths[:titles]) < widths[-1]:
            yield f"skiprows={titles}", FAIR + 0.05


def split_columns(scene: Scene) -> Iterator[Mend]:
    value = getattr(scene.statement, "value", None)
    if scene.says("Columns must be same length") and called_name(value) in ("split", "rsplit"):
        yield scene.mend(_KIND, SURE, scene.file.with_keyword(scene.statement.value, "expand=True"))


def date_format(scene: Scene) -> Iterator[Mend]:
    """A format that is not the data's. Where both orders of day and month fit, neither is offered."""
    formats = [(f, n) for f, n in keys.blamed(scene) if "%" in n.value]
    if not formats or not scene.says("match format|unconverted data"):
        return
    guess = resolve(["pandas", "tseries", "api", "guess_datetime_format"])
    for node in scene.node.args[:1]:
        first = conversions.strings_in(scene.value(node))[0]
        found = {
            guess(first, dayfirst=is_first and not first[:4].isdigit())
            for is_first in (False, True)
        }
        for file, literal in formats[:1]:
            for text in sorted(found - {None}):
                yield scene.mend("date format", LIKELY + 0.02, file.respell(literal, text))


def reading(scene: Scene) -> Iterator[Mend]:
    """A file in another encoding, or opened as text where bytes are wanted, or the reverse."""
    is_binary = "pickle" in str(
        getattr(scene.value(getattr(scene.node, "func", scene.node)), "__module__", "")
    )
    if scene.is_a(UnicodeDecodeError) and isinstance(scene.node, ast.Call):
        if "encoding" in calls.keywords_of(scene.value(scene.node.func)):
            edit = scene.file.with_keyword(scene.node, _encoding(scene.error))
            yield scene.mend("encoding", LIKELY, edit)
    for file, call in _openings(scene):
        mode: Any = call.args[1] if len(call.args) > 1 else None
        letters = getattr(mode, "value", "r")
        if "b" in letters and scene.says("not .?str|not bytes|text mode|bytes-like"):
            yield scene.mend("file mode", LIKELY, file.respell(mode, letters.replace("b", "")))
        elif "b" not in letters and (is_binary or scene.says("must be str, not bytes")):
            edit = (
                file.respell(mode, letters + "b") if mode else file.with_keyword(call, 'mode="rb"')
            )
            yield scene.mend("file mode", LIKELY + 0.05, edit)
        elif scene.is_a(UnicodeDecodeError):
            yield scene.mend("encoding", FAIR, file.with_keyword(call, _encoding(scene.error)))


def _openings(scene: Scene) -> list[tuple[File, Any]]:
    """The nearest `open` at or before the failure, if the failure may be about a file."""
    if not scene.is_a(UnicodeDecodeError) and not scene.says("bytes"):
        return []
    for file, statement in [(scene.file, scene.statement), *scene.earlier()]:
        for head in getattr(statement, "items", None) or [statement]:
            for node in walk(head):
                if called_name(node) == "open":
                    return [(file, node)]
    return []


def _encoding(error: Any) -> str:
    data = bytes(error.object)
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return 'encoding="utf-16"'
    if error.encoding != "utf-8":
        return 'encoding="utf-8"'
    # These bytes are control codes in Latin-1, and quotes and dashes on Windows.
    return 'encoding="cp1252"' if re.search(b"[\x80\x85\x91-\x97]", data) else 'encoding="latin-1"'
