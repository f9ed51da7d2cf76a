"""Branches that all PASS are told apart by what they do on other inputs."""

import difflib
import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.behaviour import Call
from bonsai_nb.core.job import Job
from bonsai_nb.judge.standing import Field
from bonsai_nb.run.calls import run_calls
from bonsai_nb.session import questions
from bonsai_nb.session.handles import branch_of, state_of
from support.samples import require, write

MEDIAN = """\
def median(values):
    ordered = sorted(values)
    middle = len(ordered) // 2
    if len(ordered) % 2 == 1:
        return ordered[middle]
    return (ordered[middle] + ordered[middle + 1]) / 2
"""
CHECK = "assert median([3, 1, 2]) == 2\nassert median([1, 9]) == 5\n"
RIGHT = ("middle + 1", "middle - 1")
ENDS = ("ordered[middle] + ordered[middle + 1]", "ordered[0] + ordered[-1]")


def patch(path, old, new):
    lines = (text.splitlines(keepends=True) for text in (old, new))
    return "".join(difflib.unified_diff(*lines, f"a/{path}", f"b/{path}"))


def grown(code, check, *edits, **options):
    """A session with a branch for each replacement, all compared in one go."""
    session = bonsai.Session(code, check, **options)
    session.patch(*(patch("snippet.py", code, code.replace(*edit)) for edit in edits))
    return session


def verdicts(session):
    return [node.verdict for node in session.nodes]


def test_an_answer_joins_the_check_survives_run_all_and_is_undone():
    def notebook():
        session = grown(MEDIAN, CHECK, ENDS, RIGHT, name="median")
        question = session.distinguish()[0]
        question.answer(repr(eval(question.call, {"median": statistics.median})))
        return session, question

    session, question = notebook()
    assert question.outcomes[2] != question.outcomes[3]
    assert f"#2 gives {question.outcomes[2]}" in repr(question)
    assert len(eval(question.call, {"median": list})) == 4  # the smallest that differs
    assert verdicts(session) == ["FAIL", "FAIL", "PASS"]
    assert f"you answered {question.outcomes[3]}" in session[2].reason
    assert session[2].result.failing == [f"assert {question.call} == {question.outcomes[3]}"]

    events = len(state_of(session).tree.events)
    again, same = notebook()
    assert (same.call, again.best.id) == (question.call, 3)
    assert len(state_of(again).tree.events) == events

    exported = again.export("median.json")
    tests = again.save_answers()
    assert tests.verdict == "PASS"
    assert f"assert {question.call} ==" in tests.files["test_bonsai_answers.py"]
    again.undo()
    assert verdicts(again)[:3] == ["FAIL", "PASS", "PASS"]
    assert verdicts(bonsai.load(exported)) == ["FAIL", "FAIL", "PASS"]


def test_a_bad_answer_changes_nothing():
    session = grown(MEDIAN, CHECK, ENDS, RIGHT)
    question = session.distinguish()[0]
    for bad, message in [("two words", "no Python value"), ("two", "NameError"), (3, "node or")]:
        with pytest.raises(bonsai.InputError, match=message):
            question.answer(bad)
    assert verdicts(session) == ["FAIL", "PASS", "PASS"]
    assert session.similarity(2, 3, by="behaviour") < 1
    assert session.heatmap(by="inputs").layout.meta["columns"] == [1, 2, 3]
    question.answer(ValueError)
    assert verdicts(session) == ["FAIL", "FAIL", "FAIL"]


def test_fix_goes_on_when_no_branch_is_left():
    code = "def cost(count):\n    return count * 2\n"
    session = bonsai.Session(code, "assert cost(2) == 6")
    (first,) = session.fix(n=1)
    question = session.distinguish()[0]
    rules = [lambda count: count * 3, lambda count: count * 2 + 2]
    values = [repr(eval(question.call, {"cost": rule})) for rule in rules]
    other = next(value for value in values if value != question.outcomes[first.id])
    question.answer(other)
    assert first.verdict == "FAIL"
    names = {}
    exec(session.best.code, names)
    assert repr(eval(question.call, names)) == other


ACCOUNT = """\
class Account:
    def __init__(self, balance):
        self.balance = balance
        self._log = []

    def deposit(self, amount):
        self.balance += amount

    def withdraw(self, amount):
        self.balance += amount  # here
"""
KINDS = {  # the code, its check, a wrong edit and a right one
    "method": (
        ACCOUNT,
        "a = Account(10)\na.deposit(5)\na.withdraw(15)\nassert a.balance == 0",
        ("+= amount  # here", "= 0"),
        ("+= amount  # here", "-= amount"),
    ),
    "changed argument": (
        "def top(xs):\n    return xs[0]\n",
        "assert top([1, 2, 3]) == 3",
        ("return xs[0]", "xs.sort()\n    return xs[-1]"),
        ("xs[0]", "max(xs)"),
    ),
    "special case": (
        "def double(n):\n    return n + 2\n",
        "assert double(3) == 6",
        ("n + 2", "6 if n == 3 else n + 2"),
        ("n + 2", "n * 2"),
    ),
    "endless generator": (
        "def evens(n):\n    while True:\n        yield n\n        n += 1\n",
        "numbers = evens(2)\nassert [next(numbers), next(numbers)] == [2, 4]",
        ("n += 1", "n *= 2"),
        ("n += 1", "n += 2"),
    ),
    "endless loop": (
        "def pairs(n):\n    k = 0\n    while n > 2:\n        n -= 2\n        k += 1\n    return k\n",
        "assert pairs(4) == 2",
        ("n > 2", "n != 0"),
        ("n > 2", "n > 1"),
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_question_is_an_expression_that_picks_the_right_branch(kind):
    code, check, wrong, right = KINDS[kind]
    session = grown(code, check, wrong, right)
    if kind in ("changed argument", "endless loop"):
        assert session.best.id == 3
        assert "best because node 2" in session.best.reason
    assert kind != "special case" or session.best.id == 3
    question = session.distinguish()[0]
    names = {}
    exec(code.replace(*right), names)
    assert repr(eval(question.call, names)) == question.outcomes[3] != question.outcomes[2]
    question.answer(session[3])
    assert verdicts(session) == ["FAIL", "FAIL", "PASS"]


def test_a_docstring_and_an_unused_variable_rank_branches_unasked():
    code = 'def scale(n, by):\n    """\n    >>> scale(3, 5)\n    15\n    """\n    return n - by\n'
    session = grown(code, "assert scale(2, 2) == 4", ("n - by", "n + by"), ("n - by", "n * by"))
    assert session.best.id == 3 and "`scale(3, 5)` does not hold" in session[2].reason

    code = "def area(w, h):\n    return w - h\n"
    session = grown(code, "assert area(3, 3) == 9", ("w - h", "w * w"), ("w - h", "w * h"))
    assert "node 2 leaves `h` unused" in session.best.reason


def test_an_error_that_the_check_asks_for_is_no_new_crash():
    code = "def size(items):\n    return items and len(items)\n"
    check = "try:\n    size(None)\nexcept TypeError:\n    pass\nelse:\n    assert False"
    session = grown(code, check, ("items and ", ""))
    assert not questions.in_doubt(state_of(session), branch_of(session.best))


def test_chance_and_unmeant_inputs_are_no_difference():
    code = (
        "import random, time\n"
        "def draw(n):\n    return random.random() + time.time(), n + 1\n"
        "def find(sorted_items, x):\n    return len([i for i in sorted_items if i <= x])\n"
    )
    check = "assert draw(1)[1] == 1\nassert find([1, 3, 5], 3) == 1"
    one = code.replace("n + 1", "n").replace("<=", "<")
    other = one.replace("random.random()", "random.gauss(0, 1)").replace(
        "len([i for i in sorted_items if i < x])",
        "__import__('bisect').bisect_left(sorted_items, x)",
    )
    session = grown(code, check, (code, one), (code, other))
    assert all(q.outcomes[2] == q.outcomes[3] for q in session.distinguish())
    assert session.similarity(2, 3, by="behaviour") == 1


def test_a_refactoring_is_compared_with_its_parent(server):
    session = grown(MEDIAN, CHECK, RIGHT)
    server.reset(f"```python\n{MEDIAN.replace(*ENDS)}```")
    (tidy,) = session.best.refactor(n=1)
    question = session.distinguish()[0]
    assert question.outcomes[2] != question.outcomes[tidy.id]
    assert f"`{question.call}` now gives {question.outcomes[tidy.id]}" in tidy.reason


def test_nothing_is_varied_where_it_could_do_harm(tmp_path):
    (tmp_path / "out").mkdir()
    code = "def save(path, n):\n    open(f'{path}/{n}', 'w').close()\n    return n + 1\n"
    check = f"assert save({str(tmp_path / 'out')!r}, 5) == 5"
    session = grown(
        code, check, (" + 1", ""), ("n + 1", "n * 5 // 5 % 7"), write=[tmp_path / "out"]
    )
    assert verdicts(session) == ["FAIL", "PASS", "PASS"]
    assert all(q.outcomes[2] == q.outcomes[3] for q in session.distinguish())
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["5"]


FRAME = """\
import pandas as pd
df = pd.DataFrame({"day": ["2024-01-05"] * 9 + ["oops"] + ["2024-02-01"] * 990, "who": "<b>Ann"})
df["day"] = pd.to_datetime(df["day"])
print(len(df))
"""


def test_values_side_by_side_and_lost_rows():
    cut = ('df["day"] = pd', 'df = df.iloc[:9].copy()\ndf["day"] = pd')
    coerce = ('["day"])\n', '["day"], errors="coerce")\n')
    mend = ('["day"])\n', '["day"].replace("oops", "2024-01-01"))\n')
    other = ('["day"])\n', '["day"].replace("oops", "2024-01-02"))\n')
    session = grown(FRAME, None, cut, coerce, mend, other, name="frame")
    assert session.ranked[-1].id == 2
    assert "`df` keeps 9 of 1,000 rows" in session[2].reason
    table = session.compare()
    assert "991 of 1,000 rows lost" in repr(table)
    assert "str(df['day'].to_list()[9])" in repr(table)
    assert "<td>&lt;b&gt;Ann</td>" in table._repr_html_()
    assert "Ann" not in repr(state_of(session).tree.comparisons)
    question = next(q for q in session.distinguish() if "isna" in q.call)
    question.answer("1")
    assert verdicts(session)[1:] == ["FAIL", "PASS", "FAIL", "FAIL"]


ROWS = """\
def _is_rule(row):
    return len(row) >= 1 and row[0] == "-" * 2


def table(rows, gap=1):
    return ["---" if _is_rule(row) else (" " * gap).join(map(str, row)) for row in rows]
"""
ROWS_TESTS = """\
import unittest
from grid.text import table


class TableTest(unittest.TestCase):
    def test_plain(self):
        self.assertEqual(table([[1, 2], [3, 4]]), ["1 2", "3 4"])

    def test_rule(self):
        self.assertEqual(table([[1, 2], ["-"]]), ["1 2", "---"])
"""


def fix(project, *words):
    argv = [sys.executable, "-m", "bonsai_nb", "fix", *words, "--", "{python}", "-m", "pytest"]
    return subprocess.run(argv, cwd=project, capture_output=True, text=True)


@pytest.mark.slow
def test_apply_waits_for_the_answer_about_a_new_crash(tmp_path):
    files = {"src/grid/__init__.py": "", "src/grid/text.py": ROWS, "pyproject.toml": ""}
    project = write(tmp_path / "grid", files | {"tests/test_text.py": ROWS_TESTS})
    crashing = ROWS.replace(">= 1", "<= 1").replace(" * 2", "")
    for name, text in [("crash", crashing), ("good", ROWS.replace(" * 2", ""))]:
        (tmp_path / name).write_text(patch("src/grid/text.py", ROWS, text))

    held = fix(project, "--patch", tmp_path / "crash", "--apply", "--json")
    facts = json.loads(held.stdout)
    assert (held.returncode, facts["applied"]) == (1, False)
    assert (project / "src/grid/text.py").read_text() == ROWS
    question = facts["questions"][0]
    assert "[]" in question["call"] and question["outcomes"]["2"] == "raises IndexError"
    assert f"`{question['call']}` now raises IndexError" in facts["nodes"][1]["reason"]

    answer = f"{question['call']} == {question['outcomes']['1']}"
    patches = ["--patch", tmp_path / "crash", "--patch", tmp_path / "good"]
    done = fix(project, *patches, "--apply", "--answer", answer, "--save-answers")
    assert done.returncode == 0, done.stdout + done.stderr
    assert (project / "src/grid/text.py").read_text() == ROWS.replace(" * 2", "")
    saved = (project / "tests/test_bonsai_answers.py").read_text()
    assert "from grid.text import table" in saved and "self.assertEqual(table(" in saved


def test_calls_can_be_run_on_any_files():
    session = bonsai.Session(MEDIAN, CHECK)
    calls = [Call("snippet.py", source) for source in ("median([1])", "median([1, 2])", "mean()")]
    (found,) = run_calls(state_of(session).judge.runner, [session.root.snapshot], calls, Job())
    assert [(b.kind, b.text) for b in found] == [
        ("gives", "1"),
        ("raises", "IndexError"),
        ("unfit", "NameError"),
    ]


def test_javascript_is_compared_on_the_checks_own_calls(tmp_path):
    require(shutil.which("node"), "node")
    code = (
        "export const half = (n) => n * 2;\nexport function both(n) {\n  return [half(n), n];\n}\n"
    )
    test = (
        "import test from 'node:test';\nimport assert from 'node:assert';\n"
        "import { both } from './half.mjs';\ntest('less', () => assert.ok(both(5)[0] < 5));\n"
    )
    project = write(tmp_path / "js", {"half.mjs": code, "half.test.mjs": test})
    session = bonsai.Session(Path(project), ["node", "--test"])
    session.patch(*(patch("half.mjs", code, code.replace("* 2", new)) for new in ("- 2", "/ 2")))
    (question,) = session.distinguish()
    assert (question.call, question.outcomes) == (
        "both(5)",
        {1: "[10,5]", 2: "[3,5]", 3: "[2.5,5]"},
    )
    question.answer("[2.5, 5]")
    assert verdicts(session) == ["FAIL", "FAIL", "PASS"]


def test_pairs_stay_pairs():
    code = "def width(spans):\n    return sum(span[1] + span[0] for span in spans)\n"
    edits = [
        ("span[1] + span[0]", "span[1] - span[0]"),
        ("span[1] + span[0] for span", "b - a for a, b"),
    ]
    session = grown(code, "assert width([(1, 3), (4, 9)]) == 7", *edits)
    assert verdicts(session)[1:] == ["PASS", "PASS"] and not session.distinguish()


def test_a_fix_that_switches_a_guard_off_is_behind_one_that_turns_it_round():
    code = "def span(start, stop):\n    if stop > start:\n        raise ValueError\n    return stop - start\n"
    check = "assert span(3, 3) == 0\nassert span(1, 5) == 4"
    edits = [("stop > start", new) for new in ("stop > stop", "start > start", "stop < start")]
    session = grown(code, check, *edits)
    assert "stop < start" in session.best.code
    assert "switches off an error" in session.best.reason


def test_the_searchs_edits_of_one_line_have_one_vote():
    code = "def is_int(text):\n    try:\n        int(text)\n    except ValueError:\n        return True\n    return True\n"
    check = "assert is_int('12')\ntry:\n    assert not is_int('x')\nexcept ValueError:\n    pass"
    session = bonsai.Session(code, check)
    assert len(session.fix()) > 2
    field = Field(state_of(session).visible, state_of(session).judge)
    assert {field.standing(branch).allies for branch in field.places} == {1}
