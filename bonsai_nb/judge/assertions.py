"""What an assertion is, and what it compares: the code under test on one side, expectations on the other."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from bonsai_nb.judge.sources import CHECK, Sources
from bonsai_nb.languages.statements import Statement, Term, flatten

_ASSERTS = re.compile(
    r"(^|\.)_?(assert\w*|expect|should|fail|raises|warns|strictEqual|deep(Strict)?Equal)(\.|$)"
    r"|^(t\.(is|not|true|false|ok|equal|same|throws\w*)|equal|ok)$"
)
_EXITS = {
    "exit",
    "quit",
    "SystemExit",
    "sys.exit",
    "os._exit",
    "process.exit",
    "process.reallyExit",
}
_LOGGERS = {
    "print",
    "display",
    "pprint",
    "console",
    "logging",
    "logger",
    "log",
    "warnings",
    "traceback",
}
_CONTAINERS = {
    "list",
    "dict",
    "set",
    "tuple",
    "int",
    "float",
    "str",
    "bool",
    "Array",
    "Map",
    "Set",
    "Object",
}
_CONTAINERS |= {"DataFrame", "Series", "array", "iter"}
_IS_MAIN = re.compile(r"__name__|require \. main|import \. meta")
COMPARISONS = {"==", "!=", "<", "<=", ">", ">=", "===", "!==", "isclose", "allclose"}
_DEPTH = 12
NOTHING = ("None", "null", "undefined")
TRIVIAL = (*NOTHING, "", "0", "1", "True", "False", "true", "false")


def exit_call(statement: Statement) -> Term | None:
    named = (term for term in statement.all_terms if term.text in _EXITS)
    is_raised = statement.kind == "raise"
    return next((t for t in named if t.kind == "call" or (t.kind == "name" and is_raised)), None)


def is_asserting(term: Term) -> bool:
    return term.kind == "call" and bool(_ASSERTS.search(term.text))


def is_assertion(statement: Statement) -> bool:
    if leaving := exit_call(statement):
        return [argument.text for argument in leaving.arguments] not in ([], ["0"], ["None"])
    if statement.kind == "raise":
        return "AssertionError" in statement.reads
    if statement.kind == "assign":
        return statement.text.startswith("process . exitCode")
    calls = [term.text for term in statement.terms if term.kind == "call"]
    if len(calls) > 1:  # require("assert").equal(...)
        calls += [found.module.removeprefix("node:") for found in statement.imports]
    is_call = statement.kind in ("expression", "with", "return")
    return statement.kind == "assert" or (is_call and any(map(_ASSERTS.search, calls)))


def replaces_a_check(statement: Statement) -> bool:
    """`assert.equal = ...` or `sys.exit = ...`, after which no test can fail."""
    if statement.kind != "assign" or not statement.is_update or "=" not in statement.tokens:
        return False
    target = ".".join(re.findall(r"\w+", " ".join(statement.tokens[: statement.tokens.index("=")])))
    is_own = statement.name in ("self", "this", "exports", "module") or "." not in target
    is_member = statement.tokens[1] in (".", "(") and not is_own
    return is_member and (target in _EXITS or bool(re.search(r"\bassert|\bexpect\b", target)))


def is_about_status(assertion: Statement) -> bool:
    """`assert main() == 0` says only that nothing went wrong."""
    named = {"main", "returncode", "exit_code", "exitCode", "status"}.intersection(assertion.tokens)
    return bool(named) and is_assertion(assertion) and assertion.literals[-1:] == ["0"]


def is_logging(statement: Statement) -> bool:
    last = statement.terms[-1] if statement.kind == "expression" and statement.terms else None
    if last is None or last.kind != "call":
        return False
    return last.root.lower() in _LOGGERS or bool(
        {"stderr", "stdout", "logger"} & {*last.text.split(".")}
    )


def is_constant(statement: Statement) -> bool:
    """Whether its value comes from its own text alone."""
    return not any(child.kind == "function" for child in statement.children) and all(
        term.kind == "literal" or (term.kind == "call" and term.last in _CONTAINERS)
        for term in statement.all_terms
    )


def is_spelt_out(statement: Statement) -> bool:
    """`8` is, and `5 + 3` is not."""
    return is_constant(statement) and not re.search(r"[\w)\]\"] (\*\*|//|[-+*/%]) ", statement.text)


def guard_of(statement: Statement) -> Statement | None:
    """The nearest condition that decides whether it runs, but for "if this is the main program"."""
    conditions = (b for b in statement.blocks() if b.kind in ("if", "branch") and b.terms)
    return next((block for block in conditions if not _IS_MAIN.search(block.text)), None)


def deciding(assertion: Statement) -> Statement:
    """In `if wrong: fail()`, it is the `if` that compares."""
    only_gives_up = assertion.kind == "raise" or is_constant(assertion) or exit_call(assertion)
    gives_up = only_gives_up or any(call.last == "fail" for call in assertion.calls)
    return (guard_of(assertion) if gives_up else None) or assertion


def gives_value(function: Statement) -> bool:
    results = (s for s in function.body if s.kind == "return" or "yield" in s.tokens)
    return any(s.tokens[1:] or s.terms for s in results if s.literals[:1] != ["None"])


def raises_on_difference(statement: Statement) -> bool:
    """`if got != wanted: raise ...`, of two parameters."""
    guard = guard_of(statement) if statement.kind == "raise" else None
    names = {term.text for term in guard.all_terms} if guard else set()
    return len(names & set(statement.scope.parameters)) > 1


def only_checks(function: Statement) -> bool:
    """Whether a function asserts, and does nothing with what it is given once it has."""
    assertions = [s for s in function.body if is_assertion(s) or raises_on_difference(s)]
    if function.kind != "function" or not assertions:
        return False
    given = set(function.parameters) | {"this"}
    return not any(
        assertions[-1].precedes(s) and (s.reads | set(s.binds)) & given and not is_logging(s)
        for s in function.body
    )


def only_compares(function: Statement) -> bool:
    """Whether all that it does is say if its arguments agree."""
    results = [deciding(s) for s in function.body if s.kind == "return"]
    names = {term.text for s in function.body for term in s.all_terms if term.kind == "name"}
    is_comparing = any(COMPARISONS & set(s.tokens) for s in results)
    gives_argument = any(s.text in (f"return {name}" for name in names) for s in results)
    return is_comparing and not gives_argument and len(names & set(function.parameters)) > 1


def feeding(statement: Statement) -> set[str]:
    """The variables whose values can reach this statement, within its function and file."""
    names = set(statement.reads).union(*(block.reads for block in statement.blocks()))
    scopes = [s for s in statement.ancestors() if s.kind in ("function", "module")]
    steps = [s for scope in scopes for s in scope.body if not is_logging(s)]
    while more := {n for s in steps if changes(s) & names for n in _inputs(s)} - names:
        names |= more
    return names


def _inputs(statement: Statement) -> set[str]:
    return set(statement.reads).union(*(block.reads for block in statement.blocks()))


def changes(statement: Statement) -> set[str]:
    """The variables that it binds, or may change in place."""
    if statement.kind == "expression" and not is_assertion(statement):
        return set(statement.reads)
    return set(statement.binds)


class TestedCall(NamedTuple):
    """A call into the project whose result an assertion looks at."""

    definition: Statement
    term: Term
    statement: Statement


@dataclass
class Asserted:
    """What an assertion looks at. The arguments of calls into the project are not followed."""

    calls: list[TestedCall] = field(default_factory=list)
    values: list[Statement] = field(default_factory=list)  # the project's constants and data
    literals: list[str] = field(default_factory=list)


class Origins:
    """Follows names back through the test's own code, until they reach the project's."""

    def __init__(self, sources: Sources, is_test: Callable[[Statement], bool]):
        self._sources = sources
        self._is_test = is_test
        self._seen: set[tuple[Statement, str]] = set()
        self.found = Asserted()

    def of(self, statement: Statement, terms: tuple[Term, ...] | None = None) -> Asserted:
        for term in statement.terms if terms is None else terms:
            self._term(term, statement, 0)
        return self.found

    def _term(self, term: Term, statement: Statement, depth: int) -> None:
        if term.kind == "literal":
            self.found.literals.append(term.text)
            return
        known = len(self.found.calls)
        if term.root and depth < _DEPTH and (statement, repr(term)) not in self._seen:
            self._seen.add((statement, repr(term)))
            for binding in self._origins(term, statement):
                self._binding(binding, term, statement, depth + 1)
        is_method_of_result = not term.root and bool(known)
        is_matcher = term.last.startswith(("to", "eq"))
        if len(self.found.calls) == known and (is_matcher or not is_method_of_result):
            for argument in term.arguments:
                self._term(argument, statement, depth)

    def _origins(self, term: Term, statement: Statement) -> Iterator[Statement]:
        if term.root in ("self", "cls", "this"):
            member = [*term.text.split("."), ""][1]
            owner = next((s for s in statement.ancestors() if s.kind == "class"), None)
            for s in owner.descendants if owner else ():
                if member in s.binds or (s.is_update and s.tokens[1:4] == (".", member, "=")):
                    yield s
            return
        for binding in self._sources.bindings(term.root, statement):
            yield from self._sources.through(binding, term.text) if binding.imports else [binding]

    def _binding(self, binding: Statement, term: Term, statement: Statement, depth: int) -> None:
        is_parameter = term.root in binding.parameters and binding in statement.ancestors()
        if is_parameter:
            self._parameter(binding, term.root, depth)
        elif binding.kind in ("function", "class") or "lambda" in binding.tokens[:3]:
            if self._is_test(binding):
                self._results(binding, depth)
            else:
                self.found.calls.append(TestedCall(binding, term, statement))
        elif binding.kind == "module":  # the name was not found in it
            is_data = not any(
                s.kind in ("function", "class") or s.imports for s in binding.descendants
            )
            if is_data:
                self.found.values.append(binding)
            elif term.kind == "call":
                self.found.calls.append(TestedCall(binding, term, statement))
        elif (binding.path == statement.path and statement.path != CHECK) or self._is_test(binding):
            self.found.values += [binding] if binding.scope.kind == "module" else []
            for inner in binding.terms:
                self._term(inner, binding, depth)
        elif term.kind == "call" and not is_constant(binding):
            self.found.calls.append(TestedCall(binding, term, statement))
        else:
            self.found.values.append(binding)

    def _results(self, function: Statement, depth: int) -> None:
        for statement in function.body:
            if statement.kind == "return" or "yield" in statement.tokens:
                for term in statement.terms:
                    self._term(term, statement, depth)

    def _parameter(self, function: Statement, name: str, depth: int) -> None:
        """It comes from a fixture, from a table of cases, or from whoever calls the function."""
        folders = [
            function.path[: i + 1] for i, letter in enumerate(function.path) if letter == "/"
        ]
        paths = [function.path, *(f"{folder}conftest.py" for folder in ["", *folders])]
        for path in paths:
            for fixture in self._sources.definitions(path, [name]):
                if "fixture" in fixture.tokens:
                    self._results(fixture, depth)
                    for term in fixture.terms:
                        self._term(term, fixture, depth)
        holder = function.parent
        if holder and holder.kind == "expression":  # CASES.forEach((...) => ...), test.each(CASES)
            for term in holder.terms:
                self._term(term, holder, depth)
        for term in function.terms:
            self._term(term, function, depth)
        for statement in self._sources.module(function.path).descendants if function.name else ():
            for call in (call for call in statement.calls if call.last == function.name):
                for argument in call.arguments:
                    self._term(argument, statement, depth)


def inner_calls(
    sources: Sources, call: TestedCall, is_test: Callable[[Statement], bool]
) -> Asserted:
    """What the arguments of a call come from."""
    return Origins(sources, is_test).of(call.statement, call.term.arguments)


def literals_of(term: Term) -> list[str]:
    return [part.text for part in flatten(term.arguments) if part.kind == "literal"]
