"""Candidates are forked from an interpreter that has imported the packages, and none of the project."""

import sys
from dataclasses import replace

from bonsai_nb.core.config import load_settings
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import File
from bonsai_nb.run.commands import Command
from bonsai_nb.run.place import Place
from bonsai_nb.run.preloaded import PreloadedPlace

MAIN = """\
import os, sys
print("pytest" in sys.modules, os.listdir(os.environ["TMPDIR"]), sorted(os.listdir()), sys.argv[1:])
import lib, pytest
print(lib.VALUE, hasattr(pytest, "touched"))
pytest.touched = open("left", "w"), open(os.environ["TMPDIR"] + "/left", "w")
sys.exit(3)
"""


def test_no_run_sees_what_another_did_and_a_loop_is_stopped():
    place = replace(Place.of(Project(), load_settings({})), plain=True)
    warm = PreloadedPlace(place, sys.executable, ["pytest", "lib"])
    command = Command((sys.executable, "main.py", "x"), 60, cpu_seconds=0.5)

    def run(lib):
        files = {"main.py": File(MAIN.encode()), "lib.py": File(lib)}
        return warm.run(files, command, Job(), {"lines", "reads"})

    try:
        for value in (1, 2):
            seen = run(b"VALUE = %d\n" % value)
            assert seen.output == f"True [] ['lib.py', 'main.py'] ['x']\n{value} False\n"
            assert seen.exit_code == 3 and seen.coverage.idle.keys() == {"main.py", "lib.py"}
        assert run(b"while True: pass\n").ending == "timed out"
    finally:
        warm.close()
