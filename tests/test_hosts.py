"""Notebook hosts other than JupyterLab, as far as they can be had without their makers' services."""

import subprocess
import sys

import pytest
import uv
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from bonsai_nb.ui.commands.doctor import bubblewrap_advice
from support.samples import ROOT, write
from support.tools import from_pypi

# From pip-freeze.txt in googlecolab/backend-info, August 2026.
COLAB = [
    *("ipython==7.34.0", "ipykernel==6.17.1", "ipywidgets==7.7.1", "jupyter_client==7.4.9"),
    *("traitlets==5.7.1", "psutil==5.9.5", "tornado==6.5.7", "jupyterlab_widgets==3.0.16"),
    *("notebook==6.5.7", "widgetsnbextension==3.6.10"),
]


def test_importing_loads_nothing_that_only_some_need():
    listing = [sys.executable, "-c", "import sys, bonsai_nb.ui.cli.main; print(*sys.modules)"]
    loaded = set(subprocess.check_output(listing, text=True).split())
    heavy = "IPython anywidget distributed ipywidgets jupyterlab lizard mcp nbformat numpy pandas"
    heavy += " doctest httpx markdown_it plotly pytest scipy sklearn urllib.request xllamacpp"
    assert not loaded & set(heavy.split())


def test_doctor_knows_apparmor(tmp_path):
    assert "AppArmor" not in bubblewrap_advice(tmp_path)
    write(tmp_path, {"kernel/apparmor_restrict_unprivileged_userns": "1\n"})
    assert "AppArmor keeps bubblewrap" in bubblewrap_advice(tmp_path)


@pytest.mark.slow
def test_installing_keeps_colabs_versions():
    write(".", {"pins.txt": "\n".join(COLAB)})
    resolve = ["pip", "compile", "--quiet", "--python", sys.executable, "--constraints", "pins.txt"]
    subprocess.run([uv.find_uv_bin(), *resolve, ROOT / "pyproject.toml"], check=True)


@pytest.mark.slow
def test_in_a_kernel_with_colabs_versions(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(from_pypi("colab", *COLAB[:7])))
    cells = [
        "prices = [3, 4]",
        "top = min(prices)\nassert top == 4",
        "import IPython, ipywidgets\nIPython.__version__, ipywidgets.__version__",
        "import bonsai_nb as bonsai",
        "s = %bonsai fix -n 1\ns",
        "s.best.code",
        "bonsai.repo()",
    ]
    notebook = new_notebook(cells=list(map(new_code_cell, cells)))
    NotebookClient(notebook, allow_errors=True, timeout=900, startup_timeout=300).execute()
    _, _, versions, _, session, code, form = (str(cell.outputs) for cell in notebook.cells)
    assert "'7.34.0', '7.7.1'" in versions
    assert "widget-view" in session and "bonsai-nb.record" in session, session[:3000]
    assert "top == 4" in code, code
    assert "widget-view" in form, form
