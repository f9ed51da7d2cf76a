"""Nested text as a document: JSON, YAML and XML level by level, and any other by line and token.

An element is a range of the text, so what stays keeps its spelling.
"""

import json
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import accumulate, chain, groupby, islice
from typing import Any
from xml.parsers import expat

from bonsai_nb.reducer.data.document import (
    Datum,
    Level,
    Plain,
    Unit,
    Unreadable,
    decoded,
    encoded,
    lines_in,
    plain_text,
    readable,
)

_Cut = tuple[int, int, str]
_Path = tuple["_Element", ...]  # from the root down


@dataclass(eq=False)
class _Element:
    start: int
    end: int
    name: str = ""  # its key or its tag
    children: list["_Element"] = field(default_factory=list)
    value: tuple[int, int] | None = None  # where its scalar is, without quotes
    key: tuple[int, int] | None = None  # and where its key is
    has_commas: bool = False  # between its children
    empty: str = ""  # stands in for the last of its children to go


class Nested:
    def __init__(self, text: str, root: _Element, encode: Callable[[str], bytes]):
        self._text = text
        self._root = root
        self._encode = encode

    def level(self, depth: int, gone: Set[Unit]) -> Level | None:
        elements = [self._root]
        for _ in range(depth + 1):
            elements = [c for above in elements if above not in gone for c in above.children]
        names = [element.name for element in elements]
        is_named = all(names) and len(set(names)) > len(names) / 4
        return Level("element", elements, is_named) if elements else None

    def values(self, gone: Set[Unit], limit: int) -> list[Datum]:
        scalars = map(self._datum, self._scalars((self._root,), gone))
        return list(islice(chain(scalars, self._keys((self._root,), gone)), limit))

    def _keys(self, path: _Path, gone: Set[Unit]) -> Iterator[Datum]:
        for child in (child for child in path[-1].children if child not in gone):
            if path[-1] in self._lookups and child.key:
                place = f"{self.label(child)}, a key"
                yield Datum(("key", child), "a key", child.name, place, (*path, child), "key")
            yield from self._keys((*path, child), gone)

    @cached_property
    def _lookups(self) -> set[_Element]:
        """Mappings whose keys are data: each comes once, and all lead to the same kind of thing."""
        counts = Counter(element.name for element in _walk(self._root))
        return {
            holder
            for holder in _walk(self._root)
            if len(holder.children) > 1 and all(counts[c.name] == 1 for c in holder.children)
            if len({frozenset(inner.name for inner in c.children) for c in holder.children}) == 1
        }

    def under(
        self, is_wanted: Callable[[str], bool], gone: Set[Unit] = frozenset()
    ) -> Iterator[tuple[str, Datum]]:
        is_wanted = cache(is_wanted)
        for path in self._scalars((self._root,), gone):
            names = (element.name for element in reversed(path))
            if key := next((name for name in names if name and is_wanted(name)), None):
                yield key, self._datum(path)

    def _scalars(self, path: _Path, gone: Set[Unit]) -> Iterator[_Path]:
        if path[-1].value:
            yield path
        for child in path[-1].children:
            if child not in gone:
                yield from self._scalars((*path, child), gone)

    def _datum(self, path: _Path) -> Datum:
        element = path[-1]
        start, end = element.value or (0, 0)
        name = next((above.name for above in reversed(path) if above.name), "")
        return Datum(
            element,
            name,
            text=readable(self._text[start:end]),
            place=f"{self.label(element)}, {name}".rstrip(", "),
            within=path,
            type="str" if self._text[start - 1 : start] in ("'", '"') else "",
        )

    def render(self, gone: Set[Unit], plain: Plain) -> bytes:
        pieces, done = [], 0
        for start, end, text in sorted(self._cuts(self._root, gone, plain)):
            pieces += [self._text[done:start], text]
            done = max(done, end)
        return self._encode("".join([*pieces, self._text[done:]]))

    def _cuts(self, element: _Element, gone: Set[Unit], plain: Plain) -> Iterator[_Cut]:
        if element.value and element in plain:
            yield *element.value, plain_text(self._text[slice(*element.value)], plain[element])
        children = element.children
        left = [child for child in children if child not in gone]
        if children and not left and element.empty:
            yield children[0].start, children[-1].end, element.empty
            return
        for number, child in enumerate(left):
            if child.key and ("key", child) in plain:
                yield *child.key, plain_text(child.name, number)
        for index, child in enumerate(children):
            if child not in gone:
                yield from self._cuts(child, gone, plain)
            elif element.has_commas or element.empty:
                # Up to the next one, or else back to the last, so that no separator is left over.
                is_trailing = not left or child.start > left[-1].start
                if is_trailing:
                    yield children[index - 1].end if index else child.start, child.end, ""
                else:
                    yield child.start, children[index + 1].start, ""
            else:
                yield self._after_blanks(child.start), child.end, ""

    def _after_blanks(self, offset: int) -> int:
        while offset and self._text[offset - 1] in " \t\r\n":
            offset -= 1
        return offset

    def text(self, unit: Any) -> str:
        return self._text[unit.start : unit.end]

    def name(self, unit: Any) -> str:
        return str(unit.name)

    def label(self, unit: Any) -> str:
        line = bisect_right(self._line_ends, unit.start) + 1
        return f"line {line}" if len(self._line_ends) > 1 else f"offset {unit.start}"

    @cached_property
    def _line_ends(self) -> list[int]:
        return list(accumulate(map(len, lines_in(self._text))))


_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\[\]{}:]|[^\s,:\[\]{}"]+')


def json_tree(data: bytes) -> Nested:
    bom, text, codec = decoded(data)
    json.loads(text)
    top = _Element(0, len(text))
    open_ones, key = [top], None
    for token in _JSON_TOKEN.finditer(text):
        word, (start, end), holder = token[0], token.span(), open_ones[-1]
        if word in ("]", "}"):
            open_ones.pop().end = end
        elif word == ":":
            key = holder.children[-1]
            key.name, key.key, key.value = text[key.start + 1 : key.end - 1], key.value, None
        else:
            element, key = key or _Element(start, end), None
            if not holder.children or holder.children[-1] is not element:
                holder.children.append(element)
            element.end = end
            if word in ("[", "{"):
                element.has_commas = True
                open_ones.append(element)
            else:
                element.value = (start + 1, end - 1) if word[0] == '"' else (start, end)
    return Nested(text, top.children[0], lambda new: encoded(bom, new, codec))


def yaml_tree(data: bytes) -> Nested:
    import yaml

    bom, text, codec = decoded(data)
    seen: set[int] = set()

    def end_of(node: Any) -> int:
        is_block = not isinstance(node, yaml.ScalarNode) and not node.flow_style
        if is_block:  # its own mark lies past the comments and blanks that follow it
            last = node.value[-1]
            return max(map(end_of, last if isinstance(last, tuple) else [last]))
        start, end = node.start_mark.index, node.end_mark.index
        return int(start + len(text[start:end].rstrip()))

    def fill(element: _Element, node: Any) -> _Element:
        start = node.start_mark.index
        if id(node) in seen:  # an alias: the node is somewhere above
            alias = re.compile(r"\*[\w.-]+").search(text, element.start)
            element.end = alias.end() if alias else element.end
            return element
        seen.add(id(node))
        if isinstance(node, yaml.ScalarNode):
            element.end = max(element.end, end_of(node))
            found = re.compile(r"""([&!]\S+\s+)*(["']?)(.*)\2""", re.DOTALL)
            if scalar := found.fullmatch(text, start, end_of(node)):
                element.value = scalar.span(3)
            return element
        element.has_commas = bool(node.flow_style)
        if not node.flow_style:
            element.empty = "{}" if isinstance(node, yaml.MappingNode) else " []"
        for item in node.value:
            after = element.children[-1].end if element.children else start
            if isinstance(item, tuple):
                child = _Element(item[0].start_mark.index, item[0].end_mark.index + 1)
                child.name = str(item[0].value)
                if (at := text.find(child.name, child.start, child.end)) >= 0:
                    child.key = at, at + len(child.name)
                element.children.append(fill(child, item[1]))
            else:
                opener = r"[\[,]\s*()" if node.flow_style else r"(?:\A|(?<=\s))()-(?=\s)"
                dash = re.compile(opener).search(text, after)
                first = dash.start(1) if dash else after
                element.children.append(fill(_Element(first, first + 1), item))
        element.end = end_of(node) if node.flow_style else element.children[-1].end
        return element

    try:
        nodes = list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.YAMLError:
        raise Unreadable from None
    parts = [fill(_Element(node.start_mark.index, 0), node) for node in nodes]
    root = parts[0] if len(parts) == 1 else _Element(0, len(text), children=parts)
    scalars = [(value.start, value.end) for value in _walk(root) if value.value]
    text = _blank_comments(text, scalars)
    return Nested(text, root, lambda new: encoded(bom, re.sub(r"[ \t]*\0+", "", new), codec))


def _blank_comments(text: str, scalars: Sequence[tuple[int, int]]) -> str:
    """As NULs, which keep the offsets, and are dropped from what is written."""
    pieces, done = [], 0
    for start, end in [*sorted(scalars), (len(text), len(text))]:
        between = re.sub(r"(?<!\S)#[^\r\n]*", lambda found: "\0" * len(found[0]), text[done:start])
        pieces += [between, text[max(start, done) : end]]
        done = max(done, end)
    return "".join(pieces)


def _walk(element: _Element) -> Iterator[_Element]:
    yield element
    for child in element.children:
        yield from _walk(child)


_XML_TAG = re.compile(r"""<(?:[^>"']|"[^"]*"|'[^']*')*>""")
_XML_ATTRIBUTE = re.compile(r"""([\w:.-]+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)


def xml_tree(data: bytes) -> Nested:
    """Attributes and comments are elements too. Expat counts bytes, so a byte is a letter here."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise Unreadable
    text, parser = data.decode("latin-1"), expat.ParserCreate()
    top = _Element(0, len(text))
    open_ones: list[tuple[_Element, int]] = [(top, 0)]  # and where its content starts

    def on_start(name: str, _: object) -> None:
        if not (tag := _XML_TAG.match(text, parser.CurrentByteIndex)):
            raise Unreadable  # it came out of an entity
        element = _Element(*tag.span(), name)
        for found in _XML_ATTRIBUTE.finditer(text, *tag.span()):
            value = None if found[1].startswith("xmlns") else found.span(3)
            element.children.append(_Element(*found.span(), found[1], value=value))
        open_ones[-1][0].children.append(element)
        open_ones.append((element, tag.end()))

    def on_end(_: str) -> None:
        element, content = open_ones.pop()
        if text[content - 2] != "/":
            element.end = text.index(">", parser.CurrentByteIndex) + 1
            edges = [content]
            for child in (child for child in element.children if child.start >= content):
                edges += [child.start, child.end]
            edges.append(parser.CurrentByteIndex)
            gaps = list(zip(edges[::2], edges[1::2], strict=True))
            texts = [gap for gap in gaps if text[slice(*gap)].strip()]
            if len(gaps) == 1:
                element.value = texts[0] if texts else None
            else:
                element.children += [_Element(*gap, value=gap) for gap in texts]
                element.children.sort(key=lambda child: child.start)

    def on_comment(_: str) -> None:
        start = parser.CurrentByteIndex
        open_ones[-1][0].children.append(_Element(start, text.index("-->", start) + 3))

    parser.StartElementHandler = on_start
    parser.EndElementHandler = on_end
    parser.CommentHandler = on_comment
    try:
        parser.Parse(data, True)
    except expat.ExpatError:
        raise Unreadable from None
    return Nested(text, top, lambda new: new.encode("latin-1"))


class Lines:
    """A unit is a line's number, or a line's number and a token's."""

    def __init__(self, data: bytes):
        self._bom, text, self._codec = decoded(data)
        if "\0" in text:
            raise Unreadable
        self._lines = lines_in(text)

    def _tokens(self, line: int) -> list[str]:
        return re.findall(r"\w+[ \t]*|[^\w\r\n][ \t]*", self._lines[line])

    def _left(self, gone: Set[Unit]) -> Iterator[tuple[int, int]]:
        for line in (line for line in range(len(self._lines)) if line not in gone):
            yield from ((line, n) for n in range(len(self._tokens(line))) if (line, n) not in gone)

    def level(self, depth: int, gone: Set[Unit]) -> Level | None:
        if depth == 0:
            return Level("line", range(len(self._lines)), least=1)
        return Level("token", list(self._left(gone)), least=1) if depth == 1 else None

    def values(self, gone: Set[Unit], limit: int) -> list[Datum]:
        found = []
        for line, units in groupby(islice(self._left(gone), limit), key=lambda unit: unit[0]):
            tokens, left = self._tokens(line), list(units)
            within = (line, *left)
            for unit in left:
                if (word := tokens[unit[1]].strip())[:1].isalnum():
                    found.append(Datum(unit, word, word, self.label(unit), within))
        return found

    def under(
        self, is_wanted: Callable[[str], bool], gone: Set[Unit] = frozenset()
    ) -> Iterator[tuple[str, Datum]]:
        return iter(())

    def render(self, gone: Set[Unit], plain: Plain) -> bytes:
        edited = {unit[0] for unit in (*gone, *plain) if isinstance(unit, tuple)}
        lines = (
            self._edited(number, gone, plain) if number in edited else line
            for number, line in enumerate(self._lines)
            if number not in gone
        )
        return encoded(self._bom, "".join(lines), self._codec)

    def _edited(self, line: int, gone: Set[Unit], plain: Plain) -> str:
        pieces = []
        for n, token in enumerate(self._tokens(line)):
            if (line, n) in plain:
                word = token.rstrip()
                pieces.append(plain_text(word, plain[line, n]) + token[len(word) :])
            elif (line, n) not in gone:
                pieces.append(token)
        whole = self._lines[line]
        return "".join(pieces) + whole[len(whole.rstrip("\r\n")) :]

    def text(self, unit: Any) -> str:
        return (
            self._lines[unit] if isinstance(unit, int) else self._tokens(unit[0])[unit[1]].strip()
        )

    def name(self, unit: Unit) -> str:
        return ""

    def label(self, unit: Any) -> str:
        return f"line {(unit if isinstance(unit, int) else unit[0]) + 1}"
