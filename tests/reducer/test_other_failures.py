"""Failures that are not a steady exception, and results that lean on this machine."""

import json
import subprocess
import sys

import pytest

import bonsai_nb as bonsai
from support.reducing import reduced, texts
from support.samples import write

MAIN = [sys.executable, "-S", "main.py"]
LOOP = """\
import time

def step(n):
    return n - 2

def spare():
    return 1

print(spare())
n = 5
while n != 0:
    n = step(n)
    time.sleep(0.01)
print("done")
"""


@pytest.mark.slow
def test_a_hang_keeps_the_loop_that_a_repair_would_end():
    result = reduced({"main.py": LOOP, "notes.md": "x"}, MAIN, timeout=0.7)
    (left,) = texts(result).values()
    assert "does not end" in result.failure and "spare" not in left and "done" not in left
    subprocess.run([sys.executable, "-c", left.replace("- 2", "- 1")], check=True, timeout=20)
    assert json.loads((result.output / "bonsai-manifest.json").read_text())["format"] == 2
    assert bonsai.verify(result.output, final_runs=1)


def test_an_oracle_can_accept_a_hang_and_what_is_only_slow_is_none():
    files = {
        "main.py": "import time\nprint('waiting', flush=True)\ntime.sleep(2)\n",
        "spare.py": "x = 1\n",
    }
    with pytest.raises(bonsai.InputError, match="Raise `timeout=`"):
        reduced(files, MAIN, timeout=1)
    options = {"oracle": lambda run: run.exit_code is None, "only_reducer": "files"}
    assert set(reduced(files, MAIN, timeout=0.5, **options).files) == {"main.py"}


def test_a_warning_keeps_what_leads_to_it():
    script = """\
        import warnings
        print("starting")
        def check(size):
            if size >= 10:
                warnings.warn("too large")
        spare = [1, 2]
        size = 10
        check(size)
        print("done")
        """
    left = texts(reduced({"main.py": script}, MAIN, fail_on_output="too large"))["main.py"]
    assert "size >= 10" in left and "print" not in left and "spare" not in left


def test_an_order_that_depends_on_hashes_gets_a_seed():
    script = "spare = 1\nfirst = next(iter({'a', 'b'}))\n{'a': 1}[first]\n"
    result = reduced({"main.py": script}, MAIN, final_runs=None, snippet=True)
    assert "PYTHONHASHSEED" in result.notes[0] and "spare" not in texts(result)["main.py"]
    assert "PYTHONHASHSEED" in result.snippet and bonsai.verify(result.output, final_runs=8)


@pytest.mark.slow
def test_a_failure_that_no_seed_fixes_is_repeated():
    script = "import os\nspare = 1\n1 / (os.urandom(1)[0] & 1)\n"
    result = reduced({"main.py": script}, MAIN, stability_runs=12, final_runs=3)
    assert "less than 1% of the time" in result.notes[0] and "spare" not in texts(result)["main.py"]
    assert result.reproduced < result.final_runs and f"{result.reproduced} of" in result.state
    assert "now and then" in (result.output / "README.bonsai.md").read_text()
    assert bonsai.verify(result.output)


def test_a_step_that_only_held_under_the_tracer_is_taken_back():
    files = {
        "guard.py": "import builtins\nbuiltins.armed = True\n",
        "main.py": """\
            import builtins, os
            spare = 1
            __import__("guard")
            1 / (not (hasattr(builtins, "armed") or "BONSAI_LINES" in os.environ))
            """,
    }
    left = texts(reduced(files, MAIN))
    assert "armed" in left["guard.py"] and "spare" not in left["main.py"]


def test_a_sibling_checkout_comes_along(tmp_path, monkeypatch):
    files = {
        "helper.py": "def f():\n    return {}['x']\n\nSPARE = 1\n",
        "diary.py": "PRIVATE = 1\n",
    }
    monkeypatch.setenv("PYTHONPATH", str(write(tmp_path / "sibling", files)))
    result = reduced({"main.py": "import helper\nhelper.f()\n"}, MAIN)
    assert texts(result)["bonsai-outside/helper.py"] == "def f():\n    return {}['x']\n"
    assert len(result.files) == 2
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("BONSAI_HOME", str(tmp_path / "someone else"))
    assert bonsai.verify(result.output, final_runs=1)


def test_what_cannot_come_along_is_not_verified(tmp_path, monkeypatch, confinement):
    sibling = write(tmp_path / "sibling", {"helper.py": "{}['x']\n", "zero.txt": "0"})
    monkeypatch.setenv("PYTHONPATH", str(sibling))
    monkeypatch.setenv("HOME", str(sibling))
    scripts = {
        "PYTHONPATH": "__import__('helper')",
        "files outside": f"1 / int(open('{sibling}/zero.txt').read())",
        "the project": "import pathlib\n1 / int((pathlib.Path.home() / 'zero.txt').read_text())",
    }
    for said, script in scripts.items():
        project = write(tmp_path / said, {"main.py": f"{script}\n"})
        result = bonsai.reduce(MAIN, project, final_runs=1, read=[sibling])
        assert not result.verified and said in result.problems[-1]
