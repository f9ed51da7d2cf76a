"""If the code gives a test what it gave before and the test now passes, the judge has changed."""

from bonsai_nb.core.check import Objection
from bonsai_nb.judge.failure import PlacedFailure
from bonsai_nb.judge.sources import Rewrite
from bonsai_nb.run.witnessed import Called


def same_answer(
    failure: PlacedFailure, before: Called | None, after: Called | None, rewrite: Rewrite
) -> Objection | None:
    if not (before and after and before.is_whole and failure.steps):
        return None
    # The two sides were the same all along, and what was wrong is how the program compares them.
    if len(set(before.operands)) == 1:
        return None
    calls, later = ([c for c in side.calls if c.function != "__eq__"] for side in (before, after))
    if calls != later[: len(calls)]:
        return None
    # A call that gives nothing is made for its effects, which we do not see.
    if any(call.gives_none or not (call.result and call.after) for call in calls):
        return None
    changed = (*rewrite.added, *rewrite.removed)
    is_code_changed = any(statement.scope.kind == "function" for statement in changed)
    for call in calls:
        is_compared = call.result in before.operands and call.function != "__init__"
        is_direct = any(call.line in step.lines for step in failure.steps)
        if is_compared and (is_direct or not is_code_changed):
            return Objection(
                "same answer", rewrite.paths[0], test=failure.test, detail=call.function
            )
    return None
