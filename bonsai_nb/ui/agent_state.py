"""The agent's runs as the plain data that its panel draws. js/widget/types.ts mirrors it."""

from typing import Any

from bonsai_nb.agent.working_copy import clip, one_line
from bonsai_nb.session.runs import RESUMABLE, Run, Step
from bonsai_nb.session.session import Session

Data = dict[str, Any]
_RUNS, _STEPS = 50, 100  # the latest so many are shown


def overview(session: Session, is_open: bool, asks: bool) -> Data:
    """The newest conversation comes along, as a busy kernel cannot be asked for it."""
    runs = session.runs
    latest = next((run for run in runs if run.state == "running"), runs[-1] if runs else None)
    node = latest.node if latest else None
    is_newest = node and node.activity == "agent" and node.id == max(session.tree.by_id)
    return {
        "runs": [_row(run) for run in runs[-_RUNS:]],
        "latest": latest and conversation(latest),
        "follow": node.id if node and is_newest else None,
        "open": is_open,
        "asks": asks or bool(latest and latest.interactive),
    }


def _row(run: Run) -> Data:
    return {
        "id": run.id,
        "task": one_line(run.task, 60),
        "state": run.state,
        "steps": len(run.transcript.turns),
    }


def conversation(run: Run) -> list[Data]:
    shown: list[Data] = []
    room = _STEPS
    for transcript, turns in reversed(run.transcript.lineage()):
        part = Run(run.session, transcript)
        is_whole, pending = len(turns) == len(transcript.turns), part.pending
        steps = part.steps[: len(turns)][-room:]
        shown.append(
            {
                "id": part.id,
                "task": clip(part.task, 2000),
                "steps": list(map(_step, steps)),
                "state": part.state if is_whole else None,
                "ok": part.ok,
                "summary": part.summary if is_whole else "",
                "pending": pending.number if pending and is_whole else None,
                "canResume": part == run and part.state in RESUMABLE,
                "node": part.node.id if part.node.activity == "agent" else None,
            }
        )
        if (room := room - len(steps) - 1) <= 0:
            break
    return shown[::-1]


def _step(step: Step) -> Data:
    called = step.turn.called
    return {
        "number": step.number,
        "title": step.title,
        "thought": one_line(step.thought, 300),
        "finished": step.turn.observed is not None,
        "failure": one_line(step.result.partition("\n")[0], 200) if step.failed else "",
        "node": step.turn.grown and step.turn.grown.id,
        "sent": called.prompt_tokens,
        "reused": called.cached_tokens,
        "written": called.tokens,
    }
