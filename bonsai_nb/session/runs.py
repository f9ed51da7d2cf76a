"""What can be read off a run of the agent."""

from bonsai_nb.agent import dialogue
from bonsai_nb.core.events import RunState
from bonsai_nb.core.text import one_line
from bonsai_nb.core.transcript import Transcript, Turn
from bonsai_nb.session.state import State

SUCCESSES = ("done", "answered")
RESUMABLE = ("interrupted", "no reply", "context full", "step limit")


def visible(state: State) -> list[Transcript]:
    runs = list(state.tree.runs.values())
    return [run for run in runs if state.tree.root(run.start) in state.roots]


def state_of(state: State, run: Transcript) -> RunState:
    if run in state.agent.active:
        return "running"
    return run.stopped.state if run.stopped else "interrupted"


def summary(state: State, run: Transcript) -> str:
    return run.stopped.text if run.stopped and run not in state.agent.active else ""


def pending(state: State, run: Transcript) -> Turn | None:
    return run.open_turn if state_of(state, run) == "waiting" else None


def prompt(run: Transcript, turn: Turn) -> str:
    """The messages that were sent for this step."""
    before = run.turns.index(turn)
    while before and run.turns[before].called.is_further:
        before -= 1
    system = run.tasked.system
    request = dialogue.conversation(system, run.conversation(before), turn.called.compacted)
    return f"[system]\n{system}\n\n[user]\n{request.as_one_text}"


def describe_step(state: State, run: Transcript, turn: Turn) -> str:
    text = f"{run.number_of(turn)}. {turn.called.title}"
    if turn.grown:
        return f"{text} -> node {turn.grown.id} {state.judge.verdict(turn.grown).name}"
    if turn.failed and (failure := one_line(turn.result.split("\n")[0], 160)):
        return f"{text} -> {failure}"
    return text


def describe_ending(state: State, run: Transcript) -> str:
    ending = state_of(state, run)
    text = summary(state, run)
    if turn := pending(state, run):
        return f"{run.number_of(turn)}. {turn.called.title} waits for approval:\n{text.rstrip()}"
    if ending == "answered":
        return text
    return f"{ending.capitalize()}: {text}" if text else ending.capitalize()
