"""Code goes to a model and into the record with a placeholder for each secret, and comes back whole.

A placeholder is a salted hash of its value, and the value is kept nowhere: a later process gets it
back by hiding the user's own code again. The salt is in the record, and never in a prompt.
"""

import hmac
import json
import os
import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from bonsai_nb.core.errors import EditError
from bonsai_nb.core.secrets import REDACTED, Secrets
from bonsai_nb.core.snapshot import Changes, File, Files, file_hash

T = TypeVar("T")

_TAG = r"\[redacted-[0-9a-f]{8}\]"
# In place of a cell's outputs, so that the notebook is still a valid one.
_OUTPUTS = '[{"name": "stdout", "output_type": "stream", "text": "%s"}]'
_PLACEHOLDER = re.compile(re.escape(_OUTPUTS) % f"({_TAG})" + f"|({_TAG})")
_OUTPUTS_KEY = re.compile(r'"outputs"\s*:\s*(?=\[\s*\{)')


class Placeholders:
    def __init__(self, secrets: Secrets | None = None):
        self.secrets = secrets or Secrets()
        self.salts = [os.urandom(8).hex()]  # the first is in use; others came with a merged record
        self._values: dict[str, str] = {}  # by placeholder
        self._hidden: set[str] = set()

    @property
    def is_used(self) -> bool:
        return bool(self._values)

    def add_salt(self, salt: str) -> None:
        if salt not in self.salts:
            self.salts = [*self.salts, salt] if self.is_used else [salt]
            self._values |= {_tag(salt, value): value for value in list(self._hidden)}

    def learn(self, secrets: Secrets) -> None:
        self.secrets |= secrets

    def redact(self, text: str) -> str:
        return self.secrets.redact(text)

    def hide(self, code: str) -> str:
        """For what the user wrote."""
        self.secrets = self.secrets.with_texts(code)
        return self.secrets.replace(code, self._placeholder)

    def hide_known(self, text: str) -> str:
        """For what a model wrote. What it made up is no secret, and could never be found again."""

        def placeholder(value: str) -> str:
            is_known = value in self._hidden or self.secrets.knows(value)
            return self._placeholder(value) if is_known else value

        return self.secrets.replace(text, placeholder) if text else text

    def hide_file(self, path: str, file: File, is_users: bool = True) -> File:
        """A notebook also loses its outputs, which are the user's data."""
        if b"\0" in file.data:
            return file

        def hide(text: str) -> str:
            text = self._hide_outputs(text) if path.endswith(".ipynb") else text
            return self.hide(text) if is_users else self.hide_known(text)

        return _rewritten(file, hide)

    def restore(self, text: str) -> str:
        """A placeholder whose value is not known stays."""

        def value(found: re.Match[str]) -> str:
            return self._values.get(found[1] or found[2], found[0])

        return _PLACEHOLDER.sub(value, text) if "[redacted-" in text else text

    def restore_file(self, file: File) -> File:
        return _rewritten(file, self.restore) if placeholders_in(file) else file

    def to_store(self, path: str, file: File, is_users: bool) -> File:
        """With placeholders, it still counts as the real file in a snapshot's digest."""
        hidden = self.hide_file(path, file, is_users)
        return file if hidden is file else replace(hidden, stands_for=file_hash(path, file))

    def from_store(self, path: str, file: File) -> File:
        if not file.stands_for:
            return file
        real = File(self.restore_file(file).data, file.mode)
        return real if file_hash(path, real) == file.stands_for else file

    def require_kept(self, before: Files, changes: Changes) -> None:
        """Refuses a change that has a mask where a secret was."""
        for path, file in changes.items():
            old = before.get(path)
            if file and old and file.data.count(b"[redacted") > old.data.count(b"[redacted"):
                text = _text(old)
                values = (text[found.start : found.end] for found in self.secrets.find(text))
                if any(_text(file).count(value) < text.count(value) for value in values):
                    raise EditError(
                        f"That would write {REDACTED} over a secret in {path}. "
                        "Copy its placeholder exactly, or edit around it."
                    )

    def _placeholder(self, value: str) -> str:
        if value not in self._hidden:
            self._values |= {_tag(salt, value): value for salt in self.salts}
            self._hidden.add(value)
        return _tag(self.salts[0], value)

    def _hide_outputs(self, notebook: str) -> str:
        parts = []
        position = 0
        while key := _OUTPUTS_KEY.search(notebook, position):
            try:
                end = json.JSONDecoder().raw_decode(notebook, key.end())[1]
            except (ValueError, RecursionError):
                break
            outputs = notebook[key.end() : end]
            if not _PLACEHOLDER.fullmatch(outputs):
                outputs = _OUTPUTS % self._placeholder(outputs)
            parts += [notebook[position : key.end()], outputs]
            position = end
        return "".join([*parts, notebook[position:]])


def placeholders_in(file: File | None) -> int:
    return file.data.count(b"[redacted-") if file else 0


def with_texts(value: T, rewrite: Callable[[str], str]) -> T:
    """A copy of an event, a check or the like, with every text in it rewritten."""
    found: Any = value
    if isinstance(found, str):
        found = rewrite(found)
    elif isinstance(found, dict):
        found = {key: with_texts(item, rewrite) for key, item in found.items()}
    elif type(found) in (list, tuple):
        found = type(found)(with_texts(item, rewrite) for item in found)
    elif isinstance(found, BaseModel):
        found = found.model_copy(update=with_texts(dict(found), rewrite))
    elif is_dataclass(found) and not isinstance(found, type):
        parts = {part.name: getattr(found, part.name) for part in fields(found)}
        found = replace(found, **with_texts(parts, rewrite))
    return cast(T, found)


def _tag(salt: str, value: str) -> str:
    digest = hmac.digest(salt.encode(), value.encode(errors="surrogatepass"), "sha256")
    return f"[redacted-{digest.hex()[:8]}]"


def _text(file: File) -> str:
    return file.data.decode(errors="surrogateescape")


def _rewritten(file: File, rewrite: Callable[[str], str]) -> File:
    data = rewrite(_text(file)).encode(errors="surrogateescape")
    return file if data == file.data else replace(file, data=data)
