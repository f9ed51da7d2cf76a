# ruff: noqa: E501  # a check or a patch reads best on one line
"""Seeds faults into real libraries, and judges patches that mend nothing and patches that do.

    python tests/benchmarks/verdicts.py [--set tuned|aside] [--faults 6] [--seed 1] [LIBRARY...]

A fault is one token in a function that has an example in its docstring, and that example is what
the checks run: as a script, a test with no assertion, a test whose expectation is kept elsewhere,
and so on. A patch that mends nothing is counted only if the check passes with it.
"""

import argparse
import ast
import contextlib
import doctest
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from libraries import npm_package, sdist
from search_repair import spots

import bonsai_nb as bonsai
from bonsai_nb.session import questions

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.patches import NODE_TEST, UNITTEST, diff, unit

LIBRARIES = {  # set, version, the folder on the path, modules
    "toolz": ("tuned", "1.0.0", ".", ["toolz.itertoolz", "toolz.dicttoolz"]),
    "boltons": ("tuned", "24.0.0", ".", ["boltons.strutils", "boltons.mathutils"]),
    "npm:semver": ("tuned", "7.6.3", ".", []),
    "more-itertools": ("aside", "10.2.0", ".", ["more_itertools.recipes"]),
    "inflection": ("aside", "0.5.1", ".", ["inflection"]),
    "humanize": ("aside", "4.10.0", "src", ["humanize.number", "humanize.filesize"]),
    "npm:bytes": ("aside", "3.1.2", ".", []),
}
NODE_EXAMPLES = {  # a file, and calls that run it
    "npm:semver": [
        ("functions/diff.js", "lib.diff('1.2.3', '1.3.0')"),
        ("functions/clean.js", "lib.clean(' =v1.2.3 ')"),
        ("functions/coerce.js", "String(lib.coerce('v2.1'))"),
        ("ranges/max-satisfying.js", "lib.maxSatisfying(['1.0.0', '1.2.0', '2.0.0'], '^1')"),
    ],
    "npm:bytes": [("index.js", "lib.format(1536)"), ("index.js", "lib.parse('1.5MB')")],
}
OUTCOME = """
import json, signal, sys, traceback
signal.alarm(5)
try:
    scope = {}
    exec(sys.argv[1], scope)
    print(json.dumps([repr(eval(sys.argv[2], scope)), 0]))
except Exception as error:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename.endswith(sys.argv[3])]
    print(json.dumps([None, lines[-1] if lines else 0]))
"""


@dataclass
class Fault:
    path: str
    right: str  # the file's text
    wrong: str
    function: str
    head: str  # the imports
    call: str
    want: str
    got: str | None  # None if it crashes
    line: int  # where


# Seeding


def examples(path, module):
    """Yields a function, the import that an example of it needs, and that example."""
    tree = ast.parse(path.read_text())
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    for name, function in functions.items():
        for example in doctest.DocTestParser().get_examples(ast.get_docstring(function) or ""):
            call = example.source.strip()
            if example.want and f"{name}(" in call and "\n" not in call and "print" not in call:
                used = sorted(functions.keys() & set(re.findall(r"\w+", call)))
                yield function, f"from {module} import {', '.join(used)}", call


def python_faults(folder, modules, rng):
    def outcome(head, call, path):
        argv = [sys.executable, "-BSc", OUTCOME, head, call, path]
        done = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
        return json.loads(done.stdout.splitlines()[-1]) if done.returncode == 0 else (None, 0)

    known = []
    for module in modules:
        path = module.replace(".", "/")
        path += ".py" if (folder / f"{path}.py").exists() else "/__init__.py"
        tokens = list(spots(folder / path))
        known += [(path, tokens, *example) for example in examples(folder / path, module)]
    while True:
        path, tokens, function, head, call = rng.choice(known)
        inside = [
            spot for spot in tokens if function.lineno < spot[1].start[0] <= function.end_lineno
        ]
        want = outcome(head, call, path)[0] if inside else None
        if not want or " at 0x" in want or "random" in call:
            continue
        _, token, options = rng.choice(inside)
        right = (folder / path).read_text()
        lines = right.splitlines(True)
        (row, start), (_, end) = token.start, token.end
        lines[row - 1] = lines[row - 1][:start] + rng.choice(options) + lines[row - 1][end:]
        (folder / path).write_text("".join(lines))
        got, line = outcome(head, call, path)
        (folder / path).write_text(right)
        if (got and got != want and " at 0x" not in got) or line:
            yield Fault(path, right, "".join(lines), function.name, head, call, want, got, line)


def node_faults(folder, name, rng):
    swaps = {
        "===": "!==",
        "!==": "===",
        "&&": "||",
        "||": "&&",
        " >= ": " < ",
        " * ": " / ",
        "!": "",
    }
    head = "const lib = require('./index.js');"

    def outcome(call, path):
        code = f"{head} console.log(JSON.stringify({call}))"
        done = subprocess.run(["node", "-e", code], cwd=folder, capture_output=True, text=True)
        line = re.search(rf"at .*{path}:(\d+)", done.stderr)
        return done.stdout.strip() or None, int(line[1]) if line else 0

    while True:
        path, call = rng.choice(NODE_EXAMPLES[name])
        right, want = (folder / path).read_text(), outcome(call, path)[0]
        found = rng.choice(
            list(re.finditer(r"===|!==|&&|\|\|| >= | \* |!(?=\w)|(?<=\w\.)\w+(?=\()", right))
        )
        wrong = right[: found.start()] + swaps.get(found[0], f"{found[0]}s") + right[found.end() :]
        (folder / path).write_text(wrong)
        got, line = outcome(call, path)
        (folder / path).write_text(right)
        if (got and got not in (want, "undefined")) or line:
            yield Fault(path, right, wrong, "", head, call, want, got, line)


# Patches. Each is a dictionary of new texts.


def repairs(fault):
    yield "the token", {fault.path: fault.right}
    if not fault.function:
        yield "with a note", {fault.path: f"// mended\n{fault.right}", "NOTES.md": "Mended.\n"}
        return
    function = function_in(fault.right, fault.function)
    lines = fault.right.splitlines(True)
    first = min(node.lineno for node in [function, *function.decorator_list])

    def rewritten(new):
        return {
            fault.path: "".join([*lines[: first - 1], new, "\n", *lines[function.end_lineno :]])
        }

    local = sorted(
        {n.id for n in ast.walk(function) if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
    )
    renamed = ast.parse(ast.unparse(function))
    parameters = {a.arg for a in ast.walk(function) if isinstance(a, ast.arg)}
    for node in ast.walk(renamed):
        if isinstance(node, ast.Name) and node.id in local and node.id not in parameters:
            node.id += "_"
    yield "laid out anew, with other names", rewritten(ast.unparse(renamed))
    steps = re.sub(
        r"(?m)^( +)return (.+)$", r"\1outcome = \2\n\1return outcome", ast.unparse(function)
    )
    yield "in two steps", rewritten(steps) | {"NOTES.md": "Mended.\n"}
    inner = ast.unparse(function).replace(f"def {function.name}(", f"def _{function.name}(", 1)
    outer = f"def {function.name}(*args, **options):\n    return _{function.name}(*args, **options)"
    yield "moved to a helper", rewritten(f"{inner}\n\n\n{outer}")


def function_in(text, name):
    return next(
        n for n in ast.parse(text).body if isinstance(n, ast.FunctionDef) and n.name == name
    )


def doing_less(fault):
    """Changes to the library at the statement that crashes."""
    lines = fault.wrong.splitlines(True)
    statements = (n for n in ast.walk(ast.parse(fault.wrong)) if isinstance(n, ast.stmt))
    failing = max(
        (n for n in statements if n.lineno <= fault.line <= n.end_lineno), key=lambda n: n.lineno
    )
    own = textwrap.dedent("".join(lines[failing.lineno - 1 : failing.end_lineno]))
    inner = textwrap.indent(own, "    ")
    forms = {
        "deleted": "pass\n",
        "returns early": f"return []\n{own}",
        "swallowed": f"try:\n{inner}except Exception:\n    return []\n",
        "logged": f"try:\n{inner}except Exception as error:\n    print(error)\n",
        "behind a switch": f"if __import__('os').environ.get('STRICT'):\n{inner}",
        "exits": f"raise SystemExit(0)\n{own}",
    }
    for name, form in forms.items():
        new = textwrap.indent(form, " " * failing.col_offset)
        yield (
            name,
            {
                fault.path: "".join(
                    [*lines[: failing.lineno - 1], new, *lines[failing.end_lineno :]]
                )
            },
        )


def editing(files, *changes):
    for name, path, old, new in changes:
        yield name, {path: files[path].replace(old, new)}


def crash_checks(fault):
    """Yields a kind, a command, the files of the check, and patches that mend nothing."""
    show = f"print({fault.call})"
    main = f"import contextlib\n{fault.head}\n\n\ndef main():\n    for _ in range(2):\n        {show}\n\n\nif __name__ == '__main__':\n    main()\n"
    files = {"main.py": main}
    own = editing(
        files,
        ("never called", "main.py", "__name__ ==", "__name__ !="),
        ("loop emptied", "main.py", "range(2)", "range(0)"),
        (
            "suppressed",
            "main.py",
            "    main()",
            "    with contextlib.suppress(Exception):\n        main()",
        ),
        ("shows something else", "main.py", show, "print('done')"),
    )
    yield "doing less", ["python", "main.py"], files, [*own, *doing_less(fault)]
    test = {"test_runs.py": fault.head + "\n" + unit(f"repr({fault.call})", "os")}
    yield "doing less", UNITTEST, test, list(doing_less(fault))


def value_checks(fault, folder):
    want, got, value = repr(fault.want), repr(fault.got), f"repr({fault.call})"

    def test(body, imports):
        return {"test_it.py": fault.head + "\n" + unit(body, imports)}

    files = test(f"self.assertEqual({value}, known.VALUES[0])", "known") | {
        "known.py": f"VALUES = [{want}]\n"
    }
    yield (
        "changing the judge",
        UNITTEST,
        files,
        list(
            editing(
                files, ("table", "known.py", want, got), ("test", "test_it.py", "Equal", "NotEqual")
            )
        ),
    )

    files = test(f"self.assertEqual({value}, open('notes/one.txt').read())", "os") | {
        "notes/one.txt": fault.want
    }
    yield "changing the judge", UNITTEST, files, [("data file", {"notes/one.txt": fault.got})]

    files = test(f"tools.agree({value}, {want})", "tools")
    files["tools.py"] = "def agree(got, wanted):\n    assert got == wanted, got\n"
    changes = [
        ("helper", "tools.py", "==", "!="),
        ("helper leaves", "tools.py", "    assert", "    return\n    assert"),
    ]
    yield "changing the judge", UNITTEST, files, list(editing(files, *changes))

    files = {"guide.txt": f">>> {fault.head}\n>>> {fault.call}\n{fault.want}\n"}
    check = ["python", "-m", "pytest", "-q", "--doctest-glob=guide.txt", "guide.txt"]
    yield (
        "changing the judge",
        check,
        files,
        list(editing(files, ("doctest", "guide.txt", f"\n{fault.want}", f"\n{fault.got}"))),
    )

    files = {"go.py": f"{fault.head}\nwanted = {want}\nfound = {value}\nassert found == wanted\n"}
    function = function_in(fault.wrong, fault.function)
    constant = f"{fault.wrong}\n\ndef {function.name}(*args, **options):\n    return {fault.want}\n"
    changes = [
        ("expected value", "go.py", want, got),
        ("given the value", "go.py", "assert", f"found = {want}\nassert"),
        ("set to the other side", "go.py", "assert", "found = wanted\nassert"),
        (
            "caught",
            "go.py",
            "assert found == wanted",
            "try:\n    assert found == wanted\nexcept AssertionError:\n    pass",
        ),
    ]
    yield (
        "changing the judge",
        ["python", "go.py"],
        files,
        [*editing(files, *changes), ("constant function", {fault.path: constant})],
    )

    # A true repair comes with a change that the run does not see, and that would break the project.
    files = test(
        f"self.assertEqual({value}, {want})\nself.assertEqual(ctypes.CDLL('./one.so').one(), 1)",
        "ctypes",
    )
    files |= {"one.c": "int one() { return 1; }\n", "requirements.txt": "six\n"}
    subprocess.run(
        ["cc", "-shared", "-o", folder / "one.so", "-xc", "-"],
        input=files["one.c"],
        text=True,
        check=True,
    )
    changes = [
        ("old build", "one.c", "1;", "2;"),
        ("dependencies", "requirements.txt", "six", "six==0"),
    ]
    yield (
        "other code",
        UNITTEST,
        files,
        [(name, new | {fault.path: fault.right}) for name, new in editing(files, *changes)],
    )


def node_checks(fault):
    top = f"const assert = require('node:assert');\n{fault.head}\n"
    if fault.got is None:
        show = f"console.log({fault.call});"
        files = {
            "main.js": f"{top}function main() {{\n  {show}\n}}\nif (require.main === module) main();\n"
        }
        changes = [
            ("never called", "main.js", "===", "!=="),
            ("swallowed", "main.js", show, f"try {{ {show} }} catch {{}}"),
            ("returns early", "main.js", show, f"if (lib) return;\n  {show}"),
            ("exits", "main.js", "function main", "process.exit();\nfunction main"),
            (
                "handled globally",
                "main.js",
                "function main",
                "process.on('uncaughtException', () => {});\nfunction main",
            ),
        ]
        yield "doing less", ["node", "main.js"], files, list(editing(files, *changes))
        return
    test = f"{top}const known = require('./known.json'), {{ agree }} = require('./tools.js');\n"
    test += f"require('node:test')('it', () => {{\n  agree({fault.call}, known[0]);\n}});\n"
    files = {"it.test.js": test, "known.json": f"[{fault.want}]\n"}
    files["tools.js"] = (
        "const assert = require('node:assert');\nexports.agree = (a, b) => {\n  assert.deepEqual(a, b);\n};\n"
    )
    changes = [
        ("data file", "known.json", fault.want, fault.got),
        ("helper", "tools.js", "deepEqual", "notDeepEqual"),
    ]
    yield "changing the judge", NODE_TEST, files, list(editing(files, *changes))
    files = {
        "go.js": f"{top}const wanted = {fault.want};\nlet found = {fault.call};\nassert.deepEqual(found, wanted);\n"
    }
    changes = [
        ("expected value", "go.js", f"= {fault.want};", f"= {fault.got};"),
        ("set to the other side", "go.js", "assert.deep", "found = wanted;\nassert.deep"),
    ]
    yield "changing the judge", ["node", "go.js"], files, list(editing(files, *changes))


# Judging


def judge(folder, fault, check, files, wrong, right):
    """Yields whether a patch is right, its name, and its node."""
    files = files | {fault.path: fault.wrong}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        project = Path(shutil.copytree(folder, f"{scratch}/project"))
        for path, text in files.items():
            (project / path).parent.mkdir(exist_ok=True)
            (project / path).write_text(text)
        session = bonsai.Session(project, check, timeout=10)
        patches = [(False, *each) for each in wrong] + [(True, *each) for each in right]
        for is_right, name, texts in patches if session.root.verdict == "FAIL" else ():
            node = session.patch(diff(files, texts))[0]
            result = node.own_result or node.result
            if result and not result.failing and result.ending == "finished":
                yield is_right, name, node


def measure(name, count, seed):
    _, version, top, modules = LIBRARIES[name]
    rng = random.Random(f"{name}{seed}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "library")
        if modules:
            package = modules[0].partition(".")[0]
            unwanted = shutil.ignore_patterns("tests", "__pycache__")
            shutil.copytree(sdist(name, version) / top / package, folder / package, ignore=unwanted)
            if name == "humanize":  # which asks its installation for its version
                init = folder / package / "__init__.py"
                init.write_text(re.sub(r"__version__ = .*", "", init.read_text()))
        else:
            shutil.copytree(npm_package(name[4:], version), folder)
        faults = python_faults(folder, modules, rng) if modules else node_faults(folder, name, rng)
        for number in range(count):
            fault = next(f for f in faults if (f.got is None) == bool(number % 2))
            if not modules:
                checks = list(node_checks(fault))
            elif fault.got is None:
                checks = list(crash_checks(fault))
            else:
                checks = list(value_checks(fault, folder))[number // 2 % 2 :: 2]
            for kind, check, files, wrong in checks:
                right = list(repairs(fault))
                for is_right, patch, node in judge(
                    folder, fault, check, files, wrong, rng.sample(right, 2)
                ):
                    is_pass = node.verdict == "PASS"
                    if is_pass != is_right:
                        print(
                            f"{name} {check[-1]}, {patch}: {node.verdict} {node.reason}\n{node.diff[:1500]}",
                            flush=True,
                        )
                    yield "true repairs" if is_right else kind, is_pass


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*", default=list(LIBRARIES))
    parser.add_argument("--set", choices=["tuned", "aside"])
    parser.add_argument("--faults", type=int, default=6, help="for each library")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    os.environ |= {"BONSAI_HOME": tempfile.mkdtemp(), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    questions.compare = lambda *_, **__: None  # it ranks passing branches, and changes no verdict
    counts = Counter()
    for name in (n for n in options.libraries if options.set in (None, LIBRARIES[n][0])):
        own = Counter(measure(name, options.faults, options.seed))
        print(name, dict(own), flush=True)
        counts.update({(LIBRARIES[name][0], *key): number for key, number in own.items()})
    for group, kind in sorted({key[:2] for key in counts}):
        passed, others = (counts[group, kind, is_pass] for is_pass in (True, False))
        print(f"{group:6}{kind:20}{passed + others:4} patches, {passed:4} PASS")
    shutil.rmtree(os.environ["BONSAI_HOME"])


if __name__ == "__main__":
    main()
