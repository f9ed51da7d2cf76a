"""A call that does not fit the function's signature, or what its arguments hold."""

from __future__ import annotations

import ast
import builtins
import inspect
import os
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from bonsai_probe import raised
from bonsai_probe.mends import keys
from bonsai_probe.mends.likeness import near
from bonsai_probe.mends.scene import (
    FAIR,
    FUNCTIONS,
    GUESS,
    LIKELY,
    SURE,
    UNKNOWN,
    Edit,
    Mend,
    Scene,
    called_name,
    has,
    is_array,
    is_instance,
    package_of,
    walk,
)

_TWINS = {"load": "loads", "loads": "load", "dump": "dumps", "dumps": "dump", "subplot": "subplots"}
_READERS = {
    ".csv": "read_csv",
    ".xlsx": "read_excel",
    ".xls": "read_excel",
    ".json": "read_json",
    ".parquet": "read_parquet",
}
# What other libraries call the same thing.
_SYNONYMS = {
    "seed": ("random_state",),
    "random_seed": ("random_state",),
    "k": ("n_clusters", "n_neighbors"),
    "separator": ("sep",),
    "sep": ("delimiter", "separator"),
    "dim": ("axis",),
    "axis": ("dim",),
    "keepdim": ("keepdims",),
    "shape": ("size",),
    "size": ("shape", "figsize", "fontsize"),
    "markersize": ("s",),
    "ms": ("s",),
    "s": ("markersize",),
    "columns": ("subset", "usecols", "by", "name"),
    "names": ("columns",),
    "by": ("subset", "on"),
    "labels": ("label",),
    "iterations": ("max_iter",),
    "epochs": ("max_iter",),
    "lr": ("learning_rate",),
}


def parameters(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []


def keywords_of(function: Any) -> list[str]:
    """With those that only the documentation names, for a function that takes `**kwargs`."""
    found = parameters(function)
    names = [p.name for p in found if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    if not found or found[-1].kind == inspect.Parameter.VAR_KEYWORD:
        text = getattr(function, "__doc__", None) or ""
        names += re.findall(r"^\s*(\w+)(?: or \w+)? ?: ", text, re.MULTILINE)
        names += re.findall(r"(\w+)=", text.partition("\n\n")[0] if found else text[:500])
    return names


def not_callable(scene: Scene) -> Iterator[Mend]:
    call, file = scene.node, scene.file
    if not isinstance(call, ast.Call) or not scene.is_a(TypeError):
        return
    function, atom = scene.value(call.func), file.atom(call.func)
    given = ", ".join(map(file.of, call.args))
    is_indexer = getattr(call.func, "attr", "") in ("loc", "iloc", "at", "iat")
    if function is UNKNOWN or (callable(function) and not is_indexer):
        return
    name = called_name(call)
    if isinstance(function, ModuleType):
        member = function.__name__.rpartition(".")[2]
        yield scene.swap(call.func, f"{atom}.{member}", "wrong name", SURE)
    elif isinstance(call.func, ast.Name) and has(builtins, name):
        return  # a variable hides the built-in function
    elif call.args and has(scene.value(scene.operands()[0]), f"set_{name}"):
        yield scene.mend("wrong name", SURE, file.rename(call.func, f"set_{name}"))
    elif call.keywords or function is None:
        return
    elif not call.args:
        yield scene.swap(call, atom, "not a method", SURE)
    elif isinstance(function, (int, float)) and len(call.args) == 1:
        weight = GUESS if isinstance(call.func, ast.Attribute) else LIKELY
        yield scene.swap(call, f"{atom} * ({given})", "missing operator", weight)
    elif not isinstance(function, str):
        yield scene.swap(call, f"{atom}[{given}]", "brackets", LIKELY)


def signature(scene: Scene) -> Iterator[Mend]:
    call, file = scene.node, scene.file
    if not isinstance(call, ast.Call):
        return
    function = scene.value(call.func)
    known = keywords_of(function)
    *_, innermost = raised.traces(scene.error)
    # matplotlib takes a keyword for each `set_` method of what it draws.
    setters = [n[4:] for n in dir(innermost.tb_frame.f_locals.get("self")) if n.startswith("set_")]
    for keyword in call.keywords:
        if keyword.arg and keyword.arg not in known and keyword.arg in scene.message:
            unused = {*known, *setters} - {other.arg for other in call.keywords}
            alike = [(other, LIKELY) for other in _SYNONYMS.get(keyword.arg, ()) if other in unused]
            del alike[1:]
            for other, weight in [*alike, *near(keyword.arg, unused)]:
                # Part of a name is enough here, since there are few keywords and this one runs.
                is_part = other.startswith(keyword.arg) or keyword.arg.startswith(f"{other}_")
                weight = max(weight, 0.55) if is_part else weight
                yield scene.mend("wrong keyword", weight, file.rename(keyword, other))
            yield from _ignored(scene, call, keyword)
    if isinstance(call.func, ast.Attribute) and inspect.isroutine(function):
        yield from _unbound(scene, call)
    if not scene.is_a(TypeError, ValueError) or any(isinstance(a, ast.Starred) for a in call.args):
        return
    yield from _named(scene, call, function)
    yield from _packed(scene, call)


def _ignored(scene: Scene, call: ast.Call, keyword: ast.keyword) -> Iterator[Mend]:
    """An unknown keyword that asks for nothing, or that the function once passed over."""
    function, value = scene.value(call.func), scene.value(keyword.value)
    if not scene.says("unexpected keyword"):
        return
    # Models are often pasted as they print, with every default of that release.
    is_default = package_of(function) == "sklearn" and isinstance(keyword.value, ast.Constant)
    is_default = is_default and value in (None, "auto", "warn", "deprecated")
    is_sole = keyword.arg == "by" or (keyword.arg == "axis" and called_name(call) == "apply")
    is_sole = is_sole and is_instance(getattr(function, "__self__", 0), "pandas.Series")
    if is_default or is_sole or (called_name(call) == "savefig" and scene.once_ran):
        yield scene.mend("removed API", FAIR - 0.08, scene.file.without_keyword(call, keyword))


def _named(scene: Scene, call: ast.Call, function: Any) -> Iterator[Mend]:
    """Arguments that must now be named."""
    found, file = parameters(function), scene.file
    positional = [p.name for p in found if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    taken = {keyword.arg for keyword in call.keywords}
    free = [p.name for p in found if p.kind == p.KEYWORD_ONLY and p.name not in taken]
    if not scene.says("positional|multiple values|expected .*argument"):
        return
    # seaborn once took x and y first, and now takes the table there.
    is_plot = positional[:1] == ["data"] and "x" in free
    tables = [node for node in call.args if is_instance(scene.value(node), "pandas.DataFrame")]
    extra = call.args if is_plot and call.args[0] not in tables else call.args[len(positional) :]
    if package_of(function) == "pandas" and called_name(call) == "pivot":
        free.sort(key=lambda name: name != "index")  # its signature has changed order
    if len(extra) == 1 and isinstance(scene.value(extra[0]), bool):
        flags = [p.name for p in found if p.name in free and isinstance(p.default, bool)]
        free = flags if len(flags) == 1 else free
    defaults = {p.name: p.default for p in found}
    for node, name in zip(extra, free):  # a word would be taken for True
        if isinstance(defaults[name], bool) and isinstance(scene.value(node), (str, list)):
            return
    if extra and len(extra) <= len(free):
        edits = []
        for node, name in zip(extra, free):
            start = file.span(node)[0]
            edits.append(
                Edit(file.path, start, start, "data=" if is_plot and node in tables else f"{name}=")
            )
        is_plain = is_plot or not any(is_array(scene.value(node)) for node in extra)
        yield scene.mend("unnamed argument", LIKELY + 0.05 if is_plain else FAIR, *edits)


def _packed(scene: Scene, call: ast.Call) -> Iterator[Mend]:
    """Several arguments where one list of them is wanted, and the reverse."""
    file, given = scene.file, [scene.value(argument) for argument in call.args]
    if package_of(scene.value(call.func)) in ("__main__", "seaborn"):
        return
    if scene.value(call.func) is dict and len(given) == 2:
        text = f"dict(zip({', '.join(map(file.of, call.args))}))"
        if len(given[0]) == len(given[1]) and not isinstance(given[0], (str, dict)):
            yield scene.swap(call, text, "list of arguments", LIKELY)
        return
    kinds = {float if type(value) is int else type(value) for value in given}
    # Among numbers, a ValueError is about their size, and a list of them would mean something else.
    is_misfit = scene.is_a(TypeError) or kinds != {float}
    if len(given) > 1 and len(kinds) == 1 and is_misfit and called_name(call) != "append":
        start, end = file.span(call.args[0])[0], file.span(call.args[-1])[1]
        is_shape = all(type(value) is int for value in given) and called_name(call) != "array"
        text = f"({file.text[start:end]})" if is_shape else f"[{file.text[start:end]}]"
        yield scene.mend("list of arguments", LIKELY, Edit(file.path, start, end, text))
    is_swappable = (len(kinds) == 2 and scene.is_a(TypeError)) or called_name(call) == "strptime"
    if len(given) == 2 and is_swappable and not scene.says("positional"):
        edits = map(file.replace, call.args, map(file.of, call.args[::-1]))
        yield scene.mend("swapped arguments", FAIR - 0.07, *edits)
    if len(given) == 1 and isinstance(given[0], tuple) and scene.is_a(TypeError):
        text = file.of(call.args[0])
        text = text[1:-1] if isinstance(call.args[0], ast.Tuple) else f"*{file.atom(call.args[0])}"
        yield scene.swap(call.args[0], text, "list of arguments", FAIR)


def _unbound(scene: Scene, call: Any) -> Iterator[Mend]:
    """A class used for its instance, or a method written without `self`."""
    owner = scene.value(call.func.value)
    if isinstance(owner, type):
        if inspect.ismethod(scene.value(call.func)) or not scene.is_a(TypeError, AttributeError):
            return
        file, node = scene.origin(call.func.value)
        if not isinstance(node, (ast.Name, ast.Attribute)):
            file, node = scene.file, call.func.value
        is_made_here = file is scene.file and node is call.func.value
        weight = FAIR if is_made_here else LIKELY
        yield scene.mend("missing call", weight, file.replace(node, file.of(node) + "()"))
        return
    code = getattr(scene.value(call.func), "__code__", None)
    for file in scene.files if code and scene.says("positional argument") else ():
        for node in walk(file.tree) if f"def {call.func.attr}" in file.text else ():
            if isinstance(node, FUNCTIONS) and node.name == call.func.attr:
                names = [argument.arg for argument in node.args.args]
                if isinstance(file.parents[node], ast.ClassDef) and "self" not in names:
                    start = file.text.index("(", file.span(node)[0]) + 1
                    edit = Edit(file.path, start, start, "self, " if names else "self")
                    yield scene.mend("missing self", LIKELY, edit)


def sibling(scene: Scene) -> Iterator[Mend]:
    """The function's twin that takes what was passed: `loads` for `load`, NumPy's for math's."""
    call, file = scene.node, scene.file
    if called_name(call).lower() == "timedelta" and {"months", "years"} & {
        keyword.arg for keyword in call.keywords
    }:
        span = (
            "pandas.DateOffset"
            if scene.library("pandas")
            else "dateutil.relativedelta.relativedelta"
        )
        yield scene.swap(call.func, scene.spell(span), "other function", LIKELY)
    if not isinstance(call, ast.Call) or not call.args or scene.is_a(OSError, KeyError):
        return
    function, name, first = scene.value(call.func), called_name(call), scene.value(call.args[0])
    twin = _TWINS.get(name)
    if name.startswith("read_") and isinstance(first, str):
        twin = _READERS.get(os.path.splitext(first)[1].lower())
    if twin and isinstance(call.func, ast.Attribute) and not scene.says("three-digit"):
        yield scene.mend("other function", LIKELY + 0.02, file.rename(call.func, twin))
    if name == "isnan" and scene.is_a(TypeError) and scene.library("pandas"):
        yield scene.swap(call.func, scene.spell("pandas.isna"), "other function", LIKELY)
    if name == "join" and scene.says("columns overlap|trying to merge"):
        key = next((scene.value(k.value) for k in call.keywords if k.arg == "on"), None)
        if key in keys.labels_of(first):  # `join` looks for it in the other's index
            edits = [file.rename(call.func, "merge")]
            if not any(keyword.arg == "how" for keyword in call.keywords):
                edits.append(file.with_keyword(call, 'how="left"'))
            yield scene.mend("other function", LIKELY, *edits)
    if name == "split" and scene.says("empty separator") and isinstance(call.func, ast.Attribute):
        yield scene.swap(call, f"list({file.of(call.func.value)})", "other function", LIKELY)
    if name == "pop" and isinstance(file.parents[call], ast.Expr) and isinstance(first, str):
        yield scene.mend("other function", FAIR, file.rename(call.func, "remove"))
    if function is range and len(call.args) == 3 and scene.value(call.args[2]) % 1:
        yield scene.swap(call.func, scene.spell("numpy.arange"), "other function", LIKELY)
    if name in ("max", "min") and package_of(function) == "numpy" and len(call.args) == 2:
        if not has(first, "__len__") or is_array(scene.value(call.args[1])):  # it is no axis
            yield scene.swap(call.func, scene.spell(f"numpy.{name}imum"), "elementwise", LIKELY)
    if not any(is_array(scene.value(argument)) for argument in call.args):
        return
    if package_of(function) == "math":
        twin = re.sub("^a(?=sin|cos|tan)", "arc", name).replace("pow", "power")
        if len(call.args) == 1 or name != "log":  # NumPy's second argument is where to write
            yield scene.swap(call.func, scene.spell(f"numpy.{twin}"), "elementwise", SURE)
    elif function is round:
        yield scene.swap(call.func, scene.spell("numpy.round"), "elementwise", LIKELY)
    elif function in (max, min) and len(call.args) == 2:
        yield scene.swap(call.func, scene.spell(f"numpy.{name}imum"), "elementwise", LIKELY)
    elif function in (int, float) and len(call.args) == 1 and is_array(first):
        if first.size > 1:
            text = f"{file.atom(call.args[0])}.astype({name})"
            yield scene.swap(call, text, "elementwise", LIKELY)
    elif name == "strptime" and has(first, "str") and len(call.args) == 2:
        column, form = map(scene.file.of, call.args)
        yield scene.swap(
            call,
            f"{scene.spell('pandas.to_datetime')}({column}, format={form})",
            "elementwise",
            LIKELY,
        )


def named_aggregation(scene: Scene) -> Iterator[Mend]:
    """pandas once named the results of `agg` by the keys of a dictionary."""
    if scene.says("nested renamer") and isinstance(scene.node.args[0], ast.Dict):
        names, file = scene.node.args[0], scene.file
        if nested := [node for node in names.values if isinstance(node, ast.Dict)]:
            rows = (zip(map(file.of, node.keys), map(file.of, node.values)) for node in nested)
            texts = ("[" + ", ".join(f"({name}, {how})" for name, how in row) + "]" for row in rows)
            yield scene.mend("removed API", SURE, *map(file.replace, nested, texts))
            return
        pairs = [
            (scene.value(key), scene.file.of(how)) for key, how in zip(names.keys, names.values)
        ]
        is_plain = all(name.isidentifier() for name, _ in pairs)
        text = (
            ", ".join(f"{name}={how}" for name, how in pairs)
            if is_plain
            else f"**{scene.file.of(names)}"
        )
        yield scene.mend("removed API", SURE, Edit(scene.file.path, *scene.file.span(names), text))


def formatting(scene: Scene) -> Iterator[Mend]:
    """`"%s %s" % a, b` is a pair, of which the first part has too little to format."""
    node, file = scene.node, scene.file
    if isinstance(node, ast.BinOp) and scene.says("not enough arguments for format"):
        if isinstance(scene.value(node.right), list):
            yield scene.swap(node.right, f"tuple({file.of(node.right)})", "conversion", LIKELY)
        parts = getattr(file.parents[node], "elts", None) or file.parents[node].args
        wanted = len(re.findall("%.", scene.value(node.left).replace("%%", "")))
        last = parts[parts.index(node) + wanted - 1]
        start, end = file.span(node.right)[0], file.span(last)[1]
        yield scene.mend("brackets", SURE, Edit(file.path, start, end, f"({file.text[start:end]})"))


def uncalled(scene: Scene) -> Iterator[Mend]:
    """A function that needs no arguments, where its result is wanted."""
    if not scene.is_a(TypeError) or not scene.says(r"'(builtin_)?(function|method)\w*'|buffer API"):
        return
    called = getattr(scene.node, "func", None)
    for node in [scene.node, *scene.operands()]:
        if node is not called and inspect.isroutine(scene.value(node)):
            if not isinstance(node, ast.Lambda) and not isinstance(scene.node, ast.Subscript):
                yield scene.swap(node, f"{scene.file.atom(node)}()", "missing call", LIKELY - 0.02)


def spread(scene: Scene) -> Iterator[Mend]:
    """One list, tuple or dictionary that holds just the arguments that the function lacks."""
    call, file = scene.node, scene.file
    if not isinstance(call, ast.Call) or len(call.args) != 1:
        return
    function, (node,) = scene.value(call.func), call.args
    if function is os.path.join or called_name(call) == "format":  # which take any number
        if isinstance(scene.value(node), (list, tuple, dict)):
            stars = "**" if isinstance(scene.value(node), dict) else "*"
            yield scene.swap(node, stars + file.atom(node), "list of arguments", FAIR + 0.02)
    if not scene.says("missing . required"):
        return
    given, named = scene.value(node), {keyword.arg for keyword in call.keywords}
    found = [p for p in parameters(function) if p.name not in named]
    needed = {p.name for p in found if p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD}
    if isinstance(given, dict) and needed <= given.keys() <= {p.name for p in found}:
        yield scene.swap(node, f"**{file.atom(node)}", "list of arguments", LIKELY)
    # The user's own function is as likely to take a list, and lack its second argument.
    elif isinstance(given, tuple if package_of(function) == "__main__" else (list, tuple)):
        if len(given) == len(needed):
            text = ", ".join(map(file.of, getattr(node, "elts", ()))) or f"*{file.atom(node)}"
            yield scene.swap(node, text, "list of arguments", FAIR + 0.02)


def own_column(scene: Scene) -> Iterator[Mend]:
    """A table's method is told which column to use, but a Series has only the one."""
    call, file = scene.node, scene.file
    if called_name(call) not in ("sort_values", "nlargest", "nsmallest", "drop_duplicates"):
        return
    owner = scene.value(call.func.value)
    for node in [*call.args, *call.keywords] if is_instance(owner, "pandas.Series") else ():
        value = scene.value(node.value if isinstance(node, ast.keyword) else node)
        if isinstance(value, (str, list)) and value in (owner.name, [owner.name]):
            yield scene.mend("needless argument", LIKELY, file.without_keyword(call, node))


def as_function(scene: Scene) -> Iterator[Mend]:
    """`key` is given the field to go by, or a table of ranks, and not a function."""
    if not scene.says("object is not callable"):
        return
    first, *rest = scene.node.args or [None]
    # `minimize(cost(x), x)` is given the function's result at the start, and not the function.
    if isinstance(first, ast.Call) and first.args:
        if scene.file.of(first.args[0]) in map(scene.file.of, rest) and len(first.args) == 1:
            yield scene.swap(first, scene.file.of(first.func), "not a method", FAIR)
    for keyword in scene.node.keywords:
        value, text = scene.value(keyword.value), scene.file.atom(keyword.value)
        if keyword.arg == "key" and type(value) in (str, int):
            yield scene.swap(keyword.value, f"lambda item: item[{text}]", "conversion", FAIR)
        elif keyword.arg == "key" and isinstance(value, dict):
            yield scene.swap(keyword.value, f"{text}.get", "conversion", FAIR)


def called_early(scene: Scene) -> Iterator[Mend]:
    """A function is called with nothing, where the function itself is to be passed."""
    call = scene.node
    if not isinstance(call, ast.Call) or call.args or call.keywords or not scene.says("argument"):
        return
    parent = scene.file.parents[call]
    is_wanted = getattr(parent, "arg", "") in ("key", "func", "aggfunc", "target")
    if is_wanted or called_name(parent) in ("apply", "map", "filter", "agg", "transform", "pipe"):
        yield scene.swap(call, scene.file.of(call.func), "not a method", LIKELY)
