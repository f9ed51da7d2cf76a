import pytest

import bonsai_nb as bonsai
from support.samples import BUGGY, CHECK, FIXED, PYTEST, WRONG, edits, write
from support.server import fence

SIGN = "def sign(x):\n    if x < 0:\n        return -1\n    return 1\n"


def test_branches_differ_on_purpose_and_see_the_real_failure(server):
    server.reset(fence(FIXED))
    nodes = bonsai.Session(BUGGY, CHECK).fix(n=4, hint="look at {a} and $b")
    assert (
        len({request["temperature"] for request in server.requests})
        == len(set(server.prompts))
        == 4
    )
    assert len({prompt.rpartition("\n")[0] for prompt in server.prompts}) == 1
    for part in (BUGGY, "left is 2, right is 8", "look at {a} and $b"):
        assert part in server.prompts[0]
    first, *rest = sorted(nodes, key=lambda node: node.id)
    assert [node.duplicate_of for node in (first, *rest)] == [None, first, first, first]
    assert all(node.result is first.result and node.verdict == "PASS" for node in rest)


def test_a_failed_branch_costs_no_sibling(server, capsys):
    server.reset(
        fence(FIXED),
        "No idea.",
        lambda request: request.answer(400, {"error": "no"}),
        fence("def add(:"),
    )
    nodes = bonsai.Session(BUGGY, CHECK).fix(n=4)
    assert sorted(node.verdict for node in nodes) == ["FAIL", "INVALID", "PASS"]
    printed = capsys.readouterr()
    assert "1 more gave no reply" in printed.err and not printed.out


def test_fixing_a_failed_node_feeds_its_failure_back(server):
    server.reset(fence(WRONG), edits(("snippet.py", "nowhere", "x")), fence(FIXED))
    (wrong,) = bonsai.Session(BUGGY, CHECK).fix(n=1)
    (invalid,) = wrong.fix(n=1)
    (right,) = invalid.fix(n=1)
    assert "left is 15" in server.prompts[1] and "+    return a * b" in server.prompts[1]
    assert "matches nothing" in server.prompts[2]
    assert (right.verdict, right.parent) == ("PASS", invalid)


def test_best_is_by_verdict_then_agreement_then_size():
    session = bonsai.Session(BUGGY, CHECK)
    session.root.edit(WRONG)
    longer = session.root.edit("def add(a, b):\n    total = b + a\n    return total\n")
    shorter = session.root.edit(FIXED)
    assert session.best == shorter
    session.root.edit("def add(a, b):\n    # the same\n    total = b+a\n    return total\n")
    assert session.best == longer
    longer.trim()
    assert session.best == shorter


def test_a_project_prompt_shows_the_suspect_code_and_no_secret(project, server):
    write(project, {"unrelated.py": "def greet(): return 'hi'\n", ".env": "TOKEN=very-secret-1"})
    server.reset(edits(("calc.py", "    return a - b", "    return a + b")))
    assert bonsai.Session(project, PYTEST).fix(n=1)[0].verdict == "PASS"
    assert server.prompts[0].startswith("calc.py\n")
    assert "very-secret" not in server.prompts[0]


def test_fix_comes_first(server):
    with pytest.raises(bonsai.InputError, match="Fix comes first"):
        bonsai.Session(BUGGY, CHECK).root.refactor()
    assert not server.requests
    with pytest.raises(bonsai.InputError, match="search can only fix"):
        bonsai.Session(FIXED, CHECK, model="search").root.tests()


@pytest.mark.parametrize("activity", ["refactor", "handle_exceptions"])
def test_a_change_of_behaviour_fails(server, activity):
    server.reset(fence("def add(a, b):\n    return sum((a, b))"), fence(WRONG))
    session = bonsai.Session(FIXED, CHECK)
    write(".", {"AGENTS.md": "\ufeffUse short names.\r\n"})
    session.load_instructions()
    nodes = getattr(session.root, activity)(n=2, hint="keep it small")
    assert sorted(node.verdict for node in nodes) == ["FAIL", "PASS"]
    assert all("Use short names." in p and "keep it small" in p for p in server.prompts)


def test_tests_get_their_own_file_run_the_real_code_and_bind_descendants(server):
    copy = "def sign(x):\n    return 1\n"
    server.reset(
        fence(f"from solution import sign\n{copy}\ndef test_below():\n    assert sign(-2) == -1")
    )
    (node,) = bonsai.Session(SIGN, "assert sign(3) == 1").root.tests(n=1)
    assert (node.verdict, node.code, node.coverage) == ("PASS", SIGN, {"sign": (2, 3)})
    assert node.files["test_bonsai_1.py"] == (
        "from snippet import sign\n\n\ndef test_below():\n    assert sign(-2) == -1\n"
    )
    server.reset(fence(copy))
    (child,) = node.refactor(n=1)
    assert child.verdict == "FAIL" and "test_below" in child.reason


@pytest.mark.parametrize(
    ("tests", "verdict"),
    [
        ("def test_a(): assert sign(1) == 1\ndef test_b(): assert sign(0) == 0", "PARTIAL"),
        ("def test_b(): assert sign(0) == 0", "FAIL"),
        ("def test_nothing(): assert True", "UNCHECKED"),
        (SIGN, "INVALID"),
    ],
)
def test_tests_that_prove_less(server, tests, verdict):
    server.reset(fence(tests))
    assert bonsai.Session(SIGN, "assert sign(3) == 1").root.tests(n=1)[0].verdict == verdict


def test_javascript_gets_fixes_and_tests(server):
    code = "function add(a, b) {\n  return a - b;\n}\nmodule.exports = { add };\n"
    check = ["node", "-e", "require('assert').equal(require('./calc.js').add(5, 3), 8)"]
    tests = "require('node:test')('adds', () => require('assert').equal(require('./calc.js').add(1, 1), 2));"
    server.reset(
        fence(code.replace("-", "+"), language="js"),
        fence(tests.replace("')('adds'", "').test('adds'"), language="js"),
    )
    (fixed,) = bonsai.Session(code, check).fix(n=1)
    (tested,) = fixed.tests(n=1)
    assert (fixed.verdict, tested.verdict) == ("PASS", "PASS")
    assert tested.coverage == {"add": (2, 2)}
    assert fixed.metrics["add"].parameters == 2


def test_with_no_check_the_models_tests_rank_but_never_verify(server):
    server.reset(fence("def test_sum(): assert add(5, 3) == 8"), fence(WRONG), fence(FIXED))
    for _ in range(2):
        session = bonsai.Session(BUGGY, name="work")
        session.fix(n=2, write_tests=True)
    assert len(server.requests) == 3
    assert [(node.code, node.verdict) for node in session.ranked] == [
        (FIXED, "UNCHECKED"),
        (WRONG, "UNCHECKED"),
    ]
    assert "1 of 1 test that openai:scripted wrote" in session.ranked[0].reason
    assert session.best is None
