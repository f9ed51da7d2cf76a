"""Whether a word is a slip of the hand away from another."""

from collections.abc import Collection
from difflib import SequenceMatcher
from functools import lru_cache

_ALIKE = 0.8


def resembles(word: str, names: Collection[str]) -> bool:
    """The same, or nearly. `names` are in lower case."""
    word = word.strip().lower()
    if word in names or not 4 <= len(word) <= 60:
        return word in names
    # A letter that only one of them has cannot match, which rules out nearly all names at once.
    letters, most = _letters(word), len(word) // 2
    return any(
        sorted(name) == sorted(word) or SequenceMatcher(None, name, word).ratio() >= _ALIKE
        for name in names
        if (unshared := (_letters(name) ^ letters).bit_count()) <= most
        and 5 * unshared <= len(name) + len(word)
    )


@lru_cache(8192)
def _letters(word: str) -> int:
    return sum({1 << ord(letter) % 128 for letter in word})
