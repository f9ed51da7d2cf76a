"""A real Dask cluster, whose workers are other processes that cannot see the project."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import Client, LocalCluster

import bonsai_nb as bonsai
from bonsai_nb.core.config import load_settings
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import File
from bonsai_nb.reducer.start import begin
from bonsai_nb.run.commands import Command
from bonsai_nb.run.place import Place
from bonsai_nb.run.remote import RemotePlace
from support.reducing import contents, tangle
from support.samples import BUGGY, CHECK, FIXED, WRONG, write

MAIN = [sys.executable, "-S", "main.py"]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    home = tmp_path_factory.mktemp("workers")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": home}
    env = {"BONSAI_HOME": str(home), "WHERE": "a worker"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, env=env, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.slow
def test_a_worker_dies_and_the_result_is_that_of_one_machine(client, tmp_path, monkeypatch):
    project = write(tmp_path / "project", tangle(2))
    here = bonsai.reduce(MAIN, project, output=tmp_path / "here-only", max_runs=30)
    monkeypatch.setenv("BONSAI_HOME", str(tmp_path / "no cache"))
    options = {"output": tmp_path / "spread", "max_runs": 30}
    reducer = begin(MAIN, project, options, Job(), executor=client)
    project.rename(tmp_path / "out of reach")
    victims = [psutil.Process(min(client.run(os.getpid).values()))]

    def kill_one(result):
        if result.rejections and victims:
            victims.pop().kill()

    reducer.on_change = kill_one
    result = reducer.run()
    assert not victims and result.verified
    assert contents(result.output) == contents(here.output)


def test_fixes_are_judged_on_workers_and_confined_there(client, tmp_path, bubblewrap):
    outside = tmp_path / "outside.txt"
    check = f"import os\nassert os.environ['WHERE'] == 'a worker'\n{CHECK}"
    s = bonsai.Session(BUGGY, check, executor=client)
    writer = f"import os\nos.system('echo x > {outside}')\n{FIXED}"
    assert [s.root.edit(code).verdict for code in (FIXED, WRONG, writer)] == [
        "PASS",
        "FAIL",
        "PASS",
    ]
    assert not outside.exists()


def test_each_file_is_sent_once():
    sent = []

    class Counting(ThreadPoolExecutor):
        def submit(self, *call):
            sent.append(len(pickle.dumps(call)))
            return super().submit(*call)

    files = {"big": File(os.urandom(100_000)), "small": File(b"one")}
    with Counting(1) as pool:
        remote = RemotePlace(pool, Place.of(Project(), load_settings({})))
        assert remote.run(files, Command(("cat", "small")), Job()).output == "one"
        files["small"] = File(b"two")
        assert remote.run(files, Command(("cat", "small")), Job()).output == "two"
    assert [size > 100_000 for size in sent] == [True, False]
