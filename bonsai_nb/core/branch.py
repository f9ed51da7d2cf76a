"""A node of the tree, and a proposal for one."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bonsai_nb.core.activities import Activity, activity_named
from bonsai_nb.core.events import (
    Planted,
    Provenance,
    Reduced,
)
from bonsai_nb.core.excerpt import Excerpt
from bonsai_nb.core.snapshot import Changes


@dataclass(frozen=True)
class Candidate:
    """What a move proposes: changes to a parent, and how they came about."""

    changes: Changes
    provenance: Provenance
    reduced: Reduced | None = None


@dataclass(eq=False)
class Branch:
    """A node as the tree holds it. Users get a `Node`, which adds the verbs."""

    uid: str
    id: int
    planted: Planted
    provenance: Provenance
    digest: str
    parent: "Branch | None" = None
    changes: Changes = field(default_factory=dict)  # against the root
    key: str = ""
    depth: int = 0
    reduced: Reduced | None = None
    children: list["Branch"] = field(default_factory=list)
    stored: Changes = field(default_factory=dict)  # `changes` as the record has them

    @property
    def activity(self) -> Activity:
        return activity_named(self.provenance.activity)

    def excerpts(self) -> dict[str, Excerpt]:
        """What a reduce node has left of each file."""
        return self.reduced.excerpts() if self.reduced else {}

    def lineage(self) -> Iterator["Branch"]:
        """This node, then its ancestors."""
        branch: Branch | None = self
        while branch:
            yield branch
            branch = branch.parent

    @property
    def unreduced(self) -> "Branch":
        """The node that this one is a reduced view of, or else itself."""
        return next(branch for branch in self.lineage() if not branch.reduced)
