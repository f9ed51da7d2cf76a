"""Finds the examples in a report, and gives each its files and what the text says of it."""

import re
from collections.abc import Callable
from dataclasses import replace

from bonsai_nb.analysis import sayings
from bonsai_nb.analysis.failures import frames_in, speaks_of_a_hang
from bonsai_nb.analysis.sayings import Role, Said
from bonsai_nb.core.edits import parse_python
from bonsai_nb.fix.examples import fragments, shell
from bonsai_nb.fix.examples.blocks import LANGUAGES, read_block
from bonsai_nb.fix.examples.example import FILE_NAME, Example, Report, errors_shown
from bonsai_nb.fix.examples.library import Library
from bonsai_nb.fix.examples.matching import is_literal
from bonsai_nb.languages.markdown import Passage, passages
from bonsai_nb.languages.snippets import TopLevel, free_names, steps_of
from bonsai_nb.languages.table import language_of

Attached = Callable[[str], bytes | None]  # the file of this name that came with the report

_MOST_EXAMPLES = 5
_MOST_READ = 30  # of which several may be the same
_CALL = r"(?<!\blen)(?<!\btype)\("
_NO_BUG = re.compile(
    r"(?i)(?<!n't )(?<!not )\b(works|working|is (fine|correct)|correctly|work-?around|"
    r"for (comparison|reference)|(proposed|possible|suggested) (fix|solution))\b"
)
_ALSO_FAILS = re.compile(r"(?i)\b(but|not|fails?|stopped|no longer)\b")
_APPROVES = re.compile(
    r"(?:(?:This|That|It|which) )?(?:works|is (?:fine|correct|right|ok))\b(?![^.]*(?:\d|:$))"
)


def read_report(
    text: str,
    library: Library,
    attached: Attached = lambda name: None,
    given: Example | None = None,
) -> Report:
    """What it says is also taken to be about the example that the user has `given`."""
    report = _read(text, library, attached, given, is_indirect=False)
    # An example may reach the project through another package, as its traceback then shows.
    has_none = all(example.is_aside for example in report.examples)
    if has_none and not given and frames_in(text, library.modules.values()):
        return _read(text, library, attached, given, is_indirect=True)
    return report


def _read(
    text: str, library: Library, attached: Attached, given: Example | None, is_indirect: bool
) -> Report:
    report = Report(text)
    parts = list(passages(text[: sayings.REPORT_CHARACTERS]))
    files: dict[str, bytes] = {}
    named: dict[str, Said] = {}  # the same, in case they are results
    earlier: list[TopLevel] = []
    said: list[Said] = []  # about the latest example, or else about the first
    heard = 0  # values and errors, up to the end of the latest example
    below_it = 0  # where those in `said` begin that follow it
    unnamed: list[Passage] = []
    asides: list[Example] = []
    for index, part in enumerate(parts):
        lead = part.lead
        if not part.is_block:
            _read_prose(part, report)
            said += sayings.values_in(part.text, part.heading)
            continue
        role = sayings.role_of(lead, part.heading)
        above = _last_sentence(re.sub(r"^(is fine|works)\b", "", lead))  # ends the last block's
        report.crashes |= sayings.shows_a_stack(part.text)
        is_under_heading = not index or parts[index - 1].heading != part.heading
        name = _name_of(part, is_under_heading)
        if name in files and any(each.is_shell and name in each.code for each in report.examples):
            name = ""  # as the command has left it
        if name:
            files[name] = part.text.encode(errors="replace")
            named[name] = Said(part.text.rstrip("\n"), role, is_block=True)
        is_script = is_indirect and bool(re.search(r"(?m)^(>>> )?(from \S+ )?import ", part.text))
        is_set_up = heard == len(said) + len(report.errors)
        example: Example | None = None
        output: str | None = part.text
        if len(report.examples) < _MOST_READ:
            example, output = read_block(part, library, files, earlier, is_script, is_set_up)
        if example:
            _take_role(example, lead, part.heading)
            example.as_result = fragments.as_result(part.text, lead, part.heading, example)
            release = re.findall(r"\d+(?:\.\d+)+", lead or part.heading)
            if release and not sayings.APPROVED.search(above):  # then it may be the newer one
                example.release = tuple(map(int, release[-1].split(".")))
            below = (each.text for each in parts[index + 1 : index + 2] if not each.is_block)
            example.is_approved = bool(_APPROVES.match(next(below, "")))
            _note_errors(example, report)
            is_aside = _NO_BUG.search(above or part.heading) and not example.is_expected
            is_aside = is_aside and not _ALSO_FAILS.search(above)
            has_a_result = any(each.is_block and each.role for each in said[below_it:])
            goes_on = len(report.examples) == 1 and not (is_aside or has_a_result)
            if goes_on and _only_sets_up(report.examples[0], example):
                said = report.examples.pop().said
            earlier = example.steps
            if example.is_shell:  # a program finds its settings by itself
                example.settings = {n: data for n, data in files.items() if not language_of(n)}
            if is_aside:
                said = [] if report.examples else said
                # As in "this works in 1.4, and throws in 1.5".
                if example.does_something and re.search(r"\bwork(s|ing)\b", above):
                    asides.append(replace(example, is_aside=True))
            elif example.does_something:
                said = example.said = [] if report.examples else said
                report.examples.append(example)
            elif re.search(r"(?m)^(class |@)", example.code):  # which runs code as it is defined
                asides.append(replace(example, is_aside=True))
            heard, below_it = len(said) + len(report.errors), len(said)
        elif output is not None:
            errors = list(sayings.errors_of(part._replace(text=output)))
            report.errors += errors
            is_first = report.examples and not any(each.is_block and each.role for each in said)
            is_next = index and parts[index - 1].is_block and is_first
            if not errors and not name and (role or is_next):
                # Below "we should add this method:" stands no output.
                is_output = sayings.role_of_example(lead) is not None or sayings.GIVES.search(above)
                said.append(_as_said(output.rstrip("\n"), role or "actual", bool(is_output)))
            elif not errors and not name:
                said.append(Said(output.rstrip("\n"), "", is_block=True))
                is_after_the_result = report.examples and report.errors
                unnamed += [] if is_after_the_result else [part]
    if not report.examples:
        report.examples = fragments.in_prose(parts, library, said)
    report.errors = sayings.settled(report.errors, [*report.said, *said])
    report.examples = _merged(report.examples or (asides[:1] if report.errors else []))
    del report.examples[_MOST_EXAMPLES:]
    if report.errors and not given and (quoted := fragments.in_traceback(parts, library, earlier)):
        if quoted.code not in (example.code for example in report.examples):
            report.examples.append(replace(quoted, said=list(said), is_aside=True))
    for example in report.examples:
        _add_subjects(example)
        _add_files(example, library, files, unnamed, attached)
        for name, block in named.items() if example.is_shell else ():
            if name in shell.targets(example) or (block.role and name not in example.files):
                example.files.pop(name, None)
                example.said.append(block)
    if given:
        given.said = report.examples[0].said if report.examples else said
        _note_errors(given, report)
    return report


def read_example(text: str, info: str, library: Library, attached: Attached) -> Example | None:
    """A script or a session that stands alone. `info` is its language, if that is known."""
    files: dict[str, bytes] = {}
    example = read_block(Passage(text, "", True, info), library, files, [], is_given=True)[0]
    if example:
        _add_files(example, library, files, [], attached)
    return example


def _only_sets_up(earlier: Example, example: Example) -> bool:
    """It shows nothing, makes something, and the later one goes on from all of it."""
    later = {step.code for step in example.steps}
    work = [step for step in earlier.steps if step.kind != "import"]
    is_shown = any(step.shown or step.comment for step in work)
    is_calls = bool(work) and all(step.expression for step in work)
    return not (is_shown or is_calls) and {step.code for step in work} < later


def _take_role(example: Example, lead: str, heading: str) -> None:
    role = sayings.role_of_example(lead)
    example.role = role or (sayings.role_of("", heading) if example.is_session else "")
    if role is None and not example.role:
        example.steps = [
            replace(step, shown="") if step.shown and not errors_shown(example, step) else step
            for step in example.steps
        ]


def _read_prose(part: Passage, report: Report) -> None:
    report.errors += sayings.errors_of(part)
    report.said += sayings.values_in(part.text, part.heading)
    _note_words(part.text, part.heading, report)


def _note_words(text: str, heading: str, report: Report) -> None:
    report.hangs |= speaks_of_a_hang(text)
    report.crashes |= bool(sayings.CRASHES.search(text))
    report.wants_an_error |= sayings.wants_an_error(text, heading)
    report.wants_a_message |= sayings.wants_a_message(text, heading)
    report.allows_an_error |= sayings.allows_an_error(text, heading)


def _note_errors(example: Example, report: Report) -> None:
    for step in example.steps:
        report.errors += errors_shown(example, step)
        _note_words(step.comment, "", report)
        report.hangs |= "KeyboardInterrupt" in (step.shown or "")


def _last_sentence(text: str) -> str:
    return re.split(r"(?<=[.!?])\s+(?=\S)", text)[-1]


def _name_of(part: Passage, is_under_heading: bool) -> str:
    """The file that a block is said to be."""
    first = part.text.partition("\n")[0]
    for text, pattern in [
        (part.info, rf"(?:^\S+[: ]|title=\"|^)({FILE_NAME})\"?$"),
        (first, rf"^(?:#|//|--) *(?:[Ff]ile: *)?({FILE_NAME})$"),
        (
            part.lead or (part.heading if is_under_heading else ""),
            rf"(?<![\w./])({FILE_NAME})[`*\")]*(?: (?:file|with|contain\w+|is)[\w ]{{0,25}})?:?[*`]*\s*$",
        ),
    ]:
        if found := re.search(pattern, text[-300:]):
            return found[1]
    return ""


def _merged(examples: list[Example]) -> list[Example]:
    """The same code twice is one example, as it is and as it should be."""
    by_code: dict[str, Example] = {}
    for example in examples:
        first = by_code.setdefault(example.code, example)
        if first is example:
            continue
        said = first.said + example.said
        if sides := _right_and_wrong(first, example):
            right, wrong = sides
            pairs = enumerate(zip(right.steps, wrong.steps, strict=True))
            said += [
                Said(a.shown, "expected", True, step=number)
                for number, (a, b) in pairs
                if a.shown and a.shown != b.shown and not errors_shown(right, a)
            ]
        elif first.is_session and example.is_session and first.steps != example.steps:
            # Before and after: of an upgrade that broke it, or of a change that mends it?
            wrong = replace(first, steps=[replace(step, shown=None) for step in first.steps])
        else:
            wrong = example if example.is_session else first
        by_code[example.code] = replace(wrong, said=said)
    return list(by_code.values())


def _right_and_wrong(one: Example, other: Example) -> tuple[Example, Example] | None:
    """By the first sign on which the two differ."""
    has_releases = one.release and other.release

    def signs(example: Example) -> tuple[object, ...]:
        fails = any(errors_shown(example, step) for step in example.steps)
        release = example.release if has_releases else ()
        return not example.is_expected, fails, release, example.role == "actual"

    if signs(one) == signs(other):
        return None
    return (one, other) if signs(one) < signs(other) else (other, one)


def _as_said(block: str, role: Role, is_output: bool) -> Said:
    """A block may say what a variable holds: `rows = [1]`."""
    name, _, value = block.partition(" = ")
    if name.isidentifier() and is_literal(value) and value[0] in "[{":
        return Said(value, role, is_output, subject=name)
    return Said(block, role, is_output)


def _add_subjects(example: Example) -> None:
    """A step for what the report speaks of, such as `box.size`, unless its last state is shown."""
    own = list(example.steps)
    for said in example.said if not (example.is_shell or example.defines_tests) else ():
        if said.role == "expected" and said.subject:
            steps = steps_of(said.subject, example.language)
            used = free_names(said.subject, example.language).keys()
            shown = example.steps_meant(said)
            later = "\n".join(step.code for step in own[shown[-1] + 1 :]) if shown else ""
            if shown and used.isdisjoint(re.findall(r"\w+", later)):
                continue
            statements = "\n".join(s.code for s in example.steps if s.kind == "statement")
            variables = free_names(f"{statements}\n{said.subject}", example.language)
            # A call may do something, or be short for one that the example has.
            is_read = len(steps) == 1 and steps[0].expression and not re.search(_CALL, said.subject)
            if is_read and used and used.isdisjoint(variables):
                example.steps.append(replace(steps[0], prints=False))


def _add_files(
    example: Example,
    library: Library,
    files: dict[str, bytes],
    unnamed: list[Passage],
    attached: Attached,
) -> None:
    """Those that it names: from the report's blocks, or from beside the report."""
    code = example.code
    if example.is_shell:
        names = re.findall(rf"(?<![\w./-])(?:\./)?({FILE_NAME})(?![\w/])", code)
    else:
        names = re.findall(rf"""["'](?:\./)?({FILE_NAME})["']""", code)
        names += [f"{name}.py" for name in re.findall(r"(?m)^(?:from|import) (\w+)", code)]
    for name in dict.fromkeys(names):
        data = files.get(name)
        example.reads_the_project |= name in library.files
        if data is None and name not in library.files:
            data = attached(name)
            alike = [part for part in unnamed if name.endswith(_suffix_of(part))]
            if name.endswith(".py"):  # which a command is to read, and no script's import
                alike = [part for part in alike if example.is_shell and parse_python(part.text)]
            if data is None and len(alike) == 1:
                data = alike[0].text.encode(errors="replace")
        if data is not None:
            example.files[name] = data
    if not example.reads_the_project:
        example.files = example.settings | example.files


def _suffix_of(part: Passage) -> str:
    suffixes = {"python": ".py", "javascript": ".js"}
    return suffixes.get(LANGUAGES.get(part.info, ""), f".{part.info}")
