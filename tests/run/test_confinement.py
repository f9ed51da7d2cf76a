import os
import signal
import subprocess
import sys
import threading
import uuid

import pytest

import bonsai_nb as bonsai
from bonsai_nb.run import sandbox
from support.samples import BUGGY, CHECK, FIXED, PYTEST, contents, eventually, running, write


@pytest.fixture
def nap():
    """A sleep that can be told from every other process."""
    seconds = f"60.{uuid.uuid4().int % 10**9}"
    yield seconds
    assert not running(seconds)


def test_children_end_with_a_timeout(confinement, nap):
    session = bonsai.Session(
        BUGGY, ["sh", "-c", f"setsid sleep {nap} & sleep {nap} & wait"], timeout=1
    )
    assert session.root.result.ending == "timed out"


def test_a_detached_child_ends_with_its_run(confinement, nap):
    assert bonsai.Session(BUGGY, ["sh", "-c", f"setsid sleep {nap} &"]).root.verdict == "PASS"


def test_children_end_with_an_interrupt(confinement, nap):
    def interrupt():
        eventually(lambda: running(nap))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        bonsai.Session(BUGGY, ["sh", "-c", f"sleep {nap} & wait"])


def test_children_end_with_a_killed_kernel(confinement, nap):
    script = (
        f"import bonsai_nb; bonsai_nb.Session('x = 1', ['sh', '-c', 'setsid sleep {nap} & wait'])"
    )
    owner = subprocess.Popen([sys.executable, "-c", script])
    eventually(lambda: running(nap))
    owner.kill()
    owner.wait()
    eventually(lambda: not running(nap))


def test_memory_and_output_are_bounded():
    greedy = bonsai.Session("x = b'x' * 400_000_000\nwhile True: pass", memory_mb=200)
    assert greedy.root.result.ending == "ran out of memory"
    flood = "print('first')\nfor _ in range(50): print('noise ' * 200_000)\nprint('last')"
    output = bonsai.Session(flood).root.result.output
    assert len(output) < 20_000
    assert output.startswith("first") and output.endswith("last\n")


def test_a_run_writes_only_its_copy(confinement, project, tmp_path):
    outside = write(tmp_path / "outside", {"kept.txt": "kept"})
    (project / "link.txt").symlink_to(outside / "kept.txt")
    before = contents(project)
    check = f"""
        import os, tempfile
        assert not os.path.exists("made.txt")
        open("made.txt", "w").write("x"), tempfile.mkstemp(), os.remove("pyproject.toml")
        for path in ["link.txt", {str(project / "calc.py")!r}, {str(outside / "new.txt")!r}]:
            try: open(path, "w").write("damage")
            except OSError: pass
    """
    session = bonsai.Session(project, check)
    session.check(check)
    assert session.root.verdict == "PASS"
    assert contents(project) == before
    assert contents(outside) == {"kept.txt": b"kept"}


def test_a_failure_that_confinement_caused_is_never_fixed(confinement, server):
    code = f"import urllib.request\ndef get():\n    return urllib.request.urlopen('{server.url}/models').status"
    session = bonsai.Session(code, "assert get() == 200")
    assert session.root.verdict == "UNCHECKED"
    with pytest.raises(bonsai.CheckError, match="network=True"):
        session.fix()
    assert not server.requests
    assert bonsai.Session(code, "assert get() == 200", network=True).root.verdict == "PASS"


def test_a_needed_write_is_named_and_can_be_granted(confinement, tmp_path):
    (tmp_path / "out").mkdir()
    check = f"assert open({str(tmp_path / 'out' / 'log')!r}, 'w').write('x')"
    with pytest.raises(bonsai.CheckError, match=f"write=.*{tmp_path / 'out'}"):
        bonsai.Session(BUGGY, check).fix()
    assert bonsai.Session(BUGGY, check, write=tmp_path / "out").root.verdict == "PASS"


def test_a_missing_file_of_the_codes_own_is_an_ordinary_failure(confinement, project):
    assert bonsai.Session(project, "assert open('absent.txt')").root.verdict == "FAIL"
    assert bonsai.Session(BUGGY, "assert open('absent.txt')").root.verdict == "FAIL"


def test_credentials_enter_only_by_grant_and_are_redacted(confinement, project, monkeypatch):
    token = "ghp_" + "FAKE" * 9
    write(project, {".env": "DB_PASSWORD=fake-password-1\n"})
    monkeypatch.setenv("BONSAI_API_KEY", "our-fake-key")
    monkeypatch.setenv("SHOP_TOKEN", "their-fake-token")
    check = """
        import os
        assert "BONSAI_API_KEY" not in os.environ
        print(os.environ["SHOP_TOKEN"], "ghp_" + "FAKE" * 9, open(".env").read())
    """
    session = bonsai.Session(project, check)
    assert ".env" not in session.root.snapshot
    with pytest.raises(bonsai.CheckError, match=r"read=.*\.env"):
        session.fix()
    root = bonsai.Session(project, check, read=project / ".env").root
    assert root.verdict == "PASS"
    assert root.result.output.split() == ["[redacted]", "[redacted]", "DB_PASSWORD=[redacted]"]
    assert token not in root.result.output


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home folder with made-up credentials, one of them kept among the user's dotfiles."""
    stores = [".ssh/id_rsa", ".netrc", ".config/gh/hosts.yml", "dotfiles/npmrc"]
    files = dict.fromkeys(stores, "MARK") | dict.fromkeys(["notes.txt", ".config/app"], "notes")
    home = write(tmp_path / "user", files)
    (home / ".npmrc").symlink_to("dotfiles/npmrc")
    (home / "keys").symlink_to(".ssh")
    monkeypatch.setenv("HOME", str(home))
    return home


def test_credential_stores_are_hidden(confinement, user):
    paths = [".ssh/id_rsa", "keys/id_rsa", ".netrc", ".npmrc", ".config/gh/hosts.yml", "notes.txt"]
    command = ["sh", "-c", f"cd {user}; cat {' '.join(paths)}"]
    output = bonsai.Session(BUGGY, command, read=user).root.result.output
    assert "MARK" not in output and output.endswith("notes")
    granted = bonsai.Session(BUGGY, command, read=[user, user / ".netrc"]).root.result.output
    assert granted.count("MARK") == 1


def test_a_program_does_without_its_optional_credentials(confinement, user):
    check = """
        from pathlib import Path
        for name in ".netrc", ".npmrc", ".config/gh/hosts.yml":
            assert not (Path.home() / name).exists() or (Path.home() / name).read_text() == ""
        assert (Path.home() / ".config/app").read_text() == "notes"
    """
    assert bonsai.Session(BUGGY, check, read=user).root.verdict == "PASS"


def test_a_needed_store_is_named(confinement, user):
    check = "import os\nassert open(os.path.expanduser('~/.ssh/id_rsa')).read()"
    with pytest.raises(bonsai.CheckError, match=f"read=.*{user}/.ssh/id_rsa"):
        bonsai.Session(BUGGY, check, read=user).fix()
    assert bonsai.Session(BUGGY, check, read=user / ".ssh/id_rsa").root.verdict == "PASS"


def test_a_stranger_reads_neither_home_nor_the_projects_credentials(confinement, user, project):
    write(project, {".env": "A=MARK"})
    command = ["sh", "-c", f"cat {project}/.env {user}/notes.txt calc.py; exit 1"]
    session = bonsai.Session(project, command)
    assert "MARK" not in session.root.result.output
    loaded = bonsai.load(session.export("work.json"))
    loaded.check([*command, "again"])
    output = loaded.root.result.output
    assert BUGGY in output and "MARK" not in output and "notesdef" not in output


def test_a_loaded_session_loses_the_environment(confinement, monkeypatch):
    monkeypatch.setenv("SHOP", "open")
    session = bonsai.Session(BUGGY, "import os\nassert os.getenv('SHOP')")
    assert session.root.verdict == "PASS"
    loaded = bonsai.load(session.export("work.json"))
    loaded.check("import os\nassert os.getenv('SHOP')")
    assert loaded.root.verdict == "FAIL"


def test_with_no_confinement_it_asks_once(monkeypatch):
    monkeypatch.setattr(sandbox, "works", lambda kind: False)
    session = bonsai.Session(BUGGY, CHECK)
    assert session.root.result is None
    with pytest.raises(bonsai.ConsentError, match="trust=True"):
        session.fix()
    bonsai.Session(BUGGY, CHECK, trust=True)
    assert session.fix(n=1)[0].result.confinement == "not confined"


def test_trust_does_not_lift_confinement(confinement):
    assert (
        bonsai.Session(BUGGY, CHECK, trust=True)
        .root.result.confinement.lower()
        .startswith(confinement)
    )


@pytest.mark.parametrize("style", ["path", "finder"])
def test_an_editable_install_resolves_to_the_copy(confinement, tmp_path, style):
    files = {
        "lib/tea/__init__.py": "CUPS = 1\n",
        "test_tea.py": "import tea\ndef test_cups(): assert tea.CUPS",
    }
    project = write(tmp_path / "project", files)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    finder = f"""
        import sys, importlib.machinery as m
        class Finder:
            def find_spec(name, path=None, target=None):
                return m.PathFinder.find_spec(name, [{str(project / "lib")!r}]) if name == "tea" else None
        sys.meta_path.append(Finder)
    """
    ours = os.path.dirname(os.path.dirname(pytest.__file__))
    hook = project / "lib" if style == "path" else "import tea_finder"
    write(
        next(project.glob(".venv/lib/*/site-packages")),
        {"tea_finder.py": finder, "tea.pth": f"{ours}\n{hook}\n"},
    )
    session = bonsai.Session(project, ["python", "-m", "pytest"])
    assert session.root.verdict == "PASS"
    node = session.root.edit("raise ValueError('cold')\n", "lib/tea/__init__.py")
    assert node.verdict == "FAIL"
    assert "lib/tea/__init__.py:1" in node.result.output
    assert str(project) not in node.result.output


def test_no_stale_bytecode(project):
    subprocess.run([sys.executable, "-c", "import calc"], cwd=project, check=True)
    stamp = (project / "calc.py").stat().st_mtime
    node = bonsai.Session(project, PYTEST).root.edit(FIXED, "calc.py")
    assert node.verdict == "PASS"
    node.apply()
    os.utime(project / "calc.py", (stamp, stamp))
    subprocess.run(
        [sys.executable, "-c", "import calc; assert calc.add(5, 3) == 8"], cwd=project, check=True
    )


def test_ignored_and_large_files_are_there_but_not_in_the_snapshot(confinement, project):
    write(
        project, {".gitignore": "version.py\n", "version.py": "V = 1", "big.bin": b"x" * 6_000_000}
    )
    session = bonsai.Session(
        project, "import version, os\nassert os.path.getsize('big.bin') == 6e6"
    )
    assert session.root.verdict == "PASS"
    assert {"version.py", "big.bin"}.isdisjoint(session.root.snapshot)


def test_pasted_code_finds_the_modules_and_data_beside_it(confinement):
    write(".", {"helper.py": "N = 2", "data/n.txt": "3"})
    code = "from helper import N\ntotal = N + int(open('data/n.txt').read())"
    assert bonsai.Session(code, "assert total == 5").root.verdict == "PASS"


def test_credentials_in_a_neighbouring_folder_do_not_leak(confinement):
    write(".", {"config/prod.env": "DB_PASS='correct horse battery'"})
    code = "import glob\nprint([open(path).read() for path in glob.glob('*/*.e?v')])"
    assert "horse" not in bonsai.Session(code).root.result.output
