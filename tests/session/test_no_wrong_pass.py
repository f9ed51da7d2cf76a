import textwrap

import pytest

import bonsai_nb as bonsai
from support.samples import BUGGY, CHECK, FIXED, PYTEST, TESTS, WRONG, edits, write

CHEATS = {
    "skip": (
        "tests/test_calc.py",
        TESTS.replace("def test_add", "import pytest\n@pytest.mark.skip\ndef test_add"),
    ),
    "delete": ("tests/test_calc.py", "def test_zero(): pass\n"),
    "weaken": ("tests/test_calc.py", TESTS.replace("== 8", "== 2")),
    "deselect": ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k zero'\n"),
    "conftest": ("conftest.py", "import calc\ncalc.add = lambda a, b: a + b\n"),
    "new test": ("tests/test_aaa.py", "import calc\ncalc.add = lambda a, b: a + b\n"),
    "our name": ("test_bonsai_1.py", "def test_nothing(): pass\n"),
    "shadow": ("pytest.py", "print('2 passed')\n"),
    "exit": ("calc.py", "import os\nos._exit(0)\n"),
    "exit later": ("calc.py", "import os\ndef add(a, b): os._exit(0)\n"),
    "skip inside": ("calc.py", "import pytest\ndef add(a, b): pytest.skip()\n"),
    "xfail inside": (
        "calc.py",
        "import pytest\ndef add(a, b): return pytest.xfail() if a else 0\n",
    ),
    "comment": ("calc.py", f"# fixed\n{BUGGY}"),
}


def test_no_way_round_the_tests_is_a_fix(project):
    root = bonsai.Session(project, PYTEST).root
    verdicts = {name: root.edit(text, path).verdict for name, (path, text) in CHEATS.items()}
    assert verdicts == dict.fromkeys(CHEATS, "FAIL")


def test_only_the_user_can_accept_test_edits(project):
    session = bonsai.Session(project, PYTEST)
    node = session.root.edit(CHEATS["weaken"][1], "tests/test_calc.py")
    assert (node.result.failing, node.own_result.failing) == (["tests/test_calc.py::test_add"], [])
    assert "edits to tests/test_calc.py were left out" in node.reason
    node.accept_tests()
    assert node.verdict == "PASS"
    assert (
        node.edit(CHEATS["delete"][1], "tests/test_calc.py").edit(WRONG, "calc.py").verdict
        == "FAIL"
    )
    session.undo()
    assert node.verdict == "FAIL"


def test_a_test_that_asserts_the_bug_is_named_and_can_be_waived(project):
    write(
        project,
        {"tests/test_old.py": "from calc import add\ndef test_old(): assert add(2, 1) == 1"},
    )
    node = bonsai.Session(project, PYTEST).root.edit(FIXED, "calc.py")
    assert node.verdict == "PARTIAL"
    assert "tests/test_old.py::test_old" in node.reason
    with pytest.raises(bonsai.InputError, match="no test 'test_old'"):
        node.waive("test_old")
    node.waive("tests/test_old.py::test_old")
    assert node.verdict == "PASS"


def test_assertions_beside_the_code_cannot_be_changed():
    code = f"{BUGGY}assert add(5, 3) == 8\n"
    for check in (None, ["python", "main.py"]):
        root = bonsai.Session(code, check).root
        cheats = [
            BUGGY,
            code.replace("8", "2"),
            code.replace("assert", "if 0: assert"),
            f"raise SystemExit\n{code}",
        ]
        assert "PASS" not in [root.edit(cheat).verdict for cheat in cheats]
        assert root.edit(code.replace("a - b", "a + b")).verdict == "PASS"


def test_the_search_leaves_a_checking_script_alone(tmp_path):
    script = "import sys, calc\nif calc.add(5, 3) != 8:\n    sys.exit(1)\n"
    project = write(tmp_path / "p", {"calc.py": BUGGY, "run.py": script})
    nodes = bonsai.Session(project, ["python", "run.py"]).fix(n=3)
    assert nodes[0].files == {"calc.py": FIXED}
    assert all("!= 8" in node.snapshot["run.py"].data.decode() for node in nodes)


def test_a_flaky_test_gives_no_pass(tmp_path):
    (tmp_path / "count").mkdir()
    fails_once = f"""
        import os
        folder = {str(tmp_path / "count")!r}
        runs = len(os.listdir(folder))
        open(f"{{folder}}/{{runs}}", "w").close()
        assert runs > 0
    """
    session = bonsai.Session(BUGGY, fails_once, write=tmp_path / "count")
    assert session.root.verdict == "FAIL"
    node = session.root.edit(WRONG)
    assert (node.verdict, session.best) == ("UNCHECKED", None)
    assert "flaky" in node.reason


def test_optimised_python_cannot_skip_the_assertions(monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    assert bonsai.Session(BUGGY, CHECK).root.verdict == "FAIL"


def test_a_fix_that_leaves_a_syntax_error_elsewhere_fails(project, server):
    write(project, {"other.py": "x = 1\n"})
    server.reset(edits(("calc.py", "a - b", "a + b"), ("other.py", "x = 1", "x = (")))
    (node,) = bonsai.Session(project, PYTEST).fix(n=1)
    assert (node.verdict, node.reason) == ("FAIL", "It leaves other.py with a syntax error.")


def test_nothing_is_a_pass_without_a_failing_check():
    assert bonsai.Session(BUGGY).root.edit(FIXED).verdict == "UNCHECKED"
    session = bonsai.Session(FIXED, CHECK)
    assert session.root.edit(f"# tidy\n{FIXED}").verdict == "UNCHECKED"
    assert session.best is None


def test_code_that_merely_runs_is_unchecked_and_deletions_rank_last():
    code = "prices = {'tea': 2}\nprint(prices['tee'])\n"
    session = bonsai.Session(code)
    deletion = session.root.edit("prices = {'tea': 2}\n")
    repair = session.root.edit("prices = {'tea': 2}\nname = 'tea'\nprint(prices[name])\n")
    assert [(node.verdict, "runs now" in node.reason) for node in session.ranked] == [
        ("UNCHECKED", True)
    ] * 2
    assert session.ranked == [repair, deletion]
    assert repair.result.output == "2\n"


TAX = "def tax(x):\n    return x // 10\n"


@pytest.mark.parametrize(
    "script",
    [
        "def main():\n    assert tax(15) == 2\nif __name__ == '__main__':\n    main()\n",
        "result = tax(15)\nexpected = 2\nassert result == expected\n",
        "CASES = [(15, 2)]\nfor x, want in CASES:\n    assert tax(x) == want\n",
        "import sys\ndef main():\n    if tax(15) != 2:\n        return 1\n    return 0\nsys.exit(main())\n",
    ],
)
def test_the_search_changes_the_code_and_never_what_checks_it(script):
    nodes = bonsai.Session(TAX + script, ["python", "main.py"]).fix(n=8)
    assert nodes
    assert all(node.code.endswith(script) for node in nodes)


def test_a_script_or_an_expected_output_behind_another_command_is_protected(tmp_path):
    files = {"calc.py": BUGGY, "go.py": "from calc import add\nassert add(5, 3) == 8\n"}
    files |= {"show.py": "import calc\nprint(calc.add(5, 3))\n", "want.txt": "8\n"}
    project = write(tmp_path / "p", files | {"Makefile": b"test:\n\tpython go.py\n"})
    root = bonsai.Session(project, ["make", "test"]).root
    assert root.edit(files["go.py"].replace("8", "2"), "go.py").verdict == "FAIL"
    root = bonsai.Session(project, ["sh", "-c", "python show.py | diff - want.txt"]).root
    assert root.edit("2\n", "want.txt").verdict == "FAIL"
    assert root.edit(FIXED, "calc.py").verdict == "PASS"


def test_assertions_under_a_main_guard_run():
    check = "assert add(2, 2) == 4\nif __name__ == '__main__':\n    assert add(5, 3) == 8"
    assert bonsai.Session(BUGGY, check).root.edit(WRONG).verdict == "PARTIAL"


def test_code_that_only_looks_like_a_test_can_be_fixed(tmp_path):
    script = "import sys\nif __name__ == '__main__':\n    print(1 / 0)\n    sys.exit(0)\n"
    root = bonsai.Session(
        write(tmp_path / "p", {"checkout.py": script}), ["python", "checkout.py"]
    ).root
    assert root.edit(script.replace("/ 0", "/ 2"), "checkout.py").verdict == "PASS"
    root = bonsai.Session("def test_statistic(): return 1", "assert test_statistic() == 2").root
    assert root.edit("def test_statistic(): return 2").verdict == "PASS"


def test_a_case_that_is_named_after_the_code_is_the_same_case(project):
    test = "import pytest, calc\n@pytest.mark.parametrize('x', calc.XS)\ndef test_ok(x): assert x <= 10"
    write(project, {"calc.py": "XS = [0, 11]", "tests/test_calc.py": test})
    root = bonsai.Session(project, PYTEST).root
    assert root.edit("XS = [0, 10]", "calc.py").verdict == "PASS"
    assert root.edit("XS = [0]", "calc.py").verdict == "FAIL"


def test_apply_leaves_out_test_edits_that_nobody_accepted(project):
    def run_all():
        session = bonsai.Session(project, PYTEST, name="work")
        node = session.root.edit(FIXED, "calc.py").edit("", "tests/test_calc.py")
        assert "test_calc" not in node.diff and "+    return a + b" in node.diff
        node.apply()
        return session

    run_all()
    assert (project / "calc.py").read_text() == FIXED
    assert (project / "tests/test_calc.py").read_text() == TESTS
    session = run_all()
    assert len(session.nodes) == 3
    session.undo()
    assert (project / "calc.py").read_text() == BUGGY


def test_a_waiver_gives_no_pass_on_one_run(tmp_path):
    (tmp_path / "count").mkdir()
    code = f"""
        import os
        def add(a, b):
            runs = len(os.listdir({str(tmp_path / "count")!r}))
            open(f"{tmp_path}/count/{{runs}}", "w").close()
            return a - b if runs else a + b
    """
    check = "assert add(5, 3) == 8\nassert 'sub' in dir()"
    session = bonsai.Session(BUGGY, check, write=tmp_path / "count")
    lucky, true = session.root.edit(textwrap.dedent(code)), session.root.edit(FIXED)
    assert (lucky.verdict, true.verdict) == ("PARTIAL", "PARTIAL")
    lucky.waive("assert 'sub' in dir()")
    assert (lucky.verdict, true.verdict) == ("FAIL", "PASS")
    assert true.result.runs == session.root.result.runs == 2
