"""Runs a cell as a kernel would: with its magics, and keeping what it shows."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import io
import linecache
import os
import re
import sys
import warnings
from collections.abc import Iterator
from typing import Any

MARK = "  # IPython: "  # the host turns a magic into a comment, so that a cell is a Python file
_SHOWN_CHARACTERS = 400_000
# They time the code, talk to the front end, install, or start us. None makes a value.
_IDLE = re.compile(
    r"""([\w, ]+= *)?%%?bonsai\b | %%(time|timeit|capture|prun|debug)\b | \? | .*\?$
    | [!%]?(python3?\ -m\ )?(pip3?|uv|conda|mamba|apt(-get)?)[ ]
    | %(matplotlib|config|debug|pdb|autoreload|aimport|load|(re)?load_ext\ +(bonsai_nb|autoreload))\b
    | %%(html|HTML|javascript|js|latex|markdown|svg)\b""",
    re.VERBOSE,
)
_IMPORT = re.compile(r"^(?:from \S+ import *\([^)]*\)|(?:from|import) [^;\n]*)", re.MULTILINE)

_shown: list[dict[str, Any]] = []
_running = ""  # the cell's file


def with_magics(text: str) -> str:
    """The file's text with its magics as calls to IPython, on the lines where they were."""
    lines = text.split("\n")
    magics = {n: line.partition(MARK)[2] for n, line in enumerate(lines) if MARK in line}
    magics = {n: magic for n, magic in magics.items() if not magic.endswith(" ...")}
    first = next(iter(magics.values()), "")
    is_whole = first.startswith("%%") and not re.match(r"%%(time|capture|prun|debug|bonsai)", first)
    if is_whole:
        magics = {min(magics): "\n".join(magics.values())}
    for number, magic in magics.items():
        if not _IDLE.match(first if is_whole else magic) and shell():
            indent = lines[number][: -len(lines[number].lstrip())]
            lines[number] = indent + shell().transform_cell(magic).strip()
    return "\n".join(lines)


@functools.lru_cache(None)
def shell() -> Any:
    """An IPython shell on the cells' namespace, if this Python has IPython."""
    try:
        from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
        from traitlets.config import Config
    except ImportError:
        return None
    os.environ["IPYTHONDIR"] = os.environ["TMPDIR"]
    config = Config({"HistoryManager": {"enabled": False}})
    namespace = vars(sys.modules["__main__"])
    own = dict(namespace)  # a kernel's `Out` and `_`, which a new shell would reset
    made: Any = InteractiveShell.instance(user_module=sys.modules["__main__"], config=config)
    namespace.update(own)
    made.last_execution_result = ExecutionResult(None)  # type: ignore[no-untyped-call]
    made.kernel = None  # by which pandas lays tables out as in a notebook
    made.enable_matplotlib = lambda gui=None: (None, "agg")
    made.display_pub.publish = lambda data, *more, **options: _keep_bundle(data)
    made.display_pub.clear_output = lambda wait=False: _shown.clear()
    return made


def run(
    path: str, namespace: dict[str, Any], count: int | None = None, prints_value: bool = False
) -> None:
    """`count` is the execution count that the cell once had, for `Out[3]` and `_3`."""
    from bonsai_probe import statements

    global _running
    _running = os.path.join(os.environ["BONSAI_COPY"], path)
    with open(_running, encoding="utf-8", errors="replace") as stream:
        text = stream.read()
    linecache.cache[_running] = (len(text), None, text.splitlines(True), _running)
    tree = ast.parse(with_magics(text), _running)
    # IPython compiles each statement by itself, so these need not come first.
    tree.body.sort(key=lambda statement: getattr(statement, "module", "") != "__future__")
    is_silenced = re.search(r";\s*(#.*)?\s*\Z", text)
    if tree.body and isinstance(tree.body[-1], ast.Expr) and not is_silenced:
        vars(builtins)["__bonsai_value__"] = (
            statements.show if prints_value else functools.partial(_show, namespace, count)
        )
        tree.body[-1].value = statements.wrapped("__bonsai_value__", tree.body[-1].value)
    try:
        statements.execute(tree, _running, namespace)
    finally:
        if "matplotlib.pyplot" in sys.modules:  # as the inline backend does
            sys.modules["matplotlib.pyplot"].close("all")


def run_imports(path: str, namespace: dict[str, Any]) -> None:
    """Of a cell that cannot run, what the cells after it may still use."""
    with open(os.path.join(os.environ["BONSAI_COPY"], path), encoding="utf-8") as stream:
        statements = _IMPORT.findall(stream.read())
    for statement in statements:
        with contextlib.suppress(Exception):
            exec(statement, namespace)


def _show(namespace: dict[str, Any], count: int | None, value: object) -> None:
    if value is None:
        return
    namespace.update({"__": namespace.get("_"), "_": value, f"_{count}": value})
    if not shell():
        keep("value", repr(value))
        return
    namespace.get("_oh", {})[count] = value
    _keep_bundle(shell().display_formatter.format(value, include=["text/plain", "text/html"])[0])


def _keep_bundle(data: dict[str, Any]) -> None:
    is_picture = any(kind.startswith("image/") for kind in data)
    text, html = (str(data.get(kind, "")) for kind in ("text/plain", "text/html"))
    keep("picture" if is_picture else "value", text, html)


def keep(kind: str, text: str, html: str = "") -> None:
    frame, line = sys._getframe(), 0
    while frame.f_back:  # the outermost of the cell's frames is at one of its statements
        line = frame.f_lineno if frame.f_code.co_filename == _running else line
        frame = frame.f_back
    last = _shown[-1] if _shown else {}
    if kind == "stdout" and (last.get("type"), last.get("line")) == (kind, line):
        last["text"].write(text if last["text"].tell() < _SHOWN_CHARACTERS else "")
    elif len(_shown) < 2000:
        _shown.append({"type": kind, "text": io.StringIO(), "html": html, "line": line})
        _shown[-1]["text"].write(text[:_SHOWN_CHARACTERS])


class _Stdout(io.TextIOBase):
    """One for all cells, since a logger may hold on to it."""

    encoding = "utf-8"
    buffer = sys.stdout.buffer

    def write(self, text: str) -> int:
        keep("stdout", text)
        return len(text)

    def fileno(self) -> int:
        return 1


def begin_notebook() -> None:
    import random

    random.seed()  # a second run from the top must draw other numbers
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    warnings.simplefilter("ignore", SyntaxWarning)
    sys.path.insert(0, os.getcwd())
    sys.argv[:] = ["ipykernel_launcher.py"]
    shell()
    sys.stdout = _Stdout()


@contextlib.contextmanager
def showing() -> Iterator[list[dict[str, Any]]]:
    """Gives a list, which at the end holds what was shown meanwhile."""
    _shown.clear()
    shown: list[dict[str, Any]] = []
    try:
        yield shown
    finally:
        shown += [{**each, "text": each["text"].getvalue()} for each in _shown]
