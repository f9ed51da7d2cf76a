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
    is_array,
    is_instance,
    walk,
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
    for keyword in scene.node.keywords if called_name(scene.node) == "set_params" else ():
        steps = [other for other in known if other.endswith(f"__{keyword.arg}")]
        if len(steps) == 1 and keyword.arg not in known:
            edits.append(scene.file.rename(keyword, steps[0]))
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
    elif scene.says("multi_class must be in"):
        edit = scene.file.with_keyword(scene.node, 'multi_class="ovr"')
        yield scene.mend("missing argument", FAIR - 0.04, edit)


def solver(scene: Scene) -> Iterator[Mend]:
    """The default solver cannot do the penalty that was asked for."""
    found = re.search(r"Solver lbfgs supports only .* got '?(l1|elasticnet)", str(scene.error))
    for file, call in scene.sources if found else ():
        if (
            found
            and isinstance(call, ast.Call)
            and has(scene.value(call.func), "predict_log_proba")
        ):
            text = 'solver="liblinear"' if found[1] == "l1" else 'solver="saga"'
            yield scene.mend("missing argument", FAIR, file.with_keyword(call, text))


def uninstantiated(scene: Scene) -> Iterator[Mend]:
    if scene.says("estimator class|instead of a class"):
        edits = [
            file.replace(node, f"{file.of(node)}()")
            for file, node in scene.sources
            if isinstance(node, (ast.Name, ast.Attribute))
            and getattr(file.parents[node], "func", None) is not node
            and isinstance(scene.value(node), type)
            and has(scene.value(node), "fit")
        ]
        yield scene.mend("missing call", LIKELY, *edits)


def labels(scene: Scene) -> Iterator[Mend]:
    """Classes are wanted, and are given as a column for each, or as objects."""
    call = scene.node
    if not scene.says("mix of|should be a 1d array|multilabel-indicator|Unknown label type"):
        return
    is_ranking = re.search("roc_|_curve|average_precision", scene.value(call.func).__name__)
    edits = []
    for node in call.args[1:2] if called_name(call) == "fit" else call.args[:2]:
        value, atom = scene.value(node), scene.file.atom(node)
        if getattr(value, "dtype", None) == "O" and all(isinstance(v, int) for v in value):
            edits.append(scene.file.replace(node, f"{atom}.astype(int)"))
        elif is_instance(value, "numpy.ndarray") and value.ndim == 2 and value.shape[1] > 1:
            if value.min() >= 0 and abs(value.sum(axis=1) - 1).max() < 1e-3:
                is_score = is_ranking and node is not call.args[0]
                if not is_score or value.shape[1] == 2:
                    suffix = "[:, 1]" if is_score else ".argmax(axis=1)"
                    edits.append(scene.file.replace(node, atom + suffix))
        elif scene.says("binary and continuous|continuous and binary") and _are_odds(value):
            edits.append(scene.file.replace(node, f"{atom} > 0.5"))
    yield scene.mend("conversion", LIKELY + 0.01, *edits)


def samples(scene: Scene) -> Iterator[Mend]:
    """A model takes one row for each sample."""
    if not scene.says("Found array with dim|inconsistent numbers of samples"):
        return
    node, *others = scene.node.args
    value, atom = scene.value(node), scene.file.atom(node)
    if value.ndim > 2:
        yield scene.swap(node, f"{atom}.reshape(len({scene.file.of(node)}), -1)", "shape", FAIR)
    elif value.shape[1:] == (len(scene.value(others[0])),):
        yield scene.swap(node, f"{atom}.T", "shape", FAIR - 0.02)


def switched_off(scene: Scene) -> Iterator[Mend]:
    """A method that the model has only with an option."""
    said = f"{scene.message} {scene.error.__cause__}"
    found = re.search(r"not available when +(\w+)=False", said)
    for file, call in scene.sources if found else ():
        if found and isinstance(call, ast.Call) and isinstance(scene.value(call.func), type):
            if found[1] in calls.keywords_of(scene.value(call.func)):
                yield scene.mend("advice", LIKELY, file.with_keyword(call, f"{found[1]}=True"))


def single_values(scene: Scene) -> Iterator[Mend]:
    """A grid has a list of values for each option."""
    if scene.says("Parameter grid for .* (needs to be a list|not iterable)"):
        edits = [
            file.replace(value, f"[{file.of(value)}]")
            for file, node in scene.sources
            if isinstance(node, ast.Dict)
            and any(
                f"parameter {getattr(key, 'value', '')!r}" in scene.message for key in node.keys
            )
            for value in node.values
            if isinstance(value, ast.Constant)
        ]
        yield scene.mend("conversion", LIKELY, *edits)


def untransformed(scene: Scene) -> Iterator[Mend]:
    """New data has to go through the transformer that the training data went through, as fitted."""
    if not scene.says(r"features, but \w+ is expecting|could not convert string"):
        return
    call, file = scene.node, scene.file
    if called_name(call) not in ("predict", "predict_proba", "score"):
        return
    home, made = scene.origin(call.args[0])
    if called_name(made) == "fit_transform":
        yield scene.mend("fitted again", LIKELY, home.rename(made.func, "transform"))
        return
    steps = {
        node.func.value.id
        for _, statement in scene.earlier()
        for node in walk(statement)
        if called_name(node) == "fit_transform" and isinstance(node.func.value, ast.Name)
    }
    # With several, the order is not known, and leaving one out could run too.
    if len(steps) == 1:
        text = f"{steps.pop()}.transform({file.of(call.args[0])})"
        yield scene.swap(call.args[0], text, "missing call", FAIR + 0.05)


def _are_odds(value: Any) -> bool:
    return is_array(value) and value.min() >= 0 and value.max() <= 1 and bool((value % 1).any())
