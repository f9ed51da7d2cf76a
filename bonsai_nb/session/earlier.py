"""The trees that grew from other versions of the code, and bringing their work to this one."""

import posixpath
from dataclasses import replace

from bonsai_nb.core.check import Check
from bonsai_nb.core.edits import differences, is_text, lines_of, rewrite, text_of
from bonsai_nb.core.errors import ConflictError, InputError
from bonsai_nb.core.paths import is_added
from bonsai_nb.core.snapshot import Changes, File, Snapshot
from bonsai_nb.core.tree import Branch, Candidate
from bonsai_nb.fix import reproducing
from bonsai_nb.judge.applicable import applicable
from bonsai_nb.judge.assessing import added_by, reproduction_of
from bonsai_nb.session import actions, opening, views
from bonsai_nb.session.state import Caller, State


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
    root = tree.root(branch)
    judge = state.judge if root in state.roots else view(state, root).judge
    base, fixed = tree.base(branch), applicable(judge, branch)
    move_on(caller, as_applied(state))
    if root in state.roots:
        raise InputError(f"Node {branch.id} grew from the code as it is now.")
    if (shown := reproduction_of(branch)) and not views.reproduction(state):
        _carry_test(caller, shown)

    parent = views.start(state)
    now = tree.snapshot(parent)
    paths = [p for p in branch.changes if not is_added(p) and fixed.get(p) != base.get(p)]
    merged = {path: _merged(path, base.get(path), fixed.get(path), now) for path in paths}
    changes: Changes = {path: file for path, file in merged.items() if file != now.get(path)}
    if not changes:
        raise InputError(f"The code already has the change of node {branch.id}.")
    made = replace(branch.provenance, strategy=f"from #{branch.id}")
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


def _merged(path: str, base: File | None, fixed: File | None, now: Snapshot) -> File | None:
    present = now.get(path)
    if present in (base, fixed):
        return fixed
    conflict = ConflictError(
        f"The change cannot be carried: the same part of {path} has changed since. "
        "Grow new fixes on the present code."
    )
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
    for start, end, new in sorted(hunks):
        if start < last[1] or (start, end) == last:
            raise conflict
        lines += [*old[last[1] : start], *new]
        last = (start, end)
    return rewrite(now, path, "\n".join([*lines, *old[last[1] :], ""]))
