"""A bounded summary and a digest of any value.

No method that the user wrote is called, not even `__repr__`, so looking at a value cannot change
it or hang. NumPy, pandas and polars are used only when the value shows that they are loaded.
"""

from __future__ import annotations

import array as array_module
import ast
import collections
import contextlib
import hashlib
import itertools
import sys
import types
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

_TEXT = 200
_ITEMS = 6  # shown of a container
_COLUMNS = 100
_NAMES = 200
# Past any of these a value has no digest, since one of a part would call different values equal.
_DEPTH = 100
_STEPS = 2_000_000
_ARRAY_ITEMS = 100_000_000
_CHUNK = 1 << 20

_SEQUENCES = (list, tuple, collections.deque)
_STORAGE = (types.GetSetDescriptorType, types.MemberDescriptorType)
_DEFINITIONS = (type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType)
# Modules whose instances are what they print.
_LITERAL = ("datetime", "decimal", "fractions", "pathlib", "uuid", "zoneinfo", "ipaddress")
_STATELESS = ("_thread.lock", "_thread.RLock", "logging.Logger", "logging.RootLogger")
_KINDS = {
    "numpy.ndarray": "array",
    "numpy.generic": "number",
    "numpy.dtype": "literal",
    "pandas.DataFrame": "table",
    "pandas.Series": "column",
    "pandas.Index": "column",
    "pandas.ExtensionArray": "column",
    "pandas.ExtensionDtype": "literal",
    "polars.DataFrame": "table",
    "polars.Series": "column",
    "enum.Enum": "member",
    "range": "literal",
    "ellipsis": "literal",
}


class _Opaque(Exception):
    """The value holds something that cannot be read, or too much."""


def summarize(value: object, with_digest: bool = True) -> dict[str, Any]:
    """The fields of the host's `Value`. Those that do not apply are left out."""
    summary: dict[str, Any] = {"type": type_name(type(value))}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with contextlib.suppress(Exception):
            summary.update(_schema(value))
        summary["text"] = text(value)
        if with_digest:
            summary["digest"] = digest(value)
    return summary


def digest(value: object) -> str:
    """The same in every process for equal values; empty if the value cannot be read whole."""
    try:
        return _hash(_Reader().token(value, 0))
    except Exception:
        return ""


def text(value: object) -> str:
    try:
        shown = _text(value, 3)
    except Exception:
        shown = f"<{type_name(type(value))}>"
    return shown if len(shown) <= _TEXT else shown[: _TEXT - 3] + "..."


def type_name(kind: type) -> str:
    """`pandas.DataFrame`, wherever inside its package a release keeps the class."""
    module = type.__getattribute__(kind, "__module__")
    name: str = type.__getattribute__(kind, "__name__")
    package = module.partition(".")[0] if type(module) is str else ""
    return name if package in ("", "builtins", "__main__") else f"{package}.{name}"


def kind_of(value: object) -> str:
    """How to read a library's value: "array", "table", "column", ..., or "" for any other."""
    bases = type.__getattribute__(type(value), "__mro__")
    found = next((_KINDS[name] for name in map(type_name, bases) if name in _KINDS), "")
    module = str(type.__getattribute__(type(value), "__module__"))
    is_pandas_scalar = module == "pandas" or module.startswith("pandas._libs")
    if not found and (module.partition(".")[0] in _LITERAL or is_pandas_scalar):
        return "literal" if type(value).__repr__ is not object.__repr__ else ""
    return found


def is_definition(value: object) -> bool:
    return issubclass(type(value), _DEFINITIONS)


def bindings(namespace: dict[str, Any]) -> dict[str, int]:
    """What to give `assigned` later. It keeps no object alive."""
    return {name: id(value) for name, value in namespace.items()}


def assigned(
    namespace: dict[str, Any], before: dict[str, int], code: ast.AST
) -> dict[str, dict[str, Any]]:
    """Summaries of the variables that `code` bound, or that it may have changed in place."""
    changed = set(written(code))
    names = [
        name
        for name, value in list(namespace.items())
        if type(name) is str and not name.startswith("_") and not is_definition(value)
        if name in changed or before.get(name) != id(value)
    ]
    return {name: summarize(namespace[name]) for name in names[-_NAMES:]}


def written(node: ast.AST) -> Iterator[str]:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)):
        return
    target = None
    if isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del)):
        target = node
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        target = node.value.func  # a method that is called for its effect
    while isinstance(target, (ast.Attribute, ast.Subscript)):
        target = target.value
    if isinstance(target, ast.Name):
        yield target.id
    for child in ast.iter_child_nodes(node):
        yield from written(child)


def fields(value: object) -> dict[str, Any]:
    """An object's own attributes, read without its properties or `__getattr__`."""
    found: dict[str, Any] = {}
    for base in type.__getattribute__(type(value), "__mro__"):
        members = type.__getattribute__(base, "__dict__")
        for name, member in members.items():
            is_slot = type(member) is types.MemberDescriptorType and "__slots__" in members
            is_dict = name == "__dict__" and type(member) in _STORAGE
            if is_slot or is_dict:
                with contextlib.suppress(AttributeError):
                    held = member.__get__(value)
                    found.update(held if is_dict else {name: held})
    return found


def _base(value: object, *bases: type) -> Any:
    """The built-in type whose own methods read `value`, whatever a subclass overrides."""
    return next((base for base in bases if issubclass(type(value), base)), None)


def _is_polars(value: object) -> bool:
    return any(type_name(base).startswith("polars.") for base in type(value).__mro__)


def _columns(table: Any) -> Iterable[Any]:
    return table.get_columns() if _is_polars(table) else (column for _, column in table.items())


def _nulls(column: Any) -> int:
    return int(column.null_count() if _is_polars(column) else column.isna().sum())


def _schema(value: Any) -> Iterator[tuple[str, Any]]:
    kind = kind_of(value)
    if kind in ("array", "table", "column"):
        yield "shape", [int(size) for size in value.shape]
    if kind == "table":
        names = list(value.columns[:_COLUMNS])
        yield "columns", [name[:_TEXT] if type(name) is str else text(name) for name in names]
        yield "dtypes", [str(dtype)[:_TEXT] for dtype in list(value.dtypes)[:_COLUMNS]]
        if _is_polars(value):
            yield "nulls", sum(map(_nulls, _columns(value)))
        else:
            yield "nulls", int(value.isna().to_numpy().sum())
    elif kind == "column":
        yield "dtypes", [str(value.dtype)[:_TEXT]]
        yield "nulls", _nulls(value)
    elif kind == "array":
        yield "dtypes", [str(value.dtype)[:_TEXT]]
        if value.dtype.kind in "fcmM" and value.size <= _ARRAY_ITEMS:
            yield "nulls", int((value != value).sum())
    elif base := _base(value, *_SEQUENCES, dict, set, frozenset, str, bytes, bytearray):
        yield "shape", [base.__len__(value)]


def _text(value: Any, depth: int) -> str:
    def listed(items: Iterable[Any], count: int) -> str:
        shown = [_text(item, depth - 1) for item in itertools.islice(items, _ITEMS if depth else 0)]
        return ", ".join([*shown, "..."] if count > len(shown) else shown)

    kind, name = kind_of(value), type_name(type(value))
    if value is None or type(value) is bool or kind == "literal":
        return repr(value)
    if kind == "member":
        return f"{name}.{fields(value)['_name_']}"
    if kind == "number":
        return _text(value.item(), depth) if value.dtype.kind in "biufcUS" else str(value)
    if kind == "array":
        return f"[{listed(value.flat, value.size)}]"
    if kind == "column":
        head = value.head(_ITEMS) if hasattr(type(value), "head") else value[:_ITEMS]
        return f"[{listed(head, len(value))}]"
    if kind == "table":
        head = value.head(3)
        rows = head.rows() if _is_polars(value) else head.iloc[:, : _ITEMS + 1].to_numpy(object)
        return f"[{listed(map(tuple, rows), len(value))}]"
    if base := _base(value, str, bytes, bytearray):
        return repr(base.__getitem__(value, slice(_TEXT)))
    if _base(value, int) and int.bit_length(value) > 3 * _TEXT:
        return f"<int of {int.bit_length(value)} bits>"
    if base := _base(value, int, float, complex):
        return str(base.__repr__(value))
    if base := _base(value, *_SEQUENCES):
        inside = listed(base.__iter__(value), base.__len__(value))
        if base is tuple:
            return f"({inside},)" if tuple.__len__(value) == 1 else f"({inside})"
        return f"[{inside}]"
    if base := _base(value, set, frozenset):
        count = base.__len__(value)
        items = itertools.islice(base.__iter__(value), 1000 if depth else 0)
        shown = sorted(_text(item, 0) for item in items)[:_ITEMS]
        return "{" + ", ".join([*shown, "..."][:count]) + "}" if count else "set()"
    if is_definition(value):
        return f"<{name} {_defined_name(value)}>"
    is_dict = _base(value, dict)
    pairs = dict.items(value) if is_dict else [p for p in fields(value).items() if p[0][:1] != "_"]
    shown = [
        (f"{_text(key, 0)}: " if is_dict else f"{key}=") + _text(item, depth - 1)
        for key, item in itertools.islice(pairs, _ITEMS if depth else 0)
    ]
    inside = ", ".join([*shown, "..."] if len(pairs) > len(shown) else shown)
    if is_dict:
        return "{" + inside + "}"
    return f"{name.rpartition('.')[2]}({inside})" if inside else f"<{name}>"


def _defined_name(value: Any) -> str:
    if _base(value, type):
        return type_name(value)
    return str(fields(value)["__name__"] if _base(value, types.ModuleType) else value.__qualname__)


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def _number(value: Any) -> str:
    """1, 1.0 and True are equal, so they are spelt alike."""
    if _base(value, complex):
        return _number(value.real) + (f"+{_number(value.imag)}j" if value.imag else "")
    if _base(value, int):
        return hex(value)
    return hex(float.__trunc__(value)) if float.is_integer(value) else float.hex(value)


class _Reader:
    """Spells a value as a short token, which is the same for equal values."""

    def __init__(self) -> None:
        self.steps = 0
        self.seen: dict[int, tuple[object, str]] = {}  # holds each object, so no id is reused

    def token(self, value: Any, depth: int) -> str:
        kind = type(value)
        if kind is str:
            return f"s{len(value)}:{value}"
        if kind is int or kind is float or kind is bool:
            return _number(value)
        if value is None:
            return "None"
        if id(value) not in self.seen:
            self.spend(10)
            if depth > _DEPTH:
                raise _Opaque
            self.seen[id(value)] = (value, f"cycle {depth}")
            self.seen[id(value)] = (value, self.read(value, depth + 1))
        return self.seen[id(value)][1]

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > _STEPS:
            raise _Opaque

    def join(self, label: str, items: Iterable[Any], depth: int) -> str:
        return _hash(label + ",".join([self.token(item, depth) for item in items]))

    def read(self, value: Any, depth: int) -> str:
        kind, name = kind_of(value), type_name(type(value))
        if kind == "number" and value.dtype.kind in "biufcUS" and value.dtype.char not in "gG":
            return self.token(value.item(), depth)
        if kind in ("literal", "number"):
            return _hash(repr(value))
        if kind == "member":
            return _text(value, 0)
        if kind == "array":
            return self.array(value, depth)
        if kind == "column":
            return _hash(self.column(value, depth) + self.labels(value, depth))
        if kind == "table":
            columns = "".join(self.column(column, depth) for column in _columns(value))
            names = self.join("table", list(value.columns), depth)
            return _hash(names + columns + self.labels(value, depth))
        if _base(value, int, float, complex):
            return _number(value)
        if _base(value, str):
            return self.token(str.__str__(value), depth)
        if _base(value, bytes, bytearray):
            return hashlib.sha256(value).hexdigest()
        if base := _base(value, *_SEQUENCES, set, frozenset, dict):
            self.spend(base.__len__(value))
            if base in _SEQUENCES:
                return self.join(base.__name__, base.__iter__(value), depth)
            if base is dict:
                return self.mapping("dict", dict.items(value), depth)
            tokens = [self.token(item, depth) for item in base.__iter__(value)]
            return _hash("set" + ",".join(sorted(tokens)))
        if _base(value, types.FunctionType):
            return self.join("function", (value.__code__, value.__defaults__), depth)
        if _base(value, types.CodeType):
            return self.join("code", (value.co_code, value.co_names, value.co_consts), depth)
        if is_definition(value):
            return _hash(_defined_name(value))
        if name in _STATELESS:
            return name
        return self.instance(value, depth)

    def mapping(self, label: str, pairs: Iterable[tuple[Any, Any]], depth: int) -> str:
        tokens = [f"{self.token(key, depth)}={self.token(item, depth)}" for key, item in pairs]
        return _hash(label + ",".join(sorted(tokens)))

    def instance(self, value: Any, depth: int) -> str:
        name = type_name(type(value))
        if name in ("dict_keys", "dict_values", "dict_items"):
            self.spend(len(value))
            return self.join(name, value, depth)
        bases = type.__getattribute__(type(value), "__mro__")
        native = next(base for base in bases if _is_native(base))
        if native is object:
            # pandas fills `_cache` as an object is used.
            state = [pair for pair in fields(value).items() if pair[0] != "_cache"]
            return self.mapping(name.rpartition(".")[2], state, depth)
        if hasattr(native, "__next__") or native.__reduce__ is object.__reduce__:
            raise _Opaque
        return self.join(name, native.__reduce__(value)[1:3], depth)

    def array(self, array: Any, depth: int) -> str:
        numpy = sys.modules["numpy"]
        if array.size > _ARRAY_ITEMS:
            raise _Opaque
        total = hashlib.sha256(repr(array.shape).encode())
        if type_name(type(array)) == "numpy.MaskedArray":
            total.update(numpy.ma.getmaskarray(array).tobytes())
            array = array.filled()
        array = numpy.asarray(array)
        flat = array.reshape(-1) if array.flags.c_contiguous or array.ndim == 1 else array.flat
        kind = array.dtype.kind
        for start in range(0, array.size, _CHUNK):
            part = flat[start : start + _CHUNK]
            if kind in "iu" and max(int(part.max()), -int(part.min())) > 2**53:
                total.update(b"int" + part.astype("<u8").tobytes())
            elif kind in "biufc":
                part = part.astype("<c16" if kind == "c" else "<f8")
                part += 0.0  # -0.0 becomes 0.0
                part[part != part] = numpy.nan
                total.update(part)
            elif kind in "mM":
                total.update(self.times(part))
            else:
                total.update(self.items(part.tolist(), depth))
        return total.hexdigest()

    def times(self, part: Any) -> bytes:
        """In the coarsest unit that loses nothing, since libraries differ in which they choose."""
        for unit in ("s", "ms", "us", "ns"):
            coarse = part.astype(f"<{part.dtype.kind}8[{unit}]")
            if ((coarse == part) | (part != part)).all():
                part = coarse
                break
        return bytes(part.dtype.str.encode() + part.tobytes())

    def items(self, items: list[Any], depth: int) -> bytes:
        with contextlib.suppress(TypeError):  # text alone, the usual case, is joined in one step
            joined = "\0".join(items)
            if joined.count("\0") == len(items) - 1:
                return b"text" + joined.encode("utf-8", "surrogatepass")
        self.spend(len(items) // 4)
        return self.join("items", items, depth).encode()

    def column(self, column: Any, depth: int) -> str:
        if _is_polars(column):
            # Not through NumPy, which may not be loaded. Its hashes hold for one release of polars.
            wide = column.cast(int, strict=False) if column.dtype.is_integer() else column
            if not column.dtype.is_numeric() or wide.null_count() != column.null_count():
                return hashlib.sha256(self.items(column.to_list(), depth)).hexdigest()
            hashes = array_module.array("Q", wide.hash(0).to_list())
            return hashlib.sha256(hashes).hexdigest()
        if type_name(type(column)) == "pandas.MultiIndex":
            levels = map(column.get_level_values, range(column.nlevels))
            return "".join(self.column(level, depth) for level in levels)
        if getattr(column.dtype, "tz", None):
            return str(column.dtype.tz) + self.array(column.to_numpy("datetime64[ns]"), depth)
        return _arrow_text(column) or self.array(sys.modules["numpy"].asarray(column), depth)

    def labels(self, value: Any, depth: int) -> str:
        is_labelled = not _is_polars(value) and hasattr(type(value), "iloc")
        return self.column(value.index, depth) if is_labelled else ""


def _arrow_text(column: Any) -> str:
    """What `_Reader.array` would give for a column of text, without making an object of each."""
    is_arrow = getattr(column.dtype, "storage", "") == "pyarrow" and column.dtype.type is str
    if not is_arrow or not 0 < len(column) <= _CHUNK or column.isna().any():
        return ""
    arrow, compute = sys.modules["pyarrow"], sys.modules["pyarrow.compute"]
    strings = arrow.chunked_array(getattr(column, "array", column).__arrow_array__())
    lists = arrow.LargeListArray.from_arrays([0, len(column)], strings.combine_chunks())
    joined = (
        compute.binary_join(lists, arrow.scalar("\0", strings.type))[0].as_buffer().to_pybytes()
    )
    if joined.count(0) != len(column) - 1:
        return ""
    return hashlib.sha256(repr(column.shape).encode() + b"text" + joined).hexdigest()


def _is_native(kind: type) -> bool:
    """Whether instances keep state in C, where `fields` does not see it."""
    members = type.__getattribute__(kind, "__dict__")
    is_heap_type = type.__getattribute__(kind, "__flags__") & (1 << 9)
    if kind is types.SimpleNamespace or type_name(kind) == "typing.Generic":
        return False
    return not is_heap_type or type(members.get("__new__")) is types.BuiltinFunctionType
