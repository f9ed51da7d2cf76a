"""The one editor. People and models see clean text; untouched lines keep their exact bytes."""

import ast
import codecs
import contextlib
import difflib
import io
import re
import threading
import tokenize
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import AnyStr

from bonsai_nb.core.errors import EditError, NoMatch
from bonsai_nb.core.snapshot import File, Files, Snapshot, inside_path

_FILTERS = threading.RLock()
_GIT_MODES = {"file": b"100644", "executable": b"100755", "link": b"120000"}
_UNDECODED = re.compile("[\udc80-\udcff]")


def text_of(path: str, file: File) -> str:
    """The file with no BOM, `\\n` line ends, and U+FFFD for each byte that is not text."""
    raw = file.data.removeprefix(codecs.BOM_UTF8)
    text = raw.decode(_encoding(path, raw), "surrogateescape")
    return _UNDECODED.sub("\ufffd", unix_newlines(text))


def unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def lines_of(text: str) -> list[str]:
    """Unlike `str.splitlines`, leaves form feeds and U+2028 inside their lines."""
    return text.removesuffix("\n").split("\n") if text else []


def is_text(file: File) -> bool:
    return file.mode != "link" and b"\0" not in file.data[:8000]


@contextlib.contextmanager
def compiling_quietly() -> Iterator[None]:
    """The warnings would be about the user's escapes.

    The filters belong to the whole process. Two threads that swapped them at once would leave
    the user's own warnings off for good.
    """
    with _FILTERS, warnings.catch_warnings(action="ignore"):
        yield


def parse_python(text: str) -> ast.Module | None:
    try:
        with compiling_quietly():
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _encoding(path: str, raw: bytes) -> str:
    if not path.endswith(".py"):
        return "utf-8"
    try:
        return tokenize.detect_encoding(io.BytesIO(raw).readline)[0]
    except SyntaxError:  # a wrong declaration may be the very bug
        return "utf-8"


def differences(
    old: Sequence[AnyStr], new: Sequence[AnyStr]
) -> Iterator[tuple[int, int, int, int]]:
    """Yields (start, end, new start, new end) for each run of lines that differs."""
    shortest = min(len(old), len(new))
    head = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - head) if old[~i] != new[~i]), shortest - head)
    matcher = difflib.SequenceMatcher(
        None, old[head : len(old) - tail], new[head : len(new) - tail]
    )
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield head + start, head + end, head + new_start, head + new_end


def rewrite(snapshot: Files, path: str, text: str) -> File:
    """The file at `path` changed to read `text`, in its own encoding and line ends."""
    file = snapshot.get(inside_path(path))
    text = unix_newlines(text).removeprefix("\ufeff")
    if file is None:
        _require_room(snapshot, path)
        file = File(b"")
    if not is_text(file):
        raise EditError(f"{path} is not a text file.")

    raw = file.data.removeprefix(codecs.BOM_UTF8)
    encoding = _encoding(path, raw)
    old, new = raw.splitlines(keepends=True), lines_of(text)
    usual = next(filter(None, map(_line_end, old)), b"\n")
    unterminated = bool(old) and not _line_end(old[-1])
    if unterminated:
        old[-1] += usual

    lines, position = [], 0
    for start, end, new_start, new_end in differences(lines_of(text_of(path, file)), new):
        lines += old[position:start]
        # Bytes that are not text reach the editor as U+FFFD; give them back in order.
        undecoded = _UNDECODED.findall(b"".join(old[start:end]).decode(encoding, "surrogateescape"))
        for offset, line in enumerate(new[new_start:new_end]):
            while undecoded and "\ufffd" in line:
                line = line.replace("\ufffd", undecoded.pop(0), 1)
            ending = _line_end(old[start + offset]) if start + offset < end else usual
            try:
                lines.append(line.encode(encoding, "surrogateescape") + ending)
            except UnicodeEncodeError as error:
                letter = error.object[error.start]
                raise EditError(f"{path} is in {encoding}, which has no {letter!r}.") from None
        position = end
    lines += old[position:]
    if unterminated and lines:
        lines[-1] = lines[-1].rstrip(b"\r\n")
    bom = file.data[: len(file.data) - len(raw)]
    return File(bom + b"".join(lines), file.mode)


def _line_end(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]


def _require_room(snapshot: Files, path: str) -> None:
    for other in snapshot:
        if path.startswith(other + "/") or other.startswith(path + "/"):
            raise EditError(f"{path} cannot be created, because {other} is in the way.")


def replace_once(text: str, old: str, new: str) -> str:
    """Replaces the one place that `old` means: whole lines first, else a whole-word fragment."""
    if not old.strip():
        raise EditError("has no text to search for")
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    for tidy in (str, str.rstrip, str.strip):
        tidied, target = [tidy(line) for line in lines], [tidy(line) for line in wanted]
        starts = [
            i
            for i, line in enumerate(tidied)
            if line == target[0] and tidied[i : i + len(target)] == target
        ]
        if starts:
            _require_one([start + 1 for start in starts])
            found = slice(starts[0], starts[0] + len(wanted))
            lines[found] = _reindent(lines_of(new), wanted, lines[found])
            return "\n".join(lines)

    hits = places_of(text, old.strip("\n"))
    _require_one([text.count("\n", 0, hit.start) + 1 for hit in hits])
    return text[: hits[0].start] + new.strip("\n") + text[hits[0].stop :]


def replace_exact(text: str, old: str, new: str) -> str | None:
    """Replaces `old` letter for letter, or returns None if it is not there in that form."""
    if not (hits := places_of(text, old) if old.strip() else []):
        return None
    _require_one([text.count("\n", 0, hit.start) + 1 for hit in hits])
    return text[: hits[0].start] + new + text[hits[0].stop :]


def places_of(text: str, fragment: str) -> list[range]:
    """The first ten, overlapping or not. None starts or ends inside a word."""
    before = r"(?<!\w)" if re.match(r"\w", fragment[0]) else ""
    after = r"(?!\w)" if re.match(r"\w", fragment[-1]) else ""
    hits = islice(re.finditer(f"{before}(?={re.escape(fragment)}{after})", text), 10)
    return [range(hit.start(), hit.start() + len(fragment)) for hit in hits]


def _require_one(line_numbers: list[int]) -> None:
    if not line_numbers:
        raise NoMatch("matches nothing in the file")
    if len(line_numbers) > 1:
        *first, last = map(str, line_numbers[:10])
        raise EditError(f"matches lines {', '.join(first)} and {last}; it needs more context")


def _reindent(new: list[str], wanted: list[str], found: list[str]) -> list[str]:
    """Shifts `new` by as much as the searched lines were off, if they were all off alike."""
    pairs = [(_indent(w), _indent(f)) for w, f in zip(wanted, found, strict=True) if w.strip()]
    theirs, ours = min(pairs, key=lambda pair: len(pair[0]))
    if all(w == f for w, f in pairs):
        return new
    if any(ours + w.removeprefix(theirs) != f for w, f in pairs):
        raise EditError("matches only with different indentation")
    return [ours + line.removeprefix(theirs) if line.strip() else line for line in new]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def unified_diff(before: Snapshot, after: Snapshot, paths: Iterable[str]) -> bytes:
    """A diff that `git apply` accepts, line ends and a missing final newline included."""
    out: list[bytes] = []
    for path in sorted(paths):
        old, new = before.get(path), after.get(path)
        if old == new:
            continue
        name = path.encode(errors="surrogateescape")
        out.append(b"diff --git a/%b b/%b\n" % (name, name))
        if old is None or new is None:
            (mode,) = (_GIT_MODES[file.mode] for file in (old, new) if file)
            out.append(b"%b file mode %b\n" % (b"deleted" if old else b"new", mode))
        elif {old.mode, new.mode} == {"file", "executable"}:
            out.append(b"old mode %b\nnew mode %b\n" % (_GIT_MODES[old.mode], _GIT_MODES[new.mode]))
        tab = b"\t" if b" " in name else b""
        for line in difflib.diff_bytes(
            difflib.unified_diff,
            io.BytesIO(old.data if old else b"").readlines(),
            io.BytesIO(new.data if new else b"").readlines(),
            b"a/" + name + tab if old else b"/dev/null",
            b"b/" + name + tab if new else b"/dev/null",
        ):
            out.append(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n")
    return b"".join(out)
