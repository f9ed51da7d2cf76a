"""Small jobs on text."""

import re


def clean(text: str) -> str:
    """Replaces lone surrogates, which UTF-8 cannot hold. JSON and file names can bring them in."""
    return text.encode(errors="replace").decode()


def clip(text: str, room: int) -> str:
    """The head and the tail. Redact first: half a secret is no longer recognised."""
    if len(text) <= room:
        return text
    head, tail = text[: room // 3], text[-(room * 2 // 3) :]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    return f"{head}\n[... {len(text) - len(head) - len(tail):,} characters left out ...]\n{tail}"


def one_line(text: str, room: int = 100) -> str:
    line = " ".join(text[: room * 20].split())
    return line if len(line) <= room else f"{line[: room - 1]}…"


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def some(names: list[str], most: int = 5) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
