"""Runs nodes, and works out their verdicts from what is on record for the present check."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from bonsai_nb.core import guard, verdict
from bonsai_nb.core.check import COMMAND, RUNS, Result
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import Changes, Snapshot
from bonsai_nb.core.tree import Branch, Candidate, Tree
from bonsai_nb.core.verdict import Verdict
from bonsai_nb.running.runner import Runner

KEEPS_BEHAVIOUR = ("tests", "refactor", "exceptions")
_cores = threading.Semaphore(os.cpu_count() or 1)  # more runs at once would only time out


class Judge:
    def __init__(self, tree: Tree, runner: Runner, as_recorded: bool = False):
        """`as_recorded` shows a loaded session's results from elsewhere, until something is run."""
        self.tree, self.runner, self.check = tree, runner, runner.check
        self.as_recorded = as_recorded
        self._running: dict[str, threading.RLock] = defaultdict(threading.RLock)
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
        return guard.is_protected(path, self.check, branch.planted.main)

    def judged(self, branch: Branch) -> Snapshot:
        """The node's code, with the tests and test configuration that it started from."""
        self._follow_actions()
        if branch not in self._judged:
            vouched = self._vouched_for(branch)
            changes = {p: f for p, f in branch.changes.items() if not self._is_protected(p, branch)}
            changes |= {p: f for p, f in vouched.changes.items() if self._is_protected(p, branch)}
            for ancestor in branch.lineage() if self._has_added_tests(branch) else ():
                if ancestor.depth > vouched.depth and ancestor.provenance.activity == "tests":
                    assert ancestor.parent
                    new = ancestor.changes.keys() - ancestor.parent.changes.keys()
                    changes |= {p: ancestor.changes[p] for p in new if verdict.is_added(p)}
            self._judged[branch] = self.tree.base(branch).changed(changes)
        return self._judged[branch]

    @staticmethod
    def _has_added_tests(branch: Branch) -> bool:
        return any(ancestor.provenance.activity == "tests" for ancestor in branch.lineage())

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
        relatives = (branch, branch.parent or branch, self.tree.root(branch))
        inputs = tuple(map(self.result, relatives))
        known = self._verdicts.get(branch)
        if not known or any(a is not b for a, b in zip(known[0], inputs, strict=True)):
            known = self._verdicts[branch] = inputs, self._assess(branch, inputs[0])
        return known[1]

    def _assess(self, branch: Branch, after: Result | None) -> Verdict:
        if branch.provenance.problem:
            return Verdict("INVALID", branch.provenance.problem)
        before, waived = self._baseline(branch), self.waived(branch)
        if not self.check and not (before and after):
            return Verdict("UNCHECKED", "There is no check.")
        if before is None or after is None:
            return Verdict("UNCHECKED", "It has not been run yet.")
        parent = self.result(branch.parent) if branch.parent else None
        is_fix = branch.provenance.activity not in KEEPS_BEHAVIOUR
        if not self.check:
            if parent and not is_fix and (changed := verdict.changed_behaviour(parent, after)):
                return changed
            return verdict.judge_unchecked(before, after, is_root=not branch.parent)
        if self.check.by_model:
            return verdict.judge_by_model(after, self.check.by_model)
        if not branch.parent:
            return verdict.judge_root(after, waived)
        if is_fix:
            found = verdict.judge_fix(before, after, waived | self._wrong_tests(branch))
        elif parent is None:
            return Verdict("UNCHECKED", "Its parent has not been run yet.")
        else:
            found = verdict.judge_change(before, parent, after, waived)
            has_new_file = any(
                verdict.is_added(p) for p in branch.changes if p not in branch.parent.changes
            )
            ran = {
                test.partition("::")[0]
                for test in after.named("passed")
                if test not in parent.tests
            }
            if found.name == "PASS" and has_new_file and not (ran and after.covered):
                return Verdict("UNCHECKED", "The new tests never run the code.")
        return self._unless_tampered(branch, after, found)

    def _baseline(self, branch: Branch) -> Result | None:
        """The root's result, less the tests that an accepted edit removed."""
        root = self.result(self.tree.root(branch))
        vouched = self._vouched_for(branch)
        theirs = self.result(vouched) if vouched.parent else None
        if not (root and theirs and theirs.ending == "finished"):
            return root
        remaining = {
            test: outcome
            for test, outcome in root.tests.items()
            if theirs.tests.get(test, "skipped") != "skipped"
            or outcome == "error"
            or test == COMMAND
        }
        return replace(root, tests=remaining)

    def _wrong_tests(self, branch: Branch) -> set[str]:
        """Added tests that failed from the start are a model's guess, which binds no fix."""
        writers = (b for b in branch.lineage() if b.provenance.activity == "tests")
        results = filter(None, map(self.result, writers))
        return {test for result in results for test in result.failing if verdict.is_added(test)}

    def _unless_tampered(self, branch: Branch, after: Result, found: Verdict) -> Verdict:
        for _, why in self._objections(branch):
            return Verdict("FAIL", why)
        root = self.result(self.tree.root(branch))
        is_coarse = list(after.tests) in ([COMMAND], [RUNS]) or (root and root.named("error"))
        if found.name == "PASS" and is_coarse:
            base = self.tree.snapshot(self._vouched_for(branch))
            if any(guard.adds_exit(p, base.get(p), file) for p, file in branch.changes.items()):
                why = "The check succeeds, but may have been cut short by the exit that this adds."
                return Verdict("UNCHECKED", why)
        if branch.digest != self.judged(branch).digest:
            edited = ", ".join(self.edited_tests(branch))
            return found._replace(
                reason=f"{found.reason[:-1]}; its edits to {edited} were left out."
            )
        return found

    # Running

    def run(self, branch: Branch, job: Job, again: bool = False) -> None:
        """Makes sure of a current result. Nodes with the same code share one."""
        if branch.provenance.problem or not self.runner.can_run:
            return
        self.require_runnable(branch)
        judged = self.judged(branch)
        with self._running[judged.digest]:
            if again or self._recorded(judged.digest) is None:
                self._record(judged, self._confirmed(branch, job))
        if judged.digest != branch.digest:
            with self._running[branch.digest]:
                if again or self._recorded(branch.digest) is None:
                    own = self.tree.snapshot(branch)
                    self._record(own, self._run(branch, own, job))

    def run_all(self, branches: list[Branch], job: Job, again: bool = False) -> None:
        """Brings these nodes, given parents first, up to date."""
        self.as_recorded = False
        repeated: set[str] = set()

        def run(branch: Branch) -> None:
            digest = self.judged(branch).digest
            is_first = digest not in repeated
            repeated.add(digest)
            self.run(branch, job, again and is_first)

        usable = (branch for branch in branches if not branch.provenance.problem)
        due = [b for b in usable if again or not (self.result(b) and self._recorded(b.digest))]
        for depth in sorted({branch.depth for branch in due}):
            job.progress("judging", f"{len(repeated)} of {len(due)} nodes")
            job.map(run, [b for b in due if b.depth == depth], os.cpu_count() or 1)
        job.progress("judging", None)

    def root_has_changed(self, root: Branch, job: Job) -> bool:
        """Runs the root afresh. Another outcome than on record means that the world has changed."""
        recorded = self.result(root)
        if recorded is None or not self.runner.can_run:
            return False
        snapshot = self.tree.snapshot(root)
        fresh = self._run(root, snapshot, job)
        steady = (test for test, outcome in recorded.tests.items() if outcome != "flaky")
        is_same = all(fresh.tests.get(test) == recorded.tests[test] for test in steady)
        return not (is_same and fresh.tests.keys() <= recorded.tests.keys())

    def holds_up(self, parent: Branch, candidate: Candidate, job: Job) -> bool:
        """Runs a candidate that is not yet a node, and records the result only if it is worth one."""
        trial = self.trial(parent, candidate.changes)
        result = self.result(trial) or self._confirmed(trial, job)
        found = self._assess(trial, result)
        is_good = found.name == "PASS" or (found.name == "UNCHECKED" and not result.failing)
        if is_good and not self.result(trial):
            self._record(self.judged(trial), result)
        self._judged.pop(trial, None)
        return is_good

    def trial(self, parent: Branch, changes: Changes) -> Branch:
        return replace(
            parent,
            uid="",
            provenance=replace(parent.provenance, activity="fix", problem=""),
            digest=self.tree.snapshot(parent).changed(changes).digest,
            parent=parent,
            changes={**parent.changes, **changes},
            depth=parent.depth + 1,
        )

    def require_runnable(self, branch: Branch) -> None:
        if branch.planted.id not in self.tree.complete:
            raise CheckError(
                "The project is missing or has changed, and a record holds only the changed files. "
                "Its nodes can be read but not run."
            )

    def _confirmed(self, branch: Branch, job: Job) -> Result:
        """A PASS must not be luck, so it takes two runs of the node and two of the root."""
        snapshot = self.judged(branch)
        result = self._run(branch, snapshot, job)
        if not branch.parent or self._assess(branch, result).name != "PASS":
            return result
        root = self.tree.root(branch)
        with self._running[root.digest]:
            before = self.result(root)
            if before and before.runs == 1 and before.ending == "finished":
                base = self.tree.snapshot(root)
                self._record(base, before.confirmed_by(self._run(root, base, job)))
        return result.confirmed_by(self._run(branch, snapshot, job))

    def _run(self, branch: Branch, snapshot: Snapshot, job: Job) -> Result:
        seconds, root = self.runner.seconds, self.result(self.tree.root(branch))
        # An endless loop should not cost the time that an unknown suite is allowed.
        is_measured = root and root.ending == "finished" and root.named("passed")
        if root and is_measured and not root.named("error", "missing") and branch.parent:
            seconds = self.runner.settings.timeout or min(seconds, 30 + root.milliseconds / 100)
        with _cores:
            job.stop_if_cancelled()
            return self.runner.run(snapshot, job, seconds)

    def _record(self, snapshot: Snapshot, result: Result) -> None:
        known = self._recorded(snapshot.digest)
        if (
            not known
            or (known.tests, known.messages) != (result.tests, result.messages)
            or known.runs < result.runs
        ):
            self.tree.add_result(self.check, snapshot.digest, result)
