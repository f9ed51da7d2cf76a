"""How likely one name is to be a slip for another."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from itertools import islice

_NAMES = 20_000
_WORD = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")


def near(name: str, names: Iterable[object]) -> list[tuple[str, float]]:
    """The few names that may have been meant, each with its weight, best first."""
    texts = {other for other in islice(names, _NAMES) if isinstance(other, str)} - {name}
    scored = [(other, likeness(name, other)) for other in texts]
    return sorted((pair for pair in scored if pair[1]), key=lambda pair: (-pair[1], pair[0]))[:4]


def nearest(name: str, names: Iterable[object], count: int = 3) -> list[str]:
    """For a person to choose from, so looser than `near`."""
    texts = {str(other).lower(): str(other) for other in islice(names, _NAMES)}
    close = [texts[found] for found in difflib.get_close_matches(name.lower(), texts, count, 0.6)]
    return list(dict.fromkeys([*(other for other, _ in near(name, texts.values())), *close]))[
        :count
    ]


def likeness(wrong: str, right: str) -> float:
    one, other = _letters(wrong), _letters(right)
    if not one or not other:
        return 0
    if one == other:
        if len(one) == 1:  # `x` and `X` are as often two things
            return 0.55
        return 0.95 if wrong.lower().strip() == right.lower().strip() else 0.92
    words, others = ([word.lower() for word in _WORD.findall(name)] for name in (wrong, right))
    # `df1` and `df2`, or `X_test` and `y_test`, are alike on purpose.
    differing = set(words) ^ set(others)
    if any(word.isdigit() for word in differing) or all(len(word) == 1 for word in differing):
        return 0.7 if sorted(words) == sorted(others) else 0
    shorter, longer = sorted((one, other), key=len)
    if len(longer) - len(shorter) <= 2 and len(longer) < 80:
        slips = _slips(one, other)
        is_negated = longer in (prefix + shorter for prefix in ("un", "in", "no", "de", "re", "is"))
        if slips == 1 and sorted(one) == sorted(other) and len(one) > 2:
            return 0.88
        if slips == 1 and len(one) != len(other) and len(longer) > 3:
            # A letter in front often makes another name: `loffset`, `xlabel`, `nunique`.
            return 0.85 if one[0] == other[0] else 0.45 if len(other) > len(one) else 0.3
        if slips == 1 and len(one) > 3:  # another letter often makes another word
            return 0.8 if len(one) > 4 and one[0] == other[0] else 0.45
        if slips == 2 and len(longer) > 6 and one[0] == other[0] and not is_negated:
            # `sepal_width` is no slip for `petal_width`, nor `col_max` for `col_min`.
            return 0.65 if min(map(len, differing)) > 4 or len(words) != len(others) else 0.35
    if set(words) < set(others) or set(others) < set(words):
        return 0.4
    return 0.35 if len(shorter) > 2 and longer.startswith(shorter) else 0


def _letters(name: str) -> str:
    return re.sub(r"[\s_.\-\ufeff]+", "", name).lower()


def _slips(one: str, other: str) -> int:
    """Letters added, dropped, changed or swapped with a neighbour."""
    rows = [list(range(len(other) + 1))]
    for i, a in enumerate(one, 1):
        row = [i]
        for j, b in enumerate(other, 1):
            cost = min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (a != b))
            if i > 1 and j > 1 and (a, one[i - 2]) == (other[j - 2], b):
                cost = min(cost, rows[-2][j - 2] + 1)
            row.append(cost)
        rows.append(row)
    return rows[-1][-1]
