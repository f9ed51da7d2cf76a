"""Python's logic used on arrays, and shapes that do not fit."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from bonsai_probe import raised
from bonsai_probe.mends.scene import (
    FAIR,
    GUESS,
    LIKELY,
    SURE,
    Edit,
    Mend,
    Scene,
    called_name,
    has,
    is_array,
    is_instance,
    walk,
)

_BITS = (ast.BitAnd, ast.BitOr)
_KIND = "elementwise"


def is_ambiguous(scene: Scene) -> bool:
    return scene.says("truth value")


def logic(scene: Scene) -> Iterator[Mend]:
    file = scene.file
    around = [node for node in file.ancestors(scene.node) if isinstance(node, ast.expr)]
    for node in around:
        if isinstance(node, ast.Compare) and (edits := list(_bracketed(scene, node))):
            yield scene.mend("precedence", SURE, *edits)
            return
    if not is_ambiguous(scene):
        return
    node = scene.node
    while isinstance(file.parents[node], ast.BoolOp) or _is_not(file.parents[node]):
        node = file.parents[node]
    if isinstance(file.parents[node], ast.IfExp) and file.parents[node].test is node:
        node = file.parents[node]
        parts = ", ".join(
            [_elementwise(scene, node.test), file.of(node.body), file.of(node.orelse)]
        )
        yield scene.swap(node, f"{scene.spell('numpy.where')}({parts})", _KIND, FAIR)
    elif node is not getattr(file.parents[node], "test", None):
        yield scene.swap(node, _elementwise(scene, node), _KIND, SURE)
    for part in walk(node):
        if isinstance(part, ast.Compare) and file.of(part.comparators[0]) == "None":
            word = "is" if isinstance(part.ops[0], ast.Eq) else "is not"
            yield scene.swap(part, f"{file.atom(part.left)} {word} None", "comparison", LIKELY)


def negated_mask(scene: Scene) -> Iterator[Mend]:
    """NumPy once took `-mask` for `~mask`."""
    node = scene.node
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        if str(getattr(scene.value(node.operand), "dtype", "")) == "bool":
            yield scene.swap(node, "~" + scene.file.of(node)[1:], "removed API", SURE)


def whole_column(scene: Scene) -> Iterator[Mend]:
    """A function that is written for one value was given a column."""
    call = scene.node
    if (
        is_ambiguous(scene)
        and isinstance(call, ast.Call)
        and len(call.args) == 1
        and not call.keywords
    ):
        if is_instance(scene.value(call.args[0]), "pandas.Series"):
            text = f"{scene.file.atom(call.args[0])}.apply({scene.file.of(call.func)})"
            yield scene.swap(call, text, _KIND, LIKELY)


def _is_not(node: Any) -> bool:
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)


def _bracketed(scene: Scene, compare: ast.Compare) -> Iterator[Edit]:
    """`a > 1 & b < 2` is read as `a > (1 & b) < 2`."""
    file = scene.file
    cuts: list[int] = []

    def split(node: Any) -> None:
        if isinstance(node, ast.BinOp) and isinstance(node.op, _BITS):
            start, end = file.span(node)
            if not (
                file.text[:start].rstrip().endswith("(")
                and file.text[end:].lstrip().startswith(")")
            ):
                split(node.left)
                gap = file.span(node.left)[1], file.span(node.right)[0]
                found = re.compile(r"\s*[&|]\s*").search(file.text, *gap)
                cuts.extend(found.span() if found else ())
                split(node.right)

    sides = [compare.left, *compare.comparators]
    for side in sides:
        split(side)
    edges = [file.span(compare)[0], *cuts, file.span(compare)[1]]
    for start, end in zip(edges[::2], edges[1::2]) if cuts else ():
        if any(start < file.span(side)[1] < end for side in sides[:-1]):
            yield Edit(file.path, start, end, f"({file.text[start:end]})")


def _elementwise(scene: Scene, node: Any) -> str:
    file = scene.file

    def operand(part: Any) -> str:
        text = _elementwise(scene, part)
        is_tight = isinstance(
            ast.parse(f"({text})", mode="eval").body,
            (ast.Name, ast.Call, ast.Attribute, ast.Subscript, ast.UnaryOp),
        )
        return text if is_tight else f"({text})"

    def truth(part: Any) -> str:
        value = scene.value(part)
        # `a or b` on columns of numbers means a default, which `|` would not give.
        if (
            is_array(value)
            and "bool"
            not in str(
                getattr(value, "dtypes", None) if has(value, "columns") else value.dtype
            ).lower()
        ):
            raise ValueError("not a mask")
        return operand(part)

    if isinstance(node, ast.BoolOp):
        return (" & " if isinstance(node.op, ast.And) else " | ").join(map(truth, node.values))
    if _is_not(node):
        return f"~{truth(node.operand)}"
    if isinstance(node, ast.Compare) and len(node.ops) == 2:
        middle = node.comparators[0]
        (start, end), (first, last) = file.span(node), file.span(middle)
        return f"({file.text[start:last]}) & ({file.text[first:end]})"
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn)):
        sign, choices = (
            "~" if isinstance(node.ops[0], ast.NotIn) else "",
            file.of(node.comparators[0]),
        )
        for method in ("isin", "is_in"):
            if has(scene.value(node.left), method):
                return f"{sign}{file.atom(node.left)}.{method}({choices})"
        if is_array(scene.value(node.left)):
            return f"{sign}{scene.spell('numpy.isin')}({file.of(node.left)}, {choices})"
    return file.of(node)


def masks(scene: Scene) -> Iterator[Mend]:
    """A test on text gives no answer for a missing value, so the mask has gaps."""
    if scene.says("mask with non-boolean|bad operand type for unary ~"):
        for name in [scene.node, *(n for n in walk(scene.node) if isinstance(n, ast.Name))]:
            file, made = scene.origin(name)
            for call in walk(made):
                if called_name(call) in ("contains", "startswith", "endswith", "match"):
                    yield scene.mend(
                        "missing argument", LIKELY, file.with_keyword(call, "na=False")
                    )


def shapes(scene: Scene) -> Iterator[Mend]:
    node, file = scene.node, scene.file
    if not scene.is_a(ValueError):
        return
    if isinstance(node, ast.Call) and node.args and scene.says(r"expected (a )?2-?d"):
        yield from _two_dimensions(scene, node)
    sides = scene.operands()
    is_product = isinstance(getattr(node, "op", None), ast.MatMult) or called_name(node) in (
        "dot",
        "matmul",
    )
    sides = [side for side in sides if is_array(scene.value(side))]
    if len(sides) != 2:
        return
    if is_product:  # if either can be turned, the two weigh the same, and neither is offered
        for side in sides:
            yield scene.swap(side, f"{file.atom(side)}.T", "shape", FAIR)
    elif isinstance(node, (ast.BinOp, ast.AugAssign, ast.Compare)):
        for side, other in (sides, sides[::-1]):
            small, large = scene.value(side), scene.value(other)
            is_read = side is not getattr(node, "target", None)
            if is_read and small.ndim == 1 and large.ndim == 2 and len(small) == len(large):
                home, made = scene.origin(side)
                is_reduced = isinstance(made, ast.Call) and any(
                    k.arg == "axis" for k in made.keywords
                )
                if is_reduced and made is side:
                    yield scene.mend("shape", LIKELY, home.with_keyword(made, "keepdims=True"))
                yield scene.swap(side, f"{file.atom(side)}[:, None]", "shape", FAIR + 0.05)


def _two_dimensions(scene: Scene, call: Any) -> Iterator[Mend]:
    """One feature of many samples, or one sample of many features: the model knows which."""
    node, file = call.args[0], scene.file
    value, text = scene.value(node), file.of(node)
    model = scene.value(call.func.value) if isinstance(call.func, ast.Attribute) else None
    features = 1 if called_name(call).startswith("fit") else getattr(model, "n_features_in_", 1)
    if not has(value, "__len__"):
        yield scene.swap(node, f"[[{text}]]", "shape", LIKELY)
    elif features > 1 or (len(value) == 1 and not is_array(value)):
        yield scene.swap(node, f"[{text}]", "shape", LIKELY)
    elif is_instance(value, "pandas.Series"):
        if isinstance(node, ast.Subscript) and isinstance(raised.index_of(node), ast.Constant):
            key = raised.index_of(node)
            yield scene.swap(key, f"[{file.of(key)}]", "shape", SURE)
        else:
            yield scene.swap(node, f"{file.atom(node)}.to_frame()", "shape", LIKELY)
    else:
        array = file.atom(node) if is_array(value) else f"{scene.spell('numpy.array')}({text})"
        is_clear = (
            len(call.args) > 1 or has(model, "n_features_in_") or "transform" in called_name(call)
        )
        yield scene.swap(
            node,
            f"{array}.reshape(-1, 1)",
            "shape",
            LIKELY if is_clear or has(model, "fit") else GUESS,
        )


def other_half(scene: Scene) -> Iterator[Mend]:
    """Training data paired with test data, or other columns than at fitting, which include those."""
    call = scene.node
    if not isinstance(call, ast.Call) or not scene.is_a(ValueError):
        return
    wanted = "train" if called_name(call).startswith("fit") else "test"
    for node in call.args if scene.says("inconsistent|length|same size|first dimension") else ():
        for half, other in (("train", "test"), ("test", "train")):
            name = getattr(node, "id", "").replace(half, other)
            if name != getattr(node, "id", "") and name in scene.scope:
                yield scene.swap(node, name, "other half", LIKELY if other == wanted else FAIR)
    if scene.says("feature names should match") and not scene.says("now missing"):
        table, model = scene.file.atom(call.args[0]), scene.file.atom(raised.operands(call)[0])
        yield scene.swap(
            call.args[0], f"{table}[{model}.feature_names_in_]", "order of columns", LIKELY
        )


def stacked(scene: Scene) -> Iterator[Mend]:
    """Arrays to be joined, whose shapes fit together in only one way."""
    call, file, name = scene.node, scene.file, called_name(scene.node)
    if not scene.says("all the input array"):
        return
    nodes = call.args[:2] if name == "append" else call.args[0].elts
    axis = next((scene.value(k.value) for k in call.keywords if k.arg == "axis"), None)
    if axis is None and name == "concatenate" and len(call.args) == 1:
        if all(scene.value(node).ndim == 2 for node in nodes):
            yield scene.mend("missing argument", FAIR, file.with_keyword(call, "axis=1"))
    suffix = "[:, None]" if name == "hstack" or axis in (1, -1) else "[None, :]"
    flat = [n for n in nodes if is_instance(scene.value(n), "numpy.ndarray")]
    edits = [file.replace(n, file.atom(n) + suffix) for n in flat if scene.value(n).ndim == 1]
    yield scene.mend("shape", LIKELY, *edits)


def image(scene: Scene) -> Iterator[Mend]:
    """matplotlib wants the rows first, and the colours last."""
    if not scene.says("Invalid shape .* for image"):
        return
    node = scene.node.args[0]
    value, atom = scene.value(node), scene.file.atom(node)
    shape = [size for size in value.shape if size != 1]
    side = round(shape[0] ** 0.5)
    if shape == [side * side]:
        yield scene.swap(node, f"{atom}.reshape({side}, {side})", "shape", FAIR)
    elif len(shape) < value.ndim:
        yield scene.swap(node, f"{atom}.squeeze()", "shape", LIKELY)
    if len(shape) == 3 and shape[0] == 3:
        turn = "permute" if has(value, "permute") else "transpose"
        atom += ".squeeze()" if value.ndim > 3 else ""
        yield scene.swap(node, f"{atom}.{turn}(1, 2, 0)", "shape", LIKELY + 0.01)


def one_row(scene: Scene) -> Iterator[Mend]:
    """A flat list with a value for each of a new table's columns."""
    if scene.says(r"passed values is \((\d+), 1\), indices imply \((\1|1), \1\)"):
        node = scene.node.args[0]
        is_flat = getattr(scene.value(node), "ndim", 1) == 1
        text = f"[{scene.file.of(node)}]" if is_flat else f"{scene.file.atom(node)}.T"
        yield scene.swap(node, text, "shape", LIKELY)


def stored(scene: Scene) -> Iterator[Mend]:
    """A column of values and a flat array, where one is put in the place of the other."""
    if scene.says(r"from shape \((\d+),1?\) into shape \(\1,1?\)"):
        node, is_update = scene.statement.value, isinstance(scene.statement, ast.AugAssign)
        suffix = ".ravel()" if scene.value(node).ndim == 2 else "[:, None]"
        if is_update or scene.node in scene.statement.targets:
            yield scene.swap(node, scene.file.atom(node) + suffix, "shape", LIKELY)
