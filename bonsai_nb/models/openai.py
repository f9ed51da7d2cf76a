"""Any server that speaks OpenAI's chat completions, hosted or local. It learns each one's limits."""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from bonsai_nb.core import controls, limits
from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import ModelError
from bonsai_nb.core.job import Job
from bonsai_nb.core.lazy import httpx
from bonsai_nb.core.secrets import Secrets
from bonsai_nb.models import ollama, wire
from bonsai_nb.models.base import Calling, Capacity, ContextFull, OnText, Reply, Request
from bonsai_nb.models.http import with_client
from bonsai_nb.models.providers import PROVIDERS, Address
from bonsai_nb.models.tool_calls import AS_JSON, call_schema, native_tool

_ATTEMPTS = 3
_LONGEST_WAIT = 60
_CALLS = 16  # in one reply
# Parameters that can be done without, and how a server that refuses one refers to it.
_OPTIONAL = {
    **{name: name for name in ("temperature", "max_tokens", "seed", "stream_options")},
    "tools": r"(?i)\btool|thought_signature|must be passed back",
    "response_format": r"(?i)response_format|schema|grammar",
}
_UNWANTED_ECHO = re.compile(
    r"(?is)(?=.*(reasoning_content|reasoning_details|extra_content))"
    r".*(unsupported|not permitted|not allowed|unknown|unrecognized)"
)
_ODD_ANSWER = (ValueError, LookupError, TypeError, AttributeError)
_RAISE_CONTEXT = f" Raise the server's context size, or have less sent {controls.SEE_CONTEXT}."


class _Transient(Exception):
    def __init__(self, problem: str, wait: float | None = None):
        self.problem = problem
        self.wait = wait


class _Unreachable(ModelError):
    pass


@dataclass
class Server:
    name: str
    model_id: str
    address: Address
    settings: Settings
    options: dict[str, Any] = field(default_factory=dict)
    _refused: set[str] = field(default_factory=set)  # what this server has rejected
    _is_ollama: bool = False
    _context: int | None = None

    def __post_init__(self) -> None:
        try:
            url = httpx.URL(self.address.url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise self._error("is not an address like http://127.0.0.1:8080/v1")
        if not (self.address.key.isascii() and self.address.key.isprintable()):
            raise ModelError(f"The key from {self.address.key_origin} is not plain ASCII.")

    @property
    def _is_hosted(self) -> bool:
        """Then it has tools and a large context. OPENAI_BASE_URL may lead to any kind of server."""
        provider = self.address.provider
        is_gateway = provider == "openai" and self.address.url != PROVIDERS["openai"].url
        return provider not in ("", "ollama") and not is_gateway

    # What it can take

    def connect(self, job: Job) -> Capacity:
        if self._is_hosted:
            self._require_key()
            return Capacity(self.settings.context, calling="native")
        capacity = None
        with contextlib.suppress(_Unreachable):  # the first request will say so
            for ask in (self._ask_llama_cpp, self._ask_ollama, self._ask_lm_studio):
                try:
                    capacity = ask(job)
                    break
                except _Unreachable:
                    raise
                except (ModelError, *_ODD_ANSWER):
                    continue
        usual = ollama.USUAL_CONTEXT if self.name.startswith("ollama:") else None
        capacity = capacity or Capacity(self.settings.context or usual, calling="either")
        self._context = capacity.context
        return capacity

    def _require_key(self) -> None:
        """Without one, the code would be sent only to be refused."""
        address = self.address
        if not address.key and address.url == PROVIDERS[address.provider].url:
            raise ModelError(f"{self.name} needs a key. Set {address.key_origin}.")

    def _ask_llama_cpp(self, job: Job) -> Capacity:
        """It is faster with one request at a time, reusing the prompt."""
        properties = self._fetch(f"{self.address.root}/props", job)
        context = int(properties["default_generation_settings"]["n_ctx"])
        # It ignores `tools` in silence if the model's template has no place for them.
        has_tools = (properties.get("chat_template_caps") or {}).get("supports_tools")
        calling: Calling = "either" if has_tools is None else "native" if has_tools else "schema"
        return Capacity(self.settings.context or context or None, 1, calling)

    def _ask_ollama(self, job: Job) -> Capacity:
        """The context depends on the machine, and shows only once the model is loaded."""
        running = f"{self.address.root}/api/ps"
        ollama.loaded_context(self._fetch(running, job), self.model_id)  # is it Ollama at all?
        loading = ollama.to_request({"model": self.model_id, "messages": []}, self.settings.context)
        with contextlib.suppress(ModelError):  # a proxy may pass on only OpenAI's routes
            self._is_ollama = "done" in self._fetch(f"{self.address.root}/api/chat", job, loading)
        loaded = ollama.loaded_context(self._fetch(running, job), self.model_id)
        known = filter(None, [loaded, self.settings.context])
        return Capacity(min(known, default=ollama.USUAL_CONTEXT), calling="either")

    def _ask_lm_studio(self, job: Job) -> Capacity:
        models = self._fetch(f"{self.address.root}/api/v0/models", job)["data"]
        loaded = {model["id"]: model.get("loaded_context_length") for model in models}
        return Capacity(self.settings.context or int(loaded[self.model_id]), calling="either")

    def list_models(self, job: Job) -> list[str]:
        listing = self._fetch(self.address.at("/models"), job)
        try:
            return [str(model["id"]).removeprefix("models/") for model in listing["data"] or ()]
        except _ODD_ANSWER:
            raise self._error("gave no list of models") from None

    def _fetch(self, url: str, job: Job, body: object = None) -> Any:
        async def fetch(client: httpx.AsyncClient) -> Any:
            try:
                async with self._request(client, url, body) as response:
                    await response.aread()
            except httpx.HTTPError as error:
                problem = f"cannot be reached ({error or type(error).__name__})"
                raise _Unreachable(str(self._error(problem))) from None
            if not response.is_success:
                raise self._refusal(response)
            try:
                return response.json()
            except ValueError:
                raise self._error("did not answer with JSON") from None

        return with_client(url, fetch, job, self.settings.model_timeout if body else 5)

    @contextlib.asynccontextmanager
    async def _request(
        self, client: httpx.AsyncClient, url: str, body: object
    ) -> AsyncIterator[httpx.Response]:
        """Waits for a llama-server that is still loading its weights."""
        deadline = time.monotonic() + self.settings.model_timeout
        method = "POST" if body else "GET"
        while True:
            async with client.stream(
                method, url, json=body, headers=self.address.headers
            ) as response:
                is_loading = (
                    response.status_code == 503 and b"Loading model" in await response.aread()
                )
                if not is_loading or time.monotonic() > deadline:
                    yield response
                    return
            await asyncio.sleep(0.5)

    # One reply

    def reply(self, request: Request, job: Job, on_text: OnText) -> Reply:
        async def persist(client: httpx.AsyncClient) -> Reply:
            failures = 0
            while True:
                try:
                    return await self._stream(client, request, on_text)
                except _Transient as failure:
                    if failure.wait != 0:  # a parameter can be refused only once
                        failures += 1
                    wait = 0.25 * 2**failures if failure.wait is None else failure.wait
                    if failures >= _ATTEMPTS or wait > _LONGEST_WAIT:
                        raise self._error(failure.problem) from None
                    await asyncio.sleep(wait)

        reply = with_client(self.address.url, persist, job, self.settings.model_timeout)
        if reply.refusal:
            raise self._error(f"declined to answer: {wire.complaint(reply.refusal).rstrip('.')}")
        characters = len(request.system) + len(request.as_one_text)
        may_overflow = not self._is_hosted and characters > 3 * (self._context or 4096)
        if may_overflow and not (reply.characters or reply.cut_off):
            problem = "gave an empty reply, as LM Studio does when a prompt is too long"
            raise ContextFull(str(self._error(problem, _RAISE_CONTEXT)))
        # Code takes a token for every three or four characters, and never as few as one in eight.
        if characters > 4000 and 0 < reply.prompt_tokens * 8 < characters and not self._is_ollama:
            reply.warning = (
                f"The prompt was probably truncated: the server counted {reply.prompt_tokens:,} "
                f"tokens in {characters:,} characters. Raise its context size (Ollama: "
                "OLLAMA_CONTEXT_LENGTH or num_ctx; llama-server: --ctx-size)."
            )
        return reply

    def _body(self, request: Request) -> dict[str, Any]:
        is_openais = self._is_hosted and self.address.provider in ("openai", "azure")
        limit = (
            "max_completion_tokens" if is_openais or "max_tokens" in self._refused else "max_tokens"
        )
        body = {
            "model": self.model_id,
            "messages": self._messages(request),
            "stream": True,
            "stream_options": {"include_usage": True},
            "temperature": request.temperature,
            "seed": request.seed,
            # Reasoning models think out of the same budget, so there is none by default.
            limit: self.settings.max_tokens,
            **self.options,
            **self._calling(request),
        }
        return {k: v for k, v in body.items() if v is not None and k not in self._refused}

    def _messages(self, request: Request) -> list[dict[str, Any]]:
        system = request.system
        if "tools" in self._refused:
            later = wire.text_messages(request.later)
            system += f"\n\n{AS_JSON}" if request.calling == "native" else ""
        else:
            later = wire.native_messages(request.later, "echo" not in self._refused)
        opening = [
            {"role": "system", "content": system},
            {"role": "user", "content": request.prompt},
        ]
        return [*opening, *later]

    def _calling(self, request: Request) -> dict[str, Any]:
        """Native calls, else a schema for the reply, else nothing but the prompt's own words."""
        if not request.tools or request.calling == "text":
            return {}
        if request.calling != "schema" and "tools" not in self._refused:
            effort = "none" if "reasoning with tools" in self._refused else None
            return {"tools": list(map(native_tool, request.tools)), "reasoning_effort": effort}
        schema = {"name": "call", "schema": call_schema(request.tools)}
        return {"response_format": {"type": "json_schema", "json_schema": schema}}

    async def _stream(self, client: httpx.AsyncClient, request: Request, on_text: OnText) -> Reply:
        sent = body = self._body(request)
        url = self.address.at("/chat/completions")
        if self._is_ollama:
            sent = ollama.to_request(body, self.settings.context)
            url = f"{self.address.root}/api/chat"
        reply = Reply()
        is_finished = False
        try:
            async with self._request(client, url, sent) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._retry_or_refusal(response, body)
                async for data in _events(response, b"" if self._is_ollama else b"data:"):
                    is_finished |= data == b"[DONE]" or self._absorb(json.loads(data), reply)
                    on_text(reply)
        except httpx.ReadTimeout:
            silence = self.settings.model_timeout
            raise self._error(f"said nothing for {silence:g} s (see model_timeout)") from None
        except httpx.HTTPError as error:
            raise _Transient(f"cannot be reached ({error or type(error).__name__})") from None
        except _ODD_ANSWER:
            raise self._error("did not answer with a chat completion") from None
        if not is_finished:
            raise _Transient("ended its reply early")
        return wire.completed(reply)

    def _absorb(self, chunk: dict[str, Any], reply: Reply) -> bool:
        """Adds a chunk to the reply, and says whether it was the last."""
        chunk = ollama.to_chunk(chunk) if self._is_ollama else chunk
        if chunk.get("error"):
            problem = f"failed while answering: {wire.complaint(chunk).rstrip('.')}"
            if wire.is_too_long(problem):
                raise ContextFull(str(self._error(problem, _RAISE_CONTEXT)))
            raise _Transient(problem)
        if usage := chunk.get("usage"):
            wire.absorb_usage(usage, reply)
        for choice in (chunk.get("choices") or [])[:1]:
            wire.absorb_delta(choice.get("delta") or choice.get("message") or {}, reply)
            if len(reply.calls) > _CALLS:
                raise self._error(f"made more than {_CALLS} tool calls in one reply")
            if reply.characters > limits.REPLY_CHARACTERS:
                raise self._error(f"sent more than {limits.REPLY_CHARACTERS:,} characters")
            ending = choice.get("finish_reason") or ""
            reply.cut_off |= ending == "length"
            if ending.startswith(("content_filter", "refusal")):
                reply.refusal = reply.refusal or "its content filter stopped the reply"
            return bool(ending or "message" in choice)
        return False

    # When it says no

    def _retry_or_refusal(self, response: httpx.Response, body: dict[str, Any]) -> Exception:
        status = response.status_code
        said = wire.complaint(response.text)
        # llama-server without --jinja refuses tools with a 500, and OpenRouter with a 404.
        is_about_body = status in (400, 422) or "--jinja" in said or "support tool" in said
        if is_about_body and not wire.is_too_long(said):
            if part := self._part_refused(response.text, body):
                self._refused.add(part)
                return _Transient(f"refused {part}", wait=0)
        if status in (408, 409, 429) or status >= 500:
            return _Transient(f"answered {status}: {said.rstrip('.')}", wire.retry_after(response))
        return self._refusal(response)

    def _part_refused(self, said: str, body: dict[str, Any]) -> str | None:
        if "reasoning_effort" in said and "tools" in body:
            return "tools" if "reasoning_effort" in body else "reasoning with tools"
        if _UNWANTED_ECHO.match(said[:5000]) and "echo" not in self._refused:
            return "echo"
        mentioned = (name for name, mention in _OPTIONAL.items() if re.search(mention, said))
        return next((name for name in mentioned if name in body), None)

    def _refusal(self, response: httpx.Response) -> ModelError:
        status = response.status_code
        said = wire.complaint(response.text)
        problem = f"answered {status}: {said.rstrip('.')}"
        if status < 500 and wire.is_too_long(response.text):
            advice = f" Raise it {controls.SEE_CONTEXT}." if self._is_ollama else _RAISE_CONTEXT
            return ContextFull(str(self._error(problem, advice)))
        advice = ""
        if status in (401, 403) or "API key" in said:
            origin = self.address.key_origin
            advice = f" Check the key from {origin}." if self.address.key else f" Set {origin}."
        elif status == 404:
            origin = self.settings.origin("model")
            advice = f" Check the address, and the model's name from {origin}."
        return self._error(problem, advice)

    def _error(self, problem: str, advice: str = "") -> ModelError:
        address = self.address
        message = f"The model server at {address.url} (from {address.origin}) {problem}.{advice}"
        return ModelError(Secrets().with_values([address.key]).redact(message))


async def _events(response: httpx.Response, prefix: bytes) -> AsyncIterator[bytes]:
    if prefix and "application/json" in response.headers.get("content-type", ""):
        yield await response.aread()  # it ignored `stream`
        return
    pending = b""
    async for chunk in response.aiter_bytes():
        # Not `aiter_lines`, which also splits at U+2028, and that arrives unescaped.
        *lines, pending = (pending + chunk).split(b"\n")
        if len(pending) > 8 * limits.REPLY_CHARACTERS:
            raise ValueError
        for line in lines:
            if line.startswith(prefix) and (data := line.removeprefix(prefix).strip()):
                yield data
    if not prefix and pending.strip():
        yield pending
