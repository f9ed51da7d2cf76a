"""A variable that does not exist."""

from __future__ import annotations

import ast
import builtins
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from bonsai_probe import raised
from bonsai_probe.mends import packages, removed
from bonsai_probe.mends.keys import labels_of
from bonsai_probe.mends.likeness import near
from bonsai_probe.mends.scene import (
    ALIASES,
    FAIR,
    FUNCTIONS,
    GUESS,
    LIKELY,
    SURE,
    UNKNOWN,
    Edit,
    Mend,
    Scene,
    bound_by,
    has,
    package_of,
    resolve,
    statements,
    walk,
)

# Where a name that was never imported most often comes from.
_STANDARD = """collections itertools functools pathlib datetime math typing dataclasses pprint copy
    decimal fractions statistics io glob time random operator enum os.path"""
_PACKAGES = ("pandas", "sklearn", "scipy", "matplotlib", "statsmodels", "PIL", "tqdm", "bs4")
_OTHER_LANGUAGES = {"true": "True", "false": "False", "null": "None", "nil": "None"}


def variables(scene: Scene) -> Iterator[Mend]:
    node = scene.node
    if isinstance(node, ast.AugAssign):
        node = node.target
    if not scene.is_a(NameError) or not isinstance(node, ast.Name):
        return
    name = node.id
    if scene.is_a(UnboundLocalError):
        yield from _outer_variable(scene, name)
        return
    if name.lower() in _OTHER_LANGUAGES:
        yield scene.swap(node, _OTHER_LANGUAGES[name.lower()], "wrong name", SURE)
    for new in removed.renamed(name):
        if not isinstance(resolve(new.split(".")), ModuleType):  # which had to be imported, too
            yield scene.swap(node, scene.spell(new), "removed API", SURE)
            return
    if has(scene.scope.get("self", UNKNOWN), name):
        yield scene.swap(node, f"self.{name}", "wrong name", SURE)
    definitions = [(f, s) for f in scene.cells for s in f.tree.body if name in bound_by(s)]
    if definitions:  # it is no slip, then
        yield from _defined_later(scene, definitions)
        return
    yield from _unquoted(scene, node)
    known = [other for other in [*scene.scope, *dir(builtins)] if not other.startswith("_")]
    slips = near(name, known)
    for other, weight in slips:
        is_misfit = other not in scene.scope and not scene.call and weight < SURE
        yield scene.swap(node, other, "wrong name", GUESS if is_misfit else weight - 0.05)
    for statement, weight in _imports(scene, node, is_slip=bool(slips and slips[0][1] > LIKELY)):
        yield Mend("missing import", weight, (), [statement])
    for alias, module in scene.scope.items():
        if isinstance(module, ModuleType) and not alias.startswith("_") and has(module, name):
            if (scene.call and name != "test") or name in ("pi", "nan", "inf"):
                weight = LIKELY + (0.02 if module.__name__ == "numpy" else 0)
                yield scene.swap(node, f"{alias}.{name}", "wrong name", weight)


def hidden_builtin(scene: Scene) -> Iterator[Mend]:
    """A variable has the name of the built-in function that is called."""
    node = getattr(scene.node, "func", None)
    if not (isinstance(node, ast.Name) and has(builtins, node.id) and scene.says("not callable")):
        return
    if callable(scene.value(node)):  # it is an argument that cannot be called
        return
    name, new = node.id, f"{node.id}_"
    around = [n for n in scene.file.ancestors(node) if isinstance(n, FUNCTIONS)]
    is_local = around and name in scene.frame.f_locals
    places = [(scene.file, around[0])] if is_local else [(f, f.tree) for f in scene.cells]
    edits, is_bound = [], False
    for file, tree in places:
        for each in tree.body:
            is_bound = is_bound or any(name in bound_by(s) for s in [each, *statements(each)])
            for use in (n for n in walk(each) if is_bound and getattr(n, "id", "") == name):
                if getattr(file.parents[use], "func", None) is not use:
                    edits.append(file.rename(use, new))
    # In `dtype=int` the name may mean either, so the variable is renamed only if it is no type's.
    is_clear = name not in ("int", "float", "str", "bool", "object")
    if edits and is_clear and not any(re.search(rf"\b{new}\b", f.text) for f, _ in places):
        yield scene.mend("hidden built-in", LIKELY, *edits)
    # A kernel keeps the variable, however its cell is changed.
    edit = scene.file.replace(node, f"builtins.{name}")
    yield Mend("hidden built-in", FAIR, [edit], ["import builtins"])


def hidden_import(scene: Scene) -> Iterator[Mend]:
    """A result was given the name of the function that made it, as in `score = score(y, guess)`."""
    node = getattr(scene.node, "func", None)
    if (
        isinstance(node, ast.Name)
        and scene.says("not callable")
        and not callable(scene.value(node))
    ):
        for _, statement in scene.earlier():
            for alias in statement.names if isinstance(statement, ast.ImportFrom) else ():
                if (alias.asname or alias.name) == node.id and not statement.level:
                    text = f"from {statement.module} import {alias.name} as {node.id}"
                    edit = scene.file.before(scene.statement, text.replace(f" as {alias.name}", ""))
                    yield scene.mend("hidden built-in", SURE, edit)
                    return


def _outer_variable(scene: Scene, name: str) -> Iterator[Mend]:
    function, *outer = (n for n in scene.file.ancestors(scene.node) if isinstance(n, FUNCTIONS))
    is_enclosed = any(name in bound_by(s) for around in outer for s in around.body)
    if (is_enclosed or name in scene.frame.f_globals) and name not in scene.frame.f_locals:
        first = function.body[1 if ast.get_docstring(function) else 0]
        declaration = f"{'nonlocal' if is_enclosed else 'global'} {name}"
        is_update = name in bound_by(scene.statement)
        yield scene.mend(
            "scope", FAIR if is_update else GUESS, scene.file.before(first, declaration)
        )


def _defined_later(scene: Scene, definitions: list[Any]) -> Iterator[Mend]:
    """The code ran in another order than it is written in."""
    top = scene.callers[-1] if scene.callers and scene.callers[-1].file in scene.cells else scene
    user = [node for node in top.file.ancestors(top.statement) if isinstance(node, ast.stmt)][-1]
    file, statement = definitions[0]
    if (scene.cells.index(file), statement.lineno) <= (scene.cells.index(top.file), user.lineno):
        return
    is_import = isinstance(statement, (ast.Import, ast.ImportFrom))
    is_whole = is_import or isinstance(statement, (*FUNCTIONS, ast.ClassDef, ast.Assign))
    if not is_whole or (len(definitions) > 1 and not (is_import or scene.once_ran)):
        return
    start = file.before(statement, "").start
    end = min(file.starts[statement.end_lineno], len(file.text))
    edits = [top.file.before(user, file.text[start:end].rstrip("\n"))]
    if file is top.file:
        edits.append(Edit(file.path, start, end, ""))
    yield scene.mend("order", SURE if is_import else FAIR, *edits)


def _unquoted(scene: Scene, node: ast.Name) -> Iterator[Mend]:
    """A column or an option without its quotes, or a column without its table."""
    parent = scene.file.parents[node]
    call = scene.file.parents[parent] if isinstance(parent, ast.keyword) else parent
    if isinstance(call, ast.Call) and node is not call.func:  # an option that the docs quote
        documentation = getattr(scene.value(call.func), "__doc__", None) or ""
        if len(node.id) > 3 and re.search(f"""['"]{node.id}['"]""", documentation):
            yield scene.swap(node, f'"{node.id}"', "missing quotes", FAIR)
    for around in scene.file.ancestors(node):
        if isinstance(around, (ast.Subscript, ast.Call)):
            for owner in raised.operands(around):
                if node not in walk(owner) and node.id in labels_of(scene.value(owner)):
                    if isinstance(
                        scene.file.parents[node], (ast.Compare, ast.BinOp, ast.Attribute)
                    ):
                        text = f'{scene.file.atom(owner)}["{node.id}"]'
                    else:
                        text = f'"{node.id}"'
                    yield scene.swap(node, text, "missing quotes", SURE)
                    return


def _imports(scene: Scene, node: ast.Name, is_slip: bool) -> Iterator[tuple[str, float]]:
    name, parent = node.id, scene.file.parents[node]
    attribute = parent.attr if isinstance(parent, ast.Attribute) else ""
    for dotted, weight in _homes(scene, name, attribute, is_slip):
        value = resolve([*dotted.split("."), attribute] if attribute else dotted.split("."))
        is_module = isinstance(value, ModuleType) and not attribute
        if value is not UNKNOWN and not is_module and (callable(value) or not scene.call):
            home, _, last = dotted.rpartition(".")
            if last == name:
                yield f"from {home} import {name}" if home else f"import {name}", weight
            elif dotted in sys.modules:
                yield f"import {dotted} as {name}", weight
            else:
                yield f"from {home} import {last} as {name}", weight
            return


def _homes(scene: Scene, name: str, attribute: str, is_slip: bool) -> Iterator[tuple[str, float]]:
    """What a name that was never imported may stand for, likeliest first."""
    if attribute and name in ALIASES:
        yield ALIASES[name], SURE
    if attribute and packages.is_installed(name):
        yield name, SURE
    for _, statement in scene.earlier():  # a `*` that once gave this name
        if isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*":
            gone = removed.renamed(f"{statement.module}.{name}")
            if statement.module in ("scipy", "pylab"):  # which gave all of NumPy's
                gone += removed.renamed(f"numpy.{name}")
            yield from ((new, SURE) for new in gone if "." in new)
    for file in scene.files:
        if file not in scene.cells and name in file.text:
            if any(getattr(statement, "name", None) == name for statement in file.tree.body):
                yield f"{file.path[:-3].replace('/', '.')}.{name}", LIKELY + 0.03
    if not (scene.call or attribute or name[0].isupper() or name == "pi"):
        return
    # Any plain word is a function of some library, so only a telling name is looked for widely.
    is_telling = bool(re.search(r"[A-Z][a-z]|[A-Z]{3}|[a-z]{2}_[a-z]{2}", name))
    modules = [*_STANDARD.split(), "IPython.display"] if is_telling else _STANDARD.split()
    yield from ((f"{module}.{name}", LIKELY) for module in modules)
    if is_slip:
        return
    held = [value for value in scene.scope.values() if isinstance(value, (ModuleType, type))]
    for package in dict.fromkeys(
        [*map(package_of, held), *_PACKAGES] if is_telling or attribute else ()
    ):
        for home in packages.homes(package, name):
            if is_telling or home in sys.modules:
                yield home, LIKELY - 0.05
    if packages.is_installed(name):
        yield f"{name}.{name}", LIKELY
