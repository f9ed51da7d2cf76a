"""What was piped to us, so that every run of a command can be given the same."""

import contextlib
import os
import select
import stat
import sys

import psutil

from bonsai_nb.core import limits
from bonsai_nb.core.errors import InputError

_PATIENCE = 0.25  # seconds. Editors and CI leave a pipe open that nothing will ever write to.


def read_piped() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        return b""
    is_certain = (
        sys.platform == "win32" or stat.S_ISREG(os.fstat(0).st_mode) or _has_writer_beside_us()
    )
    if not is_certain and not select.select([0], [], [], _PATIENCE)[0]:
        return b""
    data = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
    if len(data) > limits.FILE_BYTES:
        raise InputError(
            f"More than {limits.FILE_BYTES // limits.MB} MB was piped in. Let the command read a file."
        )
    return data


def _has_writer_beside_us() -> bool:
    """As in `slow-producer | bonsai-nb reduce`."""
    parent = psutil.Process().parent()
    for sibling in parent.children() if parent and stat.S_ISFIFO(os.fstat(0).st_mode) else ():
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(f"/proc/{sibling.pid}/fd/1"), os.fstat(0)):
                return True
    return False
