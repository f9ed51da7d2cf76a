"""An operator that these types do not have, where another does what it is taken to."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from bonsai_probe.mends.scene import FAIR, LIKELY, Edit, Mend, Scene, is_instance, walk

_KIND = "wrong operator"


def other_sign(scene: Scene) -> Iterator[Mend]:
    node = scene.node
    if not isinstance(node, ast.BinOp) or not scene.is_a(TypeError, ValueError):
        return
    left, right = scene.value(node.left), scene.value(node.right)
    if isinstance(node.op, ast.BitXor):
        # `^` binds more loosely than `**`, so all of an expression's are changed together.
        *_, whole = (n for n in scene.file.ancestors(node) if isinstance(n, ast.BinOp))
        powers = [n for n in walk(whole) if isinstance(getattr(n, "op", None), ast.BitXor)]
        yield scene.mend(_KIND, LIKELY, *(_signed(scene, n, "^", "**") for n in powers))
    elif isinstance(node.op, ast.Add) and isinstance(left, set) and isinstance(right, set):
        yield scene.mend(_KIND, LIKELY, _signed(scene, node, "+", "|"))
    elif isinstance(node.op, ast.Mult) and is_instance(left, "numpy.ndarray") and left.ndim == 2:
        # If one has the other's shape turned over, it may as well lack a `.T`.
        if right.ndim == 2 and left.shape[1] == len(right) and left.shape != right.shape[::-1]:
            yield scene.mend(_KIND, FAIR, _signed(scene, node, "*", "@"))


def containers(scene: Scene) -> Iterator[Mend]:
    node, file = scene.node, scene.file
    if not isinstance(node, (ast.BinOp, ast.AugAssign)) or not scene.is_a(TypeError):
        return
    sides = scene.operands()
    (left, right), (one, other) = map(scene.value, sides), map(file.atom, sides)
    is_sum = isinstance(node.op, ast.Add)
    if isinstance(node, ast.AugAssign):
        if is_sum and isinstance(left, list) and left and type(left[0]) is type(right):
            yield scene.swap(node, f"{one}.append({file.of(node.value)})", _KIND, FAIR)
    elif is_sum and isinstance(left, dict) and isinstance(right, dict):
        if not left.keys() & right.keys():  # or else the values may be meant to add up
            yield scene.swap(node, f"{{**{one}, **{other}}}", _KIND, LIKELY)
    elif is_sum and isinstance(left, (list, tuple)):
        if isinstance(right, (list, tuple, set)):
            text = f"{type(left).__name__}({file.of(node.right)})"
            yield scene.swap(node.right, text, "conversion", LIKELY)
        elif isinstance(left, list) and isinstance(right, str) and _are(str, left):
            yield scene.swap(node.right, f"[{file.of(node.right)}]", "conversion", FAIR - 0.02)
    elif isinstance(left, list) and isinstance(right, list):
        if _are((int, float), left + right) and len(left) == len(right):
            array = scene.spell("numpy.array")
            edits = (file.replace(side, f"{array}({file.of(side)})") for side in sides)
            yield scene.mend("conversion", FAIR + 0.07, *edits)
        elif isinstance(node.op, ast.Sub) and _are(str, left + right):
            yield scene.swap(node, f"[item for item in {one} if item not in {other}]", _KIND, FAIR)


def _are(kinds: Any, items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, kinds) for item in items)


def _signed(scene: Scene, node: Any, old: str, new: str) -> Edit:
    start = scene.file.text.index(old, scene.file.span(node.left)[1])
    return Edit(scene.file.path, start, start + len(old), new)


def negation(scene: Scene) -> Iterator[Mend]:
    """`~a == b` is read as `(~a) == b`."""
    node, file = scene.node, scene.file
    whole = file.parents[node]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert):
        if isinstance(whole, ast.Compare) and whole.left is node and file.of(whole)[0] == "~":
            yield scene.swap(whole, f"~({file.of(whole)[1:]})", "precedence", LIKELY)
