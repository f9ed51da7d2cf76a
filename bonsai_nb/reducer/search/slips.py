"""What the failing code meant, and missed by a slip. No name leads there, but a repair does."""

import re
from collections import defaultdict
from collections.abc import Set

from bonsai_nb.analysis.failures import Failure
from bonsai_nb.languages.outline.parts import ANYWHERE, FILE, Key, Part
from bonsai_nb.reducer.near_words import resembles
from bonsai_nb.reducer.search.code import Code, body_around, is_compound, size_of
from bonsai_nb.reducer.search.trace import body_of

_MOST, _DEFINITION_BYTES, _FILE_BYTES = 3, 1500, 6000
_UNKNOWN_NAME = re.compile(r"(?:name|attribute|variable|access) '(\w+)'|([\w$]+) is not (?:de|a )")
_EMPTY = re.compile(rb"= *(\[\]|\{\}|set\(\)|0)(\s*[,;]|\s*$)")
_UNKNOWN_FILE = re.compile(r"(?:directory:|open|named|module) '(?:[^']*/)?([^']+)'")


def meant(code: Code, failure: Failure, on_stack: Set[Part]) -> list[Part]:
    """A name that was not found may be spelt otherwise, set too late, or set by code that never ran."""
    told = {one or other for one, other in _UNKNOWN_NAME.findall(failure.message)}
    lowered = {name.lower() for name in told}
    found: dict[Part, None] = {}
    for (scope, name), parts in code.outline.definers.items() if told else ():
        for part in parts if scope != FILE and resembles(name, lowered) else ():
            if name not in told or (scope != ANYWHERE and part.parent in on_stack):
                found[part] = None
            elif scope == ANYWHERE and code.trace.is_idle(part) and not body_of(part):
                found[body_around(part) or part] = None
    left = [part for part in found if code.is_left(part) and size_of(part) <= _DEFINITION_BYTES]
    return sorted(left, key=lambda part: part.parent not in on_stack)[:_MOST]


def unfilled(code: Code, kept: Set[Part], beside: Set[Part]) -> list[Part]:
    """A list or a count that nothing adds to may be the one that was meant where another is."""

    def starts_empty(key: Key) -> bool:
        definers = code.outline.definers.get(key, ()) if code.is_variable(key) else ()
        return any(
            _EMPTY.search(code.outline.original[p.path].data[p.start : p.end]) for p in definers
        )

    def filled_by(part: Part) -> set[Key]:
        own = (inner for inner in code.inline(part) if not is_compound(part))
        return {key for inner in own for key in inner.writes | inner.receivers if starts_empty(key)}

    fillers = {part: keys for part in beside if (keys := filled_by(part))}
    read = {key for part in kept for key in part.uses if starts_empty(key)}
    is_forgotten = any(key[0] != ANYWHERE for key in read.difference(*fillers.values()))
    ordered = sorted(fillers, key=lambda part: (part.path, part.start))
    return ordered[:_MOST] if is_forgotten else []


def unset(code: Code, failure: Failure, kept: Set[Part]) -> list[Part]:
    """An attribute that is still None may be set by a method that nobody called."""
    is_of_nothing = re.search("NoneType|undefined|null", failure.message)
    keys = {key for part in kept for key in part.uses if key[0] == ANYWHERE and is_of_nothing}
    stores = (part for key in keys for part in code.outline.definers.get(key, ()))
    bodies = {body_around(part) for part in stores if code.is_left(part) and not body_of(part)}
    idle = [b.parent for b in bodies if b and b.parent and code.trace.is_idle(b)]
    small = (method for method in idle if size_of(method) <= _DEFINITION_BYTES)
    return sorted(small, key=lambda method: (size_of(method), method.path, method.start))[:_MOST]


def namesakes(code: Code, failure: Failure) -> list[Part]:
    """A file that was not found may be the one that is lying in another place."""
    names = _UNKNOWN_FILE.findall(failure.message)
    spellings = (name + end for name in names for end in ("", ".py", ".js", ".mjs", ".ts"))
    files = [file for name in spellings for file in code.outline.named.get(name, ())]
    return [file for file in files if file not in code.gone and file.end <= _FILE_BYTES][:_MOST]


def stray_stores(code: Code) -> dict[str, list[tuple[Part, Part]]]:
    """By name, the locals that nothing reads, and their bodies. They may lack `global` or `self.`."""
    found = defaultdict(list)
    for path in sorted(code.trace.idle):
        for part in code.outline.files[path].walk(code.gone):
            if part.role == "variable" and len(part.defines) == 1 and code.trace.ran(part):
                if part.defines[0] not in code.outline.users and (body := body_around(part)):
                    found[part.name].append((part, body))
    return found
