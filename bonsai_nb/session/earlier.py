"""The trees that grew from other versions of the code, and bringing their work to this one."""

import posixpath
from dataclasses import replace

from bonsai_nb.core.branch import Branch, Candidate
from bonsai_nb.core.check import Check
from bonsai_nb.core.edits import differences, is_text, lines_of, rewrite, text_of
from bonsai_nb.core.errors import ConflictError, InputError
from bonsai_nb.core.paths import is_added
from bonsai_nb.core.placeholders import placeholders_in
from bonsai_nb.core.snapshot import Changes, File, Snapshot
from bonsai_nb.fix import reproducing
from bonsai_nb.judge.applicable import applicable
from bonsai_nb.judge.assessing import added_by, reproduction_of
from bonsai_nb.session import actions, opening, views
from bonsai_nb.session.cell_files import is_cell
from bonsai_nb.session.kernel_history import is_edit_of
from bonsai_nb.session.state import Caller, State

_Hunk = tuple[int, int, tuple[str, ...]]  # the lines that take the place of a run of old ones


def roots(state: State) -> list[Branch]:
    """The newest first."""
    branches = list(state.tree.branches.values())
    return [branch for branch in reversed(branches) if not (branch.parent or branch in state.roots)]


def view(state: State, root: Branch) -> State:
    """An earlier tree with the check and the verdicts that it had. Nothing is to be run on it."""
    past = State(state.tree, state.name, state.folder, state.notebook, state.arguments)
    past.is_foreign = True
    past.roots = [root]
    openings = reversed(list(state.tree.openings.values()))
    opened = next((each for each in openings if root.uid in each.roots), None)
    past.issue = opened.issue if opened else None
    past.judge = past.make_judge(opened.check if opened else Check())
    past.judge.as_recorded = True
    return past


def move_on(caller: Caller, known: Snapshot) -> Branch | None:
    """If the files on disk are no longer `known`, starts a tree from them, with the reproduction.

    Returns the node on which work then begins.
    """
    shown = views.reproduction(caller.state)
    if not opening.edits_since(caller.state, known, as_root=True):
        return None
    return _carry_test(caller, shown) if shown else caller.state.root


def as_applied(state: State) -> Snapshot:
    """What the files on disk should be, unless someone else has changed them."""
    return state.tree.snapshot(state.history.applied(state.root))


def carry(caller: Caller, branch: Branch) -> Branch:
    """Grows the same change on the code as it is now, and runs it."""
    state, tree = caller.state, caller.state.tree
    if not branch.parent or branch.provenance.problem or branch.activity.shows_the_bug:
        raise InputError(f"Node {branch.id} holds no change to carry.")
    state.judge.require_runnable(state.root)
    root = tree.root(branch)
    judge = state.judge if root in state.roots else view(state, root).judge
    base, fixed = tree.base(branch), applicable(judge, branch)
    paths = [p for p in branch.changes if not is_added(p) and fixed.get(p) != base.get(p)]
    if not paths:
        raise InputError(f"Node {branch.id} changes only tests, which are not carried.")
    move_on(caller, as_applied(state))
    if root in state.roots:
        raise InputError(f"Node {branch.id} grew from the code as it is now.")
    if (shown := reproduction_of(branch)) and not views.reproduction(state):
        _carry_test(caller, shown)

    parent = views.start(state)
    now = tree.snapshot(parent)
    merged: dict[str, File | None] = {}
    for path in paths:
        place = _place_now(state, root, path, fixed.get(path))
        if place in merged:
            raise _refusal(f"two cells that it changes have become {place}")
        merged[place] = file = _merged(place, base.get(path), fixed.get(path), now)
        if placeholders_in(file) > placeholders_in(now.get(place)) and tree.lacks(branch):
            raise _refusal(f"the record leaves out a secret or a notebook's outputs in {path}")
    changes: Changes = {path: file for path, file in merged.items() if file != now.get(path)}
    if not changes:
        raise InputError(f"The code already has the change of node {branch.id}.")
    # A fix that was then refactored, or given tests, has to be judged as a fix.
    steps = [b.activity for b in branch.lineage() if b.parent and not b.activity.shows_the_bug]
    activity = min(steps, key=lambda step: (step.keeps_behaviour, step.adds_tests))
    made = replace(branch.provenance, activity=activity.name, strategy=f"from #{branch.id}")
    (grown,) = actions.propose(caller, parent, [Candidate(changes, made)])
    verdict = state.judge.verdict(grown).name
    caller.say(f"Node {grown.id} is that change on the code as it is now. It is {verdict}.")
    return grown


def _carry_test(caller: Caller, shown: Branch) -> Branch:
    state = caller.state
    now = state.tree.snapshot(state.root)
    changes = {path: file for path, file in shown.changes.items() if path not in now}
    (path,) = added_by(shown)
    if path in now:  # it was applied, and the copy on disk is the user's
        text = text_of(path, state.tree.snapshot(shown)[path])
        free = reproducing.path_for(now, posixpath.splitext(path)[1], text, posixpath.dirname(path))
        changes |= reproducing.as_change(now, free, text)
    return actions.propose(caller, state.root, [Candidate(changes, shown.provenance)])[0]


def _place_now(state: State, root: Branch, path: str, fixed: File | None) -> str:
    """Pasted code has a name of its own, and a cell's name changes with its place."""
    then, now = root.planted, state.root.planted
    if path == then.main and now.main and now.source in ("code", "cell"):
        return now.main
    base = state.tree.base(root).get(path)
    if not (base and is_cell(path, then)):
        return path
    cells = {p: file for p, file in state.tree.base(state.root).items() if is_cell(p, now)}
    found = [p for p, file in cells.items() if file in (base, fixed)] or [
        p for p, file in cells.items() if is_edit_of(text_of(path, base), text_of(p, file))
    ]
    if len(found) != 1:
        raise _refusal("its cell is gone, or cannot be told from another")
    return found[0]


def _refusal(why: str) -> ConflictError:
    return ConflictError(
        f"The change cannot be carried: {why}. Grow new fixes on the present code."
    )


def _merged(path: str, base: File | None, fixed: File | None, now: Snapshot) -> File | None:
    present = now.get(path)
    if present in (base, fixed):
        return fixed
    conflict = _refusal(f"the same part of {path} has changed since")
    if not (base and fixed and present and all(map(is_text, (base, fixed, present)))):
        raise conflict
    old, *sides = (lines_of(text_of(path, file)) for file in (base, fixed, present))
    hunks = {
        (start, end, tuple(side[new_start:new_end]))
        for side in sides
        for start, end, new_start, new_end in differences(old, side)
    }
    lines: list[str] = []
    last = (-1, 0)
    for start, end, new in sorted(hunk for hunk in hunks if not _is_within(hunk, hunks)):
        if start < last[1] or (start, end) == last:
            raise conflict
        lines += [*old[last[1] : start], *new]
        last = (start, end)
    return rewrite(now, path, "\n".join([*lines, *old[last[1] :], ""]))


def _is_within(hunk: _Hunk, hunks: set[_Hunk]) -> bool:
    """Whether it only adds lines which the other side has added too, at the edge of a change."""
    place, end_of_it, added = hunk
    return place == end_of_it and any(
        (start == place and new[: len(added)] == added)
        or (end == place and new[-len(added) :] == added)
        for start, end, new in hunks - {hunk}
        if start < end
    )
