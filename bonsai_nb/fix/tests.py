"""Asking for tests, and reading them into a file of their own."""

import ast
import re
from pathlib import PurePosixPath

from bonsai_nb.core.edits import lines_of, parse_python, rewrite, text_of
from bonsai_nb.core.errors import EditError, InputError
from bonsai_nb.core.snapshot import Changes, Snapshot
from bonsai_nb.languages.spans import Definition, line_range
from bonsai_nb.languages.table import language_of
from bonsai_nb.models.replies import split_blocks


def new_test_path(snapshot: Snapshot, main: str | None) -> str:
    suffixes = [PurePosixPath(path).suffix for path in ([main] if main else snapshot)]
    runnable = [
        s for s in suffixes if language_of(f"a{s}") in ("python", "javascript", "typescript")
    ]
    if not runnable:
        raise InputError("New tests can be run for Python, JavaScript and TypeScript only.")
    suffix = max(set(runnable), key=runnable.count)
    taken = {path.partition(".")[0] for path in snapshot}
    number = next(n for n in range(1, len(taken) + 2) if f"test_bonsai_{n}" not in taken)
    return f"test_bonsai_{number}{suffix}"


def answer_form(path: str, snapshot: Snapshot, main: str | None) -> str:
    if path.endswith(".py"):
        source = f" Import the code from `{module_name(snapshot, main)}`." if main else ""
        return f"Reply with one fenced block of pytest test functions.{source}"
    has_exports = not main or re.search(r"\bexports?\b", text_of(main, snapshot[main]))
    load = "" if has_exports else f" It exports nothing, so load ./{main} with vm.runInThisContext."
    return f"Reply with one fenced block: the file {path}, using node:test and node:assert.{load}"


def module_name(snapshot: Snapshot, main: str) -> str:
    path = PurePosixPath(main)
    parts = [] if path.stem == "__init__" else [path.stem]
    for folder in path.parents[:-1]:
        if f"{folder}/__init__.py" not in snapshot:
            break
        parts.insert(0, folder.name)
    return ".".join(parts)


def read_tests(answer: str, path: str, snapshot: Snapshot, main: str | None) -> Changes:
    if not path.endswith(".py"):
        blocks = [b.text for b in split_blocks(answer)[1] if re.search(r"\b(test|it)\(", b.text)]
        if not blocks:
            raise EditError("The reply holds no tests.")
        return {path: rewrite(snapshot, path, blocks[-1])}
    tests, used = python_tests(answer, text_of(main, snapshot[main]) if main else "")
    if main and used:
        module = module_name(snapshot, main)
        names = ", ".join(used)
        if all(map(str.isidentifier, module.split("."))):
            tests = f"from {module} import {names}\n{tests}"
        else:
            tests = f"globals().update(vars(__import__({module!r})))\n{tests}"
    return {path: rewrite(snapshot, path, tests)}


def python_tests(answer: str, code: str) -> tuple[str, list[str]]:
    """The reply's tests, and the names of the code that they use.

    Models paste the code above their tests, or import it from a module they made up. Tests
    of such a copy would pass whatever became of the real code, so both are taken out.
    """
    text = "\n\n".join(
        block.text
        for block in split_blocks(answer)[1]
        if "test" in block.text.lower() and parse_python(block.text)
    )
    module = parse_python(text)
    theirs = parse_python(code)
    if module is None or not any(map(_is_test, module.body)):
        raise EditError("The reply holds no test functions that are valid Python.")
    own = {name for s in (theirs.body if theirs else []) if not _is_test(s) for name in _defines(s)}
    lines = lines_of(text)
    for statement in reversed(module.body):
        aliases = statement.names if isinstance(statement, ast.ImportFrom) else []
        is_ours = aliases and all(alias.name in own and not alias.asname for alias in aliases)
        if is_ours or own.intersection(_defines(statement)):
            del lines[line_range(statement).start - 1 : line_range(statement).stop - 1]
    used = own & {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
    if not any(line.startswith("import pytest") for line in lines) and "pytest." in text:
        lines.insert(0, "import pytest\n")
    body = re.sub(r"\n{4,}", "\n\n\n", "\n".join(lines)).strip("\n")
    return ("" if body.startswith(("import", "from")) else "\n\n") + body + "\n", sorted(used)


def _is_test(statement: ast.stmt) -> bool:
    bases = "".join(map(ast.unparse, getattr(statement, "bases", [])))
    is_named = isinstance(statement, Definition) and statement.name.startswith(("test", "Test"))
    return is_named or "TestCase" in bases


def _defines(statement: ast.stmt) -> list[str]:
    if isinstance(statement, Definition):
        return [statement.name]
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return [target.id for target in targets if isinstance(target, ast.Name) and target.id.isupper()]
