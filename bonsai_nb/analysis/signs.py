"""What speaks for a definition as the place of a bug: the report's words, its traceback, its run.

Each sign is a number from 0 to about 1. What it is worth is for `locate.WEIGHTS` to say.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from bonsai_nb.analysis.failures import Mention, frames_in
from bonsai_nb.analysis.other_runs import Executed, OtherRuns
from bonsai_nb.analysis.words import Index, query_of
from bonsai_nb.core.edits import lines_of
from bonsai_nb.languages.definitions import Definition, definitions_of
from bonsai_nb.languages.functions import Span

WORD = re.compile(r"[A-Za-z_]\w*")

_SHORTLIST = 60  # files whose definitions are looked at, since parsing is the slow part
_FEW_NAMESAKES = 3
_NOT_SOURCE = re.compile(
    r"(^|/)(docs?|examples?|bench\w*|vendor|third_party|dist|static|scripts|tools)/|\.min\.js$|\.d\.ts$"
)
_DECISION = re.compile(
    r"\b(if|elif|while|except|catch|case|and|or)\b| (==|!=|<=?|>=?|[-+*/%]|&&|\|\|) "
)
_ENTRY = re.compile(r"""["']([\w-]+)["']\s*[:,]\s*(?:\w+\.)*([A-Za-z_]\w+)""")  # "name": function
_PATTERN = re.compile(r"re\.compile|= /|\br['\"]")
_LIBRARY_FRAME = re.compile(r'(?m)^\s*File ".*\n(?: {4}.*\n)*|^\S+:\d+: in .*\n(?: {4}.*\n)*')
_NOTEBOOK_FRAME = re.compile(r"(?m)^(-*>)? *\d+ .*\n")
_FILE = re.compile(r"(?<![\w./-])[\w./-]{1,300}\.[a-z]{1,4}\b")


@dataclass(eq=False)
class Suspect:
    path: str
    definition: Definition  # with no name, it is all of a file that defines nothing
    code: str  # less its docstring
    docstring: str = ""
    executed: set[int] = field(default_factory=set)  # by the failing test
    executed_code: str = ""
    deciding: set[int] = field(default_factory=set)  # lines on which its near misses differ
    signs: dict[str, float] = field(default_factory=dict)
    score: float = 0  # the chance that the bug is here


def gather(
    sources: Mapping[str, str], text: str, issue: str, executed: Executed, usual: OtherRuns
) -> tuple[list[str], list[Suspect]]:
    """The files by their words alone, and the definitions in the likely ones, with their signs."""
    # The lines that a traceback quotes are those of every caller, and would drown the report.
    query = query_of(_LIBRARY_FRAME.sub("", text) if executed else text)
    first_line = issue.strip().partition("\n")[0]
    title = query_of(first_line)
    files = Index(f"{path} {path} {source}" for path, source in sources.items())
    paths = Index(path.rpartition(".")[0] for path in sources)
    rows = zip(sources, files.scores(query), files.scores(title), paths.scores(query), strict=True)
    framed = {frame.path for frame in frames_in(text, sources)}
    written = _NOTEBOOK_FRAME.sub("", _LIBRARY_FRAME.sub("", issue or text))  # by the reporter
    named = _named_files(written, sources)
    of_files = {
        path: {
            "words in its file": words,
            "title in its file": in_title,
            "words in its path": in_path,
            "file in the traceback": path in framed,
            "file named": path in named,
            "file ran": path in executed,
            "not the product": bool(_NOT_SOURCE.search(path)),
        }
        for path, words, in_title, in_path in rows
    }
    by_words = sorted(sources, key=lambda path: (-of_files[path]["words in its file"], path))
    suspects: list[Suspect] = []
    for place, path in enumerate(by_words):
        if place < _SHORTLIST or path in framed or path in named or path in executed:
            found = list(_suspects(path, sources[path], executed.get(path, ())))
            for suspect in found:
                suspect.signs = {**of_files[path], "neighbours": math.log(len(found)) / 3}
            suspects += found

    _note_code(suspects)
    _note_words(suspects, query, title, query_of(re.sub(r"(?s)```.*?```", "", issue or text)))
    _note_names(suspects, text, first_line)
    _note_quotes(suspects, written)
    _note_frames(suspects, text, sources)
    _note_run(suspects, usual)
    return by_words, suspects


def _named_files(text: str, paths: Collection[str]) -> set[str]:
    """By the end of their path, or by a longer one such as a link's. `__init__.py` names no one."""
    by_ending = defaultdict(set)
    for path in paths:
        for ending in _endings(path):
            by_ending[ending].add(path)
    longest = (
        next((by_ending[ending] for ending in _endings(name) if ending in by_ending), set())
        for name in set(_FILE.findall(text.replace("\\", "/")))
    )
    return {path for found in longest if len(found) <= _FEW_NAMESAKES for path in found}


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _suspects(path: str, text: str, executed: Collection[int]) -> Iterator[Suspect]:
    lines = dict(enumerate(lines_of(text), 1))
    ran = set(executed)

    def joined(numbers: Collection[int]) -> str:
        return "\n".join(lines.get(number, "") for number in numbers)

    whole = Definition("function", Span("", range(1, len(lines) + 1), 1, ()))
    for definition in definitions_of(path, text) or [whole]:
        span = definition.span
        code = joined([number for number in span.lines if number not in definition.docstring])
        # A closing brace counts as run once the function is defined.
        end = span.lines.stop - (not path.endswith(".py") and span.lines.stop > span.body + 1)
        own = ran.intersection(range(span.body, end) if definition.kind == "function" else ())
        yield Suspect(path, definition, code, joined(definition.docstring), own, joined(own))


def _note_code(suspects: list[Suspect]) -> None:
    for suspect in suspects:
        is_value = suspect.definition.kind == "value"
        suspect.signs |= {
            "size": math.log(20 + len(suspect.code)) / 5,
            "decisions": _decisions(suspect.code),
            "pattern": is_value and bool(_PATTERN.search(suspect.code)),
        }


def _decisions(code: str) -> float:
    """Each can be a wrong one."""
    return math.log1p(len(_DECISION.findall(code))) / 2


def _note_words(
    suspects: list[Suspect], query: Counter[str], title: Counter[str], prose: Counter[str]
) -> None:
    names = Index(suspect.definition.span.name for suspect in suspects)
    texts = Index(f"{s.definition.span.name} " * 3 + f"{s.docstring} {s.code}" for s in suspects)
    for sign, scores in {
        "words in its name": names.scores(query),
        "title in its name": names.scores(title),
        "words in its code": Index(suspect.code for suspect in suspects).scores(query),
        "title in its text": texts.scores(title),
        "prose in its text": texts.scores(prose),
    }.items():
        for suspect, score in zip(suspects, scores, strict=True):
            suspect.signs[sign] = score


def _note_names(suspects: list[Suspect], text: str, title: str) -> None:
    pieces = re.findall(r"```.*?```|`[^`\n]+`|\n {4}[^\n]+|\"[^\"\n]+\"", text, re.DOTALL)
    in_code = set(re.findall(r"[\w-]+", " ".join(pieces)))
    # What users write is often a key of a table, whose value is the function that does the work.
    registered = {
        function
        for suspect in suspects
        if suspect.definition.kind == "value"
        for key, function in _ENTRY.findall(suspect.code)
        if len(key) > 2 and key in in_code
    }
    in_title = set(WORD.findall(title))
    namesakes = Counter(suspect.definition.name for suspect in suspects)
    for suspect in suspects:
        name = suspect.definition.name
        suspect.signs["registered"] = (name in registered) / namesakes[name]
        suspect.signs["class in the title"] = suspect.definition.owner in in_title


def _note_quotes(suspects: list[Suspect], text: str) -> None:
    """A report may quote a line of the code, or a message that it prints."""
    said = set(pairwise(WORD.findall(text)))
    shared = [said.intersection(pairwise(WORD.findall(suspect.code))) for suspect in suspects]
    spread = Counter(pair for pairs in shared for pair in pairs)
    for suspect, pairs in zip(suspects, shared, strict=True):
        suspect.signs["quoted"] = math.log1p(math.fsum(1 / spread[pair] for pair in pairs)) / 2


def _note_frames(suspects: list[Suspect], text: str, sources: Mapping[str, str]) -> None:
    stacks = [frames_in(part, sources) for part in text.split("Traceback (most recent call last)")]
    longest = max(map(len, stacks))
    depths: dict[Mention, float] = {}
    for frames in filter(None, stacks):
        innermost_first = frames[::-1] if frames[0].path.endswith(".py") else frames
        for depth, frame in enumerate(innermost_first[:100]):
            # A stack that was cut short ends among the callers.
            sign = min(1, 2 * len(frames) / longest) / (1 + depth)
            depths[frame] = max(sign, depths.get(frame, 0))
    for suspect in suspects:
        definition = suspect.definition
        # A report may come from another version, in which only the name is the same.
        found = [
            sign
            for frame, sign in depths.items()
            if frame.path == suspect.path
            if frame.function == definition.name or frame.line in definition.span.lines
        ]
        suspect.signs |= {"in the traceback": bool(found), "innermost": max(found, default=0)}


def _note_run(suspects: list[Suspect], usual: OtherRuns) -> None:
    """Signs and not a filter: a method that is missing is never executed."""
    ran = [suspect for suspect in suspects if suspect.executed]
    shares = _shares_in_the_differences(ran, usual.differences)
    for suspect in ran:
        suspect.signs |= {
            "ran": 1,
            "decisions that ran": _decisions(suspect.executed_code),
            "rare line": max(usual.rarity(suspect.path, line) for line in suspect.executed) ** 2,
            "near misses differ": shares[suspect],
        }
    named: dict[tuple[str, str], list[Suspect]] = defaultdict(list)
    for suspect in suspects:
        named[suspect.definition.kind, suspect.definition.name].append(suspect)

    # The tables and constants that the executed lines read, and those that they are made from.
    readers = list(ran)
    for reader in readers:
        for word in set(WORD.findall(reader.executed_code or reader.code)):
            for value in named.pop(("value", word), ()):
                value.signs["read"] = 1
                readers.append(value)

    # The classes whose methods ran, with their bases.
    classes = list({suspect.definition.owner.rpartition(".")[2] for suspect in ran})
    for name in classes:
        for each in named.pop(("class", name), ()):
            each.signs["its class ran"] = 1
            classes += each.definition.bases


def _shares_in_the_differences(
    ran: list[Suspect], found: Sequence[Executed]
) -> dict[Suspect, float]:
    """From 0 to 1. A near miss that differs in few functions says more about each of them."""
    groups: set[frozenset[Suspect]] = set()
    for lines in found:
        own = {s: {n for n in lines.get(s.path, ()) if n in s.definition.span.lines} for s in ran}
        groups.add(group := frozenset(suspect for suspect in ran if own[suspect]))
        for suspect in group:
            suspect.deciding |= own[suspect]

    def share(suspect: Suspect) -> float:
        sizes = sorted(len(group) for group in groups if suspect in group)
        return 1 - math.prod(size / (size + 4) for size in sizes[:3])

    return {suspect: share(suspect) for suspect in ran}
