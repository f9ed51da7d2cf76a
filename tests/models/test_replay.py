import json
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core.errors import InputError, ModelError
from bonsai_nb.core.job import Job
from bonsai_nb.models.base import Request
from bonsai_nb.models.replay import Replay
from support.samples import BUGGY, CHECK, FIXED, WRONG


def recording(*replies):
    text = json.dumps({"author": "a test", "replies": replies}, indent=1)
    Path("mes réponses.json").write_text(text, "utf-8-sig", newline="\r\n")
    return "replay:mes réponses.json"


def test_each_branch_gets_the_reply_to_its_strategy_and_names_the_author():
    model = recording(
        {"when": ["Fix the bug", "boundaries"], "steps": [f"```python\n{FIXED}```"]},
        {"when": ["smallest change"], "steps": ["No idea."]},
        {"steps": [f"```python\n{WRONG}```"]},
    )
    nodes = bonsai.Session(BUGGY, CHECK, model=model).fix()
    assert [node.verdict for node in nodes] == ["INVALID", "FAIL", "PASS", "FAIL"]
    assert nodes[2].provenance.model == "replay:mes réponses.json (replayed; written by a test)"


def test_a_step_gets_its_reply_in_whatever_order_it_is_asked():
    model = Replay(recording({"when": ["task"], "steps": ["one", "two"]}).partition(":")[2])

    def ask(prompt, step):
        return model.reply(Request("", prompt, step=step), Job(), lambda _: None).text

    assert [ask("the task", step) for step in (1, 0, 1)] == ["two", "one", "two"]
    with pytest.raises(ModelError, match="no reply to step 3"):
        ask("the task", 2)
    with pytest.raises(ModelError, match="no reply to this prompt"):
        ask("another", 0)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "Cannot read"),
        (b"", "no replies"),
        (b'{"replies": []}', "author"),
        (b"\xff", "UTF-8"),
    ],
)
def test_a_bad_file_is_named(data, message):
    if data is not None:
        Path("r.json").write_bytes(data)
    with pytest.raises(InputError, match=message):
        bonsai.Session(BUGGY, CHECK, model="replay:r.json").fix()


def test_a_project_cannot_choose_recorded_replies(project):
    (project / "bonsai.toml").write_text('model = "replay:r.json"')
    with pytest.raises(InputError, match="choose it yourself"):
        bonsai.Session(project)
