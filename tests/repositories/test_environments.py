"""The user's own Python environment is used, and else the one that the project describes."""

import subprocess
import sys
import venv

import pytest
import uv

import bonsai_nb as bonsai
from bonsai_nb.core.snapshot import File
from bonsai_nb.run import python_project
from bonsai_nb.run.interpreter import Interpreter, sites_under
from bonsai_nb.run.toolchains import detect
from support.samples import BUGGY, FIXED, TESTS, write

slow = pytest.mark.slow
PROJECT = "[project]\nname = 'My_Calc'\nversion = '1'\nrequires-python = '>=3.10'\n"
POETRY = "[tool.poetry]\npackage-mode = false\n[build-system]\nrequires = ['poetry-core']\n"


@pytest.fixture(autouse=True)
def nothing_activated(monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)  # other tests import it


def as_files(texts):
    return {path: File(text.encode()) for path, text in texts.items()}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (
            f"{POETRY}[tool.poetry.dependencies]\npython = '^3.9'\na = '^0.2.3'\nb = '~1.2'\nc = '1.*'\n"
            "d = {version = '>=1 <3', extras = ['x'], python = '<3.10'}\ne = {version = '*', optional = true}\n"
            "[tool.poetry.group.test.dependencies]\nnumpy = '<2'\npytest = '^7'",
            "a>=0.2.3,<0.3|b>=1.2,<1.3|c==1.*|d[x]>=1,<3; python_version < '3.10'|numpy<2|pytest>=7,<8",
        ),
        ("[tool.poetry.dev-dependencies]\npytest = '6.2.5'", "pytest==6.2.5"),
        ("[tool.pdm.dev-dependencies]\ntest = ['a<2', '-e .']\nlint = ['b']", "a<2"),
        ("[tool.uv]\ndev-dependencies = ['pytest<9', 'a']", "pytest<9|a"),
        (
            "[project.optional-dependencies]\nfast = ['c']\n[tool.hatch.envs.default]\n"
            "dependencies = ['a']\n[tool.hatch.envs.test]\nextra-dependencies = ['b']\nfeatures = ['fast']",
            "a|b|c",
        ),
    ],
)
def test_each_managers_lists_keep_their_bounds(settings, expected):
    needs = python_project.needs(as_files({"pyproject.toml": settings}))
    assert needs.arguments == ["pytest", *expected.split("|")]


def test_without_conda_only_what_the_project_imports_is_asked_of_pypi(monkeypatch):
    monkeypatch.setenv("PATH", "")
    listed = "dependencies: [nodejs, numpy=1.26=py_0, 'conda-forge::pyyaml >=6,<7', pip: [six<2]]"
    files = {"a.py": "import numpy\nfrom yaml import load", "environment.yml": listed}
    assert detect(as_files(files)).setup[1][-4:] == (
        "pytest",
        "six<2",
        "numpy==1.26.*",
        "pyyaml>=6,<7",
    )
    files["requirements.txt"] = "numpy"
    assert detect(as_files(files)).setup[1][-1] == "requirements.txt"


def bare_environment(folder):
    """It has one module that ours lacks, and no pytest."""
    venv.create(folder, symlinks=True)
    write(sites_under(folder)[0], {"only_here.py": ""})
    return folder


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_an_activated_environment_runs_the_tests(tmp_path, monkeypatch, variable, confinement):
    prefix = bare_environment(tmp_path / "elsewhere")
    monkeypatch.setenv(variable, str(prefix))
    files = {"calc.py": f"import only_here\n{BUGGY}", "test_calc.py": TESTS}
    root = bonsai.repo(write(tmp_path / "p", files)).session().root
    assert root.result.failing == ["test_calc.py::test_add"]
    assert root.result.interpreter == str(prefix / "bin" / "python")
    assert root.edit(f"import only_here\n{FIXED}", "calc.py").verdict == "PASS"


def test_which_environment_wins(tmp_path, monkeypatch):
    project = write(tmp_path / "p", {"pyproject.toml": PROJECT})

    def adding(folder):
        write(folder, {"bin/python": ""})
        return str(folder / "bin" / "python")

    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "base"))
    monkeypatch.setenv("CONDA_DEFAULT_ENV", "base")
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
    assert Interpreter.of(project).python == sys.executable
    for folder in (tmp_path / "base", project / ".pixi/envs/default", tmp_path / "active"):
        assert adding(folder) == Interpreter.of(project).python
    assert Interpreter.of(None).python == sys.executable
    monkeypatch.setitem(sys.modules, "ipykernel", None)  # a kernel inherits its server's variables
    assert ".pixi" in Interpreter.of(project).python
    assert adding(project / ".venv") == Interpreter.of(project).python


def test_a_granted_device_opens(confinement):
    code = "assert open('/dev/zero', 'r+b').read(1) == b'\\0'\nopen('/dev/urandom', 'wb')"
    session = bonsai.Session(code, write=["/dev/zero", "/dev/urandom"])
    assert session.root.verdict == "PASS", session.root.reason


# With the real managers

NEEDS_SIX = {
    "calc.py": f"import six\nassert six.__version__ == '1.15.0'\n{BUGGY}",
    "test_calc.py": TESTS,
}


def is_fixed(project, **options):
    root = bonsai.repo(project).session(**options).root
    assert root.result.failing == ["test_calc.py::test_add"], root.result.output
    code = NEEDS_SIX["calc.py"].replace(BUGGY, FIXED)
    return root.edit(code, "calc.py").verdict == "PASS"


@slow
def test_a_lockfile_pins_what_we_install(tmp_path):
    settings = f"{PROJECT}dependencies = ['six==1.15.0']\n"
    project = write(tmp_path / "p", {"pyproject.toml": settings, **NEEDS_SIX})
    subprocess.run([uv.find_uv_bin(), "lock", "--python", sys.executable], cwd=project, check=True)
    write(project, {"pyproject.toml": settings.replace("==1.15.0", "")})
    assert is_fixed(project, trust=True)
