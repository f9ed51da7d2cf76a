"""Every test runner and package manager that the docs name, run for real."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.snapshot import File
from bonsai_nb.run.js_commands import for_one_file, steps
from support.github import ISSUE, commit
from support.samples import BUGGY, FIXED, TESTS, contents, require, write
from support.server import Loopback
from support.tools import from_conda, from_npm, from_pypi, put_on_path

slow = pytest.mark.slow
servers = []
DEBIANS_JARS = Path("/usr/share/maven-repo")


def outcomes(node):
    return {test.rpartition("::")[2]: outcome for test, outcome in node.result.tests.items()}


def mend(node, path, sum="a + b"):
    return node.edit(node.snapshot[path].data.decode().replace("a - b", sum), path)


@pytest.fixture(autouse=True)
def model(server):
    """`prompt` gives what it was sent."""
    servers[:] = [server]


def prompt(node):
    node.fix(n=1)
    return servers[0].prompts[0]


def go_through(session, path, reproduction, suffix, said):
    """The project has a test `zero` that passes, and `unrelated` that fails."""
    shown = session.reproduce(write(".", {f"new{suffix}": reproduction}) / f"new{suffix}")
    assert shown.verdict == "REPRODUCED", (shown.reason, shown.result.output)
    before = {
        name.lower().removeprefix("test").rstrip("()"): end
        for name, end in outcomes(session.root).items()
    }
    assert (before["zero"], before["unrelated"]) == ("passed", "failed"), session.root.result.output
    assert re.search(said, sent := prompt(shown), re.DOTALL), sent
    right = mend(shown, path)
    assert right.verdict == "PASS", right.reason
    return shown


@pytest.mark.parametrize(
    ("script", "runner"),
    [
        ("eslint --env mocha .", None),
        ("node test/jest.js", None),
        ("tsc && cross-env A=1 nyc --all mocha", "mocha"),
        ("CI=1 react-scripts test 2>&1", "jest"),
        ("npm run unit", "vitest"),
        ("npm test", None),
        ("jest; echo 'a && mocha'", None),
    ],
)
def test_the_runner_that_gets_further_arguments(script, runner):
    manifest = {"scripts": {"test": script, "unit": "vitest run"}}
    files = {"package.json": File(json.dumps(manifest).encode())}
    assert steps(["npm", "test"], files)[-1].runner == runner


@pytest.mark.parametrize(
    ("script", "command"),
    [
        ("vitest --config v.js src", "node_modules/.bin/vitest run t.js --config v.js"),
        ("react-scripts test --coverage", "node_modules/.bin/react-scripts test --coverage=false"),
        ("cross-env TZ='a b' npx jest && eslint .", "env TZ=a b node_modules/.bin/jest"),
        ("c8 -r html mocha setup.js", "node_modules/.bin/mocha t.js setup.js"),
        ("node --import tsx --test 'src/*.ts'", "node --import tsx --test t.js"),
    ],
)
def test_an_added_file_runs_with_the_scripts_settings(script, command):
    manifest = json.dumps({"scripts": {"test": script}}).encode()
    files = {"package.json": File(manifest), "t.js": File(b"it('a', () => {})")}
    assert " ".join(for_one_file("t.js", files, ["npm", "test"])).startswith(command)


# JavaScript

ASSERT = "import assert from 'node:assert';\n", "it('{}', () => assert.equal({}, {}));\n"
EXPECT = "", "it('{}', () => {{ expect({}).toBe({}); }});\n"
JEST = 'NODE_OPTIONS="$NODE_OPTIONS --experimental-vm-modules" jest --config own.json --coverage'
RUNNERS = {
    "mocha": ("mocha --bail -R dot --require ./setup.js", *ASSERT),
    "jest": (JEST, *EXPECT),
    "vitest": ("vitest run --config own.config.js test", *EXPECT),
    "jasmine": ("jasmine --require=./setup.js 'test/*.js'", *EXPECT),
    "ava": (
        "ava --timeout 9m",
        "import test from 'ava';\nimport '../setup.js';\n",
        "test('{}', (t) => {{ t.is({}, {}); }});\n",
    ),
    "bun": ("bun test --preload ./setup.js", "import { it, expect } from 'bun:test';\n", EXPECT[1]),
}


def js_project(folder, script, head, case, **manifest):
    head += "import { add } from '../calc.js';\n"
    suite = case.format("unrelated", 1, 2) + case.format("zero", "add(0, 0)", 0)
    files = {
        "package.json": json.dumps({"type": "module", "scripts": {"test": script}, **manifest}),
        "calc.js": "export const add = (a, b) => a - b;\n",
        "test/calc.spec.js": head + suite,
    }
    return write(folder, files), head


@pytest.fixture
def bun(monkeypatch):
    put_on_path(monkeypatch, from_npm("bun", "bun@1.3.14") / "node_modules" / ".bin")


@slow
@pytest.mark.parametrize("runner", RUNNERS)
def test_javascript_runners_with_their_scripts_flags(tmp_path, runner, bun, monkeypatch):
    monkeypatch.setenv("AGENT", "1")
    packages = ("mocha@11.7.4", "jest@29.7.0", "vitest@3.2.4", "jasmine@5.12.0", "ava@6.4.1")
    script, head, case = RUNNERS[runner]
    project, head = js_project(tmp_path / "p", script, head, case)
    (project / "node_modules").symlink_to(from_npm("js-runners", *packages) / "node_modules")
    settings = {"globals": True, "setupFiles": ["./setup.js"]}
    files = {
        "setup.js": "globalThis.FIVE = 5;\n",
        "own.json": json.dumps(
            {"setupFiles": ["./setup.js"], "transform": {}, "testRegex": "spec.js$"}
        ),
        "own.config.js": f"export default {json.dumps({'test': settings})}",
        ".mocharc.json": '{"spec": "test/*.js"}',
    }
    session = bonsai.repo(write(project, files)).session(ISSUE)
    test = head + case.format("sum", "add(FIVE, 3)", 8)
    shown = go_through(
        session, "calc.js", test, ".js", r"FAILED test/bonsai_repro\S*::sum\n.*\b2\b"
    )
    assert len(shown.result.tests) == 3


MANAGERS = {
    "pnpm": ("pnpm@10.18.0", ["pnpm", "install", "--lockfile-only"]),
    "yarn": ("yarn@1.22.22", ["yarn", "install"]),
    "berry": ("@yarnpkg/cli-dist@4.10.3", ["yarn", "install", "--no-immutable"]),
    "bun": ("bun@1.3.14", ["bun", "install", "--lockfile-only"]),
}


@slow
@pytest.mark.parametrize("manager", MANAGERS)
def test_package_managers_install_and_run(tmp_path, manager, monkeypatch):
    package, lock = MANAGERS[manager]
    put_on_path(monkeypatch, from_npm(f"manager-{manager}", package) / "node_modules" / ".bin")
    head = f"import 'is-number';\nimport {{ it }} from 'node:test';\n{ASSERT[0]}"
    needed = {"is-number": "7.0.0"}
    project, head = js_project(tmp_path / "p", "node --test", head, ASSERT[1], dependencies=needed)
    write(project, {".gitignore": "node_modules\n.pnp.*\n.yarn\n"})
    subprocess.run(lock, cwd=project, check=True, env=os.environ | {"HOME": str(tmp_path)})
    # The folder keeps what the user's own Yarn left, which leads into their home folder.
    source = project if manager == "berry" else commit(project).as_uri()
    session = bonsai.repo(source).session(ISSUE, trust=True)
    go_through(session, "calc.js", head + ASSERT[1].format("sum", "add(5, 3)", 8), ".js", "2 == 8")


@slow
def test_corepack_fetches_the_manager_once(tmp_path, monkeypatch):
    corepack = from_npm("corepack", "corepack@0.34.0") / "node_modules" / ".bin"
    put_on_path(monkeypatch, corepack)
    head = f"import 'is-number';\nimport {{ it }} from 'node:test';\n{ASSERT[0]}"
    manifest = {"dependencies": {"is-number": "7.0.0"}, "packageManager": "pnpm@11.1.0"}
    project, head = js_project(tmp_path / "p", "node --test", head, ASSERT[1], **manifest)
    session = bonsai.repo(commit(project).as_uri()).session(ISSUE, trust=True)
    go_through(session, "calc.js", head + ASSERT[1].format("sum", "add(5, 3)", 8), ".js", "2 == 8")


@slow
def test_node_16(tmp_path, monkeypatch):
    put_on_path(monkeypatch, from_conda("node16", "nodejs=16") / "bin")
    check = "require('assert').equal(require('./calc').add(5, 3), 8 + +(process.version >= 'v17'));"
    files = {"calc.js": "exports.add = (a, b) => a - b;\n", "t.js": check}
    root = bonsai.Session(write(tmp_path / "p", files), ["node", "t.js"]).root
    assert "2 == 8" in prompt(root)
    assert mend(root, "calc.js").verdict == "PASS"


# Python


@slow
def test_pytest_6(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(from_pypi("pytest6", "pytest==6.2.5")))
    project = write(tmp_path / "p", {"calc.py": BUGGY, "test_calc.py": TESTS})
    session = bonsai.Session(project, [sys.executable, "-m", "pytest"])
    assert "pytest-6.2.5" in session.root.result.output
    assert outcomes(session.root) == {"test_add": "failed", "test_zero": "passed"}
    assert session.root.edit(FIXED, "calc.py").verdict == "PASS"
    assert [node.verdict for node in session.fix(n=1, model="search")] == ["PASS"]


# Compiled languages

GO_TESTS = """\
package calc

import ("fmt"; "testing")

func TestZero(t *testing.T) { fmt.Print("no newline"); if Add(0, 0) != 0 { t.Fail() } }
func TestUnrelated(t *testing.T) { t.Parallel(); t.Error("always") }
func TestTable(t *testing.T) {
    t.Run("old", func(t *testing.T) { t.Error("always too") })
    t.Run("one", func(t *testing.T) { if Add(1, 0) != 1 { t.Error("not one") } })
}
"""
GO_SUM = """\
package calc

import "testing"

func TestSum(t *testing.T) { if got := Add(5, 3); got != 8 { t.Errorf("got %d, want 8", got) } }
"""


@slow
def test_go(tmp_path, monkeypatch):
    go = from_conda("go", "go-nocgo=1.26")
    put_on_path(monkeypatch, go / "bin")
    files = {
        "go.mod": "module x\n\ngo 1.21\n",
        "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
        "calc_test.go": GO_TESTS,
    }
    project = write(tmp_path / "p", files)
    session = bonsai.repo(commit(project).as_uri()).session(ISSUE, trust=True)
    shown = go_through(session, "calc.go", GO_SUM, ".go", "got 2, want 8")
    assert outcomes(shown)["TestTable/old"] == "failed" != outcomes(shown)["TestTable/one"]

    (cache,) = tmp_path.glob("home/cache/environments/*/go-build")
    before = contents(cache)
    monkeypatch.setenv("GOCACHE", str(cache))
    write(
        project, {"calc_test.go": GO_SUM + GO_SUM.partition('"testing"')[2].replace("Sum", "Too")}
    )
    for flags in (["-json"], ["-x"]):
        root = bonsai.Session(project, ["go", "test", *flags, "./..."]).root
        assert root.result.failing == ["x::TestSum", "x::TestToo"]
        assert root.result.signature == "calc_test.go:5: got 2, want 8"
    assert "-p testing " not in root.result.output and contents(cache) == before
    root = bonsai.Session(project, ["go", "test", "./..."]).root
    assert mend(root, "calc.go").verdict == "PASS"
    assert "divide by zero" in mend(root, "calc.go", "a / (b - 3)").result.signature
    assert "undefined: c" in mend(root, "calc.go", "a + c").result.signature


@slow
def test_cargo(tmp_path):
    require(shutil.which("cargo"), "cargo")
    code = """\
        pub fn add(a: i32, b: i32) -> i32 { a - b }
        #[test] fn zero() { assert_eq!(add(0, 0), 0); }
        #[test] fn unrelated() { panic!("always"); }
    """
    files = {
        "Cargo.toml": "[package]\nname = 'calc'\nversion = '1.0.0'\nedition = '2021'\n",
        "src/lib.rs": code,
    }
    project = write(tmp_path / "p", files)
    test = "#[test]\nfn sum() { assert_eq!(calc::add(5, 3), 8); }"
    session = bonsai.repo(project).session(ISSUE, trust=True)
    go_through(session, "src/lib.rs", test, ".rs", r"left: 2\s+right: 8")

    write(project, {"tests/sum.rs": test})
    root = bonsai.Session(project, ["cargo", "test", "-q", "--", "--nocapture"]).root
    assert outcomes(root) == {"zero": "passed", "unrelated": "failed", "sum": "failed"}
    assert root.result.headline("tests/sum.rs::sum").endswith("left: 2 right: 8")
    assert "overflow" in mend(root, "src/lib.rs", "add(a, b) + 1").result.signature


class Jars(Loopback):
    """Debian's Maven repository, served as Maven Central is."""

    def __init__(self):
        super().__init__()
        self.more = {}

    def handle(self, request):
        path = self.more.get(request.path) or DEBIANS_JARS / request.path.lstrip("/")
        request.answer(*((200, path.read_bytes()) if path.is_file() else (404, b"")))


@pytest.fixture
def jars():
    require((DEBIANS_JARS / "org/junit/jupiter").is_dir(), "the Java packages that .ci/run names")
    jars = Jars()
    yield jars
    jars.close()


def junit(name, **tests):
    cases = "".join(
        f"  @Test void {test}() {{ assertEquals({pair}); }}\n" for test, pair in tests.items()
    )
    return (
        "package calc;\nimport static org.junit.jupiter.api.Assertions.*;\n"
        f"import org.junit.jupiter.api.Test;\nclass {name} {{\n{cases}}}\n"
    )


JAVA = "core/src/main/java/calc/Calc.java"
JAVA_FILES = {
    JAVA: "package calc;\nclass Calc {\n  static int add(int a, int b) { return a - b; }\n}\n",
    "core/src/test/java/calc/CalcTest.java": junit(
        "CalcTest", zero="0, Calc.add(0, 0)", unrelated="1, 2"
    ),
    "api/src/test/java/calc/ZedTest.java": junit("ZedTest", other="1, 1"),
    "core/src/test/java/calc/MoreTest.java": junit("MoreTest", more="1, 1"),
}
JAVA_SUM = junit("SumTest", sum="8, Calc.add(5, 3)")


@slow
def test_maven_with_several_modules(tmp_path, jars):
    require(shutil.which("mvn"), "mvn")
    plugins = {"resources": "3.3.0", "compiler": "3.10.1", "surefire": "2.22.3"}
    plugins = "".join(
        f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{v}</version></plugin>"
        for name, v in plugins.items()
    )
    name = "<groupId>x</groupId><artifactId>all</artifactId><version>1</version>"
    central = f"<id>central</id><url>{jars.address}</url>"
    pom = "<project><modelVersion>4.0.0</modelVersion>{}</project>".format
    parent = f"""{name}<packaging>pom</packaging>
        <modules><module>api</module><module>core</module></modules>
        <properties><maven.compiler.source>11</maven.compiler.source>
          <maven.compiler.target>11</maven.compiler.target></properties>
        <repositories><repository>{central}</repository></repositories>
        <pluginRepositories><pluginRepository>{central}</pluginRepository></pluginRepositories>
        <dependencies><dependency><groupId>org.junit.jupiter</groupId><scope>test</scope>
          <artifactId>junit-jupiter-engine</artifactId><version>debian</version>
        </dependency></dependencies><build><plugins>{plugins}</plugins></build>"""
    files = {
        f"{m}/pom.xml": pom(f"<parent>{name}</parent><artifactId>{m}</artifactId>")
        for m in ("api", "core")
    }
    project = write(tmp_path / "p", {"pom.xml": pom(parent), **files, **JAVA_FILES})
    session = bonsai.repo(project).session(ISSUE, trust=True, build=[])
    shown = session.reproduce(write(".", {"a.java": JAVA_SUM}) / "a.java")
    assert shown.verdict == "REPRODUCED", shown.reason
    assert outcomes(session.root) == {
        "other": "passed",
        "more": "passed",
        "zero": "passed",
        "unrelated": "failed",
    }
    assert "expected: <8> but was: <2>" in prompt(shown)
    # The failure that was there before would have hidden any later module.
    fixed = mend(shown, JAVA)
    assert (outcomes(fixed)["sum"], fixed.verdict) == ("passed", "PARTIAL")


@slow
def test_gradle_and_its_wrapper(tmp_path, jars, bubblewrap, monkeypatch):
    (release,) = from_conda("gradle", "--no-deps", "gradle=9.3.1").glob("share/gradle-*")
    with zipfile.ZipFile(tmp_path / "gradle.zip", "w") as archive:
        for path in [release, *release.rglob("*")]:
            archive.write(path, path.relative_to(release.parent))
    jars.more["/gradle.zip"] = tmp_path / "gradle.zip"
    build = f"""
        subprojects {{
            apply plugin: 'java'
            repositories {{ maven {{ url = '{jars.address}' }} }}
            dependencies {{
                testImplementation 'org.junit.jupiter:junit-jupiter-api:debian'
                testRuntimeOnly 'org.junit.jupiter:junit-jupiter-engine:debian'
                testRuntimeOnly 'org.junit.platform:junit-platform-launcher:debian'
            }}
            test {{ useJUnitPlatform() }}
        }}
    """
    files = {
        "build.gradle": build,
        "settings.gradle": "include 'core', 'api'\n",
        "gradle.properties": "org.gradle.jvmargs=-XX:TieredStopAtLevel=1\n",  # it starts sooner
        ".gitignore": ".gradle\nbuild\n",
    }
    project = write(tmp_path / "p", files | JAVA_FILES)
    wrap = ["wrapper", "--no-validate-url", f"--gradle-distribution-url={jars.address}/gradle.zip"]
    own_home = f"--gradle-user-home={tmp_path / 'gradle'}"
    subprocess.run(
        [release / "bin/gradle", "--no-daemon", own_home, *wrap], cwd=project, check=True
    )

    session = bonsai.repo(commit(project).as_uri()).session(ISSUE, trust=True, build=[])
    shown = go_through(session, JAVA, JAVA_SUM, ".java", "expected: <8> but was: <2>")
    assert outcomes(shown)["other()"] == "passed"

    # With no set-up, the user's own Gradle finds what it has cached.
    (cache,) = tmp_path.glob("home/cache/environments/*/gradle")
    monkeypatch.setenv("GRADLE_USER_HOME", str(cache))
    put_on_path(monkeypatch, release / "bin")
    root = bonsai.Session(project, ["gradle", "--offline", "test"]).root
    assert root.result.failing == ["calc.CalcTest::unrelated()"], root.result.output
