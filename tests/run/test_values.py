"""Summaries and digests of values, and what is said of an exception."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import TypeAdapter

import bonsai_nb
from bonsai_nb.core.values import Raised, Value

PROBE = Path(bonsai_nb.__file__).parent / "run" / "probe"
OLD = sorted(Path.home().glob(".pyenv/versions/3.[89].*/bin/python"))
PYTHONS = [sys.executable, *OLD, *Path.home().glob(".pyenv/versions/3.1[03].*/bin/python")]


def run(folder, code, python=sys.executable, seed="0"):
    script = folder / "script.py"
    script.write_text("import json\nfrom bonsai_probe import raised, values\n" + code)
    env = os.environ | {"PYTHONPATH": str(PROBE), "PYTHONHASHSEED": seed}
    done = subprocess.run([python, script], env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


PLAIN = """
import collections, dataclasses, datetime, enum, sys, threading
@dataclasses.dataclass
class Point:
    x: int
    y: object
class Hostile(list):
    __slots__ = ("held",)
    def __repr__(self):
        while True: pass
    __iter__ = __len__ = __eq__ = __getattribute__ = __repr__
Colour = enum.Enum("Colour", "red green")
def loop():
    items = [1]; items.append(items); return items
def wide():
    items = [0]
    for _ in range(60): items = [items, items]
    return items
groups = [
    [1, 1.0], ["1"], [[1]], [(1,)], [{"a", "b", "c"}, frozenset("cba")], [["a,b"]], [["a", "b"]],
    [{"a": 1, "b": 2}, collections.OrderedDict(b=2, a=1)], [float("nan"), -float("nan")],
    [Point(1, [2]), Point(1, [2])], [Point(1, [3])], [loop(), loop()], [wide(), wide()],
    [Hostile([7]), [7]], [Colour.red], [Colour.green], [datetime.date(2020, 1, 2)], [10**5000],
    [Point(0, threading.Lock()), Point(0, threading.Lock())],
]
numbers = (n for n in range(3))
unread = values.summarize([numbers])
assert list(numbers) == [0, 1, 2] and unread["digest"] == ""
assert not {"numpy", "pandas", "polars"} & set(sys.modules)
print(json.dumps([[values.summarize(value) for value in group] for group in groups]))
"""


def assert_grouped(groups):
    digests = [{summary["digest"] for summary in group} for group in groups]
    assert [len(found) for found in digests] == [1] * len(groups)
    assert len(set.union(*digests) - {""}) == len(groups)


def test_plain_values_have_one_digest_in_every_process_and_python(tmp_path):
    runs = [run(tmp_path, PLAIN, python, str(seed)) for seed, python in enumerate(PYTHONS * 2)]
    assert_grouped(runs[0])
    assert all(other == runs[0] for other in runs)
    assert runs[0][9][0]["text"] == "Point(x=1, y=[2])"
    assert max(len(summary["text"]) for group in runs[0] for summary in group) <= 200


def test_arrays_and_tables(tmp_path):
    code = """
import numpy as np, pandas as pd, polars as pl
table = pd.DataFrame({"a": [1.0, None], "b": ["x", "y"]})
long = np.arange(3_000_000); other = long.copy(); other[1_500_000] = 0
days = pd.Series(pd.to_datetime(["2020-01-02", None]))
square = np.arange(4).reshape(2, 2)
groups = [
    [table, table.astype({"b": object}), table.astype({"b": "category"})],
    [pl.DataFrame({"a": [1, None], "b": ["x", "y"]}) for _ in "ab"],
    [pl.DataFrame({"a": [1, 0], "b": ["x", "y"]})],
    [table.rename(columns={"b": "c"})], [table.set_axis([5, 6])], [table.set_index(["a", "b"])],
    [square, np.asfortranarray(square), square.astype("f4")], [square.T], [square.ravel()],
    [long], [other], [np.array([2**60])], [np.array([2**60 + 1])], [np.int64(3), 3],
    [days, days.astype("datetime64[ns]")], [days.dt.tz_localize("UTC")], [pd.Timestamp(0)],
    [np.random.default_rng(0), np.random.default_rng(0)], [np.random.default_rng(1)],
]
print(json.dumps([[values.summarize(value) for value in group] for group in groups]))
"""
    groups = run(tmp_path, code)
    assert_grouped(groups)
    table, polars = (TypeAdapter(Value).validate_python(group[0]) for group in groups[:2])
    assert (table.type, table.shape, table.nulls) == ("pandas.DataFrame", (2, 2), 1)
    assert polars.schema == (
        "polars.DataFrame, shape (2, 2), columns {'a': Int64, 'b': String}, 1 missing"
    )


@pytest.mark.parametrize("python", PYTHONS, ids=lambda path: Path(path).parts[-3])
def test_the_failing_expression_and_its_operands(tmp_path, python):
    code = """
calls = []
def noisy():
    calls.append(1)
    return 1
def total(prices, key, token="hunter2"):
    return (prices["a"] + len(token)
            + prices[key.lower()] + prices["c"])
found = []
for attempt in (lambda: total({"a": 1}, "B"), lambda: len(calls) / 1 + noisy() / (len("a") - 1)):
    try:
        attempt()
    except Exception as error:
        found.append(raised.describe(error, lambda name: "script.py" if name == __file__ else None))
assert calls == [1]
print(json.dumps(found))
"""
    lookup, division = TypeAdapter(list[Raised]).validate_python(run(tmp_path, code, python))
    assert (lookup.type, lookup.expression) == ("KeyError", "prices[key.lower()]")
    assert lookup.frames[-1].function == "total"
    assert {k: v.text for k, v in lookup.operands.items()} == {
        "prices": "{'a': 1}",
        "key.lower()": "'b'",
    }
    assert lookup.locals["token"].text == "'hunter2'"
    assert "hunter2" not in repr(lookup.without_data())
    assert division.expression == 'noisy() / (len("a") - 1)'
    assert list(division.operands) == ['len("a") - 1']
