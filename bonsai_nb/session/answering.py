"""What follows an answer: the tree is judged again, Fix goes on, and it can become a test."""

from collections.abc import Sequence
from dataclasses import replace

from bonsai_nb.core.activities import FIX, TESTS
from bonsai_nb.core.behaviour import Answer, Asked
from bonsai_nb.core.branch import Branch, Candidate
from bonsai_nb.core.errors import InputError, ModelError
from bonsai_nb.core.events import Provenance
from bonsai_nb.core.text import counted
from bonsai_nb.fix import answer_tests
from bonsai_nb.judge import answers, trying
from bonsai_nb.judge.standing import Field
from bonsai_nb.models.choose import SEARCH
from bonsai_nb.session import actions, bisecting, growing, questions, views
from bonsai_nb.session.state import Caller, State

_BRANCHES = 4


def give(caller: Caller, answer: Answer, among: Sequence[Asked]) -> None:
    """`among` are the questions that were on offer, which Run All must offer again."""
    state = caller.state
    state.judge.require_runnable(state.root)
    if trying.holds_a_secret(state.judge, str(answer)):
        raise InputError("That answer holds a secret, which the record must not keep.")
    before = questions.leading(state)
    if caller.replay:
        state.answered.append(answer)
    caller.say(state.history.answer(state.root, answer, among, replay=caller.replay))
    with caller.job("Judging again") as job:
        state.catch_up(job)
        questions.compare(state, job)
    after = questions.leading(state)
    if after and after != before:
        caller.say(f"That leaves {counted(len(after), 'node')}. The best is node {after[0].id}.")
    elif before and not after:
        _go_on(caller, before)


def distinguish(caller: Caller) -> list[Asked]:
    """The questions that are left once a bisection's good version has answered those it can."""
    asked = questions.distinguish(caller)
    for _ in range(_BRANCHES):
        if not (answer := _by_the_good_version(caller.state, asked)):
            break
        caller.say(f"The version that worked answers one question: {answer}")
        give(replace(caller, replay=False), answer, asked)
        asked = questions.distinguish(caller)
    return asked


def _by_the_good_version(state: State, asked: list[Asked]) -> Answer | None:
    """Only on inputs like the failing one. On others, the change may have been meant."""
    good = bisecting.way_back(state)
    if not good or good not in questions.leading(state):
        return None
    differences = Field(state.visible, state.judge).comparison.differences
    alike = {found.call for found in differences if found.likeness == "failing"}
    alike -= {action.answer.call for action in state.tree.undone if action.answer}
    others = [branch.id for branch in questions.leading(state) if branch is not good]
    for each in asked:
        right = each.behaviours.get(good.id)
        if each.call in alike and right and right.is_literal:
            if any(
                each.behaviours.get(other, right).identity != right.identity for other in others
            ):
                return questions.as_the_node_does(each, good.id)
    return None


def _go_on(caller: Caller, fallen: list[Branch]) -> None:
    """With the model that is chosen now, if these branches were a model's or the search's."""
    grown = next((b for b in fallen if b.activity is FIX and b.provenance.model), None)
    if grown is None or grown.parent is None:
        caller.say("No branch does that. Fix now has the stronger check to go by.")
        return
    caller.say("No branch does that, so Fix goes on with the stronger check.")
    model = SEARCH if grown.provenance.model == SEARCH else None
    start = grown.parent if grown.parent.reduced else views.start(caller.state)
    try:
        growing.grow(caller, start, FIX, _BRANCHES, hint=grown.provenance.hint, model=model)
    except ModelError as error:  # the answer stands
        caller.say(str(error))


def save(caller: Caller, parent: Branch | None) -> Branch:
    state = caller.state
    given = answers.in_force(state.tree, state.root)
    parent = parent or views.best(state)
    if not given:
        raise InputError("There is no answer to save. See distinguish() for the questions.")
    if parent is None:
        raise InputError("No node is PASS, so there is none to add the tests to.")
    if state.project.cells:
        lines = "\n".join(map(answer_tests.as_statement, given))
        raise InputError(f"A notebook has no file of tests. Put this in a cell:\n{lines}")
    changes = answer_tests.as_changes(state.judge.judged(parent), given, state.judge.check)
    candidate = Candidate(changes, Provenance(TESTS.name, strategy="answers"))
    (branch,) = actions.propose(caller, parent, [candidate])
    caller.say(
        f"Node {branch.id} is node {parent.id} with your answers as tests, in {min(changes)}."
    )
    return branch
