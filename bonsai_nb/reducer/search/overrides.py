"""What a module may change in another as it loads, such as `settings.LIMIT = 0`.

The failing code names neither the module nor the statement, and a wrong override may do no more
than a missing one, so no run would miss it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from bonsai_nb.languages.outline.parts import ANYWHERE, Part
from bonsai_nb.reducer.search.code import Code


class Override(NamedTuple):
    statement: Part
    names: set[str]  # of the attributes that it stores to, or of the imported object
    entry: str  # the one key that it stores to, if that is spelt out


def overrides(code: Code) -> Iterator[Override]:
    for path in sorted(code.trace.idle):
        for part in code.statements(code.outline.files[path]):
            is_step = part.role in ("statement", "member") and code.trace.ran(part)
            if is_step and (names := _attributes(code, part) or _imports(code, part)):
                yield Override(part, names, "" if part.slot in names else part.slot)


def _attributes(code: Code, statement: Part) -> set[str]:
    """Itself, or through its own module's functions and classes, as in `install()`."""
    named = (key for part in statement.walk(code.gone) for key in part.uses if key[0] != ANYWHERE)
    own = (
        p for key in named for p in code.outline.definers.get(key, ()) if p.path == statement.path
    )
    called = [part for part in own if part.role != "file"] if statement.calls else []
    parts = (part for each in (statement, *called) for part in each.walk(code.gone))
    written = (key for part in parts if code.trace.ran(part) for key in part.writes)
    is_export = any(scope == (statement.path,) for scope, _ in statement.defines)
    defined = [] if is_export else statement.defines  # as in `Cart.prototype.bonus = 0`
    return {name for scope, name in (*written, *defined) if scope == ANYWHERE} - {"prototype"}


def _imports(code: Code, statement: Part) -> set[str]:
    binders = (part for key in statement.writes for part in code.outline.definers.get(key, ()))
    return {part.name for part in binders if part.role == "alias"}
