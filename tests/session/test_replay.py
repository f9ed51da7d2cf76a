"""A record that version 0.1.0 wrote for `calls` still replays, with no request to a model."""

import shutil
from pathlib import Path

import bonsai_nb as bonsai
from bonsai_nb.core import record
from bonsai_nb.core.events import Drafted, Noted, Offered
from bonsai_nb.session.handles import branch_of, state_of
from support.samples import BUGGY, CHECK, FIXED

SAMPLE = Path(__file__).with_name("calls-v1.jsonl")


def calls():
    session = bonsai.Session(BUGGY, CHECK, name="calls")
    fixed, wrong = session.fix(n=2, hint="Mind the sign.")
    session.fix(n=1, model="search")
    fixed.refactor(n=1)
    session.root.edit(FIXED + "# mine\n")
    wrong.trim()
    session.undo()
    session.redo()
    session.locate(ask=True)
    session.agent("Fix add.", interactive=True).approve()
    return session


def test_every_kind_of_call_replays_from_version_1(server):
    Path(".bonsai").mkdir()
    shutil.copy(SAMPLE, ".bonsai/calls.jsonl")
    before = record.Journal(SAMPLE).read_new()
    session = calls()
    events = state_of(session).tree.events
    assert server.requests == []
    assert {event.kind for event in events if event not in before} <= {"ran", "shared"}
    assert [run.state for run in session.runs] == ["done"]

    (offered,) = (event for event in events if isinstance(event, Offered))
    assert offered.node == branch_of(session[2]).uid
    assert [event.terms for event in events if event.kind == "suggested"] == ["add sign"]
    session.export("calls.json")
    assert state_of(bonsai.load("calls.json")).tree.events == record.merge(events)


def test_a_commit_draft_of_version_1_is_converted():
    note = Noted(text="1f2e\nfix: add\n\nIt subtracted.", key="draft a1b2c3").sealed()
    (draft,) = record.from_json({"version": 1, "sessions": {"notes": [note.to_json()]}}, "")[
        "notes"
    ]
    assert (
        draft == Drafted(staged="1f2e", message="fix: add\n\nIt subtracted.", key=note.key).sealed()
    )
