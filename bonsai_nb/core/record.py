"""The record is one append-only log of events. Its copies are merged by event id."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock
from pydantic import ValidationError

from bonsai_nb.core import limits
from bonsai_nb.core.errors import EditError, InputError, RecordError, first_problem
from bonsai_nb.core.events import EVENT, VERSION, AnyEvent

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
        name: [_parse_event(raw, f"{where}, event {i}") for i, raw in enumerate(log, 1)]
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


def _parse_event(raw: object, where: str) -> AnyEvent:
    try:
        event = EVENT.validate_python(raw)
    except ValidationError as error:
        raise damaged(where, first_problem(error)) from None
    except EditError as error:
        raise damaged(where, str(error).rstrip(".")) from None
    if event.sealed().id != event.id:
        raise damaged(where, "its content does not match its id")
    return event


def merge(*copies: Iterable[AnyEvent]) -> list[AnyEvent]:
    events = {event.id: event for copy in copies for event in copy}
    return sorted(events.values(), key=lambda event: (event.order, event.id))


def read_json(path: Path) -> Any:
    try:
        _require_size(path)
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise RecordError(f"{path} is not valid JSON: {error}") from None


def _require_size(path: Path) -> None:
    if path.stat().st_size > limits.RECORD_BYTES:
        raise RecordError(f"{path} is larger than {limits.RECORD_BYTES // limits.MB} MB.")


def notebook_sessions(
    notebook: Any, where: object, only: str | None = None
) -> dict[str, list[AnyEvent]]:
    """Merges the copies in a notebook's metadata and in its outputs."""
    try:
        outputs = [output for cell in notebook["cells"] for output in cell.get("outputs", [])]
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


class Journal:
    """The copy on disk, a line per event, which outlives a killed kernel and an unsaved notebook."""

    def __init__(self, path: Path):
        self.path = path
        self.ids: set[str] = set()
        self._position = self._line_number = 0
        self._torn = False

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
        if not self.path.exists() or self.path.stat().st_size < self._position:
            self.ids, self._position, self._line_number, self._torn = set(), 0, 0, False
            if not self.path.exists():
                return []
        _require_size(self.path)
        with self.path.open("rb") as stream:
            stream.seek(self._position)
            data = stream.read()
        *lines, unfinished = data.split(b"\n")
        if unfinished and not (self._line_number or lines):
            raise damaged(self.path, "it has no header line")
        events = []
        for index, line in enumerate(lines):
            where = f"{self.path}, line {self._line_number + index + 1}"
            if not line.strip() or _TORN in map(bytes.strip, lines[index : index + 2]):
                continue
            try:
                raw = json.loads(line)
            except (ValueError, RecursionError):
                raise damaged(where, "it is not JSON") from None
            if self._line_number + index == 0:
                _require_version(raw, self.path)
            else:
                events.append(_parse_event(raw, where))
        self._position += len(data) - len(unfinished)
        self._line_number += len(lines)
        self._torn = bool(unfinished)
        self.ids.update(event.id for event in events)
        return events

    def append(self, events: Iterable[AnyEvent]) -> None:
        """Call `read_new` first, under the same lock."""
        fresh = [event for event in events if event.id not in self.ids]
        if not fresh:
            return
        lines = [json.dumps(event.to_json()).encode() for event in fresh]
        if self._torn:
            lines[:0] = [b"", _TORN]
        elif not self._position:
            lines.insert(0, json.dumps({"version": VERSION}).encode())
        with self.path.open("ab") as stream:
            stream.write(b"\n".join(lines) + b"\n")
            self._position = stream.tell()
        self._line_number += len(lines)
        self._torn = False
        self.ids.update(event.id for event in fresh)
