import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.config import home, load_settings
from support.samples import BUGGY, write


def test_settings_come_strongest_first(project, monkeypatch):
    write(home("config"), {"config.toml": b'\xef\xbb\xbfmodel = "ollama:a"\r\ntimeout = 7\r\n'})
    assert load_settings({}, project).model == "ollama:a"
    write(project, {"bonsai.toml": 'model = "bonsai-8b"'})
    assert load_settings({}, project).model == "bonsai-8b"
    monkeypatch.setenv("BONSAI_PI_MODEL", "pi:p:m")
    assert load_settings({}, project).origin("model") == "BONSAI_PI_MODEL"
    settings = load_settings({"model": "search"}, project)
    assert (settings.model, settings.timeout) == ("search", 7)


@pytest.mark.parametrize(
    "line",
    [
        'base_url = "http://127.0.0.1:1"',
        'api_key = "k"',
        "network = true",
        'write = ["/"]',
        'model = "openai:gpt"',
        'model = "pi:a:b"',
        'model = "bonsai-theirs.gguf"',
    ],
)
def test_a_project_cannot_choose_where_code_goes_or_what_runs_may_do(project, line):
    write(project, {"bonsai.toml": line})
    with pytest.raises(bonsai.InputError, match=r"bonsai\.toml may not"):
        bonsai.Session(project)


def test_mistakes_are_named(project):
    with pytest.raises(bonsai.InputError, match="Did you mean timeout"):
        bonsai.Session(BUGGY, timout=3)
    with pytest.raises(bonsai.InputError, match="timeout argument"):
        bonsai.Session(BUGGY, timeout=-1)
    write(project, {"bonsai.toml": "model = search"})
    with pytest.raises(bonsai.InputError, match=r"bonsai\.toml.*line 1"):
        bonsai.Session(project)
