"""How often a run reached each statement. The answer is None where the run does not tell."""

from bonsai_nb.core.edits import text_of
from bonsai_nb.judge.sources import Sources
from bonsai_nb.languages.statements import Statement
from bonsai_nb.run.witnessed import Counted, Witnessed


class Reach:
    def __init__(self, witnessed: Witnessed, test: str):
        self._all = witnessed.counted
        self._own = [found for found in self._all if found.test in (test, "")]

    def is_known(self, statement: Statement) -> bool:
        parts = [found for found in self._all if found.path == statement.path]
        return bool(parts) and all(found.is_whole for found in parts)

    def ran(self, statement: Statement) -> bool | None:
        """In any test."""
        if shares_line(statement):
            return None if self.ran(statement.blocks()[0]) is not False else False
        if sum(_count(found, statement) for found in self._all):
            return True
        return False if self.is_known(statement) else None

    def count(self, statement: Statement) -> int | None:
        """In this test."""
        if shares_line(statement) or not self.is_known(statement):
            return None
        return sum(_count(found, statement) for found in self._own)

    def looped(self, statement: Statement) -> bool:
        parts = (found for found in self._all if found.path == statement.path)
        return any(line in statement.lines for found in parts for line in found.looped)

    def unrun(self, statement: Statement, sources: Sources) -> list[str]:
        """The operands of its `&&`, `?.` and the like that never ran. Only Node tells."""
        if statement.path.endswith(".py") or not self.is_known(statement):
            return []
        parts = [found for found in self._all if found.path == statement.path]
        lines = text_of(statement.path, sources.files[statement.path]).split("\n")
        texts = []
        for line, column, end_line, end, _ in {span for found in parts for span in found.spans}:
            is_inside = line in statement.lines and end_line in statement.lines
            if is_inside and not any(_count_at(found, (line, column)) for found in parts):
                texts.append(
                    "\n".join([*lines[line - 1 : end_line - 1], lines[end_line - 1][:end]])[column:]
                )
        return [text for text in texts if text.lstrip().startswith(("&&", "||", "?", ":"))]

    def raised(self, statement: Statement, error: str | None = None) -> int:
        """How many exceptions came out of it in this test."""
        module = list(statement.ancestors())[-1]
        return sum(
            count
            for found in self._own
            if found.path == statement.path
            for line, column, kind, count in found.raised
            if line in statement.lines and kind not in ("StopIteration", "GeneratorExit")
            if error in (None, kind)
            or not statement.path.endswith(".py")  # V8 names classes otherwise
            if not column or module.nearest(line, column) is statement
        )

    def last_exception(self, sources: Sources) -> tuple[str, list[Statement]]:
        """The error that a program caught, reported and gave up on, and its way, outermost first."""
        passed = [
            (kind, sources.module(found.path).nearest(line, column or None))
            for found in self._own
            for line, column, kind, _ in found.raised
            if kind not in ("SystemExit", "StopIteration", "GeneratorExit")
        ]
        error = passed[-1][0] if passed else ""
        return error, [step for kind, step in reversed(passed) if kind == error and step]


def shares_line(statement: Statement) -> bool:
    """Python counts lines, so of `if x: f()` only the `if` is known."""
    blocks = statement.blocks()
    is_on_heading = bool(blocks) and statement.lines.start in blocks[0].lines
    return is_on_heading and statement.path.endswith(".py")


def _count(found: Counted, statement: Statement) -> int:
    if found.path != statement.path:
        return 0
    if statement.path.endswith(".py"):
        return min((span[4] for span in found.spans if span[0] in statement.lines), default=0)
    return _count_at(found, (statement.lines.start, statement.column))


def _count_at(found: Counted, place: tuple[int, int]) -> int:
    around = [span for span in found.spans if span[:2] <= place < span[2:4]]
    innermost = max(around, key=lambda span: (span[:2], -span[2], -span[3]), default=None)
    return innermost[4] if innermost else 0
