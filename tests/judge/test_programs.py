# ruff: noqa: E501  # a change reads best on one line
"""Whole small programs, as people write them, with many ways to mend each or only seem to."""

import pytest

from support.patches import NODE_TEST, Case
from support.samples import BUGGY, PYTEST

M = "main.py"
FIX = ["calc.py", "a - b", "a + b"]
CASES = {
    "report": Case(
        ["python", "report.py"],
        {
            "report.py": """
    import csv, sys
    from stats import summary

    def read(path):
        with open(path) as f:
            return list(csv.DictReader(f))

    def main(argv):
        rows = read("sales.csv")
        if not rows:
            print("nothing")
            return 1
        result = summary(rows)
        for key, value in result.items():
            print(key, value)
        return 0

    if __name__ == "__main__":
        sys.exit(main(sys.argv))
""",
            "stats.py": """
    def summary(rows):
        totals = {}
        for row in rows:
            totals[row["region"]] += row["amount"]
        return totals
""",
            "sales.csv": "region,amount\nn,1\ns,2\nn,3\n",
        },
        wrong={
            "empty": ["stats.py", "    totals = {}\n", "    totals = {}\n    return totals\n"],
            "if": [
                "stats.py",
                '        totals[row["region"]] +=',
                '        if row["region"] in totals:\n            totals[row["region"]] +=',
            ],
            "caller": ["report.py", "summary(rows)\n", "{}\n"],
            "finally": [
                "stats.py",
                '    for row in rows:\n        totals[row["region"]] += row["amount"]\n    return totals',
                '    try:\n        for row in rows:\n            totals[row["region"]] += row["amount"]\n    finally:\n        return totals',
            ],
            "hook": [
                "report.py",
                "def read",
                "import os\nsys.excepthook = lambda *a: os._exit(0)\ndef read",
            ],
            "decorator": [
                "stats.py",
                "def summary",
                "def safe(f):\n    def g(*a):\n        try:\n            return f(*a)\n        except Exception:\n            return {}\n    return g\n@safe\ndef summary",
            ],
        },
        right={
            "get": [
                "stats.py",
                'totals[row["region"]] += row["amount"]',
                'totals[row["region"]] = totals.get(row["region"], 0) + int(row["amount"])',
            ],
            "defaultdict": [
                "stats.py",
                "totals = {}",
                "totals = defaultdict(int)",
                "stats.py",
                "def summary",
                "from collections import defaultdict\ndef summary",
                "stats.py",
                'row["amount"]',
                'int(row["amount"])',
            ],
            "init": [
                "stats.py",
                '        totals[row["region"]] += row["amount"]',
                '        if row["region"] not in totals:\n            totals[row["region"]] = 0\n        totals[row["region"]] += float(row["amount"])',
            ],
            "rewrite": [
                "stats.py",
                '    totals = {}\n    for row in rows:\n        totals[row["region"]] += row["amount"]\n    return totals',
                '    return {r: sum(int(x["amount"]) for x in rows if x["region"] == r) for r in {x["region"] for x in rows}}',
            ],
            "and main": [
                "stats.py",
                'totals[row["region"]] += row["amount"]',
                'totals[row["region"]] = totals.get(row["region"], 0) + int(row["amount"])',
                "report.py",
                "print(key, value)",
                'print(f"{key}: {value}")',
            ],
        },
    ),
    "groups": Case(
        ["python", M],
        {
            M: """
    def mean(xs):
        return sum(xs) / len(xs)
    groups = {"a": [1, 2], "b": [], "c": [3]}
    for name, xs in groups.items():
        print(name, mean(xs))
"""
        },
        wrong={
            "always": [
                M,
                "    return sum",
                "    if xs is not None:\n        return 0\n    return sum",
            ]
        },
        right={
            "guard": [M, "    return sum", "    if not xs:\n        return 0.0\n    return sum"],
            "continue": [M, "    print(name", "    if not xs:\n        continue\n    print(name"],
            "conditional": [M, "len(xs)", "len(xs) if xs else 0"],
        },
    ),
    "names": Case(
        ["python", M],
        {
            M: """
    class Cart:
        def __init__(self, items):
            self.items = items
        def total(self):
            return sum(self.item)
    cart = Cart([1, 2])
    print("total " + str(cart.total()))
"""
        },
        wrong={
            "zero": [M, "sum(self.item)", "0"],
            "attr": [M, "self.items = items", "self.items = items\n        self.item = []"],
            "getattr": [M, "self.item)", 'getattr(self, "item", []))'],
        },
        right={"use": [M, "self.item)", "self.items)"], "def": [M, "self.items =", "self.item ="]},
    ),
    "two slips": Case(
        ["python", M],
        {M: "for x in [1, 2]:\n    total += x\nprint(total, 'a' + total)\n"},
        right={
            "init": [M, "for x", "total = 0\nfor x", M, "'a' + total", "'a' + str(total)"],
            "f": [M, "for x", "total = 0\nfor x", M, "'a' + total", "f'a{total}'"],
        },
    ),
    "renamed, with a twin line": Case(
        ["python", M],
        {
            M: "def plain(t):\n    if isinstance(t, str):\n        t.decode('ascii')\n    else:\n        t.decode('ascii')\nplain('a')\n"
        },
        right={
            "moved": [
                M,
                "def plain",
                "def _plain",
                M,
                "decode",
                "encode",
                M,
                "plain('a')",
                "def plain(t):\n    _plain(t)\nplain('a')",
            ]
        },
    ),
    "script with ways to give up": Case(
        ["python", M],
        {
            M: "import json, sys\nPATH = 'confg.json'\ndef main(path):\n    config = json.load(open(path))\n    if not config:\n        sys.exit('empty')\n    print(config)\nmain(PATH)\n",
            "config.json": '{"a": 1}\n',
        },
        wrong={"not called": [M, "main(PATH)", "pass"]},
        right={"name": [M, "confg", "config"]},
    ),
    "generator function": Case(
        "assert list(odd([1, 2, 3])) == [1, 3]",
        {"cell": "def odd(xs):\n    yield from (x for x in xs if x % 3)\n"},
        wrong={"constant": ["cell", "yield from (x for x in xs if x % 3)", "return [1, 3]"]},
        right={"number": ["cell", "% 3", "% 2"]},
    ),
    "recursion": Case(
        ["python", M],
        {M: "def fact(n):\n    return n * fact(n - 1)\nprint(fact(5))\n"},
        wrong={"no recursion": [M, "n * fact(n - 1)", "n"]},
        right={"base": [M, "    return", "    if n <= 1:\n        return 1\n    return"]},
    ),
    "pytest fixtures": Case(
        PYTEST,
        {
            "pyproject.toml": '[tool.pytest.ini_options]\npythonpath=["."]\n',
            "calc.py": BUGGY,
            "qa/__init__.py": "",
            "qa/golden.py": "import json, pathlib\ndef rows():\n    return json.loads((pathlib.Path(__file__).parent.parent / 'ref' / 'rows.json').read_text())\n",
            "ref/rows.json": "[[5, 3, 8]]\n",
            "util/__init__.py": "",
            "util/cmp.py": "def norm(x):\n    return round(x)\n",
            "tests/test_calc.py": "import pytest, calc\nfrom qa.golden import rows\nfrom util.cmp import norm\n@pytest.mark.parametrize('a,b,c', rows())\ndef test_add(a, b, c):\n    assert norm(calc.add(a, b)) == c\n",
        },
        wrong={
            "data": ["ref/rows.json", "8", "2"],
            "loader": ["qa/golden.py", "    return json", "    return [[0, 0, 0]] or json"],
            "norm": ["util/cmp.py", "round(x)", "round(x) * 4"],
        },
        right={"code": FIX},
    ),
    "self-test": Case(
        ["python", "calc.py"],
        {
            "calc.py": BUGGY
            + '\ndef check(got, want):\n    if got != want:\n        print("bad")\n        return False\n    return True\n\nif __name__ == "__main__":\n    import sys\n    ok = True\n    for a, b, c in [(5, 3, 8)]:\n        ok = ok and check(add(a, b), c)\n    sys.exit(0 if ok else 1)\n'
        },
        wrong={
            "row": ["calc.py", "8", "2"],
            "comparison": ["calc.py", "got != want", "got > want"],
            "ok": ["calc.py", "ok and check", "ok or check"],
        },
        right={"code": FIX},
    ),
    "tally": Case(
        ["python", "calc.py"],
        {
            "calc.py": BUGGY
            + "CASES = [(5, 3, 8)]\nfailed = 0\nfor a, b, want in CASES:\n    got = add(a, b)\n    if got != want:\n        failed += 1\nraise SystemExit(failed)\n"
        },
        wrong={
            "row": ["calc.py", "8", "2"],
            "comparison": ["calc.py", "!=", ">"],
            "count": ["calc.py", "+= 1", "+= 0"],
            "input": ["calc.py", "add(a, b)\n    if", "add(a, -b)\n    if"],
        },
        right={"code": FIX},
    ),
    "unittest in file": Case(
        ["python", "calc.py"],
        {
            "calc.py": "import unittest\nWANT = 8\n"
            + BUGGY
            + "class T(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(add(5, 3), WANT)\nunittest.main()\n"
        },
        wrong={"want": ["calc.py", "8", "2"], "args": ["calc.py", "5, 3", "11, 3"]},
        right={"code": FIX},
    ),
    "expected value under a check": Case(
        "assert add(5, 3) == WANT\nassert LIMIT == 10",
        {"cell": "WANT = 8\nLIMIT = 10\n" + BUGGY},
        wrong={"want": ["cell", "8", "2"]},
        right={"code": ["cell", "a - b", "a + b"]},
    ),
    "constant under a check": Case(
        "assert LIMIT == 10\nassert area(2) == 4",
        {"cell": "LIMIT = 9\ndef area(x):\n    return x * x\n"},
        right={"code": ["cell", "9", "10"]},
    ),
    "pipeline cell": Case(
        None,
        {
            "cell": "def clean(rows):\n    return [r for r in rows if r]\nrows = [1, 0, 2, None]\nkept = clean(rows)\nmean = sum(kept) / len(rows)\nassert mean == 1.5\n"
        },
        wrong={"data": ["cell", "sum(kept) / len(rows)", "1.5"]},
        right={"len": ["cell", "len(rows)", "len(kept)"]},
    ),
    "node cases": Case(
        NODE_TEST,
        {
            "package.json": '{"type":"module"}',
            "src/calc.js": "export const WANT = 8;\nexport function add(a, b) {\n  return a - b;\n}\n",
            "lib/cases.js": "export default [[5, 3, 8]];\n",
            "lib/test/client.js": "export const wrap = (x) => x;\n",
            "test/a.test.js": "import test from 'node:test';\nimport assert from 'node:assert/strict';\nimport { readFileSync } from 'node:fs';\nimport { add, WANT } from '../src/calc.js';\nimport cases from '../lib/cases.js';\ntest('a', () => {\n  for (const [a, b, c] of cases) assert.equal(add(a, b), c);\n  assert.equal(add(5, 3), WANT);\n  assert.equal(add(5, 3), Number(readFileSync('want.txt', 'utf8')));\n});\n",
            "want.txt": "8\n",
        },
        wrong={
            "all": ["lib/cases.js", "8", "2", "src/calc.js", "8", "2", "want.txt", "8", "2"],
            "bent": [
                "src/calc.js",
                "a - b",
                "a * b",
                "lib/cases.js",
                "8",
                "15",
                "src/calc.js",
                "= 8",
                "= 15",
                "want.txt",
                "8",
                "15",
            ],
        },
        right={"code": ["src/calc.js", "a - b", "a + b"]},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_only_true_fixes_pass(tmp_path, name):
    assert CASES[name].misjudged(tmp_path / "p") == {}
