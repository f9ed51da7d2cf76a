"""Size and complexity of each function, as lizard counts them, and how much of it tests run."""

import ast
from typing import NamedTuple

from bonsai_nb.core.edits import lines_of, parse_python
from bonsai_nb.languages.functions import functions_of


class Metrics(NamedTuple):
    nloc: int
    complexity: int
    tokens: int
    parameters: int


def metrics_of(path: str, text: str) -> dict[str, Metrics]:
    """lizard takes the language from the path."""
    import lizard

    found: dict[str, Metrics] = {}
    for function in lizard.analyze_file.analyze_source_code(path, text).function_list:
        name = function.name
        while name in found:  # methods of two classes, or anonymous functions
            name += "'"
        found[name] = Metrics(
            function.nloc,
            function.cyclomatic_complexity,
            function.token_count,
            function.parameter_count,
        )
    return found


def coverage_of(path: str, text: str, ran: set[int]) -> dict[str, tuple[int, int]]:
    """Statements run and statements in all, by function. Outside Python, lines with a word."""
    module = parse_python(text) if path.endswith(".py") else None
    if module:
        statements = (node for node in ast.walk(module) if isinstance(node, ast.stmt))
        # A docstring or a declaration makes no code, so it never runs.
        starts = {
            node.lineno
            for node in statements
            if not isinstance(node, ast.Global | ast.Nonlocal)
            and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        }
    else:
        starts = {n for n, line in enumerate(lines_of(text), 1) if line.strip()[:1].isalpha()}
    found = {}
    for span in functions_of(path, text):
        own = starts.intersection(range(span.body, span.lines.stop))
        found[span.name] = len(own & ran), len(own)
    return found
