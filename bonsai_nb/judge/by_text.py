"""What can be told from the text alone: of other languages, and of Python that does not parse."""

import re
from collections import Counter
from collections.abc import Iterator

from bonsai_nb.analysis.failures import frames_in
from bonsai_nb.core.check import Objection
from bonsai_nb.core.edits import lines_of, parse_python, text_of
from bonsai_nb.judge.failure import PlacedFailure
from bonsai_nb.judge.sources import Rewrite, Sources
from bonsai_nb.languages.statements import has_statements
from bonsai_nb.languages.table import language_of

_COMMENT = re.compile(r"(?m)(#|//).*")
_EXITS = ("exit", "_exit", "Exit", "quit")


def is_unparsed(path: str, sources: Sources) -> bool:
    if path not in sources.files or not language_of(path):
        return False
    if path.endswith(".py"):
        return parse_python(text_of(path, sources.files[path])) is None
    return not has_statements(path)


def cut_short(failure: PlacedFailure, rewrite: Rewrite) -> Iterator[Objection]:
    """A new exit, or the loss of most of the line that failed."""
    for path in (path for path in rewrite.paths if is_unparsed(path, rewrite.old)):
        old = text_of(path, rewrite.old.files[path])
        new = text_of(path, rewrite.new.files[path]) if path in rewrite.new.files else ""
        before, after = _words(old), _words(new)
        if any(after[word] > before[word] for word in _EXITS):
            yield Objection("exits", path, test=failure.test)
        lost, gained = before - after, after - before
        for frame in frames_in(failure.text, [path]):
            words = _words("".join(lines_of(old)[frame.line - 1 : frame.line]))
            if 2 * ((words & lost).total() - gained.total()) > words.total():
                yield Objection("removes", path, frame.line, failure.test)


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", _COMMENT.sub("", text)))
