"""What every format of data looks like to the reducer, and the plain values that stand in."""

import datetime
import decimal
import re
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple, Protocol

Unit = Hashable  # a row, a column, an element, a line, a token or a value of one document
# The values that are replaced, each with a number: 0 gives 0 or "a", and 1 gives 1 or "b".
Plain = Mapping[Unit, int]

_NOT_PRIVATE = {"", "true", "false", "yes", "no", "null", "none", "nan", "na", "n/a", "nat", "~"}
_TIME = r"\d\d?:\d\d[\d:.,+ -]*(?:Z|UTC|GMT|[AaPp][Mm])?"
_DATE = re.compile(rf"(\d{{4}}|\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d?)([T ]{_TIME})?")
_AMOUNT = re.compile(r"([-+(]?[$€£¥₹]? ?-?)(\d+)((?:[.,]\d+)*)( ?[$€£¥₹%)]| [a-z]{1,3}|)")


class MadeUp(int):
    """The number of a value that stands in for a secret, and so keeps only its length."""


class Unreadable(Exception):
    """The bytes are not of this format, or the library that reads it is missing."""


class Level(NamedTuple):
    noun: str
    units: Sequence[Unit]
    is_named: bool = False  # its units have names, by which code may ask for them
    least: int = 0  # so many stay in any case


class Datum(NamedTuple):
    unit: Unit
    column: str  # values of one column, key or tag are tried together
    text: str
    place: str  # where it is in the original; `under` may leave it empty
    within: tuple[Unit, ...]  # what has to stay, for it to stay
    type: str = "str"  # as far as the format tells "1" from 1; "key" for a key that is data


class Document(Protocol):
    def level(self, depth: int, gone: Set[Unit]) -> Level | None:
        """What can go next, once the levels above have been reduced."""

    def values(self, gone: Set[Unit], limit: int) -> list[Datum]:
        """The first of those that are left."""

    def under(
        self, is_wanted: Callable[[str], bool], gone: Set[Unit] = frozenset()
    ) -> Iterator[tuple[str, Datum]]:
        """The values left in columns, or below keys, of a wanted name, each with that name."""

    def render(self, gone: Set[Unit], plain: Plain) -> bytes: ...

    def text(self, unit: Unit) -> str:
        """Its content, to search for a value in."""

    def name(self, unit: Unit) -> str: ...

    def label(self, unit: Unit) -> str:
        """Where it is in the original."""


def plain_text(text: str, number: int) -> str:
    """Text that a reader would take for the same type."""
    word = text.strip()
    if word.lower() in _NOT_PRIVATE:
        return text
    if re.fullmatch(r"[-+]?\d+", word):
        return str(number)
    if isinstance(number, MadeUp) and not re.fullmatch(r"[-+]?\d*\.\d+(e[-+]?\d+)?", word):
        return str(number).rjust(len(text), "a")
    if found := re.fullmatch(r"[-+]?\d*([.,])\d+(e[-+]?\d+)?", word, re.IGNORECASE):
        return f"{number}{found[1]}0"
    if found := _DATE.fullmatch(word):
        first, mark, _, last, time = found.groups("")
        year = str(2000 + number)
        pieces = [year, "01", "01"] if len(first) == 4 else ["01", "01", year[-len(last) :]]
        return mark.join(pieces) + _plain_time(time)
    if re.fullmatch(_TIME, word):
        return _plain_time(word)
    if found := _AMOUNT.fullmatch(word):  # a repair may strip the sign or the unit
        return found[1] + str(number) + re.sub(r"\d", "0", found[3]) + found[4]
    return "abcdefghijklmnopqrstuvwxyz"[number % 26] * (1 + number // 26)


def _plain_time(text: str) -> str:
    zeros = re.sub(r"\d", "0", text)
    return zeros.replace("0:", "1:", 1) if text[-1:] in "Mm" else zeros


def plain_value(value: Any, number: int) -> Any:
    if value is None or isinstance(value, bool) or value != value:
        return value
    match value:
        case int() | float() | complex() | decimal.Decimal():
            return type(value)(number)
        case str():
            return plain_text(value, number)
        case bytes():
            return plain_text("a" * (len(value) or 1), number).encode()
        case datetime.datetime():
            return datetime.datetime(2000 + number, 1, 1, tzinfo=value.tzinfo)
        case datetime.date():
            return datetime.date(2000 + number, 1, 1)
        case datetime.time():
            return datetime.time(number % 24)
        case datetime.timedelta():
            return datetime.timedelta(number)
        case list():
            return [plain_value(item, number) for item in value]
        case tuple():
            return tuple(plain_value(item, number) for item in value)
        case dict():
            return {key: plain_value(item, number) for key, item in value.items()}
        case uuid.UUID():
            return uuid.UUID(int=number)
    return value


def is_plain(text: str) -> bool:
    return plain_text(text, 0) == text


def decoded(data: bytes) -> tuple[bytes, str, str]:
    """The BOM, the text, and a codec that gives the same bytes back whatever their encoding is."""
    for bom, codec in ((b"\xff\xfe", "utf-16-le"), (b"\xfe\xff", "utf-16-be")):
        if data.startswith(bom):
            return bom, data[2:].decode(codec, "surrogatepass"), codec
    bom = b"\xef\xbb\xbf" if data.startswith(b"\xef\xbb\xbf") else b""
    return bom, data[len(bom) :].decode("utf-8", "surrogateescape"), "utf-8"


def encoded(bom: bytes, text: str, codec: str) -> bytes:
    return bom + text.encode(codec, "surrogateescape" if codec == "utf-8" else "surrogatepass")


def readable(text: str) -> str:
    """For showing and matching. What is not UTF-8 was most likely saved on Windows."""
    if text.isascii() or not re.search("[\udc80-\udcff]", text):
        return text
    return text.encode(errors="surrogateescape").decode("cp1252", "replace")


def lines_in(text: str) -> list[str]:
    """With their ends. `str.splitlines` would also cut at a form feed or a line separator."""
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)
