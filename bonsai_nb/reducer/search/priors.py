"""For each part that could go: what that would gain, and how likely the failure is to need it.

As a garbage collector does, this marks all that the failure can reach by name through code that
ran. What is left is spare, and nearly safe to delete together. The rest is judged by its role.
A hazard h means that a part is needed with probability 1 - exp(-h), so hazards add up.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from typing import NamedTuple

from bonsai_nb.core.paths import is_test_file
from bonsai_nb.languages.outline.parts import ANYWHERE, FILE, Key, Part
from bonsai_nb.languages.table import grammar_of
from bonsai_nb.reducer.search.code import statement_at
from bonsai_nb.reducer.search.drafts import Draft, Outline
from bonsai_nb.reducer.search.slice import Slice
from bonsai_nb.reducer.search.trace import Trace, body_of

# Every number is here. They were set by hand on the benchmarks: a wrong one costs runs, no more.
# For each reason to be spare: the hazard of one part, and of all together however many they are.
_SPARE = {
    "unread": (0.02, 0.1),
    "comment": (0.003, 0.03),
    "never ran": (0.02, 0.15),
    "other test": (0.05, 0.2),
    "aside": (0.06, 1.0),
    "unused": (0.03, 0.3),
    "no effect": (0.03, 0.5),
    "unused import": (0.04, 1.5),
    "unused call": (0.1, 4),
    "unused entry": (0.15, 0.6),  # of one table
    "unreachable": (0.1, 0.5),
}
_LIVE = {
    # By its role
    "output": 0.05,
    "pragma": 0.3,
    "assertion": 0.3,
    "test": 0.7,
    "plugin": 0.3,
    "statement": 0.7,
    "condition": 0.8,
    "branch": 1.0,
    "element": 0.5,
    "detail": 1.5,
    "return": 2.8,
    "progress": 3.5,
    "other": 1.0,
    # By what is known of it
    "list": 2.5,  # of all its elements: however long it is, a run needs only a few
    "unread file": 0.4,
    "read file": 1.2,
    "body that returns": 3.0,
    "hollow condition": 0.15,
    "first assignment": 3.0,
    "later assignment": 0.9,
    "used member": 2.5,
    "idle member": 0.4,
}
_BYTES = {"file": 40, "part": 4, "frame": 60}  # what a deletion gains besides its own text

_NEARLY_SAFE = ("unread", "comment", "never ran", "other test", "unused", "no effect")
_INLINE = ("detail", "element", "entry", "comment", "pragma", "body", "plugin")
_READ_BY_TOOLS = ("type", "main", "exports", "imports", "scripts", "compilerOptions", "default")


class Odds(NamedTuple):
    hazard: float
    gain: float
    reason: str  # why it is spare, if it is


@dataclass
class Evidence:
    """What is known of a draft without running it again."""

    outline: Outline
    draft: Draft
    gone: Set[Part]
    trace: Trace
    anchors: list[Part]  # they, and what holds them, must stay
    whole: list[Part]  # so must everything in these
    slice: Slice
    likely: list[Part]  # treated as reached, but they may go
    words: Iterable[str]  # of the command
    reducers: Set[str]
    knows_test: bool  # the failing test is among the anchors


class Marking:
    def __init__(self, evidence: Evidence, needed: Iterable[Part]):
        self.evidence = evidence
        self.outline = evidence.outline
        self.trace = evidence.trace
        self.gone = evidence.gone
        self.live: dict[Part, None] = {}  # in the order they were reached
        self.spare: dict[Part, str] = {}
        self._marked: set[Key] = set()
        self._waiting: dict[Key, list[Part]] = defaultdict(list)
        self._whole = {inner for part in evidence.whole for inner in part.walk(self.gone)}
        self._whole |= evidence.slice.indivisible
        fixed = [*evidence.anchors, *evidence.whole, *evidence.slice.parts]
        self._fixed = {above for part in fixed for above in part.lineage()}
        reached = {above for part in [*needed, *evidence.likely] for above in part.lineage()}
        self._forced = self._fixed | reached | self._whole
        files = (self.outline.files[path] for path in evidence.draft)
        words: list[Key] = [(ANYWHERE, word) for word in (*evidence.words, *_READ_BY_TOOLS)]
        self._reach([file for file in files if self._meet(file)], words)

    def _reach(self, pending: list[Part], keys: list[Key]) -> None:
        while pending or keys:
            if keys:
                if (key := keys.pop()) not in self._marked:
                    self._marked.add(key)
                    pending += self._waiting.pop(key, ())
                continue
            part = pending.pop()
            if part in self.live:
                continue
            self.live[part] = None
            self.spare.pop(part, None)
            if part.role == "file":
                self.outline.open([part.path])
            if part not in self.evidence.slice.stumps:
                keys += part.uses
            pending += [c for c in reversed(part.children) if c not in self.gone and self._meet(c)]

    def _meet(self, part: Part) -> bool:
        """Whether a part is live now that what holds it is. If not, it may still be named later."""
        if part in self._forced or (
            part.reducer not in self.evidence.reducers and part.role != "file"
        ):
            return True
        reason, keys = self._file(part) if part.role == "file" else self._code(part)
        if (
            not reason
            or not self._marked.isdisjoint(keys)
            or part.reducer not in self.evidence.reducers
        ):
            return True
        self.spare[part] = reason
        for key in keys:
            self._waiting[key].append(part)
        return False

    def _file(self, file: Part) -> tuple[str, list[Key]]:
        trace, path = self.trace, file.path
        is_code = grammar_of(path) not in ("", "json", "toml")
        if trace.is_unread(path):  # it may still have been looked for, or be a link
            return "unread", [] if is_code else file.defines[1:]
        if (
            is_test_file(path)
            and self.evidence.knows_test
            and not self._has_users(file.defines[:1])
        ):
            return "other test", file.defines
        if self._has_users(file.defines[:1]):
            return "unused import", file.defines
        is_seen = path in trace.idle or (trace.reads is not None and not is_code)
        return "" if is_seen else "unreachable", file.defines

    def _code(self, part: Part) -> tuple[str, list[Key]]:
        trace, role, body = self.trace, part.role, body_of(part)
        if role == "comment":
            return role, []
        if role in ("test", "assertion") and self.evidence.knows_test:
            # A library's own function may have a test's name, and then something uses it.
            return "other test", [key for key in part.defines if key[0] != ANYWHERE]
        keys = [*part.defines, *(key for alias in self._aliases(part) for key in alias.defines)]
        if role == "import" and not all(alias.defines for alias in self._aliases(part)):
            keys = []
        if trace.is_idle(part) and role == "element":  # Python runs no line of a constant
            return "never ran", [key for key in part.uses if key[0] == ANYWHERE]
        if trace.is_idle(part) and role != "pragma" and not part.is_declaration:
            return "never ran", keys if self._is_only_definer(part) or role == "import" else []
        if body and trace.is_idle(body) and self._only_idle_code_names(part):
            return "never ran", []  # emptied, it would mislead a repaired run, and not stop it
        if body and trace.is_idle(body) and self._is_overloaded(part):
            return "never ran", []
        if role == "member" and body and trace.is_idle(body):
            return "never ran", [key for key in keys if key[0] != ANYWHERE]
        if role in ("entry", "member") and not body and self._names_only_idle_code(part):
            return "unused entry", [key for key in keys if key[0] != ANYWHERE]
        is_hollow = role in ("condition", "branch") and not part.calls and self._is_hollow(part)
        if is_hollow or part in self.evidence.slice.refusals:
            return "no effect", []
        if not keys and part in self.evidence.slice.asides and role not in ("return", "import"):
            return "aside", []
        if not keys and role == "statement" and self._only_loads_spare_files(part):
            return "unused import", []
        if role == "member" and not body and part.name.startswith("__") and part.calls:
            return "unused entry", []  # an operator that is made in a row of its kind
        if not keys or part.name.startswith("__") or part.name == "constructor":
            return "", []
        if body and trace.ran(body) and (role in ("member", "entry") or not self._has_users(keys)):
            return "", []  # something calls it that names do not show
        if role == "entry":
            return (
                "unused entry" if part.parent and part.parent.role != "return" else "unused import",
                keys,
            )
        if role in ("import", "alias") or any(key[0] == FILE for key in part.uses):
            return "unused import", keys
        has_effect = part.calls or any(
            child.role == "detail" for child in part.children if role != "variable"
        )
        return "unused call" if has_effect else "unused", keys

    def _only_loads_spare_files(self, part: Part) -> bool:
        """As each line of an index file does, with `export *` or what that is compiled to."""
        if part.parent is None or part.parent.role != "file":
            return False
        uses = {key for inner in part.walk(self.gone) for key in inner.uses}
        bound = (
            o for key in uses if key[0] != ANYWHERE for o in self.outline.definers.get(key, ())
        )
        loaded = {key for each in (part, *bound) for key in each.uses if key[0] == FILE}
        return bool(loaded) and all(self.outline.files[p] not in self._fixed for _, p in loaded)

    def _only_idle_code_names(self, part: Part) -> bool:
        users = [user for key in part.defines for user in self.outline.users.get(key, ())]
        left = list(filter(self._is_left, users))
        return bool(left) and all(self.trace.is_idle(statement_at(user)) for user in left)

    def _is_overloaded(self, part: Part) -> bool:
        """Another function of its name, in the same place, is the one that ran."""
        others = (other for key in part.defines for other in self.outline.definers[key])
        bodies = (body_of(other) for other in others if other.parent is part.parent)
        return any(body and self.trace.ran(body) for body in bodies)

    def _names_only_idle_code(self, part: Part) -> bool:
        named = [
            other
            for key in part.uses
            for other in self.outline.definers.get(key, ())
            if key[0] != ANYWHERE
        ]
        bodies = [body_of(other) for other in named]
        is_plain = bool(named) and not part.calls and not part.children
        return is_plain and all(body and self.trace.is_idle(body) for body in bodies)

    def _aliases(self, part: Part) -> list[Part]:
        if part.role != "import":
            return []
        direct = [child for child in part.children if child not in self.gone]
        return [
            alias
            for child in direct
            for alias in self._aliases(child) or [child]
            if alias.role in ("alias", "variable")
        ]

    def _is_hollow(self, part: Part) -> bool:
        inner = (
            child for child in part.children if child.role not in _INLINE and child not in self.gone
        )
        return all(
            self.trace.is_idle(child)
            or (child.role == "branch" and not child.calls and self._is_hollow(child))
            for child in inner
        )

    def _is_left(self, part: Part) -> bool:
        return part.path in self.evidence.draft and self.gone.isdisjoint(part.lineage())

    def _has_users(self, keys: list[Key]) -> bool:
        return any(self._is_left(user) for key in keys for user in self.outline.users.get(key, ()))

    def _is_only_definer(self, part: Part) -> bool:
        if not part.defines or part.defines[0][0] == ANYWHERE:
            return False
        return not any(
            o is not part and self._is_left(o) for o in self.outline.definers[part.defines[0]]
        )

    # From the marks to the odds

    def odds(self) -> dict[Part, Odds]:
        gains = self._gains()
        elements = Counter(part.parent for part in self.live if part.role == "element")
        found = self._odds_of_spare()
        for part in self.live:
            is_free = part.reducer in self.evidence.reducers and part not in self._fixed
            if is_free and part not in self._whole and (own := self._hazard(part)):
                if part.role == "element":
                    own = min(own, _LIVE["list"] / elements[part.parent])
                found[part] = Odds(own, gains[part], "")
        # In an order that does not depend on hashes, so that the same input gives the same result.
        places = sorted(found, key=lambda part: (part.path, part.start, -part.end, part.role))
        return {
            part: found[part]
            for part in places
            if part.role != "body" or self._has_statements(part)
        }

    def _has_statements(self, body: Part) -> bool:
        return any(child not in self.gone for child in body.children)

    def _odds_of_spare(self) -> dict[Part, Odds]:
        """Parts that are spare for one reason share its hazard by size, and so go together."""
        groups: dict[tuple[str, Part | None], dict[Part, float]] = defaultdict(dict)
        for part, reason in self.spare.items():
            group = groups[reason, part.parent if reason == "unused entry" else None]
            group[part] = sum(map(self._own_size, part.walk(self.gone)))
        found = {}
        for (reason, _), sizes in groups.items():
            each, together = _SPARE[reason]
            total = sum(sizes.values())
            # Another test also keeps alive what only it runs, which shows once it is gone.
            worth = (
                1 + self.outline.size(self.evidence.draft) / total if reason == "other test" else 1
            )
            hazard = min(each * len(sizes), together)
            for part, size in sizes.items():
                share = size / total if reason in _NEARLY_SAFE else 1 / len(sizes)
                found[part] = Odds(hazard * share, size * worth, reason)
        return found

    def _hazard(self, part: Part) -> float | None:
        """None for a part that live code cannot do without: that is known to fail."""
        if part.role == "file":
            if part.defines[0] not in self._marked:
                return _LIVE["unread file" if self.trace.is_unread(part.path) else "read file"]
            return None if part.name != "__init__.py" or self._has_live(part) else _LIVE["other"]
        if part.role == "body":
            left = [child for child in part.children if child in self.live]
            returns = any(child.role == "return" for child in left)
            return None if len(left) < 2 else _LIVE["body that returns" if returns else "other"]
        if part.role == "import":
            return None if self._aliases(part) else _LIVE["other"]
        if part.role == "condition" and self._is_hollow(part):
            return _LIVE["hollow condition"]
        if not part.defines:
            return max(_LIVE.get(inner.role, _LIVE["other"]) for inner in self._steering(part))
        if any(key[0] != ANYWHERE and key in self._marked for key in part.defines):
            if self._is_only_definer(part):
                return None
            return _LIVE["first assignment" if self._is_first(part) else "later assignment"]
        body = body_of(part)
        if body and self.trace.ran(body):
            return None if self._is_relied_on(part) else _LIVE["used member"]
        if not body and self._is_relied_on(part):
            return _LIVE["used member"]
        is_idle = part.role == "alias" or (body and self.trace.is_idle(body))
        return _LIVE["idle member" if is_idle else "other"]

    def _is_first(self, part: Part) -> bool:
        """Of those that set a variable."""
        others = self.outline.definers[part.defines[0]]
        return part is next(other for other in others if other in self.live)

    def _has_live(self, part: Part) -> bool:
        return any(child in self.live for child in part.children)

    def _is_relied_on(self, part: Part) -> bool:
        """The only member of its name, which code that ran reads."""
        key, outline = part.defines[0], self.outline
        return (
            part.role == "member"
            and sum(other in self.live for other in outline.definers[key]) == 1
            and any(
                user in self.live and self.trace.ran(user) for user in outline.users.get(key, ())
            )
        )

    def _steering(self, part: Part) -> Iterator[Part]:
        """A part, and what in it leaves a function or moves a loop around it on."""
        yield part
        for child in () if part.is_open_ended else part.children:
            if child in self.live and child.role in ("condition", "branch", "return", "progress"):
                yield from self._steering(child)

    def _own_size(self, part: Part) -> int:
        size = part.end - part.start - sum(child.end - child.start for child in part.children)
        if part.children:
            size = max(0, min(size, _BYTES["frame"]))
        return size + _BYTES["file" if part.role == "file" else "part"]

    def _gains(self) -> dict[Part, float]:
        """A part's own size, and a share of each definition that it keeps alive."""
        order = self._by_distance()
        users = Counter(key for part in order for key in part.uses)
        gains: dict[Part, float] = {}
        for part in reversed(order):
            gains[part] = self._own_size(part) + sum(gains.get(child, 0) for child in part.children)
            shares = (
                gains.get(other, 0) / users[key] / len(self.outline.definers[key])
                for key in part.uses
                for other in self.outline.definers.get(key, ())
                if other not in self._fixed and other not in self._whole
            )
            gains[part] += sum(sorted(shares))
        return gains

    def _by_distance(self) -> list[Part]:
        """Each part before what is in it, and before what it names where that is possible."""
        finished: dict[Part, None] = {}
        seen: set[Part] = set()
        pending = [
            (p, False)
            for p in sorted(self.live, key=_place, reverse=True)
            if not p.defines or p in self._fixed
        ]
        pending = [(p, False) for p in sorted(self.live, key=_place, reverse=True)] + pending
        while pending:
            part, is_done = pending.pop()
            if is_done:
                finished[part] = None
            elif part not in seen and part in self.live:
                seen.add(part)
                named = {other for key in part.uses for other in self.outline.definers.get(key, ())}
                after = [*part.children, *sorted(named, key=_place)]
                pending += [(part, True), *((other, False) for other in after if other not in seen)]
        return list(reversed(finished))


def _place(part: Part) -> tuple[str, int, int, str]:
    return part.path, part.start, -part.end, part.role
