import os
import shutil
import signal
import subprocess
import sys

import pytest
from filelock import FileLock
from hypothesis import settings

from bonsai_nb.models.providers import PROVIDERS
from bonsai_nb.run import sandbox
from support.samples import BUGGY, ROOT, TESTS, require, write
from support.server import ModelServer

pytest_plugins = ["support.lab"]

# A shell starts background jobs with interrupts ignored, and some tests need one.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("quick", max_examples=150, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def private(tmp_path, monkeypatch):
    """Each test has its own folder and settings."""
    ours = ("BONSAI_", *(v for p in PROVIDERS.values() for v in p.url_variables + p.key_variables))
    for name in [name for name in os.environ if name.startswith(ours)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("BONSAI_HOME", str(tmp_path / "home"))
    # The plugins of our own environment would take most of each small run's time.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


@pytest.fixture
def server(monkeypatch):
    """A scripted model, which is also the chosen one."""
    server = ModelServer()
    monkeypatch.setenv("BONSAI_MODEL", "openai:scripted")
    monkeypatch.setenv("BONSAI_BASE_URL", server.url)
    yield server
    server.close()


@pytest.fixture
def project(tmp_path):
    files = {"calc.py": BUGGY, "tests/test_calc.py": TESTS, "pyproject.toml": ""}
    return write(tmp_path / "project", files)


@pytest.fixture(params=["bubblewrap", "landlock"])
def confinement(request, monkeypatch):
    require(sandbox.works(request.param), request.param)
    monkeypatch.setenv("BONSAI_CONFINEMENT", request.param)
    return request.param


@pytest.fixture
def bubblewrap():
    require(sandbox.works("bubblewrap"), "bubblewrap")


def _cached(name, argv_for):
    path = ROOT / ".cache" / name
    path.parent.mkdir(exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.exists():
            made = subprocess.run(argv_for(path), capture_output=True, text=True)
            if made.returncode and path.is_dir():
                shutil.rmtree(path)
            require(
                made.returncode == 0, f"{name}, which could not be fetched: {made.stderr[-500:]}"
            )
    return path


@pytest.fixture(scope="session")
def gguf():
    """A real chat model of 135M parameters: enough to test plumbing, and nothing else."""
    script = ROOT / "tests" / "support" / "make_test_gguf.py"
    return _cached("smol.gguf", lambda path: [sys.executable, script, path])


@pytest.fixture(scope="session")
def from_conda_forge():
    """Gives the folder that holds a package's programs."""

    def install(name, version):
        require(shutil.which("micromamba"), "micromamba")
        create = ["micromamba", "create", "-y", "-c", "conda-forge", f"{name}={version}=cpu*", "-p"]
        return _cached(name, lambda path: [*create, path]) / "bin"

    return install


@pytest.fixture(scope="session")
def pi_folder():
    """The folder that holds the real `pi` program."""
    package = "@earendil-works/pi-coding-agent@1.11.0"
    install = ["npm", "install", "--ignore-scripts", "--no-audit", package, "--prefix"]
    return _cached("pi", lambda path: [*install, path]) / "node_modules" / ".bin"


@pytest.fixture(scope="session")
def pnpm_folder():
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "pnpm@10.18.0", "--prefix"]
    return _cached("pnpm", lambda path: [*install, path]) / "node_modules" / ".bin"
