"""What the reducer itself costs: on 20,000 irrelevant files, and on ten times the code."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bonsai_nb as bonsai

MAIN = [sys.executable, "-S", "main.py"]


def peak():
    """In MB. Unlike getrusage, this does not count the parent's."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def clutter(scratch):
    for number in range(20_000):
        (folder := scratch / "project" / str(number // 200)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").write_text(f"{number}\n")
    (scratch / "project" / "main.py").write_text("1 / 0\n")
    started = time.monotonic()
    subprocess.run(["cp", "-a", scratch / "project", scratch / "copy"], check=True)
    copying = time.monotonic() - started
    result = bonsai.reduce(MAIN, scratch / "project")
    seconds = time.monotonic() - started - copying
    gone = next(step.runs for step in result.steps if step.files == 1)
    print(f"20,000 files: gone after {gone} runs; {seconds:.1f} s in all, cp -a {copying:.2f} s")


def code(scratch, modules):
    """Every module is imported, so that every one has to be parsed."""
    (project := scratch / "project").mkdir()
    for module in range(modules):
        body = "def f{0}(x):\n    # Step {0}.\n    if x > {0}:\n        return f{1}(x - 1)\n    return 1 / x\n"
        text = "\n\n".join(body.format(n, (n + 1) % 40) for n in range(40))
        (project / f"m{module}.py").write_text(text)
    imports = "".join(f"import m{module}\n" for module in range(modules))
    (project / "main.py").write_text(f"{imports}m3.f0(0)\n")
    before, started = peak(), time.process_time()
    result = bonsai.reduce(MAIN, project)
    grown = peak() - before
    own = time.process_time() - started
    print(f"{result!r}: {result.runs} runs, {own:.1f} s of our own, {grown:.0f} MB more memory")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BONSAI_HOME"] = f"{scratch}/home"
        if sys.argv[1:]:
            code(Path(scratch), int(sys.argv[1]))
        else:
            clutter(Path(scratch))
            for modules in ("100", "1000"):  # each in a process of its own, for its peak memory
                subprocess.run([sys.executable, __file__, modules], check=True)
