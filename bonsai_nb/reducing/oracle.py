"""Decides whether a run shows the same failure, and says why not."""

import re
import signal
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bonsai_nb.core.secrets import redact
from bonsai_nb.reducing.bench import Run
from bonsai_nb.reducing.failures import Failure, Frame, normalised, read_failures

Predicate = Callable[[Run], bool | str]  # True, or False, or why not
ANY = "<any>"
_ALARM = re.compile(r"error|fail|fatal|panic|abort|assert|expected", re.IGNORECASE)
_WRAPPERS = re.compile(r"npm (ERR!|error|warn)|\s*ELIFECYCLE|Node\.js v|> |.* in [\d.]+m?s\b")


@dataclass(frozen=True)
class Sighting:
    """A run, as far as it is compared."""

    exit_code: int | None
    failures: list[Failure]
    lines: list[str]  # those that match what the user asked for


@dataclass(frozen=True)
class Lens:
    """How runs are read: what the user asked for, and what has to be kept out of sight."""

    wanted: str = ""  # a pattern
    directory: str = ""
    secrets: Sequence[str] = field(default=(), repr=False)
    on_output: bool = False  # the wanted text is the failure, whatever the exit code

    def sighting(
        self, run: Run, paths: Collection[str], origin: Callable[[Frame], Frame] = lambda f: f
    ) -> Sighting:
        """`origin` turns a line of the files that ran into the line that it once was."""
        text, lines = run.output, []
        for found in re.finditer(self.wanted, text, re.MULTILINE) if self.wanted else ():
            start, end = text.rfind("\n", 0, found.start()) + 1, text.find("\n", found.end())
            lines.append(
                self.hidden(normalised(text[start : end if end >= 0 else None]) or found[0])
            )
            if len(lines) == 20:
                break
        failures = [
            replace(
                failure,
                message=self.hidden(failure.message),
                frames=tuple(map(origin, failure.frames)),
            )
            for failure in read_failures(text, paths, self.directory)[:200]
        ]
        if not failures or self.on_output:
            message = lines[0] if lines else self.hidden(normalised(_last_words(text)))
            failures.insert(0, Failure("", message))
        return Sighting(run.exit_code, failures, lines)

    def hidden(self, text: str) -> str:
        home = str(Path.home()).rstrip("/")
        return redact(text.replace(f"{home}/", "~/") if home else text, self.secrets)


def _last_words(output: str) -> str:
    lines = [
        line for line in output[-20_000:].splitlines() if line.strip() and not _WRAPPERS.match(line)
    ]
    return "\n".join([line for line in lines if _ALARM.search(line)][-3:] or lines[-1:])


@dataclass(frozen=True)
class Oracle:
    exit_code: int | None
    failure: Failure
    others: tuple[str, ...] = ()  # further errors of the original run, which may stay or go
    wanted: str = ""

    @classmethod
    def of(cls, seen: Sighting, wanted: str) -> "Oracle":
        def is_meant(failure: Failure) -> bool:
            text = f"{failure.test}\n{failure.kind}: {failure.message}"
            return bool(re.search(wanted, text)) or any(line in text for line in seen.lines)

        failure = next(filter(is_meant, seen.failures), seen.failures[0])
        return cls(seen.exit_code, failure, tuple(sorted(set(map(_gist, seen.failures)))), wanted)

    def __str__(self) -> str:
        """Output that is no known kind of error says little without the exit code."""
        if self.failure.kind or not self.exit_code:
            text, more = str(self.failure), self.failure.message.splitlines()[1:2]
            return " ".join([text, *more])[:400] if text.endswith(":") else text
        number = -self.exit_code if self.exit_code < 0 else self.exit_code - 128
        killer = f" ({signal.Signals(number).name})" if number in set(signal.Signals) else ""
        words = f" after {str(self.failure)!r}" * bool(self.failure.message)
        return f"exit code {self.exit_code}{killer}{words}"

    def loosened(self, other: "Oracle") -> "Oracle | None":
        """What two runs of the same files have in common, if that is still one failure."""
        one, two = self.failure, other.failure
        words = [re.split(r"([\w.]+)", failure.message) for failure in (one, two)]
        if (self.exit_code, one.kind, one.test) != (other.exit_code, two.kind, two.test):
            return None
        message = one.message
        if not _agrees(one.message, two.message):
            pairs = list(zip(*words, strict=False))
            # Ports, process ids and random names have digits. Another word is another error.
            is_noise = all(a == b or re.search(r"\d", a + b) for a, b in pairs)
            if len(words[0]) == len(words[1]) and is_noise:
                message = "".join(a if a == b else ANY for a, b in pairs)
            elif self.wanted and one.frames == two.frames:
                message = ANY
            else:
                return None
        frames = tuple(frame for frame in one.frames if frame in two.frames)
        if one.frames and not frames:
            return None
        others = tuple(sorted({*self.others, *other.others}))
        return replace(self, failure=replace(one, message=message, frames=frames), others=others)

    def objection(self, seen: Sighting) -> str:
        """Why this is not the same failure, or nothing."""
        wanted = self.failure
        if seen.exit_code == 0 != self.exit_code:
            return "it no longer fails"
        alike = [failure for failure in seen.failures if self._is_alike(failure)]
        if not alike:
            return f"it fails otherwise, with {str(seen.failures[0]) or 'no message'}"
        if seen.exit_code != self.exit_code:
            return f"it exits with {seen.exit_code}, not {self.exit_code}"
        if self.wanted and not seen.lines:
            return "the text to match is not in its output"
        in_test = [failure for failure in alike if failure.test == wanted.test]
        if not in_test:
            return f"another test fails: {alike[0].test or 'none'}"
        if not any(set(wanted.frames) <= set(failure.frames) for failure in in_test):
            lost = next(frame for frame in wanted.frames if frame not in in_test[0].frames)
            return f"it fails in another place, not through {lost[0]}:{lost[1]}"
        for failure in seen.failures:
            if failure not in alike and _gist(failure) not in self.others:
                return f"it adds a new error, {failure}"
        return ""

    def _is_alike(self, failure: Failure) -> bool:
        return failure.kind == self.failure.kind and _agrees(self.failure.message, failure.message)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"failure": vars(self.failure)}


def _gist(failure: Failure) -> str:
    return (
        re.sub(r"\w*\d\w*", "0", str(failure))
        if not failure.kind.startswith("TS")
        else str(failure)
    )


def _agrees(known: str, message: str) -> bool:
    if known in (message, ANY):
        return True
    pieces = re.split(rf"{ANY}|\[redacted\]", known)
    return len(pieces) > 1 and bool(
        re.fullmatch(r"\S{0,200}".join(map(re.escape, pieces)), message)
    )


def objection(run: Run, seen: Sighting, oracle: Oracle, predicate: Predicate | None) -> str:
    if run.ending != "finished":
        return f"it {run.ending}"
    if predicate is None:
        return oracle.objection(seen)
    if oracle.wanted and not seen.lines:
        return "the text to match is not in its output"
    answer = predicate(run)
    return (
        answer if isinstance(answer, str) and answer else "" if answer else "the predicate says no"
    )
