"""Decides whether a run shows the same failure, and says why not."""

import re
import signal
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bonsai_nb.analysis.failures import ROOT, Failure, Frame, normalised, read_failures
from bonsai_nb.core.check import Ending
from bonsai_nb.core.secrets import REDACTED, Secrets
from bonsai_nb.reducer.rejection import Rejection
from bonsai_nb.run.observation import Observation

Predicate = Callable[[Observation], bool | str]  # True, or False, or why not
ANY = "<any>"
_ALARM = re.compile(r"error|fail|fatal|panic|abort|assert|expected", re.IGNORECASE)
_WARNING = re.compile(rf"^{ROOT}/(.+?):(\d+): \w*Warning: .*", re.MULTILINE)
_NUMBER = re.compile(r"""(["']).*?\1|(?<![\w.-])(\d+)(?!\w|\.\d)""")
_PIECES = [
    re.compile(pattern)
    for pattern in (
        r"(?<=')[^'\n]+(?=')",
        r'(?<=")[^"\n]+(?=")',
        r"\S+",
        r"""[^\s"'`,;:=()\[\]{}]+""",
    )
]
_WRAPPERS = re.compile(r"npm (ERR!|error|warn)|\s*ELIFECYCLE|Node\.js v|> |.* in [\d.]+m?s\b")


@dataclass(frozen=True)
class Symptoms:
    """A run, as far as it is compared."""

    exit_code: int | None
    failures: list[Failure]
    lines: list[str]  # those that match what the user asked for
    ending: Ending = "finished"


@dataclass(frozen=True)
class OutputReader:
    """How runs are read: what the user asked for, and what has to be kept out of sight."""

    wanted: str = ""  # a pattern
    directory: str = ""
    secrets: Secrets = field(default_factory=Secrets)
    on_output: bool = False  # the wanted text is the failure, whatever the exit code
    secret_cells: frozenset[str] = field(default=frozenset(), repr=False)  # of tables

    def read(
        self,
        run: Observation,
        paths: Collection[str],
        origin: Callable[[Frame], Frame] = lambda f: f,
    ) -> Symptoms:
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
            frames = tuple(origin(frame) for frame in self._warned_at(text, paths))
            failures.insert(0, Failure("", message, frames=frames))
        return Symptoms(run.exit_code, failures, lines, run.ending)

    def _warned_at(self, output: str, paths: Collection[str]) -> list[Frame]:
        """A warning of Python's says where it arose."""
        warnings = _WARNING.finditer(output) if self.on_output else ()
        meant = (found for found in warnings if re.search(self.wanted, found[0]))
        return [(found[1], int(found[2])) for found in meant if found[1] in paths][:1]

    def hidden(self, text: str) -> str:
        # There may be a million, so the text's pieces are looked up among them.
        for piece in _PIECES if self.secret_cells else ():
            text = piece.sub(lambda m: REDACTED if m[0] in self.secret_cells else m[0], text)
        home = str(Path.home()).rstrip("/")
        return self.secrets.redact(text.replace(f"{home}/", "~/") if home else text)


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
    hangs: bool = False  # the failure is that the run does not end
    attempts: int = 1  # a failure that comes and goes has this many runs to show itself

    @classmethod
    def of(cls, seen: Symptoms, wanted: str) -> "Oracle":
        if seen.ending == "timed out":
            return cls(None, Failure("", ""), wanted=wanted, hangs=True)

        def is_meant(failure: Failure) -> bool:
            text = f"{failure.test}\n{failure.kind}: {failure.message}"
            return bool(re.search(wanted, text)) or any(line in text for line in seen.lines)

        failure = next(filter(is_meant, seen.failures), seen.failures[0])
        return cls(seen.exit_code, failure, tuple(sorted(set(map(_gist, seen.failures)))), wanted)

    def __str__(self) -> str:
        """Output that is no known kind of error says little without the exit code."""
        if self.hangs:
            return "a run that does not end"
        if self.failure.kind or not self.exit_code:
            text, more = str(self.failure), self.failure.message.splitlines()[1:2]
            return " ".join([text, *more])[:400] if text.endswith(":") else text
        number = -self.exit_code if self.exit_code < 0 else self.exit_code - 128
        killer = f" ({signal.Signals(number).name})" if number in set(signal.Signals) else ""
        words = f" after {str(self.failure)!r}" if self.failure.message else ""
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

    def among(self, failures: list[Failure]) -> "Oracle":
        """To hand on. The original's other errors may quote code and data that have since gone."""
        shown = set(map(_gist, failures))
        return replace(self, others=tuple(other for other in self.others if other in shown))

    def following(self, seen: Symptoms, path: str, any_message: bool) -> "Oracle":
        """With less of the data in `path`, the same error gives a smaller position or count."""
        wanted = self.failure
        frames = tuple(frame for frame in wanted.frames if frame[0] != path)
        message = wanted.message
        for failure in () if ANY in message else seen.failures:
            if (failure.kind, failure.test) == (wanted.kind, wanted.test):
                if any_message or _counts_down(wanted.message, failure.message):
                    message = failure.message
                    break
        return replace(self, failure=replace(wanted, message=message, frames=frames))

    def judge(
        self, run: Observation, seen: Symptoms, predicate: Predicate | None = None
    ) -> Rejection | None:
        """Why this is not the same failure, or None. A predicate takes the place of the rules."""
        if self.hangs and run.ending != "timed out":
            return Rejection("ends")
        if not self.hangs and run.ending != "finished":
            return Rejection("unfinished", run.ending)
        if not predicate and not self.hangs:
            return self._compare(seen)
        if self.wanted and not seen.lines:
            return Rejection("no match")
        answer = predicate(run) if predicate else True
        if isinstance(answer, str) and answer:
            return Rejection("predicate", answer)
        return None if answer else Rejection("predicate", "the predicate says no")

    def _compare(self, seen: Symptoms) -> Rejection | None:
        wanted = self.failure
        if seen.exit_code == 0 and (self.exit_code != 0 or (self.wanted and not seen.lines)):
            return Rejection("passes")
        alike = [failure for failure in seen.failures if self._is_alike(failure)]
        if not alike:
            return Rejection("other failure", failure=seen.failures[0])
        if seen.exit_code != self.exit_code:
            return Rejection("other exit code", f"{seen.exit_code}, not {self.exit_code}")
        if self.wanted and not seen.lines:
            return Rejection("no match")
        in_test = [failure for failure in alike if failure.test == wanted.test]
        if not in_test:
            return Rejection("other test", alike[0].test or "none")
        if not any(set(wanted.frames) <= set(failure.frames) for failure in in_test):
            path, line = next(frame for frame in wanted.frames if frame not in in_test[0].frames)
            return Rejection("other place", f"{path}:{line}")
        for failure in seen.failures:
            if failure not in alike and _gist(failure) not in self.others:
                return Rejection("new error", failure=failure)
        return None

    def _is_alike(self, failure: Failure) -> bool:
        return failure.kind == self.failure.kind and _agrees(self.failure.message, failure.message)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"failure": vars(self.failure)}


def is_check(failure: Failure) -> bool:
    """Whether code returned, and something found fault with the result. Many results would do."""
    return "Assert" in failure.kind or failure.kind in ("", "Failed")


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


def _counts_down(known: str, message: str) -> bool:
    """The same text, but that whole numbers outside quotes may be smaller."""
    shapes = {_NUMBER.sub(lambda n: "0" if n[2] else n[0], text) for text in (known, message)}
    old, new = ([int(n) for _, n in _NUMBER.findall(text) if n] for text in (known, message))
    return len(shapes) == 1 and all(b <= a for a, b in zip(old, new, strict=True))
