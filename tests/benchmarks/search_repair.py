"""Seeds one-token faults at random into real libraries, and asks `search` to repair each.

    python tests/benchmarks/search_repair.py [--faults 6] [--seed 3] [LIBRARY...]

The seeder shares no code or tables with the search. It draws a kind of token, then a token of
that kind inside any function, then a replacement, and keeps the fault if the suite notices it.
"""

import argparse
import ast
import io
import itertools
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
import tokenize
from collections import defaultdict
from pathlib import Path

from libraries import environment, sdist

import bonsai_nb as bonsai
from bonsai_nb.core.job import Job
from bonsai_nb.core.machine import cores
from bonsai_nb.fix.search.screen import Search
from bonsai_nb.session.handles import state_of

LIBRARIES = {  # version, source folder, tests, what the tests need
    "sqlparse": ("0.5.1", "sqlparse", "tests", []),
    "humanize": (
        "4.10.0",
        "src/humanize",
        "tests",
        ["humanize==4.10.0", "freezegun==1.5.5", "pytest-cov==6.0.0"],
    ),
    "click": ("8.1.8", "src/click", "tests", []),
    "jinja2": ("3.1.5", "src/jinja2", "tests", ["markupsafe==3.0.2", "trio==0.27.0"]),
    "toolz": ("1.0.0", "toolz", "toolz", []),
    "semver": ("3.0.2", "src/semver", "tests", ["pytest-cov==6.0.0"]),
    "boltons": ("24.0.0", "boltons", "tests", []),
    "markdown": ("3.7", "markdown", "tests/test_syntax", ["pyyaml==6.0.2"]),
}
GROUPS = {
    "comparison": ["<", "<=", ">", ">=", "==", "!="],
    "arithmetic": ["+", "-", "*", "/", "//", "%"],
    "assignment": ["+=", "-=", "*="],
    "logic": ["and", "or"],
    "boolean": ["True", "False"],
    "jump": ["break", "continue"],
    "builtin": ["min", "max", "any", "all", "len", "sum", "abs", "int", "str", "list", "sorted"],
}


def spots(path):
    """Yields (kind, token, replacements) for the tokens inside functions."""
    text = path.read_text()
    functions = [n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.FunctionDef)]
    tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
    for function in functions:
        inner = list(ast.walk(function))
        local = {n.arg for n in inner if isinstance(n, ast.arg)} - {"self", "cls"}
        local |= {n.id for n in inner if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
        attributes = {n.attr for n in inner if isinstance(n, ast.Attribute)}
        reads = {
            (n.lineno, n.col_offset)
            for n in inner
            if isinstance(n, ast.Name) and type(n.ctx) is ast.Load
        }
        for before, token in itertools.pairwise(tokens):
            word = token.string
            if not function.body[0].lineno <= token.start[0] <= function.end_lineno:
                continue
            if before.string == "." and word in attributes:
                yield "attribute", token, sorted(attributes)
            elif token.start in reads and word in local:
                yield "variable", token, sorted(local)
            elif word.isdigit():
                yield "number", token, [str(int(word) + 1), str(abs(int(word) - 1))]
            elif word == "not":
                yield "negation", token, [""]
            else:
                yield from ((kind, token, group) for kind, group in GROUPS.items() if word in group)


def seed_fault(rng, by_kind, notices):
    while True:
        kind = rng.choice(sorted(by_kind))
        path, token, options = rng.choice(by_kind[kind])
        options = [option for option in options if option != token.string]
        if not options:
            continue
        original, new = path.read_text(), rng.choice(options)
        lines = io.StringIO(original).readlines()
        (row, start), (_, end) = token.start, token.end
        lines[row - 1] = lines[row - 1][:start] + new + lines[row - 1][end:]
        try:
            compile("".join(lines), "fault", "exec")
        except SyntaxError:
            continue
        path.write_text("".join(lines))
        if notices():
            return kind, path, original, f"{path.name}:{row} {token.string!r} -> {new!r}"
        path.write_text(original)


def sustained_rate(session):
    """Candidates a second when the search goes on for 10 s, as if no winner would do."""
    result, runner = session.root.result, state_of(session).judge.runner
    runner.settings = runner.settings.model_copy(update={"search_seconds": 10})
    search = Search(session.root.snapshot, result, result.failing, runner, Job(), 1, is_known=bool)
    list(search)
    return search.tried / search.screening_seconds if search.tried else None


def measure(name, faults, seed):
    version, source, tests, needs = LIBRARIES[name]
    command = [str(environment(["pytest==8.3.5", *needs])), "-m", "pytest", "-q", tests]
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(shutil.copytree(sdist(name, version), f"{scratch}/{name}"))
        env = os.environ | {"PYTHONPATH": "src", "PYTHONDONTWRITEBYTECODE": "1"}

        def fails(*arguments):
            argv = [*command[:-1], "-x", "-pno:cacheprovider", *(arguments or [tests])]
            try:
                run = subprocess.run(argv, cwd=project, env=env, capture_output=True, timeout=30)
            except subprocess.TimeoutExpired:
                return True
            return run.returncode != 0

        assert not fails(), f"{name}'s own suite does not pass"
        by_kind = defaultdict(list)
        for path in sorted((project / source).rglob("*.py")):
            for kind, token, options in spots(path) if "tests" not in path.parts else ():
                by_kind[kind].append((path, token, options))
        rng = random.Random(f"{name}{seed}")
        for number in range(faults):
            kind, path, original, fault = seed_fault(rng, by_kind, fails)
            session = bonsai.Session(project, command, model="search", timeout=40)
            said = []
            state_of(session).print = said.append
            started = time.monotonic()
            try:
                session.fix(n=1)
            except bonsai.BonsaiError as error:
                said.append(str(error))
            row = {
                "kind": kind,
                "seconds": time.monotonic() - started,
                "repaired": bool(session.best),
            }
            fixed = session.best and session.best.files.get(path.relative_to(project).as_posix())
            row["exact"] = bool(fixed) and ast.dump(ast.parse(fixed)) == ast.dump(
                ast.parse(original)
            )
            # The cheapest honest alternative: a fresh pytest that runs one failing test.
            target = session.root.result.failing[0]
            started = time.monotonic()
            fails(target if "::" in target else tests)
            row["fresh"] = (
                time.monotonic() - started if session.root.result.ending == "finished" else None
            )
            row["sustained"] = sustained_rate(session) if row["fresh"] and number < 2 else None
            path.write_text(original)
            outcome = "exact" if row["exact"] else "repaired" if row["repaired"] else "MISSED"
            print(
                f"{name:9}{outcome:9}{row['seconds']:4.0f} s  {fault}  {said[-1][:110]}", flush=True
            )
            yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*", default=list(LIBRARIES))
    parser.add_argument("--faults", type=int, default=6, help="for each library")
    parser.add_argument("--seed", type=int, default=3)
    options = parser.parse_args()
    rows = [
        row for name in options.libraries for row in measure(name, options.faults, options.seed)
    ]

    for kind in [*sorted({row["kind"] for row in rows}), "all"]:
        group = [row for row in rows if kind in ("all", row["kind"])]
        repaired, exact = (sum(row[key] for row in group) for key in ("repaired", "exact"))
        print(f"{kind:12}{len(group):3} faults, {repaired:3} repaired, {exact:3} exactly")
    longer = [row for row in rows if row["sustained"]]
    rate = statistics.median(row["sustained"] for row in longer)
    ratios = sorted(row["sustained"] * row["fresh"] for row in longer)
    print(
        f"over 10 s, median: {rate:.0f} a second, {statistics.median(ratios):.0f} times a fresh pytest"
    )
    print(f"  (from {ratios[0]:.0f} to {ratios[-1]:.0f} times; {cores()} cores)")
    print(
        f"median time to a fix: {statistics.median(r['seconds'] for r in rows if r['repaired']):.0f} s"
    )


if __name__ == "__main__":
    main()
