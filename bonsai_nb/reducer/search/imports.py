"""What one module can reach in others through its imports."""

from functools import cache

from bonsai_nb.languages.outline.parts import ANYWHERE, FILE, Part
from bonsai_nb.reducer.search.code import Code, statement_at
from bonsai_nb.reducer.search.trace import body_of

_PASSED_ON = 5  # re-exports in a row that are followed, as they may form a circle


class Imports:
    def __init__(self, code: Code):
        self.code = code
        self.outline = code.outline
        self.gone = code.gone
        self._handles: dict[Part, set[Part]] = {}
        self._stars = cache(self._nameless)

    def behind(self, path: str) -> set[str]:
        """A module, and those whose names it passes on if it has no functions of its own."""
        found, pending = {path}, [self.outline.files[path]]
        while pending:
            file = pending.pop()
            parts = () if any(map(body_of, file.children)) else file.walk(self.gone)
            loaded = {name for part in parts for scope, name in part.uses if scope == FILE}
            loaded &= self.outline.files.keys()  # a link may lead out of the project
            pending += (self.outline.files[name] for name in loaded - found)
            found |= loaded
        return found

    def handles(self, statement: Part) -> set[Part]:
        """What it could change in other modules, itself or through its own module's definitions.

        Those are the modules, classes and variables that it names, and functions that keep state.
        """
        if statement not in self._handles:
            found = self._handles[statement] = set()
            pending, seen = [statement, *self._stars(statement.path)], set[Part]()
            while pending:
                if (part := pending.pop()) in seen:
                    continue
                seen.add(part)
                alias = part if part.role == "alias" else None
                uses = {key for inner in part.walk(self.gone) for key in inner.uses}
                for scope, name in uses | (statement_at(part).uses if alias else set()):
                    if scope == FILE:
                        found.update(self._bound(alias, name))
                    elif scope != ANYWHERE and not alias:
                        pending += self.outline.definers.get((scope, name), ())
        return self._handles[statement]

    def _bound(self, alias: Part | None, module: str, depth: int = 0) -> list[Part]:
        keys = set(alias.uses) if alias else set()
        if keys == {(ANYWHERE, "default")}:
            exports = [p for p in self.outline.files[module].children if p.role == "return"]
            keys = {key for part in exports for key in part.uses}
            if exports and not keys:  # it is written out there
                return exports
        named = (key for key in keys if key[0] not in (ANYWHERE, FILE))
        parts = [part for key in named for part in self.outline.definers.get(key, ())]
        sources = [name for p in parts[:1] for scope, name in statement_at(p).uses if scope == FILE]
        if sources and parts[0].role == "alias" and depth < _PASSED_ON:
            return self._bound(parts[0], sources[0], depth + 1)
        if not parts or any(part.role == "alias" for part in parts):
            return [self.outline.files[path] for path in self.behind(module)]
        return [part for part in parts if not (body := body_of(part)) or self._keeps_state(body)]

    def _keeps_state(self, body: Part) -> bool:
        named = (key for part in body.walk(self.gone) for key in part.uses if key[0] != ANYWHERE)
        return not all(map(self.code.is_in_helper, [body, *self.code.called(named)]))

    def _nameless(self, path: str) -> list[Part]:
        """As `from settings import *`, which any name in the file may come from."""
        loading = (p for p in self.outline.files[path].children if FILE in dict(p.uses))
        return [part for part in loading if not any(inner.defines for inner in part.walk())]
