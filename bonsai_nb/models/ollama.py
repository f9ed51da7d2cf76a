"""Ollama's own protocol, as a translation of OpenAI's.

Its OpenAI route drops the start of a long prompt in silence, cannot set the context, and swallows
an error in mid-reply. Its own route has none of these faults.
"""

import json
from typing import Any

from bonsai_nb.models.tool_calls import read_arguments

USUAL_CONTEXT = 4096  # on a machine with less than 24 GB of graphics memory
_OPTIONS = {"temperature": "temperature", "seed": "seed", "max_tokens": "num_predict"}


def to_request(body: dict[str, Any], context: int | None) -> dict[str, Any]:
    """With no messages, it only loads the model."""
    options = {theirs: body[ours] for ours, theirs in _OPTIONS.items() if ours in body}
    request = {
        "model": body["model"],
        "messages": list(map(_message, body["messages"])),
        "options": options | ({"num_ctx": context} if context else {}),
        "truncate": False,
        "shift": False,  # else a long reply pushes the prompt out
    }
    if "tools" in body:
        request["tools"] = body["tools"]
    if "response_format" in body:
        request["format"] = body["response_format"]["json_schema"]["schema"]
    return request


def _message(message: dict[str, Any]) -> dict[str, Any]:
    calls = [
        call | {"function": function | {"arguments": read_arguments(function["arguments"]) or {}}}
        for call in message.get("tool_calls", ())
        for function in [call["function"]]
    ]
    plain = message | {"content": message["content"] or ""}
    return plain | {"tool_calls": calls} if calls else plain


def to_chunk(line: dict[str, Any]) -> dict[str, Any]:
    if "error" in line:
        return line
    message = line.get("message") or {}
    calls = [
        # Each comes whole. With no id of its own, it still must not be joined to the last.
        {
            "id": call.get("id"),
            "function": function | {"arguments": json.dumps(function["arguments"])},
        }
        for call in message.get("tool_calls") or ()
        for function in [call["function"]]
    ]
    delta = {
        "content": message.get("content"),
        "reasoning": message.get("thinking"),
        "tool_calls": calls,
    }
    if not line.get("done"):
        return {"choices": [{"delta": delta}]}
    usage = {
        "prompt_tokens": line.get("prompt_eval_count"),
        "completion_tokens": line.get("eval_count"),
    }
    return {
        "choices": [{"delta": delta, "finish_reason": line.get("done_reason") or "stop"}],
        "usage": usage,
    }


def loaded_context(running: dict[str, Any], model: str) -> int | None:
    """From the answer of `/api/ps`."""
    names = (model.lower(), f"{model.lower()}:latest")
    found = (
        each.get("context_length") for each in running["models"] if each["name"].lower() in names
    )
    return int(next(found, 0) or 0) or None
