"""What a search may change, and whether anything would notice a wrong change."""

import ast
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bonsai_nb.core.edits import rewrite, text_of
from bonsai_nb.core.errors import EditError
from bonsai_nb.core.job import Job
from bonsai_nb.core.paths import is_added
from bonsai_nb.core.snapshot import File, Files, Snapshot
from bonsai_nb.languages import dataflow
from bonsai_nb.run.messages import Failed
from bonsai_nb.run.observation import Observation
from bonsai_nb.run.runner import Runner


@dataclass(frozen=True)
class Scope:
    snapshot: Snapshot
    runner: Runner
    targets: list[str]  # the failing tests that are to be fixed
    ignored: list[str]  # and those that are not
    # For a file, the lines that are tests, or None if all of it is.
    protected: Callable[[str], Collection[int] | None] = lambda path: ()
    unset: Collection[str] = ()  # names that are set by cells which a kernel has not run to the end

    @cached_property
    def alone(self) -> str | None:
        """A reproduction test is run alone. The full run that confirms a fix has the suite."""
        added = [test.partition("::")[0] for test in self.targets if is_added(test)]
        return added[0] if added and added[0].endswith(".py") else None

    @cached_property
    def files(self) -> Snapshot:
        left_out = [path for path in self.snapshot if is_added(path) and path != self.alone]
        return self.snapshot.changed(dict.fromkeys(left_out))

    @cached_property
    def cells(self) -> list[str]:
        source = self.runner.project.cells
        return [cell.path for cell in source.cells] if source else []

    @cached_property
    def python(self) -> list[str]:
        return [path for path in self.files if path.endswith(".py") and not is_added(path)]

    def is_editable(self, path: str) -> bool:
        return path in self.python and self.protected(path) is not None

    def observe(self, files: Files, job: Job, task: Mapping[str, Any]) -> Observation:
        return self.runner.observe(files, job, task=task, alone=self.alone)

    def changes(self, files: Snapshot, texts: Mapping[str, str]) -> dict[str, File]:
        """Nothing, if a file is not the search's to change or cannot hold its new text."""
        with suppress(EditError):
            if all(map(self.is_editable, texts)):
                return {path: rewrite(files, path, text) for path, text in texts.items()}
        return {}

    def is_asserted(self, failure: Failed, files: Files) -> bool:
        """Whether some assertion depends on the work that raised. If none does, any edit that
        stops the error would pass, and most of those only drop the work.
        """
        if not failure.raised.frames:
            return True  # the check itself raised
        path, line = failure.raised.frames[0].path, failure.raised.frames[0].line
        if failure.raised.type == "AssertionError" or not self.is_editable(path):
            return True
        sources = {other: text_of(other, files[other]) for other in self.cells or [path]}
        flow = dataflow.statements(sources | {"": self.runner.check.source})
        ends = {place for place, statement in enumerate(flow) if _asserts(statement.node)}
        if failure.raised.frames[0].function != "<module>":  # the check called it
            return any(not flow[place].cell for place in ends) or self._is_session
        needed = dataflow.leading_to(ends, flow)
        return (
            path not in sources
            or any(s.cell == path and line in s.lines for s in needed)
            or self._is_session
        )

    @property
    def _is_session(self) -> bool:
        return self.runner.check.source.startswith(">>>")


def _asserts(statement: ast.stmt) -> bool:
    names = (getattr(node, "attr", None) or getattr(node, "id", "") for node in ast.walk(statement))
    is_plain = any(isinstance(node, ast.Assert) for node in ast.walk(statement))
    return is_plain or any(name.startswith("assert") or name == "raises" for name in names)
