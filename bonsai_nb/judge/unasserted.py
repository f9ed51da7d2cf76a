"""The parts of a failure that the check's assertions do not vouch for. Those have to be watched."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from bonsai_nb.core.paths import is_strangers
from bonsai_nb.judge.assertions import (
    changes,
    deciding,
    exit_call,
    feeding,
    guard_of,
    is_about_status,
    is_asserting,
    is_assertion,
    is_logging,
    only_checks,
)
from bonsai_nb.judge.failure import PlacedFailure
from bonsai_nb.judge.inline import declares_test
from bonsai_nb.judge.protected import Protection
from bonsai_nb.judge.sources import CHECK
from bonsai_nb.languages.statements import Statement

NEGATIONS = {"not", "!", "!=", "!=="}


def unchecked_steps(failure: PlacedFailure, protection: Protection) -> list[Statement] | None:
    """The steps of a failure that no assertion vouches for, or None if one vouches for all."""
    start = failure.steps[0] if failure.steps else None
    is_placed = start and (protection.is_test(start) or start.path == protection.sources.main)
    is_placed = is_placed or (start and _asserts_nothing(failure.test, protection))
    if failure.is_group or protection.comparing_commands or not (is_placed or protection.is_blind):
        return None
    steps: list[Statement] = []
    for step, inner in zip_longest(failure.steps, failure.steps[1:]):
        is_test = protection.is_test(step)
        if not is_test and step is failure.steps[-1] and step in protection.inside(step.path):
            return [*steps, step]  # a script's own assertion must still be reached
        # Code that checks its arguments does not vouch for a crash inside itself.
        is_inside = inner and not protection.is_test(inner) and only_checks(inner.scope)
        own = step if is_inside and not is_assertion(step) else None
        if any(later is not own for later in later_assertions(step, protection)):
            return steps or None
        if not is_test:
            steps.append(step)
    return steps if steps or protection.is_blind else None


def _asserts_nothing(test: str, protection: Protection) -> bool:
    """Then it does not matter where it was when a program that it started crashed."""
    path = test.partition("::")[0]
    if not is_strangers(path) or path not in protection.sources.files:
        return False
    return not any(map(is_assertion, protection.sources.module(path).descendants))


def avoidable_assertions(failure: PlacedFailure, protection: Protection) -> Iterator[Statement]:
    """The test's failing statements that run only if the code lets them, as in a loop over its result."""
    steps = [deciding(step) for step in failure.steps if protection.is_test(step)]
    if not steps or _only_gives_up(steps[-1]):
        return  # getting there was the failure
    for step in steps:
        guards = [block for block in step.blocks() if block.kind in ("if", "branch", "loop")]
        holder = step.scope.parent
        is_callback = holder and holder.calls and not declares_test(holder)
        if (guards or is_callback or exits_before(step)) and not is_in_handler(step):
            own = [] if step.kind == "if" else [step]  # as in `if got != wanted: fail()`
            if not any(map(_asks_for_absence, [*own, *guards])):
                yield step


def _only_gives_up(step: Statement) -> bool:
    is_fixed = all(term.kind == "literal" or is_asserting(term) for term in step.all_terms)
    return is_fixed or step.kind == "raise" or any(call.last == "fail" for call in step.calls)


def _asks_for_absence(statement: Statement) -> bool:
    """Which is rightly met by there being nothing at all."""
    is_said = any(re.search(r"[nN]ot|False", call.text) for call in statement.calls)
    return is_said or is_negative(statement) or "[ ]" in statement.text


def is_negative(statement: Statement) -> bool:
    return not NEGATIONS.isdisjoint(statement.tokens)


def later_assertions(step: Statement, protection: Protection) -> Iterator[Statement]:
    """The check's assertions that depend on what this statement gives or does."""
    is_test = protection.is_test(step)
    loops = [block for block in step.blocks() if block.kind == "loop"]
    around = [s for s in step.scope.body if s is step or step.precedes(s) or s in step.blocks()]
    around += [s for loop in loops for s in loop.descendants]
    if step.scope.kind == "module" and step.path == protection.sources.main:
        around += protection.sources.module(CHECK).descendants
    for later in around:
        is_check = is_test or later.path == CHECK or later in protection.inside(later.path)
        if not is_check or not _says_something(later, protection):
            continue
        if is_test or later is step or _depends_on(later, step):
            yield later


def _depends_on(assertion: Statement, step: Statement) -> bool:
    names = feeding(deciding(assertion))
    if assertion.path == CHECK:
        names = names.union(*(feeding(s) for s in step.scope.body if changes(s) & names))
    parts = [step] if step.kind == "function" else [step, *step.descendants]
    has_effect = step.kind == "expression" and bool(deciding(assertion).calls)
    is_fed = any(changes(part) & names for part in parts if not is_logging(part))
    return is_fed or (has_effect and not is_logging(step))


def _says_something(statement: Statement, protection: Protection) -> bool:
    if exit_call(statement) and not guard_of(statement):
        return any(term.kind == "name" for term in statement.terms[-1].arguments)
    if statement.kind == "return" and statement in protection.inside(statement.path):
        return True  # it gives the exit code
    if not is_assertion(statement) and statement.kind != "raise":
        return statement.kind == "expression" and _calls_checker(statement, protection)
    subject = deciding(statement)
    asked = {term.root for term in subject.all_terms if term.kind == "name"} or subject.calls[1:]
    return bool(asked or (subject.calls and subject.kind != "expression")) and not (
        is_about_status(subject) or is_in_handler(statement)
    )


def is_in_handler(statement: Statement) -> bool:
    return any(block.kind == "handler" for block in statement.blocks())


def _calls_checker(statement: Statement, protection: Protection) -> bool:
    sources = protection.sources
    for call in statement.calls:
        found = sources.bindings(call.root, statement) if call.root else []
        found = [d for s in found for d in (sources.through(s, call.text) if s.imports else [s])]
        if call.root == "self":  # a method of the test's own class, or of its base
            return True
        checkers = (s for s in found if only_checks(s) and not _only_asks_for_success(s))
        if any(call.arguments or protection.is_test(s) for s in checkers):
            return protection.is_test(statement) or bool(call.arguments)
    return False


def _only_asks_for_success(function: Statement) -> bool:
    """Such as a helper that runs a command, and asserts that its status is 0."""
    assertions = [*filter(is_assertion, function.body)]
    return bool(assertions) and all(map(is_about_status, assertions))


def exits_before(statement: Statement) -> list[Statement]:
    earlier = (s for s in statement.scope.body if s.precedes(statement))
    return [s for s in earlier if s.kind in ("return", "jump")]
