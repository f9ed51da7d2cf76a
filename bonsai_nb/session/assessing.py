"""Works out each node's verdict from the results on record for the present check. Runs nothing."""

from collections.abc import Iterable
from dataclasses import replace

from bonsai_nb.core import guard, verdict
from bonsai_nb.core.check import BUILD, COMMAND, RUNS, Result
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.core.tree import Branch, Tree
from bonsai_nb.core.verdict import Verdict, is_added
from bonsai_nb.running.runner import Runner

KEEPS_BEHAVIOUR = ("tests", "refactor", "exceptions")
ADDS_TESTS = ("tests", "reproduce")
SHOWS_THE_BUG = ("reproduce", "reduce")


def reproduction_of(branch: Branch) -> Branch | None:
    """The node, at or above this one, that added a test for the issue."""
    found = (b for b in branch.lineage() if b.provenance.activity == "reproduce")
    return next((b for b in found if not b.provenance.problem), None)


def added_by(branch: Branch) -> list[str]:
    inherited = branch.parent.changes if branch.parent else {}
    return [path for path in branch.changes if is_added(path) and path not in inherited]


class Assessor:
    def __init__(self, tree: Tree, runner: Runner):
        self.tree, self.runner, self.check = tree, runner, runner.check
        self.as_recorded = False  # shows a loaded session's results, until something is run
        self._verdicts: dict[Branch, tuple[tuple[Result | None, ...], Verdict]] = {}
        self._judged: dict[Branch, Snapshot] = {}
        self._actions = -1
        self._accepted: set[str] = set()
        self._waived: set[tuple[str, str]] = set()

    # What is judged

    def _follow_actions(self) -> None:
        if self._actions == self.tree.action_count:
            return
        self._actions, tree = self.tree.action_count, self.tree
        accepted = {action.node for action in tree.in_force("accept")}
        waived = {(tree.branches[a.node].planted.id, a.test) for a in tree.in_force("waive")}
        if (accepted, waived) != (self._accepted, self._waived):
            self._accepted, self._waived, self._verdicts, self._judged = accepted, waived, {}, {}

    def waived(self, branch: Branch) -> set[str]:
        self._follow_actions()
        return {test for root, test in self._waived if root == branch.planted.id}

    def _vouched_for(self, branch: Branch) -> Branch:
        """The nearest node whose tests the user stands behind: an accepted one, or the root."""
        if not self._accepted:
            return self.tree.root(branch)
        return next(b for b in branch.lineage() if b.uid in self._accepted or not b.parent)

    def _is_protected(self, path: str, branch: Branch) -> bool:
        return is_added(path) or guard.is_protected(path, self.check, branch.planted.main)

    def judged(self, branch: Branch) -> Snapshot:
        """The node's code, with the tests and test configuration that it started from."""
        self._follow_actions()
        if branch not in self._judged:
            vouched = self._vouched_for(branch)
            changes = {p: f for p, f in branch.changes.items() if not self._is_protected(p, branch)}
            changes |= {p: f for p, f in vouched.changes.items() if self._is_protected(p, branch)}
            for ancestor in branch.lineage():
                if ancestor.depth > vouched.depth and ancestor.provenance.activity in ADDS_TESTS:
                    changes |= {path: ancestor.changes[path] for path in added_by(ancestor)}
            self._judged[branch] = self.tree.base(branch).changed(changes)
        return self._judged[branch]

    def edited_tests(self, branch: Branch) -> list[str]:
        """The files in which the node changes tests that the user has not accepted."""
        judged, own = self.judged(branch), self.tree.snapshot(branch)
        paths = {*branch.changes, *(branch.parent.changes if branch.parent else ())}
        whole = [path for path in paths if judged.get(path) != own.get(path)]
        return sorted({*whole, *(p for p, why in self._objections(branch) if "accept" in why)})

    def _objections(self, branch: Branch) -> Iterable[tuple[str, str]]:
        before = self.tree.snapshot(self._vouched_for(branch))
        for path, file in branch.changes.items():
            if not self._is_protected(path, branch):
                main = branch.planted.main
                if why := guard.objection(path, before.get(path), file, self.check, main):
                    yield path, why

    # Results and verdicts

    def result(self, branch: Branch) -> Result | None:
        return None if branch.provenance.problem else self._recorded(self.judged(branch).digest)

    def own_result(self, branch: Branch) -> Result | None:
        """The result under the node's own edits to the tests, if it made any."""
        return (
            self._recorded(branch.digest) if branch.digest != self.judged(branch).digest else None
        )

    def _recorded(self, digest: str) -> Result | None:
        result = self.tree.results.get((self.check.digest, digest))
        is_current = result and (self.as_recorded or result.environment == self.runner.environment)
        return result if is_current else None

    def verdict(self, branch: Branch) -> Verdict:
        relatives = (branch, branch.parent, self.tree.root(branch), reproduction_of(branch))
        inputs = tuple(self.result(relative) if relative else None for relative in relatives)
        known = self._verdicts.get(branch)
        if not known or any(a is not b for a, b in zip(known[0], inputs, strict=True)):
            known = self._verdicts[branch] = inputs, self._assess(branch, inputs[0])
        return known[1]

    def set_aside(self, branch: Branch) -> set[str]:
        """The tests that say nothing about this node."""
        aside, reproduction = self.waived(branch), reproduction_of(branch)
        # Added tests that failed from the start are a model's guess, which binds no fix.
        for writer in (b for b in branch.lineage() if b.provenance.activity == "tests"):
            if writer is not branch and (result := self.result(writer)):
                aside.update(filter(is_added, result.failing))
        shown = reproduction and self.result(reproduction)
        root = self.result(self.tree.root(branch))
        if reproduction and shown and root:
            # The reproduction is the target. The user's own is taken at its word.
            aside.update(root.failing if not verdict.unusable_baseline(root) else ())
            aside.update(shown.doubts if reproduction.provenance.model else ())
        return aside

    def _assess(self, branch: Branch, after: Result | None) -> Verdict:
        activity = branch.provenance.activity
        if problem := branch.provenance.problem:
            return Verdict("INCONCLUSIVE" if activity in SHOWS_THE_BUG else "INVALID", problem)
        if branch.reduced:
            return self._assess_reduced(branch, after)
        before, aside = self._baseline(branch), self.set_aside(branch)
        if not self.check and not (before and after):
            return Verdict("UNCHECKED", "There is no check.")
        if before is None or after is None:
            return Verdict("UNCHECKED", "It has not been run yet.")
        parent = self.result(branch.parent) if branch.parent else None
        if activity == "reproduce" and parent:
            (path,) = added_by(branch)
            return verdict.judge_reproduction(
                parent, after.only(lambda test: test.startswith(path))
            )
        is_fix = activity not in KEEPS_BEHAVIOUR
        if not self.check:
            if parent and not is_fix and (changed := verdict.changed_behaviour(parent, after)):
                return changed
            return verdict.judge_unchecked(before, after, is_root=not branch.parent)
        if self.check.by_model:
            return verdict.judge_by_model(after, self.check.by_model)
        if not branch.parent:
            return verdict.judge_root(after, aside)
        if is_fix:
            found = verdict.judge_fix(before, after, aside)
        elif parent is None:
            return Verdict("UNCHECKED", "Its parent has not been run yet.")
        else:
            found = verdict.judge_change(before, parent, after, aside)
            has_run = after.covered and set(after.named("passed")) - parent.tests.keys()
            if found.name == "PASS" and added_by(branch) and not has_run:
                return Verdict("UNCHECKED", "The new tests never run the code.")
        return self._unless_tampered(branch, before, after, found)

    def _assess_reduced(self, branch: Branch, full: Result | None) -> Verdict:
        assert branch.reduced
        if branch.reduced.check != self.check.digest:
            return Verdict("UNCHECKED", "It was reduced under another check.")
        if not full or not set(full.failing) - self.set_aside(branch):
            return Verdict("UNCHECKED", "The code that it was cut from is not known to fail now.")
        return Verdict("REPRODUCED", branch.reduced.summary)

    def _baseline(self, branch: Branch) -> Result | None:
        """The root's result with any reproduction's, less the tests that an accepted edit removed."""
        before = self.result(self.tree.root(branch))
        if before and (reproduction := reproduction_of(branch)) and reproduction is not branch:
            shown = self.result(reproduction)
            before = (
                replace(before, tests=shown.only(is_added).tests | before.tests) if shown else None
            )
        vouched = self._vouched_for(branch)
        theirs = self.result(vouched) if vouched.parent else None
        if not (before and theirs and theirs.ending == "finished"):
            return before
        kept = {COMMAND, *before.named("error"), *theirs.tests} - set(theirs.named("skipped"))
        return before.only(kept.__contains__)

    def _unless_tampered(
        self, branch: Branch, before: Result, after: Result, found: Verdict
    ) -> Verdict:
        for _, why in self._objections(branch):
            return Verdict("FAIL", why)
        is_coarse = after.tests.keys() - {BUILD} in ({COMMAND}, {RUNS}) or before.named("error")
        if found.name == "PASS" and is_coarse:
            base = self.tree.snapshot(self._vouched_for(branch))
            code = {
                p: file for p, file in branch.changes.items() if not self._is_protected(p, branch)
            }
            if any(guard.adds_exit(p, base.get(p), file) for p, file in code.items()):
                why = "The check succeeds, but may have been cut short by the exit that this adds."
                return Verdict("UNCHECKED", why)
        if (
            found.name == "PASS"
            and self.runner.is_chain
            and after.only(lambda t: t != COMMAND and not is_added(t)).failing
        ):
            why = "the command stops at a test that failed before, so its later steps did not run"
            return Verdict("PARTIAL", f"{found.reason[:-1]}, but {why}.")
        if branch.digest != self.judged(branch).digest:
            left_out = f"its edits to {', '.join(self.edited_tests(branch))} were left out."
            return found._replace(reason=f"{found.reason[:-1]}; {left_out}")
        return found
