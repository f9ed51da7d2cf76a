import ast
import inspect
import textwrap

import pytest

import bonsai_nb as bonsai
from bonsai_nb.fix.search.mutations import Mutator, sites
from support.samples import BUGGY, CHECK, FIXED, PYTEST, write

SLIPS = {
    "comparison": (
        "def f(a, b):\n    return a {} b",
        "<",
        "<=",
        "f(1, 1) and f(1, 2) and not f(2, 1)",
    ),
    "off by one": (
        "def f(n):\n    return sum(range({}))",
        "n",
        "n + 1",
        "f(3) == 6 and f(10) == 55",
    ),
    "operands": ("def f(a, b):\n    return {}", "b - a", "a - b", "f(5, 3) == 2 and f(1, 4) == -3"),
    "arguments": ("def f(a, b):\n    return divmod({})", "b, a", "a, b", "f(7, 2) == (3, 1)"),
    "variable": ("def f(w, h):\n    return w - {}", "w", "h", "f(9, 5) == 4 and f(3, 7) == -4"),
    "builtin": ("def f(xs):\n    return {}(xs)", "min", "max", "f([1, 5, 2]) == 5"),
    "method": ("def f(s):\n    return s.{}()", "lstrip", "strip", "f(' a ') == 'a'"),
    "typo": ("def f(xs):\n    return {}(xs)", "lenn", "len", "f([4, 4]) == 2"),
    "extra wrapper": (
        "def f(x):\n    return {} * 2",
        "int(x)",
        "x",
        "f(-1.5) == -3 and f([1]) == [1, 1]",
    ),
    "missing wrapper": (
        "def f(a, b):\n    return {}",
        "a - b",
        "abs(a - b)",
        "f(1, 4) == 3 == f(4, 1)",
    ),
    "guard": (
        "def f(xs):\n    {}return sum(xs) / len(xs)",
        "",
        "if not xs:\n        return 0\n    ",
        "f([]) == 0 and f([2, 4]) == 3",
    ),
    "constant": (
        "é = 'é'; LIMIT = {}\ndef f(x):\n    return LIMIT * x",
        "9",
        "10",
        "f(2) == 20 and f(3) == 30",
    ),
}


@pytest.mark.parametrize("kind", SLIPS)
def test_small_slips_are_restored(kind):
    template, wrong, right, check = SLIPS[kind]
    (node,) = bonsai.Session(template.format(wrong), f"assert {check}").fix(n=1)
    assert (node.verdict, node.code) == ("PASS", template.format(right) + "\n")
    assert node.provenance.model == "search"


def test_an_endless_loop_is_fixed():
    code = "def count(n):\n    steps = 0\n    while n > 0:\n        n += 1\n        steps += 1\n    return steps\n"
    session = bonsai.Session(code, "assert count(0) == 0\nassert count(3) == 3", timeout=2)
    assert session.fix(n=1)[0].code == code.replace("n += 1", "n -= 1")


@pytest.mark.parametrize("command", [PYTEST, ["python", "-m", "unittest"]])
def test_methods_decorators_and_module_constants_in_a_project(confinement, tmp_path, command):
    code = """
        import functools
        RATE = 2
        class Base:
            def price(self): return 10
        class Tea(Base):
            __tax = 1
            @functools.cache
            def price(self):
                return super().price() * RATE + self.__tax
    """
    test = "import unittest, shop\nclass T(unittest.TestCase):\n def test(s): s.assertEqual(shop.Tea().price(), 21)"
    for right, wrong in (("RATE + self", "RATE - self"), ("RATE = 2", "RATE = 3")):
        project = write(
            tmp_path / "p", {"src/shop.py": code.replace(right, wrong), "test_shop.py": test}
        )
        (node,) = bonsai.Session(project, command).fix(n=1)
        assert node.files == {"src/shop.py": textwrap.dedent(code)}


def test_finding_nothing_says_how_to_choose_a_model(capsys):
    assert bonsai.Session(BUGGY, "assert add(5, 3) == 'eight'").fix() == []
    assert "found no fix" in (said := capsys.readouterr().err) and "bonsai-4b" in said
    assert bonsai.Session(FIXED, CHECK).fix() == []
    assert "nothing fails here" in capsys.readouterr().err


def test_a_larger_n_keeps_the_nodes_it_has():
    session = bonsai.Session(BUGGY, "assert add(2, 2) == 4")
    first = session.fix(n=1)
    assert session.fix(n=2)[:1] == first == session.fix(n=1)
    assert len(session.nodes) == 3


def test_nearly_every_edit_of_real_code_is_valid_python():
    text = inspect.getsource(textwrap.TextWrapper)
    module = ast.parse(text)
    mutator = Mutator(text, module)
    edits = [edit for site in sites(module) for edit in mutator.edits(site)][::23]
    broken = 0
    for edit in edits:
        try:
            ast.parse(text[: edit.start] + edit.text + text[edit.end :])
        except SyntaxError:
            broken += 1
    assert len(edits) > 100 and broken < len(edits) / 50
