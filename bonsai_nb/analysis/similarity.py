"""How alike two versions are, from 0 to 1: by their text, or by what their tests did."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

from bonsai_nb.core.check import RUNS, Result

Matrix = Any  # NumPy's and SciPy's; they take seconds to import, so only when needed

# Operators count, and so does indentation. Runs of up to three tokens keep the order.
_TOKEN = re.compile(r"(?m)^[ \t]+(?=\S)|\w+|[-+*/<>=!&|^%:]+|\S")


def _ngrams(text: str) -> Iterator[str]:
    tokens = ["<start>", *_TOKEN.findall(text)]
    for size in (1, 2, 3):
        yield from (" ".join(tokens[i : i + size]) for i in range(len(tokens) - size + 1))


@cache
def _hasher() -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    return HashingVectorizer(analyzer=_ngrams, alternate_sign=False, norm=None)


@lru_cache(maxsize=20_000)
def _counts(text: str) -> Matrix:
    return _hasher().transform([text])


def text_vectors(texts: Sequence[str]) -> Matrix:
    """TF-IDF rows of unit length, so the product of two is their cosine."""
    from scipy.sparse import vstack
    from sklearn.feature_extraction.text import TfidfTransformer

    return TfidfTransformer(sublinear_tf=True).fit_transform(vstack([_counts(t) for t in texts]))


def behaviour_vectors(results: Sequence[Result]) -> Matrix:
    """Rows whose product is the share of tests on which two results agree.

    Failing the same test with different errors is half an agreement.
    """
    from sklearn.feature_extraction import DictVectorizer

    tests = {test for result in results for test in result.tests} or {""}
    weight = (2 * len(tests)) ** -0.5

    def features(result: Result) -> Iterator[str]:
        for test in tests:
            outcome = f"{test}\0{result.tests.get(test)}"
            detail = result.headline(test) or (result.output if test == RUNS else "")
            yield outcome
            yield f"{outcome}\0{re.sub('0x[0-9a-f]+', '', detail)}"

    return DictVectorizer().fit_transform([dict.fromkeys(features(r), weight) for r in results])


def products(vectors: Matrix, rows: list[int]) -> list[list[float]]:
    """For each of these rows, its product with every row."""
    columns = (vectors @ vectors[[row]].toarray().ravel() for row in rows)
    return [column.clip(0, 1).round(6).tolist() for column in columns]


def clustered(similarities: list[list[float]]) -> list[int]:
    """An order of the rows that puts the alike together."""
    if len(similarities) < 3:
        return list(range(len(similarities)))
    from scipy.cluster.hierarchy import leaves_list, linkage

    distances = [1 - value for i, row in enumerate(similarities) for value in row[i + 1 :]]
    return list(leaves_list(linkage(distances, "average", optimal_ordering=True)).tolist())
