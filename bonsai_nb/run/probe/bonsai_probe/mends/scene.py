"""A failure as the rules see it: the expression that raised, its live values, and ways to edit it."""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib
import os
import re
import signal
import sys
import tokenize
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from types import ModuleType, TracebackType
from typing import Any, NamedTuple

from bonsai_probe import raised, restore, values

# A mend's weight is how likely it is to be what a person would write, given that it runs.
SURE, LIKELY, FAIR, GUESS = 0.9, 0.75, 0.6, 0.3

ALIASES = {
    "np": "numpy",
    "pd": "pandas",
    "plt": "matplotlib.pyplot",
    "mpl": "matplotlib",
    "sns": "seaborn",
    "pl": "polars",
    "sp": "scipy",
    "sm": "statsmodels.api",
    "smf": "statsmodels.formula.api",
    "px": "plotly.express",
    "go": "plotly.graph_objects",
    "nx": "networkx",
    "tf": "tensorflow",
    "nn": "torch.nn",
    "F": "torch.nn.functional",
    "xr": "xarray",
    "dt": "datetime",
    "stats": "scipy.stats",
}
ATOMS = (
    ast.Name,
    ast.Attribute,
    ast.Call,
    ast.Subscript,
    ast.Constant,
    ast.List,
    ast.Dict,
    ast.ListComp,
    ast.Set,
    ast.JoinedStr,
)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
UNKNOWN: Any = type("Unknown", (), {"__slots__": ()})()
_TIGHT = (ast.Attribute, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Await)
_SECONDS = 5
_SOURCES = 16  # statements


class TooSlow(BaseException):
    pass


class Edit(NamedTuple):
    path: str
    start: int
    end: int
    text: str


class Mend(NamedTuple):
    kind: str
    weight: float
    edits: Sequence[Edit]
    imports: Sequence[str] = ()  # statements that the failing file then needs


class File:
    """Read only when a rule looks at it, since a project may have thousands."""

    def __init__(self, folder: str, path: str):
        self.folder = folder
        self.path = path

    @cached_property
    def text(self) -> str:
        try:
            with tokenize.open(os.path.join(self.folder, self.path)) as stream:
                return stream.read()
        except (OSError, SyntaxError, ValueError):
            return ""

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines)]

    @cached_property
    def tree(self) -> ast.Module:
        try:
            return ast.parse(self.text)
        except (SyntaxError, ValueError):
            return ast.parse("")

    @cached_property
    def parents(self) -> dict[ast.AST, Any]:
        found = {}
        for node in walk(self.tree):
            for child in ast.iter_child_nodes(node):
                found[child] = node
                if type(child).__name__ == "Index":  # before 3.9
                    found[next(ast.iter_child_nodes(child))] = node
        return {c: found[p] if type(p).__name__ == "Index" else p for c, p in found.items()}

    def ancestors(self, node: ast.AST) -> Iterator[Any]:
        """The node itself first."""
        yield node
        while node in self.parents:
            node = self.parents[node]
            yield node

    def span(self, node: Any) -> tuple[int, int]:
        if isinstance(node, ast.keyword):  # which has no position before 3.9
            start, end = self.span(node.value)
            opened = self.text[self.text.rfind("=" if node.arg else "*", 0, start) : start].count(
                "("
            )
            for _ in range(opened):
                end = self.text.index(")", end) + 1
            before = self.text.rfind("=", 0, start) if node.arg else start
            return self.text.rfind(node.arg or "**", 0, before), end
        return self._at(node.lineno, node.col_offset), self._at(
            node.end_lineno, node.end_col_offset
        )

    def _at(self, line: int, column: int) -> int:
        return self.starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode())

    def of(self, node: Any) -> str:
        return self.text[slice(*self.span(node))]

    def atom(self, node: Any) -> str:
        """The node's text, fit to have `.method()` put after it."""
        return self.of(node) if isinstance(node, ATOMS) else f"({self.of(node)})"

    def indent(self, node: Any) -> str:
        line: str = self.lines[node.lineno - 1]
        return line[: len(line) - len(line.lstrip())]

    def replace(self, node: Any, text: str) -> Edit:
        start, end = self.span(node)
        parent = self.parents.get(node)
        is_head = node is getattr(parent, "func", None) or (
            isinstance(parent, ast.Subscript) and parent.value is node
        )
        is_bracketed = self.text[start - 1 : start] + self.text[end : end + 1] == "()"
        if isinstance(node, ast.expr) and (is_head or isinstance(parent, _TIGHT)):
            new = ast.parse(f"({text})", mode="eval").body
            if not is_bracketed and not isinstance(new, ATOMS):
                text = f"({text})"
        if isinstance(node, ast.GeneratorExp) and isinstance(parent, ast.Call):
            if self.span(parent)[1] == end:  # its brackets are the call's
                text = f"({text})"
        return Edit(self.path, start, end, text)

    def rename(self, node: Any, name: str) -> Edit:
        """Of an attribute or a keyword, only the name."""
        start, end = self.span(node)
        if isinstance(node, ast.keyword):
            return Edit(self.path, start, start + len(node.arg or ""), name)
        return Edit(self.path, end - len(getattr(node, "attr", "") or node.id), end, name)

    def respell(self, node: ast.Constant, value: object) -> Edit:
        """A literal with another value, in the same quotes."""
        quote, text = self.of(node)[-1], repr(value)
        if isinstance(value, str) and quote == '"' and '"' not in value:
            text = f'"{text[1:-1]}"'
        return self.replace(node, text)

    def before(self, statement: Any, text: str) -> Edit:
        first = min(part.lineno for part in [statement, *getattr(statement, "decorator_list", [])])
        start = self.starts[first - 1]
        return Edit(self.path, start, start, f"{self.indent(statement)}{text}\n")

    def with_keyword(self, call: ast.Call, text: str) -> Edit:
        """Adds `name=value` to a call, or puts it in the place of the one that it has."""
        for keyword in call.keywords:
            if keyword.arg == text.partition("=")[0]:
                return self.replace(keyword, text)
        end = self.span(call)[1] - 1
        last = max((self.span(part)[1] for part in [*call.args, *call.keywords]), default=0)
        if last and ")" not in self.text[last:end]:
            return Edit(self.path, last, last, f", {text}")
        has_comma = not last or self.text[:end].rstrip().endswith(",")
        return Edit(self.path, end, end, text if has_comma else f", {text}")

    def without_keyword(self, call: ast.Call, keyword: ast.keyword) -> Edit:
        start, end = self.span(keyword)
        comma = re.match(r"\s*,\s*", self.text[end : self.span(call)[1]])
        if comma:
            return Edit(self.path, start, end + comma.end(), "")
        kept = self.text[:start].rstrip()
        return Edit(self.path, len(kept) - 1 if kept.endswith(",") else start, end, "")

    def importing(self, statement: str, line: int) -> Edit:
        """Adds an import to those that open the file."""
        body = self.tree.body
        rest = body[1:] if ast.get_docstring(self.tree) is not None else body
        imports = [s for s in body if isinstance(s, (ast.Import, ast.ImportFrom))]
        above = [s for s in imports if (s.end_lineno or 0) < line]
        if not above:
            return self.before(rest[0], statement)
        start = self.starts[above[-1].end_lineno or 0]
        return Edit(self.path, start, start, statement + "\n")


class Scene:
    """One of the user's frames. `cells` are the files that share its globals, in order."""

    def __init__(
        self, error: BaseException, trace: TracebackType, file: File, cells: Sequence[File]
    ):
        self.error, self.trace, self.file = error, trace, file
        self.cells = cells if file in cells else [file]
        self.message = raised.message_of(error)
        self.frame = trace.tb_frame
        self.scope = {**self.frame.f_globals, **self.frame.f_locals}
        self.callers: list[Scene] = []  # innermost first
        self.files: Sequence[File] = [file]  # all that may be edited
        # It is in a saved notebook, so the libraries are likelier to have changed than it to be wrong.
        self.once_ran = False
        found: Any = raised.failing_node(trace, file.text, file.tree)
        self.statement: Any = next(n for n in file.ancestors(found) if isinstance(n, ast.stmt))
        self.node: Any = getattr(found, "test", None) or getattr(found, "iter", None) or found
        self._values: dict[ast.AST, Any] = {}
        self._imports: dict[str, str] = {}

    def is_a(self, *kinds: type[BaseException]) -> bool:
        return isinstance(self.error, kinds)

    @property
    def as_before(self) -> float:
        """The weight of spelling out what a library once did unasked, which may also hide a bug."""
        return FAIR - 0.04 if self.once_ran else GUESS

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.message, re.IGNORECASE))

    @cached_property
    def call(self) -> Any:
        """The call that raised, or the one whose function could not be found."""
        parent = self.file.parents.get(self.node)
        if isinstance(parent, ast.Call) and parent.func is self.node:
            return parent
        return self.node if isinstance(self.node, ast.Call) else None

    def value(self, node: Any) -> Any:
        """What an expression gives now. This process is thrown away, so it may be run again."""
        if node not in self._values:
            try:
                file = next((each for each in self.cells if node in each.parents), self.file)
                self._values[node] = self.evaluate(file.of(node))
            except BaseException:
                self._values[node] = UNKNOWN
        return self._values[node]

    def evaluate(self, text: str, imports: Sequence[str] = ()) -> Any:
        return self.execute(f"__value__ = ({text}\n)", imports)["__value__"]

    def execute(self, text: str, imports: Sequence[str] = ()) -> dict[str, Any]:
        restore.load_spare(re.findall(r"\w+", text))  # a kernel's variable that no cell named
        scope = {**self.frame.f_globals, **self.frame.f_locals}
        with bounded():
            exec("\n".join([*imports, text]), scope)
        return scope

    @cached_property
    def warned(self) -> str:
        """What the libraries warn of on the way to the error."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self._values.pop(self.node, None)
            if isinstance(self.node, ast.expr):
                self.value(self.node)
        return "\n".join(str(warning.message) for warning in caught)

    def library(self, name: str) -> Any:
        """The module, if the user has imported it. A kernel's are loaded here only when named."""
        for alias in (alias for alias, module in ALIASES.items() if module == name):
            if type(self.scope.get(alias)) is restore.Absent:
                self.scope[alias] = self.evaluate(alias)
        return loaded(name)

    def spell(self, dotted: str) -> str:
        """How this code can name a library's object. `mend` adds an import where one is needed."""
        parts = dotted.split(".")
        if hasattr(builtins, parts[0]):
            return dotted
        target = resolve(parts)
        size = max(n for n in range(1, len(parts) + 1) if ".".join(parts[:n]) in sys.modules)
        module, rest = ".".join(parts[:size]), parts[size:]
        self.library(module)
        for name, value in self.scope.items():
            if value is sys.modules[module] and not name.startswith("_"):
                return ".".join([name, *rest])
        if rest and self.scope.get(rest[0], UNKNOWN) is resolve(parts[: size + 1]) is not UNKNOWN:
            return ".".join(rest)
        alias = next((name for name in ("np", "pd", "plt", "sns") if ALIASES[name] == module), "")
        if alias and alias not in self.scope:
            self._imports[alias] = f"import {module} as {alias}"
            return ".".join([alias, *rest])
        if not rest or (size == 1 and module not in self.scope and not isinstance(target, type)):
            self._imports[parts[0]] = f"import {module}"
            return dotted
        self._imports[rest[0]] = f"from {module} import {rest[0]}"
        return ".".join(rest)

    def mend(self, kind: str, weight: float, *edits: Edit) -> Mend:
        words = set(re.findall(r"(?<![\w.])\w+", " ".join(edit.text for edit in edits)))
        return Mend(kind, weight, edits, [s for name, s in self._imports.items() if name in words])

    def swap(self, node: Any, text: str, kind: str, weight: float) -> Mend:
        return self.mend(kind, weight, self.file.replace(node, text))

    def earlier(self) -> Iterator[tuple[File, Any]]:
        """The statements that come before the failing one and share its names, nearest first."""
        around = [
            node for node in self.file.ancestors(self.statement) if isinstance(node, FUNCTIONS)
        ]
        for function in around:
            above = [s for s in statements(function) if s.lineno < self.statement.lineno]
            yield from ((self.file, statement) for statement in reversed(above))
        top = self.callers[-1] if around and self.callers else self
        top = top if top.file in self.cells else self
        for file in reversed(self.cells[: self.cells.index(top.file) + 1]):
            is_whole = file is not top.file or (around and top is self)
            for statement in reversed(list(statements(file.tree))):
                if is_whole or file.span(statement) < file.span(top.statement):
                    yield file, statement

    def origin(self, node: Any) -> tuple[File, Any]:
        """The expression that a variable was last given, or else the node itself."""
        if isinstance(node, ast.Name):
            for file, statement in self.earlier():
                if node.id in bound_by(statement):
                    is_plain = isinstance(statement, ast.Assign) and all(
                        isinstance(target, ast.Name) for target in statement.targets
                    )
                    return (file, statement.value) if is_plain else (self.file, node)
        return self.file, node

    @cached_property
    def sources(self) -> list[tuple[File, Any]]:
        """The expressions in the failing one, and in those that its values come from, nearest first."""
        is_store = isinstance(getattr(self.node, "ctx", None), ast.Store)
        places = [(self.file, self.statement if is_store else self.node)]
        wanted = names_in(places[0][1])
        for around in self.file.ancestors(self.node):
            for loop in getattr(around, "generators", [around]):
                if hasattr(loop, "iter") and wanted & names_in(loop.target):
                    places.append((self.file, loop.iter))
                    wanted |= names_in(loop.iter)
        for file, statement in self.earlier():
            is_set = isinstance(statement, (ast.Assign, ast.AugAssign))
            targets = getattr(statement, "targets", []) if is_set else []
            changed = {*bound_by(statement), *(_root(target) for target in targets)}
            if (is_set or isinstance(statement, FUNCTIONS)) and wanted & changed:
                if not isinstance(statement, ast.AugAssign):
                    wanted -= set(bound_by(statement))
                places.append((file, statement.value if is_set else statement))
                wanted |= names_in(statement.value) if is_set else set()
            if len(places) > _SOURCES:
                break
        found = ((f, n) for f, place in places for n in walk(place) if isinstance(n, ast.expr))
        return list(dict.fromkeys(found))

    def literals(self) -> Iterator[tuple[File, ast.Constant]]:
        """The literals that the failing expression may have got its values from, nearest first."""
        for scene in (self, *self.callers):
            names = [node for node in walk(scene.node) if isinstance(node, ast.Name)]
            loops = [n.iter for n in scene.file.ancestors(scene.node) if isinstance(n, ast.For)]
            loops += [n.iter for n in walk(scene.statement) if isinstance(n, ast.comprehension)]
            places = [(scene.file, scene.node), *((scene.file, loop) for loop in loops)]
            names += [node for loop in loops for node in walk(loop) if isinstance(node, ast.Name)]
            for name in names:
                if isinstance(scene.scope.get(name.id), (str, list, tuple, dict)) or is_instance(
                    scene.scope.get(name.id), "pathlib.PurePath", "sklearn.BaseEstimator"
                ):
                    places.append(scene.origin(name))
            for file, place in places:
                for node in walk(place):
                    if isinstance(node, ast.Constant):
                        if not isinstance(file.parents[node], ast.JoinedStr):
                            yield file, node

    def operands(self) -> list[Any]:
        return [
            n for n in raised.operands(self.node) if not isinstance(n, (ast.Starred, ast.Slice))
        ]


@contextlib.contextmanager
def bounded() -> Iterator[None]:
    def stop(*_: object) -> None:
        raise TooSlow

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def resolve(parts: Sequence[str]) -> Any:
    """The object with this dotted name, imported if need be."""
    if len(parts) == 1 and hasattr(builtins, parts[0]):
        return getattr(builtins, parts[0])
    found: Any = None
    for size, part in enumerate(parts, 1):
        try:
            found = getattr(found, part) if size > 1 else importlib.import_module(part)
        except Exception:
            try:
                found = importlib.import_module(".".join(parts[:size]))
            except Exception:
                return UNKNOWN
    return found


def has(owner: object, name: str) -> bool:
    try:
        getattr(owner, name)
    except BaseException:
        return False
    return owner is not UNKNOWN


def is_instance(value: object, *names: str) -> bool:
    """By a name such as `pandas.Series`, so that no library has to be imported."""
    return any(values.type_name(base) in names for base in type(value).__mro__)


def is_array(value: object) -> bool:
    return values.kind_of(value) in ("array", "column", "table")


def package_of(value: Any) -> str:
    owner = getattr(value, "__self__", None)
    if owner is not None and not isinstance(owner, (ModuleType, type)):
        value = type(owner)
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(name or type(value).__module__).partition(".")[0]


def loaded(name: str) -> Any:
    return sys.modules.get(name)


def statements(scope: ast.AST) -> Iterator[Any]:
    """In order, with those in blocks and without those in definitions."""
    for child in ast.iter_child_nodes(scope):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, (*FUNCTIONS, ast.ClassDef, ast.expr)):
            yield from statements(child)


def bound_by(statement: Any) -> list[str]:
    if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
        return [statement.name]
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
    targets = [*getattr(statement, "targets", []), getattr(statement, "target", None)]
    targets += [item.optional_vars for item in getattr(statement, "items", [])]
    names = (node for target in targets if target for node in walk(target))
    return [n.id for n in names if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)]


def names_in(node: ast.AST) -> set[str]:
    return {part.id for part in walk(node) if isinstance(part, ast.Name)}


def _root(target: Any) -> str:
    while isinstance(target, (ast.Attribute, ast.Subscript)):
        target = target.value
    return str(getattr(target, "id", ""))


def called_name(call: Any) -> str:
    function = getattr(call, "func", None)
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def walk(node: ast.AST) -> Iterator[Any]:
    """Untyped, since rules go by what a node has, not by its class."""
    return ast.walk(node)
