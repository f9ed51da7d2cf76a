"""Ranks a project's files and definitions by how likely they hold a bug, with no model."""

import math
from typing import NamedTuple

from bonsai_nb.analysis.other_runs import Executed, OtherRuns
from bonsai_nb.analysis.signs import Suspect, gather
from bonsai_nb.core.edits import is_text, text_of
from bonsai_nb.core.paths import is_added, is_test_path
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.languages.functions import Span
from bonsai_nb.languages.table import language_of

# What each sign adds to the logarithm of the odds: from the text alone, and with a failing run.
# They are fitted to fixed bugs, by tests/benchmarks/locating.py.
WEIGHTS: dict[str, tuple[float, float]] = {
    "words in its file": (1.5, 0.9),
    "title in its file": (1.0, 0.9),
    "words in its path": (1.2, 0.8),
    "words in its name": (1.6, 0.6),
    "title in its name": (1.0, 0.9),
    "words in its code": (2.3, 1.2),
    "title in its text": (1.3, 1.0),
    "prose in its text": (1.2, 1.2),
    "class in the title": (1.3, 1.0),
    "registered": (1.1, 0.6),
    "quoted": (1.1, 0.8),
    "file named": (2.1, 1.6),
    "file in the traceback": (0.6, 0.2),
    "in the traceback": (1.4, 0.5),
    "innermost": (1.8, 1.5),
    "not the product": (-1.7, -0.6),
    "neighbours": (-0.5, -0.9),
    "size": (1.8, 1.7),
    "decisions": (0.9, 0.1),
    "pattern": (1.4, 1.3),
    "file ran": (0.0, 1.8),
    "ran": (0.0, 2.3),
    "decisions that ran": (0.0, 0.5),
    "rare line": (0.0, 2.2),
    "near misses differ": (0.0, 1.6),
    "read": (0.0, 2.2),
    "its class ran": (0.0, 0.7),
}


class Location(NamedTuple):
    path: str
    functions: list[Span]  # best first


class Ranking(NamedTuple):
    files: list[str]  # best first
    suspects: list[Suspect]  # best first


def locate(
    snapshot: Snapshot,
    text: str,
    executed: Executed | None = None,
    usual: OtherRuns | None = None,
    issue: str = "",
) -> list[Location]:
    files, suspects = rank(snapshot, text, executed, usual, issue)
    spans: dict[str, list[Span]] = {path: [] for path in files}
    for suspect in suspects:
        if suspect.definition.kind == "function" or suspect.score > suspects[0].score / 4:
            spans[suspect.path].append(suspect.definition.span)
    return [Location(path, found) for path, found in spans.items()]


def source_texts(snapshot: Snapshot) -> dict[str, str]:
    return {
        path: text_of(path, file)
        for path, file in snapshot.items()
        if language_of(path) and is_text(file) and not is_test_path(path) and not is_added(path)
    }


def rank(
    snapshot: Snapshot,
    text: str,
    executed: Executed | None = None,
    usual: OtherRuns | None = None,
    issue: str = "",
) -> Ranking:
    """`text` is all that is known, the `issue` included. `executed` are a failing test's lines."""
    sources = source_texts(snapshot)
    files, suspects = gather(sources, text, issue, executed or {}, usual or OtherRuns())
    has_run = any(suspect.executed for suspect in suspects)
    odds = [
        math.exp(sum(WEIGHTS[sign][has_run] * value for sign, value in suspect.signs.items()))
        for suspect in suspects
    ]
    total = sum(odds)
    chances = dict.fromkeys(files, 0.0)
    for suspect, own in zip(suspects, odds, strict=True):
        suspect.score = own / total
        chances[suspect.path] += suspect.score
    named = (suspect for suspect in suspects if suspect.definition.name)
    return Ranking(
        sorted(files, key=lambda path: -chances[path]), sorted(named, key=lambda s: -s.score)
    )
