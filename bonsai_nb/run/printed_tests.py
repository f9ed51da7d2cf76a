"""Per-test results from the runners that only print them: Go, Cargo, Bun and AVA."""

import json
import re
from collections import defaultdict
from typing import Protocol

from bonsai_nb.core.check import Outcome
from bonsai_nb.run.messages import Tested

_KEPT_LINES = 60  # of what one test prints, at each end


class Reader(Protocol):
    def read(self, line: str) -> None: ...

    def results(self) -> list[Tested]: ...


def explained(text: str, headline: str) -> str:
    """These runners put the error first, and a result looks for it last."""
    headline = " ".join(headline.split())[:300]
    return text if text.strip() == headline else f"{text[:2500].rstrip()}\n{headline}"


def _keep(lines: list[str], line: str) -> None:
    lines.append(line[:1000])
    if len(lines) > 2 * _KEPT_LINES:
        del lines[_KEPT_LINES]


class Go:
    """Reads `go test -v`, in which a package's name comes after its tests, and `go test -json`."""

    _TURN = re.compile(r"=== (?:RUN|CONT|NAME|PAUSE) +(\S*)$")
    # Not anchored, as a test may have left a line unfinished.
    _END = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
    _PACKAGE = re.compile(r"(ok |FAIL) ?\t(\S+)(\t| \[)")
    _OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}

    def __init__(self) -> None:
        self._found: list[Tested] = []
        self._of_json: dict[str, Go] = defaultdict(Go)  # there, packages take turns
        self._compiler: list[str] = []
        self._begin()

    def _begin(self) -> None:
        self._ends: dict[str, Outcome | None] = {}
        self._said: dict[str, list[str]] = defaultdict(list)
        self._current = ""

    def read(self, line: str) -> None:
        if line.startswith(('{"Time":', '{"ImportPath":')):
            self._read_json(line)
        elif turn := self._TURN.search(line):
            self._current = turn[1]
            self._ends.setdefault(turn[1], None)
        elif end := self._END.search(line):
            self._current = end[2]  # a panic follows the line that ends its test
            self._ends.pop(end[2], None)
            self._ends[end[2]] = self._OUTCOMES[end[1]]
        elif package := self._PACKAGE.match(line):
            self._close(package[2], has_failed=package[1] == "FAIL")
        elif re.match(r"\S+\.go:\d+:\d+: ", line):
            _keep(self._compiler, line)
        elif line not in ("PASS", "FAIL"):
            _keep(self._said[self._current], line)

    def _read_json(self, line: str) -> None:
        try:
            event = json.loads(line)
            reader = self._of_json[event.get("Package", "")]
            reader._compiler = self._compiler
            reader._current = event.get("Test", "")
            if text := event.get("Output", "").rstrip("\n"):
                reader.read(text)
        except (ValueError, TypeError, AttributeError, RecursionError):
            return

    def _close(self, package: str, has_failed: bool) -> None:
        self._ends.pop("", None)
        ends = {test: outcome or "failed" for test, outcome in self._ends.items()}  # it crashed
        failed = [test for test, outcome in ends.items() if outcome == "failed"]
        for test, outcome in ends.items():
            lines = self._said[test]
            if not lines and any(other.startswith(f"{test}/") for other in failed):
                outcome = "passed"  # it only repeats that a subtest failed
            why = self._why(lines) if outcome == "failed" else ""
            self._found.append(Tested(f"{package}::{test}", outcome, why))
        if has_failed and not failed:
            lines = self._said[self._current] if ends else self._compiler or self._said[""]
            self._found.append(Tested(package, "error", self._why(lines)))
        self._begin()

    @staticmethod
    def _why(lines: list[str]) -> str:
        panics = [line for line in lines if line.startswith(("panic: ", "fatal error: "))]
        logged = [line for line in lines if re.match(r"\s+\S+\.go:\d+: \S", line)]
        headline = panics[:1] or logged[-1:] or lines[:1] or ["It failed, and printed nothing."]
        return explained("\n".join(lines), headline[0])

    def results(self) -> list[Tested]:
        return self._found + [t for reader in self._of_json.values() for t in reader.results()]


class Cargo:
    _TARGET = re.compile(r"\s+(?:Running (?:unittests )?(\S+) \(|(Doc-tests) )")
    _NAME = r"(.+?)(?: \(line \d+\))?(?: - (?:should panic|compile(?: fail)?))?"
    _END = re.compile(rf"test {_NAME} \.\.\. (ok|FAILED|ignored)\b")
    _DETAILS = re.compile(rf"---- {_NAME} stdout ----$")
    _OUTCOMES: dict[str, Outcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}

    def __init__(self) -> None:
        self._ends: list[tuple[str, Outcome, list[str]]] = []
        self._target = ""
        self._said: dict[str, list[str]] = defaultdict(list)
        self._current = ""
        self._is_running = False

    def read(self, line: str) -> None:
        if target := self._TARGET.match(line):
            self._close()
            self._target = target[1] or target[2]
        elif re.fullmatch(r"running \d+ tests?", line) and not self._current:
            self._is_running = True
        elif line.startswith("test result: "):
            self._is_running = False
            self._current = ""
        elif details := self._DETAILS.match(line):
            self._current = details[1]
        elif line in ("failures:", "successes:"):
            self._current = ""
        elif not self._current and (end := self._END.match(line)):
            name = f"{self._target}::{end[1]}"
            self._ends.append((name, self._OUTCOMES[end[2]], self._said[end[1]]))
        elif line and not line.startswith("note: run with `RUST_BACKTRACE"):
            # A thread's number differs from run to run.
            _keep(self._said[self._current], re.sub(r"^(thread '.*') \(\d+\)", r"\1", line))

    def _close(self) -> None:
        if self._is_running:  # it aborted, as on a stack overflow
            self._ends.append((self._target, "error", self._said[""]))
        self._said = defaultdict(list)
        self._current = ""
        self._is_running = False

    def results(self) -> list[Tested]:
        self._close()
        found = []
        for test, outcome, lines in self._ends:
            text = "\n".join(lines) if outcome in ("failed", "error") else ""
            cause = re.split(r"panicked at \S+:\n", text)[-1].partition("\nstack backtrace:")[0]
            found.append(Tested(test, outcome, explained(text, cause)))
        return found


class Bun:
    """Its JUnit report has no messages, and leaves out a file that does not load."""

    _FILE = re.compile(r"(?:::group::)?(\S.*\.[cm]?[jt]sx?):$")
    _END = re.compile(r"\((pass|fail|skip|todo)\) (.*?)(?: \[[\d.]+m?s\])?$")
    _OUTCOMES: dict[str, Outcome] = {"pass": "passed", "fail": "failed"}

    def __init__(self) -> None:
        self._ends: list[tuple[str, Outcome, list[str]]] = []
        self._file = ""
        self._said: list[str] = []
        self._is_summing_up = False

    def read(self, line: str) -> None:
        self._is_summing_up |= bool(re.fullmatch(r"\d+ tests? (skipped|todo|failed):", line))
        if self._is_summing_up:
            return
        if file := self._FILE.match(line):
            self._file, self._said = file[1], []
        elif line == "# Unhandled error between tests":
            self._said = []
            self._ends.append((self._file, "error", self._said))
        elif end := self._END.search(line):
            name = f"{self._file}::{end[2].replace(' > ', '::')}"
            self._ends.append((name, self._OUTCOMES.get(end[1], "skipped"), self._said))
            self._said = []
        elif line.strip("-"):
            _keep(self._said, line)

    def results(self) -> list[Tested]:
        found = []
        for test, outcome, lines in self._ends:
            text = "\n".join(lines) if outcome in ("failed", "error") else ""
            text = re.sub(r"(?m)^error: (?=expect\()", "AssertionError: ", text)
            error = re.search(r"(?ms)^\w*[eE]rror: .*?(?=\n\s+at |\n \d+ pass|\Z)", text)
            found.append(Tested(test, outcome, explained(text, error[0] if error else text)))
        return found


class Ava:
    """Reads its usual output, since its TAP does not say where a test failed."""

    _ENDS: dict[Outcome, re.Pattern[str]] = {
        "passed": re.compile(r"  [✔√] (?:\[expected fail\] )?(.*?)(?: \(\d[\d.ms ]*s\))?$"),
        "skipped": re.compile(r"  - \[(?:skip|todo)\] (.*)"),
        "error": re.compile(r"  (?:Uncaught exception|Unhandled rejection) in (.*)"),
    }

    def __init__(self) -> None:
        self._ends: list[tuple[str, Outcome, list[str]]] = []
        self._failed: list[str] = []  # a title with a message after it, until its details come
        self._said: list[str] = []
        self._may_be_title = False
        self._blank_lines = 0

    def read(self, line: str) -> None:
        text = line.strip()
        self._blank_lines = 0 if text else self._blank_lines + 1
        if not text or text == "─":
            self._may_be_title |= text == "─" or self._blank_lines == 3
            return
        titled = [f for f in self._failed if self._may_be_title and f"{f} ".startswith(f"{text} ")]
        self._may_be_title = False
        ends = [(end[1], name) for name, form in self._ENDS.items() if (end := form.match(line))]
        if titled:
            self._failed.remove(titled[0])
            ends = [(text, "failed")]
        if failed := re.match(r"  [✘×] \[fail\]: (.*)", line):
            self._failed.append(failed[1])
        elif ends:
            self._said = []
            self._ends.append((*ends[0], self._said))
        elif not re.match(r"\d+: ", text):  # the code around the failing line
            _keep(self._said, re.sub(r"^(›|at) (file://(?!/))?", "    at ", text))

    def results(self) -> list[Tested]:
        found = [Tested(title.replace(" › ", "::"), "failed", title) for title in self._failed]
        for title, outcome, lines in self._ends:
            text = "\n".join(lines) if outcome in ("failed", "error") else ""
            if thrown := re.search(r"(?m)^\w*Error\b[^:{\n]*: .*", text):
                text = text[thrown.start() :]
            elif text:
                text = "AssertionError: " + re.sub(r"^\S+:\d+\n", "", text)
            why = explained(text, text.partition("\n    at ")[0])
            found.append(Tested(title.replace(" › ", "::"), outcome, why))
        return found
