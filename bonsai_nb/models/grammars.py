"""Holds a small model to the form of its answer, so that it stops when that is complete.

Left alone, one goes on to explain, repeats itself to the length limit, or quotes lines that are not there.
"""

import json
import re
from collections.abc import Iterator

from bonsai_nb.models.base import Request

_PLAN = r"""
plan ::= [^`<\n] [^\n]{0,399} "\n" "\n"?
"""
_BLOCK = r"""
root ::= plan? "```" [a-z]{0,12} "\n" line+ "```"
line ::= ([^`\n] [^\n]*)? "\n"
"""
_EDITS = r"""
root ::= plan? edit{1,4}
line ::= ([^=<>`\n] [^\n]*)? "\n"
replace ::= "=======\n" line{0,60} ">>>>>>> REPLACE\n" "\n"?
"""
_FILE = re.compile(r"(?s)([^\s`]+)(?: \(excerpts\))?\n(`{3,})\w*\n(.*?)\n\2\n\n")


def grammar_for(request: Request) -> str | None:
    """In llama.cpp's GBNF."""
    files = dict(_files_in(request.prompt))
    # A fence within the code, or a line like one of an edit's own, could not be written.
    has_marks = any(re.search(r"(?m)^[`=<>]", text) for text in files.values())
    if not request.form or not files or has_marks:
        return None
    if request.form == "block":
        return _BLOCK + _PLAN
    rules = [f"edit ::= {' | '.join(f'edit{number}' for number in range(len(files)))}"]
    for number, (path, text) in enumerate(files.items()):
        known = dict.fromkeys(line for line in text.split("\n") if not line.startswith("[... "))
        opening = _literal(f"{path}\n<<<<<<< SEARCH\n")
        rules.append(f"edit{number} ::= {opening} known{number}{{1,30}} replace")
        rules.append(f"known{number} ::= " + " | ".join(_literal(f"{line}\n") for line in known))
    return _EDITS + _PLAN + "\n".join(rules) + "\n"


def _files_in(prompt: str) -> Iterator[tuple[str, str]]:
    """They come first. Further down, any word may stand above a fence."""
    position = 0
    while found := _FILE.match(prompt, position):
        yield found[1], found[3]
        position = found.end()


def _literal(text: str) -> str:
    escaped = json.dumps(text, ensure_ascii=False)
    return re.sub(r"\\(.)", lambda m: {"b": r"\x08", "f": r"\x0C"}.get(m[1], m[0]), escaped)
