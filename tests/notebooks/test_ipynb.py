import json
import sys
import venv

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.ipynb import Output, parse_notebook
from bonsai_nb.run.kernelspecs import notebook_interpreter
from support.notebooks import code

SOURCE = 'name = "é<"\nprint nmae'
FOUR = {"cells": [code("1", "1"), code(SOURCE, printed="é\n")], "metadata": {}, "nbformat": 4}
KAGGLE = FOUR | {"cells": [cell | {"source": "".join(cell["source"])} for cell in FOUR["cells"]]}
OLD_CELL = {
    "cell_type": "code",
    "input": SOURCE.splitlines(True),
    "language": "python",
    "outputs": [{"output_type": "stream", "stream": "stdout", "text": ["é\n"]}],
    "prompt_number": 2,
}
THREE = {
    "nbformat": 3,
    "worksheets": [{"cells": [OLD_CELL | {"input": []}]}, {"cells": [OLD_CELL]}],
}
FILES = {
    "jupyter": json.dumps(FOUR, indent=1, ensure_ascii=False) + "\n",
    "windows": "\ufeff" + json.dumps(FOUR, indent=1, ensure_ascii=False).replace("\n", "\r\n"),
    "colab": json.dumps(FOUR, indent=2).replace("<", "\\u003c"),
    "kaggle": json.dumps(KAGGLE, separators=(",", ":"), ensure_ascii=False),
    "format 3": json.dumps(THREE, indent=1),
}


@pytest.mark.parametrize("style", FILES)
def test_only_the_changed_source_is_written(style):
    data = FILES[style].encode()
    notebook = parse_notebook(data, "n.ipynb")
    assert notebook.cells[1].source == SOURCE
    assert notebook.cells[1].outputs == (Output("stdout", "é\n"),)
    mended = notebook.with_sources({2: SOURCE.replace("print nmae", "print(name)")})
    assert mended == data.replace(b"print nmae", b"print(name)")
    longer = parse_notebook(notebook.with_sources({1: "a\nb\n"}), "n.ipynb")
    assert [cell.source for cell in longer.cells] == ["a\nb\n", SOURCE]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FOUR | {"metadata": {"kernelspec": {"name": "ir"}}}, "is in R"),
        (FOUR | {"metadata": {"language_info": {"name": "julia"}}}, "is in julia"),
        (FOUR | {"nbformat": 2}, "format 2"),
        (FOUR | {"cells": [{"cell_type": "code", "source": 3}]}, "no notebook"),
        ([], "no notebook"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(content, cause):
    with pytest.raises(InputError, match=cause):
        parse_notebook(json.dumps(content).encode(), "n.ipynb")


def test_one_of_format_3_holds_no_session(tmp_path):
    (tmp_path / "old.ipynb").write_text(FILES["format 3"])
    with pytest.raises(bonsai.BonsaiError, match="holds no bonsai session"):
        bonsai.load(tmp_path / "old.ipynb")


def test_a_notebook_gets_its_own_python(tmp_path, monkeypatch):
    path = tmp_path / "study" / "notebooks" / "n.ipynb"
    path.parent.mkdir(parents=True)
    assert notebook_interpreter(path, "the-authors-kernel").python == sys.executable
    venv.create(tmp_path / "study" / ".venv", symlinks=True)
    assert notebook_interpreter(path, "python3").python == str(tmp_path / "study/.venv/bin/python")

    venv.create(tmp_path / "lab", symlinks=True)
    spec = tmp_path / "jupyter" / "kernels" / "lab" / "kernel.json"
    spec.parent.mkdir(parents=True)
    spec.write_text(json.dumps({"argv": [str(tmp_path / "lab/bin/python")], "display_name": "L"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    assert notebook_interpreter(path, "lab").python == str(tmp_path / "lab/bin/python")
