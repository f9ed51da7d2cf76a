"""A snapshot's code as statements, and where the names in it come from."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from bonsai_nb.core.edits import differences, text_of
from bonsai_nb.core.snapshot import Files
from bonsai_nb.languages.statements import Binding, Statement, has_statements, read_statements
from bonsai_nb.run.toolchains import package_json

CHECK = "<check>.py"  # the path of a check that is written in Python
_SCRIPT_ENDINGS = (
    "",
    ".js",
    ".ts",
    ".mjs",
    ".cjs",
    ".jsx",
    ".tsx",
    ".json",
    "/index.js",
    "/index.ts",
)
_REEXPORTS = 5


class Sources:
    def __init__(
        self, files: Files, check: str = "", main: str | None = None, cells: Sequence[str] = ()
    ):
        """`cells` are files that share their names, in the order in which they run."""
        self.cells = list(cells)
        self.files = files
        self.check = check
        self.main = main
        self._modules: dict[str, Statement] = {}

    def with_files(self, files: Files) -> "Sources":
        return Sources(files, self.check, self.main, self.cells)

    def module(self, path: str) -> Statement:
        if path not in self._modules:
            is_read = path in self.files and has_statements(path)
            text = text_of(path, self.files[path]) if is_read else ""
            self._modules[path] = read_statements(path, self.check if path == CHECK else text)
        return self._modules[path]

    @cached_property
    def code(self) -> list[str]:
        return [path for path in self.files if has_statements(path)]

    def mentioning(self, word: str, paths: Iterable[str] | None = None) -> list[str]:
        """The files whose text holds this word. It is quick, so it comes before any parsing."""
        data = word.encode(errors="replace")
        among = self.code if paths is None else paths
        return [path for path in among if path in self.files and data in self.files[path].data]

    # Imports

    def imports(self, path: str) -> set[str]:
        """The project's files that this one imports, with the packages around them."""
        found = {self.main} if path == CHECK and self.main else set()
        for statement in self.module(path).descendants:
            for imported in statement.imports:
                whole = imported._replace(member="")
                found.update(
                    filter(None, [self.file_of(path, imported), self.file_of(path, whole)])
                )
        return found

    def importers(self, path: str, among: Iterable[str]) -> Iterator[str]:
        file = PurePosixPath(path)
        word = file.parent.name if file.stem in ("__init__", "index") else file.stem
        name = re.escape(word.encode(errors="replace"))
        in_import = re.compile(rb"(?m)(import|from|require)\b.*\b%b\b|^\s+%b,?$" % (name, name))
        for other in self.mentioning(word, among):
            if other != path and in_import.search(self.files[other].data):
                if path in self.imports(other):
                    yield other

    def file_of(self, path: str, imported: Binding) -> str | None:
        if not path.endswith(".py"):
            return self._script_file(path, imported.module)
        dots = len(imported.module) - len(imported.module.lstrip("."))
        folder = PurePosixPath(path).parents[dots - 1 : dots] if dots else ()
        name = [*(folder[0].parts if folder else ()), *filter(None, imported.module.split("."))]
        for parts in ([*name, imported.member], name):
            if options := self._python_files.get(".".join(parts)):
                return max(options, key=lambda option: _nearness(path, option))
        return None

    @cached_property
    def _python_files(self) -> dict[str, list[str]]:
        """By every name under which it could be imported, as any folder may be on the path."""
        found: dict[str, list[str]] = {}
        for path in (path for path in self.code if path.endswith(".py")):
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            for start in range(len(parts)):
                if start == 0 or "/".join([*parts[:start], "__init__.py"]) not in self.files:
                    found.setdefault(".".join(parts[start:]), []).append(path)
        return found

    def _script_file(self, path: str, module: str) -> str | None:
        manifest = package_json(self.files)
        if module.startswith("."):
            stems = [posixpath.join(posixpath.dirname(path), module)]
        elif module.startswith(("@/", "~/", "#")):
            stems = [posixpath.join(top, module.lstrip("@~#/")) for top in ("src", "")]
        else:
            stems = ["."] if module == manifest.get("name") else []
        for stem in map(posixpath.normpath, stems):
            entry = [str(manifest.get("main", "")), "index", "src/index"] if stem == "." else []
            for start in entry or [stem, stem.removesuffix(".js")]:
                options = (posixpath.normpath(start + ending) for ending in _SCRIPT_ENDINGS)
                if found := next((option for option in options if option in self.files), None):
                    return found
        return None

    # Names

    def bindings(self, name: str, statement: Statement) -> list[Statement]:
        """What may have given `name` its value here. A parameter's binding is its function."""
        scopes = [s for s in statement.ancestors() if s.kind in ("function", "module")]
        for scope in scopes:
            found = [s for s in scope.body if name in s.binds and not is_member(s)]
            if scope is statement.scope:
                found = [s for s in found if s.precedes(statement) or s.kind == "function"] or found
            if name in scope.parameters:
                return [scope, *found]
            if found:
                return _without_holders(found)
        starred = [i for s in scopes[-1].body for i in s.imports if i.name == "*"] if scopes else []
        paths = [self.file_of(statement.path, imported) for imported in starred]
        if statement.path in (CHECK, *self.cells):
            paths += self.cells or [self.main]
        return [s for path in paths if path for s in self.definitions(path, [name])]

    def through(self, statement: Statement, dotted: str) -> list[Statement]:
        """The definitions that a dotted name means, where `statement` imports its first part."""
        first, *rest = dotted.split(".")
        imported = next((i for i in statement.imports if i.name == first), None)
        return self._follow(statement.path, imported, rest, 0) if imported else []

    def definitions(self, path: str, names: list[str], depth: int = 0) -> list[Statement]:
        """Where a file's `names[0]` is defined, or else the file as a whole."""
        module = self.module(path)
        found = [s for s in module.body if names and names[0] in s.binds and not is_member(s)]
        for statement in (s for s in found if s.imports and depth < _REEXPORTS):
            imported = next(i for i in statement.imports if i.name == names[0])
            if further := self._follow(path, imported, names[1:], depth + 1):
                return further
        return _without_holders(found)

    def _follow(self, path: str, imported: Binding, rest: list[str], depth: int) -> list[Statement]:
        names = [imported.member, *rest] if imported.member else rest
        module = imported.module
        if path.endswith(".py"):
            if not imported.member and imported.name == module.partition(".")[0]:
                module = imported.name
            # The longest start of the name that is a module is the file.
            for length in range(len(names), -1, -1):
                longer = ".".join([module.rstrip("."), *names[:length]]).lstrip(".")
                dots = module[: len(module) - len(module.lstrip("."))]
                if file := self.file_of(path, Binding("", dots + longer)):
                    return self.definitions(file, names[length:], depth) or [self.module(file)]
        elif file := self.file_of(path, imported):
            found = self.definitions(file, [imported.name, *rest], depth)
            found = found or self.definitions(file, rest, depth)
            return found or (not rest and self._default_export(file)) or [self.module(file)]
        return []

    def _default_export(self, path: str) -> list[Statement]:
        """A function with no name, which is all that a JavaScript file gives."""
        starts = ("module . exports =", "export default")
        whole = (s for s in self.module(path).children if s.text.startswith(starts))
        return [child for s in whole if not s.calls for child in s.children][:1]


def is_member(statement: Statement) -> bool:
    return bool(statement.parent and statement.parent.kind == "class")


def _without_holders(found: list[Statement]) -> list[Statement]:
    """`const f = () => {}` binds a function, and no value."""
    found = [
        next((child for child in s.children if child.binds and s.kind == "assign"), s)
        for s in found
    ]
    return list(dict.fromkeys(found))


def _nearness(path: str, option: str) -> tuple[int, int]:
    return len(posixpath.commonpath([path, option])), -option.count("/")


def _with_old_names(old: Statement, new: Statement) -> Iterator[tuple[Statement, str]]:
    """A statement stays what it was when its function's own variables are renamed throughout."""
    olds = {s.name: s for s in old.descendants if s.kind == "function"}
    for function in (s for s in new.descendants if s.kind == "function" and s.name in olds):
        gone, come = (
            _only_in(olds[function.name], function),
            _only_in(function, olds[function.name]),
        )
        if come and len(gone) == len(come):
            names = dict(zip(come, gone, strict=True))
            for statement in function.descendants:
                yield statement, " ".join(names.get(token, token) for token in statement.tokens)


def _only_in(function: Statement, other: Statement) -> list[str]:
    """The variables of a function, in order, of which the other makes no mention."""
    mentioned = {word for s in (other, *other.descendants) for word in (*s.tokens, *s.reads)}
    bound = (name for s in function.descendants for name in s.binds if not s.is_update)
    return [name for name in dict.fromkeys(bound) if name not in mentioned]


class Rewrite:
    """How the statements of one snapshot became those of another."""

    def __init__(self, old: Sources, new: Sources, paths: Iterable[str]):
        self.old = old
        self.new = new
        self.paths = sorted(paths)
        self.added: list[Statement] = []
        self.removed: list[Statement] = []
        self._twins: dict[Statement, Statement] = {}
        self._hunks: dict[Statement, list[Statement]] = {}
        self._texts: dict[Statement, str] = {}  # of new statements, with their variables' old names
        for path in self.paths:
            self._texts.update(_with_old_names(old.module(path), new.module(path)))
            self._compare(old.module(path).descendants, new.module(path).descendants)
        self._find_moved()
        self.originals = {twin: statement for statement, twin in self._twins.items()}

    def _text(self, new: Statement) -> str:
        return self._texts.get(new, new.text)

    def _compare(self, before: list[Statement], after: list[Statement]) -> None:
        changed = list(differences([s.text for s in before], [self._text(s) for s in after]))
        for start, end, new_start, new_end in changed:
            self.removed += before[start:end]
            self.added += after[new_start:new_end]
            self._hunks |= dict.fromkeys(before[start:end], after[new_start:new_end])
        gone, come = set(self.removed), set(self.added)
        kept = (s for s in before if s not in gone)
        self._twins.update(zip(kept, (s for s in after if s not in come), strict=True))

    def _find_moved(self) -> None:
        by_text: dict[str, list[Statement]] = {}
        for statement in self.added:
            by_text.setdefault(self._text(statement), []).append(statement)
        for statement in self.removed:
            if by_text.get(statement.text):
                self._twins[statement] = by_text[statement.text].pop(0)
        moved = set(self._twins.values())
        self.removed = [s for s in self.removed if s not in self._twins]
        self.added = [s for s in self.added if s not in moved]

    def twin(self, statement: Statement) -> Statement | None:
        """The same statement in the new code, wherever it is now."""
        return self._twins.get(statement) if statement.path in self.paths else statement

    def moved(self) -> Iterator[Statement]:
        """The kept statements that are now inside other blocks."""
        for statement, twin in self._twins.items():
            if [b.text for b in statement.blocks()] != [self._text(b) for b in twin.blocks()]:
                yield twin

    def is_new(self, statement: Statement) -> bool:
        return statement.path in self.paths and statement not in self.originals

    def replacements(self, statement: Statement) -> list[Statement]:
        """The new statements that stand where a removed one stood."""
        new = [s for s in self._hunks.get(statement, ()) if self.is_new(s)]
        if home := self.twin(statement.scope):  # a hunk may run on past the function's end
            return [
                s for s in new if home in s.ancestors() or (self.is_new(s.scope) and s.scope.parent)
            ]
        return new

    def replaced_by(self, statement: Statement) -> Iterator[Statement]:
        return (old for old in self.removed if statement in self._hunks[old])
