"""Ranks a project's files and functions by how likely they hold a bug, with no model."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from bonsai_nb.analysis.functions import Span, functions_of, language_of
from bonsai_nb.core.edits import is_text, lines_of, text_of
from bonsai_nb.core.guard import is_test_path
from bonsai_nb.core.snapshot import Snapshot

Executed = Mapping[str, Collection[int]]

_SHORTLIST = 60  # files whose functions are looked at, since parsing is the slow part
_NOT_SOURCE = re.compile(
    r"(^|/)(docs?|examples?|benchmarks?|vendor|third_party|dist|scripts|tools)/|\.min\.js$|\.d\.ts$"
)
_FRAME = re.compile(
    r"""File\ "(?P<a>[^"\n]+)",\ line\ (?P<b>\d{1,9})(?:,\ in\ (?P<name>\w+))?
      | (?<![\w./\\-])(?P<c>[\w./\\-]{1,300}\.\w{1,4})[:(](?P<d>\d{1,9})""",
    re.VERBOSE,
)


class Location(NamedTuple):
    path: str
    functions: list[Span]  # best first


class Frame(NamedTuple):
    path: str
    line: int
    function: str


def frames_in(text: str, paths: Iterable[str]) -> list[Frame]:
    """The stack frames that point into these files, wherever the project was installed."""
    by_name: dict[str, list[str]] = {}
    for path in paths:
        by_name.setdefault(path.rpartition("/")[2], []).append(path)
    frames = []
    for found in _FRAME.finditer(text):
        parts = (found["a"] or found["c"]).replace("\\", "/").split("/")

        def overlap(path: str, parts: list[str] = parts) -> int:
            pairs = zip(reversed(path.split("/")), reversed(parts), strict=False)
            return next((i for i, (a, b) in enumerate(pairs) if a != b), len(parts))

        best = max(by_name.get(parts[-1], ()), key=overlap, default=None)
        if best and (overlap(best) > 1 or len(parts) == 1):
            frames.append(Frame(best, int(found["b"] or found["d"]), found["name"] or ""))
    return frames


def locate(snapshot: Snapshot, text: str, executed: Executed | None = None) -> list[Location]:
    """`text` is an issue or a failure. `executed` are the lines that a failing test ran."""
    executed = executed or {}
    sources = {
        path: text_of(path, file)
        for path, file in snapshot.items()
        if language_of(path) and is_text(file) and not is_test_path(path)
    }
    query = Counter(_terms(text))
    whole = dict(
        zip(sources, _bm25([f"{p} {p} {t}" for p, t in sources.items()], query), strict=True)
    )
    frames = frames_in(text, sources)
    likely = sorted(sources, key=lambda path: -whole[path])[:_SHORTLIST]
    shortlist = dict.fromkeys(
        [*likely, *(f.path for f in frames), *executed.keys() & sources.keys()]
    )
    spans = [(path, span) for path in shortlist for span in functions_of(path, sources[path])]
    lines = {path: lines_of(sources[path]) for path in shortlist}
    bodies = [
        f"{span.name} " * 3 + "\n".join(lines[path][span.lines.start - 1 : span.lines.stop - 1])
        for path, span in spans
    ]

    code_words = _code_words(text)
    namesakes = Counter(span.name.rpartition(".")[2] for _, span in spans)
    scored: dict[str, list[tuple[float, Span]]] = {path: [] for path in sources}
    for (path, span), relevance in zip(spans, _bm25(bodies, query), strict=True):
        name = span.name.rpartition(".")[2]
        score = relevance + 0.5 * (name in code_words) / namesakes[name]
        score += 0.15 * (span.name.partition(".")[0] in code_words)
        for depth, frame in enumerate(reversed(frames)):
            # A report may come from another version, in which only the name is the same.
            if frame.path == path and (frame.function == name or frame.line in span.lines):
                score += 1.2 / (1 + depth)
                break
        # A boost and not a filter: a method that is missing is never executed.
        if any(span.body <= line < span.lines.stop for line in executed.get(path, ())):
            score = 2 * score + 0.2
        scored[path].append((score, span))

    def file_score(path: str) -> float:
        best = sorted((score for score, _ in scored[path]), reverse=True)
        score = whole[path] * (1.5 if path in executed else 1)
        score += sum(best[:1]) + 0.25 * sum(best[1:2])
        score += 0.3 * any(frame.path == path for frame in frames)
        return score * (0.4 if _NOT_SOURCE.search(path) else 1)

    return [
        Location(path, [span for _, span in sorted(scored[path], key=lambda pair: -pair[0])])
        for path in sorted(sources, key=lambda path: (-file_score(path), path))
    ]


def _code_words(text: str) -> set[str]:
    """Names that the text uses as code: called, dotted, quoted in backticks, or spelt like code."""
    pattern = r"\b(\w+)\(|\.(\w+)|`(\w+)`|\b([a-z]+_\w+|[a-z]+[A-Z]\w+|[A-Z][a-z]+[A-Z]\w*)"
    return {word for groups in re.findall(pattern, text) for word in groups if word}


def _terms(text: str) -> Iterable[str]:
    return (term for word in re.findall(r"[A-Za-z_]\w+", text) for term in _word_terms(word))


@lru_cache(maxsize=100_000)
def _word_terms(word: str) -> tuple[str, ...]:
    """`parse_edgelists` gives itself, `pars` and `edgelist`."""
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", word)
    stems = [re.sub(r"(?<=...)(ing|ers?|ed|es|e|(?<!s)s)$", "", part.lower()) for part in parts]
    return tuple([word.lower()] * (len(parts) > 1) + [stem for stem in stems if len(stem) > 1])


def _bm25(documents: Sequence[str], query: Counter[str]) -> list[float]:
    """Scores scaled so that the best is 1."""
    counts = [Counter(_terms(document)) for document in documents]
    average = sum(count.total() for count in counts) / (len(counts) or 1) or 1
    spread = Counter(term for count in counts for term in query.keys() & count.keys())
    weights = {
        term: math.log(1 + (len(counts) - n + 0.5) / (n + 0.5)) * (1 + math.log(query[term]))
        for term, n in spread.items()
    }
    scores = []
    for count in counts:
        damping = 1.2 * (0.25 + 0.75 * count.total() / average)
        shared = sorted(weights.keys() & count.keys())
        scores.append(sum(weights[t] * count[t] / (count[t] + damping) for t in shared))
    top = max(scores, default=0) or 1
    return [score / top for score in scores]
