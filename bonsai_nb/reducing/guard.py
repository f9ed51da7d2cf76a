"""Which code must stay whole, because gutting it would give the same symptom for another reason.

`assert total(x) == 6` also fails once `total` is empty. The less a failure's text says about the
value that was computed, the more of the code that computed it is kept, nearest first.
"""

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Set

from bonsai_nb.core.guard import is_test_path
from bonsai_nb.reducing.failures import Failure
from bonsai_nb.reducing.parts import ANYWHERE, FILE, Part
from bonsai_nb.reducing.project import Outline
from bonsai_nb.reducing.trace import Trace, body_of

ALL, WRONG_VALUE, ABSENCE = math.inf, 4000, 1500  # bytes
_BLAND = re.compile(
    r"""None|null|undefined|NaN|[Tt]rue|[Ff]alse|-?[01](\.0)?|''|""|\[\]|\{\}|\(\)|set\(\)|"""
)
_ACTUAL = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^(?:actual|Received[^:\n]*): (.*)",
        r"^assert (?:not )?(.*?)(?: (?:==|!=|is not|is|not in|in|<=?|>=?) (.*))?$",
        r"^expected (.*?) to ",
        r"^(.*) (?:!==?|is not|not found in) (.*?)(?: : .*)?$",
    )
]
_ABSENCE = re.compile(
    r"NoneType|undefined|\bnull\b|^(Key|Index|Lookup|Attribute)Error|not a function"
    r"|No such file|ENOENT|No module named|Cannot find (module|package)"
)
_SPECIAL = re.compile(r"__\w+__|constructor|toString|valueOf|toJSON")
_PROSE = ("comment", "pragma")


def is_wrong_value(failure: Failure) -> bool:
    """Whether the code under test returned, and something else found fault with it."""
    in_tests = bool(failure.frames) and all(is_test_path(path) for path, _ in failure.frames)
    return (
        "Assert" in failure.kind
        or failure.kind in ("", "Failed")
        or (in_tests and not _ABSENCE.search(str(failure)))
    )


def allowance(failure: Failure, stack: list[Part], source: str) -> float:
    """How many bytes to keep whole. `source` is the text of the files that the failure is in."""
    if failure.kind.startswith(("TS", "error")):
        return 0
    if not is_wrong_value(failure):
        if stack and _is_refusal(stack):
            return WRONG_VALUE
        return ABSENCE if _ABSENCE.search(str(failure)) else 0
    if failure.kind == "Failed" or "<any>" in failure.message:
        return ALL
    for pattern in _ACTUAL:
        if found := pattern.search(failure.message):
            is_bland = any(
                _BLAND.fullmatch(value.strip()) for value in found.groups() if value is not None
            )
            return ALL if is_bland else WRONG_VALUE
    first = failure.message.partition("\n")[0]
    last_word = re.sub(r".*\s|[.,]$", "", first)
    is_computed = (
        first not in source and re.search(r"\d|['\"\[{]", first) and not _BLAND.fullmatch(last_word)
    )
    return WRONG_VALUE if is_computed else ALL


def _is_refusal(stack: list[Part]) -> bool:
    """Code that tests something and raises by hand does so rightly, once its input is gutted."""
    holders = (above for part in stack for above in part.lineage())
    # The `if` may be on the same line as the throw, and is then the frame's part.
    throws = stack[0].role != "file" and any(part.throws for part in stack[0].walk())
    return throws and any(above.role in ("condition", "branch") for above in holders)


def guarded(
    outline: Outline,
    gone: Set[Part],
    trace: Trace,
    stack: list[Part],
    failure: Failure,
    budget: float,
    started: list[Part],
) -> list[Part]:
    """`stack` has the statement of each frame, and `started` the files that the command names."""
    if not budget:
        return []
    on_stack = {part for statement in stack for part in statement.lineage()}
    holders = {above for part in stack if part.parent for above in part.parent.lineage()}
    stack = [part for part in stack if part.role != "test" or part not in holders]
    is_check = is_wrong_value(failure)
    ways = [list(_leading_to(statement, outline, gone, trace)) for statement in stack]
    leading = [part for way in ways for part in way]
    seeds = leading or started
    # Of a crash, only what sets it up at either end stays: the frames between are many.
    kept = (leading if is_check else _set_up(ways)) + _namesakes(failure, outline, gone)
    if is_check:
        scripts = _scripts(outline, gone, trace, {*on_stack, *started})
        kept += scripts
        seeds = [*seeds, *scripts] or [outline.files[path] for path in sorted(trace.idle)[:1]]
    pending, seen, never_run = deque(seeds), set(seeds), []
    while pending:
        part = pending.popleft()
        for file in _files_named_by(part, outline, gone):
            if file in seen or file in on_stack:
                continue
            seen.add(file)
            inner = _actions(file, gone) if file.children and not _is_input(file) else [file]
            if (size := sum(_size(each, gone) for each in inner)) <= budget:
                kept, budget = kept + inner, budget - size
                pending += inner
        for other in _referred_to(part, outline, gone):
            if other in seen or not gone.isdisjoint(other.lineage()) or trace.is_unread(other.path):
                continue
            seen.add(other)
            body = body_of(other)
            if body and trace.is_idle(body):
                never_run += [other] * (other.role != "member" or budget == ALL)
                continue
            if other.role not in ("file", "class", "alias", "import") and other not in on_stack:
                if (size := _size(other, gone)) <= budget:
                    kept.append(other)
                    budget -= size
            if budget > 50:
                pending.append(other)
    for other in never_run:  # a repair may well take the branch that calls it
        if (size := _size(other, gone)) <= budget:
            kept.append(other)
            budget -= size
    if budget == ALL:  # names do not show every call
        for path in sorted(trace.idle):
            bodies = (
                p for p in outline.files[path].walk(gone) if p.role == "body" and trace.ran(p)
            )
            kept += [body for body in bodies if body not in on_stack and not _in_test(body)]
        read = (outline.files[path] for path in sorted(trace.reads or ()) if path not in trace.idle)
        kept += [file for file in read if file not in gone and _is_input(file)]
    return kept


def _set_up(ways: list[list[Part]]) -> list[Part]:
    return [part for way in (*ways[:1], *ways[1:][-1:]) for part in way[1:]]


def _namesakes(failure: Failure, outline: Outline, gone: Set[Part]) -> list[Part]:
    """A file that was not found may be the one that is lying in another place."""
    names = re.findall(r"(?:directory:|open|named|module) '(?:[^']*/)?([^']+)'", failure.message)
    endings = ("", ".py", ".js", ".mjs", ".ts")
    files = [file for n in names for end in endings for file in outline.named.get(n + end, ())]
    return [file for file in files if file not in gone and file.end <= WRONG_VALUE][:3]


def _scripts(outline: Outline, gone: Set[Part], trace: Trace, known: Set[Part]) -> list[Part]:
    """What programs do that ran though nothing imports them: a test started them."""
    files = (outline.files[path] for path in sorted(trace.idle) if not is_test_path(path))
    return [
        part
        for file in files
        if file not in known and not outline.users.get((FILE, file.path))
        for part in _actions(file, gone)
    ]


def _actions(file: Part, gone: Set[Part]) -> list[Part]:
    roles = ("statement", "condition", "output", "assertion", "return")
    return [part for part in file.children if part.role in roles and part not in gone]


def _files_named_by(part: Part, outline: Outline, gone: Set[Part]) -> list[Part]:
    """Read or not: `cmp` may tell from their sizes alone that two files differ."""
    inner = [part] if part.role in ("file", "class") else part.walk(gone)
    names = sorted({name for each in inner for scope, name in each.uses if scope == ANYWHERE})
    files = [file for name in names if "." in name for file in outline.named.get(name, ())[:3]]
    outline.open(file.path for file in files)
    return [file for file in files if file not in gone]


def ways_out(stack: list[Part], gone: Set[Part], trace: Trace) -> Iterator[Part]:
    """What ends the loops that the failure broke out of. Without it, a repaired result would spin."""
    for statement in stack:
        for loop in (above for above in statement.lineage() if above.is_open_ended):
            for part in loop.walk(gone):
                nearest = next(p for p in part.lineage() if p.is_open_ended)
                is_on_the_way = part.start > statement.start or not trace.is_idle(part)
                if part.role in ("progress", "return") and nearest is loop and is_on_the_way:
                    yield part


def way_past(stack: list[Part]) -> Part | None:
    """What to delete in order to get past a failure inside a loop, much as a repair would."""
    if not any(above.is_open_ended for statement in stack for above in statement.lineage()):
        return None
    around = next((p for p in stack[0].lineage() if p.role == "body" or p.is_open_ended), None)
    return around if around and around.role == "body" else stack[0]


def _is_input(file: Part) -> bool:
    is_code = any(child.reducer in ("source", "tests", "manifests") for child in file.children)
    return not is_code and file.name != "__init__.py"


def _in_test(part: Part) -> bool:
    return bool(part.parent and part.parent.role == "test")


def _leading_to(statement: Part, outline: Outline, gone: Set[Part], trace: Trace) -> Iterator[Part]:
    """The statement, and the earlier ones beside it that may have shaped what it sees."""
    while statement.parent and statement.role in ("detail", "element", "entry"):
        statement = statement.parent
    if statement.role == "file":
        return
    yield statement
    if statement.role == "test":  # written on one line, or known only by its name
        return

    def variables(part: Part) -> set[object]:
        keys = (key for inner in part.walk(gone) for key in (*inner.uses, *inner.defines))
        return {
            key
            for key in keys
            if key[0] not in (ANYWHERE, FILE)
            and all(
                other.role in ("variable", "progress") for other in outline.definers.get(key, ())
            )
        }

    shared = variables(statement)
    for place in statement.lineage():
        for earlier in reversed(place.parent.children if place.parent else ()):
            is_action = earlier.role in ("statement", "condition", "progress", "variable", "member")
            if (
                earlier.start >= place.start
                or earlier in gone
                or not is_action
                or trace.is_idle(earlier)
            ):
                continue
            own = variables(earlier)
            if own & shared or (earlier.role != "variable" and _uses_project(earlier, outline)):
                shared |= own
                yield earlier


def _uses_project(part: Part, outline: Outline) -> bool:
    for key in part.uses:
        for other in outline.definers.get(key, ()) if key[0] != ANYWHERE else ():
            if other.role in ("function", "class") or any(
                k[0] == FILE
                for above in other.lineage()
                if above.role != "file"
                for k in above.uses
            ):
                return True
    return any(key[0] == FILE for key in part.uses)


def _referred_to(part: Part, outline: Outline, gone: Set[Part]) -> list[Part]:
    inner: Iterable[Part] = part.walk(gone)
    found = []
    if part.role == "class":
        inner, found = [part], [child for child in part.children if _SPECIAL.fullmatch(child.name)]
    elif part.role == "file":  # what it exports as a whole
        inner = [child for child in part.children if child.role == "return"]
        found = [child for child in inner if body_of(child)]
    elif part.role == "alias" and part.parent:
        inner = [part, part.parent]
    keys = {key for each in inner for key in each.uses}
    others = {other for key in keys for other in outline.definers.get(key, ())}
    others = {other for other in others if part not in other.lineage() and not _is_local(other)}
    return found + sorted(
        others, key=lambda other: (other.path != part.path, other.path, other.start)
    )


def _is_local(part: Part) -> bool:
    return not body_of(part) and any(above.role == "body" for above in part.lineage())


def _size(part: Part, gone: Set[Part]) -> int:
    """Without comments, which go in any case, and so the same before and after."""
    prose = (inner for inner in part.walk() if inner.role in _PROSE)
    return part.end - part.start - sum(inner.end - inner.start for inner in prose)
