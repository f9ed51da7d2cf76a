"""Tries the leading branches on the same inputs, and records where they differ."""

from weakref import WeakKeyDictionary

from bonsai_nb.analysis.changed_code import ChangedCode, changed_code
from bonsai_nb.core.behaviour import Comparison
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.cells import NotebookCells
from bonsai_nb.core.check import BUILD, COMMAND
from bonsai_nb.core.events import Compared
from bonsai_nb.core.job import Job
from bonsai_nb.core.secrets import REDACTED
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.judge.assessing import reproduction_of
from bonsai_nb.judge.judge import Judge
from bonsai_nb.judge.standing import baseline_of
from bonsai_nb.run import calls, node_calls
from bonsai_nb.run.messages import Explored, Seed

_STEP = "comparing"
_VERSIONS = 16
_VERSIONS_IF_ASKED = 48
_QUICK = 400, 0.4  # varied calls, and the seconds of processor time that they may take
_GLANCE = 120, 0.2  # for a single branch, which need only be searched for a new crash
_THOROUGH = 3000, 2.0
_UNASKED_SECONDS = 60  # for running a script, a notebook or a JavaScript suite in every version

# Seeds hold the user's data, so they are kept in memory only.
_seeds: WeakKeyDictionary[Judge, tuple[object, list[Seed]]] = WeakKeyDictionary()


def compare(judge: Judge, leaders: list[Branch], job: Job, *, is_asked: bool) -> None:
    """`leaders` come best first. Runs nothing if the comparison on record covers them."""
    if not leaders or not calls.can_compare(judge.runner):
        return
    root = judge.tree.root(leaders[0])
    versions = {code.digest: code for code in [judge.code_of(root)]}
    most = _VERSIONS_IF_ASKED if is_asked else _VERSIONS
    for branch in leaders:
        pair = (judge.code_of(branch), judge.code_of(baseline_of(branch, judge)))
        versions |= {code.digest: code for code in pair if len(versions) <= most}
    known = judge.tree.comparisons.get((root.uid, judge.check.digest), Comparison(()))
    is_current = known.environment == judge.runner.environment
    is_covered = is_current and versions.keys() <= set(known.versions)
    if len(versions) < 2 or (is_covered and (known.is_thorough or not is_asked)):
        return
    job.progress(_STEP, "trying the leading branches on other inputs")
    try:
        found = _explore(judge, leaders[0], list(versions.values()), job, is_asked)
    finally:
        job.progress(_STEP, None)
    if found:
        comparison = Comparison(
            versions=tuple(versions),
            patterns=found.patterns,
            differences=tuple(d for d in found.differences if not holds_a_secret(judge, repr(d))),
            sizes=found.sizes,
            unmet=found.unmet,
            is_thorough=is_asked,
            environment=judge.runner.environment,
        )
        judge.tree.add(Compared(root=root.uid, check=judge.check.digest, comparison=comparison))


def holds_a_secret(judge: Judge, text: str) -> bool:
    """Such a call cannot be recorded, nor asked about in other words."""
    return REDACTED in judge.tree.placeholders.redact(text)


def _explore(
    judge: Judge, first: Branch, versions: list[Snapshot], job: Job, is_asked: bool
) -> Explored | None:
    runner, result = judge.runner, judge.result(first)
    paths = calls.differing_paths(versions)
    run_seconds = result.milliseconds / 1000 if result else 0
    is_costly = not is_asked and run_seconds * (len(versions) + 1) > _UNASKED_SECONDS
    if not any(path.endswith(".py") for path in paths):
        scripts = list(filter(node_calls.is_javascript, paths))
        is_worth_it = scripts and len(versions) > 2 and not is_costly
        return node_calls.explore(runner, versions, scripts, job) if is_worth_it else None
    if is_costly and runner.script:
        return None
    changed = changed_code(versions[0], versions[1:], paths)
    seeds = _recorded_calls(judge, first, changed, job)
    if not (seeds or changed.examples or runner.script):
        return Explored()
    count, seconds = _THOROUGH if is_asked else _QUICK if len(versions) > 2 else _GLANCE
    return calls.explore(
        runner, versions, seeds, changed, job, calls=count, seconds=seconds, run_seconds=run_seconds
    )


def _recorded_calls(judge: Judge, first: Branch, changed: ChangedCode, job: Job) -> list[Seed]:
    """From a branch that passes, since the root stops at the first assertion that fails."""
    if not changed.functions or isinstance(judge.runner.project.cells, NotebookCells):
        return []
    reproduction = reproduction_of(first)
    key = changed.functions, reproduction
    if judge not in _seeds or _seeds[judge][0] != key:
        failure = judge.result(reproduction or judge.tree.root(first))
        result = judge.result(first)
        passed = set(result.named("passed") if result else ())
        targets = [test for test in failure.failing if test in passed] if failure else []
        in_tests = judge.runner.has_harness and bool(passed - {COMMAND, BUILD})
        found = calls.record_calls(
            judge.runner, judge.judged(first), changed, targets, job, in_tests=in_tests
        )
        _seeds[judge] = key, found
    return _seeds[judge][1]
