import subprocess
import time
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from support.github import ISSUE, REPRODUCTION, GitHub, commit
from support.samples import contents, write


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
    assert session.tree.opened.commit == head


def test_a_clone_runs_only_once_trusted_and_is_never_changed(library, monkeypatch, capsys):
    monkeypatch.setenv("SHOP", "open")
    write(library, {"bonsai.toml": "model = 'bonsai-8b'", "big.bin": b"x" * 6_000_000})
    write(library, {".gitmodules": "[submodule 'a']\n\tpath = vendor/a\n"})
    repo = bonsai.repo(commit(library).as_uri())
    before = contents(repo.path)
    session = repo.session(ISSUE, setup=[])
    assert "not checked out: vendor/a" in (said := capsys.readouterr().err) and "big.bin" in said
    assert session.locate()[0].path == "src/calc/sums.py"
    assert session.settings().model == "search"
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
