"""What the code of one draft may do, as far as its names and its trace tell."""

import builtins
import re
from collections.abc import Iterable, Iterator, Set
from functools import cached_property

from bonsai_nb.languages.outline.parts import ANYWHERE, FILE, INLINE, PROSE, Key, Part
from bonsai_nb.reducer.search.drafts import Outline
from bonsai_nb.reducer.search.trace import Trace, body_of

_ARROW = re.compile(rb"[^:]*:\s*(async\s*)?(\w+|\([^)]*\))\s*=>")


class Code:
    def __init__(self, outline: Outline, gone: Set[Part], trace: Trace):
        self.outline = outline
        self.gone = gone
        self.trace = trace
        self._effects: dict[Part, bool] = {}

    def steps(self, part: Part) -> list[Part]:
        skipped = (*INLINE, *PROSE, "body")
        return [c for c in part.children if c.role not in skipped and c not in self.gone]

    def statements(self, scope: Part) -> Iterator[Part]:
        """Those of one function or file, in blocks too."""
        for part in self.steps(scope):
            yield part
            if is_compound(part) and part.role not in ("class", "test"):
                yield from self.statements(part)

    def inline(self, part: Part) -> Iterator[Part]:
        yield part
        for child in part.children:
            if child.role in INLINE and child not in self.gone:
                yield from self.inline(child)

    def head(self, part: Part) -> set[Key]:
        return {key for inner in self.inline(part) for key in inner.uses}

    def is_left(self, part: Part) -> bool:
        return self.gone.isdisjoint(part.lineage()) and not self.trace.is_unread(part.path)

    def is_variable(self, key: Key) -> bool:
        definers = self.outline.definers.get(key, ())
        is_named = key[0] not in (ANYWHERE, FILE)
        return is_named and all(part.role == "variable" and not body_of(part) for part in definers)

    def is_short_function(self, entry: Part) -> bool:
        """As in `{ total: (cart) => cart.net + TAX }`, which has no body of statements."""
        return bool(_ARROW.match(self.outline.original[entry.path].data, entry.start, entry.end))

    def is_way_on(self, part: Part) -> bool:
        """The last of its block, or one without which a repaired loop might never end."""
        siblings = part.group.members if part.group else [part]
        in_loop = any(above.is_open_ended for above in part.lineage())
        if in_loop and part.role in ("progress", "statement") and not is_compound(part):
            return True
        return part is [other for other in siblings if other not in self.gone][-1]

    # Calls

    def called(self, keys: Iterable[Key]) -> list[Part]:
        """The bodies of the project's functions that these names may mean."""
        bodies, pending, seen = [], list(keys), set[Key]()
        while pending:
            if (key := pending.pop()) in seen or key[0] == FILE:
                continue
            seen.add(key)
            for part in filter(self.is_left, self.outline.definers.get(key, ())):
                if part.role == "alias":
                    pending += part.uses
                elif body := body_of(part):
                    bodies.append(body)
        return sorted(set(bodies), key=lambda body: (body.path, body.start))

    def may_change(self, body: Part, is_bare_call: bool) -> bool:
        """Whether a call may change its arguments. One whose result is dropped is meant to."""
        last = self.steps(body)[-1:]
        is_for_show = any(part.role in ("output", "statement") and part.calls for part in last)
        return (is_bare_call and not is_for_show) or self._has_effects(body)

    def only_reads(self, part: Part) -> bool:
        """Whether its own line changes nothing, but for the name that it binds."""
        writes = any(inner.writes for inner in self.inline(part))
        return not writes and not any(map(self._has_effects, self.called(self.head(part))))

    def is_in_helper(self, part: Part) -> bool:
        """In, or being, a function that itself changes no object of its own, and no variable outside it."""
        body = body_of(part) or body_around(part)
        return body is not None and not any(
            key[1] in ("this", "self", "cls")
            or (key[0] != ANYWHERE and key in self.outline.definers)
            for key in self._writes(body)
        )

    def _writes(self, body: Part) -> set[Key]:
        inner = list(body.walk(self.gone))
        own = {key for part in inner if part.role == "variable" for key in part.defines}
        members = {(ANYWHERE, "this") for part in inner if part.role == "member"}
        return members | {key for part in inner for key in part.writes} - own

    def _has_effects(self, body: Part) -> bool:
        if body not in self._effects:
            self._effects[body] = False  # it may call itself
            called = self.called(key for part in body.walk(self.gone) for key in part.uses)
            ran = (other for other in called if self.trace.ran(other))
            self._effects[body] = bool(self._writes(body)) or any(map(self._has_effects, ran))
        return self._effects[body]

    # Errors

    def is_refusal(self, part: Part) -> bool:
        """A condition that was never taken, and that could only raise an error that ends the run."""
        steps = self.steps(part)
        if part.role != "condition" or part.is_loop or not steps or not steps[-1].throws:
            return False
        if not all(self.trace.is_idle(step) for step in steps):
            return False
        raised = self._kinds(self.head(steps[-1]))
        is_caught = bool(self._caught & raised if raised else self._caught)
        return not is_caught and self.only_reads(part)

    @cached_property
    def _caught(self) -> set[str]:
        """The kinds of error after which some handler would go on."""
        files = (self.outline.files[path] for path in self.trace.idle)
        tries = (part for file in files for part in file.walk(self.gone) if part.catches)
        return {name for part in tries if self.trace.ran(part) for name in part.catches}

    def _kinds(self, keys: Iterable[Key]) -> set[str]:
        """The classes of error among these names, with their bases. Empty if none is known."""
        names, pending, seen = set[str](), list(keys), set[Key]()
        while pending:
            if (key := pending.pop()) in seen or key[0] == FILE:
                continue
            seen.add(key)
            built_in = getattr(builtins, key[1], None)
            if isinstance(built_in, type) and issubclass(built_in, BaseException):
                names.update(base.__name__ for base in built_in.__mro__)
            for part in self.outline.definers.get(key, ()):
                if part.role in ("alias", "class"):
                    pending += self.head(part)
        return names and names | {name for _, name in seen}


def is_compound(part: Part) -> bool:
    others = (*INLINE, *PROSE, "body")
    is_block = part.role not in ("import", "file", "body")
    return is_block and any(child.role not in others for child in part.children)


def statement_at(part: Part) -> Part:
    return next(above for above in part.lineage() if above.role not in INLINE)


def body_around(part: Part) -> Part | None:
    return next((above for above in part.lineage() if above.role == "body"), None)


def size_of(part: Part) -> int:
    """Without comments, which go in any case."""
    prose = (inner for inner in part.walk() if inner.role in PROSE)
    return part.end - part.start - sum(inner.end - inner.start for inner in prose)
