"""Libraries that are slow to import, and that most sessions never use. Each loads at first use.

A file that names one in an annotation needs `from __future__ import annotations`.
"""

import random
import threading
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["doctest", "httpx", "markdown_it"]

_importing = threading.RLock()


class _Lazy:
    # Not importlib's LazyLoader, which two threads may race, and which the user's code would see.
    def __init__(self, name: str):
        self._name = name
        self._module: ModuleType | None = None

    def __getattr__(self, attribute: str) -> object:
        with _importing:
            if self._module is None:
                # httpx imports rich, which draws a number. In a kernel the generator is the user's.
                state = random.getstate()
                self._module = import_module(self._name)
                random.setstate(state)
        return getattr(self._module, attribute)


if TYPE_CHECKING:
    import doctest

    import httpx
    import markdown_it
else:
    doctest = _Lazy("doctest")
    httpx = _Lazy("httpx")
    markdown_it = _Lazy("markdown_it")
