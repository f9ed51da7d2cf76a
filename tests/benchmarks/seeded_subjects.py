"""What reduction_causes.py seeds faults into. The scripts and the calls are model-written.

Those marked as set aside were chosen before the slice was written, and not run until it was done.
"""

# package, version, the folder with the code, the test's first line, and calls to check
LIBRARIES = {
    "semver": ("3.0.2", "src/semver", "from semver import Version as V", [
        "V.parse('1.2.3-rc.1+b5').bump_prerelease()", "V.parse('1.0.0-a.2').compare('1.0.0-a.11')",
        "V.parse('2.1.0').match('>=2.0.5')", "V.parse('1.2.3-a').next_version('patch')",
        "V(1, 4, 2).is_compatible(V(1, 5, 0))", "V(3, 2, 1)[0:2]",
    ]),
    "packaging": ("24.0", "src/packaging", "from packaging.specifiers import SpecifierSet as S", [
        "S('~=1.4.2,!=1.4.5').contains('1.4.7')", "list(S('>1.0,<2').filter(['1.0.post1', '1.5', '2a1']))",
        "S('==1.2.*').contains('1.2.9+local')",
    ]),
    "toolz": ("1.0.0", "toolz", "import toolz as t", [
        "t.groupby(len, ['a', 'bb', 'c'])", "list(t.partition_all(2, range(5)))",
        "t.update_in({'a': {'b': 1}}, ['a', 'b'], str)", "t.merge_with(sum, {1: 2}, {1: 3, 4: 5})",
        "list(t.merge_sorted([1, 4], [2, 3], [0]))", "t.reduceby(bool, max, [0, 3, 2], 0)",
    ]),
    "sqlparse": ("0.5.1", "sqlparse", "import sqlparse", [
        "sqlparse.split('select 1; begin update t set a = 2; end; select 3')",
        "sqlparse.format('select a, b from t where x = 1', keyword_case='upper')",
    ]),
    "npm:semver": ("7.6.3", ".", "const s = require('./index.js');", [
        "s.satisfies('1.4.0', '^1.2.3')", "s.inc('1.2.3-a.1', 'prerelease')",
        "s.maxSatisfying(['1.1.0', '1.3.0', '2.0.0'], '~1.1 || 1.3.x')",
    ]),
}  # fmt: skip
LIBRARIES_SET_ASIDE = {
    "boltons": ("24.0.0", "boltons", "from boltons import iterutils as i, strutils as s", [
        "i.chunked(range(7), 3, fill=0)", "i.remap({'a': [1, None]}, lambda p, k, v: v is not None)",
        "s.pluralize('City')", "s.parse_int_list('1,3-5')", "s.format_int_list([1, 2, 3, 7])",
        "i.split('a  b c', ' ', 2)", "s.bytes2human(128991)",
    ]),
    "tomli": ("2.0.1", "src/tomli", "import tomli", [
        "tomli.loads('[a.b]\\nx = [1, 2.5]\\n[[c]]\\ny = {z = \"q\\\\n\"} # n')",
        "tomli.loads('d = 1979-05-27T07:32:00-07:00')",
    ]),
    "idna": ("3.7", "idna", "import idna", ["idna.encode('bücher.example')", "idna.decode('xn--bcher-kva.de')"]),
    "npm:mustache": ("4.2.0", "mustache.js", "const m = require('./mustache.js');", [
        "m.render('{{#a}}<{{b.c}}>{{/a}}{{^d}}no{{/d}}', {a: [{b: {c: '&'}}, {b: {c: 2}}]})",
    ]),
    "npm:minimist": ("1.2.8", "index.js", "const m = require('./index.js');", [
        "m(['-ab', '3', '--no-c', '--d.e=4', 'f', '--', '-g'], {alias: {a: 'all'}, default: {z: 1}})",
    ]),
}  # fmt: skip

SCRIPTS = [
    """
def parse(lines):
    rows = []
    for line in lines:
        if not line or line.startswith("#"):
            continue
        name, price, count = line.split(",")
        rows.append({"name": name.strip(), "price": float(price), "count": int(count)})
    return rows

def banner(text):
    print("=" * 10, text)

def average_price(rows):
    total = units = 0
    for row in rows:
        if row["count"] > 0:
            total += row["price"] * row["count"]
            units += row["count"]
    return total / units

banner("stock")
rows = parse(["# stock", "tea ,2.5,4", "jam,4,0", "", "oil,5,1"])
cheapest = min(rows, key=lambda row: row["price"])
print(cheapest)
assert average_price(rows) == 3.0
""",
    """
class Account:
    def __init__(self, limit):
        self.limit = limit
        self.balance = 0
        self.history = []

    def deposit(self, amount):
        self.balance += amount
        self.history.append(amount)

    def withdraw(self, amount):
        if self.balance - amount < -self.limit:
            raise ValueError("over the limit")
        self.balance -= amount
        self.history.append(-amount)

    def largest(self):
        return max(abs(amount) for amount in self.history)

account = Account(50)
account.deposit(100)
account.withdraw(150)
print(account.history)
account.deposit(20)
assert account.balance == -30 and account.largest() == 150
""",
    """
def search(values, wanted):
    low, high = 0, len(values) - 1
    while low <= high:
        middle = (low + high) // 2
        if values[middle] == wanted:
            return middle
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle - 1
    return None

def main():
    names = ["ann", "bo", "cy", "di", "ed"]
    ages = [31, 25, 40, 19, 52]
    print(len(names), "people")
    found = [ages[search(names, name)] for name in ("ann", "ed", "di")]
    assert sum(found) == 102, found

if __name__ == "__main__":
    main()
""",
    """
def order(needs):
    waiting = {task: len(before) for task, before in needs.items()}
    ready = [task for task in needs if waiting[task] == 0]
    done = []
    while ready:
        task = ready.pop(0)
        done.append(task)
        for other, before in needs.items():
            if task in before:
                waiting[other] -= 1
                if waiting[other] == 0:
                    ready.append(other)
    if len(done) != len(needs):
        raise RuntimeError("a circle")
    return done

plan = order({"test": ["build"], "build": ["fetch"], "fetch": [], "ship": ["test", "build"]})
print(plan.index("ship") / plan.index("build"))
""",
    """
SETTINGS = {}

def load(text):
    for line in text.splitlines():
        key, _, value = line.partition("=")
        if value.isdigit():
            value = int(value)
        elif value == "yes" or value == "no":
            value = value == "yes"
        SETTINGS[key.lower()] = value

def address():
    port = SETTINGS["port"] + 1 if SETTINGS["secure"] is True else 80
    return SETTINGS["host"] + ":" + str(port)

load("Host=db\\nPort=442\\nSecure=yes")
unused = sorted(SETTINGS)
assert address() == "db:443"
""",
]
SCRIPTS_SET_ASIDE = [
    """
def merge(spans):
    merged = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return merged

def gaps(spans):
    return [after[0] - before[1] for before, after in zip(spans, spans[1:])]

meetings = [(9, 10), (13, 15), (10, 11), (14, 14)]
print("meetings:", len(meetings))
free = gaps(merge(meetings))
assert 4 / min(free) == 2
""",
    """
from collections import OrderedDict

class Cache:
    def __init__(self, size):
        self.size, self.items, self.misses = size, OrderedDict(), 0

    def get(self, key, make):
        if key not in self.items:
            self.misses += 1
            self.items[key] = make(key)
            if len(self.items) > self.size:
                self.items.popitem(last=False)
        self.items.move_to_end(key)
        return self.items[key]

cache = Cache(2)
for key in [1, 2, 1, 3, 1]:
    cache.get(key, str)
print(cache.items[3], cache.items[1])
assert cache.misses == 3
""",
    """
def tokens(text):
    number = ""
    for letter in text + " ":
        if letter.isdigit():
            number += letter
            continue
        if number:
            yield int(number)
            number = ""
        if letter != " ":
            yield letter

def evaluate(text):
    stack = []
    for token in tokens(text):
        if token == "+":
            stack.append(stack.pop() + stack.pop())
        elif token == "*":
            stack.append(stack.pop() * stack.pop())
        else:
            stack.append(token)
    return stack[0]

print(evaluate("1 2 +"))
assert evaluate("12 3 + 2 *") == 30, "wrong result"
""",
    """
def grade(score):
    for letter, least in (("A", 90), ("B", 75), ("C", 50)):
        if score >= least:
            return letter
    return "F"

def report(students):
    groups = {}
    for name, scores in students.items():
        kept = sorted(scores)[1:] if len(scores) > 2 else scores
        groups.setdefault(grade(sum(kept) / len(kept)), []).append(name)
    return groups

students = {"al": [90, 20, 90], "bea": [70, 80], "cal": [10]}
groups = report(students)
for letter in "ABF":
    print(letter, groups[letter][0].title())
""",
    """
def leap(year):
    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)

def days_in(year, month):
    if month == 2:
        return 29 if leap(year) else 28
    return 30 if month in (4, 6, 9, 11) else 31

def add_days(year, month, day, count):
    day += count
    while day > days_in(year, month):
        day -= days_in(year, month)
        month += 1
        if month > 12:
            year, month = year + 1, 1
    return year, month, day

import datetime
due = datetime.date(*add_days(1999, 12, 30, 61))
print(due)
assert due.day == 29
""",
]
