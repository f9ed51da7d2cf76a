"""Which Python functions some versions of a project change, and what their source suggests."""

import ast
import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bonsai_nb.core.edits import parse_python, text_of
from bonsai_nb.core.snapshot import Files
from bonsai_nb.languages.spans import Function

_CONSTANTS = 40
_DOCSTRINGS = 12
_LONGEST_TEXT = 16
_DOCUMENTED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_ORDER = re.compile(r"\b(mid|middle|lo)\b.*\b(hi|high|right)\b|bisect|binary.?search", re.DOTALL)
_SAID_SORTED = re.compile(r"(?<![a-z])(sorted|ascending|ordered|increasing)(?![a-z])", re.I)


@dataclass
class ChangedCode:
    functions: dict[str, list[str] | None] = field(default_factory=dict)  # None: the whole file
    constants: list[object] = field(default_factory=list)  # worth trying as arguments
    needs_order: bool = False  # it is meant for sorted lists
    # Of each docstring, its file, and its examples with what they print or raise.
    examples: list[tuple[str, list[tuple[str, str]]]] = field(default_factory=list)


def changed_code(root: Files, versions: Sequence[Files], paths: Sequence[str]) -> ChangedCode:
    found = ChangedCode()
    nodes: list[Function] = []
    for path in (path for path in paths if path.endswith(".py")):
        texts = [text_of(path, files[path]) if path in files else "" for files in (root, *versions)]
        modules = [parse_python(text) or ast.Module([], []) for text in dict.fromkeys(texts)]
        defined = [list(_functions(module)) for module in modules]
        dumps = [{ast.dump(node): node for node in each} for each in defined]
        differing = [
            node for each in dumps for d, node in each.items() if not all(d in o for o in dumps)
        ]
        is_whole = len({tuple(_outside_functions(module)) for module in modules}) > 1
        if any(defined):
            found.functions[path] = None if is_whole else sorted({n.name for n in differing})
        nodes += differing or defined[0][:20]
        docstrings = _docstrings(modules, {node.name for node in differing})
        found.examples += [(path, each) for each in map(_examples, docstrings) if each]
    constants = (value for node in nodes for value in _constants(node))
    found.constants = list(dict.fromkeys(constants))[:_CONSTANTS]
    found.needs_order = any(map(_needs_order, nodes))
    return found


def documented_examples(text: str) -> list[list[tuple[str, str]]]:
    """Of each docstring in a module, its examples with what they print or raise."""
    nodes = ast.walk(parse_python(text) or ast.Module([], [])) if ">>>" in text else ()
    docstrings = (ast.get_docstring(n) or "" for n in nodes if isinstance(n, _DOCUMENTED))
    return list(filter(None, map(_examples, docstrings)))


def _docstrings(modules: list[ast.Module], names: set[str]) -> list[str]:
    """Those with examples that no version changes: these functions' own, then their callers'."""
    root, *others = (
        {ast.get_docstring(n) or "": n for n in ast.walk(module) if isinstance(n, _DOCUMENTED)}
        for module in modules
    )
    kept = [text for text in root if ">>>" in text and all(text in other for other in others)]

    def mentions(node: ast.AST) -> bool:
        return any(getattr(node, part, "") in names for part in ("name", "id", "attr"))

    near = [text for text in kept if any(map(mentions, ast.walk(root[text])))]
    return sorted(near, key=lambda text: root[text].name not in names)[:_DOCSTRINGS]


def _examples(docstring: str) -> list[tuple[str, str]]:
    import doctest  # it is slow to import

    with contextlib.suppress(ValueError):
        found = doctest.DocTestParser().get_examples(docstring)
        kept = (each for each in found if not each.options.get(doctest.SKIP))
        return [(each.source, (each.exc_msg or "").partition(":")[0] or each.want) for each in kept]
    return []


def _functions(node: ast.AST) -> Iterator[Function]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield child
        elif not isinstance(child, ast.expr):
            yield from _functions(child)


def _outside_functions(node: ast.Module | ast.ClassDef) -> Iterator[str]:
    for child in node.body:
        if isinstance(child, ast.ClassDef):
            yield from _outside_functions(child)
        elif not isinstance(child, Function | ast.Import | ast.ImportFrom):
            yield ast.dump(child)


def _constants(function: Function) -> Iterator[object]:
    for node in ast.walk(function):
        value = node.value if isinstance(node, ast.Constant) else None
        is_short_text = isinstance(value, str) and 0 < len(value) <= _LONGEST_TEXT
        if is_short_text or (type(value) in (int, float) and abs(value) < 1e12):  # type: ignore[arg-type]
            yield value


def _needs_order(function: Function) -> bool:
    """Only its words can say so. A function that sorts for itself needs nothing."""
    called = {
        ast.unparse(node.func).rpartition(".")[2]
        for node in ast.walk(function)
        if isinstance(node, ast.Call)
    }
    if called & {"sorted", "sort"} or re.search("sort(?!ed)", function.name):
        return False
    said = f"{function.name} {ast.unparse(function.args)} {ast.get_docstring(function) or ''}"
    is_search = any(isinstance(node, ast.While) for node in ast.walk(function)) and "//" in (
        text := ast.unparse(function)
    )
    return bool(_SAID_SORTED.search(said) or (is_search and _ORDER.search(text)))
