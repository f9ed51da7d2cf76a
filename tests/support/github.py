"""A loopback server that answers as GitHub's issues API does, and a repository to go with it."""

import subprocess
from urllib.parse import parse_qs, urlparse

from support.server import Loopback

ISSUE = "add gives the wrong sum\n\n`add(5, 3)` returns 2."
REPRODUCTION = "from calc import add\n\n\ndef test_sum():\n    assert add(5, 3) == 8\n"


def commit(folder):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for step in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--no-gpg-sign", "-m", "work"]):
        subprocess.run(["git", *identity, *step], cwd=folder, check=True)
    return folder


class GitHub(Loopback):
    """Has one repository. Its first page holds only a pull request, and its second the issues."""

    def __init__(self):
        super().__init__()
        self.refusals, self.tokens = [], []

    def item(self, number):
        title, _, body = ISSUE.partition("\n\n")
        url = f"{self.address}/tea/calc/issues/{number}"
        item = {"number": number, "html_url": url, "user": None}
        return (
            item
            | {
                1: {"title": title, "body": body, "comments": 2},
                2: {"title": "<b id=injected>$1 or $2", "body": None, "comments": 0},
                3: {"title": "A change", "pull_request": {}},
            }[number]
        )

    def handle(self, request):
        self.tokens.append(request.headers.get("Authorization"))
        if self.refusals:
            return request.answer(*self.refusals.pop(0))
        url = urlparse(request.path)
        _, top, _, name, *rest = url.path.split("/")
        if top == "repos":  # as for a repository that has been renamed
            moved = f"{self.address}/repositories/7/x/{'/'.join(rest)}?{url.query}".rstrip("?")
            return request.answer(404 if name == "absent" else 301, {}, {"Location": moved})
        is_first = "page" not in parse_qs(url.query)
        more = {"Link": f'<{self.address}{url.path}?page=2>; rel="next"'} if is_first else {}
        if rest == ["issues"]:
            return request.answer(
                200, [self.item(3)] if is_first else [self.item(1), self.item(2)], more
            )
        if rest[-1] == "comments":
            return request.answer(200, [{"body": "Me too." if is_first else "Since 1.0."}], more)
        number = int(rest[-1])
        return request.answer(200, self.item(number)) if number <= 3 else request.answer(410, {})
