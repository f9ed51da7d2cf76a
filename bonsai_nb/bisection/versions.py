"""What a bisection needs of the things that it searches: commits, or a dependency's releases."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from bonsai_nb.bisection.search import Parents
from bonsai_nb.core.check import Result
from bonsai_nb.core.job import Job
from bonsai_nb.core.project import Project
from bonsai_nb.core.snapshot import Files


@dataclass(frozen=True)
class Variant:
    """The project as one version has it."""

    project: Project
    files: Files
    paths: Mapping[str, Sequence[str]] = field(default_factory=dict)  # as for a `Place`
    variables: Mapping[str, str] = field(default_factory=dict)
    is_portable: bool = True  # a worker can run it: it needs nothing from our cache


RunCheck = Callable[[Variant], Result]


class Versions(Protocol):
    good: str
    bad: str

    @property
    def parents(self) -> Parents:
        """Of those after `good`, up to `bad`."""

    def title(self, version: str) -> str:
        """For a person."""

    def variant(self, version: str, job: Job, own: Files | None = None) -> Variant:
        """With `own` in place of `own_files(version)`. Raises CheckError if it cannot be had."""

    def own_files(self, version: str, job: Job) -> Files:
        """The files that differ from version to version."""

    def ways(self, failing: list[str]) -> Iterator[None]:
        """Sets old versions up in one way after another, until the good one passes."""
