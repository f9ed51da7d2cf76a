"""The only code that writes to the user's project: all of a change, or none of it."""

import contextlib
import os
import shutil
import stat
import time
import uuid
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from bonsai_nb.core.config import home
from bonsai_nb.core.errors import ConflictError
from bonsai_nb.core.snapshot import Changes, fingerprint, inside_path, read_file, write_file


def write_changes(
    folder: Path, expected: Changes, wanted: Changes, permissions: Mapping[str, int] = {}
) -> list[str]:
    """Turns each `expected` file into the `wanted` one, and returns the paths it wrote.

    `permissions` are for files that come back after being deleted.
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
    above = {parent for path, file in changes.items() if file for parent in Path(path).parents}
    return sorted(path.as_posix() for path in above if not os.path.lexists(folder / path))


def permissions_of(folder: Path, paths: list[str]) -> dict[str, int]:
    files = (path for path in paths if (folder / path).is_file())
    return {path: (folder / path).stat().st_mode & 0o777 for path in files}


def remove_empty(folder: Path, names: list[str]) -> None:
    for path in (folder / name for name in sorted(names, reverse=True)):
        with contextlib.suppress(OSError):  # the user has put something there
            if path.resolve() == path:
                path.rmdir()


def _paths_to_write(folder: Path, expected: Changes, wanted: Changes) -> list[str]:
    paths, conflicts = list[str](), list[str]()
    for path in sorted(wanted):
        target = folder / inside_path(path)
        if target.parent.resolve() != target.parent:
            raise ConflictError(f"Nothing was changed: {path} is behind a symbolic link.")
        current = read_file(target)
        if current != wanted[path]:
            (paths if current == expected[path] else conflicts).append(path)
    if conflicts:
        raise ConflictError(f"Nothing was changed: {', '.join(conflicts)} changed in the meantime.")
    return paths


def _swap(folder: Path, changes: Changes, permissions: Mapping[str, int]) -> None:
    """Stages every file first, so that all that is left to fail is a rename, which can go back."""
    tag = f".bonsai-{uuid.uuid4().hex[:8]}"
    staged = {path: (folder / path).with_name(f"{tag}-{i}") for i, path in enumerate(changes)}
    made = {above for path in changes for above in (folder / path).parents if not above.exists()}
    swapped = []
    try:
        for path, file in changes.items():
            target = folder / path
            if file:
                write_file(staged[path], file)
                if path in permissions and file.mode != "link":
                    staged[path].chmod(permissions[path])
            if os.path.lexists(target):
                shutil.copy2(target, f"{staged[path]}.old", follow_symlinks=False)
                if file and file.mode != "link" and not target.is_symlink():
                    _keep_ownership(target, staged[path])
        for path, file in changes.items():
            swapped.append(path)
            if file:
                staged[path].replace(folder / path)
            else:
                (folder / path).unlink()
    except BaseException:
        for path in swapped:
            with contextlib.suppress(OSError):  # go on with the others; the backup has this one
                if os.path.lexists(old := f"{staged[path]}.old"):
                    os.replace(old, folder / path)
                else:
                    (folder / path).unlink()
        raise
    finally:
        for stage in staged.values():
            for leftover in (stage, f"{stage}.old"):
                with contextlib.suppress(OSError):
                    os.unlink(leftover)
        for empty in sorted(made, reverse=True):
            with contextlib.suppress(OSError):  # in use, as it is after a success
                empty.rmdir()
    for path, file in changes.items():
        # Python trusts bytecode whose source has the same size and the same second.
        source = folder / path
        if file and source.suffix == ".py":
            for stale in source.parent.glob(f"__pycache__/{source.stem}.*.pyc"):
                with contextlib.suppress(OSError):
                    stale.unlink()


def _keep_ownership(original: Path, replacement: Path) -> None:
    status = original.stat()
    mode = status.st_mode
    if (mode ^ replacement.stat().st_mode) & stat.S_IXUSR:  # the change is also a chmod
        mode = mode & ~0o111 if mode & stat.S_IXUSR else mode | (mode & 0o444) >> 2
    replacement.chmod(mode)
    if hasattr(os, "chown"):
        with contextlib.suppress(PermissionError):
            os.chown(replacement, status.st_uid, status.st_gid)
