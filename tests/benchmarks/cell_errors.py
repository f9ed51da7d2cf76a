"""How often `%bonsai fix` mends a failing cell in a real kernel.

    python tests/benchmarks/cell_errors.py [--model MODEL] [--every N] [tuned|aside|NAME ...]

With a model it asks for one branch. A fix is right if it leaves the same values as one of the case's reference fixes.
"""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
import time
import tomllib
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE.parent), str(HERE.parents[1] / "bonsai_nb" / "run" / "probe")]

from bonsai_probe import values  # noqa: E402
from support.notebooks import kernel  # noqa: E402

CASES = tomllib.loads((HERE / "cell_errors.toml").read_text("utf-8"))
FORGET = "_ = get_ipython(); _.reset(new_session=True); _.history_manager.exceptions.clear()"
FIRST = """
import json
_top = next((n for n in (_s.ranked if _s else ()) if n.verdict in ("PASS", "UNCHECKED")), None)
_typed = get_ipython().history_manager.input_hist_raw
print(json.dumps(_top and {
    "verdict": _top.verdict,
    "cells": {_typed[number]: new for number, new in _top.cells.items()},
    "files": {p: text for p, text in _top.files.items() if not p.startswith(("cell-", "snippet"))},
}))
"""
namespace = {"__name__": "__main__"}


def write(files):
    for path, text in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)


def values_after(cells, files):
    write(files)
    sys.path.insert(0, os.getcwd())
    sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    try:
        for cell in cells:
            exec(cell, namespace)
    except Exception:
        return None
    words = set(re.findall(r"\w+", "\n".join(cells))) - {"orders"}  # which no case changes
    data = {k: v for k, v in namespace.items() if k in words and not values.is_definition(v)}
    return {name: values.digest(value) or type(value).__name__ for name, value in data.items()}


def in_a_fork(*arguments):
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(values_after, *arguments).result()


def is_right(case, offered):
    cells, files = case["cells"], case.get("files", {})
    ours = in_a_fork([offered["cells"].get(c, c) for c in cells], files | offered["files"])
    for fix in case["right"] if ours is not None else ():

        def fixed(text, fix=fix):
            for old, new in zip(fix[::2], fix[1::2], strict=True):
                text = text.replace(old, new)
            return text

        theirs = in_a_fork(list(map(fixed, cells)), {p: fixed(text) for p, text in files.items()})
        assert theirs is not None, f"The reference fix of {case['name']} does not run."
        if theirs.items() <= ours.items():
            return True
    return False


def measure(case, run, model):
    write(case.get("files", {}))
    for cell in (FORGET, "%load_ext bonsai_nb", CASES["setup"], *case["cells"]):
        run(cell)
    started = time.monotonic()
    said = run("_s = None\n_s = %bonsai fix" + ("" if model == "search" else " -n 1"))
    seconds = time.monotonic() - started
    offered = json.loads(run(FIRST))
    if offered:
        return "right" if is_right(case, offered) else "wrong", seconds, offered
    return "missed" if case["right"] else "rightly nothing", seconds, said


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wanted", nargs="*")
    parser.add_argument("--model", default="search")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth case")
    options = parser.parse_args()
    wanted, model = options.wanted, options.model
    os.chdir(tempfile.mkdtemp())
    os.environ |= {"MPLBACKEND": "agg", "BONSAI_HOME": tempfile.mkdtemp(), "BONSAI_MODEL": model}
    os.environ["IPYTHONDIR"] = tempfile.mkdtemp()
    sys.dont_write_bytecode = True
    exec("import matplotlib.pyplot, sklearn.linear_model", {})  # once, and not in each fork
    exec(CASES["setup"], namespace)
    rows = {"tuned": [], "aside": []}
    with kernel() as run:
        for case in CASES["cases"][:: options.every]:
            group = next((name for name in rows if case.get(name)), "tuned")
            if not wanted or {group, case["name"]} & set(wanted):
                outcome, seconds, detail = measure(case, run, model)
                rows[group].append((outcome, seconds))
                shown = detail if outcome in ("wrong", "missed") else ""
                print(f"{case['name']:20} {outcome:16} {seconds:5.1f} s  {shown}", flush=True)
    for group, found in rows.items():
        if found:
            counts = ", ".join(f"{n} {name}" for name, n in Counter(o for o, _ in found).items())
            median = statistics.median(seconds for _, seconds in found)
            print(f"{group}: {len(found)} cases: {counts}; median {median:.1f} s")


if __name__ == "__main__":
    main()
