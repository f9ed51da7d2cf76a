"""Seeds one-token faults, reduces each failure, and tries the real repair on the result.

    python tests/benchmarks/reduction_causes.py [--set-aside] [--faults 5] [--seed 1] [NAME...]

The repair puts the token back. It counts if the faulty line is still there, and the failure goes.
"""

import argparse
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import seeded_subjects as subjects
from libraries import npm_package, sdist

import bonsai_nb as bonsai

SWAPS = [
    [" < ", " <= ", " > ", " >= "],
    [" == ", " != "],
    [" === ", " !== "],
    [" + ", " - ", " * "],
    [" += ", " -= ", " *= "],
    [" and ", " or "],
    [" && ", " || "],
    [" not in ", " in "],
    [" is not ", " is "],
    ["if not ", "if "],
    ["if (!", "if ("],
    ["True", "False"],
    ["true", "false"],
    ["break", "continue"],
    ["min(", "max("],
    [".lower(", ".upper("],
]
SEEDED = set()  # so that no fault counts twice
LINES_RUN = """
import runpy, sys
def note(frame, event, _):
    seen.add((frame.f_code.co_filename, frame.f_lineno))
    return note
seen = set()
sys.path.insert(0, ".")
sys.settrace(note)
runpy.run_path("main.py", run_name="__main__")
sys.settrace(None)
for path, line in seen: print("RAN", line, path)
"""


def run(command, folder, timeout=3):
    """The exit code, and the error without its place."""
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return None, ""
    errors = re.findall(r"(?m)^[\w.]*(?:Error|Exception|Invalid|Stop)\w*.*", done.stderr)
    return done.returncode, re.sub(r"0x\w+", "", errors[-1]) if errors else done.stderr[-200:]


def library(name, details, folder, chance):
    """Its test compares each call with what the release gives. Half of the tests say what they got."""
    version, source, header, calls = details
    says = chance.random() < 0.5
    if name.startswith("npm:"):
        shutil.copytree(npm_package(name[4:], version), folder)
        command, lines = ["node", "main.js"], [header, "const assert = require('assert');"]
        for call in calls:
            show = ["node", "-p", f"{header} JSON.stringify(JSON.stringify({call}))"]
            right = subprocess.check_output(show, cwd=folder, text=True).strip()
            got = f"JSON.stringify({call})"
            lines.append(f"assert({got} === {right}, {got if says else repr('wrong')});")
        (folder / "main.js").write_text("\n".join([*lines, ""]))
        files = [folder / source] if source != "." else sorted(folder.glob("[cfr]*/*.js"))
        return command, [(f, n) for f in files for n in range(f.read_text().count("\n"))]
    shutil.copytree(sdist(name, version) / source, folder / name)
    command, lines = [sys.executable, "-BS", "main.py"], [header]
    for call in calls:
        show = [*command[:2], "-c", f"{header}\nprint(repr(repr({call})))"]
        right = subprocess.check_output(show, cwd=folder, text=True).strip()
        lines += [f"got = repr({call})", f"assert got == {right}" + (", got" if says else "")]
    (folder / "main.py").write_text("\n".join([*lines, ""]))
    shown = subprocess.check_output([*command[:2], "-c", LINES_RUN], cwd=folder, text=True)
    ran = [(folder / path, int(n) - 1) for n, path in re.findall(r"(?m)^RAN (\d+) (.*)", shown)]
    return command, sorted(place for place in ran if (folder / name) in place[0].parents)


def script(name, text, folder, chance):
    folder.mkdir()
    (folder / "main.py").write_text(text.lstrip())
    places = [(folder / "main.py", number) for number in range(text.count("\n") - 1)]
    return [sys.executable, "-BS", "main.py"], places


def changes(line):
    if line.lstrip().startswith(("assert", "#", "//", "*", "def ", "if __name__")):
        return
    for group in SWAPS:
        if old := next((token for token in group if token in line), None):
            yield from (line.replace(old, new, 1) for new in group if new != old)
    for found in re.finditer(r"(?<![\w.])\d+(?![\w.])", line):
        yield line[: found.start()] + str(int(found[0]) + 1) + line[found.end() :]
    for found in re.finditer(r"""(?<=["'])[a-z]{3,}(?=["'])""", line):
        yield line[: found.start()] + found[0][:-2] + found[0][:-3:-1] + line[found.end() :]


def seed(command, folder, places, chance):
    """Leaves a fault that the command notices. Returns its file, both lines, and the error."""
    for _ in range(400):
        file, number = chance.choice(places)
        text = file.read_text()
        lines = text.split("\n")
        right = lines[number]
        if not (options := list(changes(right))):
            continue
        lines[number] = wrong = chance.choice(options)
        if (file.name, number, wrong) in SEEDED:
            continue
        SEEDED.add((file.name, number, wrong))
        file.write_text("\n".join(lines))
        code, error = run(command, folder)
        is_unique = file.read_text().count(code_of(wrong)) == 1
        if code and is_unique and not error.startswith(("SyntaxError", "Recursion", "RangeError")):
            return file.relative_to(folder), code_of(right), code_of(wrong), error
        file.write_text(text)
    raise SystemExit(f"No fault could be seeded in {folder}.")


def code_of(line):
    return (
        re.split(r" +(#|//) ", line.strip())[0] if "  #" in line or "; //" in line else line.strip()
    )


def trial(make, name, details, chance, scratch, verbose):
    command, places = make(name, details, scratch / "project", chance)
    path, right, wrong, error = seed(command, scratch / "project", places, chance)
    result = bonsai.reduce(command, scratch / "project", output=scratch / "out", final_runs=1)
    file = result.output / path
    text = file.read_text() if file.exists() else ""
    if not result.verified:
        outcome = "NOT VERIFIED"
    elif wrong not in text:
        outcome = "LINE GONE"
    else:
        file.write_text(text.replace(wrong, right))
        code, now = run(command, result.output, timeout=30)
        outcome = "passes" if code == 0 else "failure gone"
        outcome = "HANGS" if code is None else "STILL FAILS" if now == error else outcome
    print(
        f"{name:13}{outcome:13}{result.size:6} B {result.runs:4} runs  {wrong[:60]}  | {error[:50]}"
    )
    if verbose and outcome.isupper():
        shutil.copytree(scratch, verbose / f"{name}-{scratch.name}", symlinks=True)
    return outcome, result.size / result.steps[0].bytes, "Assert" in error


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--set-aside", action="store_true")
    parser.add_argument("--faults", type=int, default=5, help="for each library and script")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the cases that lose their cause")
    given = parser.parse_args()
    os.environ["PYTHONHASHSEED"] = "0"  # so that a seed gives the same faults
    scripts = subjects.SCRIPTS_SET_ASIDE if given.set_aside else subjects.SCRIPTS
    libraries = subjects.LIBRARIES_SET_ASIDE if given.set_aside else subjects.LIBRARIES
    cases = [(script, f"script-{n}", text) for n, text in enumerate(scripts, 1)]
    cases += [(library, name, details) for name, details in libraries.items()]
    rows = []
    for make, name, details in cases:
        for number in range(given.faults if name.startswith(tuple(given.names) or "") else 0):
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["BONSAI_HOME"] = f"{scratch}/home"
                chance = random.Random(f"{given.seed} {name} {number}")
                rows.append(trial(make, name, details, chance, Path(scratch).resolve(), given.keep))
    print(dict(Counter(outcome for outcome, _, _ in rows)))
    print(
        f"{sum(is_value for *_, is_value in rows)} of {len(rows)} are wrong values, the rest crashes"
    )
    print(
        f"The median result is {statistics.median(share for _, share, _ in rows):.0%} of its original"
    )


if __name__ == "__main__":
    main()
