"""Whether a text that a report quotes is an output of a run, or could be one."""

import ast
import re
from decimal import Decimal
from difflib import SequenceMatcher
from typing import NamedTuple

from bonsai_nb.analysis.sayings import Said
from bonsai_nb.core.edits import parse_python
from bonsai_nb.fix.examples.plan import Form

ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}")
QUOTED = re.compile(r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\"", re.DOTALL)
CONSTANT = re.compile(r"True|False|None|true|false|null|undefined|NaN|-?\d[\d.e+-]*")
NUMBER = re.compile(r"-?\d+(\.\d+)?")
_SENTENCE = re.compile(r"[\w',]+( [\w',]+){2,}[.!]?")
_BARE_KEY = re.compile(r"(?<=[{,])(\s*)([A-Za-z_]\w*):")
OF_PYTHON = {"true": "True", "false": "False", "none": "None"}


class Output(NamedTuple):
    """Something that a reporter would see of a run: one step's value, or printed text."""

    steps: range
    forms: dict[Form, str]
    is_text: bool = False
    is_plain: bool = True


def unquoted(text: str) -> str:
    module = parse_python(text.strip()) if QUOTED.fullmatch(text.strip()) else None
    match module and module.body:
        case [ast.Expr(ast.Constant(str(value)))]:
            return value
    return text


def is_literal(text: str) -> bool:
    """Data as either language would write it."""
    bare = re.sub(r"\b\w+:", ":", QUOTED.sub("0", text.strip()))
    if not bare or re.search(r"[^\s\[\](){},:]", CONSTANT.sub("", bare)):
        return False
    module = parse_python("_ = " + re.sub(r"([{,])\s*:", r"\1 0:", bare))
    return module is not None and len(module.body) == 1


def members(text: str) -> list[str]:
    """Of a set, whose order differs from run to run."""
    module = parse_python(text) if text.startswith("{") else None
    match module and module.body:
        case [ast.Expr(ast.Set(elements))]:
            return sorted(map(ast.unparse, elements))
    return []


def agree(said: str, seen: str, is_words: bool = False) -> bool:
    def tidied(text: str) -> object:
        text = ADDRESS.sub("", text.strip())
        if is_words:
            return text.split()
        if found := members(text):
            return found
        if is_literal(text) and not QUOTED.fullmatch(text):
            text = _BARE_KEY.sub(r"\1'\2':", text)
            pieces = zip(QUOTED.split(text), [*QUOTED.findall(text), ""], strict=True)
            return [("".join(code.split()).lower(), unquoted(string)) for code, string in pieces]
        return OF_PYTHON.get(text.lower()) or [line.rstrip() for line in text.split("\n")]

    both_quoted = QUOTED.fullmatch(said.strip()) and QUOTED.fullmatch(seen.strip())
    return unquoted(said) == unquoted(seen) if both_quoted else tidied(said) == tidied(seen)


def is_its_repr(code: str, shown: str | None) -> bool:
    """However the two are spaced and quoted."""
    both = (parse_python(text or "") for text in (code, shown))
    return len({module and ast.dump(module) for module in both}) == 1


def form_of(said: Said, output: Output, is_words: bool = False) -> Form | None:
    """The form in which the output is what was said, if there is one."""
    for form, seen in output.forms.items():
        if agree(said.text, seen, is_words):
            return form
    if not output.is_text and not said.is_block and QUOTED.fullmatch(said.text):
        return form_of(said._replace(text=unquoted(said.text), is_block=True), output)
    return None


def is_part(said: Said, output: Output) -> bool:
    text = unquoted(said.text).strip()
    is_telling = len(text) > 3 and not CONSTANT.fullmatch(text)
    return is_telling and text in next(iter(output.forms.values())) and not form_of(said, output)


def has_number(said: Said, output: Output) -> bool:
    """Whether it is a number that the output shows in another way, or as its last word."""
    seen = next(iter(output.forms.values())).split()[-1:]
    numbers = [Decimal(word) for word in (said.text.strip(), *seen) if NUMBER.fullmatch(word)]
    return len(numbers) == 2 and len({(n, n.is_signed()) for n in numbers}) == 1  # -0 is not 0


def likeness(one: str, other: str) -> float:
    if CONSTANT.fullmatch(one.strip()) and CONSTANT.fullmatch(other.strip()):
        return 1
    return SequenceMatcher(None, one[:500], other[:500], autojunk=False).ratio()


def nearness(said: Said, output: Output) -> float:
    return max(likeness(said.text, seen) for seen in output.forms.values())


def is_near(one: str, other: str) -> bool:
    return likeness(one, other) > 0.5


def is_plausible(said: Said, output: Output) -> bool:
    """Whether this could be the output at all, and is not a name or a remark."""
    text = said.text.strip()
    if not text:
        return "printed" in output.forms or output.is_text
    if said.is_users or form_of(said, output) or nearness(said, output) > 0.5:
        return True
    if said.is_block and re.match(r"(def|class|function) \w", text):
        return False  # the reporter's own fix
    if said.is_block:  # a form puts its answers in blocks, and they may only describe the result
        is_sentence = _SENTENCE.fullmatch(text)
        return not is_sentence or bool(
            _SENTENCE.fullmatch(next(iter(output.forms.values())).strip())
        )
    is_collection = not output.is_text and output.forms.get("repr", "")[:1] in ("[", "{", "(")
    if is_collection and NUMBER.fullmatch(text):
        return False  # it is something else, such as their sum
    if CONSTANT.fullmatch(text):
        return not output.is_text or len(output.forms["text"].split()) <= 1
    is_nothing = output.forms.get("repr") in ("None", "null", "undefined")
    if QUOTED.fullmatch(text):
        return output.is_text or is_nothing
    if is_nothing and _SENTENCE.fullmatch(text):
        return True
    return is_literal(text) and not output.is_text and "printed" not in output.forms


def is_code(text: str, code: str, is_shell: bool) -> bool:
    """Whether a span names something in the example, or a call, rather than a result."""
    if is_literal(text) or not text:
        return False
    name = re.match(r"[\w.]+(?=\(|=|$)|--?[\w-]+", text)
    outside_strings = code if is_shell else QUOTED.sub("", code)
    return bool(name and re.search(rf"(?<!\w){re.escape(name[0])}(?!\w)", outside_strings))
