"""What users do themselves: edit, set the check, trim, apply, accept, waive, undo and redo."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from bonsai_nb.core import controls, limits
from bonsai_nb.core.activities import EDIT
from bonsai_nb.core.branch import Branch, Candidate
from bonsai_nb.core.errors import ConflictError, ConsentError, InputError, Outdated
from bonsai_nb.core.events import Provenance
from bonsai_nb.core.project import read_project
from bonsai_nb.core.secrets import is_credential
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.fix.carry import rewritten
from bonsai_nb.judge import drift
from bonsai_nb.judge.applicable import to_apply
from bonsai_nb.session import opening, questions
from bonsai_nb.session.cell_files import is_cell
from bonsai_nb.session.history import Verb
from bonsai_nb.session.source import CheckLike, read_check
from bonsai_nb.session.state import Caller, State


def edit(caller: Caller, branch: Branch, code: str, path: str | os.PathLike[str] | None) -> Branch:
    caller.state.judge.require_runnable(branch)
    name = Path(path).as_posix() if path else branch.planted.main
    if name is None or not isinstance(code, str):
        raise InputError("Give the new text, and for a project its path: node.edit(code, path).")
    snapshot = caller.state.tree.snapshot(branch)
    changes = rewritten(snapshot, branch.excerpts(), name, code)
    if changes[name] == snapshot.get(name):
        raise InputError("The code is unchanged.")
    return propose(caller, branch, [Candidate(changes, Provenance(EDIT.name))])[0]


def propose(caller: Caller, parent: Branch, candidates: list[Candidate]) -> list[Branch]:
    """Grows and runs changes that the user made. The same change is the same node."""
    state = caller.state
    tree = state.tree
    state.require_present(parent)

    def grow(candidate: Candidate) -> Branch:
        tree.recall({path: file for path, file in candidate.changes.items() if file})
        digest = tree.snapshot(parent).changed(candidate.changes).digest
        branch = tree.once(
            fingerprint(parent.uid, digest, vars(candidate.provenance)),
            lambda key: tree.grow(parent, candidate, key),
            lambda event: tree.branches[event.id],
            replay=True,
        )
        is_wanted_again = not caller.replay and branch not in state.visible  # it was trimmed
        return tree.grow(parent, candidate) if is_wanted_again else branch

    known = len(tree.branches)
    grown = [grow(candidate) for candidate in candidates]
    with caller.job("Running the check", state.project.whole) as job:
        state.catch_up(job)
        questions.keep_up(state, job, known)
    return grown


def set_check(caller: Caller, check: CheckLike) -> None:
    state = caller.state
    old = state.judge.check
    new = replace(read_check(check), setup=old.setup, build=old.build, outputs=old.outputs)
    state.judge.require_runnable(state.root)
    state.make_judge(new)  # fail before anything changes
    if not caller.clicked:
        state.given_check = new
    if not state.is_foreign:
        state.project = opening.refreshed(state.project, new)
    state.use_check(new)
    with caller.job("Judging again") as job:
        state.catch_up(job, again=True)
        questions.keep_up(state, job)


def run_due(caller: Caller) -> None:
    """Runs the nodes that have no result, as after a Cancel."""
    with caller.job("Running the check", is_slow=True) as job:
        caller.state.catch_up(job)
        questions.keep_up(caller.state, job)


def load_instructions(state: State, path: str | os.PathLike[str] | None) -> Path:
    nearby = (folder / "AGENTS.md" for folder in (state.project.folder, state.folder) if folder)
    file = Path(path) if path else next(filter(Path.is_file, nearby), state.folder / "AGENTS.md")
    try:
        if file.stat().st_size > limits.INSTRUCTIONS_BYTES or is_credential(file.resolve()):
            raise ValueError(f"it holds credentials, or over {limits.INSTRUCTIONS_BYTES:,} bytes")
        state.instructions = file.read_text("utf-8-sig").strip()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot use {file}: {getattr(error, 'strerror', error)}.") from None
    state.tree.notify()
    return file


def act(caller: Caller, verb: Verb, branch: Branch, test: str = "") -> None:
    state = caller.state
    _require_possible(state, verb, branch, test)
    judged = to_apply(state.judge, branch) if verb == "apply" else None
    try:
        note = _check_drift(caller, branch) if verb == "apply" else ""
        report = state.history.act(verb, branch, replay=caller.replay, test=test, judged=judged)
    except Outdated as error:
        can_carry = state.subject and state.subject.kind != "cell"
        if can_carry:
            raise Outdated(str(error), controls.CARRY) from None
        raise ConflictError(str(error)) from None
    report += note
    if verb == "apply" and (verdict := state.judge.verdict(branch).name) != "PASS":
        report += f" Its verdict is {verdict}."
    _report(caller, report)


def _check_drift(caller: Caller, branch: Branch) -> str:
    """A PASS is written only if it still passes among the files that are on disk now."""
    state = caller.state
    folder = state.project.folder if state.project.whole and not state.project.origin else None
    was_applied = any(action.node == branch.uid for action in state.tree.in_force("apply"))
    if not folder or was_applied or state.judge.verdict(branch).name != "PASS":
        return ""
    now = read_project(folder, main=branch.planted.main).files
    changes = drift.since_judged(state.judge, branch, state.history.applied(branch), now)
    if not changes:
        return ""
    if state.judge.as_recorded:
        return f" {min(changes)} has changed since it was checked, so it is unchecked as it is now."
    with caller.job("Running the check on the files as they are now") as job:
        drift.require_still_passing(state.judge, branch, changes, job)
    return ""


def take_back(caller: Caller, branch: Branch) -> None:
    """Undoes the apply of this node, whatever was done since. It may be undone already."""
    state = caller.state
    latest = state.tree.in_force("apply")[-1:]
    for action in (action for action in latest if action.node == branch.uid):
        _report(caller, state.history.undo(state.roots, replay=caller.replay, action=action))


def undo(caller: Caller) -> None:
    _report(caller, caller.state.history.undo(caller.state.roots, replay=caller.replay))


def redo(caller: Caller) -> None:
    _report(caller, caller.state.history.redo(caller.state.roots, replay=caller.replay))


def _require_possible(state: State, verb: Verb, branch: Branch, test: str) -> None:
    root = state.tree.root(branch)
    if verb == "trim" and branch is root:
        raise InputError("The root cannot be trimmed.")
    if verb == "apply" and branch.reduced:
        raise InputError(f"Node {branch.id} is only a view of the code. Apply a fix grown on it.")
    if verb == "apply" and branch.provenance.problem:
        raise InputError(f"Node {branch.id} holds no change. {branch.provenance.problem}")
    is_in_kernel = branch.planted.source == "cell"
    if verb == "apply" and is_in_kernel and all(is_cell(p, branch.planted) for p in branch.changes):
        raise InputError(f"A cell has no file to write to. {controls.TAKE_CELLS}")
    if verb == "apply" and root not in state.roots:
        raise Outdated(f"Node {branch.id} grew from code that has changed since. {controls.CARRY}")
    if verb == "waive":
        results = filter(None, [state.judge.result(branch), state.judge.result(root)])
        if not any(test in result.tests for result in results):
            raise InputError(f"There is no test {test!r}. See node.result.tests for the names.")


def _report(caller: Caller, text: str) -> None:
    state = caller.state
    caller.say(text)
    # Accepting or waiving changes what nodes are judged by, and undoing a trim shows old ones.
    can_run = all(root.uid in state.tree.complete for root in state.roots)
    if can_run and not state.judge.as_recorded:
        with contextlib.suppress(ConsentError), caller.job("Judging again") as job:
            state.catch_up(job)
            questions.keep_up(state, job)
