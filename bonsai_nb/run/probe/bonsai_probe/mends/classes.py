"""A class of the user's whose instances lack what its author meant them to have."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from bonsai_probe.mends.scene import (
    FUNCTIONS,
    LIKELY,
    Edit,
    File,
    Mend,
    Scene,
    bound_by,
    called_name,
    walk,
)


def never_set(scene: Scene) -> Iterator[Mend]:
    """`__init__` keeps the value in a local variable, or does not call the base class's."""
    node = scene.node
    if not isinstance(node, ast.Attribute) or not scene.is_a(AttributeError):
        return
    kind = type(scene.value(node.value))
    for file, method in _methods(scene, kind.__name__):
        if method.name != "__init__":
            continue
        own = method.args.args[0].arg
        for last in [s for s in method.body if node.attr in bound_by(s)][-1:]:
            text, end = f"{own}.{node.attr} = {node.attr}", file.starts[last.end_lineno] - 1
            edit = Edit(file.path, end, end, f"\n{file.indent(last)}{text}")
            is_idle = file.of(last) == f"{node.attr} = {node.attr}"
            yield scene.mend("missing self", LIKELY, file.replace(last, text) if is_idle else edit)
        base = getattr(kind.__mro__[1].__init__, "__code__", None)  # type: ignore[misc]
        is_inherited = base and (node.attr in base.co_names or scene.says("__init__"))
        if base and is_inherited and "__init__" not in map(called_name, walk(method)):
            wanted = base.co_varnames[1 : base.co_argcount]
            given = [f"{a.arg}={a.arg}" for a in method.args.args if a.arg in wanted]
            first = method.body[1 if ast.get_docstring(method) else 0]
            edit = file.before(first, f"super().__init__({', '.join(given)})")
            yield scene.mend("missing call", LIKELY, edit)


def special_method(scene: Scene) -> Iterator[Mend]:
    """A misspelt `__init__` is an ordinary method, which nothing calls."""
    if scene.says("takes no arguments"):
        kind = scene.value(scene.node.func)
    elif isinstance(scene.node, ast.Attribute) and scene.is_a(AttributeError):
        kind = type(scene.value(scene.node.value))
    else:
        return
    for file, method in _methods(scene, kind.__name__) if "__init__" not in vars(kind) else ():
        if method.name.strip("_").lower() in ("init", "int", "innit", "inti", "intit"):
            if len(method.args.args) > 1 or "init" in method.name:  # or it is a true `__int__`
                start = file.text.index(method.name, file.span(method)[0] + len("def"))
                edit = Edit(file.path, start, start + len(method.name), "__init__")
                yield scene.mend("wrong name", LIKELY, edit)


def _methods(scene: Scene, name: str) -> Iterator[tuple[File, Any]]:
    for file in scene.files:
        for node in walk(file.tree) if f"class {name}" in file.text else ():
            if isinstance(node, ast.ClassDef) and node.name == name:
                yield from ((file, part) for part in node.body if isinstance(part, FUNCTIONS))
