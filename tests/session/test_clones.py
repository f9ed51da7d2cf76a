import os
import subprocess
import time

import pytest

import bonsai_nb as bonsai
from bonsai_nb.session import clones
from support.github import commit
from support.samples import FIXED


@pytest.mark.slow
def test_old_clones_go_unless_somebody_worked_in_them(project, monkeypatch):
    monkeypatch.setattr(clones, "_KEPT", 2)
    root = bonsai.Session(commit(project), "import calc\nassert calc.add(1, 1) == 2").root
    nodes = [root.edit(f"{FIXED}# {number}\n", "calc.py") for number in range(7)]
    folders = [node.report().parent for node in nodes[:6]]
    assert all(folder.exists() for folder in folders)  # all are from today

    looked_at, edited, added_to, used_again, _, _ = folders
    subprocess.run(["git", "status"], cwd=looked_at, check=True, capture_output=True)
    (edited / "calc.py").write_text("mine")
    (added_to / ".bonsai-reports" / "notes.txt").write_text("mine")
    for folder in folders:
        os.utime(folder.with_suffix(".stamp"), (time.time() - 2 * 86400,) * 2)
    nodes[3].report()
    newest = nodes[6].report().parent

    assert {path for path in newest.parent.iterdir() if path.is_dir()} == {
        edited,
        added_to,
        used_again,
        newest,
    }
    assert (nodes[0].report().parent / "calc.py").read_text() == f"{FIXED}# 0\n"
