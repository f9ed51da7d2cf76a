"""Runs nodes, so that each has the results that its verdict needs."""

import contextlib
import os
import re
import threading
from collections import defaultdict
from dataclasses import replace

from bonsai_nb.core.check import Result
from bonsai_nb.core.errors import CheckError
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import Changes, Snapshot
from bonsai_nb.core.tree import Branch, Candidate, Tree
from bonsai_nb.running.remote_runner import RemoteRunner
from bonsai_nb.running.runner import Runner
from bonsai_nb.session.assessing import ADDS_TESTS, Assessor, reproduction_of

_cores = threading.Semaphore(os.cpu_count() or 1)  # more runs at once would only time out


class Judge(Assessor):
    def __init__(self, tree: Tree, runner: Runner):
        super().__init__(tree, runner)
        self._running: dict[str, threading.RLock] = defaultdict(threading.RLock)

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
            job.map(run, [b for b in due if b.depth == depth], self.runner.width)
        job.progress("judging", None)

    def has_changed(self, branch: Branch, job: Job) -> bool:
        """Runs a node afresh. Another outcome than on record means that the world has changed."""
        recorded = self.result(branch)
        if recorded is None or not self.runner.can_run:
            return False
        fresh = self._run(branch, self.judged(branch), job)

        def outcomes(result: Result) -> dict[str, tuple[str, str]]:
            steady = (test for test in result.tests if recorded.tests.get(test) != "flaky")
            return {
                t: (result.tests[t], re.sub("0x[0-9a-f]+", "", result.headline(t))) for t in steady
            }

        return outcomes(fresh) != outcomes(recorded)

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
            reduced=None,
        )

    def require_runnable(self, branch: Branch) -> None:
        if branch.planted.id not in self.tree.complete:
            raise CheckError(
                "The project is missing or has changed, and a record holds only the changed files. "
                "Its nodes can be read but not run."
            )

    def _confirmed(self, branch: Branch, job: Job) -> Result:
        """A PASS or a REPRODUCED must not be luck, so it takes two runs. So does the root's failure."""
        snapshot = self.judged(branch)
        # A node that only adds tests leaves the suite's result as it was.
        is_same_code = branch.provenance.activity in ADDS_TESTS
        suite = self.result(branch.parent) if branch.parent and is_same_code else None
        result = self._run(branch, snapshot, job, suite)
        name = self._assess(branch, result).name
        if not branch.parent or name not in ("PASS", "PARTIAL", "REPRODUCED"):
            return result
        if not reproduction_of(branch):
            if name == "PARTIAL":
                return result
            self._run_root_again(branch, job, until=2)
            return result.confirmed_by(self._run(branch, snapshot, job))
        # Here the reproduction is the only target, so the suite need not run twice to show a fix.
        if name == "PARTIAL":  # what it seems to break may be flaky
            self._run_root_again(branch, job, until=4 if result.milliseconds < 10_000 else 2)
        return result.confirmed_by(self._run(branch, snapshot, job, result))

    def _run_root_again(self, branch: Branch, job: Job, until: int) -> None:
        root = self.tree.root(branch)
        base = self.tree.snapshot(root)
        with self._running[root.digest]:
            while (seen := self.result(root)) and seen.runs < until and seen.ending == "finished":
                self._record(base, seen.confirmed_by(self._run(root, base, job)))

    def _run(
        self, branch: Branch, snapshot: Snapshot, job: Job, suite: Result | None = None
    ) -> Result:
        seconds, root = self.runner.seconds, self.result(self.tree.root(branch))
        # An endless loop should not cost the time that an unknown suite is allowed.
        is_measured = root and root.ending == "finished" and root.named("passed")
        if root and is_measured and not root.named("error", "missing") and branch.parent:
            seconds = self.runner.settings.timeout or min(seconds, 30 + root.milliseconds / 100)
        with contextlib.nullcontext() if isinstance(self.runner, RemoteRunner) else _cores:
            job.stop_if_cancelled()
            return self.runner.run(snapshot, job, seconds, suite)

    def _record(self, snapshot: Snapshot, result: Result) -> None:
        known = self._recorded(snapshot.digest)
        if (
            not known
            or (known.tests, known.messages) != (result.tests, result.messages)
            or known.runs < result.runs
        ):
            self.tree.add_result(self.check, snapshot.digest, result)
