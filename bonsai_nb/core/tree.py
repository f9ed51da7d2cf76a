"""The tree is what the events add up to. Every change to it is an event first."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from bonsai_nb.core import limits
from bonsai_nb.core.activities import EDIT, ROOT
from bonsai_nb.core.behaviour import Comparison
from bonsai_nb.core.branch import Branch, Candidate
from bonsai_nb.core.check import Check, Outcome, Result
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.events import (
    Acted,
    AnyEvent,
    Bisected,
    Called,
    Compared,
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
    Remnant,
    Resumed,
    RunEvent,
    Salted,
    Shared,
    Stopped,
    Tasked,
    Undone,
)
from bonsai_nb.core.placeholders import Placeholders, with_texts
from bonsai_nb.core.record import Journal, damaged, merge
from bonsai_nb.core.secrets import Secrets
from bonsai_nb.core.snapshot import Changes, File, Snapshot
from bonsai_nb.core.transcript import Transcript, Turn

E = TypeVar("E", bound=AnyEvent)
T = TypeVar("T")


class Tree:
    def __init__(
        self,
        events: Iterable[AnyEvent] = (),
        journal: Journal | None = None,
        where: object = "",
        clock: Callable[[], float] = time.time,
    ):
        self._clock = clock
        self.journal = journal
        self._where = where or (journal and journal.path)
        self.lock = threading.RLock()
        self.listeners: list[Callable[[], None]] = []
        self.events: list[AnyEvent] = []
        self.branches: dict[str, Branch] = {}  # parents before children
        self.by_id: dict[int, Branch] = {}
        self.first_with: dict[tuple[str, str], Branch] = {}  # by root and digest
        self.by_key: dict[str, AnyEvent] = {}
        self.openings: dict[str, Opened] = {}  # oldest first
        self.results: dict[tuple[str, str], Result] = {}  # by check and snapshot
        self.comparisons: dict[tuple[str, str], Comparison] = {}  # the latest, by root and check
        self.actions: dict[str, Acted] = {}  # those in force, oldest first
        self.undone: list[Acted] = []
        self.action_count = 0  # changes whenever `actions` does
        self.complete: set[str] = set()  # roots of which every file is at hand
        self.runs: dict[str, Transcript] = {}  # of the agent, oldest first
        self.run_of: dict[Branch, Transcript] = {}  # the run that grew a node
        self._calls: dict[str, tuple[Transcript, Turn]] = {}
        self._bases: dict[str, Snapshot] = {}
        self.placeholders = Placeholders()
        self._kept: dict[str, dict[str, File]] = {}  # each root's files as the record has them
        self._salts: set[str] = set()
        self._aliases: dict[str, str] = {}  # a check's digest, and the one it has with placeholders
        self._shared: dict[str, list[str]] = {}
        self._ids: set[str] = set()
        self._order = self._highest = 0
        self._writing = False
        self._absorb(merge(events, journal.read_new() if journal else []))

    # Reading

    @property
    def opened(self) -> Opened | None:
        return next(reversed(self.openings.values()), None)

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
        own = self.snapshot(branch)
        base = self.base(branch)
        instead = self._restored(self._patched(branch, action.instead))
        changes = {
            p: file for p, file in {**branch.changes, **instead}.items() if file != base.get(p)
        }
        return (
            replace(branch, changes=changes, digest=own.changed(instead).digest)
            if instead
            else branch
        )

    def lacks(self, branch: Branch) -> bool:
        snapshot = self.snapshot(branch)
        paths = [*self._kept[branch.planted.id], *branch.changes] if self._salts else []
        return any(snapshot[path].stands_for for path in paths if path in snapshot)

    def lacking(self) -> dict[str, str]:
        """Files with a placeholder whose value is not known, each with the file that holds it on disk."""
        found = {}
        for branch in list(self.branches.values()) if self._salts else ():
            base = self.base(branch)
            files = (
                branch.changes if branch.parent else {p: base[p] for p in self._kept[branch.uid]}
            )
            for path in (path for path, file in files.items() if file and file.stands_for):
                is_cell = branch.planted.notebook and path.startswith("cell-")
                found[path] = str(branch.planted.notebook) if is_cell else path
        return found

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
                self._writing = True
                known = len(self.events)
                try:
                    yield
                finally:
                    self._writing = False
                    self._flush(known)
        self.notify()

    def _flush(self, known: int = 0) -> None:
        """Brings the journal up to date. It had the first `known` events, unless it was deleted."""
        if self.journal:
            self.journal.append(self.events[known if len(self.journal.ids) >= known else 0 :])

    def once(
        self, key: str, work: Callable[[str], T], recall: Callable[[AnyEvent], T], *, replay: bool
    ) -> T:
        """Keeps Run All from repeating a call: `recall` gets the event that it left last time.

        Otherwise `work` gets the key to put on that event. Work that is not to be replayed gets an
        empty one. Stored records hold keys, so the way that one is computed must never change.
        """
        if not replay:
            return work("")
        return recall(self.by_key[key]) if key in self.by_key else work(key)

    def notify(self) -> None:
        for listener in list(self.listeners):
            listener()

    def add(self, event: E, deed: Callable[[E], None] | None = None) -> E:
        """`deed` is what the event reports. It gets the sealed event, and may raise to stop it."""
        with self.writing():
            event = self._hidden(event)
            salt = self.placeholders.salts[0]
            if self.placeholders.is_used and salt not in self._salts:
                self._salts.add(salt)
                self.add(Salted(salt=salt))
            stamp = {"order": self._order + 1, "time": int(self._clock())}
            sealed: E = event.model_copy(update=stamp).sealed()  # type: ignore[assignment]
            if deed:
                self._flush()  # so that the journal holds all that the event refers to
                deed(sealed)
            self._absorb([sealed])
        return sealed

    def plant(self, planted: Planted, snapshot: Snapshot) -> Branch:
        """Adds a root. A number that is taken gives way to the next free one."""
        kept = snapshot if planted.is_whole else {planted.main} if planted.source == "cell" else ()
        files = {path: self._whole(path, file) for path, file in snapshot.items() if path in kept}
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
        changes = {p: file and File(file.data, file.mode) for p, file in changes.items()}
        made = candidate.provenance
        if not made.model:
            self.placeholders.learn(Secrets().with_formats(filter(None, changes.values())))
        with self.writing():
            for path in changes:
                if path in base and path not in self._kept[parent.planted.id]:
                    original = self._whole(path, base[path])
                    self.add(Kept(root=parent.planted.id, path=path, file=original))
            prompt = made.prompt and self._share([self.placeholders.hide_known(made.prompt)])
            grown = Grown(
                number=self._highest + 1 if number is None else number,
                parent=parent.uid,
                changes=self.deltas(parent, changes, is_users=made.activity == EDIT.name),
                provenance=replace(with_texts(made, self.placeholders.hide_known), prompt=prompt),
                reduced=_with_files(candidate.reduced, self.placeholders.hide_file),
                key=key,
            )
            return self.branches[self.add(grown).id]

    def require_room(self, parent: Branch, count: int) -> None:
        if parent.depth >= limits.DEPTH or len(self.branches) + count > limits.NODES:
            raise InputError(
                f"A session holds at most {limits.NODES:,} nodes, {limits.DEPTH} levels deep."
            )

    def add_result(self, check: Check, snapshot: str, result: Result) -> None:
        if self.placeholders.secrets.guessed:  # the run may not have known of one in a later edit
            result = replace(with_texts(result, self.placeholders.redact), tests=result.tests)
        unusual: dict[str, Outcome] = {
            name: outcome for name, outcome in result.tests.items() if outcome != "passed"
        }
        with self.writing():
            names = self._share(list(result.tests))
            brief = replace(
                result, tests=unusual, output="" if result.shows_data else result.output
            )
            self.add(Ran(check=check.digest, snapshot=snapshot, names=names, result=brief))
            if result.shows_data:
                self.results[check.digest, snapshot] = result

    def _share(self, texts: list[str]) -> str:
        event = Shared(texts=texts).sealed()
        self._absorb([event])
        return event.id

    # Secrets. Events hold placeholders; branches and the check hold the values, where known.

    def deltas(
        self, branch: Branch, changes: Changes, is_users: bool = False
    ) -> dict[str, Delta | None]:
        """Changes to a node, as the record is to have them."""
        stored = {p: f and self.placeholders.to_store(p, f, is_users) for p, f in changes.items()}
        return {
            p: Delta.between(self._stored(branch, p), f) if f else None for p, f in stored.items()
        }

    def recall(self, files: Mapping[str, File] = {}, check: Check | None = None) -> None:
        """Finds in the user's own files and check the values that the record leaves out."""
        with self.lock:
            if check:
                self._hidden_check(check)
            if not self._salts:
                return
            for path in self.lacking().keys() & files.keys():
                self.placeholders.hide_file(path, files[path])
            for root, kept in self._kept.items():
                if root not in self.complete or any(self._bases[root][p].stands_for for p in kept):
                    known = {**self._bases[root], **self._restored(kept)}
                    self._bases[root] = Snapshot(
                        {p: f for p, f in known.items() if f}, self._bases[root].digest
                    )
            for event in self.events:
                if isinstance(event, Grown):
                    self._restore(self.branches[event.id], event)
                elif isinstance(event, Opened):
                    self._open(event)

    def _whole(self, path: str, file: File) -> Delta:
        return Delta.between(None, self.placeholders.to_store(path, file, is_users=True))

    def _hidden(self, event: E) -> E:
        """Those that hold files were hidden as they were made."""
        if isinstance(event, Opened):
            check = self._hidden_check(event.check)
            stands_for = "" if check == event.check else event.check.digest
            return event.model_copy(update={"check": check, "stands_for": stands_for})
        if isinstance(event, Salted | Planted | Kept | Grown | Ran | Acted | Undone):
            return event
        if isinstance(event, Bisected):  # its diff is from the user's history
            return with_texts(event, self.placeholders.hide)
        return with_texts(event, self.placeholders.hide_known)

    def _hidden_check(self, check: Check) -> Check:
        if check.by_model:
            return replace(
                with_texts(check, self.placeholders.hide_known),
                setup=with_texts(check.setup, self.placeholders.hide),
            )
        self.placeholders.hide("\n".join([" ".join(check.argv), *check.setup]))  # as a whole first
        return with_texts(check, self.placeholders.hide)

    def _stored(self, branch: Branch, path: str) -> File | None:
        return (
            branch.stored[path]
            if path in branch.stored
            else self._kept[branch.planted.id].get(path)
        )

    def _patched(self, branch: Branch, deltas: Mapping[str, Delta | None]) -> Changes:
        return {p: d.applied_to(self._stored(branch, p)) if d else None for p, d in deltas.items()}

    def _restored(self, stored: Changes) -> Changes:
        return {path: f and self.placeholders.from_store(path, f) for path, f in stored.items()}

    def _restore(self, branch: Branch, event: Grown) -> None:
        assert branch.parent
        base = self.base(branch)
        own = self._restored({path: branch.stored[path] for path in event.changes})
        changes = {**branch.parent.changes, **own}
        branch.changes = {path: file for path, file in changes.items() if file != base.get(path)}
        branch.reduced = _with_files(event.reduced, lambda _, f: self.placeholders.restore_file(f))

    def _open(self, event: Opened) -> None:
        self.openings[event.id] = event
        if event.stands_for:
            check = with_texts(event.check, self.placeholders.restore)
            self.openings[event.id] = event.model_copy(update={"check": check, "stands_for": ""})
            alias = self._aliases[event.stands_for] = check.digest
            results = list(self.results.items())
            self.results |= {
                (alias, code): r for (of, code), r in results if of == event.stands_for
            }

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
            case Salted():
                self._salts.add(event.salt)
                self.placeholders.add_salt(event.salt)
            case Planted():
                self._replay_root(event)
            case Kept():
                file = self._kept[event.root][event.path] = event.file.applied_to(None)
                if event.root not in self.complete:
                    base = self._bases[event.root]
                    known = {**base, event.path: self.placeholders.from_store(event.path, file)}
                    self._bases[event.root] = Snapshot(known, base.digest)
            case Grown():
                self._replay_child(event)
            case Opened():
                if any(self.branches[root].parent for root in event.roots):
                    raise ValueError("it opens a node that is not a root")
                self._open(event)
            case Ran():
                tests = dict.fromkeys(self._shared[event.names], "passed") | event.result.tests
                result = replace(event.result, tests=tests)  # type: ignore[arg-type]
                for check in {event.check, self._aliases.get(event.check, event.check)}:
                    self.results[check, event.snapshot] = result
            case Compared():
                self.comparisons[event.root, event.check] = event.comparison
            case Acted():
                self.branches[event.node]  # must exist
                self.actions[event.id] = event
                self.action_count += 1
                self.undone = [old for old in self.undone if not same_action(old, event)]
            case Undone():
                if action := self.actions.pop(event.action, None):
                    self.undone.append(action)
                    self.action_count += 1
            case Tasked() | Called() | Decided() | Observed() | Resumed() | Stopped():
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
                run.stopped = None
                turn.decided = event
            case Observed():
                run, turn = self._calls[event.call]
                run.stopped = None
                turn.observed = event
                if event.node:
                    turn.grown = self.branches[event.node]
                    self.run_of[turn.grown] = run
            case Resumed():
                self.runs[event.run].resumed = event
            case Stopped():
                self.runs[event.run].stopped = event

    def _replay_root(self, event: Planted) -> None:
        kept = self._kept[event.id] = {
            p: delta.applied_to(None) for p, delta in event.files.items()
        }
        files = {path: self.placeholders.from_store(path, file) for path, file in kept.items()}
        self._bases[event.id] = Snapshot(files, event.digest)
        if event.is_whole:
            if Snapshot(files).digest != event.digest or event.main not in files:
                raise ValueError("its files do not match its digest")
            self.complete.add(event.id)
        self._enter(Branch(event.id, event.number, event, Provenance(ROOT.name), event.digest))

    def _replay_child(self, event: Grown) -> None:
        parent = self.branches[event.parent]
        if parent.depth >= limits.DEPTH or len(self.branches) >= limits.NODES:
            raise ValueError(f"more than {limits.NODES:,} nodes, or {limits.DEPTH} levels")
        own = self._patched(parent, event.changes)
        prompt = event.provenance.prompt and "".join(self._shared[event.provenance.prompt])
        branch = Branch(
            uid=event.id,
            id=event.number,
            planted=parent.planted,
            provenance=replace(event.provenance, prompt=prompt),
            digest=self.snapshot(parent).changed(own).digest,
            parent=parent,
            key=event.key,
            depth=parent.depth + 1,
            stored={**parent.stored, **own},
        )
        self._restore(branch, event)
        parent.children.append(branch)
        self._enter(branch)

    def _enter(self, branch: Branch) -> None:
        if branch.id in self.by_id:  # two copies of the record grew apart
            branch.id = self._highest + 1
        self._highest = max(self._highest, branch.id)
        self.branches[branch.uid] = self.by_id[branch.id] = branch
        self.first_with.setdefault((branch.planted.id, branch.digest), branch)


def _with_files(reduced: Reduced | None, rewrite: Callable[[str, File], File]) -> Reduced | None:
    if reduced is None:
        return None
    files = {}
    for path, remnant in reduced.files.items():
        text = rewrite(path, File(remnant.text.encode("latin-1"))).data.decode("latin-1")
        files[path] = Remnant(text=text, spans=remnant.spans)
    return reduced.model_copy(update={"files": files})


def same_action(one: Acted, other: Acted) -> bool:
    parts = [(action.verb, action.node, action.test, action.answer) for action in (one, other)]
    return parts[0] == parts[1]
