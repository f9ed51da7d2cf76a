"""Bisection: seeded histories, real regressions, and the time beside `git bisect run`.

    python tests/benchmarks/bisection.py seeded [FIRST LAST]
    python tests/benchmarks/bisection.py releases
    python tests/benchmarks/bisection.py commits CLONE GOOD BAD SCRIPT

`commits` takes a clone of an installable Python project, and a script that fails at BAD.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import bonsai_nb as bonsai
from support.histories import git, history

# The good release, the bad one, the code, and the release that is expected to be the first bad one.
RELEASES = [
    (
        "tabulate==0.8.9",
        "0.9.0",
        "import numpy as np\nfrom tabulate import tabulate\ntabulate([[np.ones(3), 'a']])",
        "0.9.0",
    ),
    ("jinja2==3.0.0", "3.1.6", "from jinja2 import Markup\nMarkup('a')", "3.1.0"),
    ("werkzeug==2.2.0", "3.0.6", "from werkzeug.urls import url_quote\nurl_quote('a')", "3.0.0"),
    ("packaging==20.4", "24.2", "from packaging.version import parse\nparse('new')", "22.0"),
    ("itsdangerous==1.1.0", "2.2.0", "from itsdangerous import json\njson.dumps(1)", "2.1.0"),
]


def seeded(top, first=100, last=150):
    exact = ranges = wrong = 0
    for seed in range(int(first), int(last)):
        good, culprit = history(top / str(seed), seed)
        found = bonsai.Session(top / str(seed), [sys.executable, "-S", "check.py"]).bisect(good)
        is_right = culprit in found.suspects and found.commit in (culprit, None)
        wrong += not is_right
        exact += is_right and bool(found.commit)
        ranges += is_right and not found.commit
    print(f"{exact} named exactly, {ranges} as a range that holds it, {wrong} wrong")


def releases(top):
    for good, bad, code, expected in RELEASES:
        started = time.monotonic()
        found = bonsai.Session(code, trust=True).bisect(good, bad)
        mark = "right" if found.release == expected else f"WRONG, not {expected}"
        print(
            f"{good}: {found.release} ({mark}), {found.runs} runs, {time.monotonic() - started:.0f} s"
        )


def commits(top, clone, good, bad, script):
    git(top, "clone", "-q", str(Path(top, clone)), "p")
    folder = top / "p"
    git(folder, "checkout", "-q", bad)
    shutil.copy(script, top / "repro.py")
    needs = ["numpy"] if "numpy" in Path(script).read_text() else []

    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "venv", top / "env"], check=True)
    step = f"{top}/env/bin/pip install -q . {' '.join(needs)} || exit 125; {top}/env/bin/python {top}/repro.py"
    git(folder, "bisect", "start", bad, good)
    git(folder, "bisect", "run", "sh", "-c", step)
    theirs, their_time = git(folder, "rev-parse", "refs/bisect/bad"), time.monotonic() - started
    git(folder, "bisect", "reset")
    git(folder, "clean", "-qfdx")

    shutil.copy(script, folder / "repro.py")
    started = time.monotonic()
    found = bonsai.repo(folder).session(check=[sys.executable, "repro.py"]).bisect(good)
    our_time = time.monotonic() - started
    print(found.diff)
    print(f"git bisect run: {theirs[:10]} in {their_time:.1f} s")
    print(f"bonsai_nb: {found.commit and found.commit[:10]} in {our_time:.1f} s, {found.runs} runs")


if __name__ == "__main__":
    arguments = [os.path.abspath(w) if os.path.exists(w) else w for w in sys.argv[2:]]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BONSAI_HOME"] = f"{scratch}/home"
        os.mkdir(f"{scratch}/here")
        os.chdir(f"{scratch}/here")
        {"seeded": seeded, "releases": releases, "commits": commits}[sys.argv[1]](
            Path(scratch), *arguments
        )
