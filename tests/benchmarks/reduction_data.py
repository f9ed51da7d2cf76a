"""Reduces a table of 200,000 rows under pandas, beside picire on the same file.

python tests/benchmarks/reduction_data.py [--only ours picire] [--cases NAME ...] [--patience 120]
"""

import argparse
import contextlib
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from libraries import environment

import bonsai_nb as bonsai

ROWS = 200_000
READ = "import pandas as pd\norders = pd.read_csv('orders.csv')\nprint(orders.describe())\n"
CASES = {  # the rows to spoil, the code, and the text that tells the failure
    "date": (
        {137_411: {"day": "2023-02-30"}},
        "pd.to_datetime(orders['day'], format='%Y-%m-%d')",
        "ValueError: day",
    ),
    "no-hint": ({61_803: {"count": ""}}, "orders['count'].astype(int)", "IntCastingNaNError"),
    "clash": (
        {40_123: {"id": 7}, 171_999: {"id": 7}},
        "orders.pivot(index='id', columns='shop', values='count')",
        "duplicate entries",
    ),
}


def build(name, folder):
    spoilt, code, _ = CASES[name]
    chance, lines = random.Random(1), ["id,client,email,shop,day,count"]
    for n in range(ROWS):
        client = chance.randrange(10**5)
        row = {
            "id": 1000 + n,
            "client": f"Client {client}",
            "email": f"c{client}@example.org",
            "shop": "web",
            "day": f"2023-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
            "count": chance.randint(1, 9),
        }
        lines.append(",".join(map(str, (row | spoilt.get(n, {})).values())))
    folder.mkdir()
    (folder / "orders.csv").write_text("\n".join([*lines, ""]))
    (folder / "main.py").write_text(f"{READ}{code}\n")


def plain_run(folder):
    started = time.monotonic()
    subprocess.run([sys.executable, "main.py"], cwd=folder, capture_output=True)
    return time.monotonic() - started


def ours(name, project, patience):
    plain = statistics.median(plain_run(project) for _ in range(3))
    started = time.monotonic()
    result = bonsai.reduce([sys.executable, "main.py"], project, no_install=True)
    seconds = time.monotonic() - started
    assert result.verified and result.data[0].left == len(CASES[name][0]), result.data
    return {
        "runs": result.runs,
        "seconds": round(seconds, 1),
        "plain": round(plain, 2),
        "ratio": round(seconds / result.runs / plain, 2),
        "left": (result.output / "orders.csv").read_text(),
    }


def picire(name, project, patience):
    """By lines, on each core that we may use, until it ends or has had `patience` seconds."""
    program = environment(["picire==21.8", "setuptools==75.8.0"]).with_name("picire")
    (log := project / "log").touch()
    (test := project / "test.sh").write_text(f"""#!/bin/sh
        cd "$(dirname "$1")" || exit 1
        if {sys.executable} {project}/main.py 2>&1 | grep -qF '{CASES[name][2]}'
        then wc -l < "$1" >> {log}; else echo - >> {log}; exit 1; fi
        """)
    test.chmod(0o755)
    argv = [
        program,
        "-i",
        "orders.csv",
        "--test",
        test,
        "--parallel",
        "-j",
        str(len(os.sched_getaffinity(0))),
        "--encoding",
        "utf-8",
    ]
    started = time.monotonic()
    child = psutil.Popen(argv, cwd=project, stderr=subprocess.DEVNULL)
    with contextlib.suppress(psutil.TimeoutExpired):
        child.wait(patience)
    has_ended = not child.is_running()
    for process in [] if has_ended else [child, *child.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            process.kill()
    runs = log.read_text().split()
    return {
        "runs": len(runs),
        "seconds": round(time.monotonic() - started, 1),
        "ended": has_ended,
        "lines left": min((int(n) for n in runs if n != "-"), default=ROWS + 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=["ours", "picire"])
    parser.add_argument("--cases", nargs="+", default=list(CASES))
    parser.add_argument("--patience", type=float, default=120)
    given = parser.parse_args()
    for name in given.cases:
        for tool in (tool for tool in (ours, picire) if tool.__name__ in given.only):
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                os.environ["BONSAI_HOME"] = f"{scratch}/home"
                build(name, project := Path(scratch).resolve() / "project")
                print(tool.__name__, name, tool(name, project, given.patience), flush=True)


if __name__ == "__main__":
    main()
