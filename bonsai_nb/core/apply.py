"""The only code that writes to the user's project: all of a change, or none of it."""

import contextlib
import os
import shutil
import stat
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from itertools import takewhile
from pathlib import Path

from filelock import FileLock

from bonsai_nb.core.config import home
from bonsai_nb.core.errors import ConflictError
from bonsai_nb.core.snapshot import Changes, File, fingerprint, inside_path, read_file, write_file


def write_changes(
    folder: Path, expected: Changes, wanted: Changes, permissions: Mapping[str, int] = {}
) -> list[str]:
    """Turns each `expected` file into the `wanted` one, and returns the paths it wrote.

    `permissions` are for files and folders that come back after being deleted.
    """
    backups = home("data") / "backups" / f"{folder.name}-{fingerprint(str(folder))}"
    try:
        backups.mkdir(parents=True, exist_ok=True)
        with FileLock(backups / "lock"):
            paths = _paths_to_write(folder, expected, wanted)
            backup = backups / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
            for path in paths:
                if file := expected[path]:
                    write_file(backup / path, file)
            _swap(folder, {path: wanted[path] for path in paths}, permissions)
    except OSError as error:
        raise ConflictError(f"Nothing was changed: {error}") from None
    return paths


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


def remove_empty(folder: Path, names: list[str]) -> None:
    for path in (folder / name for name in sorted(names, reverse=True)):
        with contextlib.suppress(OSError):  # the user has put something there
            if path.resolve() == path and path != Path.cwd():
                path.rmdir()


def file_at(path: Path) -> File | None:
    return None if path.is_dir() and not path.is_symlink() else read_file(path)


def _paths_to_write(folder: Path, expected: Changes, wanted: Changes) -> list[str]:
    paths, conflicts = list[str](), list[str]()
    for path in sorted(wanted):
        target = folder / inside_path(path)
        if target.parent.resolve() != target.parent:
            raise ConflictError(f"Nothing was changed: {path} is behind a symbolic link.")
        current = file_at(target)
        if current != wanted[path]:
            (paths if current == expected[path] else conflicts).append(path)
    if conflicts:
        raise ConflictError(f"Nothing was changed: {', '.join(conflicts)} changed in the meantime.")
    return paths


def _swap(folder: Path, changes: Changes, permissions: Mapping[str, int]) -> None:
    """Stages every file first, so that all that is left to fail is a rename, which can go back."""
    tag, staged = f".bonsai-{uuid.uuid4().hex[:8]}", dict[str, Path]()
    with contextlib.ExitStack() as leftovers, contextlib.ExitStack() as back:
        for path, file in changes.items():
            target = folder / path
            stage = staged[path] = _lasting_folder(folder, path, changes) / f"{tag}-{len(staged)}"
            leftovers.callback(_attempt, os.unlink, stage)
            leftovers.callback(_attempt, os.unlink, f"{stage}.old")
            if file:
                write_file(stage, file)
                if path in permissions and file.mode != "link":
                    stage.chmod(permissions[path])
            if target.is_file() or target.is_symlink():
                shutil.copy2(target, f"{stage}.old", follow_symlinks=False)
                if file and file.mode != "link" and not target.is_symlink():
                    _keep_ownership(target, stage)

        # Deletions first, as a file may take a folder's place, or a folder a file's.
        for path in sorted(changes, key=lambda path: changes[path] is not None):
            target, old = folder / path, f"{staged[path]}.old"
            if changes[path]:
                _make_room(folder, path, changes, permissions, back)
            step = (os.replace, old, target) if os.path.lexists(old) else (os.unlink, target)
            back.callback(_attempt, *step)
            if changes[path]:
                staged[path].replace(target)
            else:
                target.unlink()
        back.pop_all()
    for path, file in changes.items():
        # Python trusts bytecode whose source has the same size and the same second.
        source = folder / path
        if file and source.suffix == ".py":
            for stale in source.parent.glob(f"__pycache__/{source.stem}.*.pyc"):
                with contextlib.suppress(OSError):
                    stale.unlink()


def _lasting_folder(folder: Path, path: str, changes: Changes) -> Path:
    """The nearest one above `path` that is there both before and after the change."""
    above = takewhile(lambda n: n not in changes and (folder / n).is_dir(), folders_above([path]))
    return folder / max(above, default="")


def _make_room(
    folder: Path,
    path: str,
    changes: Changes,
    permissions: Mapping[str, int],
    back: contextlib.ExitStack,
) -> None:
    for name in folders_above([path]):
        if not (folder / name).is_dir():
            (folder / name).mkdir()
            back.callback(_attempt, os.rmdir, folder / name)
            if name in permissions and name not in changes:
                (folder / name).chmod(permissions[name] | stat.S_IRWXU)
    if (folder / path).is_dir() and not (folder / path).is_symlink():
        for inner, _, _ in os.walk(folder / path, topdown=False):
            mode = stat.S_IMODE(os.stat(inner).st_mode)
            os.rmdir(inner)  # which fails if it holds anything of the user's
            back.callback(_attempt, os.mkdir, inner, mode)


def _attempt(step: Callable[..., object], *arguments: object) -> None:
    with contextlib.suppress(OSError):  # go on with the others; the backup has every file
        step(*arguments)


def _keep_ownership(original: Path, replacement: Path) -> None:
    status = original.stat()
    mode = status.st_mode
    if (mode ^ replacement.stat().st_mode) & stat.S_IXUSR:  # the change is also a chmod
        mode = mode & ~0o111 if mode & stat.S_IXUSR else mode | (mode & 0o444) >> 2
    replacement.chmod(mode)
    if hasattr(os, "chown"):
        with contextlib.suppress(PermissionError):
            os.chown(replacement, status.st_uid, status.st_gid)
