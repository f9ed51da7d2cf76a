"""What a module changes in another as it loads, such as `settings.LIMIT = 0`.

The failing code names neither the module nor the statement, and a wrong override may do no more
than a missing one, so no run would miss it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from bonsai_nb.languages.outline.parts import ANYWHERE, FILE, Key, Part
from bonsai_nb.reducer.search.code import Code, statement_at


class Override(NamedTuple):
    statement: Part
    modules: set[str]  # whose objects it changes
    names: set[str]  # of those objects, or of their attributes
    entry: str  # the one key that it stores to, if that is spelt out


def overrides(code: Code) -> Iterator[Override]:
    for path in sorted(code.trace.idle):
        for part in code.statements(code.outline.files[path]):
            if part.role == "statement" and code.trace.ran(part):
                if found := _stored(code, part) or _handed_over(code, part):
                    yield found


def _stored(code: Code, part: Part) -> Override | None:
    if not (modules := _origins(code, part.writes)):
        return None
    attributes = {name for scope, name in part.writes if scope == ANYWHERE}
    names = attributes or {name for _, name in part.writes}
    return Override(part, modules, names, "" if part.slot in names else part.slot)


def _handed_over(code: Code, part: Part) -> Override | None:
    """To a function of its own, as in `configure(settings)`."""
    uses = code.head(part)
    own = [body for body in code.called(uses) if body.path == part.path]
    written = (key for body in own for inner in body.walk(code.gone) for key in inner.writes)
    names = {name for scope, name in written if scope == ANYWHERE}
    modules = _origins(code, uses) if names else set()
    return Override(part, modules, names, "") if modules else None


def _origins(code: Code, keys: set[Key]) -> set[str]:
    """The files that these names were imported from."""
    named = (key for key in keys if key[0] not in (ANYWHERE, FILE))
    binders = (binder for key in named for binder in code.outline.definers.get(key, ()))
    uses = (key for binder in binders for key in binder.uses | statement_at(binder).uses)
    return {name for scope, name in uses if scope == FILE}
