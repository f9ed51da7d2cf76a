"""What is easily written in place of what, in Python. Weights run from 1 (often) towards 0."""

Table = dict[str, dict[str, float]]


def _table(everything: str, faint: float, *close: tuple[str, float]) -> Table:
    """Any operator may stand for any other, `faint`ly; those in one `close` group, more so."""
    operators = everything.split(",")
    table = {a: {b: faint for b in operators if b != a} for a in operators}
    for group, weight in close:
        members = group.split(",")
        for member in members:
            table[member] |= {other: weight for other in members if other != member}
    return table


COMPARISONS = _table(
    "<,<=,>,>=,==,!=,is,is not,in,not in",
    0.03,
    ("<,<=,>,>=,==,!=", 0.4),
    ("==,is,in", 0.15),
    ("!=,is not,not in", 0.15),
    *((pair, 0.8) for pair in ("<,>", "<=,>=")),
    *((pair, 1.0) for pair in ("<,<=", ">,>=", "==,!=", "is,is not", "in,not in")),
)
_ARITHMETIC = "+,-,*,/,//,%,**,&,|,^,<<,>>"
_CLOSE = (("+,-,*,/,//,%", 0.4), ("*,**", 0.4), ("&,|,^", 0.8), ("<<,>>", 0.9))
ARITHMETIC = _table(_ARITHMETIC, 0.03, *_CLOSE, ("*,/", 0.7), ("+,-", 1.0), ("/,//", 0.9))
ASSIGNMENTS = {
    f"{old}=": {f"{new}=": weight for new, weight in options.items()} | {"=": 0.5}
    for old, options in ARITHMETIC.items()
} | {"=": {"+=": 0.25, "-=": 0.08, "*=": 0.05, "|=": 0.03}}
LOGIC = _table("and,or", 1.0)

EMPTY_VALUES = ("0", "None", "[]", '""', "False", "True", "1", "{}", "-1")
EXCEPTIONS = ("ValueError", "TypeError", "KeyError", "IndexError", "AttributeError", "OSError")
WRAPPERS = (
    *(f"{name}({{}})" for name in ("abs", "int", "float", "str", "len", "list", "tuple", "set")),
    *(f"{name}({{}})" for name in ("sorted", "reversed", "round", "bool", "sum", "enumerate")),
    *(f"{{}}.{name}()" for name in ("strip", "lower", "upper", "copy", "items", "values", "split")),
    *("{}[0]", "{}[-1]", "{}[1:]", "{}[:-1]", "[{}]", "max(0, {})"),
)

_BUILTINS = (
    "min max sum len",
    "any all",
    "int float round abs bool str",
    "str repr",
    "list tuple set sorted reversed frozenset dict",
    "map filter",
    "range enumerate",
    "isinstance issubclass",
    "getattr hasattr",
    "ord chr",
    "iter next",
    " ".join((*EXCEPTIONS, "RuntimeError", "StopIteration", "NotImplementedError")),
)
BUILTINS = [name for group in _BUILTINS[:-1] for name in group.split()]
_METHODS = (
    "append extend insert add update",
    "append appendleft",
    "pop popleft remove discard",
    "get pop setdefault",
    "keys values items",
    "sort reverse",
    "strip lstrip rstrip",
    "split rsplit splitlines",
    "partition rpartition",
    "find rfind index rindex count",
    "startswith endswith",
    "removeprefix removesuffix",
    "lower upper title capitalize casefold",
    "ljust rjust center",
    "isdigit isalpha isalnum isspace isupper islower",
    "encode decode",
    "match search fullmatch findall",
    "start end",
    "group groups",
    "union intersection difference",
    "issubset issuperset",
    "floor ceil trunc",
    "sin cos tan",
    "log log2 log10",
    "min max sum mean median",
    "argmin argmax",
    "any all",
    "copy deepcopy",
    "load loads",
    "dump dumps",
    "read readline readlines",
    "bisect_left bisect_right",
)


def _siblings(groups: tuple[str, ...], name: str) -> list[str]:
    members = (group.split() for group in groups)
    return [other for group in members if name in group for other in group if other != name]


def of_builtin(name: str) -> list[str]:
    return _siblings(_BUILTINS, name)


def of_method(name: str) -> list[str]:
    return _siblings(_METHODS, name)
