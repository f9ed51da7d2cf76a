"""Hosted providers, as loopback servers that follow what their docs and users' reports describe.

Where a test names a provider's real address, it only looks at the choice, and sends nothing.
"""

import json
import stat

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.config import load_settings, remembered_file
from bonsai_nb.core.job import Job
from bonsai_nb.models import catalog, http, weights
from bonsai_nb.models.base import ContextFull
from bonsai_nb.models.choose import choose_model
from support.agent import DONE, call, native
from support.samples import BUGGY, CHECK, FIXED, write
from support.server import delta, fence

KEYS = {
    "OPENAI_API_KEY": "for-openai",
    "ANTHROPIC_API_KEY": "for-anthropic",
    "GEMINI_API_KEY": "for-gemini",
    "OPENROUTER_API_KEY": "for-openrouter",
    "AZURE_OPENAI_API_KEY": "for-azure",
}
OPENAI = "https://api.openai.com/v1"
ANTHROPIC = "https://api.anthropic.com/v1"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai"
AZURE = "https://acme.openai.azure.com"
TARGET = f"{AZURE}/openai/deployments/d/chat/completions?api-version=2025-01-01-preview"
GATEWAY = "https://gateway.invalid/v1"
RELAYED = {"message": "Provider returned error", "metadata": {"raw": '{"error": "No credit"}'}}
READ = call("read", path="snippet.py")
EDIT = call("edit", path="snippet.py", old="a - b", new="a + b")


@pytest.fixture
def setenv(monkeypatch):
    return lambda variables: [monkeypatch.setenv(*pair) for pair in variables.items()]


@pytest.fixture
def hosted(server, monkeypatch, setenv):
    """Puts a provider at the scripted server, by its makers' variables, and chooses it."""

    def host(kind, variable, given, base):
        monkeypatch.delenv("BONSAI_BASE_URL")
        setenv(KEYS | {"BONSAI_MODEL": f"{kind}:some/model", variable: server.address + given})
        server.base = base
        return server

    return host


def fix(code=BUGGY, **settings):
    return bonsai.Session(code, CHECK, **settings).fix(n=1)[0]


def agent():
    return bonsai.Session(BUGGY, CHECK).agent("Fix it.")


def refuse(status, message):
    return lambda request: request.answer(status, {"error": {"message": message}})


@pytest.mark.parametrize(
    ("model", "variables", "url", "key"),
    [
        ("openai:m", {}, OPENAI, "for-openai"),
        ("openai:m", {"BONSAI_BASE_URL": f"{OPENAI}/"}, OPENAI, "for-openai"),
        ("openai:m", {"OPENAI_BASE_URL": GATEWAY}, GATEWAY, "for-openai"),
        ("openai:m", {"OPENAI_API_BASE": f" {GATEWAY}/ "}, GATEWAY, "for-openai"),
        ("openai:m", {"OPENAI_BASE_URL": GATEWAY, "BONSAI_BASE_URL": OPENAI}, OPENAI, ""),
        ("openai:m", {"BONSAI_BASE_URL": GATEWAY}, GATEWAY, ""),
        ("openai:m", {"BONSAI_BASE_URL": "http://api.openai.com"}, "http://api.openai.com/v1", ""),
        ("openai:m", {"BONSAI_BASE_URL": ANTHROPIC}, ANTHROPIC, "for-anthropic"),
        ("openai:m", {"BONSAI_API_KEY": "ours"}, OPENAI, "ours"),
        ("anthropic:m", {}, ANTHROPIC, "for-anthropic"),
        ("anthropic:m", {"BONSAI_API_KEY": "ours"}, ANTHROPIC, "for-anthropic"),
        ("anthropic:m", {"BONSAI_API_KEY": "ours", "BONSAI_MODEL": "anthropic:n"}, ANTHROPIC, "ours"),
        ("openai:m", {"BONSAI_API_KEY": "ours", "BONSAI_MODEL": "anthropic:n"}, OPENAI, "for-openai"),
        ("anthropic:m", {"BONSAI_BASE_URL": GATEWAY}, GATEWAY, ""),
        ("anthropic:m", {"ANTHROPIC_BASE_URL": "https://a.invalid/x"}, "https://a.invalid/x/v1", "for-anthropic"),
        ("gemini:m", {}, GEMINI, "for-gemini"),
        ("gemini:m", {"GEMINI_API_KEY": "", "GOOGLE_API_KEY": "for-google"}, GEMINI, "for-google"),
        ("openrouter:a/b:free", {}, "https://openrouter.ai/api/v1", "for-openrouter"),
        ("azure:d", {"AZURE_OPENAI_ENDPOINT": f"{AZURE}/"}, f"{AZURE}/openai/v1", "for-azure"),
        ("azure:d", {"AZURE_OPENAI_ENDPOINT": f"{AZURE}/openai/responses?api-version=1"}, f"{AZURE}/openai/v1", "for-azure"),
        ("azure:d", {"AZURE_OPENAI_ENDPOINT": TARGET}, TARGET, "for-azure"),
        ("openai:d", {"BONSAI_BASE_URL": AZURE, "BONSAI_API_KEY": "ours"}, f"{AZURE}/openai/v1", "ours"),
        ("ollama:m", {}, "http://127.0.0.1:11434/v1", ""),
        ("ollama:m", {"OLLAMA_HOST": "0.0.0.0"}, "http://127.0.0.1:11434/v1", ""),
        ("ollama:m", {"OLLAMA_HOST": ":5000"}, "http://127.0.0.1:5000/v1", ""),
        ("ollama:m", {"OLLAMA_HOST": "https://box.invalid/"}, "https://box.invalid/v1", ""),
    ],
)  # fmt: skip
def test_the_address_and_the_key_that_are_chosen(setenv, model, variables, url, key):
    setenv(KEYS | variables)
    address = choose_model(load_settings({"model": model})).address
    wanted = url if "?" in url else f"{url}/chat/completions"
    assert (address.at("/chat/completions"), address.key) == (wanted, key)


def test_what_is_missing_is_named_before_anything_is_sent():
    with pytest.raises(bonsai.ModelError, match="Set GEMINI_API_KEY"):
        choose_model(load_settings({"model": "gemini:m"})).connect(Job())
    with pytest.raises(bonsai.InputError, match="AZURE_OPENAI_ENDPOINT"):
        choose_model(load_settings({"model": "azure:d"}))


@pytest.mark.parametrize("model", ["anthropic:m", "ollama:big:120b-cloud", "bonsai-box:m"])
def test_a_project_may_not_choose_a_hosted_model(tmp_path, model):
    with pytest.raises(bonsai.InputError, match="may not send your code"):
        load_settings({}, write(tmp_path, {"bonsai.toml": f"model = '{model}'"}))


@pytest.mark.parametrize(
    ("kind", "variable", "given", "base", "header"),
    [
        ("openai", "OPENAI_BASE_URL", "/v1", "/v1", "Authorization"),
        ("anthropic", "ANTHROPIC_BASE_URL", "", "/v1", "x-api-key"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", "/", "/v1beta/openai", "Authorization"),
        ("openrouter", "OPENROUTER_BASE_URL", "/api/v1", "/api/v1", "Authorization"),
        ("azure", "AZURE_OPENAI_ENDPOINT", "/", "/openai/v1", "api-key"),
    ],
)
def test_fix_and_the_agent_work_with_the_makers_variables(
    hosted, kind, variable, given, base, header
):
    server = hosted(kind, variable, given, base)
    server.reset(fence(FIXED), native(EDIT), native(DONE))
    check = f"import os\nassert not os.environ.keys() & {set(KEYS)}\n{CHECK}"
    assert bonsai.Session(BUGGY, check).fix(n=1)[0].verdict == "PASS" and agent().ok
    assert server.requests[0]["model"] == "some/model"
    assert server.headers[0][header].endswith(f"for-{kind}")
    assert [key for key in KEYS.values() if key in json.dumps(server.headers)] == [f"for-{kind}"]


def calls(*made, first={}, **thoughts):  # noqa: B006
    """A reply with whole calls and no index, as Gemini sends them."""
    pieces = [
        {"id": f"call{n}", "function": {"name": c["name"], "arguments": json.dumps(c["arguments"])}}
        for n, c in enumerate(map(json.loads, made))
    ]
    pieces[0] |= first
    thinking = [delta(**{name: part}) for name, parts in thoughts.items() for part in parts]
    return lambda request: request.stream([*thinking, delta("stop", tool_calls=pieces)])


def test_geminis_signature_goes_back_with_the_first_of_a_replys_calls(hosted):
    server = hosted("gemini", "GOOGLE_GEMINI_BASE_URL", "", "/v1beta/openai")
    signature = {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}
    server.reset(calls(READ, EDIT, first=signature), native(DONE))
    run = bonsai.Session(BUGGY, CHECK, name="work").agent("Fix it.", interactive=True)
    assert run.state == "waiting"
    # It comes from the record, as after a restart.
    assert bonsai.Session(BUGGY, CHECK, name="work").agent("Fix it.", interactive=True).approve().ok
    said, *results = server.requests[-1]["messages"][2:]
    assert [signature.items() <= each.items() for each in said["tool_calls"]] == [True, False]
    assert [result["tool_call_id"] for result in results] == ["call0", "call1"]


def test_the_thoughts_that_deepseek_and_openrouter_want_go_back(server):
    thought = {"type": "reasoning.text", "index": 0}
    details = [
        [thought | {"text": "I "}],
        [thought | {"text": "see"}],
        [thought | {"signature": "s"}],
    ]
    server.reset(
        calls(READ, reasoning_content=["Let me ", "look."]),
        calls(EDIT, reasoning_details=details),
        native(DONE),
    )
    assert agent().ok
    first, second = server.requests[-1]["messages"][2::2]
    assert first["reasoning_content"] == "Let me look."
    assert second["reasoning_details"] == [thought | {"text": "I see", "signature": "s"}]


def test_a_server_that_refuses_its_own_thoughts_gets_none(server):
    unwanted = refuse(400, "messages.2: property 'reasoning_content' is unsupported")
    server.reset(calls(EDIT, reasoning_content=["Hm."]), unwanted, native(DONE))
    assert agent().ok and "tools" in server.requests[-1]
    assert "reasoning_content" not in server.requests[-1]["messages"][2]


def test_a_model_that_takes_tools_only_without_reasoning(hosted):
    server = hosted("azure", "AZURE_OPENAI_ENDPOINT", "", "/openai/v1")
    refusal = (
        "Function tools with reasoning_effort are not supported. Set reasoning_effort to 'none'."
    )
    server.reset(refuse(400, refusal), native(EDIT), native(DONE))
    assert agent().ok
    assert server.requests[-1]["reasoning_effort"] == "none" and server.requests[-1]["tools"]


def test_once_tools_are_refused_the_form_is_given_and_past_calls_are_text(hosted):
    server = hosted("openrouter", "OPENROUTER_BASE_URL", "/api/v1", "/api/v1")
    no_tools = refuse(404, "No endpoints found that support tool use.")
    no_schema = refuse(400, "Invalid schema for response_format 'call': no anyOf at the root")
    server.reset(native(READ), no_tools, no_schema, EDIT, DONE)
    assert agent().ok
    system, _, said, seen, *_ = server.requests[-1]["messages"]
    assert '"arguments"' in system["content"] and json.loads(said["content"]) == json.loads(READ)
    assert seen["role"] == "user" and "tool_calls" not in json.dumps(server.requests[-1])


def test_geminis_errors_are_read_and_its_wait_is_obeyed(server):
    def quota(seconds):
        details = [{"@type": "google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}]
        error = {"message": "You exceeded your quota. " * 20 + "Try later.", "details": details}
        return lambda request: request.answer(429, [{"error": error}])

    server.reset(quota(0.01), fence(FIXED))
    assert fix().verdict == "PASS"
    server.reset(quota(3600))
    with pytest.raises(bonsai.ModelError, match=r"429: You exceeded .* Try later\.$"):
        fix()
    assert len(server.requests) == 1


def test_mistrals_content_is_a_list(server):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Signs."}]}
    chunks = [
        delta(content=[thinking]),
        delta("stop", content=[{"type": "text", "text": fence(FIXED)}]),
    ]
    server.reset(lambda request: request.stream(chunks))
    node = fix()
    assert node.verdict == "PASS" and node.provenance.reasoning.startswith("Signs.")


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        (lambda r: r.stream([delta(refusal="I can't."), delta("stop")]), bonsai.ModelError, "declined to answer: I can't"),
        (lambda r: r.stream([delta(content="```"), delta("content_filter")]), bonsai.ModelError, "content filter"),
        (lambda r: r.answer(400, {"error": RELAYED}), bonsai.ModelError, "Provider returned error: No credit"),
        (refuse(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."), ContextFull, "Raise"),
        (lambda r: r.stream([{"error": {"message": "Context size has been exceeded."}}]), ContextFull, "Raise"),
        (lambda r: r.stream([delta("stop")]), ContextFull, "empty reply"),
    ],
)  # fmt: skip
def test_a_failure_names_its_cause_and_is_not_retried(server, reply, error, message):
    server.reset(reply)
    with pytest.raises(error, match=message):
        fix(BUGGY + "# a long comment\n" * 1000)
    assert len(server.requests) == 1


FILLER = "".join(f"def other{i}(x):\n    return x * {i}\n\n" for i in range(800))


def test_lm_studio_tells_the_context_that_it_loaded(server):
    models = [{"id": "scripted", "max_context_length": 131_072, "loaded_context_length": 2048}]
    server.routes["/api/v0/models"] = lambda request: request.answer(200, {"data": models})
    server.reset(fence(FIXED))
    assert fix(FILLER + BUGGY).verdict == "PASS" and len(server.prompts[0]) < 2048 * 3


def test_llama_server_is_waited_for_while_it_loads(server):
    def properties(request):
        del server.routes["/props"]
        refuse(503, "Loading model")(request)

    server.reset(fence(FIXED))
    server.routes["/props"] = properties
    server.context = 2048
    assert fix(FILLER + BUGGY).verdict == "PASS" and len(server.prompts[0]) < 2048 * 3


def test_ollama_behind_a_proxy_gets_no_more_than_its_usual_context(server):
    server.reset(fence(FIXED))
    assert fix(FILLER + BUGGY, model="ollama:m").verdict == "PASS"
    assert len(server.prompts[0]) < 4096 * 3


def test_ollamas_own_protocol(server):
    def made(text):
        return {"message": {"content": "", "tool_calls": [{"function": json.loads(text)}]}}

    script = [[made(READ), made(EDIT)], [{"error": "the runner died"}], [made(DONE)]]
    bodies = []

    def chat(request):
        bodies.append(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        lines = [*(script.pop(0) if bodies[-1]["messages"] else []), {"done": True}]
        data = "\n".join(map(json.dumps, lines)).encode()
        request.answer(200, data, {"Content-Type": "application/x-ndjson"})

    running = {"models": [{"name": "scripted:latest", "context_length": 32_768}]}
    server.routes = {"/api/chat": chat, "/api/ps": lambda request: request.answer(200, running)}
    assert agent().ok and not script and bodies[-1]["truncate"] is False
    functions = [each["function"] for each in bodies[-1]["messages"][2]["tool_calls"]]
    assert functions == [json.loads(READ), json.loads(EDIT)]
    assert choose_model(load_settings({})).connect(Job()).context == 32_768


def test_an_added_server_and_a_choice_are_remembered_with_the_key_kept_private(server, monkeypatch):
    monkeypatch.delenv("BONSAI_MODEL")
    monkeypatch.setenv("BONSAI_API_KEY", "for-another-server")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    name = catalog.add_server(server.address.removeprefix("http://"), " its-own-key ", Job())
    assert f"{name}:scripted" in [offer.name for offer in catalog.offers(load_settings({}), Job())]
    catalog.remember_model(f"{name}:scripted", "", Job())
    assert stat.S_IMODE(remembered_file().stat().st_mode) == 0o600

    server.reset(fence(FIXED))
    session = bonsai.Session(BUGGY, CHECK)
    assert session.fix(n=1)[0].verdict == "PASS"
    assert server.headers[0]["Authorization"] == "Bearer its-own-key"
    assert "its-own-key" not in session.export("work.json").read_text()
    peek = bonsai.Session(BUGGY, ["cat", remembered_file()], read=remembered_file().parent)
    assert "url" not in peek.root.result.output

    server.routes["/v1/models"] = refuse(401, "wrong key")
    with pytest.raises(bonsai.ModelError, match="key from the menu"):
        catalog.add_server(server.url, "a-wrong-key", Job())
    assert load_settings({}).servers[name].key == "its-own-key"


def test_a_socks_proxy_is_taken_and_a_bad_one_is_named(monkeypatch):
    monkeypatch.setenv("all_proxy", "socks5://proxy.invalid:1080")
    assert http._client(GATEWAY, 1)
    monkeypatch.setenv("all_proxy", "gopher://me:a-password@proxy.invalid")
    with pytest.raises(bonsai.InputError, match="ALL_PROXY") as refusal:
        http._client(GATEWAY, 1)
    assert "a-password" not in str(refusal.value)


def test_the_hubs_token_goes_to_no_mirror(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "for-the-hub")
    assert weights.token_header("https://huggingface.co/a") == {
        "Authorization": "Bearer for-the-hub"
    }
    assert not weights.token_header("https://huggingface.co.invalid/a")
