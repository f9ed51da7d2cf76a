"""Which parts of a snapshot do the judging, so that a candidate cannot pass by changing them."""

import ast
import doctest
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from bonsai_nb.core import checking
from bonsai_nb.core.check import Check
from bonsai_nb.core.edits import lines_of, parse_python, text_of
from bonsai_nb.core.snapshot import File

_TEST_PATH = re.compile(
    r"""(^|/)(tests?|__tests__|__mocks__|__snapshots__|testdata)/ | ^(specs?|fixtures)/
      | (^|/)(test_[^/]*|tests?\.\w+|[^/]*[._-](tests?|spec)\.\w+|[^/]*Tests?\.(java|kt|cs))$
      | (^|/)(expected|golden)(/|[\w-]*\.(txt|json|out|csv)$) | \.(snap|expected|golden)$""",
    re.VERBOSE,
)
_TEST_CONFIGURATION = re.compile(
    r"""conftest\.py | \.?pytest\.(ini|toml) | tox\.ini | noxfile\.py | setup\.cfg | pyproject\.toml
      | (site|user)customize\.py | .*\.pth | \.coveragerc | bonsai\.toml | [Mm]akefile
      | package\.json | \.npmrc | \.mocharc.* | (jest|vitest|vite|babel)\.(config|setup)\..*
      | tsconfig.*\.json | Cargo\.toml | pom\.xml | build\.gradle.*""",
    re.VERBOSE,
)
# A new module of such a name would be imported in place of the test runner.
_RUNNER = re.compile(r"(src/)?(_?pytest|unittest|doctest|pluggy|bonsai_probe\w*)(\.py$|/)")
_CHECKER_NAME = re.compile(
    r"(^|[._-])(tests?|checks?|verify|spec|repro\w*)[._-]|\.sh$", re.IGNORECASE
)
_CODE = re.compile(
    r"\.(py|[cm]?[jt]sx?|rs|go|java|kt|c|cc|cpp|h|cs|rb|php|swift|lua|pl|r|jl|scala|sql)$"
)
_ASSERTION = re.compile(r"\b(assert\w*|expect)\b|#\[test|(?<![\w.])(equal|\w+Equal|ok)\(")
# Strings and comments, but for the name of Node's assert module.
_PROSE = re.compile(r"""(["'])(?!(node:)?assert[\w/]*["']|\)).*?\1|//.*|/\*.*|^\s*\*.*|#(?!\[).*""")
_EXIT = re.compile(r"\b(_?exit|quit|SystemExit)\b", re.IGNORECASE)


def is_test_path(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def is_test_file(path: str) -> bool:
    """Whether this is code that holds tests, rather than anything else that lies among them."""
    name = PurePosixPath(path).name
    is_code = re.search(r"\.(py|[cm]?[jt]sx?|rs|go|java|kt)$", name)
    return bool(is_code and is_test_path(path) and not _TEST_CONFIGURATION.fullmatch(name))


@lru_cache(maxsize=4096)
def is_protected(path: str, check: Check, main: str | None) -> bool:
    """Whether the whole file is a test, or decides how tests run."""
    if path == main:
        return False
    name = PurePosixPath(path).name
    return bool(
        is_test_path(path)
        or _TEST_CONFIGURATION.fullmatch(name)
        or _RUNNER.match(path)
        # A script that checks, or data that the command compares with.
        or (_is_named(path, check) and (_CHECKER_NAME.search(name) or not _CODE.search(name)))
    )


def _is_named(path: str, check: Check) -> bool:
    module = path.removesuffix(".py").replace("/", ".")
    named = rf"(?<![\w.-]){re.escape(path)}(?![\w.])"
    return module in check.argv[1:] or any(re.search(named, word) for word in check.argv)


class InlineTest(NamedTuple):
    meaning: str  # the same for two spellings of one test
    lines: set[int]


def inline_tests(path: str, text: str, check: Check, main: str | None) -> Iterator[InlineTest]:
    """Tests that share a file with the code, as far as this check can depend on them."""
    is_run = _is_named(path, check) or (path == main and not check.source)
    module = parse_python(text) if path.endswith(".py") else None
    if module is None:
        for number, line in enumerate(lines_of(text) if check.argv else (), 1):
            code = _PROSE.sub("", line)
            gives_up = _EXIT.search(code) or re.match(r"\S.*\bthrow\b", code)
            if _ASSERTION.search(code) or (is_run and gives_up):
                yield InlineTest("".join(line.split()), {number})
        return

    for statement in module.body:
        name = getattr(statement, "name", "")
        is_named = re.match("test_|Test[A-Z_]", name) or "TestCase" in str(
            list(map(ast.unparse, getattr(statement, "bases", [])))
        )
        if is_named and any(map(checking.is_assertion, ast.walk(statement))):
            if not check.source or name in check.source:
                yield InlineTest(
                    ast.dump(statement),
                    set(range(statement.lineno, (statement.end_lineno or 0) + 1)),
                )
    # Behind `make` or a shell, any file that looks like a script may be the one that checks.
    if is_run or (check.argv and checking.looks_like_script(module)):
        yield from (InlineTest(*found) for found in checking.checking_code(module))
    if check.argv or "doctest" in check.source:
        for node in ast.walk(module):
            if isinstance(node, ast.Constant) and ">>>" in str(node.value):
                yield from _doctests(node)


def _doctests(node: ast.Constant) -> Iterator[InlineTest]:
    try:
        examples = doctest.DocTestParser().get_examples(str(node.value))
    except ValueError:
        return
    for example in examples:
        yield InlineTest(example.source + example.want, set())


@lru_cache(maxsize=4096)
def objection(path: str, old: File | None, new: File | None, check: Check, main: str | None) -> str:
    """Why no run can vouch for this change to a file of code, or nothing."""
    before, after = (text_of(path, file) if file else "" for file in (old, new))
    if path.endswith(".py") and parse_python(before) and not parse_python(after):
        return f"It leaves {path} with a syntax error."
    kept = {test.meaning for test in inline_tests(path, after, check, main)}
    if any(test.meaning not in kept for test in inline_tests(path, before, check, main)):
        # A file that did not parse was read line by line, so compare it in the same way.
        if path.endswith(".py") and not parse_python(before):
            squeezed = "".join(after.split())
            if all(test.meaning in squeezed for test in inline_tests(path, before, check, main)):
                return ""
        return f"It changes the tests inside {path}, which only you can accept."
    return ""


def adds_exit(path: str, old: File | None, new: File | None) -> bool:
    """An early exit fools a command that reports nothing but its exit code."""
    before, after = (len(_EXIT.findall(text_of(path, file))) if file else 0 for file in (old, new))
    return after > before
