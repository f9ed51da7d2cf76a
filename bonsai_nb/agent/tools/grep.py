"""grep and glob, over the snapshot and nothing else."""

import contextlib
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from pathspec import GitIgnoreSpec

from bonsai_nb.agent.working_copy import Copy, ToolResult, view
from bonsai_nb.core import process
from bonsai_nb.core.errors import EditError
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import File, write_file
from bonsai_nb.core.text import counted

_HITS = 100
_LINE = 200
_SECONDS = 30
_RIPGREP = [
    *("--no-config", "--no-ignore", "--hidden", "--sort=path", "--null", "--line-number"),
    *("--with-filename", "--no-heading", "--color=never", "--max-columns=2000"),
]


def glob(copy: Copy, pattern: str) -> ToolResult:
    found = sorted(filter(_matcher(copy.relative(pattern)), copy.snapshot))
    return _some_of(found, counted(len(found), "file"), copy.room)


def _matcher(pattern: str) -> Callable[[str], bool]:
    """As in .gitignore, so `*.py` matches at any depth; and one pair of braces is expanded."""
    if pattern.startswith("/") or ".." in pattern.split("/"):
        raise EditError(f"The pattern {pattern!r} leaves the project.")
    if len(pattern) > 300 or len(re.findall(r"\*+", pattern)) > 6:
        raise EditError("The pattern is too intricate.")
    spellings = ["*" if pattern == "." else pattern]
    if braces := re.fullmatch(r"(.*?)\{([^{}]*)\}(.*)", pattern):
        spellings = [braces[1] + choice + braces[3] for choice in braces[2].split(",")]
    try:
        return GitIgnoreSpec.from_lines(spellings).match_file
    except (ValueError, re.error):
        raise EditError(f"{pattern!r} is not a glob pattern.") from None


def _some_of(lines: list[str], heading: str, room: int) -> ToolResult:
    shown = []
    for line in lines[:_HITS]:
        if (room := room - len(line) - 1) < 0:
            break
        shown.append(line)
    cut = f", the first {len(shown)} shown" if len(shown) < len(lines) else ""
    return ToolResult("\n".join([f"{heading}{cut}:", *shown]) if lines else "Nothing matches.")


class Searcher:
    """Keeps the text of the snapshot on disk, where ripgrep can read it."""

    def __init__(self, job: Job):
        self._job = job
        self._scratch = tempfile.TemporaryDirectory(prefix="bonsai-")
        self._folder = Path(self._scratch.name)
        self._written: dict[str, File] = {}

    def close(self) -> None:
        self._scratch.cleanup()

    def grep(self, copy: Copy, pattern: str, path: str = "") -> ToolResult:
        if not pattern or len(pattern) > 2000 or {"\0", "\n"} & set(pattern):
            raise EditError("The pattern must be one line of text.")
        path = copy.relative(path)
        is_wanted = _matcher(path)
        hits = list[str]()

        def collect(line: bytes) -> None:
            name, is_hit, rest = line.decode(errors="replace").removeprefix("./").partition("\0")
            if is_hit and len(hits) <= _HITS and (name == path or is_wanted(name)):
                hits.append(f"{name}:{copy.placeholders.hide(rest)[:_LINE]}")

        self._mirror(copy)
        for is_literal in (False, True):  # models search for `add(` without escaping it
            done = process.ask(
                _command(pattern, is_literal),
                _SECONDS,
                self._job,
                cwd=self._folder,
                until=lambda: len(hits) > _HITS,
                on_line=collect,
            )
            if done.exit_code != 2:
                break
        if done.ending != "finished" or done.exit_code not in (None, 0, 1):
            problem = "failed" if done.ending == "finished" else done.ending
            raise EditError(f"The search {problem}. Try a simpler pattern.")
        count = f"Over {_HITS}" if len(hits) > _HITS else len(hits)
        return _some_of(hits, f"{count} match{'' if count == 1 else 'es'}", copy.room)

    def _mirror(self, copy: Copy) -> None:
        for path in [p for p, file in self._written.items() if copy.snapshot.get(p) is not file]:
            with contextlib.suppress(OSError):  # it was never text
                (self._folder / path).unlink()
            del self._written[path]
        for path, file in copy.snapshot.items():
            if path not in self._written:
                self._written[path] = file
                with contextlib.suppress(EditError):
                    text = view(path, file)
                    # A key spans lines, so it could not be recognised in a single hit.
                    text = copy.text(path) if "PRIVATE KEY" in text else text
                    shutil.rmtree(self._folder / path, ignore_errors=True)  # it was a folder
                    write_file(self._folder / path, File(text.encode()))


def _command(pattern: str, is_literal: bool) -> list[str]:
    if program := shutil.which("rg"):
        literal = ["--fixed-strings"] if is_literal else []
        return [program, *_RIPGREP, *literal, "--regexp", pattern, "."]
    script = str(Path(__file__).with_name("grep_child.py"))
    return [sys.executable, "-I", "-S", script, re.escape(pattern) if is_literal else pattern]
