import ast
import inspect
import textwrap

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.job import Job
from bonsai_nb.fix.search.mutations import Edit, Mutator, sites
from bonsai_nb.fix.search.screen import Tally
from bonsai_nb.fix.search.tidy import applied, tidied
from bonsai_nb.run.messages import Screened
from bonsai_nb.session.handles import state_of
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


def test_endless_recursion_under_a_test_is_fixed(tmp_path):
    code = "def depth(n):\n    return 0 if n == 0 else 1 + depth(n + 1)\n"
    test = "from deep import depth\ndef test_depth():\n    assert [depth(0), depth(3)] == [0, 3]\n"
    session = bonsai.Session(write(tmp_path / "p", {"deep.py": code, "test_deep.py": test}), PYTEST)
    session.fix(n=1)
    assert session.best.files["deep.py"] == code.replace("n + 1", "n - 1")


def test_a_hang_is_traced_though_it_drops_the_first_interruption(tmp_path):
    code = """
        def count(n):
            seen = []
            for _ in range(2):
                try:
                    while n > 0:
                        n += 1
                except BaseException:
                    if seen:
                        raise
                    seen.append(n)
        """
    test = "from loop import count\ndef test_count():\n    count(3)\n"
    folder = write(tmp_path / "p", {"loop.py": textwrap.dedent(code), "test_loop.py": test})
    session = bonsai.Session(folder, PYTEST, timeout=1)
    runner = state_of(session).judge.runner
    seen = runner.observe(session.root.snapshot, Job(), 60, {"lines"}, {"hang_seconds": 0.2})
    assert seen.ending == "finished" and seen.failing == ["test_loop.py::test_count"]


def test_an_endless_loop_is_fixed():
    code = "def count(n):\n    steps = 0\n    while n > 0:\n        n += 1\n        steps += 1\n    return steps\n"
    session = bonsai.Session(code, "assert count(0) == 0\nassert count(3) == 3")
    assert session.fix(n=1)[0].code == code.replace("n += 1", "n -= 1")


@pytest.mark.parametrize(
    ("confinement", "command"),
    [("bubblewrap", PYTEST), ("landlock", ["python", "-m", "unittest"])],
    indirect=["confinement"],
)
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


@pytest.mark.parametrize(
    ("old", "replaced", "by", "new"),
    [
        ("s / (len(x) - 1)", "1", "0", "s / len(x)"),
        ("s / (len(x) - 1)", "-", "*", "s / len(x)"),
        ("s / (len(x) - 1)", "len(x) - 1", "len(x)", "s / len(x)"),
        ("s / ((a + b) * 2)", "2", "1", "s / (a + b)"),
        ("x[n - 1]", "n", "n + 1", "x[n]"),
        ("s / (n - 1)", "n - 1", "(n - 1 + 1)", "s / n"),
        ("x[n - 2]", "n", "n + 1", "x[n + 1 - 2]"),
        ("f(2 * a)", "2", "1", "f(a)"),
        ("1 - a", "1", "0", "0 - a"),
        ("a * 2.0", "2.0", "1.0", "a * 1.0"),
        ("f(a) * 1", "a", "b", "f(b) * 1"),
    ],
)
def test_an_edit_is_spelt_as_a_person_would(old, replaced, by, new):
    start = old.index(replaced)
    assert applied(old, tidied(old, Edit(start, start + len(replaced), by, 1, ""))) == new


def test_spellings_of_one_fix_are_one_node():
    code = "def mean(xs):\n    return sum(xs) / (len(xs) - 1)\n"
    (node,) = bonsai.Session(code, "assert mean([2, 4]) == 3\nassert mean([1, 2, 9]) == 4").fix()
    assert node.code == code.replace("(len(xs) - 1)", "len(xs)")


@pytest.mark.parametrize(("seconds", "winners", "tried"), [(0.001, [3, 100], 154), (0.25, [3], 16)])
def test_what_is_found_does_not_depend_on_which_lane_is_faster(seconds, winners, tried):
    outcomes = [Screened(place, place in (3, 100, 300), seconds) for place in range(400)]
    for order in (outcomes, outcomes[::2] + outcomes[1::2], outcomes[1::2] + outcomes[::2]):
        tally = Tally([1] * len(outcomes), lanes=2, wanted=4, candidate=str)
        for outcome in order:
            tally.add([outcome])
        assert (list(tally.winners), len(tally.tried)) == (winners, tried)


def test_far_fetched_edits_are_tried_only_while_nothing_has_passed():
    for passing, winners in (({0, 1, 2, 3}, [0, 1]), ({2, 3}, [2, 3])):
        tally = Tally([1, 0.1, 0.01, 0.001], lanes=1, wanted=4, candidate=str)
        tally.add(Screened(place, place in passing, 0) for place in range(4))
        assert list(tally.winners) == winners


def test_a_lane_that_dies_does_not_hold_up_the_other():
    tally = Tally([1] * 10, lanes=2, wanted=1, candidate=str)
    tally.add([Screened(1, False, 0), Screened(3, True, 0)])
    assert not tally.is_settled
    tally.add((), ended_lane=0)
    assert (list(tally.winners), tally.tried) == ([3], {1, 3})


def test_edits_that_break_a_documented_example_do_not_crowd_out_the_fix(tmp_path):
    code = '''
        def is_number(text):
            """
            >>> is_number("12")
            True
            """
            is_digits = text.isdigit()
            if len(text) > 0 and is_digits:
                return True
            return False

        def cell(text, kind):
            parses = kind != "note"
            if parses and is_number(text):
                return int(text)
            return text
    '''
    test = "from table import cell\n\ndef test_id():\n    assert cell('007', 'id') == '007'\n"
    test += "\ndef test_word():\n    assert cell('', 'sum') == ''\n"
    write(tmp_path, {"table.py": textwrap.dedent(code), "test_table.py": test})
    first, *_ = bonsai.Session(tmp_path, PYTEST).fix(n=1)
    names = {}
    exec(first.files["table.py"], names)
    assert names["is_number"]("12")


def test_many_edits_of_one_word_leave_room_for_another():
    spots = ["a", "a", "a", "a", "b", "c"]
    tally = Tally([1] * 6, lanes=1, wanted=4, candidate=str, spot=spots.__getitem__)
    tally.add(Screened(place, True, 0) for place in range(6))
    assert (list(tally.winners), list(tally.spares)) == ([0, 1, 4, 5], [2, 3])


def test_one_edit_is_tried_before_a_mend_that_only_moves_the_crash():
    code = "def shout(words):\n    return list(word.upper() for word in len(words))\n"
    session = bonsai.Session(code, "assert shout(['a', 'b']) == ['A', 'B']")
    session.fix()
    assert session.best.parent.id == session.root.id
    assert "len" not in session.best.code


def test_a_test_that_reads_pytests_own_wording_does_not_stop_the_search(tmp_path):
    test = f"import pytest\nfrom calc import add\n\ndef test_add():\n    {CHECK.splitlines()[0]}\n"
    test += (
        "\ndef test_wording():\n    with pytest.raises(AssertionError, match='assert 1 == 2'):\n"
    )
    test += "        assert add(1, 0) == 2\n"
    write(tmp_path, {"calc.py": BUGGY, "test_calc.py": test})
    assert bonsai.Session(tmp_path, PYTEST).fix(n=1)[0].files["calc.py"] == FIXED
