"""What a reduction keeps on disk, so that it can go on after any kind of end.

The search is a pure function of its input and of the outcomes so far. Each outcome is appended as
one line, and resuming is starting again with those answers at hand.
"""

import contextlib
import json
import os
import shutil
import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from bonsai_nb.core.config import home
from bonsai_nb.core.errors import InputError, RecordError
from bonsai_nb.core.snapshot import File, Files, Snapshot, fingerprint
from bonsai_nb.reducer.oracle import Oracle
from bonsai_nb.reducer.rejection import Rejection
from bonsai_nb.run.coverage import Idle


@dataclass(frozen=True)
class Tried:
    """What one run said about a draft."""

    rejection: Rejection | None = None
    reads: list[str] | None = None
    idle: Idle = field(default_factory=dict)
    oracle: Oracle | None = None  # where less data has changed the failure's message
    seconds: float = 0


_ANSWER = TypeAdapter(Tried)


class Cache:
    def __init__(self, folder: Path):
        self.folder = folder
        self._owner = FileLock(folder / "lock", timeout=0, thread_local=False)
        self._lock = threading.Lock()
        self._outcomes: dict[str, Tried] = {}
        self._rejections: dict[str, Tried] = {}
        self._shared: Path | None = None
        self._used: set[str] = set()
        self.runs = 0

    @property
    def used(self) -> int:
        """How many outcomes the search has asked for: the same with and without a cache."""
        return len(self._used)

    @property
    def unfinished(self) -> Path | None:
        """Where an interrupt left the best so far."""
        note = self.folder / "unfinished"
        return Path(os.fsdecode(note.read_bytes())) if note.exists() else None

    @unfinished.setter
    def unfinished(self, path: Path | None) -> None:
        (self.folder / "unfinished").write_bytes(os.fsencode(str(path)))

    @classmethod
    def begin(cls, place: Path, start: dict[str, Any], files: Files | None) -> "Cache":
        """With no files it cannot be resumed, and only keeps runs from being repeated."""
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        cache = cls(_folder("data", place) / name)
        cache.folder.mkdir(parents=True, mode=0o700)
        cache.claim()
        if files is None:
            return cache
        with (cache.folder / "files").open("wb") as stream:
            stream.writelines(file.data for file in files.values())
        index = [(path, len(file.data), file.mode) for path, file in files.items()]
        whole = start | {"files": index, "digest": Snapshot(files).digest}
        (cache.folder / "start.part").write_text(json.dumps(whole))
        (cache.folder / "start.part").replace(cache.folder / "start.json")
        return cache

    @classmethod
    def latest(cls, place: Path) -> "Cache":
        starts = _folder("data", place).glob("*/start.json")
        if not (found := max(starts, key=lambda path: path.stat().st_mtime_ns, default=None)):
            raise InputError(f"No unfinished reduction was started in {place}.")
        cache = cls(found.parent)
        cache.claim()
        return cache

    def claim(self) -> None:
        try:
            self._owner.acquire()
        except Timeout:
            raise InputError("That reduction is still running.") from None

    def load(self) -> tuple[dict[str, Any], dict[str, File]]:
        try:
            start = json.loads((self.folder / "start.json").read_bytes())
            with (self.folder / "files").open("rb") as stream:
                files = {path: File(stream.read(size), mode) for path, size, mode in start["files"]}
            if Snapshot(files).digest != start["digest"]:
                raise ValueError("its files have changed")
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise RecordError(
                f"The saved reduction is damaged ({error}). `bonsai-nb clean` removes it."
            ) from None
        for key, outcome, runs in _rows(self.folder / "outcomes"):
            self._outcomes[key] = outcome
            self.runs += runs
        return start, files

    def share_rejections(self, place: Path, *context: object) -> None:
        """Rejections hold for later reductions with the same context. Acceptances never do."""
        self._shared = _folder("cache", place) / fingerprint(*context)
        self._shared.parent.mkdir(parents=True, exist_ok=True)
        self._rejections = {
            key: outcome for key, outcome, _ in _rows(self._shared) if outcome.rejection
        }

    def recall(self, key: str) -> Tried | None:
        self._used.add(key)
        if key not in self._outcomes and key in self._rejections:
            self.note(key, self._rejections[key], runs=0)
        return self._outcomes.get(key)

    def note(self, key: str, outcome: Tried, is_lasting: bool = False, runs: int = 1) -> None:
        # The line end comes first, so that a line cut off by a kill spoils no other.
        row = "\n" + json.dumps([key, _ANSWER.dump_python(outcome), runs])
        is_shared = is_lasting and outcome.rejection
        with self._lock:
            for path in filter(
                None, [self.folder / "outcomes", self._shared if is_shared else None]
            ):
                with path.open("a") as stream:
                    stream.write(row)
            self._outcomes[key] = outcome
            self.runs += runs

    def release(self) -> None:
        self._owner.release()

    def remove(self) -> None:
        self.release()
        shutil.rmtree(self.folder, ignore_errors=True)


def _rows(path: Path) -> Iterator[tuple[str, Tried, int]]:
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError, TypeError, AttributeError):  # it is simply run again
            key, fields, runs = json.loads(line)
            if reason := fields.pop("reason", ""):  # format 1 kept only the sentence
                fields["rejection"] = {"kind": "predicate", "detail": reason}
            yield key, _ANSWER.validate_python(fields), runs


def _folder(kind: Any, place: Path | None) -> Path:
    folder = home(kind) / "reductions"
    return folder / f"{place.name}-{fingerprint(str(place))}" if place else folder


def clean(place: Path | None) -> int:
    """Removes the saved state of one folder's reductions, or of all. Returns how many there were."""
    count = 0
    for start in list(_folder("data", place).glob("*/lock" if place else "*/*/lock")):
        cache = Cache(start.parent)
        with contextlib.suppress(InputError):  # one that is running stays
            cache.claim()
            count += os.path.exists(start.with_name("start.json"))
            cache.remove()
    shutil.rmtree(_folder("cache", place), ignore_errors=True)
    if not place:
        shutil.rmtree(home("cache") / "downloads", ignore_errors=True)
    return count
