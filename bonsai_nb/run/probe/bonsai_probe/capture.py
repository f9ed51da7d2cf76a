"""Pickles a kernel's variables, for `restore` to read in a confined interpreter.

Pickling calls the user's `__getstate__` and `__reduce__`, so this runs in a short-lived fork of
the kernel that has let go of the kernel's files and sockets. Nothing here may run in the kernel.
"""

from __future__ import annotations

import contextlib
import functools
import io
import json
import marshal
import os
import pickle
import sys
import threading
import types
import warnings
from collections.abc import Collection, Iterator, Mapping
from typing import IO, Any

import cloudpickle

from bonsai_probe import restore, values

# For the variables that the cell does not read, which a fix may turn to.
_SPARE_BYTES = 64 << 20
_ALL_SPARE_BYTES = 256 << 20
_THE_KERNELS_OWN = ("bonsai_nb", "IPython", "ipykernel", "comm", "zmq")
_KEPT_BY_LIBRARIES = [
    ("numpy.random", "get_state", "set_state"),
    ("torch", "get_rng_state", "set_rng_state"),
    ("decimal", "getcontext", "setcontext"),
]
_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}


class _TooLarge(BaseException):
    pass


class _Bounded:
    def __init__(self, stream: IO[bytes], room: int):
        self.stream = stream
        self.room = room

    def write(self, data: bytes) -> int:
        self.room -= memoryview(data).nbytes
        if self.room < 0:
            raise _TooLarge
        return self.stream.write(data)


class _Globals:
    """Stands for the namespace of the cells' functions, which is the cells' own again later."""

    def __reduce__(self) -> tuple[Any, ...]:
        return restore.namespace, ()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Never gives up on an object: what cannot be pickled becomes an `Absent`."""

    def __init__(self, stream: object, variables: dict[str, Any], paths: Mapping[str, str]):
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.globals_ref[id(variables)] = _Globals()
        self.paths = paths
        self.arrays = {id(v) for v in variables.values() if values.kind_of(v) == "array"}
        self.absences = 0

    def reducer_override(self, thing: Any) -> Any:
        try:
            return self.reduce(thing)
        except Exception:
            self.absences += 1
            return restore.Absent, (values.type_name(type(thing)),)

    def reduce(self, thing: Any) -> Any:
        kind = type(thing)
        name = values.type_name(kind)
        if kind is types.CodeType and thing.co_filename in self.paths:
            # cloudpickle drops the file's name, by which a frame is known as a cell's.
            return marshal.loads, (marshal.dumps(_in_file(thing, self.paths[thing.co_filename])),)
        if issubclass(kind, (type, types.FunctionType)):
            return super().reducer_override(thing)
        if name.partition(".")[0] in _THE_KERNELS_OWN and not kind.__module__.endswith("display"):
            raise TypeError
        if kind in _LOCKS:
            return _LOCKS[kind], ()
        if kind is type(functools.lru_cache(len)) and thing.__module__ == "__main__":
            return restore.cached, (thing.__wrapped__, thing.cache_info().maxsize)
        if kind in (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.BufferedRandom):
            return restore.attempted, (name, restore.reopen, *_place_in(thing))
        if name == "sqlite3.Connection":
            return restore.database, (_contents(thing), thing.row_factory, thing.isolation_level)
        if name == "sqlite3.Cursor":
            return restore.cursor, (thing.connection, thing.description is not None)
        if name == "numpy.ndarray" and id(thing.base) in self.arrays and _can_view(thing.base):
            offset = thing.ctypes.data - thing.base.ctypes.data
            return kind, (thing.shape, thing.dtype, thing.base, offset, thing.strides)
        if kind in self.dispatch_table:
            return self.dispatch_table[kind](thing)
        if kind is pickle.PickleBuffer:
            return NotImplemented
        reduced = thing.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        if isinstance(reduced, str) and getattr(thing, "__module__", None) == "__main__":
            raise TypeError  # a name that only the kernel could look up
        if isinstance(reduced, str):
            return NotImplemented
        if (
            reduced[0] is kind
        ):  # its constructor may want other arguments, as an exception's often does
            return (restore.attempted, (name, kind, *reduced[1]), *reduced[2:])
        return reduced


def _can_view(base: Any) -> bool:
    return bool(base.flags.c_contiguous and not base.dtype.hasobject)


def _in_file(code: types.CodeType, path: str) -> types.CodeType:
    constants = (_in_file(c, path) if isinstance(c, types.CodeType) else c for c in code.co_consts)
    return code.replace(co_filename=path, co_consts=tuple(constants))


def _place_in(file: Any) -> tuple[Any, ...]:
    if file.closed:
        return (os.devnull, "closed", None, 0)
    if not isinstance(file.name, str) or not os.path.isfile(file.name):
        raise TypeError
    position = None if file.writable() else file.tell()  # which would flush
    return file.name, file.mode, getattr(file, "encoding", None), position


def _contents(connection: Any) -> bytes:
    is_empty = not connection.execute("pragma page_count").fetchone()[0]
    return b"" if is_empty else bytes(connection.serialize())


def write(
    folder: str, variables: dict[str, Any], names: Collection[str], plan: Mapping[str, Any]
) -> None:
    """Of `names`, those in `plan["reads"]` share one pickle, so that aliases stay aliases."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))
    warnings.simplefilter("ignore")
    settings = list(_settings(plan))
    read = [name for name in plan["reads"] if name in variables]
    uncopied = {}
    with open(os.path.join(folder, "read"), "wb") as stream:
        pickler = _Pickler(stream, variables, plan["paths"])
        for name in read:
            value, before = variables[name], pickler.absences
            pickler.dump({name: value})
            if pickler.absences > before and isinstance(value, Iterator):
                uncopied[name] = restore.position(value)
        held = pickler.memo.copy()
        shared = {name: variables[name] for name in names if id(variables[name]) in held}
        pickler.dump(shared)

    spare, room = {}, _ALL_SPARE_BYTES
    for number, name in enumerate(name for name in names if name not in {*read, *shared}):
        value, path = variables[name], os.path.join(folder, str(number))
        with open(path, "wb") as stream:
            try:
                bounded = _Bounded(stream, min(room, _SPARE_BYTES))
                _Pickler(bounded, variables, plan["paths"]).dump(value)
                room -= stream.tell()
            except (_TooLarge, Exception):
                stream.truncate(0)
        kind = values.type_name(type(value))
        spare[name] = {"file": str(number), "type": kind, "needs": _package(value)}

    with open(os.path.join(folder, "settings"), "wb") as stream:
        for module, *call in settings:
            with contextlib.suppress(Exception):  # nested, as reading a call imports its library
                stream.write(pickle.dumps((module, cloudpickle.dumps(call))))
    index = {
        "spare": spare,
        "uncopied": uncopied,
        "path": plan["path"],
        "submodules": list(_submodules([variables[name] for name in read], plan["words"])),
    }
    with open(os.path.join(folder, "index.json"), "w", encoding="utf-8") as text:
        json.dump(index, text)


def _package(value: object) -> str:
    """The module that loading it is sure to import."""
    if isinstance(value, types.ModuleType):
        return value.__name__
    owner = value if isinstance(value, (type, types.FunctionType)) else type(value)
    return str(owner.__module__)


def _submodules(read: list[object], words: Collection[str]) -> Iterator[str]:
    """After `import scipy.stats`, importing `scipy` is not enough."""
    packages = {value.__name__ for value in read if isinstance(value, types.ModuleType)}
    for name in list(sys.modules):
        package, *rest = name.split(".")
        if package in packages and rest and set(rest) <= set(words):
            yield name


def _settings(plan: Mapping[str, Any]) -> Iterator[tuple[str, str, tuple[Any, ...]]]:
    """State that libraries keep for themselves: a module, a function of it, and its arguments."""
    yield "random", "setstate", (plan["random"],)  # which a fork has already reseeded
    for name, getter, setter in _KEPT_BY_LIBRARIES:
        if name in sys.modules:
            yield name, setter, (getattr(sys.modules[name], getter)(),)
    if "numpy" in sys.modules:
        modes = sys.modules["numpy"].geterr()
        yield "numpy", "seterr", (None, *map(modes.get, ("divide", "over", "under", "invalid")))
    if config := sys.modules.get("pandas._config.config"):
        for key, option in config._registered_options.items():
            with contextlib.suppress(Exception):
                if (value := config.get_option(key)) != option.defval:
                    yield "pandas", "set_option", (key, value)
