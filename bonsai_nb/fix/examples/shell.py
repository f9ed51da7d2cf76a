"""Reads shell commands as an example that runs the project."""

import ast
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from bonsai_nb.fix.examples.example import FILE_NAME, Example
from bonsai_nb.fix.examples.library import Library
from bonsai_nb.languages.snippets import Language, TopLevel

STATUS = "run.status"  # of the latest command
SHELLS = ("sh", "bash", "shell", "zsh", "console", "shell-session", "terminal")
_SHELL_PROMPT = (
    r"(?:\(\S+\) ?)?(?:(?:[\w.-]+@\S+ ?\S*|\[[^\]\n]+\]|~\S* ?)?[$%❯]|➜ +\S+(?: git:\S+)?(?: ✗)?) +"
)
_PREPARES = re.compile(r"(echo|printf|cat)\b.*>|(touch|mkdir|cp|mv|ln)\b", re.DOTALL)
# Asking for it, or the answer, which begins with the program's name as well.
_ABOUT_THE_VERSION = re.compile(
    r" (--version|-V)\s*$|^\S+ version( -\S+)*$|^\S+ +(version )?v?\d+\.\d+\.\d[\w+-]*$"
)
_VARIABLE = r"""\w+=(?:"[^"]*"|'[^']*'|[^\s"'])+ +"""
_COMMAND_START = rf"(^|[|;&(]\s*)((?:{_VARIABLE}|time +|npx +|(?:uv|poetry|pipenv) run +|uvx +)*)"


class ScriptRun(NamedTuple):
    """`python example.py`, which says no more than the script and its output do."""

    name: str
    shown: str | None


def exchanges(text: str, prompt: str, more: str) -> Iterator[tuple[str, str]]:
    """Each input of a pasted session, with the output below it."""
    for chunk in re.split(rf"(?m)^{prompt}", text)[1:]:
        first, *rest = chunk.split("\n")
        code = [first]
        while rest and (mark := re.match(more, rest[0])):
            code.append(rest.pop(0)[mark.end() :])
        yield "\n".join(code), re.sub(r"(?m)^Out ?\[\d*\]: ?\n?", "", "\n".join(rest)).strip("\n")


def commands_in(text: str, info: str, library: Library) -> list[tuple[str, str | None]]:
    text = text.replace("\\\n", " ") if info in SHELLS else text
    if re.search(rf"(?m)^{_SHELL_PROMPT}\w", text) and (
        info in (*SHELLS, "", "text") or "$ " in text
    ):
        pairs = exchanges(re.sub(r"\n\$\s*$", "", text), _SHELL_PROMPT, r"> ?")
        return [_with_open_lines(command, shown) for command, shown in pairs]
    starts = "|".join(
        ["python[\\d.]*", "node", "npx", "echo", "printf", *map(re.escape, library.programs)]
    )
    if info in SHELLS or (not info and re.match(rf"(cat .*\| *)?({starts}) [^=(]", text)):
        found: list[tuple[str, str | None]] = []
        while text.strip():
            first, _, rest = text.strip("\n").partition("\n")
            command, text = _with_open_lines(first, rest)
            found.append((command, None))
        return found if any(re.search(rf"{_COMMAND_START}({starts}) ", c) for c, _ in found) else []
    return []


def _with_open_lines(command: str, below: str) -> tuple[str, str]:
    """A here-document or an open quote goes on in the lines below."""
    lines = below.split("\n")
    end = re.search(r"(?<!<)<<-? *['\"]?(\w+)", command)
    quoted = r"""(?:[^'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*+"""
    while lines and not command.startswith("#"):
        is_open = (
            not command.endswith(f"\n{end[1]}") if end else not re.fullmatch(quoted, command, re.S)
        )
        if not is_open:
            break
        command += "\n" + lines.pop(0)
    return command, "\n".join(lines)


def as_example(
    commands: list[tuple[str, str | None]], library: Library, files: dict[str, bytes]
) -> Example | ScriptRun | None:
    language = library.language
    steps: list[TopLevel] = []
    has_run = False
    exports = ""  # each command gets a shell of its own
    for command, shown in commands:
        if re.match(r"(export|unset) ", command):
            is_search_path = re.match(r"export +(PYTHON)?PATH=\S*\s*$", command)
            exports += "" if is_search_path else f"{command}\n"
            continue
        if (listed := re.fullmatch(rf"cat +({FILE_NAME})\s*", command)) and shown and not has_run:
            files[listed[1]] = f"{shown}\n".encode(errors="replace")
            continue
        if script := re.fullmatch(rf"(?:python[\d.]*|node) +(?:\./)?({FILE_NAME})\s*", command):
            if script[1] not in library.files and not steps and not exports:
                return ScriptRun(script[1], shown)
        if inline := re.fullmatch(r"""node +-(?:e|p|pe) +(['"])(.+)\1\s*""", command, re.DOTALL):
            # As a file, it is read like any script, and so gets to find the project.
            files["example.js"] = inline[2].encode(errors="replace")
            return ScriptRun("example.js", shown)
        written, runs_ours = _as_run_here(command, library, files)
        if runs_ours and not _ABOUT_THE_VERSION.search(command):
            has_run = True
        elif not _PREPARES.match(command) and not (has_run and command.startswith("cat ")):
            continue  # such as installing it
        steps.append(step_for(exports + written, language, shown))
    return Example(language, steps, is_session=True, is_shell=True) if has_run else None


def step_for(command: str, language: Language, shown: str | None = None) -> TopLevel:
    call = f"run({command!r})" if language == "python" else f"run({json.dumps(command)})"
    return TopLevel(call, expression=call, prints=True, shown=shown)


def command_of(step: TopLevel) -> str:
    return str(ast.literal_eval(step.code.removeprefix("run")))


def is_ours(step: TopLevel) -> bool:
    """Whether it runs the project, and does not just prepare or show a file."""
    return bool(re.search(r"\$PYTHON|\bnode ", step.code))


def targets(example: Example) -> set[str]:
    """The files that the project's program is told to write."""
    commands = (step.code for step in example.steps if example.is_shell and is_ours(step))
    return set(re.findall(rf"(?:(?<!>)> ?| -o | --output[= ])({FILE_NAME})", "\n".join(commands)))


def _as_run_here(command: str, library: Library, files: dict[str, bytes]) -> tuple[str, bool]:
    """The command with no need of an installed project, and whether it runs that project."""
    programs = {**library.programs, "python": '"$PYTHON"'}
    names = "|".join([r"python[\d.]*", *map(re.escape, library.programs)])
    used: list[str] = []

    def local(found: re.Match[str]) -> str:
        used.append(found[3])
        variables = "".join(re.findall(_VARIABLE, found[2]))
        return found[1] + variables + programs.get(found[3], programs["python"])

    written = re.sub(rf"{_COMMAND_START}({names})(?=\s|$)", local, command)
    words = set(re.findall(r"[\w./-]+", command))
    scripts = (files[word].decode(errors="replace") for word in words & files.keys())
    named = (
        {word.partition(".")[0] for word in words} & library.packages
        or words & library.files.keys()
        or any(library.is_used_by(script, library.language) for script in scripts)
    )
    is_interpreted = (used or command.startswith("node ")) and not re.search(
        r"-m (pip|venv|pytest)\b", command
    )
    return written, bool(set(used) & library.programs.keys() or (is_interpreted and named))
