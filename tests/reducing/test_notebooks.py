import subprocess
import sys

import nbformat
import pytest

import bonsai_nb as bonsai
from support.samples import write

CELLS = [
    "import csv\nimport math\nfrom prices import unit_price, unused",
    "%time radius = 2\narea = math.pi * radius**2\n!echo hello",
    'rows = list(csv.DictReader(open("données.csv")))\nprint(len(rows))',
    "[unit_price(row) for row in rows]",
    "print('never reached')",
]
FILES = {
    "prices.py": 'def unit_price(row):\n    return 1 / int(row["n"])\n\n\ndef unused():\n    pass\n',
    "données.csv": "n\n2\n0\n",
    "other.csv": "a\n",
}


def notebook(cells):
    cells = [nbformat.v4.new_markdown_cell("# Sales"), *map(nbformat.v4.new_code_cell, cells)]
    return nbformat.writes(nbformat.v4.new_notebook(cells=cells)).encode()


def test_a_notebook_is_cut_to_what_matters_and_fails_in_a_fresh_kernel(tmp_path):
    saved = b"\xef\xbb\xbf" + notebook(CELLS).replace(b"\n", b"\r\n")
    project = write(tmp_path / "project", FILES | {"my sales.ipynb": saved})
    result = bonsai.reduce("my sales.ipynb", project, no_install=True, final_runs=1)
    assert result.verified and (project / "my sales.ipynb").read_bytes() == saved
    assert {"prices.py", "données.csv"} < result.files.keys() and "other.csv" not in result.files
    assert [cell.source for cell in nbformat.read(result.output / "my sales.ipynb", 4).cells] == [
        "import csv\nfrom prices import unit_price",
        'rows = list(csv.DictReader(open("données.csv")))',
        CELLS[3],
    ]
    argv = [sys.executable, "-m", "jupyter", "execute", "my sales.ipynb"]
    run = subprocess.run(argv, cwd=result.output, capture_output=True, text=True)
    assert run.returncode and "ZeroDivisionError" in run.stderr


@pytest.mark.parametrize("text", [b"", b"{}", b"[1]", b"\xff"])
def test_what_is_no_notebook_is_named(text, tmp_path):
    with pytest.raises(bonsai.InputError, match="Cannot read the notebook"):
        bonsai.reduce("a.ipynb", write(tmp_path / "project", {"a.ipynb": text}))
