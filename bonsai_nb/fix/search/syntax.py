"""Mends for code that does not parse: Python 2, and slips of the keyboard."""

import ast
import difflib
import keyword
import re
from collections.abc import Iterator
from typing import NamedTuple

from bonsai_nb.core.edits import compiling_quietly

_LITERAL = re.compile(
    r'''\#[^\n]* | """(?:\\.|[^\\])*?""" | \'\'\'(?:\\.|[^\\])*?\'\'\'
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*\'''',
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPENS_BLOCK = r"\s*(async +)?(if|elif|else|for|while|def|class|try|except|finally|with)\b"
_TYPOGRAPHY = str.maketrans("“”„‘’\u00a0−–（），：", '"""\'\' --(),:', "\u200b\ufeff")
_STEPS = 30
PYTHON_2 = "Python 2"

# Each pattern is found where it is code, and its groups are then read from the real text.
_OLD_FORMS = (
    (r"(?m)^([ \t]*except +(?:[\w.]+|\([^)]*\))) *, *(\w+ *:)", "{0} as {1}"),
    (r"(?m)\b(raise +[\w.]+) *, *(.*\S)", "{0}({1})"),
    (r"(?m)\bexec +([^(\s].*\S)", "exec({0})"),
    (r"`([^`\n]+)`", "repr({0})"),
    (r"<>", "!="),
    (r"(?<![\w.])(\d+)[lL]\b", "{0}"),
    (r"(?<![\w.])(?<![eE][-+])0([0-7]{3,})\b(?!\.)", "0o{0}"),
    (r"(?<![\w.])(?<![eE][-+])0([1-7])\b(?!\.)", "{0}"),
    (r"""\b[uU]([rR]["'])""", "{0}"),
)
_OTHER_LANGUAGES = (
    (r"\belse +if\b|\belseif\b|\belsif\b", "elif"),
    (r" *&& *", " and "),
    (r" *\|\| *", " or "),
    (r"!==", "!="),
    (r"===", "=="),
    (r"=>", ">="),
    (r"=<", "<="),
    (r"(?m)(\w)\+\+;? *$", "{0} += 1"),
    (r"(?m)^( *)else +(?!if\b)([^:\s].*:) *$", "{0}elif {1}"),
    (r"(?m)^( *def +\w+) *:", "{0}():"),
    (r"!(?=[\w(])", "not "),
    (r"(?m)^( *)//", "{0}#"),
    (r"\b(\w+)( *[<>]=? *[\w.]+ +(?:and|or) +)(?=[<>])", "{0}{1}{0} "),
    (r"\b(\w+ *= *)([\d.]+ *, *[\d.]+)(?= *[,)])", "{0}({1})"),
    (r"(?<![\w.])(\d+(?:\.\d+)?)([a-df-ik-z])\b", "{0} * {1}"),
    (r"(?m)^( *)import +([\w, ]+?) +from +([\w.]+)", "{0}from {2} import {1}"),
)


class Parsed(NamedTuple):
    kind: str
    text: str


def error_in(text: str) -> SyntaxError | None:
    try:
        with compiling_quietly():
            ast.parse(text)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        pass
    return None


def parsing(text: str) -> Parsed | None:
    """The text, mended one error at a time until it parses."""
    kinds: list[str] = []
    for _ in range(_STEPS):
        error = error_in(text)
        if error is None:
            return Parsed(", ".join(dict.fromkeys(kinds)), text) if kinds else None
        tries = [Parsed(PYTHON_2, from_python_2(text))]
        tries += [Parsed("syntax", new) for new in _slips(text, error)]
        scored = [(_reach(found.text), found) for found in tries if found.text != text]
        reach, best = max(scored, key=lambda pair: pair[0], default=((0, 0), None))
        if best is None or reach <= _reach(text):
            return None
        kinds.append(best.kind)
        text = best.text
    return None


def _reach(text: str) -> tuple[float, float]:
    """How far Python reads. Within a line it is counted from the end, which a mend leaves be."""
    error = error_in(text)
    if error is None:
        return float("inf"), 0
    return error.lineno or 0, (error.offset or 0) - len((error.text or "").rstrip())


def from_python_2(text: str) -> str:
    for pattern, template in _OLD_FORMS:
        text = _substituted(text, pattern, template)
    text = _without_tuple_parameters(_with_print_calls(text))
    if isinstance(error_in(text), TabError):
        text = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(8), text)
    return text


def _masked(text: str) -> str:
    """The same length, with comments blank and nothing inside strings."""

    def mask(found: re.Match[str]) -> str:
        size = len(found[0])
        return " " * size if found[0][0] == "#" else '"' + "~" * (size - 2) + '"'

    return _LITERAL.sub(mask, text)


def _substituted(text: str, pattern: str, template: str) -> str:
    for found in reversed(list(re.finditer(pattern, _masked(text)))):
        groups = [text[slice(*found.span(n + 1))] for n in range(len(found.groups()))]
        text = text[: found.start()] + template.format(*groups) + text[found.end() :]
    return text


def _end_of(code: str, start: int, stops: str) -> int:
    """Where masked code next has one of `stops` outside brackets, or closes one of its own."""
    depth = 0
    for position in range(start, len(code)):
        character = code[position]
        depth += (character in "([{") - (character in ")]}")
        if depth < 0 or (not depth and character in stops and code[position - 1] != "\\"):
            return position
    return len(code)


def _with_print_calls(text: str) -> str:
    code = _masked(text)
    for found in reversed(
        list(re.finditer(r"(?m)(?:^|[:;])[ \t]*print\b[ \t]*(?![ \t=.,)])", code))
    ):
        start = found.end()
        end = start + len(code[start : _end_of(code, start, "\n;")].rstrip())
        if code[start : start + 1] == "(" and _end_of(code, start + 1, "") == end - 1:
            continue
        given, options = text[start:end], []
        if code[start:end].endswith(","):
            given, options = given[:-1].rstrip(), ['end=" "']
        if given.startswith(">>"):
            stream, _, given = given[2:].partition(",")
            options.append(f"file={stream.strip()}")
        arguments = ", ".join(filter(None, [given.strip(" "), *options]))
        text = f"{text[:start].rstrip()}({arguments}){text[end:]}"
    return text


def _without_tuple_parameters(text: str) -> str:
    """`lambda (key, count): count`."""
    for found in reversed(list(re.finditer(r"\blambda *\((\w+(?:, *\w+)+)\) *:", _masked(text)))):
        end = _end_of(_masked(text), found.end(), ",\n")
        body, names = text[found.end() : end], re.findall(r"\w+", found[1])
        whole = "_".join(names)
        for place, name in enumerate(names):
            body = _substituted(body, rf"(?<![\w.]){name}\b", f"{whole}[{place}]")
        text = f"{text[: found.start()]}lambda {whole}:{body}{text[end:]}"
    return text


def _slips(text: str, error: SyntaxError) -> Iterator[str]:
    """Likeliest first."""
    lines = text.split("\n")
    number = min(error.lineno or 1, len(lines)) - 1
    line, column = lines[number], max(0, (error.offset or 1) - 1)

    def at(place: int, new: str) -> str:
        return "\n".join([*lines[:place], new, *lines[place + 1 :]])

    if number and re.match(r"\s*\.[A-Za-z_]", line) and "#" not in lines[number - 1]:
        yield at(number - 1, lines[number - 1].rstrip() + " \\")  # a chain of methods goes on
    if isinstance(error, IndentationError):
        yield from (at(number, indent + line.lstrip()) for indent in _indents(lines, number, error))
        return
    code = _masked(line)
    end = len(code.rstrip())
    mended = "".join(
        real.translate(_TYPOGRAPHY) if real == seen else real
        for real, seen in zip(line, code, strict=True)
    )
    yield at(number, mended)
    if re.match(_OPENS_BLOCK, code):
        yield at(number, f"{line[:end].rstrip(';')}:{line[end:]}")
    for pattern, template in _OTHER_LANGUAGES:
        yield at(number, _substituted(line, pattern, template))
    if "==" in error.msg or re.match(r"\s*(if|elif|while|assert)\b", code) or "[" in code:
        for sign in re.finditer(r"(?<![=!<>:+\-*/])=(?!=)", code):
            is_assignment = _end_of(code, 0, "=") == sign.start() and not re.match(
                r"\s*(if|elif|while|assert)\b", code
            )
            if not is_assignment:
                yield at(number, f"{line[: sign.start()]}=={line[sign.end() :]}")
    if "unicodeescape" in error.msg:
        yield at(number, re.sub(r"""(?<!\w)(["'][^"']*\\[UuNx][^"']*["'])""", r"r\1", line))
    if "unterminated string" in error.msg:
        yield at(number, re.sub(r"""(?<!\w)'([^'"]*\w'[a-z][^'"]*)'(?!\w)""", r'"\1"', line))
        quote = line[column:].lstrip("rbfuRBFU")[:1]
        inside = re.search(r"""["']?(?=[)\]}]*:?\s*$)""", line[column + 1 :])
        if inside:
            yield at(
                number,
                line[: column + 1 + inside.start()] + quote + line[column + 1 + inside.end() :],
            )
    if "never closed" in error.msg or "comma" in error.msg or "does not match" in error.msg:
        yield from _closed(text)
    if "unmatched" in error.msg:
        yield at(number, line[:column] + line[column + 1 :])
    if "comma" in error.msg:
        start = sum(len(above) + 1 for above in lines[:number]) + column
        for gap in list(re.finditer(r"""(?<=[\w")\]}])(?=\s+[\w"(\[{])""", _masked(text)[start:]))[
            :8
        ]:
            yield f"{text[: start + gap.start()]},{text[start + gap.start() :]}"
    for word in re.finditer(r"\b[A-Za-z]{2,}\b", code):
        if not keyword.iskeyword(word[0]):
            for meant in difflib.get_close_matches(word[0].lower(), keyword.kwlist, 1, 0.8):
                if word.start() <= column + 1 or word[0].lower() == meant:
                    yield at(number, line[: word.start()] + meant + line[word.end() :])


def _closed(text: str) -> Iterator[str]:
    """With the bracket that is left open closed: where another closes it, or at a line's end."""
    code, opened = _masked(text), list[int]()
    for position, character in enumerate(code):
        if character in _CLOSERS:
            opened.append(position)
        elif character in ")]}" and opened:
            closer = _CLOSERS[code[opened.pop()]]
            if closer != character:
                yield text[:position] + closer + text[position:]
                yield text[:position] + closer + text[position + 1 :]
                return
    closers = "".join(_CLOSERS[code[position]] for position in reversed(opened))
    for end in (
        list(re.compile(r"(?m)(?<=[^\s,:(\[{]):? *$").finditer(code, opened[-1]))[:30]
        if opened
        else ()
    ):
        yield text[: end.start()] + closers + text[end.start() :]
        yield text[: end.start()] + closers[0] + text[end.start() :]


def _indents(lines: list[str], number: int, error: SyntaxError) -> list[str]:
    def indent(line: str) -> str:
        return line[: len(line) - len(line.lstrip())]

    above = [indent(line) for line in lines[:number] if _masked(line).strip()] or [""]
    if "expected an indented" in error.msg:
        # With more lines at the same depth, nothing says where the block should end.
        following = lines[number + 1] if number + 1 < len(lines) else ""
        is_alone = not following.strip() or indent(following) != indent(lines[number])
        is_clause = re.match(r"\s*(else|elif|except|finally)\b", following)
        return [above[-1] + "    "] if is_alone or is_clause else []
    if "unexpected indent" in error.msg:
        return [above[-1]]
    own = len(indent(lines[number]))
    return sorted(set(above), key=lambda other: (abs(len(other) - own), -len(other)))[:2]
