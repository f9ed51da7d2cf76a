"""Which of a tree's tests for the issue is the one in force."""

from collections.abc import Sequence

from bonsai_nb.core.activities import ISSUES_EXAMPLE, PATCHS_TEST, REPRODUCE, TAKEN
from bonsai_nb.core.branch import Branch
from bonsai_nb.judge.assessing import reproduction_of
from bonsai_nb.judge.judge import Judge


def in_force(branches: Sequence[Branch], judge: Judge) -> Branch | None:
    """The newest test that shows the issue, or that the user gave or took a result for."""
    for branch in reversed(branches):
        made = branch.provenance
        if branch.activity is REPRODUCE and not made.problem and made.strategy != PATCHS_TEST:
            is_users = not made.model and made.strategy != ISSUES_EXAMPLE
            is_taken = made.strategy == ISSUES_EXAMPLE and made.hint.startswith(TAKEN)
            verdict = judge.verdict(branch).name
            if is_users or verdict == "REPRODUCED" or (is_taken and verdict == "INCONCLUSIVE"):
                return branch
    return None


def replaced_examples(branches: Sequence[Branch], judge: Judge) -> list[Branch]:
    """Earlier tests of the issue's example, whose expected result the user has since changed."""
    latest = in_force(branches, judge)
    if not (latest and latest.parent and latest.provenance.strategy == ISSUES_EXAMPLE):
        return []
    others = (branch for branch in latest.parent.children if branch is not latest)
    return [branch for branch in others if branch.provenance.strategy == ISSUES_EXAMPLE]


def still_wanted(branches: Sequence[Branch], judge: Judge) -> list[Branch]:
    """Less those that were judged by a result that the user has taken back."""
    replaced = replaced_examples(branches, judge)
    return [b for b in branches if not replaced or reproduction_of(b) not in replaced]
