"""Whether a word is a slip of the hand away from another."""

import difflib
from collections.abc import Collection


def resembles(word: str, names: Collection[str]) -> bool:
    """The same, or nearly. `names` are in lower case."""
    word = word.strip().lower()
    if word in names or not 4 <= len(word) <= 60:
        return word in names
    is_shuffled = any(sorted(name) == sorted(word) for name in names if len(name) == len(word))
    return is_shuffled or bool(difflib.get_close_matches(word, names, 1, 0.8))
