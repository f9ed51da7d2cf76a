import hashlib
import json
import os
import shutil
import subprocess
import sys

import httpx
import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.config import load_settings
from bonsai_nb.core.job import Job
from bonsai_nb.models import catalog, embedded
from bonsai_nb.session.handles import state_of
from support.agent import call
from support.samples import BUGGY, CHECK, FIXED, eventually, running, write
from support.server import Loopback, fence


class Hub(Loopback):
    """Redirects to the file as Hugging Face does, and can drop the connection half way."""

    def __init__(self, data):
        super().__init__()
        self.data, self.digest = data, hashlib.sha256(data).hexdigest()
        self.cut_at, self.starts = None, []

    def handle(self, request):
        if request.path == "/prism-ml/Bonsai-1.7B-gguf/resolve/main/Bonsai-1.7B-Q1_0.gguf":
            return request.answer(
                302, b"", {"Location": "/blob", "X-Linked-Etag": f'"{self.digest}"'}
            )
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        self.starts.append(start)
        length = {"Content-Length": len(self.data) - start}
        return request.answer(206 if start else 200, self.data[start : self.cut_at], length)


@pytest.fixture
def hub(monkeypatch, gguf):
    hub = Hub(gguf.read_bytes())
    monkeypatch.setenv("HF_ENDPOINT", hub.address)
    yield hub
    hub.close()
    embedded.stop()


@pytest.mark.slow
def test_the_embedded_runtime_from_download_to_four_judged_branches(hub):
    session = bonsai.Session(BUGGY, CHECK, model="bonsai-1.7b", max_tokens=120)
    with pytest.raises(bonsai.ConsentError, match="248 MB"):
        session.fix()
    assert not hub.starts
    hub.cut_at = 1_000_000
    with pytest.raises(bonsai.ModelError, match="resumes"):
        bonsai.download("bonsai-1.7b")
    hub.cut_at = None

    nodes = session.fix(n=4)
    assert hub.starts == [0, 1_000_000]
    assert len({node.provenance.strategy for node in nodes}) == 4
    assert all(node.provenance.reply and node.provenance.tokens for node in nodes)
    assert all(node.result or node.verdict == "INVALID" for node in nodes)
    reused = sorted(node.provenance.cached_tokens / node.provenance.prompt_tokens for node in nodes)
    assert reused[0] == 0 and reused[1] > 0.8
    url = embedded._runtime.url
    assert url.startswith("http://127.0.0.1:")
    assert httpx.post(f"{url}/v1/chat/completions", json={}, trust_env=False).status_code == 401


def test_a_damaged_download_is_not_kept(hub):
    hub.data = b"GGUF but not that one"
    with pytest.raises(bonsai.ModelError, match="damaged"):
        bonsai.download("bonsai-1.7b")
    with pytest.raises(bonsai.ConsentError):
        bonsai.Session(BUGGY, CHECK).fix(model="bonsai-1.7b")


def test_a_corrupt_or_missing_model_file_is_named():
    write(".", {"bad.gguf": "nonsense"})
    with pytest.raises(bonsai.ModelError, match=r"could not load .*bad\.gguf"):
        bonsai.Session(BUGGY, CHECK).fix(model="bad.gguf")
    with pytest.raises(bonsai.ModelError, match="no file"):
        bonsai.Session(BUGGY, CHECK).fix(model="absent.gguf")


def test_the_runtime_ends_with_a_killed_kernel(gguf, tmp_path):
    path = shutil.copy(gguf, tmp_path / "own.gguf")
    script = f"import bonsai_nb; bonsai_nb.Session('x = 1').fix(n=64, model={str(path)!r})"
    owner = subprocess.Popen([sys.executable, "-c", script])
    eventually(lambda: any(child.net_connections() for child in running(str(path))))
    owner.kill()
    owner.wait()
    eventually(lambda: not running(str(path)))


@pytest.fixture
def pi(pi_folder, server, tmp_path, monkeypatch):
    provider = {
        "baseUrl": server.url,
        "api": "openai-completions",
        "apiKey": "pi-keeps-this",
        "models": [{"id": "smol:135m"}],
    }
    files = {".pi/agent/models.json": json.dumps({"providers": {"local": provider}})}
    kept = {name: os.environ[name] for name in ("BONSAI_HOME", "PATH")}
    # Only this provider: Pi would also offer any whose key is in the environment.
    for name in list(os.environ):
        monkeypatch.delenv(name)
    kept |= {
        "HOME": str(write(tmp_path / "user", files)),
        "PATH": f"{pi_folder}{os.pathsep}{kept['PATH']}",
    }
    for name, value in (kept | {"BONSAI_PI_MODEL": "pi:local:smol:135m"}).items():
        monkeypatch.setenv(name, value)


@pytest.mark.slow
def test_real_pi(pi, server):
    server.reset(fence(FIXED))
    session = bonsai.Session(BUGGY, CHECK, name="work")
    (node,) = session.fix(n=1, hint="@secrets --help {x}")
    assert (node.verdict, node.provenance.model) == ("PASS", "pi:local:smol:135m")
    assert node.provenance.tokens and "@secrets --help {x}" in json.dumps(server.requests)
    assert "pi-keeps-this" not in session.export("work.json").read_text()
    assert "pi:local:smol:135m" in [
        offer.name for offer in catalog.offers(load_settings({}), Job())
    ]

    server.reset(call("read", path="snippet.py"), call("give_up", reason="Seen."))
    assert session.agent("Look.").summary == "Seen." and "a - b" in json.dumps(server.requests[1])

    with pytest.raises(bonsai.ModelError, match="Pi has no model pi:local:smol "):
        session.fix(model="pi:local:smol")
    server.reset(lambda request: request.answer(401, {"error": {"message": "expired"}}))
    with pytest.raises(bonsai.ModelError, match="expired"):
        session.fix(n=1)


def test_missing_pi_says_how_to_get_it(monkeypatch):
    session = bonsai.Session(BUGGY, CHECK)
    monkeypatch.setattr("bonsai_nb.models.pi.shutil.which", lambda *_, **__: None)
    with pytest.raises(bonsai.ModelError, match="npm install"):
        session.fix(model="pi:a:b")


def test_local_servers_are_looked_for_only_on_request_and_get_no_key(server, monkeypatch):
    monkeypatch.delenv("BONSAI_BASE_URL")
    monkeypatch.setenv("BONSAI_API_KEY", "for-another-server")
    monkeypatch.setattr(catalog, "USUAL_SERVERS", {"Ollama": server.url})
    settings = load_settings({})
    assert "ollama:scripted" not in [offer.name for offer in catalog.offers(settings, Job())]
    (found,) = [offer for offer in catalog.offers(settings, Job(), look=True) if offer.url]
    session = bonsai.Session(BUGGY, CHECK)
    state_of(session).use_model(found.name, found.url)
    session.fix(n=1)
    assert "Authorization" not in server.headers[0]
