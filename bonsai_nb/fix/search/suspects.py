"""Ranks statements by what failing and passing tests execute, and so the edits to try first."""

import ast
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from bonsai_nb.analysis.failures import frames_in, is_assertion
from bonsai_nb.core.check import Result
from bonsai_nb.core.edits import parse_python, text_of
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.fix.search.mutations import Edit, Mutator, Site, own_expressions, sites
from bonsai_nb.languages.spans import Function, line_range
from bonsai_nb.run.observation import Observation

_STATEMENTS = 400  # more than any time budget gets through


@dataclass
class Spectrum:
    """Which tests ran which lines. The test "" is everything outside a test, such as imports."""

    failing: list[str]
    passing: set[str]
    tests_at: dict[str, dict[int, set[str]]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    modules: list[str] = field(default_factory=list)

    def add(self, seen: Observation) -> None:
        self.modules = seen.modules
        self.seconds.update(seen.coverage.seconds)
        for test, files in seen.coverage.lines.items():
            for path, lines in files.items():
                by_line = self.tests_at.setdefault(path, {})
                for line in lines:
                    by_line.setdefault(line, set()).add(test)

    def tests(self, path: str, lines: Iterable[int]) -> set[str]:
        by_line = self.tests_at.get(path, {})
        return {test for line in lines for test in by_line.get(line, ())}

    def suspicion(self, tests: set[str]) -> float:
        """Ochiai's measure. One edit must fix every failure, so missing some counts heavily."""
        failed = len(tests.intersection(self.failing))
        ochiai = failed / math.sqrt(len(self.failing) * (failed + len(tests & self.passing)) or 1)
        return max(ochiai * (failed / len(self.failing)) ** 2, 0.02 * ("" in tests))


class RankedEdit(NamedTuple):
    score: float
    path: str
    site: Site
    tests: set[str]
    edit: Edit

    @property
    def can_be_hot(self) -> bool:
        return bool(self.site.scopes) and bool(self.tests - {""})

    @property
    def needs_cold(self) -> bool:
        return not self.site.scopes or "" in self.tests


def rank_edits(
    snapshot: Snapshot,
    spectrum: Spectrum,
    result: Result,
    editable: Callable[[str, str], Collection[int] | None],
    hint: str,
) -> tuple[dict[str, str], list[RankedEdit]]:
    """Returns each file's text, and its edits, best first.

    `editable` gives the lines of a file to leave alone, or None to leave all of it.
    """
    failure = "\n".join(result.messages.get(test, "") for test in spectrum.failing[:5])
    frames = frames_in(failure + result.output[-3000:], spectrum.tests_at)
    blamed = {(frame.path, frame.line) for frame in frames}
    raising = {place for test in spectrum.failing[:5] for place in _raising(test, result, spectrum)}
    words = set(
        re.findall(r"\w{2,}", " ".join([hint, *spectrum.failing[:20]]).replace("test_", ""))
    )

    texts, modules, ranked = {}, {}, []
    for path in sorted(spectrum.tests_at):
        if path not in snapshot or not path.endswith(".py"):
            continue
        text = text_of(path, snapshot[path])
        kept, module = editable(path, text), parse_python(text)
        if kept is None or module is None:
            continue
        texts[path], modules[path] = text, module
        for site, tests, score in _scored_sites(path, sites(module), spectrum):
            if score and not any(line in kept for line in site.lines):
                score *= 1.5 if any((path, line) in blamed for line in site.lines) else 1
                score *= 3 if any((path, line) in raising for line in site.lines) else 1
                score *= 1.3 if any(scope.name in words for scope in site.scopes) else 1
                score *= 3 if re.search(rf"\bline {site.lines.start}\b", hint) else 1
                ranked.append((score, path, site, tests))
    ranked.sort(key=lambda row: -row[0])

    mutators: dict[str, Mutator] = {}
    suspects: dict[tuple[str, int, int, str], RankedEdit] = {}
    for place, (score, path, site, tests) in enumerate(ranked[:_STATEMENTS]):
        if path not in mutators:
            mutators[path] = Mutator(texts[path], modules[path])
        for edit in mutators[path].edits(site):
            # Scores of a well-tested line are all small, so its place counts as well.
            total = edit.weight * score / (1 + place / 30)
            key = (path, edit.start, edit.end, edit.text)
            if key not in suspects or suspects[key].score < total:
                suspects[key] = RankedEdit(total, path, site, tests, edit)
    return texts, sorted(suspects.values(), key=lambda suspect: -suspect.score)


def _raising(test: str, result: Result, spectrum: Spectrum) -> list[tuple[str, int]]:
    """The project's last line before a crash. An assertion's says nothing of where the bug is."""
    frames = frames_in(result.messages.get(test, ""), spectrum.tests_at)
    return [(f.path, f.line) for f in frames[-1:] if not is_assertion(result.headline(test))]


def _scored_sites(
    path: str, found: Iterable[Site], spectrum: Spectrum
) -> Iterator[tuple[Site, set[str], float]]:
    scored = []
    read: dict[str, float] = defaultdict(float)  # the most suspect use of each name
    for site in found:
        tests = spectrum.tests(path, site.lines)
        score = spectrum.suspicion(tests)
        if isinstance(site.statement, Function):  # its defaults matter to whoever calls it
            body = range(site.lines.stop, line_range(site.statement).stop)
            score = max(score, 0.7 * spectrum.suspicion(spectrum.tests(path, body)))
        elif score and site.scopes:
            for name in _names(own_expressions(site.statement)):
                read[name] = max(read[name], score)
        scored.append((site, tests, score))
    for site, tests, score in scored:
        # A constant runs once, on import, so it is as suspect as the lines that use it.
        if not site.scopes and isinstance(site.statement, ast.Assign | ast.AnnAssign):
            score = max(
                [score, *(0.7 * read[n] for n in _names(ast.iter_child_nodes(site.statement)))]
            )
        yield site, tests, score


def _names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute):
            yield node.id if isinstance(node, ast.Name) else node.attr
