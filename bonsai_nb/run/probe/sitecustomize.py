"""Python imports this at start-up, in every interpreter that a check starts."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

from bonsai_probe import imports

# This module hides the interpreter's own, so run that too.
_here = os.path.dirname(__file__)
_hidden = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != _here])
if _hidden and _hidden.loader:
    _hidden.loader.exec_module(module_from_spec(_hidden))

if "BONSAI_LINES" in os.environ:
    from bonsai_probe import tracer

    tracer.start(os.environ["BONSAI_LINES"], is_fresh=True)
if "BONSAI_SOURCES" in os.environ:
    imports.prefer_the_copy()

if "BONSAI_WITNESS" in os.environ and "BONSAI_TASK" not in os.environ:
    from bonsai_probe import witness

    witness.start(os.environ["BONSAI_WITNESS"])
if "BONSAI_TASK" in os.environ:
    from bonsai_probe import report, unittest_hook

    unittest_hook.install()
    if report.load(os.environ["BONSAI_TASK"]).get("screen") == "cold":
        from bonsai_probe import screen

        screen.serve_cold()
    if "values" in report.task or "mend" in report.task:  # a script may have no harness
        sys.excepthook = report.describe_uncaught
