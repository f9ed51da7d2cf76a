"""The handle that users get for a node."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bonsai_nb.analysis.metrics import Metrics, coverage_of, metrics_of
from bonsai_nb.core.check import Result
from bonsai_nb.core.edits import is_text, text_of, unified_diff
from bonsai_nb.core.events import Provenance
from bonsai_nb.core.snapshot import File, Snapshot
from bonsai_nb.core.tree import Branch
from bonsai_nb.core.verdict import Name, is_added
from bonsai_nb.session.reports import write_report

if TYPE_CHECKING:
    from bonsai_nb.session.runs import Run
    from bonsai_nb.session.session import Session


@dataclass(frozen=True, repr=False)
class Node:
    """One version of the code. Its verdict is always for the session's present check."""

    session: Session
    branch: Branch

    def __repr__(self) -> str:
        made = ", ".join(filter(None, [self.provenance.model, self.provenance.strategy]))
        return f"<Node {self.id} {self.activity}{made and f' ({made})'} {self.verdict}>"

    @property
    def id(self) -> int:
        return self.branch.id

    @property
    def parent(self) -> Node | None:
        return Node(self.session, self.branch.parent) if self.branch.parent else None

    @property
    def children(self) -> list[Node]:
        return [node for node in self.session.nodes if node.branch.parent is self.branch]

    @property
    def reduced(self) -> Node | None:
        """The newest reduction of this node that still holds, at its smallest."""
        for node in reversed(self.session.nodes):
            if node.branch.reduced and node.branch.reduced.files and node.verdict == "REPRODUCED":
                if node.branch.unreduced is self.branch:
                    return node
        return None

    @property
    def activity(self) -> str:
        return self.provenance.activity

    @property
    def provenance(self) -> Provenance:
        """The model, strategy, prompt, reply, reasoning, tokens, time and any warning."""
        return self.branch.provenance

    @property
    def verdict(self) -> Name:
        return self.session.judge.verdict(self.branch).name

    @property
    def reason(self) -> str:
        return self.session.judge.verdict(self.branch).reason

    @property
    def result(self) -> Result | None:
        """What the check gave, under the tests that the node started from."""
        return self.session.judge.result(self.branch)

    @property
    def own_result(self) -> Result | None:
        """What the check gave under the node's own edits to the tests, if it made any."""
        return self.session.judge.own_result(self.branch)

    @property
    def duplicate_of(self) -> Node | None:
        """The first node that has exactly this code."""
        first = self.session.tree.first_with[self.branch.planted.id, self.branch.digest]
        is_original = first is self.branch or self.provenance.problem or self.branch.reduced
        return None if is_original else Node(self.session, first)

    @property
    def snapshot(self) -> Snapshot:
        return self.session.tree.snapshot(self.branch)

    @property
    def files(self) -> dict[str, str]:
        """The text of the file that the session started from, and of each file changed since.

        For a reduce node, the files that are left.
        """
        if self.branch.reduced:
            left = {path: File(each.data) for path, each in self.branch.reduced.excerpts().items()}
            return {path: text_of(path, file) for path, file in left.items() if is_text(file)}
        snapshot, paths = self.snapshot, [self.branch.planted.main, *sorted(self.branch.changes)]
        return {path: text_of(path, snapshot[path]) for path in paths if path and path in snapshot}

    @property
    def code(self) -> str:
        """The file that the session started from. For a folder, the changed files."""
        files = self.files
        if main := self.branch.planted.main:
            return files.get(main, "")
        return "\n".join(text for path, text in files.items() if not is_added(path))

    @property
    def changed_files(self) -> list[str]:
        return sorted(self.branch.changes)

    def report(self) -> Path:
        """Writes this node out as a clone of its own, and returns its `.bonsai-reports` folder."""
        return write_report(self)

    @property
    def diff(self) -> str:
        """The change from the root, as `git apply` reads it."""
        return self.diff_from(Node(self.session, self.session.tree.root(self.branch)))

    def diff_from(self, other: Node | int) -> str:
        other = other if isinstance(other, Node) else self.session[other]
        mains = filter(None, [self.branch.planted.main, other.branch.planted.main])
        paths = {*self.branch.changes, *other.branch.changes, *mains}
        diff = unified_diff(other.snapshot, self.snapshot, paths)
        return diff.decode(errors="surrogateescape")

    @property
    def metrics(self) -> dict[str, Metrics]:
        """Lines, complexity, tokens and parameters of each function in `files`."""
        return self.metrics_in(self.files)

    @property
    def coverage(self) -> dict[str, tuple[int, int]]:
        """For each function, how many of its statements the added tests ran, and how many it has."""
        covered, snapshot, main = (
            self.result and self.result.covered,
            self.snapshot,
            self.branch.planted.main,
        )
        return {
            name if path == main else f"{path}: {name}": counts
            for path, lines in (covered or {}).items()
            if path in snapshot
            for name, counts in coverage_of(path, text_of(path, snapshot[path]), set(lines)).items()
        }

    def metrics_in(self, paths: Iterable[str]) -> dict[str, Metrics]:
        snapshot, main = self.snapshot, self.branch.planted.main
        return {
            name if path == main else f"{path}: {name}": metrics
            for path in paths
            if path in snapshot
            for name, metrics in metrics_of(path, text_of(path, snapshot[path])).items()
        }

    def fix(
        self,
        n: int = 4,
        hint: str | None = None,
        model: str | None = None,
        write_tests: bool = False,
    ) -> list[Node]:
        """Grows up to `n` candidate fixes, and runs each. The same call again replays them.

        With `write_tests` and no check, the model first writes tests to rank its fixes by.
        """
        return self.session.grow(self, "fix", n, hint, model, write_tests)

    def tests(self, n: int = 2, hint: str | None = None, model: str | None = None) -> list[Node]:
        """Grows `n` children that each add a file of tests, and runs them."""
        return self.session.grow(self, "tests", n, hint, model)

    def refactor(self, n: int = 2, hint: str | None = None, model: str | None = None) -> list[Node]:
        """Grows `n` refactorings. One that changes what a test sees is FAIL."""
        return self.session.grow(self, "refactor", n, hint, model)

    def handle_exceptions(
        self, n: int = 2, hint: str | None = None, model: str | None = None
    ) -> list[Node]:
        """Grows `n` versions with better error handling."""
        return self.session.grow(self, "exceptions", n, hint, model)

    def reduce(self, **options: Any) -> Node:
        """Shrinks this node's code while it fails in the same way. Returns the smallest step.

        A fix on that is written for the reduced code, carried back, and judged on the whole.
        """
        return self.session.reduce(self, **options)

    def agent(
        self,
        task: str | None = None,
        interactive: bool = False,
        max_steps: int | None = None,
        model: str | None = None,
    ) -> Run:
        """Runs the agent from here. On one of its own steps, it remembers how it got there."""
        order = self.session.agents.order(task, self.branch, interactive=interactive)
        return self.session.agents.start(order, model=model, max_steps=max_steps)

    def edit(self, code: str, path: str | Path | None = None) -> Node:
        """Grows a child with your own text for one file, and runs it."""
        return self.session.edit(self, code, path)

    def trim(self) -> None:
        """Hides this node and its descendants. `Session.undo` brings them back."""
        self.session.act("trim", self)

    def apply(self) -> None:
        """Writes this node's changes to the project: all of them or, on a conflict, none."""
        self.session.act("apply", self)

    def accept_tests(self) -> None:
        """Judges this node and its descendants by its own edits to the tests."""
        self.session.act("accept", self)

    def waive(self, test: str) -> None:
        """Sets a named test aside, for the whole tree."""
        self.session.act("waive", self, test)
