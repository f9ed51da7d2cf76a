import pytest

import bonsai_nb as bonsai
from bonsai_nb.analysis.similarity import agreement
from bonsai_nb.core.check import Result
from support.samples import BUGGY, CHECK, FIXED, WRONG


@pytest.fixture
def session():
    session = bonsai.Session(BUGGY, f"{CHECK}assert '<b>$' != add")
    for code in (
        FIXED,
        WRONG,
        "def add(x, y):\n    if not y:\n        return x\n    return sum([x, y])\n",
    ):
        session.root.edit(code)
    return session


def test_text_keeps_operators_and_order(session):
    assert session.similarity(2, 2) == 1
    assert session.similarity(2, 4) < session.similarity(session.root, session[2]) < 1
    assert session.similarity(1, session.root.edit(BUGGY.replace("a - b", "b - a"))) < 1


def test_behaviour_tells_a_fix_from_its_bug(session):
    assert session.similarity(2, 4, by="behaviour") == 1
    assert session.similarity(1, 2, by="behaviour") == pytest.approx(2 / 3, abs=1e-5)
    assert session.similarity(1, 3, by="behaviour") == pytest.approx(5 / 6, abs=1e-5)
    with pytest.raises(bonsai.InputError, match="by must be"):
        session.similarity(1, 2, by="looks")


def test_tests_that_neither_node_ran_are_no_agreement():
    tests = {"a": "passed", "b": "passed", "c": "passed", "d": "skipped", "e": "missing"}
    assert agreement(Result(tests), Result(tests | {"c": "failed"})) == pytest.approx(2 / 3)


@pytest.mark.slow
def test_heatmaps_are_plain_clustered_figures(session):
    figure = session.heatmap(by="behaviour")
    assert type(figure).__name__ == "Figure"
    assert figure.data[0].x in (
        ("#2", "#4", "#3"),
        ("#4", "#2", "#3"),
        ("#3", "#2", "#4"),
        ("#3", "#4", "#2"),
    )
    assert session.heatmap().data[0].z[0][0] == 1
    tests = session.heatmap(by="tests").data[0]
    assert list(tests.text[0]) == ["✕", "✓", "✕", "✓"]
    assert "<b>" not in tests.y[2]


def test_metrics_are_the_real_counts(session):
    assert session[2].metrics["add"] == (2, 1, 11, 2)
    assert session[4].metrics["add"].complexity == 2
