"""Verdicts for a notebook file. Each cell must run, and should show what was saved."""

from collections.abc import Collection, Iterator, Sequence

from bonsai_nb.analysis.failures import headline_of
from bonsai_nb.core.cells import OUTPUT
from bonsai_nb.core.check import Result
from bonsai_nb.core.edits import differences, lines_of, text_of
from bonsai_nb.core.snapshot import Changes, Files
from bonsai_nb.core.text import counted
from bonsai_nb.judge.verdict import Verdict, first_obstacle
from bonsai_nb.languages.pasted import MARK


def judge_saved(result: Result, waived: Collection[str]) -> Verdict:
    """The notebook as it is."""
    raising = _raising(result, waived)
    if obstacle := first_obstacle(result, waived):
        return Verdict("UNCHECKED", obstacle)
    if raising:
        return Verdict(
            "FAIL", f"It stops at {_failure(raising[0], result)}.{_rest(raising, result)}"
        )
    if changed := _changed(result, waived):
        return Verdict("FAIL", f"It runs, but {_differences(changed, result)}.")
    return Verdict("PASS", f"It already runs to the end{_agreement(result)}.")


def judge_mended(
    before: Result, after: Result, waived: Collection[str], unproven: Sequence[str]
) -> Verdict:
    """`unproven` are the changed lines that no matching output depends on."""
    was, now = _raising(before, waived), _raising(after, waived)
    if obstacle := first_obstacle(before, waived):
        return Verdict("UNCHECKED", obstacle)
    changed = _changed(after, waived)
    if now:
        mended = [test for test in was if after.tests.get(test) == "passed"]
        is_broken = before.tests.get(now[0]) == "passed" and was[:1] != mended[:1]
        if not mended or is_broken:
            return Verdict("FAIL", f"It stops at {_failure(now[0], after)}.")
        why = after.obstacles.get(now[0], "")
        also = f"; and {_differences(changed, after)}" if changed else ""
        reason = f"It gets past {_some(mended)}, and stops at {_failure(now[0], after)}{also}."
        return Verdict("PARTIAL", f"{reason}{_rest(now, after)} {why}".rstrip())
    if changed:
        is_better = was or set(changed) < set(_changed(before, waived))
        reason = f"It runs, but {_differences(changed, after)}."
        return Verdict("PARTIAL" if is_better else "FAIL", reason)
    if not was and not _changed(before, waived):
        return Verdict("UNCHECKED", "Nothing failed before and nothing broke.")
    runs = f"It runs to the end{_agreement(after)}"
    if not after.borne_out:
        return Verdict("UNCHECKED", f"{runs}, but no saved output bears the change out.")
    if unproven:
        return Verdict("UNCHECKED", f"{runs}, but no output bears out {_some(unproven)}.")
    return Verdict("PASS", f"{runs}.")


def order(verdict: Verdict, result: Result | None) -> tuple[int, ...]:
    """One that runs to the end is ahead of one that only gets further, whatever their verdicts."""
    if result is None or verdict.name in ("FAIL", "INVALID") or any(result.objections.values()):
        return (2,)
    unrun = len(result.named("missing")) + len(_raising(result, ()))
    return (0,) if verdict.name == "PASS" else (1, unrun, len(_changed(result, ())))


def unproven(base: Files, changes: Changes, after: Result) -> list[str]:
    """The places that a change touches and no matching output depends on, as `path:line`."""
    places = []
    for path, first, _, new in _hunks(base, changes):
        code = (number for number, line in enumerate(new, first) if _is_code(line))
        lost = [number for number in code if number not in after.borne_out.get(path, ())]
        places += [f"{path}:{number}" for number in lost[:1]]
    return places


def _hunks(base: Files, changes: Changes) -> Iterator[tuple[str, int, list[str], list[str]]]:
    """The path, the number of the first new line, the old lines and the new ones."""
    for path, file in sorted(changes.items()):
        old = lines_of(text_of(path, base[path])) if path in base else []
        new = lines_of(text_of(path, file)) if file else []
        for old_start, old_end, start, end in differences(old, new):
            yield path, start + 1, old[old_start:old_end], new[start:end]


def _is_code(line: str) -> bool:
    return bool(line.partition(MARK)[0].strip()) and not line.lstrip().startswith("#")


def _raising(result: Result, waived: Collection[str]) -> list[str]:
    """The cells that raise. Waiving one does not make the cells that need it run."""
    stopped = (t for t in result.named("failed", "error", "flaky") if not t.endswith(OUTPUT))
    return [test for test in stopped if test not in waived or result.named("missing")]


def _rest(raising: Sequence[str], result: Result) -> str:
    named = [f"{test} ({result.headline(test).partition(':')[0]})" for test in raising[1:]]
    return f" Apart from that, it fails at {_some(named)}." if named else ""


def _changed(result: Result, waived: Collection[str]) -> list[str]:
    failed = result.named("failed", "flaky")
    return [test for test in failed if test.endswith(OUTPUT) and test not in waived]


def _failure(test: str, result: Result) -> str:
    error = headline_of(result.messages.get(test, "")) or result.headline(test)
    is_flaky = result.tests[test] == "flaky"
    return f"{test} ({'in one run of two: ' if is_flaky else ''}{error[:200]})"


def _differences(tests: Sequence[str], result: Result) -> str:
    named = [f"{test.removesuffix(OUTPUT)} {result.messages.get(test, 'varies')}" for test in tests]
    more = f", and {counted(len(tests) - 2, 'more output')} changed" if len(tests) > 2 else ""
    return ", and ".join(named[:2]) + more


def _agreement(result: Result) -> str:
    matching, varying = (
        [test.removesuffix(OUTPUT) for test in result.named(outcome) if test.endswith(OUTPUT)]
        for outcome in ("passed", "skipped")
    )
    gives = f" and gives {counted(len(matching), 'saved output')}" if matching else ""
    aside = f" (set aside, as they differ from run to run: {_some(varying)})" if varying else ""
    return gives + aside


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(names[:5]) + more
