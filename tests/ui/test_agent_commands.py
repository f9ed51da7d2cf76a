"""The agent's commands, each in a process of its own, so that every one follows a restart."""

import json
import subprocess
import sys

import pexpect
import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.record import records_of
from support.agent import DONE, FIX, READ, RealBug, call, sent
from support.github import commit
from support.samples import BUGGY, FIXED, PYTEST, contents, edits, eventually, write

CLI = [sys.executable, "-m", "bonsai_nb"]


def cli(*words, cwd=None, typed=""):
    argv = [*CLI, *map(str, words)]
    return subprocess.run(argv, cwd=cwd, input=typed, capture_output=True, text=True, timeout=300)


def git(folder, *words):
    return subprocess.check_output(["git", *words], cwd=folder, text=True)


@pytest.mark.slow
def test_a_real_bug_is_fixed_applied_undone_and_redone(server, tmp_path):
    bug = RealBug(tmp_path)
    server.reset(*bug.replies)
    before = contents(bug.folder)
    given = ["--issue", bug.issue, "--test", bug.test, "--json", "--", *PYTEST, *bug.tests]
    done = cli("run", *given, cwd=bug.folder)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["state"], answer["verdict"]) == (0, "done", "PASS")
    found, read, _, ran, _ = (step["result"] for step in answer["steps"])
    assert f"{bug.path}:" in found and bug.old in read and ran == "Exit code 0.\n-1"
    assert contents(bug.folder) == before

    assert cli("apply", cwd=bug.folder / "src").returncode == 0
    assert bug.new in (bug.folder / bug.path).read_text()
    mine = {"mine.txt": b"made since", "README.md": b"changed since"}
    applied = contents(write(bug.folder, mine))
    assert cli("undo", cwd=bug.folder).returncode == 0 and contents(bug.folder) == before | mine
    assert cli("redo", cwd=bug.folder).returncode == 0 and contents(bug.folder) == applied

    edited = contents(write(bug.folder, {bug.path: applied[bug.path] + b"# mine\n"}))
    refused = cli("undo", cwd=bug.folder)
    assert refused.returncode == 2 and "changed in the meantime" in refused.stderr
    assert contents(bug.folder) == edited


@pytest.mark.parametrize(
    ("last", "code", "words"),
    [
        (call("give_up", reason="I failed.\x1b[2J"), 1, "Gave up: I failed."),
        (lambda request: request.answer(401, {"error": "expired"}), 2, "expired"),
    ],
)
def test_a_run_that_stops_short_exits_non_zero_and_applies_nothing(server, last, code, words):
    folder = write(".", {"calc.py": BUGGY})
    server.reset(FIX, last)
    done = cli("run", "Fix add.", "--apply")
    assert done.returncode == code and words in done.stdout and "\x1b" not in done.stdout
    assert "name it" in cli("apply").stderr and (folder / "calc.py").read_text() == BUGGY
    assert cli("apply", "--node", 2).returncode == 0 and (folder / "calc.py").read_text() == FIXED


def test_the_end_of_input_approves_nothing_and_no_secret_is_printed(server):
    token = "ghp_" + "a1B2" * 9
    folder = write(".", {"calc.py": f"{BUGGY}TOKEN = '{token}'\n"})
    before = contents(folder)
    server.reset(FIX, call("shell", command="rm calc.py"), DONE)
    done = cli("run", "Tidy up.", "-i", "--apply", typed="y\n")
    assert done.returncode == 1 and "`shell rm calc.py` was not approved" in done.stdout
    assert "+    return a + b" in done.stdout and token not in done.stdout + done.stderr
    assert len(server.requests) == 2 and contents(folder) == before


def test_with_no_model_it_says_so_before_it_runs_the_tests(project):
    done = cli("run", "Fix add.", cwd=project)
    assert done.returncode == 2 and done.stderr.startswith("bonsai-nb: This needs a model.")


def test_a_chat_in_a_real_terminal(server):
    folder = write(".", {"calc.py": BUGGY})
    server.reset(READ, "It subtracts.", call("delete", path="calc.py"), FIX, "It adds now.")
    with pexpect.spawn(CLI[0], [*CLI[1:], "chat", "-i"], encoding="utf-8", timeout=90) as terminal:
        for typed, shown in [
            (None, "/help lists commands"),
            ("What does add do?", "It subtracts."),
            ("Fix it.", "Allow? "),
            ("Edit it instead.", "+    return a + b"),
            ("y", "It adds now."),
            ("/apply", "Applied node 2"),
        ]:
            assert (folder / "calc.py").read_text() == BUGGY
            typed and terminal.sendline(typed)
            terminal.expect_exact(shown)
        assert (folder / "calc.py").read_text() == FIXED and "Edit it instead." in sent(server)
        terminal.sendline("/undo")
        terminal.sendline("/quit")
        terminal.expect_exact("Node 2 is not applied")
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 0 and (folder / "calc.py").read_text() == BUGGY


def test_ctrl_c_keeps_the_steps_and_the_same_name_goes_on(server):
    folder, words = write(".", {"calc.py": BUGGY}), ["run", "Fix add.", "--name", "a"]
    server.reset(FIX, server.silence, DONE)
    with pexpect.spawn(CLI[0], [*CLI[1:], *words], timeout=90) as terminal:
        terminal.expect_exact("step 2: reading the prompt")
        eventually(lambda: len(server.requests) == 2)
        terminal.sendintr()
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 130 and (folder / "calc.py").read_text() == BUGGY

    assert cli(*words).returncode == 0 and len(server.requests) == 3
    server.reset(call("write", path="other.txt", content="a"), DONE)
    bonsai.repo(folder).agent("Write.", name="a", records=records_of(folder))
    assert "+    return a + b" in cli(*words).stdout  # replayed, and so the latest again
    assert cli("apply").returncode == 0 and contents(folder) == {"calc.py": FIXED.encode()}


def test_a_chat_follows_the_users_own_edits(server):
    folder = write(".", {"calc.py": BUGGY})

    def meanwhile(text):
        return lambda _: write(folder, {"mine.txt": text}) and "Noted."

    look = call("read", path="mine.txt")
    server.reset(meanwhile("first"), look, FIX, meanwhile("second"), "Fine.", look, "Seen.")
    done = cli("chat", typed="Hello.\nFix add.\nAnd now?\n/apply\nLook again.\n")
    assert "The user has changed mine.txt" in server.prompts[1] and "Hello." in sent(server)
    assert server.prompts[2].endswith("first") and server.prompts[-1].endswith("second")
    assert done.stderr.count("will not see your changes to mine.txt") == 1
    assert cli("undo").returncode == 0
    assert contents(folder) == {"calc.py": BUGGY.encode(), "mine.txt": b"second"}


def test_fix_starts_from_a_stack_trace(server, tmp_path):
    code = "def mean(values):\n    return sum(values) / len(values)\n"
    write(".", {"stats.py": code, "other.py": BUGGY, "main.py": "import stats\nstats.mean([])\n"})
    log = tmp_path / "crash.log"
    log.write_bytes(subprocess.run([sys.executable, "main.py"], capture_output=True).stderr)
    server.reset(
        "```python\nfrom stats import mean\n\ndef test_empty():\n    assert mean([]) == 0\n```",
        edits(("stats.py", "len(values)", "max(len(values), 1)")),
    )
    done = cli("fix", "--error", log, "-n", 1, "--json")
    verdicts = [node["verdict"] for node in json.loads(done.stdout)["nodes"][1:]]
    assert done.returncode == 0 and verdicts == ["REPRODUCED", "PASS"]
    assert "ZeroDivisionError" in server.prompts[1] and code in server.prompts[1]


def test_explain_is_one_request_under_the_same_rules(server, project):
    write(project, {".n0xignore": "private/\n", "private/a.py": "", ".env": "", "a.png": b"\0"})
    server.reset("<think>Hm.</think>It subtracts.")
    done = cli("explain", "calc.py", "Why", "{x}?", cwd=project)
    assert done.stdout == "It subtracts.\n" and BUGGY in server.prompts[0]
    assert "Why {x}?" in server.prompts[0]
    refusals = {"private/a.py": "ignored", ".env": "credentials", "a.png": "binary", "b": "no file"}
    for path, why in refusals.items():
        with pytest.raises(bonsai.InputError, match=why):
            bonsai.repo(project).explain(path)
    assert len(server.requests) == 1


@pytest.fixture
def staged(project, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    write(commit(project), {"calc.py": FIXED, ".env": "MARK=1\n", "unstaged.txt": "MARK\n"})
    git(project, "add", "calc.py", ".env")
    return project


def test_commit_waits_for_a_yes(server, staged):
    message = "fix(calc): add `b` and $(not) subtract it"
    server.reset(f"Here it is:\n```\n{message}\n```")
    first = git(staged, "rev-parse", "HEAD")
    declined = cli("commit", cwd=staged)
    assert declined.returncode == 1 and message in declined.stdout
    assert git(staged, "rev-parse", "HEAD") == first
    assert "+    return a + b" in server.prompts[0] and "MARK" not in sent(server)
    assert cli("commit", cwd=staged, typed="y\n").returncode == 0
    assert git(staged, "log", "-1", "--format=%s") == f"{message}\n"
    assert git(staged, "status", "--short") == "?? unstaged.txt\n"
    assert bonsai.repo(staged).draft_commit() is None


def test_what_git_logs_is_not_taken_for_a_staged_file(server, staged, monkeypatch):
    monkeypatch.setenv("GIT_TRACE", "1")
    server.reset("fix: add")
    repo = bonsai.repo(staged)
    assert repo.commit(repo.draft_commit().id).startswith("Committed")
    assert git(staged, "log", "-1", "--format=%s") == "fix: add\n"


def test_a_draft_is_good_once_and_only_for_what_was_staged(server, staged):
    repo = bonsai.repo(staged)
    server.reset("I changed some things.")
    with pytest.raises(bonsai.ModelError, match="no conventional message"):
        repo.draft_commit()
    server.reset("fix: add")
    stale = repo.draft_commit()
    git(staged, "add", "unstaged.txt")
    with pytest.raises(bonsai.InputError, match="staged has changed"):
        repo.commit(stale.id)
    draft = repo.draft_commit()
    assert repo.commit(draft.id).startswith("Committed") and "not repeated" in repo.commit(draft.id)
    assert git(staged, "rev-list", "--count", "HEAD") == "2\n"


def test_init_map_and_models(project):
    write(project, {"bonsai.toml": "max_steps = 3\n", "a.log": "", "web/a.ts": "function go() {}"})
    assert "Wrote .bonsaiignore.\nKept your bonsai.toml." in cli("init", cwd=project).stdout
    drawn = cli("map", cwd=project).stdout
    assert "│   └── a.ts  go\n" in drawn and "calc.py  add\n" in drawn and "a.log" not in drawn
    assert "tests/  (1 file)" in bonsai.repo(project).map(depth=1)
    guide = cli("models").stdout
    assert "GB  everyday fixes" in guide and "mlx_lm.server" in guide
