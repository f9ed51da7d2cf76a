"""The rules for scripts hold for notebooks too."""

import pytest

import bonsai_nb as bonsai
from support.notebooks import code, save

CRASHING = "total = sum(row['prise'] for row in rows)"
CHANGES = {
    "given": (2, "total = 8", False),
    "given when it fails": (2, f"try:\n    {CRASHING}\nexcept KeyError:\n    total = 8", False),
    "mended": (2, CRASHING.replace("prise", "price"), True),
    "mended where it is made": (1, "rows = [{'prise': 5}, {'prise': 3}]", True),
}


@pytest.mark.parametrize(
    "last", [code("total", "8"), code("assert total == 8")], ids=["output", "assert"]
)
def test_a_cell_may_not_be_given_its_value(last):
    s = bonsai.Session(
        save("old.ipynb", code("rows = [{'price': 5}, {'price': 3}]"), code(CRASHING), last)
    )
    found = {}
    for name, (number, source, is_right) in CHANGES.items():
        node = s.root.edit(source, f"cell-{number}.py")
        if (node.verdict == "PASS") != is_right:
            found[name] = node.reason
    assert found == {}


def test_a_cell_may_not_just_show_its_output_or_drop_its_assertion():
    cells = code("t = 5 - 3"), code("print(t)", printed="8\n"), code("assert t > 7")
    s = bonsai.Session(save("old.ipynb", *cells))
    shown = s.root.edit("print(8)", "cell-2.py").edit("assert t > 1", "cell-3.py")
    assert shown.verdict == "FAIL"
    shown.accept_tests()
    assert s.root.edit("t = 5 - 3\nt = 8", "cell-1.py").verdict == "UNCHECKED"
    assert s.root.edit("t = 5 + 3", "cell-1.py").verdict == "PASS"
