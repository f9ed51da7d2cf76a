"""Reads one block of a report: a script, a pasted session, or else an output."""

import re
import textwrap
from dataclasses import replace

from bonsai_nb.analysis import sayings
from bonsai_nb.fix.examples import shell
from bonsai_nb.fix.examples.example import Example, errors_shown
from bonsai_nb.fix.examples.library import Library
from bonsai_nb.fix.examples.matching import is_literal
from bonsai_nb.fix.examples.sessions import read_session
from bonsai_nb.fix.examples.shell import SHELLS
from bonsai_nb.languages.markdown import Passage
from bonsai_nb.languages.snippets import (
    Language,
    TopLevel,
    free_names,
    is_part_of_a_function,
    pasted_steps,
)

_MOST_STEPS = 200
LANGUAGES: dict[str, Language] = {
    **dict.fromkeys(("python", "py", "python3", "py3", "pycon", "ipython", "ipython3"), "python"),
    **dict.fromkeys(("js", "javascript", "mjs", "cjs", "node", "ts", "typescript"), "javascript"),
}
_ABOUT_THE_MACHINE = re.compile(
    r"\.__(version|file)__|show_versions\(|^(print\()?(\w+\.(VERSION|version)|(sys|platform|process)\.\w+(\(\))?)\)?$"
)
_OUTPUT_MARK = re.compile(r"(?m)^(?:>>>?|=>|-+>|Out(?:put)?:) |(?<=[)\];]) +(?:=+>|-+>) ")
_MOST_LINES = 200  # of a script that has its output below it


def read_block(
    part: Passage,
    library: Library,
    files: dict[str, bytes],
    earlier: list[TopLevel],
    is_given: bool = False,
    is_set_up: bool = False,
) -> tuple[Example | None, str | None]:
    """An example, or else the output that it may be. `is_set_up`: no result follows `earlier`."""
    text = textwrap.dedent(part.text).replace("\xa0", " ")
    info = re.split(r"[\s:{]", part.info.lower())[0]
    is_mistyped = re.match(r">> ?\w", text)  # later in a block, that marks an output
    language = LANGUAGES.get(info, library.language)
    example = read_session(re.sub(r"(?m)^>>(?!>)", ">>>", text) if is_mistyped else text)
    if example and example.language == "javascript" != language:
        example = None  # pytest marks a line with Node's prompt
    if example is None and (commands := shell.commands_in(text, info, library)):
        found = shell.as_example(commands, library, files)
        if isinstance(found, shell.ScriptRun):
            return _script_run(found.name, found.shown, library, files)
        return found, None
    if example is None and (info in LANGUAGES or not info or info in (*SHELLS, "text")):
        example = _script(text, language)
    if example is None or (
        not example.is_session and all(is_literal(s.code) for s in example.steps)
    ):
        return None, part.text
    language = example.language
    example.steps = [step for step in example.steps if not _is_about_the_machine(step)]
    if not example.steps:
        return None, None
    last = example.steps[-1]
    if (last.shown is None or errors_shown(example, last)) and (name := _assigned(last)):
        example.steps.append(TopLevel(name, expression=name, comment=last.comment))
    if not (example.does_something or is_given) and (call := _left_to_call(example, library)):
        example.steps.append(TopLevel(call, expression=call))
    example.steps = _context(example, earlier, is_set_up) + example.steps
    imports = library.missing_imports(example.code, language)
    example.steps = [TopLevel(line, "import") for line in imports] + example.steps
    # Much output also parses as code, such as that of a settings file.
    is_inert = not info and not re.search(r"import|^[^'\"\n]*[a-z]\.[A-Za-z_]", text, re.M)
    is_bare = len(example.steps) == len(imports) + 1 or is_inert
    is_value = is_bare and not (example.is_session or is_given or re.search(r"\w\(", text))
    if not is_given and (is_value or not library.is_used_by(example.code, language)):
        return None, None if example.is_session else part.text
    return (example, None) if len(example.steps) <= _MOST_STEPS else (None, None)


def _context(example: Example, earlier: list[TopLevel], is_set_up: bool) -> list[TopLevel]:
    """What it needs of the example above: the imports, or all that may change something."""

    def lacking(steps: list[TopLevel]) -> set[str]:
        return set(free_names(_joined([*steps, *example.steps]), example.language))

    def is_result(step: TopLevel) -> bool:
        return bool(step.expression and (step.prints or step.shown))

    def sets_up(step: TopLevel) -> bool:
        method = re.match(r"(\w+)\.[\w.]+\(", step.expression)  # such as `queue.pop()`
        may_change = method and method[1] in lacking(imports)
        has_failed = any(sayings.errors_in(step.shown or ""))
        is_kept = not is_result(step) or (may_change and not has_failed)
        return bool(is_kept) and not step.code.startswith("assert")

    imports = [step for step in earlier if step.kind == "import"]
    whole = [*filter(sets_up, earlier)]
    needed: list[TopLevel] = []
    for more in imports, whole:
        needed = more if more and lacking(needed) - lacking(more) else needed
    if needed and is_set_up and not any(is_result(step) or step.comment for step in earlier):
        needed = whole  # such as a call that changes a setting
    return [
        TopLevel(step.expression) if is_result(step) else replace(step, comment="", shown=None)
        for step in needed
    ]


def _is_about_the_machine(step: TopLevel) -> bool:
    """Such as a version, which is there for the reader, and which no fix changes."""
    is_shown = step.expression or re.match(r"(assert|print)\b", step.code)
    return bool(is_shown and _ABOUT_THE_MACHINE.search(step.code))


def _assigned(step: TopLevel) -> str:
    """An example that ends in `result = f(1)` is about that value."""
    found = re.match(r"(?:(?:const|let|var) )?(\w+(?:, ?\w+)*) ?= ?[\w.]+\(", step.code)
    names = found[1] if found else ""
    return f"({names})" if "," in names else names


def _left_to_call(example: Example, library: Library) -> str:
    """An example may be one function that takes nothing, and is not the project's own."""
    definitions = [step.code for step in example.steps if step.kind == "definition"]
    found = len(definitions) == 1 and re.match(r"(?:def|function) (\w+\(\))", definitions[0])
    return found[1] if found and not library.missing_imports(found[1], example.language) else ""


def _joined(steps: list[TopLevel]) -> str:
    return "\n".join(step.code for step in steps)


def _script(text: str, language: Language) -> Example | None:
    if language == "python" and is_part_of_a_function(text):
        return None
    if steps := pasted_steps(text, language):
        return Example(language, steps)
    # What it gave is often pasted into the same block.
    remark = "# => " if language == "python" else "// => "
    if steps := pasted_steps(_OUTPUT_MARK.sub(remark, text), language):
        return Example(language, steps)
    lines = text.split("\n")
    starts_as_code = re.match(
        r"\s*(#|//|(import|from|const|let|var|def|class) |[\w.]+ ?[=(])", text
    )
    for end in range(min(len(lines), _MOST_LINES), 0, -1) if starts_as_code else ():
        code = "\n".join(lines[:end])
        if "(" in code and (steps := pasted_steps(code, language)):
            below = "\n".join(lines[end:]).strip("\n")
            is_more_code = re.search(r"(?m)^(\w[\w.]* ?= |[a-z_][\w.]*\(|(def|class) \w)", below)
            is_all_output = all(step.expression and not step.prints for step in steps)
            if is_more_code or (is_all_output and not any(sayings.errors_in(below))):
                return None
            return Example(language, [*steps[:-1], replace(steps[-1], shown=below)])
    return None


def _script_run(
    name: str, shown: str | None, library: Library, files: dict[str, bytes]
) -> tuple[Example | None, str | None]:
    """The script itself, if the report has it by that name, or else the output of the one above."""
    if name in files:
        text = files[name].decode(errors="replace")
        if example := read_block(Passage(text, "", True), library, {}, [])[0]:
            example.steps[-1] = replace(example.steps[-1], shown=shown or None)
            return example, None
    return None, shown
