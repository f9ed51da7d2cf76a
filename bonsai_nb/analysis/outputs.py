"""Compares what a cell shows with what it once showed, by value and not by how values print.

Only the text of the old output is left, so both are read back: as a Python literal, as a table,
or else as a row of words and numbers.
"""

import ast
import math
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from html.parser import HTMLParser
from typing import NamedTuple, TypeVar

from bonsai_nb.core.edits import parse_python
from bonsai_nb.core.ipynb import Output

Item = TypeVar("Item")

_GAP = "..."  # where a long value was cut for display
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
_FOOTER = re.compile(
    r"^(?:(?:(?:Freq|Name|Length): .*, )?dtype: \S.*|(?:Freq|Name): .*, Length: \d+$|Categories \(.*)\n?",
    re.M,
)
_CUT = re.compile(r"(?<![\w.])\.{2,}")  # and not the end of "fitting..."
_TOKEN = re.compile(
    rf"{_CUT.pattern}|[^\W\d]\w*|{_NUMBER.pattern}|[^\w\s,:;'\"()\[\]{{}}|=.-]", re.I
)
# How things print, and not what they are.
_MANNER = re.compile(
    r"""
      \x1b\[[\d;]*m | (?:\ at\ )?\b0x[0-9a-fA-F]{6,}L?       # colours, addresses
    | ^(?:CPU\ times|Wall\ time|memory\ usage):.* | ^.*\ per\ loop\b.*
    | ^\[\d+\ rows\ x\ \d+\ columns\]$
    | (?<=,\ )name=u?'[^']*'(?=[,)])
    | (?<=time64)\[\w+\] | (?<=delta64)\[\w+\] | (?<=<[Mm]8)\[\w+\]
    | \b(?:np|numpy)\.\w+(?=\() | \b(?:\w*Index|array)(?=\(\[) | \bnp\.(?=True|False)
    | \bu(?=['"]) | (?<=\d)L\b | (?<=<)(?:type|class)\b       # Python 2
    | (?<=\w\.)(?:[a-z_]\w*\.)+(?=[A-Z])                      # where a package keeps a class
    """,
    re.MULTILINE | re.VERBOSE,
)
# These are a manner only in the repr of an array, an index or a time. Anywhere else they are results.
_ARRAY = re.compile(r"\b(?:\w*Index|\w*[aA]rray|matrix|tensor|Timestamp|Period)\(")
_ARRAY_OPTION = re.compile(r"(?<=,)\s+(?:dtype|freq|offset|length)=(?:'[^']*'|[\w.]+)(?=[,)])")
_SPELLINGS = {"True": "1", "False": "0", "True_": "1", "False_": "0"}
_SPELLINGS |= {"object": "str", "int32": "int64", "unicode": "str", "long": "int"}
_SPELLINGS |= dict.fromkeys(("NaN", "NaT", "None", "NA"), "nan")
_CONTAINERS = ("array", "matrix", "list", "tuple", "dict_items", "dict_keys", "dict_values")


class Mismatch(NamedTuple):
    """The first values that differ. One is empty if that output has less."""

    was: str
    now: str


def has_values(outputs: Sequence[Output]) -> bool:
    """Whether they could bear anything out, which pictures and `<Axes>` cannot."""
    return bool(_tokens(_printed(outputs))) or any(
        not _parameters(value.text) for value in _values(outputs)
    )


def difference(saved: Sequence[Output], now: Sequence[Output]) -> Mismatch | None:
    """What is shown now and was not shown then is no difference: there is nothing to compare."""
    if _tokens(_printed(saved)) and (found := _text_difference(_printed(saved), _printed(now))):
        return found
    old, new = _values(saved), _values(now)
    if len(old) != len(new):
        return _text_difference(_joined(old), _joined(new)) if old else None
    return next(filter(None, map(_value_difference, old, new)), None)


def steady_difference(
    saved: Sequence[Output], first: Sequence[Output], second: Sequence[Output]
) -> Mismatch | None:
    """Where two runs differ in part, as in a timing: a changed value among those they agree on."""
    texts = [f"{_printed(each)}\n{_joined(_values(each))}" for each in (saved, first, second)]
    old, one, other = map(_tokens, texts)
    if not len(old) == len(one) == len(other):
        return None
    changed = [
        (was, now, _is_same_token(now, again))
        for was, now, again in zip(old, one, other, strict=True)
        if not _is_same_token(was, now) or not _is_same_token(now, again)
    ]
    steady = [Mismatch(was, now) for was, now, is_steady in changed if is_steady]
    # Among many random values, a few agree by chance.
    is_chance = len(changed) > 6 and 2 * len(steady) < len(changed)
    return steady[0] if steady and not is_chance else None


def _printed(outputs: Sequence[Output]) -> str:
    text = "".join(output.text for output in outputs if output.kind == "stdout")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def _values(outputs: Sequence[Output]) -> list[Output]:
    shown = (output for output in outputs if output.kind == "value")
    return [output for output in shown if "<table" in output.html or not _is_opaque(output.text)]


def _is_opaque(text: str) -> bool:
    """Objects that print as `<Axes ...>`, alone or in a container."""
    if text.startswith("<class 'pandas.") and "\n" in text:  # old pandas' summary of a long value
        return True
    rest, count = re.subn(r"<[A-Za-z_](?:[^<>]|<[^<>]*>)*>", "", text)
    return not text.strip() or (count > 0 and not _tokens(rest))


def _joined(values: Sequence[Output]) -> str:
    return "\n".join(value.text for value in values)


def _value_difference(old: Output, new: Output) -> Mismatch | None:
    found = _text_difference(old.text, new.text)
    tables = [_Table(value.html) for value in (old, new) if found and "<table" in value.html]
    return _table_difference(*tables) if len(tables) == 2 else found


def _text_difference(old: str, new: str) -> Mismatch | None:
    if old == new:
        return None
    if (before := _parameters(old)) and (after := _parameters(new)) and before[0] == after[0]:
        shared = (name for name in before[1] if name in after[1])
        return next(
            filter(None, (_text_difference(before[1][n], after[1][n]) for n in shared)), None
        )
    try:
        return _literal_difference(_literal(old), _literal(new))
    except (ValueError, TypeError, RecursionError):
        pass
    tokens = [_tokens(old), _tokens(new)]
    if not (_FOOTER.search(old) or re.search(r"\d rows x \d|\blength=\d", old + new)):
        tokens = [
            [token for token in each if token != _GAP] for each in tokens
        ]  # only pandas' cut has moved
    found = _first_difference(tokens[0], tokens[1], _token_difference, _GAP)
    lines = [text.strip().split("\n") for text in (old, new)]
    if found and len(lines[0]) == len(lines[1]) > 1:  # a printed dict may be in another order
        return found if any(map(_text_difference, *lines)) else None
    return found


# As words and numbers


def _tokens(text: str) -> list[str]:
    rows, footers = _FOOTER.subn("", text)
    lines = rows.split("\n")
    # Above a Series' right-aligned rows may stand the name of its index.
    if footers and len(lines) > 1 and len(lines[0].rstrip()) < len(lines[1]):
        rows = "\n".join(lines[1:])
    tokens: list[str] = []
    rows = _ARRAY_OPTION.sub("", rows) if _ARRAY.search(rows) else rows
    for token in _TOKEN.findall(_MANNER.sub("", rows).replace("<NA>", "NA")):
        if not token.startswith(".."):
            tokens.append(token)
        elif tokens[-1:] != [_GAP]:
            tokens.append(_GAP)
    return tokens


def _is_same_token(old: str, new: str) -> bool:
    old, new = _SPELLINGS.get(old, old), _SPELLINGS.get(new, new)
    if old == new or not (_NUMBER.fullmatch(old) and _NUMBER.fullmatch(new)):
        return old == new
    if old.lstrip("+-").isdigit() and new.lstrip("+-").isdigit():
        return Decimal(old) == Decimal(new)
    # A number with many decimals was rounded to print. 0.9 and 2 were not, as far as we know.
    steps = [
        10.0 ** min(300, int(found[2] or 0) - len(found[1]))
        for text in (old, new)
        if (found := re.search(r"\.(\d{4,})(?:e([-+]?\d{1,4}))?$", text, re.IGNORECASE))
    ]
    rounding = 0.51 * max(steps, default=0)
    return math.isclose(float(old), float(new), rel_tol=1e-9, abs_tol=max(rounding, 1e-14))


def _token_difference(old: str, new: str) -> Mismatch | None:
    return None if _is_same_token(old, new) else Mismatch(old[:60], new[:60])


def _first_difference(
    old: Sequence[Item],
    new: Sequence[Item],
    compare: Callable[[Item, Item], Mismatch | None],
    gap: Item,
) -> Mismatch | None:
    """Where either was cut for display, compares as much of the two ends as both show."""
    pairs = list(zip(old, new, strict=False))
    if gap in old or gap in new:
        head = min(items.index(gap) for items in (old, new) if gap in items)
        tail = min(list(reversed(items)).index(gap) for items in (old, new) if gap in items)
        is_cut_once = old.count(gap) <= 1 and new.count(gap) <= 1
        if is_cut_once and head and tail and min(len(old), len(new)) >= head + tail:
            ends = [
                *pairs[:head],
                *zip(old[len(old) - tail :], new[len(new) - tail :], strict=True),
            ]
            return next(filter(None, (compare(*pair) for pair in ends)), None)
    if found := next(filter(None, (compare(*pair) for pair in pairs)), None):
        return found
    if len(old) == len(new):
        return None
    return Mismatch(*(_brief(items[len(pairs) :]) for items in (old, new)))


def _brief(items: Sequence[object]) -> str:
    first = items[0] if items else ""
    return (" ".join(first) if isinstance(first, list) else str(first))[:60]


# As Python values


class _Number(str):
    """A number as it was printed, since its digits say how it was rounded."""


def _expression(text: str) -> ast.expr | None:
    module = parse_python(text.strip()) if len(text) < 20_000 else None
    is_one = module and len(module.body) == 1
    return getattr(module.body[0], "value", None) if module and is_one else None


def _parameters(text: str) -> tuple[str, dict[str, str]] | None:
    """An estimator prints the parameters that its release chooses to: all, or those that were set."""
    call = _expression(text)
    if not isinstance(call, ast.Call) or call.args or not isinstance(call.func, ast.Name):
        return None
    return call.func.id, {str(each.arg): ast.unparse(each.value) for each in call.keywords}


def _literal(text: str) -> object:
    def read(node: ast.expr | None) -> object:
        match node:
            case ast.Constant(value=int() | float()) | ast.UnaryOp(operand=ast.Constant()):
                return _Number(ast.unparse(node))
            case ast.Constant():
                return node.value
            case ast.List() | ast.Tuple():
                return [read(item) for item in node.elts]
            case ast.Set():
                return dict.fromkeys(str(read(item)) for item in node.elts)
            case ast.Dict():
                return {str(read(k)): read(v) for k, v in zip(node.keys, node.values, strict=True)}
            case ast.Call(func=ast.Name(id=name), args=[inside]) if name in _CONTAINERS:
                return read(inside)
            case ast.Call(func=ast.Attribute(value=ast.Name(id="np")), args=[inside]):
                return read(inside)
        raise ValueError

    if _GAP in text:
        raise ValueError
    return read(_expression(re.sub(r"(?<=\d)L(?=[,)\]}:]|$)", "", text)))


def _literal_difference(old: object, new: object) -> Mismatch | None:
    if isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            return Mismatch(f"{len(old)} items", f"{len(new)} items")
        return next(filter(None, map(_literal_difference, old, new)), None)
    if isinstance(old, dict) and isinstance(new, dict):
        if old.keys() != new.keys():
            return Mismatch(
                *(_brief(sorted(a.keys() - b.keys())) for a, b in [(old, new), (new, old)])
            )
        return next(filter(None, (_literal_difference(old[key], new[key]) for key in old)), None)
    if isinstance(old, _Number) and isinstance(new, _Number):
        return _token_difference(old, new)
    if type(old) is type(new) and old == new:
        return None
    return Mismatch(*(str(v) if isinstance(v, _Number) else repr(v)[:60] for v in (old, new)))


# As tables


class _Table(HTMLParser):
    """The column names, and each row's last label and its values."""

    def __init__(self, html: str):
        super().__init__()
        self._rows: list[list[list[str]]] = [[]]  # each cell's tag and text
        self._is_in_cell = False
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag == "tr":
            self._rows.append([])
        elif tag in ("th", "td"):
            self._rows[-1].append([tag, ""])
            self._is_in_cell = True

    def handle_endtag(self, tag: str) -> None:
        self._is_in_cell = self._is_in_cell and tag not in ("th", "td")

    def handle_data(self, data: str) -> None:
        if self._is_in_cell:
            self._rows[-1][-1][1] += data.strip()

    def columns(self) -> list[str]:
        width = max((sum(tag == "td" for tag, _ in row) for row in self._rows), default=0)
        first = next(filter(None, self._rows), [])
        return [text for tag, text in first[-width:] if tag == "th"]

    def rows(self) -> Iterator[list[str]]:
        for row in self._rows:
            labels = [text for tag, text in row if tag == "th"]
            values = [text for tag, text in row if tag == "td"]
            if values:
                yield [_GAP] if set(values) == {_GAP} else [*labels[-1:], *values]


def _table_difference(old: _Table, new: _Table) -> Mismatch | None:
    def cells(was: list[str], now: list[str]) -> Mismatch | None:
        return _first_difference(was, now, _text_difference, _GAP)

    names, rows = new.columns(), list(new.rows())
    is_reordered = sorted(old.columns()) == sorted(set(names)) and _GAP not in names
    if is_reordered and all(len(row) == len(names) + 1 or row == [_GAP] for row in rows):
        order = [0, *(names.index(name) + 1 for name in old.columns())]
        names = old.columns()
        rows = [row if row == [_GAP] else [row[place] for place in order] for row in rows]
    return cells(old.columns(), names) or _first_difference(list(old.rows()), rows, cells, [_GAP])
