"""A loop that will never end is stopped on evidence, and a slow one never is."""

import subprocess
import sys
import textwrap

import pytest

import bonsai_nb as bonsai
from bonsai_nb.run.sandbox import PROBE
from support.samples import write

ENDLESS = {
    "no step": "i = t = 0\nwhile i < len(xs):\n    t += xs[i]",
    "wrong way": "i = 0\nwhile i < len(xs):\n    i -= 1",
    "steps over": "n = 7\nwhile n != 0:\n    n -= 2",
    "bisection": "lo, hi = 0, 2\nwhile lo < hi:\n    mid = (lo + hi) // 2\n    if xs[mid] < 9:\n"
    "        lo = mid\n    else:\n        hi = mid",
    "grows a list": "out, n = [], 3\nwhile n:\n    out.append(n % 10)",
    "calls a helper": "n = 3\nwhile n > 0:\n    step()",
    "newton": "x = 1.0\nwhile abs(x - 2) > 0.1:\n    x = (x + 2 / x) / 2",
    "while True": "a, b = 3, 4\nwhile True:\n    a, b = b, a\n    if a == b:\n        break",
    "inner loops end": "go = True\nwhile go:\n    for x in xs:\n        j = x\n        while j:\n"
    "            j -= 1",
}
SLOW = {
    "counts": "i = 0\nwhile i < 10**12:\n    i += 1",
    "waits": "end = time.time() + 99\nwhile time.time() < end:\n    pass",
    "waits by a method": "clock = Clock()\nwhile not clock.is_over():\n    pass",
    "waits by a flag": "done = False\nwhile not done:\n    done = now() < 0",
    "a global": "while not finished:\n    step()",
    "an object": "box = Clock()\nother = [box]\nwhile not box.done:\n    other[0].tick()",
    "a queue": "todo = [0]\nwhile todo:\n    n = todo.pop()\n    todo += [n + 1, n + 1]",
    "an iterator": "it = iter(range(10**12))\nwhile True:\n    next(it)",
    "wraps round": "i = 1\nwhile i != 0:\n    i = (i + 1) % 10**12",
    "until an error": "i = 0\ngo = True\ntry:\n    while go:\n        i += 1\n"
    "        range(10**12)[i]\nexcept IndexError:\n    pass",
    "chance": "r = 0\nwhile r != 7:\n    r = random.randrange(2) * 2",
    "many short": "for _ in range(10**12):\n    j = 2\n    while j:\n        j -= 1",
}
HARNESS = """
import random, signal, time
from time import time as now
from bonsai_probe import spin

finished, steps = False, 0
def step():
    global steps
    steps += 1
class Clock:
    done, ticks = False, 0
    def is_over(self): return time.time() < 0
    def tick(self): self.ticks += 1
class Stop(BaseException): pass
def stop(**_): raise Stop("spins")
def on_timer(_, frame):
    if looked: raise Stop("goes on")
    looked.append(1)
    spin.look(frame, stop)
signal.signal(signal.SIGPROF, on_timer)
{functions}
for f in functions:
    looked = []
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.3)
    try: f([1, 2, 3])
    except Stop as end: print(end)
signal.setitimer(signal.ITIMER_PROF, 0)
"""


@pytest.mark.parametrize(("loops", "expected"), [(ENDLESS, "spins"), (SLOW, "goes on")])
def test_loops_are_told_apart(tmp_path, loops, expected):
    bodies = (textwrap.indent(body, "    ") for body in loops.values())
    functions = "".join(f"def f(xs):\n{body}\nfunctions.append(f)\n" for body in bodies)
    write(tmp_path, {"m.py": HARNESS.format(functions=f"functions = []\n{functions}")})
    env = {"PYTHONPATH": str(PROBE), "BONSAI_COPY": str(tmp_path)}
    output = subprocess.check_output([sys.executable, tmp_path / "m.py"], env=env, text=True)
    assert dict(zip(loops, output.splitlines(), strict=True)) == dict.fromkeys(loops, expected)


def test_a_spinning_test_is_named_and_fixed(tmp_path):
    code = (
        "def total(n):\n    t = 0\n    while n > 0:\n        t += n\n        n += 1\n    return t\n"
    )
    tests = "from calc import total\ndef test_none(): assert total(0) == 0\n"
    tests += "def test_some(): assert total(3) == 6\n"
    root = write(tmp_path / "p", {"calc.py": code, "test_calc.py": tests})
    s = bonsai.Session(root, [sys.executable, "-m", "pytest"])
    assert s.root.reason == "The check loops for ever in `test_calc.py::test_some`."
    assert "calc.py:3" in s.root.result.messages["test_calc.py::test_some"]
    s.fix(n=1)
    assert "+        n -= 1" in s.best.diff
