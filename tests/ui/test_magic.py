import re
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

from support.agent import DONE, FIX
from support.samples import BUGGY, FIXED, write
from support.server import fence


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    """Runs a cell in a real kernel, and returns what it printed or raised."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    manager, client = start_new_kernel()

    def run(cell):
        texts = []

        def keep(message):
            content = message["content"]
            texts.append(content.get("text") or content.get("evalue") or "")

        client.execute_interactive(cell, output_hook=keep, timeout=90, stop_on_error=False)
        return "".join(texts)

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_fixing_the_cell_that_raised(run, server, tmp_path):
    (tmp_path / "runs").mkdir()
    counted = f"open({str(tmp_path / 'runs' / 'log')!r}, 'a').write('x')"
    run(f"import random\nrandom.seed(1)\nprices = {{'tea': 2}}\n{counted}")
    run("unrelated = 1")
    run("prices['jam'] = 3")
    run("lucky = random.random()\ntotal = prices.pop('tee') + prices['jam']\ntotal")
    run("%load_ext bonsai_nb")
    repair = "lucky = random.random()\ntotal = prices.pop('tea') + prices['jam']\ntotal"
    server.reset(
        fence("lucky = random.random()\ntotal = 0  # none\ntotal"),
        fence(repair),
        fence(f"# same\n{repair}"),
    )

    said = run(f"s = %bonsai fix -n 3 --write {tmp_path / 'runs'} why isn't {{prices}} $prices")
    assert re.findall(r"\[(\d)\]", said) == ["1", "3"]
    assert (
        "why isn't {prices} $prices" in server.prompts[0] and "KeyError: 'tee'" in server.prompts[0]
    )
    assert (
        run("print([(n.verdict, n.result.output) for n in s.ranked[:2]])")
        == f"{[('UNCHECKED', '5' + chr(10))] * 2}\n"
    )
    assert run("print(prices, 'total' in dir())") == "{'tea': 2, 'jam': 3} False\n"
    assert (tmp_path / "runs" / "log").read_text() == "xx"  # once live, and once for all branches

    run("s.check('assert total == 5 and lucky == 0.13436424411240122')")
    assert run("print(*[n.verdict for n in s.ranked])") == "PASS PASS FAIL\n"


def test_the_search_starts_from_the_earlier_cells(run):
    run(
        "import bonsai_nb; import os; os.environ['MY_KEY'] = 'not-for-the-record'; values = [3, 1, 2]"
    )
    run("last = values[len(values)]\nassert last == 2")
    run("s = %bonsai fix -n 1 --model search")
    assert run("print(s.best.code)").startswith("last = values[len(values) - 1]")
    assert "not-for-the-record" not in next(Path(".bonsai").glob("*.jsonl")).read_text()


def test_a_cell_magic_passes_braces_and_dollars_untouched(run, server):
    run("import bonsai_nb")
    body = 'ages = {"ann": 3}; print(f"{ages}")'
    server.reset(fence(FIXED))
    run(f"%%bonsai\n{body}")
    assert not server.requests
    run(f"%%bonsai why is {{ages}} not $ages\n{body}")
    assert body in server.prompts[0] and "why is {ages} not $ages" in server.prompts[0]


def test_what_cannot_be_fixed_is_said(run, server):
    run("import bonsai_nb")
    assert "No cell has raised" in run("%bonsai fix")
    assert "No such option" in run("%bonsai fix --wrong")
    assert "Commands:" in run("%bonsai")
    run("exec('hidden = []')")
    run("hidden[0]")
    assert "raised IndexError, but run again" in run("%bonsai fix")
    assert not server.requests


def test_the_agents_commands(run, server):
    calc = write(".", {"calc.py": BUGGY}) / "calc.py"
    server.reset(FIX, DONE, "It adds.")
    run("import bonsai_nb")
    assert "waits for approval" in run("s = %bonsai run -i make {add} give $5, it's wrong")
    assert "Task: make {add} give $5, it's wrong" in server.prompts[0]
    assert "Done: Finished." in run("s.runs[-1].approve()") and calc.read_text() == BUGGY
    assert "Applied node 2" in run("%bonsai apply") and calc.read_text() == FIXED
    assert [run("%bonsai explain calc.py").strip() for _ in range(2)] == ["It adds."] * 2
    assert "Undid" in run("%bonsai undo") and calc.read_text() == BUGGY
    assert "calc.py  add" in run("%bonsai map") and len(server.requests) == 3
