"""Makes more calls out of those that were seen, by varying each literal within its type.

A place in a call, such as "the items of `median`'s first argument", is a slot. What was seen in a
slot says which other values look real there.
"""

from __future__ import annotations

import ast
import functools
import operator
import random
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

EDGE = 1  # such as an empty list: unusual, but code should cope
ODD = 2  # such as a negative number where none was seen
UNMEANT = 3
# A negative number is odd as an argument, which may be a count, but not among data.
_ODDNESS = {"empty": EDGE, "zero": EDGE, "shape": EDGE, "ragged": EDGE, "negative": ODD}
_ODDNESS.update(keys=ODD, width=ODD, unsorted=UNMEANT)
_WORDS = ("a", "ab", "abc", "Ab", "hello", "x y", "aa", "aba", "B")
_TOKEN = re.compile(r"\d+|[^\W\d]+|\s+|.", re.DOTALL)
_FIXED_ARGUMENTS = ("__import__", "float", "setattr", "compile")


class _Literal(NamedTuple):
    start: int  # in bytes, as `ast` counts
    end: int
    value: Any
    slot: str


class _Parsed(NamedTuple):
    data: bytes
    literals: list[_Literal]
    droppable: list[tuple[int, int]]  # steps of a history, options, and items that are no literals

    def edited(self, changes: Iterable[tuple[int, int, str]]) -> str:
        data = self.data
        for start, end, text in sorted(changes, reverse=True):
            data = data[:start] + text.encode() + data[end:]
        return data.decode()


@functools.lru_cache(maxsize=256)
def _parse(source: str) -> _Parsed:
    parsed = _Parsed(source.encode(), [], [])

    def visit(node: Any, slot: str) -> None:
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError):
            pass
        else:
            parsed.literals.append(_Literal(node.col_offset, node.end_col_offset, value, slot))
            return
        if isinstance(node, ast.Call):
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
            visit(node.func, "")
            for place, argument in enumerate(node.args):
                if name not in _FIXED_ARGUMENTS or place == 2:
                    visit(argument, f"{name}.{place}")
            for keyword in node.keywords:
                visit(keyword.value, f"{name}.{keyword.arg}=")
            given = [*node.args, *(keyword.value for keyword in node.keywords)]
            for before, option in list(zip(given, given[1:]))[max(len(node.args) - 1, 0) :]:  # noqa: RUF007
                parsed.droppable.append((before.end_col_offset or 0, option.end_col_offset or 0))
        elif isinstance(node, (ast.List, ast.Tuple)):
            for before, item in zip(node.elts, node.elts[1:]):
                if isinstance(node, ast.List) or not slot:
                    parsed.droppable.append((before.end_col_offset or 0, item.end_col_offset or 0))
            for item in node.elts:
                visit(item, slot and f"{slot}[]")
        elif isinstance(node, ast.Dict):
            for item in node.values:
                visit(item, f"{slot}{{}}")
        elif isinstance(node, ast.Subscript):
            is_history = isinstance(node.value, ast.Tuple)
            visit(node.value, "")
            if not is_history:
                visit(node.slice, "index")
        elif isinstance(node, ast.AST) and not isinstance(node, ast.Lambda):
            for child in ast.iter_child_nodes(node):
                visit(child, slot or "operand")

    visit(ast.parse(source, mode="eval").body, "")
    return parsed


def _inner(value: Any, slot: str) -> Iterator[tuple[Any, Any, str]]:
    """Each item of a container, with its key and its slot."""
    if isinstance(value, dict):
        is_record = _is_record(value)
        for key, item in value.items():
            yield key, item, f"{slot}[{key}]" if is_record else f"{slot}{{}}"
    elif isinstance(value, (list, tuple)):
        is_record = _is_record(value)
        for place, item in enumerate(value):
            yield place, item, f"{slot}[{place}]" if is_record else f"{slot}[]"


def _is_record(value: Any) -> bool:
    """Whether each item means something else, as in `("Ann", 31)`."""
    items = value.values() if isinstance(value, dict) else value
    kinds = {float if type(item) is int else type(item) for item in items if item is not None}
    is_table = isinstance(value, dict) and kinds == {list}
    return len(kinds) > 1 or is_table


def _walk(value: Any, slot: str) -> Iterator[tuple[Any, str]]:
    yield value, slot
    for _, item, inner in _inner(value, slot):
        yield from _walk(item, inner)


def _is_sorted(value: Any) -> bool:
    try:
        return isinstance(value, (list, tuple)) and list(value) == sorted(value)
    except TypeError:
        return True


def _shape(text: str) -> str:
    """The layout of a date, a version or the like. Free text has none."""
    is_laid_out = len(text) <= 32 and re.search(r"\d", text)
    layout = re.sub(r"\d{4,}", "N", re.sub(r"[^\W\d]+", "a", text))
    return re.sub(r"\d+", "9", layout) if is_laid_out else ""


class Varier:
    def __init__(self, seeds: Iterable[str], constants: list[Any], needs_order: bool):
        """`constants` are those of the changed code. With `needs_order`, sorted lists stay so."""
        self._random = random.Random(0)
        self._needs_order = needs_order
        self._numbers = [c for c in constants if type(c) in (int, float) and abs(c) < 10**12]
        self._texts = [c for c in constants if type(c) is str]
        self._beside: list[Any] = []  # the values of the call that is being varied
        self._seen: dict[str, list[Any]] = {}
        for source in seeds:
            for value, slot in self._values(source):
                self._seen.setdefault(slot, []).append(value)
        self._usual = {
            slot: {trait for value in seen for trait in self._traits(value)}
            for slot, seen in self._seen.items()
        }

    def _values(self, source: str) -> Iterator[tuple[Any, str]]:
        for literal in _parse(source).literals:
            yield from _walk(literal.value, literal.slot)

    # What looks real

    def _traits(self, value: Any) -> Iterator[tuple[str, object]]:
        if type(value) in (int, float):
            if value <= 0:
                yield "negative" if value else "zero", None
        elif isinstance(value, (str, bytes, list, tuple, dict, set)) and not value:
            yield "empty", None
        elif isinstance(value, str):
            yield "shape", _shape(value)
        elif isinstance(value, dict) and _is_record(value):
            yield "keys", tuple(map(str, value))
        if isinstance(value, tuple):
            yield "width", min(len(value), 4)  # a longer one is a sequence, of any length
        if isinstance(value, (list, tuple)):
            if len({len(item) for item in value if isinstance(item, list)}) > 1:
                yield "ragged", None
            if self._needs_order and not _is_sorted(value):
                yield "unsorted", None

    def oddness(self, source: str, but_for: str = "") -> tuple[int, int]:
        """How unlike those that were seen its oddest value is, and how many values are unlike."""
        weights = [
            EDGE if trait[0] == "negative" and slot.endswith(("]", "}")) else _ODDNESS[trait[0]]
            for value, slot in self._values(source)
            for trait in self._traits(value)
            if trait not in self._usual.get(slot, ()) and trait[0] != but_for
        ]
        return max(weights, default=0), len(weights)

    # More calls

    def varied(self, source: str) -> str:
        """With one to three changes, or with all its values drawn afresh."""
        choose = self._random
        for _ in range(choose.choice((1, 1, 1, 2, 2, 3))):
            parsed = _parse(source)
            self._beside = [v for each in parsed.literals for v, _ in _walk(each.value, "")]
            roll = choose.random()
            if parsed.droppable and roll < 0.15:
                start, end = choose.choice(parsed.droppable)
                item = parsed.data[start:end].decode()
                again = "" if "=" in item or choose.random() < 0.5 else item + item
                edited = parsed.edited([(start, end, again)])
                source = edited if is_expression(edited) else source
            elif roll < 0.25 and (rows := list(_without_a_row(parsed))):
                source = choose.choice(rows)
            elif parsed.literals:
                chosen = parsed.literals if roll > 0.85 else [choose.choice(parsed.literals)]
                source = parsed.edited(
                    (each.start, each.end, repr(self._vary(each.value, each.slot)))
                    for each in chosen
                )
        return source

    def edges(self, source: str) -> Iterator[str]:
        """Each value in turn at its limits, which chance would take long to find."""
        parsed = _parse(source)
        for each in parsed.literals:
            for value in self._edges(each.value, each.slot):
                yield parsed.edited([(each.start, each.end, repr(value))])

    def _edges(self, value: Any, slot: str) -> Iterator[Any]:
        if type(value) is bool:
            yield not value
        elif type(value) in (int, float):
            near = [n + step for n in self._numbers[:6] for step in (0, 1, -1)]
            yield from map(type(value), (value + 1, value - 1, 0, 1, 2, *near))
        elif isinstance(value, (str, list, tuple)):
            yield from (value[:0], value[:1], value[:2], value[1:], value[::-1])
            yield operator.add(value, value[-1:])
        elif isinstance(value, dict):
            yield {}
        items = list(_inner(value, slot))
        for key, item, inner in items[-1:] + items[:-1][:1]:
            yield from (_with_item(value, key, edge) for edge in self._edges(item, inner))

    def _vary(self, value: Any, slot: str) -> Any:
        choose = self._random
        others = self._seen.get(slot, [value])
        if type(value) is bool:
            return not value
        if value is None or choose.random() < 0.1:
            return choose.choice(others)
        if type(value) in (int, float):
            return self._number(value, others)
        if isinstance(value, str):
            return self._text(value, [other for other in others if isinstance(other, str)])
        if isinstance(value, bytes):
            return self._text(value.decode("latin-1"), []).encode("latin-1", "replace")
        if isinstance(value, set):
            return set(self._sequence(sorted(value, key=repr), slot)) or value
        if isinstance(value, (dict, list, tuple)):
            return self._container(value, slot)
        return value

    def _number(self, value: Any, others: list[Any]) -> Any:
        choose = self._random
        beside = [v for v in (*self._beside, *others) if type(v) in (int, float)]
        lengths = [len(v) for v in self._beside if isinstance(v, (str, list, tuple))]
        options = [
            choose.choice((value, *beside, *lengths)) + choose.choice((-1, 0, 1)),
            choose.choice((value, *self._numbers)) + choose.choice((-1, 0, 0, 1)),
            choose.choice((value * 2, value // 2, value * 10, value + 2, -value, 0, 1)),
            choose.randint(1, 9),
            choose.randint(0, 12),
            choose.randint(0, 2 * min(abs(int(value)), 10**15) + 20),
        ]
        number = choose.choice(options)
        if type(value) is int:
            return int(number)
        return round(float(number) + choose.choice((0, 0, 0.5, 0.25, -0.5, 0.1)), 6)

    def _text(self, text: str, others: list[str]) -> str:
        choose = self._random
        tokens = _TOKEN.findall(text) or [""]
        place = choose.randrange(len(tokens))
        token = tokens[place]
        numbers = [i for i, each in enumerate(tokens) if each.isdecimal() and len(each) < 16]
        if numbers and choose.random() < 0.6:
            place = choose.choice(numbers)
            digits = tokens[place]
            width = len(digits) if digits[0] == "0" else 0
            tokens[place] = str(abs(self._number(int(digits), []))).zfill(width)
            return "".join(tokens)
        known = [*self._texts, *others, *(v for v in self._beside if isinstance(v, str))]
        other = choose.choice(known or _WORDS)
        piece = choose.choice(_TOKEN.findall(other) or [" "])
        cut = choose.randrange(len(text) + 1)
        if choose.random() < 0.4:
            whole = (other, text[:cut], text[cut:], text + other, other + text, text[::-1])
            return choose.choice((*whole, f" {text}", f"{text} ", f"{text} {text}", text.upper()))
        word = choose.choice(_WORDS)
        cut = choose.randrange(len(token) + 1)
        tokens[place] = choose.choice(
            (
                *("", token * 2, token.swapcase(), token.title(), piece, word),
                *(token + piece, piece + token, f"{token} {word}", token[:cut] + token[cut + 1 :]),
                token[:cut] + choose.choice((piece, word[0], token[:1], " ")) + token[cut:],
            )
        )
        return "".join(tokens)

    def _container(self, value: Any, slot: str) -> Any:
        choose = self._random
        items = list(_inner(value, slot))
        if items and (_is_record(value) or choose.random() < 0.4):
            key, item, inner = choose.choice(items)
            value = _with_item(value, key, self._vary(item, inner))
        elif isinstance(value, dict):
            key, item, inner = choose.choice(items or [("a", 1, "")])
            if items and choose.random() < 0.4:
                return {k: v for k, v in value.items() if k != key}
            return {**value, self._vary(key, ""): self._vary(item, inner)}
        else:
            value = type(value)(self._sequence(list(value), slot))
        is_kept_sorted = self._needs_order and ("unsorted", None) not in self._usual.get(slot, ())
        if is_kept_sorted and not isinstance(value, dict) and not _is_sorted(value):
            return type(value)(sorted(value))
        return value

    def _sequence(self, items: list[Any], slot: str) -> list[Any]:
        choose = self._random
        models = items or self._seen.get(f"{slot}[]") or [1]

        def new() -> Any:
            return self._vary(choose.choice(models), f"{slot}[]")

        place = choose.randrange(len(items) + 1)
        way = choose.randrange(7)
        if way == 0:
            return items[:place] + items[place + 1 :]
        if way == 1:
            return [*items[:place], choose.choice(models), *items[place:]]
        if way == 2:
            return [*items[:place], new(), *items[place:]]
        if way == 3:
            return choose.sample(items, len(items))
        if way == 4:
            return items[:place]
        return [new() for _ in range(choose.randint(1, 7))]

    # Smaller calls

    def smaller(self, source: str) -> list[str]:
        """Calls that are shorter or simpler and no odder, the smallest first."""
        parsed = _parse(source)
        found = {parsed.edited([(start, end, "")]) for start, end in parsed.droppable}
        found.update(_without_a_row(parsed))
        for each in parsed.literals:
            is_a_setting = each.slot.endswith("=") and isinstance(each.value, str)
            for value in () if is_a_setting else _simpler(each.value):
                found.add(parsed.edited([(each.start, each.end, repr(value))]))
        found = set(filter(is_expression, found))
        limit = self.oddness(source, "keys")  # a column that plays no part is only the user's data
        shorter = sorted((c for c in found if size(c) < size(source)), key=size)
        spread = shorter if len(shorter) <= 24 else shorter[:12] + shorter[12 :: len(shorter) // 12]
        return [call for call in spread if self.oddness(call, "keys") <= limit]


def is_expression(source: str) -> bool:
    """An item's span leaves out any parentheses around it, so cutting it may not leave one."""
    try:
        ast.parse(source, mode="eval")
    except SyntaxError:
        return False
    return True


def size(source: str) -> tuple[int, str]:
    return len(source), source


def _with_item(container: Any, key: Any, item: Any) -> Any:
    if isinstance(container, dict):
        return {**container, key: item}
    return type(container)([*container[:key], item, *container[key + 1 :]])


def _halved(items: Any) -> Iterator[Any]:
    """Without each half, each quarter, and so on."""
    width = len(items)
    while width:
        if len(items) // width <= 16:
            yield from (items[:at] + items[at + width :] for at in range(0, len(items), width))
        width //= 2


def _simpler(value: Any) -> Iterator[Any]:
    if type(value) in (int, float):
        yield from map(type(value), (1, 2, 3, -1, value // 10, value // 2, value - 1))
    elif isinstance(value, str):
        yield from ("".join(tokens) for tokens in _halved(_TOKEN.findall(value)))
        yield from (re.sub(r"[^\W\d]+", "a", value), re.sub(r"[2-9]", "1", value))
    elif isinstance(value, dict):
        yield from (dict(pairs) for pairs in _halved(list(value.items())))
    elif isinstance(value, (list, tuple, bytes)):
        yield from _halved(value)
    for key, item, _ in list(_inner(value, ""))[:12]:
        yield from (_with_item(value, key, simpler) for simpler in _simpler(item))


def _without_a_row(parsed: _Parsed) -> Iterator[str]:
    """Lists of one length, such as a table's columns, lose an item together."""

    def columns(value: Any) -> list[Any]:
        inside = list(value.values()) if isinstance(value, dict) else [value]
        return [column for column in inside if isinstance(column, list)]

    def without(value: Any, row: int) -> Any:
        if isinstance(value, dict):
            return {key: without(item, row) for key, item in value.items()}
        return value[:row] + value[row + 1 :] if isinstance(value, list) else value

    lengths = [len(column) for each in parsed.literals for column in columns(each.value)]
    if len(lengths) > 1 and len(set(lengths)) == 1:
        for row in range(lengths[0]):
            yield parsed.edited(
                (e.start, e.end, repr(without(e.value, row))) for e in parsed.literals
            )
