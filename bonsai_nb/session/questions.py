"""Compares the leading branches, asks what tells them apart, and takes the answers."""

import ast
import builtins
import contextlib
import re
from typing import Literal

from bonsai_nb.core.behaviour import Answer, Asked, Behaviour, Call
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.edits import parse_python
from bonsai_nb.core.errors import CheckError, InputError
from bonsai_nb.core.events import Acted
from bonsai_nb.core.job import Job
from bonsai_nb.core.text import some
from bonsai_nb.judge import trying
from bonsai_nb.judge.ranking import ranked
from bonsai_nb.judge.standing import Field, leaders
from bonsai_nb.run import node_calls
from bonsai_nb.run.calls import run_calls
from bonsai_nb.session.state import Caller, State

_ERROR = re.compile(r"(?:raises?|throws?) +([\w.]+)(?:[(:].*)?", re.DOTALL)


def leading(state: State) -> list[Branch]:
    return ranked(leaders(state.visible, state.judge), state.judge)


def compare(state: State, job: Job, *, is_asked: bool = False) -> None:
    if state.roots and state.root.uid in state.tree.complete and not state.judge.as_recorded:
        with contextlib.suppress(CheckError):  # the verdicts stand without it
            trying.compare(state.judge, leading(state), job, is_asked=is_asked)


def keep_up(state: State, job: Job, nodes_before: int | None = None) -> None:
    """Follows any work that may have changed which branches lead.

    A tree that was never compared stays so until it grows, or Run All could find another best.
    """
    if state.tree.comparisons or nodes_before not in (None, len(state.tree.branches)):
        compare(state, job)


def open_questions(state: State) -> list[Asked]:
    """By the comparison on record."""
    field = Field(state.visible, state.judge)
    return field.questions(ranked(list(field.places), state.judge))


def in_doubt(state: State, best: Branch) -> bool:
    return Field(state.visible, state.judge).is_in_doubt(best)


def is_pressing(state: State) -> bool:
    """Whether to bring up a question unasked."""
    field = Field(state.visible, state.judge)
    first = ranked(list(field.places), state.judge)[:1]
    return field.is_divided or any(map(field.is_in_doubt, first))


def every(state: State) -> list[Asked]:
    """The open questions, and after them any other call on which the nodes differ."""
    first = open_questions(state)
    others = Field(state.visible, state.judge).differences()
    return first + [asked for asked in others if asked not in first]


def distinguish(caller: Caller) -> list[Asked]:
    state = caller.state
    if caller.replay and (earlier := _answered_further_on(state)):
        caller.print("These questions are from the record, where one of them has an answer.")
        calls = {asked.call for asked in earlier.asked}
        return [*earlier.asked, *(a for a in open_questions(state) if a.call not in calls)]
    if state.root.uid in state.tree.complete:
        with caller.job("Comparing the branches", is_slow=True) as job:
            state.catch_up(job)
            compare(state, job)
            field = Field(state.visible, state.judge)
            if not field.is_divided:  # an easy difference would have shown by now
                compare(state, job, is_asked=True)
    return open_questions(state)


def _answered_further_on(state: State) -> Acted | None:
    """Under Run All, a cell must get the questions that a later cell answers again."""
    repeated = {answer.call for answer in state.answered}
    for event in state.tree.in_force("answer"):
        is_ours = state.tree.branches[event.node] in state.roots
        if is_ours and event.asked and event.answer and event.answer.call not in repeated:
            return event
    return None


def wording(asked: Asked) -> str:
    """Such as "median([1, 9]): #2 gives 5, #4 and #5 give 6.5"."""

    def clause(behaviour: Behaviour, nodes: list[int]) -> str:
        *first, last = (f"#{node}" for node in nodes)
        if not first:
            return f"{last} {behaviour.phrase}"
        verb, _, rest = behaviour.phrase.partition(" ")
        return f"{some(first)} and {last} {'do' if verb == 'does' else verb[:-1]} {rest}"

    return f"{asked.call.source}: {', '.join(clause(*group) for group in asked.groups())}"


def as_the_node_does(asked: Asked, node: int) -> Answer:
    behaviour = asked.behaviours.get(node)
    if behaviour is None:
        raise InputError(f"Node {node} is not one of those that this question is about.")
    if behaviour.kind == "hangs":
        raise InputError(f"In node {node} that call never ends, which cannot be an answer.")
    if not behaviour.has_value:
        return Answer(asked.call, "raises", behaviour.text)
    if not behaviour.is_literal:
        raise InputError(f"What node {node} gives cannot be written down. Type the right value.")
    return Answer(asked.call, "prints" if behaviour.kind == "prints" else "gives", behaviour.text)


def source_of(asked: Asked, right: object) -> str:
    """A caller may give the value itself, or an error's class."""
    if isinstance(right, str):
        return right
    error = type(right) if isinstance(right, BaseException) else right
    if isinstance(error, type) and issubclass(error, BaseException):
        return f"raises {error.__name__}"
    if (
        type(right) is int
        and right in asked.behaviours
        and str(asked.behaviours[right]) != str(right)
    ):
        raise InputError(f'{right} could be a node or a value. Write s[{right}] or "{right}".')
    return repr(right)


def as_stated(caller: Caller, statement: str) -> Answer:
    """From "CALL == VALUE" or "CALL raises ERROR", about any call."""
    state = caller.state
    statement = statement.strip().removeprefix("assert ")
    known = every(state)
    for found in re.finditer(r"==| (?=raises |prints )", statement):
        source, value = statement[: found.start()].strip(), statement[found.end() :]
        asked = next((each for each in known if each.call.source == source), None)
        if asked or parse_python(source):
            return as_typed(caller, asked or Asked(_placed(caller, source), {}), value)
    raise InputError(
        f"Write an answer as 'CALL == VALUE' or 'CALL raises ERROR', not {statement!r}."
    )


def _placed(caller: Caller, source: str) -> Call:
    """Among the names of the first likely file that has those it uses."""
    state = caller.state
    paths = [state.root.planted.main, *(asked.call.path for asked in every(state))]
    paths += [path for branch in state.visible for path in branch.changes]
    for path in dict.fromkeys(filter(None, paths)):
        if _evaluated(caller, Call(path, source)).kind != "unfit":
            return Call(path, source)
    raise InputError(f"`{source}` cannot be run among the names of any file that was changed.")


def as_typed(caller: Caller, asked: Asked, text: str) -> Answer:
    """`text` is source for a value, or names an error, with or without "raises"."""
    call = asked.call
    text = text.strip()
    if error := _ERROR.fullmatch(text) or _ERROR.fullmatch(
        f"raises {text}" if _is_error(text) else ""
    ):
        return Answer(call, "raises", error[1])
    kind: Literal["gives", "prints"] = "gives"
    if text.startswith("prints ") or {b.kind for b in asked.behaviours.values()} == {"prints"}:
        kind = "prints"
        text = text.removeprefix("prints ")
    if not node_calls.is_javascript(call.path):
        try:
            tree = ast.parse(text, mode="eval")
        except (SyntaxError, ValueError):
            raise InputError(f"{text!r} is no Python value. Text needs its quotes.") from None
        is_plain = isinstance(
            tree.body, ast.Constant | ast.List | ast.Dict | ast.Call | ast.UnaryOp
        )
        text = text if is_plain and "\n" not in text and "#" not in text else ast.unparse(tree)
        text = f"({text})" if isinstance(tree.body, ast.Compare | ast.BoolOp | ast.IfExp) else text
        with contextlib.suppress(ValueError, TypeError):
            ast.literal_eval(tree)
            return Answer(call, kind, text)
    found = _evaluated(caller, Call(call.path, text))
    if not found.has_value:
        raise InputError(f"`{text}` {found.phrase}, so it is no answer. Text needs its quotes.")
    return Answer(call, kind, text)


def _is_error(text: str) -> bool:
    name = text.partition("(")[0]
    known = getattr(builtins, name, None)
    is_builtin = isinstance(known, type) and issubclass(known, BaseException)
    return is_builtin or bool(re.fullmatch(r"[\w.]+(Error|Exception)", name))


def _evaluated(caller: Caller, call: Call) -> Behaviour:
    state = caller.state
    versions = [state.judge.code_of(branch) for branch in [state.root, *leading(state)[:1]]]
    with caller.job("Reading the answer") as job:
        return run_calls(state.judge.runner, versions, [call], job)[-1][0]
