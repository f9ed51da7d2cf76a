"""The record is one append-only log of events. Its copies are merged by event id."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock
from pydantic import ValidationError

from bonsai_nb.core import limits
from bonsai_nb.core.config import home
from bonsai_nb.core.errors import EditError, InputError, RecordError, first_problem
from bonsai_nb.core.events import (
    VERSION,
    AnyEvent,
    Drafted,
    Noted,
    Offered,
    Suggested,
    event_validator,
)
from bonsai_nb.core.inputs import read_input
from bonsai_nb.core.snapshot import fingerprint
from bonsai_nb.core.walk import project_root

METADATA_KEY = "bonsai_nb"
MIME = "application/vnd.bonsai-nb.record+json"
_TORN = b'{"torn": true}'  # follows a line that a killed process left unfinished


def damaged(where: object, why: object) -> RecordError:
    return RecordError(
        f"The record in {where} is damaged ({why}). It was left as it is. "
        "Restore it from a copy, or start afresh under another session name."
    )


def to_json(sessions: dict[str, Iterable[AnyEvent]]) -> dict[str, Any]:
    logs = {name: [event.to_json() for event in events] for name, events in sessions.items()}
    return {"version": VERSION, "sessions": logs}


def from_json(record: Any, where: object, only: str | None = None) -> dict[str, list[AnyEvent]]:
    _require_version(record, where)
    sessions = record.get("sessions")
    if not isinstance(sessions, dict) or not all(isinstance(s, list) for s in sessions.values()):
        raise damaged(where, "it has no list of events")
    return {
        name: _parse_events(dict(enumerate(log, 1)), where, "event")
        for name, log in sessions.items()
        if only in (None, name)
    }


def _require_version(record: Any, where: object) -> None:
    version = record.get("version") if isinstance(record, dict) else None
    if not isinstance(version, int) or version < 1:
        raise damaged(where, "it has no format version")
    if version > VERSION:
        raise RecordError(
            f"The record in {where} has format version {version}, newer than the {VERSION} that "
            "this bonsai_nb reads. It was left as it is. Upgrade bonsai_nb to open it."
        )


def _parse_events(numbered: dict[int, Any], where: object, unit: str) -> list[AnyEvent]:
    kinds = [raw.get("kind") for raw in numbered.values() if isinstance(raw, dict)]
    if kinds.count("grown") > limits.NODES:  # before the slow part
        raise RecordError(f"{where} has more than {limits.NODES:,} nodes.")
    return [_parse_event(raw, f"{where}, {unit} {number}") for number, raw in numbered.items()]


def _parse_event(raw: object, where: str) -> AnyEvent:
    try:
        event = event_validator().validate_python(raw)
    except ValidationError as error:
        raise damaged(where, first_problem(error)) from None
    except EditError as error:
        raise damaged(where, str(error).rstrip(".")) from None
    if event.sealed().id != event.id:
        raise damaged(where, "its content does not match its id")
    return _migrated(event) if isinstance(event, Noted) else event


def _migrated(note: Noted) -> AnyEvent:
    """Version 1 wrote three kinds of event as notes.

    No event refers to a note, so its id may change. Every copy of it gets the same new one.
    """
    stamp: dict[str, Any] = {"order": note.order, "time": note.time, "key": note.key}
    if note.text == "The command ended, and offered its result to `bonsai-nb apply`.":
        return Offered(node=next(iter(note.nodes), ""), **stamp).sealed()
    if note.key and note.text.startswith("Search terms: "):
        return Suggested(terms=note.text.removeprefix("Search terms: "), **stamp).sealed()
    if note.key.startswith("draft "):
        staged, _, message = note.text.partition("\n")
        return Drafted(staged=staged, message=message, **stamp).sealed()
    return note


def merge(*copies: Iterable[AnyEvent]) -> list[AnyEvent]:
    events = {event.id: event for copy in copies for event in copy}
    return sorted(events.values(), key=lambda event: (event.order, event.id))


def read_json(path: Path) -> Any:
    try:
        _require_size(path)
        if not (data := read_input(path, limits.RECORD_BYTES)).strip():
            raise RecordError(f"{path} is empty.")
        return json.loads(data)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise RecordError(f"{path} is not valid JSON: {error}") from None


def saved_content(notebook: Path | None) -> Any:
    """Of the notebook that we run in, which may be unknown, or new and still empty."""
    return read_json(notebook) if notebook and notebook.stat().st_size else {"cells": []}


def _require_size(path: Path) -> None:
    if path.stat().st_size > limits.RECORD_BYTES:
        raise RecordError(f"{path} is larger than {limits.RECORD_BYTES // limits.MB} MB.")


def notebook_sessions(
    notebook: Any, where: object, only: str | None = None
) -> dict[str, list[AnyEvent]]:
    """Merges the copies in a notebook's metadata and in its outputs."""
    try:
        cells = [] if "worksheets" in notebook else notebook["cells"]  # format 3 is older than we
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        copies = [output.get("data", {}).get(MIME) for output in outputs]
        copies.append(notebook.get("metadata", {}).get(METADATA_KEY))
    except (KeyError, TypeError, AttributeError):
        raise RecordError(f"{where} is not a Jupyter notebook.") from None
    sessions: dict[str, list[AnyEvent]] = {}
    for copy in copies:
        if copy is not None:
            for name, events in from_json(copy, where, only).items():
                sessions[name] = merge(sessions.get(name, []), events)
    return sessions


def records_of(path: Path) -> Path:
    """Where the command line keeps a project's journals: in our home, not in the project."""
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    folder = project_root(folder) or folder
    return home("data") / "sessions" / f"{folder.name}-{fingerprint(str(folder))}"


class Journal:
    """The copy on disk, a line per event, which outlives a killed kernel and an unsaved notebook."""

    def __init__(self, path: Path):
        self.path = path
        self._rewind()

    def _rewind(self) -> None:
        self.ids: set[str] = set()
        self._position = self._line_number = 0
        self._has_header = False
        self._opening = b""  # what the next write must start with, to end the last line

    @classmethod
    def of(cls, folder: Path, name: str) -> "Journal":
        return cls(folder / ".bonsai" / f"{quote(name, safe=' ')}.jsonl")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps out other kernels that have the same session open."""
        lock = FileLock(self.path.with_suffix(".lock"))
        try:
            if not self.path.parent.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                (self.path.parent / ".gitignore").write_text("*\n")
            lock.acquire()
        except OSError as error:
            raise RecordError(f"Cannot write the journal {self.path}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def read_new(self) -> list[AnyEvent]:
        data = self._unread()
        if not data:
            return []
        *lines, unfinished = data.split(b"\n")
        ended = len(lines)
        opening = b"\n" + _TORN + b"\n" if unfinished else b""
        if _is_json(unfinished):  # not torn: an editor has dropped the final line end
            lines = [*lines, unfinished]
            unfinished = b""
            opening = b"\n"
        numbered = {}
        for index, line in enumerate(lines):
            number = self._line_number + index + 1
            if line.strip() and _TORN not in map(bytes.strip, lines[index : index + 2]):
                try:
                    numbered[number] = json.loads(line)
                except (ValueError, RecursionError):
                    raise damaged(f"{self.path}, line {number}", "it is not JSON") from None
        has_header = self._has_header or bool(numbered)
        if numbered and not self._has_header:
            _require_version(numbered.pop(min(numbered)), self.path)
        if unfinished and not has_header:
            raise damaged(self.path, "it has no header line")
        events = _parse_events(numbered, self.path, "line")
        self._position += len(data) - len(unfinished)
        self._line_number += ended
        self._has_header = has_header
        self._opening = opening
        self.ids.update(event.id for event in events)
        return events

    def _unread(self) -> bytes:
        try:
            _require_size(self.path)
            with self.path.open("rb") as stream:
                if stream.seek(0, os.SEEK_END) < self._position:
                    self._rewind()
                stream.seek(self._position)
                return stream.read()
        except (FileNotFoundError, NotADirectoryError):
            self._rewind()
            return b""
        except OSError as error:
            raise RecordError(f"Cannot read the journal {self.path}: {error.strerror}.") from None

    def append(self, events: Iterable[AnyEvent]) -> None:
        """Call `read_new` first, under the same lock."""
        fresh = [event for event in events if event.id not in self.ids]
        if not fresh:
            return
        rows = [] if self._has_header else [{"version": VERSION}]
        rows += [event.to_json() for event in fresh]
        data = self._opening + "".join(f"{json.dumps(row)}\n" for row in rows).encode()
        try:
            self._position = _append_whole(self.path, data)
        except OSError as error:
            raise RecordError(f"Cannot write the journal {self.path}: {error.strerror}.") from None
        self._line_number += data.count(b"\n")
        self._has_header = True
        self._opening = b""
        self.ids.update(event.id for event in fresh)


def _append_whole(path: Path, data: bytes) -> int:
    """Returns the new size. On a full disk, leaves no part of `data` to be read as an event."""
    size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("ab") as stream:
            stream.write(data)
    except OSError:
        os.truncate(path, size)
        raise
    return size + len(data)


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True
