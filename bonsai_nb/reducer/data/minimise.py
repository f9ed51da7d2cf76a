"""Finds the few units that a failure needs among many, by a binary search for each."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
_FEW, _MANY = 8, 100  # once so many are needed with so many left, it is the amount that matters
_BULK = 10_000


def minimise(
    units: Sequence[T],
    holds: Callable[[list[T]], bool],
    least: int = 0,
    hints: Iterable[list[T]] = (),
) -> list[T]:
    """`holds(units)` is known. Each list that holds is part of the one that held before.

    The shortest start of the list that holds ends in a unit that is needed. That takes log N tries,
    and the search goes on among the units before it, so two that clash are found as well as one.
    """
    rest = list(units)
    if len(rest) <= least or holds(rest[:least]):
        return rest[:least]
    rest = next((hint for hint in hints if 0 < len(hint) < len(rest) and holds(hint)), rest)
    while len(rest) > _BULK:  # a run's time then goes on reading, so either half is worth a try
        halves = rest[: len(rest) // 2], rest[len(rest) // 2 :]
        if (half := next(filter(holds, halves), None)) is None:
            break
        rest = half
    needed: list[T] = []
    while rest and not (len(needed) >= _FEW and len(rest) > _MANY):
        low, high = 0, len(rest)  # `needed` holds with `high` of the rest, and not with `low`
        if len(needed) == 1 and high > 2:  # a reader often takes its types from the first row
            low, high = (0, 1) if holds(rest[:1] + needed) else (1, high)
        elif len(needed) > 1 and high > 2:
            low, high = (0, high - 1) if holds(rest[:-1] + needed) else (high - 1, high)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if holds(rest[:middle] + needed) else (middle, high)
        rest, needed = rest[: high - 1], [rest[high - 1], *needed]
        if rest and holds(needed):
            return needed
    return rest + needed
