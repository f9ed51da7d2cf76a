"""What a model is asked. Branches share one prompt, and differ in its last line and in sampling."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bonsai_nb.analysis.failures import frames_in
from bonsai_nb.analysis.locate import rank, source_texts
from bonsai_nb.analysis.other_runs import Executed, OtherRuns
from bonsai_nb.core import controls
from bonsai_nb.core.activities import FIX, Activity
from bonsai_nb.core.check import COMMAND, Check, Result
from bonsai_nb.core.edits import is_text, text_of
from bonsai_nb.core.errors import InputError, ModelError
from bonsai_nb.core.excerpt import Excerpt
from bonsai_nb.core.paths import is_added, is_strangers
from bonsai_nb.core.placeholders import Placeholders
from bonsai_nb.core.secrets import Secrets
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.core.text import clip, fenced
from bonsai_nb.core.values import Raised
from bonsai_nb.fix.excerpts import Selection, fill
from bonsai_nb.fix.old_tests import source_of_test
from bonsai_nb.languages.definitions import definitions_of
from bonsai_nb.languages.functions import functions_of
from bonsai_nb.languages.table import language_of
from bonsai_nb.models.base import Form

SYSTEM = "You are a careful programmer. State your plan in a sentence or two, then give the code."

_WHOLE_FILE = "Reply with the complete new {path} in one fenced code block. Leave nothing out."
_FUNCTION = (
    "Reply with the path of the file to change, and then one fenced code block with the complete "
    "new version of each function or constant that you change."
)
_EDITS = """Reply with edits in this form. Each SEARCH text must match one place in its file exactly.

path/of/the/file
<<<<<<< SEARCH
the lines as they are
=======
the lines as they should be
>>>>>>> REPLACE"""
_REDUCED = (
    "The code is cut down to what the failure needs. Your edits are carried to the full files, "
    "so do not put back what is missing."
)
_OR_ASK = """

Lines that are left out cannot be part of a SEARCH text. To see more first, reply only with up to \
four lines such as `NEED Class.method`, `NEED path/of/file` or `NEED path/of/file:120-160`."""
_OR_DECLINE = "\nIf no edit is right, reply with `NO EDIT:` and why."
_OUTDATED = "If one of them asserts the bug itself, reply with `NO EDIT:`, its name, and why."
_KEEP = "Each [redacted-...] stands for a secret value. Copy it exactly."
_SMALL_FILE = 4000  # characters; a longer one is not worth writing out again
_SMALL_CONTEXT = 8192  # tokens
_SMALL_PROJECT = 6000  # is shown whole
_PROJECT_CHARACTERS = 15_000
_ASKED_CHARACTERS = 12_000
_FILE_CHARACTERS = 200_000


@dataclass(frozen=True)
class Brief:
    """All that is known about the job."""

    activity: Activity
    task: str
    snapshot: Snapshot
    main: str | None
    check: Check
    result: Result | None
    hint: str = ""
    instructions: str = ""
    attempt: str = ""  # how the attempt that led here fell short
    answer: str = ""  # the form of the reply, where the activity has its own
    issue: str = ""
    regression: str = ""  # what a bisection found
    excerpts: Mapping[str, Excerpt] = field(default_factory=dict)  # of a reduce node
    is_cell: bool = False  # the snapshot is a cell, with its earlier cells and its modules
    crashes: Mapping[str, Raised] = field(default_factory=dict)  # by test
    is_reduced: bool = False  # the snapshot holds those in place of the files
    placeholders: Placeholders = field(default_factory=lambda: Placeholders(Secrets.of()))
    executed: Executed = field(default_factory=dict)  # by the failing tests
    usual: OtherRuns = field(default_factory=OtherRuns)
    broken: tuple[str, ...] = ()  # the tests that the attempt broke
    wanted: tuple[str, ...] = ()  # what the model asked to see
    may_ask: bool = True


class Prompt(NamedTuple):
    text: str
    shown: list[str]  # the files in it, most relevant first
    answer_tokens: int
    new_file: str = ""  # where a test that it asks for will go
    form: Form = ""  # of the answer, if it is the usual one
    may_ask: bool = False


def build_prompt(brief: Brief, context: int | None) -> Prompt:
    # Three characters a token is on the safe side, and the answer needs a third of the window.
    room = context * 2 if context else _FILE_CHARACTERS
    failure = state = ""
    if brief.result:
        tracebacks = {test: traceback_of(raised) for test, raised in brief.crashes.items()}
        result = replace(brief.result, messages=brief.result.messages | tracebacks)
        result = replace(result, output="") if COMMAND in tracebacks else result
        failure = describe_failure(result, min(3000, room // 6))
    if brief.crashes:
        state = clip(describe_state(next(iter(brief.crashes.values()))), min(4000, room // 6))
    after = [
        brief.issue
        and f"The issue, as reported:\n{fenced(clip(brief.issue, min(6000, room // 4)))}",
        _check_section(brief, room // 6),
        clip(brief.regression, room // 6),
        brief.attempt,
        failure,
        _broken_section(brief, min(3000, room // 8)),
        state,
        brief.instructions and f"Standing instructions:\n{brief.instructions}",
        brief.hint and f"The user says:\n{brief.hint}",
        _REDUCED if brief.is_reduced else "",
        brief.task,
    ]
    room -= sum(map(len, after)) + len(_EDITS + _OR_ASK) + 200
    clues = "\n".join([brief.regression, brief.hint, brief.issue, failure, brief.check.source])
    code = dict(_code_sections(brief, clues, room))
    if not code:
        if room < _PROJECT_CHARACTERS or brief.main:
            raise ModelError(
                f"The code does not fit the model's context ({context or 'unknown'} tokens). "
                f"Raise it on the server, or here {controls.SEE_CONTEXT}."
            )
        raise InputError("The project has no source files other than tests.")
    first = next(iter(code))
    is_small = list(code) == [brief.main] and len(brief.snapshot[first].data) <= min(
        _SMALL_FILE, room
    )
    is_partial = any(not section.startswith(f"{path}\n") for path, section in code.items())
    is_roomy = context is None or context > _SMALL_CONTEXT
    # Asked for an edit, a small model mostly copies the old lines as the new ones.
    by_function = not (is_roomy or is_partial or brief.main or brief.is_reduced)
    usual = _WHOLE_FILE.format(path=first) if is_small else _FUNCTION if by_function else _EDITS
    answer = brief.answer or usual
    form: Form = "" if brief.answer else "edits" if usual == _EDITS else "block"
    is_partial |= not brief.main and len(code) < len(source_texts(brief.snapshot))
    # A small model answers with whichever form it was told of last.
    has_choices = form == "edits" and is_roomy
    may_ask = brief.may_ask and has_choices and is_partial and not brief.is_reduced
    answer += _OR_ASK if may_ask else ""
    answer += _OR_DECLINE if has_choices and brief.activity is FIX else ""
    text = "\n\n".join(filter(None, [*code.values(), *after, answer]))
    text = brief.placeholders.hide(text)
    text += f"\n{_KEEP}" if "[redacted-" in text else ""
    tokens = 400 + len(code[first]) // 2 if is_small else 1200
    return Prompt(text, list(code), tokens, form=form, may_ask=may_ask)


def describe_failure(result: Result, room: int) -> str:
    if not result.failing:
        return ""
    if result.failing == [COMMAND]:
        said = f"{result.output}\n{result.headline(COMMAND)}"
        details = said if result.output else result.messages.get(COMMAND, "")
        return f"It fails:\n{fenced(clip(details, room))}"
    messages = {result.messages.get(test, ""): test for test in reversed(result.failing[:3])}
    details = "\n\n".join(
        f"FAILED {test}\n{clip(message, room // len(messages))}"
        for message, test in reversed(messages.items())
    )
    return f"It fails ({len(result.failing)} of {len(result.tests)} tests):\n{fenced(details)}"


def traceback_of(raised: Raised) -> str:
    """With the user's own frames, and none of a library's."""
    frames = [
        f'  File "{frame.path}", line {frame.line}, in {frame.function or "<module>"}\n    {frame.code}'
        for frame in raised.frames
    ]
    error = f"{raised.type}: {raised.message}".rstrip(": \n")
    return "\n".join(["Traceback (most recent call last):", *frames, error])


def describe_state(raised: Raised) -> str:
    if not raised.expression:
        return ""
    held = raised.operands | {k: v for k, v in raised.locals.items() if k not in raised.operands}
    lines = [f"{source}: {value}" for source, value in held.items()]
    versions = ", ".join(f"{name} {version}" for name, version in raised.versions.items())
    state = (
        f"Its operands and the variables held:\n{fenced(chr(10).join(lines))}\n" if lines else ""
    )
    return f"What raised:\n{fenced(raised.expression, 'python')}\n{state}Installed: {versions}."


def _check_section(brief: Brief, room: int) -> str:
    check = brief.check
    setup = "\n".join(check.setup)
    parts = [setup and f"Cells that ran before it:\n{fenced(clip(setup, room), 'python')}"]
    for path in filter(is_added, brief.snapshot) if brief.activity is FIX else ():
        text = clip(text_of(path, brief.snapshot[path]), room)
        parts.append(f"The test {path}:\n{fenced(text, language_of(path))}")
    if check.source:
        parts.append(f"The check:\n{fenced(clip(check.source, room), 'python')}")
    elif check.argv:
        parts.append(f"The check is the command: {check}")
    return "\n\n".join(filter(None, parts))


def _code_sections(brief: Brief, clues: str, room: int) -> Iterator[tuple[str, str]]:
    """What was asked for, then whole files while they are small, else their likeliest parts."""
    snapshot = brief.snapshot
    clues += "\n".join(_failing_tests(brief).values())
    ranking = rank(snapshot, clues, brief.executed, brief.usual, brief.issue)
    paths = ranking.files
    if brief.main:
        blamed = {frame.path for frame in frames_in(clues, snapshot)}
        paths = [brief.main, *(path for path in paths if path in blamed - {brief.main})]
        # Beside a cell lies what it depends on. Those that only hold values may hold data.
        paths += [
            path
            for path in (snapshot if brief.is_cell else ())
            if path not in paths and not is_added(path)
            if functions_of(path, text_of(path, snapshot[path]))
        ]
    else:
        room = min(room, _PROJECT_CHARACTERS + (_ASKED_CHARACTERS if brief.wanted else 0))
    paths = [path for path in paths if path in snapshot and is_text(snapshot[path])]
    selection = Selection(_Texts(snapshot), room)
    for name in brief.wanted:
        _add_wanted(
            selection, snapshot, name, min(room // 2, _ASKED_CHARACTERS) // len(brief.wanted)
        )

    size = sum(len(snapshot[path].data) + len(path) + 70 for path in paths)
    fits = size < room and (brief.is_reduced or size < _SMALL_PROJECT)
    for path in paths if fits else paths[:5] if brief.main else ():
        if not selection.add_file(
            path, None if fits or path == brief.main else selection.room // 2
        ):
            fill(selection, ranking, clues, [path])
    if not fits and not brief.main:
        fill(selection, ranking, clues, paths)
    for path in dict.fromkeys([*paths, *selection.chosen]):
        if path in selection.chosen and selection.text(path).strip():
            title = path if selection.is_whole(path) else f"{path} (excerpts)"
            yield path, f"{title}\n{fenced(selection.text(path), language_of(path))}"


class _Texts(dict[str, str]):
    def __init__(self, snapshot: Snapshot):
        self.snapshot = snapshot

    def __missing__(self, path: str) -> str:
        return text_of(path, self.snapshot[path])


def _add_wanted(selection: Selection, snapshot: Snapshot, name: str, room: int) -> None:
    """A file, a range of its lines, or a definition. Only code, since other files may hold data."""
    code = [path for path in snapshot if language_of(path) and is_text(snapshot[path])]
    place, _, within = name.replace("::", ":").partition(":")
    files = [path for path in code if f"/{path}".endswith(f"/{place.removeprefix('./')}")]
    if files and (rows := re.fullmatch(r"(\d{1,7})-(\d{1,7})", within)):
        numbers = range(int(rows[1]), min(int(rows[2]), len(selection.lines(files[0]))) + 1)
    elif files and not within:
        numbers = range(1, len(selection.lines(files[0])) + 1)
    else:
        symbol = (within if files else name).removesuffix("()")
        last = symbol.rpartition(".")[2]
        found = [
            (path, each)
            for path in files or code
            if last.encode(errors="replace") in snapshot[path].data
            for each in definitions_of(path, selection.texts[path])
        ]
        exact = [(p, d) for p, d in found if f".{symbol}".endswith(f".{d.span.name}")]
        chosen = exact or [(path, each) for path, each in found if each.name == last]
        classes = {(path, each.span.name) for path, each in chosen if each.kind == "class"}
        chosen += [(path, each) for path, each in found if (path, each.owner) in classes]
        floor = selection.room - room
        for path, each in chosen:
            if selection.room > floor:
                selection.add(path, {*each.span.lines, *each.span.owners}, selection.room - floor)
        return
    while numbers and not selection.add(files[0], numbers, room):
        numbers = numbers[: len(numbers) * 3 // 4]


def _failing_tests(brief: Brief) -> dict[str, str]:
    """Their source, by name. A wrong value leaves no frame in the code, but its test names that code."""
    tests = brief.result.failing[:3] if brief.result else ()
    return {
        test: text
        for test in tests
        if not is_strangers(test) and (text := source_of_test(test, brief.snapshot))
    }


def _broken_section(brief: Brief, room: int) -> str:
    sources = {test: source_of_test(test, brief.snapshot) for test in brief.broken[:3]}
    shown = [
        f"{test}\n{fenced(clip(text, room // len(sources)))}"
        for test, text in sources.items()
        if text
    ]
    return "\n".join(["These tests passed before that change:", *shown, _OUTDATED]) if shown else ""
