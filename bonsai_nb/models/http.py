"""HTTP that a Cancel button can stop at once, even while the server is silent."""

from __future__ import annotations

import asyncio
import os
import ssl
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from bonsai_nb.core.errors import InputError
from bonsai_nb.core.job import Job
from bonsai_nb.core.lazy import httpx

T = TypeVar("T")


def with_client(
    url: str, work: Callable[[httpx.AsyncClient], Awaitable[T]], job: Job, silence: float = 30
) -> T:
    """Runs `work` with a client for `url`. `silence` is how long the server may say nothing."""

    async def supervise() -> T:
        async with _client(url, silence) as client:
            task = asyncio.ensure_future(work(client))
            try:
                while not (await asyncio.wait([task], timeout=0.05))[0]:
                    job.stop_if_cancelled()
            finally:
                task.cancel()
                await asyncio.wait([task])
            return task.result()

    # In a thread of its own, because a notebook's thread already has an event loop.
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(lambda: asyncio.run(supervise())).result()
        except KeyboardInterrupt:
            job.cancelled.set()
            raise


def _client(url: str, silence: float) -> httpx.AsyncClient:
    try:
        return httpx.AsyncClient(
            verify=_certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")),
            timeout=httpx.Timeout(silence, connect=min(silence, 10)),
            # llama.cpp drops reused connections in the middle of the next stream.
            limits=httpx.Limits(max_keepalive_connections=0),
            trust_env=not is_loopback(url),  # a proxy must not see what is meant for this machine
        )
    except (ValueError, httpx.InvalidURL):  # the proxy's address may hold a password
        raise InputError(
            "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not an http://, https:// or socks5:// address, "
            "or NO_PROXY is not a list of hosts."
        ) from None


@cache
def _certificates(*_variables: str | None) -> ssl.SSLContext:
    """Loading them takes longer than a local server needs for a short reply."""
    return httpx.create_ssl_context()


def is_loopback(url: str) -> bool:
    return httpx.URL(url).host in ("127.0.0.1", "localhost", "::1")
