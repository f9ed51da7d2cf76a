"""Per-test results from runners that our probe cannot enter: Jest, Vitest, Cargo, Go, JUnit XML."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from bonsai_nb.core import limits
from bonsai_nb.core.snapshot import File
from bonsai_nb.running.results import Entry
from bonsai_nb.running.toolchains import scripts
from bonsai_nb.running.workspace import Workspace

_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_JS_RUNNER = re.compile(r"(?:^|[\s/])(jest|vitest|react-scripts test)(?:\.m?js)?(?:\s[^&|;]*)?$")
_OUTCOMES = {"passed": "passed", "ok": "passed", "PASS": "passed"}
_OUTCOMES |= dict.fromkeys(("failed", "FAILED", "FAIL"), "failed")
_CARGO_FILE = re.compile(r"\s*(?:Running (?:unittests )?(\S+)|(Doc-tests) )")
_CARGO_TEST = re.compile(r"test (.+?)(?: \(line \d+\))?(?: - should panic)? \.\.\. (\w+)")
_GO_TEST = re.compile(r"\s*--- (PASS|FAIL|SKIP): (\S+)")
_GO_PACKAGE = re.compile(r"(?:ok|FAIL)\s+(\S+)\s")


def _as_line(argv: Sequence[str], files: Mapping[str, File]) -> str:
    """The command, or the package.json script that it stands for."""
    words = [word for word in argv[1:] if word not in ("run", "run-script")]
    is_script = argv and Path(argv[0]).stem in _MANAGERS and words and words[0] in scripts(files)
    return scripts(files)[words[0]] if is_script else " ".join(argv)


def has_steps_after_tests(argv: Sequence[str], files: Mapping[str, File]) -> bool:
    return bool(re.search(r"(--test|pytest|unittest|jest|vitest)\b.*&&", _as_line(argv, files)))


def js_runner(argv: Sequence[str], files: Mapping[str, File]) -> str:
    """Names Jest or Vitest, if that is what receives any further arguments of this command."""
    found = _JS_RUNNER.search(_as_line(argv, files))
    is_shell = argv and Path(argv[0]).stem in ("sh", "bash")
    return "" if not found or is_shell else "vitest" if found[1] == "vitest" else "jest"


def with_arguments(argv: Sequence[str], *more: str) -> list[str]:
    needs_separator = Path(argv[0]).stem == "npm" and "--" not in argv
    return [*argv, *["--"] * needs_separator, *more]


class Reporters:
    """Asks a command for its results, and reads them once it has ended."""

    def __init__(self, argv: Sequence[str], files: Mapping[str, File], workspace: Workspace):
        self.argv, self._files, self._workspace = list(argv), files, workspace
        self._json = workspace.scratch / "results.json"
        self._entries: list[Entry] = []
        self._group, self._unplaced = "", list[Entry]()
        self._program = Path(argv[0]).stem if argv else ""
        options = {
            "jest": ["--json", f"--outputFile={self._json}", "--watchAll=false"],
            "vitest": ["--reporter=default", "--reporter=json", f"--outputFile.json={self._json}"],
        }
        if runner := js_runner(argv, files):
            self.argv = with_arguments(argv, *options[runner])

    def on_line(self, data: bytes) -> None:
        if self._program not in ("cargo", "go"):
            return
        line = data.decode(errors="replace")
        if found := _CARGO_FILE.match(line):
            self._group = found[1] or found[2]
        elif found := _CARGO_TEST.match(line):
            self._entries.append(_entry(f"{self._group}::{found[1]}", found[2]))
        elif found := _GO_TEST.match(line):
            self._unplaced.append(_entry(found[2], found[1]))
        elif found := _GO_PACKAGE.match(line):  # which comes after its tests
            self._entries += [e | {"test": f"{found[1]}::{e['test']}"} for e in self._unplaced]
            self._unplaced = []

    def entries(self) -> list[Entry]:
        found = self._entries or self._from_json() or list(self._from_junit())
        seen: Counter[str] = Counter()  # these runners let two tests share a name
        for entry in (entry for entry in found if "test" in entry):
            seen[name := entry["test"]] += 1
            entry["test"] += f" #{seen[name]}" * (seen[name] > 1)
        return found

    def _from_json(self) -> list[Entry]:
        if not _is_readable(self._json):
            return []
        try:
            return list(self._from_suites(json.loads(self._json.read_bytes())["testResults"]))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return []  # cut short, or in a form that we do not know: the exit code decides

    def _from_suites(self, suites: list[dict[str, Any]]) -> Iterator[Entry]:
        yield {"began": True, "finished": True}
        for suite in suites:
            file = suite["name"].removeprefix(f"{self._workspace.inside}/")
            tests = suite.get("assertionResults", [])
            if suite["status"] == "failed" and not any(t["status"] == "failed" for t in tests):
                yield {
                    "test": file,
                    "outcome": "error",
                    "message": _message(suite.get("message", "")),
                }
            for test in tests:
                name = "::".join(filter(None, [file, *test["ancestorTitles"], test["title"]]))
                yield _entry(name, test["status"], "\n".join(test.get("failureMessages") or ()))

    def _from_junit(self) -> Iterator[Entry]:
        """Any report that the run itself wrote: Maven's, Gradle's, or one that was asked for."""
        copy, given = self._workspace.copy, {*self._files, *self._workspace.project.extras}
        for path in sorted(copy.rglob("*.xml")) if self.argv else ():
            if path.relative_to(copy).as_posix() in given or not _is_readable(path):
                continue
            import junitparser

            try:
                suites = list(junitparser.JUnitXml.fromfile(str(path)))
            except (junitparser.JUnitXmlError, SyntaxError):  # some other XML
                continue
            for case in (case for suite in suites for case in suite):
                status = "passed" if case.is_passed else "skipped" if case.is_skipped else "failed"
                why = "\n".join(f"{r.message or ''}\n{r.text or ''}" for r in case.result)
                yield _entry("::".join(filter(None, [case.classname, case.name])), status, why)


def _is_readable(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and path.stat().st_size < limits.RECORD_BYTES


def _entry(name: str, status: str, message: str = "") -> Entry:
    return {"test": name, "outcome": _OUTCOMES.get(status, "skipped"), "message": _message(message)}


def _message(text: str) -> str:
    """These runners put the error first, and a result looks for it last."""
    headline = " ".join(re.split(r"\n\s+at ", text.strip())[0].split())
    return f"{text[:2500]}\n{headline[:300]}"
