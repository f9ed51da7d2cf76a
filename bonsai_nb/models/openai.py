"""Any server that speaks OpenAI's chat completions: llama.cpp, Ollama, vLLM, LM Studio, OpenAI."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import httpx

from bonsai_nb.core import limits
from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import ModelError
from bonsai_nb.core.job import Job
from bonsai_nb.core.secrets import redact
from bonsai_nb.models.base import (
    Call,
    Calling,
    Capacity,
    ContextFull,
    Message,
    OnText,
    Reply,
    Request,
)
from bonsai_nb.models.calls import call_schema, native_tool
from bonsai_nb.models.http import with_client

OPENAI = "https://api.openai.com/v1"
_ATTEMPTS = 3
_LONGEST_WAIT = 60
_CALLS = 16  # in one reply
# Parameters that can be done without, and how a server that refuses one refers to it.
_OPTIONAL = {
    **{name: name for name in ("temperature", "max_tokens", "seed", "stream_options")},
    "tools": r"(?i)\btool",
    "response_format": r"(?i)response_format|schema|grammar",
}
_TOO_LONG = re.compile(r"(?i)context[_ ](size|length|window)|maximum context|prompt is too long")


class _Transient(Exception):
    def __init__(self, problem: str, wait: float | None = None):
        self.problem, self.wait = problem, wait


@dataclass
class Server:
    name: str
    model_id: str
    url: str
    origin: str  # the setting that the address came from
    settings: Settings
    key: str = field(default="", repr=False)
    options: dict[str, Any] = field(default_factory=dict)
    _refused: set[str] = field(default_factory=set)  # parameters that this server rejects

    def __post_init__(self) -> None:
        self.url = self.url.strip().rstrip("/").removesuffix("/chat/completions")
        self.key = self.key.strip()
        try:
            address = httpx.URL(self.url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise self._error("is not an address like http://127.0.0.1:8080/v1")
        if not (self.key.isascii() and self.key.isprintable()):
            raise ModelError(f"The key from {self.settings.origin('api_key')} is not plain ASCII.")
        if address.path == "/":
            self.url += "/v1"

    def connect(self, job: Job) -> Capacity:
        """llama.cpp tells its context size. It is also faster in turn, reusing the prompt."""
        with contextlib.suppress(ModelError, LookupError, TypeError, ValueError, AttributeError):
            if self.url != OPENAI:
                properties = self._get(self.url.removesuffix("/v1") + "/props", job)
                context = int(properties["default_generation_settings"]["n_ctx"])
                # It ignores `tools` in silence if the model's template has no place for them.
                has_tools = (properties.get("chat_template_caps") or {}).get("supports_tools")
                calling: Calling = (
                    "either" if has_tools is None else "native" if has_tools else "schema"
                )
                return Capacity(self.settings.context or context or None, 1, calling)
        return Capacity(self.settings.context, calling="native" if self.url == OPENAI else "either")

    def list_models(self, job: Job) -> list[str]:
        listing = self._get(f"{self.url}/models", job)
        try:
            return [str(model["id"]) for model in listing["data"] or ()]
        except (LookupError, TypeError):
            raise self._error("gave no list of models") from None

    def _get(self, url: str, job: Job) -> Any:
        async def get(client: httpx.AsyncClient) -> Any:
            try:
                response = await client.get(url, headers=self._headers())
                if not response.is_success:
                    raise self._refusal(response)
                return response.json()
            except (httpx.HTTPError, ValueError) as error:
                raise self._error(f"cannot be reached ({error or type(error).__name__})") from None

        return with_client(self.url, get, job, silence=5)

    def reply(self, request: Request, job: Job, on_text: OnText) -> Reply:
        async def persist(client: httpx.AsyncClient) -> Reply:
            failures = 0
            while True:
                try:
                    return await self._stream(client, request, on_text)
                except _Transient as failure:
                    failures += failure.wait != 0  # a parameter can be refused only once
                    wait = 0.25 * 2**failures if failure.wait is None else failure.wait
                    if failures >= _ATTEMPTS or wait > _LONGEST_WAIT:
                        raise self._error(failure.problem) from None
                    await asyncio.sleep(wait)

        reply = with_client(self.url, persist, job, self.settings.model_timeout)
        characters = len(request.system) + len(request.as_one_text)
        # Code takes a token for every three or four characters, and never as few as one in eight.
        if characters > 4000 and 0 < reply.prompt_tokens * 8 < characters:
            reply.warning = (
                f"The prompt was probably truncated: the server counted {reply.prompt_tokens:,} "
                f"tokens in {characters:,} characters. Raise its context size (Ollama: "
                "OLLAMA_CONTEXT_LENGTH or num_ctx; llama-server: --ctx-size)."
            )
        return reply

    def _body(self, request: Request) -> dict[str, Any]:
        is_new_style = self.url == OPENAI or "max_tokens" in self._refused
        body = {
            "model": self.model_id,
            "messages": [
                {"role": "system", "content": request.system},
                {"role": "user", "content": request.prompt},
                *map(_message, request.later),
            ],
            "stream": True,
            "stream_options": {"include_usage": True},
            "temperature": request.temperature,
            "seed": request.seed,
            # Reasoning models think out of the same budget, so there is none by default.
            "max_completion_tokens" if is_new_style else "max_tokens": self.settings.max_tokens,
            **self.options,
            **self._calling(request),
        }
        return {k: v for k, v in body.items() if v is not None and k not in self._refused}

    def _calling(self, request: Request) -> dict[str, Any]:
        """Native calls, else a schema for the reply, else nothing but the prompt's own words."""
        if not request.tools or request.calling == "text":
            return {}
        if request.calling != "schema" and "tools" not in self._refused:
            return {"tools": list(map(native_tool, request.tools))}
        schema = {"name": "call", "schema": call_schema(request.tools)}
        return {"response_format": {"type": "json_schema", "json_schema": schema}}

    async def _stream(self, client: httpx.AsyncClient, request: Request, on_text: OnText) -> Reply:
        body, reply, finished = self._body(request), Reply(), False
        url = f"{self.url}/chat/completions"
        try:
            async with client.stream("POST", url, json=body, headers=self._headers()) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._retry_or_refusal(response, body)
                async for data in _events(response):
                    finished |= data == b"[DONE]" or self._absorb(json.loads(data), reply)
                    on_text(reply)
        except httpx.ReadTimeout:
            silence = self.settings.model_timeout
            raise self._error(f"said nothing for {silence:g} s (see model_timeout)") from None
        except httpx.HTTPError as error:
            raise _Transient(f"cannot be reached ({error or type(error).__name__})") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._error("did not answer with a chat completion") from None
        if not finished:
            raise _Transient("ended its reply early")
        reply.text, reply.reasoning = _mended(reply.text), _mended(reply.reasoning)
        reply.calls = [
            Call(_mended(call.name), _mended(call.arguments), _mended(call.id))
            for call in reply.calls
            if call.name
        ]
        return reply

    def _absorb(self, chunk: dict[str, Any], reply: Reply) -> bool:
        """Adds a chunk to the reply, and says whether it was the last."""
        if chunk.get("error"):
            raise _Transient(f"failed while answering: {_complaint(chunk)}")
        if usage := chunk.get("usage"):
            reply.prompt_tokens = int(usage.get("prompt_tokens") or 0)
            reply.tokens = int(usage.get("completion_tokens") or 0)
            details = usage.get("prompt_tokens_details") or {}
            reply.cached_tokens = int(details.get("cached_tokens") or 0)
        for choice in (chunk.get("choices") or [])[:1]:
            delta = choice.get("delta") or choice.get("message") or {}
            reply.text += delta.get("content") or ""
            reply.reasoning += delta.get("reasoning_content") or delta.get("reasoning") or ""
            for piece in delta.get("tool_calls") or ():
                _absorb_call(piece, reply.calls)
            if len(reply.calls) > _CALLS:
                raise self._error(f"made more than {_CALLS} tool calls in one reply")
            if reply.characters > limits.REPLY_CHARACTERS:
                raise self._error(f"sent more than {limits.REPLY_CHARACTERS:,} characters")
            reply.cut_off |= choice.get("finish_reason") == "length"
            return bool(choice.get("finish_reason") or "message" in choice)
        return False

    def _retry_or_refusal(self, response: httpx.Response, body: dict[str, Any]) -> Exception:
        status, complaint = response.status_code, _complaint(_json(response))
        # llama-server without --jinja refuses tools with a 500.
        if (status in (400, 422) and "context" not in complaint) or "--jinja" in complaint:
            for name, mention in _OPTIONAL.items():
                if name in body and re.search(mention, response.text):
                    self._refused.add(name)
                    return _Transient(f"refused {name}", wait=0)
        if status in (408, 409, 429) or status >= 500:
            return _Transient(f"answered {status}: {complaint}", _retry_after(response))
        return self._refusal(response)

    def _refusal(self, response: httpx.Response) -> ModelError:
        status, complaint = response.status_code, _complaint(_json(response))
        advice = ""
        if status in (401, 403):
            origin = self.settings.origin("api_key")
            advice = f" Check the key from {origin}." if self.key else " Set BONSAI_API_KEY."
        elif "context" in response.text:
            advice = " Raise the server's context size, or set context= so that less is sent."
        elif status == 404:
            advice = (
                f" Check the address, and the model's name from {self.settings.origin('model')}."
            )
        error = self._error(f"answered {status}: {complaint.rstrip('.')}", advice)
        return (
            ContextFull(str(error)) if status < 500 and _TOO_LONG.search(response.text) else error
        )

    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    def _error(self, problem: str, advice: str = "") -> ModelError:
        message = f"The model server at {self.url} (from {self.origin}) {problem}.{advice}"
        return ModelError(redact(message, [self.key]))


def _message(message: Message) -> dict[str, Any]:
    plain, call = {"role": message.role, "content": message.text}, message.call
    if call is None:
        return plain
    if message.role == "tool":
        return plain | {"tool_call_id": call.id}
    function = {"name": call.name, "arguments": call.arguments}
    return plain | {"tool_calls": [{"id": call.id, "type": "function", "function": function}]}


def _absorb_call(piece: dict[str, Any], calls: list[Call]) -> None:
    """A call arrives in pieces that share an index, or whole; some servers give every call index 0."""
    function, index = piece.get("function") or {}, piece.get("index")
    name, arguments = function.get("name") or "", function.get("arguments") or ""
    known = calls[index] if isinstance(index, int) and 0 <= index < len(calls) else None
    call = known or (calls[-1] if calls and not name else None)
    if call is None or (name and call.name and (piece.get("id") or "") not in ("", call.id)):
        calls.append(call := Call(id=str(piece.get("id") or "")))
    call.name = str(name) or call.name
    call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)


def _mended(text: str) -> str:
    """An emoji may be split between chunks."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


async def _events(response: httpx.Response) -> AsyncIterator[bytes]:
    if "application/json" in response.headers.get("content-type", ""):  # it ignored `stream`
        yield await response.aread()
        return
    pending = b""
    async for chunk in response.aiter_bytes():
        # Not `aiter_lines`, which also splits at U+2028, and that arrives unescaped.
        *lines, pending = (pending + chunk).split(b"\n")
        if len(pending) > 8 * limits.REPLY_CHARACTERS:
            raise ValueError
        for line in lines:
            if line.startswith(b"data:") and line[5:].strip():
                yield line[5:].strip()


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return response.text


def _complaint(answer: Any) -> str:
    for key in ("error", "message"):
        if isinstance(answer, dict):
            answer = answer.get(key, answer)
    return " ".join(str(answer).split())[:400]


def _retry_after(response: httpx.Response) -> float | None:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            return max(0.001, float(response.headers[header]) * unit)
    return None
