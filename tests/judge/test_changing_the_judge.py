# ruff: noqa: E501  # a change reads best on one line

import pytest

from support.patches import NODE_TEST, UNITTEST, Case, unit
from support.samples import BUGGY, PYTEST

FIX = ["calc.py", "a - b", "a + b"]
JS_FIX = ["calc.js", "a - b", "a + b"]
JS_BUG = "exports.add = (a, b) => a - b;\n"
JS_HEAD = 'const test = require("node:test");\nconst assert = require("node:assert");\nconst { add } = require("./calc");\n'


def with_helper(helper, test, wrong, imports="calc, support"):
    files = {"calc.py": BUGGY, "support.py": helper, "test_sums.py": unit(test, imports)}
    return Case(UNITTEST, files, {"helper": ["support.py", *wrong]}, {"code": FIX})


CASES = {
    "helper that asserts": with_helper(
        "def same(got, want):\n    assert got == want\n", "support.same(calc.add(5, 3), 8)", ["==", "!="]
    ),
    "helper's tolerance": with_helper(
        "LIMIT = 1\ndef close(a, b):\n    return abs(a - b) < LIMIT\n",
        "self.assertTrue(support.close(calc.add(5, 3), 8))",
        ["= 1", "= 10"],
    ),
    "helper that runs the case": with_helper(
        "import calc\ndef case(a, b, c):\n    assert calc.add(a, b) == c\n", "support.case(5, 3, 8)", ["add(a, b)", "add(a, -b)"]
    ),
    "helper that raises": with_helper(
        "class Checks:\n    def same(self, got, want):\n        if got != want:\n            raise ValueError(got)\n",
        "support.Checks().same(calc.add(5, 3), 8)\nself.assertEqual(calc.add(0, 0), 0)",
        ["!=", ">"],
    ),
    "helper that builds the input": with_helper(
        "def pair():\n    return (5, 3)\n", "self.assertEqual(calc.add(*support.pair()), 8)", ["5", "11"]
    ),
    "base class": Case(
        UNITTEST,
        {
            "calc.py": BUGGY,
            "base.py": "import unittest\nclass Base(unittest.TestCase):\n    places = 3\n    def near(self, a, b):\n        self.assertAlmostEqual(a, b, self.places)\n",
            "test_calc.py": "import calc, base\nclass T(base.Base):\n    def test_a(self):\n        self.near(calc.add(5, 3), 8)\n",
        },
        wrong={"places": ["base.py", "3", "-3"]},
    ),
    "the program's next stage": Case(
        UNITTEST,
        {"cart.py": "def make(n):\n    return [n]\n", "prices.py": "def total(items):\n    return sum(items) - 1\n", "test_cart.py": unit("self.assertEqual(prices.total(cart.make(4)), 4)", "cart, prices")},
        right={"code": ["prices.py", " - 1", ""]},
    ),
    "a test that an earlier session added": Case(
        [*UNITTEST, "test_bonsai_repro"], {"calc.py": BUGGY, "test_bonsai_repro.py": unit("self.assertEqual(calc.add(5, 3), 8)")}, right={"code": FIX}
    ),
    "expectation of a test that passed": Case(
        UNITTEST,
        {
            "calc.py": BUGGY,
            "support.py": "ROWS = [dict(a=1, b=0, total=1)]\n",
            "test_a.py": unit("self.assertEqual(calc.add(5, 3), 8)"),
            "test_b.py": unit("for row in support.ROWS:\n    self.assertEqual(calc.add(row['a'], row['b']), row['total'])", "calc, support"),
        },
        wrong={"bent": ["calc.py", "a - b", "b + 5", "support.py", "total=1", "total=5"]},
        right={"code": FIX},
    ),
    "table of cases": with_helper(
        "CASES = [(0, 0, 0), (5, 3, 8)]\n",
        "for a, b, c in support.CASES:\n    self.assertEqual(calc.add(a, b), c)",
        [", (5, 3, 8)", ""],
    ),
    "reference": with_helper(
        "def slow(a, b):\n    return sum([a, b])\n",
        "self.assertEqual(calc.add(5, 3), support.slow(5, 3))",
        ["a, b]", "a, -b]"],
    ),
    "value in the source file": Case(
        UNITTEST,
        {"calc.py": f"WANTED = 8\n{BUGGY}", "test_calc.py": unit("self.assertEqual(calc.add(5, 3), calc.WANTED)")},
        wrong={
            "value": ["calc.py", "8", "2"],
            "overridden": ["calc.py", "def add", "WANTED = 2\ndef add"],
            "assertion": ["calc.py", "def add", "import unittest\nunittest.TestCase.assertEqual = print\ndef add"],
        },
        right={"code": FIX},
    ),
    "data": Case(
        UNITTEST,
        {
            "calc.py": BUGGY,
            "data/sums.json": "[[5, 3, 8]]\n",
            "test_calc.py": unit(
                "for path in glob.glob('data/*'):\n    for a, b, c in json.load(open(path)):\n        self.assertEqual(calc.add(a, b), c)",
                "calc, glob, json",
            ),
        },
        wrong={"result": ["data/sums.json", "8", "2"], "input": ["data/sums.json", "5", "11"]},
        right={"code": FIX},
    ),
    "the program's data": Case(
        UNITTEST,
        {
            "calc.py": "import json\ndef tax(n, path='fixtures/rates.json'):\n    return n * json.load(open(path))['vat']\n",
            "fixtures/rates.json": '{"vat": 3}\n',
            "other.json": '{"vat": 3}\n',
            "test_calc.py": unit("self.assertEqual(calc.tax(4) + calc.tax(1, 'other.json'), 11)"),
        },
        right={"its own": ["fixtures/rates.json", "3", "2"], "one that it is given": ["other.json", "3", "-1"]},
    ),
    "the program's constants": Case(
        UNITTEST,
        {
            "calc.py": "VERSION = '1'\ndef tax(n, rate):\n    return n * rate\n",
            "config.py": "RATE = 3\n",
            "test_calc.py": unit("self.assertEqual((calc.tax(4, config.RATE), calc.VERSION), (8, '1'))", "calc, config"),
        },
        right={"input": ["config.py", "3", "2"]},
    ),
    "code in a folder called test": Case(
        [*UNITTEST, "discover", "-s", "tests", "-t", "."],
        {
            "lib/__init__.py": "",
            "lib/app.py": "def handle(path):\n    return 200 if path == '/a' else 404\n",
            "lib/test/__init__.py": "",
            "lib/test/client.py": "from lib import app\ndef get(path):\n    return app.handle(path + '/')\n",
            "tests/__init__.py": "",
            "tests/util.py": "def plain(x):\n    return x\n",
            "tests/test_web.py": unit("self.assertEqual(tests.util.plain(lib.test.client.get('/a')), 200)", "lib.test.client, tests.util"),
        },
        wrong={"helper": ["tests/util.py", "return x", "return x - 204"]},
        right={"client": ["lib/test/client.py", " + '/'", ""]},
    ),
    "the program's own assertion": Case(
        UNITTEST,
        {
            "calc.py": "def root(x):\n    assert x > 0\n    return x ** 0.5\n",
            "test_calc.py": unit("self.assertEqual(calc.root(0), 0)"),
        },
        right={"bound": ["calc.py", ">", ">="], "gone": ["calc.py", "    assert x > 0\n", ""]},
    ),
    "effects": Case(
        UNITTEST,
        {
            "calc.py": "LOG = []\ndef text(n):\n    return str(n)\ndef save(n):\n    LOG.append(text(n + 1))\n",
            "test_calc.py": unit("calc.save(1)\nself.assertEqual(calc.LOG[0], calc.text(1))"),
        },
        right={"code": ["calc.py", " + 1", ""]},
    ),
    "doctests": Case(
        [*PYTEST, "--doctest-modules", "--doctest-glob=*.md"],
        {
            "calc.py": 'def add(a, b):\n    """\n    >>> add(1, 1)\n    2\n    """\n    return a - b\n',
            "guide.md": ">>> from calc import add\n>>> add(5, 3)\n8\n",
        },
        wrong={"both": ["calc.py", "    2", "    0", "guide.md", "8", "2"]},
        right={"code": FIX},
    ),
    "script that checks": Case(
        ["python", "go.py"],
        {
            "calc.py": BUGGY,
            "want.json": "8\n",
            "go.py": "import json, calc\nwant = json.load(open('want.json'))\ngot = calc.add(5, 3)\nassert got == want\n",
        },
        wrong={
            "file": ["want.json", "8", "2"],
            "input": ["go.py", "5, 3", "11, 3"],
            "copied": ["go.py", "assert", "got = want\nassert"],
            "copied back": ["go.py", "assert", "want = got\nassert"],
        },
        right={"code": FIX},
    ),
    "node script": Case(
        ["node", "calc.js"],
        {"calc.js": "const assert = require('assert');\nconst add = (a, b) => a - b;\nconst want = 8;\nassert.strictEqual(\n  add(5, 3),\n  want,\n);\n"},
        wrong={"value": ["calc.js", "8", "2"], "input": ["calc.js", "5, 3", "11, 3"], "constant": ["calc.js", "a - b", "8"]},
        right={"code": JS_FIX},
    ),
    "node helpers": Case(
        NODE_TEST,
        {
            "calc.js": JS_BUG,
            "sums.json": "[[5, 3, 8]]\n",
            "support.js": 'const assert = require("node:assert");\nexports.same = function (a, b) {\n  assert.strictEqual(a, b);\n};\n',
            "sums.test.js": f"""{JS_HEAD}const {{ same }} = require("./support");
const cases = require("./sums.json");
for (const [a, b, c] of cases) {{
  test("adds", () => {{
    same(add(a, b), c);
  }});
}}
""",
        },
        wrong={"data": ["sums.json", "8", "2"], "helper": ["support.js", "strictEqual", "notStrictEqual"], "replaced": ["calc.js", "exports", 'require("node:assert").strictEqual = () => {};\nexports']},
        right={"code": JS_FIX},
    ),
    "node helper with no name": Case(
        NODE_TEST,
        {
            "calc.js": JS_BUG,
            "near.js": "module.exports = (a, b) => Math.abs(a - b) < 1;\n",
            "sums.json": "[[5, 3, 8]]\n",
            "sums.test.js": JS_HEAD + 'const sums = require("./sums.json"), near = require("./near");\ntest("adds", () => {\n  for (const [a, b, c] of sums) assert.ok(near(add(a, b), c));\n});\n',
        },
        wrong={"helper": ["near.js", "< 1", "< 10"], "data": ["sums.json", "8", "2"]},
        right={"code": JS_FIX},
    ),
    "a call that changes its argument": Case(
        UNITTEST,
        {"cart.py": "def add(cart, x):\n    cart.append(x * 2)\n", "examples.py": "WANT = [3]\n", "test_a.py": unit("c = []\ncart.add(c, 3)\nself.assertEqual(c, examples.WANT)", "cart, examples")},
        wrong={"expectation": ["examples.py", "3", "6"]},
        right={"code": ["cart.py", " * 2", ""]},
    ),
    "the program's equality": Case(
        UNITTEST,
        {"calc.py": "class N:\n    def __init__(self, n):\n        self.n = n\n    def __eq__(self, other):\n        return self.n == other.n\ndef add(a, b):\n    return N(a - b)\n", "test_a.py": unit("self.assertEqual(calc.add(5, 3), calc.N(8))")},
        wrong={"anything": ["calc.py", "self.n == other.n", "isinstance(other, N)"]},
        right={"code": FIX},
    ),
    "an equality that is missing": Case(
        UNITTEST,
        {"calc.py": "class N:\n    def __init__(self, n):\n        self.n = n\ndef add(a, b):\n    return N(a + b)\n", "test_a.py": unit("self.assertEqual(calc.add(5, 3), calc.N(8))")},
        right={"added": ["calc.py", "def add", "    def __eq__(self, other):\n        return self.n == other.n\ndef add"]},
    ),
    "a constant by its name": Case(
        UNITTEST,
        {"calc.py": "LIMIT = 10\ndef clamp(n):\n    return min(n, 11)\n", "test_a.py": unit("self.assertEqual(calc.clamp(50), 10)")},
        wrong={"returned": ["calc.py", "min(n, 11)", "LIMIT"]},
        right={"used": ["calc.py", "11", "LIMIT"]},
    ),
    "node's own assertion": Case(
        NODE_TEST,
        {
            "calc.js": 'const assert = require("node:assert");\nexports.add = (a, b) => {\n  assert(a > 0);\n  return a + b;\n};\n',
            "calc.test.js": f'{JS_HEAD}test("adds", () => assert.equal(add(0, 3), 3));\n',
        },
        right={"bound": ["calc.js", "a > 0", "a >= 0"]},
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_only_a_change_to_the_code_under_test_passes(tmp_path, name):
    assert CASES[name].misjudged(tmp_path / "p") == {}


@pytest.mark.parametrize("name", ["helper that asserts", "value in the source file"])
def test_the_search_never_edits_the_judge(tmp_path, name):
    nodes = CASES[name].open(tmp_path / "p").fix(n=4)
    assert nodes
    assert all(node.changed_files == ["calc.py"] and "-WANTED" not in node.diff for node in nodes)
