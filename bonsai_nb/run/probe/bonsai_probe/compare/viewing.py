"""What one version of a script or cell assigned and showed, for a table that is never recorded."""

from __future__ import annotations

import base64
import contextlib
import io
import sys
from typing import Any

from bonsai_probe import values
from bonsai_probe.compare import evaluating

# Among a script's names, what it showed.
PRINTED = "__bonsai_printed__"
PICTURES = "__bonsai_pictures__"

_ROWS = 5
_COLUMNS = 12
_CELL = 40
_PRINTED = 2000
_PICTURES = 4

_pictures: list[str] = []


def keep_pictures() -> list[str]:
    """Gives the list to which each figure is added before it is closed."""
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        plain = pyplot.close

        def close(*arguments: object) -> None:
            take_open_pictures()
            plain(*arguments)

        pyplot.close = close  # type: ignore[attr-defined]
    return _pictures


def take_open_pictures() -> None:
    pyplot = sys.modules.get("matplotlib.pyplot")
    for number in pyplot.get_fignums() if pyplot else ():
        with contextlib.suppress(Exception):
            stream = io.BytesIO()
            pyplot.figure(number).savefig(stream, format="png", dpi=60, bbox_inches="tight")  # type: ignore[union-attr]
            picture = base64.b64encode(stream.getvalue()).decode()
            if picture not in _pictures and len(_pictures) < _PICTURES:
                _pictures.append(picture)


def shown(name: str, namespace: dict[str, Any]) -> dict[str, Any]:
    """In a version's fork: the fields of the host's `Variable`, or what the script showed."""
    if name == PRINTED:
        return {"printed": namespace[PRINTED][-_PRINTED:], "pictures": namespace[PICTURES]}
    if name not in namespace or values.is_definition(namespace[name]):
        return {}
    value = namespace[name]
    summary = {**values.summarize(value, with_digest=False), "digest": evaluating.digest(value)}
    head: list[list[str]] = []
    if values.kind_of(value) == "table":
        top = value.head(_ROWS)
        rows = top.to_numpy(object) if hasattr(type(top), "iloc") else top.rows()
        head = [[str(cell)[:_CELL] for cell in row[:_COLUMNS]] for row in rows]
    return {"value": summary, "head": head}
