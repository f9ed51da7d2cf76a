import pytest

from bonsai_nb.analysis.cells import needed_cells


@pytest.mark.parametrize(
    ("earlier", "cell", "needed"),
    [
        (["import math", "a = 1", "b = 2", "print(a)"], "math.sqrt(a)", [1, 2]),
        (["a = slow()", "a = 2"], "a", [2]),
        (["a = 1", "a += 1", "a = a * 2"], "a", [1, 2, 3]),
        (["a = 1", "if c: a = 2"], "a", [1, 2]),
        (["xs = []", "xs.append(1)", "ys = xs", "ys[0] = 2", "z = 0"], "xs", [1, 2, 3, 4]),
        (["def f(x): return x * rate", "rate = 2", "x = 5"], "f(1)", [1, 2]),
        (["xs = []", "def put(x): xs.append(x)", "put(1)"], "xs", [1, 2, 3]),
        (["xs = [2, 1]", "import random", "random.shuffle(xs)"], "xs", [1, 2, 3]),
        (["import sys", "sys.path.append('lib')", "a = 1"], "import tea", [1, 2]),
        (["a = 1"], "a = 2\nprint(a)", []),
    ],
)
def test_a_cell_needs_just_what_it_depends_on(earlier, cell, needed):
    assert needed_cells(cell, dict(enumerate(earlier, 1))) == needed
