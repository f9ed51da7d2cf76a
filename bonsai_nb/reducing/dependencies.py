"""The pass over dependencies. It comes last, as each of its candidates costs an installation."""

import contextlib
import json
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bonsai_nb.reducing.parts import Part
from bonsai_nb.reducing.project import Draft, Outline

TRIES = 6
_WORKSPACE = re.compile(rb'"workspaces"|tool\.uv\.workspace')


@dataclass
class Listed:
    """The manifests that a package manager reads. Until this pass, they keep what it needs."""

    outline: Outline
    name: str  # of a manifest
    others: list[str]  # the lockfile and the manager's settings

    def __post_init__(self) -> None:
        files = self.outline.original
        is_workspace = "pnpm-workspace.yaml" in files or (
            self.name in files and _WORKSPACE.search(files[self.name].data)
        )
        self.paths = [
            p
            for p in self.outline.files
            if (posixpath.basename(p) if is_workspace else p) == self.name
        ]
        self.outline.open(self.paths)
        self.held = [self.outline.files[path] for path in self.paths]
        self.dependencies: list[Part] = []
        self._members: dict[str, str] = {}
        for part in (part for path in self.paths for part in self.outline.files[path].walk()):
            is_identity = (
                is_workspace
                and part.name in ("name", "version")
                and part.parent
                and not part.parent.parent
            )
            self.held += [part] * bool(part.reducer == "dependencies" or is_identity)
            self.dependencies += [part] * (part.role == "dependency")
            if is_identity and part.name == "name":
                self._members[part.path] = (
                    files[part.path]
                    .data[part.start : part.end]
                    .decode(errors="replace")
                    .split('"')[-2]
                )

    def without(self, draft: Draft, dependencies: Sequence[Part]) -> Draft:
        """Lists that are left empty go too, and so do a workspace's packages that nothing is left of."""
        gone = {*dependencies, *(part for path in self.paths for part in draft.get(path, ()))}
        gone |= {p.parent for p in dependencies if p.parent and gone.issuperset(p.parent.children)}
        used = {
            posixpath.dirname(path) + "/"
            for path in draft
            if path not in (*self.paths, *self.others)
        }
        alive = {
            path
            for path in self.paths
            if path == self.name or any(f.startswith(posixpath.dirname(path) + "/") for f in used)
        }
        for _ in self.paths:
            named = {
                part.name
                for part in self.dependencies
                if part.path in alive and gone.isdisjoint(part.lineage())
            }
            if not (
                more := {path for path, name in self._members.items() if name in named} - alive
            ):
                break
            alive |= more
        return self.outline.without(
            draft, [*gone, *(self.outline.files[p] for p in self.paths if p not in alive)]
        )

    def left(self, draft: Draft) -> list[Part]:
        return [
            p
            for p in self.dependencies
            if p.path in draft and draft[p.path].isdisjoint(p.lineage())
        ]

    def unnamed(self, draft: Draft, argv: Sequence[str], links: Mapping[str, Path]) -> list[Part]:
        """Those that no file and no command mentions, nor any that is mentioned."""
        files = self.outline.files_of(
            self.outline.without(draft, [p for p in self.held if p.parent])
        )
        texts = [
            file.data.decode(errors="replace")
            for path, file in files.items()
            if path not in self.others
        ]
        words = set(
            re.findall(
                r"(?:@[\w.-]+/)?[\w-]+(?:\.js\b)?|[\w.-]+", " ".join([*argv, *texts]).lower()
            )
        )
        words |= {word.replace("_", "-") for word in words}
        left = self.left(draft)
        for _ in range(2):
            for name in [part.name for part in left]:
                programs, peers = _described(name, links)
                is_types = (
                    name.startswith("@types/")
                    and "typescript" in words
                    and name[7:] in {*words, "node"}
                )
                if is_types or words & {
                    name.lower(),
                    *programs,
                    name.removeprefix("jest-environment-"),
                }:
                    words |= {name.lower(), *peers}
        return [part for part in left if part.name.lower() not in words]


def _described(name: str, links: Mapping[str, Path]) -> tuple[list[str], list[str]]:
    """The programs of an installed package, and the peers that it cannot do without."""
    for folder in links.values():
        with contextlib.suppress(OSError, ValueError, AttributeError, TypeError):
            package = json.loads((folder / name / "package.json").read_bytes())
            programs, optional = package.get("bin"), package.get("peerDependenciesMeta", {})
            peers = [peer for peer in package.get("peerDependencies", ()) if peer not in optional]
            return list(programs) if isinstance(programs, dict) else [], peers
    return [], []


def prune(
    listed: Listed, draft: Draft, spare: list[Part], objection: Callable[[Draft], str], tries: int
) -> Iterator[tuple[Draft, list[Part], str]]:
    """Each try: the best draft so far, what was tried, and why it was rejected."""
    queue = [spare] * (listed.without(draft, spare) != draft)
    for _ in range(tries):
        if not queue:
            return
        batch = queue.pop(0)
        candidate = listed.without(draft, batch)
        if not (reason := objection(candidate)):
            draft = candidate
        elif len(
            rest := [
                part
                for part in batch
                if not re.search(rf"(?<![\w-]){re.escape(part.name)}(?![\w-])", reason)
            ]
        ) < len(batch):
            queue[:0] = [rest] * bool(rest)
        elif len(batch) > 1:
            queue += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
        yield draft, batch, reason
