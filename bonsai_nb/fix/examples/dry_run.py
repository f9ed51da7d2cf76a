"""Runs an example once, as a stranger's code, to see what each of its steps gives."""

import builtins
import contextlib
import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter, ValidationError

from bonsai_nb.analysis.failures import read_failures
from bonsai_nb.core import limits
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import File
from bonsai_nb.fix.examples import javascript, python
from bonsai_nb.fix.examples.example import Example
from bonsai_nb.fix.examples.library import Library
from bonsai_nb.fix.examples.plan import Outcome
from bonsai_nb.run.commands import Command
from bonsai_nb.run.coverage import OUTSIDE_TESTS, Lines
from bonsai_nb.run.interpreter import PYTHON
from bonsai_nb.run.place import Place

_SECONDS = 60
_MARK = "bonsai step "
_TASK = "bonsai_repro_steps.json"
_OUTCOME = TypeAdapter(Outcome)


@dataclass(frozen=True)
class DryRun:
    outcomes: dict[int, Outcome] = field(default_factory=dict)  # by step; a script ends at an error
    lines: Lines = field(default_factory=dict)  # of the project, that ran

    @property
    def has_raised(self) -> bool:
        return any(outcome.errors for outcome in self.outcomes.values())


def try_out(
    example: Example,
    library: Library,
    place: Place,
    job: Job,
    *,
    may_hang: bool = False,
    reported: Sequence[str] = (),
    build: tuple[str, ...] = (),
) -> DryRun:
    """`reported` are errors that may come only when a value is shown, and methods that show one."""
    last = example.steps[-1]
    seconds = limits.HANG_SECONDS if may_hang else _SECONDS
    if example.language == "python":
        task = {
            "steps": [
                {"code": s.code, "expression": s.expression, "is_import": s.kind == "import"}
                | {"reported": reported if (s is last or s.shown) and not s.prints else ()}
                for s in example.steps
            ],
            "prelude": python.trial_prelude(example),
            "elsewhere": example.needs_a_folder,
            "goes_on": example.is_session,
            "seconds": seconds,
            "mark": _MARK,
        }
        argv: tuple[str, ...] = (PYTHON, "-m", "bonsai_probe.example", _TASK)
        files = {_TASK: File(json.dumps(task).encode())}
        seconds = 2 * _SECONDS  # it keeps its own time
    else:
        name = "bonsai_repro_steps" + javascript.suffix_for(example, library)
        argv = ("node", name)
        files = {name: File(javascript.trial_script(example, library, _MARK).encode())}
    command = Command(argv, seconds, build, files, wanted=_MARK)
    seen = place.as_stranger().run(library.files, command, job, {"lines"})

    outcomes: dict[int, Outcome] = {}
    for line in seen.output.split("\n"):
        if line.startswith(_MARK):
            with contextlib.suppress(ValidationError):  # such as a line that was cut
                outcome = _OUTCOME.validate_json(line.removeprefix(_MARK))
                outcomes[outcome.step] = _of_command(outcome) if example.is_shell else outcome
    following = max(outcomes, default=-1) + 1
    if following < len(example.steps) and not any(o.errors or o.hangs for o in outcomes.values()):
        if seen.ending != "finished":
            outcomes[following] = Outcome(following, hangs=True)
        else:  # it did not load, or it took its process down
            failure = next(iter(read_failures(seen.output, ())), None)
            kind = failure.kind if failure else "Crash"
            message = failure.message if failure else f"exit code {seen.exit_code}"
            outcomes[following] = Outcome(following, errors=(kind,), message=message)
    lines: Lines = {}
    for test, found in seen.coverage.lines.items():
        for path in found.keys() & library.files.keys() if test != OUTSIDE_TESTS else ():
            lines.setdefault(posixpath.normpath(path), set()).update(found[path])
    return DryRun(outcomes, lines)


def _of_command(outcome: Outcome) -> Outcome:
    """`run` fails with the output of a program that crashed, whose own error is the one meant."""
    failure = next(iter(read_failures(outcome.message, ())), None)
    if failure is None:
        return outcome
    kind = failure.kind.rpartition(".")[2]
    is_made = re.search(rf"\b(raise|new) {re.escape(kind)}\b", outcome.message)  # in a quoted line
    is_slip = hasattr(builtins, kind) and kind != "ValueError" and not is_made
    bases = [base.__name__ for base in getattr(vars(builtins).get(kind), "__mro__", ())[1:]]
    errors = (kind, *bases)
    return replace(outcome, errors=errors, message=failure.message, is_slip=is_slip, is_own=False)
