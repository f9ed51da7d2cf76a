"""The one reader of failures in text: Python, pytest, V8, TAP, and compilers."""

import posixpath
import re
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

ROOT = "<root>"  # in the output of a plain run, the folder that it ran in
Frame = tuple[str, int]


@dataclass(frozen=True)
class Failure:
    kind: str  # the error's type, or a compiler's code
    message: str
    test: str = ""
    frames: tuple[Frame, ...] = ()  # those in the project, innermost first

    def __str__(self) -> str:
        first = next(iter(self.message.splitlines()), "")
        return ": ".join(filter(None, [self.kind, first[:300]]))


def read_failures(output: str, paths: Collection[str], directory: str = "") -> list[Failure]:
    """The one that best explains the run comes first. What differs between runs is left out."""
    return list(
        dict.fromkeys(_tidied(failure, paths, directory) for failure in _as_written(output))
    )


def headline_of(output: str) -> str:
    """The error that ended a run, in one line, or nothing."""
    if failures := _as_written(output):
        return str(failures[0])
    bare = [line.strip() for line in output.splitlines() if _HEADER.match(line[:2000])]
    return bare[-1] if bare else ""


def is_assertion(headline: str) -> bool:
    """Whether a failure is a wrong value, and not a crash. pytest leaves out the error's type."""
    return headline.removeprefix("E").lstrip().startswith(("assert ", "AssertionError", "Failed: "))


def _as_written(output: str) -> list[Failure]:
    if "ERR_PNPM_RECURSIVE" in output or "turbo" in output:  # these label each line
        output = re.sub(r"(?m)^(\S+ [\w:-]+|[\w@/.-]+:[\w-]+): ?", "", output)
    if "TAP version" in output:
        output = re.sub(r"(?m)^# ", "", output)
    thrown = [*_pytest(output), *_tap(output), *_python(output), *_v8(output), *_kernel(output)]
    in_tests = [failure for failure in thrown if failure.test]
    # Of errors outside tests the last one ended the run; the others were caught and logged.
    return [*in_tests, *_diagnostics(output), *reversed([f for f in thrown if not f.test])]


def _tidied(failure: Failure, paths: Collection[str], directory: str) -> Failure:
    named = [(path, int(line)) for path, line in _PLACE.findall(failure.message)]
    frames = ((_in_project(p, paths, directory), line) for p, line in [*failure.frames, *named])
    return Failure(
        failure.kind,
        normalised(failure.message),
        re.sub(r"(?<=[a-z_])\d+(?=[\]-])", "", failure.test),  # pytest numbers its cases
        tuple(dict.fromkeys((path, line) for path, line in frames if path)),
    )


def _in_project(path: str, paths: Collection[str], directory: str) -> str:
    if ROOT in path:
        path = posixpath.normpath(path.partition(ROOT + "/")[2].partition("?")[0])
        return path if path in paths else ""
    for guess in map(posixpath.normpath, (posixpath.join(directory, path), path)):
        if guess in paths:
            return guess
    is_relative = not path.startswith(("/", "<", "node:", ".."))
    alike = [known for known in paths if known.endswith("/" + path)] if is_relative else []
    return alike[0] if len(alike) == 1 else ""


# Frames in any text, such as an issue

_MENTION = re.compile(
    r"""File\ "(?P<a>[^"\n]+)",\ line\ (?P<b>\d{1,9})(?:,\ in\ (?P<name>\w+))?
      | (?<![\w./\\-])(?P<c>[\w./\\-]{1,300}\.\w{1,4})
        (?:[:(](?P<d>\d{1,9}) (?:(?:\]\(\S{1,400}\))?,\ in\ (?:[\w<>]+\.)*(?P<method>\w+)\()?
          # Before IPython 8 the line is the one with an arrow. VS Code puts links around paths.
          | \)?\ in\ (?:(?P<function>\w+)|<\w+>).{0,2000}+\n
            (?:(?:\ +\d.{0,2000}+)?\n){0,8}+ -*>\ ?(?P<e>\d{1,9}))""",
    re.VERBOSE,
)


class Mention(NamedTuple):
    path: str
    line: int
    function: str


def frames_in(text: str, paths: Iterable[str]) -> list[Mention]:
    """The stack frames that point into these files, wherever the project was installed."""
    by_name: dict[str, list[str]] = {}
    for path in paths:
        by_name.setdefault(path.rpartition("/")[2], []).append(path)
    frames = []
    for found in _MENTION.finditer(text):
        parts = (found["a"] or found["c"]).replace("\\", "/").split("/")

        def overlap(path: str, parts: list[str] = parts) -> int:
            pairs = zip(reversed(path.split("/")), reversed(parts), strict=False)
            return next((i for i, (a, b) in enumerate(pairs) if a != b), len(parts))

        best = max(by_name.get(parts[-1], ()), key=overlap, default=None)
        if best and (overlap(best) > 1 or len(parts) == 1):
            function = found["name"] or found["method"] or found["function"] or ""
            frames.append(Mention(best, int(found["b"] or found["d"] or found["e"]), function))
    return frames


# What changes from run to run, or as lines are deleted

_PLACE = re.compile(r"((?:<root>)?[\w@./-]+\.[a-z]{1,4})(?::| \()(\d+):\d+")
_NOISE = [
    (re.compile(pattern), stand_in)
    for pattern, stand_in in [
        (r"(\.[a-z]{1,4})( ?\(\d+[,:]\d+\)|(:\d+){1,2}\b|\"?, line \d+)", r"\1"),
        (r"(<tmp>|(?<![\w>])/tmp)(/[\w.-]+)+", "<tmp>"),
        (r"\b0x[0-9a-fA-F]{8,}\b", "<address>"),
        (r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<uuid>"),
        (r"\b(in|after|took) \d+(\.\d+)? ?m?s\b", r"\1 <duration>"),
        (r"\.? Did you (mean|forget).*", ""),
        (r"\S*/(site-packages|node_modules)/", r"\1/"),
        (r"[ \t]+", " "),
    ]
]
_CODE_FRAME = re.compile(r"\s*(>?\s*\d*\s*[|│╭╰─·]|\d+: |[\^~]+$|⎯|Use -v to get)")


def normalised(text: str) -> str:
    lines = (line.strip() for line in text[:4000].splitlines() if not _CODE_FRAME.match(line))
    text = "\n".join([line for line in lines if line][:20])
    for pattern, stand_in in _NOISE:
        text = pattern.sub(stand_in, text)
    # Only the present is noise. Any other date may be the very value that is wrong.
    now = time.time()
    days = "|".join(time.strftime("%Y-%m-%d", time.gmtime(now + d * 86400)) for d in (-1, 0, 1))
    text = re.sub(rf"({days})([T ][\d:.,]+(Z|[+-][\d:]+)?)?", "<now>", text)
    return re.sub(
        r"\b(\d{10})(\d{3}|\.\d+)?\b",
        lambda n: "<now>" if abs(int(n[1]) - now) < 86400 else n[0],
        text,
    )


# The reporter's Node may be older than 16, or their Python older than 3.11.
_OLD_WORDINGS = {
    r"property ('\w+') of (undefined|null)": r"properties of \2 (reading \1)",
    r"(\w+ variable '\w+') referenced before assignment": (
        r"cannot access \1 where it is not associated with a value"
    ),
}


def in_todays_words(message: str) -> str:
    for old, new in _OLD_WORDINGS.items():
        message = re.sub(rf"\b{old}", new, message)
    return message


# Python

_TRACEBACK = re.compile(
    r"^(?:(?:FAIL|ERROR): (\w+) .*\n(?:.*\n)??-+\n)?(?:Traceback \(most recent call last\):\n)?"
    r'(  File ".*\n(?:  .*\n)*)([A-Za-z_][\w.<>]*)(?:: ?(.*))?$((?:\n(?!-{5}|={5}).*){0,8})',
    re.MULTILINE,
)
_SECTION = re.compile(r"^_+ ((?!_ )\S.*?) _+$", re.MULTILINE)


def _python(output: str) -> Iterator[Failure]:
    position = 0
    while found := _TRACEBACK.search(output, position):
        test, stack, kind, message, more = found.groups("")
        position = found.start(5)
        frames = [(path, int(line)) for path, line in re.findall(r'File "(.*)", line (\d+)', stack)]
        if kind == "AssertionError" and (test or found[4] is not None):  # a comparison may follow
            message += re.split(r"\n\n|\n(?=Traceback|make\b|npm )", more)[0]
        yield Failure(kind, message, test, tuple(reversed(frames)))


def _pytest(output: str) -> Iterator[Failure]:
    pieces, count = ["", *_SECTION.split(output)], 0
    for name, section in zip(pieces[::2], pieces[1::2], strict=True):
        section = re.split(r"(?m)^(?:-+ Captured |=+ (?!FAILURES|ERRORS|test session))", section)[0]
        if not (groups := re.findall(r"(?m)(?:^E(?:  .*)?\n)+", section + "\n")):
            continue
        text = re.sub(r"(?m)^E *", "", groups[-1])
        error = re.search(r"(?m)^([A-Za-z_][\w.]*)(?:: |$)", text)
        kind, message = (error[1], text[error.end() :]) if error else ("", text)
        if text.startswith("assert "):
            kind, message = "AssertionError", text
        places = re.findall(r'(?m)^(?:E +File ")?(\S.*?\.py)(?::|", line )(\d+)(?::|$)', section)
        count += 1
        yield Failure(
            kind, message, name or "conftest", tuple((p, int(n)) for p, n in reversed(places))
        )
    if not count:
        for test, kind, message in re.findall(r"(?m)^FAILED \S+::(.+?) - (?:(\w+): )?(.*)", output):
            yield Failure(kind or "AssertionError", message, test)


def _kernel(output: str) -> Iterator[Failure]:
    for kind, message in re.findall(r"(?m)^The notebook fails with ([\w.]+): ?(.*)", output):
        yield Failure(kind, message)


# JavaScript

_FRAME = re.compile(
    r"\s*(?:at|❯) (?:async )?(?:.*? \(|[^\s/<]+ (?=\S+:\d))?(.+?):(\d+):\d+\)?(?: \{)?$"
)
_HEADER = re.compile(
    r"\s*(?:Uncaught |\[[\w:-]+\]:? )?([\w.$]*(?:Error|Exception)\w*|error during build)"
    r"(?: \[\w+\])?(?::\s?(.*))?$"
)
_TEST_HEADER = re.compile(
    r"\s*(● |✖ |FAIL +\S.*? > |\d+\) )(?!Console$)(.+?)(?: \([\d.]+ ?m?s\))?$"
)
_TAP = re.compile(r"(?ms)^ *not ok \d+ - ([^\n]*)\n( +)---\n(.*?)\n\2\.\.\.$")


def _v8(output: str) -> Iterator[Failure]:
    lines = output.split("\n")
    tests: list[str] = []
    index, since, header = 0, 0, None
    while index < len(lines):
        line = lines[index][:2000]
        index += 1
        if test := _TEST_HEADER.match(line):
            # Vitest lists all tests that share an error above it.
            tests = [*(tests if "FAIL" in test[1] and since == index - 1 else ()), test[2]]
            since, header = index, None
        elif line.lstrip().startswith("console."):
            tests = []
        elif _HEADER.match(line):
            header = index - 1
        elif _FRAME.match(line) or (header is not None and re.match(r" +at \S", line)):
            first = index - 1
            while index < len(lines) and re.match(r"\s*(at|❯) |\s+\.\.\. \d", lines[index]):
                index += 1
            stack = (_FRAME.match(frame[:2000]) for frame in lines[first:index])
            frames = [(frame[1], int(frame[2])) for frame in stack if frame]
            start = header if header is not None else since if tests else max(since, first - 1)
            above = "\n".join(lines[max(since, start - 8) : start])
            frames += [(p, int(n)) for p, n in re.findall(r"(?m)^(<root>/.*):(\d+)$", above)]
            error = _error("\n".join(lines[start:first]), "\n".join(lines[index : index + 8]))
            if header is not None or tests or re.search(r"(?m)^\s*\^+$", above):
                yield from (
                    replace(error, test=name, frames=tuple(frames)) for name in tests or [""]
                )
            tests, since, header = [], index, None


def _error(text: str, below: str) -> Failure:
    first, _, rest = text.strip().partition("\n")
    found = _HEADER.match(first)
    kind, message = (found[1], f"{found[2] or ''}\n{rest}") if found else ("", text)
    kind = "AssertionError" if first.startswith(("expect(", "assert")) else kind
    actual = re.search(r"(?m)^\s*(actual: .*?),?$", below)
    return Failure(
        kind,
        f"{actual[1]}\n{message}"
        if actual and not message.strip()
        else message + (f"\n{actual[1]}" if actual else ""),
    )


def _tap(output: str) -> Iterator[Failure]:
    for test, indent, block in _TAP.findall(output):
        found = re.findall(rf"(?m)^{indent}(\w+): ?(?:\|-)?(.*(?:\n{indent} .*|\n *$)*)", block)
        fields = {key: value.strip().strip("'\"") for key, value in found}
        if fields.get("failureType") != "subtestsFailed" and fields.get("error") != "test failed":
            stack = (
                _FRAME.match(f"at {line.strip()}") for line in fields.get("stack", "").split("\n")
            )
            actual = f"\nactual: {fields['actual']}" if "actual" in fields else ""
            frames = tuple((frame[1], int(frame[2])) for frame in stack if frame)
            yield Failure(
                fields.get("name", "Error"), fields.get("error", "") + actual, test, frames
            )


# Compilers

_DIAGNOSTIC = re.compile(
    r"^(?:(\S.{0,300}?)(?:\((\d+),\d+\):|:(\d+)(?::\d+)?(?::| -)) (?:fatal )?(?i:error)|error(?= TS))"
    r"(?: (TS\d+))?: (.*)",
    re.MULTILINE,
)


def _diagnostics(output: str) -> Iterator[Failure]:
    for path, line, other_line, code, message in _DIAGNOSTIC.findall(output):
        frames = ((path, int(line or other_line)),) if path else ()
        yield Failure(code or "error", message, "", frames)


# Hangs, which leave no message

_HANGS = re.compile(
    r"""(?ix)\b(hangs?|hanging|hung|freezes?|frozen|deadlocks?|(infinite|endless)(ly)?\ loop\w*
      | never\ (returns|ends|finishes|terminates|completes|stops)|for\ ?ever|stuck|ReDoS
      | (does\ not|doesn't)\ (terminate|finish)|catastrophic\ backtracking|100%\ CPU)\b"""
)


def speaks_of_a_hang(text: str) -> bool:
    """A name in code does not count, such as that of a function `freeze`."""
    return bool(_HANGS.search(re.sub(r"`\w+`|\b\w+[(=]", " ", text)))
