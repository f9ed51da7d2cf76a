"""A report in Markdown as its prose and its blocks of code or output, in order."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from bonsai_nb.core.edits import parse_python
from bonsai_nb.core.lazy import markdown_it
from bonsai_nb.languages.table import parse

# What people paste with no fence around it. Markdown would take the first for a quotation.
_UNFENCED = re.compile(r" {0,3}(>>> ?\S|In \[\d*\]:|\$ \S|Traceback \(most recent call last\))")
_SCRIPT = re.compile(
    r"import \w|from [\w.]+ import |((const|let|var) )?\w+ ?= ?\S|(def )?[a-z_][\w.]*\(|class \w+[(:]"
)
# A word or a label parses too, so it takes more than that to end a script.
_LAST_LINE = re.compile(r"[);\]}] *((#|//).*)?$|^\s|^(assert|del) |^[\w.]+ = ")
_SENTENCE = re.compile(r"[A-Z][\w'’]*,? [A-Za-z]")
_PARAGRAPH = 100  # lines
_FENCE = re.compile(r"[\s>]*(`{3,}|~{3,})")
_LAST_FENCE = re.compile(r"(?<=[^`\n])```\Z")  # typed at the end of the block's last line
_FENCED_OR_PROSE = re.compile(
    r"(?m)(?P<fenced>^ *(?P<fence>`{3,}+)[^`\n]*\n(?s:.*?)(?:^ *(?P=fence)`*\s*?$|\Z))|^.+"
)
_TABLE = re.compile(r"(?m)^\|.*\n\|[ :|-]+\n(?:\|.*\n?)+")
# A result in a paragraph of its own, which ends the sentence above it.
_RESULT = re.compile(
    r"(?m)(?<=:) *\n\n(?:> )?(`[^`\n]+`|True|False|None|true|false|null|-?[\d.]+) *$"
)
# Lines of code between single backticks, which Markdown would run together.
_LONG_SPAN = re.compile(r"(?m)^`([^`\n]++(?:\n[^`\n]*+){1,200})` *$")
_LABEL = re.compile(r"\*\*([^*\n]+)\*\*:?\s*|__([^_\n]+)__:?\s*")


class Passage(NamedTuple):
    text: str
    heading: str  # the nearest above it
    is_block: bool = False
    info: str = ""  # what follows the opening fence
    lead: str = ""  # the prose that introduces a block


def passages(text: str) -> Iterator[Passage]:
    heading = lead = ""
    tokens = markdown_it.MarkdownIt("commonmark").disable(["html_block", "lheading"])
    previous = ""
    for token in tokens.disable("inline").parse("\n".join(_fenced_lines(text))):
        if token.type in ("fence", "code_block"):
            yield Passage(token.content, heading, True, token.info.strip(), lead)
            lead = ""
        elif token.type == "inline" and previous == "heading_open":
            heading, lead = token.content, ""
        elif token.type == "inline":
            prose = token.content
            if label := _LABEL.match(prose):
                heading = label[1] or label[2]
                prose = prose[label.end() :]
            if lead := prose:
                yield Passage(prose, heading)
        previous = token.type


def _fenced_lines(text: str) -> Iterator[str]:
    """Puts fences around the sessions, tracebacks and scripts that have none."""
    text = re.sub(r"<!--(?:(?!<!--|```).)*?-->", _unless_in_code, text, flags=re.DOTALL)
    text = _FENCED_OR_PROSE.sub(lambda found: found["fenced"] or _plain(found[0]), text)
    text = _RESULT.sub(lambda found: found[0] if _is_in_code(found) else f" {found[1]}", text)
    text = _LONG_SPAN.sub(lambda f: f[0] if _is_in_code(f) else f"```\n{f[1]}\n```", text)
    text = _LAST_FENCE.sub(lambda found: "\n```" if _is_in_code(found) else found[0], text.rstrip())
    lines = _TABLE.sub(_rows_as_sentences, text).split("\n")
    fence = ""
    position = 0
    while position < len(lines):
        line = lines[position]
        end = position
        if (found := _FENCE.match(line)) and "`" not in line[found.end() :]:
            if not fence:
                fence = found[1]
            elif found[1].startswith(fence) and not line[found.end() :].strip():
                fence = ""
        elif not fence:
            end = _end_of_code(lines, position) if line[:2] != "> " else _unquote(lines, position)
        yield from ["````", *lines[position:end], "````"] if end > position else [line]
        position = max(end, position + 1)


def _plain(line: str) -> str:
    """Without a form's ticked boxes, whose words are not the reporter's, or the HTML around code."""
    line = re.sub(r"^\s*(</?(details|summary)>.*|[-*] \[[xX]\] [^`]*$)", "", line)
    return re.sub(r"^<pre>(<code>)?|(</code>)?</pre>$", "\n```\n", line)


def _rows_as_sentences(table: re.Match[str]) -> str:
    """Each cell after its column's or row's name, if one of those is "Expected"."""
    head, _, *rows = (line.strip("| ").split("|") for line in table[0].strip().split("\n"))
    if all(len(row) == 2 for row in rows) and "expect" not in "".join(head).lower():
        head, *rows = map(list, zip(*rows, strict=False))
    if _is_in_code(table) or "expect" not in "".join(head).lower():
        return table[0]
    named = (zip(head, row, strict=False) for row in rows)
    return "".join(", ".join(f"{n.strip()}: {c.strip()}" for n, c in r) + ".\n\n" for r in named)


def _unless_in_code(comment: re.Match[str]) -> str:
    """An issue form's instructions are comments, but an example may be about one."""
    start = comment.start()
    is_alone = start == 0 or comment.string[start - 1] == "\n"
    return "" if is_alone and not _is_in_code(comment) else comment[0]


def _is_in_code(found: re.Match[str]) -> bool:
    return found.string.count("```", 0, found.start()) % 2 == 1


def _unquote(lines: list[str], start: int) -> int:
    """Takes the marks off a quotation that is a script, and gives its end."""
    if lines[start - 1].startswith(">") or not _SCRIPT.match(lines[start], 2):
        return start
    quoted = [line[2:] for line in takewhile(re.compile("> |>$").match, islice(lines, start, None))]
    if len(quoted) < 2 or not _is_code("\n".join(quoted)):
        return start
    lines[start : start + len(quoted)] = quoted
    return start + len(quoted)


def _is_code(text: str) -> bool:
    indented = "if 1:\n" if text.startswith((" ", "\t")) else ""
    return bool(re.search(r"[(=]|import ", text)) and bool(
        parse_python(indented + text) or not parse("tsx", text.encode(errors="replace")).has_error
    )


def _end_of_code(lines: list[str], start: int) -> int:
    is_script = _SCRIPT.match(lines[start]) and not (start and _SCRIPT.match(lines[start - 1]))
    if not is_script and not _UNFENCED.match(lines[start]):
        return start
    end = start
    while end < len(lines):
        last = min(len(lines), end + _PARAGRAPH) if is_script else len(lines)
        stop = next((i for i in range(end + 1, last) if _is_break(lines[i])), last)
        more = "\n".join(lines[end:stop]).strip("\n")
        if is_script:
            if not _is_code(more):  # a sentence may follow it at once
                last = next((i for i in range(end, stop) if _SENTENCE.match(lines[i])), stop)
                ends = (i for i in range(last, end, -1)[:10] if _LAST_LINE.search(lines[i - 1]))
                return next((i for i in ends if _is_code("\n".join(lines[end:i]).strip("\n"))), end)
        elif end > start and not _UNFENCED.match(more):
            break
        end = stop
    return end


def _is_break(line: str) -> bool:
    return not line.strip() or bool(_FENCE.match(line))
