"""The values and failures of a node. They may hold data, so they are run for and never recorded."""

from weakref import WeakKeyDictionary

from bonsai_nb.analysis.failures import is_assertion
from bonsai_nb.core.branch import Branch
from bonsai_nb.core.job import Job
from bonsai_nb.core.text import fenced
from bonsai_nb.core.values import Raised
from bonsai_nb.fix.prompts import describe_state, traceback_of
from bonsai_nb.fix.search.scope import Scope
from bonsai_nb.judge.judge import Judge
from bonsai_nb.run.observation import Observation
from bonsai_nb.session.state import State

_KEPT = 64

# Another check or environment has another judge.
_seen: WeakKeyDictionary[Judge, dict[str, Observation]] = WeakKeyDictionary()


def observed(state: State, branch: Branch, job: Job) -> Observation | None:
    """None for a node that cannot be run."""
    judge = state.judge
    if branch.provenance.problem or not judge.runner.can_run:
        return None
    judge.require_runnable(branch)
    result = judge.result(branch)
    scope = Scope(judge.judged(branch), judge.runner, result.failing if result else [], [])
    known, key = _seen.get(judge, {}), scope.files.digest
    if key not in known:
        seen = judge.runner.observe(scope.files, job, more={"values"}, alone=scope.alone)
        _seen[judge] = known = dict([*known.items(), (key, seen)][-_KEPT:])
    return known[key]


def account(state: State, branch: Branch, job: Job) -> str:
    """The node's first exception and the state there, for the agent."""
    raised = next(iter(crashes(state, branch, job).values()), None)
    return f"{fenced(traceback_of(raised))}\n{describe_state(raised)}".strip() if raised else ""


def crashes(state: State, branch: Branch, job: Job) -> dict[str, Raised]:
    """The state at each of the node's exceptions, by test, as a model may see it."""
    result, aside = state.judge.result(branch), state.judge.set_aside(branch)
    failing = [test for test in result.failing if test not in aside] if result else []
    is_python = any(path.endswith(".py") for path in state.tree.snapshot(branch))
    # A failed assertion's message has its values already, so it is not worth a run.
    if not result or not is_python or all(is_assertion(result.headline(t)) for t in failing):
        return {}
    seen = observed(state, branch, job) if result.ending == "finished" else None
    found = {f.test: f.raised for f in (seen.failures if seen else ()) if f.raised.frames}
    # An error outside any test, as on import, is what all of them fail with.
    raised = {test: found.get(test) or found.get("") for test in failing}
    has_rows = state.settings().rows
    return {t: each if has_rows else each.without_data() for t, each in raised.items() if each}
