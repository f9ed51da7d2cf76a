"""What every model offers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from bonsai_nb.core.job import Job


@dataclass(frozen=True)
class Request:
    system: str
    prompt: str
    temperature: float = 0.2
    seed: int = 0
    max_tokens: int | None = None  # room for the expected answer, for models that might ramble
    step: int = 0  # how many replies the conversation that `prompt` opened has had


@dataclass
class Reply:
    text: str = ""
    reasoning: str = ""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    tokens: int = 0
    cut_off: bool = False  # it ran into a length limit
    warning: str = ""


OnText = Callable[[Reply], None]  # called with the reply so far


@dataclass(frozen=True)
class Capacity:
    context: int | None = None  # in tokens, where it is known
    parallel: int = 4


class Model(Protocol):
    @property
    def name(self) -> str: ...

    def connect(self, job: Job) -> Capacity:
        """Gets ready for requests, starting whatever has to be started."""
        ...

    def reply(self, request: Request, job: Job, on_text: OnText) -> Reply: ...
