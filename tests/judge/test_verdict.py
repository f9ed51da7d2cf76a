import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonsai_nb.core.check import Result
from bonsai_nb.judge.verdict import judge_change, judge_fix

OUTCOMES = {"+": "passed", "-": "failed", "s": "skipped", "?": "missing", "~": "flaky"}


def result(marks, **more):
    return Result({f"t{i}": OUTCOMES[m] for i, m in enumerate(marks) if m != " "}, **more)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("-+", "++", "PASS"),
        ("-+s", "++s", "PASS"),
        ("-~", "+-", "PASS"),
        ("--", "+-", "PARTIAL"),
        ("-+", "+-", "PARTIAL"),
        ("-+", "+s", "PARTIAL"),
        ("-+", "+ ", "PARTIAL"),
        ("-?", "+-", "PARTIAL"),
        ("-?", "+ ", "PARTIAL"),
        ("-+", "-+", "FAIL"),
        ("-+", "s+", "FAIL"),
        ("-+", " +", "FAIL"),
        ("-+", "~+", "FAIL"),
        ("++", "+-", "FAIL"),
        ("++", "++", "UNCHECKED"),
        ("~+", "++", "UNCHECKED"),
    ],
)
def test_fix_verdicts(before, after, expected):
    assert judge_fix(result(before), result(after)).name == expected


def test_broken_tests_are_named_and_can_be_waived():
    assert "`t1`" in judge_fix(result("-+"), result("+-")).reason
    assert judge_fix(result("-+"), result("+-"), {"t1"}).name == "PASS"


def test_a_run_that_did_not_finish_fails_whatever_passed():
    assert judge_fix(result("-"), result("+", ending="timed out")).name == "FAIL"


@given(*[st.text("+-s? ", min_size=4, max_size=4)] * 2)
def test_pass_means_every_failure_fixed_and_nothing_lost(before, after):
    if judge_fix(result(before), result(after)).name == "PASS":
        assert "-" in before
        assert all(now == "+" for was, now in zip(before, after, strict=True) if was in "+-")
        assert "-" not in after


@pytest.mark.parametrize(
    ("root", "parent", "after", "expected"),
    [
        ("-+", "++", "++", "PASS"),
        ("++", "++", "+++", "PASS"),
        ("-+", "++", "+++-", "PARTIAL"),
        ("-+", "++", "+-", "FAIL"),
        ("-+", "-+", "-+", "FAIL"),
        ("-+", "+-", "+-", "PARTIAL"),
    ],
)
def test_other_activities_keep_behaviour_and_inherit_a_wrong_fix(root, parent, after, expected):
    assert judge_change(result(root), result(parent), result(after)).name == expected
