"""Tests that did not run, and so cannot show what a change broke."""

from collections.abc import Iterator

from bonsai_nb.core.check import Objection, file_of_test
from bonsai_nb.judge.assertions import feeding
from bonsai_nb.judge.inline import declares_test
from bonsai_nb.judge.sources import Rewrite, Sources
from bonsai_nb.languages.statements import Statement
from bonsai_nb.run.observation import Observation


def skipped_by_us(before: Observation) -> Iterator[Objection]:
    for test, denial in before.denied.items():
        if before.tests.get(test) == "skipped":
            yield Objection("skipped here", test=test, detail=denial.remedy(for_terminal=False))


def skipped_by_change(
    before: Observation, after: Observation, rewrite: Rewrite
) -> Iterator[Objection]:
    """A file of tests that did not load at the root has no outcomes to compare with."""
    if "error" not in before.tests.values():
        return
    changed = {name for s in (*rewrite.added, *rewrite.removed) for name in _affected(s)}
    changed |= {name for twin in rewrite.moved() for name in _affected(twin)}
    gives_up = [s for s in rewrite.added if _is_about_skipping(s)]
    files = set(rewrite.new.files)
    for test, outcome in after.tests.items():
        path = file_of_test(test, files) if outcome == "skipped" else None
        if path and before.tests.get(test) != "skipped":
            if gives_up or changed & _deciding_words(rewrite.new, path, test):
                yield Objection("makes skip", path, test=test)
    for group in (test for test, outcome in before.tests.items() if outcome == "error"):
        if path := file_of_test(group, files):
            for condition in _around_tests(rewrite.new.module(path)):
                if changed & _words([condition], rewrite.new) and _is_missing(condition, after):
                    yield Objection("makes skip", path, test=group)


def _affected(statement: Statement) -> set[str]:
    return {*statement.binds, statement.scope.name} - {""}


def _is_about_skipping(statement: Statement) -> bool:
    named = (term.text for term in statement.all_terms if term.kind != "literal")
    return (
        any("skip" in name.lower() or "xfail" in name for name in named)
        or "skip" in statement.tokens
    )


def _deciding_words(sources: Sources, path: str, test: str) -> set[str]:
    """The names on which it depends whether this test is skipped."""
    folder = path.rpartition("/")[0]
    modules = [sources.module(p) for p in (path, f"{folder}/conftest.py", "conftest.py")]
    deciding = []
    for statement in (s for module in modules for s in module.descendants):
        owners = [
            s for s in (statement, *statement.ancestors()) if s.name.lower().startswith("test")
        ]
        if test != path and any(owner.name not in test for owner in owners):
            continue
        if _is_about_skipping(statement) or "parametrize" in statement.tokens:
            deciding += [statement, *statement.blocks()]
    tried = [s for block in deciding if block.kind == "try" for s in block.children]
    return _words([*deciding, *tried], sources)


def _words(statements: list[Statement], sources: Sources) -> set[str]:
    names = {name for statement in statements for name in feeding(statement)}
    modules = {statement.path for statement in statements}
    near = [
        s
        for p in modules
        for s in sources.module(p).body
        if names & set(s.binds) and s.kind == "assign"
    ]
    terms = (term for s in (*statements, *near) for term in s.all_terms)
    return {word for term in terms for word in term.text.split(".")}


def _around_tests(module: Statement) -> Iterator[Statement]:
    for statement in module.body:
        if declares_test(statement):
            yield from (block for block in statement.blocks() if block.kind == "if")


def _is_missing(condition: Statement, after: Observation) -> bool:
    declared = (s for s in condition.children if declares_test(s))
    titles = [s.name or "".join(s.literals[:1]) for s in declared]
    return not all(any(title in test for test in after.tests) for title in titles)
