"""A look-up also stops failing when it is handed a default. A run that reports its values shows that."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from bonsai_nb.core.edits import rewrite as rewritten
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.snapshot import Files
from bonsai_nb.judge.failure import PlacedFailure
from bonsai_nb.judge.sources import Rewrite
from bonsai_nb.languages.expressions import Edited, Expression, with_spies
from bonsai_nb.languages.statements import Statement
from bonsai_nb.run.observation import Observation
from bonsai_nb.run.witnessed import Spied

Spy = Callable[[Files], Observation]  # runs the check on other files, which are never judged
_MOST = 50  # statements


class MadeUp:
    """It makes one run, and only when asked about a statement that has something to watch."""

    def __init__(
        self, rewrite: Rewrite, failures: list[PlacedFailure], after: Observation, spy: Spy
    ):
        self._rewrite = rewrite
        self._places = {f.steps[-1]: f.place for f in failures if f.steps and f.place}
        self._after = after
        self._spy = spy

    def is_given_by(self, old: Statement, even_once: bool) -> bool | None:
        """Whether what is left of a statement only ever gives nothing, or a default of its own.

        With `even_once`, one sure default is enough. None if the run does not tell.
        """
        numbers = [n for n, (statement, _) in enumerate(self._watched) if statement is old]
        if not numbers:
            return False
        if not self._values:
            return None
        own = [value for value in self._values if value.number in numbers]
        if even_once and any(value.is_sure for value in own):
            return True
        return bool({v.number for v in own} - {v.number for v in own if not v.is_default})

    @cached_property
    def _watched(self) -> list[tuple[Statement, Expression]]:
        due = list(dict.fromkeys([*self._places, *self._rewrite.removed]))[:_MOST]
        return [
            (old, expression)
            for old in due
            if old.path in self._rewrite.old.files and old.path in self._rewrite.new.files
            for expression in self._expressions(old)
            if not self._is_filled(old.path, expression)
        ]

    def _expressions(self, old: Statement) -> list[Expression]:
        rewrite, path = self._rewrite, old.path
        twin = rewrite.twin(old)
        new = [twin] if twin else [s for s in rewrite.replacements(old) if s.kind == old.kind]
        new = new or rewrite.replacements(old)
        if not new:
            return []
        before, after = (text_of(path, side.files[path]) for side in (rewrite.old, rewrite.new))
        nearest = max(new, key=lambda statement: len({*statement.tokens} & {*old.tokens}))
        edited = Edited(path, before, old.lines, after, nearest.lines)
        if found := edited.expressions():
            return found
        # The default may be planted anywhere, though not by a change that only respells.
        added, removed = (
            sum(len(s.tokens) for s in side) for side in (rewrite.added, rewrite.removed)
        )
        return (
            edited.survivor(*self._places[old]) if old in self._places and added > removed else []
        )

    def _is_filled(self, path: str, expression: Expression) -> bool:
        """A tally or a cache rightly starts with nothing."""
        data = text_of(path, self._rewrite.new.files[path]).encode(errors="replace")
        own = b"".join(data[expression.start : expression.end].split()).decode().replace("'", '"')
        return any(
            words <= expression.words and not "".join(statement.tokens).endswith(f"={own}")
            for statement, words in _stores(self._rewrite.new.module(path))
        )

    @cached_property
    def _values(self) -> Sequence[Spied]:
        files = self._rewrite.new.files
        spied = dict(files)
        for path in {old.path for old, _ in self._watched}:
            own = [(n, each) for n, (old, each) in enumerate(self._watched) if old.path == path]
            spied[path] = rewritten(files, path, with_spies(path, text_of(path, files[path]), own))
        seen = self._spy(spied)
        return seen.witnessed.values if seen.failing == self._after.failing else ()


def _stores(module: Statement) -> Iterator[tuple[Statement, set[str]]]:
    """The statements that work out a part of something, with the words that name the part."""
    for statement in (s for s in module.descendants if s.kind == "assign" and s.is_update):
        signs = [n for n, token in enumerate(statement.tokens) if token.endswith(("=", "++", "--"))]
        if not signs:
            continue
        target, value = statement.tokens[: signs[0]], statement.tokens[signs[0] :]
        words = {token.strip('"') for token in target if token.strip('"').isidentifier()}
        is_worked_out = value[0] != "=" or any(token.isidentifier() for token in value)
        if is_worked_out and value[1:] != ("None",) and len(words) > 1:
            yield statement, words - {"self", "this"}
