import json
import subprocess
import sys
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.session.handles import state_of
from support.github import ISSUE, REPRODUCTION
from support.samples import contents, edits, write
from support.server import fence

SUMS = "src/calc/sums.py"


def patch(old, new, path=SUMS, line=2):
    return f"--- a/{path}\n+++ b/{path}\n@@ -{line},2 +{line},2 @@\n-{old}\n+{new}\n \n"


RIGHT = patch("    return a - b", "    return a + b")


def test_an_issue_gets_a_test_then_four_plans_and_reports(library, server, tmp_path):
    replies = [edits((SUMS, "a - b", new)) for new in ("a + b", "a * b", "a + b + (not a)")]
    server.reset(fence(REPRODUCTION), *replies, "It is fine as it is.")
    before = contents(library)
    for _ in range(2):
        session = bonsai.repo(library).session(ISSUE, name="work")
        nodes = session.fix(hint="No new dependencies.")
    assert len(server.requests) == 5
    assert sorted(node.verdict for node in nodes) == ["FAIL", "INVALID", "PARTIAL", "PASS"]
    assert {node.parent for node in nodes} == {session.reproduction}
    assert len({node.provenance.strategy for node in nodes}) == 4
    for part in ("No new dependencies.", "returns 2", REPRODUCTION, "assert 2 == 8"):
        assert part in server.prompts[-1]
    assert "test_unrelated" not in server.prompts[-1]
    assert contents(library) == before
    assert "greet" not in json.dumps(
        [event.to_json() for event in state_of(session).tree.events if event.kind != "shared"]
    )

    reports = session.best.report()
    names = {"setup.log", "build.log", "test.log", "changes.diff", "report.md", "report.json"}
    assert names <= {path.name for path in reports.iterdir()}
    assert json.loads((reports / "report.json").read_text())["changed_files"] == [
        SUMS,
        "tests/test_bonsai_repro.py",
    ]
    status = subprocess.check_output(["git", "status", "--short"], cwd=reports.parent, text=True)
    assert status.split() == ["M", SUMS, "??", "tests/test_bonsai_repro.py"]
    subprocess.run(["git", "apply", reports / "changes.diff"], cwd=library, check=True)
    assert (library / SUMS).read_bytes() == (reports.parent / SUMS).read_bytes()


@pytest.mark.slow
def test_one_repair_round_feeds_the_failure_back(library, server):
    def reply(request):
        is_repair = "fell short" in request.body["messages"][-1]["content"]
        return edits((SUMS, "a * b", "a + b") if is_repair else (SUMS, "a - b", "a * b"))

    server.reset(reply)
    session = bonsai.repo(library).session(ISSUE)
    session.reproduce(REPRODUCTION)
    wrong, _, repaired = sorted(session.fix(n=2), key=lambda node: node.id)
    assert (repaired.verdict, repaired.parent) == ("PASS", wrong)
    assert "assert 15 == 8" in server.prompts[-1] and len(server.requests) == 3


@pytest.mark.slow
def test_patches_are_judged_in_the_same_way(library):
    session = bonsai.repo(library).session(ISSUE)
    session.reproduce(REPRODUCTION)
    write(".", {"windows.diff": ("\ufeff" + RIGHT.replace("\n", "\r\n")).encode()})
    skip = patch(
        "from calc import add",
        "from calc import add; __test__ = False",
        "tests/test_bonsai_repro.py",
        1,
    )
    given = {
        RIGHT: "PASS",
        Path("windows.diff"): "PASS",
        RIGHT.replace("a/src", "src").replace("b/src", "src"): "PASS",
        patch("    return a - b", "    return a - b  # fixed"): "FAIL",
        skip: "FAIL",
        patch("    return b", "    return a"): "INVALID",
        "--- /dev/null\n+++ b/../out\n@@ -0,0 +1 @@\n+x\n": "INVALID",
        "": "INVALID",
    }
    assert [node.verdict for node in session.patch(*given)] == list(given.values())


@pytest.mark.slow
def test_a_flaky_neighbour_is_set_aside(library, tmp_path):
    (tmp_path / "runs").mkdir()
    flaky = f"""
        import os
        def test_coin():
            runs = len(os.listdir({str(tmp_path / "runs")!r}))
            open(f"{tmp_path}/runs/{{runs}}", "w").close()
            assert runs % 2 == 0
    """
    session = bonsai.repo(write(library, {"tests/test_coin.py": flaky})).session(
        ISSUE, write=tmp_path / "runs"
    )
    session.reproduce(REPRODUCTION)
    (node,) = session.patch(RIGHT)
    assert node.verdict == "PASS" and "test_coin" in node.reason


def test_locating_ranks_source_functions_and_what_the_test_runs(library, server):
    write(library, {".venv/pyvenv.cfg": "", ".venv/lib/add.py": f"'''{ISSUE}'''\ndef add(): pass"})
    assert bonsai.repo(library).session(ISSUE).locate()[0] == (SUMS, ["add", "parse"])
    vague = bonsai.repo(library).session("The name in the result is off")
    assert vague.locate()[0].path == "src/calc/words.py"
    assert vague.locate(REPRODUCTION)[0].path == SUMS
    trace = 'File "/srv/lib/calc/sums.py", line 99, in parse\nValueError'
    assert bonsai.repo(library).session(trace).locate()[0].functions[0] == "parse"
    server.reset("parse, text")
    assert bonsai.repo(library).session("It is broken").locate(ask=True)[0].functions[0] == "parse"


@pytest.mark.slow
def test_the_command_line(library):
    write(
        ".",
        {
            "issue.md": ISSUE,
            "mine.py": REPRODUCTION,
            "passes.py": REPRODUCTION.replace("8", "2"),
            "a.diff": RIGHT,
        },
    )

    def cli(command, *words):
        argv = [
            sys.executable,
            "-m",
            "bonsai_nb",
            command,
            library,
            "--issue",
            "issue.md",
            "--json",
            *words,
        ]
        done = subprocess.run(argv, capture_output=True, text=True)
        return done.returncode, json.loads(done.stdout)

    assert cli("locate")[1]["files"][0] == {"path": SUMS, "functions": ["add", "parse"]}
    code, answer = cli("reproduce", "--test", "mine.py")
    assert (code, answer["verdict"]) == (0, "REPRODUCED")
    code, answer = cli("reproduce", "--test", "passes.py")
    assert (code, answer["verdict"]) == (1, "NOT_REPRODUCED")
    assert cli("reproduce")[1]["verdict"] == "REPRODUCED"
    write(".", {"issue.md": "Sums are too small."})
    assert "needs a model" in cli("reproduce")[1]["error"]
    assert cli("fix", "--test", "passes.py", "--patch", "a.diff")[0] == 1
    code, answer = cli("fix", "--test", "mine.py", "--patch", "a.diff", "--apply")
    assert (code, answer["nodes"][-1]["verdict"]) == (0, "PASS")
    assert Path(answer["nodes"][-1]["reports"], "report.md").exists()
    assert "a + b" in (library / SUMS).read_text()


@pytest.mark.slow
def test_a_test_that_the_project_has_is_not_applied_again(library):
    write(library, {"tests/test_mine.py": REPRODUCTION})
    before = contents(library)
    session = bonsai.repo(library).session(ISSUE)
    session.reproduce(library / "tests/test_mine.py")
    session.patch(RIGHT)[0].apply()
    assert contents(library).keys() == before.keys()
