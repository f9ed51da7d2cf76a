"""Reads what was pasted from the prompt of Python, IPython or Node as an example."""

import re
from dataclasses import replace

from bonsai_nb.analysis import sayings
from bonsai_nb.fix.examples.example import Example
from bonsai_nb.fix.examples.matching import QUOTED, is_literal
from bonsai_nb.fix.examples.shell import exchanges
from bonsai_nb.languages.snippets import Language, TopLevel, free_names, pasted_steps

_PROMPTS: list[tuple[Language, str, str]] = [
    ("python", r">>> ?", r"\.\.\.(?: |$)"),
    ("python", r"In ?\[[\d ]*\]: ?", r" *\.{3,}:(?: |$|(?=\t))"),
    ("javascript", r"> ", r"(?:\.{3,}|\|) "),
]
_COMMENTED_OUTPUT = re.compile(r"\A(?:#|//) *(?:=>|(?:prints|outputs?|returns|gives):) *")
_OUT = re.compile(rf"{QUOTED.pattern}|(?<![\w.])Out\[(\d+)\]")


def read_session(text: str) -> Example | None:
    for language, prompt, more in _PROMPTS:
        if not re.search(rf"(?m)^{prompt}", text):
            continue
        before = re.split(rf"(?m)^{prompt}", text)[0]
        steps = []
        is_cut_short = False  # we cannot read the call that it leads up to
        numbers = ("".join(filter(str.isdigit, p)) for p in re.findall(rf"(?m)^{prompt}", text))
        numbered: dict[int, str] = {}
        for (code, shown), number in zip(exchanges(text, prompt, more), numbers, strict=True):
            code = _OUT.sub(lambda found: f"_{found[1]}" if found[1] else found[0], code)
            found = pasted_steps(code, language) or pasted_steps(
                _as_remark(code, language), language
            )
            if not found and (found := pasted_steps(f"{code}\n{shown}", language)):
                shown = ""  # its later lines were pasted without their prompts
            is_cut_short = not found and (is_cut_short or bool(re.match(r"[\w.]+ ?[(=]", code)))
            is_output = is_literal(code) and not shown  # with a prompt as its mark
            if found and not re.match(r"(exit|quit)\(", code) and not is_output:
                steps += [*found[:-1], replace(found[-1], shown=_COMMENTED_OUTPUT.sub("", shown))]
                numbered[len(steps) - 1] = f"_{number}"
        if steps and not is_cut_short:
            steps = _with_history(steps, numbered) if language == "python" else steps
            return Example(language, pasted_steps(before, language) + steps, is_session=True)
    return None


def _with_history(steps: list[TopLevel], numbered: dict[int, str]) -> list[TopLevel]:
    """A prompt keeps its last result as `_`, and IPython each as `_7`. A test has to do so itself."""
    steps = list(steps)
    results: dict[str, int] = {}
    kept: dict[tuple[int, str], None] = {}
    for number, step in enumerate(steps):
        names = free_names(step.code, "python").keys() & results.keys()
        kept |= dict.fromkeys((results[name], name) for name in sorted(names))
        if step.expression and step.shown and not step.prints:
            if not any(sayings.errors_in(step.shown)):
                results |= {"_": number, numbered.get(number, "_"): number}
        elif re.match(r"[\w, ]*\b_\b[\w, ]*=[^=]", step.code):
            results.pop("_", None)
    for number, name in kept:
        code = f"({name} := {steps[number].expression})"
        steps[number] = replace(steps[number], code=code, expression=code)
    return steps


def _as_remark(code: str, language: Language) -> str:
    """`f(1)  <--- this one`."""
    return re.sub(r" <[-=]+ ", " # " if language == "python" else " // ", code)
