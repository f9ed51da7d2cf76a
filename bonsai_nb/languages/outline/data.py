"""The entries of JSON, JSONC and TOML. In a manifest, dependencies are set apart."""

import posixpath
import re

from tree_sitter import Node

from bonsai_nb.languages.outline.outliner import Outliner
from bonsai_nb.languages.outline.parts import Part

MANIFESTS = ("package.json", "pyproject.toml")
_LISTS_DEPENDENCIES = re.compile(
    r"(dev|optional|peer)?[dD]ependencies|project\.dependencies"
    r"|(project\.optional-dependencies|dependency-groups)\.[^.]+"
)
# No run reads these, but the package manager does when the result is installed.
_FOR_INSTALLING = re.compile(
    r"workspaces|packageManager|overrides|resolutions|pnpm|project\.(name|version|dynamic)"
    r"|project\.requires-python|tool\.uv"
)


class DataOutliner(Outliner):
    keys: tuple[str, ...] = ()

    @property
    def _is_manifest(self) -> bool:
        return posixpath.basename(self.file.path) in MANIFESTS

    def on_document(self, node: Node, part: Part) -> None:
        if self.file.path.endswith(".toml"):
            self.on_object(node, part)
        else:
            self.look_through(node, part)

    def on_object(self, node: Node, part: Part) -> None:
        nodes = [
            c
            for c in node.named_children
            if not c.type.endswith("_key") and c.end_byte > c.start_byte
        ]
        self.add_all([child for child in nodes if not child.is_error], part, self._entry)

    on_array = on_inline_table = on_object

    def _entry(self, node: Node, parent: Part) -> Part:
        part = self.add(node, parent, "element", "manifests" if self._is_manifest else "data")
        part.end = part.start + len(self.text[part.start : part.end].rstrip())
        has_key = node.type in ("pair", "table", "table_array_element")
        key = self.of(node.named_children[0] if has_key else node).strip("\"'")
        outer = self.keys
        if self._is_manifest and _LISTS_DEPENDENCIES.fullmatch(".".join(outer)):
            part.role, part.reducer = "dependency", "dependencies"
            part.name = key if has_key else re.split(r"[^\w.-]", key)[0]
            return part
        if has_key:
            part.role, self.keys = "entry", (*outer, key)
            self.declare_property(part, key.rpartition(".")[2] if node.type != "pair" else key)
        if node.type == "pair":
            self.look_through(node, part, node.named_children[0])
        else:
            (self.on_object if has_key else self.visit)(node, part)
        if self._is_manifest and has_key and _FOR_INSTALLING.fullmatch(".".join(self.keys)):
            part.reducer, part.children = "dependencies", []
        self.keys = outer
        return part

    def on_string(self, node: Node, part: Part) -> None:
        self.mention_text(node, part)
