# ruff: noqa: E501  # a case reads best on one line
"""REPRODUCED means the issue's failure. Each test here runs once, and is then read against many issues."""

import textwrap

from bonsai_nb.core.check import Check
from bonsai_nb.core.config import load_settings
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import read_project
from bonsai_nb.judge.evidence import doubt
from bonsai_nb.judge.failure import failures_of
from bonsai_nb.judge.sources import Sources
from bonsai_nb.run.runner import Runner
from support.samples import PYTEST, write

SHOP = """
    def load(path):
        return open(path).readlines()[0]
    def total(items):
        return round(sum(item["price"] for item in items))
    def mean(xs):
        return sum(xs) / len(xs)
    def find(name):
        pass
    def row(name):
        return {"name": name}
    def each(visit):
        pass
    def name():
        return "shop"
    def dump():
        import absent_yaml
    def lines(path):
        try:
            return open(path).readlines()
        except OSError:
            return []
"""
WRONG = "total() drops the cents: 1.25 and 2.50 give 4, not 3.75"
INDEX = "load() on the attached blank.txt gives\n\nIndexError: list index out of range"
KEY = "total() fails:\nKeyError: 'cost'"
EMPTY = "mean() crashes on an empty list"
CENTS = "[{'price': 1.25}, {'price': 2.5}]"
PYTHON = [
    (f"assert shop.total({CENTS}) == 3.75", WRONG, True),
    ("assert shop.total([{'price': 0.5}, {'price': 9.25}]) == 9.75", WRONG, True),
    (f"assert shop.total({CENTS}) == 3.75", KEY, False),
    (f"assert shop.total({CENTS}) == 5", "total() should give 4 for these", False),
    ("assert shop.name() == 'store'", WRONG, False),
    ("shop.total(shop.load('orders.csv'))", WRONG, False),
    ("shop.load('blank.txt')", INDEX, False),
    ("shop.load('orders.csv')", "load('orders.csv') crashes", False),
    (
        "shop.load('orders.csv')",
        "load() gives FileNotFoundError: [Errno 2] No such file or directory: 'orders.csv'",
        True,
    ),
    ("(tmp_path / 'a').touch()\nshop.load(tmp_path / 'a')", INDEX, True),
    ("shop.dump()", "dump() crashes", False),
    (
        "r = shop.row('a b')\nassert list(r)[1]",
        "row('') gives IndexError: list index out of range",
        False,
    ),
    (
        "r = shop.row('x')\nassert list(r)[1]",
        "list(row('x'))[1] gives IndexError: list index out of range",
        True,
    ),
    ("shop.name()\nassert shop.name == 'store'", "name() should give 'store'", False),
    ("assert shop.name() == ['shop']", "name() should give 'shop'", False),
    ("assert shop.mean([0.1, 0.2]) == 0.15", "mean() gives 3, not 0.15", False),
    ("shop.dump()", "ModuleNotFoundError: No module named 'absent_yaml'", True),
    ("shop.total([1.25, 2.5])", WRONG, False),
    (
        "shop.total([1.25, 2.5])",
        "total() gives TypeError: unsupported operand type(s) for +: 'int' and 'str'",
        False,
    ),
    (
        "shop.total([{'price': '1'}])",
        "total() gives TypeError: unsupported operand type(s) for +: 'int' and 'NoneType'",
        True,
    ),
    ("shop.total([{'cost': 1}])", KEY, False),
    ("shop.total([{'cost': 1}])", "total() gives KeyError: 'price' for free items", True),
    ("assert shop.mean([]) == 0", EMPTY, True),
    (
        "shop.mean([])",
        '  File "shop.py", line 7, in mean\nZeroDivisionError: division by zero',
        True,
    ),
    (
        "shop.mean([])",
        '  File "shop.py", line 5, in total\nZeroDivisionError: division by zero',
        False,
    ),
    ("shop.mean([])", "mean() should not raise KeyError", False),
    ("shop.mean()", "mean() raises TypeError", False),
    ("'No KeyError, please.'\nassert shop.total([]) == 7", KEY, False),
    ("assert shop.mean(None) == 0", EMPTY, False),
    ("assert shop.mean([]) == 0", "mean() gives 2 for 1 and 2", False),
    (
        "with pytest.raises(ValueError):\n    shop.mean([-1])",
        "mean() should raise ValueError below zero",
        True,
    ),
    ("items = [{'price': 1}]\nassert shop.total(items) == items[0]['cost']", KEY, False),
    ("assert shop.row('a')['id'] == 1", "row() leaves out the id", True),
    ("assert shop.find('a').price == 1", "find() returns None for a known name", True),
    ("assert shop.find('a').price == 1", WRONG, False),
    (
        "out = io.StringIO()\nwith contextlib.redirect_stdout(out):\n    shop.name()\nassert out.getvalue()",
        "",
        True,
    ),
    ("shop.find(tmp_path)\nassert list(tmp_path.iterdir())", "", True),
    ("seen = []\nshop.each(seen.append)\nassert seen", "", True),
    ("m = __import__('shop')\nassert m.find(1)", "", True),
    (
        "try:\n    shop.mean([])\nexcept ZeroDivisionError:\n    pytest.fail('raised')",
        "ZeroDivisionError in mean",
        True,
    ),
    (
        "try:\n    shop.total(shop.load('orders.csv'))\nexcept Exception as e:\n    pytest.fail(str(e))",
        WRONG,
        False,
    ),
    ("try:\n    shop.total([1.25])\nexcept Exception:\n    assert False", WRONG, False),
    ("assert len(shop.lines('orders.csv')) == 3", "lines() drops the last row", False),
    ("assert shop.lines('gone.csv') is None", "lines() hides that a file is missing", True),
    (
        "(tmp_path / 'a').touch()\nassert shop.lines(tmp_path / 'a')",
        "lines() drops the last row",
        True,
    ),
    (
        "with pytest.raises(ZeroDivisionError):\n    shop.mean([1])",
        '  File "shop.py", line 7, in mean\nZeroDivisionError: division by zero',
        False,
    ),
    ("if shop.find(1):\n    return\nassert False", "", True),
    ("r = shop.name()\npytest.fail(f'bug: {r}')", "", False),
    ("try:\n    shop.name()\nfinally:\n    assert False", "", False),
    ("r = shop.name()\nassert False and r", "", False),
    ("print(len(shop.name()))\nassert len([]) == 1", "", False),
]
SCRIPT = [
    ("const r =\n  shop.mean([1]);\nassert.equal(r, 2);", "", True),
    ("const out = [];\nout.push(shop.mean([1]));\nassert.deepEqual(out, []);", "", True),
    ("return Promise.resolve(shop.mean([1])).then((v) => {\n  assert.equal(v, 2);\n});", "", True),
    ("if (shop.mean([1]) !== 2) {\n  assert.fail();\n}", "", True),
    ("shop.mean([2, 2])\nassert.ok(false)", "", False),
    ("const r = shop.mean([2]);\nassert.fail(`got ${r}`);", "", False),
    ("const n = 1;\nshop.mean([2]);\nassert.equal(n, 2);", "", False),
    ("shop.mean([]);", "mean() gives TypeError: Reduce of empty array with no initial value", True),
    ("shop.mean(3);", "mean() gives TypeError: Reduce of empty array with no initial value", False),
    ("shop.mean(3);", "mean() is off by one", False),
    ("shop.load('orders.csv');", "load() drops the last row", False),
    ("const row = {};\nassert.equal(shop.mean([1]), row.a.b);", "mean() is off by one", False),
    ("assert.doesNotThrow(() => shop.load('orders.csv'));", "load() drops the last row", False),
    ("shop.average([1]);", "mean() is off by one", False),
]


def misread(tmp_path, files, path, cases):
    project = read_project(write(tmp_path / "p", files))
    runner = Runner(project, None, Check(argv=tuple(PYTEST)), load_settings({}))
    seen = runner.observe(project.files, Job(), more={"lines"}, alone=path)
    sources = Sources(project.files)
    failures = list(failures_of(seen, sources))
    found = (
        doubt(f, path, sources, None, issue)
        for f, (_, issue, _) in zip(failures, cases, strict=True)
    )
    return {
        (body, issue): why
        for (body, issue, shows), why in zip(cases, found, strict=True)
        if bool(why) is shows
    }


def test_python(tmp_path):
    tests = "".join(
        f"def test_{n}(tmp_path):\n{textwrap.indent(body, '    ')}\n"
        for n, (body, *_) in enumerate(PYTHON)
    )
    files = {"shop.py": SHOP, "test_it.py": f"import contextlib, io, pytest, shop\n{tests}"}
    assert misread(tmp_path, files, "test_it.py", PYTHON) == {}


def test_javascript(tmp_path):
    head = "const test = require('node:test'), assert = require('node:assert');\nconst shop = require('./shop');\n"
    shop = "exports.mean = (xs) => xs.reduce((a, b) => a + b) / xs.length;\nexports.load = (path) => require('fs').readFileSync(path);\n"
    tests = "".join(f"test('{n}', () => {{\n{body}\n}});\n" for n, (body, *_) in enumerate(SCRIPT))
    assert (
        misread(tmp_path, {"shop.js": shop, "it.test.js": head + tests}, "it.test.js", SCRIPT) == {}
    )
