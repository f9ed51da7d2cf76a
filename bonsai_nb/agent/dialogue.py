"""What is sent. A prompt only ever grows at its end, so that a server can reuse its cache.

When it no longer fits, the oldest steps become one line each, and many go at once, because every
compaction costs that cache.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bonsai_nb.agent.tools.schemas import Tool
from bonsai_nb.core.events import Tasked
from bonsai_nb.core.text import clip, one_line
from bonsai_nb.core.transcript import Turn
from bonsai_nb.models.base import Calling, Message, Request, ToolCall
from bonsai_nb.models.tool_calls import AS_JSON, FORM, native_tool

Said = Tasked | Turn

_HOW: dict[Calling, str] = {
    "native": "Make one tool call in each reply.",
    "either": f"Make one tool call in each reply, natively or as JSON: {FORM}",
    "schema": AS_JSON,
    "text": AS_JSON,
}
_LINES_KEPT = 30
MAP_CHARACTERS = 500


def system_prompt(tools: Iterable[Tool], calling: Calling, instructions: str) -> str:
    lines = [
        "You are a coding agent in a copy of a project. Read before you edit. Keep changes small.",
        _HOW[calling],
        *(f"{tool.usage}: {tool.signature.description}".removesuffix(": ") for tool in tools),
    ]
    return "\n\n".join(filter(None, ["\n".join(lines), instructions]))


def conversation(system: str, entries: Sequence[Said], compacted: int) -> Request:
    """The first entry always stays whole, and so does the latest task."""
    first, *rest = entries
    assert isinstance(first, Tasked)
    messages = [Message("user", first.prompt)]
    if old := rest[:compacted]:
        lines = [_line(entry) for entry in old[-_LINES_KEPT:]]
        if len(old) > _LINES_KEPT:
            lines.insert(0, "…")
        messages.append(Message("user", "\n".join(["Earlier steps, shortened:", *lines])))
        latest = next(entry for entry in reversed(entries) if isinstance(entry, Tasked))
        if any(entry is latest for entry in old):
            messages.append(Message("user", latest.prompt))
    for entry in rest[compacted:]:
        messages += _messages(entry)
    joined: list[Message] = []
    for message in messages:  # some templates insist that the roles alternate
        if joined and joined[-1].role == message.role == "user":
            message = Message("user", f"{joined.pop().text}\n\n{message.text}")
        joined.append(message)
    step = sum(isinstance(entry, Turn) and not entry.called.is_further for entry in entries)
    return Request(system, joined[0].text, step=step, later=tuple(joined[1:]))


def _messages(entry: Said) -> list[Message]:
    if isinstance(entry, Tasked):
        return [Message("user", entry.prompt)]
    called = entry.called
    seen = entry.result
    if called.native:
        call = ToolCall(called.name, called.arguments, called.native, called.echo)
        made = Message("assistant", called.text, call, called.is_further)
        return [made, Message("tool", seen, call)]
    said = clip(called.text, 600) if called.problem else called.text
    reply = Message("assistant", said or "(nothing)")
    return [reply, Message("user", seen)] if seen else [reply]


def _line(entry: Said) -> str:
    if isinstance(entry, Tasked):
        return f"The user said: {one_line(entry.task, 200)}"
    result = entry.observed.text.partition("\n")[0] if entry.observed else ""
    return f"{entry.called.title} -> {one_line(result)}"


def size_of(request: Request) -> int:
    is_native = request.calling in ("native", "either")
    tools = json.dumps(list(map(native_tool, request.tools))) if is_native else ""
    return len(f"{request.system}{request.as_one_text}{tools}".encode())


@dataclass
class Budget:
    context: int
    longest_reply: int | None = None
    bytes_per_token: float = 3.0  # until the server has counted a prompt

    @property
    def reply(self) -> int:
        return self.longest_reply or min(self.context // 4, 4096)

    @property
    def prompt(self) -> int:
        return max(self.context - self.reply, self.context // 2)

    @property
    def result(self) -> int:
        """Characters for one tool's result: about a fifth of the context."""
        return max(600, min(self.context * 3 // 5, 16_000))

    def tokens(self, request: Request) -> int:
        return int(size_of(request) / self.bytes_per_token)

    def learn(self, request: Request, counted: int) -> None:
        # Not above 4: a server that silently drops messages counts too few.
        if counted:
            self.bytes_per_token = max(1.0, min(size_of(request) / counted, 4.0))
