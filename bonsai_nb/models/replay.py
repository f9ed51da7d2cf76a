"""Recorded replies in place of a model, for tutorials and for tests.

    {"author": "who wrote the replies",
     "replies": [{"when": ["Fix the bug", "smallest change"], "steps": ["the reply"]}]}

A request is answered by the first entry whose `when` texts are all in its prompt, with the reply
for its step of the conversation. Nothing is counted or used up, so parallel branches and a resumed
conversation get the same replies in whatever order they ask.
"""

from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from bonsai_nb.core.errors import InputError, ModelError, first_problem
from bonsai_nb.core.inputs import read_text
from bonsai_nb.core.job import Job
from bonsai_nb.models.base import Capacity, OnText, Reply, Request


class Exchange(BaseModel, frozen=True, extra="forbid"):
    when: list[str] = []
    steps: list[str] = Field(min_length=1)


class Recording(BaseModel, frozen=True, extra="forbid"):
    author: str = Field(pattern=r"\S", max_length=200)
    replies: list[Exchange]


class Replay:
    def __init__(self, path: str):
        self.path = Path(path).expanduser()

    @cached_property
    def recording(self) -> Recording:
        try:
            return Recording.model_validate_json(read_text(self.path))
        except ValidationError as error:
            raise InputError(f"{self.path} holds no replies: {first_problem(error)}.") from None

    @cached_property
    def name(self) -> str:
        """Nodes show this, so that nobody takes a recorded reply for a live one."""
        return f"replay:{self.path.name} (replayed; written by {self.recording.author})"

    def connect(self, job: Job) -> Capacity:
        _ = self.recording  # a bad file fails once, before any branch starts
        return Capacity()

    def reply(self, request: Request, job: Job, on_text: OnText) -> Reply:
        entries = self.recording.replies
        entry = next((e for e in entries if all(text in request.prompt for text in e.when)), None)
        if entry is None or request.step >= len(entry.steps):
            what = f"step {request.step + 1} of this conversation" if entry else "this prompt"
            raise ModelError(f"{self.path} has no reply to {what}. Choose a live model.")
        reply = Reply(entry.steps[request.step])
        on_text(reply)
        return reply
