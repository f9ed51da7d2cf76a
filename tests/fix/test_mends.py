"""The search that reads the error and the live objects."""

import ast
import re
import sys
import warnings
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.fix.search.syntax import parsing
from support.notebooks import code, kernel, save
from support.samples import write
from support.server import fence

TABLE = """import numpy as np
import pandas as pd
df = pd.DataFrame({"Region": ["n", "s", "n"], "unit_price": [1.5, 2.0, 4.0], "weight": ["1", "1,204", "7"]})
"""
# Each line fails, and after `#` is what it should become.
SLIPS = """a = df["region"]  # a = df["Region"]
b = df[df.unit_price > 1 and df.unit_price < 3]  # b = df[(df.unit_price > 1) & (df.unit_price < 3)]
c = df["Region"].upper()  # c = df["Region"].str.upper()
d = df.weight.astype(int)  # d = df.weight.str.replace(",", "").astype(int)
e = df.append(df)  # e = pd.concat([df, df])
f = df.drop("weight", 1)  # f = df.drop("weight", axis=1)
g = df.sort_values("weight", acending=False)  # g = df.sort_values("weight", ascending=False)
h = df.merge(df, how="Left")  # h = df.merge(df, how="left")
i = df.ix[0, "Region"]  # i = df.loc[0, "Region"]
j = np.NaN  # j = np.nan
k = np.zeros(2, 3)  # k = np.zeros((2, 3))
r = df[["Region" "weight"]]  # r = df[["Region", "weight"]]
m = df.shape()  # m = df.shape
n = pd.read_csv("Prices.csv")  # n = pd.read_csv("data/prices.csv")
o = df.corr()  # o = df.corr(numeric_only=True)
p = df[:, 0]  # p = df.iloc[:, 0]
q = pd.date_range("2020", periods=2, freq="M")  # q = pd.date_range("2020", periods=2, freq="ME")
"""


def test_a_notebook_of_slips_ends_as_one_diff(tmp_path):
    wrong, right = zip(*(line.split("  # ") for line in SLIPS.splitlines()), strict=True)
    write(tmp_path / "work", {"data/prices.csv": "a\n1\n"})
    path = save(tmp_path / "work" / "old.ipynb", code(TABLE), *map(code, wrong))
    (mended,) = bonsai.Session(path).fix()
    assert list(mended.cells.values()) == list(right)
    assert mended.verdict == "UNCHECKED"
    assert mended.values["e"].shape == (6, 3) and mended.values["m"].text == "(3, 3)"


# Failing code beside `TABLE`, and the end of its first mend. With None, there should be no mend.
KINDS = {
    "pd.Series(['1', '?']).astype(float)": '.replace("?", np.nan).astype(float)',
    "import os\nos.makedirs('.')": "os.makedirs('.', exist_ok=True)",
    "open('a', 'w').write('t,v\\n0,1')\nnp.loadtxt('a', delimiter=',')": "skiprows=1)",
    "open('a', 'w').write('Title\\nOf 2024\\na,b\\n1,2\\n')\npd.read_csv('a')": "skiprows=2)",
    "for w, n in zip(np.array([['a']], 'O'), 'x'): w.upper()": ".flat, 'x'): w.upper()",
    "import hashlib\nhashlib.md5('a'.encode)": "'a'.encode())",
    "from math import sqrt\nsqrt = sqrt(4)\nsqrt(9)": "from math import sqrt\nsqrt(9)",
    "['A', 'B'].lower()": "[item.lower() for item in ['A', 'B']]",
    "df[['Region', 'weight']].str.len()": ".apply(lambda column: column.str.len())",
    "import re\nre.sub('n', '', df.Region)": "df.Region.apply(lambda value: re.sub('n', '', value))",
    "import re\nre.search('a', 'a').upper()": ".group().upper()",
    "df.Region == ['n', 's']": "df.Region.isin(['n', 's'])",
    "df.Region.join(',')": "','.join(df.Region)",
    "for row in df:\n    row['Region']": "for _, row in df.iterrows():\n    row['Region']",
    "xs = ['a']\nfor x in xs:\n    len(xs[x])": "len(x)",
    "3 * 2.0 ^ 2 + 2.0 ^ 3": "3 * 2.0 ** 2 + 2.0 ** 3",
    "~df.Region == 'n'": "~(df.Region == 'n')",
    "df.count('weight')": "df['weight'].count()",
    "df.query('Region = s')": """df.query("Region == 's'")""",
    "df.set_index('Region', 'weight')": "df.set_index(['Region', 'weight'])",
    "df.columns[0] = 'a'": "df = df.rename(columns={df.columns[0]: 'a'})",
    "df.iloc[1.0]": "df.iloc[int(1.0)]",
    "df.to_csv('t.csv')\npd.read_csv('t.csv', header=True)": "header=0)",
    "df.to_csv('out/t.csv')": """os.makedirs("out", exist_ok=True)\ndf.to_csv('out/t.csv')""",
    "with open('t', 'w') as f:\n    f.write(1)": "f.write(str(1))",
    "np.hstack([np.eye(2), np.ones(2)])": "np.ones(2)[:, None]])",
    "dict(['a', 'b'], [1, 2])": "dict(zip(['a', 'b'], [1, 2]))",
    "sorted(['a'], key=len())": "sorted(['a'], key=len)",
    "sorted([{'a': 1}], key='a')": "\nsorted([{'a': 1}], key=lambda item: item['a'])",
    "class A:\n    def __init__(self, v):\n        v = v\nA(1).v": "self.v = v\nA(1).v",
    "class A:\n    def _init_(self, v): ...\nA(1)": "def __init__(self, v): ...\nA(1)",
    "def f(xs, n): ...\nf([1, 2])": None,
    "{'a': 1} + {'a': 2}": None,
    "[1, 2] + 3": None,
    "np.ones((2, 3)) * np.ones((3, 2))": None,
    "df.to_csv('../nowhere/t.csv')": None,
}


@pytest.mark.parametrize(("source", "ending"), KINDS.items())
def test_the_first_mend_of_each_kind(tmp_path, monkeypatch, source, ending):
    monkeypatch.syspath_prepend(Path(bonsai.__file__).parent / "run" / "probe")
    monkeypatch.chdir(tmp_path)
    from bonsai_probe import mends

    text, path = f"{TABLE}{source}\n", str(tmp_path / "cell.py")
    write(tmp_path, {"cell.py": text})
    with pytest.raises((AttributeError, OSError, TypeError, ValueError)) as caught:
        exec(compile(text, path, "exec"), {"__name__": "__main__"})
    found = mends.diagnose(caught.value, {path: "cell.py"}.get, ".", ["cell.py"], ["cell.py"])
    offered = [mend for mend in found["mends"] if mend["weight"] >= 0.5]
    assert bool(offered) == bool(ending)
    for edit in sorted(offered[0]["edits"], reverse=True) if offered else ():
        text = text[: edit.start] + edit.text + text[edit.end :]
    assert text.endswith(f"{ending or source}\n")


OLD = """import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.pipeline import make_pipeline
df = pd.DataFrame({"k": ["x", "x"], "t": ["p", "q"], "a": [1, 3], "b": [2.0, 6.0]})
num = df[["a", "b"]]
ts = pd.Series([1.0, 3.0], pd.date_range("2020", periods=2))
"""
# Old code, and what held of its result when it was written.
IDIOMS = {
    "r = ts.resample('2D', loffset='1D', how=u'sum')": "r.to_dict() == {ts.index[1]: 4}",
    "r = pd.Series.from_csv('ts.csv', parse_dates=False)": "r.to_dict() == {'2020-01-01': 5}",
    "g = num.groupby({'a': 1, 'b': 1}, axis=1)\nr = g.sum()": "r[1].tolist() == [3, 9]",
    "g = df.groupby([1, 1, 2, 2], axis=1)\nr = dict(list(g))": "r[2].equals(num)",
    "m = ts.resample('2D')\nr = m.tolist()": "r == [2]",
    "r = df.groupby('k').agg(['mean', 'std'])": "r['b', 'mean'].tolist() == [4]",
    "r = df.groupby('k').agg(lambda c: c.max() - c.min())": "r.b.tolist() == [4]",
    "r = df.pivot_table(index='k')": "r.to_numpy().tolist() == [[2, 4]]",
    "r = num.copy()\nr.set_value(0, 'a', 7)": "r.a.tolist() == [7, 3]",
    "r = df.t.astype('category')\nr.cat.categories = ['P', 'Q']": "r.tolist() == ['P', 'Q']",
    "d = pd.get_dummies(df.t)\nr = d.p - d.q": "r.tolist() == [1, -1]",
    "from pandas import *\nr = rolling_max(ts, 2)": "r.iloc[1] == 3",
    "r = df.a.plot(kind='hist', bins=1, normed=True)": "r.patches[0].get_height() == 0.5",
    "o = {'loss': 'lad'}\nr = GradientBoostingRegressor(**o).fit(num, df.a)": (
        "r.loss == 'absolute_error'"
    ),
    "f = RandomForestClassifier(2, max_features='auto')\nr = make_pipeline(f)\nr.fit(num, df.t)": (
        "f.max_features == 'sqrt'"
    ),
    "from sklearn.metrics import plot_confusion_matrix\np = plot_confusion_matrix(r, num, df.t)": (
        "p.confusion_matrix.sum() == 2"
    ),
    "r = df.k.value_counts().reset_index()['index']": "r.tolist() == ['x']",
    "r = df.groupby('k').apply(lambda rows: rows.k.iloc[0])": "r.tolist() == ['x']",
    "r = df.a.loc[[1, 5]]": "r.fillna(0).tolist() == [3, 0]",
    "r = df.pivot_table('a', rows='k')": "r.a.tolist() == [2]",
    "r = num.copy()\nr.columns.values[0] = 'z'": "list(r) == ['z', 'b']",
    "m = np.array(map(int, '12'))\nr = m[1] + m[:0.6 * 2]": "r.tolist() == [3]",
    "from scipy.stats import itemfreq, zprob, threshold\nr = itemfreq([4, 4])": (
        "r.tolist() == [[4, 2]]"
    ),
    "max = 3\nr = max(max, 4)": "r == 4",
    "r = RandomForestClassifier(2.0, bootstrap=0, min_density=None)\nr.fit(num, df.t)": (
        "r.bootstrap is False"
    ),
    "from sklearn.model_selection import *\nr = KFold(4, n_folds=2)": "len(r) == 2",
}


@pytest.mark.slow
def test_old_idioms_give_what_they_once_gave(tmp_path):
    write(tmp_path / "work", {"ts.csv": "2020-01-01,5\n"})
    cells = [code(f"{old}\nassert {held}") for old, held in IDIOMS.items()]
    s = bonsai.Session(save(tmp_path / "work" / "old.ipynb", code(OLD), *cells))
    s.fix()
    assert not s.ranked[0].result.failing, s.ranked[0].reason
    assert len(s.ranked[0].cells) == len(IDIOMS) and s.ranked[0].verdict != "FAIL"


def test_every_row_of_the_table_parses(monkeypatch):
    monkeypatch.syspath_prepend(Path(bonsai.__file__).parent / "run" / "probe")
    from bonsai_probe.mends import removed

    rows = [row for row in removed.rows() if not row.calls and ".*" not in row.old]
    assert len(rows) > 400
    for row in rows:
        ast.parse(row.old)
        ast.parse(row.new)


@pytest.mark.slow
def test_every_successor_in_the_table_exists(monkeypatch):
    monkeypatch.syspath_prepend(Path(bonsai.__file__).parent / "run" / "probe")
    from bonsai_probe.mends import removed, scene

    libraries = r"(?<![\w.])(?:numpy|pandas|scipy|sklearn|matplotlib)(?:\.\w+)+"
    names = {name for row in removed.rows() for name in re.findall(libraries, row.new)}
    assert len(names) > 150
    with warnings.catch_warnings(action="ignore"):
        assert not [name for name in names if scene.resolve(name.split(".")) is scene.UNKNOWN]


def test_an_error_of_several_lines_is_named_by_its_first():
    s = bonsai.Session('raise ValueError("It is gone.\\nSee\\nhttps://example.org/why")')
    assert "raises ValueError: It is gone." in s.root.reason


def test_a_notebook_is_mended_up_to_a_cell_that_confinement_stops(tmp_path):
    outside = tmp_path / "elsewhere" / "log.txt"
    outside.parent.mkdir()
    cells = [code("for i in xrange(2):\n    print i"), code(f"open({str(outside)!r}, 'w')")]
    (mended,) = bonsai.Session(save(tmp_path / "work" / "old.ipynb", *cells)).fix()
    assert mended.verdict == "PARTIAL"
    assert mended.cells == {1: "for i in range(2):\n    print(i)"}


def test_each_step_is_a_node_and_the_last_ranks_first():
    s = bonsai.Session('ages = {"ann": 3}\nfor i in xrange(2):\n    print ages["Ann"], i\n')
    (last,) = s.fix()
    assert last.code == 'ages = {"ann": 3}\nfor i in range(2):\n    print(ages["ann"], i)\n'
    steps = [node.provenance.strategy for node in (last.parent.parent, last.parent, last)]
    assert steps == ["Python 2", "removed API", "wrong key"]
    assert s.ranked[0] == last


def test_a_word_may_become_the_literal_that_it_spells():
    (mended,) = bonsai.Session(
        "sizes = {'big': [1, 2]}\nfound = sorted(sizes[big], reverse=true)"
    ).fix()
    assert mended.code.endswith('found = sorted(sizes["big"], reverse=True)\n')


def test_a_call_may_become_a_look_up():
    source = "class Grid(dict):\n    def __call__(self): ...\ngrid = Grid({(1, 2): 3})\ngrid.loc = grid\n"
    (mended,) = bonsai.Session(source + "found = grid.loc(1, 2)").fix()
    assert mended.code.endswith("found = grid.loc[1, 2]\n")


def test_a_mend_that_gets_further_is_kept_and_the_rest_explained(capsys):
    s = bonsai.Session('import math\nrates = {"apple": 1}\nprint(math.sqr(4), rates["banana"])\n')
    (partial,) = s.fix()
    assert "math.sqrt(4)" in partial.code and partial.verdict == "FAIL"
    assert "has no key 'banana'" in capsys.readouterr().err


def test_a_crash_and_a_wrong_value_are_mended_in_turn():
    s = bonsai.Session("def last(items):\n    return itmes[0]\n", "assert last([1, 2, 5]) == 5")
    s.fix()
    assert s.best.verdict == "PASS" and "items[-1]" in s.best.code


@pytest.mark.parametrize(
    "source",
    [
        "import math\nblank = math.nothing\n",
        "scores = [3, 4]\ntenth = scores[9]\nassert scores\n",
        "def mean(xs):\n    return sum(xs) / len(xs)\nmean([])\n",
        "x_train = [1]\nsize = len(y_train)\n",
        "totals = {'sales_2019': 1}\nnow = totals['sales_2020']\n",
    ],
)
def test_nothing_is_offered_that_only_stops_the_error(source):
    s = bonsai.Session(source)
    assert s.fix() == [] and len(s.nodes) == 1


@pytest.mark.parametrize("runner", [["pytest", "-q"], ["unittest"], ["stats"]])
def test_a_project_is_mended_under_any_command(tmp_path, runner):
    stats = "from collections import Mapping\ndef top(d):\n    return max(d.itervalues())\n"
    test = (
        "import unittest\nclass T(unittest.TestCase):\n    def test_top(self):\n"
        "        from cleaning import top\n        assert top({1: 2}) == 2\n"
    )
    files = {
        "cleaning.py": stats,
        "test_it.py": test,
        "stats.py": "import test_it\ntest_it.T().test_top()\n",
    }
    if runner[0] == "pytest":
        files["test_it.py"] = "import cleaning\n" + test  # so that it fails to be collected
    write(tmp_path / "project", files)
    s = bonsai.Session(tmp_path / "project", [sys.executable, "-m", *runner])
    s.fix()
    assert s.best.verdict == "PASS"
    assert s.best.files["cleaning.py"] == stats.replace("itervalues", "values").replace(
        "collections", "collections.abc"
    )


@pytest.mark.parametrize("python", sorted(Path.home().glob(".pyenv/versions/3.8.*/bin/python")))
def test_the_oldest_python(tmp_path, python):
    script = (
        'rows = {"total": [3, 1]}\nprint(sorted(rows["Total"], reversed=True)[len(rows) / 1])\n'
    )
    write(tmp_path / "project", {"run.py": script})
    s = bonsai.Session(tmp_path / "project", [str(python), "-c", "import run"])
    s.fix()
    assert 'sorted(rows["total"], reverse=True)[len(rows) // 1]' in s.best.files["run.py"]


@pytest.mark.slow
def test_in_a_kernel(server, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    with kernel() as run:
        run("%load_ext bonsai_nb")
        run(TABLE)
        run("clean = df.copy().dropna(inplace=True)")
        run("size = clean.shape")
        run("s = %bonsai fix --model search")
        assert run("print(s.ranked[0].cells)") == "{3: 'clean = df.copy().dropna()'}\n"
        assert run("print(s.ranked[0].values['size'].text)") == "(3, 3)\n"

        run("codes = df.Region.astype(float)")
        said = run("s = %bonsai fix --model search")
        assert "`df.Region` is not a number in 3 of 3 rows. The first is row 0: 'n'." in said
        assert "Choose a model with --model" in said
        prompt = run("print(s.root.prompt)")
        assert "columns {'Region': str, 'unit_price': float64, 'weight': str}" in prompt
        assert "pandas 3." in prompt and "site-packages" not in prompt and "1,204" not in prompt

        server.script = ["It is text."]
        run("%bonsai run --no-check --max-steps 1 why did that fail")
        assert "df.Region: pandas.Series, shape (3,), dtype str" in str(server.requests[-1])

        run('sales = pd.read_csv("nowhere.csv")')
        run("sale = 1")
        run("sales.head()")
        assert "`sales` is set in cell 12, which raised." in run("s = %bonsai fix --model search")


def test_a_function_of_an_earlier_cell_is_mended_there(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    definition = 'def total(rows):\n    return sum(map(lambda row: row["prize"], rows))'
    with kernel() as run:
        for cell in ("import bonsai_nb", definition, 'total([{"price": 1}])', "s = %bonsai fix"):
            run(cell)
        assert run("print(s.ranked[0].cells[2])") == definition.replace("prize", "price") + "\n"


def test_a_model_is_sent_what_the_node_shows(server):
    source = 'def total(rows, key):\n    note = "pri" + "vate"\n    return rows[key], note\ntotal({"a": 7 * 6}, "b")\n'
    server.script = [fence("pass")]
    s = bonsai.Session(source)
    shown = s.root.prompt
    (child,) = s.fix(1)
    assert child.provenance.prompt.startswith(shown)
    assert "rows: dict, length 1\nkey: 'b'\nnote: str, length 7" in shown
    assert "42" not in shown and "private" not in shown
    assert "{'a': 42}" in bonsai.Session(source, name="rows", rows=True).root.prompt


def test_the_values_of_a_script():
    values = bonsai.Session("import os\nrows = [1, 2]\nrows.append(3)\nsum(rows)").root.values
    assert {name: value.text for name, value in values.items()} == {"rows": "[1, 2, 3]", "_": "6"}


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ('print "a, b", x,  # print y\nprint', 'print("a, b", x, end=" ")  # print y\nprint()'),
        ("if x: print >>f, '%d' % (\n 1); print 2", "if x: print('%d' % (\n 1), file=f); print(2)"),
        ("print (a), b\nprint (a)\nprint a", "print((a), b)\nprint (a)\nprint(a)"),
        ("try: a <> 10L\nexcept E, e: raise E, 'x'", "try: a != 10\nexcept E as e: raise E('x')"),
        ("f(key=lambda (k, v): v.k, a=1)", "f(key=lambda k_v: k_v[1].k, a=1)"),
        ("if a = 1\n    b = 2", "if a == 1:\n    b = 2"),
        ("x = f(a[1)\ny = 2", "x = f(a[1])\ny = 2"),
        ("x = f(g(1)\ny = 2", "x = f(g(1))\ny = 2"),
        ("x = [1,\n  2,\n  3\ny = 2", "x = [1,\n  2,\n  3]\ny = 2"),
        ("x = f(1))", "x = f(1)"),
        ("x = f(a b)", "x = f(a, b)"),
        ('x = f("a)', 'x = f("a")'),
        ("x = “a” + '“'", "x = \"a\" + '“'"),
        ("x = 1\n  y = 2", "x = 1\ny = 2"),
        ("if a:\nb = 1", "if a:\n    b = 1"),
        ("improt os", "import os"),
        ("if a && b:\n    c++\nelse if d:\n    e", "if a and b:\n    c += 1\nelif d:\n    e"),
        ("f(size=10, 5)", "f(size=(10, 5))"),
        ("if a:\n    b\nelse c > 1:\n    d", "if a:\n    b\nelif c > 1:\n    d"),
        ("b = a > 1 and < 3", "b = a > 1 and a < 3"),
        ("y = 2x + 1", "y = 2 * x + 1"),
        ("x = 'it's here'", 'x = "it\'s here"'),
        ("x = a\n    .b()\n    .c()", "x = a \\\n    .b() \\\n    .c()"),
        ("if a:\nb = 1\nc = 2", None),
        ("x = = 1 +", None),
    ],
)
def test_syntax(wrong, right):
    parsed = parsing(wrong + "\n")
    assert (parsed and parsed.text) == (right and right + "\n")
