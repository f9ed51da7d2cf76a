"""The result is simpler, says why each part stayed, and can be pasted."""

import re
import subprocess
import sys

import pytest

from support.reducing import reduced, texts
from support.samples import PYTEST

MAIN = [sys.executable, "-S", "main.py"]


def test_links_operands_and_blocks_go():
    script = """\
        import contextlib
        from pathlib import PurePath

        VERBOSE = True
        path = PurePath("a/b").with_suffix(".txt")
        path = path.with_stem("c")
        with contextlib.nullcontext():
            if VERBOSE:
                for _ in range(3):
                    print("root:", len(path.joinpath("d").parents[9].name) + 1)
        """
    left = texts(reduced({"main.py": script}, MAIN))["main.py"]
    assert left == 'from pathlib import PurePath\n\npath = PurePath("a/b")\npath.parents[9]\n'


def test_each_kept_part_has_its_line_and_reason_and_what_went_its_name():
    files = {
        "rates.py": "TAX = 1\nRATES = {'de': 19}\n\ndef spare():\n    pass\n\ndef rate(c):\n    return RATES[c]\n",
        "main.py": "import os\nfrom rates import rate\nrate('DE')\n",
        "notes.md": "x",
    }
    result = reduced(files, MAIN)
    assert [tuple(part) for part in result.kept] == [
        ("main.py", 2, "from rates import rate", "main.py:3 names it"),
        ("main.py", 3, "rate('DE')", "the failure passes through it"),
        ("rates.py", 2, "variable RATES", "the failure depends on it"),
        ("rates.py", 7, "function rate", "the failure passes through it"),
    ]
    assert result.removed == {"": ["notes.md"], "main.py": ["os"], "rates.py": ["TAX", "spare"]}
    assert result.exhausted


PROJECTS = {
    "a package and its data": (
        {
            "shop/rates.py": "import os\ndef rate(c):\n    return {'```': os.path.getsize('a.bin')}[c]\n",
            "a.bin": b"\0\xff",
            "main.py": "from shop.rates import rate\nrate('DE')\n",
        },
        MAIN[::2],
        "KeyError: 'DE'",
    ),
    "a test": ({"test_a.py": "def test_a():\n    assert [1][0] == 2\n"}, PYTEST, "assert 1 == 2"),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_the_snippet_fails_by_itself_and_overwrites_nothing(name, tmp_path):
    files, command, said = PROJECTS[name]
    result = reduced(files, command, snippet=True, github_issue=True, no_install=True)
    text = (result.output / "bonsai-snippet.md").read_text()
    fence, code = re.fullmatch(r"(?s)(`{3,})python\n(.*)\1\n", text).groups()
    assert fence not in code and text in (result.output / "bonsai-issue.md").read_text()
    assert re.search(f"(?m)^# .*{said}", code) and "Python 3." in code and str(tmp_path) not in code
    assert ("pytest==" in code) == (name == "a test")
    (empty := tmp_path / "empty").mkdir()
    run = subprocess.run([sys.executable, "-c", code], cwd=empty, capture_output=True, text=True)
    assert run.returncode and said in run.stdout + run.stderr and not any(empty.iterdir())
