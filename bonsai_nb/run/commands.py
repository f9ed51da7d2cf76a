"""A command is what a place runs. This turns a check, or one added test, into one."""

import math
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from bonsai_nb.core.check import RUNS, Check
from bonsai_nb.core.edits import parse_python
from bonsai_nb.core.lazy import doctest
from bonsai_nb.core.snapshot import File, Files
from bonsai_nb.run import added
from bonsai_nb.run.interpreter import PYTHON
from bonsai_nb.run.witnessed import Watching

CHECK_FILE = "check_bonsai.py"
# A task for runs whose messages nobody reads. Wording them can be half of pytest's work.
BRIEF = {"is_brief": True}
_DEFINES_TESTS = re.compile(r"^((async )?def test|class Test|class .*TestCase)", re.MULTILINE)
# One line, so that the check's own line numbers are off by no more than that.
_IMPORT_THE_CODE = (
    "globals().update({{k: v for k, v in {}.items() "
    "if not k.startswith(('__', 'test', 'Test'))}})\n"
)


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...] = ()  # with none, the probe itself performs `task`
    seconds: float = 600
    build: tuple[str, ...] = ()  # run first, in the same copy
    files: Files = field(default_factory=dict)  # that it needs besides the project's
    task: Mapping[str, Any] = field(default_factory=dict)  # for the probe
    watching: Watching = field(default_factory=Watching)
    stdin: bytes = b""
    variables: Mapping[str, str] = field(default_factory=dict)
    cpu_seconds: float = math.inf
    wanted: str = ""  # a pattern for lines that must be kept, however long the output is


def defines_tests(check: Check) -> bool:
    return bool(_DEFINES_TESTS.search(check.source))


def python_of(argv: Sequence[str], folder: Path | None) -> str | None:
    """The interpreter of a command that names its environment, as `env/bin/pytest` does."""
    if not argv or len(Path(argv[0]).parts) < 2:
        return None
    program = (folder or Path()) / argv[0]
    python = program if program.name.startswith(("python", "pypy")) else program.with_name("python")
    return str(python) if python.is_file() else None


def for_check(check: Check, main: str | None) -> Command:
    """`main` is the Python file that a check in Python is about."""
    task: dict[str, Any] = {"main": main, "check": check.source, "name": RUNS}
    if not defines_tests(check):
        return Command(check.argv, build=check.build, task=task)
    source = _IMPORT_THE_CODE.format("__bonsai_code__()") + check.source
    task["pytest"] = [CHECK_FILE]
    return Command(build=check.build, files={CHECK_FILE: File(source.encode())}, task=task)


def for_test_file(path: str, files: Files, check: Check, main: str | None, whole: bool) -> Command:
    """One added file alone, in place of the check."""
    if whole or not path.endswith(".py"):
        return Command(tuple(added.command_for(path, files, check.argv)), build=check.build)
    return Command(build=check.build, task={"main": main, "pytest": [path], "preload": True})


def standing_alone(check: Check, main: str | None) -> Command:
    """The check as anyone could run it, with no probe. It fails by its exit code."""
    if check.argv or not check.source:
        return Command(check.argv or (PYTHON, str(main)), build=check.build)
    source = check.source
    if source.startswith(">>>"):
        source = "\n".join(_as_assertions(source))
    if main:
        module = ".".join(PurePosixPath(main.removeprefix("src/")).with_suffix("").parts)
        source = _IMPORT_THE_CODE.format(f"vars(__import__({module!r}, fromlist='*'))") + source
    runner = ("-m", "pytest", "-q") if defines_tests(check) else ()
    files = {CHECK_FILE: File(source.encode())}
    return Command((PYTHON, *runner, CHECK_FILE), build=check.build, files=files)


def _as_assertions(session: str) -> Iterator[str]:
    """A pasted `>>>` session as plain statements, which the reducer can follow and cut."""
    yield "import contextlib, io, sys, traceback"
    for example in doctest.DocTestParser().get_examples(session):
        code = example.source
        if parse_python(f"_ = ({code})"):
            code = f"sys.displayhook((\n{code}))\n"
        if example.exc_msg:
            shown = "print(traceback.format_exception_only(type(error), error)[-1], end='')"
            code = f"try:\n{textwrap.indent(code, '    ')}except Exception as error:\n    {shown}\n"
        wanted = example.exc_msg or example.want.replace("<BLANKLINE>", "")
        yield "with contextlib.redirect_stdout(io.StringIO()) as _shown:"
        yield textwrap.indent(code, "    ").rstrip()
        yield f"assert _shown.getvalue() == {wanted!r}, _shown.getvalue()"
