"""The time to a confirmed fix of a one-token bug, and that of one run, against plain pytest.

Run it with the Python of a plain install: python tests/benchmarks/first_fix.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bonsai_nb as bonsai

CODE = "def mean(xs):\n    return sum(xs) / (len(xs) - 1)\n\n\ndef total(xs):\n    return sum(xs)\n"
TESTS = """from stats import mean, total

def test_mean():
    assert mean([2, 4]) == 3

def test_total():
    assert total([2, 4]) == 6
"""
PYTEST = [sys.executable, "-m", "pytest", "-q"]


def seconds(work, times):
    def once():
        started = time.monotonic()
        work()
        return time.monotonic() - started

    return statistics.median(once() for _ in range(times))


with tempfile.TemporaryDirectory() as top:
    os.environ["BONSAI_HOME"] = f"{top}/home"
    folder = Path(top, "p")
    folder.mkdir()
    for name, text in {"stats.py": CODE, "test_stats.py": TESTS, "pyproject.toml": ""}.items():
        (folder / name).write_text(text)
    fix = [sys.executable, "-m", "bonsai_nb", "fix", ".", "--", *PYTEST]
    plain = seconds(lambda: subprocess.run(PYTEST, cwd=folder, capture_output=True), 5)
    run = seconds(lambda: bonsai.Session(folder, PYTEST), 5)
    fixed = seconds(lambda: subprocess.run(fix, cwd=folder, capture_output=True, check=True), 3)
    print(f"plain {plain:.2f} s; a session's first run {run:.2f} s")
    print(f"`fix` {fixed:.2f} s, or {fixed / plain:.1f} plain runs")
