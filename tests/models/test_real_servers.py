"""llama-server and Ollama from conda-forge, serving the small test model."""

import contextlib
import os
import socket
import subprocess

import httpx
import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.config import load_settings
from bonsai_nb.core.job import Job
from bonsai_nb.models import catalog
from bonsai_nb.models.base import ContextFull, Request
from bonsai_nb.models.choose import choose_model
from support.samples import BUGGY, CHECK, eventually

pytestmark = pytest.mark.slow
CONTEXT = 1024
FILLER = "".join(f"def other{i}(x):\n    return x * {i}\n\n" for i in range(800))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


@contextlib.contextmanager
def serving(argv, port, env):
    def answers():
        assert child.poll() is None
        with contextlib.suppress(httpx.HTTPError):
            return httpx.get(f"http://127.0.0.1:{port}/", trust_env=False) is not None

    env = os.environ | {"OMP_WAIT_POLICY": "PASSIVE"} | env
    with subprocess.Popen(argv, env=env) as child:
        try:
            eventually(answers)  # perhaps only to say that it is still loading
            yield
        finally:
            child.terminate()


def works_within_its_context():
    model = choose_model(load_settings({}))
    assert model.connect(Job()).context == CONTEXT
    with pytest.raises(ContextFull):
        model.reply(Request("Be brief.", "word " * 2 * CONTEXT), Job(), lambda _: None)

    (node,) = bonsai.Session(FILLER + BUGGY, CHECK, max_tokens=8).fix(n=1)
    assert BUGGY in node.provenance.prompt and not node.provenance.warning
    assert 100 < node.provenance.prompt_tokens < CONTEXT and node.provenance.reply
    run = bonsai.Session(BUGGY, CHECK, max_tokens=8).agent("Fix it.", max_steps=1)
    assert run.state == "step limit"


def test_llama_server(from_conda_forge, gguf, monkeypatch):
    port = free_port()
    program = from_conda_forge("llama.cpp", "8646") / "llama-server"
    argv = [program, "-m", gguf, "-c", str(CONTEXT), "-np", "1", "--host", "127.0.0.1"]
    with serving([*argv, "--port", str(port)], port, {"LLAMA_API_KEY": "a-made-up-key"}):
        name = catalog.add_server(f"127.0.0.1:{port}", "a-made-up-key", Job())
        monkeypatch.setenv("BONSAI_MODEL", f"{name}:smol")
        works_within_its_context()


def test_ollama(from_conda_forge, gguf, tmp_path, monkeypatch):
    port = free_port()
    program = from_conda_forge("ollama", "0.24.0") / "ollama"
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{port}")
    monkeypatch.setenv("BONSAI_MODEL", "ollama:smol")
    env = {"HOME": str(tmp_path), "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": str(CONTEXT)}
    (tmp_path / "Modelfile").write_text(f"FROM {gguf.resolve()}\n")
    with serving([program, "serve"], port, env):
        create = [program, "create", "smol", "-f", tmp_path / "Modelfile"]
        subprocess.run(create, env=os.environ | env, check=True, capture_output=True)
        works_within_its_context()
        assert choose_model(load_settings({"context": 2048})).connect(Job()).context == 2048
        with pytest.raises(bonsai.ModelError, match="'absent' not found"):
            bonsai.Session(BUGGY, CHECK, model="ollama:absent").fix(n=1)
