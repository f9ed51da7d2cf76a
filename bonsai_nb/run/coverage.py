"""Which of the project's code ran. Our Python tracer and V8 both leave their answers in one folder."""

import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from bonsai_nb.core.snapshot import Files
from bonsai_nb.run.sandbox import PROBE

OUTSIDE_TESTS = ""  # imports, and all of a program that has no tests
ANY_TEST = "node"  # V8 does not tell tests apart: this stands for what ran inside functions

Lines = dict[str, set[int]]  # by path
Idle = dict[str, list[tuple[int, int]]]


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
    for test, spent, found in _python(folder):
        seconds[test] += spent
        for path, numbers in found.items():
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
        if offsets := _byte_offsets(script, data):
            mask = ran.setdefault(path, bytearray(len(data)))
            for start, end in _spans(script["functions"], offsets):
                mask[start:end] = b"\1" * (end - start)
            if numbers := _lines_of(_spans(script["functions"][1:], offsets), data):
                lines[ANY_TEST].setdefault(path, set()).update(numbers)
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


def _byte_offsets(script: dict[str, Any], data: bytes) -> Sequence[int]:
    """For each UTF-16 unit, which is what V8 counts, and for the end. Empty if it ran other text."""
    offsets: Sequence[int] = range(len(data) + 1)
    if not data.isascii():
        found = offsets = [0]
        for letter in data.decode(errors="surrogateescape"):
            size = len(letter.encode(errors="surrogateescape"))
            found += [found[-1], found[-1] + size] if size == 4 else [found[-1] + size]
    surplus = script["functions"][0]["ranges"][0]["endOffset"] - (len(offsets) - 1)
    if surplus == -1 and data.startswith(b"\xef\xbb\xbf"):
        return offsets[1:]
    # Node's own type stripping keeps offsets, and adds a line. Jest, Vitest and tsx move them.
    added = len(f"\n\n//# sourceURL={script['url']}")
    return offsets if surplus in (0, added, added - len("file://")) else ()


def _spans(functions: list[dict[str, Any]], offsets: Sequence[int]) -> list[tuple[int, int]]:
    """The bytes that ran. An inner range overrules the one around it."""
    ranges = [found for function in functions for found in function["ranges"]]
    mask = bytearray(len(offsets) - 1)
    for found in sorted(ranges, key=lambda found: found["startOffset"] - found["endOffset"]):
        start, end = found["startOffset"], min(found["endOffset"], len(mask))
        mask[start:end] = bytes([bool(found["count"])]) * max(0, end - start)
    return [(offsets[run.start()], offsets[run.end()]) for run in re.finditer(b"\1+", mask)]


def _lines_of(spans: list[tuple[int, int]], data: bytes) -> set[int]:
    starts, numbers = _line_starts(data), set()
    for start, end in spans:
        for number in range(bisect_right(starts, start), bisect_left(starts, end) + 1):
            if data[max(start, starts[number - 1]) : min(end, starts[number])].strip():
                numbers.add(number)
    return numbers
