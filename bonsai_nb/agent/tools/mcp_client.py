"""Connections to MCP servers, through the official SDK. Imported only if a server is configured."""

import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError, types
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from bonsai_nb.agent.working_copy import ToolResult
from bonsai_nb.core.config import McpServer
from bonsai_nb.core.errors import EditError
from bonsai_nb.core.job import Job
from bonsai_nb.core.process import Child
from bonsai_nb.core.text import one_line
from bonsai_nb.models.base import Signature
from bonsai_nb.models.http import is_loopback

T = TypeVar("T")
_MOST_TOOLS = 200
_STARTING_SECONDS = 120  # `npx` and `uvx` may first install the server
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND, types.INTERNAL_ERROR)


class Connection:
    """Stays open while a run waits for approval, as a server may keep state between calls."""

    def __init__(self, name: str, server: McpServer, seconds: float, job: Job):
        self.name = name
        self._server = server
        self._seconds = seconds
        self.is_lost = False  # the server died or hung, as opposed to refusing a call
        self._stack = contextlib.ExitStack()
        self._child: Child | None = None
        self._portal = self._stack.enter_context(start_blocking_portal())
        ready: Future[Client] = Future()
        self._holder = self._portal.start_task_soon(self._hold, ready)
        try:
            self._client = self._await(ready, job, max(seconds, _STARTING_SECONDS))
            self.tools = self._ask(self._list_tools, job)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._holder.cancel()
        self._stack.close()

    def call(self, tool: str, arguments: dict[str, Any], job: Job) -> ToolResult:
        result = self._ask(lambda: self._client.call_tool(tool, arguments), job)
        parts = [
            getattr(getattr(part, "resource", part), "text", f"[{part.type}, not shown]")
            for part in result.content
        ]
        text = "\n".join(parts) or json.dumps(result.structured_content or "No output.")
        return ToolResult(text, failed=bool(result.is_error))

    async def _hold(self, ready: "Future[Client]") -> None:
        transport = self._stdio() if self._server.command else self._http()
        async with Client(transport) as client:
            ready.set_result(client)
            await anyio.sleep_forever()

    async def _list_tools(self) -> list[Signature]:
        found = list[Signature]()
        cursor = None
        while True:
            page = await self._client.list_tools(cursor=cursor)
            found += [Signature(t.name, t.description or "", t.input_schema) for t in page.tools]
            if not (cursor := page.next_cursor) or len(found) >= _MOST_TOOLS:
                return found[:_MOST_TOOLS]

    def _ask(self, work: Callable[[], Awaitable[T]], job: Job) -> T:
        async def answer() -> T:
            return await work()

        return self._await(self._portal.start_task_soon(answer), job, self._seconds)

    def _await(self, future: "Future[T]", job: Job, seconds: float) -> T:
        self.is_lost = True
        try:
            for _ in range(round(seconds / 0.05) + 1):
                job.stop_if_cancelled()
                if wait([future], 0.05).done or self._holder.done():
                    break
            else:
                raise self._failure(f"gave no answer in {seconds:g} s (see mcp_timeout)")
            error = (future if future.done() else self._holder).exception()
            if future.done() and error is None:
                self.is_lost = False
                return future.result()
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            self.is_lost = not (isinstance(error, MCPError) and error.code in _REFUSALS)
            raise self._failure(f"failed: {one_line(str(error), 300) or type(error).__name__}")
        finally:
            future.cancel()

    def _failure(self, problem: str) -> EditError:
        last = self._child.take_output().strip().rpartition("\n")[2] if self._child else ""
        said = f" It said: {last}" if last else ""
        return EditError(f"The MCP server {self.name} {problem}.{said}")

    @contextlib.asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        url = self._server.url
        headers = self._server.headers
        async with (
            httpx2.AsyncClient(
                headers=headers, timeout=None, trust_env=not is_loopback(url)
            ) as web,
            streamable_http_client(url, http_client=web) as streams,
        ):
            yield streams

    @contextlib.asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        """In place of the SDK's own, so that the server is started and ended like every process."""
        to_client, incoming = anyio.create_memory_object_stream[SessionMessage](256)
        outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()
        lines: list[bytes] = []
        env = get_default_environment() | self._server.env

        async def receive() -> None:
            async with to_client:
                while True:
                    await anyio.sleep(0.02)
                    if has_ended := child.exit_code is not None:
                        child.end()  # which waits until its last words are read
                    while lines:
                        with contextlib.suppress(ValueError):  # a stray print
                            message = types.jsonrpc_message_adapter.validate_json(lines.pop(0))
                            await to_client.send(SessionMessage(message))
                    if has_ended:
                        return

        async def send() -> None:
            async for sent in from_client:
                line = sent.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
                written = child.send(line.encode())
                await anyio.to_thread.run_sync(written.join, abandon_on_cancel=True)

        with Child(self._server.command, env=env, on_line=lines.append, answers=True) as child:
            self._child = child
            async with anyio.create_task_group() as tasks, incoming, outgoing, from_client:
                tasks.start_soon(receive)
                tasks.start_soon(send)
                try:
                    yield incoming, outgoing
                finally:
                    tasks.cancel_scope.cancel()
