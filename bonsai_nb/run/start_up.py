"""A test runner that cannot start is a fault of the set-up, which no change to the code mends."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from bonsai_nb.core import controls
from bonsai_nb.core.check import BUILD, COMMAND, Result
from bonsai_nb.core.paths import is_test_configuration, is_test_path
from bonsai_nb.core.snapshot import Files
from bonsai_nb.core.text import one_line
from bonsai_nb.languages.table import language_of

_NO_SUCH_PROGRAM = 127
_PYTEST_GAVE_UP = (1, 3, 4)  # with a traceback of its own, an internal error, or a usage error


def problem(argv: Sequence[str], result: Result, files: Files) -> str:
    """Why no test could run, unless the project's own code may be the cause."""
    has_no_tests = result.tests.keys() - {BUILD} == {COMMAND} and result.failing == [COMMAND]
    if not argv or not has_no_tests or result.ending != "finished":
        return ""
    programs = {PurePosixPath(word).stem for word in argv[:3]}
    is_pytest = "pytest" in programs and result.exit_code in _PYTEST_GAVE_UP
    is_missing = programs & {"npm", "pnpm", "yarn", "bun"} and result.exit_code == _NO_SUCH_PROGRAM
    if not (is_pytest or is_missing) or (is_pytest and blames_the_code(result.output, files)):
        return ""
    errors = re.findall(
        r"(?m)^.*(?:Error\b|ERROR|error:|not found|No module named).*$", result.output
    )
    said = one_line(errors[-1], 300) if errors else result.signature
    return (
        f"The test runner fails at start-up ({said}). That is a fault of the set-up, not of the "
        f"code: install what it needs. {controls.GIVE_SETUP}"
    )


def blames_the_code(output: str, files: Files) -> bool:
    code = [
        path
        for path in files
        if language_of(path) and not is_test_path(path) and not is_test_configuration(path)
    ]
    named = set(re.findall(r"[\w./-]+\.py\b", output))
    absent = {name.partition(".")[0] for name in re.findall(r"No module named '([\w.]+)'", output)}
    ours = {part.removesuffix(".py") for path in code for part in path.split("/")}
    is_named = any(name in (path, f"./{path}") for name in named for path in code)
    return is_named or bool(absent & ours) or "SyntaxError" in output
