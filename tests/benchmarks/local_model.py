"""How often a model on this machine fixes a small bug with its first branch, and in what time.

python tests/benchmarks/local_model.py MODEL [NAME...]

MODEL is a .gguf file or a name such as bonsai-1.7b. The cases are model-written.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import psutil

import bonsai_nb as bonsai
from bonsai_nb.session.handles import state_of

MEAN = "def mean(xs):\n    return sum(xs) / (len(xs) + 1)\n"
# Code and its check. Those named "cell" are top-level code that raises, as a cell would.
CASES = {
    "snippet-mean": (MEAN, "assert mean([2, 4]) == 3"),
    "snippet-last": (
        "def last_word(text):\n    words = text.split()\n    return words[len(words)]\n",
        "assert last_word('a b c') == 'c'",
    ),
    "cell-key": (
        "prices = {'tea': 3, 'cake': 4}\ntotal = prices['Tea'] + prices['cake']\n",
        "assert total == 7",
    ),
    "cell-text": (
        "rows = [{'n': '2'}, {'n': '5'}]\ntotal = sum(row['n'] for row in rows)\n",
        "assert total == 7",
    ),
    "snippet-count": (
        "def count(words):\n    seen = {}\n    for word in words:\n        seen[word] = 1\n    return seen\n",
        "assert count(['a', 'b', 'a']) == {'a': 2, 'b': 1}",
    ),
    "snippet-range": (
        "def factorial(n):\n    result = 1\n    for k in range(1, n):\n        result *= k\n    return result\n",
        "assert factorial(4) == 24",
    ),
    "snippet-sort": (
        "def top(scores, n):\n    ordered = scores.sort(reverse=True)\n    return ordered[:n]\n",
        "assert top([1, 5, 3], 2) == [5, 3]",
    ),
    "snippet-default": (
        "def tagged(tag, tags=[]):\n    tags.append(tag)\n    return tags\n",
        "assert tagged('a') == ['a']\nassert tagged('b') == ['b']",
    ),
    "snippet-early": (
        "def all_even(numbers):\n    for n in numbers:\n        if n % 2:\n            return False\n        return True\n",
        "assert all_even([2, 4])\nassert not all_even([2, 3])",
    ),
    "snippet-case": (
        "def is_palindrome(text):\n    letters = [c for c in text if c.isalpha()]\n    return letters == letters[::-1]\n",
        "assert is_palindrome('Never odd or even')\nassert not is_palindrome('tree')",
    ),
    "snippet-median": (
        "def median(xs):\n    xs = sorted(xs)\n    return xs[len(xs) // 2]\n",
        "assert median([3, 1, 2]) == 2\nassert median([4, 1, 2, 3]) == 2.5",
    ),
    "snippet-class": (
        "class Cart:\n    def __init__(self):\n        self.items = {}\n\n"
        "    def add(self, name, price, count=1):\n        self.items[name] = (price, count)\n\n"
        "    def remove(self, name):\n        del self.items[name]\n\n"
        "    def total(self):\n        return sum(price for price, count in self.items.values())\n",
        "cart = Cart()\ncart.add('tea', 3, 2)\nassert cart.total() == 6",
    ),
}
# The same, as a file that another checks: for Fix, and for the agent.
PROJECTS = {
    f"{way}-{name}": f"snippet-{name}"
    for way in ("project", "agent")
    for name in ("mean", "last", "count", "range")
}


def processor_seconds():
    """Of the runtime, which is a child that lives on between requests."""
    children = psutil.Process().children()
    return sum(sum(child.cpu_times()[:2]) for child in children if "llama" in str(child.cmdline()))


def run(name, model, folder):
    if name in CASES:
        code, check = CASES[name]
        session = bonsai.Session(code, check=check, model=model)
    else:
        code, check = CASES[PROJECTS[name]]
        (folder / "lib.py").write_text(code)
        (folder / "check.py").write_text(f"from lib import *\n{check}\n")
        session = bonsai.Session(folder, check=[sys.executable, "check.py"], model=model)
    state_of(session).print = lambda _: None
    if name.startswith("agent"):
        ended = session.agent("Fix the bug in lib.py.", max_steps=5)
        return {"ending": ended.state, "steps": [str(step) for step in ended.steps]}
    (node,) = session.root.fix(n=1)
    made = node.provenance
    return {"verdict": node.verdict, "tokens": made.tokens, "reply": made.reply}


def main(model, *names):
    for name in [*CASES, *PROJECTS]:
        if name.startswith(names or ""):
            started, spent = time.monotonic(), processor_seconds()
            with tempfile.TemporaryDirectory() as folder:
                found = run(name, model, Path(folder))
            times = {"wall": time.monotonic() - started, "processor": processor_seconds() - spent}
            print(name, json.dumps({k: round(v) for k, v in times.items()} | found), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
