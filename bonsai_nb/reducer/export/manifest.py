"""What a reproduction says about itself. Its hash covers every file and every other field."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, PositiveFloat, ValidationError

from bonsai_nb.core import walk
from bonsai_nb.core.errors import EditError, InputError, first_problem
from bonsai_nb.core.project import require_room
from bonsai_nb.core.snapshot import FOLDER, File, Files, Mode, inside_path, read_file
from bonsai_nb.core.walk import MANIFEST
from bonsai_nb.reducer.managers import Manager
from bonsai_nb.reducer.oracle import Oracle

_Seed = Annotated[str, Field(pattern="^PYTHONHASHSEED$")]


class Checksum(BaseModel):
    size: int
    sha256: str
    mode: Mode

    @classmethod
    def of(cls, file: File) -> Self:
        return cls(
            size=len(file.data), sha256=hashlib.sha256(file.data).hexdigest(), mode=file.mode
        )


class Manifest(BaseModel):
    format: Literal[1, 2] = 1  # 2 only where it says something that format 1 cannot
    tool: str
    command: list[str] = Field(min_length=1)
    directory: str
    paths: dict[str, list[str]]  # variables that lead into the project
    variables: list[str]  # names only
    environment: dict[_Seed, str] = {}  # it makes a flaky failure certain
    install: list[Manager]
    signature: str
    oracle: Oracle
    on_output: bool
    timeout: PositiveFloat
    platform: dict[str, str]
    folders: list[str] = []  # empty ones, which git and some archivers drop
    files: dict[str, Checksum] = {}
    tree: str = ""

    def sealed(self, files: Files) -> Self:
        entries = {
            path: Checksum.of(files[path]) for path in sorted(files) if files[path] != FOLDER
        }
        whole = self.model_copy(
            update={"files": entries, "folders": sorted(files.keys() - entries.keys())}
        )
        return whole.model_copy(update={"tree": whole._hash()})

    def _fields(self) -> dict[str, Any]:
        newer: Any = {"environment": True, "oracle": {"hangs", "attempts"}}
        return self.model_dump(mode="json", exclude=newer if self.format == 1 else None)

    def _hash(self) -> str:
        fields = {name: value for name, value in self._fields().items() if name != "tree"}
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()

    def file(self) -> File:
        return File(json.dumps(self._fields(), indent=1).encode() + b"\n")

    def differences(self, files: Files) -> list[str]:
        is_intact = self.tree == self._hash() and files[MANIFEST] == self.file()
        found = [] if is_intact else [f"{MANIFEST} was edited"]
        for path in sorted({*files, *self.files} - {MANIFEST, *self.folders}):
            if path not in files:
                found.append(f"{path} was deleted")
            elif path not in self.files:
                found.append(f"{path} was added")
            elif (now := Checksum.of(files[path])) != (then := self.files[path]):
                found.append(
                    f"{path} " + ("has another mode" if now.sha256 == then.sha256 else "was edited")
                )
        return found + [f"{path} was added" for path in self.folders if files[path] != FOLDER]


def read_reproduction(folder: Path) -> tuple[Manifest, dict[str, File], dict[str, Path]]:
    """Its manifest, its files, and the dependencies that someone has installed in it."""
    try:
        manifest = Manifest.model_validate(json.loads((folder / MANIFEST).read_bytes()))
        places = [
            manifest.directory,
            *manifest.folders,
            *(p for ps in manifest.paths.values() for p in ps),
        ]
        for place in set(places) - {"", "."}:
            inside_path(place)
    except OSError:
        raise InputError(f"{folder} is not a reproduction: it has no {MANIFEST}.") from None
    except ValidationError as error:
        raise InputError(
            f"{MANIFEST} is damaged, or from a newer release: {first_problem(error)}."
        ) from None
    except (ValueError, EditError, RecursionError) as error:
        raise InputError(f"{MANIFEST} is damaged: {error}") from None

    files = dict.fromkeys(manifest.folders, FOLDER)
    links: dict[str, Path] = {}
    listed = {folder / path for path in manifest.files}
    listed |= {above for path in listed for above in path.parents}
    size = 0

    def belongs(entry: walk.Entry) -> bool:  # running it by hand leaves caches
        return entry.kind not in ("leftover", "dependency") or entry.path in listed

    for entry in walk.Walk(folder).through(lambda entry: entry.is_folder and belongs(entry)):
        if entry.kind == "dependency":
            links[entry.name] = entry.path
        elif belongs(entry) and not entry.is_folder:
            size += entry.size
            require_room(folder, len(files), size, "No reproduction is that large.")
            is_readable = entry.path.is_file() or entry.path.is_symlink()
            files[entry.name] = (read_file(entry.path) if is_readable else None) or File(b"")
    return manifest, files, links
