"""Tries varied calls on every version, and keeps the smallest example of each disagreement.

The first version is the root. The others are the leading branches, and any parent of theirs.
"""

from __future__ import annotations

import collections
import copy
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

from bonsai_probe.compare import narrowing, varying
from bonsai_probe.compare.narrowing import has_value, key
from bonsai_probe.compare.versions import UNFIT, Version
from bonsai_probe.compare.viewing import PRINTED

_CALL_SECONDS = 0.04
_CONFIRMING = 6  # times as long, before a call is said to hang
_VALUE_SECONDS = 30
_EXAMPLES = 10
_DOCUMENTED = 8  # calls from docstrings that are varied too
_SHRINKING_ROUNDS = 25
_PATTERNS = 200
_SOURCE = 400  # a longer call is no question for anyone, and holds too much data


class _Input:
    def __init__(self, path: str, source: str, seed: _Input | None = None, origin: str = "varied"):
        self.path = path
        self.source = source
        self.seed = seed or self
        self.origin = origin
        self.found: list[dict[str, Any]] = []
        self.oddness = (0, 0)
        self.is_target = False  # a failing test made it
        self.likeness = "failing"
        self.lines: set[str] = set()
        self.is_about_arguments = False  # as the call left them, rather than about its value

    def about_arguments(self) -> _Input:
        twin = copy.copy(self)
        twin.is_about_arguments = True
        return twin

    def with_expected_errors(self, found: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A branch passes the check, so an error that it gives the check's own call is no crash."""
        own = self.found[1:] if self.origin == "check" else []
        errors = {key(each) for each in own if each["kind"] in ("raises", "refuses")}
        return [{**each, "kind": "refuses"} if key(each) in errors else each for each in found]

    def key(self, found: dict[str, Any]) -> tuple[str, object]:
        if not self.is_about_arguments:
            return key(found)
        return ("gives", found["after"]) if has_value(found) else key(UNFIT)

    @property
    def call(self) -> tuple[str, str]:
        return self.path, self.source

    @property
    def groups(self) -> tuple[int, ...]:
        """For each version, the first that does the same; -1 if the call does not fit it."""
        keys = list(map(self.key, self.found))
        return tuple(-1 if k[0] == "unfit" else keys.index(k) for k in keys)

    @property
    def pattern(self) -> tuple[object, ...]:
        return self.groups, tuple(each["kind"] for each in self.found)

    @property
    def differs(self) -> bool:
        return len(set(self.groups) - {-1}) > 1

    @property
    def splits_branches(self) -> bool:
        return len(set(self.groups[1:])) > 1


class Exploration:
    def __init__(self, task: dict[str, Any], versions: list[Version], twin: Callable[[], Version]):
        """`twin` loads the second version once more, to show what differs from run to run."""
        self._task = task
        self._versions = versions
        self._twin = twin
        self._seconds = _CALL_SECONDS
        self._seeds = []
        for given in task["seeds"]:
            seed = _Input(given["path"], given["source"], origin=given["origin"])
            seed.is_target = given["is_target"]
            self._seeds.append(seed)
        shown = ((path, source.strip()) for path, each in task["examples"] for source, _ in each)
        calls = [call for call in shown if "\n" not in call[1] and varying.is_expression(call[1])]
        self._seeds += [_Input(*call, origin="option") for call in calls[:_DOCUMENTED]]
        sources = [seed.source for seed in self._seeds]
        self._varier = varying.Varier(sources, task["constants"], task["needs_order"])
        self._failures: set[tuple[str, str]] = set()  # how the root ends on the failing inputs

    def run(self) -> dict[str, Any]:
        """The fields of the host's `Explored`."""
        variables, sizes = self._variables()
        inputs = self._try_seeds()
        if self._task["calls"]:
            inputs += self._try_varied(inputs)
        changing = [each for each in inputs if any(found.get("changes") for found in each.found)]
        inputs += [twin for each in changing if (twin := each.about_arguments()).differs]
        inputs = [each for each in inputs + variables if self._is_meant(each)]
        unsteady = self._unsteady([each for each in inputs if each.differs])
        inputs = [each for each in inputs if each not in unsteady]
        self._liken(inputs)
        examples = self._examples(inputs)
        self._shrink([each for each in examples if each.origin != "variable"])
        differences: dict[str, object] = {}
        for shown in (shown for each in examples for shown in self._shown(each)):
            differences.setdefault(shown["call"]["source"], shown)
        counts = collections.Counter(
            (*each.pattern, each.likeness, each.oddness[0] >= varying.ODD) for each in inputs
        )
        names = ("groups", "kinds", "likeness", "is_odd")
        patterns = [
            {**dict(zip(names, facts)), "count": n} for facts, n in counts.most_common(_PATTERNS)
        ]
        found = {"patterns": patterns, "differences": list(differences.values())}
        return {**found, "unmet": self._unmet(), **sizes}

    def _unmet(self) -> list[list[str]]:
        """An example that no version meets is out of date, or needs more than its docstring."""
        examples = self._task["examples"]
        calls = [(path, repr(each)) for path, each in examples]
        unmet: list[list[str]] = [[] for _ in self._versions]
        found = [version.ask(calls, "examples", self._seconds) for version in self._versions]
        for (_, each), results in zip(examples, zip(*found)):
            for (source, _), met in zip(each, zip(*(r.get("met", ()) for r in results))):
                for number in (n for n, is_met in enumerate(met) if any(met) and not is_met):
                    unmet[number].append(source.strip()[:_SOURCE])
        return unmet

    def _clock(self) -> float:
        """Processor time, so that a busy machine finds what an idle one does."""
        return time.process_time() + sum(version.spent for version in self._versions)

    def _evaluate(self, inputs: list[_Input]) -> None:
        calls = [each.call for each in inputs]
        found = [v.ask(calls, "quick", self._seconds) for v in self._versions]
        for each, results in zip(inputs, zip(*found)):
            each.found = list(results)
            each.found = each.seed.with_expected_errors(each.found)

    # Inputs

    def _variables(self) -> tuple[list[_Input], dict[str, Any]]:
        """What a script or a cell assigned. Where the root stopped short, it has no say."""
        main, (root, *branches) = self._task["main"], self._versions
        names = [name for name in root.written if all(name in v.assigned for v in branches)]
        inputs = [_Input(main, name, origin="variable") for name in [*names[::-1], PRINTED]]
        if not main:
            return [], {}
        calls = [each.call for each in inputs]
        found = [v.ask(calls, "quick", _VALUE_SECONDS) for v in self._versions]
        sizes = {}
        for each, results in zip(inputs, zip(*found)):
            each.found = [results[0] if root.has_run else UNFIT, *results[1:]]
            own = [result.get("size") for result in results]
            if all(own[1:]) and len({tuple(size) for size in own if size}) > 1:
                sizes[each.source] = own
        return inputs, {"sizes": sizes}

    def _try_seeds(self) -> list[_Input]:
        """The time that the check's own calls take says how long any call may."""
        seeds = self._seeds
        first = self._versions[1].ask([s.call for s in seeds], "quick", 1)
        took = sorted(each.get("seconds", 0) for each in first)
        self._seconds += 8 * (took[len(took) * 9 // 10] if took else 0)
        seeds = [seed for seed, each in zip(seeds, first) if each["kind"] not in ("unfit", "hangs")]
        self._evaluate(seeds)
        for seed in seeds:
            if seed.origin != "option" and seed.is_target and seed.groups[0] == 0 != seed.groups[1]:
                self._failures.add(key(seed.found[0]))
        return seeds

    def _try_varied(self, seeds: list[_Input]) -> list[_Input]:
        deadline = self._clock() + self._task["seconds"]
        fresh = itertools.islice(self._varied(seeds), self._task["calls"])
        tried: list[_Input] = []
        width = 30
        while self._clock() < deadline and (batch := list(itertools.islice(fresh, width))):
            started = self._clock()
            self._evaluate(batch)
            tried += batch
            now = self._clock()
            width = max(10, min(4 * width, int(width * (deadline - now) / (now - started + 1e-6))))
        return tried

    def _varied(self, seeds: list[_Input]) -> Iterator[_Input]:
        """The failing calls get half of the turns, however many others there are."""
        failing = [seed for seed in seeds if seed.differs]
        passing = [seed for seed in seeds if not seed.differs]
        turns = zip(itertools.cycle(failing or passing), itertools.cycle(passing or failing))
        edges = {seed: self._varier.edges(seed.source) for seed in seeds}
        seen = {seed.call for seed in seeds}
        for turn, pair in enumerate(itertools.islice(turns, 2 * self._task["calls"])):
            for seed in pair:
                source = next(edges[seed], "") if turn % 3 else ""
                each = _Input(seed.path, source or self._varier.varied(seed.source), seed)
                if each.call not in seen:
                    seen.add(each.call)
                    yield each

    def _is_meant(self, each: _Input) -> bool:
        if -1 in each.groups[1:]:
            return False
        giving = [has_value(found) for found in each.found]
        if not any(giving):  # unless it is a matter of which error is raised on purpose
            is_said = any(found["kind"] == "refuses" for found in each.found)
            each.oddness = varying.ODD, 0
            return is_said and each.differs and self._varier.oddness(each.source)[0] < varying.ODD
        if each.differs and each.origin == "varied":
            each.oddness = self._varier.oddness(each.source)
        return each.oddness[0] < varying.ODD or (each.oddness[0] == varying.ODD and all(giving))

    def _unsteady(self, inputs: list[_Input]) -> set[_Input]:
        """Tries them again: backwards, with other random numbers, and in another process."""
        unsteady = set()
        again = [*enumerate(self._versions), (1, self._twin())] if inputs else []
        for number, version in again:
            due = [each for each in inputs[::-1] if each.found[number]["kind"] != "hangs"]
            due = [each for each in due if each.groups[number] >= 0]
            slow = any(each.origin == "variable" for each in due)
            seconds = _VALUE_SECONDS if slow else 2 * self._seconds
            found = version.ask([e.call for e in due], "quick", seconds, seed=1)
            for each, now in zip(due, found):
                if each.key(now) != each.key(each.found[number]):
                    unsteady.add(each)
        return unsteady

    def _liken(self, inputs: list[_Input]) -> None:
        """An input is like those that run the same lines of the changed code."""
        seeds = [each for each in inputs if each.origin in ("check", "inner")]
        failing = [seed for seed in seeds if seed.is_target and seed.groups[0] != seed.groups[1]]
        passing = [seed for seed in seeds if seed.groups[0] == seed.groups[1]]
        is_about_values = any(not seed.is_about_arguments for seed in failing)
        failing = [seed for seed in failing if seed.is_about_arguments != is_about_values]
        others = [e for e in inputs if e.differs and e.origin != "variable" and e not in failing]
        is_crash = self._failures and all(kind != "gives" for kind, _ in self._failures)
        if others and not is_crash:
            self._trace(list(dict.fromkeys([*failing, *passing, *others])))

        def distance(each: _Input, seeds: list[_Input]) -> int:
            return min((len(each.lines ^ seed.lines) for seed in seeds), default=10**9)

        for each in others:
            if each.is_about_arguments:
                # A method's job is to change its object. A function's may be, too.
                is_its_job = not is_about_values or each.found[0].get("changes", True)
                each.likeness = "failing" if is_its_job else "passing"
            elif is_crash:
                each.likeness = "passing" if has_value(each.found[0]) else "failing"
            elif each.seed in passing:
                nearer = distance(each, failing) - distance(each, passing)
                each.likeness = "passing" if nearer > 0 else "failing" if nearer else "between"

    def _trace(self, inputs: list[_Input]) -> None:
        for number, version in enumerate(self._versions[:2]):
            due = [each for each in inputs if each.found[number]["kind"] != "hangs"]
            calls = [each.call for each in due]
            found = version.ask(calls, "lines", 10 * self._seconds, changed=self._task["changed"])
            for each, result in zip(due, found):
                each.lines = each.lines | {f"{number}:{n}" for n in result.get("lines", ())}

    # Examples

    def _examples(self, inputs: list[_Input]) -> list[_Input]:
        """One of each pattern. Those that split branches not yet told apart come first."""

        def merit(each: _Input) -> tuple[object, ...]:
            is_failure = each.origin == "check" and each.is_target and not each.splits_branches
            length = 0 if each.origin == "variable" else len(each.source)
            is_inner = each.seed.origin == "inner"
            return is_failure, each.oddness, is_inner, each.origin == "variable", length

        best: dict[object, _Input] = {}
        for each in sorted((e for e in inputs if e.differs and e.source != PRINTED), key=merit):
            branches = each.groups[1:]
            # Which of them the root agrees with matters only where they should all agree with it.
            split = (
                each.groups if each.likeness == "passing" else tuple(map(branches.index, branches))
            )
            best.setdefault((split, each.pattern[1], each.is_about_arguments), each)
        rest = list(best.values())
        chosen: list[_Input] = []

        def gain(each: _Input) -> tuple[object, ...]:
            classes = set(zip(*(other.groups[1:] for other in [*chosen, each])))
            is_new_crash = has_value(each.found[0]) and not all(map(has_value, each.found))
            is_usual = each.oddness[0] < varying.ODD
            return is_usual, len(classes), is_new_crash, each.likeness == "passing"

        while rest and len(chosen) < _EXAMPLES:
            chosen.append(max(rest, key=gain))
            rest.remove(chosen[-1])
        return chosen

    def _shrink(self, examples: list[_Input]) -> None:
        """All at once, so that a round costs each version one fork."""
        deadline = self._clock() + max(self._task["seconds"], 0.6)
        for _ in range(_SHRINKING_ROUNDS if self._task["calls"] else 0):
            tries = {each: list(self._smaller(each)) for each in examples}
            self._evaluate([smaller for group in tries.values() for smaller in group])
            tries = {e: [s for s in group if s.pattern == e.pattern] for e, group in tries.items()}
            # One that is unlike the failing input must stay so.
            unlike = [e for e in tries if e.likeness == "passing" and e.lines]
            unlike = [e for e in unlike if not e.splits_branches and not e.is_about_arguments]
            self._trace([smaller for each in unlike for smaller in tries[each]])
            tries.update((e, [s for s in tries[e] if s.lines == e.lines]) for e in unlike)
            examples = [each for each in examples if tries[each]]
            for each in examples:
                each.source, each.found = tries[each][0].source, tries[each][0].found
            if not examples or self._clock() > deadline:
                return

    def _smaller(self, each: _Input) -> Iterator[_Input]:
        taken = {seed.call for seed in self._seeds if seed.origin == "check"}
        sources = self._varier.smaller(each.source)
        is_slow = any(found["kind"] == "hangs" for found in each.found)
        for source in sources[:3] if is_slow else sources:
            if (each.path, source) not in taken:
                smaller = _Input(each.path, source, each.seed)
                yield smaller.about_arguments() if each.is_about_arguments else smaller

    def _shown(self, each: _Input) -> Iterator[dict[str, Any]]:
        """The fields of the host's `Difference`, from a last run of each call by itself."""
        first = 1 if each.splits_branches else 0
        members = {g: n for n, g in enumerate(each.groups) if n >= first and g >= 0}.values()
        seconds = _VALUE_SECONDS if each.origin == "variable" else _CONFIRMING * self._seconds
        source = each.source
        if each.is_about_arguments:
            source = narrowing.changed_argument(source, [each.found[n] for n in members])
        versions = [self._versions[n] for n in members]
        for shown in narrowing.narrowed(each.path, source, versions, seconds):
            found = [
                version.ask([(each.path, shown)], "whole", seconds)[0] if group >= 0 else UNFIT
                for version, group in zip(self._versions, each.groups)
            ]
            if len(shown) <= _SOURCE and len({key(f) for f in found if f["kind"] != "unfit"}) > 1:
                yield {
                    "call": {"path": each.path, "source": shown},
                    "behaviours": each.seed.with_expected_errors(found),
                    "likeness": each.likeness,
                    "oddness": each.oddness[0],
                    "variable": each.source if each.origin == "variable" else "",
                }
