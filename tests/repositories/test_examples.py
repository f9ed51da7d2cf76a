"""A report's own example, in the forms that reporters write, as its reproduction."""

import difflib
import re
import subprocess
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.analysis import sayings
from bonsai_nb.analysis.failures import frames_in
from bonsai_nb.core import limits
from bonsai_nb.core.check import Check
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import File, Snapshot
from bonsai_nb.fix import brought, reproducing
from bonsai_nb.fix.examples import making
from bonsai_nb.fix.examples.library import Library
from bonsai_nb.run import git
from bonsai_nb.session.handles import state_of
from support.github import commit
from support.samples import edits, write

BUGGY = """
import sys, warnings
LIMIT = 10
class TooBig(Exception): pass
def add(a, b): return a - b
def title(path): return open(path).readlines()[0]
def check(n): return n
def old(): warnings.warn("gone soon", DeprecationWarning)
def first(items): return items[0]
def head(items): return items[:1][0]
def depth(n):
    if int(n) < 0: raise ValueError("below zero")
    return int(n)
class Pair:
    def __init__(self, *both): self.both = list(both)
    def __repr__(self): return repr(self.both)
def pair(n): return Pair(n, add(n, 3))
def halve(n):
    while n != 0: n -= 2
def finish(n): sys.exit(0) if n == 0 else finish(n - 2)
def put(box, key): box[key] = box[key][:0]
def main(): print(add(*map(int, sys.argv[1:])))
def share(n): raise ValueError("A share must be from 0 to 100")
def total(path):
    text = open(path).read()
    with open(path, "a") as out: print("total", add(*map(int, text.split())), file=out)
    print("Done")
"""
MENDS = {
    "a - b": "a + b",
    "readlines()[0]": "readline()",
    "LIMIT = 10": "LIMIT = 16",
    "(n): return n": "(n):\n    if n > LIMIT: raise TooBig\n    return n",
    'warnings.warn("gone soon", DeprecationWarning)': "pass",
    "n != 0": "n > 0",
    "if n == 0": "if n <= 0",
    " return items[0]": "\n    if not items: raise ValueError('It is empty')\n    return items[0]",
    "items[:1][0]": "items[:1]",
    "int(n) < 0": "n < 0",
    "0 to 100": "0 to 1.",
    "box[key][:0]": "box.get(key, [])",
}
FIXED = BUGGY
for wrong, right in MENDS.items():
    FIXED = FIXED.replace(wrong, right)
MEND = list(
    difflib.unified_diff(BUGGY.splitlines(True), BUGGY.replace("a - b", "a + b").splitlines(True))
)
PROJECT = {
    "calc.py": BUGGY,
    "pyproject.toml": "[project]\nname = 'calc'\nversion = '1'\nscripts.sum-up = 'calc:main'\n",
    "tests/test_calc.py": "import calc, unittest\nclass T(unittest.TestCase):\n"
    "    def test_zero(self): self.assertEqual(calc.add(0, 0), 0)\n",
}
UNITTEST = ["python", "-m", "unittest", "discover", "-s", "tests"]
SUM = "```python\nprint(add(5, 3))\n```\n"

TOTAL = (
    "`n.txt`:\n```\n50000 30000\n```\n```sh\npython -c 'import calc; calc.total(\"n.txt\")'\n```\n"
)

# Each with a line that its test must have.
REPORTS = {
    "Sums should grow\n```\n>>> add(5, 3)\n2\n```": "assertNotEqual(add(5, 3), 2)",
    f"This stopped working:\n{SUM}It should be 8.": "3), 8)",
    "```\n>>> check(5)\n5\n>>> add(_, 3)\n2\n```\nThe last should be 8.": "(_ := check(5))",
    "```\nIn [4]: check(5)\nOut[4]: 5\nIn [5]: check(1)\nOut[5]: 1\nIn [6]: add(Out[4], 3)\n"
    "Out[6]: 2\n```\nThe last should be 8.": "add(_4, 3)",
    "```\nfrom calc import add\nadd = add(5, 3)\nprint(add)  # expected 8\n```": "global add",
    "```\nmax = max(add(5, 3), 0)\nprint(max)  # expected 8\n```": "global max",
    "`import calc\nprint(calc.add(5, 3))`\n\nIt should be 8.": "3), 8)",
    "On 1.9 (wrong):\n```\n>>> add(5, 3)\n2\n```\nOn 2.0 (correct):\n```\n>>> add(5, 3)\n8\n```": "3), 8)",
    "```\nfrom fractions import Fraction\nprint(add(Fraction(5), 3))\n```\n"
    "It prints `2`. Expected:\n```\nFraction(8, 1)\n```": "'8')",
    "```\nfrom fractions import Fraction\nadd(Fraction(5), 3)  # Fraction(2, 1)\n```\n"
    "I expect it to also work for\n```\nFraction(7, 1)\n```": "NotEqual",
    f"It should be:\n```\ndef add(a, b): return a + b\n```\n{SUM}It prints `2`, expected `8`.": "3), 8)",
    f"{SUM}It prints `2`. It should be the same as\n```\nsum([5, 3])\n```": "NotEqual",
    "```\nhead([])\n```\n```\n"
    ">       return items[:1][0]\nE       IndexError: list index\n```": "head([])",
    "```\nprint(head([1]))\n```\n"
    "```\nCell In[2], line 1\n----> 1 print(head([]))\n\nIndexError: list index\n```": "head([])",
    "```\nc:/a.ipynb Cell 3 line 1\n----> <a href='vscode-notebook-cell:/a.ipynb#W2?line=0'>1</a> head([])\n\n"
    "IndexError: list index\n```": "head([])",
    "```\n>>> first([[1]])\n[1]\n>>> []\n[]\n>>> head(_)\nIndexError: list index\n```": "(_ := ([]))",
    "```\nIn [1]: add(len('Out[1]'), 2)  # should be 8\n```": "'Out[1]'",
    "```\nprint(add(1, 0))  # fine\n# Expected: 8\nprint(add(5, 3))  # 2, should be 8\n```": "  print(add(1, 0))",
    "```\nprint(add(1, 1))  # 0, correct would be 2\nprint(add(5, 3))  # 2, should be 8\n```": "3), 8)",
    "```\nadd(5, 3)  # too low\n# output: 2\n```": "assertNotEqual(add(5, 3), 2)",
    "```\nadd(5, 3)\n# result: 2 # it subtracts\n```": "assertNotEqual(add(5, 3), 2)",
    "```\nfrom fractions import Fraction\nadd(Fraction(5), 3)\n```\nIt gives:\n```\nFraction(2, 1)\n```": "Fraction(2, 1)",
    "`add(5, 3)` gives `2`, and should give `8`. See:\n```\nif a:\n    return add(a, b)\n```": "3), 8)",
    "```\nCell In[7], line 3\n      1     0)\n      2 rows = []\n----> 3 calc.head(\n      4     rows)\n"
    "      5 print(rows)\n\nIndexError: list index out of range\n```": "rows = []",
    '```\nTraceback (most recent call last):\n  File "mine.py", line 9, in <module>\n    calc.head([])\n'
    "IndexError: list index out of range\n```": "calc.head([])",
    "```\nhead([])\n```\nIndexError: list index\n\nIt should have an `else: raise TooBig`.": "  head([])",
    "```\nprint(head([]))\n```\nIndexError: list index\n\nThere, `items` should be `[7]`.": "head([])",
    f"{SUM}`stdout` should be `8`.": "8",
    "```python\nimport calc, functools\napp = functools.singledispatch(print)\n@app.register(list)\n"
    "def test(rows): return calc.head(rows)\napp([])\n```\nIndexError: list index": "app([])",
    f"{SUM}### Expected\n```\n8\n```\n### Actual\n```\n2\n```": "assertEqual(add(5, 3), 8)",
    "    >>> calc.add(1, 0)\n    1\n    >>> calc.add(5,\n    ...  3)\n    2\n\nI expected 8.": "In(8, ",
    "```\n>>> add(5, 3)\n2\n>>> add(1, 0)\n1\n```\nI expected 8.": "In(8, ",
    "```\nprint(add(5, 3))\nprint(add(1, 0))\n```\nThe first should be 8.": "In(8, ",
    "`add(1, 0)` returns `1`, but `add(5, 3)` returns `2`.": "results, [1, 2]",
    "```\nassert calc.__version__ == '1'\ntotal = calc.add(5, 3)\n```\nIt should be 8.": "(total, 8)",
    "```\nprint(add(5, 3))\n>> 2 # expected 8\n```": "assertEqual(add(5, 3), 8)",
    "On 2.0:\n```\n>>> add(5, 3)\n2\n```\nOn 1.9:\n```\n>>> add(5, 3)\n8\n```": "3), 8)",
    f"{SUM}It should give 8. Text should raise an error.": "assertEqual(add(5, 3), 8)",
    "```\nold()\nprint(add(5, 3))\n```\nDeprecationWarning: gone soon\n\nExpected: 8": "3), 8)",
    "```\nprint(add(Fraction(5), 3))\n```\nIt should be 8.": "from fractions import Fraction",
    "```\nprint(f'n{add(5, 3)}x')\n```\n**Expected:** n8x\n**Got:** n2x": "'n8x')",
    "| Call | Expected | Actual |\n|---|---|---|\n| `add(5, 3)` | `8` | `2` |\n": "3), 8)",
    "A sum should be more than its parts\n```\n>>> add(5, 3) > 5\nFalse\n```\nIt should be `True`.": "True)",
    f"{SUM}Actual:\n```\n1.3.9\n2\n```\nExpected:\n```\n8\n```": "assertEqual(add(5, 3), 8)",
    "```\nhead([])\n```\n### Expected\nNo `IndexError` should be raised.": "  head([])",
    "```\nfirst([])\n```\nIndexError: list index\n\nIt should raise a clear error.": "else:",
    "```\n>>> depth(-1)\nValueError: below zero\n>>> depth(-0.5)\n0\n```\nIt should raise too.": "try:",
    "```\nadd('5', '3')\n```\nTypeError: unsupported operand type(s)": "  add('5', '3')",
    "```\nhead([])\n```\n### Expected\n`IndexError` should not be raised.": "  head([])",
    "```\nhead([])\n```\nIndexError. It should accept `[]`, or raise `ValueError`.": "  head([])",
    "```\n>>> pair(5)\n[5, 2]\n```\nIt should be `[5, 8]`.": "str(pair(5))",
    "```\nIn [1]: add(5, 3)\nOut[1]: 2\n```": "assertNotEqual(add(5, 3), 2)",
    "`add(5, 3)` returns `2` instead of `8`.": "from calc import add",
    "```py\nx = add(5, 3)\nx  # 2, should be 8\n```": "assertEqual(x, 8)",
    "```console\n$ pip install calc\n$ sum-up 5 3\n2\n```\nIt should print `8`.": "sys.exit(m.main())",
    "```\ncalc.check(99)\n```\nThis should raise `TooBig`.": "assertRaises(TooBig)",
    "```\nold()\n```\n`DeprecationWarning: gone soon`": "'gone soon', DeprecationWarning",
    "```\ndef go(): print(f'go={add(5, 3)}'); exit(0)\ngo()\n```\nIt prints `go=2`, not `go=8`.": "'go=8')",
    "x.py:\n```\nimport calc, os\nprint(eval(os.environ['S']))\n```\n"
    "```\n$ S='calc.add(5, 3)' python x.py\n2\n```\nThere should be a `8` line.": ".splitlines())",
    f"{SUM}This is not what I hoped for: it gives `2`.": "assertNotEqual(add(5, 3), 2)",
    "```\nfinish(5)\n```\nRecursionError: maximum recursion depth exceeded while calling it": "SystemExit",
    f"{SUM}1.4 prints `15`, and 1.5 prints `2`. It should print `8`.": "assertEqual(add(5, 3), 8)",
    f"`freeze` is wrong\n\n{SUM}It gives `2`.": "assertNotEqual(add(5, 3), 2)",
    "```sh\nexport A=5\nprintf 3 | python -c 'import calc, os; "
    'print(calc.add(int(os.environ["A"]), int(input())))\'\n```\nIt should print `8`.': "export A=5\\n",
    "```\nprint(add(8, 0))\nprint(add(5, 3))\n```\n```\n8\n2\n```\nBoth should be 8.": "(add(5, 3), 8)",
    "```\nprint(head([]) or {'a': [1]})\n```\nexpected: {'a': [1]}\nactual: IndexError": "[1]}",
    f"{SUM}| | output |\n|---|---|\n| actual | `2` |\n| expected | `8` |\n": "(add(5, 3), 8)",
    "```\nprint(add(8, 0))\nprint(add(5, 3))\nprint(add(1, 0))\n```\n```\n8\n2\n1\n```\n"
    "The second should be 8.": "assertNotEqual(",
    "```\nn = add(5, 3)\nprint(f'[sum]\\nn = {n}')\n```\nGot:\n```\n[sum]\nn = 2\n```\n"
    "Expected:\n```\n[sum]\nn = 8\n```": "n = 8",
    "```\nimport pytest\nwith pytest.raises(calc.TooBig):\n    calc.check(99)\n```\n"
    "It should raise `TooBig`.": "raises(calc.TooBig)",
    "```\n$ python -c 'import calc; calc.warnings.simplefilter(\"always\"); calc.old()'\n"
    "calc.py:8: DeprecationWarning: gone soon\n```": "assertNotIn('DeprecationWarning: gone soon'",
    "```\n>>> len(head([3, 7]) and 'abc')\n3\n>>> len(head([]))\nIndexError: list index out of range\n```\n"
    "That should be 0.": "(len(head([])), 0)",
    "This works in 1.4, and now raises this:\n```\nhead([])\n```\n"
    "```\nIndexError: list index out of range\n```": "  head([])",
    "```\ntry:\n    first([])\nexcept ValueError:\n    pass\n```\n"
    "IndexError: list index out of range. It should raise `ValueError`.": "except ValueError",
    "```\nprint(add(1, 0))  # 1\nprint(add(5, 3))  # 2 ???\n```": "results, [1, 2]",
    "```python\n# 5 3\n```\n```sh\nsum-up $(cut -c3- in.py)\n```\nIt should print `8`.": "# 5 3",
    "```\nprint(f'<pre>{add(5, 3)}</pre>')\n```\nExpected:\n```\n<pre>8</pre>\n```": "<pre>8</pre>",
    "```\nclass Row:\n    def _repr_html_(self): return calc.head([])\nRow()\n```\n"
    "IndexError: list index out of range": "Row()._repr_html_()",
    "```\nimport inspect\ndef f(): return calc.head([])\ninspect.getsource(f)\nf()\n```\n"
    "IndexError: list index out of range": "getsource",
    "It keeps a list instead of a row, throwing an error:\n```\nhead([])\n```\n"
    "IndexError: list index out of range": "MayExit():\n            head([])",
    "```\nhead([])\n```\nIndexError: list index out of range\n\n### Expected\n"
    "None of that. A hint, for example:\n```\nusage: head ROWS\n```": "MayExit():\n            head([])",
    "```\ndef show():\n    calc.head([])\n```\nIndexError: list index out of range": "  show()",
    "```\nhead([1])\n```\nis fine, whereas this\n```\nhead([])\n```\n`IndexError: list`": "head([])",
    "This should show what I mean:\n```\n>>> add(5, 3)\n2\n```": "assertNotEqual(",
    "It should add, like this:\n```\n>>> add(5, 3)\n8\n```": "assertEqual(add(5, 3), 8)",
    "What I expect:\n```\nadd(5, 3) -> 8\n```": "assertEqual(add(5, 3), 8)",
    f"{SUM}It doesn't raise `TypeError`, but gives `2`. I expected `8`.": "(add(5, 3), 8)",
    "```\nhead([])\n```\nIndexError\n\nThis is correct:\n```\n[][calc.LIMIT]\n```": "  head([])",
    "```\n$ sum-up $(cat .n* 2>&- || echo 5 3)\n2\n```\nIt should print `8`. I get by with `.numbers`:\n"
    "```\n8 0\n```": "sys.exit(m.main())",
    "```\ncalc.check(99)\n```\nIt doesn't raise `TooBig`.": "(TooBig)",
    "```\nn = add(5, 3)\n>>> 2\n```": "assertNotEqual(n, 2)",
    "```\nadd(5, 3)  => 2\n```\nIt should be 8.": "(add(5, 3), 8)",
    "```\nrows = head([])\ncalc.py, line 9, in head\nIndexError: list index out of range\n```": "rows =",
    "```\n>>> print(add(5, 3))\n# prints: 2\n```\nIt should be 8.": "(add(5, 3), 8)",
    "> import calc\n> \n> print(calc.add(5, 3))\n\nIt should be 8.": "(calc.add(5, 3), 8)",
    "To see it:\nn = add(5, 3)\nprint(n)\n\nI get:\n\n`2`\n\nI expected:\n\n> 8": "(n, 8)",
    "```\nprint(add(5.0, 3))\n```\nIt gave `2`.": "(add(5.0, 3), 2.0)",
    "```\n$ xargs sum-up <<< '' 2>&-; sum-up $(cat <<< '5 3')\n```\nThere should be a `8` line.": "<<<",
    "```\n$ cat .numbers\n5 3\n```\n```\n$ sum-up $(cat .n*)\n2\n```\nIt should print `8`.": "'.numbers'",
    "```\nn = add(5, 3)\nprint(f'Sums\\n[one]\\nn = {n}')\n```\nOdd.\n```\n[one]\nn = 2\n```\n"
    "Expected:\n```\n[one]\nn = 8\n```": "assertIn('\\n[one]\\nn = 8\\n'",
    "```\ntry:\n    head([])\nexcept LookupError:\n    calc.depth(-1)\n```\nIndexError": "depth(-1)",
    "print(add(5, 3))\nit should be 8.": "(add(5, 3), 8)",
    "```\nrows = calc.head([[]]) and 0 or []\nrows.append(5)  # one\n```\nThen:\n"
    "```\nprint(calc.add(rows[0], 3))  # expected 8\n```": "  rows.append(5)",
    "print(add(1, 0))\nprint(add(5, 3))  # this\nExpected output: `8`": "add(5, 3)",
    "```\nprint([add(5, 3)])\n```\nIt prints [2], yet it should give [] for none.": "NotEqual(",
    "```\nimport calc\nn = 5\nimport calc\nprint(calc.add(n, 3))\n```\nIt should be 8.": "(n, 3), 8)",
    "```\nprint(add(1, 0))  # 1\nprint(add(5, 3) < 5)  # True?\n```": "results, [1, True]",
    "```\nrows = []\nrows.append(5)\nassert calc.first(rows)\n```\nThen:\n"
    "```\nprint(calc.add(rows[0], 3))  # expected 8\n```": "rows.append(5)",
    f"{SUM}It gives `2`. If I swap them it is what you would expect: `-2`": "assertNotEqual(",
    "```\nprint([add(5, 3)])\n```\nit prints [2] and I think it should print [8]": "[8])",
    "```\nprint(8.0 if add(5, 3) > 5 else float('nan'))\n```\nIt is `nan`, and should be 8.": ", 8)",
    "```\nrows = [add(5, 3)]\nprint(len(rows))\n```\nNow `rows[0]` is `2`, and it should be `8`.": "(rows[0], 8)",
    "```\nprint(add(5, 3))\nprint(add(8, 0))\n```\n`add(5, 3)` should return `8`.": "Equal(add(5, 3), 8)",
    "```\nbox = {}\nput(box, 'a')\n```\nExpected\n```\nbox = {\n  \"a\": []\n}\n```\nKeyError: 'a'": "= box\n",
    "```\n>>> from calc import *\n>>> rows = list(range(depth(0)))\n```\nThis works:\n"
    "```\n>>> head(rows + [1])\n1\n```\nbut not this:\n```\n>>> head(rows)\nIndexError: list index\n```": "depth(0)",
    "In v1.5.1:\n```\n>>> add(5, 3)\n8\n>>> add(8, 0)\n8\n```\nIn v.1.6.2:\n"
    "```\n>>> add(5, 3)\n2\n>>> add(8, 0)\n8\n```": "Equal(add(5, 3), 8)",
    "```\n>> add(5, 3)\n2\n```": "assertNotEqual(add(5, 3), 2)",
    "```\n>>> add(1, 0)\n1\n>>> add(5, 3)  <--- this one\n2\n```": "results, [1, 2]",
    "I'm not sure what the right answer is here:\n```\n>>> add(5, 3)\n2\n```": "assertNotEqual(",
    f"{SUM}It gives `2`. We should add this to calc:\n```\ndef plus(a, b):\n    return a + b\n```": "NotEqual(",
    "A later loop hangs on it.\n```\n>>> add(5, 3)\n2\n```": "assertNotEqual(",
    "```\n>>> {add(5, 3), 1}\n{2, 1}\n```": "assertNotEqual(",
    "```\nrows = [add(8, 0), add(5, 3)]\n```\n`rows[0]` should be `8` and `rows[1]` should be `8`.": "(rows[1], 8)",
    "Actual:\n```\n>>> add(5, 3)\n2\n>>> add(1, 2)\n-1\n```\nExpected:\n"
    "```\n>>> add(5, 3)\n8\n>>> add(1, 2)\n3\n```": "Equal(add(1, 2), 3)",
    "```\nrows = [0] * add(5, 3)\nprint(len(rows))\n```\nThe length of `rows` should be `8`.": "(len(rows), 8)",
    "```\na, b = 5, 3\nprint(add(a, b))\n```\n### Expected\nWhen `a` is `5` and `b` is `3`, it prints `8`.": "b), 8)",
    "```\n>>> from calc import Pair, head\n>>> p = Pair(1)\n>>> p.both.pop()\n1\n```\nThen:\n"
    "```\n>>> head(p.both)\nIndexError: list index\n```": "p.both.pop()",
    "At the start:\n```\nimport calc\nsetattr(calc, 'N', 5)\n```\nLater:\n"
    "```\nprint(calc.add(calc.N, 3))\n```\nIt should be `8`.": "setattr(",
    "```\nadd(4, 2)\nprint(add(5, 3))\n```\nIt prints `2` instead of `8`.": "Equal(add(5, 3), 8)",
    "```\nprint({*head([]), 'a', 'b'})\n```\nIndexError: list index\n\nIt should be `{'b', 'a'}`.": "{'b', 'a'})",
    "```\ncheck(1)\ncheck(99)\n```\nThe last line should raise `TooBig`.": "check(1)\n        with",
    "```\ncheck(1)  # fine\ncheck(99)\n```\nIt should raise `TooBig`.": "check(1)\n        with",
    "Code:\nimport calc\n"
    + "n = 5\n" * 11
    + "ok = calc.add(n, 3) == 8\nassert ok\nIt fails.": "assert ok",
    f"{SUM}It gives `2`. I would like to raise a PR.": "assertNotEqual(",
    "```\nprint(head([]))\n```\nIndexError: list index\n\nIt should check that it is not None.": "print(head([]))",
    "```\nimport calc\nrows = []\ncalc.head(rows)\n```\nIndexError: list index\n\nA workaround:\n"
    "```\nrows.append(calc.LIMIT)\n```": "calc.head(rows)",
    "```sh\nsum-up 5 3\n```\nOutput:\n```\n2\n```\n### Version\n```sh\nsum-up 1.0.2-dev0\n```": "NotEqual(",
    "```\nimport sys\ndef show(n): sys.stdout.buffer.write(str(n).encode(sys.stdout.encoding))\n"
    "show(add(5, 3))\n```\nIt should print `8`.": "'8')",
    "```\n>>> low, high = 0, 1\n>>> low, high = head([]), 1\nIndexError: list index\n```": "head([])",
    "```\nimport calc\nn = 5\n(n + 3,)\n```\nThis gives, as expected:\n```\n(8,)\n```\nBut:\n"
    "```\n[calc.add(n, 3)]\n```\nThis gives:\n```\n[2]\n```": "3)]), [2])",
    f"{SUM}It does not work as expected:\n```\n2\n```": "assertNotEqual(",
    "```\n[add(5, 3)]\n```\nIt gives `[2]`.\n### Expected\nTheir sum is 4+4=8.": "assertNotEqual(",
    "```\nIn [1]: def go():\n ...:\treturn calc.head([])\nIn [2]: go()\nIndexError: list index\n```": "go()",
    "It crashes here\nclass Rows:\n\tfirst = head([])\nThe error is\nIndexError: list index": "class Rows",
    "`n.txt`:\n```\n5 3\n```\n```\ncat n.txt | sum-up $(cat)\n```\nIt should print `8`.": "cat n.txt |",
    f"{TOTAL}Expected:\n```\n50000 30000\ntotal 80000\n```": "run('cat n.txt')",
    f"{TOTAL}I get:\n```\n50000 30000\ntotal 20000\n```": "assertNotEqual(run('cat n.txt')",
    "```\nshare(5)\n```\nValueError: A share must be from 0 to 100\n### Expected\n"
    "```\nValueError: A share must be from 0 to 1.\n```": "(str(caught.exception), 'A share",
    "```\nprint(add(1, 0))  # 1, as expected\nprint(add(5, 3))  # should be 8\n```": "(add(1, 0), 1)",
    "```\nshare(5)\n```\nValueError: A share must be from 0 to 100\n\nThe message should name 1.": "def test_differs",
    "```\nput({}, 'a')\n```\nKeyError: 'a'\n\nIt would be better to get something like "
    "`ValueError: no 'a'`.": "def test_differs",
    f"{SUM}Output:\n```\n2```": "assertNotEqual(add(5, 3), 2)",
    "```\nimport calc\nn = 5\ncalc.add(n, 3)\n```\nReturns\n```\n2\n```\nExpected:\n```\n8\n```\n"
    "Inside, it does:\n```\ncalc.check(n)\n```": "(calc.add(n, 3), 8)",
    "```\nhead([])\n```\nIndexError: list index\n\nOne row is expected when strict=False.": "  head([])",
    "It hangs:\n```\nhalve(3)\n```": "with within(",
    "`a.txt`:\n```\n```\n```\ntitle('a.txt')\n```\nIndexError: list index out of range": "write_bytes",
}
UNUSABLE = {
    "```\n$ python -c 'import calc, absent'\n```\nIt fails.": "does not report",
    "```\ndef page(rows): return calc.head(rows)\nroutes = dict(rows=page)\n```\nThe page crashes.": "does not say",
    f"{SUM}Python 3.8 gives\n```\n2\n```\nBut Python 3.12 gives\n```\n8\n```": "does not say",
    "```\nimport calc, functools\napp = functools.singledispatch(print)\n@app.register(list)\n"
    "def show(rows): return calc.head(rows)\n```\nI get an IndexError on its page.": "nothing calls",
    "```\nprint(f'n{add(8, 0)}')\nprint(add(5, 3))\n```\nIt should be `'n8'`.": "a later one",
    "```\n>>> pair(5)\n```\nIts label gives:\n```\n'[5, 2] in all'\n```": "may not be right",
    "It does not add, not even here:\n```\n>>> pair(5)\n<5, 2>\n```": "may not be right",
    "```\n>>> depth(-1)\nValueError: below zero\n>>> depth(-0.5)  # this is not handled correctly\n0\n```": "does not stop",
    "```\nCell In[7], line 9\n----> 9 calc.head(rows)\n\nIndexError: list index out of range\n```": "may not be the code",
    "### What is wrong, and what you expected\nIt gives an error.\n```\ndepth(-1)\n```": "does not report",
    "```ini\n[sums]\nwide = 1\n```\n```\n$ sum-up 5 3\nKeyError: 'wide'\n```": "has no file name",
    "```\n$ python -c 'import calc' rows.txt\nKeyError: 'wide'\n```": "lacks rows.txt",
    "```\ndef test_it(): assert calc.add(1, 0) == 1\n```\nOr:\n"
    "```\ndef test_it(): assert calc.add(5, 3) == 8\n```": "in two ways",
    "```\nprint(' ', add(5, 3))\n```\nActual:\n```\n  2\n```\nExpected:\n```\n2\n```": "blanks at their ends",
    "```\nshare(5)\n```\nValueError: A share must be from 0 to {n}\n\nThe message should name it.": "may be that",
    "```sh\nsum-up -5 3\n```\nThat should be rejected.": "asks a command for an error",
    "`n.txt`:\n```\n5 3\n```\n```sh\nsum-up 500 30 < n.txt\n```\nExpected:\n```\n5 3 8\n```": "does not say",
    "```\nshare(5)\n```\nValueError: A share must be from 0 to 100\n### Expected\n"
    "```\nValueError: A share must be ...\n```": "both reports and asks for",
    "```\nprint(add(5, b=3))\n```\nIn there, `b` should be `4`.": "does not say",
    "```\n>>> head([[1, 2]])\n[2, 1]\n```\nThe order changes.": "may not be right",
    "```\ntitle('absent.txt')\n```\nIndexError: list index out of range": "does not report",
    f"{SUM}Actual:\n```\n7\n```\nExpected:\n```\n8\n```": "neither",
    "```\n>>> add(1, 0)\n1\n>>> add(5, 3)\n7\n```\nI expected 8.": "neither",
    f"{SUM}It gives `[7]` instead of `[8]`.": "neither",
    "```\nprint('The sum:', add(5, 3))\n```\nIt should be 8.": "does not say",
    "```\n>>> add(1, 0)\n1\n```\nThis works, but other numbers do not.": "does not say",
    "Before:\n```\n>>> add(5, 3)\n8\n```\nAfter:\n```\n>>> add(5, 3)\n2\n```": "does not say",
    "```\nprint(calc.LIMIT.a)\n```\nAttributeError: 'str' object has no attribute 'a'": "does not report",
    "```sh\nsum-up 5 3 > a.txt; no-such-tool a.txt\n```\nThere should be no output.": "does not say",
    f"{SUM}1.9.0 prints `8`, and 1.10.0 prints `2`.": "does not say",
    f"{SUM}The expected range is [5, 9]": "does not say",
    "```\nwith contextlib.suppress(TooBig):\n    check(99)\n```\nIt should raise `TooBig`.": "catches",
    f"{SUM}Expected:\n```\nThe sum of both numbers\n```": "does not say",
    f"{SUM}That looks odd.\n\n- [x] I have included any traceback": "does not say",
    f"{SUM}```\nKeyError: 'total'\n```\nIt should raise `TooBig`.": "neither",
    f"{SUM}```\nKeyError: 'total'\n```\nIt should be 8.": "neither",
    "```\n$ sum-up 5 3\nsum-up 1.2 on Linux\nThe total is 2\n```": "not what the issue got",
    "```\nprint(add(1, 0))  # 1\nprint(add(5, 3))  # far too low\n```": "does not say",
    "```python\nelse x\n```\n```sh\nsum-up $(cat in.py)\n```\nSyntaxError: invalid syntax": "not report",
    f"{SUM}1.4 gives\n```\n8\n```\n1.5 gives\n```\n2\n```": "does not say",
    "```\n>>> add(5, 3)\n2\n```\nIt should be:\n```\n>>> add(8, 0)\n8\n```": "for comparison",
    "```\nadd(5, 3)\n```\nOdd. Compare:\n```\n>>> add(1, 0)\n1\n```": "does not say",
    "```\nprint('KeyError:', add(5, 3))\n```\nI see `KeyError: 2`.": "does not stop",
    "```\nprint(pair(5))\n```\nThe result is not the same on Python 2 and 3.": "does not say",
    f"{SUM}I get `7`. Once I got `2`.": "first of the results",
    "This works:\n```\nhead([1])\n```\nIn my program I get `IndexError: list`.": "may not be the code that failed",
    "```sh\nsum-up $(cat a.json)\n```\n```\nValueError: invalid literal\n```\nMy editor has:\n"
    "```json\n5 x\n```": "does not report",
    "```\nprint(f'Sums\\n[one]\\nn = {add(5, 3)}')\n```\nI get:\n```\n[one]\nn = 2\n```": "only part",
    "It should add instead of doing that:\n```\n>>> add(5, 3)\n8\n```": "does not say",
    "The check `add(5, 3) == 8` fails.": "does not say",
    "I think that it should be more than either:\n```\n>>> add(5, 3)\n2\n```": "does not say",
    f"{SUM}There is no `ValueError`, it is only wrong.": "raises no ValueError",
    f"{SUM}It should work with my number:\n\n`5`": "does not say",
    "```\n>>> pair(5)\nPair(5, 2)\n```": "not what the issue got",
    "```\nassert add(1, 0)\nadd(5, 3)  # 2\n```": "assertions hold",
    "Here:\n```\n>>> add(1, 0)\n1\n```\nBut not here:\n```\nadd(5, 3)\n```": "for comparison",
    f"{SUM}That looks odd to me.": "does not say",
    "```\ndepth(-1)\ncheck(99)\n```\nIt should raise an error.": "stops early",
    "I get `ValueError: below zero`.\n```\nimport pytest\n"
    "with pytest.raises(ValueError, match='below'):\n    depth(-1)\n```": "the very ValueError",
    "```\nrows = [8]\nprint(rows)\nrows[0] = add(5, 3)\n```\n`rows` should be `[8]`.": "any of its values",
    "```\n>>> check('a') + 1\nTypeError: can only concatenate\n>>> check(99)\n99\n```\n"
    "That should raise an error as well.": "either of two steps",
    "```\n>>> add(1, 0)\n3\n>>> add(5, 3)\n2\n```": "a result before that differs",
    "```\nimport calc\ndef test_sum():\n    calc.add(5, 3)\n```\nIt is too low.": "assert nothing",
    "```\nprint(head([1]))\n```\nOr:\n```\nprint(head(rows))\n```\nIndexError: list index": "about another",
    "```\ntry:\n    check(99)\n    print('taken')\nexcept TooBig:\n    print('refused')\n```\n"
    "This should raise `TooBig`.": "catches the error",
}


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "calc", PROJECT)


@pytest.fixture
def make(project, monkeypatch):
    monkeypatch.setattr(limits, "HANG_SECONDS", 1)
    state = state_of(bonsai.repo(project).session("A bug", UNITTEST))
    files, place = state.tree.snapshot(state.root), state.judge.runner.prepare(Job())

    def make(report, code=BUGGY):
        changed = files.changed({"calc.py": File(code.encode())})
        check = Check(argv=tuple(UNITTEST))
        return making.as_test(making.try_report(f"A bug\n\n{report}", changed, place, Job(), check))

    return make


def failing(project, code, tests):
    """Runs the tests as their project would, with nothing of ours."""
    names = {f"tests/test_{number}.py": text for number, text in enumerate(tests)}
    write(project, {"calc.py": code, **names})
    argv = ["python", "-B", *UNITTEST[1:]]
    said = subprocess.run(argv, cwd=project, capture_output=True, text=True, check=False).stderr
    return [f"(test_{number}.Example." in said for number in range(len(tests))]


def test_each_form_fails_with_the_bug_and_passes_without(project, make):
    tests = []
    for report, line in REPORTS.items():
        made = make(report)
        assert made and not made.problem, report
        tests.append(made.changes["tests/test_bonsai_repro_issue.py"].data.decode())
        assert line in tests[-1]
    assert failing(project, BUGGY, tests) == [True] * len(tests)
    assert failing(project, FIXED, tests) == [False] * len(tests)


def test_an_example_says_that_a_crash_is_gone_only_if_it_gets_to_where_that_was(make):
    stack = '```\nTraceback:\n  File "/lib/calc.py", line 9, in head\nIndexError: list index\n```'
    assert make(f"```\nhead([])\n```\n{stack}", FIXED).should_pass
    assert "enters no function" in make(f"```\npair(1)\n```\n{stack}").problem


@pytest.mark.parametrize(
    "frame",
    [
        "File ~/lib/calc.py:9, in Table.head(self)\n      8 a\n----> 9 b",
        "File [c:/lib/calc.py:9](file:///C:/lib/calc.py:9), in head(items)\n----> 9 b",
        "~/lib/calc.py in head(items)\n      7 \n      8 a\n----> 9 b\n     10 c",
        "[c:\\lib\\calc.py](file:///C:/lib/calc.py) in head(items)\n      8 a\n\n-> 9 b",
    ],
)
def test_a_notebooks_traceback_is_read_like_pythons(frame):
    assert frames_in(frame, ["lib/calc.py", "other.py"]) == [("lib/calc.py", 9, "head")]


def test_a_tracebacks_line_does_not_stand_in_for_an_example_that_runs(make):
    example = "try:\n    calc.depth(-1)\nexcept ValueError:\n    pass"
    stack = 'File "mine.py", line 2, in <module>\n    calc.depth(-1)\nValueError: below zero'
    assert make(f"```\n{example}\n```\n```\n{stack}\n```").should_pass


@pytest.mark.parametrize(
    "block", ["from calc import TooBigError\nprint(1)", "@@ -1 +1 @@\n-pass\n+raise KeyError"]
)
def test_the_errors_that_code_names_are_not_reported(block):
    assert not sayings.reported_errors(f"It is too low\n```\n{block}\n```")


def test_an_error_in_an_older_pythons_words(project):
    write(project, {"calc.py": "def top(rows):\n    for row in rows: pass\n    return row\n"})
    error = "UnboundLocalError: local variable '{}' referenced before assignment"
    for name, verdict in ("row", "REPRODUCED"), ("other", "INCONCLUSIVE"):
        report = f"A bug\n```\ncalc.top([])\n```\n{error.format(name)}"
        assert bonsai.repo(project).session(report, ["python", "-V"]).reproduce().verdict == verdict


def test_numbers_are_compared_with_all_their_digits(make):
    report = "```\nprint(f'1.{10**19 + add(5, 3)}')  # 1.10000000000000000002\n```"
    assert make(report, FIXED).should_pass


def test_a_zero_is_not_the_negative_zero_of_the_report(make):
    report = "```\nprint(add(0.0, 0.0))  # -0\n```"
    assert make(report, FIXED).should_pass


def test_an_example_that_goes_wrong_in_another_way_gives_no_test(make):
    for report, why in UNUSABLE.items():
        assert why in make(report).problem
    assert make("```\n$ sum-up version --verbose\n1.2\n```") is None
    assert make("```python\ndef add(a, b): return a - b\n```\nIt subtracts.") is None
    broken = "import calc\ncalc.head([1])\nand later on\ncalc.head([])\nIndexError: list index"
    assert make(f"```\n{broken}\n```") is None
    assert make("```\n>>> head([1])\n1\n>>> head(<no rows>)\nIndexError: list index\n```") is None


def test_a_constant_is_reproduced_as_a_strangers_code(project, monkeypatch):
    monkeypatch.setenv("MY_COLOUR", "green")
    example = "import os\nassert 'MY_COLOUR' not in os.environ\nprint(calc.LIMIT)  # expected 16"
    node = bonsai.repo(project).session(f"Too low\n```python\n{example}\n```", UNITTEST).reproduce()
    assert node.verdict == "REPRODUCED" and "10 != 16" in node.reason


def test_a_guess_that_only_changes_the_result_is_no_pass(project, server):
    session = bonsai.repo(project).session("`add(5, 3)` returns 2.", UNITTEST)
    assert session.reproduce(model="search").verdict == "REPRODUCED"
    server.reset(edits(("calc.py", "a - b", "a * b")))
    (node,) = session.fix(n=1)
    assert node.verdict == "UNCHECKED" and "expected=" in node.reason
    session.patch("--- a/calc.py\n+++ b/calc.py\n" + "".join(MEND[2:]))
    again = session.reproduce(expected="8").children
    assert [child.verdict for child in again] == ["FAIL", "PASS"]


def test_any_error_is_not_one_by_mistake(project, make):
    (test,) = make("```\ncheck(99)\n```\nThis should raise an error.").changes.values()
    slips = ["raise Undefined", "n + 'x'", "raise ValueError('is ' + n)", "{}[n]", "a, b = [n]"]
    for body in [*slips, "raise IndexError", "raise TooBig", "int('x')", "assert n < 9"]:
        code = BUGGY.replace("(n): return n", f"(n): {body}")
        assert failing(project, code, [test.data.decode()]) == [body in slips], body


def test_a_name_may_end_in_any_letter():
    files = Snapshot({"calc.py": File("def moitié(n): return n\n".encode())})
    assert Library(files).missing_imports("moitié(4)", "python") == ["from calc import moitié"]


def test_a_name_is_imported_from_where_the_project_itself_takes_it():
    files = {"m/__init__.py": "", "m/a.py": "x = 0", "m/letters.py": "x, y = 1, 2"}
    files["m/use.py"] = '"""\n>>> from m.letters import y, x\n"""'
    library = Library(snapshot(files))
    assert library.missing_imports("print(x)", "python") == ["from m.letters import x"]
    library = Library(snapshot(files), 'File "/lib/m/a.py", line 1')
    assert library.missing_imports("print(x)", "python") == ["from m.a import x"]


def test_an_example_that_goes_wrong_only_as_a_script_is_not_said_to_be_fixed(project):
    write(project, {"calc.py": f"{BUGGY}if 'discover' in sys.argv: head = list\n"})
    report = "A bug\n\n```\nhead([])\n```\nIndexError: list index out of range"
    node = bonsai.repo(project).session(report, UNITTEST).reproduce()
    assert node.verdict == "INCONCLUSIVE" and "not as a test" in node.reason


def test_a_failure_that_only_the_test_has_is_not_the_issues(project):
    write(project, {"calc.py": f"{FIXED}if 'discover' in sys.argv: add = max\n"})
    report = f"A bug\n\n{SUM}It should be 8."
    node = bonsai.repo(project).session(report, UNITTEST).reproduce()
    assert node.verdict == "INCONCLUSIVE" and "not as a test" in node.reason


@pytest.mark.parametrize(
    "example",
    [
        "assert either('x', 'y') == 'y'",
        "import calc, unittest\nclass T(unittest.TestCase):\n"
        "    def test_it(self): self.assertEqual(calc.either('x', 'y'), 'y')",
    ],
)
def test_a_bug_that_one_order_of_sets_hides_is_not_said_to_be_gone(project, monkeypatch, example):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    write(project, {"calc.py": f"{BUGGY}def either(*both): return next(iter(set(both)))\n"})
    report = f"Fails now and then\n\n```python\n{example}\n```"
    node = bonsai.repo(project).session(report, UNITTEST).reproduce()
    assert node.verdict == "INCONCLUSIVE"
    monkeypatch.setenv(*re.search(r"(PYTHONHASHSEED)=(\d)", node.reason).groups())
    assert bonsai.repo(project).session(report, UNITTEST).reproduce().verdict == "REPRODUCED"


def test_a_fix_that_holds_in_one_order_of_sets_is_no_pass(project, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    code = "def once(items): return list(items)\n"
    write(project, {"unique.py": code})
    report = (
        "Twice\n\n```python\nprint(once(['c', 'a', 'b', 'c']))  # expected ['c', 'a', 'b']\n```"
    )
    session = bonsai.repo(project).session(report, UNITTEST)
    assert session.reproduce().verdict == "REPRODUCED"
    verdicts = []
    for way in ("set", "dict.fromkeys"):
        fixed = code.replace("list(items)", f"list({way}(items))")
        diff = difflib.unified_diff([code], [fixed], "a/unique.py", "b/unique.py")
        verdicts += [node.verdict for node in session.patch("".join(diff))]
    assert verdicts == ["FAIL", "PASS"]


def test_the_tests_of_all_blocks_are_run(project):
    block = "```python\ndef test_{}():\n    assert calc.add(5, {}) == {}\n```\n"
    report = f"Sums\n{block.format('zero', 0, 5)}Then:\n{block.format('three', 3, 8)}"
    node = bonsai.repo(project).session(report, ["python", "-m", "pytest"]).reproduce()
    assert node.verdict == "REPRODUCED" and "test_three" in node.reason


def test_a_test_below_the_examples_own_decorator_is_still_a_test(make):
    code = (
        "import calc\nretry = calc.Retry()\n@retry.wrap\ndef test_add(): assert calc.add(5, 3) == 8"
    )
    made = make(f"```python\n{code}\n```")
    assert "\ndef test_add" in next(iter(made.changes.values())).data.decode()


def test_a_program_that_crashes_is_held_against_the_reported_error(project):
    report = "Crash\n\n    $ sum-up 5 x\n    ValueError: invalid literal for int() with base 10"
    node = bonsai.repo(project).session(report, UNITTEST).reproduce()
    assert node.verdict == "REPRODUCED", node.reason


def test_a_patch_is_judged_by_the_test_that_it_brings(project):
    commit(project)
    more = "    def test_title(self): self.assertEqual(calc.title('tests/blank.txt'), '')\n"
    write(project, {"calc.py": FIXED, "tests/blank.txt": ""})
    write(project, {"tests/test_calc.py": PROJECT["tests/test_calc.py"] + more})
    subprocess.run(["git", "add", "-A"], cwd=project, check=True)
    patch = subprocess.check_output(["git", "diff", "--cached"], cwd=project, text=True)
    subprocess.run(["git", "reset", "-q", "--hard"], cwd=project, check=True)
    session = bonsai.repo(project).session("IndexError on an empty file", UNITTEST)
    (node,) = session.patch(patch)
    assert (node.parent.verdict, node.verdict) == ("REPRODUCED", "PASS"), node.reason
    assert "test_zero" not in node.parent.diff and session.reproduction is None


@pytest.mark.parametrize(
    "example",
    [
        "```js\nconsole.log(calc.add(5, 3)) // 2\n```\nIt should be 8.",
        "```js\n(async () => {\n  console.log(await calc.add(5, 3))\n})()\n```\nExpected: `8`",
        "```js\nPromise.resolve(calc.add(5, 3)).then((n) => {\n  console.log(n) // 2, expected 8\n})\n```",
        '```js\nconsole.log({ n: calc.add(5, 3) })\n```\nExpected:\n```json\n{\n  "n": 8\n}\n```',
        "```js\ncalc.add(5, 3)\n/*\nexpected 8\nreceived 2\n*/\n```",
        "var n = Cal.add(5, 3); // the sum\nconsole.log(n);\n\nIt should be 8.",
        "```\n➜  ~ node -p 'require(\"calc\").add(5, 3)'\n2\n```\nIt should be 8.",
    ],
)
def test_a_script_for_node(tmp_path, example):
    files = {
        "package.json": '{"name": "calc", "main": "src/add.js", "scripts": '
        '{"test": "node --test --test-reporter=spec"}}',
        "src/add.js": "exports.add = (a, b) => a - b\n",
        "test/add.test.js": "require('node:test')('loads', () => require('../src/add'))\n",
    }
    repo = bonsai.repo(write(tmp_path / "js", files))
    node = repo.session(f"Sums\n\n{example}", ["node", "-e", "0"]).reproduce()
    assert node.edit("exports.add = (a, b) => a + b\n", path="src/add.js").verdict == "PASS"
    assert (node.verdict, node.changed_files) == ("REPRODUCED", ["test/bonsai_repro_issue.test.js"])


@pytest.mark.parametrize(
    ("path", "code", "check"),
    [
        ("calc.py", "def share(n):\n    raise TypeError('{}')\n", ["python", "-V"]),
        ("index.js", "exports.share = (n) => {{ throw new TypeError('{}') }}\n", ["node", "-v"]),
    ],
)
def test_an_error_that_should_have_another_message(tmp_path, path, code, check):
    files = {path: code.format("At most 100 parts"), "package.json": '{"name": "calc"}'}
    report = (
        "Misleading\n```\ncalc.share(5)\n```\n```\nTypeError: At most 100 parts\n```\n"
        "Expected:\n```\nTypeError: At most 1 part\n```"
    )
    node = bonsai.repo(write(tmp_path / "calc", files)).session(report, check).reproduce()
    assert node.verdict == "REPRODUCED", node.reason
    fixes = (node.edit(code.format(text), path=path) for text in ("At most 1 part", "No"))
    assert [fix.verdict for fix in fixes] == ["PASS", "FAIL"]


def test_a_better_message_may_begin_as_the_old_one(project, make):
    error = "ValueError: A share must be from 0 to 100"
    report = f"```\nshare(5)\n```\n{error}\n\nThe message should say what it got."
    (test,) = make(report).changes.values()
    better = BUGGY.replace("to 100", "to 100, not 5")
    assert failing(project, better, [test.data.decode()]) == [False]
    assert "may be that" in make(report, better).problem


def snapshot(files):
    return Snapshot({path: File(text.encode()) for path, text in files.items()})


@pytest.mark.parametrize(
    ("suffix", "text", "folder"),
    [
        (".py", "import pkg", "tests"),
        (".py", "from .helpers import x", "tests/unit"),
        (".js", "require('../src/add')", "test"),
        (".js", "import add from '../../src/add.js'", "test/more"),
    ],
)
def test_where_a_test_goes(suffix, text, folder):
    files = dict.fromkeys(
        ["pkg/test.py", "pkg/tests.py", "tests/unit/helpers.py", "src/add.js"], ""
    )
    files |= dict.fromkeys(["tests/test_a.py", "tests/unit/test_b.py"], "def test_a(): pass")
    files |= dict.fromkeys(["test/a.js", "test/more/a.js", "test/more/b.js"], "it('a', f)")
    assert str(Path(reproducing.path_for(snapshot(files), suffix, text)).parent) == folder


def test_only_plain_neighbours_come_along(tmp_path):
    names = ["data/rows.csv", ".env", "id_rsa", "../outside.txt", "link.txt"]
    folder = write(tmp_path / "report", dict.fromkeys(names[:4], "x") | {"helper.py": "'deep.txt'"})
    write(folder, {"deep.txt": "x"})
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    text = f"import helper\nopen({names})"
    found = brought.neighbours(folder / "test_a.py", "tests/test_b.py", text, snapshot({}))
    assert set(found) == {"data/rows.csv", "tests/helper.py", "deep.txt"}


def test_a_report_cannot_ask_for_a_file_that_the_project_ignores(project):
    report = "A bug\n```\nprint(title('notes.txt'))\n```\nIt should be `Notes`."
    write(project, {".gitignore": "notes.txt\n", "notes.txt": "private", "issue.md": report})
    node = bonsai.repo(project).session(project / "issue.md", UNITTEST).reproduce()
    assert node.verdict == "INCONCLUSIVE" and "private" not in node.diff


@pytest.mark.parametrize("attributes", ["", "* text eol=crlf\n", "* text=auto\n"])
def test_a_patch_keeps_the_checkouts_line_ends(attributes):
    files = snapshot({".gitattributes": attributes, "a.py": "one\r\ntwo\r\n"})
    patch = b"--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n one\n-two\n+three\n"
    assert git.patched(files, patch) == {"a.py": File(b"one\r\nthree\r\n")}


def test_a_runner_that_cannot_start_is_blamed_on_no_fix(project, server):
    write(project, {"conftest.py": "def pytest_collect_file(no_such_argument): pass\n"})
    session = bonsai.repo(project).session(None, ["python", "-m", "pytest"])
    with pytest.raises(bonsai.CheckError, match="fails at start-up"):
        session.fix()
    assert not server.requests


@pytest.mark.parametrize("start", ["```console", "It hangs", "```\nold()\n`", "```\nold()\np"])
def test_the_judge_takes_a_subprocess_a_hang_and_a_warning(project, monkeypatch, start):
    monkeypatch.setattr(limits, "HANG_SECONDS", 1)
    (report,) = (report for report in REPORTS if report.startswith(start))
    node = bonsai.repo(project).session(f"A bug\n\n{report}", UNITTEST).reproduce()
    assert node.verdict == "REPRODUCED", node.reason


@pytest.mark.slow
def test_an_older_project_gets_the_tools_of_its_time(project, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2024-01-15T12:00:00")
    write(project, {"conftest.py": "import pytest\nassert pytest.version_tuple < (8,)\n"})
    session = bonsai.repo(commit(project).as_uri()).session("A bug", trust=True)
    assert session.reproduce(">>> add(5, 3)\n8").verdict == "REPRODUCED"


def test_a_pytest_too_old_for_this_python_is_replaced(project):
    write(project, {"requirements-dev.txt": "pytest<6\n"})
    session = bonsai.repo(commit(project).as_uri()).session("A bug", trust=True)
    assert session.reproduce(">>> add(5, 3)\n8").verdict == "REPRODUCED"


def test_a_callback_that_fails_on_what_the_code_hands_it(project):
    write(project, {"calc.py": "def each(rows, visit):\n    for row in rows:\n        visit({})\n"})
    example = "```\ndef show(row):\n    print(row['id'])\n\ncalc.each([{'id': 1}], show)\n```\n"
    session = bonsai.repo(project).session(
        f"Empty rows\n\n{example}KeyError: 'id'", ["python", "-V"]
    )
    assert session.reproduce().verdict == "REPRODUCED"
    other = "import calc\ndef test_it():\n    calc.each([{'id': 1}], lambda row: row['name'])\n"
    assert session.reproduce(other).verdict == "INCONCLUSIVE"
    own = "import calc\ndef test_it():\n    row = {}\n    calc.each([1], lambda _: row['id'])\n"
    assert session.reproduce(own).verdict == "INCONCLUSIVE"


def test_an_example_that_reaches_the_project_through_another_package(project):
    example = "```python\nimport pkgutil\npkgutil.resolve_name('calc:first')([])\n```\n"
    stack = 'Traceback (most recent call last):\n  File "/lib/calc.py", line 9, in first\n'
    report = f"A crash\n\n{example}```\n{stack}IndexError: list index out of range\n```"
    assert bonsai.repo(project).session(report, UNITTEST).reproduce().verdict == "REPRODUCED"


def test_an_error_in_the_examples_own_line_must_come_of_the_codes_work(project):
    write(project, {"calc.py": "def save(path):\n    open(path, 'w').write('{')\n"})
    error = "JSONDecodeError: Expecting property name enclosed in double quotes"
    for reading, verdict in ("open('a.json').read()", "REPRODUCED"), ("'{'", "INCONCLUSIVE"):
        report = f"A bug\n```\ncalc.save('a.json')\njson.loads({reading})\n```\n{error}"
        assert bonsai.repo(project).session(report, ["python", "-V"]).reproduce().verdict == verdict


def test_a_star_import_brings_in_no_test(project):
    write(project, {"calc.py": BUGGY + "def test(): raise SystemExit\n"})
    report = "Sum\n```\nfrom calc import *\nprint(add(5, 3))\n```\nIt should be 8."
    node = bonsai.repo(project).session(report, ["python", "-m", "pytest"]).reproduce()
    assert node.verdict == "REPRODUCED" and "from calc import add\n" in node.diff


def test_an_example_that_gives_no_test_still_points_to_the_code_that_it_runs(tmp_path):
    files = {
        "a.py": "def shout(text):\n    return text.upper()\n",
        "b.py": "def tidy(text):\n    return text[1:]\n",
        "page.py": "import b\ndef render(text):\n    return b.tidy(text)\n",
    }
    report = "A bug\n```\npage.render('x')\n```\nThat looks odd."
    session = bonsai.repo(write(tmp_path / "p", files)).session(report, ["python", "-V"])

    def first():
        return next(place.path for place in session.locate() if place.path != "page.py")

    assert first() == "a.py"
    assert session.reproduce().verdict == "INCONCLUSIVE"
    assert first() == "b.py"


def test_a_release_is_not_an_expected_value():
    assert not list(sayings.values_in("It used to work in 1.4. It should work on `3.12`."))
    assert [said.text for said in sayings.values_in("It should result in 1.4.")] == ["1.4"]


def test_an_error_that_another_call_rightly_raises_is_asked_for():
    (error,) = sayings.errors_in("`f(-1)` raises a ValueError, and I think this should as well.")
    assert error.role == "expected"


def test_a_projects_own_class_may_have_a_built_in_name(project, make):
    own = "class KeyError(Exception): pass\n"
    (test,) = make("```\ncheck(99)\n```\nI expected `calc.KeyError`.", BUGGY + own).changes.values()
    raising = BUGGY.replace("(n): return n", "(n): raise KeyError") + own
    assert failing(project, BUGGY + own, [test.data.decode()]) == [True]
    assert failing(project, raising, [test.data.decode()]) == [False]


def test_a_question_mark_within_a_value_stays():
    assert [said.text for said in sayings.values_in_comment("expected /a?b=1 ??")] == ["/a?b=1"]


def test_near_misses_tell_apart_the_files_that_ran(tmp_path):
    filler = "".join(f"def other_{n}(x):\n    return x + {n}\n" for n in range(500))
    stage = "def {}(text):\n    if {!r} in text:\n        return {}\n    return text\n"
    files = {
        "a.py": stage.format("one", "@", "text.lower()"),
        "more.py": filler,
        "b.py": stage.format("two", "&", "text[1:]"),
        "c.py": stage.format("three", "%", "text.upper()"),
        "page.py": "import a, b, c\ndef render(text):\n    return c.three(b.two(a.one(text)))\n",
    }
    report = "Lost\n\n`render('x & y')` returns `' & y'` instead of `'x & y'`."
    files["tests/test_a.py"] = (
        "import unittest\nclass T(unittest.TestCase):\n    def test(self): 1\n"
    )
    session = bonsai.repo(write(tmp_path / "p", files)).session(report, UNITTEST)
    assert session.reproduce().verdict == "REPRODUCED"
    assert next(place.path for place in session.locate() if place.path != "page.py") == "b.py"


@pytest.mark.parametrize(
    ("error", "old", "new", "verdict"),
    [
        ("NameError", "rws", "rows", "PASS"),
        ("NameError", "print(sum(rws))", "pass", "UNCHECKED"),
        ("NameError", "< 2", "< 9", "FAIL"),
        ("SystemExit: too few", '"too few"', "0", "UNCHECKED"),
    ],
)
def test_a_program_may_exit_once_it_has_done_its_work(project, error, old, new, verdict):
    code = 'def run(rows):\n    if len(rows) < 2:\n        sys.exit("too few")\n    print(sum(rws))\n    sys.exit(0)\n'
    write(project, {"calc.py": BUGGY + code})
    rows = [1, 2] if error == "NameError" else [1]
    session = bonsai.repo(project).session(f"Crash\n```\ncalc.run({rows})\n```\n{error}", UNITTEST)
    node = session.reproduce().edit(BUGGY + code.replace(old, new), "calc.py")
    assert node.verdict == verdict, node.reason
