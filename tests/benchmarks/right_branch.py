"""How often the best branch is right, unasked and after two questions.

    python tests/benchmarks/right_branch.py [--faults 27] [--old PYTHON] [--only tuned|aside]

Seeds one-token faults into real libraries, and gives the search one failing and one passing test.
A fix is right if it is the original code, or if it passes the whole suite and no call made from
that suite's own tells it from the original. Questions are answered by running the original.
Nothing was tuned on a library's faults after the 18th. `--old` is the Python of an environment
with another release of bonsai_nb. `--crosshair` times CrossHair on the wrong fixes that pass.
"""

import argparse
import ast
import contextlib
import hashlib
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from libraries import CACHE, environment, sdist

import bonsai_nb as bonsai

LIBRARIES = {  # version, and each module with the tests that are about it
    "toolz": (
        "1.0.0",
        {f"toolz/{m}.py": f"toolz/tests/test_{m}.py" for m in ("itertoolz", "dicttoolz")},
    ),
    "semver": ("3.0.2", {"src/semver/version.py": "tests"}),
    "boltons": (
        "24.0.0",
        {
            f"boltons/{m}.py": f"tests/test_{m}.py"
            for m in ("strutils", "iterutils", "mathutils", "timeutils", "listutils")
        },
    ),
    "inflection": ("0.5.1", {"inflection/__init__.py": "test_inflection.py"}),
    "sqlparse": (
        "0.5.1",
        {
            f"sqlparse/{m}.py": "tests/test_format.py"
            for m in ("filters/others", "filters/reindent")
        },
    ),
    "tabulate": ("0.9.0", {"tabulate/__init__.py": "test/test_output.py"}),
}
SUITES = {"toolz": "toolz", "tabulate": "test", "inflection": "test_inflection.py"}
NEEDS = ["pytest==8.3.5"]
CROSSHAIR_SECONDS = 10
SEARCH_SECONDS = 8
TUNED_ON = 18  # faults of each library
WORK = CACHE / "right-branch"


def pytest_command(*tests):
    options = ["-q", "-pno:cacheprovider", "-o", "addopts="]
    return [str(environment(NEEDS)), "-m", "pytest", *options, *tests]


def outcomes(project, *tests):
    """Each test's outcome; nothing if the run hangs."""
    env = os.environ | {"PYTHONPATH": "src", "PYTHONDONTWRITEBYTECODE": "1"}
    argv = ["prlimit", "--cpu=6", "--as=2000000000", *pytest_command("-rA", "--tb=no", *tests)]
    run = subprocess.run(argv, cwd=project, env=env, capture_output=True, text=True)
    return {
        test: end
        for end, test in re.findall(r"^(PASSED|FAILED) (\S+::\S+)(?: - |$)", run.stdout, re.M)
    }


@contextlib.contextmanager
def checkout(case, text=None):
    with tempfile.TemporaryDirectory() as scratch:
        source = sdist(case["library"], LIBRARIES[case["library"]][0])
        project = Path(shutil.copytree(source, f"{scratch}/{case['library']}"))
        if text is not None:
            (project / case["path"]).write_text(text)
        yield project


def remembered(name, work):
    file = WORK / f"{name}.json"
    if not file.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(work()))
    return json.loads(file.read_text())


# Faults


def make_case(library, number):
    """The passing test is the failing one's nearest neighbour that passes."""
    from search_repair import seed_fault, spots

    rng = random.Random(f"{library}{number}")
    path, tests = rng.choice(sorted(LIBRARIES[library][1].items()))
    with checkout({"library": library}) as project:
        before = remembered(f"{library}-{Path(path).stem}", lambda: outcomes(project, tests))
        run = remembered(
            f"{library}-{Path(path).stem}-lines", lambda: lines_run(project, path, tests)
        )
        by_kind = defaultdict(list)
        for kind, token, options in spots(project / path):
            if token.start[0] in run:
                by_kind[kind].append((project / path, token, options))
        after = {}

        def notices():
            after.clear()
            after.update(
                {t: e for t, e in outcomes(project, tests).items() if before.get(t) == "PASSED"}
            )
            return set(after.values()) == {"PASSED", "FAILED"}

        _, file, original, fault = seed_fault(rng, by_kind, notices)
        order = sorted(after)
        failing = rng.choice([test for test in order if after[test] == "FAILED"])
        passing = [test for test in order if after[test] == "PASSED"]
        nearest = min(passing, key=lambda test: abs(order.index(test) - order.index(failing)))
        facts = {"library": library, "path": path, "fault": fault, "tests": [failing, nearest]}
        return facts | {"text": file.read_text(), "original": original, "suite": tests}


def lines_run(project, path, tests):
    program = f"""
import json, sys, pytest
lines = set()
def trace(frame, event, _):
    if frame.f_code.co_filename.endswith({path!r}):
        lines.add(frame.f_lineno)
        return trace
sys.path.insert(0, "src")
sys.settrace(trace)
pytest.main({pytest_command(tests)[3:]!r})
print("\\n" + json.dumps(sorted(lines)))
"""
    run = subprocess.run(
        [environment(NEEDS), "-B", "-c", program], cwd=project, capture_output=True
    )
    return json.loads(run.stdout.splitlines()[-1])


# One case, in either release


def attempt(case):
    with checkout(case, case["text"]) as project:
        started = time.monotonic()
        session = bonsai.Session(
            project, pytest_command(*case["tests"]), model="search", search_seconds=SEARCH_SECONDS
        )
        with contextlib.suppress(bonsai.BonsaiError):
            session.fix()

        def text(node):
            return node and node.snapshot[case["path"]].data.decode()

        passing = [text(node) for node in session.ranked if node.verdict == "PASS"]
        found = {"passing": passing, "seconds": time.monotonic() - started, "asked": []}
        if hasattr(session, "distinguish") and passing:
            found["reasons"] = [f"#{node.id} {node.reason}" for node in session.ranked]
            found["standings"] = standings(session)
            # No answer from the original can unseat the original, if it has no rival.
            most = 0 if len(passing) == 1 and is_original(case, passing[0]) else 2
            while len(found["asked"]) < most and (questions := session.distinguish()):
                found["asked"].append(str(questions[0]))
                if not answer_from_the_original(session, questions[0], case):
                    break
        return found | {"answered": text(session.best)}


def standings(session):
    """What the ranking went by, to explain a miss."""
    from bonsai_nb.judge.standing import Field
    from bonsai_nb.session.handles import state_of

    state = state_of(session)
    field = Field(state.visible, state.judge)
    each = {
        branch.id: (place, vars(field.standing(branch))) for branch, place in field.places.items()
    }
    return {"nodes": each, "patterns": list(map(vars, field.comparison.patterns))}


def answer_from_the_original(session, question, case):
    from bonsai_nb.core.behaviour import Call
    from bonsai_nb.core.job import Job
    from bonsai_nb.core.snapshot import File
    from bonsai_nb.run.calls import run_calls
    from bonsai_nb.session.handles import state_of

    original = session.root.snapshot.changed({case["path"]: File(case["original"].encode())})
    call = Call(question.path, question.call)
    ((right,),) = run_calls(state_of(session).judge.runner, [original], [call], Job())
    if right.is_literal or right.identity[0] == "raises":
        question.answer(str(right))
        return True
    return False


# Judging


def differences(case, text, tests, calls, seconds):
    """Calls on which this text and the original differ."""
    from bonsai_nb.analysis.changed_code import changed_code
    from bonsai_nb.core.check import Check
    from bonsai_nb.core.config import load_settings
    from bonsai_nb.core.job import Job
    from bonsai_nb.core.project import read_project
    from bonsai_nb.core.snapshot import File, Snapshot
    from bonsai_nb.run.calls import explore, record_calls
    from bonsai_nb.run.runner import Runner

    with checkout(case) as folder:
        project = read_project(folder)
        runner = Runner(project, None, Check(argv=tuple(pytest_command(*tests))), load_settings({}))
        original = Snapshot(project.files)
        versions = [original, original.changed({case["path"]: File(text.encode())})]
        changed = changed_code(original, versions[1:], [case["path"]])
        seeds = record_calls(runner, original, changed, case["tests"], Job(), in_tests=True)
        found = explore(
            runner, versions, seeds, changed, Job(), calls=calls, seconds=seconds, run_seconds=5
        )
    return [d.call.source for d in found.differences if d.oddness < 2] if found else []


def is_right(name, case, text):
    def judge():
        suite = SUITES.get(case["library"], "tests")
        with checkout(case) as project:
            before = remembered(f"{case['library']}-suite", lambda: outcomes(project, suite))
        with checkout(case, text) as project:
            # Its own module's tests come first, as they are quicker and reject most.
            for tests in dict.fromkeys([case["suite"], suite]):
                after = outcomes(project, tests)
                due = [t for t, end in before.items() if end == "PASSED" and t.startswith(tests)]
                if any(after.get(test) != "PASSED" for test in due):
                    return False
        return not differences(case, text, [case["suite"]], 2000, 1)

    if text is None:
        return False
    return is_original(case, text) or remembered(f"{name}-judged-{digest(text)}", judge)


def is_original(case, text):
    return ast.dump(ast.parse(text)) == ast.dump(ast.parse(case["original"]))


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def measure(name, case, python, label):
    def run():
        argv = [python, __file__, "--attempt", WORK / f"{name}.json"]
        done = subprocess.run(argv, capture_output=True, check=True)
        return json.loads(done.stdout.splitlines()[-1])

    found = remembered(f"{name}-{label}", run)
    texts = [*found["passing"], found["answered"]]
    is_best, is_answered = (is_right(name, case, text) for text in (texts[0], texts[-1]))
    is_found = is_best or is_answered or any(is_right(name, case, text) for text in texts)
    return found | {"is_best": is_best, "is_answered": is_answered, "is_found": is_found}


def report(label, rows):
    passing = [row for row in rows if row["passing"]]
    findable = [row for row in passing if row["is_found"]]
    print(
        f"{label}: {len(rows)} faults, {len(passing)} get a PASS. "
        f"Best is right unasked in {sum(row['is_best'] for row in passing)}. "
        f"A right fix is found in {len(findable)}, and is best after the questions in "
        f"{sum(row['is_answered'] for row in findable)}. "
        f"Time until ranked: {sum(row['seconds'] for row in rows):.0f} s."
    )


# Beside CrossHair


def changed_function(case, text):
    def dumps(source):
        return {
            n.name: ast.dump(n) for n in ast.parse(source).body if isinstance(n, ast.FunctionDef)
        }

    old, new = dumps(case["original"]), dumps(text)
    return next((name for name in old if old[name] != new.get(name)), None)


def crosshair(case, text, function):
    python = environment(["crosshair-tool"])
    with checkout(case) as project:
        file = project / case["path"]
        file.with_name("other_version.py").write_text(text)
        module = case["path"].removeprefix("src/").removesuffix(".py").replace("/", ".")
        pair = [module.removesuffix(".__init__"), f"{module.rpartition('.')[0]}.other_version"]
        argv = [python, "-m", "crosshair", "diffbehavior", *(f"{m}.{function}" for m in pair)]
        argv += [f"--per_condition_timeout={CROSSHAIR_SECONDS}"]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(["src", "."])}
        limit = ["prlimit", f"--cpu={3 * CROSSHAIR_SECONDS}"]
        run = subprocess.run([*limit, *argv], cwd=project, env=env, capture_output=True, text=True)
    return re.findall(r"^Given: (.*)", run.stdout, re.M)


def beside_crosshair(cases, rows, most):
    """The first wrong fix of each fault, where it changes a function and not a method."""
    totals = defaultdict(lambda: [0, 0])
    pairs = 0
    for name, row in rows.items():
        case = cases[name]
        if pairs == most:
            break
        functions = (text for text in row["passing"] if changed_function(case, text))
        if not (text := next((t for t in functions if not is_right(name, case, t)), None)):
            continue
        pairs += 1
        tools = {
            "bonsai_nb": lambda: differences(case, text, case["tests"], 400, 0.4),  # noqa: B023
            "CrossHair": lambda: crosshair(case, text, changed_function(case, text)),  # noqa: B023
        }
        for tool, work in tools.items():

            def timed(work=work):
                started = time.monotonic()
                return work()[:1], time.monotonic() - started

            found, seconds = remembered(f"{name}-{tool}-{digest(text)}", timed)
            totals[tool] = [totals[tool][0] + bool(found), totals[tool][1] + seconds]
            print(f"{name:14}{tool:10}{seconds:5.1f} s  {found}", flush=True)
    for tool, (found, seconds) in totals.items():
        print(f"{tool}: a difference in {found} of {pairs} pairs, in {seconds:.0f} s")


def four_branches():
    """What comparing adds to four branches of a small function, in wall and processor time."""
    from bonsai_nb.core.job import Job
    from bonsai_nb.session import questions
    from bonsai_nb.session.handles import state_of

    code = "def median(v):\n    s, m = sorted(v), len(v) // 2\n    return s[m] if len(v) %% 2 else (%s) / 2\n"
    check = "assert median([3, 1, 2]) == 2\nassert median([1, 9]) == 5"
    # Under bubblewrap, the processor time of a run is not passed up to us.
    session = bonsai.Session(code % "s[m] + s[m + 1]", check, confinement="landlock")
    compare, questions.compare = questions.compare, lambda *_: None
    for body in ("s[m] + s[m - 1]", "s[m] + s[~m]", "s[0] + s[-1]", "sum(s)"):
        session.root.edit(code % body)
    before = os.times()
    compare(state_of(session), Job())
    *used, wall = (after - start for start, after in zip(before, os.times(), strict=True))
    print(f"Comparing four branches: {wall:.1f} s, and {sum(used):.1f} s of processor time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=27, help="for each library")
    parser.add_argument("--only", choices=["tuned", "aside"])
    parser.add_argument("--old", metavar="PYTHON")
    parser.add_argument(
        "--label", default="now", help="attempts are kept under it, and not repeated"
    )
    parser.add_argument("--crosshair", type=int, default=0, metavar="PAIRS")
    parser.add_argument("--attempt", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.attempt:
        print(json.dumps(attempt(json.loads(options.attempt.read_text()))))
        return

    pythons = {options.label: sys.executable} | ({"old": options.old} if options.old else {})
    cases = {}
    rows = defaultdict(dict)
    for number in range(options.faults):
        part = "tuned" if number < TUNED_ON else "aside"
        for library in LIBRARIES if options.only in (None, part) else ():
            name = f"{library}-{number}"
            case = cases[name] = remembered(name, lambda: make_case(library, number))  # noqa: B023
            for label, python in pythons.items():
                row = rows[label, part][name] = measure(name, case, python, label)
                marks = " ".join(key for key in ("is_found", "is_best", "is_answered") if row[key])
                print(
                    f"{name:14}{label:6}{len(row['passing'])} {marks:29}{case['fault']}", flush=True
                )
    for (label, part), found in sorted(rows.items()):
        report(f"{label}, {part}", list(found.values()))
    ours = {
        n: row for (label, _), found in rows.items() if label != "old" for n, row in found.items()
    }
    beside_crosshair(cases, ours, options.crosshair)
    four_branches()


if __name__ == "__main__":
    main()
