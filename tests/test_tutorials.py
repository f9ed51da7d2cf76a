import shutil
import subprocess
import sys

import pytest

from support.samples import ROOT


@pytest.mark.parametrize(
    "notebook", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.name
)
def test_under_nbval(notebook):
    shutil.copy(notebook, ".")  # away from any record that trying it out has left
    nbval = ["-p", "nbval.plugin", "--nbval-lax", "--nbval-current-env"]
    subprocess.run([sys.executable, "-m", "pytest", *nbval, notebook.name], check=True)
