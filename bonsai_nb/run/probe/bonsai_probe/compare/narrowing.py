"""Turns a call on which versions differ into expressions whose values can be read and typed.

`df` becomes `len(df)`, a generator is listed, and a changed argument becomes the value.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from bonsai_probe.compare import evaluating
from bonsai_probe.compare.versions import Version

_LEVELS = 10
_SECONDS = 20  # a part of a large table takes a while to hash


def key(found: dict[str, Any]) -> tuple[str, str]:
    """Equal where two versions agree. How an error came about makes no difference."""
    return found["kind"].replace("refuses", "raises"), found["digest"]


def has_value(found: dict[str, Any]) -> bool:
    return found["kind"] in ("gives", "prints")


def changed_argument(source: str, found: list[dict[str, Any]]) -> str:
    """An expression for the argument that the versions left different, by "quick" evaluations."""
    afters = zip(*(each.get("after", ()) for each in found))
    place = next((n for n, after in enumerate(afters) if len(set(after)) > 1), None)
    if place is None:
        return source
    data, tree = source.encode(), ast.parse(source, mode="eval").body
    part, call = evaluating.changeable(tree)[place], evaluating.last_step(tree)

    def text(start: int | None, end: int | None) -> str:
        return data[start:end].decode()

    name = part.id if isinstance(part, ast.Name) else "given"
    made = [] if isinstance(part, ast.Name) else [text(part.col_offset, part.end_col_offset)]
    step = text(call.col_offset, part.col_offset) + name
    step += text(part.end_col_offset, call.end_col_offset)
    step = next((each["needs"] for each in found if "needs" in each), "{}").format(step)
    steps = ", ".join([*(f"{name} := {value}" for value in made), step, name])
    if call is tree:
        return f"({steps})[-1]"
    return text(0, call.col_offset) + steps + text(call.end_col_offset, None)


def narrowed(path: str, source: str, versions: list[Version], seconds: float) -> Iterator[str]:
    """Enough expressions to tell apart all of these versions that differ on `source`."""
    pending = [versions]
    for members in pending:
        found = _narrow(path, source, members, seconds)
        if found:
            expression, before, after = found
            yield expression
            for group in dict.fromkeys(after):
                places = [n for n, each in enumerate(after) if each == group]
                if len({before[n] for n in places}) > 1:
                    pending.append([members[n] for n in places])


def _narrow(
    path: str, source: str, versions: list[Version], seconds: float
) -> tuple[str, list[object], list[object]] | None:
    """The expression, how the versions differed at first, and how they differ on it."""
    keys: list[list[object]] = []
    hung: dict[Version, dict[str, Any]] = {}

    def ask(mode: str) -> list[dict[str, Any]]:
        limit = _SECONDS if keys and not hung else seconds
        found = [hung.get(v) or v.ask([(path, source)], mode, limit)[0] for v in versions]
        hung.update((v, each) for v, each in zip(versions, found) if each["kind"] == "hangs")
        return found

    for _ in range(_LEVELS):
        found = ask("parts")
        keys.append([key(each) for each in found])
        if len(set(keys[-1])) == 1:
            return None
        source = max((each.get("needs", "{}") for each in found), key=len).format(source)
        giving = [each for each in found if has_value(each)]
        if all(each["is_literal"] for each in giving):
            return source, keys[0], keys[-1]
        form = _telling(giving) or _telling([each for each in ask("all parts") if has_value(each)])
        if not form:
            return None
        source = form.replace("{}", source, 1)
    return None


def _telling(giving: list[dict[str, Any]]) -> str | None:
    """The first part in which the values differ, or any part if they do not."""
    if not giving:
        return None
    forms: list[str] = [f for f in giving[0]["parts"] if all(f in e["parts"] for e in giving)]
    if len({each["digest"] for each in giving}) == 1:
        return next(iter(forms), None)
    differing = [f for f in forms if len({each["parts"][f] for each in giving}) > 1]
    if not differing and all("items" in each for each in giving):
        for place, items in enumerate(zip(*(each["items"][1] for each in giving))):
            if len(set(items)) > 1:
                return str(giving[0]["items"][0].replace("#", str(place)))
    return next(iter(differing), None)
