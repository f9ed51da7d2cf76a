"""Makes a copy of the kernel's variables from what `capture` wrote, in the cells' namespace."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib.util
import io
import json
import os
import pickle
import shutil
import sys
import tempfile
import types
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, NoReturn

from bonsai_probe import values

_folder = ""
_spare: dict[str, dict[str, str]] = {}  # variables that are loaded only if some code names them
_pending: dict[str, list[bytes]] = {}  # settings of libraries that are not imported yet


class Uncopied(BaseException):
    """No `except Exception` of the user's should take this for a fault of their code."""


class Absent:
    """Stands for an object that cannot leave the kernel, such as a socket."""

    def __init__(self, what: str):
        self.__dict__["__what__"] = what

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # libraries ask any object for these
            raise AttributeError(name)
        self.__call__()

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        from bonsai_probe import report

        report.emit("uncopied", what=self.__dict__["__what__"])
        raise Uncopied(self.__dict__["__what__"])

    __iter__ = __next__ = __enter__ = __exit__ = __bool__ = __len__ = __str__ = __call__
    __getitem__ = __setitem__ = __contains__ = __add__ = __mul__ = __await__ = __call__


def namespace() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


def load(folder: str, remake: dict[str, list[str]], execute: Callable[[str], None]) -> None:
    """`remake` has, for an iterator that could not be copied, the cells that made and used it."""
    global _folder
    _folder = folder
    with open(os.path.join(folder, "index.json"), encoding="utf-8") as stream:
        index = json.load(stream)
    sys.path[:] = dict.fromkeys([*index["path"], *sys.path])
    for name in index["submodules"]:
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    variables = namespace()
    _load_variables(index["spare"])

    remade = {}
    for name, expected in index["uncopied"].items():
        for cell in remake.get(name, ()):
            with contextlib.suppress(BaseException):  # it may have raised in the kernel too
                execute(cell)
        is_same = position(variables.get(name)) == expected
        remade[name] = variables[name] if is_same else Absent(f"`{name}` ({expected[0]})")
    if remade:  # those cells changed other variables, a second time
        variables.clear()
        variables["__name__"] = "__main__"
        _load_variables(index["spare"])
        variables.update(remade)
    _load_settings()


def _load_variables(spare: dict[str, dict[str, str]]) -> None:
    _spare.update(spare)
    namespace().update({name: Absent(f"`{name}` ({spare[name]['type']})") for name in spare})
    with open(os.path.join(_folder, "read"), "rb") as stream:
        unpickler, loaded = pickle.Unpickler(stream), {}
        with contextlib.suppress(EOFError):
            while True:
                loaded.update(unpickler.load())
    namespace().update(loaded)
    load_spare([name for name in spare if spare[name]["needs"] in sys.modules])


def load_spare(names: Iterable[str]) -> None:
    variables = namespace()
    for name in [name for name in dict.fromkeys(names) if name in _spare]:
        path = os.path.join(_folder, _spare.pop(name)["file"])
        # A function brings its own copies of the variables that it reads.
        present = {key: value for key, value in variables.items() if type(value) is not Absent}
        if name not in present:
            with contextlib.suppress(Exception), open(path, "rb") as stream:
                variables[name] = pickle.load(stream)
        variables.update(present)


def _load_settings() -> None:
    """A library gets its settings now if it is loaded, and else when it is imported."""
    with open(os.path.join(_folder, "settings"), "rb") as stream:
        while stream.peek(1):
            module, call = pickle.load(stream)
            _pending.setdefault(module, []).append(call)
    for module in [module for module in _pending if module in sys.modules]:
        _configure(sys.modules[module])
    sys.meta_path.insert(0, _Configurer())


def _configure(module: types.ModuleType) -> None:
    for call in _pending.pop(module.__name__, ()):
        with contextlib.suppress(Exception):
            function, arguments = pickle.loads(call)
            getattr(module, function)(*arguments)


class _Configurer:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _pending:
            return None
        calls = _pending.pop(name)
        spec = importlib.util.find_spec(name)
        if spec and spec.loader:
            run = spec.loader.exec_module

            def run_and_configure(module: types.ModuleType) -> None:
                run(module)
                _pending[name] = calls
                _configure(module)

            spec.loader.exec_module = run_and_configure  # type: ignore[method-assign]
        return spec


def position(value: object) -> list[Any]:
    """What can be seen of an object that cannot be pickled: for a generator, how far it has got."""
    seen: list[Any] = [values.type_name(type(value))]
    if isinstance(value, types.GeneratorType) and value.gi_frame:
        variables = sorted(value.gi_frame.f_locals.items())
        seen += [value.gi_frame.f_lasti, [values.digest(item) for _, item in variables]]
    elif isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools"):
        inner = [item for held in gc.get_referents(value) for item in _items(held)]
        seen += [position(item) for item in inner if isinstance(item, Iterator)]
    return seen


def _items(held: object) -> Iterable[object]:
    return held if type(held) is tuple else [held]


# What pickles call, to make the objects that pickle itself cannot


def attempted(what: str, make: Callable[..., Any], *arguments: Any) -> Any:
    """One object that pickles but does not load must not cost the cell its other variables."""
    try:
        return make(*arguments)
    except Exception:
        return Absent(what)


def cached(function: Callable[..., Any], size: int | None) -> Callable[..., Any]:
    return functools.lru_cache(size)(function)


def reopen(path: str, mode: str, encoding: str | None, offset: int | None) -> IO[Any]:
    """A file that was open for writing is appended to, in a copy."""
    if mode == "closed":
        with io.StringIO() as closed:
            return closed
    if offset is None:
        is_copied = os.path.realpath(path).startswith(os.environ["BONSAI_COPY"] + os.sep)
        if not (is_copied and os.access(path, os.W_OK)):
            handle, copy = tempfile.mkstemp()
            os.close(handle)
            path = shutil.copyfile(path, copy)
        mode = mode.replace("w", "a").replace("x", "a")
    file = open(path, mode, encoding=encoding)  # noqa: SIM115
    if offset:
        file.seek(offset)
    return file


def database(contents: bytes, row_factory: Any, isolation_level: Any) -> Any:
    import sqlite3

    connection = sqlite3.connect(":memory:", isolation_level=isolation_level)
    if contents:  # bytes 18 and 19 ask for a write-ahead log, which needs a file
        connection.deserialize(contents[:18] + b"\1\1" + contents[20:])
    connection.row_factory = row_factory
    return connection


def cursor(connection: Any, has_query: bool) -> Any:
    """The rows that a cursor has yet to give cannot be read without taking them from it."""
    import sqlite3

    def guarded(name: str) -> Callable[..., Any]:
        def fetch(self: Any, *arguments: Any) -> Any:
            if self.description is None:
                Absent("rows of a query in progress")()
            return getattr(sqlite3.Cursor, name)(self, *arguments)

        return fetch

    fetches = {name: guarded(name) for name in ("fetchone", "fetchmany", "fetchall", "__next__")}
    return connection.cursor(type("Cursor", (sqlite3.Cursor,), fetches if has_query else {}))
