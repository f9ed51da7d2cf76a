"""macOS and Windows, simulated: every module imports, and what is missing there is named."""

import json
import os
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.check import Check
from bonsai_nb.core.project import Project
from bonsai_nb.session.opening import relative_folder
from bonsai_nb.session.source import Subject
from support.samples import BUGGY, CHECK, FIXED, ROOT, write
from support.server import fence

FIX = ("fix", "calc.py", "-n", "1", "--check", CHECK)


def on(platform, *words, **variables):
    argv = [sys.executable, "-P", ROOT / "tests/support/elsewhere.py", platform, *words]
    env = os.environ | variables
    done = subprocess.run(
        argv, env=env, input="", capture_output=True, errors="replace", timeout=120
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.mark.slow
def test_on_macos_code_runs_only_once_trusted_and_the_search_works():
    write(".", {"calc.py": f"open({str(Path('ran').resolve())!r}, 'w')\n{BUGGY}"})
    refused = on("darwin", *FIX)
    assert refused.returncode == 2 and not Path("ran").exists()
    assert "all your permissions" in refused.stderr and "--trust" in refused.stderr

    done = on("darwin", *FIX, "--trust")
    assert "not confined" in done.stdout and "+    return a + b" in done.stdout


@pytest.mark.slow
def test_on_windows_the_search_gives_way_to_a_model(server):
    write(".", {"calc.py": f"print('→')\n{BUGGY}"})
    searched = on("win32", *FIX, "--trust", "--model", "search")
    assert searched.returncode == 1
    assert "it needs fork" in searched.stderr and "--model bonsai-4b" in searched.stderr

    server.reset(fence(f"print('→')\n{FIXED}"))
    done = on("win32", *FIX, "--apply", PYTHONIOENCODING="cp1252")  # as a pipe has there
    assert done.returncode == 0 and r"print('\u2192')" in done.stdout
    assert Path("calc.py").read_text("utf-8") == f"print('→')\n{FIXED}"


@pytest.mark.slow
def test_on_windows_the_doctor_notes_what_is_missing():
    checks = json.loads(on("win32", "doctor", "--json").stdout)["checks"]
    states = {check["name"]: check["state"] for check in checks}
    assert states["confinement"] == states["search"] == "note" and "broken" not in states.values()


def test_earlier_cells_need_fork(monkeypatch):
    monkeypatch.delattr(os, "fork")
    with pytest.raises(bonsai.CheckError, match="cells needs fork"):
        bonsai.Session("print(total)", Check(setup=("total = 1",)))


def test_a_link_that_windows_forbids_names_the_setting(monkeypatch):
    def refuse(*_):
        error = OSError("A required privilege is not held by the client")
        error.winerror = 1314
        raise error

    write(".", {"data/rows.csv": ""})
    monkeypatch.setattr(os, "symlink", refuse)
    with pytest.raises(bonsai.CheckError, match=r"link for data.*Developer Mode"):
        bonsai.Session(BUGGY, CHECK)


def test_an_unconfined_program_that_cannot_start_is_named(monkeypatch, project):
    write(project, {"check.sh": b"#!/bin/sh\r\nexit 1\r\n"}).joinpath("check.sh").chmod(0o755)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr("bonsai_nb.run.sandbox.works", lambda kind: False)
    with pytest.raises(bonsai.CheckError, match=r"Cannot start \./check\.sh"):
        bonsai.Session(project, ["./check.sh"], trust=True)


def test_a_project_on_another_drive_is_recorded_by_its_whole_path():
    subject = Subject("folder", Project(PureWindowsPath(r"D:\work\calc")), None)
    assert relative_folder(subject, PureWindowsPath(r"C:\Users\me")) == "D:/work/calc"
