import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from support.samples import BUGGY, CHECK, FIXED, PYTEST, contents, eventually, write
from support.server import fence


def cli(*words, cwd=None):
    argv = [sys.executable, "-m", "bonsai_nb", *map(str, words)]
    return subprocess.run(argv, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def test_fix_detects_the_tests_applies_and_undoes(project):
    before = contents(project)
    done = cli("fix", "-n", 1, "--json", cwd=project)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["best"]) == (0, 2)
    assert (
        answer["nodes"][1].items()
        >= {"id": 2, "parent": 1, "activity": "fix", "verdict": "PASS"}.items()
    )
    assert contents(project) == before and not (project / ".bonsai").exists()

    done = cli("fix", project / "calc.py", "-n", 1, "--apply", "--", *PYTEST)
    assert "+    return a + b" in done.stdout
    assert (project / "calc.py").read_text() == FIXED
    again = cli("fix", "--json", cwd=project)
    assert again.returncode == 1 and '"PASS"' not in again.stdout
    assert cli("undo", cwd=project).returncode == 0
    assert contents(project) == before
    assert "Nothing has been applied" in cli("undo", cwd=project).stderr


def test_errors_are_one_line_and_one_object():
    write(".", {"calc.py": BUGGY})
    for words, message in [
        (["absent.py"], "no file or folder"),
        (["KeyError: 'tea'"], "use --error"),
        (["."], "Found no tests"),
        (["calc.py", "--check", CHECK, "--model", "bonsai-4b"], "572 MB.*--download"),
    ]:
        done = cli("fix", *words, "--json")
        assert done.returncode == 2 and "Traceback" not in done.stderr
        assert re.search(message, json.loads(done.stdout)["error"])


def test_a_reply_cannot_steer_the_terminal(server):
    server.reset(fence(f"{FIXED}# \x1b]0;title\x07"))
    write(".", {"calc.py": BUGGY})
    done = cli("fix", "calc.py", "-n", 1, "--check", CHECK)
    assert done.returncode == 0 and "\x1b" not in done.stdout and "\x07" not in done.stdout


def test_models_and_doctor(server):
    names = [model["name"] for model in json.loads(cli("models", "--json").stdout)["models"]]
    assert {"search", "bonsai-4b", "openai:scripted"} <= set(names)
    assert "openai:scripted: It answers" in cli("doctor").stdout
    server.close()
    done = cli("doctor", "--json")
    (broken,) = [check for check in json.loads(done.stdout)["checks"] if check["state"] == "broken"]
    assert done.returncode == 1 and "BONSAI_BASE_URL" in broken["text"]


@pytest.mark.slow
def test_with_no_command_it_serves_the_tour(tmp_path):
    env = os.environ | {"JUPYTER_TOKEN": "t", "JUPYTER_RUNTIME_DIR": str(tmp_path / "runtime")}
    argv = [sys.executable, "-m", "bonsai_nb", "--no-browser"]
    with subprocess.Popen(argv, env=env, stderr=subprocess.DEVNULL) as lab:
        try:
            info = eventually(
                lambda: [f for f in tmp_path.glob("runtime/jpserver-*.json") if f.stat().st_size]
            )
            url = json.loads(info[0].read_text())["url"]
            assert (
                httpx.get(f"{url}?token=t", trust_env=False, timeout=30)
                .headers["location"]
                .startswith("/lab/tree/bonsai-tutorials/tour.ipynb")
            )
            assert "A tour of bonsai_nb" in Path("bonsai-tutorials/tour.ipynb").read_text()
        finally:
            lab.send_signal(signal.SIGTERM)
