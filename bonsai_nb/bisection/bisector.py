"""One bisection: confirm the ends, narrow, confirm the culprit, and cut its diff down."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bonsai_nb.bisection.hunks import Diff, Hunk, fewest
from bonsai_nb.bisection.search import Ancestry, States
from bonsai_nb.bisection.symptom import Finding, Symptom
from bonsai_nb.bisection.versions import RunCheck, Versions
from bonsai_nb.core.check import BUILD, Result
from bonsai_nb.core.errors import CheckError, InputError
from bonsai_nb.core.events import VersionState
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import Files

_STEP = "bisecting"
_LEAST_REPEATS = 3  # runs of an end or of the culprit
_MOST_REPEATS = 12  # if they are quick
_QUICK_SECONDS = 2
_SAMPLE = 16  # runs that measure how often a flaky failure comes
_RISK = 0.002  # that a flaky bad version passes every one of its runs
_MOST_RUNS = 100
_HUNK_RUNS, _MOST_HUNKS = 150, 3000
_WARNING = re.compile(r"\b\w*(?:Deprecation|Future|Pandas\d)Warning: .*")


@dataclass(frozen=True)
class Culprit:
    suspects: list[str]  # one, or those among which it could not be told; the last is bad
    difference: Diff | None = None
    hunks: tuple[Hunk, ...] = ()
    warnings: tuple[str, ...] = ()  # that the last good version gave


class Bisector:
    def __init__(
        self,
        versions: Versions,
        run: RunCheck,
        job: Job,
        width: int,
        on_finding: Callable[[str, Finding], None],
        earlier: Iterable[tuple[str, VersionState]] = (),
    ):
        """`earlier` are the findings of a bisection that was interrupted."""
        self._versions, self._run_check, self._job, self._width = versions, run, job, width
        self._on_finding = on_finding
        self._seen: dict[str, list[VersionState]] = defaultdict(list)
        for version, state in earlier:
            if version not in (versions.good, versions.bad) and state != "skipped":
                self._seen[version].append(state)
        self._outputs: dict[str, str] = {}
        self._passes_needed = 1
        self.runs = 0
        self.regressed: list[str] = []  # the tests that pass only at the good end; one is followed

    def find(self) -> Culprit:
        try:
            self._confirm_ends()
            suspects = self._narrow()
            self._require_good_parents(suspects)
            if len(suspects) > 1:
                return Culprit(suspects)
            parents = self._versions.parents[suspects[0]]
            good = next((p for p in parents if self._state(p) == "good"), "")
            if not good:  # they cannot be run, and were cleared only by a later commit
                return Culprit(suspects)
            said = set(_WARNING.findall(self._outputs.get(suspects[0], "")))
            warnings = [w for w in _WARNING.findall(self._outputs.get(good, "")) if w not in said]
            difference, hunks = self._fewest_hunks(good, suspects[0])
            return Culprit(suspects, difference, hunks, tuple(dict.fromkeys(warnings))[:3])
        finally:
            self._job.progress(_STEP, None)

    # Running

    def _result(self, version: str, own: Files | None = None) -> Result:
        self._job.progress(_STEP, f"run {self.runs + 1}: {self._versions.title(version)}")
        self.runs += 1
        return self._run_check(self._versions.variant(version, self._job, own))

    def _finding(self, version: str, own: Files | None = None) -> Finding:
        try:
            result = self._result(version, own)
        except (CheckError, InputError) as error:  # such as a manifest that does not parse
            return Finding("skipped", error.cause)
        if own is None:
            self._outputs[version] = result.output
        return self.symptom.seen_in(result)

    def _try(self, versions: list[str]) -> None:
        def one(version: str) -> None:
            self._note(version, self._finding(version))

        self._job.map(one, versions, self._width)

    def _note(self, version: str, finding: Finding) -> None:
        self._seen[version].append(finding.state)
        self._on_finding(version, finding)

    def _state(self, version: str) -> VersionState | None:
        """One failure makes a version bad. If the failure is flaky, it takes many passes."""
        seen = self._seen.get(version, [])
        if "bad" in seen:
            return "bad"
        if seen.count("good") >= self._passes_needed:
            return "good"
        return "skipped" if seen.count("skipped") > seen.count("good") else None

    def _settle(self, versions: list[str]) -> States:
        while due := [version for version in versions if self._state(version) is None]:
            self._try(due)
        return {version: state for version in versions if (state := self._state(version))}

    def _repeat(self, versions: list[str]) -> None:
        deadline = time.monotonic() + _QUICK_SECONDS
        while due := [
            version
            for version in versions
            if len(self._seen[version])
            < (_MOST_REPEATS if time.monotonic() < deadline else _LEAST_REPEATS)
        ]:
            self._try(due)

    # The steps

    def _confirm_ends(self) -> None:
        versions = self._versions
        good, bad = versions.title(versions.good), versions.title(versions.bad)
        failed = self._failure_at_bad_end()
        # What fails after a failed build is only its consequence.
        failing = [BUILD] if BUILD in failed.failing else failed.failing
        if not (targets := [test for test in failing if test not in failed.obstacles]):
            raise CheckError(next(iter(failed.obstacles.values())))
        symptoms = [Symptom.of(failed, test) for test in targets]
        why = ""
        for _ in versions.ways(targets):
            passed = self._result(versions.good)
            findings = {symptom: symptom.seen_in(passed) for symptom in symptoms}
            if regressed := [s for s, finding in findings.items() if finding.state == "good"]:
                break
            why = why or findings[symptoms[0]].reason or f"it fails too ({passed.signature})"
        else:
            raise InputError(f"The good end, {good}, is not good: {why}. Name another.")
        self.symptom = regressed[0]
        self.regressed = [symptom.test for symptom in regressed]
        self._note(versions.good, Finding("good"))
        self._repeat([versions.good, versions.bad])
        self._allow_for_flakiness(versions.bad)
        if self._settle([versions.good])[versions.good] != "good":
            raise InputError(f"The good end, {good}, sometimes fails too. Name an older one.")
        if self._settle([versions.bad])[versions.bad] != "bad":
            raise InputError(f"The bad end, {bad}, does not fail in one steady way.")

    def _failure_at_bad_end(self) -> Result:
        """A pass is tried again, as the failure may be flaky."""
        versions, deadline = self._versions, time.monotonic() + _QUICK_SECONDS
        for attempt in range(1, _MOST_REPEATS + 1):
            if (result := self._result(versions.bad)).failing:
                return result
            self._seen[versions.bad].append("good")
            if attempt >= _LEAST_REPEATS and time.monotonic() > deadline:
                break
        title = versions.title(versions.bad)
        raise InputError(f"The check passes at the bad end, {title}, so there is nothing to find.")

    def _allow_for_flakiness(self, bad: str) -> None:
        seen = self._seen[bad]
        if "good" not in seen:
            return
        self._try([bad] * (_SAMPLE - len(seen)))
        rate = (seen.count("bad") + 0.5) / (len(seen) + 1)
        at_least = max(rate - math.sqrt(rate * (1 - rate) / len(seen)), 0.01)
        needed = math.ceil(math.log(_RISK) / math.log(1 - at_least))
        if needed > _MOST_RUNS:
            raise InputError(
                f"The failure came in only {seen.count('bad')} of {len(seen)} runs, too seldom to "
                "bisect. Make it certain, with a fixed seed or a loop."
            )
        self._passes_needed = max(self._passes_needed, needed)

    def _narrow(self) -> list[str]:
        """Starts over whenever repeating the boundary shows that the check is flaky."""
        history = Ancestry(self._versions.parents)
        while True:
            self._job.stop_if_cancelled()
            suspects = history.narrow(self._settle, self._states(), self._width)
            inside = set(suspects)
            edge = {p for version in suspects for p in history.parents[version]} - inside
            before = self._states()
            self._settle(sorted(edge))
            self._repeat([v for v in [suspects[-1], *sorted(edge)] if self._state(v) != "skipped"])
            for version in [v for v in self._seen if self._state(v) == "bad"]:
                self._allow_for_flakiness(version)
            if self._states() == before:
                return suspects

    def _states(self) -> States:
        return {version: state for version in list(self._seen) if (state := self._state(version))}

    def _require_good_parents(self, suspects: list[str]) -> None:
        parents = [parent for version in suspects for parent in self._versions.parents[version]]
        if not parents:
            title = self._versions.title(suspects[0])
            raise InputError(
                f"It fails as far back as this history goes, to {title}. If the clone is shallow, "
                "`git fetch --unshallow` gets the rest."
            )
        if bad := [parent for parent in parents if self._state(parent) == "bad"]:
            raise InputError(
                f"It already fails at {self._versions.title(bad[0])}, from which the good end "
                "descends, so it was mended only there. Name a good end from before that."
            )

    def _fewest_hunks(self, good: str, bad: str) -> tuple[Diff, tuple[Hunk, ...]]:
        versions, job = self._versions, self._job
        difference = Diff(versions.own_files(good, job), versions.own_files(bad, job))

        def fails(hunks: list[Hunk]) -> bool:
            files = difference.with_only(hunks)
            findings = (self._finding(bad, files).state for _ in range(self._passes_needed))
            return next((state for state in findings if state != "good"), "good") == "bad"

        hunks = difference.hunks
        if len(hunks) > _MOST_HUNKS:
            return difference, ()
        hunks = fewest(
            hunks, lambda sets: job.map(fails, sets, self._width), self._width, _HUNK_RUNS
        )
        # If it fails with none, the cause is a file's new name, or something that is not a file.
        return difference, () if len(hunks) == 1 and fails([]) else tuple(hunks)
