"""Grow a tree of candidate fixes in Jupyter, run every one, and keep the right one."""

from bonsai_nb.core.errors import (
    BonsaiError,
    Cancelled,
    CheckError,
    ConflictError,
    ConsentError,
    EditError,
    InputError,
    ModelError,
    RecordError,
    ReductionError,
)
from bonsai_nb.reducing.result import Reduction
from bonsai_nb.session.loading import load
from bonsai_nb.session.node import Node
from bonsai_nb.session.repo import Repo, repo
from bonsai_nb.session.runs import Run, Step
from bonsai_nb.session.session import Session
from bonsai_nb.ui import notebook as _notebook
from bonsai_nb.ui.notebook import load_ipython_extension
from bonsai_nb.ui.progress import download
from bonsai_nb.ui.reducing import reduce, resume, verify

__all__ = [
    "BonsaiError",
    "Cancelled",
    "CheckError",
    "ConflictError",
    "ConsentError",
    "EditError",
    "InputError",
    "ModelError",
    "Node",
    "RecordError",
    "Reduction",
    "ReductionError",
    "Repo",
    "Run",
    "Session",
    "Step",
    "download",
    "load",
    "load_ipython_extension",
    "reduce",
    "repo",
    "resume",
    "verify",
]

_notebook.register()
