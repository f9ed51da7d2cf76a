"""What the failing code meant, and missed by a slip. No name leads there, but a repair does."""

import re
from collections import defaultdict
from collections.abc import Set

from bonsai_nb.analysis.failures import Failure
from bonsai_nb.languages.outline.parts import ANYWHERE, FILE, Part
from bonsai_nb.reducer.near_words import resembles
from bonsai_nb.reducer.search.code import Code, body_around, size_of
from bonsai_nb.reducer.search.trace import body_of

_MOST, _DEFINITION_BYTES, _FILE_BYTES = 3, 1500, 6000
_UNKNOWN_NAME = re.compile(r"(?:name|attribute|variable|access) '(\w+)'|([\w$]+) is not (?:de|a )")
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
