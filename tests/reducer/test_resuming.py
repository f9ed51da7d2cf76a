import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.job import Job
from bonsai_nb.reducer.reducer import Reducer
from bonsai_nb.reducer.start import begin
from support.reducing import cli, contents, tangle
from support.samples import eventually, write

MAIN = [sys.executable, "-S", "main.py"]


def outcome(result):
    return contents(result.output), result.candidates, [step[1:] for step in result.steps]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_interrupts_and_jobs_change_nothing(seed, tmp_path, monkeypatch):
    project, chance = write(tmp_path / "project", tangle(seed)), random.Random(seed)
    options = {"max_runs": 30, "final_runs": 1}
    whole = bonsai.reduce(MAIN, project, output=tmp_path / "whole", jobs=1, **options)
    sizes = [step.bytes for step in whole.steps]
    assert whole.verified and sizes == sorted(set(sizes), reverse=True)

    monkeypatch.setenv("BONSAI_HOME", str(tmp_path / "no cache"))
    given = options | {"output": tmp_path / "broken", "jobs": 3}
    reducer, interrupts = begin(MAIN, project, given, Job()), 0
    while True:
        stop = reducer.cache.runs + chance.randint(2, 12)

        def interrupt(reducer=reducer, stop=stop):
            if reducer.cache.runs >= stop:
                reducer.job.cancelled.set()

        reducer.job.on_change = interrupt
        if not (result := reducer.run()).interrupted:
            break
        assert not result.verified and (len(result.steps) == 1 or result.output.is_dir())
        reducer, interrupts = Reducer.resume(project, Job()), interrupts + 1
    assert interrupts and result.output == tmp_path / "broken"
    assert outcome(result) == outcome(whole)


@pytest.mark.slow
def test_resume_after_sigkill_uses_the_project_as_it_was(tmp_path, monkeypatch):
    project = write(tmp_path / "project", tangle(7))
    whole = bonsai.reduce(MAIN, project, output=tmp_path / "whole", max_runs=40)
    monkeypatch.setenv("BONSAI_HOME", str(home := tmp_path / "no cache"))
    words = ["reduce", "--max-runs", "40", "-o", tmp_path / "killed", "--", *MAIN]
    child = subprocess.Popen(
        [sys.executable, "-m", "bonsai_nb", *words], cwd=project, stdin=subprocess.DEVNULL
    )
    eventually(lambda: any(p.read_text().count("\n") > 3 for p in home.rglob("outcomes")), 60)
    child.kill()
    child.wait()
    (project / "main.py").write_text("print('mended since')\n")

    report = json.loads(cli(project, "resume", "--json").stdout)
    assert report["verified"] and report["candidates"] == whole.candidates
    assert contents(tmp_path / "killed") == contents(whole.output)
    with pytest.raises(bonsai.InputError, match="No unfinished reduction"):
        bonsai.resume(project)


@pytest.mark.slow
def test_only_rejections_are_remembered_and_clean_forgets_them(tmp_path):
    project = write(tmp_path / "project", tangle(1))

    def run(name):
        return bonsai.reduce(MAIN, project, output=tmp_path / name, max_runs=20, final_runs=1)

    first, second = run("first"), run("second")
    assert outcome(first) == outcome(second)
    assert len(first.steps) + 2 < second.runs < first.runs
    assert cli(project, "clean").returncode == 0
    assert run("third").runs == first.runs


def test_a_damaged_or_running_reduction_is_not_resumed(tmp_path):
    project = write(tmp_path / "project", tangle(1))
    reducer = begin(MAIN, project, {}, Job())
    with pytest.raises(bonsai.InputError, match="still running"):
        bonsai.resume(project)
    reducer.cache.release()
    (reducer.cache.folder / "files").write_bytes(b"cut short")
    with pytest.raises(bonsai.RecordError, match="damaged"):
        bonsai.resume(project)


def test_a_reduction_saved_in_format_1_goes_on(tmp_path):
    project = write(tmp_path / "project", {"main.py": "1 / 0\n"})
    cache = begin(MAIN, project, {}, Job()).cache
    cache.release()
    here = {"<project>": str(project), "<python>": sys.executable, "<path>": os.environ["PATH"]}
    for name, text in json.loads(
        Path(__file__).with_name("unfinished-v1.json").read_text()
    ).items():
        (cache.folder / name).write_text(re.sub(r"<\w+>", lambda found: here[found[0]], text))
    result = bonsai.resume(project)
    assert result.verified and set(result.files) == {"main.py"}
    assert b"os.environ['A'] = 'x'" in result.files["main.py"].data and result.size < 70
