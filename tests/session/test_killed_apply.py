"""Apply and undo, killed before each of their steps in turn, and on a disk with no room."""

import itertools
import os
import resource
import signal
import subprocess
import sys

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core import limits
from bonsai_nb.core.branch import Candidate
from bonsai_nb.core.config import home
from bonsai_nb.core.events import Provenance
from bonsai_nb.core.snapshot import File, fingerprint
from bonsai_nb.session.actions import propose
from bonsai_nb.session.handles import branch_of, caller_of
from bonsai_nb.session.history import settle
from support.samples import BUGGY, FIXED, write

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")
STEPS = {"os.rename", "os.remove", "os.rmdir", "os.chmod", "os.symlink"}
CHANGES = {
    "calc.py": File(FIXED.encode()),
    "docs/old/a.md": None,
    "docs": File(b"in a folder's place"),
    "tool": None,
    "tool/deep/run": File(b"in a file's place", "executable"),
    "gone/b.txt": None,
    "b.txt": File(b"b"),
    "link": File(b"calc.py", "link"),
}


@pytest.fixture
def node(project):
    write(project, {"docs/old/a.md": "a", "tool": "t", "gone/b.txt": "b"})
    (project / "calc.py").chmod(0o600)
    session = bonsai.Session(project, "from calc import add\nassert add(5, 3) == 8", name="work")
    candidate = Candidate(CHANGES, Provenance("edit"))
    return session[propose(caller_of(session), branch_of(session.root), [candidate])[0].id]


def everything(folder):
    return {
        path.relative_to(folder).as_posix(): (
            path.stat().st_mode,
            path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
    }


def in_child(work):
    if not (pid := os.fork()):
        try:
            work()
            os._exit(0)
        except bonsai.BonsaiError:
            os._exit(2)
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def is_killed(work, step):
    count = itertools.count()

    def kill(event, arguments):
        is_write = event == "open" and arguments[2] & os.O_ACCMODE != os.O_RDONLY
        if (is_write or event in STEPS) and next(count) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    code = in_child(lambda: (sys.addaudithook(kill), work()))
    assert code in (0, -signal.SIGKILL)
    return code != 0


@pytest.mark.parametrize("verb", ["apply", "undo"])
@pytest.mark.slow
def test_after_a_kill_the_project_is_whole_and_agrees_with_the_record(project, node, verb):
    session = node.session
    before = everything(project)
    node.apply()
    after = everything(project)
    session.undo()
    outcomes = set()
    for step in itertools.count():
        if verb == "undo":
            node.apply()
        # A child's call would leave its key on record, for this process to take as a replay.
        tree = caller_of(session).state.tree
        history = caller_of(session).state.history
        work = history.undo if verb == "undo" else history.redo
        was_killed = is_killed(
            lambda work=work: work(caller_of(session).state.roots, replay=False), step
        )
        is_killed(settle, step % 17)
        settle()
        with tree.writing():
            is_applied = bool(tree.in_force("apply"))
        assert everything(project) == (after if is_applied else before), step
        assert not list((home("data") / "applying").iterdir())
        if is_applied:
            session.undo()
        if not was_killed:
            break
        outcomes.add(is_applied)
    assert outcomes == {True, False}


def test_any_command_settles_it_and_spares_what_the_user_did_since(project, node):
    def die_half_way(event, arguments):
        if event == "os.rename" and str(arguments[1]).endswith("run"):
            os.kill(os.getpid(), signal.SIGKILL)

    before = everything(project)
    assert in_child(lambda: (sys.addaudithook(die_half_way), node.apply())) == -signal.SIGKILL
    assert (project / "calc.py").read_text() == FIXED
    for litter in project.rglob(".bonsai-*"):
        litter.unlink()
    write(project, {"b.txt": "mine"})
    done = subprocess.run(
        [sys.executable, "-m", "bonsai_nb", "undo"], capture_output=True, text=True
    )
    assert "taken back" in done.stderr and (project / "calc.py").read_text() == BUGGY
    assert everything(project).keys() == {*before, "b.txt"}
    assert (project / "b.txt").read_text() == "mine"


def test_with_no_room_for_the_record_nothing_is_changed(project, node):
    journal = caller_of(node.session).state.tree.journal.path
    before = everything(project), journal.read_bytes()

    def apply_with_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before[1]) + 10,) * 2)
        node.apply()

    assert in_child(apply_with_little_room) == 2
    assert (everything(project), journal.read_bytes()) == before


@pytest.mark.parametrize("command", ["fix", "reduce"])
def test_a_full_disk_is_an_error_with_exit_code_2(project, command):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30, 30))

    argv = [sys.executable, "-B", "-m", "bonsai_nb", command, "--", "python", "-c", "1/0"]
    done = subprocess.run(argv, cwd=project, capture_output=True, text=True, preexec_fn=no_room)
    assert done.returncode == 2 and "too large" in done.stderr and "Traceback" not in done.stderr


def test_backups_are_bounded_and_those_of_the_first_release_stay(project, node):
    folder = home("data") / "backups" / f"project-{fingerprint(str(project))}"
    early = write(folder / "20200101-000000-abcdef", {"calc.py": "early"})
    stale = write(folder.with_name("other") / "20200101-000000.0-abcdef.backup", {"a": "a"})
    for backup in (early, stale):
        os.utime(backup, (0, 0))
    for _ in range(limits.BACKUPS):
        node.apply()
        node.session.undo()
    assert len(list(folder.iterdir())) == limits.BACKUPS + 1
    assert (early / "calc.py").read_text() == "early" and not stale.exists()
    assert (max(folder.iterdir()) / "calc.py").read_text() == FIXED
