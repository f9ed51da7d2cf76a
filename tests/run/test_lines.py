"""The tracer starts late, and must still see every line of the project."""

import sys
from pathlib import Path

import pytest

from bonsai_nb.core.config import load_settings
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import File
from bonsai_nb.run.commands import Command
from bonsai_nb.run.place import Place

PYTHONS = [sys.executable, *map(str, Path.home().glob(".pyenv/versions/3.8.*/bin/python"))]
LIB = b"x = 1\ndef f():\n    return 2\ndef unused():\n    return 3\n"
WAYS = {
    "imported": "import lib; lib.f()",
    "by a thread": "import threading as t; w = t.Thread(target=__import__, args=['lib'])\n"
    "w.start(); w.join(); import lib; lib.f()",
    "compiled": "names = {}; exec(compile(open('lib.py').read(), 'lib.py', 'exec'), names)\n"
    "names['f']()",
    "by a child": "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import lib; lib.f()'])",
}


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("way", WAYS)
def test_lines_are_seen_however_the_code_is_loaded(way, python):
    place = Place.of(Project(), load_settings({}))
    seen = place.run({"lib.py": File(LIB)}, Command((python, "-c", WAYS[way])), Job(), {"lines"})
    ran = {line for files in seen.coverage.lines.values() for line in files.get("lib.py", ())}
    assert ran == {1, 2, 3, 4}, seen.output
