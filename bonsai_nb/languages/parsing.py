"""Whether a file parses, for the languages that we have a parser for."""

import ast
import json
import tomllib
from pathlib import PurePosixPath

from bonsai_nb.core.edits import compiling_quietly
from bonsai_nb.core.errors import InputError
from bonsai_nb.languages import notebook_text
from bonsai_nb.languages.pasted import to_python
from bonsai_nb.languages.table import grammar_of, language_of, parse


def syntax_error(path: str, text: str) -> str:
    """The first error, or nothing. For a notebook, `text` is its cells."""
    suffix = PurePosixPath(path).suffix
    try:
        if suffix in (".py", ".pyi"):
            with compiling_quietly():
                # Compiled, as a stray `return` is a common slip that the parser alone lets by.
                compile(text, path, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        elif suffix == ".json":
            json.loads(text)
        elif suffix == ".toml":
            tomllib.loads(text)
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"
    if language_of(path) in ("javascript", "typescript"):
        node = parse(grammar_of(path), text.encode())
        if node.has_error:
            while worse := next((child for child in node.children if child.has_error), None):
                node = worse
            return f"line {node.start_point[0] + 1}: invalid syntax"
    return ""


def newly_broken(path: str, old: str | None, new: str) -> str:
    """The error that a change brings into a file, or into a cell, that parsed."""
    if path.endswith(".ipynb"):
        before = {number: source for number, _, source in notebook_text.split(old or "")}
        # A new cell may be in any language if an old one is.
        is_python = not any(
            _cell_error(s) for _, k, s in notebook_text.split(old or "") if k == "code"
        )
        for number, kind, source in notebook_text.split(new):
            parsed = not _cell_error(before[number]) if number in before else is_python
            if kind == "code" and parsed and (error := _cell_error(source)):
                return f"cell {number}, {error}"
        return ""
    # A new .json may have comments, and the grammar for scripts lags behind the language.
    parsed = path.endswith(".py") if old is None else not syntax_error(path, old)
    return syntax_error(path, new) if parsed else ""


def _cell_error(source: str) -> str:
    try:
        return syntax_error("cell.py", to_python(source))
    except InputError:  # such as %%bash
        return ""
