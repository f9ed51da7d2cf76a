import ast

import pytest

from bonsai_nb.languages import dataflow
from bonsai_nb.languages.cell_code import as_python, as_typed, magics_in


@pytest.mark.parametrize(
    ("earlier", "cell", "needed"),
    [
        (["import math", "a = 1", "b = 2", "print(a)"], "math.sqrt(a)", [1, 2]),
        (["a = slow()", "a = 2"], "a", [2]),
        (["a = 1", "a += 1", "a = a * 2"], "a", [1, 2, 3]),
        (["a = 1", "if c: a = 2"], "a", [1, 2]),
        (["xs = []", "xs.append(1)", "z = 0"], "xs", [1, 2]),
        (["def f(x): return x * rate", "rate = 2", "x = 5"], "f(1)", [1, 2]),
        (["xs = []", "def put(x): xs.append(x)", "put(1)"], "xs", [1, 2, 3]),
        (["class A:\n def f(self): return k", "a = A()", "k = 1"], "a.f()", [1, 2, 3]),
        (["a = 1"], "a = 2\nprint(a)", []),
    ],
)
def test_where_a_cells_values_come_from(earlier, cell, needed):
    flow = dataflow.statements({**dict(enumerate(earlier, 1)), 0: cell})
    ends = [place for place, statement in enumerate(flow) if statement.cell == 0]
    assert sorted({s.cell for s in dataflow.leading_to(ends, flow)} - {0}) == needed


@pytest.mark.parametrize(
    "source",
    [
        "%matplotlib inline \nx = 1",
        "%%bash\n  echo 'x = 1\n\nls",
        "\n\n%%time\nif True:\r\n    !ls\r\n    x = 1\r\n",
        ">>> if True:\n...     y = 0\n>>> x = 1",
        "cat my/notes file.txt",
        " y = 0\n x = 1",
        "files = !ls\nlen?\n%time x = 1\n\n",
    ],
)
def test_a_cell_is_python_and_comes_back_as_it_was_typed(source):
    python = as_python(source)
    ast.parse(python)
    assert as_typed(python, source) == source
    assert as_typed(python.replace("x = 1", "x = 2"), source) == source.replace("x = 1", "x = 2")


def test_magics_are_found_in_a_cell_that_does_not_parse():
    assert magics_in("print 'a'\n!ls\nx = (7\n% 2)\n'''\n%cd\n'''\n%pwd") == {1: "!ls", 7: "%pwd"}
