"""Whether a version shows the failure that is being looked for, rather than just any failure."""

from dataclasses import dataclass
from typing import NamedTuple

from bonsai_nb.analysis.failures import headline_of, normalised
from bonsai_nb.core.check import BUILD, COMMAND, Result
from bonsai_nb.core.events import VersionState


class Finding(NamedTuple):
    state: VersionState
    reason: str = ""  # why it is skipped


@dataclass(frozen=True)
class Symptom:
    test: str
    signature: str

    @classmethod
    def of(cls, result: Result, test: str) -> "Symptom":
        return cls(test, _signature(result, test))

    def seen_in(self, result: Result) -> Finding:
        if result.tests.get(BUILD) == "failed" and self.test != BUILD:
            return Finding("skipped", f"it does not build ({result.headline(BUILD)})")
        if why := result.obstacles.get(self.test):
            return Finding("skipped", why)
        if self.test in result.failing:
            if _signature(result, self.test) == self.signature:
                return Finding("bad")
            return Finding("skipped", f"it fails otherwise ({result.headline(self.test)})")
        if self._has_passed(result):
            return Finding("good")
        return Finding("skipped", f"the test did not run ({result.signature or 'it is not there'})")

    def _has_passed(self, result: Result) -> bool:
        if self.test in result.tests:
            return result.tests[self.test] == "passed"
        # The command, or a file that did not load, gives way to its tests once they run.
        if self.test == COMMAND:
            return result.exit_code == 0 and result.ending == "finished"
        return any(name.startswith((f"{self.test}::", f"{self.test}.")) for name in result.tests)


def _signature(result: Result, test: str) -> str:
    headline = normalised(result.headline(test))
    if test not in (COMMAND, BUILD):
        text = result.messages.get(test, "")
    else:
        text = result.output if test == COMMAND else result.build_output
    if result.ending != "finished":
        return result.ending
    is_named = test not in (COMMAND, BUILD) or headline_of(text)
    if is_named and " " in headline and not headline.startswith("AssertionError"):
        return headline
    # An assertion's value, or an exit code, says too little without the line before it.
    before = text.rpartition(result.headline(test))[0] or text
    lines = normalised("\n".join(before.strip().splitlines()[-3:])).splitlines()
    return "\n".join([*lines[-1:], headline])
