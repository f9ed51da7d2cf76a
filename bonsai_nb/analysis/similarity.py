"""How alike two versions are, from 0 to 1: by their text, or by what their tests did."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count, pairwise
from typing import Any, TypeVar

from bonsai_nb.core.check import RUNS, Result

T = TypeVar("T")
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
    in the first. Time and memory then grow with the changes, and not with the files.
    """

    def __init__(self, texts: Sequence[str]):
        import numpy as np  # it would slow `import bonsai_nb`

        counts, changes = _counts_of_runs(texts)
        runs = changes.indices
        before, after = counts[runs], counts[runs] + changes.data
        holders = len(texts) * np.sign(counts)
        holders += np.bincount(runs, np.sign(after) - np.sign(before), len(counts))
        rarity = 1 + np.log((1 + len(texts)) / (1 + holders))

        def weight(times: Any) -> Any:
            return np.sign(times) + np.log(np.maximum(times, 1))

        first = weight(counts) * rarity
        changes.data = (weight(after) - weight(before)) * rarity[runs]
        self._changes = changes
        self._square = first @ first
        self._with_first = changes @ first
        own = changes.power(2).sum(axis=1)
        self._lengths = np.sqrt(self._square + 2 * self._with_first + own)

    def similarities(self, one: int) -> list[float]:
        """Of one text to each."""
        own = self._changes @ self._changes[[one]].toarray()[0]
        products = self._square + self._with_first[one] + self._with_first + own
        cosines = products / (self._lengths[one] * self._lengths)
        return list(cosines.clip(0, 1).round(6).tolist())


def _counts_of_runs(texts: Sequence[str]) -> tuple[Any, Any]:
    """A vector for the first text, and a sparse matrix of how each text differs from that."""
    first = _lines(texts[0])
    differences = []
    for lines in map(_lines, texts):
        changed = {pair for pair, _ in first.items() ^ lines.items()}
        differences.append({pair: lines.get(pair, 0) - first.get(pair, 0) for pair in changed})
    by_line, pairs = _matrix([first, *differences])
    counts = by_line @ _matrix(Counter(_runs(*pair)) for pair in pairs)[0]
    return counts[[0]].toarray()[0], counts[1:]


def _matrix(rows: Iterable[Mapping[T, int]]) -> tuple[Any, list[T]]:
    """With the key of each column."""
    from scipy.sparse import csr_array

    columns: dict[T, int] = defaultdict(count().__next__)
    values: list[int] = []
    places: list[int] = []
    starts = [0]
    for row in rows:
        values += row.values()
        places += map(columns.__getitem__, row)
        starts.append(len(values))
    return csr_array((values, places, starts), dtype=float), list(columns)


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
