"""What a reduction gives back, while it runs and once it is over."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from bonsai_nb.analysis.curves import Point, size_figure
from bonsai_nb.core.excerpt import Excerpt
from bonsai_nb.core.snapshot import File


class Step(NamedTuple):
    """The original, or a deletion that was accepted."""

    runs: int  # so far
    files: int
    bytes: int
    text: str


@dataclass(eq=False, repr=False)
class Reduction:
    command: list[str]
    failure: str
    steps: list[Step] = field(default_factory=list)
    rejections: list[tuple[str, str]] = field(default_factory=list)  # what, and why it must stay
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # why it is not verified
    files: dict[str, File] = field(default_factory=dict)  # without our reports
    excerpts: dict[str, Excerpt] = field(default_factory=dict)  # of the files that were cut
    runs: int = 0  # every run of the command
    candidates: int = 0
    final_runs: int = 0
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
        return size_figure(self.points)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        widget = Reduction.view(self)
        return widget and widget._repr_mimebundle_(**options) | {"text/plain": repr(self)}

    @property
    def size(self) -> int:
        return self.steps[-1].bytes

    @property
    def state(self) -> str:
        if self.interrupted:
            return "Interrupted, and not verified." + " `resume` goes on." * bool(self.output)
        runs = (
            f"all {self.final_runs} final runs" + ", after a clean installation," * self.installed
        )
        return f"Verified: {runs} failed in the same way." if self.verified else "Not verified."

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
        return f"Verified: the files match, and {self.runs} of {self.runs} runs, with {how}, fail with {self.signature}"


def amount(step: Step) -> str:
    size = step.bytes
    text = (
        f"{size} bytes"
        if size < 1000
        else f"{size / 1e3:.1f} kB"
        if size < 1e6
        else f"{size / 1e6:.1f} MB"
    )
    return f"{step.files:,} file{'s' * (step.files != 1)}, {text}"
