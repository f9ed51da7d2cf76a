"""The tools that read and change files. They are pure: a change is returned, not written."""

import contextlib
import re
from dataclasses import replace
from pathlib import PurePosixPath

from bonsai_nb.agent.working_copy import Copy, ToolResult, view
from bonsai_nb.core import limits
from bonsai_nb.core.edits import (
    lines_of,
    replace_exact,
    replace_once,
    rewrite,
    text_of,
    unix_newlines,
)
from bonsai_nb.core.errors import BonsaiError, EditError, NoMatch
from bonsai_nb.core.snapshot import Changes, File, Snapshot
from bonsai_nb.core.text import some
from bonsai_nb.languages import notebook_text
from bonsai_nb.languages.parsing import newly_broken, syntax_error
from bonsai_nb.models.replies import hunks
from bonsai_nb.run import git

_NAMED = re.compile(r"^(?:--- (?:a/)?|\+\+\+ (?:b/)?|rename (?:from|to) )([^\t\n]+)", re.MULTILINE)


def read(copy: Copy, path: str, line: int = 1) -> ToolResult:
    """Lines have no numbers, which small models would copy into their edits."""
    if copy.relative(path) == ".":
        return _listing(copy, "", sorted(copy.snapshot))
    path = copy.path(path)
    if inside := copy.under(path):
        return _listing(copy, f"{path}/", inside)
    lines = lines_of(copy.text(path))
    if not lines:
        return ToolResult(f"{path} is empty.")
    if line > len(lines):
        raise EditError(f"{path} has only {len(lines)} lines.")
    first = max(line, 1)
    shown = list[str]()
    left = copy.room
    for text in lines[first - 1 :]:
        if shown and len(text) >= left:
            break
        shown.append(text if len(text) < left else f"{text[:left]} [... the line goes on]")
        left -= len(text) + 1
    last = first + len(shown) - 1
    more = f"; read on with line={last + 1}" if last < len(lines) else ""
    return ToolResult("\n".join([f"{path}, lines {first}-{last} of {len(lines)}{more}:", *shown]))


def _listing(copy: Copy, prefix: str, paths: list[str]) -> ToolResult:
    names = dict.fromkeys("".join(path.removeprefix(prefix).partition("/")[:2]) for path in paths)
    return ToolResult(f"{prefix or './'} is a folder with:\n" + "\n".join(names))


def write(copy: Copy, path: str, content: str) -> ToolResult:
    if path.rstrip().endswith("/"):
        raise EditError("Name a file. Its folders are made for it.")
    path = copy.path(path)
    file = _stored(copy, path, unix_newlines(content))
    if path not in copy.snapshot and not path.endswith(".ipynb"):
        file = File(
            copy.placeholders.restore(content).encode()
        )  # there are no line ends to keep to
    outcome = _changed(copy, {path: file})
    if not path.endswith(".ipynb") and (error := syntax_error(path, content)):
        return replace(outcome, text=f"{outcome.text} It may not parse ({error}).")
    return outcome


def edit(copy: Copy, path: str, old: str, new: str) -> ToolResult:
    path = copy.path(path)
    old = unix_newlines(old)
    new = unix_newlines(new)
    text = copy.text(path)
    refusal = None
    for replacing in (replace_exact, replace_once):
        try:
            edited = replacing(text, old, new)
        except EditError as error:
            advice = (
                " Read it again, and copy the text exactly." if isinstance(error, NoMatch) else ""
            )
            raise refusal or EditError(f"In {path}, `old` {error}.{advice}") from None
        try:
            if edited is not None:
                return _changed(copy, {path: _stored(copy, path, edited)})
        except EditError as error:  # indenting `new` like the line that it replaces may mend it
            refusal = refusal or error
    assert refusal
    raise refusal


def patch(copy: Copy, diff: str) -> ToolResult:
    """By git if the diff is exact, else by each hunk's context: models miscount lines."""
    diff = re.sub(r"\A\s*```\w*\n|^```\s*\Z", "", unix_newlines(diff), flags=re.MULTILINE)
    paths = {copy.path(name) for name in _NAMED.findall(diff) if _is_header(name, diff)}
    if not paths:
        raise EditError("The diff names no file. It needs `--- a/PATH` and `+++ b/PATH` lines.")
    before = {path: copy.text(path) for path in paths if path in copy.snapshot}
    after: dict[str, str | None] = {}
    if _counts_agree(diff):  # git would drop the lines beyond a count, and say nothing
        with contextlib.suppress(BonsaiError):
            views = Snapshot({path: File(text.encode()) for path, text in before.items()})
            found = git.patched(views, diff.encode())
            after = {
                copy.path(p): file.data.decode() if file else None for p, file in found.items()
            }
    after = after or _by_context(copy, diff, before)
    moved = {before[p]: copy.snapshot[p] for p, text in after.items() if text is None}
    changes = {
        path: None
        if text is None
        else (path not in before and moved.get(text)) or _stored(copy, path, text)
        for path, text in after.items()
    }
    return _changed(copy, changes)


def _is_header(name: str, diff: str) -> bool:
    """A removed SQL comment also starts with three dashes."""
    quoted = re.escape(name)
    form = rf"^--- (a/)?{quoted}.*\n\+\+\+ |^--- .*\n\+\+\+ (b/)?{quoted}|^rename \w+ {quoted}"
    return name != "/dev/null" and bool(re.search(form, diff, re.MULTILINE))


def _counts_agree(diff: str) -> bool:
    for section in re.split(r"^diff --git .*|^--- .*\n\+\+\+ .*", diff, flags=re.MULTILINE):
        _, *parts = re.split(r"^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@.*\n", section, flags=re.M)
        for old, new, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            signs = [line[:1] or " " for line in body.rstrip("\n").split("\n")]
            counted = [signs.count(" ") + signs.count(sign) for sign in "-+"]
            if counted != [int(old or 1), int(new or 1)]:
                return False
    return True


def _by_context(copy: Copy, diff: str, before: dict[str, str]) -> dict[str, str | None]:
    if re.search(r"^(\+\+\+ /dev/null|rename )", diff, re.MULTILINE):
        raise EditError("The patch does not apply. Use delete or rename for whole files.")
    body = diff[diff.find("\n@@") + 1 :].rstrip("\n")
    if stray := re.search(r"^(?![-+ \\]|@@|diff |index |new file |$).*", body, re.MULTILINE):
        raise EditError(f"This line of the diff lacks its space, + or -: {stray[0][:80]}")
    texts: dict[str, str] = {}
    for number, (label, old, new) in enumerate(hunks(diff.split("\n")), 1):
        path = copy.path(label)
        if path not in before and path not in texts and not old:
            texts[path] = f"{new}\n"
            continue
        try:
            texts[path] = replace_once(texts.get(path) or copy.text(path), old, new)
        except EditError as error:
            raise EditError(f"Hunk {number}, for {path}: {str(error).rstrip('.')}.") from None
    if not texts:
        raise EditError("The diff has no hunk. Each starts with a line `@@`.")
    return dict(texts)


def delete(copy: Copy, path: str) -> ToolResult:
    path = copy.path(path)
    return _changed(copy, dict.fromkeys(_files_at(copy, path)))


def rename(copy: Copy, path: str, to: str) -> ToolResult:
    path = copy.path(path)
    is_into = to.rstrip().endswith("/") and path in copy.snapshot
    to = copy.path(to.rstrip() + PurePosixPath(path).name if is_into else to)
    if to in copy.snapshot or copy.under(to) or to.startswith(f"{path}/"):
        raise EditError(f"{to} is in the way. Delete it first, or choose another name.")
    sources = _files_at(copy, path)
    if any(copy.snapshot[source].mode == "link" for source in sources):
        raise EditError("A symbolic link would lead somewhere else once it is moved.")
    moved = {copy.path(to + source.removeprefix(path)): copy.snapshot[source] for source in sources}
    return ToolResult(f"Renamed {path} to {to}.", {**dict.fromkeys(sources), **moved})


def _files_at(copy: Copy, path: str) -> list[str]:
    if not (inside := copy.under(path)):
        copy.file(path)
    return inside or [path]


def _stored(copy: Copy, path: str, text: str) -> File:
    """The file that reads as `text`, unless that would break it or lose what the model never saw."""
    file = copy.snapshot.get(path)
    old = view(path, file) if file else None
    text = copy.placeholders.restore(text)
    if error := newly_broken(path, old, text):
        raise EditError(f"Nothing was changed: {path} would not parse ({error}).")
    if file and text == old:
        return file
    if path.endswith(".ipynb"):
        text = notebook_text.with_cells(path, text_of(path, file) if file else "", text)
    stored = rewrite(copy.snapshot, path, text)
    if not path.endswith(".ipynb"):
        stored = _ending_like(text, stored)
    if len(stored.data) > limits.FILE_BYTES:
        raise EditError(f"{path} would be larger than {limits.FILE_BYTES // limits.MB} MB.")
    return stored


def _ending_like(text: str, file: File) -> File:
    """`rewrite` keeps to a file's final newline or its lack, which here may be the very change."""
    data = file.data
    if text.endswith("\n") and not data.endswith((b"\n", b"\r")):
        data += b"\r\n" if b"\r\n" in data else b"\n"
    elif not text.endswith("\n"):
        data = data.removesuffix(b"\n").removesuffix(b"\r")
    return File(data, file.mode)


def _changed(copy: Copy, wanted: Changes) -> ToolResult:
    changes = {path: file for path, file in wanted.items() if file != copy.snapshot.get(path)}
    if not changes:
        raise EditError("That changes nothing.")
    copy.placeholders.require_kept(copy.snapshot, changes)
    folders = {str(above) for path in changes for above in PurePosixPath(path).parents}
    if clash := min(folders & changes.keys(), default=None):
        raise EditError(f"{clash} cannot be both a file and a folder.")
    return ToolResult(describe(copy.snapshot, changes), changes)


def describe(before: Snapshot, changes: Changes) -> str:
    groups: dict[str, list[str]] = {}
    for path, file in sorted(changes.items()):
        verb = "Deleted" if not file else "Changed" if path in before else "Created"
        groups.setdefault(verb, []).append(path)
    return " ".join(f"{verb} {some(paths)}." for verb, paths in groups.items())
