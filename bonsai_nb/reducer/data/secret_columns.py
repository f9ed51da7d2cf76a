"""The values in data that stand in a column, or under a key, with a secret's name."""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from bonsai_nb.core import limits
from bonsai_nb.core.secret_shapes import (
    Named,
    is_likely,
    is_place,
    is_secret_name,
    is_stand_in,
    looks_random,
    named,
)
from bonsai_nb.core.snapshot import LINKED, Files
from bonsai_nb.languages.outline.data import MANIFESTS
from bonsai_nb.reducer.data.document import Datum, Document, MadeUp, Unreadable, is_plain
from bonsai_nb.reducer.data.formats import may_be_data, open_document
from bonsai_nb.run.toolchains import LOCKFILES

_TELLING = re.compile(rb"pass|pw|secret|token|key|auth|credential|cookie|_pat", re.IGNORECASE)
_PACKED = (".gz", ".parquet", ".pq", ".feather", ".arrow", ".xlsx", ".xlsm", ".npy", ".npz")
_TEXT_TABLES = (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat")
_HEAD = 4096  # bytes, among which a table's header is


def secret_values(document: Document) -> Iterator[Datum]:
    for key, value in document.under(lambda name: _is_password(name) or is_secret_name(name)):
        text = value.text.strip()
        # One or two letters are a flag, or a plain value that we put there.
        if len(text) < 3 or is_plain(text) or "${" in text or is_place(text):
            continue
        if not _is_password(key):  # a `key` or a `token` is often just a word
            is_secret = looks_random(text) or is_likely(key, text)
        elif key == value.column:
            is_secret = True
        else:  # further down may be a schema, with its types and limits
            is_secret = len(text) >= 6 and not is_stand_in(text)
        if is_secret:
            yield value


def _is_password(name: str) -> bool:
    return Named.PASSWORD in (named(name), named(name.removesuffix("s")))


def in_tables(files: Files, links: Mapping[str, Path]) -> frozenset[str]:
    """To hide in output. In JSON or YAML a name stands beside its value, so `Secrets` has those."""
    found: set[str] = set()
    for path, file in files.items():
        if path.lower().endswith(_PACKED):  # slow to open, so only one that something names
            name = posixpath.basename(path).encode(errors="replace")
            if not any(name in other.data for other in files.values()):
                continue
        elif not path.lower().endswith(_TEXT_TABLES):
            continue
        with contextlib.suppress(Unreadable, OSError):
            data = file.data
            if file == LINKED and path in links:
                with links[path].open("rb") as stream:
                    data = stream.read(_HEAD)
                    data += stream.read(limits.DATA_BYTES) if _may_hold(path, data) else b""
            if _may_hold(path, data[:_HEAD]):
                found.update(v.text.strip() for v in secret_values(open_document(path, data)))
    return frozenset(found)


def made_up(path: str, data: bytes, numbers: dict[str, int]) -> bytes:
    """`data`, without its secret values. `numbers` keeps equal values equal."""
    if not may_be_data(path) or posixpath.basename(path) in (*MANIFESTS, *LOCKFILES):
        return data
    if not _may_hold(path, data):
        return data
    if path.lower().endswith((".jsonl", ".ndjson")):  # as a table, it has only the outer keys
        lines = data.splitlines(keepends=True)
        return b"".join(made_up("line.json", line, numbers) for line in lines)
    try:
        document = open_document(path, data)
        values = list(secret_values(document))
    except Unreadable:
        return data
    plain = {v.unit: MadeUp(numbers.setdefault(v.text, len(numbers)) + 1) for v in values}
    return document.render(set(), plain) if plain else data


def _may_hold(path: str, data: bytes) -> bool:
    return path.lower().endswith(_PACKED) or bool(_TELLING.search(data.replace(b"\0", b"")))
