"""Finds how a project is set up, built and tested. Reading its manifests runs nothing."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bonsai_nb.core.errors import InputError
from bonsai_nb.core.snapshot import File, Files
from bonsai_nb.run import conda, python_project
from bonsai_nb.run.interpreter import PYTHON
from bonsai_nb.run.sandbox import PROBE

Argv = tuple[str, ...]

LOCKFILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
MATCHING_NONE = PROBE / "matching_none.gradle"
_PINS = "bonsai-constraints.txt"
# Set-up's home folder is thrown away, and runs need what these managers would have left there.
_KEPT_FROM_HOME = {
    "COREPACK_HOME": "{env}/corepack",
    "PNPM_HOME": "{env}/pnpm",
    "YARN_ENABLE_GLOBAL_CACHE": "false",
}
_MANIFEST = re.compile(
    r"""(^|/)(pyproject\.toml|setup\.(py|cfg)|tox\.ini|[^/]*requirements[^/]*\.txt|requirements/[^/]*\.txt
      | package(-lock)?\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|bun\.lockb?
      | (uv|poetry|pdm|pixi)\.lock|(hatch|pixi)\.toml|environment\.ya?ml|\.yarnrc\.yml
      | (maven|gradle)-wrapper\.properties|libs\.versions\.toml
      | Cargo\.(toml|lock)|go\.(mod|sum)|pom\.xml|[^/]*\.gradle(\.kts)?)$""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Toolchain:
    """In a set-up command or a variable, {env} is the folder that the dependencies go into."""

    name: str
    test: Argv
    build: Argv = ()
    setup: tuple[Argv, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)  # for set-up and for every run
    files: Files = field(default_factory=dict)  # that set-up needs besides the project's
    warm_up: Argv = ()  # after set-up, to fill a cache; it may fail
    compiles: bool = False  # set-up builds the project's own extensions, and no run does so again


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
    needs = python_project.needs(files)
    if needs.for_conda and (found := conda.installer(files)):
        create, prefix = found
        arguments = needs.arguments
    else:
        prefix = "{env}/venv"
        create = ("{uv}", "venv", "--no-project", "--python", PYTHON, prefix)
        arguments = needs.arguments + needs.for_conda
    install: Argv = ("{uv}", "pip", "install", "--compile-bytecode", "--python", prefix)
    pins = {_PINS: File("\n".join(needs.pins).encode())} if needs.pins else {}
    if pins:
        install += ("--constraints", _PINS)
    # Without its history, a project that takes its version from git cannot be built.
    version = {} if "PKG-INFO" in files else {"SETUPTOOLS_SCM_PRETEND_VERSION": "999.0.0"}
    setup = (create, (*install, *arguments))
    test, is_package = python_project.test_command(files), "--editable" in arguments
    return Toolchain("Python", test, (), setup, version, pins, compiles=is_package)


def package_json(files: Files) -> dict[str, Any]:
    try:
        manifest = json.loads(files["package.json"].data) if "package.json" in files else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"package.json is not valid JSON: {error}") from None
    return manifest if isinstance(manifest, dict) else {}


def scripts(files: Files) -> dict[str, str]:
    found = package_json(files).get("scripts")
    return {name: str(text) for name, text in found.items()} if isinstance(found, dict) else {}


class NodeManager(NamedTuple):
    name: str
    lockfile: str  # or nothing
    is_berry: bool  # Yarn 2 or later

    def install(self, frozen: bool, with_scripts: bool) -> Argv:
        """`frozen` installs exactly what the lockfile says, if there is one."""
        frozen = frozen and bool(self.lockfile)
        if self.name == "npm":
            argv: Argv = ("npm", "ci" if frozen else "install", "--no-audit", "--no-fund")
            return argv if with_scripts else (*argv, "--ignore-scripts")
        argv = (self.name, "install")
        if not with_scripts:
            argv += ("--mode=skip-build" if self.is_berry else "--ignore-scripts",)
        if self.is_berry:
            return (*argv, "--immutable" if frozen else "--no-immutable")
        if frozen:
            return (*argv, "--frozen-lockfile")
        return (*argv, "--no-frozen-lockfile") if self.name == "pnpm" else argv


def node_managers(files: Files, program: str = "") -> list[NodeManager]:
    """The one that package.json names, else those that have lockfiles, else `program` or npm."""
    declared = str(package_json(files).get("packageManager", ""))
    locks = {LOCKFILES[lock]: lock for lock in reversed(LOCKFILES) if lock in files}
    named = [name for name in [declared.partition("@")[0]] if name in LOCKFILES.values()]
    names = named or list(reversed(locks)) or [program if program in LOCKFILES.values() else "npm"]
    is_berry = ".yarnrc.yml" in files or bool(re.match(r"yarn@[2-9]", declared))
    is_berry |= b"\n__metadata:" in files.get("yarn.lock", File(b"")).data[:500]
    return [NodeManager(name, locks.get(name, ""), name == "yarn" and is_berry) for name in names]


def uses_pnp(files: Files) -> bool:
    """Whether Yarn keeps the packages in archives, with no node_modules."""
    settings = files.get(".yarnrc.yml", File(b"")).data
    has_folder = re.search(rb"""(?m)^nodeLinker: *["']?(node-modules|pnpm)""", settings)
    return node_managers(files)[0].is_berry and not has_folder


def _node(files: Files) -> Toolchain | None:
    if "package.json" not in files:
        return None
    manifest, known = package_json(files), scripts(files)
    chosen = node_managers(files)[0]
    manager = chosen.name
    if "no test specified" not in known.get("test", "no test specified"):
        test: Argv = (manager, "run", "test")
    else:
        has_tests = any(re.search(r"(^test/.*|[._-]test)\.[cm]?[jt]s$", path) for path in files)
        own = ("bun", "test") if manager == "bun" else ("node", "--test")
        test = (("yarn", *own) if uses_pnp(files) else own) if has_tests else ()
    has_dependencies = any(
        manifest.get(key) for key in ("dependencies", "devDependencies", "workspaces")
    )
    needs_setup = has_dependencies or "pnpm-workspace.yaml" in files or chosen.is_berry
    setup = (chosen.install(frozen=True, with_scripts=True),) if needs_setup else ()
    build = (manager, "run", "build") if "build" in known else ()
    variables = _KEPT_FROM_HOME if setup else {}
    return Toolchain(manager, test, build, setup, variables, compiles="binding.gyp" in files)


def _cargo(files: Files) -> Toolchain | None:
    if "Cargo.toml" not in files:
        return None
    test, build = ("cargo", "test", "--offline", "--no-fail-fast"), ("cargo", "build", "--offline")
    return Toolchain("Cargo", test, build, (("cargo", "fetch"),), {"CARGO_HOME": "{env}/cargo"})


def _go(files: Files) -> Toolchain | None:
    if "go.mod" not in files:
        return None
    variables = {"GOMODCACHE": "{env}/go", "GOCACHE": "{env}/go-build", "GOFLAGS": "-modcacherw"}
    return Toolchain(
        "Go",
        test=("go", "test", "./..."),
        build=("go", "build", "./..."),
        setup=(("go", "mod", "download"),),
        variables=variables,
        warm_up=("go", "test", "-run", "^$", "./..."),
    )


def _java(files: Files) -> Toolchain | None:
    # Both fetch their test runner only when tests run.
    if "pom.xml" in files:
        mvn = (_wrapper_or("mvn", files), "--batch-mode")
        setup: Argv = (*mvn, "test", "-Dmaven.test.failure.ignore")
        variables = {"MAVEN_OPTS": "-Dmaven.repo.local={env}/m2", "MAVEN_USER_HOME": "{env}/maven"}
        test, build = ((*mvn, "-o", goal) for goal in ("test", "compile"))
        return Toolchain("Maven", test, build, (setup,), variables)
    if any(is_gradle_build(path) for path in files):
        gradle = (_wrapper_or("gradle", files), "--no-daemon")
        setup = (*gradle, "--init-script", str(MATCHING_NONE), "test", "--tests", "no.Test")
        test, build = ((*gradle, "--offline", task) for task in ("test", "classes"))
        return Toolchain("Gradle", test, build, (setup,), {"GRADLE_USER_HOME": "{env}/gradle"})
    return None


def is_gradle_build(path: str) -> bool:
    return path.endswith(("build.gradle", "build.gradle.kts"))


def _wrapper_or(program: str, files: Files) -> str:
    """A wrapper fetches the version that the project was written for."""
    wrapper = files.get(f"{program}w")
    return f"./{program}w" if wrapper and wrapper.mode == "executable" else program
