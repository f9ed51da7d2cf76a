"""What Poetry, PDM, Hatch and uv write down, as the standard requirements that one installer reads."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version

from bonsai_nb.core.edits import text_of
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.snapshot import File, Files

LOCKFILES = ("uv.lock", "poetry.lock", "pdm.lock")
_BOUND = re.compile(r"(\^|~=?|[<>!=]=?=?)?\s*v?(\d[\w.*+!-]*)")


def read_toml(files: Files, path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text_of("", files.get(path, File(b""))))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def is_only_an_application(files: Files, settings: dict[str, Any]) -> bool:
    """Such a project cannot be built, whatever its [build-system] says."""
    tools = settings.get("tool", {})
    switches = {"poetry": "package-mode", "pdm": "distribution", "uv": "package"}
    if any(tools.get(tool, {}).get(key) is False for tool, key in switches.items()):
        return True
    # Before 1.8 Poetry had no switch, and did not mind that there was no package of the name.
    poetry = tools.get("poetry", {})
    if "poetry" not in settings.get("build-system", {}).get("build-backend", ""):
        return False
    name = poetry.get("name") or settings.get("project", {}).get("name", "")
    module = re.sub(r"[-_.]+", "_", name).lower()
    tops = {path.removeprefix("src/").split("/")[0].removesuffix(".py").lower() for path in files}
    return "packages" not in poetry and module not in tops


def groups(files: Files, settings: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """Each manager's own named lists for development."""
    tools = settings.get("tool", {})
    poetry = tools.get("poetry", {})
    for name, group in poetry.get("group", {}).items():
        yield name, from_poetry(group.get("dependencies", {}))
    yield "dev", from_poetry(poetry.get("dev-dependencies", {}))
    yield "dev", tools.get("uv", {}).get("dev-dependencies", [])
    yield from tools.get("pdm", {}).get("dev-dependencies", {}).items()

    extras = settings.get("project", {}).get("optional-dependencies", {})
    environments = tools.get("hatch", {}).get("envs", {})
    environments = environments | read_toml(files, "hatch.toml").get("envs", {})
    for name, own in environments.items():
        inherited = {} if name == "hatch-test" else environments.get("default", {})
        environment = inherited | own
        items = [*environment.get("dependencies", []), *environment.get("extra-dependencies", [])]
        items += [item for key in environment.get("features", []) for item in extras.get(key, [])]
        usual = {"default": "dev", "hatch-test": "test"}
        yield usual.get(name, name), [item for item in items if "{root:" not in item]


def from_poetry(table: dict[str, Any]) -> list[str]:
    return [
        _poetry_requirement(name, {"version": entry} if isinstance(entry, str) else entry)
        for name, entries in table.items()
        for entry in (entries if isinstance(entries, list) else [entries])
        if name != "python" and (isinstance(entry, str) or not entry.get("optional"))
    ]


def _poetry_requirement(name: str, entry: dict[str, Any]) -> str:
    text = f"{name}[{','.join(entry['extras'])}]" if entry.get("extras") else name
    if "git" in entry:
        revision = entry.get("rev") or entry.get("tag") or entry.get("branch")
        text += f" @ git+{entry['git']}" + (f"@{revision} " if revision else " ")
    elif location := entry.get("url") or entry.get("path"):
        text += f" @ {location if 'url' in entry else './' + location} "
    else:
        text += ",".join(sign + version for sign, version in _bounds(entry.get("version", "*")))
    markers = [f"python_version {s} '{v}'" for s, v in _bounds(entry.get("python", "*"))]
    markers += [f"sys_platform == '{entry['platform']}'"] if "platform" in entry else []
    markers += [f"({entry['markers']})"] if "markers" in entry else []
    return f"{text}; {' and '.join(markers)}" if markers else text.strip()


def _bounds(constraint: str) -> Iterator[tuple[str, str]]:
    """No standard bound can say "this or that", so the last choice, usually the newest, stands."""
    for sign, version in _BOUND.findall(constraint.rpartition("|")[2]):
        if sign not in ("^", "~"):
            yield "==" if sign in ("", "=") else sign, version
            continue
        parts = Version(version.removesuffix(".*")).release
        if sign == "^":
            place = next((index for index, part in enumerate(parts) if part), len(parts) - 1)
        else:
            place = min(1, len(parts) - 1)
        yield ">=", version.removesuffix(".*")
        yield "<", ".".join(map(str, [*parts[:place], parts[place] + 1]))


def pins(files: Files) -> list[str]:
    """The lockfile's versions. They bind a package only if something else asks for it."""
    path = next((path for path in LOCKFILES if path in files), "")
    versions: dict[str, dict[str, str]] = defaultdict(dict)
    for package in read_toml(files, path).get("package", []):
        source = package.get("source", {})
        is_from_index = not source or "registry" in source or source.get("type") == "legacy"
        if is_from_index and "version" in package and not {"git", "path", "url"} & package.keys():
            versions[canonicalize_name(package["name"])][package["version"]] = _marker(package)
    found = []
    for name, choices in versions.items():
        if len(choices) == 1:
            found.append(f"{name}=={next(iter(choices))}")
        elif all(choices.values()):  # one for each Python or platform
            found += [f"{name}=={version}; {marker}" for version, marker in choices.items()]
        else:
            found.append(f"{name}>={min(choices, key=Version)},<={max(choices, key=Version)}")
    return found


def _marker(package: dict[str, Any]) -> str:
    given = package.get("resolution-markers") or package.get("markers") or package.get("marker")
    if isinstance(given, dict):  # Poetry has one for each group
        given = list(given.values())
    return (
        " or ".join(f"({marker})" for marker in given) if isinstance(given, list) else given or ""
    )
