"""Trim, apply, accept, waive and answer; their undo and redo; and not repeating them in Run All."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal

from bonsai_nb.core import backups, controls
from bonsai_nb.core.apply import (
    file_at,
    folders_above,
    missing_folders,
    permissions_of,
    recover,
    write_changes,
)
from bonsai_nb.core.behaviour import Answer, Asked
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.errors import ConflictError, InputError
from bonsai_nb.core.events import Acted, Undone
from bonsai_nb.core.snapshot import File, Snapshot, fingerprint, read_file
from bonsai_nb.core.tree import Tree, same_action
from bonsai_nb.session import cell_files

Verb = Literal["trim", "apply", "accept", "waive"]
_REPLAYED = "was done in an earlier run, so it is not repeated. Call it again to do it again."


def settle() -> None:
    """Comes before reading a project or its record, which a killed apply may have left at odds."""
    for folder, is_finished in recover().items():
        outcome = "finished" if is_finished else "taken back"
        print(f"An apply or undo in {folder} was cut short. It is now {outcome}.", file=sys.stderr)


def recall(tree: Tree, folder: Path | None, files: Mapping[str, File] = {}) -> None:
    """What the record leaves out is in the project, or in a backup if a change has removed it."""
    tree.recall(files)
    for path, on_disk in tree.lacking().items() if folder else ():
        assert folder
        present = [read_file(folder / on_disk)] if (folder / on_disk).is_file() else []
        for file in filter(None, chain(present, backups.versions(folder, on_disk))):
            tree.recall({path: cell_files.as_cells(file) if path != on_disk else file})
            if path not in tree.lacking():
                break


def same_place(root: Branch, roots: list[Branch]) -> bool:
    return any(other.planted.place == root.planted.place for other in roots)


class History:
    """Each method returns a sentence that says what it did."""

    def __init__(self, tree: Tree, folder_of: Callable[[Branch], Path | None]):
        self.tree = tree
        self._folder_of = folder_of
        # Work on other files gives a session a new root, and must not cost it its undo.
        self.looks_back = False
        self._calls: Counter[str] = Counter()
        self._last_call = ""

    def _once(
        self, call: tuple[object, ...], work: Callable[[str], str], what: str, replay: bool
    ) -> str:
        """The second `apply()` of a node in this run is the second one of the run before."""
        settle()
        if replay:
            name = fingerprint(*call)
            self._calls[name] += 1
            self._last_call = fingerprint(name, self._calls[name])
        return self.tree.once(self._last_call, work, lambda _: f"{what} {_REPLAYED}", replay=replay)

    def act(
        self,
        verb: Verb,
        branch: Branch,
        *,
        replay: bool,
        test: str = "",
        judged: Snapshot | None = None,
    ) -> str:
        """An apply writes `judged`, which is the node less any test edits that nobody accepted."""
        own = self.tree.snapshot(branch)
        files = {path: judged.get(path) for path in branch.changes} if judged is not None else {}
        instead = self.tree.deltas(branch, {p: f for p, f in files.items() if f != own.get(p)})
        event = Acted(verb=verb, node=branch.uid, test=test, instead=instead)
        what = self.describe(event).capitalize()
        return self._once((verb, branch.uid, test), partial(self._perform, event), what, replay)

    def answer(self, root: Branch, answer: Answer, among: Sequence[Asked], *, replay: bool) -> str:
        event = Acted(
            verb="answer", node=root.uid, answer=answer, asked=tuple(among) if replay else ()
        )
        call = ("answer", root.uid, answer.call.path, str(answer))
        return self._once(call, partial(self._perform, event), "This answer", replay)

    def undo(self, roots: list[Branch], *, replay: bool, action: Acted | None = None) -> str:
        def work(key: str) -> str:
            with self.tree.writing():
                if not (event := action or self.undoable(roots)):
                    raise InputError("There is nothing to undo.")
                undone = Undone(action=event.id, key=key)
                if event.verb == "apply":
                    branch = self.tree.as_applied(event)
                    before = self.applied(branch, before=event)
                    self._write(branch, before, undone, event.folders, event.permissions)
                else:
                    self.tree.add(undone)
            return f"Undid {self.describe(event)}."

        call = ("undo", action.id if action else self._last_call)
        return self._once(call, work, "This undo", replay)

    def redo(self, roots: list[Branch], *, replay: bool, action: Acted | None = None) -> str:
        def work(key: str) -> str:
            if not (event := action or self.redoable(roots)):
                raise InputError("There is nothing to redo.")
            return self._perform(event, key)

        return self._once(("redo", self._last_call), work, "This redo", replay)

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

    def _perform(self, event: Acted, key: str) -> str:
        event = event.model_copy(update={"key": key})
        # A second copy would take a second undo.
        doing = self.describe(event)
        repeat = f"{doing[0].upper()}{doing[1:]} is already done."
        detail = ""
        with self.tree.writing():
            if event.verb == "apply":
                branch = self.tree.as_applied(event)
                self._forget_reverted(branch)
                now = self.applied(branch)
                if (now.uid, now.digest) == (branch.uid, branch.digest):
                    return repeat
                written = self._apply(now, branch, event)
                detail = f": wrote {', '.join(written)}" if written else ": nothing to write"
                if event.instead:
                    detail += f", but not its changes to {', '.join(event.instead)}"
            elif any(same_action(event, other) for other in self.tree.actions.values()):
                return repeat
            else:
                self.tree.add(event)
        past = {"trim": "Trimmed", "apply": "Applied", "accept": "Accepted", "waive": "Waived"}
        past["answer"] = "Added"
        return f"{past[event.verb]} {self._object(event)}{detail}."

    def _apply(self, now: Branch, branch: Branch, event: Acted) -> list[str]:
        folder = self._folder(branch)
        after = self.tree.snapshot(branch)
        gone = sorted(path for path in {*now.changes, *branch.changes} if path not in after)
        for_undo = {
            "folders": missing_folders(folder, branch.changes),
            "permissions": permissions_of(folder, gone),
        }
        emptied = folders_above(path for path in gone if file_at(folder / path))
        return self._write(now, branch, event.model_copy(update=for_undo), emptied)

    def _forget_reverted(self, branch: Branch) -> None:
        """The user may have undone an apply themselves, as with `git checkout`."""
        current = self.applied(branch)
        folder = self._folder(branch)
        base = self.tree.base(branch)
        files = [path for path in current.changes if not cell_files.is_cell(path, branch.planted)]
        is_reverted = all(file_at(folder / path) == base.get(path) for path in files)
        has_cells_back = cell_files.holds(branch.planted, folder, base, current.changes)
        if current.changes and is_reverted and has_cells_back:
            for action in self.tree.in_force("apply"):
                if self.tree.branches[action.node].planted is branch.planted:
                    self.tree.add(Undone(action=action.id))

    def _write(
        self,
        now: Branch,
        then: Branch,
        event: Acted | Undone,
        emptied: Sequence[str],
        permissions: Mapping[str, int] = {},
    ) -> list[str]:
        """Changes the project and records `event`: both, or neither."""
        before = self.tree.snapshot(now)
        after = self.tree.snapshot(then)
        paths = [p for p in {*now.changes, *then.changes} if before.get(p) != after.get(p)]
        folder = self._folder(now)
        sides = ({path: side.get(path) for path in paths} for side in (before, after))
        expected, wanted = cell_files.on_disk(now.planted, folder, *sides)
        written: list[str] = []

        def write(sealed: Acted | Undone) -> None:
            written[:] = write_changes(
                folder,
                expected,
                wanted,
                permissions=permissions,
                emptied=emptied,
                journal=self.tree.journal,
                event=sealed,
            )

        self.tree.add(event, write)
        if now.planted.source == "cell":
            cell_files.reload_modules(folder, written)
        return written

    def _folder(self, branch: Branch) -> Path:
        if branch.planted.source == "code":
            raise InputError(f"Pasted code has no file to write to. {controls.TAKE_CODE}")
        if folder := self._folder_of(branch):
            return folder
        raise ConflictError("The project that this node came from is missing or has changed.")

    def _object(self, event: Acted) -> str:
        if event.answer:
            return f"`{event.answer}` to the check"
        node = f"node {self.tree.branches[event.node].id}"
        return {"accept": f"the tests of {node}", "waive": f"`{event.test}`"}.get(event.verb, node)

    def describe(self, event: Acted) -> str:
        doing = {"trim": "trimming", "apply": "applying", "accept": "accepting", "waive": "waiving"}
        doing["answer"] = "adding"
        return f"{doing[event.verb]} {self._object(event)}"
