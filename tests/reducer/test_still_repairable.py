"""Bugs whose symptom would survive gutting. The repair must work on the result as on the project."""

import subprocess

import pytest

from support.reducing import reduced

ADULT = 'import sys\nspare = 1\nif int(sys.argv[1]) > 18:\n    print("ok")\n'
CASES = {
    "a program that the test starts": (
        {
            "cli.py": ADULT,
            "test_cli.py": """\
                import subprocess, sys, unittest
                class T(unittest.TestCase):
                    def test_a(self):
                        run = subprocess.run([sys.executable, "-m", "cli", "18"], capture_output=True)
                        self.assertEqual(run.stdout.decode(), "ok\\n")
                """,
        },
        ["python3", "-m", "unittest"],
        ("cli.py", "> 18", ">= 18"),
    ),
    "a test on one line": (
        {
            "plan.js": "const LIMITS = { basic: 3, pro: 10 };\nexports.allows = (n) => n < LIMITS.basic;\n",
            "a.test.js": """\
                const { test } = require("node:test"), assert = require("assert");
                const { allows } = require("./plan.js");
                test("three", () => assert.strictEqual(allows(3), true));
                """,
        },
        ["node", "a.test.js"],
        ("plan.js", "n <", "n <="),
    ),
    "an error that the library raises": (
        {
            "bank.py": """\
                class Account:
                    balance = 0
                    def deposit(self, n):
                        self.balance += n
                    def withdraw(self, n):
                        if n >= self.balance:
                            raise ValueError("insufficient funds")
                """,
            "main.py": "from bank import Account\na = Account()\na.deposit(10)\na.withdraw(10)\n",
        },
        ["python3", "main.py"],
        ("bank.py", ">=", ">"),
    ),
    "a key that a data file lacks": (
        {
            "rates.json": '{"de": 19}',
            "cart.py": 'import json\ndef rate(c):\n    return json.load(open("rates.json"))[c]\n',
            "main.py": 'from cart import rate\nrate("DE")\n',
        },
        ["python3", "main.py"],
        ("cart.py", "[c]", "[c.lower()]"),
    ),
    "a key that a table lacks": (
        {
            "main.py": "RATES = {'de': 19}\ndef rate(c):\n    return RATES[c]\nassert rate('DE') == 19\n"
        },
        ["python3", "main.py"],
        ("main.py", "[c]", "[c.lower()]"),
    ),
    "a file in another place": (
        {"data/users.txt": "a", "main.py": 'open("dat/users.txt")\n'},
        ["python3", "main.py"],
        ("main.py", "dat/", "data/"),
    ),
    "a condition that was not taken": (
        {
            "main.py": """\
                def adults(people):
                    found = []
                    for age in people:
                        if age < 18:
                            found.append(age)
                    return found
                print(adults([30, 40])[0])
                """
        },
        ["python3", "main.py"],
        ("main.py", "age < 18", "age >= 18"),
    ),
    "an assignment that does nothing": (
        {
            "main.py": """\
                def mean(rows):
                    total = count = 0
                    for row in rows:
                        total += row
                        count *= 1
                    return total / count
                print(mean([1, 2]))
                """
        },
        ["python3", "main.py"],
        ("main.py", "*= 1", "+= 1"),
    ),
    "a method that changes nothing": (
        {"main.py": 'rows = ["a", "b"]\nname = "B".strip().upper()\nrows.index(name)\n'},
        ["python3", "main.py"],
        ("main.py", "upper", "lower"),
    ),
    "a misspelt key": (
        {"main.py": 'config = {}\nconfig["prot"] = 80\nconfig["host"] = "a"\nconfig["port"]\n'},
        ["python3", "main.py"],
        ("main.py", '"prot"', '"port"'),
    ),
    "a misspelt name": (
        {"main.py": "spare = 1\ntotal = 2\ndef area():\n    return 3\nprint(totl + area())\n"},
        ["python3", "main.py"],
        ("main.py", "totl", "total"),
    ),
    "a misspelt method": (
        {"main.js": "class A {\n  total() {\n    return 1;\n  }\n}\nnew A().totl();\n"},
        ["node", "main.js"],
        ("main.js", "totl", "total"),
    ),
    "a definition that comes too late": (
        {"main.py": "area(2)\narea = abs\n"},
        ["python3", "main.py"],
        ("main.py", "area(2)\narea = abs\n", "area = abs\narea(2)\n"),
    ),
    "a method that nothing calls": (
        {"main.py": "class A:\n    def load(self):\n        self.n = 1\na = A()\na.n\n"},
        ["python3", "main.py"],
        ("main.py", "a.n", "a.load()\na.n"),
    ),
    "a local that was meant to be global": (
        {"main.py": "n = 0\ndef count():\n    n = 1\ncount()\n1 / n\n"},
        ["python3", "main.py"],
        ("main.py", "n = 1", "global n; n = 1"),
    ),
    "a result that is dropped": (
        {"main.py": 'text = "1,5"\ntext.replace(",", ".")\nfloat(text)\n'},
        ["python3", "main.py"],
        ("main.py", "text.replace", "text = text.replace"),
    ),
    "a change made by another library": (
        {
            "main.py": """\
                import sqlite3
                db = sqlite3.connect(":memory:")
                db.execute("create table t (n)")
                db.execute("insert into t values (2)")
                db.execute("select n from t where n = 1").fetchone()[0]
                """
        },
        ["python3", "main.py"],
        ("main.py", "(2)", "(1)"),
    ),
    "a function behind an index file": (
        {
            "index.js": 'const adult = require("./adult.js");\nmodule.exports = { adult };\n',
            "adult.js": "const adult = (n) => {\n  if (n > 18) return true;\n};\nmodule.exports = adult;\n",
            "main.js": 'require("assert")(require("./index.js").adult(18), "no");\n',
        },
        ["node", "main.js"],
        ("adult.js", "> 18", ">= 18"),
    ),
    "a loop that fills the wrong list": (
        {"main.py": "a, b = [], []\nfor n in (1, 2):\n    b.append(n)\nprint(a[0])\n"},
        ["python3", "main.py"],
        ("main.py", "b.append", "a.append"),
    ),
    "a method that nobody calls": (
        {
            "main.py": """\
                class Store:
                    rows = None
                    def open(self):
                        self.rows = []
                store = Store()
                store.rows.append(1)
                """
        },
        ["python3", "main.py"],
        ("main.py", "store.rows.", "store.open()\nstore.rows."),
    ),
    "an unpacking that fails": (
        {"main.py": 'row = {"name": "Mary Ann Lee"}\nfirst, last = row["name"].split(" ")\n'},
        ["python3", "main.py"],
        ("main.py", 'split(" ")', 'split(" ", 1)'),
    ),
    "a line that a pattern misses": (
        {
            "app.log": "".join(f"user=ann took={n}ms\n" for n in (1, 2, 1.5, 4, 5)),
            "main.py": 'import re\nfor line in open("app.log"):\n    re.search(r"took=(\\d+)ms", line)[1]\n',
        },
        ["python3", "main.py"],
        ("main.py", "(\\d+)", "([\\d.]+)"),
    ),
    "a word in another case": (
        {
            "a.csv": "status,paid\ndone,1\nCancelled,\ndone,2\n",
            "main.py": """\
                import csv
                for row in csv.DictReader(open("a.csv")):
                    if row["status"] != "cancelled":
                        float(row["paid"])
                """,
        },
        ["python3", "main.py"],
        ("main.py", '"cancelled"', '"Cancelled"'),
    ),
    "another delimiter": (
        {
            "a.csv": "name;city;age\nann;Oslo;3\nbob;Rome;4\n",
            "main.py": 'import csv\nprint([row[2] for row in csv.reader(open("a.csv"))])\n',
        },
        ["python3", "main.py"],
        ("main.py", '"a.csv")', '"a.csv"), delimiter=";"'),
    ),
    "a shell test with an expected file": (
        {
            "cli.py": ADULT,
            "expected.txt": "ok\n",
            "t.sh": "python3 cli.py 18 > out.txt\ncmp -s out.txt expected.txt || { echo FAIL; exit 1; }\n",
        },
        ["sh", "t.sh"],
        ("cli.py", "> 18", ">= 18"),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_repair_makes_the_result_pass(name):
    files, command, (path, old, new) = CASES[name]
    result = reduced(files | {"notes.md": "Spare."}, command)
    assert "notes.md" not in result.files
    text = (result.output / path).read_text()
    assert old in text
    (result.output / path).write_text(text.replace(old, new))
    subprocess.run(command, cwd=result.output, check=True)


LONG = "".join(
    f"    if n == {n}:\n        raise TypeError('{'no ' * 100}')\n" for n in range(1, 20)
)


@pytest.mark.parametrize("handler, is_kept", [("ValueError", False), ("Exception", True)])
def test_past_the_margin_a_refusal_stays_only_if_something_would_catch_it(handler, is_kept):
    script = f"def check(n):\n{LONG}    return n\n"
    script += f"try:\n    n = check(0)\nexcept {handler}:\n    n = 1\n1 / n\n"
    text = reduced({"main.py": script}, ["python3", "main.py"]).files["main.py"].data.decode()
    assert "n == 1:" in text and ("n == 19:" in text) == is_kept
