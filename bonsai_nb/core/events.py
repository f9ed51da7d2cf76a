"""The events of the record, as docs/record.md describes them. Changing one changes the format."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, TypeAdapter

from bonsai_nb.core.behaviour import Answer, Asked, Comparison
from bonsai_nb.core.check import Check, Result
from bonsai_nb.core.edits import differences
from bonsai_nb.core.excerpt import Excerpt
from bonsai_nb.core.snapshot import File, Mode, fingerprint, inside_path

VERSION = 2

InsidePath = Annotated[str, AfterValidator(inside_path)]
Source = Literal["code", "file", "folder", "cell", "notebook"]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Delta(BaseModel, frozen=True):
    """A file as line splices on its previous version. Each character stands for one byte."""

    splices: list[tuple[int, int, str]]
    mode: Mode = "file"
    stands_for: Digest | Literal[""] = ""  # if it has placeholders, the real file's hash

    @classmethod
    def between(cls, old: File | None, new: File) -> Self:
        before, after = _lines(old), _lines(new)
        splices = [
            (start, end, b"".join(after[new_start:new_end]).decode("latin-1"))
            for start, end, new_start, new_end in differences(before, after)
        ]
        return cls(splices=splices, mode=new.mode, stands_for=new.stands_for)

    def applied_to(self, old: File | None) -> File:
        lines = _lines(old)
        for start, end, text in reversed(self.splices):
            lines[start:end] = [text.encode("latin-1")]
        return File(b"".join(lines), self.mode, self.stands_for)


def _lines(file: File | None) -> list[bytes]:
    return file.data.splitlines(keepends=True) if file else []


@dataclass(frozen=True)
class Provenance:
    """How a node came about."""

    activity: str
    model: str = ""
    strategy: str = ""
    hint: str = ""
    prompt: str = ""
    reply: str = ""
    reasoning: str = ""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    tokens: int = 0
    milliseconds: int = 0
    warning: str = ""
    problem: str = ""  # why the reply gave no usable change


@dataclass(frozen=True)
class Issue:
    title: str
    body: str = ""  # with its comments
    number: int | None = None
    url: str = ""

    def __str__(self) -> str:
        return f"{self.title}\n\n{self.body}".strip()


class Event(BaseModel, frozen=True, extra="forbid"):
    id: str = ""  # a hash of the rest, so damage shows
    order: int = 0  # one more than any event its writer had seen
    time: int = 0
    key: str = ""  # names the call that caused it, which Run All then does not repeat

    def sealed(self) -> Self:
        return self.model_copy(update={"id": fingerprint({**self.to_json(), "id": ""})})

    def to_json(self) -> dict[str, Any]:
        kind = {"kind": getattr(self, "kind", "")}
        return kind | self.model_dump(mode="json", exclude_defaults=True)


class Shared(Event, frozen=True):
    """Text that many events refer to: a prompt, or the names of a suite's tests."""

    kind: Literal["shared"] = "shared"
    texts: list[str]


class Salted(Event, frozen=True):
    """Comes before the first event that has a placeholder for a secret."""

    kind: Literal["salted"] = "salted"
    salt: str


class Planted(Event, frozen=True):
    kind: Literal["planted"] = "planted"
    number: int
    digest: Digest
    source: Source
    folder: str = ""  # relative to the record, or a repository's URL
    main: InsidePath | None = None
    files: dict[InsidePath, Delta] = {}  # none of a folder or a notebook; of a kernel, the one cell
    notebook: InsidePath | None = None  # the file in the folder that holds the cells

    @property
    def place(self) -> tuple[object, ...]:
        """The same for two roots that are versions of one thing."""
        return self.source, self.folder, self.main, self.notebook

    @property
    def is_whole(self) -> bool:
        return self.source in ("code", "file")


class Kept(Event, frozen=True):
    """The root's version of a file that some node changes."""

    kind: Literal["kept"] = "kept"
    root: str
    path: InsidePath
    file: Delta


class Remnant(BaseModel, frozen=True):
    """What a reduction left of a file. Each character stands for one byte."""

    text: str = Field(pattern="^[\\x00-\\xff]*$")
    spans: tuple[tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt], ...]

    @classmethod
    def of(cls, excerpt: Excerpt) -> Self:
        return cls(text=excerpt.data.decode("latin-1"), spans=excerpt.spans)

    def excerpt(self) -> Excerpt:
        return Excerpt(self.text.encode("latin-1"), self.spans)


class Reduced(BaseModel, frozen=True):
    """A smaller view of a node's code that fails in the same way."""

    check: str  # the digest of the one that it failed
    summary: str
    files: dict[InsidePath, Remnant] = {}
    is_final: bool = True  # a step on the way has had no plain runs of its own

    def excerpts(self) -> dict[str, Excerpt]:
        return {path: remnant.excerpt() for path, remnant in self.files.items()}


class Grown(Event, frozen=True):
    kind: Literal["grown"] = "grown"
    number: int
    parent: str
    changes: dict[InsidePath, Delta | None]
    provenance: Provenance  # its prompt is the id of a shared text
    reduced: Reduced | None = None


class Opened(Event, frozen=True):
    """Which trees the session shows, and by which check."""

    kind: Literal["opened"] = "opened"
    roots: list[str]
    check: Check
    given: str = ""  # the digest of the check in the cell, where a click replaced it
    issue: Issue | None = None
    commit: str = ""  # that the project's folder was at, with any uncommitted work on top
    is_pasted: bool = False  # the code came from the widget, not from the call
    stands_for: str = ""  # if the check has placeholders, the real one's digest


class Ran(Event, frozen=True):
    kind: Literal["ran"] = "ran"
    check: str
    snapshot: str
    names: str  # the id of a shared text; `result.tests` holds only those that did not pass
    result: Result


class Compared(Event, frozen=True):
    """The leading branches of a tree were tried on the same inputs."""

    kind: Literal["compared"] = "compared"
    root: str
    check: str
    comparison: Comparison


class Acted(Event, frozen=True):
    """Something that the user did to a node, and can undo."""

    kind: Literal["acted"] = "acted"
    verb: Literal["trim", "apply", "accept", "waive", "answer"]
    node: str
    test: str = ""
    # What an apply wrote in place of the node's edits to tests, which nobody had accepted.
    instead: dict[InsidePath, Delta | None] = {}
    folders: list[InsidePath] = []  # that an apply made, and its undo removes if they are empty
    permissions: dict[InsidePath, Annotated[int, Field(ge=0, le=0o777)]] = {}  # of what it deleted
    answer: Answer | None = None
    asked: tuple[Asked, ...] = ()  # the questions that were on offer when a call answered one


class Undone(Event, frozen=True):
    kind: Literal["undone"] = "undone"
    action: str


class Noted(Event, frozen=True):
    kind: Literal["noted"] = "noted"
    text: str
    nodes: list[str] = []  # what a finished search returned


class Offered(Event, frozen=True):
    """A command ended. A later `bonsai-nb apply` writes this node, if there is one."""

    kind: Literal["offered"] = "offered"
    node: str = ""


class Suggested(Event, frozen=True):
    """Names that a model gave for `locate` to search by."""

    kind: Literal["suggested"] = "suggested"
    terms: str


class Drafted(Event, frozen=True):
    """A commit message, which is good only for what was staged when it was written."""

    kind: Literal["drafted"] = "drafted"
    staged: str
    message: str


VersionState = Literal["good", "bad", "skipped"]


class Tried(Event, frozen=True):
    """One run of a bisection, on a commit or a release."""

    kind: Literal["tried"] = "tried"
    bisection: str
    root: str
    version: str
    title: str
    place: int  # in the history
    state: VersionState
    reason: str = ""  # for skipping it


class Bisected(Event, frozen=True):
    kind: Literal["bisected"] = "bisected"
    bisection: str = ""
    root: str = ""
    summary: str
    suspects: list[str]  # the first bad version is one of these
    commit: str = ""
    release: str = ""
    pin: str = ""  # the last release that works
    warnings: list[str] = []  # that it gave
    diff: str = ""
    runs: int = 0
    node: str = ""  # that takes the diff back


class Tasked(Event, frozen=True):
    """The start of a run of the agent."""

    kind: Literal["tasked"] = "tasked"
    node: str
    task: str
    model: str
    system: str
    prompt: str  # the task as it was sent, with what was said about the project
    follows: str = ""  # an earlier run, whose conversation this one goes on with
    steps: int = 0  # how many steps of that run it keeps
    interactive: bool = False
    chat: bool = False  # plain words are an answer, rather than a malformed call
    attempt: int = 0


class Called(Event, frozen=True):
    """A tool call, recorded before anything is done about it."""

    kind: Literal["called"] = "called"
    run: str
    title: str  # one line, with secrets redacted
    name: str = ""
    arguments: str = "{}"
    native: str = ""  # the server's id for the call, unless it was written in the text
    echo: dict[str, Any] = {}  # a thinking model's signed thoughts, which go back with the call
    text: str = ""
    reasoning: str = ""
    problem: str = ""  # why it is malformed
    is_further: bool = False  # it came in the same reply as the call before
    compacted: int = 0  # how many entries of the conversation its prompt had as one line each
    prompt_tokens: int = 0
    cached_tokens: int = 0
    tokens: int = 0
    milliseconds: int = 0
    warning: str = ""


class Decided(Event, frozen=True):
    """The user's answer to a call that waited, or a standing approval being used."""

    kind: Literal["decided"] = "decided"
    call: str
    approved: bool
    reason: str = ""


class Observed(Event, frozen=True):
    """What a call gave, as the model was told it."""

    kind: Literal["observed"] = "observed"
    call: str
    text: str
    failed: bool = False
    node: str = ""  # that it grew


RunState = Literal[
    "done",
    "answered",
    "gave up",
    "check failed",
    "repeating",
    "malformed",
    "step limit",
    "context full",
    "no reply",
    "waiting",
    "interrupted",
    "running",
]


class Resumed(Event, frozen=True):
    """From here on, a run asks before each change, or no longer does."""

    kind: Literal["resumed"] = "resumed"
    run: str
    interactive: bool


class Stopped(Event, frozen=True):
    """Why a run is not going on. Later events of the run lift it."""

    kind: Literal["stopped"] = "stopped"
    run: str
    state: RunState
    text: str


Note = Noted | Offered | Suggested | Drafted | Tried | Bisected
RunEvent = Tasked | Called | Decided | Observed | Resumed | Stopped
AnyEvent = (
    Shared
    | Salted
    | Planted
    | Kept
    | Grown
    | Opened
    | Ran
    | Compared
    | Acted
    | Undone
    | Note
    | RunEvent
)


@cache
def event_validator() -> TypeAdapter[AnyEvent]:
    """It is slow to make, and a new session reads no events."""
    return TypeAdapter(Annotated[AnyEvent, Field(discriminator="kind")])
