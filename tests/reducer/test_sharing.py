import hashlib
import json
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.config import remember_trust
from support.faults import FAKE_TOKEN
from support.reducing import reduced, texts
from support.samples import write

MAIN = ["python3", "main.py"]
FILES = {"main.py": "import os\nfrom lib import share\nshare(int(os.environ['PEOPLE']))\n"}
FILES |= {"lib.py": "def share(n):\n    return 1 / n\n"}
MANIFEST = "bonsai-manifest.json"


@pytest.fixture(autouse=True)
def people(monkeypatch):
    monkeypatch.setenv("PEOPLE", "0000000")


def test_any_edit_addition_or_deletion_is_caught(tmp_path):
    result = reduced(FILES, MAIN)
    assert bonsai.verify(result.output).runs == 3

    def problems(change):
        copy = shutil.copytree(result.output, tmp_path / "copy")
        change(copy)
        found = bonsai.verify(copy)
        shutil.rmtree(copy)
        assert bool(found) == (not found.problems)
        return found.problems

    def edit(path, old, new):
        return lambda top: (top / path).write_text((top / path).read_text().replace(old, new))

    assert problems(lambda top: write(top, {"__pycache__/lib.pyc": ""})) == []
    assert problems(edit("lib.py", "1 /", "2 /")) == ["lib.py was edited"]
    assert problems(edit("README.bonsai.md", "small", "big")) == ["README.bonsai.md was edited"]
    assert problems(edit(MANIFEST, "python3", "true")) == [f"{MANIFEST} was edited"]
    assert problems(lambda top: write(top, {"a/b.py": ""})) == ["a/b.py was added"]
    assert problems(lambda top: (top / "lib.py").unlink()) == ["lib.py was deleted"]
    assert problems(lambda top: (top / "lib.py").chmod(0o755)) == ["lib.py has another mode"]


@pytest.mark.parametrize("text", [b"", b"[]", b"{", b"\xff\xfe", b"[" * 100_000, b'{"format": 2}'])
def test_a_damaged_manifest_is_named(text, tmp_path):
    with pytest.raises(bonsai.InputError, match="damaged"):
        bonsai.verify(write(tmp_path / "repro", {MANIFEST: text}))


def test_a_recipient_is_told_which_variables_it_reads(tmp_path, monkeypatch):
    result = reduced(FILES, MAIN, github_issue=True, dockerfile=True)
    assert json.loads((result.output / MANIFEST).read_text())["variables"] == ["PEOPLE"]
    assert not any(b"0000000" in path.read_bytes() for path in result.output.iterdir())
    assert "return 1 / n" in (result.output / "bonsai-issue.md").read_text()
    assert (result.output / "Dockerfile.bonsai").read_text().startswith("FROM python:3.")

    monkeypatch.setenv("BONSAI_HOME", str(tmp_path / "someone else"))
    assert "made with PEOPLE set" in repr(bonsai.verify(result.output))
    assert bonsai.verify(result.output, env="PEOPLE")


def test_the_same_input_gives_the_same_archive(tmp_path):
    one, two = (reduced(FILES, MAIN, archive=tmp_path / n / "r.zip").archive for n in "ab")
    assert one.read_bytes() == two.read_bytes()
    digest = hashlib.sha256(one.read_bytes()).hexdigest()
    assert (tmp_path / "a/r.zip.sha256").read_text() == f"{digest}  r.zip\n"
    zipfile.ZipFile(one).extractall(tmp_path / "unpacked")
    assert bonsai.verify(tmp_path / "unpacked/bonsai-repro")


def test_a_secret_that_the_failure_needs_stops_it_early(tmp_path):
    script = f'1 / ("{FAKE_TOKEN}" == "")\n'
    with pytest.raises(bonsai.ReductionError, match=r"main\.py:1") as refusal:
        reduced({"main.py": script}, MAIN)
    assert refusal.value.exit_code == 4 and FAKE_TOKEN not in str(refusal.value)
    assert not list(tmp_path.glob("**/bonsai-repro"))


def test_ordinary_code_is_no_secret_and_a_spare_one_goes():
    script = f"""\
        import os
        KEY = "{FAKE_TOKEN}"
        Token = os.path.createScalarToken = password = "postgres://user:password@localhost/db"
        int(Token[0])
        """
    left = texts(reduced({"main.py": script}, MAIN))["main.py"]
    assert "createScalarToken" in left and FAKE_TOKEN not in left


def test_a_typed_password_is_made_up_unless_the_failure_needs_it():
    script = """\
        url = "postgres://app:Hq7xw2Lm9@db/shop"
        password = "Hq7xw2Lm9"
        raise ValueError(f"{url.count(password)} cannot log in with {password}")
        """
    result = reduced({"main.py": script}, MAIN, github_issue=True)
    assert "1 cannot log in" in str(result.failure) and "made-up" in " ".join(result.notes)
    assert not any(b"Hq7x" in path.read_bytes() for path in result.output.iterdir())

    files = {"main.py": 'password = "Hq7xw2Lm9"\n1 / (password.find("H"))\n'}
    with pytest.raises(bonsai.ReductionError, match=r"main\.py.*`include=`") as refusal:
        reduced(files, MAIN)
    assert refusal.value.exit_code == 4
    assert "Hq7xw2Lm9" in texts(reduced(files, MAIN, include="main.py"))["main.py"]


def test_an_ignored_file_ships_only_if_it_is_named_or_agreed_to(tmp_path):
    files = {".gitignore": "local/\n*.log\n", "local/n.txt": "0", "spare.log": "x"}
    project = write(
        tmp_path / "project", files | {"main.py": "1 / int(open('local/n.txt').read())"}
    )
    with pytest.raises(bonsai.ConsentError, match=r"ignores: local/n\.txt\. .*`include=`") as asked:
        bonsai.reduce(MAIN, project)
    assert not list(project.glob("bonsai-repro*"))
    argv = [sys.executable, "-m", "bonsai_nb", "reduce", "--trust", "--", *MAIN]
    assert subprocess.run(argv, cwd=project, stdin=subprocess.DEVNULL).returncode == 4
    assert "local/n.txt" in bonsai.reduce([*MAIN, "local/n.txt"], project, final_runs=1).files
    remember_trust(asked.value.subject)
    assert "local/n.txt" in bonsai.reduce(MAIN, project, final_runs=1).files
    write(project, {"local/n.txt": "0\n"})
    with pytest.raises(bonsai.ConsentError):
        bonsai.reduce(MAIN, project)


@pytest.mark.parametrize(
    "words",
    [
        [*MAIN, "redis://:Zq81hhT0pLm4@cache"],
        ["env", "DB_PASSWORD=Zq81hhT0pLm4", *MAIN],
        [*MAIN, "--api-key", "Zq81hhT0pLm4"],
    ],
)
def test_a_secret_in_the_command_is_refused(words):
    with pytest.raises(bonsai.ReductionError, match="written into the result") as refusal:
        reduced(FILES, words)
    assert refusal.value.exit_code == 4 and "Zq81" not in str(refusal.value)


def test_programs_are_exported_by_name(tmp_path, monkeypatch):
    project = write(tmp_path / "project", FILES)
    venv.create(project / ".venv", symlinks=True)
    for command in (["sh", "-c", f"{sys.executable} main.py"], [".venv/bin/python", "main.py"]):
        result = bonsai.reduce(command, project, final_runs=1)
        assert result.verified and "bin/" not in (result.output / MANIFEST).read_text()
    monkeypatch.setenv("BONSAI_HOME", str(tmp_path / "someone else"))
    assert bonsai.verify(result.output, env="PEOPLE")


def test_a_path_in_the_home_folder_is_not_exported(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(write(tmp_path / "me", {"data.csv": "1"})))
    with pytest.raises(bonsai.InputError, match="which nobody else has"):
        reduced(FILES, [*MAIN, f"--data={tmp_path}/me/data.csv"])


def test_a_reproduction_of_format_1_still_verifies(tmp_path):
    zipfile.ZipFile(Path(__file__).with_name("reproduction-v1.zip")).extractall(tmp_path)
    assert bonsai.verify(tmp_path / "bonsai-repro", final_runs=1)
