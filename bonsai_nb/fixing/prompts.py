"""What a model is asked. Branches share one prompt, and differ in its last line and in sampling."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bonsai_nb.analysis.functions import functions_of, language_of
from bonsai_nb.analysis.locate import Location, frames_in, locate
from bonsai_nb.core.check import COMMAND, Check, Result
from bonsai_nb.core.edits import is_text, lines_of, text_of
from bonsai_nb.core.errors import InputError, ModelError
from bonsai_nb.core.guard import is_test_path
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.core.verdict import is_added
from bonsai_nb.models.replies import fenced

SYSTEM = "You are a careful programmer. State your plan in a sentence or two, then give the code."

_WHOLE_FILE = "Reply with the complete new {path} in one fenced code block. Leave nothing out."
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
_SMALL_FILE = 4000  # characters; a longer one is not worth writing out again
_PROJECT_CHARACTERS, _FILE_CHARACTERS = 16_000, 200_000


class Activity(NamedTuple):
    task: str
    strategies: dict[str, str]


ACTIVITIES = {
    "fix": Activity(
        "Fix the bug. Do not change tests, and do not special-case their values.",
        {
            "minimal": "Make the smallest change that removes the cause.",
            "structural": "Trace the failing input step by step, and correct the logic at its root.",
            "defensive": "Suspect the boundaries: empty input, first and last items, wrong types.",
            "alternative": "Work out what the code is meant to do, and write the faulty part anew.",
        },
    ),
    "reproduce": Activity(
        "Write a test that fails because of this issue, and will pass once it is fixed.",
        {
            "direct": "Follow the issue's own example, through the public interface.",
            "smaller": "Use the least input that shows it, and only names from the code above.",
            "closer": "Call the suspect function itself.",
        },
    ),
    "refactor": Activity(
        "Refactor this code. Keep its behaviour and its public names exactly as they are.",
        {
            "simplify": "Remove repetition and needless steps.",
            "extract": "Give each separate job a small, well-named function.",
            "idiomatic": "Use the language's own idioms and standard library.",
            "flatten": "Reduce nesting, and make names say what they hold.",
        },
    ),
    "exceptions": Activity(
        "Improve how this code handles errors. Valid input must behave exactly as it does now.",
        {
            "validate": "Reject bad arguments early, with specific errors.",
            "explain": "Turn obscure low-level errors into ones that name the cause.",
            "clean up": "Release resources on every path, and never swallow an error.",
            "narrow": "Catch only what can be handled, as close to its source as possible.",
        },
    ),
    "tests": Activity(
        "Write tests for this code. Do not change or repeat the code itself.",
        {
            "typical": "Cover ordinary use.",
            "edges": "Cover boundaries and empty input.",
            "errors": "Cover input that should be rejected.",
            "properties": "Cover properties that hold for any input.",
        },
    ),
}


def variation(activity: str, index: int) -> tuple[str, str, float]:
    """The strategy's name, its sentence, and the temperature of the index-th branch."""
    strategies = list(ACTIVITIES[activity].strategies.items())
    name, sentence = strategies[index % len(strategies)]
    return name, f"\n\nApproach: {sentence}", round(min(0.9, 0.2 + 0.15 * index), 2)


@dataclass(frozen=True)
class Brief:
    """All that is known about the job."""

    activity: str
    snapshot: Snapshot
    main: str | None
    check: Check
    result: Result | None
    hint: str = ""
    instructions: str = ""
    attempt: str = ""  # how the attempt that led here fell short
    answer: str = ""  # the form of the reply, where the activity has its own
    issue: str = ""
    is_reduced: bool = False


class Prompt(NamedTuple):
    text: str
    shown: list[str]  # the files in it, most relevant first
    answer_tokens: int


def build_prompt(brief: Brief, context: int | None) -> Prompt:
    # Three characters a token is on the safe side, and the answer needs a third of the window.
    room = context * 2 if context else _FILE_CHARACTERS
    failure = describe_failure(brief.result, min(3000, room // 6)) if brief.result else ""
    after = [
        brief.issue
        and f"The issue, as reported:\n{fenced(_shorten(brief.issue, min(6000, room // 4)))}",
        _check_section(brief, room // 6),
        brief.attempt,
        failure,
        brief.instructions and f"Standing instructions:\n{brief.instructions}",
        brief.hint and f"The user says:\n{brief.hint}",
        _REDUCED * brief.is_reduced,
        ACTIVITIES[brief.activity].task,
    ]
    room -= sum(map(len, after)) + len(_EDITS) + 200
    code = dict(
        _code_sections(brief, f"{brief.hint}\n{brief.issue}\n{failure}\n{brief.check.source}", room)
    )
    if not code:
        if room < _PROJECT_CHARACTERS or brief.main:
            raise ModelError(
                f"The code does not fit the model's context ({context or 'unknown'} tokens). "
                "Raise it, on the server or with context=."
            )
        raise InputError("The project has no source files other than tests.")
    first = next(iter(code))
    is_small = list(code) == [brief.main] and len(brief.snapshot[first].data) <= min(
        _SMALL_FILE, room
    )
    answer = brief.answer or (_WHOLE_FILE.format(path=first) if is_small else _EDITS)
    text = "\n\n".join(filter(None, [*code.values(), *after, answer]))
    return Prompt(text, list(code), 400 + len(code[first]) // 2 if is_small else 1200)


def describe_failure(result: Result, room: int) -> str:
    if not result.failing:
        return ""
    if result.failing == [COMMAND]:
        details = f"{result.output}\n{result.headline(COMMAND)}"
        return f"It fails:\n{fenced(_shorten(details, room))}"
    messages = {result.messages.get(test, ""): test for test in reversed(result.failing[:3])}
    details = "\n\n".join(
        f"FAILED {test}\n{_shorten(message, room // len(messages))}"
        for message, test in reversed(messages.items())
    )
    return f"It fails ({len(result.failing)} of {len(result.tests)} tests):\n{fenced(details)}"


def _shorten(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room // 4]}\n[...]\n{text[-room * 3 // 4 :]}"


def _check_section(brief: Brief, room: int) -> str:
    check = brief.check
    setup = "\n".join(check.setup)
    parts = [setup and f"Cells that ran before it:\n{fenced(_shorten(setup, room), 'python')}"]
    for path in filter(is_added, brief.snapshot) if brief.activity == "fix" else ():
        text = _shorten(text_of(path, brief.snapshot[path]), room)
        parts.append(f"The test {path}:\n{fenced(text, language_of(path))}")
    if check.source:
        parts.append(f"The check:\n{fenced(_shorten(check.source, room), 'python')}")
    elif check.argv:
        parts.append(f"The check is the command: {check}")
    return "\n\n".join(filter(None, parts))


def _code_sections(brief: Brief, clues: str, room: int) -> Iterator[tuple[str, str]]:
    """Whole files while they are small, else their most suspect functions, whole."""
    snapshot = brief.snapshot
    ranked = locate(
        snapshot, clues + _failing_test_code(brief), brief.result.covered if brief.result else None
    )
    if brief.main:
        own = [place for place in ranked if place.path == brief.main] or [Location(brief.main, [])]
        blamed = {frame.path for frame in frames_in(clues, snapshot)} - {brief.main}
        ranked = own + [place for place in ranked if place.path in blamed]
    else:
        room = min(room, _PROJECT_CHARACTERS)
    fits = brief.is_reduced and sum(len(snapshot[place.path].data) + 60 for place in ranked) < room
    for rank, (path, spans) in enumerate(ranked if fits else ranked[:5]):
        if path not in snapshot or not is_text(snapshot[path]):
            continue
        text, title = text_of(path, snapshot[path]), path
        share = room if fits or path == brief.main or rank == len(ranked) - 1 else room // 2
        if len(text) > share:
            lines, wanted = lines_of(text), set[int]()
            for span in spans[:8]:
                more = wanted | {*span.lines, *span.owners}
                if (
                    sum(len(lines[number - 1]) + 1 for number in more if number <= len(lines))
                    < share
                ):
                    wanted = more
            text, title = _excerpt(lines, wanted), f"{path} (excerpts)"
        if text.strip():
            room -= len(text) + len(title) + 20
            yield path, f"{title}\n{fenced(text, language_of(path))}"


def _failing_test_code(brief: Brief) -> str:
    """A wrong value leaves no frame in the code under test, but the test names that code."""
    found = []
    for test in brief.result.failing[:3] if brief.result else ():
        path, _, name = test.partition("[")[0].partition("::")
        if path in brief.snapshot and is_test_path(path):
            text = text_of(path, brief.snapshot[path])
            spans = [s for s in functions_of(path, text) if s.name == name.replace("::", ".")]
            found += [_excerpt(lines_of(text), span.lines) for span in spans]
    return "\n".join(found)


def _excerpt(lines: list[str], numbers: Iterable[int]) -> str:
    kept = {number for number in numbers if number <= len(lines)}
    return "\n".join(
        lines[number - 1] + ("" if number + 1 in kept else "\n") for number in sorted(kept)
    )
