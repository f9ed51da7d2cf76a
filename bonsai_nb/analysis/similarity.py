"""How alike two versions are, from 0 to 1: by their text, or by what their tests did."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise

from bonsai_nb.core.check import RUNS, Result

# Operators count, and so does indentation. Runs of up to three tokens keep the order.
_TOKEN = re.compile(r"^[ \t]+(?=\S)|\w+|[-+*/<>=!&|^%:]+|\S")


@lru_cache(maxsize=50_000)
def _runs(previous: str, line: str) -> tuple[str, ...]:
    """The runs of tokens that end in this line."""
    before = _TOKEN.findall(previous)[-2:]
    tokens = [*before, *_TOKEN.findall(line)]
    ends = range(len(before) + 1, len(tokens) + 1)
    return tuple(" ".join(tokens[end - n : end]) for end in ends for n in (1, 2, 3) if n <= end)


def _lines(text: str) -> Counter[tuple[str, str]]:
    return Counter(pairwise(["<start>", *filter(str.strip, text.split("\n")), "<end>"]))


class Texts:
    """Cosines of TF-IDF vectors.

    Versions of one program share nearly all their lines, so each vector is kept as what it changes
    in the first. A thousand of them then take less time than importing a library for it would.
    """

    def __init__(self, texts: Sequence[str]):
        lines = _lines(texts[0])
        counts = Counter(run for pair in lines.elements() for run in _runs(*pair))
        changed = [self._changed_counts(lines, counts, _lines(text)) for text in texts]
        holders = Counter(dict.fromkeys(counts, len(texts)))
        for changes in changed:
            for run, count in changes.items():
                holders[run] += bool(count) - (run in counts)

        @cache
        def weight(run: str, count: int) -> float:
            rarity = 1 + math.log((1 + len(texts)) / (1 + holders[run]))
            return (1 + math.log(count)) * rarity if count else 0

        self._first = {run: weight(run, count) for run, count in counts.items()}
        self._square = sum(value * value for value in self._first.values())
        self._changes = [
            {run: weight(run, count) - self._first.get(run, 0) for run, count in changes.items()}
            for changes in changed
        ]
        self._with_first = [_dot(changes, self._first) for changes in self._changes]
        self._lengths = [math.sqrt(self._product(n, n)) for n in range(len(texts))]

    @staticmethod
    def _changed_counts(
        first: Counter[tuple[str, str]], counts: Counter[str], lines: Counter[tuple[str, str]]
    ) -> dict[str, int]:
        changes: dict[str, int] = {}
        for pair in {pair for pair, _ in first.items() ^ lines.items()}:
            more = lines[pair] - first[pair]
            for run in _runs(*pair):
                changes[run] = changes.get(run, counts[run]) + more
        return {run: count for run, count in changes.items() if count != counts[run]}

    def _product(self, one: int, other: int) -> float:
        shared = self._square + self._with_first[one] + self._with_first[other]
        return shared + _dot(self._changes[other], self._changes[one])

    def similarity(self, one: int, other: int) -> float:
        cosine = self._product(one, other) / (self._lengths[one] * self._lengths[other])
        return round(min(1, max(0, cosine)), 6)


def _dot(one: dict[str, float], other: dict[str, float]) -> float:
    return sum(one[run] * other[run] for run in one.keys() & other.keys())


def agreement(one: Result, other: Result) -> float:
    """The share of tests that end alike, of those that either ran.

    Failing the same test with different errors is half an agreement.
    """

    def detail(result: Result, test: str) -> str:
        text = result.headline(test) or (result.output if test == RUNS else "")
        return re.sub("0x[0-9a-f]+", "", text)

    def has_run(result: Result) -> set[str]:
        return set(result.named("passed", "failed", "error", "flaky"))

    tests = has_run(one) | has_run(other)
    alike = {test for test in tests if one.tests.get(test) == other.tests.get(test)}
    detailed = alike & {RUNS, *one.messages, *other.messages}
    halves = sum(detail(one, test) != detail(other, test) for test in detailed)
    return (len(alike) - halves / 2) / len(tests) if tests else 1


def clustered(similarities: list[list[float]]) -> list[int]:
    """An order of the rows that puts the alike together."""
    if len(similarities) < 3:
        return list(range(len(similarities)))
    from sklearn.cluster import AgglomerativeClustering  # it takes a second to import

    distances = [[1 - value for value in row] for row in similarities]
    tree = AgglomerativeClustering(1, metric="precomputed", linkage="average").fit(distances)
    clusters = [[row] for row in range(len(similarities))]
    for left, right in tree.children_:
        clusters.append(clusters[left] + clusters[right])
    return clusters[-1]
