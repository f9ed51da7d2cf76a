"""A file that is not where the code looks for it."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator

from bonsai_probe.mends.keys import blamed
from bonsai_probe.mends.likeness import likeness
from bonsai_probe.mends.scene import (
    FAIR,
    LIKELY,
    SURE,
    Mend,
    Scene,
    called_name,
)

_FILES = 5000


def here() -> list[str]:
    found: list[str] = []
    for folder, folders, names in os.walk(".", followlinks=True):
        folders[:] = sorted(f for f in folders if f[0] not in "._" and f != "node_modules")
        found += [os.path.join(folder, name)[2:] for name in sorted(names) if name[0] != "."]
        if len(found) > _FILES or folder.count(os.sep) > 3:
            folders.clear()
    return found


def missing(scene: Scene) -> str:
    if not scene.is_a(OSError):
        return ""
    named = getattr(scene.error, "filename", None)
    if scene.is_a(FileNotFoundError) and isinstance(named, (str, os.PathLike)):
        return str(named)
    found = (node.value for _, node in blamed(scene) if not os.path.exists(node.value))
    return next(found, "") if scene.says("not found|not exist|no such") else ""


def _is_written(scene: Scene) -> bool:
    arguments = [scene.value(node) for node in scene.operands()]
    return called_name(scene.node).startswith(("to_", "save", "write", "dump")) or any(
        isinstance(value, str) and re.fullmatch(r"[wax][bt+]*", value) for value in arguments
    )


def no_folder(scene: Scene) -> Iterator[Mend]:
    """A file is written into a folder below this one that nothing has made."""
    is_absent = scene.is_a(FileNotFoundError) or scene.says("non-existent directory")
    if not is_absent or not isinstance(scene.node, ast.Call) or not _is_written(scene):
        return
    for node in scene.node.args[:2]:
        path = scene.value(node)
        folder = os.path.dirname(path) if isinstance(path, (str, os.PathLike)) else ""
        if not re.fullmatch(r"(\./)?\w[\w /-]*", folder) or os.path.exists(folder):
            continue
        if any(likeness(folder, other) > LIKELY for other in os.listdir()):
            return  # it is rather a slip for that one
        text = f"{scene.spell('os')}.path.dirname({scene.file.of(node)})"
        text = f'"{folder}"' if isinstance(node, ast.Constant) else text
        made = f"{scene.spell('os.makedirs')}({text}, exist_ok=True)"
        yield scene.mend("missing folder", FAIR, scene.file.before(scene.statement, made))


def elsewhere(scene: Scene) -> Iterator[Mend]:
    wanted = missing(scene)
    if not wanted or _is_written(scene):
        return
    name = re.split(r"[/\\]", wanted)[-1]
    stem, suffix = os.path.splitext(name)
    beside = os.path.dirname(wanted)
    siblings = (
        [os.path.join(beside, n) for n in os.listdir(beside)] if os.path.isdir(beside) else []
    )
    for path in dict.fromkeys([*siblings[:_FILES], *here()]):
        other, ending = os.path.splitext(os.path.basename(path))
        if other == stem:
            weight = SURE if ending.lower() == suffix.lower() else LIKELY if not suffix else 0
        else:
            weight = likeness(stem, other) - 0.1 if ending == suffix else 0
        for file, node in scene.literals() if weight > 0 else ():
            if not isinstance(node.value, str) or not node.value:
                continue
            if node.value == wanted or os.path.abspath(node.value) == wanted:
                yield scene.mend("wrong file", weight, file.respell(node, path))
            elif node.value == name and os.path.dirname(path) == beside:
                yield scene.mend("wrong file", weight, file.respell(node, other + ending))
            elif node.value + name == wanted and other + ending == name:
                yield scene.mend("wrong file", weight, file.respell(node, path[: -len(name)]))
