"""Where a user's Python environments are. This reads variables and files, and starts no manager."""

import base64
import contextlib
import hashlib
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs
from packaging.utils import canonicalize_name

CONDA_FILES = ("environment.yml", "environment.yaml")


def activated() -> tuple[list[Path], list[Path]]:
    """Those that the user chose, and conda's base, which most shells activate unasked."""
    names = ("VIRTUAL_ENV", "CONDA_PREFIX")  # a virtualenv may be activated on top of conda
    prefixes = [Path(os.environ[name]) for name in names if os.path.isabs(os.environ.get(name, ""))]
    if os.environ.get("CONDA_DEFAULT_ENV") != "base":
        return prefixes, []
    base = [prefix for prefix in prefixes if prefix == Path(os.environ.get("CONDA_PREFIX", ""))]
    return [prefix for prefix in prefixes if prefix not in base], base


def managed(folder: Path) -> Iterator[Path]:
    """Where this project's manager would have put its environment, likeliest first."""
    if name := os.environ.get("UV_PROJECT_ENVIRONMENT"):
        yield folder / name
    yield from in_pixi(folder)
    if python := _text(folder / ".pdm-python").strip():
        yield (folder / python).parent.parent
    if name := _project_name(folder):
        # Both name the environment after the project, and a digest of its path.
        digest = hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(folder)))).digest()
        key = base64.urlsafe_b64encode(digest).decode()[:8]
        newest = sorted(_poetry_folder().glob(f"*-{key}-py*"), key=os.path.getmtime, reverse=True)
        yield from newest
        data = os.environ.get("HATCH_DATA_DIR") or platformdirs.user_data_dir("hatch", False)
        hatch = Path(data, "env", "virtual", name, key)
        yield from [hatch / "test", *sorted(hatch.glob("hatch-test*"), reverse=True), hatch / name]
    for path in CONDA_FILES:
        if named := re.search(r"""^name:\s*["']?([\w.-]+)""", _text(folder / path), re.MULTILINE):
            known = map(Path, _text(Path.home() / ".conda" / "environments.txt").splitlines())
            yield from (prefix for prefix in known if prefix.name == named[1])


def in_pixi(folder: Path) -> list[Path]:
    return [folder / ".pixi" / "envs" / name for name in ("test", "default")]


def _poetry_folder() -> Path:
    cache = os.environ.get("POETRY_CACHE_DIR") or platformdirs.user_cache_dir("pypoetry", False)
    return Path(os.environ.get("POETRY_VIRTUALENVS_PATH") or Path(cache, "virtualenvs"))


def _project_name(folder: Path) -> str:
    with contextlib.suppress(ValueError, RecursionError, AttributeError, TypeError):
        settings: dict[str, Any] = tomllib.loads(_text(folder / "pyproject.toml"))
        name = settings.get("project", {}).get("name") or folder.name
        return canonicalize_name(name) if settings else ""
    return ""  # whoever reads its dependencies will say what is wrong with it


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    except OSError:
        return ""
