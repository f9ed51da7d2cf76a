"""Finds the parts of a file, with tree-sitter."""

import codecs
from functools import cache
from pathlib import PurePosixPath

from tree_sitter import Language, Node, Parser

from bonsai_nb.core import limits
from bonsai_nb.reducing.outline.data import DataOutliner
from bonsai_nb.reducing.outline.python import PythonOutliner, compiles, without_magics
from bonsai_nb.reducing.outline.script import ScriptOutliner
from bonsai_nb.reducing.outline.walk import Outliner
from bonsai_nb.reducing.parts import Part

CELLS = "bonsai-cells.py"  # a notebook's code while it is being reduced
_ASCII = bytes(range(128)) + b"_" * 128
_GRAMMARS = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".tsx"), "tsx"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".json", ".jsonc"), "json"),
    ".py": "python",
    ".toml": "toml",
}
_OUTLINERS: dict[str, type[Outliner]] = {
    "python": PythonOutliner,
    "json": DataOutliner,
    "toml": DataOutliner,
}


def grammar_of(path: str) -> str | None:
    return _GRAMMARS.get(PurePosixPath(path).suffix)


def outline(file: Part, data: bytes) -> list[tuple[Part, str]]:
    """Gives `file` its parts. Returns what they import, as it is written there."""
    grammar = grammar_of(file.path)
    if not grammar or len(data) > limits.MB:
        return []
    text = without_magics(data) if file.path.endswith(CELLS) else data
    outliner = _OUTLINERS.get(grammar, ScriptOutliner)(file, text)
    try:
        outliner.run(_parse(grammar, text))
    except RecursionError:  # generated code; it can still go as a whole
        file.children.clear()
        return []
    return outliner.imports


def parses(path: str, data: bytes) -> bool:
    grammar = grammar_of(path)
    if grammar == "python":
        return compiles(without_magics(data) if path.endswith(CELLS) else data)
    return not grammar or not _parse(grammar, data).has_error


def _parse(grammar: str, data: bytes) -> Node:
    """Reads any encoding, as what is not ASCII is only ever a letter. Offsets stay as they are."""
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    return Parser(_language(grammar)).parse(bom + data[len(bom) :].translate(_ASCII)).root_node


@cache
def _language(grammar: str) -> Language:
    import tree_sitter_json
    import tree_sitter_python
    import tree_sitter_toml
    import tree_sitter_typescript

    makers = {
        "python": tree_sitter_python.language,
        "json": tree_sitter_json.language,
        "toml": tree_sitter_toml.language,
        "typescript": tree_sitter_typescript.language_typescript,
        "tsx": tree_sitter_typescript.language_tsx,
    }
    return Language(makers[grammar]())
