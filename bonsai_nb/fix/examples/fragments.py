"""Code in a report that is less than a script: a call in its prose, or the lines in its traceback."""

import re

from bonsai_nb.analysis import sayings
from bonsai_nb.analysis.sayings import Said
from bonsai_nb.core.edits import parse_python
from bonsai_nb.fix.examples.blocks import read_block
from bonsai_nb.fix.examples.example import Example
from bonsai_nb.fix.examples.library import Library
from bonsai_nb.languages.markdown import Passage
from bonsai_nb.languages.snippets import TopLevel, free_names

_MOST_CALLS = 5
_GIVEN = {"run", "require"}
_CELL = re.compile(
    r"""(?mx)^(?:(?:Cell|Input)\ In\ ?\[ | .{0,300}\.ipynb\ Cell
                | \[?<ipython-input- | \S{0,300}ipykernel_\d+\S*\ in\ <).*\n
        (?P<above>(?:\ +\d+(?:\ .*)?\n){0,8}+) -*>\ ?\d+\ (?P<line>.*)
        (?P<below>(?:\n\ +\d+(?:\ .*)?){0,8}+)"""
)
# VS Code makes a link of each line number.
_LINKED_NUMBER = re.compile(r"<a href=[^>\n]{1,500}>(\d+)</a>|\[(\d+)\]\(vscode-[^)\n]{1,500}\)")
_SCRIPT_LINE = re.compile(
    r'\A(?:.*\n){0,9}? *File ".*", line \d+, in <module>\n +(?!File |sys.exit)(.*)'
)


def in_prose(parts: list[Passage], library: Library, said: list[Said]) -> list[Example]:
    """ "`f(1)` returns `2` instead of `3`." Of several calls, each has the rest of its sentence."""
    found: dict[str, Example] = {}
    for part in (part for part in parts if not part.is_block):
        latest: Example | None = None
        pieces = re.split(r"(?<!`)(`[^`\n]+`)(?!`)", part.text)
        start = 0
        for index, piece in enumerate([*pieces, ""]):
            is_wanted = index % 2 and piece and len(found) <= _MOST_CALLS
            code = piece[1:-1]
            example = (found.get(code) or _call(code, library)) if is_wanted else None
            if latest and (example or index == len(pieces)):
                sentence = re.split(r"\.\s", "".join(pieces[start:index]))[0]
                latest.said += sayings.values_in(sentence, part.heading)
            if example and code not in found:
                lead = "".join(pieces[max(0, index - 5) : index]).rstrip() + ":"
                example.as_result = as_result(code, lead, part.heading, example)
            if example:
                latest, start = found.setdefault(code, example), index
    for example in found.values():
        own = said if len(found) == 1 else example.said
        example.said = [each for each in own if each.text not in found]
    return list(found.values())


def in_traceback(parts: list[Passage], library: Library, earlier: list[TopLevel]) -> Example | None:
    """The reporter's own lines in it, after what they need of the report's code."""
    for part in (part for part in parts if part.is_block):
        if code := _own_lines(part.text):
            return read_block(Passage(code, "", True, "python"), library, {}, earlier)[0]
    return None


def _call(code: str, library: Library) -> Example | None:
    is_call = re.fullmatch(r"[\w.]+\(.+\)[\w.()\[\]]*( ===? .+)?", code)
    if not is_call and not (code.partition(" ")[0] in library.programs and " " in code):
        return None
    example = read_block(Passage(code, "", True), library, {}, [])[0]
    is_whole = example and free_names(example.code, example.language).keys() <= _GIVEN
    return example if is_whole else None


def as_result(text: str, lead: str, heading: str, example: Example) -> Said | None:
    """What the report says by it, if it turns out to be a result such as `Point(1, 2)`."""
    own = [step for step in example.steps if step.kind != "import" and step.code in text]
    if "import" in text or any(not s.expression or s.prints or s.shown for s in own):
        return None
    role = sayings.role_of(lead, heading)
    # After "it should also work for" stands another input.
    is_input = role == "expected" and lead and sayings.role_of_example(lead) != "expected"
    return Said(text.rstrip("\n"), "" if is_input else role, is_block=True)


def _own_lines(traceback: str) -> str:
    """Of the cell or script that failed, as far as they are quoted, up to the failing statement."""
    cell = _CELL.search(_LINKED_NUMBER.sub(r"\1\2", traceback))
    if not cell:
        return found[1] if (found := _SCRIPT_LINE.search(traceback)) else ""
    above, below = (re.findall(r"(?m)^ +\d+ ?(.*)", cell[side]) for side in ("above", "below"))
    # The quotation may begin and end in the middle of a statement.
    options = (
        "\n".join([*above[start:], cell["line"], *below[:end]])
        for start in range(len(above) + 1)
        for end in range(len(below) + 1)
    )
    return next(filter(parse_python, options), "")
