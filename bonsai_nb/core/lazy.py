"""Libraries that are slow to import, and that most sessions never use. Each loads at first use.

A file that names one in an annotation needs `from __future__ import annotations`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["doctest", "httpx", "markdown_it"]


class _Lazy:
    # Not importlib's LazyLoader, which two threads may race, and which the user's code would see.
    def __init__(self, name: str):
        self._name = name

    def __getattr__(self, attribute: str) -> object:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import doctest

    import httpx
    import markdown_it
else:
    doctest = _Lazy("doctest")
    httpx = _Lazy("httpx")
    markdown_it = _Lazy("markdown_it")
