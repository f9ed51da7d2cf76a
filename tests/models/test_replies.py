import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonsai_nb import EditError
from bonsai_nb.core.snapshot import File, Snapshot
from bonsai_nb.core.text import fenced
from bonsai_nb.models.replies import split_reasoning, to_changes
from support.samples import BUGGY, FIXED, edits
from support.server import fence

TWO = "import os\n\n\ndef one():\n    return 1\n\n\ndef two():\n    return os.sep\n"
CLASS = "class A:\n    def one(self):\n        return 1\n\n    def two(self):\n        return 0\n"


def read(reply, old):
    changes = to_changes(
        split_reasoning(reply)[1], Snapshot({"a.py": File(old.encode())}), ["a.py"]
    )
    return changes["a.py"].data.decode()


@pytest.mark.parametrize("inner", ["```sh", "```"])
def test_nested_fences_never_shorten_a_file(inner):
    old = f'HELP = """\n{inner}\nmake tea\n```\n"""\nCUPS = 1\n'
    new = old.replace("1", "2")
    assert read(fence(new), old) == new
    assert read(fenced(new, "python"), old) == new
    assert fenced(old).startswith("````\n")


@pytest.mark.parametrize(
    "placeholder", ["# ... others as before", "# rest of the code unchanged", "..."]
)
def test_a_placeholder_is_refused(placeholder):
    with pytest.raises(EditError, match="placeholder"):
        read(fence(f"def one(): return 2\n{placeholder}"), TWO)


def test_a_stub_that_was_there_is_no_placeholder():
    old = "def one():\n    return 1\ndef later():\n    ...\n"
    assert read(fence(old.replace("1", "2")), old) == old.replace("1", "2")


@pytest.mark.parametrize(
    ("old", "reply"),
    [
        (TWO, "def one():\n    return 2"),
        (TWO, "def one():\n    return 2\n\nprint(one())"),
        (CLASS, "def one(self):\n    return 2"),
        (CLASS, "    def one(self):\n        return 2"),
        (CLASS, "class A:\n    def one(self):\n        return 2"),
    ],
)
def test_one_definition_goes_in_its_place(old, reply):
    assert read(fence(reply), old) == old.replace("return 1", "return 2")


def test_a_definition_brings_its_imports_and_helpers():
    new = read(
        fence("import re\ndef helper():\n    return 2\ndef one():\n    return helper()"), TWO
    )
    assert new == TWO.replace("os\n", "os\nimport re\n", 1).replace(
        "def one():\n    return 1",
        "def helper():\n    return 2\n\n\ndef one():\n    return helper()",
    )


def test_an_ambiguous_edit_changes_nothing():
    with pytest.raises(EditError, match=r"Edit 2, in a\.py, matches lines 2 and 3"):
        read(edits(("a.py", "a = 1", "a = 2"), ("a.py", "n = 0", "n = 9")), "a = 1\nn = 0\nn = 0\n")


def test_reasoning_is_kept_apart():
    reply = "```python\nn = 1\n```\n</think>\n```python\nn = 2\n```"
    assert read(reply, "n = 0\n") == "n = 2\n"
    assert "n = 1" in split_reasoning(reply)[0]
    for code in ('END = "</think>"\n', 'END = """\n</think>\n"""\n'):
        assert read(fence(code), "END = 0\n") == code
        assert read(f"<think>hm</think>\n{fence(code)}", "END = 0\n") == code


@pytest.mark.parametrize(
    "reply",
    [
        FIXED,
        fence(FIXED).replace("\n", "\r\n"),
        f"Was:\n{fence(BUGGY)}Now:\n{fence(FIXED)}Try:\n{fence('print(add(1, 2))')}```\n3\n```",
        f"solution.py\n```python\n{FIXED}```",
        "1. Replace it:\n   ```python\n   def add(a, b):\n       return a + b\n   ```",
        f"```\n{edits(('a.py', 'return a - b', 'return a + b'))}```",
        "```diff\n--- a/a.py\n+++ b/a.py\n@@ -9,2 +9,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n```",
    ],
)
def test_the_ways_that_models_answer(reply):
    assert read(reply, BUGGY) == FIXED


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("Sorry.", "no code"),
        (fence(TWO), "unchanged"),
        ("```python\ndef one():\n", "never closed"),
        (fence("    return 2"), "only a part"),
        ("a.py\n<<<<<<< SEARCH\nreturn 1\n=======\nreturn 2", "lacks its"),
        (edits(("../a.py", "", "x = 1")), "leaves the project"),
    ],
)
def test_unusable_replies_say_why(reply, message):
    with pytest.raises(EditError, match=message):
        read(reply, TWO)


LINES = [
    "```",
    "```python",
    "````",
    "a.py",
    "<<<<<<< SEARCH",
    "=======",
    ">>>>>>> REPLACE",
    "@@",
    "+++ b/a.py",
]
LINES += [
    "def one():",
    "    return 2",
    "class A:",
    '"""',
    "</think>",
    "",
    "-    return 1",
    "+x",
    "import re",
]


@given(st.lists(st.sampled_from(LINES), max_size=12))
def test_any_reply_is_read_or_refused(lines):
    with contextlib.suppress(EditError):
        assert read("\n".join(lines), TWO) != TWO


MAIN = "#!/usr/bin/env python\nimport os\nimport sys\nitems = [10, 20]\n\n"
MAIN += "def one():\n    return 1\n\nif __name__ == '__main__':\n    one()\n"
FIELDS = "@dataclass\nclass A:\n    'Doc.'\n    x: int\n    @property\n    def one(self):\n        return 1\n"
FIELDS += "    @one.setter\n    def one(self, v):\n        pass\n"
ONE = "def one():\n    return 2\n"


@pytest.mark.parametrize(
    ("old", "reply"),
    [
        (MAIN, fence(f"import sys\n{ONE}\n# Example usage\nitems = [1]\nprint(one())")),
        (MAIN, fence(MAIN.partition("\n")[2].replace("return 1", "return 2"))),
        (
            "# Copyright\nimport os\nimport re\ndef one():\n    return 1\n",
            fence(f"import re\n{ONE}"),
        ),
        (FIELDS, fence("class A:\n    @property\n    def one(self):\n        return 2")),
        (FIELDS, fence("@property\ndef one(self):\n    return 2")),
        (TWO, f"Here is the fix: ```python\n{ONE}```"),
        (TWO, f"```python\n{ONE.strip()}```"),
        (TWO, f"**latest.py**\n```python\n{ONE}```"),
        (TWO, f"{fence(ONE)}The original was:\n```python\ndef one():\n    return 1  # wrong\n```"),
        (TWO, "```diff\n def one():\n-    return 1\n+    return 2\n```"),
    ],
)
def test_what_a_reply_leaves_out_stays(old, reply):
    assert read(reply, old) == old.replace("return 1", "return 2")


def test_all_of_a_partial_reply_is_used():
    old = "class A:\n    RATE = 2\n    def a(s): pass\n    def b(s): pass\ndef c(): pass\nprint(A.RATE, 'x')\n"
    reply = fence("class A:\n    RATE = 3\n    def a(s): pass\nprint(A.RATE, 'y')") + fence(
        "import re", "Also add:"
    )
    assert read(reply, old) == "import re\n\n" + old.replace("2", "3").replace("'x'", "'y'")
    noted = "def one():\n    # the signature is unchanged\n    return x[\n        ..., 0]\n"
    assert noted in read(fence(noted), TWO)
    assert read(fence("n = 2"), "n = 1\nprint(n)\n") == "n = 2\nprint(n)\n"
    assert read(fence(ONE), "import nowhere\n" + ONE) == ONE
    assert (
        read(fence(f"from os import sep\n{ONE}"), f"from os import sep, no\n{ONE}")
        == f"from os import sep\n{ONE}"
    )


def test_files_that_python_cannot_parse_keep_their_other_parts():
    assert read(fence(ONE), TWO.replace("one():", "one()")) == TWO.replace("1", "2")
    old = "function add(a, b) {\n  return a - b;\n}\nconst mul = (a, b) => a * b;\nmodule.exports = { add, mul };\n"
    reply = fence("function add(a, b) {\n  return a + b;\n}", language="js")
    changes = to_changes(reply, Snapshot({"a.js": File(old.encode())}), ["a.js"])
    assert changes["a.js"].data.decode() == old.replace("a - b", "a + b")


@pytest.mark.parametrize(
    ("old", "reply"),
    [
        (
            f"import re\nA = 0\nB = 0\nC = 0\n{ONE}".replace("return 2", "return 1, re, C"),
            "A = 0\nB = 0\ndef one():\n    return 2, re, C",
        ),
        (
            "def one(x):\n    pass\nclass A:\n    def one(self):\n        return 1\n",
            "    def one(self):\n        return 2",
        ),
        (
            "@overload\ndef one(x: int): pass\ndef one(x):\n    return 1\n",
            "def one(x):\n    return 2",
        ),
        (
            "from os import sep, name\ndef one():\n    return 1\ndata = load()\n",
            f"{ONE}data = [1, 3]",
        ),
        (f"import re\n{CLASS}", "import re\ndef one(self):\n    return 2"),
    ],
)
def test_nothing_else_is_overwritten(old, reply):
    assert read(fence(reply), old) == old.replace("return 1", "return 2")


def test_other_languages_are_merged_by_name_or_refused():
    def read_as(path, old, new):
        return to_changes(fence(new, language=""), Snapshot({path: File(old.encode())}), [path])[
            path
        ].data.decode()

    old = (
        "class S {\n  mean() {\n    return 1;\n  }\n  max() { return 0; }\n}\nmodule.exports = S;\n"
    )
    with pytest.raises(EditError, match=r"leaves out .*max"):
        read_as("a.js", old, old.replace("  max() { return 0; }\n", ""))
    old = "export function f() {\n  return 1;\n}\nexport const g = 0;\n"
    assert read_as("a.js", old, "function f() {\n  return 2;\n}") == old.replace("1", "2")
    add, subtract = (f"func (s *S) {name}() int {{\n\treturn 1\n}}\n" for name in ("Add", "Sub"))
    assert read_as("a.go", add + subtract, subtract.replace("1", "2")) == add + subtract.replace(
        "1", "2"
    )


MEAN = "def mean(xs):\n    return sum(xs) / (len(xs) + 1)\n"


@pytest.mark.parametrize(
    ("reply", "line"),
    [
        # SmolLM2-1.7B-Instruct, which repeats the prompt's name for the file.
        ("snippet.py\n```python\ndef mean(xs):\n    return sum(xs) / len(xs)\n```", "len(xs)\n"),
        # SmolLM2-360M-Instruct.
        ("```python\ndef mean(xs):\n    return sum(xs) / len(xs) + 1\n```", "len(xs) + 1\n"),
    ],
)
def test_replies_of_live_small_models(reply, line):
    assert read(reply, MEAN) == f"def mean(xs):\n    return sum(xs) / {line}"
