from pathlib import Path

import pytest

from support.agent import DONE, FIX
from support.notebooks import kernel
from support.samples import BUGGY, FIXED, write
from support.server import fence


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    """Runs a cell in a real kernel, and returns what it printed or raised."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    with kernel() as run:
        yield run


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

    run(f"s = %bonsai fix -n 3 --write {tmp_path / 'runs'} why isn't {{prices}} $prices")
    assert (
        "why isn't {prices} $prices" in server.prompts[0] and "KeyError: 'tee'" in server.prompts[0]
    )
    assert (
        run("print([(n.verdict, n.result.output) for n in s.ranked[:2]])")
        == f"{[('UNCHECKED', '5' + chr(10))] * 2}\n"
    )
    assert run("print(prices, 'total' in dir())") == "{'tea': 2, 'jam': 3} False\n"
    assert (tmp_path / "runs" / "log").read_text() == "x"

    run("s.check(f'assert total == 5 and lucky == {random.random()}')")
    assert run("print(*[n.verdict for n in s.ranked])") == "PASS PASS FAIL\n"


def test_the_search_starts_from_the_kernels_variables(run):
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


@pytest.mark.slow
def test_what_the_kernel_has_seen_of_secrets_is_not_sent_recorded_or_shared(run, server):
    marks = ["typed7in9a7cell", "set7by9a7magic", "asked7for9at7a7prompt"]
    run(f"password = '{marks[0]}'")
    run(f"%env API_TOKEN={marks[1]}")
    run(f"secret = {marks[2][::-1]!r}[::-1]")  # as getpass would give it
    run("import os\nkey = 'customer_id'\ndb = [password, os.environ['API_TOKEN'], secret, key]")
    run("del password")
    run("{}[str(db)]")
    run("%load_ext bonsai_nb")
    server.reset(fence("{}.get(str(db))"))
    run("s = %bonsai fix -n 1")
    run("s.export('work.json')")
    assert "customer_id" in server.prompts[0] and "KeyError" in server.prompts[0]
    run("os.environ['API_TOKEN'] + db[0] + 1")
    said = run("%bonsai reduce --no-install --final-runs 1")
    assert list(Path().glob("bonsai-repro/*.ipynb")), said
    files = [path.read_text("latin-1") for path in Path().rglob("*") if path.is_file()]
    assert not [mark for mark in marks if mark in "".join([*files, *server.prompts])]


def test_below_a_mended_cell_the_magic_shows_the_tree_that_mended_it(run, server):
    run("import bonsai_nb\nprices = {'tea': 2}")
    run("cost = prices['tee']")
    server.reset(fence("cost = prices['tea']"))
    run("%bonsai fix -n 1")
    run("1 / 0")
    run("cost = prices['tea']")
    said = run("s = %bonsai fix -n 1")
    assert "Cell 5 runs now" in said and "To fix cell 4, run that again first" in said
    assert run("print(s.ranked[0].code)") == "cost = prices['tea']\n\n"
    assert len(server.requests) == 1
    assert "no file or folder" in run("%bonsai fix gone.ipynb")


def test_a_magic_that_is_run_again_stays_with_its_cell(run, server):
    def shown(id):
        return run("s = %bonsai fix -n 1\nprint(s.root.code)", id)

    cells = {"a": "cost = prices['tee']", "b": "count = len(prises)"}
    server.reset(fence("cost = prices['tea']"), fence("count = len(prices)"))
    run("import bonsai_nb\nprices = {'tea': 2}")
    for id, cell in cells.items():
        run(cell)
        shown(id)
    assert cells["a"] in shown("a")
    run("cost = prices['tea']")
    run("count = len(prices)")
    for _ in range(2):
        said = shown("a")
        assert "Cell 7 runs now" in said and cells["a"] in said

    # To another notebook, that session is only a journal in the same folder.
    run("1 / 0")
    run("cost = prices['tea'] * 2")
    server.reset(fence("1 / 1"))
    assert "1 / 0" in shown("c")


def test_the_widgets_saved_state_holds_no_secret(run):
    key = "ghp_" + "a1B2c3D4e5F6" * 3
    write(".", {"calc.py": f"KEY = {key!r}\n{BUGGY}"})
    run("import bonsai_nb as bonsai, pathlib\nfrom bonsai_nb.session.handles import state_of")
    run("s = bonsai.Session(pathlib.Path('calc.py'), 'assert add(5, 3) == 8')")
    run(f"%%bonsai\nheaders_for_the_service = {{'Authorization': {key!r}}}['auth']")
    run("cell = _")
    state = run("print([state_of(each).widget.early for each in (s, cell)])")
    assert "headers_for_the_service" in state and key[:10] not in state
