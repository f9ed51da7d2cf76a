"""Writes a value as the Python source that would make it again."""

from __future__ import annotations

import ast
import builtins
import collections
import inspect
import io
import linecache
import re
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any

from bonsai_probe import tracer, values

_WHOLE = 30  # a longer collection is data, of which a sample will do
_SAMPLE = 6
_CHARACTERS = 3000
_DEPTH = 8
_NAME = re.compile("\0(\\d+)\0")


class Unspellable(Exception):
    pass


class Speller:
    """Classes and functions stay placeholders until `resolve` knows among whose names to look."""

    def __init__(self, is_test: Callable[[str], bool], known: Callable[[object], str | None]):
        """`known` has the source of objects whose making was seen."""
        self._is_test = is_test
        self._known = known
        self._named: list[Any] = []
        self._places: dict[int, int] = {}

    def spell(self, value: Any, depth: int = 0) -> str:
        if depth > _DEPTH:
            raise Unspellable
        try:
            source = self._spell(value, depth + 1)
        except Exception:
            raise Unspellable from None
        if len(source) > _CHARACTERS:
            raise Unspellable
        return source

    def name(self, thing: Any) -> str:
        module = sys.modules.get(getattr(thing, "__module__", None) or "")
        path = tracer.project_path(getattr(module, "__file__", None) or "<none>")
        is_local = "<" in getattr(thing, "__qualname__", "")
        if is_local or (path and self._is_test(path)):
            raise Unspellable
        return self.placeholder(thing)

    def placeholder(self, thing: object) -> str:
        if id(thing) not in self._places:
            self._places[id(thing)] = len(self._named)
            self._named.append(thing)
        return f"\0{self._places[id(thing)]}\0"

    def resolve(self, source: str, namespace: dict[str, Any]) -> str:
        return _NAME.sub(lambda found: _name_in(namespace, self._named[int(found[1])]), source)

    def _listed(self, items: Iterable[Any], depth: int) -> str:
        every = list(items)
        kept = every if len(every) <= _WHOLE else every[:_SAMPLE]
        return ", ".join(self.spell(item, depth) for item in kept)

    def _spell(self, value: Any, depth: int) -> str:
        kind = type(value)
        if value is None or kind in (bool, int, str, bytes, bytearray, complex, range, slice):
            return repr(value)
        if kind is float:
            return repr(value) if value - value == 0 else f"float('{value}')"
        if kind is list:
            return f"[{self._listed(value, depth)}]"
        if kind is tuple:
            return f"({self._listed(value, depth)}{',' if len(value) == 1 else ''})"
        if kind in (set, frozenset):
            inside = self._listed(sorted(value, key=values.text), depth)
            braced = f"{{{inside}}}" if value else ""
            return braced if braced and kind is set else f"{kind.__name__}({braced})"
        if kind is dict:
            pairs = list(value.items())[: None if len(value) <= _WHOLE else _SAMPLE]
            spelt = (f"{self.spell(k, depth)}: {self.spell(v, depth)}" for k, v in pairs)
            return "{" + ", ".join(spelt) + "}"
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, types.MethodDescriptorType):
            return f"{self.name(value.__objclass__)}.{value.__name__}"
        if isinstance(value, types.BuiltinFunctionType):
            if not isinstance(value.__self__, (types.ModuleType, type(None))):
                return f"{self.spell(value.__self__, depth)}.{value.__name__}"
        if values.is_definition(value):
            return self.name(value)
        return (
            self._known(value) or self._of_a_library(value, depth) or self._instance(value, depth)
        )

    def _of_a_library(self, value: Any, depth: int) -> str:
        kind, reading = type(value), values.kind_of(value)
        name = values.type_name(kind)
        if reading == "member":
            return f"{self.name(kind)}.{value.name}"
        if reading == "number":
            return self.spell(value.item(), depth)
        if name in ("pandas.NaTType", "pandas.NAType"):
            return "None"
        if reading == "literal":
            arguments = repr(value)[repr(value).index("(") :]
            if "datetime." in arguments:
                arguments = arguments.replace("datetime.", f"{self.name(sys.modules['datetime'])}.")
            return self.name(kind) + arguments
        if reading == "array":
            rows = value if len(value) <= _WHOLE else value[:_SAMPLE]
            return f"{self.name(sys.modules['numpy'])}.array({self.spell(rows.tolist(), depth)})"
        if name in ("pandas.DataFrame", "polars.DataFrame"):
            head = value.head(_SAMPLE)
            columns = (f"{c!r}: {self._column(head[c], depth)}" for c in list(head.columns))
            return f"{self.name(kind)}({{{', '.join(columns)}}})"
        if name in ("pandas.Series", "polars.Series"):
            return f"{self.name(kind)}({self._column(value.head(_SAMPLE), depth)})"
        if kind is collections.defaultdict:
            factory = self.spell(value.default_factory, depth)
            return f"{self.name(kind)}({factory}, {self.spell(dict(value), depth)})"
        if kind in (collections.OrderedDict, collections.Counter):
            return f"{self.name(kind)}({self.spell(dict(value), depth)})"
        if kind is collections.deque:
            return f"{self.name(kind)}([{self._listed(value, depth)}], {value.maxlen})"
        if kind in (io.StringIO, io.BytesIO):
            return f"{self.name(kind)}({self.spell(value.getvalue()[value.tell() :], depth)})"
        if kind is re.Pattern:
            return f"{self.name(re)}.compile({value.pattern!r}, {value.flags})"
        if name.endswith("_iterator"):  # of a built-in sequence, which says what is left of it
            _, (items,), *position = value.__reduce__()
            return f"iter({self.spell(items[position[0] or 0 if position else 0 :], depth)})"
        return ""

    def _column(self, column: Any, depth: int) -> str:
        if str(column.dtype).startswith("datetime64"):
            texts = self.spell([None if day != day else str(day) for day in column], depth)
            return f"{self.name(sys.modules['pandas'])}.to_datetime({texts})"
        return self.spell([None if item != item else item for item in column.to_list()], depth)

    def _instance(self, value: Any, depth: int) -> str:
        """By its constructor, if it keeps each argument under that argument's name."""
        kind = type(value)
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            return f"{self.name(kind)}({self._listed(value, depth)})"
        if hasattr(kind, "__next__"):
            raise Unspellable
        held = {name.lstrip("_"): item for name, item in values.fields(value).items()}
        arguments = []
        for name, parameter in inspect.signature(kind).parameters.items():
            if name in held and held[name] is not parameter.default:
                arguments.append(f"{name}={self.spell(held[name], depth)}")
            elif parameter.default is parameter.empty:
                raise Unspellable
        return f"{self.name(kind)}({', '.join(arguments)})"

    def _function(self, function: types.FunctionType) -> str:
        """A test's own small function becomes a lambda."""
        code = function.__code__
        path = tracer.project_path(code.co_filename)
        is_the_checks = code.co_filename == "<check>" or (path and self._is_test(path))
        if not is_the_checks and "<" not in function.__qualname__:
            return self.name(function)
        if code.co_freevars or any(name in function.__globals__ for name in code.co_names):
            raise Unspellable
        text = "".join(linecache.getlines(code.co_filename))
        (node,) = (
            node
            for node in ast.walk(ast.parse(text))
            if isinstance(node, (ast.Lambda, ast.FunctionDef))
            if node.lineno == code.co_firstlineno
        )
        body = node.body if isinstance(node, ast.Lambda) else _returned(node)
        source = ast.get_source_segment(text, body) or "\n"
        if "\n" in source or function.__defaults__ or node.args.vararg or node.args.kwarg:
            raise Unspellable
        source = f"({source})" if isinstance(body, ast.Tuple) else source
        return f"lambda {', '.join(code.co_varnames[: code.co_argcount])}: {source}"


def _returned(function: ast.FunctionDef) -> ast.expr:
    (statement,) = function.body
    if not isinstance(statement, ast.Return) or statement.value is None:
        raise Unspellable
    return statement.value


def _name_in(namespace: dict[str, Any], thing: Any) -> str:
    for name, value in list(namespace.items()):
        if value is thing and name.isidentifier() and not name.startswith("__"):
            return name
    if isinstance(thing, types.ModuleType):
        package, dot, rest = thing.__name__.partition(".")
        return f"__import__({thing.__name__!r}){dot}{rest}" if dot else f"__import__({package!r})"
    qualified: str = getattr(thing, "__qualname__", "")
    if getattr(builtins, qualified, None) is thing:
        return qualified
    outer = qualified.partition(".")[0]
    home = getattr(thing, "__module__", None) or ""
    for name in (home.partition(".")[0].lstrip("_"), home):
        module = sys.modules.get(name)
        if module and outer and hasattr(module, outer):
            is_own = vars(module) is namespace
            return qualified if is_own else f"{_name_in(namespace, module)}.{qualified}"
    raise Unspellable
