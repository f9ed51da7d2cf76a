"""Bisects a session's failure, records each version that is tried, and grows the way back."""

import posixpath
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bonsai_nb.bisection.bisector import Bisector, Culprit
from bonsai_nb.bisection.commits import UNCOMMITTED, Commits
from bonsai_nb.bisection.releases import Releases, is_release
from bonsai_nb.bisection.symptom import Finding
from bonsai_nb.bisection.versions import RunCheck, Variant, Versions
from bonsai_nb.core.activities import FIX
from bonsai_nb.core.branch import Branch, Candidate
from bonsai_nb.core.cells import KernelCells
from bonsai_nb.core.check import Check, Result
from bonsai_nb.core.edits import differences, text_of
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.events import AnyEvent, Bisected, Provenance, Tried, VersionState
from bonsai_nb.core.job import Job
from bonsai_nb.core.paths import is_added
from bonsai_nb.core.project import Project, read_project
from bonsai_nb.core.snapshot import Files, fingerprint
from bonsai_nb.core.text import clip, counted, fenced, some
from bonsai_nb.run import git
from bonsai_nb.run.runner import Runner
from bonsai_nb.run.toolchains import detect
from bonsai_nb.session import actions, views
from bonsai_nb.session.state import Caller, State

_DIFF_CHARACTERS = 100_000
_PROMPT_CHARACTERS = 2500


@dataclass(frozen=True)
class Version:
    title: str
    state: VersionState
    reason: str


@dataclass(frozen=True)
class _Target:
    """The session's code and check, in a form that can be run on other versions."""

    project: Project
    files: Files
    check: Check
    directory: str = ""  # the session's folder within the project
    added: frozenset[str] = frozenset()  # by this session, and not by one whose fix was applied

    @classmethod
    def of(cls, state: State, start: Branch, whole: bool) -> "_Target":
        """With `whole`, code that is no project is put in the repository that it is run in."""
        project, check = state.project, state.judge.check
        files = state.judge.judged(start)
        cells = project.cells.cells if project.cells else ()
        if isinstance(project.cells, KernelCells):  # its variables came from today's version
            check = replace(check, setup=tuple(text_of(c.path, files[c.path]) for c in cells[:-1]))
            project = replace(project, cells=None)
        root = state.tree.base(start)
        added = [path for path in files if is_added(path) and files[path] != root.get(path)]
        if project.whole or not whole:
            return cls(project, files, check, added=frozenset(added))
        if not project.folder or project.cells:
            raise InputError("For a notebook file, give a release that worked, as in pandas==2.2.")
        around = read_project(git.top(project.folder))
        assert around.folder
        directory = "/".join(project.folder.relative_to(around.folder).parts)
        # The code itself is new to git, so it goes along to every commit.
        ours = {posixpath.join(directory, path): file for path, file in files.items()}
        placed = frozenset(posixpath.join(directory, path) for path in added)
        return cls(around, around.files | ours, check, directory, placed)


def bisect(caller: Caller, good: str, bad: str | None) -> Bisected:
    state = caller.state
    if not isinstance(good, str) or not good.strip() or not isinstance(bad, str | None):
        raise InputError('Name a version that worked: a commit, a tag, or as in "pandas==2.2".')
    ends = good.strip(), (bad or "").strip() or None
    start = views.start(state)
    key = fingerprint(start.uid, "bisect", ends, state.judge.check.wording)

    def recall(event: AnyEvent) -> Bisected:
        assert isinstance(event, Bisected)
        caller.state.on_notice(f"From the record: {event.summary}")
        return event

    return caller.once(key, lambda key: _bisect(caller, start, ends, key), recall)


def _bisect(caller: Caller, start: Branch, ends: tuple[str, str | None], key: str) -> Bisected:
    state = caller.state
    state.judge.require_runnable(start)
    runner = state.judge.runner
    if not runner.can_run:
        raise InputError("Bisecting needs a check that fails.")
    with (
        caller.job(f"Bisecting from {ends[0]}", is_slow=True) as job,
        tempfile.TemporaryDirectory(prefix="bonsai-") as scratch,
    ):
        place = runner.prepare(job)
        versions: Commits | Releases
        of_releases = is_release(ends[0]) and not _is_tag(ends[0], state.project.folder)
        target = _Target.of(state, start, whole=not of_releases)
        if of_releases:
            versions = Releases(target.project, target.files, place, ends, state.trust)
        else:
            folder = Path(scratch).resolve()
            versions = Commits(
                target.project, target.files, target.added, target.check, ends, folder, job
            )
        name = _name_of(state, start, versions)
        places = {version: place for place, version in enumerate(versions.parents, 1)}

        def note(version: str, finding: Finding) -> None:
            title = place.secrets.redact(versions.title(version))
            at = places.get(version, 0)
            state.tree.add(
                Tried(
                    bisection=name,
                    root=start.planted.id,
                    version=version,
                    title=title,
                    place=at,
                    **finding._asdict(),
                )
            )

        earlier = [(each.version, each.state) for each in _tries(state, name)]
        bisector = Bisector(
            versions, _check_runner(state, target, job), job, runner.width, note, earlier
        )
        culprit = bisector.find()

    found = _outcome(versions, culprit, bisector.regressed, bisector.runs)
    update = {
        "bisection": name,
        "root": start.planted.id,
        "key": key,
        "summary": place.secrets.redact(found.summary),
        "diff": clip(place.secrets.redact(found.diff), _DIFF_CHARACTERS),
    }
    is_code = isinstance(versions, Commits) and versions.unshown.isdisjoint(
        h.path for h in culprit.hunks
    )
    if is_code and (node := _take_back(caller, start, target, culprit)):
        update["node"] = node.uid
    return state.tree.add(found.model_copy(update=update))


def _is_tag(name: str, folder: Path | None) -> bool:
    """A repository of several npm packages tags its releases as PACKAGE@VERSION."""
    try:
        return bool(folder and git.resolve(git.top(folder), name))
    except InputError:
        return False


def _name_of(state: State, start: Branch, versions: Versions) -> str:
    """An interrupted bisection keeps its name, and so its findings. A finished one is not reused."""
    finished = sum(isinstance(event, Bisected) for event in state.tree.events)
    ends = versions.title(versions.good), versions.good, versions.bad
    judge = state.judge
    return fingerprint(start.uid, ends, judge.check.digest, judge.runner.environment, finished)


def _tries(state: State, name: str) -> list[Tried]:
    return [e for e in list(state.tree.events) if isinstance(e, Tried) and e.bisection == name]


def _check_runner(state: State, target: _Target, job: Job) -> RunCheck:
    ours = state.judge.runner
    toolchain = ours.installation.toolchain if ours.installation else None
    is_detected = toolchain and toolchain.setup == getattr(detect(state.project.files), "setup", ())

    def run(variant: Variant) -> Result:
        its_own = detect(variant.project.files) if is_detected else toolchain
        runner = Runner(
            variant.project,
            ours.main,
            target.check,
            ours.settings,
            state.is_foreign,
            its_own,
            executor=state.executor if variant.is_portable else None,
            adjust=partial(
                replace,
                directory=target.directory,
                paths=variant.paths,
                variables=variant.variables,
            ),
        )
        # A reproduction is the check, and the suite has nothing to add.
        alone = min(target.added, default=None)
        return runner.observe(variant.files, job, ours.seconds, alone=alone).to_result()

    return run


def _outcome(
    versions: Commits | Releases, culprit: Culprit, tests: list[str], runs: int
) -> Bisected:
    *unclear, bad = culprit.suspects
    unshown = versions.unshown if isinstance(versions, Commits) else set()
    shown = [hunk for hunk in culprit.hunks if hunk.path not in unshown]
    diff = culprit.difference.diff(shown) if culprit.difference else ""
    kind = "release" if isinstance(versions, Releases) else "commit"
    if unclear:
        titles = [versions.title(version) for version in culprit.suspects]
        summary = (
            f"The first bad {kind} is one of {len(titles)}, from {titles[0]} to {titles[-1]}. "
            "All but the last were skipped, or lie between skipped ones."
        )
        if not all(versions.parents[version] for version in unclear):
            summary += " The history ends there, so in a shallow clone it may be an older one."
    else:
        summary = f"It broke in {versions.title(bad)}"
        summary += f", by {counted(len(culprit.hunks), 'hunk')}." if culprit.hunks else "."
    if len(tests) > 1:
        others = counted(len(tests) - 1, "other test")
        summary += f" That is for {tests[0]}; the {others} may have broken elsewhere."
    if data := sorted({hunk.path for hunk in culprit.hunks} & unshown):
        summary += f" The change to {some(data)} is not shown, as that is large or ignored."
    found = Bisected(summary=summary, suspects=culprit.suspects, diff=diff, runs=runs)
    if isinstance(versions, Commits):
        return found.model_copy(update={"commit": "" if unclear else bad})

    last_good = versions.parents[culprit.suspects[0]][0]
    notes = [summary, f"{versions.pin(last_good)} works."]
    notes += [f"It warned: {warning}" for warning in culprit.warnings]
    if versions.left_out:
        notes.append(f"Yanked or with no wheel here, and so not tried: {some(versions.left_out)}.")
    update = {
        "summary": " ".join(notes),
        "release": "" if unclear else bad,
        "pin": versions.pin(last_good),
        "warnings": list(culprit.warnings),
    }
    return found.model_copy(update=update)


def _take_back(caller: Caller, start: Branch, target: _Target, culprit: Culprit) -> Branch | None:
    found = culprit.difference and culprit.difference.taken_back(culprit.hunks, target.files)
    prefix = f"{target.directory}/" if target.directory else ""
    changes = {path.removeprefix(prefix): file for path, file in (found or {}).items()}
    now = caller.state.tree.snapshot(start)
    is_ours = caller.state.project.whole or all(path in now for path in changes)
    if not is_ours or all(now.get(path) == file for path, file in changes.items()):
        return None
    bad = culprit.suspects[-1]
    what = "uncommitted work" if bad == UNCOMMITTED else bad[:10]
    why = f"It takes back the {counted(len(culprit.hunks), 'hunk')} of {what} that broke the check."
    made = Provenance(FIX.name, "bisect", f"take back {what}", reasoning=why)
    return actions.propose(caller, start, [Candidate(changes, made)])[0]


def latest(state: State) -> tuple[list[Version], Bisected | None]:
    """The versions that the newest bisection of this code tried, oldest first, and its end."""
    roots = {root.uid for root in state.roots}
    events = [e for e in list(state.tree.events) if isinstance(e, Tried | Bisected)]
    last = next((event for event in reversed(events) if event.root in roots), None)
    if last is None:
        return [], None
    return tried(state, last.bisection), last if isinstance(last, Bisected) else None


def way_back(state: State) -> Branch | None:
    """The node that takes back what the newest bisection found."""
    _, found = latest(state)
    return state.tree.branches.get(found.node) if found else None


def clue(state: State) -> str:
    """The newest bisection's hunks, and the lines where they are now, for the locator and a model."""
    _, found = latest(state)
    if not found or not found.diff:
        return ""
    places = []
    if (node := way_back(state)) and node.parent:
        now, then = state.tree.snapshot(node.parent), state.tree.snapshot(node)
        for path in sorted(path for path in node.changes if path in now and path in then):
            changed = differences(now[path].data.splitlines(), then[path].data.splitlines())
            places += [f"{path}:{start + 1}" for start, *_ in changed]
    where = f", now at {', '.join(places[:5])}" if places else ""
    diff = fenced(clip(found.diff, _PROMPT_CHARACTERS), "diff")
    return f"{found.summary} It worked before this change{where}:\n{diff}"


def tried(state: State, name: str) -> list[Version]:
    versions: dict[str, Version] = {}
    for each in sorted(_tries(state, name), key=lambda each: each.place):
        if each.version not in versions or versions[each.version].state != "bad":
            versions[each.version] = Version(each.title, each.state, each.reason)
    return list(versions.values())
