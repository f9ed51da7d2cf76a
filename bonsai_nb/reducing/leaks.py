"""Finds secrets in what is about to be shared. Only sure signs count, so ordinary code passes."""

import re
from collections.abc import Iterable, Iterator, Sequence

from bonsai_nb.core.errors import ReductionError
from bonsai_nb.core.secrets import secret_patterns
from bonsai_nb.core.snapshot import Files
from bonsai_nb.reducing.baseline import SECRET

_MADE_UP = re.compile(r"EXAMPLE|[xX*0]{12}|^[^:]*:(\W|.{0,7}$|.*(?i:pass|secret|token|[{$%<]))")
_KEY_BODY = re.compile(r"-----(\s|\\n)+([\w:, -]+\n+){0,2}[A-Za-z0-9+/]{40}")
_LOCAL = re.compile(r"@(localhost|127\.0\.0\.1|[\w.-]*\b(example|test|invalid)\b|[\w-]+[:/\"'])")


def secrets_in(data: bytes, known: Sequence[str]) -> Iterator[int]:
    """The offset of each. `known` are values from the environment and from credential files."""
    for value in known:
        if len(value) >= (16 if value.isalpha() else 8):  # "postgres" is also a word
            yield from (
                found.start()
                for found in re.finditer(re.escape(value.encode(errors="replace")), data)
            )
    text = data.decode("latin-1")  # one letter for each byte
    for pattern in secret_patterns():
        for found in pattern.finditer(text):
            if found[0].startswith("-----"):
                is_real = bool(_KEY_BODY.search(found[0][:400]))
            else:
                is_real = not _MADE_UP.search(found[0]) and not _LOCAL.match(text, found.end())
            if is_real:
                yield found.start()


def refuse_secrets(files: Files, known: Sequence[str], paths: Iterable[str] | None = None) -> None:
    places = [
        f"{path}:{files[path].data.count(10, 0, offset) + 1}"
        for path in (files if paths is None else paths)
        for offset in secrets_in(files[path].data, known)
    ]
    if places:
        raise ReductionError(
            f"What looks like a secret would be shared, in {', '.join(dict.fromkeys(places[:5]))}. "
            "Nothing was written. Replace the value with a made-up one, or --exclude the file.",
            SECRET,
        )
