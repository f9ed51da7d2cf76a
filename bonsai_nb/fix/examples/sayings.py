"""What a report says that its example gives, and what it should give.

These are readings of prose, so none is taken on trust: `planning` holds each against a run.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Role = Literal["expected", "actual", ""]

# The last of these before a value says which it is.
_CUE = re.compile(
    r"""(?P<actual>\b(should|must|ought|does|do|did|would)(n[’']t|\ not|\ never)\b(\ expect\w*|\ want)?
          | \b(unexpected\w*|actual\w*|observed|current(ly)?|but|however|whereas|now|got|wrong\w*
               |incorrect\w*|instead(?!\ of)|(i|we|you)\ (get|see|receive)|happened)\b)
      | (?P<contrast>\b(instead\ of|rather\ than)\b | ,\ not\b | \band\ not\b)
      | (?P<expected>\b(expect\w*|should|ought|supposed\ to|want(ed)?|desired|used\ to|previously
               |(correct|right)\ (result|output|answer|value|one)|would\ be)\b)""",
    re.VERBOSE | re.IGNORECASE,
)
_GIVES = re.compile(
    r"(?i)\b(gives?|gets?|return(s|ed)?|prints?|outputs?|results?|yields?|produces?|shows?)\b|[=-]>"
)
_VALUE = re.compile(
    r"""(?P<ticks>`+)(?P<code>[^\n]+?)(?P=ticks)(?!`)
      | (?<![\w'"])(?P<quoted>"[^"\n`]*"|'[^'\n`]*')(?!\w)
      | (?<![\w.#-])(?P<bare>(?:True|False|None|true|false|null|undefined|NaN)\b
                            |-?\d+(?:\.\d+)?(?=[,;)]|\.?(?:\s*$|\ (?:but|and|instead|here|as)\b)|\.\ ))""",
    re.VERBOSE | re.MULTILINE,
)
_ERROR = re.compile(
    r"""\b(?P<name>(?:[A-Z]\w*)?(?:Error|Exception|Warning)|StopIteration)\b(?![(.]\w)`?(?::\ ?(?P<message>[^\n`]*))?
      | (?:^|`)(?:[a-z_]\w*\.)+(?P<own>[A-Z]\w*|error):\ (?P<text>[^\n`]*)
      | (?:(?<=raise\ `)|(?<=raises\ `)|(?<=raise\ a\ `)|(?<=raise\ an\ `))(?:\w+\.)*(?P<asked>[A-Z]\w+)(?=`)""",
    re.VERBOSE | re.MULTILINE,
)
_LAST_LINE = re.compile(r'(?m)^ *File ".*\n(?: +.*\n){0,4}(?:[\w<>]+\.)*(\w+)(?:: (.*))?$')
# "It used to work in 1.4", but not "it results in 1.4".
_RELEASE = re.compile(
    r"(?i)(?<!result )(?<!results )\b(in|on|since|until|before|after|with|version|release|python|node)"
    r" v?\d+(\.\d+)*$"
)
_SILENCE = re.compile(r"(?i)\b(no (output|errors?|warnings?|messages?)|nothing)\b")
_REFUSAL = re.compile(
    r"(?i)\b(raise[sd]?|throws?|thrown|be (rejected|refused)|an? (error|exception))\b"
)
CRASHES = re.compile(r"(?i)\b(crash\w*|raises?|throws?|blows up|exception|traceback|fails?)\b")


class Said(NamedTuple):
    """An output that the report quotes."""

    text: str
    role: Role
    is_block: bool = False  # set apart as output, whereas a span may quote anything


class Error(NamedTuple):
    name: str
    message: str
    role: Role


def role_of(before: str, heading: str = "") -> Role:
    """Of whatever follows this text."""
    sentence = re.split(r"(?<=[.!?])\s+(?=\S)", _without_spans(before[-600:]))[-1]
    role: Role = ""
    for cue in _CUE.finditer(sentence):
        if cue.lastgroup == "contrast":
            role = "actual" if role == "expected" else "expected"
        else:
            role = "actual" if cue["actual"] else "expected"
    role = role or (role_of(heading) if heading else "")
    if role == "expected" and re.search(
        r"(?i)\b(something (more )?like|similar to|roughly)\b", sentence
    ):
        return ""  # a sketch, which no fix need match
    return role or ("actual" if _GIVES.search(sentence) else "")


def values_in(prose: str, heading: str = "") -> Iterator[Said]:
    for found in _VALUE.finditer(prose):
        before = prose[max(0, found.start() - 600) : found.start()]
        after = prose[found.end() : found.end() + 40]
        role = role_of(before, heading)
        if re.match(r"(?i),? \(?(is |was )?expected\b(?!:? ?[\w`'\"])", after):
            role = "expected"
        is_subject = re.match(r" (to|should|returns?|gives?|does|is not|has|would)\b", after)
        is_error = any(errors_in(found[0])) or re.search(r"raises? (an? )?$", before)
        is_release = _RELEASE.search(before + found[0].strip("`"))
        if role and not is_subject and not is_error and not is_release:
            yield Said(found["code"] or found["quoted"] or found["bare"], role)
    for found in _SILENCE.finditer(prose):
        before = prose[max(0, found.start() - 600) : found.start()]
        if role_of(before, heading) == "expected":
            yield Said("", "expected")


def values_in_comment(comment: str) -> Iterator[Said]:
    """`# 3`, `# => 3`, `# None, expected False`, `# should be 'a' but is 'b'`."""
    cue = r"(?i)(?:^|(?<=[\s(]))(expected|expect|should|actual(?:ly)?|got|but|instead of)\b"
    filler = r"(?:\W*\b(?:to|be|is|it|was|returns?|gives?|prints?|output|result|value|equal)\b)*"
    pieces = re.split(cue, comment)
    role: Role = ""
    for word, piece in zip(["", *pieces[1::2]], pieces[::2], strict=True):
        role = role_of(f"{'expected' if role == 'expected' else ''} {word}") if word else ""
        text = re.sub(rf"(?i)^{filler}\s*(:|[=-]+>|=|>+(?= ))?\s*", "", piece)
        text = re.sub(r"[\s,;(]*((<[-=]+|!+)[^'\"]*|\((wrong|bug)\w*\))?$", "", text).strip("`")
        if text.count(")") > text.count("("):
            text = text.removesuffix(")")
        if text and not any(errors_in(text)):
            yield Said(text, role)


def errors_in(text: str, heading: str = "", role: Role | None = None) -> Iterator[Error]:
    """In prose each has the role of its sentence. In a block all have `role`."""
    for found in _ERROR.finditer(text):
        name = found["name"] or found["own"] or found["asked"]
        message = (found["message"] or found["text"] or "").strip()
        if name not in ("Error", "Exception", "Warning") or message:
            before = text[max(0, found.start() - 600) : found.start()]
            is_wanted = (role_of(before, heading) if role is None else role) == "expected"
            is_wanted |= bool(re.search(r"\b(correctly|rightly|properly) \w+ (an? )?`?$", before))
            yield Error(name, message, "expected" if is_wanted else "actual")
    for name, message in _LAST_LINE.findall(text):
        yield Error(name, message, role or "actual")


def wants_an_error(prose: str, heading: str) -> bool:
    """ "It should be rejected", with no word on how."""
    starts = (found.start() for found in _REFUSAL.finditer(prose))
    befores = (prose[max(0, start - 600) : start] for start in starts)
    return any(
        role_of(before, heading) == "expected"
        and not re.search(r"(?i)\b(no|not|without|never)\b[\w ]{0,20}$", before)
        for before in befores
    )


def _without_spans(text: str) -> str:
    return re.sub(r"`+[^`\n]*`+", "x", text)
