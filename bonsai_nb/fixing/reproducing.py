"""Where a test for an issue goes, what a model is told about it, and what it may answer."""

import posixpath
import re
from collections import Counter
from pathlib import PurePosixPath

from bonsai_nb.analysis.functions import language_of
from bonsai_nb.core.edits import lines_of, rewrite, text_of
from bonsai_nb.core.errors import EditError, InputError
from bonsai_nb.core.guard import is_test_file
from bonsai_nb.core.snapshot import Changes, File, Snapshot
from bonsai_nb.models.replies import fenced, named_path, split_blocks

_SHELL = ("", "text", "console", "sh", "bash", "shell", "output")


def _kind(path: str) -> str:
    return language_of(path).replace("typescript", "javascript")


def example_test(snapshot: Snapshot, suffix: str = "", near: str = "") -> str | None:
    """A test file of the project's, from the folder nearest to `near` that has most of them."""
    tests = [p for p in snapshot if is_test_file(p) and "test" in PurePosixPath(p).name.lower()]
    tests = [
        p
        for p in tests or filter(is_test_file, snapshot)
        if _kind(p) == _kind(suffix and f"a{suffix}") or not suffix
    ]
    crowd = Counter(map(posixpath.dirname, tests))

    def merit(path: str) -> tuple[int, int, str]:
        folder = posixpath.dirname(path)
        shared = (
            len(posixpath.commonpath([folder, near]).split("/"))
            if near and folder[:1] == near[:1]
            else 0
        )
        return -shared, -crowd[folder], path

    return min(tests, key=merit, default=None)


def path_for(snapshot: Snapshot, suffix: str, text: str = "", folder: str | None = None) -> str:
    """A free name that its runner will collect, beside the tests whose fixtures it may use."""
    if not is_test_file(f"test/a{suffix}"):
        raise InputError(f"A {suffix or 'nameless'} file is not a test that can be run.")
    if folder is None:
        example = example_test(snapshot, suffix)
        usual = {".rs": "tests", ".java": "src/test/java", ".kt": "src/test/kotlin"}.get(suffix, "")
        folder = posixpath.dirname(example) if example else usual
        # A script finds the code by relative paths, so it must go where those lead somewhere.
        imports = re.findall(r"""(?:from|require\(|import\(?)\s*["'](\.[^"']*)""", text)
        known = {
            stem for p in snapshot for stem in (p.rpartition(".")[0], posixpath.dirname(p) or ".")
        }
        for option in [folder, "", *sorted({posixpath.dirname(p) for p in snapshot}), "test"]:
            targets = (posixpath.normpath(posixpath.join(option, name)) for name in imports)
            if all(t in known or t.rpartition(".")[0] in known for t in targets):
                folder = option
                break
    patterns = {".py": "test_bonsai_repro{}", ".go": "bonsai_repro{}_test", ".rs": "bonsai_repro{}"}
    patterns |= dict.fromkeys((".java", ".kt"), "BonsaiRepro{}Test")
    pattern = posixpath.join(folder, patterns.get(suffix, "bonsai_repro{}.test") + suffix)
    names = (pattern.replace("{}", f"_{n}" if n > 1 else "") for n in range(1, 1000))
    return next(name for name in names if name not in snapshot)


def as_change(snapshot: Snapshot, path: str, text: str) -> Changes:
    if path.endswith((".java", ".kt")):  # the class has to be named as its file is
        text = re.sub(r"\bclass \w+", f"class {PurePosixPath(path).stem}", text, count=1)
    return {path: rewrite(snapshot, path, text)}


def answer_form(snapshot: Snapshot, suspect: str) -> tuple[str, str]:
    """The path that the test will have, and the end of the prompt."""
    example = example_test(snapshot, PurePosixPath(suspect).suffix, posixpath.dirname(suspect))
    suffix = PurePosixPath(example or suspect).suffix
    path = path_for(snapshot, suffix, folder=posixpath.dirname(example) if example else None)
    opening = (
        "\n".join(lines_of(text_of(example, snapshot.get(example, File(b""))))[:25])
        if example
        else ""
    )
    style = (
        f"The project's tests begin like this ({example}):\n{fenced(opening[:1200])}\n\n"
        if opening
        else ""
    )
    return path, (
        f"{style}Reply with one fenced block: the new file {path}. Call the code in the same "
        "process, and assert the right result. Change no other file."
    )


def read_test(answer: str, path: str, snapshot: Snapshot) -> Changes:
    if "<<<<<<<" in answer or re.search(r"^\+\+\+ ", answer, re.MULTILINE):
        raise EditError("The reply edits existing files, but a reproduction may only add a test.")
    tests = []
    for block in split_blocks(answer)[1]:
        named = named_path(block.label, snapshot)
        if named and not is_test_file(named):
            raise EditError(f"The reply writes {named}, but a reproduction may only add a test.")
        is_test = re.search(r"def test|\b(test|it)(\.\w+)?\(|#\[test|func Test|@Test", block.text)
        if is_test or (named and block.language not in _SHELL):
            tests.append(block.text)
    if not tests:
        raise EditError("The reply holds no test.")
    return as_change(snapshot, path, tests[-1])
