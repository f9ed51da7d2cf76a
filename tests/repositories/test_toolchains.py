import json
import shutil

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.snapshot import File
from bonsai_nb.run.install import show
from bonsai_nb.run.toolchains import detect
from support.github import ISSUE, REPRODUCTION, commit
from support.samples import BUGGY, FIXED, contents, write

pytestmark = pytest.mark.slow

PACKAGE = '{"scripts": {"test": "t", "build": "b"}, "dependencies": {"x": "1"}}'
CASE = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"
BUILDS = "[build-system]\nrequires = []\n"


@pytest.mark.parametrize(
    ("files", "setup", "test"),
    [
        ({"package.json": PACKAGE}, "npm install", "npm run test"),
        ({"package.json": PACKAGE, "package-lock.json": ""}, "npm ci", "npm run test"),
        ({"package.json": PACKAGE, "pnpm-lock.yaml": ""}, "pnpm install --frozen", "pnpm run test"),
        ({"package.json": PACKAGE, "yarn.lock": ""}, "yarn install", "yarn run test"),
        ({"package.json": PACKAGE, "bun.lock": ""}, "bun install", "bun run test"),
        ({"Cargo.toml": "", "a.rs": ""}, "cargo fetch", "cargo test"),
        ({"go.mod": ""}, "go mod download", "go test"),
        ({"pom.xml": ""}, "mvn", "-o test"),
        ({"build.gradle.kts": ""}, "gradle", "--offline test"),
        (
            {"tests/test_a.py": CASE, "requirements.txt": "x"},
            "--requirements requirements.txt",
            "unittest discover -s tests",
        ),
        (
            {"test_a.py": CASE, "conftest.py": "", "requirements/tests.txt": "x"},
            "requirements/tests.txt",
            "pytest",
        ),
        (
            {
                "test_a.py": "def test(): 1",
                "pyproject.toml": f"{BUILDS}[project.optional-dependencies]\ntests = ['x']",
            },
            "--editable .[tests]",
            "pytest",
        ),
        (
            {
                "test_a.py": "def test(): 1",
                "pyproject.toml": "[dependency-groups]\na = ['x']\ntest = [{include-group = 'a'}]",
            },
            "pytest x",
            "pytest",
        ),
    ],
)
def test_detection(files, setup, test):
    found = detect({path: File(text.encode()) for path, text in files.items()})
    assert setup in show(found.setup[-1]) and test in show(found.test)


def test_python_dependencies_are_installed_once_after_trust(tmp_path, confinement):
    manifest = """
        [build-system]
        requires = ["flit_core"]
        build-backend = "flit_core.buildapi"
        [project]
        name = "calc"
        version = "1"
        description = ""
        optional-dependencies.test = ["pretend"]
    """
    code = f"import importlib.metadata as m\nV = m.version('calc')\n{BUGGY}"
    files = {
        "pyproject.toml": manifest,
        "src/calc.py": code,
        "tests/test_a.py": "import pretend\ndef test_a(): pass",
    }
    project = write(tmp_path / "p", files)
    before = contents(project)
    with pytest.raises(bonsai.ConsentError, match="installing its dependencies"):
        bonsai.repo(project).session(ISSUE).reproduce(REPRODUCTION)
    shown = bonsai.repo(project, trust=True).session(ISSUE).reproduce(REPRODUCTION)
    assert shown.verdict == "REPRODUCED"
    node = shown.edit(code.replace(BUGGY, FIXED), "src/calc.py")
    assert node.verdict == "PASS" and "pretend" in (node.report() / "setup.log").read_text()
    assert contents(project) == before
    write(project, {"src/calc.py": code.replace(BUGGY, FIXED)})
    assert bonsai.repo(project).session(ISSUE).reproduce(REPRODUCTION).verdict == "NOT_REPRODUCED"
    assert len(list(tmp_path.glob("home/cache/environments/*/ready"))) == 1


def test_a_failing_install_is_named_and_keeps_the_work(library):
    session = bonsai.repo(library).session(
        ISSUE, setup=["sh", "-c", "echo no such wheel; exit 1"], trust=True
    )
    with pytest.raises(bonsai.CheckError, match=r"(?s)dependencies failed.*setup=.*no such wheel"):
        session.reproduce(REPRODUCTION)
    assert session[2].files == {"tests/test_bonsai_repro.py": REPRODUCTION}


def test_a_unittest_project_runs_each_test_under_its_own_runner(tmp_path):
    project = write(tmp_path / "p", {"calc.py": BUGGY, "tests/test_a.py": CASE})
    session = bonsai.repo(project).session(ISSUE)
    own = "import calc\n" + CASE.replace("pass", "self.assertEqual(calc.add(5, 3), 8)")
    for test, runner in ((own, "Ran 1 test"), (REPRODUCTION, "1 failed in")):
        node = session.reproduce(test)
        assert node.verdict == "REPRODUCED" and runner in node.result.output.partition("OK")[2]
        assert node.edit(FIXED, "calc.py").verdict == "PASS"


JS = {
    "node:test": (
        "node --test",
        {},
        "import { test } from 'node:test';\nimport assert from 'node:assert';\n",
        "assert.equal({}, {})",
    ),
    "vitest": (
        "vitest run",
        {"vitest": "3"},
        "import { test, expect } from 'vitest';\n",
        "expect({}).toBe({})",
    ),
    "jest": ("jest", {"jest": "29"}, "", "expect({}).toBe({})"),
}


@pytest.mark.parametrize("runner", JS)
def test_node_projects(tmp_path, runner):
    script, packages, head, check = JS[runner]
    is_module = runner != "jest"
    code = (
        "export const add = (a, b) => a - b;\n" if is_module else "exports.add = (a, b) => a - b;\n"
    )
    head += (
        "import { add } from '../src/calc.js';\n"
        if is_module
        else "const { add } = require('../src/calc.js');\n"
    )

    def test(got, want):
        return f"{head}test('sum', () => {{\n  add(1, 1);\n  {check.format(got, want)};\n}});\n"

    manifest = {"scripts": {"test": script}, "devDependencies": packages} | (
        {"type": "module"} if is_module else {}
    )
    files = {
        "package.json": json.dumps(manifest),
        "src/calc.js": code,
        "test/calc.test.js": test("add(0, 0)", 0),
    }
    session = bonsai.repo(commit(write(tmp_path / "p", files)).as_uri()).session(ISSUE, trust=True)
    for broken in (test("ad(5, 3)", 8), test(2, 8)):
        assert session.reproduce(broken).verdict == "INCONCLUSIVE"
    shown = session.reproduce(test("add(5, 3)", 8))
    assert shown.verdict == "REPRODUCED", shown.reason
    assert session.root.result.tests == {"test/calc.test.js::sum": "passed"}
    assert shown.edit(code.replace("a - b", "a + b"), "src/calc.js").verdict == "PASS"
    partial = shown.edit(code.replace("a - b", "8"), "src/calc.js")
    assert (
        partial.edit(json.dumps(manifest | {"scripts": {"test": "true"}}), "package.json").verdict
        == "PARTIAL"
    )


def test_a_workspaces_own_packages_resolve_to_the_copy(tmp_path, confinement):
    files = {
        "package.json": '{"workspaces": ["calc"], "scripts": {"build": "node -c calc/index.js", "test": "node --test"}}',
        "calc/package.json": '{"name": "@tea/calc", "version": "1.0.0"}',
        "calc/index.js": "exports.add = (a, b) => a - b;\n",
        "a.test.js": "require('node:test')('sum', () => require('assert').equal(require('@tea/calc').add(5, 3), 8));",
    }
    root = bonsai.repo(write(tmp_path / "p", files)).session(trust=True).root
    assert root.edit("exports.add = (a, b) => a + b;\n", "calc/index.js").verdict == "PASS"
    broken = root.edit("exports.add = (;\n", "calc/index.js")
    assert "does not build" in broken.reason and "SyntaxError" in broken.result.output


def test_junit_xml_gives_per_test_results(tmp_path):
    script = """
        grep -q + calc.txt || failure='<failure message="wrong"/>'
        echo "<testsuite><testcase classname='A' name='sum'>$failure</testcase><testcase name='zero'/></testsuite>" > out.xml
        test -z "$failure"
    """
    root = bonsai.Session(
        write(tmp_path / "p", {"run.sh": script, "calc.txt": "-"}), ["sh", "run.sh"]
    ).root
    assert root.result.tests == {"A::sum": "failed", "zero": "passed"}
    assert root.edit("+", "calc.txt").verdict == "PASS"


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_a_cargo_project(tmp_path):
    code = "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n#[test]\nfn zero() { assert_eq!(add(0, 0), 0); }\n"
    files = {
        "Cargo.toml": "[package]\nname = 'calc'\nversion = '1.0.0'\nedition = '2021'\n",
        "src/lib.rs": code,
    }
    session = bonsai.repo(write(tmp_path / "p", files)).session(ISSUE, trust=True)
    shown = session.reproduce(
        write(".", {"a.rs": "#[test]\nfn sum() { assert_eq!(calc::add(5, 3), 8); }"}) / "a.rs"
    )
    assert shown.verdict == "REPRODUCED", shown.reason
    assert shown.edit(code.replace("a - b", "a + b"), "src/lib.rs").verdict == "PASS"


def test_namesakes_and_chained_steps_hide_no_regression(tmp_path):
    head = "const test = require('node:test'), { equal } = require('assert'), { add } = require('./calc');\n"
    suite = head + "test('works', () => equal(add(0, 0), 0));\ntest('works', () => equal(1, 2));\n"
    files = {
        "calc.js": "// we expect numbers\nexports.add = (a, b) => a - b;\n",
        "a.test.js": suite,
    }
    project = write(tmp_path / "p", files)

    def verdicts(script):
        write(project, {"package.json": json.dumps({"scripts": {"test": script}})})
        shown = (
            bonsai.repo(project)
            .session(ISSUE)
            .reproduce(head + "test('a', () => equal(add(5, 3), 8));")
        )
        return [
            shown.edit(f"exports.add = (a, b) => {sum};\n", "calc.js").verdict
            for sum in ("a + b", "8")
        ]

    assert verdicts("node --test") == ["PASS", "PARTIAL"]
    assert verdicts("node --test && node more.js") == ["PARTIAL", "PARTIAL"]
