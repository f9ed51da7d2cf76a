"""Gives the user a copy of the tutorials to run and to change."""

import shutil
from pathlib import Path

from bonsai_nb.core.errors import InputError

FOLDER = Path("bonsai-tutorials")


def copy_tutorials() -> Path:
    """Returns the tour. A notebook is its session's record, so none is ever overwritten."""
    package = Path(__file__).parents[2]
    # A wheel has them inside the package, and a checkout beside it.
    shipped = next(filter(Path.is_dir, (package / "notebooks", package.parent / "notebooks")))
    try:
        for file in shipped.rglob("*"):
            name = file.relative_to(shipped)
            is_hidden = any(part.startswith((".", "__pycache__")) for part in name.parts)
            if file.is_file() and not is_hidden and not (FOLDER / name).exists():
                (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, FOLDER / name)
    except OSError as error:
        raise InputError(
            f"Cannot copy the tutorials to {FOLDER.resolve()}: {error.strerror}. "
            "Start in a folder that you can write to."
        ) from None
    return FOLDER / "tour.ipynb"
