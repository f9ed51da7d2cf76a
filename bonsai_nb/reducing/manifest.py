"""What a reproduction says about itself. Its hash covers every file and every other field."""

import hashlib
import json
import os
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, PositiveFloat, ValidationError

from bonsai_nb.core import limits
from bonsai_nb.core.errors import EditError, InputError, first_problem
from bonsai_nb.core.project import LEFTOVERS, is_dependencies
from bonsai_nb.core.snapshot import File, Files, Mode, inside_path, read_file
from bonsai_nb.reducing.inventory import MANIFEST
from bonsai_nb.reducing.oracle import Oracle
from bonsai_nb.reducing.packages import Manager
from bonsai_nb.running.reuse import FOLDER


class Entry(BaseModel):
    size: int
    sha256: str
    mode: Mode

    @classmethod
    def of(cls, file: File) -> Self:
        return cls(
            size=len(file.data), sha256=hashlib.sha256(file.data).hexdigest(), mode=file.mode
        )


class Manifest(BaseModel):
    format: Literal[1] = 1
    tool: str
    command: list[str] = Field(min_length=1)
    directory: str
    paths: dict[str, list[str]]  # variables that lead into the project
    variables: list[str]  # names only
    install: list[Manager]
    signature: str
    oracle: Oracle
    on_output: bool
    timeout: PositiveFloat
    platform: dict[str, str]
    folders: list[str] = []  # empty ones, which git and some archivers drop
    files: dict[str, Entry] = {}
    tree: str = ""

    def sealed(self, files: Files) -> Self:
        entries = {path: Entry.of(files[path]) for path in sorted(files) if files[path] != FOLDER}
        whole = self.model_copy(
            update={"files": entries, "folders": sorted(files.keys() - entries.keys())}
        )
        return whole.model_copy(update={"tree": whole._hash()})

    def _hash(self) -> str:
        fields = self.model_dump(mode="json", exclude={"tree"})
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()

    def file(self) -> File:
        return File(json.dumps(self.model_dump(mode="json"), indent=1).encode() + b"\n")

    def differences(self, files: Files) -> list[str]:
        found = [f"{MANIFEST} was edited"] * (
            self.tree != self._hash() or files[MANIFEST] != self.file()
        )
        for path in sorted({*files, *self.files} - {MANIFEST, *self.folders}):
            if path not in files:
                found.append(f"{path} was deleted")
            elif path not in self.files:
                found.append(f"{path} was added")
            elif (now := Entry.of(files[path])) != (then := self.files[path]):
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

    files, links, size = dict.fromkeys(manifest.folders, FOLDER), {}, 0
    listed = {folder / path for path in manifest.files}
    listed |= {above for path in listed for above in path.parents}
    pending = [folder]
    while pending:
        for path in pending.pop().iterdir():
            name = path.relative_to(folder).as_posix()
            if is_dependencies(path):
                links[name] = path
            elif path.name in LEFTOVERS and path not in listed:  # running it by hand leaves these
                continue
            elif path.is_dir() and not path.is_symlink():
                pending.append(path)
            elif (size := size + os.lstat(path).st_size) > limits.PROJECT_BYTES or len(
                files
            ) > limits.PROJECT_FILES:
                raise InputError(f"{folder} is larger than any reproduction can be.")
            else:
                files[name] = (
                    read_file(path) if path.is_file() or path.is_symlink() else None
                ) or File(b"")
    return manifest, files, links
