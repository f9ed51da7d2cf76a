"""The tree is what the events add up to. Every change to it is an event first."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

from bonsai_nb.core import limits
from bonsai_nb.core.check import Check, Outcome, Result
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.events import (
    Acted,
    AnyEvent,
    Called,
    Decided,
    Delta,
    Grown,
    Kept,
    Observed,
    Opened,
    Planted,
    Provenance,
    Ran,
    Reduced,
    RunEvent,
    Shared,
    Stopped,
    Tasked,
    Undone,
)
from bonsai_nb.core.record import Journal, damaged, merge
from bonsai_nb.core.snapshot import Changes, File, Snapshot
from bonsai_nb.core.transcript import Transcript, Turn

E = TypeVar("E", bound=AnyEvent)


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


class Tree:
    def __init__(
        self,
        events: Iterable[AnyEvent] = (),
        journal: Journal | None = None,
        where: object = "",
        clock: Callable[[], float] = time.time,
    ):
        self._clock = clock
        self.journal, self._where = journal, where or (journal and journal.path)
        self.lock = threading.RLock()
        self.listeners: list[Callable[[], None]] = []
        self.events: list[AnyEvent] = []
        self.branches: dict[str, Branch] = {}  # parents before children
        self.by_id: dict[int, Branch] = {}
        self.first_with: dict[tuple[str, str], Branch] = {}  # by root and digest
        self.by_key: dict[str, AnyEvent] = {}
        self.opened: Opened | None = None
        self.results: dict[tuple[str, str], Result] = {}  # by check and snapshot
        self.actions: dict[str, Acted] = {}  # those in force, oldest first
        self.undone: list[Acted] = []
        self.action_count = 0  # changes whenever `actions` does
        self.complete: set[str] = set()  # roots of which every file is at hand
        self.runs: dict[str, Transcript] = {}  # of the agent, oldest first
        self.run_of: dict[Branch, Transcript] = {}  # the run that grew a node
        self._calls: dict[str, tuple[Transcript, Turn]] = {}
        self._bases: dict[str, Snapshot] = {}
        self._kept: set[tuple[str, str]] = set()
        self._shared: dict[str, list[str]] = {}
        self._ids: set[str] = set()
        self._order = self._highest = 0
        self._writing = False
        self._absorb(merge(events, journal.read_new() if journal else []))

    # Reading

    def snapshot(self, branch: Branch) -> Snapshot:
        return self.base(branch).changed(branch.changes)

    def base(self, branch: Branch) -> Snapshot:
        return self._bases[branch.planted.id]

    def root(self, branch: Branch) -> Branch:
        return self.branches[branch.planted.id]

    def in_force(self, verb: str) -> list[Acted]:
        return [action for action in list(self.actions.values()) if action.verb == verb]

    def as_applied(self, action: Acted) -> Branch:
        """The node that was applied, with the files that were really written."""
        branch = self.branches[action.node]
        own, base = self.snapshot(branch), self.base(branch)
        instead = {p: d.applied_to(own.get(p)) if d else None for p, d in action.instead.items()}
        changes = {
            p: file for p, file in {**branch.changes, **instead}.items() if file != base.get(p)
        }
        return (
            replace(branch, changes=changes, digest=own.changed(instead).digest)
            if instead
            else branch
        )

    def visible(self, roots: Iterable[Branch]) -> list[Branch]:
        """The untrimmed nodes of these trees, parents first."""
        with self.lock:
            trimmed = {action.node for action in self.in_force("trim")}
            shown = dict.fromkeys(roots)
            for branch in self.branches.values():
                if branch.parent in shown and branch.uid not in trimmed:
                    shown[branch] = None
            return list(shown)

    # Writing

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Catches up with other writers first, so that node numbers stay unique."""
        with self.lock:
            if self._writing:
                yield
                return
            with self.journal.locked() if self.journal else contextlib.nullcontext():
                if self.journal:
                    self._absorb(self.journal.read_new())
                self._writing, known = True, len(self.events)
                try:
                    yield
                finally:
                    self._writing = False
                    if self.journal:
                        has_all = len(self.journal.ids) >= known
                        self.journal.append(self.events[known if has_all else 0 :])
        self.notify()

    def notify(self) -> None:
        for listener in list(self.listeners):
            listener()

    def add(self, event: E) -> E:
        with self.writing():
            stamp = {"order": self._order + 1, "time": int(self._clock())}
            sealed: E = event.model_copy(update=stamp).sealed()  # type: ignore[assignment]
            self._absorb([sealed])
        return sealed

    def plant(self, planted: Planted, snapshot: Snapshot) -> Branch:
        """Adds a root. A number that is taken gives way to the next free one."""
        whole = planted.source != "folder"
        files = {path: Delta.between(None, file) for path, file in snapshot.items() if whole}
        with self.writing():
            number = self._highest + 1 if planted.number in self.by_id else planted.number
            update = {"number": number, "files": files}
            root = self.branches[self.add(planted.model_copy(update=update)).id]
            self.attach(root, snapshot)
        return root

    def attach(self, root: Branch, snapshot: Snapshot) -> None:
        """Supplies the files of a root that the record holds only in part."""
        assert snapshot.digest == root.digest
        self._bases[root.uid] = snapshot
        self.complete.add(root.uid)

    def grow(
        self, parent: Branch, candidate: Candidate, key: str = "", number: int | None = None
    ) -> Branch:
        self.require_room(parent, 1)
        base, before = self.base(parent), self.snapshot(parent)
        changes = {p: file for p, file in candidate.changes.items() if file != before.get(p)}
        deltas = {
            p: Delta.between(before.get(p), file) if file else None for p, file in changes.items()
        }
        with self.writing():
            for path in changes:
                if path in base and (parent.planted.id, path) not in self._kept:
                    original = Delta.between(None, base[path])
                    self.add(Kept(root=parent.planted.id, path=path, file=original))
            prompt = candidate.provenance.prompt and self._share([candidate.provenance.prompt])
            grown = Grown(
                number=self._highest + 1 if number is None else number,
                parent=parent.uid,
                changes=deltas,
                provenance=replace(candidate.provenance, prompt=prompt),
                reduced=candidate.reduced,
                key=key,
            )
            return self.branches[self.add(grown).id]

    def require_room(self, parent: Branch, count: int) -> None:
        if parent.depth >= limits.DEPTH or len(self.branches) + count > limits.NODES:
            raise InputError(
                f"A session holds at most {limits.NODES:,} nodes, {limits.DEPTH} levels deep."
            )

    def add_result(self, check: Check, snapshot: str, result: Result) -> None:
        unusual: dict[str, Outcome] = {
            name: outcome for name, outcome in result.tests.items() if outcome != "passed"
        }
        with self.writing():
            names = self._share(list(result.tests))
            brief = replace(result, tests=unusual)
            self.add(Ran(check=check.digest, snapshot=snapshot, names=names, result=brief))

    def _share(self, texts: list[str]) -> str:
        event = Shared(texts=texts).sealed()
        self._absorb([event])
        return event.id

    # Replaying

    def _absorb(self, events: Iterable[AnyEvent]) -> None:
        for event in events:
            if event.id in self._ids:
                continue
            try:
                self._replay(event)
            except KeyError:
                raise damaged(self._where, f"event {event.id} needs one that is missing") from None
            except ValueError as error:
                raise damaged(self._where, f"event {event.id}: {error}") from None
            self.events.append(event)
            self._ids.add(event.id)
            self._order = max(self._order, event.order)
            if event.key:
                self.by_key.setdefault(event.key, event)

    def _replay(self, event: AnyEvent) -> None:
        match event:
            case Shared():
                self._shared[event.id] = event.texts
            case Planted():
                self._replay_root(event)
            case Kept():
                self._kept.add((event.root, event.path))
                if event.root not in self.complete:
                    base = self._bases[event.root]
                    known = {**base, event.path: event.file.applied_to(None)}
                    self._bases[event.root] = Snapshot(known, base.digest)
            case Grown():
                self._replay_child(event)
            case Opened():
                if any(self.branches[root].parent for root in event.roots):
                    raise ValueError("it opens a node that is not a root")
                self.opened = event
            case Ran():
                tests = dict.fromkeys(self._shared[event.names], "passed") | event.result.tests
                result = replace(event.result, tests=tests)  # type: ignore[arg-type]
                self.results[event.check, event.snapshot] = result
            case Acted():
                self.branches[event.node]  # must exist
                self.actions[event.id] = event
                self.action_count += 1
                self.undone = [old for old in self.undone if not same_action(old, event)]
            case Undone():
                if action := self.actions.pop(event.action, None):
                    self.undone.append(action)
                    self.action_count += 1
            case Tasked() | Called() | Decided() | Observed() | Stopped():
                self._replay_run(event)

    def _replay_run(self, event: RunEvent) -> None:
        match event:
            case Tasked():
                earlier = self.runs[event.follows] if event.follows else None
                start = self.branches[event.node]
                self.runs[event.id] = Transcript(len(self.runs) + 1, event, start, earlier)
            case Called():
                run, turn = self._calls[event.id] = self.runs[event.run], Turn(event)
                run.turns.append(turn)
                run.stopped = None
            case Decided():
                run, turn = self._calls[event.call]
                run.stopped, turn.decided = None, event
            case Observed():
                run, turn = self._calls[event.call]
                run.stopped, turn.observed = None, event
                if event.node:
                    turn.grown = self.branches[event.node]
                    self.run_of[turn.grown] = run
            case Stopped():
                self.runs[event.run].stopped = event

    def _replay_root(self, event: Planted) -> None:
        files = {path: delta.applied_to(None) for path, delta in event.files.items()}
        self._bases[event.id] = Snapshot(files, event.digest)
        if event.source != "folder":
            if Snapshot(files).digest != event.digest or event.main not in files:
                raise ValueError("its files do not match its digest")
            self.complete.add(event.id)
            self._kept.update((event.id, path) for path in files)
        self._enter(Branch(event.id, event.number, event, Provenance("root"), event.digest))

    def _replay_child(self, event: Grown) -> None:
        parent = self.branches[event.parent]
        if parent.depth >= limits.DEPTH or len(self.branches) >= limits.NODES:
            raise ValueError(f"more than {limits.NODES:,} nodes, or {limits.DEPTH} levels")
        base, before = self.base(parent), self.snapshot(parent)
        own: dict[str, File | None] = {
            path: delta.applied_to(before.get(path)) if delta else None
            for path, delta in event.changes.items()
        }
        prompt = event.provenance.prompt and "".join(self._shared[event.provenance.prompt])
        branch = Branch(
            uid=event.id,
            id=event.number,
            planted=parent.planted,
            provenance=replace(event.provenance, prompt=prompt),
            digest=before.changed(own).digest,
            parent=parent,
            changes={p: f for p, f in {**parent.changes, **own}.items() if f != base.get(p)},
            key=event.key,
            depth=parent.depth + 1,
            reduced=event.reduced,
        )
        parent.children.append(branch)
        self._enter(branch)

    def _enter(self, branch: Branch) -> None:
        if branch.id in self.by_id:  # two copies of the record grew apart
            branch.id = self._highest + 1
        self._highest = max(self._highest, branch.id)
        self.branches[branch.uid] = self.by_id[branch.id] = branch
        self.first_with.setdefault((branch.planted.id, branch.digest), branch)


def same_action(one: Acted, other: Acted) -> bool:
    return (one.verb, one.node, one.test) == (other.verb, other.node, other.test)
