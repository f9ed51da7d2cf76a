"""Issues from GitHub. GITHUB_API_URL names another server, and GITHUB_TOKEN or GH_TOKEN a token."""

import os
import re
import time
from collections.abc import Iterator
from typing import Any

import httpx

from bonsai_nb.core.errors import InputError
from bonsai_nb.core.events import Issue
from bonsai_nb.core.job import Job
from bonsai_nb.models.http import with_client

_API = "https://api.github.com"
_LONGEST_WAIT, _PAGES = 60, 50
_ISSUE_URL = re.compile(r"https?://[^/\s]+/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d+)\S*")


def _api() -> str:
    return os.environ.get("GITHUB_API_URL", _API).rstrip("/")


def slug_of(url: str) -> str | None:
    """ "owner/name", if the repository at this URL is one whose issues we can ask for."""
    found = re.search(r"[:/]([\w.-]+/[\w.-]+)$", url)
    is_served = re.search(r"[@/]github\.com[:/]", url) or _api() != _API
    return found[1] if found and is_served else None


def issue_address(text: str) -> tuple[str, int] | None:
    found = _ISSUE_URL.fullmatch(text.strip())
    if found and not slug_of(text.partition(found[1])[0] + found[1]):
        raise InputError(
            f"Only GitHub's issues can be fetched, not {text.strip()}. Paste its text."
        )
    return (found[1], int(found[2])) if found else None


def open_issues(slug: str, job: Job, limit: int) -> list[Issue]:
    """Newest first, without comments."""
    found: list[Issue] = []
    for item in _items(f"{_api()}/repos/{slug}/issues?state=open&per_page=100", slug, job):
        if "pull_request" not in item:
            found.append(_to_issue(item, []))
        if len(found) >= limit:
            break
    return found


def fetch_issue(slug: str, number: int, job: Job) -> Issue:
    what = f"issue {number} of {slug}"
    item, response = _get(f"{_api()}/repos/{slug}/issues/{number}", what, job)
    if not isinstance(item, dict) or "pull_request" in item:
        raise InputError(f"Number {number} of {slug} is a pull request, not an issue.")
    # From the address that answered, since an issue may have been moved.
    comments = (
        _items(f"{response.url}/comments?per_page=100", what, job) if item.get("comments") else ()
    )
    return _to_issue(item, list(comments))


def _to_issue(item: dict[str, Any], comments: list[dict[str, Any]]) -> Issue:
    texts = [
        item.get("body") or "",
        *(f"A comment:\n{c['body']}" for c in comments if c.get("body")),
    ]
    body = "\n\n".join(filter(None, texts)).replace("\r\n", "\n").encode(errors="replace").decode()
    return Issue(
        str(item.get("title") or ""), body, item.get("number"), str(item.get("html_url") or "")
    )


def _items(url: str, what: str, job: Job) -> Iterator[dict[str, Any]]:
    for _ in range(_PAGES):
        page, response = _get(url, what, job)
        if not isinstance(page, list):
            raise InputError(f"{_api()} gave no list for {what}.")
        yield from page
        url = response.links.get("next", {}).get("url", "")
        if not url.startswith(_api() + "/"):  # the token goes nowhere else
            return


def _get(url: str, what: str, job: Job) -> tuple[Any, httpx.Response]:
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    headers = {"Accept": "application/vnd.github+json"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    for is_last in (False, False, True):
        try:
            response = with_client(
                url, lambda c: c.get(url, headers=headers, follow_redirects=True), job
            )
            if response.is_success:
                return response.json(), response
        except (httpx.HTTPError, ValueError) as error:
            problem = (
                type(error).__name__
                if token and token in str(error)
                else error or type(error).__name__
            )
            raise InputError(
                f"Cannot reach {_api()} ({problem}). You can paste the issue's text."
            ) from None
        wait = _rate_limit(response)
        if wait is None:
            break
        if is_last or wait > _LONGEST_WAIT:
            advice = "" if token else " A GITHUB_TOKEN raises the limit."
            raise InputError(
                f"GitHub's rate limit is reached for {wait / 60:.0f} more minutes.{advice}"
            )
        job.progress("GitHub", f"rate limited, waiting {wait:.0f} s")
        job.cancelled.wait(wait)
        job.progress("GitHub", None)
    reasons = {
        401: "refused the token",
        404: f"has no {what}, or it is private and needs a GITHUB_TOKEN",
        410: f"says that {what} was deleted, or that issues are turned off",
    }
    raise InputError(
        f"GitHub {reasons.get(response.status_code, f'answered {response.status_code}')}."
    )


def _rate_limit(response: httpx.Response) -> float | None:
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if headers.get("retry-after", "").isdigit():
        return float(headers["retry-after"])
    if (
        headers.get("x-ratelimit-remaining") == "0"
        and headers.get("x-ratelimit-reset", "").isdigit()
    ):
        return max(0.0, float(headers["x-ratelimit-reset"]) - time.time())
    return 60 if response.status_code == 429 or "rate limit" in response.text.lower() else None
