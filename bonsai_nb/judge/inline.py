"""Tests that share a file with the code: test functions, a script's own checks, and doctests."""

import re
from collections.abc import Collection, Iterator

from bonsai_nb.core.edits import lines_of
from bonsai_nb.core.lazy import doctest
from bonsai_nb.judge.assertions import (
    COMPARISONS,
    TRIVIAL,
    Origins,
    changes,
    deciding,
    exit_call,
    gives_value,
    guard_of,
    inner_calls,
    is_assertion,
    is_constant,
    is_logging,
    is_spelt_out,
    only_checks,
    only_compares,
)
from bonsai_nb.judge.sources import Rewrite, Sources
from bonsai_nb.languages.statements import Statement

_DECLARES_TEST = re.compile(r"(test|it|describe|suite|(before|after)\w*)(\.|$)")
_TEST_MARK = re.compile(r"\s*(#\[(cfg\(test\)|(\w+::)?test)\b|@Test\b)")
_ASSERTION = re.compile(r"\b(assert\w*|expect\w*|stopifnot)\b", re.IGNORECASE)
_GIVES_UP = re.compile(r"\b(exit|abort|die)\b")
_PROSE = re.compile(r"""(["']).*?\1|//.*|/\*.*|^\s*\*.*|#(?!\[).*""")


def declares_test(statement: Statement) -> bool:
    if statement.kind == "class":
        return bool(re.match("Test[A-Z_]", statement.name)) or "TestCase" in statement.text
    if statement.kind == "function":
        is_named = statement.name.startswith("test") and statement.scope.kind == "module"
        return "fixture" in statement.tokens or (is_named and _asserts(statement))
    is_call = statement.kind == "expression" and bool(statement.children)
    return is_call and any(_DECLARES_TEST.match(call.text) for call in statement.calls)


def _asserts(function: Statement) -> bool:
    return any(map(is_assertion, function.descendants)) or not gives_value(function)


def with_descendants(statements: Collection[Statement]) -> set[Statement]:
    return {inner for statement in statements for inner in (statement, *statement.descendants)}


def self_checks(sources: Sources, path: str, crashed: Collection[Statement]) -> set[Statement]:
    """A script's assertions, the calls that lead to them, and the values that only they read."""
    module = sources.module(path)
    checking = {
        statement
        for statement in module.descendants
        if _is_check(sources, statement) and _may_check(statement.scope, statement)
    }
    # In `sys.exit(main())`, what main returns is the verdict.
    exits = {call.text for s in checking if exit_call(s) for call in s.calls}
    statuses = (s for s in module.descendants if s.kind == "return" and s.scope.name in exits)
    checking |= {s for s in statuses if guard_of(s) or not is_constant(s)}
    if crashed:  # most ways to give up are then the program's own, and may be what needs mending
        checking = {s for s in checking if not _gives_up(s) or _is_about_result(sources, s)}
    checking |= set(_tallies(sources, module, checking))
    checking |= with_descendants([f for s in checking for f in _comparers(sources, deciding(s))])
    while more := set(_serving(sources, module, checking, crashed)) - checking:
        checking |= more
    return checking


def _gives_up(statement: Statement) -> bool:
    is_raised = statement.kind == "raise" and "AssertionError" not in statement.reads
    return is_raised or statement.kind == "return" or exit_call(statement) is not None


def _is_about_result(sources: Sources, statement: Statement) -> bool:
    subject = deciding(statement)
    is_equation = {"==", "!=", "===", "!=="} & set(subject.tokens)
    is_tally = any(_tallies(sources, list(statement.ancestors())[-1], {statement}))
    return is_tally or bool(is_equation and Origins(sources, declares_test).of(subject).calls)


def _tallies(sources: Sources, module: Statement, checking: set[Statement]) -> Iterator[Statement]:
    """`if add(a, b) != c: failed += 1`, where the script ends on `failed`."""
    endings = (deciding(s) for s in checking if set(deciding(s).literals) <= set(TRIVIAL))
    flags = {term.root for s in endings for term in s.all_terms if term.kind == "name"}
    for statement in (s for s in module.descendants if changes(s) & flags and not is_logging(s)):
        is_count = statement.kind == "expression" or is_constant(statement)
        subject = (guard_of(statement) if is_count else None) or statement
        is_comparison = COMPARISONS & set(subject.tokens) or any(_comparers(sources, subject))
        if is_comparison and Origins(sources, declares_test).of(subject).calls:
            yield statement


def _comparers(sources: Sources, statement: Statement) -> Iterator[Statement]:
    """Functions of the script to which this statement hands a result and what it should be."""
    for call in Origins(sources, declares_test).of(statement).calls:
        if only_compares(call.definition) and inner_calls(sources, call, declares_test).calls:
            yield call.definition


def _is_check(sources: Sources, statement: Statement) -> bool:
    if statement.kind == "raise" and not is_assertion(statement) and guard_of(statement):
        compared = Origins(sources, declares_test).of(deciding(statement))
        return any(call.statement.scope is statement.scope for call in compared.calls)
    return is_assertion(statement)


def _may_check(scope: Statement, assertion: Statement) -> bool:
    """An assertion in a function that does the program's work is the program's."""
    if scope.kind == "module" or not scope.name:
        return True
    module = list(scope.ancestors())[-1]
    callers = [s for s in module.descendants if any(c.text == scope.name for c in s.calls)]
    is_value_used = any(
        s.terms[-1].text != scope.name or s.kind != "expression"
        for s in callers
        if not exit_call(s)
    )
    if gives_value(scope) and is_value_used:
        return False
    is_about_arguments = deciding(assertion).reads & {*scope.parameters, "this"}
    return not is_about_arguments or not is_assertion(assertion) or only_checks(scope)


def _serving(
    sources: Sources, module: Statement, checking: set[Statement], crashed: Collection[Statement]
) -> Iterator[Statement]:
    watching = checking | {deciding(s) for s in checking if s.kind != "assign"}
    watching |= {block for s in checking for block in s.blocks() if _only_leads_to(block, checking)}
    code = [s for s in module.descendants if s not in watching and not is_logging(s)]
    updated = {name for s in code if s.is_update for name in s.binds}
    only_watched = _reads(watching) - _reads([s for s in code if not exports(s)]) - updated
    checkers = {s.scope.name for s in checking} - {""}
    has_subject = any(Origins(sources, declares_test).of(s).calls for s in watching)

    for statement in code:
        if statement.kind == "expression" and {call.text for call in statement.calls} & checkers:
            yield statement
        elif statement.kind == "assign" and statement not in crashed and not statement.children:
            if statement.imports or not only_watched.issuperset(statement.binds):
                continue
            calls = Origins(sources, declares_test).of(statement).calls
            is_trial = [call.term for call in calls] == list(statement.terms)
            is_compared = statement.name in _reads(map(deciding, checking))
            is_expected = is_spelt_out(statement) or (has_subject and is_compared and not calls)
            if is_expected or (is_trial and _is_given(sources, statement)):
                yield statement


def _only_leads_to(block: Statement, checking: set[Statement]) -> bool:
    """Whether a loop or condition is there for the checks in it."""
    simple = (s for s in block.descendants if not s.children)
    return all(s in checking or is_logging(s) or s.kind == "assign" for s in simple)


def _is_given(sources: Sources, trial: Statement) -> bool:
    """Whether the arguments of this call are spelt out in the script, as a test's are."""
    names = {term.root for call in trial.terms for term in call.arguments} - {""}
    bindings = (binding for name in names for binding in sources.bindings(name, trial))
    return all(is_constant(binding) or binding.kind == "loop" for binding in bindings)


def _reads(statements: Collection[Statement] | Iterator[Statement]) -> set[str]:
    return {name for statement in statements for name in statement.reads}


def exports(statement: Statement) -> bool:
    return statement.text.startswith(("module . exports =", "export {"))


def first_changed(checking: Collection[Statement], rewrite: Rewrite) -> Statement | None:
    """The first of these that is gone, is now reached in another way, or is overridden."""
    for statement in sorted(checking, key=lambda s: (s.path, s.lines.start)):
        twin = rewrite.twin(statement)
        if twin is None or _way(twin) != _way(statement):
            return statement
        is_whole = statement.kind == "function" and len(twin.body) != len(statement.body)
        rebinds = (
            s
            for s in rewrite.added
            if s.path == twin.path and set(s.binds) & set(twin.binds) and s.scope is twin.scope
        )
        if is_whole or (not statement.is_update and is_constant(twin) and any(rebinds)):
            return statement
    return None


def _way(statement: Statement) -> tuple[list[str], int]:
    """The blocks around it, and how many ways there are to leave before it."""
    earlier = (s for s in statement.scope.body if s.precedes(statement))
    exits = sum(_leaves_quietly(s, statement) for s in earlier)
    blocks = [block.text for block in statement.blocks()]
    handlers = [s.text for b in statement.blocks() for s in b.children if s.kind == "handler"]
    return [*blocks, *handlers, statement.scope.name], exits


def _leaves_quietly(statement: Statement, check: Statement) -> bool:
    if statement.kind == "jump":
        loop = next((block for block in statement.blocks() if block.kind == "loop"), None)
        return loop in check.blocks()
    if exit_call(statement):
        return not is_assertion(statement)
    return statement.kind == "return" and statement.literals not in (["1"], ["2"])


def doctests(module: Statement, text: str) -> set[str]:
    if ">>>" not in text:
        return set()
    lines = lines_of(text)
    docstrings = (s for s in module.descendants if ">>>" in s.text)
    spans = ("\n".join(lines[s.lines.start - 1 : s.lines.stop - 1]) for s in docstrings)
    found: set[str] = set()
    for span in spans:
        try:
            examples = doctest.DocTestParser().get_examples(re.sub("\"{3}|'{3}", "\n", span))
        except ValueError:
            continue
        found |= {example.source + example.want for example in examples}
    return found


def tests_in_text(text: str, *, is_blind: bool, is_run: bool) -> set[str]:
    """For languages that we cannot parse: marked tests, and with no test runner, any assertion."""
    lines, found = lines_of(text), set()
    code = [_PROSE.sub("", line) for line in lines]
    marked = [number for number, line in enumerate(lines) if _TEST_MARK.match(line)]
    for number in marked:
        whole = _until_balanced(lines, code, number, "{}")
        # Of a module of tests each line counts, so that a test can be added to it.
        found |= set(whole) if "cfg" in lines[number] else {"".join(whole)}
    for number, line in enumerate(code):
        if (is_blind and _ASSERTION.search(line)) or (is_run and _GIVES_UP.search(line)):
            found.add("".join(_until_balanced(lines, code, number, "()")))
    examples = re.findall(r"^\s*//[/!] ```.*?^\s*//[/!] ```", text, re.MULTILINE | re.DOTALL)
    return found | {"".join(example.split()) for example in examples}


def _until_balanced(lines: list[str], code: list[str], start: int, pair: str) -> list[str]:
    depth, has_opened = 0, pair == "()"
    for number in range(start, len(lines)):
        depth += code[number].count(pair[0]) - code[number].count(pair[1])
        has_opened |= pair[0] in code[number] or code[number].rstrip().endswith(";")
        if has_opened and depth <= 0:
            break
    return ["".join(line.split()) for line in lines[start : number + 1]]
