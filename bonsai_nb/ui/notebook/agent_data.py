"""The agent's runs as the plain data that its panel draws. js/widget/types.ts mirrors it."""

from typing import Any

from bonsai_nb.core import controls
from bonsai_nb.core.activities import AGENT
from bonsai_nb.core.text import clip, one_line
from bonsai_nb.core.transcript import Turn
from bonsai_nb.session.handles import Run, Session, branch_of, state_of, transcript_of
from bonsai_nb.session.runs import RESUMABLE

Data = dict[str, Any]
# The latest so many are shown.
_RUNS = 50
_STEPS = 100


def overview(session: Session, is_open: bool, asks: bool) -> Data:
    """The newest conversation comes along, as a busy kernel cannot be asked for it."""
    runs = session.runs
    latest = next((run for run in runs if run.state == "running"), runs[-1] if runs else None)
    node = latest.node if latest else None
    is_newest = (
        node and branch_of(node).activity is AGENT and node.id == max(state_of(session).tree.by_id)
    )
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
        "steps": len(transcript_of(run).turns),
    }


def conversation(run: Run) -> list[Data]:
    shown: list[Data] = []
    room = _STEPS
    for transcript, turns in reversed(transcript_of(run).lineage()):
        part = Run(run.session, transcript)
        is_whole = len(turns) == len(transcript.turns)
        pending = part.pending
        steps = [_step(number, turn) for number, turn in list(enumerate(turns, 1))[-room:]]
        shown.append(
            {
                "id": part.id,
                "task": clip(part.task, 2000),
                "steps": steps,
                "state": part.state if is_whole else None,
                "ok": part.ok,
                "interactive": part.interactive,
                "summary": _summary(part) if is_whole else "",
                "pending": pending.number if pending and is_whole else None,
                "canResume": part == run and part.state in RESUMABLE,
                "node": part.node.id if branch_of(part.node).activity is AGENT else None,
            }
        )
        if (room := room - len(steps) - 1) <= 0:
            break
    return shown[::-1]


def _summary(run: Run) -> str:
    """What waits for approval is shown exactly as it is."""
    return run.summary if run.pending else controls.worded(run.summary, "click")


def _step(number: int, turn: Turn) -> Data:
    called = turn.called
    return {
        "number": number,
        "title": called.title,
        "thought": one_line(called.reasoning, 300),
        "finished": turn.observed is not None,
        "failure": one_line(turn.result.split("\n")[0], 200) if turn.failed else "",
        "node": turn.grown and turn.grown.id,
        "sent": called.prompt_tokens,
        "reused": called.cached_tokens,
        "written": called.tokens,
    }
