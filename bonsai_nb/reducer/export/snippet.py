"""A reproduction as one block of Python to paste, verified by running that very block.

Where it can, the block is the failing script with its data in place of the files' names. Otherwise
it first writes the files, into a new temporary folder: pasted into a project, it overwrites nothing.
"""

import ast
import base64
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bonsai_nb.core.edits import parse_python
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import FOLDER, File, Files
from bonsai_nb.core.text import fenced
from bonsai_nb.languages.pasted import to_python
from bonsai_nb.reducer.export.manifest import Manifest
from bonsai_nb.reducer.launch import STDIN, Launch
from bonsai_nb.reducer.oracle import OutputReader
from bonsai_nb.run.interpreter import PYTHON

LARGEST = 50_000  # bytes; an issue on GitHub holds 65,536 characters
_NAME = "snippet.py"
_TRACEBACK_LINES = 24


def blocks(manifest: Manifest, files: Files, cells: Sequence[str] | None) -> Iterator[str]:
    """The ways to write it, plainest first. `files` leave out a notebook, which `cells` are of."""
    is_script = re.fullmatch(r"python[\d.]*( -[a-zA-Z]+)* [^- ]\S*\.py", " ".join(manifest.command))
    main = posixpath.normpath(posixpath.join(manifest.directory, manifest.command[-1]))
    main = main if is_script else ""
    code, others = "", {path: file for path, file in files.items() if path != main}
    try:
        if cells is not None:
            code = "".join(map(to_python, cells))
        elif main in files:
            code = files[main].data.decode("utf-8-sig").replace("\r\n", "\n").rstrip() + "\n"
    except (InputError, UnicodeError):
        pass
    if code and not manifest.environment:
        futures = "".join(re.findall(r"(?m)^from __future__ import .*\n", code))
        code = re.sub(r"(?m)^from __future__ import .*\n", "", code)
        if (inlined := _inlined(code, others, manifest.directory)) is not None:
            yield futures + inlined
        paths = [".", *manifest.paths.get("PYTHONPATH", ())]
        paths[0] = posixpath.dirname(main) or manifest.directory or "."
        lines = [*_writing(others, "sys"), f"sys.path[:0] = map(os.path.abspath, {paths!r})"]
        lines += [f"sys.stdin = open({STDIN!r})"] if STDIN in others else []
        lines += [f"os.chdir({manifest.directory!r})"] if manifest.directory else []
        yield futures + "\n".join([*lines, "", code])
    if cells is None or code:
        script = {posixpath.join(manifest.directory, "main.py"): File(code.encode())}
        yield _running(manifest, files if cells is None else {**files, **script}, cells is not None)


def _inlined(code: str, files: Files, directory: str) -> str | None:
    """With each file as a stream where its name stood, if all are data that the code names."""
    for path, file in files.items():
        name = re.escape(posixpath.relpath(path, directory or "."))
        stream = _stream(file)
        opened = rf"""\bopen\((["'])(?:\./)?{name}\1(, *(["']rt?["']|\w+=["'][\w-]*["']))*\)"""
        count = 0
        for pattern in (opened, rf"""(?<![\w"'])(["'])(?:\./)?{name}\1"""):
            code, more = re.subn(pattern, stream.replace("\\", "\\\\"), code)
            count += more
        if path == STDIN:
            code = f"import sys\nsys.stdin = {stream}\n{code}"
        elif count != 1 or path.endswith(".py"):
            return None
    needed = [name for name in ("base64", "io") if re.search(rf"\b{name}\.", code)]
    header = "".join(f"import {name}\n" for name in needed if f"import {name}\n" not in code)
    return header + code if parse_python(code) else None


def _stream(file: File) -> str:
    text = _as_text(file)
    if text is None or text.startswith("\ufeff"):
        return f"io.BytesIO({_bytes(file.data)})"
    return f"io.StringIO({_literal(text)})"


def _as_text(file: File) -> str | None:
    try:
        return None if b"\0" in file.data else file.data.decode()
    except UnicodeError:
        return None


def _literal(text: str) -> str:
    """As it reads in the file, unless it holds something that pasting would change."""
    quoted = '"""\\\n' + text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"') + '"""'
    is_fragile = re.search(r"[ \t]\n", text) or not text.replace("\n", "").isprintable()
    is_exact = not is_fragile and parse_python(quoted) and ast.literal_eval(quoted) == text
    return quoted if is_exact and "\n" in text.strip() else repr(text)


def _bytes(data: bytes) -> str:
    packed = f"base64.b64decode({base64.b64encode(data).decode()!r})"
    return min(repr(data), packed, key=len)


def _writing(files: Files, *modules: str) -> list[str]:
    lines = ["os.chdir(tempfile.mkdtemp())"]
    folders = {path if file == FOLDER else posixpath.dirname(path) for path, file in files.items()}
    lines += [f"os.makedirs({folder!r}, exist_ok=True)" for folder in sorted(folders - {""})]
    for path, file in sorted(item for item in files.items() if item[1] != FOLDER):
        text = _as_text(file)
        if file.mode == "link":
            lines.append(f"os.symlink({text!r}, {path!r})")
        elif text is None or "\r" in text:
            lines.append(f"Path({path!r}).write_bytes({_bytes(file.data)})")
        else:
            encoding = "" if text.isascii() else ", 'utf-8'"
            lines.append(f"Path({path!r}).write_text({_literal(text)}{encoding})")
        if file.mode == "executable":
            lines.append(f"os.chmod({path!r}, 0o755)")
    packs = ["base64"] if any("base64.b64decode(" in line for line in lines) else []
    imports = ", ".join(sorted(["os", "tempfile", *packs, *modules]))
    return [f"import {imports}", "from pathlib import Path", "", *lines]


def _running(manifest: Manifest, files: Files, is_notebook: bool) -> str:
    lines = _writing(files, "subprocess", "sys")
    for name, paths in manifest.paths.items():
        lines.append(f"os.environ[{name!r}] = os.pathsep.join(map(os.path.abspath, {paths!r}))")
    lines += [f"os.environ[{name!r}] = {value!r}" for name, value in manifest.environment.items()]
    program, *rest = ["python", "main.py"] if is_notebook else manifest.command
    if program == "pytest":
        program, rest = "python", ["-m", "pytest", *rest]
    words = ["sys.executable" if program.startswith("python") else repr(program), *map(repr, rest)]
    options = f", cwd={manifest.directory!r}" if manifest.directory else ""
    options += f", stdin=open({STDIN!r})" if STDIN in files else ""
    return "\n".join([*lines, f"sys.exit(subprocess.call([{', '.join(words)}]{options}))", ""])


def verified(
    candidates: Iterator[str],
    manifest: Manifest,
    versions: Sequence[str],
    launch: Launch,
    reader: OutputReader,
    job: Job,
) -> tuple[str, int]:
    """The first that fails in the same way in an empty folder, as Markdown, and the runs it took."""
    launch = replace(launch, command=replace(launch.command, argv=(PYTHON, _NAME)))
    failure = replace(manifest.oracle.failure, frames=())
    if reader.on_output:  # its line names a file, which is another one here
        failure = replace(failure, message="<any>")
    oracle = replace(manifest.oracle, failure=failure, others=())
    runs = 0

    def output_of(code: str) -> str | None:
        nonlocal runs
        for _ in range(oracle.attempts):
            run = launch.run({_NAME: File(code.encode())}, job)
            runs += 1
            seen = reader.read(run, ())
            # Python names an error by its module, and a kernel does not.
            named = [
                replace(f, kind=failure.kind)
                for f in seen.failures[:1]
                if _is_kind(f.kind, failure.kind)
            ]
            if not oracle.judge(run, replace(seen, failures=named or seen.failures)):
                return run.output
        return None

    for code in candidates:
        if len(code) <= LARGEST and (output := output_of(code)) is not None:
            shown = _traceback(reader.hidden(output)) or [manifest.signature]
            comments = [*shown, "", ", ".join(versions)]
            block = code + "\n" + "".join(f"# {line}".rstrip() + "\n" for line in comments)
            if output_of(block) is not None:
                return fenced(block, "python") + "\n", runs
    return "", runs


def _is_kind(one: str, other: str) -> bool:
    return one.rpartition(".")[2] == other.rpartition(".")[2]


def _traceback(output: str) -> list[str]:
    """Its two ends, with no path of this machine and no time."""
    output = re.sub(r"""[^\s"']*/(site|dist)-packages/|<root>/|<tmp>/\w+/""", "", output)
    output = re.sub(r"""(?<=File ")/[^"]*/lib/python[\d.]+/|<lib>/python[\d.]+/""", "", output)
    output = re.sub(r"(?m) in [\d.]+s\b|^.*duration_ms.*\n| \([\d.]+ms\)|^ +[~^]+\n", "", output)
    start = max(output.rfind("Traceback (most recent call last):"), 0)
    lines = [line[:200] for line in output[start:].strip().splitlines() if line.isprintable()]
    if len(lines) > _TRACEBACK_LINES:
        lines[7 : 8 - _TRACEBACK_LINES] = ["  ..."]
    return lines
