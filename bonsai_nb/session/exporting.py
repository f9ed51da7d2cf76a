"""A session as a file: a notebook that reopens it, or JSON that BonsAIDE can import too."""

import contextlib
import json
from pathlib import Path
from typing import Any

from bonsai_nb.core import record
from bonsai_nb.core.errors import BonsaiError, ConflictError, InputError
from bonsai_nb.session import bonsaide
from bonsai_nb.session.picture import picture_output
from bonsai_nb.session.state import State

_REOPEN = "import bonsai_nb as bonsai\n\ns = bonsai.load()\ns"


def export_text(state: State, suffix: str) -> str:
    state.root  # noqa: B018  # says so if there is nothing to export
    whole = {record.METADATA_KEY: record.to_json({state.name: list(state.tree.events)})}
    if suffix == ".json":
        return json.dumps(bonsaide.to_export(state) | whole, indent=1) + "\n"
    if suffix != ".ipynb":
        raise InputError(f"An export's name must end in .json or .ipynb, not {suffix!r}.")
    import nbformat

    v4: Any = nbformat.v4
    picture = v4.new_output("display_data", picture_output(state))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cell = v4.new_code_cell(_REOPEN, outputs=[picture])
    notebook = v4.new_notebook(cells=[cell], metadata={"kernelspec": kernel, **whole})
    return f"{v4.writes(notebook)}\n"


def export(state: State, path: Path, overwrite: bool) -> Path:
    text = export_text(state, path.suffix.lower())
    if path.exists() and not overwrite and not _is_earlier_export(path, state):
        raise ConflictError(
            f"{path} holds other work. Choose another name, or pass overwrite=True."
        )
    staged = path.with_name(f".{path.name}.part")
    try:
        staged.write_text(text, "utf-8")
        staged.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def _is_earlier_export(path: Path, state: State) -> bool:
    """Whether the new file will have everything that the old one has."""
    with contextlib.suppress(BonsaiError, LookupError, TypeError):
        old = record.read_json(path)
        if "cells" not in old:
            sessions = record.from_json(old[record.METADATA_KEY], path)
        elif ["".join(cell["source"]) for cell in old["cells"]] == [_REOPEN]:
            sessions = record.notebook_sessions(old, path)
        else:
            return False
        ours = {event.id for event in state.tree.events}
        return all(event.id in ours for events in sessions.values() for event in events)
    return False
