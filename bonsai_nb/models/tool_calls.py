"""Tool calls in their three forms: native, bound by a JSON schema, and JSON in the text."""

import json
import re
from collections.abc import Sequence
from typing import Any

from bonsai_nb.core.text import clean
from bonsai_nb.models.base import Signature, ToolCall

FORM = '{"thought": "...", "name": "read", "arguments": {"path": "..."}}'
AS_JSON = f"Each reply is one tool call, as JSON: {FORM}"
_START = re.compile(r"""\{\s*"(thought|name|arguments|parameters|type|id)"\s*:""")
_TRIES = 20
# Not strict: small models put real line breaks inside strings.
_DECODER = json.JSONDecoder(strict=False)


def native_tool(tool: Signature) -> dict[str, Any]:
    """The description is left out, as the system prompt has it."""
    return {"type": "function", "function": {"name": tool.name, "parameters": tool.parameters}}


def call_schema(tools: Sequence[Signature]) -> dict[str, Any]:
    """Matches exactly the well-formed calls, each after a short thought."""

    def schema(tool: Signature) -> dict[str, Any]:
        # References are relative to a tool's own schema, and would dangle inside ours.
        is_plain = '"$ref"' not in json.dumps(tool.parameters)
        arguments = {**tool.parameters, "additionalProperties": False}
        properties = {
            "thought": {"type": "string", "maxLength": 240},
            "name": {"const": tool.name},
            "arguments": arguments if is_plain else {"type": "object"},
        }
        closed = {"required": list(properties), "additionalProperties": False}
        return {"type": "object", "properties": properties, **closed}

    return {"anyOf": list(map(schema, tools))}


def find_call(answer: str) -> tuple[ToolCall | None, str, int]:
    """The first call in the text, the thought that goes with it, and where the call ends.

    Only the first counts: what follows was written without seeing its result.
    """
    position = 0
    for _ in range(_TRIES):
        if not (start := _START.search(answer, position)):
            break
        try:
            found, position = _DECODER.raw_decode(answer, start.start())
        except json.JSONDecodeError as error:
            position = max(error.pos, start.end())  # nothing inside a broken call is a call
            continue
        except (ValueError, RecursionError):
            break
        arguments = found.get("arguments", found.get("parameters"))
        if isinstance(found.get("name"), str) and arguments is not None:
            prose = re.sub(r"(```\w*|<tool_call>)\s*$", "", answer[: start.start()])
            thought = f"{prose.strip()}\n{found.get('thought') or ''}".strip()
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            return ToolCall(clean(found["name"]), clean(text)), clean(thought), position
    return None, answer.strip(), len(answer)


def looks_like_call(answer: str) -> bool:
    return bool(re.search(r"""<tool_call>|["'](arguments|thought)["']\s*:""", answer))


def read_arguments(text: str) -> dict[str, Any] | None:
    try:
        found = _DECODER.decode(text.strip() or "{}")
        json.dumps(found, ensure_ascii=False).encode()  # half a character can be stored nowhere
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None
