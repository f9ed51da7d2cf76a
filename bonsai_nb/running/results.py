"""Turns what a run reported into a result that is safe to compare, store and send."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from bonsai_nb.core import limits
from bonsai_nb.core.check import BUILD, COMMAND, Ending, Outcome, Result
from bonsai_nb.core.process import Completed

Entry = dict[str, Any]

_WORST_LAST: tuple[Outcome, ...] = ("missing", "passed", "skipped", "failed", "error")
_FULL_MESSAGES = 20  # further failures keep only their last line
_ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Report:
    """Follows the file that the probe appends to."""

    def __init__(self, path: Path):
        self.path, self._position = path, 0
        self.entries: list[Entry] = []

    def read_new(self) -> list[Entry]:
        if not self.path.is_file() or self.path.is_symlink():
            return []
        with self.path.open("rb") as stream:
            stream.seek(self._position)
            data = stream.read(max(0, limits.RECORD_BYTES - self._position))
        whole = data[: data.rfind(b"\n") + 1]
        self._position += len(whole)
        new = [entry for entry in map(_parse, whole.splitlines()) if entry]
        self.entries += new
        return new


def _parse(line: bytes) -> Entry | None:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):  # the code under test wrote to our descriptor
        return None
    if not isinstance(entry, dict) or not isinstance(planned := entry.get("planned", []), list):
        return None
    texts = [*planned, entry.get("started", "")]
    if "test" in entry:
        if entry.get("outcome") not in _WORST_LAST:
            return None
        texts += [entry["test"], entry.setdefault("message", "")]
    return entry if all(isinstance(text, str) for text in texts) else None


def plain_text(text: str) -> str:
    return _ANSI.sub("", text).replace("\r\n", "\n").encode(errors="replace").decode()


def to_result(
    entries: Iterable[Entry], done: Completed, scrub: Callable[[str], str], built: Completed | None
) -> Result:
    tests: dict[str, Outcome] = {}
    messages: dict[str, str] = {}
    running, unfinished = None, 0
    for entry in entries:
        unfinished += ("began" in entry) - ("finished" in entry)
        running = entry.get("started", running)
        for name in entry.get("planned", ()):
            tests.setdefault(name, "missing")
        if name := entry.get("test"):
            # Set-up, the call and tear-down report apart, and two tests may share a name.
            tests[name] = max(tests.get(name, "missing"), entry["outcome"], key=_WORST_LAST.index)
            if entry["outcome"] in ("failed", "error"):
                messages.setdefault(name, entry["message"])

    output = scrub(done.output)
    ending: Ending = done.ending
    # A harness that gives up before any test, as pytest does on a bad conftest.py, says so itself.
    if ending == "finished" and unfinished and (tests or done.exit_code == 0):
        ending = "was cut short"
    if ending != "finished" and tests:
        running = running if tests.get(running or "") == "missing" else None
        for name in [running] if running else [n for n in tests if tests[n] == "missing"]:
            tests[name], messages[name] = "failed", f"The run {ending}."

    names = dict(zip(tests, scrub("\0".join(tests)).split("\0"), strict=False))
    if len(set(names.values())) != len(tests):  # redaction must not merge two tests
        names = {name: f"{scrub(name)} #{i}" for i, name in enumerate(tests)}
    tests = {names[name]: outcome for name, outcome in tests.items()}
    for i, name in enumerate(list(messages)):
        message = scrub(messages.pop(name)).strip()
        messages[names[name]] = message if i < _FULL_MESSAGES else message.rpartition("\n")[2][:300]

    succeeded = done.exit_code == 0 and ending == "finished"
    if not succeeded and not {"failed", "error"} & set(tests.values()):
        tests[COMMAND], messages[COMMAND] = "failed", _last_error(output, ending, done.exit_code)
    elif not tests and not any("began" in entry for entry in entries):
        tests[COMMAND] = "passed"
    build_output = scrub(built.output) if built else ""
    if built:
        tests[BUILD] = "passed" if built.exit_code == 0 else "failed"
        if built.exit_code != 0:
            messages[BUILD] = _last_error(build_output, built.ending, built.exit_code)
    return Result(tests, messages, ending, done.exit_code, output, build_output)


def _last_error(output: str, ending: Ending, exit_code: int | None) -> str:
    if ending != "finished":
        return f"The run {ending}."
    errors = re.findall(
        r"^(?:E +)?(\w*(?:Error|Exception)\b.*|.*\berror(?: TS\d+|\[E\d+\]):.*)",
        output,
        re.MULTILINE,
    )
    return str(errors[-1]) if errors else f"exit code {exit_code}"
