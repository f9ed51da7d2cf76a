"""How a project is reached from outside: what to import for a name, and what its commands run."""

import ast
import importlib
import json
import posixpath
import re
import shlex
import sys
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from types import ModuleType

from bonsai_nb.core.edits import parse_python, text_of
from bonsai_nb.core.paths import is_test_path
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.fix.reproducing import SCRIPT_ENDINGS
from bonsai_nb.fix.tests import module_name
from bonsai_nb.languages.snippets import Language, Use, free_names
from bonsai_nb.languages.spans import Definition
from bonsai_nb.languages.table import language_of
from bonsai_nb.run.toolchains import package_json

_EVERYDAY = (
    *("pathlib", "datetime", "decimal", "fractions", "dataclasses", "collections", "enum"),
    *("typing", "io", "functools", "itertools", "pprint", "textwrap", "copy", "uuid"),
)
_ALIASES = {"np": "numpy", "pd": "pandas", "plt": "matplotlib.pyplot", "pytest": "pytest"}
_NODE_MODULES = ("assert", "fs", "os", "path", "util")
_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_ENTRY_POINT = re.compile(r"""(?:[\w.]*scripts\.)?([\w.-]+)["']?\s*=\s*["']?([\w.]+):([\w.]+)""")


def _offered(module: ModuleType) -> Sequence[str]:
    """What `import *` would give."""
    return getattr(module, "__all__", [name for name in vars(module) if name[0] != "_"])


class Library:
    def __init__(self, files: Snapshot, report: str = ""):
        self.files = files
        self.report = report  # which may name the module that is meant
        self._names: dict[str, set[str]] = {}  # that each file binds

    @cached_property
    def language(self) -> Language:
        kinds = Counter(map(language_of, self.files))
        scripts = kinds["javascript"] + kinds["typescript"]
        return "javascript" if scripts > kinds["python"] else "python"

    def is_used_by(self, code: str, language: Language) -> bool:
        if language == "javascript":
            return any(self._is_ours(name) for name in re.findall(r"""["']([^"'\n]+)["']""", code))
        nodes = list(ast.walk(parse_python(code) or ast.Pass()))
        names = [a.name for n in nodes if isinstance(n, ast.Import) for a in n.names]
        names += [n.module or "" for n in nodes if isinstance(n, ast.ImportFrom)]
        return any(name.partition(".")[0] in self.packages for name in names)

    def missing_imports(self, code: str, language: Language) -> list[str]:
        find = self.python_import if language == "python" else self._script_import
        is_starred = re.search(r"(?m)^from \S+ import \*", code)
        found = (
            find(name, use)
            for name, use in free_names(code, language).items()
            if not (is_starred and any(self._binders(name)))
        )
        return sorted(filter(None, found), key=lambda line: (line.startswith("from"), line))

    # Python

    @cached_property
    def modules(self) -> dict[str, str]:
        """Paths by the names to import them under, the most public first."""
        paths = [p for p in self.files if p.endswith(".py") and not is_test_path(p)]
        named = {module_name(self.files, path): path for path in paths}
        known = {
            name: path
            for name, path in named.items()
            if all(map(str.isidentifier, name.split("."))) and name not in ("setup", "conftest")
            if self._root_of(name, path) in ("", "src", "lib", "python")
        }
        order = sorted(known, key=lambda name: ("._" in f".{name}", name.count("."), name))
        return {name: known[name] for name in order}

    @cached_property
    def packages(self) -> set[str]:
        return {name.partition(".")[0] for name in self.modules}

    def _root_of(self, name: str, path: str) -> str:
        parts = path.removesuffix("/__init__.py").split("/")
        return "/".join(parts[: -len(name.split("."))])

    def python_import(self, name: str, use: Use) -> str:
        if name in self.packages and not use.is_called:
            return f"import {name}"
        own = [module for module in self.modules if module.endswith(f".{name}") and use.attributes]
        offered = (set(self._binders(attribute)) for attribute in use.attributes)
        is_ours = own and set(own).intersection(*offered)
        if name in sys.stdlib_module_names and use.attributes and not (use.is_called or is_ours):
            is_class = name == "datetime" and use.attributes - set(
                dir(importlib.import_module(name))
            )
            return f"from {name} import {name}" if is_class else f"import {name}"
        for module in self._binders(name):
            named = (m for m in self._binders(name) if self._is_named(m))
            if "." in module and (meant := next(named, "")):
                return f"from {meant} import {name}"
            # Many a module has an `x` of its own. Which one is meant shows in the project's usage.
            usual = self._usual_import(name) if "." in module else ""
            source = usual.split()[1] if usual.startswith("from ") else module
            is_other = source in self.modules and not source.startswith(module)
            return f"from {source if is_other else module} import {name}"
        if own:
            return f"from {own[0].rpartition('.')[0]} import {name}"
        if usual := self._usual_import(name):
            return usual
        for module in _EVERYDAY:
            if name in _offered(importlib.import_module(module)):
                return f"from {module} import {name}"
        if name in _ALIASES:
            return f"import {_ALIASES[name]} as {name}".removesuffix(" as pytest")
        return self._abbreviated(name, use) if use.attributes else ""

    def _is_named(self, module: str) -> bool:
        return bool(re.search(rf"\b{module.replace('.', '[./]')}\b", self.report))

    def _abbreviated(self, name: str, use: Use) -> str:
        """`xr` for a package, or `so` for the initials of a module's name."""
        for module, path in self.modules.items():
            is_initials = "." in module and name == "".join(w[0] for w in module.split("."))
            if is_initials and all(a.encode() in self.files[path].data for a in use.attributes):
                return f"import {module} as {name}"
        for package in sorted(self.packages):
            is_short_for_it = re.match(".*".join(name.lower()), package.lower())
            if is_short_for_it and all(any(self._binders(a)) for a in use.attributes):
                return f"import {package} as {name}"
        return ""

    def _binders(self, name: str) -> Iterator[str]:
        """The modules that define this name, and the packages that offer it."""
        word = name.encode()
        # Parsing is the slow part, and most files have an `x` somewhere.
        defined = re.compile(rb"\n(?:async def |def |class |)%b(?!\w)" % re.escape(word))
        for module, path in self.modules.items():
            if word in self.files[path].data:
                lines = b"\n" + self.files[path].data.removeprefix(BOM_UTF8)
                may_bind = path.endswith("__init__.py") or defined.search(lines)
                if may_bind and name in self._names_in(path):
                    yield module

    def _names_in(self, path: str) -> set[str]:
        if path not in self._names:
            tree = parse_python(text_of(path, self.files[path]))
            is_package = path.endswith("__init__.py")
            bound = (self._bound(each, is_package) for each in (tree.body if tree else ()))
            self._names[path] = {name for names in bound for name in names}
        return self._names[path]

    def _bound(self, statement: ast.stmt, is_package: bool) -> list[str]:
        match statement:
            case ast.ImportFrom(module, aliases, level) if is_package:
                is_ours = level or (module or "").partition(".")[0] in self.packages
                return [alias.asname or alias.name for alias in aliases if is_ours]
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                return [name]
        return [statement.name] if isinstance(statement, Definition) else []

    def _usual_import(self, name: str) -> str:
        """As the project's own files and their doctests write it."""
        word = re.escape(name)
        statement = rf"import [\w.]+ as {word}|(from \w[\w.]* import) (?:\w+, )*{word}"
        pattern = rf"(?m)^(?: *>>> )?({statement})\b"
        found = Counter(
            f"{match[2]} {name}" if match[2] else match[1]
            for path, file in self.files.items()
            if path.endswith(".py") and name.encode() in file.data
            for match in re.finditer(pattern, text_of(path, file))
        )
        return found.most_common(1)[0][0] if found else ""

    # JavaScript

    @cached_property
    def _manifest(self) -> dict[str, object]:
        return package_json(self.files)

    def _is_ours(self, specifier: str) -> bool:
        name = self._manifest.get("name")
        if specifier == name or specifier.startswith(f"{name}/"):
            return True
        return specifier.startswith(".") and self.script_at(specifier) is not None

    def script_at(self, specifier: str) -> str | None:
        """The file that a path from the project's root leads to."""
        stem = posixpath.normpath(specifier)
        stems = [str(self._manifest.get("main", "index")), "src/index"] if stem == "." else [stem]
        options = (
            posixpath.normpath(start + ending) for start in stems for ending in SCRIPT_ENDINGS
        )
        return next((option for option in options if option in self.files), None)

    @property
    def is_module(self) -> bool:
        return self._manifest.get("type") == "module"

    def relocated(self, code: str, folder: str) -> str:
        """With its imports of the project leading there from `folder`."""
        name = str(self._manifest.get("name"))

        def relative(found: re.Match[str]) -> str:
            specifier = found[3]
            if not self._is_ours(specifier) or (
                specifier[0] != "." and "exports" in self._manifest
            ):
                return found[0]  # with "exports", a package can import itself by name
            within = specifier if specifier[0] == "." else "." + specifier.removeprefix(name)
            target = self.script_at(within) or str(self._manifest.get("main", within))
            path = posixpath.relpath(target, folder or ".")
            return found[1] + json.dumps(path if path.startswith("..") else f"./{path}")

        return re.sub(
            r"""(\b(?:from\s*|require\(|import\(?\s*))(["'])([^"'\n]+)\2""", relative, code
        )

    def _script_import(self, name: str, use: Use) -> str:
        package = str(self._manifest.get("name", "."))
        word = re.escape(name)
        source, binding = package, name
        if name == "require":
            return ""
        if name in _NODE_MODULES:
            source = f"node:{name}"
        elif not self._stands_for(package, name, use):
            exported = rf"export .*\b{word}\b|exports\.{word}\b|exports = \{{[^}}]*\b{word}\b"
            paths = [
                p for p in self.files if language_of(p) == "javascript" and not is_test_path(p)
            ]
            paths.sort(key=lambda path: (path != self.script_at("."), path.count("/")))
            home = next((p for p in paths if re.search(exported, text_of(p, self.files[p]))), None)
            if home is None:
                return ""
            source = f"./{home}"
            binding = f"{{ {name} }}"
        elif self.is_module and (entry := self.script_at(".")):
            binding = name if b"export default" in self.files[entry].data else f"* as {name}"
        if self.is_module:
            return f"import {binding} from {json.dumps(source)};"
        return f"const {binding} = require({json.dumps(source)});"

    def _stands_for(self, package: str, name: str, use: Use) -> bool:
        """`Papa` for papaparse, if the project has all that is asked of it."""
        plain = re.sub(r"^@.*/|^node-|\.?js$|\W", "", package).lower()
        is_short_for_it = len(name) > 2 and name.lower() in plain and use.attributes
        return name.lower() == plain or (
            bool(is_short_for_it)
            and all(any(a.encode() in f.data for f in self.files.values()) for a in use.attributes)
        )

    # Commands

    @cached_property
    def programs(self) -> dict[str, str]:
        """What to write in a shell for each command of the project's, installed or not."""
        if self.language == "javascript":
            declared = self._manifest.get("bin", {})
            name = str(self._manifest.get("name")).rpartition("/")[2]
            scripts = declared if isinstance(declared, dict) else {name: declared}
            return {name: f'node "$ROOT"/{shlex.quote(str(p))}' for name, p in scripts.items()}
        found = {
            posixpath.basename(path): f'"$PYTHON" "$ROOT"/{shlex.quote(path)}'
            for path, file in self.files.items()
            if posixpath.dirname(path) == "bin" and re.match(rb"#!.*python", file.data)
        }
        for path in (path for path in _MANIFESTS if path in self.files):
            for name, module, function in _ENTRY_POINT.findall(text_of(path, self.files[path])):
                if module.partition(".")[0] in self.packages:
                    code = f'import sys, {module} as m; sys.argv[0] = "{name}"; sys.exit(m.{function}())'
                    found[name] = f"\"$PYTHON\" -c '{code}'"
        return found
