"""Trim, apply, accept and waive; their undo and redo; and not doing them twice under Run All."""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from bonsai_nb.core.apply import (
    file_at,
    folders_above,
    missing_folders,
    permissions_of,
    remove_empty,
    write_changes,
)
from bonsai_nb.core.errors import ConflictError, InputError
from bonsai_nb.core.events import Acted, Delta, Undone
from bonsai_nb.core.snapshot import Snapshot, fingerprint
from bonsai_nb.core.tree import Branch, Tree, same_action

Verb = Literal["trim", "apply", "accept", "waive"]
_REPLAYED = "was done in an earlier run, so it is not repeated. Call it again to do it again."


def same_place(root: Branch, roots: list[Branch]) -> bool:
    places = [(b.planted.source, b.planted.folder, b.planted.main) for b in (root, *roots)]
    return places[0] in places[1:]


class History:
    """Each method returns a sentence that says what it did."""

    def __init__(self, tree: Tree, folder_of: Callable[[Branch], Path | None]):
        self.tree, self._folder_of = tree, folder_of
        # Work on other files gives a session a new root, and must not cost it its undo.
        self.looks_back = False
        self._calls: Counter[str] = Counter()
        self._last_call = ""

    def _key(self, clicked: bool, *call: object) -> str:
        """The second `apply()` of a node in this run is the second one of the run before."""
        if clicked:
            return ""
        name = fingerprint(*call)
        self._calls[name] += 1
        self._last_call = fingerprint(name, self._calls[name])
        return self._last_call

    def act(
        self,
        verb: Verb,
        branch: Branch,
        clicked: bool,
        test: str = "",
        judged: Snapshot | None = None,
    ) -> str:
        """An apply writes `judged`, which is the node less any test edits that nobody accepted."""
        own = self.tree.snapshot(branch)
        files = {path: judged.get(path) for path in branch.changes} if judged is not None else {}
        instead = {
            p: Delta.between(own.get(p), f) if f else None
            for p, f in files.items()
            if f != own.get(p)
        }
        event = Acted(verb=verb, node=branch.uid, test=test, instead=instead)
        key = self._key(clicked, verb, branch.uid, test)
        if key in self.tree.by_key:
            return f"{self.describe(event).capitalize()} {_REPLAYED}"
        return self._perform(event.model_copy(update={"key": key}))

    def undo(self, roots: list[Branch], clicked: bool, action: Acted | None = None) -> str:
        key = self._key(clicked, "undo", action.id if action else self._last_call)
        if key in self.tree.by_key:
            return f"This undo {_REPLAYED}"
        with self.tree.writing():
            action = action or self.undoable(roots)
            if action is None:
                raise InputError("There is nothing to undo.")
            if action.verb == "apply":
                branch = self.tree.as_applied(action)
                self._write(branch, self.applied(branch, before=action), action.permissions)
                remove_empty(self._folder(branch), action.folders)
            self.tree.add(Undone(action=action.id, key=key))
        return f"Undid {self.describe(action)}."

    def redo(self, roots: list[Branch], clicked: bool, action: Acted | None = None) -> str:
        key = self._key(clicked, "redo", self._last_call)
        if key in self.tree.by_key:
            return f"This redo {_REPLAYED}"
        if not (action := action or self.redoable(roots)):
            raise InputError("There is nothing to redo.")
        return self._perform(action.model_copy(update={"key": key}))

    def undoable(self, roots: list[Branch]) -> Acted | None:
        return self._latest(list(self.tree.actions.values()), roots, self.looks_back)

    def redoable(self, roots: list[Branch]) -> Acted | None:
        return self._latest(self.tree.undone, roots, self.looks_back)

    def _latest(
        self, actions: list[Acted], roots: list[Branch], looks_back: bool = False
    ) -> Acted | None:
        def counts(action: Acted) -> bool:
            root = self.tree.root(self.tree.branches[action.node])
            is_earlier = looks_back and action.verb == "apply" and same_place(root, roots)
            return root in roots or is_earlier

        return next(filter(counts, reversed(actions)), None)

    def applied(self, branch: Branch, before: Acted | None = None) -> Branch:
        """The node of this tree that the project should now match."""
        root = self.tree.root(branch)
        action = self._latest([a for a in self.tree.in_force("apply") if a is not before], [root])
        return self.tree.as_applied(action) if action else root

    def _perform(self, event: Acted) -> str:
        branch, detail = self.tree.as_applied(event), ""
        with self.tree.writing():
            if event.verb == "apply":
                self._forget_reverted(branch)
                now, folder = self.applied(branch), self._folder(branch)
                after = self.tree.snapshot(branch)
                gone = [path for path in {*now.changes, *branch.changes} if path not in after]
                for_undo = {
                    "folders": missing_folders(folder, branch.changes),
                    "permissions": permissions_of(folder, sorted(gone)),
                }
                written = self._write(now, branch)
                remove_empty(folder, folders_above(path for path in written if path not in after))
                event = event.model_copy(update=for_undo)
                detail = f": wrote {', '.join(written)}" if written else ": nothing to write"
                detail += f", but not its changes to {', '.join(event.instead)}" * bool(
                    event.instead
                )
                is_repeat = (now.uid, now.digest) == (branch.uid, branch.digest)
            else:
                is_repeat = any(same_action(event, other) for other in self.tree.actions.values())
            if is_repeat:  # a second copy would take a second undo
                return f"{self.describe(event).capitalize()} is already done."
            self.tree.add(event)
        past = {"trim": "Trimmed", "apply": "Applied", "accept": "Accepted", "waive": "Waived"}
        return f"{past[event.verb]} {self._object(event)}{detail}."

    def _forget_reverted(self, branch: Branch) -> None:
        """The user may have undone an apply themselves, as with `git checkout`."""
        current, folder, base = self.applied(branch), self._folder(branch), self.tree.base(branch)
        if current.changes and all(file_at(folder / p) == base.get(p) for p in current.changes):
            for action in self.tree.in_force("apply"):
                if self.tree.branches[action.node].planted is branch.planted:
                    self.tree.add(Undone(action=action.id))

    def _write(self, now: Branch, then: Branch, permissions: Mapping[str, int] = {}) -> list[str]:
        before, after = self.tree.snapshot(now), self.tree.snapshot(then)
        paths = [p for p in {*now.changes, *then.changes} if before.get(p) != after.get(p)]
        expected, wanted = ({path: side.get(path) for path in paths} for side in (before, after))
        return write_changes(self._folder(now), expected, wanted, permissions)

    def _folder(self, branch: Branch) -> Path:
        if branch.planted.source == "code":
            raise InputError(
                "Pasted code has no file to write to. Take the node's .code, "
                "or start the session from a Path."
            )
        if folder := self._folder_of(branch):
            return folder
        raise ConflictError("The project that this node came from is missing or has changed.")

    def _object(self, event: Acted) -> str:
        node = f"node {self.tree.branches[event.node].id}"
        return {"accept": f"the tests of {node}", "waive": f"`{event.test}`"}.get(event.verb, node)

    def describe(self, event: Acted) -> str:
        doing = {"trim": "trimming", "apply": "applying", "accept": "accepting", "waive": "waiving"}
        return f"{doing[event.verb]} {self._object(event)}"
