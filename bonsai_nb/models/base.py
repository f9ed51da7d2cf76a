"""What every model offers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from bonsai_nb.core.errors import ModelError
from bonsai_nb.core.job import Job

# How a model is to call tools. "either" offers native calls and takes JSON in the text as well.
Calling = Literal["native", "schema", "text", "either"]

Form = Literal["", "block", "edits"]  # of a reply: any, one fenced block, or SEARCH and REPLACE


class ContextFull(ModelError):
    """The server refused a prompt for its length."""


@dataclass(frozen=True)
class Signature:
    """A tool as a model sees it. `parameters` is a JSON schema."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass
class ToolCall:
    name: str = ""
    arguments: str = ""  # JSON, if the model wrote it well
    id: str = ""  # of a native call
    echo: dict[str, Any] = field(
        default_factory=dict
    )  # thoughts that the server wants back with it


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str
    call: ToolCall | None = None  # the native call that it makes, or answers
    is_further: bool = False  # that call came in the same reply as the one before


@dataclass(frozen=True)
class Request:
    system: str
    prompt: str
    temperature: float = 0.2
    seed: int = 0
    max_tokens: int | None = None  # room for the expected answer, for models that might ramble
    step: int = 0  # how many replies the conversation that `prompt` opened has had
    later: tuple[Message, ...] = ()  # that conversation, after `prompt`
    tools: tuple[Signature, ...] = ()
    calling: Calling = "text"
    form: Form = ""  # which a small model is held to

    @property
    def as_one_text(self) -> str:
        """For a model that takes a single prompt."""
        rest = (
            f"[{message.role}]\n{message.text}"
            + (f"\n{call.name}({call.arguments})" if call and message.role == "assistant" else "")
            for message in self.later
            for call in [message.call]
        )
        return "\n\n".join([self.prompt, *rest])


@dataclass
class Reply:
    text: str = ""
    reasoning: str = ""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    tokens: int = 0
    cut_off: bool = False  # it ran into a length limit
    warning: str = ""
    calls: list[ToolCall] = field(default_factory=list)  # native ones
    echo: dict[str, Any] = field(default_factory=dict)  # for the first of them
    refusal: str = ""

    @property
    def characters(self) -> int:
        written = (len(call.name) + len(call.arguments) for call in self.calls)
        return len(self.text) + len(self.reasoning) + sum(written)


OnText = Callable[[Reply], None]  # called with the reply so far


@dataclass(frozen=True)
class Capacity:
    context: int | None = None  # in tokens, where it is known
    parallel: int = 4
    calling: Calling = "text"


class Model(Protocol):
    @property
    def name(self) -> str: ...

    def connect(self, job: Job) -> Capacity:
        """Gets ready for requests, starting whatever has to be started."""
        ...

    def reply(self, request: Request, job: Job, on_text: OnText) -> Reply: ...
