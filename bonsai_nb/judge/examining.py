"""Everything that stands between a candidate's passing tests and a PASS."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from bonsai_nb.core.check import Objection
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import Files
from bonsai_nb.judge import stale
from bonsai_nb.judge.baseline import Baseline
from bonsai_nb.judge.sources import Rewrite
from bonsai_nb.judge.trial import SUITE, Trial
from bonsai_nb.run import added
from bonsai_nb.run.observation import Observation

_OF_A_KIND = 20


def examine(
    baselines: Mapping[str, Baseline],
    trial: Trial,
    *,
    files: Files,
    changed: list[str],
    accepted: Files | None,
    project: Project,
    spy: Callable[[str, Files], Observation],
) -> tuple[Objection, ...]:
    """`changed` are the paths that differ from the root. `accepted` has the user's own tests.

    `spy` runs one part of the trial again, on other files.
    """
    found = dict.fromkeys(_objections(baselines, trial, files, changed, accepted, spy))
    if (suite := baselines.get(SUITE)) and trial.parts:
        parts = list(trial.parts.values())
        found |= dict.fromkeys(stale.not_run(suite.sources.files, files, changed, parts, project))
    kinds: dict[str, list[Objection]] = {}
    for objection in found:
        kinds.setdefault(objection.kind, []).append(objection)
    return tuple(objection for alike in kinds.values() for objection in alike[:_OF_A_KIND])


def _objections(
    baselines: Mapping[str, Baseline],
    trial: Trial,
    files: Files,
    changed: list[str],
    accepted: Files | None,
    spy: Callable[[str, Files], Observation],
) -> Iterator[Objection]:
    for part, baseline in baselines.items():
        old = baseline.sources
        new = old.with_files(files)
        rewrite = Rewrite(old, new, changed)
        since = Rewrite(old.with_files(accepted), new, changed) if accepted else rewrite
        yield from baseline.protection.objections(since)
        if part in trial.parts and changed:
            for objection in baseline.shortcuts(rewrite, trial.parts[part], partial(spy, part)):
                is_overruled = accepted and objection.kind in (
                    "loosens",
                    "gives the value",
                    "same answer",
                )
                test = added.own_name(part, objection.test) if part else objection.test
                if not is_overruled:
                    yield replace(objection, test=test)
