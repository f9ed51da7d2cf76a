import pandas as pd
import pytest

from bonsai_nb.analysis.outputs import difference, has_values, steady_difference
from bonsai_nb.core.ipynb import Output


def value(text):
    return [Output("value", text)]


def printed(text):
    return [Output("stdout", text)]


def table(frame, rows=None):
    return [Output("value", frame.to_string(max_rows=rows), frame.to_html(max_rows=rows))]


LONG = pd.DataFrame({"b": range(100), "a": [1 / 3] * 100})
SAME = [
    (value("3"), value("np.int64(3)")),
    (value("(10L, 2L)"), value("(10, 2)")),
    (value("0.95999999999999996"), value("0.96")),
    (value("array([ 0.33333333,  1.        ])"), value("array([0.3333333333, 1.])")),
    (value("{u'a': 1, u'b': 2}"), value("{'b': 2, 'a': 1}")),
    (value("Int64Index([1, 2], dtype='int64')"), value("Index([1, 2], dtype='int32')")),
    (
        value("x    2\ny    1\nName: k, dtype: int64"),
        value("k\nx    2\ny    1\nName: count, dtype: int64"),
    ),
    (value("SVC(C=2, gamma='auto',\n  tol=0.001)"), value("SVC(C=2)")),
    (value("<matplotlib.axes.AxesSubplot at 0x7f3a2c1b9d50>"), value("<Axes: xlabel='day'>")),
    (value("pandas.core.frame.DataFrame"), value("pandas.DataFrame")),
    (printed("('mean', 0.333333333333)\n"), printed("mean 0.3333333333333333\n")),
    (printed("5\nCPU times: user 2 ms\nWall time: 3 ms\n"), printed("5\n")),
    (printed("n\n{'a': 1, 'b': 2}\n"), printed("n\n{'b': 2, 'a': 1}\n")),
    ([Output("stderr", "FutureWarning"), Output("picture", "<Figure>")], []),
    (value("array([1, 2, 3, 4])"), value("Index([1, ..., 4], name='day', length=4)")),
    (value("day\n1    5\nName: n, Length: 1"), value("day\n1    5\nName: n, dtype: int64")),
    (table(LONG, 60), table(LONG, 10)),
    (table(LONG[["a", "b"]]), table(LONG, 10)),
]
CHANGED = [
    (value("0.91"), value("np.float64(0.83)"), ("0.91", "0.83")),
    (value("0.9"), value("0.91"), ("0.9", "0.91")),
    (value("2"), value("2.5"), ("2", "2.5")),
    (value("1e-05"), value("2e-05"), ("1e-05", "2e-05")),
    (value("12345678901234"), value("12345678901235"), ("12345678901234", "12345678901235")),
    (value("3"), value("'3'"), ("3", "'3'")),
    (value("[1, 2]"), value("[2, 1]"), ("1", "2")),
    (value("[1, 2]"), value("<map object at 0x7f3a2c1b9d50>"), ("1", "")),
    (value("Point(x=1)"), value("Point(x=2)"), ("1", "2")),
    (value("0    a\n1    b\ndtype: object"), value("0    c\n1    b\ndtype: str"), ("a", "c")),
    (printed("loss -1.5\n"), printed("loss 1.5\n"), ("-1.5", "1.5")),
    (printed("offset=3 length=4\n"), printed("offset=3.5 length=3.5\n"), ("3", "3.5")),
    (value("Span(start=1, length=4)"), value("Span(start=1, length=5)"), ("4", "5")),
    (printed("a\nb\n"), printed("a\n"), ("b", "")),
    (printed("Name: Ann\n"), printed("Name: Bob\n"), ("Ann", "Bob")),
    (printed("fitting...\nscore 1\n"), printed("fitting...\nscore 2\n"), ("1", "2")),
    (printed("fitting...\nscore 1\n"), printed("fitting...\n"), ("score", "")),
    (table(LONG, 60), table(LONG.replace(98, 7), 10), ("98", "7")),
    (table(LONG, 60), table(LONG.rename(columns={"a": "c"}), 10), ("a", "c")),
]


@pytest.mark.parametrize(("saved", "now"), SAME)
def test_how_a_value_prints_is_no_difference(saved, now):
    assert difference(saved, now) is None


@pytest.mark.parametrize(("saved", "now", "values"), CHANGED)
def test_a_changed_value_is_named(saved, now, values):
    assert difference(saved, now) == values


def test_a_timing_does_not_hide_the_result_beside_it():
    saved, first, second = (printed(f"score {s} in {t} s") for s, t in [(9, 1), (8, 2), (8, 3)])
    assert steady_difference(saved, first, second) == ("9", "8")
    assert steady_difference(printed("score 8 in 1 s"), first, second) is None


def test_some_outputs_bear_nothing_out():
    assert has_values(value("3")) and has_values(printed("ok"))
    assert not has_values([*value("[<Line2D at 0x7f3a2c1b9d50>]"), *value("SVC(C=2)")])
