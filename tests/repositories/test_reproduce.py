import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.paths import is_test_file
from support.github import ISSUE, REPRODUCTION
from support.samples import edits, write
from support.server import fence

MORE = "There is no `calc.total`, `parse('1.5')` crashes, and `parse` leaves out the sign."
HEAD = "import pytest, calc\n"
TESTS = {
    "REPRODUCED": [
        "def test_a():\n    total = calc.add(5, 3)\n    assert total == 8",
        "def test_a():\n    calc.parse('1.5')",
        "def test_a():\n    calc.parse('1')['sign']",
        "def test_a():\n    with pytest.raises(TypeError):\n        calc.add({1}, {2})",
        "def test_a():\n    if calc.add(5, 3) != 8:\n        pytest.fail('wrong')",
        "def test_a():\n    assert calc.total([1]) == 1",
        "import unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(calc.add(5, 3), 8)",
    ],
    "NOT_REPRODUCED": ["def test_a():\n    assert calc.add(1, 0) == 1"],
    "INCONCLUSIVE": [
        "import nowhere\ndef test_a():\n    assert calc.add(5, 3) == 8",
        "def test_a():\n    calc.add(1, 1)\n    from calc import ad",
        "def test_a():\n    assert calc.add(5, 3) == eight",
        "def test_a():\n    calc.add(1, 1)\n    assert calc.ad(5, 3) == 8",
        "def test_a():\n    calc.parse('1')\n    assert calc.add(5) == 8",
        "def no(x): raise TypeError\ndef test_a():\n    if calc.add(5, 3):\n        no(1)",
        "def test_a():\n    if calc.add(5, 3):\n        raise TypeError",
        "def test_a(absent):\n    assert calc.add(5, 3) == 8",
        "def test_a(:\n    pass",
        "def test_a():\n    assert False",
        "def test_a():\n    calc.add(5, 3)\n    assert False, calc.add(1, 1)",
        "def test_a():\n    total = 2\n    calc.add(5, 3)\n    assert total == 8",
        "def add(a, b): return a - b\ndef test_a():\n    assert add(5, 3) == 8",
        "@pytest.mark.skip\ndef test_a():\n    assert calc.add(5, 3) == 8",
        "def check_a():\n    assert calc.add(5, 3) == 8\n# def test",
    ],
}


@pytest.mark.parametrize("verdict", TESTS)
def test_only_a_failure_of_the_projects_code_reproduces(library, verdict):
    session = bonsai.repo(library).session(f"{ISSUE} {MORE}")
    nodes = {test: session.reproduce(HEAD + test) for test in TESTS[verdict]}
    assert {test: node.reason for test, node in nodes.items() if node.verdict != verdict} == {}


def test_tests_that_failed_before_are_set_aside_by_name(library):
    node = bonsai.repo(library).session(ISSUE).reproduce(REPRODUCTION)
    assert node.changed_files == ["tests/test_bonsai_repro.py"]
    assert "twice" in node.reason and "tests/test_calc.py::test_unrelated" in node.reason


def test_a_flaky_test_reproduces_nothing(library, tmp_path):
    (tmp_path / "runs").mkdir()
    test = f"""
        import os, calc
        def test_a():
            runs = len(os.listdir({str(tmp_path / "runs")!r}))
            open(f"{tmp_path}/runs/{{runs}}", "w").close()
            assert calc.add(runs, 0) > 0
    """
    node = bonsai.repo(library).session(ISSUE, write=tmp_path / "runs").reproduce(test)
    assert node.verdict == "INCONCLUSIVE" and "flaky" in node.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"check": ["false"]}, "not test by test"),
        ({"check": ["sleep", "60"], "timeout": 2}, "own tests timed out"),
        ({"build": ["false"]}, "does not build"),
    ],
)
def test_a_baseline_that_shows_nothing_is_inconclusive_and_costs_no_call(
    library, server, options, message
):
    session = bonsai.repo(library).session(ISSUE, **options)
    for node in (session.reproduce(), session.reproduce(REPRODUCTION)):
        assert node.verdict == "INCONCLUSIVE" and message in node.reason
    assert not server.requests


def test_a_project_with_no_tests(tmp_path):
    project = write(tmp_path / "p", {"calc.py": "def add(a, b): return a - b"})
    assert bonsai.repo(project).session(ISSUE).reproduce(REPRODUCTION).verdict == "REPRODUCED"
    with pytest.raises(bonsai.InputError, match="Found no tests"):
        bonsai.repo(project).session()


def test_the_model_may_add_only_a_test_and_gets_a_bounded_retry(library, server):
    fix = edits(("src/calc/sums.py", "a - b", "a + b"))
    server.reset(
        fence("{}", "tests/package.json"),
        fence("def test_a(): assert False"),
        fence(REPRODUCTION),
    )
    for _ in range(2):
        session = bonsai.repo(library).session(ISSUE, name="work")
        assert session.reproduce().verdict == "REPRODUCED"
    assert [node.verdict for node in session.nodes[1:]] == [
        "INCONCLUSIVE",
        "INCONCLUSIVE",
        "REPRODUCED",
    ]
    first, second, third = server.prompts
    assert "returns 2" in first and "return a - b" in first
    assert "may only add a test" in second and "without running any" in third

    server.reset(fix)
    assert bonsai.repo(library).session(ISSUE).reproduce().verdict == "INCONCLUSIVE"
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    "path", ["src/latest.c", "src/latest.py", "tests/package.json", "tests/conftest.py"]
)
def test_what_is_not_a_test_file(path):
    assert not is_test_file(path)
