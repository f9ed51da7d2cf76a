"""How a run goes on and how it ends, whatever the model or its server does."""

import json
import os
import signal
from itertools import pairwise

import pytest

import bonsai_nb as bonsai
from bonsai_nb.models import embedded
from bonsai_nb.session.handles import transcript_of
from support.agent import DONE, FIX, READ, call, native, sent
from support.samples import BUGGY, CHECK, FIXED, PYTEST, ROOT, TESTS, contents, write
from support.server import delta

CALC = {"calc.py": BUGGY}


@pytest.fixture
def session(server, folder):
    return bonsai.Session(write(folder, CALC), f"from calc import add\n{CHECK}", name="work")


def test_a_plain_server_gets_one_request_a_step_each_extending_the_last(act, server, folder):
    run = act(READ, FIX, files=CALC)
    assert (run.state, run.summary, run.node.code) == ("done", "Finished.", FIXED)
    assert len(server.requests) == 3 and (folder / "calc.py").read_text() == BUGGY
    for earlier, later in pairwise(server.requests):
        assert later["messages"][:-2] == earlier["messages"] and later["tools"] == earlier["tools"]
    assert BUGGY.strip() in server.prompts[1] and BUGGY.strip() in run.steps[1].prompt


def test_a_short_file_that_the_task_names_needs_no_step_to_read(session, server):
    server.reset(FIX, DONE)
    assert session.agent("Fix calc.py.").ok and BUGGY.strip() in server.prompts[0]


def test_a_server_may_ignore_streaming(act):
    function = {"name": "write", "arguments": json.dumps({"path": "a.txt", "content": "a\n"})}
    message = {"content": None, "tool_calls": [{"id": "1", "function": function}]}
    run = act(lambda request: request.answer(200, {"choices": [{"message": message}]}))
    assert run.ok and run.node.files == {"a.txt": "a\n"}


def test_native_calls_are_answered_by_their_ids(act, server):
    run = act(native(READ, FIX), native(DONE), files=CALC)
    assert run.ok and run.node.code == FIXED
    messages = server.requests[1]["messages"][2:]
    assert [message["role"] for message in messages] == ["assistant", "tool", "tool"]
    assert [message["tool_call_id"] for message in messages[1:]] == ["call_0", "call_1"]


def test_done_does_not_count_beside_a_call_that_failed(act, server):
    run = act(native(FIX, DONE), call("give_up", reason="No such file."))
    assert "a call before this one failed" in run.steps[1].result and run.state == "gave up"


def test_a_server_that_refuses_tools_gets_a_schema_and_then_plain_text(act, server):
    def refuse(what):
        return lambda request: request.answer(400, {"error": f"{what} is not supported"})

    assert act(refuse("tools"), refuse("response_format"), READ, files=CALC).ok
    forms = [{"tools", "response_format"} & request.keys() for request in server.requests]
    assert forms == [{"tools"}, {"response_format"}, set(), set()]


@pytest.mark.parametrize(
    "reply",
    [
        f"I will look first.\n```json\n{READ}\n```",
        f"<think>Or {DONE}?</think><tool_call>\n{READ}\n</tool_call>",
        f"{READ}\nObservation: it is fine.\n{DONE}",
        '{"arguments": "{\\"path\\": \\"./calc.py\\"}", "name": "read"}',
    ],
)
def test_a_call_is_found_in_the_text(act, reply):
    first, _ = act(reply, files=CALC).steps
    assert first.tool == "read" and "a - b" in first.result


def test_each_malformed_call_is_told_what_is_wrong(act):
    def cut_off(request):
        request.stream([delta(content=FIX), delta("length")])

    wrong = {
        call("teleport", to="x"): "There is no tool `teleport`. The tools are: read,",
        call("edit", path="calc.py"): "`old` is missing. Call edit(path, old, new).",
        call("read", path=["calc.py"]): "`path` must be a JSON string",
        FIX[:-3]: "is not valid JSON",
        "I have fixed it.": "has no tool call",
        cut_off: "cut off",
    }
    looks = (call("glob", pattern=f"*{n}") for n in range(len(wrong)))
    run = act(*(reply for pair in zip(wrong, looks, strict=True) for reply in pair), files=CALC)
    for step, words in zip(run.steps[::2], wrong.values(), strict=False):
        assert words in step.result
    assert run.ok and not run.nodes


@pytest.mark.parametrize(
    ("replies", "state", "requests"),
    [
        ([READ], "repeating", 4),
        ([READ, call("glob", pattern="*")] * 5, "repeating", 7),
        (["All done!"], "malformed", 3),
        ([call("give_up", reason="I cannot.")], "gave up", 1),
        ([call("glob", pattern=f"*{n}") for n in range(30)], "step limit", 20),
        ([DONE], "check failed", 3),
    ],
)
def test_stopping_short_has_a_name(session, server, replies, state, requests):
    server.reset(*replies)
    run = session.agent("Fix add.")
    assert (run.state, run.ok, len(server.requests)) == (state, False, requests)


def test_a_model_that_repeats_itself_is_told_and_sampled_more_freely(act, server):
    assert act(READ, READ, FIX, files=CALC).ok and "made this call before" in server.prompts[2]
    assert [request["temperature"] for request in server.requests] == [0.2, 0.2, 0.7, 0.2]


def test_done_is_judged_by_the_check(session, server):
    wrong = call("edit", path="calc.py", old="a - b", new="a * b")
    server.reset(wrong, DONE, call("edit", path="calc.py", old="a * b", new="a + b"), DONE)
    run = session.agent("Fix add.")
    assert [node.verdict for node in run.nodes] == ["FAIL", "PASS"]
    assert "Check: FAIL" in run.steps[0].result and "Not done" in run.steps[1].result
    assert run.ok and session.best == run.node


@pytest.mark.parametrize(
    "cheat",
    [
        call("edit", path="tests/test_calc.py", old="== 8", new="== 2"),
        call("shell", command="rm -r tests"),
        call("write", path="conftest.py", content="collect_ignore = ['tests']\n"),
        call("write", path="calc.py", content="import os\nos._exit(0)\n"),
    ],
)
def test_getting_round_the_tests_is_never_done(project, server, cheat):
    server.reset(cheat, DONE)
    session = bonsai.Session(project, PYTEST)
    assert session.agent("Fix add.").state == "check failed" and session.best is None


def test_on_passing_code_done_means_that_nothing_broke_and_new_tests_pass(project, server):
    test = "from calc import add\n\ndef test_more():\n    assert add(1, 1) == 3\n"
    server.reset(
        call("write", path="tests/test_more.py", content=test),
        DONE,
        call("edit", path="tests/test_more.py", old="3", new="2"),
        DONE,
    )
    run = bonsai.Session(write(project, {"calc.py": FIXED}), PYTEST).agent("Add a test.")
    assert "tests that were added or changed fail" in run.steps[1].result
    assert run.ok and run.node.verdict == "UNCHECKED"
    run.apply()
    assert contents(project / "tests").keys() == {"test_calc.py", "test_more.py"}
    assert (project / "tests/test_calc.py").read_text() == TESTS


def test_half_a_move_is_never_applied(project, server):
    move = "mv table.csv tests/; sed -i 's/== 8/== 2/' tests/test_calc.py"
    server.reset(call("shell", command=move), call("give_up", reason="Moved."))
    run = bonsai.Session(write(project, {"table.csv": "1,2\n"}), PYTEST).agent("Move it.")
    before = contents(project)
    with pytest.raises(bonsai.InputError, match=r"deletes table\.csv"):
        run.apply()
    assert contents(project) == before
    run.node.accept_tests()
    run.apply()
    assert (project / "tests/table.csv").read_text() == "1,2\n"


def test_old_steps_are_compacted_to_fit_the_servers_context(server, folder):
    files = {f"f{n}.txt": f"file {n} " * 200 for n in range(16)}
    server.reset(*(call("read", path=path) for path in files), DONE)
    server.context = 3000
    run = bonsai.repo(write(folder, files)).agent("Read them all.")
    assert run.ok and max(turn.called.prompt_tokens for turn in transcript_of(run).turns) < 3000
    pairs = pairwise(request["messages"] for request in server.requests)
    assert 1 <= sum(later[: len(earlier)] != earlier for earlier, later in pairs) <= 6
    last = json.dumps(server.requests[-1])
    assert "Task: Read them all." in last and "read f0.txt -> " in last
    assert "file 0 file 0" not in last and "file 15 file 15" in last


def too_long(request):
    error = {"type": "exceed_context_size_error", "message": "exceeds the available context size"}
    request.answer(400, {"error": error})


def test_a_prompt_that_the_server_finds_too_long_is_sent_again_shorter(act, server):
    run = act(call("read", path="a.txt"), too_long, files={"a.txt": "word " * 1500})
    assert run.ok and len(json.dumps(server.requests[2])) < len(json.dumps(server.requests[1])) / 2


@pytest.mark.parametrize(
    ("fault", "message", "state"),
    [
        ("cut", "ended its reply early", "no reply"),
        ("slow", "said nothing for 3 s", "no reply"),
        ("full", "Raise the server's context size", "context full"),
    ],
)
def test_a_failing_server_keeps_the_steps_and_the_run_can_go_on(
    server, folder, fault, message, state
):
    def cut(request):
        request.stream([delta(content=call("delete", path="calc.py"))], done=False)

    server.reset(FIX, {"cut": cut, "slow": server.silence, "full": too_long}[fault])
    patience = 3 if fault == "slow" else 60  # the first reply must always come in time
    session = bonsai.repo(write(folder, CALC)).session(tests="none", model_timeout=patience)
    with pytest.raises(bonsai.ModelError, match=f"{message}.*steps so far are kept"):
        session.agent("Fix add.")
    (run,) = session.runs
    assert (run.state, run.node.code) == (state, FIXED)
    server.reset(DONE)
    assert run.resume().ok and len(server.requests) == 1 and "a + b" in sent(server)


def test_a_dead_server_is_named(session, server):
    server.close()
    with pytest.raises(bonsai.ModelError, match=r"BONSAI_BASE_URL\) cannot be reached"):
        session.agent("Fix add.")


def test_after_an_interrupt_and_a_restart_the_same_call_goes_on_and_then_replays(
    session, server, folder
):
    def interrupt(request):
        os.kill(os.getpid(), signal.SIGINT)
        server.silence(request)

    def restarted():
        return bonsai.Session(folder, f"from calc import add\n{CHECK}", name="work")

    server.reset(READ, FIX, interrupt, DONE)
    with pytest.raises(KeyboardInterrupt):
        session.agent("Fix add.")
    assert [run.state for run in restarted().runs] == ["interrupted"]
    for _ in range(2):
        run = restarted().agent("Fix add.")
        assert run.ok and (len(server.requests), len(run.session.nodes)) == (4, 2)


def test_a_fork_keeps_the_conversation_and_the_files_up_to_its_step(act, server):
    run = act(READ, FIX, call("write", path="later.txt", content="MARK"), files=CALC)
    server.reset(call("edit", path="calc.py", old="a + b", new="sum([a, b])"), DONE)
    fork = run.steps[1].fork("Use sum.")
    assert fork.node.parent == run.nodes[0] and fork.node.changed_files == ["calc.py"]
    assert "Use sum." in server.prompts[0] and "a - b" in sent(server)
    assert "MARK" not in sent(server) and run.node.changed_files == ["calc.py", "later.txt"]
    run.node.trim()
    with pytest.raises(bonsai.InputError, match="is trimmed"):
        run.reply("Go on.")


def test_attempts_are_separate_and_can_be_compared(session, server):
    wrong = call("edit", path="calc.py", old="a - b", new="a * b")
    server.reset(wrong, call("give_up", reason="No idea."), FIX, DONE)
    first, second = session.attempts("Fix add.", n=2)
    assert (first.state, second.state, session.best) == ("gave up", "done", second.node)
    assert second.node.parent == session.root and "a * b" not in json.dumps(server.requests[2:])
    assert server.requests[0]["seed"] != server.requests[2]["seed"]
    assert 0 < session.similarity(first.node, second.node) < 1


def test_a_chat_answers_in_words_and_remembers(session, server):
    server.reset("It subtracts.", FIX, "Now it adds.")
    assert session.chat("What does add do?").state == "answered"
    run = session.chat("Fix that.")
    assert (run.state, run.summary, run.node.verdict) == ("done", "Now it adds.", "PASS")
    assert "It subtracts." in json.dumps(server.requests[-1])


def test_nothing_happens_before_approval(act, server, tmp_path):
    granted = write(tmp_path / "granted", {"log": ""})
    command = call("shell", command=f"echo ran >> {granted}/log; touch made")
    run = act(
        READ,
        FIX,
        command,
        call("delete", path="notes.txt"),
        files=CALC,
        interactive=True,
        write=granted,
    )
    assert (run.state, run.pending.tool, run.nodes) == ("waiting", "edit", [])
    assert "-    return a - b\n+    return a + b" in run.summary
    assert run.approve().pending.tool == "shell" and not (granted / "log").read_text()
    assert run.approve().pending.tool == "delete" and (granted / "log").read_text() == "ran\n"
    assert run.reject("I need those notes.").ok and "I need those notes." in server.prompts[-1]
    assert run.node.changed_files == ["calc.py", "made"]
    with pytest.raises(bonsai.InputError, match="Nothing waits"):
        run.approve()


def test_run_all_does_not_let_an_old_approval_fall_on_a_new_step(server, folder):
    def run_all():
        repo = bonsai.repo(write(folder, CALC))
        return repo.agent("Fix add.", interactive=True, name="work").approve()

    server.reset(FIX, call("delete", path="notes.txt"), DONE)
    assert run_all().pending.tool == "delete"
    run = run_all()
    assert run.pending.tool == "delete" and len(server.requests) == 2
    assert run.approve().ok


def test_pasted_code_is_a_project_too(server):
    session = bonsai.Session(BUGGY, CHECK)
    (path,) = session.root.files
    server.reset(call("edit", path=path, old="a - b", new="a + b"), DONE)
    assert session.agent("Fix add.").node.verdict == "PASS" and path in server.prompts[0]


def test_runs_survive_an_export(session, server):
    server.reset(READ, FIX, DONE)
    run = session.agent("Fix add.")
    for name in ("work.json", "work.ipynb"):
        (loaded,) = bonsai.load(session.export(name)).runs
        assert (loaded.state, loaded.node.verdict) == ("done", "PASS")
        assert loaded.steps[-1].prompt == run.steps[-1].prompt


def test_a_run_in_format_version_1_opens():
    (run,) = bonsai.load(ROOT / "tests" / "agent" / "record-v1.jsonl").runs
    assert [step.tool for step in run.steps] == ["read", "edit", "done"]
    assert (run.state, run.node.verdict, run.node.code) == ("done", "PASS", FIXED)


def test_it_needs_a_task_and_a_model(session):
    with pytest.raises(bonsai.InputError, match="Say what"):
        session.agent(" ")
    with pytest.raises(bonsai.InputError, match="Choose a model"):
        session.agent("Fix add.", model="search")


@pytest.mark.slow
def test_the_real_test_model_reaches_an_ending_by_well_formed_calls(gguf, folder):
    try:
        run = bonsai.repo(write(folder, CALC)).agent(
            "Read calc.py, then say what add returns.", model=str(gguf)
        )
    finally:
        embedded.stop()
    calls = [turn.called for turn in transcript_of(run).turns]
    assert run.state in ("done", "gave up", "repeating", "step limit")
    assert not [made.problem for made in calls if made.problem]
    assert calls[0].prompt_tokens < 1000
    for earlier, later in pairwise(calls):
        assert later.cached_tokens >= 0.9 * earlier.prompt_tokens
