"""Which files hold credentials, which values are secret, and how they are kept out of text."""

import base64
import contextlib
import csv
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Self
from urllib.parse import quote, quote_plus, unquote

from bonsai_nb.core import limits
from bonsai_nb.core.config import Settings
from bonsai_nb.core.secret_shapes import (
    Found,
    Named,
    is_default,
    is_likely,
    is_place,
    is_secret_name,
    is_stand_in,
    looks_random,
    named,
    recognise,
)
from bonsai_nb.core.snapshot import File, Files

REDACTED = "[redacted]"
OUR_KEYS = (
    *("BONSAI_API_KEY", "OPENAI_API_KEY", "LLAMA_API_KEY", "TAVILY_API_KEY", "HF_TOKEN"),
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN", "OPENROUTER_API_KEY"),
    *("GEMINI_API_KEY", "GOOGLE_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    *("GROQ_API_KEY", "XAI_API_KEY", "MISTRAL_API_KEY", "DEEPSEEK_API_KEY", "CEREBRAS_API_KEY"),
    *("GITHUB_TOKEN", "GH_TOKEN", "JUPYTER_TOKEN", "JUPYTERHUB_API_TOKEN", "JPY_API_TOKEN"),
)
HOME_STORES = (
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".pi", ".password-store"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".cargo/credentials.toml"),
    *(".config/gh", ".config/gcloud", ".cache/huggingface/token", ".local/share/keyrings"),
    *(".jupyter", ".local/share/jupyter/runtime", ".mozilla", ".config/google-chrome"),
)
_CREDENTIAL_FILE = re.compile(
    r"""[^.]*\.env(rc)? | \.env\.(?!example|sample|template|dist).* | \.(netrc|pypirc|pgpass|npmrc)
      | \.git-credentials | id_(rsa|dsa|ecdsa|ed25519) | .*\.(p12|pfx|keystore)
      | (credentials|secrets|service[-_]account.*|client_secret.*)\.(json|ya?ml|toml)
      | \.(ssh|aws|gnupg)""",
    re.VERBOSE,
)
_ENTRY = re.compile(
    r"""(?<![\w-])([\w-]{1,80}+)["']?[ \t]*[=:][ \t]*
        (?:"((?:[^"\\\n]|\\.)*+)"|'([^'\n]*+)'|((?!//)[^\s"'{\[][^\r\n]*+))""",
    re.VERBOSE,
)
_NETRC = re.compile(r"\bpassword\s+(\S+)")
_PGPASS = re.compile(r"^(?:[^:\n]+:){4}(.+)$", re.MULTILINE)
_SETTINGS_FILE = re.compile(r"conf|setting|secret|cred|token|key|pass|auth|local|env|const", re.I)
_SETTINGS_FORMATS = (".ini", ".cfg", ".conf", ".cnf", ".properties", ".yaml", ".yml")
_IS_WORD = re.compile(r"[A-Za-z_. -]{0,11}|[a-z]{0,15}|\d{0,8}")
_SCANNED_BYTES = 4 * limits.MB  # of a project's files; any other is scanned when it is sent
_TABLE_ROWS = 200

_PIECE = 8  # this many characters in a row, from a known value, give part of it away
_CUT = re.compile(r"\.{3,}|…|\[\d+ chars\]|\*{3,}")  # where a program shortened a value
_WORD = re.compile(rf"[^\s\"']{{{_PIECE},}}")


def is_credential(path: Path) -> bool:
    if path.suffix in (".pem", ".key") and path.is_file() and os.access(path, os.R_OK):
        with path.open("rb") as stream:
            return b"PRIVATE KEY" in stream.read(16384)
    return bool(_CREDENTIAL_FILE.fullmatch(path.name))


def may_hold_settings(path: Path) -> bool:
    return bool(_SETTINGS_FILE.search(f"{path.parent.name}/{path.name}"))


@dataclass(frozen=True)
class Secrets:
    """The values that we know to be secret. With none, it still finds those that look it."""

    values: frozenset[str] = field(default=frozenset(), repr=False)
    guessed: frozenset[str] = field(default=frozenset(), repr=False)  # of those, seen only in code

    @classmethod
    def of(
        cls,
        settings: Settings | None = None,
        credentials: Iterable[Path] = (),
        files: Mapping[str, File] = {},
    ) -> Self:
        """All that a run can see: the environment, our settings, credential files and code."""
        values = list(_in_variables(os.environ))
        paths = list(credentials)
        if settings:
            values += [settings.api_key, settings.tavily_key, *_in_text(settings.base_url)]
            values += [server.key for server in settings.servers.values()]
            for server in settings.mcp.values():
                values += [*_in_variables(server.env), *_in_variables(server.headers)]
                values += _in_text(" ".join([server.url, *server.command]))
            granted = (path.expanduser() for path in (*settings.read, *settings.write))
            stores = {Path.home() / store for store in HOME_STORES}
            paths += [p for p in granted if is_credential(p) or stores & {p, *p.parents}]
        values += [value for path in paths for value in _in_credentials(path)]
        return cls().with_values(values).with_files(files)

    def with_values(self, values: Iterable[str]) -> Self:
        more = {value for value in values if len(value) >= 6 and not is_default(value)}
        return self if more <= self.values else replace(self, values=self.values | more)

    def with_files(self, files: Files) -> Self:
        return self._with_guesses(_in_files(files))

    def with_texts(self, *texts: str) -> Self:
        """Also those that are typed into this code, so that they are known in its output."""
        return self._with_guesses(value for text in texts for value in _in_text(text))

    def with_formats(self, files: Iterable[File]) -> Self:
        """Only keys of a known format, which a test's own password is not."""
        texts = (file.data.decode(errors="replace") for file in files)
        found = (text[f.start : f.end] for text in texts for f in recognise(text) if f.is_sure)
        return self._with_guesses(found)

    def with_variables(self, variables: Mapping[str, str]) -> Self:
        """Those of a running program."""
        named = (value for name, value in variables.items() if is_likely(name, value))
        return self.with_values(named).with_texts(*variables.values())

    def __or__(self, other: Self) -> Self:
        sure = (self.values - self.guessed) | (other.values - other.guessed)
        return replace(
            self, values=self.values | other.values, guessed=(self.guessed | other.guessed) - sure
        )

    def _with_guesses(self, values: Iterable[str]) -> Self:
        more = self.with_values(values)
        new = more.values - self.values
        return replace(more, guessed=self.guessed | new) if new else self

    def find(self, text: str) -> list[Found]:
        """In order, and with no overlaps."""
        merged: list[Found] = []
        for found in sorted([*recognise(text), *self._known(text)]):
            if merged and found.start <= merged[-1].end:
                last = merged.pop()
                found = Found(last.start, max(last.end, found.end), last.is_sure or found.is_sure)
            merged.append(found)
        return merged

    def redact(self, text: str) -> str:
        """For text that is only read. Code that may come back edited needs `Placeholders`."""
        return self.replace(text, lambda _: REDACTED)

    def replace(self, text: str, substitute: Callable[[str], str]) -> str:
        parts = []
        position = 0
        for start, end, _ in self.find(text):
            parts += [text[position:start], substitute(text[start:end])]
            position = end
        return "".join([*parts, text[position:]])

    def knows(self, text: str) -> bool:
        """Whether it holds one of the values, or part of one."""
        return any(self._known(text))

    @cached_property
    def _spellings(self) -> dict[str, bool]:
        """With whether a match is sure to be the secret, rather than a word or a test's value."""
        return {
            spelling: value not in self.guessed and len(value) >= (16 if value.isalpha() else 8)
            for value in sorted(self.values, key=lambda value: value not in self.guessed)
            for spelling in _spellings(value)
        }

    @cached_property
    def _pieces(self) -> set[str]:
        return {piece for value in self._spellings for piece in _pieces(value)}

    def _known(self, text: str) -> Iterator[Found]:
        for value, is_sure in self._spellings.items():
            if value in text:
                # A short or plain value may be part of another word by chance.
                is_distinct = len(value) >= _PIECE and not (value.isalpha() or value.isdigit())
                edge = "" if is_distinct else r"(?<!(?<!\\)[^\W_])"
                pattern = edge + re.escape(value) + ("" if is_distinct else r"(?![^\W_])")
                yield from (Found(*found.span(), is_sure) for found in re.finditer(pattern, text))
        if self.values:
            yield from self._in_part(text)
            yield from self._beside_cuts(text)

    def _in_part(self, text: str) -> Iterator[Found]:
        """Slices of known values, and values that a terminal or a diff broke over lines."""
        words = set(_WORD.findall(text))
        telling = {word for word in words if not self._pieces.isdisjoint(_pieces(word))}
        for word in _WORD.finditer(text) if telling else ():
            runs: list[list[int]] = []
            for start, piece in enumerate(_pieces(word[0]) if word[0] in telling else ()):
                if piece not in self._pieces:
                    continue
                if runs and start < runs[-1][1]:
                    runs[-1][1] = start + _PIECE
                else:
                    runs.append([start, start + _PIECE])
            for start, end in runs:
                if self._gives_away(word[0][start:end]):
                    yield Found(word.start() + start, word.start() + end, is_sure=False)

    def _gives_away(self, part: str) -> bool:
        """A random part does, and half of any value, unless it is the "production" of a phrase."""
        holding = (value for value in self.values - self.guessed if part in value)
        return looks_random(part) or any(
            2 * len(part) >= len(value) and part not in re.findall(r"[^\W\d_]+", value)
            for value in holding
        )

    def _beside_cuts(self, text: str) -> Iterator[Found]:
        """The two ends of a value that pytest, unittest or pandas shortened."""
        for cut in _CUT.finditer(text):
            start, end = cut.span()
            before = text[max(start - 300, 0) : start]
            after = text[end : end + 300]
            head = max((_head_in(before, v) for v in self._holding.get(before[-4:], ())), default=0)
            tail = max(
                (_head_in(after[::-1], v[::-1]) for v in self._holding.get(after[:4], ())),
                default=0,
            )
            if head or tail:
                span = (start - head if head else end, end + tail if tail else start)
                yield Found(*span, is_sure=False)

    @cached_property
    def _holding(self) -> dict[str, list[str]]:
        """The values that are long enough to be shortened, by each four letters in them."""
        found: dict[str, list[str]] = {}
        for value in (value for value in self._spellings if len(value) >= 12):
            for letters in {value[start : start + 4] for start in range(len(value) - 3)}:
                found.setdefault(letters, []).append(value)
        return found


def _head_in(text: str, value: str) -> int:
    """How long a start of `value` the text ends with. A plain word, as in "Loading...", is none."""
    start = text.find(value[:4])
    while start >= 0 and not value.startswith(text[start:]):
        start = text.find(value[:4], start + 1)
    if start < 0:
        return 0
    is_word = text[start:].isalpha() and not text[:start].endswith(("'", '"'))
    return 0 if is_word and not looks_random(value[:12]) else len(text) - start


def _pieces(text: str) -> Iterator[str]:
    return (text[start : start + _PIECE] for start in range(len(text) - _PIECE + 1))


def _spellings(value: str) -> set[str]:
    """As programs commonly write a value: escaped, in a URL, as bytes, or in Basic authorization."""
    data = value.encode(errors="replace")
    found = {value, repr(value)[1:-1], json.dumps(value)[1:-1], repr(data)[2:-1]}
    found |= {quote(data, safe=""), quote_plus(data), data.decode("latin-1")}
    if looks_random(value):
        found |= {value.upper(), value.lower()}
    if len(data) >= _PIECE:
        for lead in range(3):  # less the letters that also depend on its neighbours
            encoded = base64.b64encode(bytes(lead) + data).decode()
            found.add(encoded[(lead * 4 + 2) // 3 : (lead + len(data)) * 4 // 3])
    return found


def _in_text(text: str) -> Iterator[str]:
    for found in recognise(text):
        value = text[found.start : found.end]
        # A word, or a short name, is hidden where it stands; it has other uses elsewhere.
        if not _IS_WORD.fullmatch(value):
            yield from {value, unquote(value)}


def _in_variables(variables: Mapping[str, str]) -> Iterator[str]:
    # As with a database whose user, name and password are all the project's name.
    in_the_open = {value for name, value in variables.items() if not is_secret_name(name)}
    for name, value in variables.items():
        yield from _in_text(value)
        value = re.sub(r"(?i)^(bearer|basic|token) ", "", value.strip())
        is_plain = value.isalpha() and value in in_the_open
        is_count = value.isdigit() and not re.search(r"(?i)pass|pw|secret", name)
        if is_secret_name(name) and not (is_place(value) or is_plain or is_count):
            yield from [] if "PRIVATE KEY" in value else [value]


def _in_credentials(path: Path) -> Iterator[str]:
    with contextlib.suppress(OSError):  # what we cannot read, no run can
        for file in path.iterdir() if path.is_dir() else [path]:
            if not file.is_file() or file.stat().st_size > limits.FILE_BYTES:
                continue
            text = file.read_text("utf-8-sig", "replace")
            yield from _in_text(text)
            yield from _NETRC.findall(text) if "netrc" in file.name else ()
            yield from _PGPASS.findall(text) if "pgpass" in file.name else ()
            yield from _alone_in(text)
            entries = [
                (name, double or single or bare.partition(" #")[0].strip())
                for name, double, single, bare in _ENTRY.findall(text)
            ]
            yield from _in_variables({f"{n}_{name}": v for n, (name, v) in enumerate(entries)})
            # Here a random value is secret under any name.
            yield from (
                v for _, v in entries if re.fullmatch(r"[\w+/=]{20,}", v) and looks_random(v)
            )


def _in_files(files: Files) -> Iterator[str]:
    """Those whose names speak of settings come first, then the smallest."""
    left = _SCANNED_BYTES
    for path in sorted(files, key=lambda p: (not _SETTINGS_FILE.search(p), len(files[p].data))):
        data = files[path].data
        if len(data) <= min(left, _SCANNED_BYTES // 8) and b"\0" not in data:
            left -= len(data)
            yield from _in_file(data, is_secret_name(PurePosixPath(path).stem))
            yield from _in_settings(data) if path.endswith(_SETTINGS_FORMATS) else ()
            yield from _in_table(data) if path.endswith((".csv", ".tsv")) else ()


@lru_cache(maxsize=256)
def _in_table(data: bytes) -> list[str]:
    """The first values of a column with a secret's name. Each one that we know slows every search."""
    lines = data[:100_000].decode("utf-8-sig", "replace").splitlines()[: _TABLE_ROWS + 1]
    mark = max(",;\t", key="".join(lines[:1]).count)
    rows = csv.DictReader(lines, delimiter=mark, restkey="", restval="")
    pairs = (pair for row in rows for pair in row.items() if pair[0])
    return [v for name, v in pairs if is_likely(name, v) and not _IS_WORD.fullmatch(v)]


@lru_cache(maxsize=4096)
def _in_settings(data: bytes) -> list[str]:
    """With no code in the file, `password = sunflower7` names no variable."""
    entries = _ENTRY.findall(data.decode("utf-8-sig", "replace"))
    values = (
        bare.partition(" #")[0].strip()
        for name, *_, bare in entries
        if named(name) is Named.PASSWORD
    )
    plain = (v for v in values if re.fullmatch(r"[^\s$!&*%]\S+", v) and not _IS_WORD.fullmatch(v))
    return [value for value in plain if not (is_stand_in(value) or is_place(value))]


@lru_cache(maxsize=4096)  # a session asks again with each new check
def _in_file(data: bytes, has_secret_name: bool) -> list[str]:
    text = data.decode("utf-8-sig", "replace")
    return [*_in_text(text), *(_alone_in(text) if has_secret_name else ())]


def _alone_in(text: str) -> list[str]:
    """The value of a file such as `token.txt`."""
    return re.findall(r"\A\s*([^\s=:\"'{}()]{8,}+=*)\s*\Z", text)


def redact(text: str) -> str:
    """For a message from a program that knows nothing of a project."""
    return Secrets.of().redact(text)
