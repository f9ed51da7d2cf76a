"""Rewrites from `removed.txt`, for what an installed library can no longer tell us about."""

from __future__ import annotations

import ast
import builtins
import contextlib
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from types import ModuleType
from typing import Any, NamedTuple

from bonsai_probe import raised
from bonsai_probe.mends.calls import keywords_of
from bonsai_probe.mends.scene import (
    SURE,
    UNKNOWN,
    Edit,
    File,
    Mend,
    Scene,
    called_name,
    has,
    is_instance,
    package_of,
    resolve,
    walk,
)

_DOTTED = re.compile(r"[\w.*]+")
_HOLE = re.compile(r"[A-Z]")
_CHOICE = re.compile(r"<([\w|]+)>")
_KIND = "removed API"


class Row(NamedTuple):
    package: str
    release: str
    calls: list[str]  # for a row about an argument: the functions that it is about
    old: str
    new: str
    types: dict[str, list[str]]  # what a hole must hold
    when: str  # for an old form that still runs: what the error that it leads to says


@lru_cache(maxsize=None)  # noqa: UP033
def rows() -> list[Row]:
    found = []
    with open(os.path.join(os.path.dirname(__file__), "removed.txt"), encoding="utf-8") as stream:
        lines = [line.strip() for line in stream if line.strip() and not line.startswith("#")]
    for line in (each for written in lines for each in _spelt_out(written)):
        if heading := re.fullmatch(r"\[(\w+) (.+)\]", line):
            package, release = heading.groups()
            continue
        line, _, when = line.partition("  when ")
        rule, *conditions = line.split("  if ")
        old, _, new = (part.strip() for part in rule.partition(" ->"))
        calls, _, old = old.rpartition(":: ")
        types = {condition[0]: condition.split()[2:] for condition in conditions}
        found.append(Row(package, release, calls.split(), old, new, types, when))
    return found


def _spelt_out(line: str) -> list[str]:
    choice = _CHOICE.search(line)
    if not choice:
        return [line]
    return [line.replace(choice[0], word).replace("<>", word) for word in choice[1].split("|")]


def renamed(dotted: str) -> list[str]:
    """The names that took the place of this one, or of a module that held it."""
    found = _successors(dotted)
    found += [later for name in found for later in _successors(name)]
    return [name for name in found if resolve(name.split(".")) is not UNKNOWN]


def is_rewritten(dotted: str) -> bool:
    """Whether a row says what to write for a call of this function."""
    return any(row.old.startswith(f"{dotted}(") for row in rows())


def _successors(dotted: str) -> list[str]:
    return [
        row.new.rstrip(".*") + dotted[len(row.old.rstrip(".*")) :]
        for row in rows()
        if dotted == row.old or dotted.startswith(row.old.rstrip(".*") + ".")
        if not row.calls and _is_name(row)
    ]


def _is_name(row: Row) -> bool:
    is_dotted = _DOTTED.fullmatch(row.old) and _DOTTED.fullmatch(row.new)
    return bool(is_dotted) and not _HOLE.fullmatch(row.old.partition(".")[0])


def everywhere(scene: Scene, node: Any, text: str) -> list[Edit]:
    """A module's attribute is gone wherever it is written, in code that has not run too."""
    spelt = scene.file.of(node)
    root = text.partition(".")[0]
    is_alone = root not in scene.scope and not has(builtins, root)  # the import is for one file
    return [
        file.replace(other, text)
        for file in ([scene.file] if is_alone else scene.cells)
        for other in walk(file.tree)
        if isinstance(other, ast.Attribute) and isinstance(other.ctx, ast.Load)
        if other.attr == node.attr and file.of(other) == spelt
        if not is_alone or other.lineno >= node.lineno
    ]


def expressions(scene: Scene) -> Iterator[Mend]:
    """Rows whose old form is the failing expression, or has it at its head."""
    nodes = [scene.node]
    while len(nodes) < 4:
        parent = scene.file.parents.get(nodes[-1])
        if nodes[-1] not in (getattr(parent, "func", None), getattr(parent, "value", None)):
            break
        nodes.append(parent)
    words = set(re.findall(r"\w+", scene.file.of(scene.statement)))
    for place, row in enumerate(rows()):
        # `packages` looks up a renamed name, unless it was never imported by name.
        is_starred = scene.is_a(NameError) and "." in row.old and "*" not in row.old
        if row.calls or (_is_name(row) and not is_starred):
            continue
        if row.when:
            places = sources(scene) if scene.says(row.when) else []
        elif set(re.findall(r"\w\w+", re.split(r"[(\[]| = ", row.old)[0])[-1:]) <= words:
            places = [(scene.file, node) for node in [*nodes, scene.statement]]
        else:
            continue
        for file, node in places:
            with contextlib.suppress(Exception):  # a row that cannot be filled must not hide others
                for edit in _expression_edits(scene, file, node, row):
                    # Of two rows that both run, the earlier is the better.
                    yield scene.mend(_KIND, SURE + 0.04 - place / 1e5, edit)


def _expression_edits(scene: Scene, file: File, node: Any, row: Row) -> Iterator[Edit]:
    holes: dict[str, Any] = {}
    if _matches(scene, _parse(row.old), node, holes) and _fits(scene, row, holes):
        if " = " in row.new and isinstance(node, ast.expr):
            node = file.parents[node]
            if not isinstance(node, ast.Expr):  # the call's value is used
                return
        yield file.replace(node, _filled(scene, file, row.new, holes))


def sources(scene: Scene) -> list[tuple[File, Any]]:
    """The expressions that made the values of the failing one, and the models in it."""
    return list(dict.fromkeys([*_makers(scene), *scene.sources]))


def arguments(scene: Scene) -> Iterator[Mend]:
    """Rows about an argument: of the failing call, or of one that made a model that it uses."""
    calls = [(scene.file, node) for node in walk(scene.node) if isinstance(node, ast.Call)]
    packages = {"python", *(package_of(scene.value(call.func)) for _, call in calls[:1])}
    packages |= {package_of(scene.value(operand)) for operand in scene.operands()[:1]}
    # pandas and seaborn hand the keywords that they do not know to matplotlib.
    for trace in raised.traces(scene.error):
        packages.add(str(trace.tb_frame.f_globals.get("__name__")).partition(".")[0])
    calls += _makers(scene)
    for place, row in enumerate(rows()):
        if row.calls and row.package in packages:
            for file, call in calls:
                if called_name(call) in row.calls or row.calls == ["*"]:
                    for edit in _argument_edits(scene, file, call, row):
                        yield scene.mend(_KIND, SURE + 0.03 - place / 1e5, edit)


def _makers(scene: Scene) -> list[tuple[File, Any]]:
    """A model checks its options only when it is fitted, perhaps inside a pipeline or a search."""
    found = []
    for name in (node for node in walk(scene.node) if isinstance(node, ast.Name)):
        model = scene.value(name)
        if not is_instance(model, "sklearn.BaseEstimator"):
            continue
        file, made = scene.origin(name)
        found += [(file, node) for node in walk(made) if isinstance(node, ast.Call)]
        with contextlib.suppress(Exception):
            parts = [model, *model.get_params().values()]
            wanted = {type(part).__name__ for part in parts if has(part, "get_params")}
            wanted -= {called_name(call) for _, call in found}
            for file, statement in scene.earlier():
                calls = [node for node in walk(statement) if called_name(node) in wanted]
                found += [(file, call) for call in calls]
                wanted -= set(map(called_name, calls))
    return found


def _argument_edits(scene: Scene, file: File, call: ast.Call, row: Row) -> Iterator[Edit]:
    if row.old.startswith("/"):
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        for node in (part for each in given for part in getattr(each, "elts", [each])):
            home, node = scene.origin(node) if isinstance(node, ast.Name) else (file, node)
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                found = re.fullmatch(row.old.strip("/"), node.value)
                if found and (row.calls != ["*"] or _is_named(scene, node.value)):
                    yield home.respell(node, found.expand(row.new))
        return
    name, _, pattern = row.old.partition("=")
    # Where all the fits of a search fail, the cause is at the end of a long message.
    said = scene.message + str(scene.error)[-1000:]
    is_blamed = name.lower() in said.lower() or (len(pattern) > 4 and pattern[1:-1] in said)
    if call is scene.node and row.new and row.calls != ["*"]:  # `**kwargs` may have swallowed it
        known = keywords_of(scene.value(call.func))
        is_blamed = is_blamed or (name not in known and row.new.partition("=")[0] in known)
    for keyword in call.keywords if is_blamed else ():
        holes: dict[str, Any] = {}
        if keyword.arg is None:
            yield from _unpacked_edits(scene, keyword.value, row)
        elif keyword.arg == name and _matches(scene, _parse(pattern), keyword.value, holes):
            if row.new:
                yield file.replace(keyword, _filled(scene, file, row.new, holes))
            else:
                yield file.without_keyword(call, keyword)


def _is_named(scene: Scene, text: str) -> bool:
    """A letter or two is in any message, so that has to be about a frequency as well."""
    word = text.lstrip("0123456789")
    return word in scene.message and (len(word) > 3 or scene.says("freq|offset|abbreviation"))


def _unpacked_edits(scene: Scene, options: Any, row: Row) -> Iterator[Edit]:
    """The keyword is in the dictionary of `f(**options)`."""
    file, made = scene.origin(options)
    if called_name(made) == "dict":
        yield from _argument_edits(scene, file, made, row)
    elif isinstance(made, ast.Dict) and row.new.count("=") == 1:
        (name, pattern), (new_name, template) = row.old.split("=", 1), row.new.split("=")
        for key, value in zip(made.keys, made.values):
            holes: dict[str, Any] = {}
            if isinstance(key, ast.Constant) and key.value == name:
                if _matches(scene, _parse(pattern), value, holes):
                    text = f"{file.respell(key, new_name).text}: "
                    text += _filled(scene, file, template, holes)
                    yield Edit(file.path, file.span(key)[0], file.span(value)[1], text)


@lru_cache(maxsize=None)  # noqa: UP033
def _parse(pattern: str) -> Any:
    (statement,) = ast.parse(pattern).body
    return statement.value if isinstance(statement, ast.Expr) else statement


def _matches(scene: Scene, pattern: Any, node: Any, holes: dict[str, Any]) -> bool:
    if isinstance(pattern, ast.Name) and _HOLE.fullmatch(pattern.id):
        holes[pattern.id] = node
        return not isinstance(node, ast.Starred)
    if isinstance(pattern, ast.Name) and isinstance(node, ast.Name) and pattern.id == node.id:
        return True
    if isinstance(pattern, ast.Name):
        value = scene.value(node) if isinstance(node, (ast.Name, ast.Attribute)) else None
        return isinstance(value, ModuleType) and value.__name__ == pattern.id
    if isinstance(pattern, ast.Attribute) and isinstance(node, ast.Name):  # imported by name
        if pattern.attr != node.id:
            return False
        if scene.value(node) is UNKNOWN:
            return any(_named(pattern.value) is module for module in _starred(scene))
        return scene.value(node) is _named(pattern)
    if type(pattern) is not type(node):
        return False
    if isinstance(pattern, ast.Attribute):
        if pattern.attr != node.attr:
            return False
        is_module = (
            isinstance(pattern.value, ast.Attribute) and _named(pattern.value) is not UNKNOWN
        )
        if is_module:
            return scene.value(node.value) is _named(pattern.value)
        return _matches(scene, pattern.value, node.value, holes)
    if isinstance(pattern, ast.Call):
        return _matches(scene, pattern.func, node.func, holes) and _takes(
            scene, pattern, node, holes
        )
    if isinstance(pattern, ast.Constant):  # u"a" is "a", and 1 was often written for True
        return bool(pattern.value == node.value)
    wanted, given = (
        [part for part in ast.iter_child_nodes(each) if not isinstance(part, ast.expr_context)]
        for each in (pattern, node)
    )
    return len(wanted) == len(given) and all(
        _matches(scene, part, other, holes) for part, other in zip(wanted, given)
    )


def _starred(scene: Scene) -> list[Any]:
    """The modules of `from module import *`."""
    return [
        resolve(statement.module.split("."))
        for _, statement in scene.earlier()
        if isinstance(statement, ast.ImportFrom) and statement.module
        if statement.names[0].name == "*"
    ]


def _named(pattern: Any) -> Any:
    parts = []
    while isinstance(pattern, ast.Attribute):
        parts.append(pattern.attr)
        pattern = pattern.value
    is_library = isinstance(pattern, ast.Name) and not _HOLE.fullmatch(pattern.id)
    return resolve([pattern.id, *reversed(parts)]) if is_library else UNKNOWN


def _takes(scene: Scene, pattern: ast.Call, call: ast.Call, holes: dict[str, Any]) -> bool:
    """`*R` in a pattern stands for all the other arguments, named or not."""
    wanted = [argument for argument in pattern.args if not isinstance(argument, ast.Starred)]
    given = {keyword.arg: keyword for keyword in call.keywords}
    if len(call.args) < len(wanted) or any(k.arg not in given for k in pattern.keywords):
        return False
    pairs = [
        *zip(wanted, call.args),
        *((k.value, given.pop(k.arg).value) for k in pattern.keywords),
    ]
    rest = [*call.args[len(wanted) :], *given.values()]
    starred: list[Any] = [argument for argument in pattern.args if argument not in wanted]
    if starred:
        holes[f"*{starred[0].value.id}"] = rest
    elif rest:
        return False
    return all(_matches(scene, part, node, holes) for part, node in pairs)


def _fits(scene: Scene, row: Row, holes: dict[str, Any]) -> bool:
    for hole, names in row.types.items():
        value = scene.value(holes[hole])
        if not is_instance(value, *names, *(f"{row.package}.{name}" for name in names)):
            if not (names[0].startswith(".") and has(value, names[0][1:])):
                return False
    return True


def _filled(scene: Scene, file: File, template: str, holes: dict[str, Any]) -> str:
    for hole in ("*R", "*S"):
        if not holes.get(hole):
            template = re.sub(rf", \{hole}|\{hole}, |\{hole}", "", template)
        for node in holes.get(hole, ()):
            if isinstance(node, ast.keyword):  # which takes the place of an old default
                default = rf"(\{hole}(?:, \w+=[^,()]+)*?), {node.arg}=[^,()]+"
                template = re.sub(default, r"\1", template)

    def fill(found: re.Match[str]) -> str:
        word = found[0]
        if word.startswith("*"):
            return ", ".join(map(file.of, holes[word]))
        if word in holes:
            before, after = template[: found.start()].rstrip()[-1:], template[found.end() :][:1]
            is_alone = before in "([=," and after in ",)]"
            return file.of(holes[word]) if is_alone else file.atom(holes[word])
        return scene.spell(word) if "." in word and word[0] not in "\"'" else word

    return re.sub(r"""\*[RS]\b|"[^"]*"|(?<![\w.])(?:[A-Z]\b|[a-z]\w+(?:\.\w+)+)""", fill, template)
