"""Puts code that a model wrote into the file that it is meant for.

Models are asked for whole files, and answer with one function, a class with one method, or the
file less its header and plus an example. So both texts are cut into top-level chunks, and what
the reply does not clearly replace stays as it is.
"""

import difflib
import re
import textwrap
from dataclasses import dataclass

from bonsai_nb.core.edits import lines_of, parse_python
from bonsai_nb.core.errors import EditError
from bonsai_nb.languages.functions import functions_of
from bonsai_nb.languages.spans import line_range

_KINDS = {  # the first group, if any, is the chunk's name
    "comment": r"#(?!include|define|\[)|//|/\*|[rb]?(?:\"\"\"|''')",
    "import": r"import\b|from \S+ import|#include|use |(?:const|let|var) [^=]+= require\(",
    "main": r"if __name__",
    "class": r"(?:\w+ )*class (\w+)",
    "function": r"(?:\w+ )*(?:def|function\*?|fn|func) ((?:\([^)]*\) )?\w+)|[\w *]+ \*?(\w+)\([^;]*\{\s*$"
    r"|(?:\w+ )*(?:const|let|var) (\w+)\b[^=]*= *(?:async|function|\(.*=>|\w+ =>)",
    "value": r"(?:\w+ )*([\w.]+) *(?::[^=]+)?(?:=(?!=)|: *[\w\[\], |.]+$)",
}
_DEFINITIONS = ("class", "function")
_CONTINUES = re.compile(r"[\s)\]}{]|$|(else|elif|except|finally|catch)\b")
_EXAMPLE = re.compile(r"(#|//)\W*(example|usage|test|demo|try it|sample|quick)", re.IGNORECASE)


@dataclass(eq=False)
class _Chunk:
    start: int
    end: int
    text: str
    kind: str
    name: str


def _chunks(lines: list[str], is_python: bool) -> list[_Chunk]:
    module = parse_python("\n".join(lines)) if is_python else None
    inside = (
        {n - 1 for statement in module.body for n in line_range(statement)[1:]} if module else None
    )
    starts = [
        i
        for i, line in enumerate(lines)
        if line.strip()
        and (
            i not in inside
            if inside is not None
            else not (_CONTINUES.match(line) or lines[i - 1].startswith("@"))
        )
    ]
    chunks = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        while not lines[end - 1].strip():
            end -= 1
        own = lines[start:end]
        head = next((line for line in own if not line.startswith(("@", " ", ")"))), own[0])
        matches = ((kind, re.match(pattern, head)) for kind, pattern in _KINDS.items())
        kind, found = next(((kind, found) for kind, found in matches if found), ("statement", None))
        name = next(filter(None, found.groups()), "") if found else ""
        role = re.match(r"@\w+(\.\w+ter)", own[0])  # a property's setter shares its getter's name
        chunks.append(_Chunk(start, end, "\n".join(own), kind, name + (role[1] if role else "")))
    return chunks


def _resembles(a: _Chunk, b: _Chunk) -> bool:
    return difflib.SequenceMatcher(None, a.text[:2000], b.text[:2000]).ratio() > 0.7


def _imported(chunk: _Chunk) -> set[str]:
    names = re.sub(r"""^from \S+|["'].*?["']|#.*""", "", chunk.text)
    return set(re.findall(r"\w+", names)) - {"import", "from", "const", "require", "as"} or {
        chunk.text
    }


def _pair(ours: list[_Chunk], theirs: list[_Chunk]) -> dict[_Chunk, _Chunk]:
    """For chunks of the reply, the chunks of the file that they stand for."""

    last = max((chunk.start for chunk in theirs if chunk.kind in _DEFINITIONS), default=None)

    used = {
        word for chunk in ours if chunk.kind != "import" for word in re.findall(r"\w+", chunk.text)
    }

    def is_namesake(a: _Chunk, b: _Chunk) -> bool:
        # A value that trails the definitions is an example's, unless it looks like the file's.
        is_example = (
            b.kind == "value" and last is not None and b.start > last and not _resembles(a, b)
        )
        is_stub = "overload" in a.text.partition("\n")[0]
        return (
            bool(a.name)
            and a.name == b.name
            and not is_example
            and is_stub == ("overload" in b.text.partition("\n")[0])
        )

    def is_alike(a: _Chunk, b: _Chunk) -> bool:
        if a.kind != b.kind or a.name or b.name:
            return False
        if a.kind == "import":  # the same names from elsewhere, or others from the same place
            dropped = _imported(a) - _imported(b)
            is_same_place = a.text.split()[:3] == b.text.split()[:3]
            return not dropped or (
                is_same_place and a.text.startswith("from") and not dropped & used
            )
        return _resembles(a, b)

    pairs: dict[_Chunk, _Chunk] = {}
    free = list(ours)
    for matches in (
        lambda a, b: a.text == b.text,
        is_namesake,
        is_alike,
    ):
        for chunk in (chunk for chunk in theirs if chunk not in pairs):
            if partner := next((old for old in free if matches(old, chunk)), None):
                pairs[chunk] = partner
                free.remove(partner)
    return pairs


def merge(path: str, old: str, new: str, may_remove: bool = False) -> str:
    """The file's new text. With `may_remove`, a reply of about its size may drop definitions."""
    merged = _merged(old, new, path.endswith(".py"), may_remove)
    # Outside Python we cannot merge within a class or an object, but can see what would go.
    was, now = ({span.name for span in functions_of(path, text)} for text in (old, merged))
    lost = sorted(name for name in was - now if "anonymous" not in name)
    is_renamed = len(now) >= len(was) or (may_remove and len(merged) > len(old) * 0.7)
    if lost and not is_renamed and (parse_python(merged) or not path.endswith(".py")):
        raise EditError(f"leaves out {', '.join(lost[:3])}. Give the whole file")
    return merged


def _merged(old: str, new: str, is_python: bool, may_remove: bool) -> str:
    before, after = lines_of(old), lines_of(textwrap.dedent(new).strip("\n"))
    ours, theirs = _chunks(before, is_python), _chunks(after, is_python)
    example = next((c for c in theirs if _EXAMPLE.match(c.text) and c.text not in old), None)
    if example and any(c.kind in _DEFINITIONS and c.start < example.start for c in theirs):
        shown = [c for c in theirs if c.start > example.start and c.kind in _DEFINITIONS]
        if not shown:
            after = after[: example.start]
            theirs = [c for c in theirs if c.start < example.start]
    if not ours:
        return new
    pairs = _pair(ours, theirs)
    defined = [chunk for chunk in theirs if chunk.kind in _DEFINITIONS]
    if is_python and defined and all(_takes_self(c) or c not in pairs for c in defined):
        if (merged := _merge_methods(before, ours, theirs)) is not None:
            return merged

    lost = [chunk for chunk in ours if chunk not in pairs.values()]
    steps = [chunk for chunk in ours if chunk.kind in ("statement", "value", "main")]
    has_all = not any(chunk.kind in _DEFINITIONS for chunk in lost)
    is_abridged = any(_lost_members(pairs[c], c) for c in pairs if c.kind == "class" and is_python)
    size = len(_filled(after)) / len(_filled(before))
    keeps_steps = sum(chunk not in lost for chunk in steps) > len(steps) / 2
    is_whole = (
        (has_all and keeps_steps and not is_abridged)
        or (size > 0.5 and not any(chunk.kind in _DEFINITIONS for chunk in ours))  # a script
        or (size > 0.7 and may_remove and (keeps_steps or not steps))
    )
    if is_whole and not any(_is_still_needed(chunk, theirs) for chunk in lost):
        return _with_header(before, ours, lost, after)

    is_placed = any(chunk in pairs for chunk in defined) or all(
        chunk in pairs or chunk.kind in ("import", "comment") for chunk in theirs
    )
    if not theirs or not is_placed:
        raise EditError("holds only a part of it, and does not say where that goes")
    merged = "\n".join(_splice(before, ours, theirs, pairs, is_python)) + "\n"
    # If all that the reply does is to leave out an import, that is the fix.
    return (
        _with_header(before, ours, lost, after)
        if merged == old and has_all and not steps and not is_abridged
        else merged
    )


def _is_still_needed(lost: _Chunk, theirs: list[_Chunk]) -> bool:
    """Whether the reply left this out to be brief, rather than to remove it."""

    def binds(chunk: _Chunk) -> set[str]:
        return _imported(chunk) if chunk.kind == "import" else {chunk.name}

    if lost.kind == "main" or lost.text.startswith("module.exports"):
        return True
    words = {word for chunk in theirs for word in re.findall(r"\w+", chunk.text)}
    return bool(binds(lost) & words.difference(*map(binds, theirs)))


def _filled(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip()]


def _with_header(
    before: list[str], ours: list[_Chunk], lost: list[_Chunk], after: list[str]
) -> str:
    """Models drop shebangs, licences and module docstrings."""
    code = next((chunk.start for chunk in ours if chunk.kind != "comment"), 0)
    header = [chunk for chunk in ours if chunk.start < code]
    is_dropped = header and all(chunk in lost for chunk in header)
    return "\n".join([*(before[:code] if is_dropped else []), *after]).rstrip("\n") + "\n"


def _splice(
    before: list[str],
    ours: list[_Chunk],
    theirs: list[_Chunk],
    pairs: dict[_Chunk, _Chunk],
    is_python: bool,
) -> list[str]:
    splices: list[tuple[int, int, list[str]]] = []
    for place, chunk in enumerate(theirs):
        lines = lines_of(chunk.text)
        following = next(
            (
                pairs[c]
                for c in theirs[place:]
                if c in pairs and c.kind not in ("import", "comment")
            ),
            None,
        )
        if partner := pairs.get(chunk):
            splices.append((partner.start, partner.end, _replacement(partner, chunk, is_python)))
        elif chunk.kind == "import":
            code = next((c for c in ours if c.kind not in ("comment", "import")), ours[-1])
            imports = [c.end for c in ours if c.kind == "import" and c.start <= code.start]
            at = imports[-1] if imports else code.start
            splices.append((at, at, lines if imports else [*lines, ""]))
        elif following and chunk.kind != "comment":
            splices.append((following.start, following.start, [*lines, "", ""]))
        elif chunk.kind in _DEFINITIONS:
            at = max(partner.end for partner in pairs.values())
            splices.append((at, at, ["", "", *lines]))
        # What remains trails the last known chunk and is like nothing in the file: an example.
    lines = list(before)
    for start, end, replacement in reversed(sorted(splices, key=lambda splice: splice[:2])):  # noqa: C413  # ties keep their order
        lines[start:end] = replacement
    return lines


def _replacement(old: _Chunk, new: _Chunk, is_python: bool) -> list[str]:
    lines = lines_of(new.text)
    previous = lines_of(old.text)
    if old.kind == "class" and is_python and _lost_members(old, new):
        return _into_class(old, _body(new)[1])
    if old.kind == "class" and len(lines) <= len(previous) / 2:
        raise EditError(f"holds only a part of the class {old.name}")
    exported = re.match(r"export (default )?|pub ", previous[0])
    if exported and not lines[0].startswith(("export", "pub")):
        lines[0] = exported[0] + lines[0]
    if old.kind in _DEFINITIONS and not lines[0].startswith("@"):  # its decorators stay
        return previous[: next(i for i, line in enumerate(previous) if line[:1].isalpha())] + lines
    return lines


def _body(chunk: _Chunk) -> tuple[list[str], list[str], str]:
    """A Python class's heading, its body moved to the margin, and the indent that it had."""
    lines = lines_of(chunk.text)
    heading = next(
        (i for i, line in enumerate(lines, 1) if re.match(r"[^\s@].*:\s*(#.*)?$", line)), len(lines)
    )
    indent = re.match(r"[ \t]*", next(iter(_filled(lines[heading:])), ""))
    margin = indent[0] if indent else ""
    return lines[:heading], [line.removeprefix(margin) for line in lines[heading:]], margin


def _lost_members(old: _Chunk, new: _Chunk) -> set[str]:
    ours, theirs = ({member.name for member in _chunks(_body(c)[1], True)} for c in (old, new))
    return ours - theirs - {""}


def _into_class(owner: _Chunk, members: list[str]) -> list[str]:
    heading, body, margin = _body(owner)
    ours, theirs = _chunks(body, True), _chunks(members, True)
    pairs = _pair(ours, theirs)
    merged = _splice(body, ours, theirs, pairs, True) if pairs else [*body, "", *members]
    # A line of a string may start at the margin, and must stay there.
    as_written = dict(zip(body, lines_of(owner.text)[len(heading) :], strict=True))
    return heading + [as_written.get(line, margin + line) if line else line for line in merged]


def _takes_self(chunk: _Chunk) -> bool:
    first = re.search(r"def \w+\(\s*(\w*)", chunk.text) if chunk.kind == "function" else None
    return bool(first and first[1] in ("self", "cls"))


def _merge_methods(before: list[str], ours: list[_Chunk], theirs: list[_Chunk]) -> str | None:
    """Puts bare methods into the one class that has them."""
    methods = {(chunk.name, _takes_self(chunk)) for chunk in theirs if chunk.kind == "function"}
    owners = [
        owner
        for owner in ours
        if owner.kind == "class"
        and methods
        & {(member.name, _takes_self(member)) for member in _chunks(_body(owner)[1], True)}
    ]
    if len(owners) > 1:
        raise EditError(f"does not say which class {min(methods)[0]} belongs to")
    if not owners:
        return None
    members = lines_of("\n\n".join(chunk.text for chunk in theirs if chunk.kind != "import"))
    lines = [*before[: owners[0].start], *_into_class(owners[0], members), *before[owners[0].end :]]
    imports = [chunk for chunk in theirs if chunk.kind == "import"]
    merged = _chunks(lines, True)
    return "\n".join(_splice(lines, merged, imports, _pair(merged, imports), True)) + "\n"
