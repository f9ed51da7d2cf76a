"""Maps of a project: a few lines for a prompt, and the whole tree with its symbols for a person."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from bonsai_nb.analysis.locate import locate
from bonsai_nb.core.edits import is_text, text_of
from bonsai_nb.core.snapshot import Snapshot
from bonsai_nb.core.text import counted
from bonsai_nb.languages.functions import functions_of
from bonsai_nb.languages.table import language_of

_LIKELY = 4
_SYMBOLS = 3
_SHORT_BYTES = 600
_PAPERWORK = re.compile(r"(?!README|AGENTS)[A-Z_-]{6,}(\.\w+)?|.*\.egg-info/")  # such as LICENSE
_PARSED_BYTES = 500_000  # a larger file is generated, and slow to parse


def overview(snapshot: Snapshot, clues: str, room: int) -> str:
    """Where the task probably lies, then the top of the tree, in at most about `room` characters."""
    if not snapshot:
        return "The project is empty."
    likely = (
        f"{path}: "
        + ", ".join(f"{span.name} (line {span.lines.start})" for span in spans[:_SYMBOLS])
        for path, spans in locate(snapshot, clues)[:_LIKELY]
        if spans
    )
    places = list(_fitting(likely, room * 3 // 5))
    room -= sum(map(len, places))
    names = sorted(snapshot)
    if sum(len(name) + 2 for name in names) > room:
        tops = Counter("".join(path.partition("/")[:2]) for path in names)
        words = set(re.findall(r"[\w.-]*\w", clues))
        useful = (top for top in tops if top in words or not _PAPERWORK.fullmatch(top))
        order = sorted(useful, key=lambda top: (top not in words, top.startswith("."), -tops[top]))
        names = [f"{top} ({tops[top]})" if top.endswith("/") else top for top in order]
    shown = list(_fitting(names, room))
    if len(shown) < len(snapshot):
        shown.append("…")
    listing = "Files: " + ", ".join(shown)
    return "\n".join([listing, "Likely places:", *places]) if places else listing


def short_files(snapshot: Snapshot, task: str) -> list[str]:
    """Those that the task names, and that cost less to show than the steps that would read them."""
    named = sorted(snapshot.keys() & set(re.findall(r"[\w./-]*\w", task)))
    texts = (path for path in named if language_of(path) and is_text(snapshot[path]))
    return [path for path in texts if 0 < len(snapshot[path].data) <= _SHORT_BYTES][:2]


def _fitting(texts: Iterable[str], room: int) -> Iterator[str]:
    for text in texts:
        if (room := room - len(text) - 2) < 0:
            return
        yield text


def symbols(snapshot: Snapshot) -> dict[str, list[str]]:
    """Every file, with its functions and methods."""
    return {
        path: [span.name for span in functions_of(path, text_of(path, file))]
        if language_of(path) and is_text(file) and len(file.data) < _PARSED_BYTES
        else []
        for path, file in sorted(snapshot.items())
    }


def draw(files: dict[str, list[str]], depth: int | None = None) -> str:
    """The tree. Folders at `depth` show only how many files they hold."""

    def lines(entries: dict[str, list[str]], indent: str, level: int) -> Iterator[str]:
        tops: dict[str, dict[str, list[str]]] = {}
        for path, names in entries.items():
            top, slash, rest = path.partition("/")
            tops.setdefault(top + slash, {})[rest] = names
        order = sorted(tops, key=lambda top: (not top.endswith("/"), top))
        for top in order:
            fork, stem = ("└── ", "    ") if top is order[-1] else ("├── ", "│   ")
            if not top.endswith("/"):
                names = list(dict.fromkeys(name.partition(".")[0] for name in tops[top][""]))
                shown = list(_fitting(names, 70))
                if len(shown) < len(names):
                    shown.append(f"+{len(names) - len(shown)}")
                yield f"{indent}{fork}{top}  {', '.join(shown)}".rstrip()
            elif level == depth:
                yield f"{indent}{fork}{top}  ({counted(len(tops[top]), 'file')})"
            else:
                yield f"{indent}{fork}{top}"
                yield from lines(tops[top], indent + stem, level + 1)

    return "\n".join(lines(files, "", 1))
