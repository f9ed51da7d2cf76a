"""What one run did, as typed data that is safe to compare, store and send."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, Literal, TypeVar

from bonsai_nb.analysis.failures import headline_of
from bonsai_nb.core.check import BUILD, COMMAND, Ending, Outcome, Result
from bonsai_nb.core.process import Completed
from bonsai_nb.core.text import clean
from bonsai_nb.core.values import Value
from bonsai_nb.run.coverage import Coverage
from bonsai_nb.run.messages import (
    Assigned,
    Began,
    Failed,
    Finished,
    Imported,
    Message,
    Planned,
    Reply,
    Shown,
    Spinning,
    Stack,
    Started,
    Tested,
    Uncopied,
)
from bonsai_nb.run.obstacles import Denial
from bonsai_nb.run.witnessed import Witnessed

T = TypeVar("T")
# What a run can be asked to observe.
Aspect = Literal["tests", "lines", "reads", "denied", "values"]

_WORST_LAST: tuple[Outcome, ...] = ("missing", "passed", "skipped", "failed", "error")
_FULL_MESSAGES = 20  # further failures keep only their last line
_ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass(frozen=True)
class Observation:
    exit_code: int | None
    output: str  # its two ends, if it is long
    ending: Ending = "finished"
    seconds: float = 0
    build_output: str = ""
    interpreter: str = ""  # if the command is a Python's
    # "tests"
    tests: dict[str, Outcome] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)  # why a test did not pass
    # "lines"
    coverage: Coverage = field(default_factory=Coverage)
    stacks: list[Stack] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    # "reads"; None where the file system does not tell
    reads: set[str] | None = None
    # "values", with "tests": what a script or cell assigned, and what it showed under the name `_`
    values: dict[str, Value] = field(default_factory=dict)
    failures: list[Failed] = field(default_factory=list)
    # "denied": for each test that confinement made fail or skip, what it lacked
    denied: dict[str, Denial] = field(default_factory=dict)
    replies: list[Reply] = field(default_factory=list)  # about calls
    # Cells. `Result` explains the last four.
    shown: list[Shown] = field(default_factory=list)  # only to compare; it is not redacted
    obstacles: dict[str, str] = field(default_factory=dict)
    rerun: list[str] = field(default_factory=list)
    borne_out: dict[str, list[int]] = field(default_factory=dict)
    shows_data: bool = False
    # "tests" with "denied", and more if the command is `watching` for it
    witnessed: Witnessed = field(default_factory=Witnessed)

    @property
    def failing(self) -> list[str]:
        return [test for test, outcome in self.tests.items() if outcome in ("failed", "error")]

    def to_result(self, environment: str = "", confinement: str = "") -> Result:
        """The part that the record keeps."""
        return Result(
            self.tests,
            self.messages,
            self.ending,
            self.exit_code,
            self.output,
            self.build_output,
            milliseconds=int(self.seconds * 1000),
            obstacles={t: str(self.denied[t]) for t in self.failing if t in self.denied}
            | self.obstacles,
            rerun=self.rerun,
            borne_out=self.borne_out,
            shows_data=self.shows_data,
            environment=environment,
            confinement=confinement,
            interpreter=self.interpreter,
        )

    def rewritten(self, rewrite: Callable[[str], str]) -> "Observation":
        """With every text in it passed through `rewrite`, so that no new field is forgotten."""
        known: dict[str, str] = {}
        if rewrite(joined := "\n".join(self.tests)) == joined:  # as usual; there may be thousands
            known = {name: name for name in self.tests}
        elif len({rewrite(name) for name in self.tests}) < len(self.tests):  # keep two tests two
            known = {name: f"{rewrite(name)} #{i}" for i, name in enumerate(self.tests)}
        known |= {outcome: outcome for outcome in _WORST_LAST}

        def once(text: str) -> str:
            if text not in known:
                known[text] = rewrite(text)
            return known[text]

        rest = _map_texts(
            replace(self, coverage=Coverage(), reads=None, modules=[], shown=[]), once
        )
        coverage = self.coverage.renamed(once)
        return replace(
            rest, coverage=coverage, reads=self.reads, modules=self.modules, shown=self.shown
        )


def _map_texts(value: T, rewrite: Callable[[str], str]) -> T:
    mapped: Any = value
    if isinstance(value, str):
        mapped = rewrite(value)
    elif isinstance(value, dict):
        mapped = {_map_texts(k, rewrite): _map_texts(v, rewrite) for k, v in value.items()}
    elif isinstance(value, list | tuple | set | frozenset):
        items = [_map_texts(item, rewrite) for item in value]
        mapped = getattr(value, "_make", type(value))(items)
    elif is_dataclass(value) and not isinstance(value, type):
        parts = {f.name: _map_texts(getattr(value, f.name), rewrite) for f in fields(value)}
        mapped = replace(value, **parts)
    return mapped  # type: ignore[no-any-return]


def plain_text(text: str) -> str:
    return clean(_ANSI.sub("", text).replace("\r\n", "\n"))


def observe_tests(
    messages: Sequence[Message], done: Completed, built: Completed | None
) -> Observation:
    """Adds up what the test runner said. With nothing said, the command is the one test."""
    tests: dict[str, Outcome] = {}
    reasons: dict[str, str] = {}
    stacks: list[Stack] = []
    modules: list[str] = []
    shown: list[Shown] = []
    obstacle = ""
    ending, running, loop = done.ending, None, ""
    begun = finished = 0
    for message in messages:
        match message:
            case Began():
                begun += 1
            case Finished():
                finished += 1
            case Planned():
                tests |= {name: "missing" for name in message.tests if name not in tests}
            case Started():
                running = message.test
            case Tested(test, outcome) if test and outcome in _WORST_LAST:
                tests[test] = max(tests.get(test, "missing"), outcome, key=_WORST_LAST.index)
                if outcome in ("failed", "error"):
                    reasons.setdefault(test, message.message.strip())
            case Stack():
                stacks.append(message)
            case Shown():
                shown.append(message)
            case Uncopied(what):
                obstacle = f"The kernel's {what} cannot be copied, and is never touched."
            case Imported():
                modules = message.modules
            case Spinning(path, line) if done.exit_code is None:
                ending, loop = "loops for ever", f" at {path}:{line}"
    for test in list(reasons)[_FULL_MESSAGES:]:
        reasons[test] = reasons[test].rpartition("\n")[2]

    # A runner that gives up before any test, as pytest does on a bad conftest.py, says so itself.
    if ending == "finished" and begun != finished and (tests or done.exit_code == 0):
        ending = "was cut short"
    stopped = f"The run {ending}{loop}."
    if ending != "finished":
        unfinished = [test for test, outcome in tests.items() if outcome == "missing"]
        for test in [running] if running and running in unfinished else unfinished:
            tests[test], reasons[test] = "failed", stopped

    succeeded = done.exit_code == 0 and ending == "finished"
    if not succeeded and not {"failed", "error"} & set(tests.values()):
        tests[COMMAND] = "failed"
        reasons[COMMAND] = _why(done) if ending == "finished" else stopped
    elif not tests and not begun:
        tests[COMMAND] = "passed"
    if built:
        tests[BUILD] = "passed" if built.exit_code == 0 else "failed"
        if built.exit_code != 0:
            reasons[BUILD] = _why(built)
    return Observation(
        done.exit_code,
        done.output,
        ending,
        tests=tests,
        messages=reasons,
        stacks=stacks,
        modules=modules,
        values={k: v for m in messages if isinstance(m, Assigned) for k, v in m.values.items()},
        failures=[message for message in messages if isinstance(message, Failed)],
        shown=shown,
        replies=[message for message in messages if isinstance(message, Reply)],
        obstacles=dict.fromkeys(tests, obstacle) if obstacle else {},
        witnessed=Witnessed.of(messages),
    )


def _why(done: Completed) -> str:
    if done.ending != "finished":
        return f"The run {done.ending}."
    return headline_of(plain_text(done.output)) or f"exit code {done.exit_code}"
