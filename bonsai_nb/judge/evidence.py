"""A failing test shows the issue's bug only if it fails on the project's code, as the issue says."""

import math
import posixpath
import re
from collections.abc import Sequence

from bonsai_nb.analysis.failures import frames_in, in_todays_words, speaks_of_a_hang
from bonsai_nb.analysis.sayings import Error, reported_errors, shows_a_stack
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.paths import is_test_configuration, is_test_path
from bonsai_nb.judge.assertions import (
    NOTHING,
    TRIVIAL,
    Origins,
    deciding,
    feeding,
    guard_of,
    is_asserting,
    is_assertion,
    is_constant,
)
from bonsai_nb.judge.failure import PlacedFailure
from bonsai_nb.judge.sources import Sources
from bonsai_nb.languages.functions import functions_of
from bonsai_nb.languages.statements import Statement, has_statements, read_statements
from bonsai_nb.languages.table import language_of
from bonsai_nb.run.coverage import Lines

_CRASH = re.compile(
    r"\b(crash|rais|throw|threw|fail|error|exception|traceback|blow|blew|die[sd]|break|broke|panic)",
    re.IGNORECASE,
)
_RIGHT = r"(?i)\b(?:should|expect\w*|instead of|not)\b[ a-z`:]{0,20}?"
_RIGHT_NUMBER = re.compile(_RIGHT + r"(-?\d+(?:\.\d+)?)")
_RIGHT_TEXT = re.compile(_RIGHT + r"""['"]([^'"\n]+)['"]""")
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?")
_QUOTED = re.compile(r"""['"`]([^'"`\n]+)['"`]""")
_ABSENT = re.compile(
    r"No such file|ENOENT|No module named|Cannot find (module|package)|does not exist|not found",
    re.I,
)
# A misspelt name and a missing feature look alike. Only the issue can tell them apart.
_MISSING_NAME = re.compile(
    r"""(?<!NoneType'\ object\ )has\ no\ attribute\ '(\w+)' | cannot\ import\ name\ '(\w+)'
      | unexpected\ keyword\ argument\ '(\w+)' | (\w+)\)?\ is\ not\ a\ (?:function|constructor)""",
    re.VERBOSE,
)
_MISUSE = ("TypeError", "AttributeError", "KeyError", "AssertionError")  # what bad arguments give
_NEVER_TRUE = re.compile(r"assert (False|0|None)( ,| and|$)")
_REACH_OUTSIDE = (
    "self",
    "this",
    "open",
    "__import__",
    "eval",
    "require",
    "import",
    "process",
    "fetch",
)
_FEW_FILES = 50  # in a larger project, only files that ran are parsed
_DEPTH = 5
_NO_PROJECT_CODE = "It fails without running any of the project's code."


def doubt(
    failure: PlacedFailure, path: str, sources: Sources, ran: Lines | None, issue: str
) -> str:
    """Why this failure of a test in `path` is no evidence, or nothing.

    `ran` are the lines that the test ran, if that is known.
    """
    if not has_statements(path):
        return _compiled_doubt(failure, path, sources, issue)
    if failure.phase != "call":
        return f"It fails before or after the test itself ({failure})."
    in_code = [step for step in failure.steps if _is_code(step.path)]
    is_in_code = bool(in_code) and in_code[-1] is failure.steps[-1]
    missing = _MISSING_NAME.search(failure.message)
    is_own_call = not in_code or "argument" in failure.message or "import" in failure.message
    if missing and is_own_call:
        if _has_word(issue, next(filter(None, missing.groups()))):
            return ""
        return f"It calls the code wrongly, as far as the issue tells ({failure})."
    own = [step for step in failure.steps if not _is_code(step.path)]
    has_run = bool(in_code) or ran is None or any(map(_is_code, ran))
    if not has_run and not any(_reads_a_constant(step, sources) for step in own):
        return _NO_PROJECT_CODE
    if _is_stopped(failure):
        is_reported = speaks_of_a_hang(issue)
        return "" if is_reported else "It does not end, which the issue does not report."
    if is_in_code:
        return _crash_doubt(failure, own, issue) or _other_place(failure, sources, issue)
    if not own:
        return f"It is not known where it fails ({failure})."
    if not failure.is_assertion:
        return _own_error_doubt(failure, own[-1], sources, issue)
    if any(_is_foregone(step, sources) for step in own):
        return "It fails on a line that does not depend on the project's code."
    return (
        _invented_file(failure, own[0], issue)
        or _asks_for_the_bug(own[-1], issue)
        or _uncalled(failure, own[-1], sources)
        or _other_result(failure, own, sources, issue)
        or _other_subject(own, sources, ran, issue)
    )


def _invented_file(failure: PlacedFailure, step: Statement, issue: str) -> str:
    """The code may make nothing of a file that is not there, and the assertion then fails."""
    if not issue or _ABSENT.search(issue) or re.search(r"missing|absent|exist", issue):
        return ""
    given = [text for statement in step.scope.body for text in statement.literals]
    for attempt in (attempt for attempt in failure.missed if _is_code(attempt.by)):
        names = [text for text in given if text and f"/{attempt.target}".endswith(f"/{text}")]
        # One that the test goes on to look at is the code's to write.
        if names and (attempt.action == "read" or len(names) == 1):
            return f"It gives the code `{names[0]}`, which does not exist."
    return ""


def _asks_for_the_bug(step: Statement, issue: str) -> str:
    """A test that expects the reported error fails just where the bug is gone."""
    expects = any(
        re.search(r"(?<![nN]ot)([rR]aises|[tT]hrows?|rejects)", c.last) for c in step.calls
    )
    is_shown = shows_a_stack(issue)
    for error in (
        reported_errors(issue) if expects and is_shown and "not" not in step.tokens else ()
    ):
        is_wanted = re.search(rf"(?i)\b(should|must|expect\w*)\b[^.]{{0,60}}{error.name}", issue)
        if error.name in step.tokens and not is_wanted:
            return f"It fails because the {error.name} that the issue reports is not raised."
    return ""


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w)(?<!\d\.){re.escape(word)}(?!\w)", text))


def _is_code(path: str) -> bool:
    return not is_test_path(path) and not is_test_configuration(path)


def _reads_a_constant(step: Statement, sources: Sources) -> bool:
    """Which was worked out on import, so that the test itself runs none of the project's lines."""
    return bool(Origins(sources, lambda s: not _is_code(s.path)).of(deciding(step)).values)


def _is_stopped(failure: PlacedFailure) -> bool:
    is_timed = failure.type.rpartition(".")[2] in ("Hangs", "TimeoutExpired")
    return is_timed or "Script execution timed out" in failure.message


def _crash_doubt(failure: PlacedFailure, own: list[Statement], issue: str) -> str:
    """It fails inside the project, which the test's own mistakes also make it do."""
    named = reported_errors(issue)
    if any(_is_alike(error, failure, issue) for error in named):
        return ""
    if named:
        return _differs(failure, named)
    if _is_quoted(failure.message, issue):
        return ""
    if _ABSENT.search(failure.message) or failure.type.endswith("NotFoundError"):
        return f"It lacks a file or package, which the issue does not report ({failure})."
    if not issue:
        return ""
    is_refusal = failure.steps[-1].kind in ("raise", "assert") or failure.type in _MISUSE
    if _CRASH.search(issue) and (not is_refusal or _does_as_reported(own, issue)):
        return ""
    return f"It fails on an error that the issue does not report, so it may misuse the code ({failure})."


def _other_place(failure: PlacedFailure, sources: Sources, issue: str) -> str:
    """The same error is another failure if it arises outside the issue's traceback."""
    frames = frames_in(issue, filter(_is_code, sources.code))
    reported = {frame.function for frame in frames} - {""}
    function = failure.steps[-1].scope.name
    if reported and function and function not in reported:
        return f"It fails in `{function}`, which is not in the issue's traceback ({failure})."
    return ""


def _differs(failure: PlacedFailure, named: Sequence[Error]) -> str:
    reported = ": ".join(filter(None, named[-1][:2]))[:120]
    return f"It fails with {failure}, but the issue reports {reported}."


def _is_alike(error: Error, failure: PlacedFailure, issue: str) -> bool:
    if error.name != failure.type and not failure.message.startswith(error.name):
        return False
    if not error.message or _is_quoted(failure.message, issue):
        return True
    # Values differ from one example to the next. Names that the failing line spells out do not.
    spelt = " ".join(step.text for step in failure.steps[-1:])
    for value in _QUOTED.findall(failure.message):
        is_name = _has_word(spelt, value) or _ABSENT.search(failure.message)
        if is_name and posixpath.basename(value) not in issue:
            return False
    ours, theirs = _wording(failure.message), _wording(error.message)
    return len(ours & theirs) >= 0.6 * min(len(ours), len(theirs))


def _wording(message: str) -> set[str]:
    first = in_todays_words(message.partition("\n")[0])
    return set(re.findall(r"[a-z]{3,}", _QUOTED.sub("", first).lower()))


def _is_quoted(message: str, issue: str) -> bool:
    first = message.partition("\n")[0].strip()
    return len(first) > 12 and first[:80] in issue


def _does_as_reported(own: list[Statement], issue: str) -> bool:
    """Whether the test gives the code only values that the issue spells out."""
    for step in own[-1:]:
        names = feeding(step)
        steps = [s for s in step.scope.body if s.precedes(step) and names & set(s.binds)]
        arguments = (a for s in (*steps, step) for call in s.calls for a in call.arguments)
        given = [a.text for a in arguments if a.kind == "literal"] or step.literals
        given += [text for s in steps for text in s.literals]
        if is_assertion(step) and step.terms[-1:] and step.terms[-1].arguments[1:]:
            given = [text for text in given if text != step.terms[-1].arguments[-1].text]
        if given:
            return all(_has_word(issue, text) for text in given)
        return "( )" in step.text or bool(re.search(r"empty|\[\]|\{\}", issue))
    return False


def _is_as_reported(step: Statement, issue: str) -> bool:
    earlier = [s for s in step.scope.body if s.precedes(step) and feeding(step) & set(s.binds)]
    given = [text for s in earlier for text in s.literals] or step.literals
    return all(text in issue for text in given)


def _own_error_doubt(failure: PlacedFailure, step: Statement, sources: Sources, issue: str) -> str:
    """It fails in the test. That is the code's doing only if the code's result is what fails."""
    expression = read_statements(step.path, failure.expression).children[:1]
    terms = expression[0].terms if expression else None
    compared = Origins(sources, lambda s: not _is_code(s.path)).of(step, terms)
    named = reported_errors(issue)
    is_reported = any(_is_alike(error, failure, issue) for error in named)
    is_called_back = any(_is_code(each.path) for each in failure.steps)  # with the code's values
    is_handed_on = is_called_back or _reads_what_was_written(step, sources)
    is_of_result = compared.calls or compared.values or (is_handed_on and is_reported)
    roots = {term.root for each in expression for term in each.all_terms if term.root}
    is_own = roots and all(
        sources.bindings(name, step) and _is_literal(name, step, sources) for name in roots
    )
    if is_own or not is_of_result or failure.type in ("NameError", "ReferenceError"):
        return f"The test itself is broken ({failure})."
    if "argument" in failure.message and not _is_quoted(failure.message, issue):
        return f"It calls the code wrongly, as far as the issue tells ({failure})."
    is_of_nothing = re.search("NoneType|undefined|null", failure.message)
    if is_reported:
        # Many a line can raise an IndexError, so it has to be done as the issue does it.
        is_same = is_of_nothing or _QUOTED.search(failure.message) or _is_as_reported(step, issue)
        return (
            ""
            if is_same
            else f"It fails in the test itself, on other input than the issue's ({failure})."
        )
    about = _QUOTED.findall(failure.message)[-1:]
    if is_of_nothing:
        about = [*NOTHING, "nothing"] if issue else [""]
    elif failure.type == "KeyError":
        about += ["key", "missing"]
    if not named and any(_has_word(issue, word) for word in about):
        return ""
    return f"It fails in the test itself, on an error that the issue does not name ({failure})."


def _reads_what_was_written(step: Statement, sources: Sources) -> bool:
    """Whether it names a file that the test gave to the code before."""
    names = {text for text in step.literals if posixpath.splitext(text)[1]}
    giving = (s for s in step.scope.body if s.precedes(step) and names.intersection(s.literals))
    return any(Origins(sources, lambda s: not _is_code(s.path)).of(s).calls for s in giving)


def _other_result(
    failure: PlacedFailure, own: list[Statement], sources: Sources, issue: str
) -> str:
    """An assertion fails, but the issue is about an error, or asks for what the code gave."""
    literals = [text for step in own for text in step.literals]
    asserted = set(_NUMBER.findall(" ".join(literals)))
    headline = failure.message.partition("\n")[0]
    numbers = set(_NUMBER.findall(headline) or _NUMBER.findall(failure.message)) - asserted
    got = {*numbers, *_QUOTED.findall(failure.message)} - {*literals, *TRIVIAL}

    named = reported_errors(issue)
    statements = sources.module(own[0].path).descendants
    code = " ".join(term.text for s in statements for term in s.all_terms if term.root)
    is_about_error = any(error.name in f"{code} {failure}\n{failure.message}" for error in named)
    if named and not is_about_error and not any(_has_word(_prose(issue), value) for value in got):
        return _differs(failure, named)
    right = set(map(float, _RIGHT_NUMBER.findall(issue)))
    is_right = right & set(map(float, numbers)) and not right & set(map(float, asserted))
    # Or the two sides differ only in form: by rounding, or by a list around one.
    unsaid = [float(number) for number in numbers if number not in issue]
    is_right = is_right or any(math.isclose(one, other) for one in unsaid for other in right)
    shown = _QUOTED.findall(headline)
    is_right = is_right or (len(shown) == 2 and {*shown} == {*_RIGHT_TEXT.findall(issue)[:1]})
    if is_right or "not reference-equal" in failure.message:
        return f"The code gives what the issue asks for, but the test wants another result ({failure})."
    return ""


def _uncalled(failure: PlacedFailure, step: Statement, sources: Sources) -> str:
    for call in Origins(sources, lambda s: not _is_code(s.path)).of(deciding(step)).calls:
        if call.term.kind == "name" and f"<function {call.term.last} " in failure.message:
            return f"It compares the function `{call.term.last}`, and never calls it."
    return ""


def _prose(issue: str) -> str:
    """What the issue says of results: its tracebacks are full of numbers."""
    return re.sub(r"(?m)^\s*(File \"|at ).*", "", issue)


def _other_subject(own: list[Statement], sources: Sources, ran: Lines | None, issue: str) -> str:
    """The issue names functions of the project, and the test has nothing to do with any of them."""
    named = [
        definition
        for name in set(re.findall(r"(\w+)\(", issue))
        for path in filter(
            _is_code, sources.mentioning(f"{name}(") + sources.mentioning(f"{name} =")
        )
        if ran is None or path in ran or len(sources.code) < _FEW_FILES
        for definition in sources.module(path).descendants
        if definition.name == name and definition.kind in ("function", "class")
    ]
    inside = [statement for definition in named for statement in definition.descendants]
    if not named or any(s.lines.start in (ran or {}).get(s.path, ()) for s in inside):
        return ""
    related = {*re.findall(r"\w+", issue), *(call.last for s in inside for call in s.calls)}
    tested = Origins(sources, lambda s: not _is_code(s.path)).of(deciding(own[0])).calls
    if not tested or any(call.term.last in related for call in tested):
        return ""
    return f"It does not test `{min(s.name for s in named)}`, which the issue is about."


def _is_foregone(step: Statement, sources: Sources) -> bool:
    """Whether it fails whatever the project's code does, like `assert False`."""
    subject = deciding(step)
    calls_fail = any(term.last == "fail" for term in subject.terms[-1:])
    if subject.kind == "raise" or calls_fail or _NEVER_TRUE.match(subject.text):
        if guard := guard_of(step):
            return _is_foregone(guard, sources)
        is_conditional = any(block.kind in ("try", "loop") for block in step.blocks())
        is_final = any("finally" in block.tokens for block in step.blocks())
        can_leave = any(s.kind == "return" and s.precedes(step) for s in step.scope.body)
        return is_final or not (is_conditional or can_leave)
    if subject.children and subject.kind != "if":  # `with raises(...)`, or a callback
        return False
    names = {term.root for term in subject.all_terms if not is_asserting(term)} - {""}
    return all(_is_literal(name, subject, sources) for name in names)


def _is_literal(name: str, statement: Statement, sources: Sources, depth: int = 0) -> bool:
    """Whether a variable holds only what the test itself spells out."""
    bindings = sources.bindings(name, statement)
    if not bindings:
        return name not in _REACH_OUTSIDE
    earlier = [s for s in statement.scope.body if s.precedes(statement) and not is_assertion(s)]
    is_passed_on = any(name in s.reads and s.calls and name not in s.binds for s in earlier)
    is_mutable = not all(is_constant(b) and not {"[", "{", "("} & set(b.tokens) for b in bindings)
    if depth > _DEPTH or (is_passed_on and is_mutable):
        return False
    for binding in bindings:
        is_plain = binding.kind == "assign" and not binding.imports and not binding.children
        if not is_plain or not set(binding.blocks()) <= set(statement.blocks()):
            return False
    return all(_is_literal(n, b, sources, depth + 1) for b in bindings for n in b.reads)


def _compiled_doubt(failure: PlacedFailure, path: str, sources: Sources, issue: str) -> str:
    """These cannot be traced, but their compilers have already ruled out a misspelt name."""
    files = sources.files
    called = set(re.findall(r"(\w+)\s*\(", text_of(path, files[path])))
    code = (p for p in files if language_of(p) and _is_code(p))
    own = (
        span.name.rpartition(".")[2] for p in code for span in functions_of(p, text_of(p, files[p]))
    )
    if not called.intersection(own):
        return _NO_PROJECT_CODE
    if _ABSENT.search(failure.text) and not _ABSENT.search(issue):
        return "It fails for want of a file, which the issue does not report."
    return ""
