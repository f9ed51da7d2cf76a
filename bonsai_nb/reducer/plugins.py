"""Python modules that the user names, which add passes, adapters, package managers and oracles."""

import importlib.util
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from bonsai_nb.core.errors import InputError
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.reducer.options import Options
from bonsai_nb.reducer.oracle import Predicate

API_VERSION = 1
_KINDS = ("passes", "adapters", "package_managers", "oracles")
Components = dict[str, Callable[..., Any]]  # by plugin/component


@dataclass
class Plugins:
    passes: Components = field(default_factory=dict)
    adapters: Components = field(default_factory=dict)
    package_managers: Components = field(default_factory=dict)
    oracles: Components = field(default_factory=dict)
    predicate: Predicate | None = None
    prints: dict[str, str] = field(default_factory=dict)  # each module's version and content


def load_plugins(options: Options, place: Path) -> Plugins:
    plugins = Plugins()
    for specifier in options.plugin:
        module, content = _load(_file_of(specifier, place))
        name, version = getattr(module, "NAME", None), getattr(module, "VERSION", None)
        if (found := getattr(module, "API_VERSION", None)) != API_VERSION:
            raise InputError(
                f"The plugin {specifier} has API_VERSION {found}, and needs {API_VERSION}."
            )
        if not (
            isinstance(name, str) and re.fullmatch(r"[\w.-]+", name) and isinstance(version, str)
        ):
            raise InputError(f"The plugin {specifier} needs a one-word NAME, and a VERSION.")
        if name in plugins.prints:
            raise InputError(f"Two plugins are named {name}.")
        plugins.prints[name] = f"{version} {content}"
        for kind in _KINDS:
            offered = getattr(module, kind, {})
            if not isinstance(offered, dict) or not all(map(callable, offered.values())):
                raise InputError(f"In the plugin {name}, {kind} must map names to functions.")
            named = {f"{name}/{key}": function for key, function in offered.items()}
            getattr(plugins, kind).update({key: partial(_call, key, f) for key, f in named.items()})
    if options.oracle:
        module, plugins.prints["<oracle>"] = _load(options.oracle)
        if not callable(function := getattr(module, "oracle", None)):
            raise InputError(f"{options.oracle.name} must define a function oracle(run).")
        plugins.predicate = partial(_call, options.oracle.name, function)
    elif options.plugin_oracle:
        if options.plugin_oracle not in plugins.oracles:
            known = ", ".join(plugins.oracles) or "none"
            raise InputError(
                f"No plugin has the oracle {options.plugin_oracle!r}. They have: {known}."
            )
        plugins.predicate = plugins.oracles[options.plugin_oracle]
    return plugins


def _file_of(specifier: str, place: Path) -> Path:
    if not re.fullmatch(r"[\w.]+", specifier) or re.search(r"\.(py|m?js)$", specifier):
        return place / specifier
    try:
        spec = importlib.util.find_spec(specifier)
    except (ImportError, ValueError):
        spec = None
    if not spec or not spec.origin:
        raise InputError(f"There is no module {specifier} to load as a plugin.")
    return Path(spec.origin)


def _load(path: Path) -> tuple[ModuleType, str]:
    """Without importing it, which would write bytecode into the user's project."""
    if path.suffix != ".py":
        raise InputError(f"Plugins and oracles are Python files, and {path.name} is not.")
    try:
        source = path.read_bytes()
        content = fingerprint(source.hex())
        module = sys.modules[f"bonsai_plugin_{content}"] = ModuleType(f"bonsai_plugin_{content}")
        module.__file__ = str(path)
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"Cannot load {path.name}: {type(error).__name__}: {error}") from error
    return module, content


def _call(name: str, function: Callable[..., Any], *arguments: object) -> Any:
    try:
        answer = function(*arguments)
        return list(answer) if hasattr(answer, "__next__") else answer
    except Exception as error:
        raise InputError(f"{name} raised {type(error).__name__}: {error}") from error
