"""Reads the files that a user hands over: an issue, a test, a patch, recorded replies."""

from pathlib import Path

from bonsai_nb.core import limits
from bonsai_nb.core.errors import InputError


def read_input(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)  # a pipe or a device has no size to ask for
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than {limit // limits.MB} MB.")
    return data


def read_text(path: Path, limit: int = limits.FILE_BYTES) -> str:
    try:
        return read_input(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
