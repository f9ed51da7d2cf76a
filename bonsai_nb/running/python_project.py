"""What a Python project's tests need, and which runner they are written for."""

import configparser
import contextlib
import re
import tomllib
from collections.abc import Iterator
from importlib import metadata
from typing import Any, NamedTuple

from packaging.requirements import Requirement

from bonsai_nb.core.edits import text_of
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.snapshot import File, Files
from bonsai_nb.running.interpreter import PYTHON

_FOR_TESTS, _FOR_DEVELOPMENT = re.compile(r"test(s|ing)?$"), re.compile(r"dev(elop(ment)?)?$")
_TEST_FILE = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")
_NEEDS_PYTEST = re.compile(
    r"^(import pytest|from pytest|(async )?def test|class Test\w*(\(object\))?:)", re.M
)


class Needs(NamedTuple):
    arguments: list[str]  # for `uv pip install`
    requirements: list[str]
    is_opaque: bool  # only building the project would tell what else it needs


def needs(files: Files) -> Needs:
    with contextlib.suppress(AttributeError, TypeError):
        found = _needs(files)
        if all(isinstance(item, str) for item in [*found.arguments, *found.requirements]):
            return found
    raise InputError("A list of dependencies in pyproject.toml has the wrong shape.")


def _needs(files: Files) -> Needs:
    settings = _pyproject(files)
    project, poetry = settings.get("project", {}), settings.get("tool", {}).get("poetry", {})
    is_package = "setup.py" in files or "build-system" in settings
    lists = list(_lists(files, settings))
    # A list for development is often the size of a Linux distribution, so it comes second.
    chosen = [row for row in lists if _FOR_TESTS.match(row[1])]
    chosen = chosen or [r for r in lists if _FOR_DEVELOPMENT.match(r[1]) and "pytest" in str(r[2])]
    chosen += [row for row in lists if row[:2] == ("file", "")]

    required = [*project.get("dependencies", []), *(item for row in chosen for item in row[2])]
    extras = ",".join(name for kind, name, _, _ in chosen if kind == "extra")
    arguments = ["pytest"]
    if is_package:
        arguments += ["--editable", f".[{extras}]" if extras else "."]
    else:
        arguments += project.get("dependencies", [])
    for kind, _, items, path in chosen:
        if kind == "file":
            arguments += ["--requirements", path]
        elif kind != "extra" or not is_package:
            arguments += [item for item in items if not item.startswith("-")]
    builders = str(settings.get("build-system", {}).get("requires"))
    declared = "".join(text_of(p, files[p]) for p in ("setup.py", "setup.cfg") if p in files)
    is_opaque = bool(
        re.search("scm|vcs", builders)
        or "_require" in declared
        or len(poetry.get("dependencies", ())) > 1
    )
    return Needs(arguments, required, is_opaque)


def _pyproject(files: Files) -> dict[str, Any]:
    try:
        return tomllib.loads(text_of("", files.get("pyproject.toml", File(b""))))
    except (ValueError, RecursionError) as error:
        raise InputError(f"pyproject.toml is not valid TOML: {error}") from None


def _lists(files: Files, settings: dict[str, Any]) -> Iterator[tuple[str, str, list[str], str]]:
    """Every named list of requirements: its kind, its name, its items, and its file."""
    for name, items in settings.get("project", {}).get("optional-dependencies", {}).items():
        yield "extra", name, items, ""
    groups = settings.get("dependency-groups", {})
    for name in groups:
        yield "group", name, list(_group(groups, name, ())), ""
    for name, group in settings.get("tool", {}).get("poetry", {}).get("group", {}).items():
        yield "group", name, list(group.get("dependencies", {})), ""
    config = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        config.read_string(text_of("", files.get("setup.cfg", File(b""))))
    except configparser.Error:
        config.clear()  # the build will say what is wrong with it
    if config.has_section("options.extras_require"):
        for name, text in config.items("options.extras_require"):
            yield "extra", name, text.split("\n"), ""
    script = text_of("setup.py", files.get("setup.py", File(b""))).partition("extras_require")[2]
    for name in re.findall(r"""["'](test(?:s|ing)?)["']\s*:""", script):
        yield "extra", name, [], ""
    for path in files:
        pattern = r"(?:(\w+)[-_/])?requirements(?:[-_/](\w+))?\.txt"
        if found := re.fullmatch(pattern, path):
            lines = (
                line.partition("#")[0].strip() for line in text_of("", files[path]).split("\n")
            )
            yield "file", found[2] or found[1] or "", list(filter(None, lines)), path


def _group(groups: dict[str, Any], name: str, within: tuple[str, ...]) -> Iterator[str]:
    for item in groups.get(name, []) if name not in within else ():
        if isinstance(item, str):
            yield item
        else:
            yield from _group(groups, item.get("include-group", ""), (*within, name))


def is_satisfied_here(files: Files) -> bool:
    """Whether the Python that runs us already has all that the tests need."""
    wanted = needs(files)
    for text in filter(str.strip, wanted.requirements):
        try:
            requirement = Requirement(text)
            if not requirement.marker or requirement.marker.evaluate():
                if not requirement.specifier.contains(metadata.version(requirement.name), True):
                    return False
        except (ValueError, metadata.PackageNotFoundError):
            return False
    return not wanted.is_opaque


def needs_pytest(text: str) -> bool:
    return bool(_NEEDS_PYTEST.search(text)) or "unittest" not in text


def test_command(files: Files) -> tuple[str, ...]:
    tests = [path for path in files if _TEST_FILE.search(path) and b"def test" in files[path].data]
    if not tests:
        return ()
    settings = ("pyproject.toml", "setup.cfg", "tox.ini")
    is_configured = any(b"pytest" in files[path].data for path in settings if path in files)
    is_configured |= any(path.endswith(("conftest.py", "pytest.ini")) for path in files)
    in_folder = [path for path in tests if path.startswith(("tests/", "test/"))]
    folder = in_folder[0].partition("/")[0] if in_folder else ""
    if is_configured or any(_NEEDS_PYTEST.search(text_of(p, files[p])) for p in tests):
        # Otherwise one file that does not import would hide every test that a fix might break.
        return PYTHON, "-m", "pytest", "--continue-on-collection-errors"
    is_importable = not folder or f"{folder}/__init__.py" in files
    return PYTHON, "-m", "unittest", "discover", *(() if is_importable else ("-s", folder))
