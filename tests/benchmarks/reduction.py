"""Reduces real bugs of real libraries, beside BugBonsai's recorded figures and Shrink Ray.

python tests/benchmarks/reduction.py [--only ours shrinkray plot] [--cases NAME ...] [--max-runs N]
"""

import argparse
import contextlib
import json
import math
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import plotly.graph_objects as go
import psutil
from libraries import CACHE, environment, npm_package, sdist
from playwright.sync_api import sync_playwright
from plotly.colors import qualitative

import bonsai_nb as bonsai

HERE = Path(__file__).resolve().parent
CASES = {case["name"]: case for case in json.loads((HERE / "reduce_cases.json").read_text())}
RUNS = 250  # of every kind, for both tools
PATIENCE = 420  # processor seconds for Shrink Ray, which spends most of them between runs


def build(case, folder):
    """Makes the project, and returns its command."""
    is_npm, needs = case["ecosystem"] == "npm", case.get("installed", [])
    shutil.copytree((npm_package if is_npm else sdist)(case["package"], case["version"]), folder)
    for name, lines in case["files"].items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
    if case.get("seeded"):  # the release is right, so the repair is made backwards
        fix, file = case["fix"], folder / case["fix"]["path"]
        file.write_text(file.read_text().replace(fix["new"], fix["old"]))
    if not is_npm:
        python = environment(needs or ["pytest==8.4.2"])
        return [str(python), *case["command"][1:]]
    if needs:
        install = ["npm", "install", "--silent", "--ignore-scripts", "--save-dev", "--save-exact"]
        subprocess.run([*install, *needs], cwd=folder, check=True)
    return case["command"]


def run(command, folder):
    started = time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=30)
    return done.returncode, done.stdout + done.stderr, time.monotonic() - started


def repaired(case, command, result):
    """What the case's known repair does to the result."""
    fix, file = case["fix"], result / case["fix"]["path"]
    if not file.exists() or file.read_text().count(fix["old"]) != 1:
        return "DOES NOT APPLY"
    file.write_text(file.read_text().replace(fix["old"], fix["new"]))
    try:
        code, output, _ = run(command, result)
    except subprocess.TimeoutExpired:
        return "HANGS"
    return "STILL FAILS" if case["match"] in output else "failure gone" if code else "passes"


def ours(case, scratch):
    command = build(case, project := scratch / "project")
    plain = statistics.median(run(command, project)[2] for _ in range(7))
    started = time.monotonic()
    result = bonsai.reduce(command, project, output=scratch / "result", max_runs=case["budget"])
    seconds = time.monotonic() - started
    if (project / "node_modules").exists():
        (result.output / "node_modules").symlink_to(project / "node_modules")
    assert result.verified and case["match"] in run(command, result.output)[1]
    within = [step for step in result.steps if step.runs <= RUNS][-1]
    theirs = case.get("bugbonsai", {}).get("bytes", 0)
    return {
        "original": result.steps[0].bytes,
        "files": result.steps[-1].files,
        "bytes": result.size,
        "bytes within 250 runs": within.bytes,
        "runs": result.runs,
        "runs to beat BugBonsai": next((s.runs for s in result.steps if s.bytes < theirs), None),
        "seconds": round(seconds, 1),
        "plain": round(plain, 3),
        "ratio": round(seconds / result.runs / plain, 2),
        "repair": repaired(case, command, result.output),
        "curve": [step[:3:2] for step in result.steps],
    }


def shrinkray(case, scratch):
    """Its test is that the case's text appears. The smallest input that passed it is its result."""
    command = build(case, project := scratch / "project")
    if (project / "node_modules").exists():
        (project / "node_modules").rename(scratch / "node_modules")
    (log := scratch / "log").touch()
    (test := scratch / "test.sh").write_text(f"""#!/bin/sh
        cd "$1" || exit 1
        size=$(find . -type f -exec cat {{}} + | wc -c)
        if timeout 5 {shlex.join(command)} 2>&1 | grep -qF {shlex.quote(case["match"])}
        then echo $size >> {log}; else echo - >> {log}; exit 1; fi
        """)
    test.chmod(0o755)
    options = ["--ui=basic", "--no-history", "--formatter=none", "--input-type=arg"]
    argv, env = [shrinkray_program(), *options, test, project], {"TMPDIR": str(scratch)}
    with (scratch / "output").open("w") as output:
        child = psutil.Popen(argv, cwd=scratch, env=os.environ | env, stdout=output, stderr=output)
    while len(lines := log.read_text().split()) < RUNS and child.poll() is None:
        if sum(child.cpu_times()[:4]) > PATIENCE:
            break
        time.sleep(0.2)
    with contextlib.suppress(psutil.Error):
        for process in [child, *child.children(recursive=True)]:
            process.kill()
    sizes = [int(size) for size in lines[:RUNS] if size != "-"]
    assert sizes, (scratch / "output").read_text()
    return {"bytes": min(sizes), "runs": len(lines[:RUNS])}


def shrinkray_program():
    folder, uv = CACHE / "shrinkray", [sys.executable, "-m", "uv", "-q"]
    if not (folder / "ready").exists():
        subprocess.run([*uv, "venv", "--clear", "-p", "3.12", folder], check=True)
        for pin in ("shrinkray==26.7.6.1", "tree-sitter-language-pack==0.13.0"):  # works offline
            subprocess.run([*uv, "pip", "install", "-p", folder, pin], check=True)
        (folder / "ready").touch()
    return folder / "bin" / "shrinkray"


def saved(tool, name):
    return CACHE / f"reduction-{tool}-{name}.json"


def plot(names):
    figure = go.Figure()
    for name, colour in zip(names, qualitative.Dark24, strict=False):
        runs, sizes = zip(*json.loads(saved("ours", name).read_text())["curve"], strict=True)
        figure.add_scatter(
            x=runs, y=sizes, name=name, mode="lines", line_shape="hv", line_color=colour
        )
        if theirs := CASES[name].get("bugbonsai"):
            marker = {"color": colour, "symbol": "x", "size": 9}
            x, y = [theirs["candidate_runs"]], [theirs["bytes"]]
            figure.add_scatter(x=x, y=y, mode="markers", marker=marker, showlegend=False)
    figure.update_layout(
        template="simple_white",
        title="Size against runs. A cross is where BugBonsai ends.",
        xaxis={"title": "runs", "type": "log", "dtick": "D2"},
        yaxis={"title": "bytes", "type": "log", "dtick": 1, "tickformat": "~s"},
        margin={"t": 50, "b": 50},
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 860, "height": 440})
        page.set_content(figure.to_html(config={"staticPlot": True}, default_height="420px"))
        page.locator(".main-svg").first.wait_for()
        page.screenshot(path=CACHE / "reduction.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=["ours", "shrinkray", "plot"])
    parser.add_argument("--cases", nargs="+", default=list(CASES))
    parser.add_argument("--max-runs", type=int, default=RUNS, help="our candidates")
    given = parser.parse_args()
    for tool in (tool for tool in (ours, shrinkray) if tool.__name__ in given.only):
        gains = []
        for name in given.cases:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                os.environ["BONSAI_HOME"] = f"{scratch}/home"  # no rejections from an earlier run
                row = tool(CASES[name] | {"budget": given.max_runs}, Path(scratch).resolve())
            saved(tool.__name__, name).write_text(json.dumps(row))
            print(tool.__name__, name, {k: v for k, v in row.items() if k != "curve"}, flush=True)
            if theirs := CASES[name].get("bugbonsai"):
                gains.append(theirs["bytes"] / row.get("bytes within 250 runs", row["bytes"]))
        gain = statistics.geometric_mean(gains) if gains else math.nan
        print(f"{tool.__name__}: {gain:.1f} times smaller than BugBonsai")
    if "plot" in given.only:
        plot(given.cases)


if __name__ == "__main__":
    main()
