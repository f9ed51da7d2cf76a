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
from bonsai_nb.reducer.result import Reduction
from bonsai_nb.repository.repo import Repo, repo
from bonsai_nb.session.handles import Bisection, Node, Question, Run, Session, Step, load
from bonsai_nb.ui.api import reduce, resume, verify
from bonsai_nb.ui.consent import download
from bonsai_nb.ui.notebook import extension as _notebook
from bonsai_nb.ui.notebook.extension import load_ipython_extension

__all__ = [
    "Bisection",
    "BonsaiError",
    "Cancelled",
    "CheckError",
    "ConflictError",
    "ConsentError",
    "EditError",
    "InputError",
    "ModelError",
    "Node",
    "Question",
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
