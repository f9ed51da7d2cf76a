"""What the error, or a warning on the way to it, says to write instead."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from types import ModuleType

from bonsai_probe.mends import calls, keys, removed
from bonsai_probe.mends.scene import LIKELY, SURE, UNKNOWN, Mend, Scene, called_name, has, resolve

_CUE = re.compile(
    r"\b(?:use|using|renamed(?: to)?|replaced (?:by|with)|in favou?r of|moved to|"
    r"pass(?:ing)?|set(?:ting)?|specify|try|call)\b:?((?:[^.\n]|\.(?=\w))*)",
    re.IGNORECASE,
)
_KEYWORD = re.compile(r"""\b(\w+) ?= ?(True|False|None|-?\d+|'[^']*'|"[^"]*")""")
_QUOTED = re.compile(r"""[`'"]+([\w.\-]+)(?:\(\))?[`'"]+|\b(\w+(?:\.\w+)+)|^ (\w+) instead""")
_METHODS = re.compile(r"(?:\.[a-z]\w*\(\))+")
_GONE = re.compile(r"deprecat|removed|renamed|no longer|instead", re.IGNORECASE)
# Libraries offer these to make an error go away, with the bad data or the risk still there.
_HIDES = re.compile(
    r"errors|ignore|coerce|skip|mixed|unsafe|pickle|strict|check|valid|force|allow|trust|unknown|"
    r"weights_only|drop|zero_division|error_score|verify"
)


def advised(scene: Scene) -> Iterator[Mend]:
    yield from _following(scene, scene.message)
    if scene.error.__cause__:
        yield from _following(scene, str(scene.error.__cause__))


def warned_of(scene: Scene) -> Iterator[Mend]:
    yield from _following(scene, scene.warned)


def _following(scene: Scene, text: str) -> Iterator[Mend]:
    node = scene.node
    for place, clause in enumerate(_CUE.findall(text)):
        keywords = _KEYWORD.findall(clause)
        for name, value in keywords if isinstance(node, ast.Call) else ():
            if not _HIDES.search(name + value):
                edit = scene.file.with_keyword(node, f"{name}={value}")
                yield scene.mend("advice", LIKELY - place / 100, edit)
        for methods in _METHODS.findall(clause) if isinstance(node, ast.Call) else ():
            yield from _methods(scene, methods)
        words = [] if keywords else ["".join(groups) for groups in _QUOTED.findall(clause)]
        for rank, word in enumerate(words[:3]):
            weight = SURE + 0.01 - place / 100 - rank / 1000
            if isinstance(node, ast.Attribute) and node.attr in text:
                yield from _attribute(scene, word, weight)
            elif isinstance(node, ast.Call) and _GONE.search(text) and not _HIDES.search(word):
                yield from _argument(scene, word, text, weight - 0.1)


def _methods(scene: Scene, methods: str) -> Iterator[Mend]:
    """As in "Use tensor.detach().numpy() instead"."""
    call, first = scene.node, re.findall(r"\w+", methods)[0]
    methods = re.sub(rf"\.{called_name(call)}\(\)$", "", methods)
    for node in scene.operands() if methods and first not in ("any", "all", "item", "bool") else ():
        if has(scene.value(node), first):
            yield scene.swap(node, scene.file.atom(node) + methods, "advice", LIKELY + 0.01)


def _argument(scene: Scene, word: str, text: str, weight: float) -> Iterator[Mend]:
    for keyword in scene.node.keywords:
        is_named = re.search(rf"\b{keyword.arg}\b", text)
        if is_named and word in calls.keywords_of(scene.value(scene.node.func)):
            yield scene.mend("advice", weight, scene.file.rename(keyword, word))
    for file, literal in keys.blamed(scene):
        count = literal.value[: -len(literal.value.lstrip("0123456789"))]  # as in "5min"
        yield scene.mend("advice", weight, file.respell(literal, count + word))


def _attribute(scene: Scene, word: str, weight: float) -> Iterator[Mend]:
    node = scene.node
    owner, last = scene.value(node.value), word.rpartition(".")[2]
    if has(owner, last) and not last.startswith("_"):
        if isinstance(owner, ModuleType):
            edits = removed.everywhere(scene, node, f"{scene.file.of(node.value)}.{last}")
        else:
            edits = [scene.file.rename(node, last)]
        yield scene.mend("advice", weight, *edits)
    elif isinstance(owner, ModuleType) and resolve(word.split(".")) is not UNKNOWN:
        yield scene.swap(node, scene.spell(word), "advice", weight)
