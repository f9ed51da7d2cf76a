"""A verdict is about the project as it was read. Its other files may have changed on disk since."""

from bonsai_nb.core.branch import Branch
from bonsai_nb.core.errors import Outdated
from bonsai_nb.core.job import Job
from bonsai_nb.core.paths import is_added
from bonsai_nb.core.snapshot import Changes, Files
from bonsai_nb.judge.judge import Judge
from bonsai_nb.judge.trial import run_trial


def since_judged(judge: Judge, branch: Branch, applied: Branch, now: Files) -> Changes:
    """What others changed. `applied` is the node that the project was last brought to."""
    base = judge.tree.base(branch)
    paths = {*base, *now} - {*branch.changes, *applied.changes}
    # Every save changes a notebook, the session's own included.
    others = (path for path in paths if not path.endswith(".ipynb") and not is_added(path))
    return {path: now.get(path) for path in others if now.get(path) != base.get(path)}


def require_still_passing(judge: Judge, branch: Branch, changes: Changes, job: Job) -> None:
    """Runs the node among the files as they are now."""
    known = judge.result(branch)
    assert known
    base = judge.tree.base(branch)
    together = run_trial(judge.runner, judge.judged(branch).changed(changes), job, base=base).result
    aside = {*judge.set_aside(branch), *known.failing, *known.named("flaky")}
    failing = [test for test in together.failing if test not in aside]
    if failing and not set(failing) & known.tests.keys():  # new tests may fail without it, too
        alone = run_trial(judge.runner, base.changed(changes), job, base=base).result
        failing = [test for test in failing if test not in alone.failing]
    if failing:
        raise Outdated(
            f"Nothing was changed: {min(changes)} has changed since node {branch.id} was judged, "
            f"and now `{failing[0]}` fails with it."
        )
