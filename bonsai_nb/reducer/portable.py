"""The command as others will read it: with no secret, and no path of this machine."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from bonsai_nb.core.errors import Exit, InputError, ReductionError
from bonsai_nb.core.secret_shapes import is_secret_name, recognise
from bonsai_nb.run.interpreter import PYTHON, Interpreter

_PATH = re.compile(r"""(?<![^\s"'=;&|(])[\w./~+@-]*/[\w.+@-]+""")
_SETTING = re.compile(r"""(?:--([\w-]+)[= ]|\b(\w+)=)["']?([^\s"'$-][^\s"']{7,})""")


def relative(word: str, root: Path, place: Path) -> str:
    """An absolute path into the project would run the original."""
    before, is_there, after = word.partition(str(root))
    if not is_there or after[:1] not in ("", os.sep) or before[-1:] not in ("", "="):
        return word
    path = os.path.relpath(f"{root}{after}", place)
    return before + (path if os.sep in path or before else f".{os.sep}{path}")


def portable(
    argv: Sequence[str], place: Path, interpreter: Interpreter
) -> tuple[list[str], list[str]]:
    """With installed programs called by their names, and the folders that those are in here."""
    folders: list[str] = []

    def by_name(word: str) -> str:
        if not _is_installed(word, place):
            return word
        folders.append(os.path.dirname(place / word))
        return os.path.basename(word)

    first = interpreter.python if argv[0] == PYTHON else argv[0]
    words = [by_name(first), *(_PATH.sub(lambda path: by_name(path[0]), word) for word in argv[1:])]
    return ["python", *words[1:]] if argv[0] == PYTHON else words, folders


def _is_installed(word: str, place: Path) -> bool:
    in_environment = os.path.exists((place / word).parent.parent / "pyvenv.cfg")
    is_outside = os.path.isabs(word) or (in_environment and bool(os.path.dirname(word)))
    return is_outside and bool(shutil.which(place / word))


def refuse_private(argv: Sequence[str], place: Path) -> None:
    text = " ".join(argv)
    for option, variable, value in _SETTING.findall(text):
        name = re.sub("(?i)token(?=[a-z])", "", (option or variable).replace("-", "_"))  # tokenizer
        if is_secret_name(name) and not os.path.exists(place / value):
            raise ReductionError(
                f"The command gives {option or variable} a value, and is written into the result. "
                "Use a made-up one of under 8 characters, or have it read from the environment.",
                Exit.SECRET,
            )
    if any(found.end - found.start >= 8 for found in recognise(text)):
        raise ReductionError(
            "The command holds what looks like a secret, and is written into the result. "
            "Have it read from the environment.",
            Exit.SECRET,
        )
    for word in _PATH.findall(text):
        is_private = Path.home() in Path(word).parents and Path.home().parent != Path.home()
        if is_private and os.path.exists(word) and not _is_installed(word, place):
            raise InputError(
                f"The command names {word}, which nobody else has. Use a path inside the project."
            )
