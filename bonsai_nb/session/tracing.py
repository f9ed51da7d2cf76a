"""Which lines the project's passing tests run, to hold against those that a failing test runs."""

from collections import defaultdict
from typing import NamedTuple
from weakref import WeakKeyDictionary

from bonsai_nb.analysis.locate import Executed, Spectrum, source_texts
from bonsai_nb.core.job import Job
from bonsai_nb.core.tree import Branch
from bonsai_nb.judge.judge import Judge
from bonsai_nb.session.state import State

_QUICK_SUITE = 30_000  # milliseconds; tracing takes a few times as long
_SMALL_PROJECT = 15_000  # characters, which a prompt holds whole


class Traced(NamedTuple):
    executed: Executed
    usual: Spectrum


_of_suites: WeakKeyDictionary[Judge, dict[str, Traced]] = WeakKeyDictionary()


def traced(state: State, branch: Branch, job: Job | None) -> Traced:
    """The suite is traced once, if there is a `job`, it is quick, and there is code to choose from."""
    result = state.judge.result(branch)
    covered = result.covered if result else {}
    root = state.tree.root(branch)
    suite = _suite(state, root, job) if job and result else None
    if suite is None:
        return Traced(covered, Spectrum())
    # A node's own changes move the lines of those files.
    counts = {p: found for p, found in suite.usual.counts.items() if p not in branch.changes}
    failing = {p: found for p, found in suite.executed.items() if p not in branch.changes}
    is_moved = len(counts) < len(suite.usual.counts)
    return Traced(covered or failing, Spectrum() if is_moved else suite.usual)


def _suite(state: State, root: Branch, job: Job) -> Traced | None:
    judge = state.judge
    result = judge.result(root)
    is_quick = result and result.ending == "finished" and result.milliseconds < _QUICK_SUITE
    if not result or not is_quick or not state.project.whole or len(result.tests) < 2:
        return None
    known = _of_suites.setdefault(judge, {})
    if root.digest not in known:
        snapshot = state.tree.snapshot(root)
        python = [text for path, text in source_texts(snapshot).items() if path.endswith(".py")]
        if sum(map(len, python)) < _SMALL_PROJECT:
            return None
        job.progress("locating", "tracing the project's tests")
        seen = judge.runner.observe(snapshot, job, 30 + result.milliseconds / 200, {"lines"})
        job.progress("locating", None)
        executed: dict[str, set[int]] = defaultdict(set)
        by_test = seen.coverage.lines
        passed = [lines for test, lines in by_test.items() if seen.tests.get(test) == "passed"]
        for test in result.failing[:3]:
            for path, lines in by_test.get(test, {}).items():
                executed[path] |= lines
        known[root.digest] = Traced(dict(executed), Spectrum.of(passed))
    return known[root.digest]
