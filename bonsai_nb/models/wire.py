"""OpenAI's chat protocol as servers really speak it: messages out; chunks and complaints in."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterable
from typing import Any

from bonsai_nb.core.lazy import httpx
from bonsai_nb.models.base import Message, Reply, ToolCall

_TOO_LONG = re.compile(
    r"(?i)context[_ ](size|length|window)|maximum context|prompt is too long|input token count"
    r"|>= n_ctx"
)


def native_messages(later: Iterable[Message], with_echo: bool) -> list[dict[str, Any]]:
    """The calls of one reply go back in one message, as only the first has its signature."""
    messages: list[dict[str, Any]] = []
    calls: list[dict[str, Any]] = []
    for message in later:
        plain = {"role": message.role, "content": message.text}
        if not (call := message.call):
            messages.append(plain)
            calls = []
        elif message.role == "tool":
            messages.append(plain | {"tool_call_id": call.id})
        else:
            echo = call.echo if with_echo else {}
            if not (message.is_further and calls):
                calls = []
                said = {"content": message.text or None, "tool_calls": calls}  # some refuse ""
                messages.append(
                    {**plain, **said, **_only(echo, "reasoning_content", "reasoning_details")}
                )
            function = {"name": call.name, "arguments": call.arguments}
            made = {"id": call.id, "type": "function", "function": function}
            calls.append(made | _only(echo, "extra_content"))
    return messages


def _only(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: fields[name] for name in names if name in fields}


def text_messages(later: Iterable[Message]) -> list[dict[str, Any]]:
    """For a server that takes no native calls, not even past ones."""
    messages = []
    for message in later:
        text = message.text
        if message.call and message.role == "assistant":
            name = json.dumps(message.call.name)
            text = f'{text}\n{{"name": {name}, "arguments": {message.call.arguments}}}'.lstrip()
        role = "assistant" if message.role == "assistant" else "user"
        messages.append({"role": role, "content": text})
    return messages


def absorb_usage(usage: dict[str, Any], reply: Reply) -> None:
    reply.prompt_tokens = int(usage.get("prompt_tokens") or 0)
    reply.tokens = int(usage.get("completion_tokens") or 0)
    details = usage.get("prompt_tokens_details") or {}
    reply.cached_tokens = int(details.get("cached_tokens") or 0)


def absorb_delta(delta: dict[str, Any], reply: Reply) -> None:
    content = delta.get("content") or ""
    if isinstance(content, list):  # Mistral's reasoning models
        reply.reasoning += _text_of([part.get("thinking") for part in content])
    reply.text += _text_of(content)
    reply.reasoning += delta.get("reasoning_content") or delta.get("reasoning") or ""
    reply.refusal += delta.get("refusal") or ""
    if delta.get("reasoning_content") is not None:  # DeepSeek wants it back
        reply.echo["reasoning_content"] = reply.reasoning
    for detail in delta.get("reasoning_details") or ():  # and so does OpenRouter
        _absorb_detail(detail, reply.echo.setdefault("reasoning_details", []))
    for piece in delta.get("tool_calls") or ():
        _absorb_call(piece, reply.calls)


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(map(_text_of, content))
    return (content.get("text") if isinstance(content, dict) else content) or ""


def _absorb_detail(piece: dict[str, Any], details: list[dict[str, Any]]) -> None:
    """A thought arrives in pieces, and its signature, which is for the whole, comes last."""
    last = details[-1] if details else {}
    is_same = all(last.get(key) == piece.get(key) for key in ("type", "index"))
    if not is_same or "data" in piece:
        details.append(dict(piece))
        return
    joined = {k: (last.get(k) or "") + piece[k] for k in ("text", "summary") if piece.get(k)}
    last |= {key: value for key, value in piece.items() if value} | joined


def _absorb_call(piece: dict[str, Any], calls: list[ToolCall]) -> None:
    """A call arrives in pieces that share an index, or whole; some servers give every call index 0."""
    function = piece.get("function") or {}
    index = piece.get("index")
    name = function.get("name") or ""
    arguments = function.get("arguments") or ""
    known = calls[index] if isinstance(index, int) and 0 <= index < len(calls) else None
    call = known or (calls[-1] if calls and not name else None)
    if call is None or (name and call.name and (piece.get("id") or "") not in ("", call.id)):
        calls.append(call := ToolCall(id=str(piece.get("id") or "")))
    call.name = str(name) or call.name
    call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
    call.echo |= _only(piece, "extra_content")  # Gemini's signature for its thought


def completed(reply: Reply) -> Reply:
    reply.text = _mended(reply.text)
    reply.reasoning = _mended(reply.reasoning)
    reply.calls = [
        ToolCall(_mended(call.name), _mended(call.arguments), _mended(call.id), call.echo)
        for call in reply.calls
        if call.name
    ]
    for call in reply.calls[:1]:
        call.echo |= json.loads(_mended(json.dumps(reply.echo, ensure_ascii=False)))
    return reply


def _mended(text: str) -> str:
    """An emoji may be split between chunks."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def complaint(answer: Any) -> str:
    """Gemini puts its error in a list, and OpenRouter has the cause under `metadata.raw`."""
    if isinstance(answer, str):
        with contextlib.suppress(ValueError, RecursionError):
            answer = json.loads(answer)
    if isinstance(answer, list) and answer:
        answer = answer[0]
    cause = ""
    for key in ("error", "message"):
        if isinstance(answer, dict):
            metadata = answer.get("metadata")
            if isinstance(metadata, dict) and metadata.get("raw"):
                cause = f": {complaint(metadata['raw'])}"
            answer = answer.get(key, answer)
    return " ".join(f"{answer}{cause}".split())[:1000]


def is_too_long(said: str) -> bool:
    return bool(_TOO_LONG.search(said))


def retry_after(response: httpx.Response) -> float | None:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            return max(0.001, float(response.headers[header]) * unit)
    in_body = re.search(r'(?:"retryDelay":\s*"|retry in )(\d+(?:\.\d+)?)s', response.text)
    return max(0.001, float(in_body[1])) if in_body else None
