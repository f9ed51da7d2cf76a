"""Which of the project's code ran. Our Python tracer and V8 both leave their answers in one folder."""

import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlparse

from bonsai_nb.core.snapshot import Files
from bonsai_nb.run.sandbox import PROBE

OUTSIDE_TESTS = ""  # imports, and all of a program that has no tests
ANY_TEST = "node"  # V8 does not tell tests apart: this stands for what ran inside functions

Lines = dict[str, set[int]]  # by path
Idle = dict[str, list[tuple[int, int]]]
_Ranges = tuple[tuple[int, int, bool], ...]  # V8's: start, end, and whether it ran


class _Ran(NamedTuple):
    spans: list[tuple[int, int]]
    lines: set[int]  # those inside functions


@dataclass(frozen=True)
class Coverage:
    lines: dict[str, Lines] = field(default_factory=dict)  # by test
    seconds: dict[str, float] = field(default_factory=dict)  # by test
    # The byte ranges that did not run. It has a key for each file whose execution was seen.
    idle: Idle = field(default_factory=dict)

    def renamed(self, rename: Callable[[str], str]) -> "Coverage":
        lines = {rename(test): found for test, found in self.lines.items()}
        seconds = {rename(test): spent for test, spent in self.seconds.items()}
        return Coverage(lines, seconds, self.idle)


def variables(folder: Path) -> dict[str, str]:
    return {"NODE_V8_COVERAGE": str(folder), "BONSAI_LINES": str(folder)}


def with_tracer(argv: Sequence[str]) -> list[str]:
    """Python started with -S, -I or -E would not load the tracer by itself."""
    flags = list(takewhile(lambda word: re.fullmatch("-[BdEIOPqsSuv]+", word), argv[1:]))
    rest = argv[1 + len(flags) :]
    is_deaf = "python" in Path(argv[0]).name and re.search("[SIE]", "".join(flags))
    if is_deaf and rest and (rest[0] == "-m" or not rest[0].startswith("-")):
        return [argv[0], *flags, str(PROBE / "bonsai_probe" / "tracer.py"), *rest]
    return list(argv)


def read_coverage(folder: Path, files: Files, root: Path) -> Coverage:
    lines: dict[str, Lines] = defaultdict(dict)
    seconds: dict[str, float] = defaultdict(float)
    python: Lines = defaultdict(set)
    for test, spent, by_path in _python(folder):
        seconds[test] += spent
        for path, numbers in by_path.items():
            lines[test].setdefault(path, set()).update(numbers)
            python[path] |= numbers

    ran: dict[str, bytearray] = {}  # 1 for each byte that ran in any process
    for path in python.keys() & files.keys():
        mask = ran[path] = bytearray(len(files[path].data))
        starts = _line_starts(files[path].data)
        for start, end in (starts[n - 1 : n + 1] for n in python[path] if 0 < n < len(starts)):
            mask[start:end] = b"\1" * (end - start)
    for path, script in _v8(folder, files, root):
        data = files[path].data
        top, *functions = (
            tuple((r["startOffset"], r["endOffset"], bool(r["count"])) for r in function["ranges"])
            for function in script["functions"]
        )
        if found := _script(data, len(script["url"]), top, tuple(chain(*functions))):
            mask = ran.setdefault(path, bytearray(len(data)))
            for start, end in found.spans:
                mask[start:end] = b"\1" * (end - start)
            if found.lines:
                lines[ANY_TEST].setdefault(path, set()).update(found.lines)
    idle = {path: [run.span() for run in re.finditer(b"\0+", mask)] for path, mask in ran.items()}
    return Coverage(dict(lines), dict(seconds), idle)


def _dumps(folder: Path, pattern: str) -> Iterator[bytes]:
    for dump in () if folder.is_symlink() else sorted(folder.glob(pattern)):
        if dump.is_file() and not dump.is_symlink():
            yield dump.read_bytes()


def _line_starts(data: bytes) -> list[int]:
    return [0, *accumulate(map(len, data.splitlines(keepends=True)))]


def _python(folder: Path) -> Iterator[tuple[str, float, Lines]]:
    """See `tracer.py` for the format."""
    for dump in _dumps(folder, "*.lines"):
        for row in dump.decode(errors="replace").split("\0\n")[:-1]:
            try:
                test, spent, *rest = row.split("\0")
                pairs = zip(rest[::2], rest[1::2], strict=True)
                yield test, float(spent), {p: set(map(int, found.split())) for p, found in pairs}
            except ValueError:  # not ours
                continue


def _v8(folder: Path, files: Files, root: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    for dump in _dumps(folder, "*.json"):
        try:
            scripts = json.loads(dump)["result"]
        except (ValueError, KeyError):  # the process was killed while writing it
            continue
        for script in scripts:
            path = unquote(urlparse(script["url"]).path).removeprefix(f"{root}/")
            if script["url"].startswith("file:") and path in files:
                yield path, script


@lru_cache(256)  # from one candidate to the next, most files run just as they did
def _script(data: bytes, url_length: int, top: _Ranges, functions: _Ranges) -> _Ran | None:
    if not (offsets := _byte_offsets(data, top[0][1], url_length)):
        return None
    return _Ran(_spans(top + functions, offsets), _lines_of(_spans(functions, offsets), data))


def _byte_offsets(data: bytes, units: int, url_length: int) -> Sequence[int]:
    """For each UTF-16 unit, which is what V8 counts, and for the end. Empty if it ran other text."""
    offsets: Sequence[int] = range(len(data) + 1)
    if not data.isascii():
        found = offsets = [0]
        for letter in data.decode(errors="surrogateescape"):
            size = len(letter.encode(errors="surrogateescape"))
            found += [found[-1], found[-1] + size] if size == 4 else [found[-1] + size]
    surplus = units - (len(offsets) - 1)
    if surplus == -1 and data.startswith(b"\xef\xbb\xbf"):
        return offsets[1:]
    # Node's own type stripping keeps offsets, and adds a line. Jest, Vitest and tsx move them.
    added = len("\n\n//# sourceURL=") + url_length
    return offsets if surplus in (0, added, added - len("file://")) else ()


def _spans(ranges: _Ranges, offsets: Sequence[int]) -> list[tuple[int, int]]:
    """The bytes that ran. An inner range overrules the one around it."""
    mask = bytearray(len(offsets) - 1)
    for start, end, has_run in sorted(ranges, key=lambda found: found[0] - found[1]):
        mask[start:end] = bytes([has_run]) * max(0, min(end, len(mask)) - start)
    return [(offsets[run.start()], offsets[run.end()]) for run in re.finditer(b"\1+", mask)]


def _lines_of(spans: list[tuple[int, int]], data: bytes) -> set[int]:
    starts, numbers = _line_starts(data), set()
    for start, end in spans:
        for number in range(bisect_right(starts, start), bisect_left(starts, end) + 1):
            if data[max(start, starts[number - 1]) : min(end, starts[number])].strip():
                numbers.add(number)
    return numbers
