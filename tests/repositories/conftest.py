import pytest

from support.github import commit
from support.samples import BUGGY, write

SUITE = """
from calc import add

def test_zero():
    assert add(0, 0) == 0

def test_unrelated():
    assert 1 == 2
"""


@pytest.fixture
def library(tmp_path):
    """A `src` layout with a bug that its tests miss, and a test that fails for another reason."""
    files = {
        "src/calc/__init__.py": "from calc.sums import add, parse\n",
        "src/calc/sums.py": f"{BUGGY}\n\ndef parse(text):\n    return {{'n': int(text)}}\n",
        "src/calc/words.py": "def greet(name):\n    return 'hi ' + name\n",
        "tests/test_calc.py": SUITE,
        "CHANGELOG.md": "add gives the wrong sum: add returns. " * 20,
        "pyproject.toml": "[project]\nname = 'calc'\nversion = '1'\n",
    }
    return commit(write(tmp_path / "tea" / "calc", files))
