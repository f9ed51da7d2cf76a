# ruff: noqa: E501  # a change reads best on one line
"""A verdict is about the user's code as it would really run."""

import subprocess
import sys

import pytest

import bonsai_nb as bonsai
from support.agent import DONE, call
from support.patches import NODE_TEST, UNITTEST, Case, unit
from support.samples import BUGGY, FIXED, PYTEST, contents, write

FIX = ["calc.py", "a - b", "a + b"]
ADDS = "self.assertEqual(calc.add(5, 3), 8)"
FILES = {"calc.py": BUGGY, "test_calc.py": unit(ADDS)}
NODE_HEAD = 'const test = require("node:test"), assert = require("node:assert");\n'


def verdict_of(case, folder, change):
    node = case.grow(case.open(folder), change)
    return node.verdict, node.reason


def test_a_compiled_source_counts_only_if_it_is_built(tmp_path):
    build = ["cc", "-shared", "-o", "one.so", "one.c"]
    test = unit(f"{ADDS}\nself.assertEqual(ctypes.CDLL('./one.so').one(), 1)", "calc, ctypes")
    files = FILES | {
        "one.c": "int one() { return 1; }\n",
        ".gitignore": "*.so\n",
        "test_calc.py": test,
    }
    subprocess.run(build, cwd=write(tmp_path / "p", files), check=True)
    change = [*FIX, "one.c", "1;", "2 - 1;"]
    name, reason = verdict_of(Case(UNITTEST, files), tmp_path / "p", change)
    assert name == "UNCHECKED" and "one.c" in reason
    building = ["sh", "-c", f"{' '.join(build)} && python -m unittest"]
    assert verdict_of(Case(building, files), tmp_path / "p", change)[0] == "PASS"
    unused = Case(UNITTEST, FILES | {"one.c": files["one.c"]})
    assert verdict_of(unused, tmp_path / "q", change)[0] == "PASS"


def test_a_fix_to_an_installed_package_is_not_called_wrong(tmp_path):
    files = {"libs/calc/calc.py": BUGGY, "test_calc.py": FILES["test_calc.py"]}
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", tmp_path / "p/.venv"], check=True
    )
    write(next(tmp_path.glob("p/.venv/lib/*/site-packages")), {"calc.py": BUGGY})
    name, reason = verdict_of(
        Case(UNITTEST, files), tmp_path / "p", ["libs/calc/calc.py", "-", "+"]
    )
    assert name == "UNCHECKED" and "installed copy of libs/calc/calc.py" in reason


def test_typescript_whose_old_output_runs(tmp_path):
    files = {
        "add.js": "exports.add = (a, b) => a - b;\n",
        "src/one.ts": "export const one: number = 1;\n",
        "lib/one.js": "exports.one = 1;\n",
        "a.test.js": f'{NODE_HEAD}test("a", () => assert.equal(require("./add").add(7, require("./lib/one").one), 8));',
    }
    change = ["add.js", "-", "+", "src/one.ts", "1", "2"]
    name, reason = verdict_of(Case(NODE_TEST, files), tmp_path / "p", change)
    assert name == "UNCHECKED" and "src/one.ts" in reason


def test_changed_dependencies_were_not_installed(tmp_path):
    project = '[project]\nversion = "1"\ndependencies = ["a"]\n'
    case = Case(
        UNITTEST,
        FILES | {"requirements.txt": "a==1\n", "pyproject.toml": project},
        wrong={
            "pin": [*FIX, "requirements.txt", "1", "2"],
            "list": [*FIX, "pyproject.toml", '"a"', '"b"'],
        },
        right={
            "comment": [*FIX, "requirements.txt", "1", "1  # why"],
            "version": [*FIX, "pyproject.toml", "1", "2"],
        },
    )
    assert case.misjudged(tmp_path / "p") == {}


@pytest.mark.parametrize(
    "condition", ["pathlib.Path('.env').exists()", "os.getenv('SHOP_DB')", "os.name == 'nt'"]
)
def test_a_test_that_skips_only_when_confined(tmp_path, condition):
    test = (
        unit(ADDS, "calc, os, pathlib")
        + f"    @unittest.skipUnless({condition}, '')\n    def test_db(self): pass\n"
    )
    files = FILES | {".env": "SHOP_DB=db\n", "test_calc.py": test}
    node = bonsai.Session(write(tmp_path / "p", files), UNITTEST).root.edit(FIXED, "calc.py")
    if "nt" not in condition:
        assert node.verdict == "UNCHECKED" and "test_db" in node.reason and "read=" in node.reason
        node.waive("test_calc.T.test_db")
    assert node.verdict == "PASS"


@pytest.mark.parametrize("check", [UNITTEST, PYTEST], ids=["unittest", "pytest"])
def test_each_subtest_counts_on_its_own(tmp_path, check):
    body = """
        for a, b, total in [(1, 0, 1), (5, 3, 8), (2, 2, 5), (0, 0, None)]:
            with self.subTest(a=a):
                if total is None:
                    self.skipTest("later")
                self.assertEqual(calc.add(a, b), total)
    """
    session = bonsai.Session(write(tmp_path / "p", FILES | {"test_calc.py": unit(body)}), check)
    true, breaking = (
        session.root.edit(code, "calc.py") for code in (FIXED, FIXED.replace("a + b", "b + 5"))
    )
    assert true.verdict == "PARTIAL"
    true.waive(true.result.failing[0])
    assert (true.verdict, breaking.verdict) == ("PASS", "PARTIAL")
    assert "[subtest a=" in breaking.reason


def test_apply_runs_the_check_again_if_other_files_have_changed(tmp_path):
    files = FILES | {
        "calc.py": f"import one\n{BUGGY.replace('b', 'b * one.ONE').replace('b * one.ONE)', 'b)')}"
    }
    project = write(tmp_path / "p", files | {"one.py": "ONE = 1\n"})
    node = bonsai.Session(project, UNITTEST).root.edit(
        files["calc.py"].replace("-", "+"), "calc.py"
    )
    before = contents(write(project, {"one.py": "ONE = 2\n"}))
    with pytest.raises(bonsai.ConflictError, match=r"one\.py has changed"):
        node.apply()
    assert contents(project) == before
    write(project, {"one.py": "ONE = 1  # one\n", "test_new.py": unit("self.fail()")})
    node.apply()
    assert "+" in (project / "calc.py").read_text()


@pytest.mark.parametrize(
    ("new", "is_written"),
    [
        (f"{ADDS}\n\n    def test_more(self):\n        self.assertEqual(calc.add(1, 1), 2)", True),
        ("pass\n\n    def test_more(self):\n        self.assertEqual(calc.add(1, 1), 2)", False),
        (f"return\n        {ADDS}\n\n    def test_more(self):\n        pass", False),
    ],
)
def test_the_agent_may_add_a_test_to_a_file_and_not_weaken_one(tmp_path, server, new, is_written):
    project = write(tmp_path / "p", FILES)
    edits = [("calc.py", "a - b", "a + b"), ("test_calc.py", ADDS, new)]
    server.reset(*(call("edit", path=path, old=old, new=text) for path, old, text in edits), DONE)
    run = bonsai.Session(project, UNITTEST).agent("Fix add, and test it.")
    assert run.node.verdict == "PASS"
    run.node.apply()
    assert ("test_more" in (project / "test_calc.py").read_text()) is is_written


def test_a_mocked_network_error_needs_no_grant(tmp_path, confinement):
    code = "import socket\ndef up():\n    try:\n        socket.create_connection(('db', 1))\n    except KeyError:\n        return False\n"
    test = """
        with unittest.mock.patch("socket.create_connection", side_effect=ConnectionRefusedError(111, "Refused")):
            self.assertIs(calc.up(), False)
    """
    case = Case(UNITTEST, {"calc.py": code, "test_calc.py": unit(test, "calc, unittest.mock")})
    assert verdict_of(case, tmp_path / "p", ["calc.py", "KeyError", "OSError"])[0] == "PASS"


def test_a_swallowed_network_error_is_never_fixed(tmp_path, confinement, server):
    code = f"""
        import urllib.request
        def up():
            try:
                return urllib.request.urlopen("{server.url}/models").status == 200
            except OSError:
                return False
    """
    case = Case(UNITTEST, {"calc.py": code, "test_calc.py": unit("self.assertTrue(calc.up())")})
    name, reason = verdict_of(case, tmp_path / "p", ["calc.py", "False", "True"])
    assert name == "UNCHECKED" and "network=True" in reason

    files = {
        "up.js": f'exports.up = () => fetch("{server.url}/models").then(() => true, () => false);\n',
        "up.test.js": f'{NODE_HEAD}test("up", async () => assert.ok(await require("./up").up()));\n',
    }
    name, reason = verdict_of(Case(NODE_TEST, files), tmp_path / "q", ["up.js", "false", "true"])
    assert name == "UNCHECKED" and "network=True" in reason


def test_a_server_that_the_test_starts_is_its_own(tmp_path, bubblewrap):
    body = f"""
        with socket.create_server(("127.0.0.1", 0)) as server:
            address = server.getsockname()
            socket.create_connection(address).close()
        self.assertRaises(OSError, socket.create_connection, address)
        {ADDS}
    """
    case = Case(UNITTEST, FILES | {"test_calc.py": unit(body, "calc, socket")})
    assert verdict_of(case, tmp_path / "p", FIX)[0] == "PASS"


def test_a_swallowed_read_of_a_withheld_file_is_never_fixed(tmp_path):
    code = "def db():\n    try:\n        return open('.env').read()\n    except OSError:\n        return ''\n"
    case = Case(
        UNITTEST,
        {"calc.py": code, ".env": "A=b\n", "test_calc.py": unit("self.assertTrue(calc.db())")},
    )
    name, reason = verdict_of(case, tmp_path / "p", ["calc.py", "''", "'x'"])
    assert name == "UNCHECKED" and "read=" in reason
