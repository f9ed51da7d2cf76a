"""Compares JavaScript on the check's own calls, by running the check on watched copies."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from bonsai_nb.core.behaviour import Behaviour, Call, Difference, Pattern
from bonsai_nb.core.edits import text_of
from bonsai_nb.core.job import Job
from bonsai_nb.core.snapshot import File, Files
from bonsai_nb.languages.script_functions import watched
from bonsai_nb.languages.table import language_of
from bonsai_nb.run.messages import Explored, Returned
from bonsai_nb.run.runner import Runner

_WATCHER = (Path(__file__).parent / "probe" / "node_calls.js").read_text("utf-8")
_EXAMPLES = 10
_UNFIT = Behaviour("unfit")


def is_javascript(path: str) -> bool:
    return language_of(path) in ("javascript", "typescript")


def run_calls(
    runner: Runner, versions: Sequence[Files], calls: Sequence[Call], job: Job
) -> list[list[Behaviour]]:
    """A call that the check does not make in a version is unfit there."""
    paths = {call.path for call in calls}
    seen = job.map(lambda files: _calls(runner, files, paths, job), versions, runner.width)
    return [[made.get(call) or _literal(call.source) for call in calls] for made in seen]


def explore(runner: Runner, versions: Sequence[Files], paths: Sequence[str], job: Job) -> Explored:
    """The second version runs twice, to show what differs from run to run."""
    every = [*versions, versions[1]]
    *seen, twin = job.map(lambda files: _calls(runner, files, set(paths), job), every, runner.width)
    counts: Counter[tuple[tuple[int, ...], tuple[Behaviour, ...]]] = Counter()
    examples: dict[tuple[int, ...], Difference] = {}
    for call in sorted(seen[1], key=lambda call: len(call.source)):
        found = tuple(made.get(call, _UNFIT) for made in seen)
        if _UNFIT in found[1:] or twin.get(call) != found[1]:
            continue
        identities = [each.identity for each in found]
        groups = tuple(-1 if e is _UNFIT else identities.index(e.identity) for e in found)
        counts[groups, tuple(Behaviour(each.kind) for each in found)] += 1
        if len(set(groups[1:])) > 1:
            examples.setdefault(groups, Difference(call, found))
    patterns = [
        Pattern(groups, tuple(each.kind for each in kinds), "failing", False, count)
        for (groups, kinds), count in counts.items()
    ]
    return Explored(tuple(patterns), tuple(examples.values())[:_EXAMPLES])


def _calls(runner: Runner, files: Files, paths: set[str], job: Job) -> dict[Call, Behaviour]:
    """Leaves out a call that gives one thing at one time and another later."""
    copies = {
        path: File(watched(path, text_of(path, files[path]), _WATCHER).encode(), files[path].mode)
        for path in paths
        if path in files and is_javascript(path)
    }
    made: dict[Call, set[Behaviour]] = {}
    for reply in runner.observe({**files, **copies}, job).replies:
        if isinstance(reply, Returned):
            made.setdefault(reply.call, set()).add(reply.behaviour)
    return {call: found.pop() for call, found in made.items() if len(found) == 1}


def _literal(source: str) -> Behaviour:
    """What the watcher would report for this value, which is how an answer is compared."""
    try:
        value = json.loads(source, parse_float=_number)
        text = json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False)
    except ValueError:
        if source != "undefined":
            return _UNFIT
        text = source
    return Behaviour("gives", text, text, is_literal=True)


def _number(text: str) -> float:
    number = float(f"{float(text):.12g}")
    return int(number) if number.is_integer() else number
