import json
import math
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

import bonsai_nb as bonsai
from bonsai_nb.bisection import bisector
from bonsai_nb.core.events import Tried
from bonsai_nb.session.handles import state_of
from support.histories import BAD, GOOD, SCRIPT, commit, git, history
from support.samples import write

CHECK = [sys.executable, "check.py"]


@pytest.fixture(autouse=True)
def as_if_the_check_were_slow(monkeypatch):
    """A quick check is repeated for as long as this."""
    monkeypatch.setattr(bisector, "_QUICK_SECONDS", 0)


@pytest.fixture
def line(tmp_path):
    """Five commits, of which the third breaks it."""
    folder = tmp_path / "p"
    ids = [commit(folder, {"calc.py": GOOD, "helper.py": "", "check.py": SCRIPT}, "start")]
    ids.append(commit(folder, {"notes.txt": "a\n"}))
    ids.append(commit(folder, {"calc.py": f"# sums\n{BAD}", "notes.txt": "b\n"}, "skip the header"))
    ids.append(commit(folder, {"calc.py": f"import os\n# sums\n{BAD}"}))
    ids.append(commit(folder, {"notes.txt": "c\n"}))
    return folder, ids


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_command_names_the_commit_and_its_lines_and_touches_nothing(line):
    folder, ids = line
    write(folder, {"notes.txt": "staged\n"})
    git(folder, "add", "notes.txt")
    before = everything_in(folder)

    def run(*words):
        argv = [sys.executable, "-m", "bonsai_nb", *words]
        return subprocess.run(argv, cwd=folder, capture_output=True, text=True)

    done = run("bisect", "--good", "HEAD~4", "--json", "--", *CHECK)
    found = json.loads(done.stdout)
    assert (done.returncode, found["commit"]) == (0, ids[2]) and found["runs"] > 4
    changed = [text for text in found["diff"].splitlines()[3:] if text[0] in "+-"]
    assert changed == ["-    for x in xs:", "+    for x in xs[1:]:"]
    assert everything_in(folder) == before
    assert run("apply").returncode == 0
    assert (folder / "calc.py").read_text() == f"import os\n# sums\n{GOOD}"


def test_what_git_logs_is_not_taken_for_a_commit_or_a_folder(line, monkeypatch):
    folder, ids = line
    monkeypatch.setenv("GIT_TRACE", "1")
    assert bonsai.Session(folder, CHECK).bisect("HEAD~4").commit == ids[2]


def test_merges_and_broken_commits(tmp_path):
    good, culprit = history(tmp_path / "p", seed=1)
    found = bonsai.Session(tmp_path / "p", CHECK).bisect(good)
    assert culprit in found.suspects and found.commit in (culprit, None)


def test_a_culprit_in_a_broken_stretch_gives_a_range(line):
    folder, ids = line
    git(folder, "reset", "-q", "--hard", ids[1])
    broken = [commit(folder, {"helper.py": "assert 0, 2"}), commit(folder, {"calc.py": BAD})]
    mended = commit(folder, {"helper.py": ""})
    found = bonsai.Session(folder, CHECK).bisect(ids[0])
    assert (found.commit, found.suspects, found.diff) == (None, [*broken, mended], "")
    assert [v.state for v in found.tried][-3:] == ["skipped", "skipped", "bad"]


def test_uncommitted_work_can_be_the_culprit(line):
    folder, ids = line
    git(folder, "reset", "-q", "--hard", ids[1])
    write(folder, {"calc.py": BAD})
    found = bonsai.Session(folder, CHECK).bisect("HEAD")
    assert (found.commit, found.node.verdict) == ("uncommitted", "PASS")


@pytest.mark.slow
def test_a_test_that_is_newer_than_the_bug_is_run_on_old_commits(line):
    folder, ids = line
    tests = "from calc import total\ndef test_never(): assert 0\ndef test_two(): assert total([1, 2]) == 3"
    commit(folder, {"test_calc.py": tests})
    assert bonsai.Session(folder, [sys.executable, "-m", "pytest"]).bisect(ids[0]).commit == ids[2]


@pytest.mark.slow
def test_a_flaky_failure_gives_the_true_commit(line, monkeypatch):
    monkeypatch.setattr(bisector, "_QUICK_SECONDS", math.inf)
    folder, ids = line
    write(folder, {"flaky.py": "import os\nif os.urandom(1)[0] < 150:\n    import check\n"})
    assert bonsai.Session(folder, [sys.executable, "flaky.py"]).bisect(ids[0]).commit == ids[2]


@pytest.mark.slow
def test_on_an_executor(line):
    folder, ids = line
    write(folder, {"there.py": "import os\nif 'ON_A_WORKER' in os.environ:\n    import check\n"})
    before = everything_in(folder)
    mark = {"initializer": exec, "initargs": ["import os; os.environ['ON_A_WORKER'] = '1'"]}
    with ProcessPoolExecutor(2, get_context("spawn"), **mark) as workers:
        session = bonsai.Session(folder, [sys.executable, "there.py"], executor=workers)
        found = session.bisect(ids[0])
        assert (found.commit, found.node.verdict) == (ids[2], "PASS")
    assert everything_in(folder) == before


@pytest.mark.slow
def test_an_issues_example_is_the_check(line):
    folder, ids = line
    case = "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self): calc.total([])"
    # An earlier fix brought its own reproduction, which is no longer special.
    commit(folder, {"tests/test_calc.py": case, "tests/test_bonsai_a.py": case})
    report = "Wrong sum\n\n```python\nfrom calc import total\ntotal([1, 2])  # 2, should be 3\n```"
    session = bonsai.repo(folder).session(report)
    assert session.reproduce().verdict == "REPRODUCED"
    found = session.bisect(ids[0])
    assert (found.commit, found.node.verdict) == (ids[2], "PASS")


def test_an_uncommitted_check_is_run_at_a_named_bad_end_too(line):
    folder, ids = line
    git(folder, "tag", "calc@1.0", ids[0])  # which is no release to download
    write(folder, {"new.py": SCRIPT})
    found = bonsai.Session(folder, [sys.executable, "new.py"]).bisect("calc@1.0", ids[3])
    assert found.commit == ids[2]


def test_the_commit_that_only_made_a_test_script_stricter_is_not_blamed(tmp_path):
    folder, first = tmp_path / "p", {"calc.py": GOOD, "helper.py": "", "test_all.py": "import calc"}
    good, culprit = commit(folder, first), commit(folder, {"calc.py": BAD})
    commit(folder, {"test_all.py": SCRIPT})
    assert bonsai.Session(folder, [sys.executable, "test_all.py"]).bisect(good).commit == culprit


def test_a_broken_build_is_the_failure_and_a_hooks_variables_lead_nowhere(line, monkeypatch):
    folder, ids = line
    session = bonsai.repo(folder).session(check=CHECK, build=CHECK)
    before = everything_in(folder)
    monkeypatch.setenv("GIT_DIR", str(folder / ".git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(folder))
    assert session.bisect(ids[0]).commit == ids[2] and everything_in(folder) == before


def test_a_range_is_not_given_for_a_failure_from_before_the_branches_parted(line):
    folder, ids = line
    git(folder, "checkout", "-q", "-b", "mended")
    commit(folder, {"calc.py": GOOD})
    git(folder, "checkout", "-q", ids[4])
    commit(folder, {"helper.py": "def (:"})
    commit(folder, {"helper.py": ""})
    with pytest.raises(bonsai.InputError, match="It already fails at"):
        bonsai.Session(folder, CHECK).bisect("mended")


@pytest.mark.slow
def test_it_replays_and_resumes(line):
    folder, ids = line
    first = bonsai.Session(folder, CHECK, "s")
    state = state_of(first)

    def stop_midway():
        if any(isinstance(e, Tried) and e.version == ids[2] for e in state.tree.events):
            for job in state.jobs:
                job.cancelled.set()

    state.tree.listeners.append(stop_midway)
    with pytest.raises(bonsai.Cancelled):
        first.bisect(ids[0])
    resumed = bonsai.Session(folder, CHECK, "s")
    found = resumed.bisect(ids[0])
    events = state_of(resumed).tree.events
    assert (
        found.commit == ids[2] and len({e.bisection for e in events if isinstance(e, Tried)}) == 1
    )
    again = bonsai.Session(folder, CHECK, "s")
    count = len(state_of(again).tree.events)
    assert again.bisect(ids[0]).diff == found.diff and len(state_of(again).tree.events) == count


@pytest.mark.slow
def test_a_url_and_a_shallow_clone(line, tmp_path):
    folder, ids = line
    session = bonsai.repo(folder.as_uri(), trust=True, setup=[]).session(check=CHECK)
    assert session.bisect(ids[0]).commit == ids[2]
    git(tmp_path, "clone", "-q", "--depth=2", folder.as_uri(), "shallow")
    with pytest.raises(bonsai.InputError, match="shallow"):
        bonsai.Session(tmp_path / "shallow", CHECK).bisect(ids[0])
    git(tmp_path / "shallow", "fetch", "-q", "--depth=1", "origin", ids[0])
    with pytest.raises(bonsai.InputError, match="as far back as this history goes"):
        bonsai.Session(tmp_path / "shallow", CHECK).bisect(ids[0])


def test_pasted_code_is_run_in_the_repository_around_it(line, monkeypatch):
    folder, ids = line
    (folder / "notebooks").mkdir()
    monkeypatch.chdir(folder / "notebooks")
    code = "import sys\nsys.path.append('..')\nfrom calc import total\n1 / total([5])\n"
    assert bonsai.Session(code).bisect(ids[0]).commit == ids[2]


@pytest.mark.slow
def test_what_it_found_leads_the_prompt_and_answers_questions(line):
    folder, ids = line
    s = bonsai.Session(folder, CHECK)
    found = s.bisect(ids[0])
    assert "It worked before this change, now at calc.py:5" in s.root.prompt
    lucky = s.root.edit(BAD.replace("result = 0", "result = len(xs) - 1"), "calc.py")
    assert lucky.verdict == "PASS"
    s.distinguish()
    assert (lucky.verdict != "PASS", s.best) == (True, found.node)


@pytest.mark.parametrize("why", ["large", "private"])
@pytest.mark.slow
def test_a_change_to_data_can_be_the_culprit_and_is_not_shown(tmp_path, why):
    folder, rows = tmp_path / "p", "1" * 999 + "\n"
    rows *= 5500 if why == "large" else 1
    good = commit(
        folder, {"rows.txt": rows, "check.py": "rows = open('rows.txt').read().split()\n"}
    )
    commit(folder, {"check.py": "rows = open('rows.txt').read().split()\nint(rows[-1])\n"})
    culprit = commit(folder, {"rows.txt": rows + "n/a\n"})
    commit(folder, {"notes.txt": "a"})
    write(folder, {".bonsaiignore": "rows.txt" if why == "private" else ""})
    found = bonsai.Session(folder, CHECK).bisect(good)
    assert (found.commit, found.diff, found.node) == (culprit, "", None)
    assert "rows.txt is not shown" in found.summary


def test_bad_input(line, project):
    folder, ids = line
    s = bonsai.Session(folder, CHECK)
    for ends, message in [
        (["v9"], "no commit, tag or branch 'v9'"),
        (["--all"], "no commit, tag or branch"),
        ([ids[3]], "is not good: it fails too"),
        ([ids[0], ids[1]], "passes at the bad end"),
        ([ids[3], ids[1]], "must be the older one"),
        ([""], "Name a version"),
    ]:
        with pytest.raises(bonsai.InputError, match=message):
            s.bisect(*ends)
    with pytest.raises(bonsai.InputError, match="not in a git repository"):
        bonsai.Session(project, "assert 0").bisect("HEAD")
    with pytest.raises(bonsai.InputError, match="not in a git repository"):
        bonsai.Session("x = 1", "assert x == 2").bisect("HEAD")
