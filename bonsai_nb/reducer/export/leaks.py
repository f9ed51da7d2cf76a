"""Keeps secrets, and files that git ignores, out of what is about to be shared.

A sure secret has to be reduced away. A value that only its name gives away may as well be a
test's own, so it gets a made-up one in its place.
"""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from bonsai_nb.core import controls
from bonsai_nb.core.config import is_trusted
from bonsai_nb.core.errors import ConsentError, Exit, ReductionError
from bonsai_nb.core.secrets import Secrets
from bonsai_nb.core.snapshot import File, Files, Snapshot
from bonsai_nb.reducer.data import secret_columns


class IgnoredFiles(ConsentError, ReductionError):
    def __init__(self, question: str, subject: str):
        how = f"Nothing was written. Name them with {controls.INCLUDE}."
        super().__init__(question, how, "trust", subject)
        self.exit_code = Exit.SECRET


def secrets_in(data: bytes, secrets: Secrets) -> Iterator[int]:
    """The offset of each sure one."""
    text = data.decode("latin-1")  # one letter for each byte
    return (found.start for found in secrets.find(text) if found.is_sure)


def refuse_secrets(files: Files, secrets: Secrets, paths: Iterable[str] | None = None) -> None:
    places = [
        f"{path}:{files[path].data.count(10, 0, offset) + 1}"
        for path in (files if paths is None else paths)
        for offset in secrets_in(files[path].data, secrets)
    ]
    if places:
        raise ReductionError(
            f"What looks like a secret would be shared, in {', '.join(dict.fromkeys(places[:5]))}. "
            "Nothing was written. Replace the value with a made-up one, or leave the file out "
            f"with {controls.EXCLUDE}.",
            Exit.SECRET,
        )


def made_up(files: Files, secrets: Secrets) -> dict[str, File]:
    """The files that hold a likely secret, each with a made-up value of the same form."""
    likely = Secrets(secrets.guessed, secrets.guessed)
    numbers: dict[str, int] = {}

    def stand_in(value: str) -> str:
        # Equal values stay equal, and others differ. Hex digits fit most formats.
        number = numbers.setdefault(value, len(numbers))
        letters = itertools.cycle(f"{number + (1 if value.isdigit() else 10):x}")
        return re.sub(r"\\.|(\w)", lambda found: next(letters) if found[1] else found[0], value)

    changed = {}
    for path, file in files.items():
        if file.mode == "link":
            continue
        data = secret_columns.made_up(path, file.data, numbers)
        if b"\0" not in data:
            text = likely.replace(data.decode(errors="surrogateescape"), stand_in)
            data = text.encode(errors="surrogateescape")
        if data != file.data:
            changed[path] = File(data, file.mode)
    return changed


def needs_its_secrets(paths: Collection[str]) -> ReductionError:
    return ReductionError(
        f"The failure depends on what looks like a password or key, in {', '.join(paths)}. "
        f"Nothing was written. If it is no secret, name the file with {controls.INCLUDE}.",
        Exit.SECRET,
    )


def require_consent(ignored: Files, root: Path) -> None:
    """What git ignores was never meant to be published. Consent is for exactly these bytes."""
    subject = f"sharing {Snapshot(ignored).digest} from {root}"
    if ignored and not is_trusted(subject):
        names = sorted(ignored)
        listed = ", ".join(names[:12]) + (" and more" if len(names) > 12 else "")
        question = f"The failure needs files that git ignores: {listed}. Put them in the result?"
        raise IgnoredFiles(question, subject)
