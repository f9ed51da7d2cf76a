"""From what the user passes as `source` and `check` to a project and a check."""

import ast
import dis
import inspect
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from bonsai_nb.core import limits
from bonsai_nb.core.cells import NotebookCells
from bonsai_nb.core.check import Check
from bonsai_nb.core.edits import is_text, parse_python, text_of
from bonsai_nb.core.errors import EditError, InputError
from bonsai_nb.core.events import Issue, Source
from bonsai_nb.core.paths import is_test_path
from bonsai_nb.core.project import Project, read_project, read_surroundings
from bonsai_nb.core.secret_shapes import is_likely
from bonsai_nb.core.secrets import REDACTED, Secrets, is_credential
from bonsai_nb.core.snapshot import File, inside_path, read_file
from bonsai_nb.core.walk import project_root
from bonsai_nb.languages.pasted import suffix_of, tidy, to_python
from bonsai_nb.languages.spans import Definition
from bonsai_nb.languages.table import language_of
from bonsai_nb.run import git
from bonsai_nb.run.interpreter import PYTHON
from bonsai_nb.run.toolchains import Toolchain
from bonsai_nb.session.cell_sources import notebook_project

SourceLike = str | os.PathLike[str] | Callable[..., Any]
CheckLike = str | Sequence[str | os.PathLike[str]] | Check | None


@dataclass(frozen=True)
class Subject:
    """What a session works on."""

    kind: Source
    project: Project
    main: str | None  # the file that the user pointed at
    toolchain: Toolchain | None = None
    issue: Issue | None = None
    commit: str = ""


def read_source(
    source: SourceLike | Subject, check: Check, filename: str | None, notebook: Path | None
) -> Subject:
    if isinstance(source, Subject):
        return source
    try:
        if isinstance(source, os.PathLike):
            return _read_path(Path(source).expanduser(), check, notebook)
        return _read_code(
            source if isinstance(source, str) else _source_of(source), check, filename
        )
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


def read_again(subject: Subject, check: Check, notebook: Path | None) -> Subject:
    """As it is on disk now. Pasted code and a kernel's cells stay as they were."""
    folder, cells = subject.project.folder, subject.project.cells
    if subject.kind == "folder" and folder:
        now = Subject("folder", read_project(folder, notebook, subject.main), subject.main)
    elif subject.kind == "file" and folder and subject.main:
        now = read_source(folder / subject.main, check, None, notebook)
    elif isinstance(cells, NotebookCells):
        now = read_source(cells.path, check, None, notebook)
    else:
        return subject
    commit = git.commit(folder) if subject.commit and folder else ""
    return replace(now, toolchain=subject.toolchain, issue=subject.issue, commit=commit)


def _read_code(code: str, check: Check, filename: str | None) -> Subject:
    if not _pasted(code, "code").strip():
        raise InputError("There is no code. Paste the code that fails.")
    is_path = "\n" not in code.strip() and os.path.exists(code.strip())
    if is_path or re.fullmatch(r"[\w./-]+\.py", code.strip()):
        raise InputError(f"A string is taken as code. For a file or folder, pass Path({code!r}).")
    try:
        main = inside_path(filename or _filename_in(check) or _plain_name(code, check))
    except EditError as error:
        raise InputError(str(error)) from None
    text = to_python(code) if main.endswith(".py") else tidy(code)
    files = {main: File(text.encode(errors="replace"))}
    return Subject("code", surroundings(Path.cwd().resolve(), files, check), main)


def _pasted(text: str, what: str) -> str:
    if len(text) > limits.PASTED_CHARACTERS:
        raise InputError(f"The {what} is longer than {limits.PASTED_CHARACTERS:,} characters.")
    return tidy(text)


def surroundings(folder: Path, files: dict[str, File], check: Check) -> Project:
    texts = [file.data.decode(errors="replace") for file in files.values()]
    return read_surroundings(folder, files, "\n".join([*texts, str(check), *check.setup]))


def _filename_in(check: Check) -> str:
    """A command such as `node main.js` says what the pasted code is called."""
    words = (
        word.removeprefix("./") for part in check.argv for word in re.findall(r"[\w./-]+", part)
    )
    names = [word for word in words if language_of(word) and not os.path.isabs(word)]
    new = [name for name in names if not os.path.exists(name) and ".." not in name]
    code = [name for name in new if not is_test_path(name)]
    return str((code or new or [""])[0])


def _plain_name(code: str, check: Check) -> str:
    return "snippet" + (".py" if check.source or check.setup else suffix_of(tidy(code)))


def _read_path(path: Path, check: Check, notebook: Path | None) -> Subject:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    path = path.resolve()
    if path.is_dir():
        project = read_project(path, notebook)
        if not project.files and check:  # with none, the agent can start from nothing
            raise InputError(f"{path} has no files to work on.")
        return Subject("folder", project, None)

    if path.suffix == ".ipynb":
        return Subject("notebook", notebook_project(path, check.source), None)
    if is_credential(path):
        raise InputError(f"{path} holds credentials, which never enter a session.")
    file = read_file(path) if path.is_file() and path.stat().st_size <= limits.FILE_BYTES else None
    if not file or not is_text(file):
        megabytes = limits.FILE_BYTES // limits.MB
        raise InputError(f"{path} is not a source file in UTF-8 or the like, under {megabytes} MB.")
    if not text_of(path.name, file).strip():
        raise InputError(f"{path} is empty.")
    root = project_root(path.parent)
    if not root and (path.parent / "__init__.py").exists():
        root = next(above for above in path.parents if not (above / "__init__.py").exists())
    if root or (is_test_path(path.name) and check.argv):
        root = root or path.parent
        main = path.relative_to(root).as_posix()
        project = read_project(root, notebook, main)
        if main in project.files:
            return Subject("folder", project, None if is_test_path(main) else main)
    return Subject("file", surroundings(path.parent, {path.name: file}, check), path.name)


def _source_of(function: object) -> str:
    """A function's source, after the imports, constants and functions that it refers to."""
    if not callable(function):
        kind = type(function).__name__
        raise InputError(f"The source must be code, a function or a Path, not {kind}.")
    return "\n\n".join(dict.fromkeys(_with_globals(function, set())))


def _with_globals(thing: Any, seen: set[str]) -> Iterator[str]:
    thing = inspect.unwrap(thing)
    try:
        text = tidy(inspect.getsource(thing))
    except (OSError, TypeError):
        raise InputError(f"Python has no source for {thing!r}. Paste its code instead.") from None
    if thing.__name__ == "<lambda>":
        raise InputError("A lambda has no source of its own. Define a function, or paste code.")
    seen.add(thing.__name__)
    scope = dict(getattr(thing, "__globals__", None) or vars(inspect.getmodule(thing) or object))
    if isinstance(thing, FunctionType):
        scope |= inspect.getclosurevars(thing).nonlocals
    for name in _names_in(compile(text.replace("nonlocal ", "global "), "<source>", "exec")):
        if name in seen or name not in scope or name.startswith("__"):
            continue
        seen.add(name)
        value = scope[name]
        module = getattr(value, "__module__", None)
        original = getattr(value, "__name__", name)
        alias = "" if original == name else f" as {name}"
        if isinstance(value, ModuleType):
            yield f"import {original}{alias}\n"
        elif callable(value) and module == thing.__module__:
            yield from _with_globals(value, seen)
        elif callable(value) and module:
            yield f"from {module} import {original}{alias}\n"
        elif _is_literal(value):
            # A value may have come from the environment, and this text is recorded and sent.
            value = REDACTED if isinstance(value, str) and is_likely(name, value) else value
            yield f"{name} = {Secrets.of().redact(repr(value))}\n"
        else:
            raise InputError(
                f"{thing.__name__} uses {name}, a {type(value).__name__} that cannot be written "
                "as code. Paste the function together with the code that makes it."
            )
    yield text


def _names_in(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _names_in(instruction.argval)


def _is_literal(value: object) -> bool:
    try:
        return bool(ast.literal_eval(repr(value)) == value)
    except (ValueError, SyntaxError):
        return False


def read_check(check: CheckLike) -> Check:
    if check is None or isinstance(check, Check):
        return check if check is not None else Check()
    if not isinstance(check, str):
        if not isinstance(check, Sequence) or not all(
            isinstance(w, str | os.PathLike) for w in check
        ):
            raise InputError("The check must be Python source, or a command as a list of words.")
        if any("\0" in os.fspath(word) for word in check):
            raise InputError("A command cannot hold a NUL character.")
        return Check(argv=tuple(os.fspath(word) for word in check))
    text = _pasted(check, "check")
    if not text.strip():
        return Check()
    if text.startswith(">>>"):
        return Check(source=text)
    text = to_python(text)
    module = parse_python(text)
    if words := as_command(text):
        raise InputError(f"A string is taken as Python. Give a command as a list: check={words}.")
    if module is None:
        try:
            compile(text, "<check>", "exec")
        except (SyntaxError, ValueError) as error:
            raise InputError(f"The check is not valid Python: {error}") from None
        raise InputError("The check is nested too deeply.")
    _require_tests(module, text)
    return Check(source=text)


def as_command(text: str) -> list[str] | None:
    """The words of a line that was typed as a shell command, rather than as Python."""
    text = text.strip().removeprefix("$ ")
    if "\n" in text or not re.match(r"[\w./-]+($| +[^=( ])", text) or text.startswith("assert"):
        return None
    try:
        words = shlex.split(text)
    except ValueError:
        return None
    is_known = words[0] in ("pytest", "python") or "/" in words[0] or shutil.which(words[0])
    return words if is_known and words[0] not in ("import", "from") else None


def _require_tests(module: ast.Module, text: str) -> None:
    """A check that cannot fail would pass every branch."""
    for node in ast.walk(module):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Compare):
            problem = f"compares without asserting. Write: assert {ast.unparse(node)}"
        elif isinstance(node, ast.Assert) and isinstance(node.test, ast.Tuple):
            problem = "asserts a tuple, which is always true. Remove the outer brackets."
        else:
            continue
        raise InputError(f"Line {node.lineno} of the check {problem}")
    functions = [s for s in module.body if isinstance(s, ast.FunctionDef | ast.AsyncFunctionDef)]
    rest = [node for s in module.body if s not in functions for node in ast.walk(s)]
    calls = (
        n for n in rest if isinstance(n, ast.Expr) and isinstance(n.value, ast.Call | ast.Await)
    )
    if not (
        any(function.name.startswith("test") for function in functions)
        or any(isinstance(node, ast.Assert | ast.Raise) for node in rest)
        or any(not ast.unparse(call).startswith("print(") for call in calls)
    ):
        raise InputError("The check tests nothing. Add an assert, or a function named test_...")


def or_own_tests(check: Check, subject: Subject | None) -> Check:
    """With no check given, Python code that has tests of its own is checked by those."""
    if subject and subject.kind == "notebook":
        if check.argv:
            raise InputError("A notebook is checked by its saved outputs, or by Python assertions.")
        return replace(check, outputs=True)
    main = subject and subject.main
    if check or not subject or not main or not main.endswith(".py") or subject.kind == "folder":
        return check
    text = text_of(main, subject.project.files[main])
    if re.search(r"^(def test_|class \w+\((unittest\.)?TestCase\))", text, re.M) and not (
        check.setup or subject.project.cells
    ):
        return Check(argv=(PYTHON, "-m", "pytest", "-q", "-pno:nbval", main))
    body = (parse_python(text) or ast.Module([], [])).body
    run = (node for s in body if not isinstance(s, Definition) for node in ast.walk(s))
    return replace(check, inline=any(isinstance(node, ast.Assert) for node in run))
