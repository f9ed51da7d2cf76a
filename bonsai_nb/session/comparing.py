"""Similarity, heatmaps and metrics for the nodes of a session."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bonsai_nb.analysis import heatmaps, similarity
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.tree import Branch

if TYPE_CHECKING:
    from bonsai_nb.session.session import Session

_HEATMAP_NODES = 150


class Comparer:
    def __init__(self, session: Session):
        self._session = session
        self._cache: dict[str, tuple[object, dict[Branch, int], similarity.Matrix]] = {}

    def leaves(self) -> list[Branch]:
        shown = self._session.tree.visible(self._session.roots)
        usable = [branch for branch in shown if not branch.provenance.problem]
        parents = {branch.parent for branch in usable}
        return [branch for branch in usable if branch not in parents]

    def similarities(
        self, rows: list[Branch], columns: list[Branch], by: str
    ) -> list[list[float | None]]:
        """None stands for a node that has no result to compare."""
        places, vectors = self._vectors(by)
        known = [row for row in rows if row in places]
        found = dict(
            zip(known, similarity.products(vectors, [places[b] for b in known]), strict=True)
        )
        return [
            [
                found[row][places[column]] if row in found and column in places else None
                for column in columns
            ]
            for row in rows
        ]

    def _vectors(self, by: str) -> tuple[dict[Branch, int], similarity.Matrix]:
        by = by.replace("behavior", "behaviour")
        if by not in ("text", "behaviour"):
            raise InputError(f'by must be "text" or "behaviour", not {by!r}.')
        tree, judge = self._session.tree, self._session.judge
        stamp = len(tree.branches) if by == "text" else (len(tree.events), judge)
        if by not in self._cache or self._cache[by][0] != stamp:
            with tree.lock:
                branches = list(tree.branches.values())
            if by == "text":
                vectors = similarity.text_vectors(self._texts(branches))
            else:
                results = {
                    branch: result for branch in branches if (result := judge.result(branch))
                }
                branches = list(results)
                vectors = similarity.behaviour_vectors(list(results.values())) if results else None
            self._cache[by] = stamp, {branch: i for i, branch in enumerate(branches)}, vectors
        return self._cache[by][1:]

    def _texts(self, branches: list[Branch]) -> list[str]:
        """Of a project, only the files that some node changes: the rest would drown them."""
        paths = sorted({p for b in branches for p in (*b.changes, b.planted.main) if p})
        snapshots = map(self._session.tree.snapshot, branches)
        return ["\n".join(text_of(p, files[p]) for p in paths if p in files) for files in snapshots]

    def heatmap(self, by: str) -> Any:
        session = self._session
        if by == "tests":
            shown = [b for b in session.tree.visible(session.roots) if session.judge.result(b)]
            branches, note = self._at_most(shown)
            results = [result for b in branches if (result := session.judge.result(b))]
            return heatmaps.tests_figure([b.id for b in branches], results, f"Node by test{note}")
        branches, note = self._at_most([b for b in self.leaves() if b in self._vectors(by)[0]])
        values = [[v or 0 for v in row] for row in self.similarities(branches, branches, by)]
        title = f"Leaves by {by}{note}"
        return heatmaps.similarity_figure([b.id for b in branches], values, title)

    @staticmethod
    def _at_most(branches: list[Branch]) -> tuple[list[Branch], str]:
        if not branches:
            raise InputError("No node has been run yet. Give the session a check first.")
        note = f" (the newest {_HEATMAP_NODES} of {len(branches):,})"
        return branches[-_HEATMAP_NODES:], note * (len(branches) > _HEATMAP_NODES)
