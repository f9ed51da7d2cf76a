"""Asking before a download or a stranger's code, and acting on the answer."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from bonsai_nb.core.config import remember_trust
from bonsai_nb.core.errors import ConsentError
from bonsai_nb.models import weights
from bonsai_nb.ui.progress import shown_job

T = TypeVar("T")


def download(model: str = "bonsai-4b") -> Path:
    """Fetches a Bonsai model's weights from Hugging Face, or resumes doing so."""
    with shown_job("Downloading") as job:
        return weights.download(model, job)


def asking(work: Callable[[], T], may_download: bool = False) -> T:
    """Asks the user where there is one; otherwise the error names the option that says yes."""
    while True:
        try:
            return work()
        except ConsentError as error:
            is_given = may_download and error.kind == "download"
            if not is_given and not (
                sys.stdin.isatty() and click.confirm(error.question, err=True)
            ):
                raise
            (download if error.kind == "download" else remember_trust)(error.subject)
