"""The agent's runs, as the tree holds them."""

from dataclasses import dataclass, field

from bonsai_nb.core.branch import Branch
from bonsai_nb.core.events import (
    Called,
    Decided,
    Observed,
    Resumed,
    Stopped,
    Tasked,
)


@dataclass(eq=False)
class Turn:
    """A call, and what has come of it so far."""

    called: Called
    decided: Decided | None = None
    observed: Observed | None = None
    grown: Branch | None = None

    @property
    def result(self) -> str:
        return self.observed.text if self.observed else ""

    @property
    def failed(self) -> bool:
        return bool(self.observed and self.observed.failed)


@dataclass(eq=False)
class Transcript:
    """What the events of one run of the agent add up to."""

    id: int
    tasked: Tasked
    start: Branch
    earlier: "Transcript | None"  # the run that it follows
    turns: list[Turn] = field(default_factory=list)
    stopped: Stopped | None = None
    resumed: Resumed | None = None

    @property
    def interactive(self) -> bool:
        return (self.resumed or self.tasked).interactive

    @property
    def open_turn(self) -> Turn | None:
        return next((turn for turn in self.turns if not turn.observed), None)

    @property
    def requests(self) -> int:
        return sum(not turn.called.is_further for turn in self.turns)

    def number_of(self, turn: Turn) -> int:
        return self.turns.index(turn) + 1

    def branch_after(self, steps: int | None = None) -> Branch:
        """The files as that many steps left them; by default, as they are now."""
        return next((t.grown for t in reversed(self.turns[:steps]) if t.grown), self.start)

    def lineage(self, steps: int | None = None) -> list[tuple["Transcript", list[Turn]]]:
        """The runs of the conversation, oldest first, each with the turns that belong to it."""
        found = [(self, self.turns[:steps])]
        while earlier := found[-1][0].earlier:
            found.append((earlier, earlier.turns[: found[-1][0].tasked.steps]))
        return found[::-1]

    def conversation(self, steps: int | None = None) -> list[Tasked | Turn]:
        """Every task and every finished step, up to this point."""
        entries: list[Tasked | Turn] = []
        for run, turns in self.lineage(steps):
            entries += [run.tasked, *(turn for turn in turns if turn.observed)]
        return entries
