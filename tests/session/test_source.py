import math
from pathlib import Path

import pytest

import bonsai_nb as bonsai
from bonsai_nb.core import limits
from bonsai_nb.languages.pasted import to_cell
from support.samples import BUGGY, CHECK, FIXED, TESTS, write

SCALE = 2


def half(x):
    return x / SCALE


def diagonal(x):
    return half(math.hypot(x, -x)) - 1


@pytest.mark.parametrize(
    "code",
    [
        BUGGY.replace("\n", "\r\n"),
        "\ufeff" + BUGGY,
        "\n\n    def add(a, b):\n        return a - b\n    ",
        ">>> def add(a, b):\n...     return a - b\n...\n",
        "In [3]: def add(a, b):\n   ...:     return a - b\n",
        f"```python\n{BUGGY}```",
    ],
)
def test_code_as_people_paste_it(code):
    root = bonsai.Session(code, "\ufeff  " + CHECK.replace("\n", "\r\n  ")).root
    assert root.code == BUGGY
    assert sorted(root.result.tests.values()) == ["failed", "passed"]


def test_magics_are_set_aside_and_come_back():
    cell = (
        '%%time\n%matplotlib inline\n!pip install tea\ntext = """\n%s\n"""\nn = (7\n% 4)\n'
        "if n:\n    %pwd\n%time m = n + 1\nfiles = !echo a\nlen?"
    )
    root = bonsai.Session(cell, "assert (text, m, files) == ('\\n%s\\n', 4, ['a'])").root
    assert root.verdict == "PASS"
    assert to_cell(root.code) == cell


def test_a_function_brings_what_it_uses():
    session = bonsai.Session(diagonal, "assert diagonal(0) == 0")
    assert session.root.result.signature == "AssertionError: left is -1.0, right is 0"


@pytest.mark.slow
def test_a_file_is_checked_by_its_own_tests_or_those_beside_it():
    write(
        ".",
        {
            "own.py": f"{BUGGY}def test_add(): assert add(5, 3) == 8\n",
            "calc.py": BUGGY,
            "test_calc.py": TESTS,
        },
    )
    assert bonsai.Session(Path("own.py")).fix(n=1)[0].verdict == "PASS"
    assert bonsai.Session(Path("calc.py"), ["pytest", "test_calc.py"]).fix(n=1)[0].code == FIXED


@pytest.mark.parametrize(
    ("source", "check", "message"),
    [
        ("  \n", None, "no code"),
        ("calc.py", None, r"pass Path\("),
        (Path("absent.py"), None, "no file or folder"),
        (Path("empty.py"), None, "is empty"),
        (Path("binary.py"), None, "not a source file"),
        (Path(".env"), None, "credentials"),
        (42, None, "not int"),
        (len, None, "no source"),
        ("%%bash\nls", None, "not Python"),
        (BUGGY, "pytest -q", r"check=\['pytest', '-q'\]"),
        (BUGGY, "assert add(1,", "not valid Python"),
        (BUGGY, "add(5, 3) == 8", "without asserting"),
        (BUGGY, "assert (add(5, 3) == 8, 'sum')", "always true"),
        (BUGGY, "def check():\n    assert False", "tests nothing"),
        (BUGGY, 42, "list of words"),
    ],
)
def test_bad_input_is_named(source, check, message):
    write(".", {"empty.py": "", "binary.py": b"\0\1", ".env": "A=1"})
    with pytest.raises(bonsai.InputError, match=message):
        bonsai.Session(source, check)


def test_limits(project, monkeypatch):
    for n in (0, 65, 1.5):
        with pytest.raises(bonsai.InputError, match="from 1 to 64"):
            bonsai.Session(BUGGY).fix(n=n)
    monkeypatch.setattr(limits, "PROJECT_FILES", 2)
    with pytest.raises(bonsai.InputError, match="more than 2 files"):
        bonsai.Session(project)


SERVICE_TOKEN = "from-the-environment"


def sign():
    return SERVICE_TOKEN


def test_a_function_brings_no_secret():
    assert SERVICE_TOKEN not in bonsai.Session(sign).root.code


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("function add(a, b) {\n  return a - b;\n}", "snippet.js"),
        ("```\nconst add = (a: number, b: number) => a - b;\n```", "snippet.ts"),
        ("# a function that adds\ndef add(a, b)\n    return a - b", "snippet.py"),
        ("print('let x')", "snippet.py"),
    ],
)
def test_pasted_code_is_python_unless_it_plainly_is_not(code, name):
    assert list(bonsai.Session(code).root.files) == [name]
