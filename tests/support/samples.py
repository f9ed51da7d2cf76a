import os
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parents[2]
PYTEST = [sys.executable, "-m", "pytest", "-q"]

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
WRONG = "def add(a, b):\n    return a * b\n"
CHECK = "assert add(5, 3) == 8\nassert add(0, 0) == 0\n"
TESTS = """\
from calc import add


def test_add():
    assert add(5, 3) == 8


def test_zero():
    assert add(0, 0) == 0
"""


def write(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        )
    return Path(folder)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in files
        if not {".bonsai", ".git"} & set(path.parts)
    }


def edits(*changes):
    """A reply in search-and-replace form, from (path, old, new) triples."""
    block = "{}\n<<<<<<< SEARCH\n{}\n=======\n{}\n>>>>>>> REPLACE\n"
    return "".join(block.format(*change) for change in changes)


def require(condition, what):
    """In CI nothing is skipped."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value


def running(word):
    """The live processes that have this word in their command line."""
    processes = psutil.process_iter(["cmdline"])
    return [process for process in processes if word in (process.info["cmdline"] or ())]
