"""The only code that writes to the user's project: all of a change, or none of it.

A plan is saved before anything is written, and its suffix says how far the work has come:

    .staging    new files and copies of the old ones are being made, under other names
    .swapping   they are being renamed into place
    .done       every file is in place; the record is due its event, and the copies can go

If the process is killed, `recover` finishes a plan that is done, and takes back any other.
Each of its steps can be repeated, so it may be killed too.
"""

import contextlib
import glob
import hashlib
import json
import os
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from bonsai_nb.core import backups
from bonsai_nb.core.config import home
from bonsai_nb.core.errors import BonsaiError, ConflictError, Outdated
from bonsai_nb.core.events import AnyEvent
from bonsai_nb.core.record import Journal
from bonsai_nb.core.snapshot import Changes, File, inside_path, read_file, write_file


class _Step(BaseModel):
    path: str
    stage: str  # the new file until it is renamed; with ".old", a copy of the one that it replaces
    existed: bool
    wanted: str  # the new file's digest, or nothing if it is deleted


class _Plan(BaseModel):
    folder: Path
    backup: Path
    steps: list[_Step]
    made: list[str]  # folders that the new files need
    displaced: dict[str, int]  # folders whose place a file takes, with their modes
    emptied: list[str]  # folders that go at the end, if they are empty
    journal: Path | None
    event: AnyEvent | None


def write_changes(
    folder: Path,
    expected: Changes,
    wanted: Changes,
    *,
    permissions: Mapping[str, int] = {},
    emptied: Sequence[str] = (),
    journal: Journal | None = None,
    event: AnyEvent | None = None,
) -> list[str]:
    """Turns each `expected` file into the `wanted` one, and returns the paths it wrote.

    `permissions` are for files and folders that come back after being deleted. The `journal`,
    whose lock the caller holds, gets the sealed `event` if and only if the files change.
    """
    if lacking := [
        path for path, file in [*expected.items(), *wanted.items()] if file and file.stands_for
    ]:
        raise ConflictError(
            f"Nothing was changed: the record leaves out a secret or a notebook's outputs in "
            f"{', '.join(sorted(set(lacking)))}, which the project does not have. "
            "Run the fix again, with --apply."
        )
    try:
        with _locked():
            paths = _paths_to_write(folder, expected, wanted)
            changes = {path: wanted[path] for path in paths}
            tag = f".bonsai-{uuid.uuid4().hex[:8]}"
            plan = _Plan(
                folder=folder,
                backup=backups.new_folder(folder),
                steps=list(_steps(folder, expected, changes, tag)),
                made=missing_folders(folder, changes),
                displaced=dict(_displaced(folder, changes)),
                emptied=list(emptied),
                journal=journal.path if journal else None,
                event=event,
            )
            saved = _pending() / f"{tag[1:]}.staging"
            try:
                saved.write_text(json.dumps(plan.model_dump(), default=str))
                backups.write(plan.backup, {path: expected[path] for path in paths})
                _stage(plan, changes, permissions)
                saved.rename(saved.with_suffix(".swapping"))
                _swap(plan, permissions)
                saved.with_suffix(".swapping").rename(saved.with_suffix(".done"))
            except BaseException:  # a full disk, or Ctrl-C
                for reached in _pending().glob(f"{saved.stem}.*"):
                    _take_back(plan, reached)
                raise
            try:
                if journal and event:
                    journal.append([event])
            except BonsaiError:
                _take_back(plan, saved.with_suffix(".done"))
                raise
            _finish(plan)
            saved.with_suffix(".done").unlink()
            backups.prune(folder)
    except OSError as error:
        raise ConflictError(f"Nothing was changed: {error}") from None
    return paths


def recover() -> dict[Path, bool]:
    """Settles what a killed process left. Says of each project whether its change was finished."""
    settled: dict[Path, bool] = {}
    if not any(_pending().glob("*.*")):
        return settled
    done: dict[Path, _Plan] = {}
    try:
        with _locked():  # so whoever saved these plans is gone
            for saved in sorted(_pending().glob("*.*")):
                try:
                    plan = _Plan.model_validate(json.loads(saved.read_text()))
                except ValueError:  # killed while saving it
                    saved.unlink()
                    continue
                if saved.suffix == ".done":
                    _finish(plan)
                    done[saved] = plan
                    settled[plan.folder] = True
                elif plan.folder.is_dir():  # else it waits for its disk to come back
                    _take_back(plan, saved)
                    settled[plan.folder] = False
        # Writers take a journal's lock before ours, so ours is let go first.
        for saved, plan in done.items():
            if plan.journal and plan.event and plan.journal.exists():
                journal = Journal(plan.journal)
                with journal.locked():
                    journal.read_new()
                    journal.append([plan.event])
            saved.unlink(missing_ok=True)
    except OSError as error:
        raise ConflictError(
            f"An apply or undo was cut short, and is not settled: {error}"
        ) from None
    return settled


def _pending() -> Path:
    return home("data") / "applying"


def _locked() -> FileLock:
    _pending().mkdir(parents=True, exist_ok=True)
    return FileLock(_pending().with_suffix(".lock"))


def missing_folders(folder: Path, changes: Changes) -> list[str]:
    written = folders_above(path for path, file in changes.items() if file)
    return [name for name in written if not (folder / name).is_dir()]


def folders_above(paths: Iterable[str]) -> list[str]:
    """Outermost first."""
    return sorted({above.as_posix() for path in paths for above in Path(path).parents[:-1]})


def permissions_of(folder: Path, paths: list[str]) -> dict[str, int]:
    """Of these files, and of the folders that deleting them may leave empty."""
    found = (path for path in [*folders_above(paths), *paths] if (folder / path).exists())
    return {path: (folder / path).stat().st_mode & 0o777 for path in found}


def _remove_empty(folder: Path, names: Iterable[str]) -> None:
    for path in (folder / name for name in sorted(names, reverse=True)):
        with contextlib.suppress(OSError):  # the user has put something there
            if path.resolve() == path and path != Path.cwd():
                path.rmdir()


def file_at(path: Path) -> File | None:
    if path.is_symlink() or path.is_file():
        return read_file(path)
    if path.exists() and not path.is_dir():  # reading a pipe would never end
        raise ConflictError(f"Nothing was changed: {path} is not a plain file.")
    return None


def _paths_to_write(folder: Path, expected: Changes, wanted: Changes) -> list[str]:
    paths, conflicts = list[str](), list[str]()
    deleted = {path.casefold(): folder / path for path, file in wanted.items() if not file}
    for path in sorted(wanted):
        target = folder / inside_path(path)
        if target.parent.resolve() != target.parent:
            raise ConflictError(f"Nothing was changed: {path} is behind a symbolic link.")
        current, twin = file_at(target), wanted[path] and deleted.get(path.casefold())
        if twin and twin.exists() and target.exists() and twin.samefile(target):
            current = None  # a disk that ignores case shows the old name under the new one
        if current != wanted[path]:
            (paths if current == expected[path] else conflicts).append(path)
    if conflicts:
        raise Outdated(f"Nothing was changed: {', '.join(conflicts)} changed in the meantime.")
    return paths


def _steps(folder: Path, expected: Changes, changes: Changes, tag: str) -> Iterator[_Step]:
    for number, path in enumerate(changes):
        # Staged in the nearest folder that is there both before and after the change.
        above = folders_above([path])
        lasting = takewhile(lambda name: name not in changes and (folder / name).is_dir(), above)
        stage = Path(max(lasting, default=""), f"{tag}-{number}").as_posix()
        existed = expected[path] is not None
        yield _Step(path=path, stage=stage, existed=existed, wanted=_digest(changes[path]))


def _digest(file: File | None) -> str:
    return hashlib.sha256(file.mode.encode() + file.data).hexdigest() if file else ""


def _displaced(folder: Path, changes: Changes) -> Iterator[tuple[str, int]]:
    """Innermost first."""
    for path, file in changes.items():
        if file and (folder / path).is_dir() and not (folder / path).is_symlink():
            for inner, _, _ in os.walk(folder / path, topdown=False):
                name = Path(inner).relative_to(folder).as_posix()
                yield name, stat.S_IMODE(os.stat(inner).st_mode)


def _stage(plan: _Plan, changes: Changes, permissions: Mapping[str, int]) -> None:
    """Writes all that takes room, so that only renames are left, and they can go back."""
    for step in plan.steps:
        target = plan.folder / step.path
        stage = plan.folder / step.stage
        if file := changes[step.path]:
            write_file(stage, file)
            if step.path in permissions and file.mode != "link":
                stage.chmod(permissions[step.path])
        if step.existed:
            shutil.copy2(target, f"{stage}.old", follow_symlinks=False)
            if file and file.mode != "link" and not target.is_symlink():
                _keep_ownership(target, stage)
                _keep_ownership(target, Path(f"{stage}.old"))


def _swap(plan: _Plan, permissions: Mapping[str, int]) -> None:
    """Deletions come first, as a file may take a folder's place, or a folder a file's."""
    folder = plan.folder
    deleted = {step.path for step in plan.steps if not step.wanted}
    for path in deleted:
        (folder / path).unlink()
    for name in plan.displaced:
        (folder / name).rmdir()  # which fails if it holds anything of the user's
    for name in plan.made:
        (folder / name).mkdir()
        if name in permissions and name not in deleted:
            (folder / name).chmod(permissions[name] | stat.S_IRWXU)
    for step in plan.steps:
        if step.wanted:
            (folder / step.stage).replace(folder / step.path)


def _take_back(plan: _Plan, saved: Path) -> None:
    if saved.suffix != ".staging":
        saved = saved.rename(saved.with_suffix(".swapping"))
        for step in plan.steps:
            if step.wanted:
                _put_back(plan, step)
        _remove_empty(plan.folder, plan.made)
        for name, mode in reversed(plan.displaced.items()):
            if not os.path.lexists(plan.folder / name):
                (plan.folder / name).mkdir(mode)
        for step in plan.steps:
            if not step.wanted:
                _put_back(plan, step)
        saved = saved.rename(saved.with_suffix(".staging"))
    _tidy(plan)
    shutil.rmtree(plan.backup, ignore_errors=True)
    saved.unlink()


def _put_back(plan: _Plan, step: _Step) -> None:
    """Leaves alone a file that was not yet swapped, or that the user has changed since."""
    target = plan.folder / step.path
    if target.parent.resolve() != target.parent or _digest(file_at(target)) != step.wanted:
        return
    if not step.existed:
        target.unlink()
        return
    old = plan.folder / f"{step.stage}.old"
    if not os.path.lexists(old) and (file := read_file(plan.backup / step.path)):  # `git clean`
        write_file(old, file)
    if os.path.lexists(old) and not (target.is_dir() and not target.is_symlink()):
        target.parent.mkdir(parents=True, exist_ok=True)
        old.replace(target)


def _finish(plan: _Plan) -> None:
    _tidy(plan)
    _remove_empty(plan.folder, plan.emptied)


def _tidy(plan: _Plan) -> None:
    for step in plan.steps:
        source = plan.folder / step.path
        spare = [plan.folder / step.stage, plan.folder / f"{step.stage}.old"]
        if step.wanted and source.suffix == ".py":
            # Python trusts bytecode whose source has the same size and the same second.
            spare += source.parent.glob(f"__pycache__/{glob.escape(source.stem)}.*.pyc")
        for path in spare:
            with contextlib.suppress(OSError):
                path.unlink()


def _keep_ownership(original: Path, replacement: Path) -> None:
    status = original.stat()
    mode = status.st_mode
    if (mode ^ replacement.stat().st_mode) & stat.S_IXUSR:  # the change is also a chmod
        mode = mode & ~0o111 if mode & stat.S_IXUSR else mode | (mode & 0o444) >> 2
    replacement.chmod(mode)
    if hasattr(os, "chown"):
        with contextlib.suppress(PermissionError):
            os.chown(replacement, status.st_uid, status.st_gid)
