"""Per-test results and executed lines from Node."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlparse

from bonsai_nb.core.snapshot import File
from bonsai_nb.running.results import Entry
from bonsai_nb.running.sandbox import PROBE
from bonsai_nb.running.workspace import Workspace

_LAUNCHERS = {"node", "npm", "npx", "pnpm", "yarn", "tsx"}  # Jest and Vitest rewrite what they load


def variables(
    argv: Sequence[str], files: Mapping[str, File], report: Path, trace: bool
) -> dict[str, str]:
    """What makes `node --test` report to us, however the command gets round to starting it."""
    if not argv or Path(argv[0]).stem not in _LAUNCHERS:
        return {}
    found = {"NODE_V8_COVERAGE": str(report.with_suffix(".coverage"))} if trace else {}
    options = os.environ.get("NODE_OPTIONS", "")
    manifest = files.get("package.json", File(b"")).data.decode(errors="replace")
    # Node wants a destination for every reporter as soon as there are two.
    if "--test-reporter" not in " ".join([*argv, options, manifest]):
        for reporter in ("spec", (PROBE / "node_reporter.mjs").as_uri()):
            options += f" --test-reporter={reporter} --test-reporter-destination=stdout"
        found |= {"NODE_OPTIONS": options.strip(), "BONSAI_REPORT": str(report)}
    return found


def traced(report: Path, files: Mapping[str, File], workspace: Workspace) -> list[Entry]:
    """V8's coverage as report entries: the lines that ran inside functions."""
    lines: dict[str, set[int]] = {}
    for dump in report.with_suffix(".coverage").glob("*.json"):
        try:
            scripts = json.loads(dump.read_bytes())["result"]
        except (ValueError, KeyError):  # the process was killed while writing it
            continue
        for script in scripts:
            path = unquote(urlparse(script["url"]).path).removeprefix(f"{workspace.inside}/")
            if path in files:
                source = files[path].data.decode(errors="replace").removeprefix("\ufeff")
                ran = _lines_that_ran(source, script["functions"][1:])
                lines.setdefault(path, set()).update(ran)
    found = {path: sorted(numbers) for path, numbers in lines.items() if numbers}
    return [{"traced": "node", "lines": found, "seconds": 0}] if found else []


def _lines_that_ran(source: str, functions: list[Entry]) -> set[int]:
    ran = bytearray(len(source.encode("utf-16-le")) // 2)  # V8 counts in UTF-16 units
    spans = (span for function in functions for span in function["ranges"])
    for span in sorted(spans, key=lambda span: span["startOffset"] - span["endOffset"]):
        start, end = span["startOffset"], min(span["endOffset"], len(ran))
        ran[start:end] = bytes([bool(span["count"])]) * max(0, end - start)
    numbers, position = set(), 0
    for number, line in enumerate(source.split("\n"), 1):
        end = position + len(line.encode("utf-16-le")) // 2
        if 1 in ran[position + len(line) - len(line.lstrip()) : end]:
            numbers.add(number)
        position = end + 1
    return numbers
