"""What holds for every way of running: checks, cells, workers, reductions and the agent's shell."""

import multiprocessing
import os
import pickle
import random
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.cache import note_use
from bonsai_nb.core.check import Check
from bonsai_nb.core.config import load_settings
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project, read_project
from bonsai_nb.core.snapshot import File
from bonsai_nb.reducer.inventory import take_inventory
from bonsai_nb.run import commands
from bonsai_nb.run.commands import Command
from bonsai_nb.run.kernel_place import KernelPlace
from bonsai_nb.run.place import Place
from bonsai_nb.run.preloaded import PreloadedPlace
from bonsai_nb.run.remote import RemotePlace
from bonsai_nb.session.handles import state_of
from support.notebooks import code, save
from support.samples import BUGGY, CHECK, FIXED, write

LOOK = """
import os, sys, tempfile
for top in (".", tempfile.gettempdir(), *{hidden}):
    for folder, inner, names in os.walk(top):
        inner[:] = [name for name in sorted(inner) if not name.startswith(("bonsai-", "pytest-"))]
        # Our own checkout may be in /tmp, and is then shown, read-only.
        inner[:] = [name for name in inner if not sys.prefix.startswith(f"{{folder}}/{{name}}/")]
        for path in sorted(os.path.join(folder, name) for name in names):
            print(os.path.relpath(path, top), oct(os.lstat(path).st_mode), open(path).read()[:20])
"""
# A notebook's run keeps no output, so this check says it by failing.
TELL = """
import contextlib, io
with contextlib.redirect_stdout(printed := io.StringIO()):
    _ = exec(open("m.py").read(), {})
assert not printed.getvalue(), printed.getvalue()
"""
MISCHIEF = [
    "open('new.txt', 'w').write('x')",
    "open('data/a.txt', 'w').write('A')",  # the same size
    "s = os.stat('data/b.txt'); open('data/b.txt', 'w').write('B');"
    " os.utime('data/b.txt', ns=(s.st_atime_ns, s.st_mtime_ns))",
    "os.chmod('data/a.txt', 0o700)",
    "open('made.txt', 'a').write('more')",
    "open(tempfile.gettempdir() + '/cache', 'w').write('x')",
    "os.makedirs('deep/er'); open('deep/er/x', 'w').close(); os.chmod('deep', 0)",
    "shutil.rmtree('data'); os.symlink(OUTSIDE, 'data')",
    "os.remove('made.txt'); os.symlink(OUTSIDE + '/keep.txt', 'made.txt')",
    "here = os.getcwd(); os.rename(here, here + '2'); os.symlink(OUTSIDE, here)",
    "t = tempfile.gettempdir(); shutil.rmtree(t); os.symlink(OUTSIDE, t)",
]


def a_way_to_run(way, stack):
    """Gives a function from a script to what it printed."""
    place = Place.of(Project(), load_settings({}))
    plain = replace(place, plain=True)
    program = Command((sys.executable, "m.py"))
    check = commands.for_check(Check(), "m.py")
    earlier = "open('made.txt', 'w').write('by a cell')"
    if way == "notebook":
        notebook = save("n/n.ipynb", code(earlier))
        runner = state_of(bonsai.Session(notebook, TELL)).judge.runner

        def run(files):
            seen = runner.observe({**runner.project.files, **files}, Job())
            return replace(seen, output="".join(seen.messages.values()))

        return run
    if way == "remote":  # in another process, so that all must be pickled
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        place = RemotePlace(stack.enter_context(pool), place)
    elif way == "kernel":
        place = KernelPlace(place, None, [earlier])
    elif way == "preloaded":
        plain = stack.enter_context(closing(PreloadedPlace(plain, sys.executable, ["json"])))
    elif way == "stranger":  # as the agent's shell runs
        plain = place.as_stranger()
    if way in ("plain", "preloaded", "stranger"):
        return lambda files: plain.run(files, program, Job())
    return lambda files: place.run(files, check, Job(), {"tests"})


@pytest.mark.parametrize(
    "way", ["here", "plain", "stranger", "preloaded", "kernel", "notebook", "remote"]
)
def test_no_run_sees_what_another_wrote(way, confinement, tmp_path):
    outside = write(tmp_path / "outside", {"keep.txt": "mine"})
    with ExitStack() as stack:
        run_files = a_way_to_run(way, stack)

        def run(script):
            files = {"m.py": script, "data/a.txt": "a", "data/b.txt": "b"}
            return run_files({path: File(text.encode()) for path, text in files.items()})

        # Landlock cannot give a run folders of its own in these places.
        hidden = ["/tmp", "/dev/shm"] if confinement == "bubblewrap" else []
        look = LOOK.format(hidden=hidden)
        first = run(look).output
        assert "data/a.txt" in first and ("by a cell" in first) == (way in ("kernel", "notebook"))
        steps = random.Random(way).sample(MISCHIEF, len(MISCHIEF))
        for number, some in enumerate((steps[:4], steps[4:8], steps[8:])):
            some += [f"open('{folder}/cache-of-a-run', 'w').write('x')" for folder in hidden]
            tries = "".join(f"try:\n    {step}\nexcept OSError:\n    pass\n" for step in some)
            seen = run(f"import os, shutil, tempfile\nOUTSIDE = {str(outside)!r}\n{tries}")
            assert not seen.failing and seen.exit_code == 0, seen.output
            assert run(f"{look}# {number}").output == first, (
                some
            )  # new text, so nothing is recalled
    assert [(p.name, p.read_text()) for p in outside.iterdir()] == [("keep.txt", "mine")]


def test_cells_can_share_memory_between_processes(confinement):
    setup = "import multiprocessing\nlock = multiprocessing.Lock()"
    place = KernelPlace(Place.of(Project(), load_settings({})), None, [setup])
    files = {"m.py": File(b"with lock, multiprocessing.Pool(1) as p: print(p.map(abs, [-2]))")}
    for _ in range(2):
        assert place.run(files, commands.for_check(Check(), "m.py"), Job()).output == "[2]\n"


@pytest.mark.parametrize("seed", range(8))
def test_a_session_and_a_reduction_leave_out_the_same_private_files(seed, tmp_path):
    chance = random.Random(seed)
    folders = ["", "data/", "data/raw/", "src/", "src/deep/"]
    names = ["a.py", "b.csv", "notes.txt", ".env", "id_rsa", ".npmrc"]
    files = {folder + name: "x" for folder in folders for name in chance.sample(names, 4)}
    for folder in chance.sample(folders, 3):
        patterns = chance.sample(["*.csv", "raw/", "notes.txt", "!b.csv", "/a.py", "deep"], 2)
        files[folder + chance.choice([".bonsaiignore", ".n0xignore"])] = "\n".join(patterns)
    files |= {"old/bonsai-manifest.json": "{}", "old/a.py": "x"}
    root = write(tmp_path / "p", files)
    taken = set(read_project(root).files)
    assert taken == {path for path in take_inventory(root).files if path in files}
    assert taken and not any(Path(path).name in (".env", "id_rsa") for path in taken)
    assert "old/a.py" not in taken


def test_a_nested_ignore_file_keeps_a_file_out_of_a_reproduction(tmp_path):
    main = "import os\nassert not os.path.exists('data/people.csv') or 1\nraise KeyError(1)\n"
    files = {"main.py": main, "data/.bonsaiignore": "people.csv", "data/people.csv": "Ann"}
    root = write(tmp_path / "p", files)
    result = bonsai.reduce([sys.executable, "main.py"], cwd=root, keep="data/*", max_runs=0)
    assert "data/people.csv" not in result.files and "data/people.csv" in " ".join(result.notes)


def test_a_projects_file_cannot_widen_the_root_unasked(tmp_path):
    files = {"app/bonsai.toml": '[reduce]\nroot = ".."', "app/main.py": "1 / 0", "other/x": "x"}
    root = write(tmp_path / "p", files)
    with pytest.raises(bonsai.ConsentError, match="sets root"):
        bonsai.reduce([sys.executable, "main.py"], cwd=root / "app")


@pytest.mark.slow
def test_an_earlier_reduction_is_not_part_of_the_project(project):
    check = [sys.executable, "-m", "pytest", "-q"]
    assert bonsai.reduce(check, cwd=project, max_runs=0, no_install=True).output.parent == project
    assert bonsai.Session(project, check).root.edit(FIXED, "calc.py").verdict == "PASS"


def test_a_worker_uses_the_projects_own_python(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    (site,) = project.glob(".venv/lib/*/site-packages")
    (site / "only_here.py").touch()
    with ThreadPoolExecutor(1) as pool:
        s = bonsai.Session(project / "calc.py", f"import only_here\n{CHECK}", executor=pool)
        assert s.root.edit(FIXED).verdict == "PASS"


def test_a_pasted_session_can_be_reduced():
    check = ">>> add(5, 3)\n8\n>>> add(1, '')\nTraceback (most recent call last):\nTypeError: no"
    node = bonsai.Session(f"{BUGGY}\n\ndef spare():\n    return 1\n", check).reduce()
    assert node.verdict == "REPRODUCED" and "AssertionError: 2" in node.reason


def test_a_place_can_be_sent(project):
    place = pickle.loads(pickle.dumps(Place.of(read_project(project), load_settings({}))))
    assert place.run(place.project.files, Command(("cat", "calc.py")), Job()).output == BUGGY


def test_a_folder_that_the_command_names_keeps_its_grant(project, tmp_path, confinement):
    inner = write(tmp_path / "out" / "logs", {"old": ""})
    place = Place.of(read_project(project), load_settings({"write": [tmp_path / "out"]}))
    command = Command(("sh", "-c", 'touch "$0/new"', str(inner)))
    assert place.run(place.project.files, command, Job()).exit_code == 0
    assert (inner / "new").exists()


def test_a_cache_keeps_its_most_recent_entries(tmp_path):
    for days in range(1, 6):
        write(tmp_path / "cache" / str(days), {"file": "x"})
        os.utime(tmp_path / "cache" / str(days), (0, time.time() - days * 90_000))
    note_use(tmp_path / "cache" / "5", keep=2)
    assert sorted(os.listdir(tmp_path / "cache")) == ["1", "5"]
