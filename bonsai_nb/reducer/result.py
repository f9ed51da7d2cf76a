"""What a reduction gives back, while it runs and once it is over."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from bonsai_nb.analysis.curves import Point, size_curve
from bonsai_nb.core import controls
from bonsai_nb.core.excerpt import Excerpt
from bonsai_nb.core.snapshot import File
from bonsai_nb.core.text import counted, some

_LISTED = 500


class Stage(NamedTuple):
    """The original, or a deletion that was accepted."""

    runs: int  # so far
    files: int
    bytes: int
    text: str


class KeptPart(NamedTuple):
    path: str
    line: int  # in the original
    what: str
    reason: str


@dataclass
class KeptData:
    """What is left of a file of data."""

    path: str
    noun: str = "row"
    original: int = 0  # how many of those it had
    left: int = 0
    places: list[str] = field(default_factory=list)  # where the first of them were
    values: list[tuple[str, str]] = field(default_factory=list)  # original ones, with their places
    values_left: int = 0
    names: list[str] = field(
        default_factory=list
    )  # of columns and keys that the code does not hold

    def __str__(self) -> str:
        places = f": {some(self.places, 8)}" if 0 < self.left == len(self.places) else ""
        rows = f"{self.path} keeps {self.left:,} of {counted(self.original, self.noun)}{places}."
        if not self.values_left:
            values = "No original value is left."
        elif self.values_left > len(self.values):
            values = "Their original values are still in it."
        else:
            listed = "; ".join(f"{text!r} in {place}" for place, text in self.values)
            values = f"Original values that stay: {listed}."
        names = f" Names that stay: {', '.join(map(repr, self.names))}." if self.names else ""
        return f"{rows} {values}{names}"


@dataclass(eq=False, repr=False)
class Reduction:
    command: list[str]
    failure: str
    steps: list[Stage] = field(default_factory=list)
    rejections: list[tuple[str, str]] = field(default_factory=list)  # what, and why it must stay
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # why it is not verified
    files: dict[str, File] = field(default_factory=dict)  # without our reports
    excerpts: dict[str, Excerpt] = field(default_factory=dict)  # of the files that were cut
    kept: list[KeptPart] = field(default_factory=list)
    removed: dict[str, list[str]] = field(default_factory=dict)  # names by file; files under ""
    data: list[KeptData] = field(default_factory=list)
    snippet: str = ""  # one Markdown block, which was run by itself
    runs: int = 0  # every run of the command
    candidates: int = 0
    final_runs: int = 0
    reproduced: int = 0  # of those; fewer only for a failure that comes and goes
    seconds: float = 0
    verified: bool = False
    installed: bool = False  # the final runs had a clean installation
    interrupted: bool = False
    exhausted: bool = False  # nothing was left to try
    output: Path | None = None
    archive: Path | None = None
    view: ClassVar[Callable[["Reduction"], Any]]  # how an interface shows one

    @property
    def points(self) -> list[Point]:
        return [(step.runs, step.bytes, step.text) for step in self.steps]

    def plot(self) -> Any:
        """A plotly figure of the size against the runs."""
        import plotly.graph_objects as go

        return go.Figure(size_curve(self.points))

    def _repr_mimebundle_(self, **options: Any) -> Any:
        widget = Reduction.view(self)
        return widget and widget._repr_mimebundle_(**options) | {"text/plain": repr(self)}

    @property
    def size(self) -> int:
        return self.steps[-1].bytes

    @property
    def ending(self) -> str:
        """Why the search stopped."""
        if self.interrupted:
            return ""
        return (
            "nothing was left to try"
            if self.exhausted
            else f"the budget ran out; {controls.MORE_CANDIDATES}"
        )

    @property
    def state(self) -> str:
        if self.interrupted:
            advice = f" {controls.RESUME}" if self.output else ""
            return f"Interrupted, and not verified.{advice}"
        if not self.verified:
            return "Not verified."
        share = "all" if self.reproduced == self.final_runs else f"{self.reproduced} of"
        how = ", after a clean installation," if self.installed else ""
        return f"Verified: {share} {self.final_runs} final runs{how} failed in the same way."

    def to_json(self) -> dict[str, Any]:
        first, last = self.steps[0], self.steps[-1]
        plain = (
            "verified",
            "runs",
            "candidates",
            "final_runs",
            "installed",
            "interrupted",
            "exhausted",
        )
        return {
            name: getattr(self, name)
            for name in (*plain, "command", "failure", "notes", "problems")
        } | {
            "output": self.output and str(self.output),
            "archive": self.archive and str(self.archive),
            "seconds": round(self.seconds, 2),
            "original": {"files": first.files, "bytes": first.bytes},
            "result": {"files": last.files, "bytes": last.bytes},
            "steps": [step._asdict() for step in self.steps],
            "kept": [part._asdict() for part in self.kept],
            "removed": {path: names[:_LISTED] for path, names in self.removed.items()},
            "data": [asdict(data) for data in self.data],
            "snippet": self.snippet or None,
        }

    def __repr__(self) -> str:
        state = (
            "verified" if self.verified else "interrupted" if self.interrupted else "not verified"
        )
        return f"<Reduction, {state}: {amount(self.steps[0])} → {amount(self.steps[-1])}>"


@dataclass(repr=False)
class Verification:
    problems: list[str] = field(default_factory=list)
    runs: int = 0
    reproduced: int = 0  # of those runs
    installed: bool = False  # afresh
    signature: str = ""

    @property
    def verified(self) -> bool:
        return not self.problems and self.runs > 0

    def __bool__(self) -> bool:
        return self.verified

    def __repr__(self) -> str:
        if not self.verified:
            return "\n".join(["Not verified.", *self.problems])
        how = "a clean installation" if self.installed else "nothing installed afresh"
        runs = f"{self.reproduced} of {self.runs} runs"
        return f"Verified: the files match, and {runs}, with {how}, fail with {self.signature}"


def size_text(size: int) -> str:
    if size < 1000:
        return f"{size} bytes"
    return f"{size / 1e3:.1f} kB" if size < 1e6 else f"{size / 1e6:.1f} MB"


def amount(step: Stage) -> str:
    return f"{counted(step.files, 'file')}, {size_text(step.bytes)}"
