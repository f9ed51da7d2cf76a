"""A cell is tried on what the kernel holds, and the kernel is left as it was."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.notebooks import kernel
from support.samples import write
from support.server import fence


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    with kernel() as run:
        run("import bonsai_nb")
        yield run


def outcome(run, source):
    """What this cell does on the copy of the kernel's state."""
    run(f"s = get_ipython().run_cell_magic('bonsai', '', {source!r})")
    return run("print(s.root.result.output.strip() or s.root.reason)").strip()


STATE = """
import dataclasses, functools, random, socket, sqlite3, threading
random.seed(1)
drawn = random.SystemRandom().random()
rows = [1, 2]
alias, nested = rows, {"rows": rows}
exec("hidden = 7")

def grow(items):
    items.append(limit)

@functools.cache
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)

@dataclasses.dataclass
class Account:
    total: int
    lock: object
    def __getstate__(self):
        self.total += 100
        return vars(self) | {"total": self.total - 100}

account, limit = Account(5, threading.Lock()), 3
grow(rows)
database = sqlite3.connect("live.db")
database.execute("create table t as select 41 as n")
reading, writing = open("in.txt"), open("out.txt", "w")
reading.readline(), writing.write("buffered")
class Refusal(Exception):
    def __init__(self, code, why):
        super().__init__(why)

nested["refusal"] = Refusal(1, "no")
near, far = socket.socketpair()
"""


def test_the_state_is_the_kernels_and_stays_so(run):
    write(".", {"in.txt": "one\ntwo\n"})
    run(STATE)
    run("squares = (n * n for n in range(5))")
    run("next(squares), next(squares)")
    run("halfway = 1\nraise ValueError")
    cell = (
        "limit = 4; grow(alias); database.execute('update t set n = n + 1'); database.commit()\n"
        "writing.write('!'); writing.close()\n"
        "print(nested['rows'], hidden, halfway, drawn, fib(9), account.total, next(squares), random.random(),"
        " reading.readline().strip(), database.execute('select n from t').fetchone())"
    )
    tried = outcome(run, cell)
    assert Path("out.txt").read_text() == ""
    assert run("print(account.total, rows)") == "5 [1, 2, 3]\n"
    assert tried == run(cell).strip() and "[1, 2, 3, 4] 7 1" in tried

    run("import csv, wave\nrecords = csv.reader(['a', 'b']); next(records)")
    assert outcome(run, "next(records)") == "['b']"
    said = run("print(s.root.edit('wave.__name__ + wave.__name__').result.output)")
    assert said.strip() == "'wavewave'"

    outcome(run, "near.send(b'x')")
    assert "socket.socket cannot be copied" in run("print(s.root.reason)")
    assert "BlockingIOError" in run("far.setblocking(False); far.recv(1)")
    assert run("print(drawn)").strip() not in "".join(
        p.read_text() for p in Path(".bonsai").glob("*.jsonl")
    )


def test_the_fix_goes_where_the_bug_is(run, server, tmp_path):
    log = write(tmp_path / "log", {"runs": ""}) / "runs"
    median = "def median(xs):\n    xs = sorted(xs)\n    return xs[len(xs) // 2 + 1]"
    run(f"data = [5, 1, 3]\nopen({str(log)!r}, 'a').write('x');")
    run(median)
    run("middle = median(data)")
    run("assert middle == 3")
    said = run("s = %bonsai fix -n 1 --model search why not 3?")
    assert "PASS" in said, said
    assert run("print(list(s.best.cells), s.best.code)") == "[3] assert middle == 3\n\n"
    assert "why not 3?" in run("print(s.best.provenance.hint)")
    assert run("exec(s.best.cells[3]); print(median(data))") == "3\n" and log.read_text() == "x"

    write(".", {"helpers.py": "def double(x):\n    return x + 2\n"})
    run("from helpers import double")
    run("assert double(5) == 10")
    server.reset("helpers.py\n" + fence("def double(x):\n    return x * 2"))
    run("s = %bonsai fix -n 1")
    assert run("print(s.best.cells, s.best.changed_files)") == "{} ['helpers.py']\n"
    run("s.best.apply()")
    assert run("print(double(5))") == "10\n"
    run("s.undo()")
    assert run("print(double(5))") == "7\n"


def test_running_a_cell_again_must_not_be_what_fixes_it(run):
    run("import time\nstamp = time.time_ns()")
    run("seen = stamp")
    run("exec('old = seen')")
    run("assert seen != old")
    run("s = %bonsai fix -n 1")
    run("node = s.root.edit('import time\\nstamp = time.time_ns() + 0', 'cell-stamp.py')")
    assert "does not give the kernel's `seen`" in run("print(node.verdict, node.reason)")
    assert run("print(s.best)") == "None\n"

    run("queue = [1, 2]")
    run("exec('queue.clear()')")
    run("assert queue\nqueue.clear()")
    run("s = %bonsai fix -n 1")
    run("node = s.root.edit('queue = [1, 2 + 0]', 'cell-queue.py')")
    assert "again ends the failure" in run("print(node.reason)")


def test_a_cell_that_changed_its_input_before_it_raised(run, server):
    run("prices = {'tea': 2, 'jam': 3}")
    run("total = prices.pop('tea') + prices['jma']\nassert total == 5")
    server.reset(fence("total = prices.pop('tea') + prices['jam']\nassert total == 5"))
    assert "Run cell 2 again" in run("s = %bonsai fix -n 1")
    assert run("print(s.best.result.rerun)") == "['cell-prices.py']\n"


@pytest.mark.slow
def test_a_half_run_cell_is_judged_from_before_it(run, server):
    def fix(cell):
        run(cell)
        server.reset(fence(cell.replace("quantty", "quantity")))
        said = run("s = %bonsai fix -n 1")
        return said, run("print(s.best.verdict, s.best.result.rerun)").strip()

    made = "order = {'price': 100, 'quantity': 2, 'shipping': 10}"
    run("def cut(item):\n    item['price'] -= 10\n    return item['price']")
    for change in (
        "order['price'] -= 10; price = order['price']",
        "price = cut(order)",
        "order = order | {'price': order['price'] - 10}\nprice = order['price']",
        "price = order['price'] - 10\norder['price'] = 0",  # nothing changes the second time
    ):
        count = int(run(f"{made}\nprint(get_ipython().execution_count - 1)"))
        cell = f"{change}; total = price * order['quantty']; assert total == 180"
        said, judged = fix(cell)
        assert "changed `order` before it raised" in said and f"cell {count} again" in said, said
        assert judged.startswith("PASS") and "cell-order.py" in judged
        assert run("print(s.best.changed_files)") == "['snippet.py']\n"

    run("left = iter([90, 80, 70])")
    said, judged = fix("total = next(left) * order['quantty']\nassert total == 180")
    assert "changed `left`" in said and judged.startswith("PASS") and "order" not in judged

    run(made)
    said, judged = fix("order['total'] = 90 * order['quantty']\nassert order['total'] == 180")
    assert "again" not in said and judged == "PASS []"

    run("exec('stock = [3]')")
    said, judged = fix("stock[0] -= 1\nsold = order['quantty']\nassert sold == 2")
    assert "changes `stock`, and what it started from cannot be made again" in said


def test_an_edit_that_only_makes_a_cell_run_again_is_no_fix(run):
    run("order = {'price': 100, 'quantity': 2, 'shipping': 10}")
    run("exec('order.update(price=90)')")
    cell = "order['total'] = order['price'] * order['quantty']\nassert order['total'] == 200"
    run(f"s = get_ipython().run_cell_magic('bonsai', '', {cell!r})")
    run(f"node = s.root.edit({cell.replace('quantty', 'quantity')!r})")
    run("""node = node.edit("order = {'price': 100, 'quantity': 2}", 'cell-order.py')""")
    assert "again ends the failure" in run("print(node.reason)")
    assert run("print(node.verdict, s.best)") == "UNCHECKED None\n"


def test_which_error_is_fixed(run, server):
    run("bonsai = {'age': 40}\nnote = '''\n%bonsai fix\n'''")
    run("age = bonsai['aeg'] + len(note)")
    run("%bonsai fix --model search is it a typo?")
    assert "KeyError: 'aeg'" in run("print(_.root.reason)")
    run("age = bonsai['age'] + len(note)")
    assert "This is its tree, from the record" in run("%bonsai fix")
    assert "has been corrected" in run("%bonsai fix")
    run("print(later)")
    run("later = 1")
    assert "runs now" in run("%bonsai fix")
    assert not server.requests


def test_no_secret_or_data_of_the_kernel_is_sent_or_recorded(run, server):
    key = "sk-" + "Dummy4Sample9q7Lr2Tz" * 2
    run(f"api_key = {key!r}\nclient = {{'key': api_key, 'retries': 3}}")
    run("patients = [('Ann Example', 'asthma'), ('Bo Sample', 'gout')]")
    run("print(client, patients)\ntotal = client['retrys'] + len(patients)")
    server.reset(fence("print(client, patients)\ntotal = client['retries'] + len(patients)"))
    run("s = %bonsai fix -n 1")
    kept = server.prompts[0] + "".join(p.read_text() for p in Path(".bonsai").glob("*.jsonl"))
    assert "retrys" in kept and key not in kept and "asthma" not in kept


def test_in_a_terminal(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    typed = "%load_ext bonsai_nb\nxs = [1, 2]\nlast = xs[2]\n%bonsai fix -n 1 --model search\n"
    argv = [sys.executable, "-m", "IPython", "--simple-prompt", "--no-banner"]
    done = subprocess.run(argv, input=typed, text=True, capture_output=True)
    assert "+last = xs[" in done.stdout, done.stdout + done.stderr
