"""A cell as a Python file, line for line, and back."""

import re
from collections.abc import Iterator

from bonsai_nb.core.edits import differences, lines_of, parse_python, unix_newlines
from bonsai_nb.languages.pasted import MARK, to_cell, without_magic

OUR_MAGIC = re.compile(r"(\w+ *= *)?%%?bonsai\b")
# Alone in a cell, IPython takes these for magics with no `%`.
_AUTOMAGIC = re.compile(r"(cat|cp|mv|rm|mkdir|rmdir|more|less|run|time|timeit|conda) +[^=(]")
_PYTHON_BELOW = ("time", "timeit", "capture", "prun", "debug", "bonsai")
# What a line may leave open. A cell that is being fixed need not parse, so `tokenize` will not do.
_PIECE = re.compile(
    r"""\"\"\"(?:\\.|[^\\])*?(?:\"\"\"|\Z) | '''(?:\\.|[^\\])*?(?:'''|\Z)
    | "(?:\\.|[^\\"\n])*"? | '(?:\\.|[^\\'\n])*'? | \#[^\n]* | \\\n | [(\[{}\])\n]""",
    re.VERBOSE | re.DOTALL,
)


def as_python(source: str) -> str:
    """Magics become comments, which the probe runs and `as_typed` turns back."""
    indent = _indent_of(source)
    lines = [line.removeprefix(indent) for line in unix_newlines(source).split("\n")]
    if indent.endswith(">>> "):
        lines = [re.sub(r"^ *(\.\.\.|>>>)( |$)", "", line) for line in lines]
    whole = re.match(r"\s*%%(\w+)", source)
    if whole and whole[1] not in _PYTHON_BELOW:
        start = whole[0].count("\n")
        lines[start:] = [f"pass{MARK}{line}" for line in lines[start:]]
    else:
        for number, plain in list(_magics(lines)):
            lines[number] = plain
    return "\n".join(lines) + "\n"


def _indent_of(source: str) -> str:
    """IPython takes that of the first line off every line, and a pasted prompt too."""
    first = re.search(r"^([ \t]*(?:>>> )?)\S", unix_newlines(source), re.MULTILINE)
    return first[1] if first else ""


def magics_in(source: str) -> dict[int, str]:
    """By the index of their line. A line of a string is none, whatever it looks like."""
    lines = unix_newlines(source).split("\n")
    return {number: lines[number].strip() for number, _ in _magics(lines)}


def calls_us(source: str) -> bool:
    magics = magics_in(source).values() if "bonsai" in source else ()
    return any(OUR_MAGIC.match(magic) for magic in magics)


def _magics(lines: list[str]) -> Iterator[tuple[int, str]]:
    text = "\n".join(lines) + "\n"
    number = position = 0
    while number < len(lines):
        end = position + len(lines[number]) + 1
        is_alone = text.strip() == lines[number].strip()
        if is_alone and _AUTOMAGIC.match(text.strip()) and not parse_python(text.strip()):
            yield number, f"pass{MARK}%{text.strip()}"
        elif plain := without_magic(lines[number]):
            yield number, plain
        else:
            end = _end_of_statement(text, position)
        number += text.count("\n", position, end)
        position = end


def _end_of_statement(text: str, start: int) -> int:
    depth = 0
    for piece in _PIECE.finditer(text, start):
        if piece[0] in "([{":
            depth += 1
        elif piece[0] in ")]}":
            depth -= 1
        elif piece[0] == "\n" and depth <= 0:
            return piece.end()
    return len(text)


def as_typed(python: str, source: str) -> str:
    """The cell for `python`, which is an edit of `as_python(source)`. Other lines keep every byte."""
    newline = "\r\n" if "\r\n" in source else "\n"
    typed = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)", source + newline)
    indent = _indent_of(source)
    old = lines_of(as_python(source))
    new = lines_of(unix_newlines(python).removesuffix("\n") + "\n")
    for start, end, new_start, new_end in reversed(list(differences(old, new))):
        typed[start:end] = [indent + to_cell(line) + newline for line in new[new_start:new_end]]
    return "".join(typed).removesuffix(newline)
