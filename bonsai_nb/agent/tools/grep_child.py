"""Stands in for ripgrep: `grep_child.py PATTERN`. A process, so that a slow pattern can be ended."""

import os
import re
import sys
from pathlib import Path


def main(pattern: str) -> int:
    try:
        search = re.compile(pattern).search
    except (re.error, OverflowError, RecursionError):
        return 2
    for path in sorted(filter(Path.is_file, Path().rglob("*"))):
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            if search(line.decode()):
                shown = line if len(line) <= 2000 else b"[Omitted long matching line]"
                sys.stdout.buffer.write(b"%b\0%d:%b\n" % (os.fsencode(path), number, shown))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
