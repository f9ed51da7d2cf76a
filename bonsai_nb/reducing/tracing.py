"""Asks Python and V8 which code ran, and gives the answer as the byte ranges that did not."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from bonsai_nb.core.snapshot import Files
from bonsai_nb.running.sandbox import PROBE

Idle = dict[str, list[tuple[int, int]]]  # has a key for each file whose execution was seen


def variables(folder: Path) -> dict[str, str]:
    return {"NODE_V8_COVERAGE": str(folder), "BONSAI_LINES": str(folder)}


def command(argv: Sequence[str]) -> list[str]:
    """Python started with -S, -I or -E would not load the tracer by itself."""
    flags = list(_leading_flags(argv[1:]))
    rest = argv[1 + len(flags) :]
    is_deaf = "python" in Path(argv[0]).name and re.search("[SIE]", "".join(flags))
    if is_deaf and rest and (rest[0] == "-m" or not rest[0].startswith("-")):
        return [argv[0], *flags, str(PROBE / "bonsai_probe" / "lines.py"), *rest]
    return list(argv)


def _leading_flags(words: Sequence[str]) -> Iterator[str]:
    for word in words:
        if not re.fullmatch("-[BdEIOPqsSuv]+", word):
            return
        yield word


def idle_ranges(folder: Path, files: Files, root: Path) -> Idle:
    ran: dict[str, bytearray] = {}  # 1 for each byte that ran in any process
    for path, start, end in [*_python(folder, files), *_v8(folder, files, root)]:
        mask = ran.setdefault(path, bytearray(len(files[path].data)))
        mask[start:end] = b"\1" * (end - start)
    return {
        path: [found.span() for found in re.finditer(b"\0+", mask)] for path, mask in ran.items()
    }


def _python(folder: Path, files: Files) -> Iterator[tuple[str, int, int]]:
    for dump in folder.glob("*.lines"):
        for row in dump.read_text("utf-8", "replace").splitlines():
            numbers, _, path = row.partition("\t")
            if path in files and re.fullmatch(r"[\d ]*", numbers):
                starts = [0, *accumulate(map(len, files[path].data.splitlines(keepends=True)))]
                yield path, 0, 0
                for number in map(int, numbers.split()):
                    if 0 < number < len(starts):
                        yield path, starts[number - 1], starts[number]


def _v8(folder: Path, files: Files, root: Path) -> Iterator[tuple[str, int, int]]:
    for dump in folder.glob("*.json"):
        try:
            scripts = json.loads(dump.read_bytes())["result"]
        except (ValueError, KeyError):  # the process was killed while writing it
            continue
        for script in scripts:
            if script["url"].startswith("file:"):
                path = unquote(urlparse(script["url"]).path).removeprefix(f"{root}/")
                if path in files:
                    yield from ((path, *span) for span in _v8_script(script, files[path].data))


def _v8_script(script: dict[str, Any], data: bytes) -> Iterator[tuple[int, int]]:
    ranges = [found for function in script["functions"] for found in function["ranges"]]
    offsets = _byte_offsets(data)
    surplus = ranges[0]["endOffset"] - (len(offsets) - 1)
    if surplus == -1 and data.startswith(b"\xef\xbb\xbf"):
        offsets, surplus = offsets[1:], 0
    # Node's own type stripping keeps offsets, and adds a line. Jest, Vitest and tsx move them.
    if surplus and surplus - len("\n\n//# sourceURL=") not in (
        len(script["url"]),
        len(script["url"]) - 7,
    ):
        return
    mask = bytearray(len(offsets) - 1)
    for found in sorted(ranges, key=lambda found: found["startOffset"] - found["endOffset"]):
        start, end = found["startOffset"], min(found["endOffset"], len(mask))
        mask[start:end] = bytes([bool(found["count"])]) * max(0, end - start)
    yield 0, 0
    yield from ((offsets[run.start()], offsets[run.end()]) for run in re.finditer(b"\1+", mask))


def _byte_offsets(data: bytes) -> Sequence[int]:
    """For each UTF-16 unit, which is what V8 counts, and for the end."""
    if data.isascii():
        return range(len(data) + 1)
    offsets = [0]
    for letter in data.decode(errors="surrogateescape"):
        size = len(letter.encode(errors="surrogateescape"))
        offsets += [offsets[-1]] * (size == 4) + [offsets[-1] + size]
    return offsets
