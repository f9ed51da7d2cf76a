"""Where an installed package keeps a name now, and imports that no longer work."""

from __future__ import annotations

import ast
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from bonsai_probe.mends import removed
from bonsai_probe.mends.likeness import likeness, near
from bonsai_probe.mends.scene import (
    ALIASES,
    FAIR,
    GUESS,
    LIKELY,
    SURE,
    UNKNOWN,
    Edit,
    File,
    Mend,
    Scene,
    has,
    resolve,
    walk,
)

_PRIVATE = re.compile(r"_|(tests?|conftest|setup|externals|vendored|core|compat|matlib|f2py)$")
_MODULES = 3000
_IMPORTS = 8


def is_installed(package: str) -> bool:
    try:
        return package in sys.modules or importlib.util.find_spec(package) is not None
    except (ImportError, ValueError):
        return False


def public_modules(package: str) -> Iterator[tuple[str, str]]:
    """Each module's name and file, shallowest first. None is imported."""
    spec = importlib.util.find_spec(package) if is_installed(package) else None
    folders = [(package, folder) for folder in (spec and spec.submodule_search_locations) or ()]
    for prefix, folder in folders:
        yield prefix, os.path.join(folder, "__init__.py")
        for entry in sorted(os.listdir(folder)):
            path, (name, suffix) = os.path.join(folder, entry), os.path.splitext(entry)
            if _PRIVATE.match(name) or not name.isidentifier():
                continue
            if suffix == ".py":
                yield f"{prefix}.{name}", path
            elif os.path.exists(os.path.join(path, "__init__.py")) and len(folders) < _MODULES:
                folders.append((f"{prefix}.{name}", path))


def homes(package: str, name: str) -> list[str]:
    """The dotted names under which the package offers `name`: one for each different object."""
    # A package's `__init__` may list a name in any way; a plain module has to define it.
    listed = re.compile(rf"\b{re.escape(name)}\b".encode())
    defined = re.compile(rf"^(def |class ){re.escape(name)}\b".encode(), re.MULTILINE)
    candidates = []
    for module, path in public_modules(package):
        if module.rpartition(".")[2] == name and module != package:
            candidates.append(module.rpartition(".")[0])
        elif module in sys.modules and name in getattr(sys.modules[module], "__all__", ()):
            candidates.append(module)
        elif os.path.exists(path):
            with open(path, "rb") as stream:
                if (listed if path.endswith("__init__.py") else defined).search(stream.read()):
                    candidates.append(module)
    found: dict[int, str] = {}
    for module in sorted(set(candidates), key=lambda module: (module.count("."), module))[
        :_IMPORTS
    ]:
        value = resolve([*module.split("."), name])
        is_foreign = isinstance(value, ModuleType) and not value.__name__.startswith(package)
        if value is not UNKNOWN and not is_foreign:
            found.setdefault(id(value), f"{module}.{name}")
    return list(found.values())


def successors(dotted: str) -> Iterator[tuple[str, float]]:
    """What may have taken the place of a dotted name that is gone."""
    known = removed.renamed(dotted)
    yield from ((new, SURE) for new in known)
    if known:
        return
    package, (module, _, name) = dotted.partition(".")[0], dotted.rpartition(".")
    if not module:
        return
    owner = resolve(module.split("."))
    siblings = [m.rpartition(".")[2] for m, _ in public_modules(package) if m.startswith(module)]
    slips = near(name, [*dir(owner), *siblings]) if owner is not UNKNOWN else []
    longer = [other for other, _ in slips if other.startswith(name + "_")]
    for other, weight in slips:
        yield f"{module}.{other}", FAIR - 0.05 if [other] == longer else weight - 0.1
    if slips and slips[0][1] > SURE:
        return
    found = sorted(homes(package, name), key=lambda new: -_shared(new, dotted))
    for new in found:
        rivals = [other for other in found if _shared(other, dotted) >= _shared(new, dotted)]
        is_clear = all(other.count(".") > new.count(".") for other in rivals if other != new)
        yield new, LIKELY + 0.05 if is_clear else GUESS
    if not found and "." in module and is_installed(name):
        yield name, LIKELY  # a copy that the package once carried, as `sklearn.externals.joblib`


def _shared(one: str, other: str) -> int:
    return len(set(one.split(".")) & set(other.split(".")))


def imports(scene: Scene) -> Iterator[Mend]:
    statement, file = scene.statement, scene.file
    if not isinstance(statement, (ast.Import, ast.ImportFrom)) or getattr(statement, "level", None):
        return
    module = getattr(statement, "module", None)
    if module and statement.names[0].name == "*":
        if _is_module(module):  # it lists a name that cannot be imported
            used = {n.id for f in scene.cells for n in walk(f.tree) if isinstance(n, ast.Name)}
            listed = getattr(sys.modules[module], "__all__", ())
            names = ", ".join(n for n in listed if n in used and has(sys.modules[module], n))
            if names:
                yield scene.swap(statement, f"from {module} import {names}", "moved name", SURE)
            return
        for new, weight in successors(module):
            yield scene.swap(statement, f"from {new} import *", "moved name", weight)
        return
    choices: list[list[tuple[str, float]]] = []
    for alias in statement.names:
        dotted = f"{module}.{alias.name}" if module else alias.name
        is_fine = resolve(dotted.split(".")) is not UNKNOWN and (
            isinstance(resolve(module.split(".")), ModuleType) if module else _is_module(dotted)
        )
        options = [(dotted, 1.0)] if is_fine else _importable(dotted, alias.asname)
        if not is_fine and _is_called(scene, alias.asname or alias.name):
            options = [pair for pair in options if callable(resolve(pair[0].split(".")))]
        if not options and any(weight < 1 for (_, weight), *_ in choices):
            options = [(dotted, 1.0)]  # its turn comes when those before it are mended
        elif not is_fine and module and removed.is_rewritten(dotted):
            yield from _spelt_in_full(scene, alias, dotted)
        if not options:
            yield from _unused(scene, alias, dotted)
            return
        choices.append(options)
    for rank in range(max(map(len, choices))):
        picked = [options[min(rank, len(options) - 1)] for options in choices]
        lines: dict[str, list[str]] = {}
        edits = []
        for alias, (new, _) in zip(statement.names, picked):
            home, _, name = new.rpartition(".")
            wanted = alias.asname or alias.name
            if not module and not alias.asname and "." in alias.name:
                # The code goes on to write the whole of the old name.
                lines.setdefault("import", []).append(new)
                continue
            uses = _uses(scene, wanted)
            if isinstance(
                resolve(home.split(".")), type
            ):  # a function that became a class's method
                home, _, owner = home.rpartition(".")
                edits += [f.replace(node, f"{owner}.{name}") for f, node in uses]
                name = wanted = owner
            elif not alias.asname and name != wanted and (likeness(wanted, name) > FAIR or module):
                if name not in scene.scope and all(isinstance(n.ctx, ast.Load) for _, n in uses):
                    edits += [f.replace(node, name) for f, node in uses]
                    wanted = name
            if not home or (not module and _is_module(new)):
                lines.setdefault("import", []).append(
                    new if new == wanted else f"{new} as {wanted}"
                )
            else:
                spelt = name if name == wanted else f"{name} as {wanted}"
                lines.setdefault(f"from {home} import", []).append(spelt)
        text = f"\n{file.indent(statement)}".join(f"{k} {', '.join(v)}" for k, v in lines.items())
        weight = min(weight for _, weight in picked)
        yield scene.mend("moved name", weight, file.replace(statement, text), *edits)


def _uses(scene: Scene, name: str) -> list[tuple[File, Any]]:
    return [(f, node) for f in scene.cells for node in walk(f.tree) if _is_name(node, name)]


def _is_called(scene: Scene, name: str) -> bool:
    uses = _uses(scene, name)
    return bool(uses) and all(getattr(f.parents[node], "func", None) is node for f, node in uses)


def _without(statement: Any, alias: ast.alias) -> str:
    """The import of its other names, if it has any."""
    others = [
        n.name + (f" as {n.asname}" if n.asname else "") for n in statement.names if n is not alias
    ]
    head = f"from {statement.module} " if hasattr(statement, "module") else ""
    return f"{head}import {', '.join(others)}" if others else ""


def _spelt_in_full(scene: Scene, alias: ast.alias, dotted: str) -> Iterator[Mend]:
    """A function with no successor to import. Each call then fails, and its row mends it there."""
    statement, name = scene.statement, alias.asname or alias.name
    if _is_called(scene, name) and _is_module(statement.module):
        lines = filter(None, [f"import {statement.module}", _without(statement, alias)])
        edit = scene.file.replace(statement, f"\n{scene.file.indent(statement)}".join(lines))
        calls = (file.replace(node, dotted) for file, node in _uses(scene, name))
        yield scene.mend("removed API", SURE + 0.01, edit, *calls)


def _unused(scene: Scene, alias: ast.alias, dotted: str) -> Iterator[Mend]:
    """A name that its package has dropped, and that nothing in the whole notebook uses."""
    statement, file = scene.statement, scene.file
    name = alias.asname or alias.name
    mentions = sum(len(re.findall(rf"\b{re.escape(name)}\b", each.text)) for each in scene.cells)
    is_unused = mentions == len(re.findall(rf"\b{re.escape(name)}\b", file.of(statement)))
    if not (scene.once_ran and is_unused and is_installed(dotted.partition(".")[0])):
        return
    if others := _without(statement, alias):
        yield scene.swap(statement, others, "unused import", LIKELY - 0.05)
    elif file.lines[statement.lineno - 1].startswith(file.of(statement)):
        if len(file.tree.body) > 1 and ";" not in file.lines[statement.lineno - 1]:
            if "." not in name:  # `import a.b` gives `a` too
                start, end = file.starts[statement.lineno - 1 : statement.lineno + 1]
                yield scene.mend("unused import", LIKELY - 0.05, Edit(file.path, start, end, ""))


def _is_name(node: Any, name: str) -> Any:
    return isinstance(node, ast.Name) and node.id == name


def _is_module(dotted: str) -> bool:
    return isinstance(resolve(dotted.split(".")), ModuleType) and dotted in sys.modules


def _importable(dotted: str, alias: str | None) -> list[tuple[str, float]]:
    package, dot, rest = dotted.partition(".")
    if not is_installed(package) and not removed.renamed(dotted):
        # A package that is not installed may be one letter from one that is, so little will do.
        usual = ALIASES.get(alias or "", "")
        options = [(usual, SURE)] if usual and likeness(dotted, usual) > FAIR else []
        for other in {*sys.modules, *(module.partition(".")[0] for module in ALIASES.values())}:
            if "." not in other and sorted(other) == sorted(package.lower()):
                options.append((other + dot + rest, likeness(package, other)))
    elif resolve(dotted.split(".")) is not UNKNOWN:  # `import a.b` where b is no module
        options = [(dotted, LIKELY)] if alias else []
    else:
        options = list(successors(dotted))
    found = [pair for pair in options if resolve(pair[0].split(".")) is not UNKNOWN]
    return sorted(found, key=lambda pair: -pair[1])


def module_attributes(scene: Scene) -> Iterator[Mend]:
    """`module.name`, where the module has no such name."""
    node, file = scene.node, scene.file
    if not isinstance(node, ast.Attribute) or not isinstance(scene.value(node.value), ModuleType):
        return
    module = scene.value(node.value)
    dotted = f"{module.__name__}.{node.attr}"
    inner = getattr(file.parents[node], "attr", "__name__")
    if _is_module(dotted) and (has(sys.modules[dotted], inner) or _is_module(f"{dotted}.{inner}")):
        yield Mend("missing import", SURE, (), [f"import {dotted}"])
        return
    short = module.__name__.rpartition(".")[2]
    if has(getattr(module, short, UNKNOWN), node.attr):  # the module, taken for its class
        yield scene.mend("wrong name", SURE, file.rename(node, f"{short}.{node.attr}"))
    usual = ALIASES.get(getattr(node.value, "id", ""), "")
    if usual.startswith(f"{module.__name__}.") and has(resolve(usual.split(".")), node.attr):
        for other, statement in scene.earlier():
            if other.of(statement).split() == [
                "import",
                module.__name__,
                "as",
                file.of(node.value),
            ]:
                text = f"import {usual} as {file.of(node.value)}"
                yield scene.mend("wrong import", SURE + 0.05, other.replace(statement, text))
                return
    # In `pd.tools.plotting.scatter_matrix` it is the last name that tells where to look.
    whole: Any = node
    while isinstance(file.parents[whole], ast.Attribute):
        whole = file.parents[whole]
        dotted += f".{whole.attr}"
    while True:
        found = [pair for pair in successors(dotted) if resolve(pair[0].split(".")) is not UNKNOWN]
        found = [pair for pair in found if whole is node or pair[1] >= LIKELY]
        for new, weight in found:
            yield scene.mend(
                "moved name", weight, *removed.everywhere(scene, whole, scene.spell(new))
            )
        if found or whole is node:
            return
        whole, dotted = whole.value, dotted.rpartition(".")[0]
