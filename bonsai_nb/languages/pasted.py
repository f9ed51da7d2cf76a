"""Code as people paste it: indented, with prompts, with IPython's magics."""

import ast
import re
import textwrap

from bonsai_nb.core.edits import compiling_quietly, parse_python, unix_newlines
from bonsai_nb.core.errors import InputError
from bonsai_nb.languages.table import parse

MARK = "  # IPython: "
_TIMED = re.compile(r"(%(?:time|timeit|prun)(?: +-\w ?\d*)* +)(.+)")
_ASSIGNED = re.compile(r"([\w., ]+=) *([!%])(.+)")
_MAGIC = re.compile(r"[!%?]|[\w.]+\?\??$|(cd|ls|pwd|pip) [^=(]|(ls|pwd)$")
_DECLARATION = re.compile(r"\b(function|const|let|var) [\w$\[{]|\bclass \w+ (extends|\{)")
_TYPES = {"type_annotation", "interface_declaration", "enum_declaration", "type_alias_declaration"}
_PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun", "%%debug", "%%bonsai", "%%writefile")


def tidy(text: str) -> str:
    """Line ends, a BOM, a Markdown fence and a common indent, in any language."""
    text = unix_newlines(text).removeprefix("\ufeff")
    if fence := re.fullmatch(r"\s*(`{3,})[\w+-]*\n(.*?)\n *\1\s*", text, re.DOTALL):
        text = fence[2]
    lines = re.sub(r"\A\s*\n", "", text).rstrip().split("\n")
    first = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
    # Not textwrap.dedent, which a string that starts at the margin would defeat.
    common = "\n".join(line.removeprefix(first) for line in lines)
    return (common if parse_python(common) else textwrap.dedent("\n".join(lines))) + "\n"


def suffix_of(text: str) -> str:
    """Python, even if broken, unless it is plainly JavaScript or TypeScript."""
    if not _DECLARATION.search(text) or parse_python(text):
        return ".py"
    root = parse("typescript", text.encode(errors="replace"))
    if root.has_error:
        return ".py"
    pending = [root]
    for node in pending:
        pending += node.named_children
    return ".ts" if any(node.type in _TYPES for node in pending) else ".js"


def to_python(text: str) -> str:
    """Plain Python. Magics become comments that `to_cell` can turn back."""
    text = tidy(text)
    if prompt := re.match(r">>>|In \[\d*\]:", text):
        marks = r"(>>>|\.\.\.)( |$)" if prompt[0] == ">>>" else r"(In \[\d*\]| +\.\.\.):( |$)"
        found = ((re.match(marks, line), line) for line in text.split("\n"))
        text = "\n".join(line[mark.end() :] for mark, line in found if mark).rstrip() + "\n"
    if text.startswith("%%") and not text.startswith(_PYTHON_CELL_MAGICS):
        raise InputError(f"A {text.split()[0]} cell is not Python. Paste the code without it.")
    lines = text.split("\n")
    # Only lines that Python rejects are looked at, so a string or a `% x` operand is left alone.
    for _ in range(500):
        number = _first_error("\n".join(lines))
        plain = without_magic(lines[number - 1]) if 0 < number <= len(lines) else None
        if plain is None:
            break
        lines[number - 1] = plain
    return "\n".join(lines)


def _first_error(text: str) -> int:
    try:
        with compiling_quietly():
            ast.parse(text)
    except SyntaxError as error:
        return error.lineno or 0
    except (ValueError, RecursionError, MemoryError):
        pass
    return 0


def without_magic(line: str) -> str | None:
    body = line.strip()
    indent = line[: len(line) - len(line.lstrip())]
    if MARK in line:
        return None
    if timed := _TIMED.fullmatch(body):
        return f"{indent}{timed[2]}{MARK}{timed[1]}..."
    if assigned := _ASSIGNED.fullmatch(body):
        target, kind, command = assigned.groups()
        if kind == "%":
            timed = _TIMED.fullmatch(kind + command)
            value = timed[2] if timed else "None"
        else:
            value = f'__import__("subprocess").getoutput({command.strip()!r}).splitlines()'
        return f"{indent}{target} {value}{MARK}{body}"
    return f"{indent}pass{MARK}{body}" if _MAGIC.match(body) else None


def to_cell(code: str) -> str:
    def restore(found: re.Match[str]) -> str:
        indent, python, magic = found.groups()
        return indent + (magic[:-3] + python if magic.endswith(" ...") else magic)

    return re.sub(rf"^([ \t]*)(.*){MARK}(.*)$", restore, code, flags=re.MULTILINE).rstrip("\n")
