"""Notebook hosts other than JupyterLab, as far as they can be had without their makers' services."""

import subprocess
import sys
from importlib.resources import files

import pytest
import uv
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from bonsai_nb.ui.commands.doctor import bubblewrap_advice
from support.lab import Widget
from support.samples import BUGGY, CHECK, FIXED, ROOT, write
from support.server import fence
from support.tools import from_pypi, one_file_from_npm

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


# Runs in a bare frame. JupyterLab only lends it a connection to a new kernel.
IN_VS_CODE = """async ({ bundle, anywidget, code }) => {
  const factories = {};
  window.define = (name, factory) => (factories[name] = factory);
  (await import(URL.createObjectURL(new Blob([bundle], { type: "text/javascript" })))).activate();
  vscIPyWidgets8.load();
  new Function("define", anywidget)(([base], make) => {
    const exported = make(factories[base]());
    window.requirejs = (names, give) => give(names[0] === "anywidget" ? exported : factories[names[0]]());
  });

  const kernel = await parent.jupyterapp.serviceManager.kernels.startNew();
  window.stop = () => kernel.shutdown();
  window.outputs = [];
  kernel.iopubMessage.connect((_, { header, content }) => {
    if (/display_data|execute_result/.test(header.msg_type)) outputs.push(content.data);
  });
  const quiet = () => {};
  const scripts = { widgetsRegisteredInRequireJs: new Set(["anywidget"]), errorHandler: quiet, successHandler: quiet };
  const manager = new vscIPyWidgets.WidgetManager(kernel, document.body, scripts, quiet);
  await kernel.requestExecute({ code }).done;
  const shown = outputs.map((data) => data["application/vnd.jupyter.widget-view+json"]).find(Boolean);
  const view = await manager.create_view(await manager.get_model(shown.model_id), { el: document.body });
  await manager.display_view(shown, view, { node: document.body });
}"""


def test_under_vs_codes_widget_manager(lab):
    package = "@vscode/jupyter-ipywidgets8@1.0.9"
    given = {
        "bundle": one_file_from_npm("vscode-widgets", package, "dist/ipywidgets.js"),
        "anywidget": (files("anywidget") / "nbextension" / "index.js").read_text(),
        "code": f"import bonsai_nb\nbonsai_nb.Session({BUGGY!r}, {CHECK!r}, model='openai:scripted')",
    }
    lab.create("")
    lab.open()
    style = "position: fixed; inset: 0; width: 100%; height: 100%; z-index: 9999; background: white"
    frame = f"<iframe name='host' style='{style}'></iframe>"
    lab.page.evaluate("(html) => document.body.insertAdjacentHTML('beforeend', html)", frame)
    host = lab.page.wait_for_selector("iframe[name=host]").content_frame()
    host.evaluate(IN_VS_CODE, given)

    lab.model.reset(fence(FIXED))
    widget = Widget(host.locator(".bonsai[data-live]"))
    widget.settle(1)
    widget.grow("Fix", 1)
    widget.settle(2)
    assert widget.verdicts() == {1: "FAIL", 2: "PASS"}
    # Its stand-in for a notebook is never saved, so the record has to be in the cell's output.
    host.wait_for_function("JSON.stringify(outputs.at(-1)).includes('return a + b')")
    lab.shoot("vs-code")
    host.evaluate("stop()")
