"""The tools that act outside the copy: MCP servers, and the web through Tavily."""

import json
import socket
import subprocess
import sys

import psutil
import pytest

import bonsai_nb as bonsai
from bonsai_nb.session.handles import state_of
from support.agent import DONE, call, sent
from support.samples import ROOT, eventually, running
from support.server import Loopback

SERVER = [sys.executable, str(ROOT / "tests" / "support" / "mcp_server.py")]


@pytest.fixture
def notes(tmp_path):
    return tmp_path / "notes"


@pytest.fixture
def stdio(configure, notes):
    command = json.dumps([*SERVER, str(notes)])
    configure(f"[mcp.notes]\ncommand = {command}\nenv = {{ NOTES_TOKEN = 'the-servers-own-key' }}")


@pytest.fixture
def http(configure, notes):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*SERVER, notes, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            eventually(psutil.Process(process.pid).net_connections)
            configure(f"[mcp.notes]\nurl = 'http://127.0.0.1:{port}/mcp'")
            yield
        finally:
            process.kill()


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_mcp_calls_wait_for_approval_and_a_crash_is_told_to_the_model(
    act, server, notes, request, transport
):
    request.getfixturevalue(transport)
    run = act(
        call("notes__add", text="tea", times=2),
        call("notes__add", text="jam"),
        call("notes__add", times="often"),
        call("notes__crash"),
    )
    assert "notes__add(text, times?): Adds a note." in server.requests[0]["messages"][0]["content"]
    assert run.state == "waiting" and '"text": "tea"' in run.summary and not notes.exists()
    run.approve().reject().approve().approve()
    added, declined, wrong, crashed, _ = run.steps
    assert added.result == "There are 2 notes." and notes.read_text() == "tea\ntea\n"
    assert "declined" in declined.result and wrong.failed and "times" in wrong.result
    assert crashed.failed and "The MCP server notes failed" in crashed.result and run.ok


def test_an_mcp_server_is_started_again_gets_no_key_of_ours_and_ends_with_the_run(
    act, stdio, server, notes, monkeypatch
):
    monkeypatch.setenv("BONSAI_API_KEY", "our-own-model-key")
    calls = [call("notes__crash"), call("notes__environment"), call("notes__add", text="tea")]
    run = act(*calls, allow="notes__*", name="work")
    assert "It said: the disk is on fire" in run.steps[0].result
    assert "NOTES_TOKEN=[redacted]" in run.steps[1].result and "BONSAI" not in run.steps[1].result
    assert run.ok and not running(str(notes))

    assert act(*calls, allow="notes__*", name="work").ok  # Run All
    assert notes.read_text() == "tea\n" and not server.requests


def test_the_text_of_an_embedded_resource_is_shown(act, stdio):
    assert act(call("notes__fetch"), allow="notes__*").steps[0].result == "All the notes."


def test_an_mcp_call_that_hangs_is_given_up(act, stdio, notes):
    run = act(call("notes__hang"), allow="notes__hang", mcp_timeout=1)
    assert "gave no answer in 1 s" in run.steps[0].result and run.ok and not running(str(notes))


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (["no-such-program"], "no-such-program"),
        ([sys.executable, "-c", "exit('no key')"], "no key"),
    ],
)
def test_a_run_goes_on_without_a_server_that_does_not_start(act, configure, capsys, command, why):
    configure(f"[mcp.notes]\ncommand = {json.dumps(command)}")
    assert act().ok
    said = capsys.readouterr().err
    assert "The MCP server notes failed" in said and why in said and "left out" in said


def test_an_http_server_gets_its_headers_and_may_refuse_them(act, configure, capsys):
    seen, remote = [], Loopback()
    remote.handle = lambda request: seen.append(request.headers) or request.answer(401, {})
    headers = "headers = { Authorization = 'Bearer the-servers-own-key' }"
    configure(f"[mcp.notes]\nurl = '{remote.address}/mcp'\n{headers}")
    assert act().ok and seen[0]["Authorization"] == "Bearer the-servers-own-key"
    assert "Its tools are left out" in capsys.readouterr().err
    remote.close()


def test_a_command_that_ends_while_a_call_waits_leaves_no_server(stdio, server, notes, folder):
    server.reset(call("notes__add", text="tea"))
    argv = [sys.executable, "-m", "bonsai_nb", "run", "Note it.", "-C", folder]
    done = subprocess.run(argv, input="", capture_output=True, text=True, timeout=90)
    assert done.returncode == 1 and "--allow notes__add" in done.stdout
    assert not notes.exists() and not running(str(notes))


class Tavily(Loopback):
    def __init__(self):
        super().__init__()
        self.seen, self.refusal = [], None

    def handle(self, request):
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        self.seen.append((request.path, body, request.headers))
        if self.refusal:
            return request.answer(*self.refusal)
        if request.path == "/search":
            found = {"title": "Tea", "url": "https://tea.invalid", "content": "Steep it."}
            return request.answer(200, {"results": [found]})
        if "gone" in body["urls"][0]:
            return request.answer(200, {"results": [], "failed_results": [{"error": "Not found"}]})
        return request.answer(200, {"results": [{"raw_content": "Boil.\n" * 50_000}]})


@pytest.fixture
def tavily(configure, monkeypatch):
    tavily = Tavily()
    monkeypatch.delenv("TAVILY_API_KEY", raising=False)
    configure(f"tavily_url = '{tavily.address}'")
    yield tavily
    tavily.close()


SEARCH = call("web_search", query='tea & "jam"')


def test_the_web_is_off_even_with_a_key(act, tavily, server, monkeypatch):
    monkeypatch.setenv("TAVILY_API_KEY", "tvly-not-a-real-key")
    assert "There is no tool `web_search`" in act(SEARCH).steps[0].result
    assert not tavily.seen and "web_search" not in json.dumps(server.requests[0])


def test_keyless_search_waits_for_approval(act, tavily):
    run = act(SEARCH, web=True)
    assert run.state == "waiting" and not tavily.seen
    assert "Tea\nhttps://tea.invalid\nSteep it." in run.approve().steps[0].result
    ((_, body, headers),) = tavily.seen
    assert body == {"query": 'tea & "jam"', "max_results": 5, "search_depth": "basic"}
    assert headers["X-Tavily-Access-Mode"] == "keyless" and "Authorization" not in headers


def test_extract_with_a_key_which_goes_nowhere_else(act, tavily, server, monkeypatch):
    monkeypatch.setenv("TAVILY_API_KEY", key := "tvly-not-a-real-key")
    pages = [
        call("web_extract", url=url) for url in ("https://tea.invalid", "https://gone.invalid")
    ]
    leak = call("web_search", query="ghp_" + "a1B2" * 9)
    run = act(*pages, call("web_extract", url="file:///a"), leak, web=True, allow="web_*")
    page, gone, local, secret, _ = (step.result for step in run.steps)
    assert "Boil." in page and len(page) < 11_000 and "Not found" in gone
    assert "must start with http" in local and "holds a secret" in secret
    assert [headers["Authorization"] for *_, headers in tavily.seen] == [f"Bearer {key}"] * 2
    assert key not in sent(server)


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        ((432, {"detail": {"error": "Over your plan."}}), "432: Over your plan."),
        ((429, {"error": {"message": "Slow down."}}), "Slow down. The user can set TAVILY_API_KEY"),
        ((200, b"<html>"), "not what its API describes"),
    ],
)
def test_tavilys_refusals_are_told_to_the_model(act, tavily, refusal, words):
    tavily.refusal = refusal
    run = act(SEARCH, web=True, allow="web_search")
    assert words in run.steps[0].result and run.ok


def test_an_approved_call_that_was_interrupted_is_not_made_again(act, tavily, server, folder):
    run = act(SEARCH, web=True)
    tavily.handle = lambda request: (
        [job.cancelled.set() for job in state_of(run.session).jobs] and tavily.closing.wait(60)
    )
    with pytest.raises(bonsai.Cancelled):
        run.approve()
    server.reset(DONE)
    assert "It may have acted, so it is not repeated" in run.resume().steps[0].result
