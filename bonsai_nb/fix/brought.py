"""The tests that come with a patch, and the files that come with a test."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from bonsai_nb.core.edits import is_text, text_of
from bonsai_nb.core.inputs import read_input
from bonsai_nb.core.paths import is_added, is_test_file, is_test_path
from bonsai_nb.core.secrets import is_credential
from bonsai_nb.core.snapshot import Changes, File, Snapshot
from bonsai_nb.fix import reproducing
from bonsai_nb.languages.known_tests import without_old_tests

_LITERAL = re.compile(r"""["'`](?:\./)?([\w@][\w@ ./-]{0,200})["'`]""")
_MODULE = re.compile(r"(?m)^\s*(?:from|import) \.?(\w+)")
_BESIDE_ITSELF = re.compile(r"__file__|__dirname|import\.meta")


def tests_of_patch(snapshot: Snapshot, changes: Changes) -> Iterator[Changes]:
    """For each file of tests that it changes: what is new there as a test of ours, with its data."""
    files = {path: file for path, file in changes.items() if file and not is_added(path)}
    tests = [p for p, file in files.items() if is_test_file(p) and reproducing.holds_tests(file)]
    data = {p: f for p, f in files.items() if is_test_path(p) and p not in {*tests, *snapshot}}
    for path in tests:
        old = text_of(path, snapshot[path]) if path in snapshot else ""
        text = without_old_tests(path, old, text_of(path, files[path]))
        own = reproducing.path_for(
            snapshot, PurePosixPath(path).suffix, folder=posixpath.dirname(path)
        )
        yield {**data, **reproducing.as_change(snapshot, own, text)}


def beside(folder: Path | None, name: str) -> bytes | None:
    """A file that a report or a test names. A stranger may have chosen the name."""
    parts = PurePosixPath(name).parts
    if folder is None or not parts or any(part.startswith((".", "/")) for part in parts):
        return None
    path = folder.resolve() / name
    if not path.is_file() or path.resolve() != path or is_credential(path):
        return None
    return read_input(path)


def neighbours(source: Path, path: str, text: str, snapshot: Snapshot) -> dict[str, File]:
    """The files beside `source` that it names, placed where it will look for them from `path`."""
    here = posixpath.dirname(path)
    found: dict[str, File] = {}
    pending = [text]
    for text in pending:
        home = here if _BESIDE_ITSELF.search(text) else ""
        wanted = dict.fromkeys(_LITERAL.findall(text), home)
        wanted |= {f"{a}/{b}": home for a, b in zip(wanted, list(wanted)[1:], strict=False)}
        if path.endswith(".py"):
            is_package = f"{here}/__init__.py" in snapshot and not re.search(
                r"(?m)^\s*from \.", text
            )
            wanted |= {f"{name}.py": "" if is_package else here for name in _MODULE.findall(text)}
        for name in re.findall(r"""(?:from|require\(|import\(?)\s*["']\./([^"']+)""", text):
            wanted |= {name + ending: here for ending in reproducing.SCRIPT_ENDINGS}
        for name, folder in wanted.items():
            target = posixpath.join(folder, name)
            is_known = target in found or any(f"/{p}".endswith(f"/{name}") for p in snapshot)
            if (
                not is_known
                and name != source.name
                and (data := beside(source.parent, name)) is not None
            ):
                found[target] = File(data)
                if name.endswith(source.suffix) and is_text(found[target]):
                    pending.append(text_of(name, found[target]))
    return found
