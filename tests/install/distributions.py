"""Installs the project as users do, and uses it away from the checkout. `make test-install` runs this.

The git URL is this repository's, so it has what is committed and nothing else.
"""

import json
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from support.lab import Jupyter
from support.samples import FIXED, ROOT
from support.server import ModelServer

FRONT_END = [f"static/{name}" for name in ("loader.js", "app.js", "app.css", "plotly.js")]
FRONT_END += ["labextension/package.json"]


def uv(*words):
    subprocess.run([find_uv_bin(), "--quiet", *map(str, words)], check=True, timeout=900)


def tracked(folder):
    names = subprocess.check_output(["git", "ls-files", "-z", folder], cwd=ROOT, encoding="utf-8")
    return set(filter(None, names.split("\0")))


@pytest.fixture(scope="module", autouse=True)
def without_our_environment():
    """Otherwise a program that a user lacks could be found in the developer's environment."""
    ours = str(Path(sys.executable).parent)
    with pytest.MonkeyPatch.context() as patch:
        entries = os.environ["PATH"].split(os.pathsep)
        patch.setenv("PATH", os.pathsep.join(entry for entry in entries if entry != ours))
        patch.delenv("VIRTUAL_ENV", raising=False)
        patch.delenv("PYTHONPATH", raising=False)
        yield


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder, ROOT)  # the wheel from the sdist
    return folder


@pytest.fixture(scope="module", params=["wheel", "git"])
def programs(request, dist, tmp_path_factory):
    """The bin folder of a new environment, with only what installing the project brings."""
    source = next(dist.glob("*.whl")) if request.param == "wheel" else f"git+{ROOT.as_uri()}"
    venv = tmp_path_factory.mktemp(request.param)
    uv("venv", "--no-project", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, source)
    return venv / "bin"


@pytest.fixture(scope="module")
def jupyter(programs, browser, tmp_path_factory):
    model = ModelServer()
    jupyter = Jupyter(tmp_path_factory.mktemp("jupyter"), model, [programs / "bonsai-nb"])
    yield jupyter
    jupyter.close()
    model.close()


def test_the_wheel_and_the_sdist_hold_the_front_end_and_the_tutorials(dist):
    built = {f"bonsai_nb/{name}" for name in FRONT_END}
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert built | tracked("bonsai_nb") | tracked("notebooks") | tracked("js") <= names
    assert not [name for name in names if "node_modules" in name or ".bonsai/" in name]

    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
    assert built | tracked("bonsai_nb") | {f"bonsai_nb/{n}" for n in tracked("notebooks")} <= names
    assert any(name.endswith("/labextensions/bonsai-nb/package.json") for name in names)


def test_it_brings_no_plugin_that_slows_every_pytest(programs):
    assert not list(programs.parent.glob("lib/*/site-packages/nbval"))


def test_the_command_fixes_a_project(programs, project):
    argv = [programs / "bonsai-nb", "fix", "-n", "1", "--apply", "--json"]
    assert json.loads(subprocess.check_output(argv, cwd=project, timeout=300))["best"] == 2
    assert (project / "calc.py").read_text() == FIXED


def test_the_command_opens_the_tour_which_the_sidebar_shows(programs, lab):
    lab.page.goto(f"{lab.jupyter.address}/?token={lab.jupyter.token}")
    lab.idle()
    (kernel,) = lab.jupyter.kernels()
    assert Path(kernel.cmdline()[0]).parent == programs
    lab.run_all()
    lab.widget.settle(4)
    assert lab.widget.verdicts() == {1: "FAIL", 2: "PASS", 3: "FAIL", 4: "PASS"}

    lab.command("bonsai-nb:show")
    lab.page.locator("#bonsai-sidebar").get_by_label("Session").select_option("tour")
    lab.sidebar.settle(4)
    lab.sidebar.select(3)
    lab.sidebar.button("Trim").click()
    lab.widget.settle(3)
