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
)
from bonsai_nb.session.loading import load
from bonsai_nb.session.node import Node
from bonsai_nb.session.session import Session
