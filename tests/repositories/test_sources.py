import base64
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.job import Job
from bonsai_nb.repository.github import issues_url, slug_of
from bonsai_nb.run import git
from bonsai_nb.run.github_hosts import git_variables
from bonsai_nb.session.handles import state_of
from support import histories
from support.github import ISSUE, REPRODUCTION, GitHub, commit
from support.samples import contents, write
from support.server import Loopback


@pytest.fixture
def github(monkeypatch):
    github = GitHub()
    monkeypatch.setenv("GITHUB_API_URL", github.address)
    monkeypatch.setenv("GITHUB_TOKEN", "fake-token")
    yield github
    github.close()


def test_issues_are_paged_followed_and_recorded(library, github):
    repo = bonsai.repo(library.as_uri())
    assert [(issue.number, issue.body) for issue in repo.issues()] == [
        (1, "`add(5, 3)` returns 2."),
        (2, ""),
    ]
    issue = repo.session(1, name="work").issue
    assert "Me too." in issue.body and "Since 1.0." in issue.body
    assert repo.session(f"{github.address}/tea/calc/issues/1").issue == issue
    assert set(github.tokens) == {"Bearer fake-token"}
    github.close()
    assert repo.session("#1", name="work").issue == issue


def test_rate_limits_are_waited_out_or_named(library, github):
    repo = bonsai.repo(library.as_uri())
    github.refusals = [(429, {}, {"retry-after": "0"})]
    assert len(repo.issues()) == 2
    github.refusals = [
        (403, {}, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 1800})
    ]
    with pytest.raises(bonsai.InputError, match=r"rate limit.*30 more minutes"):
        repo.issues()


def test_bad_sources_are_named(library, github, tmp_path):
    repo = bonsai.repo(library.as_uri())
    write(".", {"empty.md": "\ufeff\r\n"})
    for issue, message in [
        (3, "pull request"),
        (9, "deleted"),
        (f"{github.address}/tea/absent/issues/1", "has no issue 1 of tea/absent"),
        (Path("empty.md"), "issue is empty"),
    ]:
        with pytest.raises(bonsai.InputError, match=message):
            repo.session(issue)
    github.close()
    with pytest.raises(bonsai.InputError, match=r"Cannot reach.*paste"):
        repo.issues()
    with pytest.raises(bonsai.InputError, match="Could not clone") as raised:
        bonsai.repo(github.address.replace("//", "//me:secret@") + "/a/b").session(ISSUE)
    assert "secret" not in str(raised.value)
    with pytest.raises(bonsai.InputError, match="no git URL"):
        bonsai.repo("--upload-pack=x")
    with pytest.raises(bonsai.InputError, match="not on GitHub"):
        bonsai.repo(library).issues()


def test_a_refusal_says_why_and_a_hiccup_is_retried(library, github):
    repo = bonsai.repo(library.as_uri())
    github.refusals = [(502, {})]
    assert len(repo.issues()) == 2
    for refusal, said in [
        ((403, {"message": "Resource protected by organization SAML enforcement."}), "SAML"),
        ((404, {}), "the token may not read it"),
    ]:
        github.refusals = [refusal]
        with pytest.raises(bonsai.InputError, match=said):
            repo.issues()


def test_each_address_goes_to_its_own_server(monkeypatch):
    monkeypatch.delenv("GITHUB_API_URL", raising=False)
    monkeypatch.setenv("GITHUB_TOKEN", "fake-token")
    public = ["https://www.github.com/a/b/tree/main", "ssh://git@ssh.github.com:443/a/b"]
    if shutil.which("ssh"):
        write(".", {"config": "Host work\n  HostName github.com\n"})
        monkeypatch.setenv("GIT_SSH_COMMAND", "ssh -F config")
        public.append("git@work:a/b")
    at_github = {"https://api.github.com/repos/a/b/issues"}
    assert {issues_url(slug_of(url)) for url in public} == at_github
    for url in ("http://github.com/a/b", "https://github.com.example/a/b", "git@github.com:a/b"):
        assert not git_variables(url)
    assert git_variables("https://github.com/a/b")

    monkeypatch.setenv("GITHUB_API_URL", "https://git.example/api/v3")
    assert {issues_url(slug_of(url)) for url in public} == at_github
    assert issues_url(slug_of("git@git.example:a/b")).startswith("https://git.example/api/v3/")
    assert slug_of("https://gitlab.example/a/b") is None
    assert git_variables("https://git.example/a/b") and not git_variables("https://github.com/a/b")


class PrivateGit(Loopback):
    """Serves one repository over git's HTTP protocol, to the token alone."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def handle(self, request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        login = base64.b64encode(b"x-access-token:fake-token").decode()
        if request.headers.get("Authorization") != f"Basic {login}":
            return request.answer(401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        serve = ["git", "upload-pack", "--stateless-rpc", self.folder]
        if request.command == "GET":
            refs = subprocess.check_output([*serve, "--advertise-refs"])
            kind, data = "advertisement", b"001e# service=git-upload-pack\n0000" + refs
        else:
            kind, data = "result", subprocess.run(serve, input=body, capture_output=True).stdout
        return request.answer(200, data, {"Content-Type": f"application/x-git-upload-pack-{kind}"})


def test_a_private_repository_is_cloned_with_the_token(library, tmp_path, monkeypatch, capsys):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
    server = PrivateGit(commit(write(library, {"data.bin": pointer})))
    write(".", {"config": f"[credential]\nhelper = store --file {tmp_path}/saved\n"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(Path("config").resolve()))
    monkeypatch.setenv("GITHUB_TOKEN", "fake-token")
    monkeypatch.delenv("GITHUB_API_URL", raising=False)
    url = f"{server.address}/tea/calc"
    with pytest.raises(bonsai.InputError, match="Could not clone"):  # the token is another server's
        bonsai.repo(url).session(ISSUE)
    monkeypatch.setenv("GITHUB_API_URL", f"{server.address}/api/v3")
    assert "src/calc/sums.py" in bonsai.repo(url).session(ISSUE).root.snapshot
    server.close()
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and b"fake-token" in p.read_bytes()]
    assert "Git LFS, and were not fetched: data.bin" in capsys.readouterr().err


def test_an_issue_file_as_people_save_it(library):
    write(".", {"mon problème.md": "\ufeff# " + ISSUE.replace("\n", "\r\n") + "\r\n\r\n"})
    assert (
        bonsai.repo(library).session(Path("mon problème.md")).issue
        == bonsai.repo(library).session(ISSUE).issue
    )


def test_a_folder_has_its_uncommitted_work_and_a_url_its_commit(library):
    write(library, {"src/calc/new.py": "NEW = 1\n"})
    assert "src/calc/new.py" in bonsai.repo(library).session(ISSUE).root.snapshot
    assert "src/calc/new.py" not in bonsai.repo(library.as_uri()).session(ISSUE).root.snapshot
    commit(library)
    assert "src/calc/new.py" not in bonsai.repo(library.as_uri()).session(ISSUE).root.snapshot
    session = bonsai.repo(library.as_uri(), update=True).session(ISSUE)
    assert "src/calc/new.py" in session.root.snapshot
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=library, text=True).strip()
    assert state_of(session).tree.opened.commit == head


@pytest.mark.slow
def test_a_clone_runs_only_once_trusted_and_is_never_changed(library, monkeypatch, capsys):
    monkeypatch.setenv("SHOP", "open")
    write(library, {"bonsai.toml": "model = 'bonsai-8b'", "big.bin": b"x" * 6_000_000})
    write(library, {".gitmodules": "[submodule 'a']\n\tpath = vendor/a\n"})
    repo = bonsai.repo(commit(library).as_uri())
    before = contents(repo.path)
    session = repo.session(ISSUE, setup=[])
    assert "not checked out: vendor/a" in (said := capsys.readouterr().err) and "big.bin" in said
    assert session.locate()[0].path == "src/calc/sums.py"
    assert state_of(session).settings().model == "search"
    with pytest.raises(bonsai.ConsentError, match="trust=True"):
        session.reproduce(REPRODUCTION)

    session = repo.session(ISSUE, setup=[], trust=True, env="PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    shown = session.reproduce(f"import os\nassert 'SHOP' not in os.environ\n{REPRODUCTION}")
    assert shown.verdict == "REPRODUCED"
    (node,) = session.fix(n=1)
    assert node.verdict == "PASS"
    with pytest.raises(bonsai.InputError, match="never changed"):
        node.apply()
    assert contents(repo.path) == before


def test_old_clones_of_a_repository_are_removed(tmp_path):
    clones = []
    for number in range(7):
        histories.commit(tmp_path / "library", {"calc.py": f"n = {number}\n"})
        clones.append(git.clone((tmp_path / "library").as_uri(), Job(), update=True))
        os.utime(clones[-1], (0, time.time() - (9 - number) * 90_000))
    assert [clone.exists() for clone in clones] == [False] * 2 + [True] * 5
