"""Projects that list their dependencies for conda or pixi."""

import re
import shutil
from collections.abc import Iterator
from typing import Any

from bonsai_nb.core.edits import text_of
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.snapshot import Files
from bonsai_nb.run.environments import CONDA_FILES
from bonsai_nb.run.python_managers import read_toml

_SPEC = re.compile(r"(?:[\w/-]+::)?([\w.-]+)\s*([^\s\[]*)")
# Well-known packages whose modules have other names: on PyPI, and in an import.
_RENAMED = {
    "pytorch": ("torch", "torch"),
    "matplotlib-base": ("matplotlib", "matplotlib"),
    "scikit-learn": ("scikit-learn", "sklearn"),
    "scikit-image": ("scikit-image", "skimage"),
    "pyyaml": ("pyyaml", "yaml"),
    "pillow": ("pillow", "PIL"),
    "beautifulsoup4": ("beautifulsoup4", "bs4"),
}


def pixi_settings(files: Files) -> dict[str, Any]:
    tools = read_toml(files, "pyproject.toml").get("tool", {})
    return read_toml(files, "pixi.toml") or tools.get("pixi", {})


def installer(files: Files) -> tuple[tuple[str, ...], str] | None:
    """The command that makes the environment, and where; None if its program is not on PATH."""
    if (settings := pixi_settings(files)) and shutil.which("pixi"):
        name = "test" if "test" in settings.get("environments", {}) else "default"
        exact = ("--frozen",) if "pixi.lock" in files else ()
        return ("pixi", "install", *exact, "--environment", name), f".pixi/envs/{name}"
    path = next((path for path in CONDA_FILES if path in files), None)
    program = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if path and program:
        prefix = "{env}/venv"
        return (program, "env", "create", "--yes", "--prefix", prefix, "--file", path), prefix
    return None


def requirements(files: Files) -> list[str]:
    """What PyPI has of them. A conda package's namesake there may be anything, so it counts only
    if the project imports it.
    """
    specs, found = _listed(files)
    if not specs:
        return found
    code = b"\n".join(file.data for path, file in files.items() if path.endswith(".py"))
    imported = {name.decode() for name in re.findall(rb"(?m)^[ \t]*(?:from|import) (\w+)", code)}
    for spec in filter(None, map(_SPEC.match, specs)):
        name, module = _RENAMED.get(spec[1], (spec[1], spec[1].replace("-", "_")))
        if module in imported:
            found.append(name + ",".join(_bounds(spec[2])))
    return found


def _listed(files: Files) -> tuple[list[str], list[str]]:
    """The conda packages, and those that are asked of PyPI."""
    if settings := pixi_settings(files):
        tables = [settings, settings.get("feature", {}).get("test", {})]

        def rows(key: str) -> list[tuple[str, str]]:
            pairs = (pair for table in tables for pair in table.get(key, {}).items())
            return [
                (name, bound.replace(" ", "")) for name, bound in pairs if isinstance(bound, str)
            ]

        from_pypi = [name + ",".join(_bounds(bound)) for name, bound in rows("pypi-dependencies")]
        return [f"{name} {bound}" for name, bound in rows("dependencies")], from_pypi
    for path in (path for path in CONDA_FILES if path in files):
        import yaml

        try:
            items = (yaml.load(text_of(path, files[path]), yaml.BaseLoader) or {}).get(
                "dependencies"
            )
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{path} is not valid YAML: {error}") from None
        pips = [
            line for item in items or () if isinstance(item, dict) for line in item.get("pip", ())
        ]
        specs = [item for item in items or () if isinstance(item, str)]
        return specs, [line for line in pips if not line.startswith(("-", "."))]
    return [], []


def _bounds(text: str) -> Iterator[str]:
    """To conda, `=1.2` is any 1.2.x, and a further `=` begins the name of a build."""
    for sign, version in re.findall(r"(?:^|,)([<>!~=]*)(\d[\w.*]*)", text.rpartition("|")[2]):
        yield f"=={version.rstrip('.*')}.*" if sign in ("", "=") else sign + version
