"""The languages that we know by a file's suffix, and the grammars that read some of them."""

from functools import cache
from importlib import import_module
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import tree_sitter


class Language(NamedTuple):
    name: str  # of a programming language; data has none
    grammar: str = ""


_LANGUAGES = {
    ".py": Language("python", "python"),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), Language("javascript", "tsx")),
    **dict.fromkeys((".ts", ".mts", ".cts"), Language("typescript", "typescript")),
    ".tsx": Language("typescript", "tsx"),
    **dict.fromkeys((".json", ".jsonc"), Language("", "json")),
    ".toml": Language("", "toml"),
    **dict.fromkeys((".c", ".h"), Language("c")),
    **dict.fromkeys((".cpp", ".cc", ".hpp"), Language("cpp")),
    **dict.fromkeys((".r", ".R"), Language("r")),
    ".rs": Language("rust"),
    ".go": Language("go"),
    ".java": Language("java"),
    ".kt": Language("kotlin"),
    ".cs": Language("csharp"),
    ".rb": Language("ruby"),
    ".php": Language("php"),
    ".swift": Language("swift"),
    ".lua": Language("lua"),
    ".pl": Language("perl"),
    ".sh": Language("sh"),
    ".jl": Language("julia"),
    ".scala": Language("scala"),
    ".sql": Language("sql"),
}
_UNKNOWN = Language("")
_COMPILED = {".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".cu", ".pyx", ".pxd", ".f", ".f90"}
_COMPILED |= {".rs", ".go", ".java", ".kt", ".cs", ".swift", ".scala"}
_GRAMMARS = {  # each one's module, and its function there
    "python": ("tree_sitter_python", "language"),
    "json": ("tree_sitter_json", "language"),
    "toml": ("tree_sitter_toml", "language"),
    "typescript": ("tree_sitter_typescript", "language_typescript"),
    "tsx": ("tree_sitter_typescript", "language_tsx"),
}


def language_of(path: str) -> str:
    return _LANGUAGES.get(PurePosixPath(path).suffix, _UNKNOWN).name


def is_compiled(path: str) -> bool:
    return PurePosixPath(path).suffix in _COMPILED


def grammar_of(path: str) -> str:
    return _LANGUAGES.get(PurePosixPath(path).suffix, _UNKNOWN).grammar


def parse(grammar: str, data: bytes) -> "tree_sitter.Node":
    import tree_sitter  # most sessions never need it

    return tree_sitter.Parser(_load(grammar)).parse(data).root_node


@cache
def _load(grammar: str) -> "tree_sitter.Language":
    import tree_sitter

    module, function = _GRAMMARS[grammar]
    return tree_sitter.Language(getattr(import_module(module), function)())
