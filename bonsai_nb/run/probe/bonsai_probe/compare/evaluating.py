"""What one version does with one call. This runs in a fork, so it may use up or change a value."""

from __future__ import annotations

import ast
import contextlib
import dis
import functools
import hashlib
import inspect
import io
import itertools
import marshal
import re
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any

from bonsai_probe import tracer, values

ITEMS = 40  # taken from an iterator, which may never end
_DIGITS = ".12g"  # two ways to one float differ in the digits after these
_TEXT = 300
_DEPTH = 12
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_CALL = "<call>"
_SPARE = {"nan": float("nan"), "inf": float("inf")}  # as floats print


class Hang(BaseException):
    pass


def _raise_hang(*_: object) -> None:
    raise Hang


@contextlib.contextmanager
def bounded(seconds: float) -> Iterator[None]:
    """By processor time, so that a busy machine does not look like an endless loop."""
    signal.signal(signal.SIGPROF, _raise_hang)
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.05)  # again, for a bare `except`
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def evaluate(
    source: str, namespace: dict[str, Any], seconds: float, mode: str, code: str = ""
) -> dict[str, Any]:
    """The fields of the host's `Behaviour`, and what `mode` asks for besides.

    "quick" leaves out the text, and adds digests of the arguments as the call left them.
    "parts" and "all parts" add digests of the value's parts. `code` is what `prepared` gave.
    """
    scope = {**_SPARE, **namespace}  # a copy, as a call may bind names
    printed = io.StringIO()
    found: dict[str, Any] = {}
    before: list[str] = []
    held: list[object] = []

    def hold(argument: object) -> object:
        held.append(argument)
        before.append(_state(argument))
        return argument

    scope["__bonsai_hold__"] = hold
    started = time.process_time()
    try:
        with bounded(seconds), contextlib.redirect_stdout(printed):
            value = eval(marshal.loads(bytes.fromhex(code or prepared(source, mode))), scope)
            if inspect.iscoroutine(value):
                found["needs"] = "__import__('asyncio').run({})"
                value = __import__("asyncio").run(value)
            elif hasattr(type(value), "__next__"):
                value = list(itertools.islice(value, ITEMS + 1))
                endless = f"[item for _, item in zip(range({ITEMS}), {{}})]"
                found["needs"] = endless if len(value) > ITEMS else "list({})"
            is_printer = value is None and printed.getvalue()
            value = printed.getvalue() if is_printer else value
            found.update(kind="prints" if is_printer else "gives", digest=digest(value))
            if mode == "quick":
                found["after"] = [digest(each) for each in held]
                found["changes"] = before != list(map(_state, held))
                found["seconds"] = time.process_time() - started
                found["size"] = _size(value) if source.isidentifier() else None
            elif mode != "lines":
                found.update(_described(value, mode))
    except Hang:
        return {**found, "kind": "hangs", "digest": "", "text": ""}
    except BaseException as error:
        name = type(error).__name__
        names = [kind.__name__ for kind in type(error).__mro__]
        return {**found, "kind": _blame(error), "digest": name, "text": name, "bases": names}
    return found


def examples_met(
    examples: list[tuple[str, str]], namespace: dict[str, Any], seconds: float
) -> list[bool]:
    """Whether each example of one docstring prints, or raises, what it says."""
    scope, met = dict(namespace), []
    sys.displayhook = sys.__displayhook__
    for source, wanted in examples:
        printed = io.StringIO()
        try:
            with bounded(seconds), contextlib.redirect_stdout(printed):
                exec(compile(source, _CALL, "single"), scope)
            got = printed.getvalue()
        except BaseException as error:
            got, wanted = type(error).__name__, wanted.rpartition(".")[2]
        met.append(got.split() == wanted.replace("<BLANKLINE>", "").split())
    return met


def _state(argument: object) -> str:
    """Changes when the argument does, and uses up no iterator."""
    return repr(argument) if type(argument) in (list, dict, set) else values.digest(argument)


def _size(value: object) -> tuple[int, int] | None:
    """The rows of a table, a column or a list, and how many values are missing."""
    if not isinstance(value, (list, dict, set)) and not values.kind_of(value):
        return None
    summary = values.summarize(value, with_digest=False)
    return (summary["shape"][0], summary.get("nulls", 0)) if summary.get("shape") else None


@functools.lru_cache(maxsize=4096)
def prepared(source: str, mode: str) -> str:
    """Compiling takes longer than most calls do, so it is done once for all versions."""
    tree = ast.parse(source, _CALL, "eval")
    for node in changeable(tree.body) if mode == "quick" else ():
        inner = type(node)(**dict(ast.iter_fields(node)))
        node.__class__ = ast.Call
        vars(node).update(func=ast.Name("__bonsai_hold__", ast.Load()), args=[inner], keywords=[])
    return marshal.dumps(compile(ast.fix_missing_locations(tree), _CALL, "eval")).hex()


def last_step(node: ast.expr) -> ast.expr:
    """Of `(first, ..., last)[-1]`, the last."""
    if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Tuple) and node.value.elts:
        return node.value.elts[-1]
    return node


def changeable(node: ast.expr) -> list[ast.expr]:
    """The receiver and arguments that a call could change, in the order of their evaluation."""
    call = last_step(node)
    if not isinstance(call, ast.Call):
        return []
    parts = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    parts += [*call.args, *(keyword.value for keyword in call.keywords)]
    kinds = (ast.List, ast.Dict, ast.Set, ast.Call, ast.Subscript)
    return [p for p in parts if isinstance(p, kinds) or (call is not node and type(p) is ast.Name)]


def _blame(error: BaseException) -> str:
    """ "refuses" if the code says `raise`, and "unfit" if the call never got to the code."""
    trace = error.__traceback__
    is_reached = False
    last = None
    while trace:
        last = trace
        is_reached = is_reached or bool(tracer.project_path(trace.tb_frame.f_code.co_filename))
        trace = trace.tb_next
    if not last or not is_reached or isinstance(error, MemoryError):
        return "unfit"
    code = last.tb_frame.f_code
    is_said = dis.opname[code.co_code[last.tb_lasti]] in ("RAISE_VARARGS", "RERAISE")
    return "refuses" if is_said and tracer.project_path(code.co_filename) else "raises"


# Values


def digest(value: object) -> str:
    """Equal for values that a test would call equal, or that print alike if they cannot say."""
    return hashlib.md5(_token(value, _DEPTH).encode("utf-8", "surrogatepass")).hexdigest()[:16]


def _token(value: Any, depth: int) -> str:
    if value is None or type(value) in (str, bytes):
        return repr(value)
    if isinstance(value, int) and type(value) in (int, bool):
        return hex(value) if abs(value) > 10**100 else str(int(value))
    if isinstance(value, float):
        is_whole = value.is_integer() and abs(value) < 2**53
        return str(int(value)) if is_whole else format(value, _DIGITS)
    if not depth:
        return "..."
    kind = "" if type(value) in (list, tuple, dict) else values.kind_of(value)
    if kind == "number" and value.dtype.kind in "biufcUS":
        return _token(value.item(), depth - 1)
    if kind in ("array", "table", "column"):
        return values.digest(value)
    if isinstance(value, str):
        return str.__repr__(value)
    if isinstance(value, (list, tuple)):
        inside = ",".join([_token(item, depth - 1) for item in value])
        return f"[{inside}]" if isinstance(value, list) else f"({inside})"
    if isinstance(value, (set, frozenset)):
        return "{" + ",".join(sorted(_token(item, depth - 1) for item in value)) + "}"
    if isinstance(value, dict) and type(value).__module__ in ("builtins", "collections"):
        pairs = (f"{_token(k, depth - 1)}:{_token(v, depth - 1)}" for k, v in value.items())
        return "{:" + ",".join(sorted(pairs)) + "}"
    if hasattr(type(value), "__next__"):
        return _token(list(itertools.islice(value, ITEMS)), depth - 1)
    if values.is_definition(value):
        return values.text(value)
    shown = [_ADDRESS.sub("", show(value)) for show in _ways_to_show(value)]
    return "".join(shown) + _token(_public(value) if depth > _DEPTH - 4 else None, depth - 1)


def _ways_to_show(value: object) -> list[Any]:
    kind: Any = type(value)
    ways = [(repr, kind.__repr__, object.__repr__), (str, kind.__str__, object.__str__)]
    return [show for show, own, usual in ways if own is not usual]


def _public(value: object) -> dict[str, Any]:
    is_the_projects = tracer.project_path(
        getattr(sys.modules.get(type(value).__module__), "__file__", None) or "<none>"
    )
    if not is_the_projects and type(value).__module__ not in ("__main__", "types"):
        return {}
    return {name: item for name, item in values.fields(value).items() if name[:1] != "_"}


def _literal(value: Any, depth: int) -> str:
    """Raises ValueError unless the value reads back as itself among any file's names."""
    if values.kind_of(value) == "number" and value.dtype.kind in "biufUS":
        value = value.item()
    if value is None or type(value) in (bool, int, float, str, bytes):
        return repr(value)
    is_container = isinstance(value, (list, tuple, set, frozenset, dict))
    if not depth or not is_container or len(value) > _TEXT:
        raise ValueError
    if isinstance(value, dict) and type(value).__module__ in ("builtins", "collections"):
        pairs = (f"{_literal(k, depth - 1)}: {_literal(v, depth - 1)}" for k, v in value.items())
        return "{" + ", ".join(pairs) + "}"
    items = [_literal(item, depth - 1) for item in value]
    if isinstance(value, list):
        return f"[{', '.join(items)}]"
    if isinstance(value, tuple):
        return f"({', '.join(items)}{',' if len(items) == 1 else ''})"
    if isinstance(value, dict):
        raise ValueError
    return "{" + ", ".join(sorted(items)) + "}" if items else "set()"


def _described(value: object, mode: str) -> dict[str, Any]:
    try:
        text = _literal(value, _DEPTH)
    except ValueError:
        text = ""
    is_literal = 0 < len(text) <= _TEXT
    found: dict[str, Any] = {"text": text if is_literal else values.text(value)}
    found["is_literal"] = is_literal
    if mode.endswith("parts"):
        found["parts"] = {}
        for form in _forms(value):
            with contextlib.suppress(Exception):
                found["parts"][form] = digest(eval(form.replace("{}", "it"), {"it": value}))
        with contextlib.suppress(Exception):
            form, items = _items(value, 2000 if mode == "parts" else 2_000_000)
            found["items"] = [form, [hash(_token(item, 4)) for item in items]]
    return found


def _forms(value: Any) -> Iterator[str]:
    """Expressions for the parts of a value, most telling first. `{}` stands for the value."""
    kind = values.kind_of(value)
    is_pandas = hasattr(type(value), "iloc")
    if kind == "table":
        yield from ("len({})", "list({}.columns)")
        yield from (f"{{}}[{name!r}]" for name in list(value.columns)[:100])
    elif kind == "column":
        yield "len({})"
        yield "int({}.isna().sum())" if is_pandas else "{}.null_count()"
        yield "str({}.dtype)"
    elif kind == "array":
        yield "{}.shape"
    elif isinstance(value, (list, tuple)):
        yield "len({})"
    elif isinstance(value, (set, frozenset)):
        yield from ("len({})", "sorted({})")
    elif isinstance(value, str):
        yield "{}.splitlines()" if "\n" in value.strip() else "{}[:200]"
        yield from ("len({})", "{}[-200:]")
    elif isinstance(value, dict) and type(value).__module__ in ("builtins", "collections"):
        yield from (f"{{}}[{key!r}]" for key in itertools.islice(value, 200))
        yield from ("len({})", "list({})")
    else:
        is_whole = kind in ("literal", "member", "number")
        shows = [show.__name__ for show in _ways_to_show(value)][::-1]
        yield from (f"{name}({{}})" for name in shows if " at 0x" not in eval(name)(value))
        yield from (f"{{}}.{name}" for name in ({} if is_whole else _public(value)))
    if is_pandas:
        yield "{}.index"
    yield "type({}).__name__"


def _items(value: Any, most: int) -> tuple[str, list[Any]]:
    """The items of a sequence, and an expression for one, in which `#` stands for its place."""
    kind = values.kind_of(value)
    if kind == "column":
        head = value.head(most) if hasattr(type(value), "head") else value[:most]
        is_time = getattr(head.dtype, "kind", "") in ("m", "M")
        return "{}.to_list()[#]", (head.astype(str) if is_time else head).to_list()
    if kind == "array":
        return "{}.item(#)", value.ravel()[:most].tolist()
    if isinstance(value, (list, tuple)):
        return "{}[#]", list(value[:most])
    raise ValueError
