"""The handles that users get for a run of the agent, and for each of its steps."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bonsai_nb.agent import prompts
from bonsai_nb.agent.working_copy import one_line
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.events import RunState
from bonsai_nb.core.transcript import Transcript, Turn
from bonsai_nb.session.node import Node

if TYPE_CHECKING:
    from bonsai_nb.session.session import Session

SUCCESSES = ("done", "answered")
RESUMABLE = ("interrupted", "no reply", "context full", "step limit")


@dataclass(frozen=True, repr=False)
class Run:
    """One task, and the steps that the agent has taken for it."""

    session: Session
    transcript: Transcript

    def __repr__(self) -> str:
        count, node = len(self.transcript.turns), self.node
        where = f"node {node.id} {node.verdict}" if self.nodes else "no change"
        return f"<Run {self.id} {self.state}: {count} step{'s' * (count != 1)}, {where}>"

    @property
    def id(self) -> int:
        return self.transcript.id

    @property
    def task(self) -> str:
        return self.transcript.tasked.task

    @property
    def interactive(self) -> bool:
        return self.transcript.tasked.interactive

    @property
    def state(self) -> RunState:
        stopped = self.transcript.stopped
        if self.transcript in self.session.agents.active:
            return "running"
        return stopped.state if stopped else "interrupted"

    @property
    def ok(self) -> bool:
        return self.state in SUCCESSES

    @property
    def summary(self) -> str:
        """The model's last word, or why the run stopped, or what is waiting for approval."""
        stopped = self.transcript.stopped
        return stopped.text if stopped and self.state != "running" else ""

    @property
    def steps(self) -> list[Step]:
        return [Step(self, number) for number in range(1, len(self.transcript.turns) + 1)]

    @property
    def pending(self) -> Step | None:
        """The step that waits for `approve` or `reject`. `summary` has its diff or command."""
        waiting = (step for step in self.steps if not step.turn.observed)
        return next(waiting, None) if self.state == "waiting" else None

    @property
    def node(self) -> Node:
        """The files as the run has left them."""
        return Node(self.session, self.transcript.branch_after())

    @property
    def nodes(self) -> list[Node]:
        return [node for step in self.steps if (node := step.node)]

    @property
    def tokens(self) -> tuple[int, int, int]:
        """How many were sent, how many of those the server had cached, and how many it wrote."""
        calls = [turn.called for turn in self.transcript.turns]
        return (
            sum(called.prompt_tokens for called in calls),
            sum(called.cached_tokens for called in calls),
            sum(called.tokens for called in calls),
        )

    def approve(self) -> Run:
        """Carries out the pending step, and goes on."""
        return self.session.agents.decide(self, True)

    def reject(self, reason: str = "") -> Run:
        """Declines the pending step, tells the model why, and goes on."""
        return self.session.agents.decide(self, False, reason)

    def resume(self, max_steps: int | None = None) -> Run:
        """Goes on after an interrupt or a model's failure, or up to a higher `max_steps`."""
        return self.session.agents.resume(self, max_steps)

    def reply(self, text: str, interactive: bool | None = None) -> Run:
        """Goes on with the conversation, from where this run ended."""
        return self.session.agents.follow(self, len(self.transcript.turns), text, interactive)

    def apply(self) -> None:
        """Writes the run's changes to the project."""
        if not self.node.parent:
            raise InputError(f"Run {self.id} has changed nothing.")
        self.node.apply()


@dataclass(frozen=True, repr=False)
class Step:
    run: Run
    number: int

    def __repr__(self) -> str:
        return f"<Step {self.number}: {self.title}>"

    def __str__(self) -> str:
        node, first = self.node, one_line(self.result.partition("\n")[0], 160)
        after = f"node {node.id} {node.verdict}" if node else first if self.failed else ""
        return f"{self.number}. {self.title}" + f" -> {after}" * bool(after)

    @property
    def turn(self) -> Turn:
        return self.run.transcript.turns[self.number - 1]

    @property
    def tool(self) -> str:
        return self.turn.called.name

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(json.loads(self.turn.called.arguments))

    @property
    def title(self) -> str:
        return self.turn.called.title

    @property
    def thought(self) -> str:
        return self.turn.called.reasoning

    @property
    def result(self) -> str:
        """What the model was told."""
        return self.turn.observed.text if self.turn.observed else ""

    @property
    def failed(self) -> bool:
        return bool(self.turn.observed and self.turn.observed.failed)

    @property
    def node(self) -> Node | None:
        """The node that it grew, if it changed files."""
        return Node(self.run.session, self.turn.grown) if self.turn.grown else None

    @property
    def prompt(self) -> str:
        """The messages that were sent for this step."""
        transcript, before = self.run.transcript, self.number - 1
        while before and transcript.turns[before].called.is_further:
            before -= 1
        entries, system = transcript.conversation(before), transcript.tasked.system
        request = prompts.conversation(system, entries, self.turn.called.compacted)
        return f"[system]\n{system}\n\n[user]\n{request.as_one_text}"

    def fork(self, task: str, interactive: bool | None = None) -> Run:
        """Starts another run from the files and the conversation as this step left them."""
        return self.run.session.agents.follow(self.run, self.number, task, interactive, chat=False)
