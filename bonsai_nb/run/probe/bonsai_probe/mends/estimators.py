"""What scikit-learn asks of a model's options, and of the order of its use."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from bonsai_probe.mends import calls, removed
from bonsai_probe.mends.likeness import near
from bonsai_probe.mends.scene import (
    FAIR,
    LIKELY,
    SURE,
    File,
    Mend,
    Scene,
    called_name,
    has,
)


def options(scene: Scene) -> Iterator[Mend]:
    """It now checks the type of each option, and only when the model is fitted."""
    said = scene.message + str(scene.error)[-1000:]  # a search that fails has the cause at the end
    found = re.search(r"The '(\w+)' parameter of (\w+) must be (.*?)\. Got", said, re.DOTALL)
    if not found:
        return
    name, found_in, wanted = found.groups()
    for file, call in removed.sources(scene):
        if called_name(call) == found_in:
            for node, parameter in zip(call.args, calls.parameters(scene.value(call.func))):
                if parameter.name == name and (
                    text := _converted(file, node, scene.value(node), wanted)
                ):
                    yield scene.mend("conversion", LIKELY + 0.02, file.replace(node, text))
        for keyword in (k for k in getattr(call, "keywords", ()) if k.arg == name):
            value = scene.value(keyword.value)
            if isinstance(value, str) and re.fullmatch(r"warn|(auto_)?deprecated", value):
                yield scene.mend("removed API", LIKELY, file.without_keyword(call, keyword))
            elif text := _converted(file, keyword.value, value, wanted):
                yield scene.mend("conversion", LIKELY + 0.02, file.replace(keyword.value, text))


def _converted(file: File, node: Any, value: Any, wanted: str) -> str:
    text, is_literal = file.of(node), isinstance(node, ast.Constant)
    if isinstance(value, float) and value.is_integer() and "an int" in wanted:
        return str(int(value)) if is_literal else f"int({text})"
    if is_literal and "'bool'" in wanted and str(value) in ("0", "1", "True", "False"):
        return str(str(value) in ("1", "True"))
    for kind in ("list", "tuple") if has(value, "__iter__") and not isinstance(value, str) else ():
        if f"'{kind}'" in wanted:
            return f"{kind}({text})"
    return ""


def grid(scene: Scene) -> Iterator[Mend]:
    """In a pipeline, an option's name starts with its step's."""
    found = re.search(r"Invalid parameter '?(\w+)'? for estimator", scene.message)
    if not found:
        return
    owner = scene.value(scene.node.func.value)
    known = list((owner.estimator if has(owner, "cv") else owner).get_params())
    edits, weight = [], SURE
    for file, node in scene.sources:
        for key in getattr(node, "keys", ()):
            name = getattr(key, "value", None)
            if isinstance(name, str) and name not in known:
                ends = [(other, SURE) for other in known if other.endswith(f"__{name}")]
                options = ends or near(name, known)[:1]
                if len(options) == 1:
                    edits.append(file.respell(key, options[0][0]))
                    weight = min(weight, options[0][1])
    if edits:
        yield scene.mend("wrong key", weight, *edits)


def unfitted(scene: Scene) -> Iterator[Mend]:
    """Only where no other code fits it, since fitting on test data would run too."""
    call = scene.node
    if type(scene.error).__name__ != "NotFittedError" or called_name(call) != "transform":
        return
    owner = scene.file.of(call.func.value)
    is_fitted_somewhere = any(f"{owner}.fit" in file.text for file in scene.cells)
    if not is_fitted_somewhere and "test" not in scene.file.of(call).lower():
        yield scene.mend("missing fit", FAIR, scene.file.rename(call.func, "fit_transform"))


def averaged(scene: Scene) -> Iterator[Mend]:
    """A score of several classes was once weighted by their sizes."""
    if scene.says("Target is multiclass but average='binary'"):
        edit = scene.file.with_keyword(scene.node, 'average="weighted"')
        yield scene.mend("missing argument", FAIR - 0.04, edit)
