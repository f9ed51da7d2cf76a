import json

import pytest

import bonsai_nb as bonsai
from support.samples import BUGGY, CHECK, FIXED
from support.server import delta, fence


def fix(code=BUGGY, **settings):
    return bonsai.Session(code, CHECK, **settings).fix(n=1)[0]


def refuse(status, message, **headers):
    return lambda request: request.answer(status, {"error": {"message": message}}, headers)


def test_a_stream_with_reasoning_and_line_separators(server):
    chunks = [
        delta(reasoning_content="hm\u2028"),
        delta(reasoning="so"),
        delta(content=fence(FIXED)),
        delta("stop"),
    ]
    server.reset(lambda request: request.stream(chunks))
    node = fix()
    assert node.verdict == "PASS"
    assert node.provenance.reasoning.startswith("hm\u2028so")


def test_a_server_that_does_not_stream(server):
    server.reset(lambda r: r.answer(200, {"choices": [{"message": {"content": fence(FIXED)}}]}))
    assert fix().verdict == "PASS"


@pytest.mark.parametrize(
    "failure",
    [
        refuse(429, "slow down", **{"retry-after-ms": "5"}),
        refuse(503, "loading"),
        lambda request: request.stream([delta(content="```python\nx")], done=False),
        lambda request: request.stream([{"error": {"code": 500, "message": "died"}}], done=False),
    ],
)
def test_passing_trouble_is_retried(server, failure):
    server.reset(failure, fence(FIXED))
    assert (fix().code, len(server.requests)) == (FIXED, 2)


def test_refused_parameters_are_dropped_or_renamed(server):
    server.reset(
        refuse(400, "Unsupported: 'temperature'"),
        refuse(400, "'max_tokens' is not supported"),
        fence(FIXED),
    )
    assert fix(max_tokens=99).verdict == "PASS"
    assert {"temperature", "max_tokens"}.isdisjoint(server.requests[-1])
    assert server.requests[-1]["max_completion_tokens"] == 99


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (
            refuse(401, "bad key secret-key-123"),
            r"401: bad key \[redacted\].*key from BONSAI_API_KEY",
        ),
        (
            refuse(400, "the request exceeds the available context size"),
            "Raise the server's context",
        ),
        (refuse(429, "quota", **{"Retry-After": "3600"}), "429: quota"),
        (lambda request: request.answer(200, b"<html>"), "not answer with a chat completion"),
    ],
)
def test_errors_name_the_address_and_the_setting(server, monkeypatch, failure, message):
    monkeypatch.setenv("BONSAI_API_KEY", "secret-key-123")
    server.reset(failure)
    with pytest.raises(
        bonsai.ModelError, match=rf"{server.url} \(from BONSAI_BASE_URL\).*{message}"
    ):
        fix()
    assert len(server.requests) == 1


def test_a_dead_silent_or_misspelt_server(server):
    server.reset(server.silence)
    with pytest.raises(bonsai.ModelError, match="said nothing"):
        fix(model_timeout=0.3)
    server.close()
    with pytest.raises(bonsai.ModelError, match=r"from the base_url argument\) cannot be reached"):
        fix(base_url=server.url)
    with pytest.raises(bonsai.ModelError, match="not an address"):
        fix(base_url="localhost:8080")
    with pytest.raises(bonsai.InputError, match="Unknown model 'gpt'"):
        fix(model="gpt")


def test_openais_key_goes_nowhere_else(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "only-for-openai")
    fix()
    assert "only-for-openai" not in json.dumps(server.headers)


def test_silent_truncation_is_flagged(server):
    server.reset(fence(FIXED))
    assert not fix(BUGGY + "# a long comment\n" * 400).provenance.warning
    server.prompt_tokens = 2048
    warning = fix(BUGGY + "# a long comment\n" * 3600).provenance.warning
    assert len(server.prompts[-1]) > 60_000
    assert "probably truncated" in warning and "num_ctx" in warning


def test_a_known_context_gets_whole_functions_that_fit(server):
    server.reset(fence(FIXED))
    server.context = 2048
    filler = "".join(f"def other{i}(x):\n    return x * {i}\n\n" for i in range(800))
    node = fix(filler + BUGGY)
    assert len(server.prompts[0]) < 2048 * 3 and BUGGY in server.prompts[0]
    assert node.code == filler + FIXED


def test_a_reply_that_was_cut_off_is_invalid(server):
    server.reset(lambda request: request.stream([delta(content=fence(FIXED)), delta("length")]))
    node = fix()
    assert (node.verdict, node.provenance.reply) == ("INVALID", fence(FIXED))
