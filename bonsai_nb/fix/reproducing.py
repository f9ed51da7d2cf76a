"""Where a test for an issue goes, what a model is told about it, and what it may answer."""

import posixpath
import re
from collections import Counter
from pathlib import PurePosixPath

from bonsai_nb.core.edits import lines_of, rewrite, text_of
from bonsai_nb.core.errors import EditError, InputError
from bonsai_nb.core.paths import is_added, is_test_file, is_test_path
from bonsai_nb.core.snapshot import Changes, File, Snapshot
from bonsai_nb.core.text import fenced
from bonsai_nb.languages.table import language_of
from bonsai_nb.models.replies import named_path, split_blocks

SCRIPT_ENDINGS = (
    "",
    ".js",
    ".mjs",
    ".cjs",
    ".jsx",
    ".ts",
    ".tsx",
    ".json",
    "/index.js",
    "/index.ts",
)
_A_TEST = re.compile(
    rb"""def\ test|\bclass\ .*TestCase|(?<![\w.])(test|it|describe|suite)(\.\w+)?\s*\(\s*["'`\[]
      | \b(t|tap|Deno)\.test\( | \#\[(\w+::)?test | func\ Test | @(Parameterized)?Test""",
    re.VERBOSE,
)
_ASIDE = re.compile(r"(^|/)(docs?|examples?|bench\w*|vendor|third_party|fixtures|testdata|data)/")
_SHELL = ("", "text", "console", "sh", "bash", "shell", "output")


def _kind(path: str) -> str:
    return language_of(path).replace("typescript", "javascript")


def holds_tests(file: File) -> bool:
    return bool(_A_TEST.search(file.data))


def example_test(snapshot: Snapshot, suffix: str = "", near: str = "") -> str | None:
    """A test file of the project's, from where it keeps its tests, as close to `near` as may be."""
    tests = [
        path
        for path, file in snapshot.items()
        if is_test_file(path) and holds_tests(file) and not is_added(path)
        if not suffix or _kind(path) == _kind(f"a{suffix}")
    ]
    folders = Counter(map(posixpath.dirname, tests))
    within = Counter(str(top) for path in tests for top in PurePosixPath(path).parents)

    def merit(path: str) -> tuple[object, ...]:
        folder = posixpath.dirname(path)
        is_for_tests = is_test_path(f"{folder}/")
        is_named = "test" in PurePosixPath(path).name.lower() or ".spec." in path
        shared = len(PurePosixPath(posixpath.commonpath([folder, near])).parts)
        size = within[folder] if is_for_tests else folders[folder]
        return bool(_ASIDE.search(path)), not is_for_tests, -shared, -size, not is_named, path

    return min(tests, key=merit, default=None)


def _folder_for(snapshot: Snapshot, suffix: str, text: str) -> str:
    """Among the project's tests, and where its relative imports lead somewhere."""
    example = example_test(snapshot, suffix)
    folders = {posixpath.dirname(path) for path in snapshot}
    usual = {".rs": "tests", ".java": "src/test/java", ".kt": "src/test/kotlin"}.get(suffix)
    usual = usual or next((name for name in ("tests", "test") if name in folders), "")
    first = posixpath.dirname(example) if example else usual
    if suffix == ".py":
        found = re.findall(r"(?m)^\s*from (\.+)([\w.]*) import \(?\s*(\w+)", text)
        imports = [
            "../" * (len(dots) - 1) + (to.replace(".", "/") or name) for dots, to, name in found
        ]
        helpers = {PurePosixPath(p).stem for p in snapshot if is_test_path(p) and p.endswith(".py")}
        helpers -= {PurePosixPath(p).stem for p in snapshot if not is_test_path(p)}
        imports += [
            name for name in re.findall(r"(?m)^(?:from|import) (\w+)", text) if name in helpers
        ]
        endings: tuple[str, ...] = (".py", "/__init__.py")
    else:
        imports = re.findall(r"""(?:from|require\(|import\(?)\s*["'](\.[^"']*)""", text)
        imports += [name.removesuffix(".js") for name in imports]  # which TypeScript means as .ts
        endings = (*SCRIPT_ENDINGS, "/package.json")

    def leads_somewhere(folder: str, name: str) -> bool:
        stem = posixpath.join(folder, name)
        return any(posixpath.normpath(stem + ending) in snapshot for ending in endings)

    others = sorted(folders, key=lambda name: (not is_test_path(f"{name}/"), name.count("/"), name))
    options = [first, *(name for name in others if is_test_path(f"{name}/")), "test", "", *others]
    return max(options, key=lambda folder: sum(leads_somewhere(folder, name) for name in imports))


def path_for(
    snapshot: Snapshot, suffix: str, text: str = "", folder: str | None = None, tag: str = ""
) -> str:
    """A free name that its runner will collect, beside the tests whose fixtures it may use."""
    if not is_test_file(f"test/a{suffix}"):
        raise InputError(f"A {suffix or 'nameless'} file is not a test that can be run.")
    if folder is None:
        folder = _folder_for(snapshot, suffix, text)
    patterns = {".py": "test_bonsai_repro{}", ".go": "bonsai_repro{}_test", ".rs": "bonsai_repro{}"}
    patterns |= dict.fromkeys((".java", ".kt"), "BonsaiRepro{}Test")
    # A runner that is set to one of these words passes over files with the other.
    word = "spec" if ".spec." in (example_test(snapshot, suffix) or "") else "test"
    pattern = posixpath.join(folder, patterns.get(suffix, f"bonsai_repro{{}}.{word}") + suffix)
    names = (pattern.replace("{}", f"{tag}_{n}" if n > 1 else tag) for n in range(1, 1000))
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
        is_test = holds_tests(File(block.text.encode(errors="replace")))
        if is_test or (named and block.language not in _SHELL):
            tests.append(block.text)
    if not tests:
        raise EditError("The reply holds no test.")
    return as_change(snapshot, path, tests[-1])
