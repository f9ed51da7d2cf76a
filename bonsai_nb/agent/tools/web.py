"""Web search and page extraction through Tavily, with a key or keyless."""

from __future__ import annotations

import json
from typing import Any

from bonsai_nb.agent.working_copy import Copy, ToolResult
from bonsai_nb.core import limits
from bonsai_nb.core.config import Settings
from bonsai_nb.core.errors import EditError
from bonsai_nb.core.job import Job
from bonsai_nb.core.lazy import httpx
from bonsai_nb.core.text import clip, one_line
from bonsai_nb.models.http import with_client

_RESULTS = 5


def search(settings: Settings, job: Job, copy: Copy, query: str) -> ToolResult:
    body = {"query": query, "max_results": _RESULTS, "search_depth": settings.tavily_depth}
    results = _rows(_post("search", body, settings, job), "results")[:_RESULTS]
    each = max(100, copy.room // (_RESULTS + 1) - 100)
    texts = [
        f"{one_line(str(row.get('title')))}\n{row.get('url')}\n"
        + one_line(copy.redact(str(row.get("content"))), each)
        for row in results
    ]
    return ToolResult("\n\n".join([f"{len(texts)} results from the web:", *texts]))


def extract(settings: Settings, job: Job, copy: Copy, url: str) -> ToolResult:
    if not url.startswith(("http://", "https://")):
        raise EditError("The url must start with http:// or https://.")
    answer = _post("extract", {"urls": [url]}, settings, job)
    if results := _rows(answer, "results"):
        page = copy.redact(str(results[0].get("raw_content") or ""))
        return ToolResult(f"The page {url}:\n{clip(page, copy.room)}")
    why = next((row.get("error") for row in _rows(answer, "failed_results")), "no reason given")
    raise EditError(f"Tavily could not read {url}: {why}")


def _rows(answer: Any, key: str) -> list[dict[str, Any]]:
    rows = answer.get(key, []) if isinstance(answer, dict) else None
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise EditError("Tavily's answer is not what its API describes.")
    return rows


def _post(endpoint: str, body: dict[str, Any], settings: Settings, job: Job) -> Any:
    key = settings.tavily_key.strip()
    url = f"{settings.tavily_url.rstrip('/')}/{endpoint}"
    headers = {"Authorization": f"Bearer {key}"} if key else {"X-Tavily-Access-Mode": "keyless"}

    async def post(client: httpx.AsyncClient) -> tuple[int, bytes]:
        data = bytearray()
        async with client.stream("POST", url, json=body, headers=headers) as response:
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > limits.FILE_BYTES:
                    raise EditError(f"Tavily sent over {limits.FILE_BYTES // limits.MB} MB.")
        return response.status_code, bytes(data)

    try:
        status, data = with_client(url, post, job, settings.shell_timeout)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise EditError(f"Tavily cannot be reached ({type(error).__name__}).") from None
    try:
        answer = json.loads(data)
    except (ValueError, RecursionError):
        answer = data.decode(errors="replace")
    if status != 200:
        for field in ("detail", "error", "message"):
            answer = answer.get(field, answer) if isinstance(answer, dict) else answer
        advice = " The user can set TAVILY_API_KEY." if status == 401 or not key else ""
        raise EditError(f"Tavily answered {status}: {one_line(str(answer), 300)}{advice}")
    return answer
