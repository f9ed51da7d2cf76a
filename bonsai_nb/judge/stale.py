"""A change is not judged if the run used an older build of it, or an installed copy."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from bonsai_nb.core.check import Objection
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import File, Files
from bonsai_nb.languages.table import is_compiled, language_of
from bonsai_nb.run.observation import Observation
from bonsai_nb.run.witnessed import Witnessed

_LISTS = re.compile(
    r"(requirements|constraints)[\w.-]*\.(txt|in)|environment\.ya?ml|Pipfile|go\.mod"
    r"|.*\.lock|package-lock\.json|pnpm-lock\.yaml"
)


def not_run(
    old: Files, new: Files, paths: list[str], parts: list[Observation], project: Project
) -> Iterator[Objection]:
    """`paths` are those that differ. `parts` are the runs of the check and of added tests."""
    reads = {path for part in parts for path in part.reads or ()}
    seen = replace(
        parts[0], reads=reads or None, witnessed=Witnessed.joined(p.witnessed for p in parts)
    )
    for path in paths:
        is_unread = seen.reads is not None and path not in seen.reads
        if is_compiled(path):
            if _has_old_build(path, seen) and (
                is_unread or (seen.reads is None and seen.witnessed.native)
            ):
                yield Objection("old build", path)
        elif path.endswith(".py"):
            # Where reading is not seen, an installed package of the same name is evidence enough.
            if (is_unread or seen.reads is None) and _top_name(
                path, new
            ) in seen.witnessed.installed:
                yield Objection("installed copy", path)
        elif language_of(path) in ("javascript", "typescript") and is_unread and path in old:
            if _has_built_twin(path, seen, project):
                yield Objection("old build", path)
            elif _is_installed(path, old, project):
                yield Objection("installed copy", path)


def _has_old_build(path: str, seen: Observation) -> bool:
    """A Python that loads nothing compiled and starts nothing does not depend on such a file."""
    witnessed = seen.witnessed
    names = {part.partition(".")[0].lstrip("_") for part in path.split("/")}
    is_installed = bool(names & {name.lstrip("_") for name in witnessed.installed})
    return (
        witnessed.languages != {"python"}
        or bool(witnessed.native)
        or witnessed.has_spawned
        or is_installed
    )


def _top_name(path: str, files: Files) -> str:
    file = PurePosixPath(path)
    packages = [folder for folder in file.parents[:-1] if f"{folder}/__init__.py" in files]
    return packages[-1].name if packages else file.stem


def _has_built_twin(path: str, seen: Observation, project: Project) -> bool:
    file = PurePosixPath(path)
    outputs = [*(seen.reads or ()), *project.extras]
    is_typescript = language_of(path) == "typescript"
    return any(
        twin.stem == file.stem and twin.suffix in (".js", ".mjs", ".cjs")
        for twin in map(PurePosixPath, outputs)
        if is_typescript or {"dist", "build", "lib", "out"} & {*twin.parts} - {*file.parts}
    )


def _is_installed(path: str, files: Files, project: Project) -> bool:
    """Whether `node_modules` has a copy, and not a link, of the package that holds this file."""
    for folder in PurePosixPath(path).parents[:-1]:
        if manifest := files.get(f"{folder}/package.json"):
            name = _parsed("package.json", manifest).get("name")
            copies = (modules / str(name) for modules in project.links.values())
            return any(copy.is_dir() and not copy.is_symlink() for copy in copies)
    return False


def changes_dependencies(path: str, old: File | None, new: File | None) -> bool:
    """Runs use the packages that were installed for the root."""
    return _dependencies(path, old) != _dependencies(path, new)


def _dependencies(path: str, file: File | None) -> list[object]:
    name = PurePosixPath(path).name
    if file is None:
        return []
    if _LISTS.fullmatch(name) or path.startswith("requirements/"):
        lines = (line.partition("#")[0].strip() for line in text_of(path, file).splitlines())
        return [*sorted(filter(None, lines))]
    if name in ("setup.py", "setup.cfg"):
        return re.findall(
            r"_requires?\s*=\s*(\[[^]]*\]|\{[^}]*\}|.*(?:\n[ \t]+.*)*)", text_of(path, file)
        )
    if name in ("pyproject.toml", "package.json", "Cargo.toml"):
        return list(_tables(_parsed(path, file)))
    return []


def _tables(settings: dict[str, object]) -> Iterator[object]:
    for key, value in sorted(settings.items()):
        if "dependenc" in key.lower():
            yield from [(key, value)] if value else []
        elif isinstance(value, dict):
            yield from _tables(value)


def _parsed(path: str, file: File) -> dict[str, object]:
    try:
        found = (json if path.endswith(".json") else tomllib).loads(text_of(path, file))
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
