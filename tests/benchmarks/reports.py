"""From a report to a judged fix, with no model and no test written by hand, on real fixed bugs.

python tests/benchmarks/reports.py [--cases FILE] [--part built-on|set-aside] [--suites] [NAME...]

Without --suites nothing is installed and no project's own tests or their settings are used, so the upstream
fix is judged by the example alone. A file of other cases has the form of reports.toml; in place of
`releases`, a case there may give `folders`, with the code before the fix and after it. `needs` are
the packages that it imports, and `set_aside = true` keeps a case out of the tuning.
"""

import argparse
import ast
import difflib
import math
import os
import re
import shutil
import sys
import tempfile
import tomllib
from collections import Counter, defaultdict
from itertools import permutations
from pathlib import Path

from libraries import environment, installed, npm_package, sdist

import bonsai_nb as bonsai
from bonsai_nb.core.paths import is_test_path
from bonsai_nb.languages.table import language_of
from bonsai_nb.session.handles import state_of

NEEDS = ["pytest-cov", "markupsafe", "beautifulsoup4", "pytz", "simplejson", "typing_extensions"]
NEEDS += ["six", "click", "hypothesis"]


def folders(case):
    if "folders" in case:
        return map(Path, case["folders"])
    package, buggy, fixed = case["releases"]
    if package.startswith("npm:"):
        return npm_package(package[4:], buggy), npm_package(package[4:], fixed)
    return sdist(package, buggy), installed(package, fixed)


def upstream(case):
    """For each file of the fix: its new text, and the old lines that it changes or stands beside."""
    before, after = folders(case)
    found = {}
    for path, picks in case["fix"].items():
        old = (before / path).read_text().splitlines(keepends=True)
        twin = after / path if (after / path).exists() else after / path.removeprefix("src/")
        new = twin.read_text().splitlines(keepends=True)
        text, changed, code = list(old), [], without_prose(path, old)
        groups = difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(2)
        for group in reversed(list(groups)):
            hunk = "".join(old[group[0][1] : group[-1][2]] + new[group[0][3] : group[-1][4]])
            if not picks or any(pick in hunk for pick in picks):
                text[group[0][1] : group[-1][2]] = new[group[0][3] : group[-1][4]]
                for tag, start, end, _, _ in group:
                    if tag == "insert":
                        above = [line for line in code[:start] if len(line.strip()) > 6][-1:]
                        changed.append((above, [line for line in code[start:] if line.strip()][:1]))
                    elif tag != "equal":
                        changed.append((code[start:end],))
        found[path] = "".join(text), changed
    return found


def without_prose(path, lines):
    """With blank lines for docstrings and for comments in blocks."""
    if not path.endswith(".py"):
        return [
            "" if line.lstrip().startswith(("/*", "* ", "*/", "//")) else line for line in lines
        ]
    strings = (n for n in ast.walk(ast.parse("".join(lines))) if isinstance(n, ast.Expr))
    texts = (node for node in strings if isinstance(node.value, ast.Constant))
    prose = {number for node in texts for number in range(node.lineno, node.end_lineno + 1)}
    return ["" if number in prose else line for number, line in enumerate(lines, 1)]


def holds_the_bug(prompt, changed):
    """Whether the prompt has every line of code that was changed, or one beside each insertion."""
    shown = {line.strip() for line in prompt.split("\n")}

    def is_shown(lines):
        code = (line.strip() for line in lines)
        return all(
            line in shown
            for line in code
            if line and not line.startswith(("#", "import ", "from "))
        )

    return all(any(map(is_shown, options)) for options in changed)


def plain_bm25(folder, query):
    def terms(text):
        return re.findall(r"[a-z0-9]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", text).lower())

    paths = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    counts = {
        path: Counter(terms(f"{path} {(folder / path).read_text(errors='replace')}"))
        for path in paths
        if language_of(path) and not is_test_path(path)
    }
    average = sum(count.total() for count in counts.values()) / len(counts)
    scores = dict.fromkeys(counts, 0.0)
    for term in terms(query):
        having = [path for path in counts if term in counts[path]]
        weight = math.log(1 + (len(counts) - len(having) + 0.5) / (len(having) + 0.5))
        for path in having:
            times = counts[path][term]
            scores[path] += weight * times / (times + 0.3 + 0.9 * counts[path].total() / average)
    return sorted(scores, key=lambda path: -scores[path])


def open_case(case, folder, with_suite):
    is_python = any(folder.glob("*.toml")) or (folder / "setup.py").exists()
    is_node = (folder / "package.json").exists() and not is_python
    nothing = ["node", "-e", "0"] if is_node else [sys.executable, "-c", "pass"]
    # A release on npm has no tests.
    has_suite = with_suite and not is_node and not case.get("slow_suite")
    if not (has_suite or is_node):
        needed = environment(["pytest", *case.get("needs", NEEDS)])
        for path in list(folder.rglob("conftest.py")):  # which may need what the suite needs
            path.unlink()
        (folder / "pytest.ini").write_text("")  # and so may the project's options
        (folder / ".venv").symlink_to(needed.parents[1])
    session = bonsai.repo(folder).session(
        case["report"], None if has_suite else nothing, trust=True, timeout=900
    )
    state_of(session).print = lambda _: None
    return session


def reproduced(session):
    try:
        node = session.reproduce()
    except bonsai.InputError:
        return "no example", ""
    return node.verdict, node.reason


def once_taken(session, node):
    """The verdict once the user has said that what the example gives with this fix is right."""
    try:
        again = session.reproduce(expected=node).children
    except bonsai.InputError:
        return node.verdict
    return again[0].verdict if again else node.verdict


def measure(case, scratch, with_suite):
    fix = upstream(case)
    primary = next(iter(fix))
    buggy, fixed = (
        Path(shutil.copytree(next(iter(folders(case))), scratch / name, symlinks=True))
        for name in ("a", "b")
    )
    patch = ""
    for path, (text, _) in fix.items():
        (fixed / path).write_text(text)
        sides = ((side / path).read_text().splitlines(keepends=True) for side in (buggy, fixed))
        patch += "".join(difflib.unified_diff(*sides, f"a/{path}", f"b/{path}"))

    def rank():
        return [place.path for place in session.locate(limit=1000)].index(primary) + 1

    session = open_case(case, buggy, with_suite)
    found = {"bm25": plain_bm25(buggy, case["report"]).index(primary) + 1, "text": rank()}
    found["before"], why = reproduced(session)
    found["run"] = rank()
    prompt = (session.reproduction or session.root).prompt
    found |= {"holds": holds_the_bug(prompt, fix[primary][1]), "size": len(prompt)}
    if found["before"] != "no example":
        (node,) = session.patch(patch)
        found["fix"] = node.verdict
        why = node.reason if found["before"] == "REPRODUCED" else why
        if node.verdict in ("UNCHECKED", "FAIL"):
            found["taken"] = once_taken(session, node)
    found["after"] = reproduced(open_case(case, fixed, with_suite=False))[0]
    return found, why


def summary(rows):
    def share(key, test, among=rows):
        return f"{sum(test(row[key]) for row in among)} of {len(among)}"

    shown = [row for row in rows if row["before"] == "REPRODUCED"]
    yield f"REPRODUCED: {share('before', 'REPRODUCED'.__eq__)}"
    yield f"  NOT_REPRODUCED: {share('before', 'NOT_REPRODUCED'.__eq__)}"
    yield f"  REPRODUCED once it is fixed: {share('after', 'REPRODUCED'.__eq__)}"
    for key, name in [("bm25", "plain BM25"), ("text", "the text"), ("run", "the example's run")]:
        first, five = (share(key, limit.__ge__) for limit in (1, 5))
        yield f"The true file by {name}: first for {first}, in the top five for {five}"
    behind, ahead = (sum(row[a] > row[b] for row in rows) for a, b in permutations(["run", "bm25"]))
    yield f"  behind plain BM25 for {behind}, and ahead for {ahead}"
    size = sum(row["size"] for row in rows) // len(rows)
    yield f"The changed lines are in the prompt: {share('holds', bool)}; mean size {size:,}"
    yield f"The upstream fix, where REPRODUCED: {dict(Counter(row['fix'] for row in shown))}"
    taken = Counter(row["taken"] for row in rows if "taken" in row)
    yield f"All UNCHECKED and FAIL ones, once their result is taken as right: {dict(taken)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the start of a case's name")
    parser.add_argument("--cases", type=Path, default=Path(__file__).with_name("reports.toml"))
    parser.add_argument("--part", choices=["built-on", "set-aside"])
    parser.add_argument("--suites", action="store_true")
    options = parser.parse_args()
    parts = defaultdict(list)
    with tempfile.TemporaryDirectory() as home:
        os.environ["BONSAI_HOME"] = home
        for name, case in tomllib.loads(options.cases.read_text()).items():
            part = "set-aside" if case.get("set_aside") else "built-on"
            if name.startswith(tuple(options.names or [""])) and options.part in (None, part):
                with tempfile.TemporaryDirectory() as scratch:
                    found, why = measure(case, Path(scratch), options.suites)
                parts[part].append(found)
                print(name, *(f"{key}={value}" for key, value in found.items()), flush=True)
                if found.get("fix") != "PASS":
                    print(f"    {why[:300]}")
    for part, rows in parts.items():
        print(f"\n{part}", *summary(rows), sep="\n  ")


if __name__ == "__main__":
    main()
