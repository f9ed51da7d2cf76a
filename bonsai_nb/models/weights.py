"""The Bonsai weights: where they are kept, and a download that resumes and is verified."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from bonsai_nb.core.config import home
from bonsai_nb.core.errors import InputError, ModelError
from bonsai_nb.core.job import Job
from bonsai_nb.core.lazy import httpx
from bonsai_nb.models.http import with_client


class Weights(NamedTuple):
    size: str
    megabytes: int

    @property
    def path(self) -> Path:
        return home("cache") / "models" / f"Bonsai-{self.size}-Q1_0.gguf"

    @property
    def url(self) -> str:
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        return f"{hub}/prism-ml/Bonsai-{self.size}-gguf/resolve/main/{self.path.name}"


BONSAI = {
    "bonsai-1.7b": Weights("1.7B", 248),
    "bonsai-4b": Weights("4B", 572),
    "bonsai-8b": Weights("8B", 1159),
}


def download(name: str, job: Job) -> Path:
    if name not in BONSAI:
        raise InputError(f"There is no download for {name!r}. Choose from {', '.join(BONSAI)}.")
    weights = BONSAI[name]
    partial = weights.path.with_suffix(".part")
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(partial.with_suffix(".lock"), timeout=0):
            if not weights.path.exists():
                digest = with_client(weights.url, lambda c: _fetch(c, name, partial, job), job)
                _verify(partial, digest)
                partial.replace(weights.path)
    except Timeout:
        raise ModelError(f"Another process is downloading {name}.") from None
    except (httpx.HTTPError, OSError) as error:
        problem = str(error).partition("\n")[0] or type(error).__name__
        raise ModelError(
            f"Could not download {weights.url}: {problem}. Trying again resumes it. "
            f"You can also put the file at {weights.path} yourself."
        ) from None
    finally:
        job.progress(name, None)
    return weights.path


async def _fetch(client: httpx.AsyncClient, name: str, partial: Path, job: Job) -> str:
    """Completes the partial file, and returns the SHA-256 that the hub gives for it."""
    have = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    headers |= token_header(BONSAI[name].url)
    async with client.stream(
        "GET", BONSAI[name].url, headers=headers, follow_redirects=True
    ) as response:
        if response.status_code != 416:  # which means that nothing is left to fetch
            response.raise_for_status()
            have = have if response.status_code == 206 else 0
            total = have + int(response.headers.get("content-length", 0))
            with partial.open("ab" if have else "wb") as stream:
                async for chunk in response.aiter_bytes():
                    have += stream.write(chunk)
                    job.progress(name, f"downloading, {have // 10**6} of {total // 10**6} MB")
        hops = (*response.history, response)
        return "".join(hop.headers.get("x-linked-etag", "") for hop in hops)


def token_header(url: str) -> dict[str, str]:
    """The hub limits anonymous downloads by address. A mirror does not get the token."""
    token = os.environ.get("HF_TOKEN", "").strip()
    is_hub = url.startswith("https://huggingface.co/")
    return {"Authorization": f"Bearer {token}"} if token and is_hub else {}


def _verify(partial: Path, etag: str) -> None:
    expected = re.search("[0-9a-f]{64}", etag)
    with partial.open("rb") as stream:
        is_gguf = stream.read(4) == b"GGUF"
        stream.seek(0)
        matches = not expected or hashlib.file_digest(stream, "sha256").hexdigest() == expected[0]
    if not (is_gguf and matches):
        partial.unlink()
        raise ModelError("The download was damaged, so it was deleted. Try again.")
