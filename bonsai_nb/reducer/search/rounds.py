"""The search over deletions: plan a round, try its drafts side by side, merge those that held.

A round's width does not depend on the number of workers, so neither does the result.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field, replace

from bonsai_nb.core.text import counted
from bonsai_nb.languages.outline.parts import Part
from bonsai_nb.reducer.rejection import Rejection
from bonsai_nb.reducer.search.drafts import Draft
from bonsai_nb.reducer.search.priors import Evidence
from bonsai_nb.reducer.search.problem import Problem
from bonsai_nb.reducer.search.schedule import Batch, Schedule

WIDTH = 10
OnReject = Callable[[Batch, Rejection], None]


@dataclass
class Deletions:
    problem: Problem
    reducers: Set[str]
    kept: list[str]  # files that stay as they are
    held: list[Part]  # these stay, though parts of them may go
    likely: list[str]
    secrets: Callable[[], list[Part]]  # the innermost parts that hold one
    is_data: Callable[[str], bool]  # another pass reduces such a file
    schedule: Schedule = field(default_factory=Schedule)

    def run(self, budget: int, until: Callable[[], bool] = bool) -> bool:
        """Says whether nothing is left to try."""
        problem = self.problem
        while problem.candidates < budget and not until():
            secrets = self.secrets()
            urgent = [above for part in secrets for above in part.lineage()]
            width = min(WIDTH, max(1, budget - problem.candidates - 2))
            if batches := self.schedule.plan(self._evidence(secrets), width, urgent):
                if try_round(problem, batches, budget, self.schedule.reject):
                    self.schedule.generation += 1
                else:
                    self.schedule.setbacks += 1
            elif not self.schedule.forget():
                return True
        return False

    def _evidence(self, secrets: list[Part]) -> Evidence:
        problem, files = self.problem, self.problem.outline.files
        # A secret goes if the failure can do without it, even from the slice.
        holders = [
            part.parent if part.role == "detail" and part.parent else part for part in secrets
        ]
        free = {inner for part in holders for inner in part.walk()}
        if "parts" in self.reducers:  # the user has asked for arguments to go
            failing = (inner for part in problem.stack for inner in part.walk())
            free.update(part for part in failing if part.role == "detail")
        data = (
            files[path] for path in problem.draft if files[path].children and self.is_data(path)
        )
        indivisible = {part for file in data for part in file.walk() if part is not file}
        return Evidence(
            problem.outline,
            problem.draft,
            problem.gone,
            problem.trace,
            anchors=[*problem.stack, *problem.tests, *self.held],
            whole=[files[path] for path in self.kept],
            slice=replace(
                problem.slice,
                parts={part: None for part in problem.slice.parts if part not in free},
                indivisible=(problem.slice.indivisible | indivisible) - free,
            ),
            likely=[
                files[path]
                for path in self.likely
                if path in problem.draft and not problem.trace.is_unread(path)
            ],
            words=problem.words,
            reducers=self.reducers,
            knows_test=bool(problem.stack or problem.tests),
        )


def try_round(problem: Problem, batches: list[Batch], budget: int, learn: OnReject) -> bool:
    """Accepts the best of what holds, and says whether anything did."""
    tried: list[tuple[Batch, Draft]] = []

    def reject(batch: Batch, rejection: Rejection) -> None:
        learn(batch, rejection)
        if len(batch) == 1:
            problem.refused[next(iter(batch))] = rejection
        problem.on_reject(describe(batch), rejection)

    def drafts() -> Iterator[Draft]:  # each is made while the one before it runs
        for batch in batches:
            if (draft := _drafted(problem, batch, reject)) is not None:
                tried.append((batch, draft))
                yield draft

    held = []
    for rejection, (batch, draft) in zip(problem.try_all(drafts()), tried, strict=True):
        if rejection:
            reject(batch, rejection)
        else:
            held.append((batch, draft))
    if not held:
        return False
    batch, draft = min(held, key=lambda pair: problem.outline.size(pair[1]))
    if len(held) > 1 and problem.candidates < budget:
        together = {part: why for parts, _ in held for part, why in parts.items()}
        merged = _drafted(problem, together, lambda *_: None)
        if merged is not None and problem.try_all([merged]) == [None]:
            batch, draft = together, merged
    problem.accept(draft, describe(batch))
    return True


def _drafted(problem: Problem, batch: Batch, reject: OnReject) -> Draft | None:
    """Nothing is run that is no smaller. What would not parse is taken out of the batch."""
    outline, present = problem.outline, problem.draft
    draft = outline.without(present, batch)
    for path in sorted({part.path for part in batch} & draft.keys()):
        while not outline.parses(path, draft[path]):
            culprit = _first_to_break(problem, [part for part in batch if part.path == path])
            reject({culprit: batch.pop(culprit)}, Rejection("does not parse"))
            draft = outline.without(present, batch)
    if len(draft) == len(present) and outline.size(draft) >= outline.size(present):
        if batch:
            reject(batch, Rejection("no smaller"))
        return None
    return draft


def _first_to_break(problem: Problem, parts: list[Part]) -> Part:
    outline, path = problem.outline, parts[0].path

    def breaks(last: int) -> bool:
        gone = outline.without({path: problem.draft[path]}, parts[: last + 1])[path]
        return not outline.parses(path, gone)

    return parts[bisect_left(range(len(parts) - 1), True, key=breaks)]


def describe(batch: Batch) -> str:
    if len(batch) == 1:
        (part,) = batch
        if part.role == "file":
            return part.path
        role = "" if part.role == "shortcut" else part.role
        return " ".join(filter(None, [role, part.name[:40], "in", part.path]))
    nouns = ("file", "comment", "test", "function", "import", "dependency")
    counts = Counter(part.role if part.role in nouns else "other part" for part in batch)
    words = ", ".join(counted(count, noun) for noun, count in counts.most_common())
    return words.replace("dependencys", "dependencies")
