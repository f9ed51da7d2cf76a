import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import nbformat
import pandas
import pytest

import bonsai_nb as bonsai
from bonsai_nb.analysis.failures import Failure
from bonsai_nb.core.ipynb import CodeCell, SavedError
from bonsai_nb.core.job import Job
from bonsai_nb.reducer.cell_script import is_saved_error
from bonsai_nb.reducer.start import LiveCells, begin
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


@pytest.mark.slow
def test_a_notebook_is_cut_to_what_matters_and_fails_in_a_fresh_kernel(tmp_path):
    saved = b"\xef\xbb\xbf" + notebook(CELLS).replace(b"\n", b"\r\n")
    project = write(tmp_path / "project", FILES | {"my sales.ipynb": saved})
    result = bonsai.reduce("my sales.ipynb", project, no_install=True, final_runs=1)
    assert result.verified and (project / "my sales.ipynb").read_bytes() == saved
    assert {"prices.py", "données.csv"} < result.files.keys() and "other.csv" not in result.files
    assert [cell.source for cell in nbformat.read(result.output / "my sales.ipynb", 4).cells] == [
        "import csv\nfrom prices import unit_price\n"
        f'rows = list(csv.DictReader(open("données.csv")))\n{CELLS[3]}'
    ]
    assert (result.output / "données.csv").read_text() == "n\n0\n"
    assert ("my sales.ipynb, cell 4", 1) in [part[:2] for part in result.kept]
    argv = [sys.executable, "-m", "jupyter", "execute", "my sales.ipynb"]
    run = subprocess.run(argv, cwd=result.output, capture_output=True, text=True)
    assert run.returncode and "ZeroDivisionError" in run.stderr


QUICK = {"no_install": True, "final_runs": 1}


def cell(source, error=None, tags=()):
    outputs = [nbformat.v4.new_output("error", ename=error[0], evalue=error[1])] if error else []
    return nbformat.v4.new_code_cell(source, outputs=outputs, metadata={"tags": list(tags)})


def project_with(folder, *cells):
    return write(folder, {"n.ipynb": nbformat.writes(nbformat.v4.new_notebook(cells=list(cells)))})


def code_in(result, name="n.ipynb"):
    return [cell.source for cell in nbformat.read(result.output / name, 4).cells]


@pytest.mark.slow
def test_the_saved_error_is_reduced_in_the_notebooks_own_environment(tmp_path):
    project = project_with(
        tmp_path / "project",
        cell("int('meant')", ("ValueError", "'meant'"), ["raises-exception"]),
        cell("import only_on_the_authors_host\nimport tariffs"),
        cell("tariffs.PRICES['tea']", ("KeyError", "'tea'")),
        cell("1 / 0"),
    )
    venv.create(project / ".venv", symlinks=True)
    (site,) = (project / ".venv").glob("lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():  # as if it had only ipykernel
        if (
            not entry.name.startswith(("nbclient", "nbformat", "bonsai", "_"))
            and entry.suffix != ".pth"
        ):
            (site / entry.name).symlink_to(entry)
    (site / "tariffs.py").write_text("PRICES = {}\n")
    result = bonsai.reduce("n.ipynb", project, **QUICK)
    assert result.verified and code_in(result) == ["import tariffs\ntariffs.PRICES['tea']"]
    assert "skipped: cell 2, ModuleNotFoundError" in result.notes[0]


def test_another_error_than_the_saved_one_is_not_reduced(tmp_path):
    project = project_with(tmp_path / "project", cell("{}['coffee']", ("KeyError", "'tea'")))
    with pytest.raises(
        bonsai.ReductionError, match=r"not reached: cell 1, KeyError: 'tea'.*coffee"
    ):
        bonsai.reduce("n.ipynb", project, **QUICK)


def test_a_warning_in_a_notebook(tmp_path):
    cells = map(cell, ["import warnings\nspare = 1", "warnings.warn('going away')", "print(spare)"])
    project = project_with(tmp_path / "project", *cells)
    result = bonsai.reduce("n.ipynb", project, fail_on_output="going away", **QUICK)
    assert result.verified and code_in(result) == ["import warnings", "warnings.warn('going away')"]


@pytest.mark.slow
def test_a_frame_that_only_the_kernel_holds_comes_down_to_its_row(tmp_path):
    days = ["2024-03-05"] * 5000
    days[3210] = "2024-13-45"
    sales = pandas.DataFrame({"client": [f"c{n}" for n in range(5000)], "day": days})
    cells = [
        CodeCell(1, "import pandas as pd\nimport warehouse\nFORMAT = '%Y-%m-%d'"),
        CodeCell(2, "sales = pd.read_sql('select * from sales', warehouse.connect())"),
        CodeCell(
            5, "pd.to_datetime(sales['day'], format=FORMAT)", error=SavedError("ValueError", "")
        ),
    ]
    (folder := tmp_path / "project").mkdir()
    live = LiveCells(cells, {"sales": sales})
    result = begin("failing.ipynb", folder, dict(QUICK), Job(), live=live).run()
    assert result.verified and result.data[0].places == ["row 3211"]
    assert pandas.read_parquet(result.output / "sales.parquet").to_dict("list") == {
        "day": [days[3210]]
    }
    assert "warehouse" not in code_in(result, "failing.ipynb")[0]


@pytest.mark.parametrize("text", [b"", b"{}", b"[1]", b"\xff"])
def test_what_is_no_notebook_is_named(text, tmp_path):
    with pytest.raises(bonsai.InputError, match="Cannot read the notebook"):
        bonsai.reduce("a.ipynb", write(tmp_path / "project", {"a.ipynb": text}))


@pytest.mark.parametrize(
    "saved, now, is_same",
    [
        ("division by zero", "float division by zero", True),
        ("no file '/home/ann/a.csv'", "'a.csv' was not found", True),
        ("math domain error", "too many values to unpack (expected 2)", False),
        ("", "", True),
    ],
)
def test_another_error_of_the_saved_type_is_not_the_saved_error(saved, now, is_same):
    saved = CodeCell(1, "f()", error=SavedError("ValueError", saved))
    assert is_saved_error(saved, Failure("ValueError", now)) == is_same
