"""Whether a line of a JavaScript or TypeScript test depends on the project's code."""

import re
from collections.abc import Collection, Iterator

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

_NAMES = ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
_INERT = {"assert", "expect", "test", "it", "describe", "t", "console", "require", "path", "JSON"}
_SIMPLE = (
    "lexical_declaration",
    "variable_declaration",
    "expression_statement",
    "return_statement",
)
_GIVES_UP = re.compile(rb"throw\b|(\w+\.)?fail\(|assert(\.ok)?\(false\b")


def script_depends(text: str, line: int, packages: Collection[str]) -> bool:
    """By data, through names, or by control, through the blocks around the line."""
    root = Parser(Language(tree_sitter_typescript.language_tsx())).parse(text.encode()).root_node
    nodes = list(_walk(root))
    own = "|".join([r"\.", "@/", "~", "#", *(re.escape(name) + r"\b" for name in packages)])
    loads = re.compile(rf"""(from|require\(|import\()\s*(["']({own})|path\.|join\()""".encode())

    def is_tainted(node: Node) -> bool:
        return bool(_names(node) & tainted or loads.search(node.text or b""))

    # A statement that touches the project may pass its doings on to any name in it.
    tainted: set[str] = set()
    carriers = [
        n for n in nodes if n.type in (*_SIMPLE, "import_statement", "function_declaration")
    ]
    carriers = [node for node in carriers if not _is_test_call(node)]
    while new := {name for node in carriers if is_tainted(node) for name in _names(node)} - tainted:
        tainted |= new

    around = [node for node in nodes if node.start_point.row < line <= node.end_point.row + 1]
    inner = [node for node in around if node.type in (*_SIMPLE, "throw_statement")]
    if not inner:
        return False
    subjects = [] if _GIVES_UP.match(inner[-1].text or b"") else [inner[-1]]
    for block in around:
        fields = ("body",) if block.type == "try_statement" else ("condition", "right")
        parts = (block.child_by_field_name(field) for field in fields)
        subjects += filter(None, parts) if block.type.endswith("_statement") else ()
    return any(map(is_tainted, subjects))


def _is_test_call(node: Node) -> bool:
    return bool(
        re.match(
            rb"(await )?((test|it|describe|suite|\w+Each)\b|require\(.node:test)", node.text or b""
        )
    )


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.named_children:
        yield from _walk(child)


def _names(node: Node) -> set[str]:
    return {(n.text or b"").decode() for n in _walk(node) if n.type in _NAMES} - _INERT
