"""Fixing on reduced code: the model sees what is left, and its edits go to the full project."""

from collections.abc import Mapping
from dataclasses import replace

from bonsai_nb.core.edits import rewrite
from bonsai_nb.core.excerpt import Excerpt
from bonsai_nb.core.snapshot import Changes, File, Snapshot
from bonsai_nb.fix.prompts import Brief
from bonsai_nb.models.replies import to_changes


def narrowed(brief: Brief, excerpts: Mapping[str, Excerpt]) -> Brief:
    files = Snapshot(_files(brief.snapshot, excerpts))
    # The lines that ran are those of the full files.
    return replace(brief, snapshot=files, main=None, executed={}, is_reduced=True)


def carried(
    answer: str, full: Snapshot, excerpts: Mapping[str, Excerpt], shown: list[str]
) -> Changes:
    return _carry(to_changes(answer, full.changed(_files(full, excerpts)), shown), full, excerpts)


def rewritten(full: Snapshot, excerpts: Mapping[str, Excerpt], path: str, text: str) -> Changes:
    """For the user's own edit of a file as it is shown."""
    return _carry({path: rewrite(full.changed(_files(full, excerpts)), path, text)}, full, excerpts)


def _carry(changes: Changes, full: Snapshot, excerpts: Mapping[str, Excerpt]) -> Changes:
    return {
        path: replace(file, data=excerpts[path].carry(file.data, full[path].data))
        if file and path in excerpts
        else file
        for path, file in changes.items()
    }


def _files(full: Snapshot, excerpts: Mapping[str, Excerpt]) -> dict[str, File]:
    return {path: File(excerpt.data, full[path].mode) for path, excerpt in excerpts.items()}
