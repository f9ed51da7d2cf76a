"""A failing test shows a bug only if it fails in the project's code, or on that code's result."""

import re
from pathlib import PurePosixPath

from bonsai_nb.analysis.dependence import python_depends
from bonsai_nb.analysis.functions import functions_of, language_of
from bonsai_nb.analysis.locate import frames_in
from bonsai_nb.core.check import Result
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.guard import is_test_path
from bonsai_nb.core.snapshot import Files
from bonsai_nb.running.results import Entry
from bonsai_nb.running.toolchains import package_json

_SLIP = re.compile(
    r"\b(NameError|UnboundLocalError|ReferenceError|SyntaxError|ModuleNotFoundError)\b"
)
# A misspelt name and a missing feature look alike. Only the issue can tell them apart.
_MISUSE = re.compile(
    r"""(?<!NoneType'\ object\ )has\ no\ attribute\ '(\w+)' | cannot\ import\ name\ '(\w+)'
      | unexpected\ keyword\ argument\ '(\w+)' | (\w+)\)?\ is\ not\ a\ (?:function|constructor)
      | (?:missing\ \d+\ required|takes\ .*)\ (?:positional|keyword-only)\ argument""",
    re.VERBOSE,
)
_NO_PROJECT_CODE = "It fails without running any of the project's code."
_VACUOUS = "It fails on a line that does not depend on the project's code."


def doubt(
    test: str, path: str, result: Result, entries: list[Entry], files: Files, issue: str
) -> str:
    """Why this failure of a test in `path` is no evidence, or nothing."""
    error = result.headline(test)
    if path.endswith(".py"):
        return _python_doubt(test, path, error, entries, files, issue)
    text, sources = text_of(path, files[path]), _sources(files)
    if language_of(path) not in ("javascript", "typescript"):
        # These cannot be traced, but their compilers have already ruled out a misspelt name.
        called = set(re.findall(r"(\w+)\s*\(", text))
        own = (
            s.name.rpartition(".")[2]
            for p in sources
            for s in functions_of(p, text_of(p, files[p]))
        )
        return "" if called.intersection(own) else _NO_PROJECT_CODE

    frames = frames_in(result.messages.get(test, ""), files)  # innermost first
    if frames and frames[0].path in sources:
        return ""
    if slip := _slip(error, issue):
        return slip
    traces = [entry["lines"] for entry in entries if entry.get("traced")]
    if traces and not any(source in lines for lines in traces for source in sources):
        return "" if _MISUSE.search(error) else _NO_PROJECT_CODE
    from bonsai_nb.analysis.script_dependence import script_depends

    lines = [frame.line for frame in frames if frame.path == path]
    names = [str(package_json(files).get("name"))]
    return "" if any(script_depends(text, line, names) for line in lines) else _VACUOUS


def _python_doubt(
    test: str, path: str, error: str, entries: list[Entry], files: Files, issue: str
) -> str:
    raised = next((entry for entry in entries if entry.get("raised") == test), None)
    if raised is None or raised["phase"] != "call":
        return f"It fails before or after the test itself ({error})."
    sources = _sources(files)
    frames = [(source, line) for source, line in raised["frames"] if source in files]
    if frames and frames[-1][0] in sources:
        # A decorator's wrapper passes a wrong call on, and so seems to be where it fails.
        is_passed_on = "argument" in error and sum(source in sources for source, _ in frames) == 1
        return _slip(error, issue) if is_passed_on or "cannot import name" in error else ""
    error = f"{raised['type']}: {error}" if raised["type"] not in error else error
    if raised["type"] not in ("AssertionError", "Failed") and (slip := _slip(error, issue)):
        return slip
    traces = [entry["lines"] for entry in entries if entry.get("traced") == test]
    has_run = any(source in sources for lines in traces for source in lines)
    if not has_run and not _MISUSE.search(error):  # a missing function has no code to run
        return _NO_PROJECT_CODE
    # Handling a result wrongly looks like this too. A result that is None is the code's doing.
    is_ambiguous = raised["type"] in ("FileNotFoundError", "TypeError") and "NoneType" not in error
    if is_ambiguous and not _MISUSE.search(error) and not _mentions(issue, error):
        return f"It fails in the test itself, on an error that the issue does not name ({error})."
    modules = {
        part.removesuffix(".py") for source in sources for part in PurePosixPath(source).parts
    }
    text = text_of(path, files[path])
    lines = [line for source, line in frames if source == path]
    return "" if lines and all(python_depends(text, line, modules) for line in lines) else _VACUOUS


def _slip(error: str, issue: str) -> str:
    misuse = _MISUSE.search(error)
    if misuse:
        name = next(filter(None, misuse.groups()), None)
        is_reported = re.search(rf"\b{name}\b", issue) if name else _mentions(issue, error)
        return (
            ""
            if is_reported
            else f"It calls the code wrongly, as far as the issue tells ({error})."
        )
    return f"The test itself is broken ({error})." if _SLIP.search(error) else ""


def _mentions(issue: str, error: str) -> bool:
    return (error.partition(": ")[2] or error)[:40] in issue


def _sources(files: Files) -> set[str]:
    return {
        p for p in files if language_of(p) and not is_test_path(p) and not p.endswith("conftest.py")
    }
