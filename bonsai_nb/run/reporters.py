"""Per-test results from the runners that our Python probe cannot enter."""

import json
import os
import re
import shlex
import shutil
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from bonsai_nb.core import limits, process
from bonsai_nb.core.check import Outcome
from bonsai_nb.core.paths import is_added
from bonsai_nb.core.snapshot import File, Files
from bonsai_nb.run import js_commands, printed_tests
from bonsai_nb.run.messages import Began, Finished, Message, Tested
from bonsai_nb.run.observation import plain_text
from bonsai_nb.run.sandbox import PROBE
from bonsai_nb.run.workspace import Workspace

_NODE_LAUNCHERS = {*js_commands.MANAGERS, "node", "npx", "tsx", "env"}
_OUTCOMES: dict[str, Outcome] = {"passed": "passed", "failed": "failed"}
_HIDE_CARGOS_RESULTS = ("-q", "--quiet", "--nocapture", "--no-capture", "--no-fail-fast")


def has_steps_after_tests(argv: Sequence[str], files: Files) -> bool:
    """Whether a failing test keeps something else from running."""
    if argv and Path(argv[0]).stem in ("mvn", "mvnw"):  # it stops at the first module that fails
        return sum(path.endswith("pom.xml") for path in files) > 2
    earlier = js_commands.steps(argv, files)[:-1]
    if any(step.runner or {"pytest", "unittest"} & set(step.words) for step in earlier):
        return True
    return bool(re.search(r"(--test|pytest|unittest|jest|vitest)\b.*&&", " ".join(argv)))


@lru_cache(maxsize=8)
def _takes_reporters(node: str) -> bool:
    """An older Node refuses to start at all with such an option."""
    env = {**os.environ, "NODE_OPTIONS": "--test-reporter=spec"}
    return process.ask([node, "--eval", "0"], 60, env=env).exit_code == 0


def _node_options(argv: Sequence[str], files: Files, search_path: str | None) -> dict[str, str]:
    """What makes `node --test` report to us, however the command gets round to starting it."""
    if not argv or Path(argv[0]).stem not in _NODE_LAUNCHERS:
        return {}
    options = os.environ.get("NODE_OPTIONS", "")
    manifest = files.get("package.json", File(b"")).data.decode(errors="replace")
    if "--test-reporter" in " ".join([*argv, options, "" if "--test" in argv else manifest]):
        return {}  # Node wants a destination for every reporter as soon as there are two
    is_named = Path(argv[0]).stem == "node" and os.path.isabs(argv[0])
    node = shutil.which(argv[0] if is_named else "node", path=search_path)
    if not node or not _takes_reporters(node):
        return {}
    for reporter in ("spec", (PROBE / "node_reporter.mjs").as_uri()):
        options += f" --test-reporter={reporter} --test-reporter-destination=stdout"
    return {"NODE_OPTIONS": options.strip()}


class Reporters:
    """Asks a command for its results, and reads them once it has ended."""

    def __init__(
        self,
        argv: Sequence[str],
        files: Files,
        workspace: Workspace,
        report: Path,
        search_path: str | None = None,
    ):
        self.argv, self._files, self._workspace = list(argv), files, workspace
        self.variables = {"BONSAI_REPORT": str(report), **_node_options(argv, files, search_path)}
        self._json = workspace.scratch / "results.json"
        self._started = time.time()
        self._reader: printed_tests.Reader | None = None
        self._only: list[str] = []  # test files of ours that the command names
        if argv:
            self._ask_compilers(Path(argv[0]).stem)
            self._ask_scripts(js_commands.steps(argv, files)[-1])

    def _ask_compilers(self, program: str) -> None:
        """Every test is to be named, and a failure is to stop no other."""
        verb = next((word for word in self.argv[1:] if not word.startswith(("-", "+"))), "")
        if (program, verb) == ("go", "test"):
            self._reader = printed_tests.Go()
            after = 4 if self.argv[2:3] == ["-C"] else 2  # which must come first
            self.argv[after:after] = ["-v", "-count=1"]  # with a count, no result is from a cache
        elif (program, verb) == ("cargo", "test"):
            self._reader = printed_tests.Cargo()
            self.argv = [word for word in self.argv if word not in _HIDE_CARGOS_RESULTS]
            self.argv.insert(self.argv.index("test") + 1, "--no-fail-fast")
        elif program in ("gradle", "gradlew") and "--continue" not in self.argv:
            self.argv.append("--continue")

    def _ask_scripts(self, last: js_commands.ScriptCommand) -> None:
        options = {
            "jest": ["--json", f"--outputFile={self._json}", "--watchAll=false"],
            "vitest": ["--reporter=default", "--reporter=json", f"--outputFile.json={self._json}"],
            "mocha": ["--reporter", str(PROBE / "mocha_reporter.cjs"), "--no-bail"],
            "jasmine": [f"--reporter={PROBE / 'jasmine_reporter.cjs'}"],
        }
        if more := options.get(last.runner or ""):
            self.argv += ["--"] * last.separators + more
            self._only = [path for path in self._files if is_added(path)]
            self._only = [path for path in self._only if shlex.quote(path) in last.words]
        if last.runner == "ava":
            self._reader = printed_tests.Ava()
        elif last.runner == "bun":
            self._reader = printed_tests.Bun()
            # Where it thinks that a coding agent runs it, it names no passing test.
            self.variables |= {"AGENT": "0", "CLAUDECODE": "0", "NO_COLOR": "1"}

    def on_line(self, data: bytes) -> None:
        if self._reader:
            self._reader.read(plain_text(data[:10_000].decode(errors="replace")).rstrip("\r\n"))

    def messages(self) -> list[Message]:
        from_json = self._from_json()
        found: list[Message] = [] if from_json is None else [Began(), Finished()]
        printed = self._reader.results() if self._reader else []
        seen: Counter[str] = Counter()  # these runners let two tests share a name
        for tested in printed or (self._from_junit() if from_json is None else from_json):
            seen[tested.test] += 1
            count = seen[tested.test]
            found.append(replace(tested, test=f"{tested.test} #{count}") if count > 1 else tested)
        return found

    def _from_json(self) -> list[Tested] | None:
        if not _is_readable(self._json):
            return None
        try:
            return list(self._from_suites(json.loads(self._json.read_bytes())["testResults"]))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None  # cut short, or in a form that we do not know: the exit code decides

    def _from_suites(self, suites: list[dict[str, Any]]) -> Iterator[Tested]:
        for suite in suites:
            file = suite["name"].removeprefix(f"{self._workspace.inside}/")
            if self._only and file not in self._only:
                continue
            tests = suite.get("assertionResults", [])
            if suite["status"] == "failed" and not any(t["status"] == "failed" for t in tests):
                yield Tested(file, "error", _message(suite.get("message", "")))
            for test in tests:
                name = "::".join(filter(None, [file, *test["ancestorTitles"], test["title"]]))
                why = _message("\n".join(test.get("failureMessages") or ()))
                yield Tested(name, _OUTCOMES.get(test["status"], "skipped"), why)

    def _from_junit(self) -> Iterator[Tested]:
        """Any report that the run itself wrote: Maven's, Gradle's, or one that was asked for."""
        for path in sorted(self._workspace.copy.rglob("*.xml")) if self.argv else ():
            # A workspace dates the files that it is given well before the run.
            if not _is_readable(path) or path.stat().st_mtime < self._started - 3:
                continue
            import junitparser

            try:
                suites = list(junitparser.JUnitXml.fromfile(str(path)))
            except (junitparser.JUnitXmlError, SyntaxError):  # some other XML
                continue
            for case in (case for suite in suites for case in suite):
                outcome = "passed" if case.is_passed else "skipped" if case.is_skipped else "failed"
                texts = (result.text or result.message or result.type for result in case.result)
                name = "::".join(filter(None, [case.classname, case.name]))
                why = _message("\n".join(filter(None, texts)))
                yield Tested(name, _OUTCOMES.get(outcome, "skipped"), why)


def _is_readable(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and path.stat().st_size < limits.RECORD_BYTES


def _message(text: str) -> str:
    return printed_tests.explained(text, re.split(r"\n\s+at ", text.strip())[0])
