"""Finds how a project is set up, built and tested. Reading its manifests runs nothing."""

import json
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from bonsai_nb.core.errors import InputError
from bonsai_nb.core.snapshot import Files
from bonsai_nb.running import python_project
from bonsai_nb.running.interpreter import PYTHON

Argv = tuple[str, ...]

# In a set-up command or a variable, {env} is the folder that the dependencies go into.
LOCKFILES = {
    "pnpm-lock.yaml": ("pnpm", "install", "--frozen-lockfile"),
    "yarn.lock": ("yarn", "install", "--frozen-lockfile"),
    "bun.lock": ("bun", "install", "--frozen-lockfile"),
    "bun.lockb": ("bun", "install", "--frozen-lockfile"),
    "package-lock.json": ("npm", "ci", "--no-audit", "--no-fund"),
}
_MANIFEST = re.compile(
    r"""(^|/)(pyproject\.toml|setup\.(py|cfg)|[^/]*requirements[^/]*\.txt|requirements/[^/]*\.txt
      | package(-lock)?\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|bun\.lockb?
      | Cargo\.(toml|lock)|go\.(mod|sum)|pom\.xml|[^/]*\.gradle(\.kts)?)$""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Toolchain:
    name: str
    test: Argv
    build: Argv = ()
    setup: tuple[Argv, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)  # for set-up and for every run


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path))


def detect(files: Files) -> Toolchain | None:
    found = [chain for make in (_python, _node, _cargo, _go, _java) if (chain := make(files))]
    # A Python library may have a package.json for its docs, and a Rust one a few Python tests.
    suffixes: dict[str, tuple[str, ...]] = {"Python": (".py",), "Cargo": (".rs",), "Go": (".go",)}
    suffixes |= dict.fromkeys(("Maven", "Gradle"), (".java", ".kt"))

    def weight(chain: Toolchain) -> tuple[bool, int]:
        own = suffixes.get(chain.name, (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx"))
        return bool(chain.test), sum(path.endswith(own) for path in files)

    return max(found, key=weight, default=None)


def _python(files: Files) -> Toolchain | None:
    if not any(path.endswith(".py") for path in files):
        return None
    install = ("{uv}", "pip", "install", "--compile-bytecode", "--python", "{env}/venv")
    setup = (
        ("{uv}", "venv", "--no-project", "--python", PYTHON, "{env}/venv"),
        (*install, *python_project.needs(files).arguments),
    )
    # Without its history, a project that takes its version from git cannot be built.
    version = {} if "PKG-INFO" in files else {"SETUPTOOLS_SCM_PRETEND_VERSION": "999.0.0"}
    return Toolchain("Python", python_project.test_command(files), setup=setup, variables=version)


def package_json(files: Files) -> dict[str, Any]:
    try:
        manifest = json.loads(files["package.json"].data) if "package.json" in files else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"package.json is not valid JSON: {error}") from None
    return manifest if isinstance(manifest, dict) else {}


def scripts(files: Files) -> dict[str, str]:
    found = package_json(files).get("scripts")
    return {name: str(text) for name, text in found.items()} if isinstance(found, dict) else {}


def _node(files: Files) -> Toolchain | None:
    if "package.json" not in files:
        return None
    manifest, known = package_json(files), scripts(files)
    named = str(manifest.get("packageManager", "")).partition("@")[0]
    locked = [argv for name, argv in LOCKFILES.items() if name in files]
    unlocked = (named, "install") if named in ("pnpm", "yarn", "bun") else ("npm", "install")
    install = next((argv for argv in locked if named in ("", argv[0])), unlocked)
    manager = install[0]
    if "no test specified" not in known.get("test", "no test specified"):
        test: Argv = (manager, "run", "test")
    else:
        has_tests = any(re.search(r"(^test/.*|[._-]test)\.[cm]?[jt]s$", path) for path in files)
        test = ("node", "--test") * has_tests
    has_dependencies = any(
        manifest.get(key) for key in ("dependencies", "devDependencies", "workspaces")
    )
    setup = (install,) * (has_dependencies or "pnpm-workspace.yaml" in files)
    return Toolchain(manager, test, (manager, "run", "build") * ("build" in known), setup)


def _cargo(files: Files) -> Toolchain | None:
    if "Cargo.toml" not in files:
        return None
    test, build = ("cargo", "test", "--offline", "--no-fail-fast"), ("cargo", "build", "--offline")
    return Toolchain("Cargo", test, build, (("cargo", "fetch"),), {"CARGO_HOME": "{env}/cargo"})


def _go(files: Files) -> Toolchain | None:
    if "go.mod" not in files:
        return None
    test, build = ("go", "test", "-v", "./..."), ("go", "build", "./...")
    variables = {"GOMODCACHE": "{env}/go", "GOFLAGS": "-modcacherw"}
    return Toolchain("Go", test, build, (("go", "mod", "download"),), variables)


def _java(files: Files) -> Toolchain | None:
    # Both fetch their test runner only when tests run, so set-up runs them once.
    if "pom.xml" in files:
        mvn, variables = ("mvn", "--batch-mode"), {"MAVEN_OPTS": "-Dmaven.repo.local={env}/m2"}
        setup: Argv = (*mvn, "test", "-Dmaven.test.failure.ignore")
        return Toolchain(
            "Maven", (*mvn, "-o", "test"), (*mvn, "-o", "compile"), (setup,), variables
        )
    if any(PurePosixPath(path).name.startswith("build.gradle") for path in files):
        gradle = ("gradle", "--no-daemon")
        setup = (*gradle, "--gradle-user-home", "{env}/gradle", "testClasses")
        variables = {"GRADLE_RO_DEP_CACHE": "{env}/gradle/caches"}
        test, build = ((*gradle, "--offline", task) for task in ("test", "classes"))
        return Toolchain("Gradle", test, build, (setup,), variables)
    return None
