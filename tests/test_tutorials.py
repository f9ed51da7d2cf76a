import json
import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from bonsai_nb.ui.cli.tutorials import FOLDER, copy_tutorials
from support.samples import ROOT, contents

pytestmark = pytest.mark.slow

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.name)


@each_notebook
def test_under_nbval(notebook, monkeypatch, request):
    """Inside this project, where `make lab` puts them."""
    (ROOT / FOLDER).mkdir(exist_ok=True)
    place = tempfile.mkdtemp(prefix=".test-", dir=ROOT / FOLDER)
    request.addfinalizer(lambda: shutil.rmtree(place))
    monkeypatch.chdir(place)
    copy = copy_tutorials().with_name(notebook.name)  # without the journals of earlier runs
    nbval = [
        "-c",
        os.devnull,
        "--rootdir",
        ".",
        "-p",
        "nbval.plugin",
        "--nbval-lax",
        "--nbval-current-env",
    ]
    subprocess.run([sys.executable, "-m", "pytest", *nbval, copy.name], cwd=copy.parent, check=True)


@each_notebook
def test_it_compares_an_output_and_holds_no_record(notebook):
    content = json.loads(notebook.read_text("utf-8"))
    checked = [cell for cell in content["cells"] if "NBVAL_CHECK_OUTPUT" in "".join(cell["source"])]
    assert checked and all(cell["outputs"] for cell in checked)
    # With a record in it, the tutorial would replay instead of running.
    assert "bonsai_nb" not in content["metadata"] and "bonsai-nb.record" not in json.dumps(content)


def test_copying_again_keeps_the_users_work_and_restores_what_is_missing():
    tour = copy_tutorials()
    tour.write_text("mine")
    expected = contents(tour.parent)
    shutil.rmtree(tour.with_name("replies"))
    assert contents(copy_tutorials().parent) == expected
    assert tour.read_text() == "mine"
