"""What a report says that its example gives, and what it should give.

These are readings of prose, so none is taken on trust: each is held against a run.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from typing import Literal, NamedTuple

from bonsai_nb.core.edits import parse_python
from bonsai_nb.languages.markdown import Passage, passages

Role = Literal["expected", "actual", ""]

REPORT_CHARACTERS = 60_000  # what follows is logs and discussion
_COMMENT_CHARACTERS = 2000  # as much as is kept of a result

# The last of these before a value says which it is.
_CUE = re.compile(
    r"""(?P<actual>\b(should|must|ought|does|do|did|would)(n[’']t|\ not|\ never)\b(\ expect\w*|\ want)?
          | \b(unexpected\w*|actual\w*|observed|current(ly)?|but|however|whereas|now|got|received|wrong\w*
               |not\ what\ (i|we)\ \w+|incorrect\w*|instead(?!\ of)|(i|we|you)\ (get|see|receive)|happened)\b
          | (?P<clause>[,;]\ (it|this)\ (raises|throws|crashes|fails|gives|returns|prints)\b))
      | (?P<approval>\bas\ (i\ |we\ |you\ )?(would\ )?expect(ed)?\b(?!\ (output|result|value)))
      | (?P<contrast>\b(instead\ of|rather\ than)\b | ,\ not\b | \band\ not\b)
      | (?P<expected>\b(expect\w*|should|ought|supposed\ to|want(ed)?|desired|hoped\ for|used\ to|previously
               |thought\ i([’']d|\ would)
               |(correct|right)\ (result|output|answer|value|one)|would\ be|(would|[’']d)\ (like|prefer)
               |(docs|documentation|readme)\ (says?|states?|shows?|promises?)
               |(according\ to|from)\ the\ (docs|documentation|readme))\b)""",
    re.VERBOSE | re.IGNORECASE,
)
GIVES = re.compile(
    r"(?i)\b(gives?|gave|gets?|(return|print|output|result|yield|show)(s|ed)?|produce[sd]?)\b|[=-]>"
)
# What stands before a result. "It should accept `None`" names an input.
_LEADS_TO_A_RESULT = re.compile(
    r"""(?ix)(^|[>.\n]|(?<!\w)=|(^|[.\n(,])\W*(\w+\W+){0,2}\w+[*_]*:|\b(this|following|instead|happen):|\b(be|been|is|was|are|were|got|see|receive|say|read|expect\w*|want\w*|like
        |(get|give|return|print|output|result|yield|produce|show|become|equal|remain|stay)\w*
        |value|answer|string|as|into|(?<!default\ )to|results?\ in|instead\ of|than|(?<!is\ )not))
        (\ (an?|the|just|simply|only|still|always|me|us|back))*[\s*_(,:-]*$"""
)
# All that may follow "should" or "expected" above an example that shows what is right.
_POINTS_BELOW = re.compile(
    r"""(?ix)(\W|\b(be|is|was|to|it|the|this|that|following|as|follows|like|so|instead|here|i|we
        |see|get|give|work|look|happen|behave|behaviou?r|(return|print|output|result|show)\w*
        |in|on|with|version|v?\d\w*)\b)*+"""
)
_SUBJECT = re.compile(
    r"(?P<object>(?<!value )\b(?i:of|for|in|on|with|from) )?"
    r"`(?P<code>[\w(][^`\n]*)(?<! )` (?:(?:should|must|to|now|still|also|then) )*"
    r"(?:(?P<is>be|is|was|equals?|becomes?)|returns?|gives?)\b"
)
_CONDITION = re.compile(r"(?i)\b(when|if|since|where|given)( x is \S+ and)* x is $")
_AFTER_A_VERB = re.compile(r"\b(returns?|gives?|prints?) +$")
# Brackets within brackets, three deep.
_NESTED = reduce(lambda inner, _: r"[\[{](?:[^][{}\n`]|" + inner + r")*+[]}]", range(3), "(?!)")
_VALUE = re.compile(
    rf"""(?P<ticks>`+)(?P<code>[^\n]+?)(?P=ticks)(?!`)
      | (?<!\S)(?=[\[{{]+[-\d'"(\]}}])(?P<data>{_NESTED})(?![(\[\w:])
      | (?<![\w'"])(?P<quoted>"[^"\n`]*"|'[^'\n`]*')(?!\w)
      | (?<![\w.#-])(?P<bare>(?:True|False|None|true|false|null|undefined|NaN)\b(?!\ of\b)
                            |-?\d+(?:\.\d+)?(?=[,;)]|\.?(?:\s*$|\ (?:but|and|instead|here|as|without)\b)|\.\ ))""",
    re.VERBOSE | re.MULTILINE,
)
# One word by itself, after a label or as a form's whole answer, needs no quotes.
_LABELLED = re.compile(r"(?m)(?:\A|^[*_-]* ?(?P<label>[A-Za-z ]{3,20}):[*_]* +)(?P<word>[^\s`]+)$")
_ERROR = re.compile(
    r"""\b(?P<name>(?:[A-Z]\w*)?(?:Error|Exception|Warning) | StopIteration | SystemExit
                 | E(?!RROR)[A-Z]{4,}(?=:\ [a-z]))
        \b(?![(.]\w)`?(?::\ ?(?P<message>[^\n`]*))?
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
_RELEASE_THAT_GIVES = re.compile(
    r"\b(\d+(?:\.\d+)+)\b(?=,?(?: (?:it|this|I|we))? (?:print|give|gave|return|output|show|get|got))"
)
_REMARK = re.compile(
    r"[\s,;(#]*((<[-=]+|!+|(?<= )#|(?:(?<= )|(?<=[Tt]rue)|(?<=[Ff]alse))\?+)[^'\"]*|\((wrong|bug)\w*\))?$"
)
_SILENCE = re.compile(r"(?i)\b(no (output|errors?|warnings?|messages?)|nothing|be empty)\b")
_REFUSAL = re.compile(
    r"(?i)\b(raise[sd]?(?! (an?|this|the) (PR|pull|issue|ticket)\b)"
    r"|throws?|thrown|be (rejected|refused)|an? (error|exception))\b"
)
# "It does not raise `E` any more" and "there is no `E`" may as well be good news.
_NO_COMPLAINT = re.compile(r"(?i)\b(any ?more|did|didn|was|there|now|v?\d+\.\d+)\b")
_MESSAGE = re.compile(r"\bmessage\b")
_STATUS = re.compile(r"(?i)\b(exit|return)[ -]?(code|status)\b|\bexit(s|ed)?(?= (with|`?\d))")
_STATUS_NUMBER = re.compile(
    r"(?<![\w.=-])(?<!than )(?<!not )\d{1,3}(?=`?([,;)]|\.?$| (but|and|instead)\b))"
)
_SKETCH = re.compile(
    r"(?i)\b(something (more )?like|similar to|same as|roughly)\b|\w, for example:$"
)
# No denial may come before it in its clause, as in "this is not handled correctly".
APPROVED = re.compile(
    r"""(?ix)(?:^|[.,;(\n]) (?:(?!\b(?:not|never|should)\b|n[’']t\b)[^.,;(\n]){0,200}?
        \b(?P<word>ok|good|fine|correctly|as\ expected|passes
                  |correct(?!(?:\ \w+)?\ (?:would|should|is)\b))\b"""
)
CRASHES = re.compile(r"(?i)\b(crash\w*|raises?|throws?|blows up|exception|traceback|dies)\b")
FAILS = re.compile(rf"{CRASHES.pattern}|\b(fails?|broken)\b")  # which a wrong value does too


class Said(NamedTuple):
    """An output that the report quotes."""

    text: str
    role: Role
    is_block: bool = False  # set apart as output, whereas a span may quote anything
    is_users: bool = False  # the user says so, and it is no reading of ours
    is_line: bool = False  # one of several: "there should be a `total` line"
    subject: str = ""  # the code that it is said of: "`box.size` should be `3`"
    step: int | None = None  # of the example, where a second session shows it


class Error(NamedTuple):
    name: str
    message: str
    role: Role  # none if the report says that it does not come, or only sketches it
    is_missed: bool = False  # and says so as a complaint


def role_of(before: str, heading: str = "") -> Role:
    """Of whatever follows this text."""
    sentence = _sentences(before[-600:])[-1]
    role: Role = ""
    for cue in _CUE.finditer(sentence):
        if cue["approval"]:
            # "It gives this, as expected" is there for comparison, unless it is denied.
            if not role and not _CUE.search(sentence, cue.end()):
                return ""
        elif cue["contrast"]:
            # A contrast in an earlier clause says nothing of this value.
            is_of_this = not re.search(r",|\b(is|are)\b", sentence[cue.end() :])
            role = ("actual" if role == "expected" else "expected") if is_of_this else ""
        elif role or not (cue["clause"] and heading and role_of(heading)):
            role = "actual" if cue["actual"] else "expected"
    # "What is wrong, and what you expected" stands above both.
    is_one_sided = len({cue.lastgroup for cue in _CUE.finditer(heading)}) < 2
    role = role or (role_of(heading) if heading and is_one_sided else "")
    if role == "expected" and _SKETCH.search(sentence):
        return ""  # a sketch, which no fix need match
    if role == "expected" and re.match(
        r"(If|When|Without) .*\b(as|what \w+( would|[’']d)?) expect", sentence
    ):
        return ""  # of other input
    return role or ("actual" if GIVES.search(sentence) else "")


def role_of_example(lead: str) -> Role | None:
    """Of the outputs in it. None below "it should be let through:", where they may be either."""
    is_label = lead.rstrip("*_ ").endswith(":") or len(lead.split()) < 5
    sentence = _sentences(lead[-600:])[-1]
    cues = [cue for cue in _CUE.finditer(sentence) if cue["actual"] or cue["expected"]]
    if not (is_label and cues and cues[-1]["expected"]):
        # A contrast, as in "not even for these:", does not make them right.
        return "actual" if is_label and role_of(lead) == "actual" else ""
    rest = sentence[cues[-1].end() :]
    if re.search(r"(?i)\b(not sure|n[’']t know|wonder)\b", sentence):
        return ""
    if re.match(r" (show|reproduce|demonstrate|illustrate|trigger) (it|what|the)\b", rest):
        return ""
    is_pointer = _POINTS_BELOW.fullmatch(rest) or re.search(
        r"(like (this|so)|as follows)\W*$", rest
    )
    if is_pointer:
        return "expected"
    return None if lead.rstrip("*_ ").endswith(":") else ""  # else it is a title


def values_in(prose: str, heading: str = "") -> Iterator[Said]:
    for found in _VALUE.finditer(prose):
        before = prose[max(0, found.start() - 600) : found.start()]
        after = prose[found.end() : found.end() + 40]
        if _is_a_condition(before):
            continue
        role = role_of(before, heading)
        if re.match(r"(?i),? \(?(is |was )?expected\b(?!:? ?[\w`'\"\[{])", after):
            role = "expected"
        elif role == "expected" and not _LEADS_TO_A_RESULT.search(before[-80:]):
            continue
        if role != "expected" and _compares_releases(before, prose[found.end() :]):
            continue
        # Within a sentence, brackets may as well hold an input, a range or a sketch.
        is_labelled = before.rstrip("*_ ").endswith(":") and after[:1] in ("", "\n")
        is_of_other_input = re.match(r" (for|if|when|with|on)\b", after)
        is_labelled |= not is_of_other_input and bool(_AFTER_A_VERB.search(before[-20:]))
        if found["data"] and (not is_labelled or "..." in found["data"]):
            continue
        if role == "expected" and _is_one_choice(before, after):
            continue
        is_subject = re.match(r" (to|should|returns?|gives?|does|is not|has|would)\b", after)
        is_error = any(errors_in(found[0])) or re.search(r"raises? (an? )?$", before)
        is_release = _RELEASE.search(before + found[0].strip("`"))
        if role and not is_subject and not is_error and not is_release:
            text = found["code"] or found["data"] or found["quoted"] or found["bare"]
            is_line = bool(re.match(r" line\b", after))
            if not is_line or re.search(r"\ban? $", before):  # "the `total` line" only names one
                yield Said(text, role, is_line=is_line, subject=_subject(before))
    for found in _LABELLED.finditer(prose):
        role = role_of(found["label"] or "", "" if found.start() else heading)
        if role and not _VALUE.search(found["word"]) and not any(errors_in(found["word"])):
            yield Said(found["word"], role)
    for found in _SILENCE.finditer(prose):
        before = prose[max(0, found.start() - 600) : found.start()]
        if role_of(before, heading) == "expected":
            yield Said("", "expected")


def values_in_comment(comment: str) -> Iterator[Said]:
    """`# 3`, `# => 3`, `# None, expected False`, `# should be 'a' but is 'b'`."""
    cue = (
        r"(?i)(?:^|(?<=[\s(]))(expected|expect|should|actual(?:ly)?|got|received|but|instead of)\b"
    )
    filler = r"(?:\W*\b(?:to|be|is|it|was|returns?|gives?|prints?|output|result|value|equal)\b)*"
    pieces = re.split(cue, comment[:_COMMENT_CHARACTERS])
    role: Role = ""
    for word, piece in zip(["", *pieces[1::2]], pieces[::2], strict=True):
        role = role_of(f"{'expected' if role == 'expected' else ''} {word}") if word else ""
        text = re.sub(rf"(?i)^{filler}\s*(:|[=-]+>|=|>+(?= ))?\s*", "", piece)
        text = _REMARK.sub("", text).strip("`")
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
            after = text[found.end() : found.end() + 60]
            is_wanted = role == "expected" if role else _is_asked_for(before, after, heading)
            is_wanted |= bool(re.search(r"\b(correctly|rightly|properly) \w+ (an? )?`?$", before))
            is_wanted |= not role and bool(re.match(r"[^.]*\bshould (as well|too)\b", after))
            if not (role or is_wanted or message) and _is_absent(before, after, heading):
                sentence = f"{_sentences(before)[-1]} {_sentences(after)[0]}"
                yield Error(name, message, "", not _NO_COMPLAINT.search(sentence))
            elif not role and message and _is_a_sketch(before, heading):
                yield Error(name, message, "")
            elif not (is_wanted and _is_one_choice(before, after)):
                yield Error(name, message, "expected" if is_wanted else "actual")
    for name, message in _LAST_LINE.findall(text):
        yield Error(name, message, role or "actual")


def settled(errors: Sequence[Error], said: Sequence[Said]) -> list[Error]:
    """An error that is said not to come is asked for, if the report is about nothing else."""
    is_about_more = said or any(error.role == "actual" for error in errors)
    return [
        error._replace(role="expected") if error.is_missed and not is_about_more else error
        for error in errors
    ]


@lru_cache(maxsize=4)
def reported_errors(report: str) -> tuple[Error, ...]:
    """Those that it got, and not those that it asks for."""
    parts = list(passages(report[:REPORT_CHARACTERS]))
    errors = [error for part in parts for error in errors_of(part) if error.role == "actual"]
    said = (each for p in parts if not p.is_block for each in values_in(p.text, p.heading))
    # Beside a wrong value, a warning is only something else that was printed.
    is_stray = all(error.name.endswith("Warning") for error in errors) and any(
        each.role == "expected" and each.text for each in said
    )
    return () if is_stray else tuple(errors)


def errors_of(part: Passage) -> Iterator[Error]:
    if not part.is_block:
        return errors_in(part.text, part.heading)
    if _is_code(part.text):  # whose names report nothing
        return errors_in("\n".join(re.findall(r"# .*", part.text)), role="actual")
    is_wanted = role_of(part.lead, part.heading) == "expected" and not shows_a_stack(part.text)
    if is_wanted and re.fullmatch(r"(?i)\W*or\W*", part.lead):  # one choice of two
        return (error._replace(role="") for error in errors_in(part.text, role="expected"))
    return errors_in(part.text, role="expected" if is_wanted else "actual")


def _is_code(block: str) -> bool:
    """A patch, or a program that is more than the line of an error."""
    is_program = re.match(r"(import|from|def|class) ", block) and parse_python(block)
    has_last_line = re.search(r"(?m)^[\w.]*(Error|Exception|Warning)\b(?!\()", block)
    is_patch = re.search(r"(?m)^@@ -\d", block) and not shows_a_stack(block)
    return bool(is_patch or is_program) and not has_last_line


def shows_a_stack(text: str) -> bool:
    """Which somebody got, whatever the words above it."""
    return bool(re.search(r'(?m)^\s*(File "[^<].*", line \d|at .*:\d+)', text))


def wants_an_error(prose: str, heading: str) -> bool:
    """ "It should be rejected", with no word on how."""
    return any(
        _is_asked_for(before, after, heading) and not _is_one_choice(before, after)
        for before, after in _around(_REFUSAL, prose)
    )


def wants_a_message(prose: str, heading: str) -> bool:
    return any(
        re.match(r" (should|must|ought) ", after) or _is_asked_for(before, after, heading)
        for before, after in _around(_MESSAGE, prose)
    )


def allows_an_error(prose: str, heading: str) -> bool:
    """ "It should work, or raise a clear error"."""
    return any(
        role_of(before, heading) == "expected"
        and _is_one_choice(before, after)
        and not _is_denied(before, after)
        for word in (_REFUSAL, _MESSAGE)
        for before, after in _around(word, prose)
    )


def _around(word: re.Pattern[str], prose: str) -> Iterator[tuple[str, str]]:
    for found in word.finditer(prose):
        start, end = found.span()
        yield prose[max(0, start - 600) : start], prose[end : end + 60]


def statuses_in(report: str) -> Iterator[Said]:
    """A command's exit statuses. One with no text is spoken of, but not as a number."""
    for part in passages(report[:REPORT_CHARACTERS]):
        if part.is_block:
            for shown in re.findall(r"\$\?[\"']?(?:\n(\d+)$)?", part.text, re.M):
                is_expected = role_of_example(part.lead) == "expected"
                yield Said(shown, "expected" if is_expected else "actual")
            continue
        for sentence in re.split(r"(?<=[.!?])\s+|\n", part.text):
            if named := _STATUS.search(sentence):
                numbers = list(_STATUS_NUMBER.finditer(sentence, named.end()))
                for found in numbers:
                    yield Said(found[0], role_of(sentence[: found.start()], part.heading))
                if not numbers:
                    yield Said("", role_of(sentence, part.heading))


def _is_asked_for(before: str, after: str, heading: str) -> bool:
    """Of an error."""
    # As in "it should have an `else: raise E`", which a caller may well catch.
    is_a_patch = re.search(r"`(if|elif|else|except)\b[^`]*: (raise )?$", before)
    # "It should give 0, TypeError is raised."
    _, comma, clause = re.split(r"[.!?]\s", _without_spans(before[-120:]))[-1].rpartition(",")
    is_other = comma and role_of(clause) != "expected" and not re.search(r"raise|throw", clause)
    is_wanted = role_of(before, heading) == "expected" and not _is_denied(before, after)
    return is_wanted and not (is_other or is_a_patch)


def _is_denied(before: str, after: str) -> bool:
    """What is expected is often that there is no error."""
    return bool(
        re.search(r"(?i)(\b(no|not|without|never|avoid)|n[’']t)\b[\w `]{0,25}$", before)
        or re.search(r"(?i)(^|[.!?]\s)no \w+ \w+ be $", _without_spans(before))
        or re.match(r"(?i)[\w `]{0,25}(\b(not|never|no longer)|n[’']t)\b", after)
    )


def _is_a_sketch(before: str, heading: str) -> bool:
    """ "It would be better to get something like `E: this`" is neither got nor asked for."""
    sentence = _sentences(before)[-1]
    return (
        bool(_SKETCH.search(sentence)) and role_of(_SKETCH.sub("", sentence), heading) == "expected"
    )


def _is_absent(before: str, after: str, heading: str) -> bool:
    """ "It does not raise `E`", as a fact and not as a wish."""
    start = re.search(
        r"(?i)(\b(does|did)(n[’']t| not) (raise|throw)( an?)?|\bthere([’']s| is| was) no) `?$",
        before[-40:],
    )
    is_absent = start or re.match(r"`? (is |was )?(not|never) (raised|thrown)", after)
    cues = _CUE.finditer(f"{heading} {_sentences(before)[-1]}") if is_absent else ()
    return bool(is_absent) and not any(cue["expected"] for cue in cues)


def _subject(before: str) -> str:
    masked = re.sub(r"`[^`\n]*`", lambda span: "x" * len(span[0]), before)
    found = list(_SUBJECT.finditer(before, len(before) - len(_sentences(masked)[-1])))
    found = [each for each in found if not _is_a_condition(f"{before[: each.end()]} ")]
    # "`parser.read` should return" speaks of a call, which is not written there.
    is_whole = found and (found[-1]["is"] or found[-1]["code"].endswith(")"))
    return found[-1]["code"] if is_whole and not found[-1]["object"] else ""


def _is_a_condition(before: str) -> bool:
    """ "When `w` is `3`" gives an input."""
    return bool(_CONDITION.search(_sentences(before)[-1]))


def _compares_releases(before: str, after: str) -> bool:
    """ "1.4 prints `a`, and 1.5 prints `b`" does not say which of them is right."""
    start, end = _sentences(before)[-1], _sentences(after[:600])[0]
    return len(_RELEASE_THAT_GIVES.findall(f"{start} x {end}")) > 1


def _is_one_choice(before: str, after: str) -> bool:
    """ "It should return 0, or raise": a fix may do either, so no test can ask for one."""
    start = re.split(r"[.!?]\s", _without_spans(before[-120:]))[-1]
    end = re.split(r"[.!?](?:\s|$)|\b(?:if|when|for|with|on|as|like)\b", _without_spans(after))[0]
    return bool(re.search(r"\b(or|either)\b[\w ]{0,30}`?$", start) or re.search(r"\bor\b", end))


def _sentences(text: str) -> list[str]:
    """With a letter for each span of code."""
    return re.split(r"(?<=[.!?])\s+(?=\S)", _without_spans(text))


def _without_spans(text: str) -> str:
    return re.sub(r"`+[^`\n]*`+", "x", text)
