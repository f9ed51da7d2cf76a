"""The one reply parser. It would rather refuse a reply than lose a line of the user's code."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bonsai_nb.core.edits import (
    lines_of,
    parse_python,
    replace_once,
    rewrite,
    text_of,
    unix_newlines,
)
from bonsai_nb.core.errors import EditError
from bonsai_nb.core.paths import is_test_path
from bonsai_nb.core.snapshot import File, Snapshot
from bonsai_nb.languages.table import language_of
from bonsai_nb.models.merging import merge

_FENCE = re.compile(r"( *)(`{3,}|~{3,})([^`]*)$")
_SEARCH, _DIVIDER, _REPLACE = (
    re.compile(pattern)
    for pattern in (r"<{5,9} ?SEARCH\s*$", r"={5,9}\s*$", r">{5,9} ?REPLACE\s*$")
)
_PLACEHOLDER = re.compile(
    r"""^[(\[]?(\.\.\.|…)[)\]]?\s*($|\#|//|\w+\ \w+)
      | (\#|//|/\*|<!--)\W*(\.\.\.|…|(same\ as\ (before|above)|unchanged|as[ -]is)\W*$)
      | (\#|//|/\*|<!--).*\b(
          (rest|remainder)\ of\ (the\ |your\ )?(code|file|function|class|module|method|impl\w*)
          | (others?|rest|else|code|functions|methods|imports)\b.{0,25}(the\ same|unchanged|as\ before)
          | (existing|previous|other|remaining|original)\ (code|functions|methods)\s*(here|\W*$))""",
    re.VERBOSE | re.IGNORECASE,
)
_ASIDE = re.compile(r"\b(original|before|was|old|buggy|example|usage|output|try)\b", re.IGNORECASE)
_ANSWER = re.compile(r"fix|correct|new|now|after|updat|chang|replac", re.IGNORECASE)
_NOT_CODE = {"text", "txt", "console", "output", "sh", "bash", "shell", "plaintext", "pycon"}


class Block(NamedTuple):
    language: str
    label: str  # the fence's info string and the line above it, where a path would be
    text: str


def split_reasoning(reply: str) -> tuple[str, str]:
    """Returns (reasoning, answer). Some servers send only the closing tag."""
    reply = unix_newlines(reply)
    opened = reply.lstrip().startswith("<think>")
    for tag in re.finditer(r"^[ \t]*</think>|</think>[ \t]*$", reply, re.MULTILINE):
        fences = sum(1 for line in reply[: tag.start()].split("\n") if _FENCE.match(line))
        if opened or fences % 2 == 0:
            return reply[: tag.start()].strip().removeprefix("<think>").strip(), reply[tag.end() :]
    if opened:
        thought, _, answer = reply.lstrip().removeprefix("<think>").partition("</think>")
        return thought.strip(), answer
    return "", reply


def wanted(answer: str) -> list[str]:
    """The files and definitions that a reply with no code in it asks to see."""
    names = re.findall(r"(?m)^[\s`*-]*NEED:? +`?([\w./:()-]+)`?\W*$", answer)
    return [] if _has_edit(answer) else list(dict.fromkeys(names))[:4]


def declined(answer: str) -> str | None:
    """Why a reply has no edit, if it says that it has none."""
    found = re.search(r"(?ms)^[\s`*]*NO EDIT[`*]*:[`*]*(.*)", answer)
    return " ".join(found[1].split()) if found and not _has_edit(answer) else None


def _has_edit(answer: str) -> bool:
    return bool(re.search(r"(?m)^(<{5,9} ?SEARCH|@@ )", answer))


def split_blocks(answer: str) -> tuple[str, list[Block]]:
    """Returns the prose and the fenced blocks."""
    # Fences that share a line with the prose before them, or with the last line of code.
    if sum(1 for line in answer.split("\n") if _FENCE.match(line)) % 2 or not re.search(
        r"(?m)^ *```", answer
    ):
        answer = re.sub(r"(?m)(?<=[^`\s]) *(```\w*)$", r"\n\1", answer)
    lines, prose, blocks = answer.split("\n"), list[str](), list[Block]()
    position = 0
    while position < len(lines):
        opening = _FENCE.match(lines[position])
        if not opening:
            prose.append(lines[position])
            position += 1
            continue
        indent, fence, info = opening.groups()
        end = _closing_fence(lines, position, fence, len(indent))
        above = next((line for line in reversed(prose[-2:]) if line.strip()), "")
        body = "".join(line.removeprefix(indent) + "\n" for line in lines[position + 1 : end])
        language = re.split(r"[\s:]", info.strip().lower())[0]
        blocks.append(Block(language, f"{info}\n{above}", body))
        prose.append("")
        position = end + 1
    return re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip(), blocks


def _closing_fence(lines: list[str], start: int, fence: str, indent: int) -> int:
    """Models wrap a file that has fences of its own in a fence no longer than those."""
    depth = 1
    for position in range(start + 1, len(lines)):
        inner = _FENCE.match(lines[position])
        if not inner or not inner[2].startswith(fence) or len(inner[1]) > indent + 3:
            continue
        body = "\n".join(lines[start + 1 : position])
        in_string = any(body.count(quotes) % 2 for quotes in ('"""', "'''"))
        is_edit = any(map(_SEARCH.match, lines[start + 1 : position]))
        if in_string and not is_edit and not parse_python(textwrap.dedent(body)):
            if any(_FENCE.match(line) for line in lines[position + 1 :]):
                continue
        depth += 1 if inner[3].strip() else -1
        if depth == 0:
            return position
    raise EditError("A code fence is never closed, so the reply is cut off or ambiguous.")


def to_changes(
    answer: str, snapshot: Snapshot, shown: Sequence[str], may_remove: bool = False
) -> dict[str, File | None]:
    """Reads edits, a diff, or whole files or definitions. `shown` are the files in the prompt."""
    texts: dict[str, str] = {}

    def current(path: str) -> str:
        return texts.get(path) or (text_of(path, snapshot[path]) if path in snapshot else "")

    lines = answer.split("\n")
    edits = list(_search_and_replace(lines)) or list(hunks(lines))
    for number, (label, old, new) in enumerate(edits, 1):
        path = _path_in(label, snapshot, shown) or _only(
            shown if len(shown) == 1 else [p for p in shown if old.strip() in current(p)]
        )
        _refuse_placeholders(old, new)
        try:
            is_new_file = not old.strip() and not current(path)
            texts[path] = new if is_new_file else replace_once(current(path), old, new)
        except EditError as error:
            raise EditError(f"Edit {number}, in {path}, {error}. Nothing was changed.") from None
    if not edits:
        for path, text in _whole_files(answer, snapshot, shown):
            texts[path] = _as_file(path, current(path), text, may_remove)

    changes: dict[str, File | None] = {}
    for path, text in texts.items():
        file = rewrite(snapshot.changed(changes), path, text)
        if file != snapshot.get(path):
            changes[path] = file
    if not changes:
        raise EditError("The reply leaves the code unchanged.")
    return changes


def _search_and_replace(lines: list[str]) -> Iterator[tuple[str, str, str]]:
    label, position = "", 0
    while position < len(lines):
        line = lines[position]
        position += 1
        if not _SEARCH.match(line):
            if re.fullmatch(r"\W*([Ff]ile:\W*)?[\w./ -]+\.\w+\W*", line):
                label = line
            continue
        rest = range(position, len(lines))
        end = next((i for i in rest if _REPLACE.match(lines[i]) or _SEARCH.match(lines[i])), None)
        dividers = [i for i in range(position, end or 0) if _DIVIDER.match(lines[i])]
        if end is None or _SEARCH.match(lines[end]) or len(dividers) != 1:
            raise EditError("An edit lacks its ======= or its >>>>>>> REPLACE line, or has two.")
        old, new = lines[position : dividers[0]], lines[dividers[0] + 1 : end]
        yield label, "".join(f"{line}\n" for line in old), "".join(f"{line}\n" for line in new)
        position = end + 1


def hunks(lines: list[str]) -> Iterator[tuple[str, str, str]]:
    """A unified diff, found by its context, since models get the line numbers wrong."""
    label, has_fence = "", "```diff" in lines
    for position, line in enumerate(lines):
        if line.startswith("+++ "):
            label = line[4:].partition("\t")[0].removeprefix("b/")
        elif (line.startswith("@@") and (label or has_fence)) or _is_bare_diff(lines, position):
            hunk = []
            for i in range(position + 1, len(lines)):
                is_header = (
                    lines[i].startswith("--- ") and "".join(lines[i + 1 : i + 2])[:4] == "+++ "
                )
                if lines[i][:1] not in " +-\\" or is_header:
                    break
                hunk.append(lines[i])
            old, new = (
                "".join(f"{h[1:]}\n" for h in hunk if h[:1] in side) for side in (" -", " +")
            )
            yield label, old.strip("\n"), new.strip("\n")


def _is_bare_diff(lines: list[str], position: int) -> bool:
    following = "".join(lines[position + 1 : position + 2])
    return lines[position] == "```diff" and not following.startswith(("@@", "---", "diff "))


def _whole_files(
    answer: str, snapshot: Snapshot, shown: Sequence[str]
) -> Iterator[tuple[str, str]]:
    blocks = split_blocks(answer)[1]
    if not blocks and _defined(answer):  # bare code, with no fence
        blocks = [Block("", "", answer)]
    blocks = [block for block in blocks if block.text.strip()]
    found: dict[str, list[str]] = {}
    # Replies often quote the old code, and end with an example of use.
    for block in [
        b for b in blocks if _ANSWER.search(b.label) or not _ASIDE.search(b.label)
    ] or blocks:
        path = _path_in(block.label, snapshot, shown)
        if block.language not in _NOT_CODE or (path or shown[0]).endswith(block.language):
            names = _defined(block.text)
            homes = [p for p in shown if names & _defined(text_of(p, snapshot[p]))]
            homes = homes or [p for p in shown if _is_version_of(block.text, p, snapshot)]
            found.setdefault(path or _only(homes or shown), []).append(block.text)
    if not found:
        raise EditError("The reply holds no code.")
    for path, texts in found.items():
        old = text_of(path, snapshot[path]) if path in snapshot else ""
        texts = [text for text in texts if text.strip() not in old] or texts
        imports = [text for text in texts if re.fullmatch(r"((import|from) .*\n)+", text)]
        texts = [text for text in texts if _defined(text) & _defined(old)] or texts
        if len(set(texts) - set(imports)) > 1 and not all(map(_defined, texts)):
            raise EditError(f"The reply has {len(texts)} different code blocks for {path}.")
        yield from ((path, text) for text in dict.fromkeys(texts + imports))


def _is_version_of(text: str, path: str, snapshot: Snapshot) -> bool:
    """A cell may define nothing, and is then known by its words."""
    new, old = (set(re.findall(r"\w+", each)) for each in (text, text_of(path, snapshot[path])))
    return len(new & old) > len(new | old) / 2


def _as_file(path: str, old: str, new: str, may_remove: bool) -> str:
    _refuse_placeholders(old, new)
    try:
        if language_of(path):
            return merge(path, old, new, may_remove)
        if len(lines_of(new)) <= len(lines_of(old)) / 2:
            raise EditError("holds only a part of it")
    except EditError as error:
        raise EditError(f"The reply for {path} {error}.") from None
    return new


def _refuse_placeholders(old: str, new: str) -> None:
    known = [line.strip() for line in lines_of(old)]
    for line in map(str.strip, lines_of(new)):
        if line in known:
            known.remove(line)
        elif _PLACEHOLDER.search(line):
            raise EditError(f"The reply has a placeholder in place of code: {line[:80]}")


def _defined(text: str) -> set[str]:
    module = parse_python(textwrap.dedent(text))
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    return {node.name for node in ast.walk(module) if isinstance(node, kinds)} if module else set()


def named_path(label: str, snapshot: Snapshot) -> str | None:
    """The path that a block's label consists of, or that it mentions and the project has."""
    for line in label.split("\n"):
        bare = re.sub(r"^[\s#*`]*([Ff]ile(name)?:)?[\s*`]*|[\s*`:]*$", "", line)
        if path := next(
            (w for w in [bare, *re.findall(r"[\w./-]+\.\w+", line)] if w in snapshot), None
        ):
            return path
        if re.fullmatch(r"[\w./-]+\.[A-Za-z]\w*", bare):
            return bare.removeprefix("./")
    return None


def _path_in(label: str, snapshot: Snapshot, shown: Sequence[str]) -> str | None:
    path = named_path(label, snapshot)
    if path and path in snapshot:
        return path
    words = re.findall(r"[\w./-]+\.\w+", label)
    if matches := [p for p in shown if any(p.endswith("/" + word) for word in words)]:
        return _only(matches)
    # Models make up a name for a lone file.
    return path if path and (len(snapshot) > 1 or "/" in path or is_test_path(path)) else None


def _only(paths: Sequence[str]) -> str:
    if len(paths) != 1:
        raise EditError("The reply does not say which file to change.")
    return paths[0]
