import sys

import pytest

import bonsai_nb as bonsai
from support.samples import BUGGY, CHECK, FIXED, PYTEST, write

UNITTEST = """
import unittest
from calc import add

class Add(unittest.TestCase):
    def test_many(self):
        for a, b, total in [(0, 0, 0), (5, 3, 8)]:
            with self.subTest(a=a):
                self.assertEqual(add(a, b), total)
    def test_zero(self):
        self.assertEqual(add(0, 0), 0)
    @unittest.skip("later")
    def test_later(self):
        pass

if __name__ == "__main__":
    unittest.main()
"""


def outcomes(node):
    return sorted(node.result.tests.values())


@pytest.mark.parametrize(
    "check",
    [
        CHECK,
        ">>> add(5, 3)\n8\n>>> print(add(0, 0))\n0",
        "import pytest\n@pytest.mark.parametrize('a, b', [(5, 3), (0, 0)])\ndef test(a, b): assert add(a, b) == a + b",
        "import unittest\nclass T(unittest.TestCase):\n def test_a(s): s.assertEqual(add(5, 3), 8)\n def test_b(s): pass",
    ],
)
def test_python_checks_report_each_test(check):
    root = bonsai.Session(BUGGY, check).root
    assert outcomes(root) == ["failed", "passed"]
    assert root.edit(FIXED).verdict == "PASS"


def test_a_failed_comparison_shows_its_values():
    assert (
        bonsai.Session(BUGGY, CHECK).root.result.signature
        == "AssertionError: left is 2, right is 8"
    )


@pytest.mark.parametrize(
    "command",
    [
        ["python", "-m", "unittest"],
        ["python", "test_calc.py"],
        ["sh", "-c", "python -m pytest test_calc.py"],
        ["make", "-s", "test"],
    ],
)
def test_tests_are_reported_whatever_starts_them(tmp_path, command):
    files = {
        "calc.py": BUGGY,
        "test_calc.py": UNITTEST,
        "Makefile": b"test:\n\tpython -m unittest\n",
    }
    root = bonsai.Session(write(tmp_path / "p", files), command).root
    assert outcomes(root) == ["failed", "passed", "passed", "passed", "skipped"]
    assert root.edit(FIXED, "calc.py").verdict == "PASS"


@pytest.mark.parametrize("command", [PYTEST, ["python", "-m", "unittest"]])
def test_a_root_that_does_not_import_is_fixed_only_when_its_tests_pass(tmp_path, command):
    files = {"calc.py": "def add(a, b)\n", "test_calc.py": UNITTEST}
    root = bonsai.Session(write(tmp_path / "p", files), command).root
    assert outcomes(root) == ["error"]
    assert root.edit(BUGGY, "calc.py").verdict == "PARTIAL"
    assert root.edit("import unittest\nraise unittest.SkipTest", "calc.py").verdict == "FAIL"
    assert root.edit(FIXED, "calc.py").verdict == "PASS"


def test_a_command_that_fails_after_its_tests_is_not_a_pass(project):
    root = bonsai.Session(project, ["sh", "-c", "python -m pytest && ! grep -q TODO calc.py"]).root
    assert root.edit(f"{FIXED}# TODO\n", "calc.py").verdict == "PARTIAL"


def test_an_endless_test_is_named():
    root = bonsai.Session(
        "def f():\n    while True: pass", "assert f\nassert f()", timeout=1.5
    ).root
    assert root.reason == "The check timed out in `assert f()` (see timeout=)."


def test_javascript_reports_each_test_and_an_exit_code_will_do(tmp_path):
    test = """
        const { test, describe } = require("node:test"), { equal } = require("node:assert");
        const { add } = require("./calc");
        describe("add", () => { test("sum", () => equal(add(5, 3), 8)); test("zero", () => equal(add(0, 0), 0)); });
    """
    files = {"calc.js": "exports.add = (a, b) => a - b;\n", "calc.test.js": test}
    files["package.json"] = '{"scripts": {"test": "node --test"}}'
    root = bonsai.Session(write(tmp_path / "p", files), ["npm", "test"]).root
    assert root.result.tests == {
        "calc.test.js::add::sum": "failed",
        "calc.test.js::add::zero": "passed",
    }
    assert root.edit("exports.add = (a, b) => a + b;", "calc.js").verdict == "PASS"
    assert root.edit("process.exit(0);", "calc.js").verdict == "FAIL"

    code = "const add = (a: number, b: number) => a - b;\nrequire('assert').equal(add(5, 3), 8);\n"
    root = bonsai.Session(code, ["node", "main.ts"]).root
    assert root.edit(code.replace("a - b", "a + b")).verdict == "PASS"
    assert root.edit(code.replace("8", "2")).verdict == "FAIL"

    code = "const add = (a, b) => a - b;\nif (add(5, 3) !== 8) throw new Error('wrong');\n"
    assert (
        bonsai.Session(code, ["node", "main.js"]).root.edit(code.replace("8", "2")).verdict
        == "FAIL"
    )


def test_any_language_works_with_a_command():
    code = "#include <assert.h>\nint add(int a, int b) { return a - b; }\nint main() {\n  assert(add(5, 3) == 8);\n}\n"
    root = bonsai.Session(code, ["sh", "-c", "cc add.c && ./a.out"]).root
    assert root.edit(code.replace("a - b", "a + b")).verdict == "PASS"
    assert root.edit(code.replace("a - b", "a +")).verdict == "FAIL"


def test_a_missing_program_is_named():
    with pytest.raises(bonsai.CheckError, match=r"no program 'pytest -q'.*list of words"):
        bonsai.Session(BUGGY, ["pytest -q"])
    with pytest.raises(bonsai.CheckError, match="needs pytest"):
        bonsai.Session(BUGGY, [sys.executable, "-S", "-m", "pytest"]).fix()
