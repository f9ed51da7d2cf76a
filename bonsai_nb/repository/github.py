"""Issues from GitHub. GITHUB_API_URL names another server, and GITHUB_TOKEN or GH_TOKEN a token."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from typing import Any

from bonsai_nb.core.errors import InputError
from bonsai_nb.core.events import Issue
from bonsai_nb.core.job import Job
from bonsai_nb.core.lazy import httpx
from bonsai_nb.core.secrets import redact
from bonsai_nb.core.text import clean, one_line
from bonsai_nb.models.http import with_client
from bonsai_nb.run import github_hosts
from bonsai_nb.run.github_hosts import PUBLIC_API, PUBLIC_HOST

_LONGEST_WAIT = 60
_PAGES = 50
_ISSUE_URL = re.compile(r"https?://[^/\s]+/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d+)\S*")


def slug_of(url: str) -> str | None:
    """ "owner/name", if we can ask for this repository's issues. Beside an Enterprise server,
    one on GitHub itself is "github.com/owner/name".
    """
    host, parts = github_hosts.split(url)
    slug = "/".join(parts[:2] if host else parts[-2:])
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", slug):
        return None
    if host in github_hosts.hosts() or (not host and github_hosts.api() != PUBLIC_API):
        return slug
    return f"{host}/{slug}" if host == PUBLIC_HOST else None


def issues_url(slug: str) -> str:
    if slug.count("/") == 2:
        return f"{PUBLIC_API}/repos/{slug.partition('/')[2]}/issues"
    return f"{github_hosts.api()}/repos/{slug}/issues"


def issue_address(text: str) -> tuple[str, int] | None:
    if not (found := _ISSUE_URL.fullmatch(text.strip())):
        return None
    if slug := slug_of(found[0]):
        return slug, int(found[2])
    raise InputError(f"Only GitHub's issues can be fetched, not {found[0]}. Paste its text.")


def open_issues(slug: str, job: Job, limit: int) -> list[Issue]:
    """Newest first, without comments."""
    found: list[Issue] = []
    for item in _items(f"{issues_url(slug)}?state=open&per_page=100", slug, job):
        if "pull_request" not in item:
            found.append(_to_issue(item, []))
        if len(found) >= limit:
            break
    return found


def fetch_issue(slug: str, number: int, job: Job) -> Issue:
    what = f"issue {number} of {slug}"
    item, response = _get(f"{issues_url(slug)}/{number}", what, job)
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
    body = clean("\n\n".join(filter(None, texts)).replace("\r\n", "\n"))
    return Issue(
        str(item.get("title") or ""), body, item.get("number"), str(item.get("html_url") or "")
    )


def _items(url: str, what: str, job: Job) -> Iterator[dict[str, Any]]:
    for _ in range(_PAGES):
        page, response = _get(url, what, job)
        if not isinstance(page, list):
            raise InputError(f"GitHub gave no list for {what}.")
        yield from page
        url = response.links.get("next", {}).get("url", "")
        if not url.startswith((f"{github_hosts.api()}/", f"{PUBLIC_API}/")):
            return


def _get(url: str, what: str, job: Job) -> tuple[Any, httpx.Response]:
    token = github_hosts.token() if url.startswith(f"{github_hosts.api()}/") else ""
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
                f"Cannot reach {url.partition('/repos')[0]} ({problem}). You can paste the issue's text."
            ) from None
        if response.status_code in (502, 503, 504) and not is_last:
            job.cancelled.wait(1)
            continue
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
        job.stop_if_cancelled()
        job.progress("GitHub", None)
    lacking = "the token may not read it" if token else "needs a GITHUB_TOKEN"
    reasons = {
        401: "refused the token",
        403: f"refused to show {what}: {_message(response)}",  # it says what the token lacks
        404: f"has no {what}, or it is private and {lacking}",
        410: f"says that {what} was deleted, or that issues are turned off",
    }
    reason = reasons.get(response.status_code, f"answered {response.status_code}")
    raise InputError(f"GitHub {reason.removesuffix('.')}.")


def _message(response: httpx.Response) -> str:
    try:
        return one_line(redact(str(response.json()["message"])), 300)
    except (ValueError, LookupError, TypeError):
        return "it gave no reason"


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
