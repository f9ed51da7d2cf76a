"""A project as nested parts that can be deleted, and its text once some of them are.

Files are outlined once, so every offset is the original's. A candidate is a set of deleted parts.
"""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from typing import Literal

from bonsai_nb.core.excerpt import Cut, Excerpt

Role = Literal[
    "file",
    "comment",
    "pragma",  # a comment that tools read
    "test",
    "assertion",
    "output",  # prints or logs
    "import",
    "alias",  # one name of an import or an export
    "function",
    "class",
    "variable",
    "member",  # a method, a field, or an assignment to a property
    "body",  # all statements of a function
    "statement",
    "return",
    "progress",  # what makes a loop end
    "condition",  # an `if` or a loop, whose children are what it may run
    "branch",  # else, catch, case
    "entry",  # of an object, a dict or a table
    "element",
    "detail",  # a decorator, an argument, an attribute
    "dependency",
    "plugin",
    "shortcut",  # what goes when code is made simpler: a link of a chain, the head of a block
    "content",  # all of a file of data, with less in its place
]
# A name and where it holds: in the scope of one function or file, ANYWHERE, or as a FILE's path.
Key = tuple[object, str]
ANYWHERE, FILE = "*", "/"
INLINE = ("detail", "element", "entry", "alias", "plugin")  # the roles that are within a statement
PROSE = ("comment", "pragma")


@dataclass(eq=False, slots=True)
class Group:
    """Siblings, and what their container needs when they go."""

    members: list["Part"] = field(default_factory=list)
    filler: bytes = b""  # stands in for the last to go
    is_whole: bool = False  # the part above has no meaning without any of them


@dataclass(eq=False, slots=True)
class Part:
    path: str
    start: int
    end: int
    role: Role
    reducer: str  # the pass that may delete it
    parent: "Part | None" = None
    children: list["Part"] = field(default_factory=list)
    group: Group | None = None
    comma: int | None = None  # the offset of the separator after it
    name: str = ""
    defines: list[Key] = field(default_factory=list)
    uses: set[Key] = field(default_factory=set)  # not counting those of its children
    writes: set[Key] = field(default_factory=set)  # what it changes without defining it
    receivers: set[Key] = field(default_factory=set)  # it calls their method, and drops the result
    slot: str = ""  # the column, key or attribute that it stores to, if that is spelt out
    calls: bool = False  # it calls something itself
    throws: bool = False
    catches: tuple[str, ...] = ()  # the kinds of error after which its handlers go on
    jumps: bool = False  # it returns, raises, breaks or continues
    is_declaration: bool = False  # it makes no code, so it is never seen to run
    cuts: tuple[tuple[int, int], ...] = ()  # a shortcut's, which are made exactly as they are
    replacement: bytes = b""  # for content
    is_loop: bool = False
    is_open_ended: bool = False  # a loop that only its own body can end

    def lineage(self) -> Iterator["Part"]:
        part: Part | None = self
        while part:
            yield part
            part = part.parent

    def walk(self, gone: Set["Part"] = frozenset()) -> Iterator["Part"]:
        """This part and those in it that are left, in the order of the text."""
        pending = [self]
        while pending:
            part = pending.pop()
            if part not in gone:
                yield part
                pending += reversed(part.children)

    def holding(self, offset: int) -> "Part":
        """The innermost part at this offset."""
        inner = next((c for c in self.children if c.start <= offset < c.end), None)
        return inner.holding(offset) if inner else self


def completed(gone: Set[Part], more: Set[Part]) -> frozenset[Part]:
    """Both sets, with every part that is left an empty shell."""
    result = {*gone, *more}
    pending = list(more)
    while pending:
        part = pending.pop()
        implied = part.children if part.role == "body" else []
        group = part.group
        if group and group.is_whole and part.parent and result.issuperset(group.members):
            implied = [part.parent]
        pending += [other for other in implied if other not in result]
        result.update(implied)
    return frozenset(part for part in result if part.role != "body")


def render(data: bytes, gone: Set[Part]) -> Excerpt:
    """The text of one file, given which of its parts are gone."""
    cuts: list[Cut] = []
    groups = set()
    exact = [(start, end, b"") for part in gone for start, end in part.cuts]
    for part in (part for part in gone if not part.cuts):
        cuts.append((part.start, part.end, b""))
        if part.comma is not None:
            cuts.append((part.comma, part.comma + 1, b""))
        if part.group and part.parent and gone.isdisjoint(part.parent.lineage()):
            groups.add(part.group)
    for group in groups:
        left = [member for member in group.members if member not in gone]
        if not left and group.filler:
            cuts.append((group.members[0].start, group.members[0].end, group.filler))
        elif left and left[-1].comma is not None and group.members[-1].comma is None:
            cuts.append((left[-1].comma, left[-1].comma + 1, b""))
    return Excerpt.of(data, _united([*_tidied(data, _merged(data, cuts)), *exact]))


def _united(cuts: list[Cut]) -> Iterator[Cut]:
    done = 0
    for start, end, filler in sorted(cuts, key=lambda cut: (cut[0], -cut[1])):
        if end > done:
            yield max(start, done), end, filler
            done = end


def _merged(data: bytes, cuts: list[Cut]) -> list[Cut]:
    merged: list[Cut] = []
    for start, end, filler in sorted(cuts, key=lambda cut: (cut[0], -cut[1], not cut[2])):
        if merged:
            first, last, kept = merged[-1]
            if start < last or (not filler and (start == last or data[last:start].isspace())):
                merged[-1] = (first, max(last, end), kept)
                continue
        merged.append((start, end, filler))
    return merged


_REST_OF_LINE = re.compile(rb"[ \t]*(\r?\n|\Z)")
_BLANK_LINES = re.compile(rb"([ \t]*\r?\n)*")
_SPACES = re.compile(rb"[ \t]*")
_CLOSING = re.compile(rb"\s*([)\]}]|\Z)")
_BOM = b"\xef\xbb\xbf"


def _tidied(data: bytes, cuts: list[Cut]) -> Iterator[Cut]:
    """Widens each cut over the space that it would leave behind."""
    floor = len(_BOM) if data.startswith(_BOM) else 0
    top = floor
    for start, end, filler in cuts:
        blank = start  # where the white space before the cut begins
        while blank > floor and data[blank - 1] in b" \t\r\n":
            blank -= 1
        rest = _REST_OF_LINE.match(data, end)
        line = max(data.rfind(b"\n", blank, start) + 1, blank)
        opens_line = line == top or data[line - 1] == 10
        if filler:
            pass
        elif rest and opens_line:
            above = blank if blank == top or data[blank - 1] == 10 else data.find(b"\n", blank) + 1
            below = _BLANK_LINES.match(data, rest.end()).end()  # type: ignore[union-attr]
            is_edge = blank == top or data[blank - 1] in b"{[(:" or _CLOSING.match(data, below)
            if is_edge:
                start, end = above, below
            else:  # of the two gaps, the wider one stays
                is_wider = below - rest.end() > line - above
                start, end = (above, rest.end()) if is_wider else (line, below)
        elif rest or (not opens_line and _CLOSING.match(data, end)):
            start = line
        else:
            end = _SPACES.match(data, end).end()  # type: ignore[union-attr]
        yield start, end, filler
        floor = end
