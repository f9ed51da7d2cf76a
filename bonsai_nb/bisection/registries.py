"""Which releases of a package PyPI or npm has, and which of them this machine can use."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlparse

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from bonsai_nb.core import process
from bonsai_nb.core.errors import InputError
from bonsai_nb.core.lazy import httpx

Published = dict[Version, tuple[str, bool]]  # each as it is spelt, and whether it can be used


def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def npm_version(folder: Path) -> str:
    try:
        return str(json.loads((folder / "package.json").read_bytes())["version"])
    except (OSError, ValueError, KeyError):
        return ""


def from_npm(name: str) -> Published:
    if not (npm := shutil.which("npm")):
        raise InputError("Searching an npm package's releases needs npm, which was not found.")
    done = process.ask([npm, "view", "--json", "--", name, "versions"], 120)
    if done.exit_code != 0:
        raise InputError(f"npm lists no releases of {name}. Check the name and the network.")
    spelt = re.findall(r'"(\d+\.\d+\.\d+)"', done.text)
    return {Version(text): (text, True) for text in spelt}


def from_index(name: str, python: tuple[int, int]) -> Published:
    usable = {*tags.cpython_tags(python), *tags.compatible_tags(python)}
    published: Published = {}
    for filename, attributes in _files_of(name):
        try:
            package, version, _, its_tags = parse_wheel_filename(filename)
        except (InvalidWheelFilename, InvalidVersion):  # a source archive
            stem, _, rest = filename.removesuffix(".tar.gz").removesuffix(".zip").rpartition("-")
            if (found := parse_version(rest)) is None:
                continue
            package, version, its_tags = canonicalize_name(stem), found, frozenset()
        if package == canonicalize_name(name):
            fits = not usable.isdisjoint(its_tags) and _allows(attributes, python)
            published[version] = (str(version), fits or published.get(version, ("", False))[1])
    if not published:
        raise InputError(f"The package index has no releases of {name}. Check the name.")
    return published


def _allows(attributes: dict[str, str | None], python: tuple[int, int]) -> bool:
    try:
        wanted = SpecifierSet(attributes.get("data-requires-python") or "")
    except InvalidSpecifier:  # which installers ignore
        wanted = SpecifierSet()
    return "data-yanked" not in attributes and "{}.{}.99".format(*python) in wanted


def find_links() -> list[str]:
    return f"{os.environ.get('PIP_FIND_LINKS', '')} {os.environ.get('UV_FIND_LINKS', '')}".split()


def _files_of(name: str) -> Iterator[tuple[str, dict[str, str | None]]]:
    """From the index and the folders of wheels that pip or uv is set to use."""
    for folder in filter(os.path.isdir, find_links()):
        yield from ((filename, {}) for filename in os.listdir(folder))
    if os.environ.get("PIP_NO_INDEX") or os.environ.get("UV_NO_INDEX"):
        return
    named = map(os.environ.get, ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"))
    index = next(filter(None, named), "https://pypi.org/simple")
    page = _Links()
    page.feed(_page(f"{index.rstrip('/')}/{canonicalize_name(name)}/"))
    for attributes in page.found:
        yield unquote(urlparse(attributes.get("href") or "").path).split("/")[-1], attributes


def _page(url: str) -> str:
    if url.startswith("file:"):
        from urllib.request import url2pathname  # slow to import

        file = Path(url2pathname(urlparse(url).path), "index.html")
        return file.read_text("utf-8") if file.is_file() else ""
    try:
        response = httpx.get(
            url, headers={"Accept": "text/html"}, follow_redirects=True, timeout=60
        )
        return "" if response.status_code == 404 else response.raise_for_status().text
    except httpx.HTTPError as error:  # its text may hold the index's password
        raise InputError(f"Cannot read the package index ({type(error).__name__}).") from None


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[dict[str, str | None]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.found.append(dict(attrs))
