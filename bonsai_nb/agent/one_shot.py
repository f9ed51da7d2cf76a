"""The two jobs that take a single request and no tools: explaining a file, and a commit message."""

import re

from bonsai_nb.agent.working_copy import Copy, view
from bonsai_nb.core.edits import lines_of
from bonsai_nb.core.text import clip, fenced
from bonsai_nb.languages.functions import functions_of
from bonsai_nb.languages.table import language_of
from bonsai_nb.models.base import Request

_TYPES = (
    "feat",
    "fix",
    "docs",
    "style",
    "refactor",
    "perf",
    "test",
    "build",
    "ci",
    "chore",
    "revert",
)
_SUBJECT = re.compile(rf"""^[ \t`"'*]*((?:{"|".join(_TYPES)})(?:\([^()\n]+\))?!?: \S.*)""", re.M)


def explanation(copy: Copy, path: str, question: str) -> Request:
    """A file that does not fit is sent as its two ends and the names of its functions."""
    text = copy.redact(view(path, copy.file(path)))
    parts = [f"{path}:", fenced(clip(text, copy.room), language_of(path))]
    if len(text) > copy.room and language_of(path):
        names = ", ".join(span.name for span in functions_of(path, text))
        parts.append(f"Its functions: {clip(names, copy.room // 4)}")
    task = (
        copy.redact(question) or "Explain what this file is for, its main parts, and any pitfalls."
    )
    return Request(
        "You explain code briefly and exactly.", "\n\n".join([*parts, task]), max_tokens=700
    )


def commit_request(diffs: dict[str, str], hint: str, room: int) -> Request:
    """Each file gets its share of the room; what a small one leaves goes to the larger."""
    names = clip("\n".join(diffs), room // 5)
    room = room - len(names)
    shown = dict[str, str]()
    for index, path in enumerate(sorted(diffs, key=lambda path: len(diffs[path]))):
        share = room // (len(diffs) - index)
        shown[path] = clip(diffs[path], share) if share >= min(200, len(diffs[path])) else ""
        room -= len(shown[path])
    task = (
        "Write the commit message, and nothing else. Its first line is `type(scope): what it does`, "
        f"under 72 characters, with a type from: {', '.join(_TYPES)}. A short body may follow."
    )
    diff = fenced("".join(shown[path] for path in diffs), "diff")
    prompt = "\n\n".join(filter(None, [f"Staged files:\n{names}", diff, hint, task]))
    return Request("You write conventional commit messages.", prompt, max_tokens=200)


def commit_message(answer: str) -> str | None:
    """The conventional message in a reply, without the words and fences around it."""
    if not (found := _SUBJECT.search(answer)):
        return None
    opening = answer[found.start() : found.start(1)].strip()
    subject = found[1].rstrip().removesuffix(opening[::-1])
    body = "\n".join(map(str.rstrip, lines_of(answer[found.end() :].partition("```")[0])))
    message = f"{subject}\n\n{body.strip()}".strip()
    return "".join(c for c in message if c.isprintable() or c in "\n\t")
