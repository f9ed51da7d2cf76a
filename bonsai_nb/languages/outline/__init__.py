"""Finds the parts of a file, with tree-sitter."""

import codecs

from tree_sitter import Node

from bonsai_nb.core import limits
from bonsai_nb.languages.outline.data import DataOutliner
from bonsai_nb.languages.outline.outliner import Outliner
from bonsai_nb.languages.outline.parts import Part
from bonsai_nb.languages.outline.python import PythonOutliner, compiles, without_magics
from bonsai_nb.languages.outline.script import ScriptOutliner
from bonsai_nb.languages.outline.shortcut import Shortcuts
from bonsai_nb.languages.table import grammar_of, parse

CELLS = "bonsai-cells.py"  # a notebook's code while it is being reduced
_ASCII = bytes(range(128)) + b"_" * 128
_OUTLINERS: dict[str, type[Outliner]] = {
    "python": PythonOutliner,
    "json": DataOutliner,
    "toml": DataOutliner,
}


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


def shortcuts(file: Part, data: bytes) -> Shortcuts | None:
    """Only Python can be made simpler."""
    if grammar_of(file.path) != "python":
        return None
    text = without_magics(data) if file.path.endswith(CELLS) else data
    return Shortcuts(_parse("python", text), data)


def parses(path: str, data: bytes) -> bool:
    grammar = grammar_of(path)
    if grammar == "python":
        return compiles(without_magics(data) if path.endswith(CELLS) else data)
    return not grammar or not _parse(grammar, data).has_error


def _parse(grammar: str, data: bytes) -> Node:
    """Reads any encoding, as what is not ASCII is only ever a letter. Offsets stay as they are."""
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    return parse(grammar, bom + data[len(bom) :].translate(_ASCII))
