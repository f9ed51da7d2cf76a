"""Why a draft was not accepted. Code reads its fields, and only users its sentence."""

from dataclasses import dataclass
from typing import Literal

from bonsai_nb.analysis.failures import Failure

Kind = Literal[
    # By its run
    "passes",
    "other failure",
    "other exit code",
    "other test",
    "other place",
    "new error",
    "no match",
    "unfinished",
    "ends",
    "predicate",
    "does not install",
    # By the search
    "does not parse",
    "no smaller",
    "runs otherwise",
]
_SENTENCES: dict[Kind, str] = {
    "passes": "it no longer fails",
    "other failure": "it fails otherwise, with {failure}",
    "other exit code": "it exits with {detail}",
    "other test": "another test fails: {detail}",
    "other place": "it fails in another place, not through {detail}",
    "new error": "it adds a new error, {failure}",
    "no match": "the text to match is not in its output",
    "unfinished": "it {detail}",
    "ends": "it no longer hangs",
    "predicate": "{detail}",
    "does not install": "it does not install or start: {detail}",
    "does not parse": "it does not parse",
    "no smaller": "it is no smaller",
    "runs otherwise": "it changes how the code behind the failure runs, at {detail}",
}


@dataclass(frozen=True)
class Rejection:
    kind: Kind
    detail: str = ""
    failure: Failure | None = None  # what the run showed instead

    def __str__(self) -> str:
        failure = str(self.failure or "") or "no message"
        return _SENTENCES[self.kind].format(detail=self.detail, failure=failure)

    @property
    def may_be_chance(self) -> bool:
        """Whether a flaky failure would give this on a good day."""
        return self.kind in ("passes", "ends", "predicate")

    @property
    def output(self) -> str:
        """What the program or its installer said, which may name what is missing."""
        if self.failure:
            return f"{self.failure.kind}: {self.failure.message}"
        return self.detail if self.kind == "does not install" else ""
