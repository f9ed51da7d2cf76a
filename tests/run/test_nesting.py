import pytest

import bonsai_nb as bonsai
from support.github import commit
from support.samples import BUGGY, PYTEST, TESTS, write

INNER = {"calc.py": BUGGY, "tests/test_calc.py": TESTS, "pyproject.toml": ""}


@pytest.fixture
def outer(bubblewrap, tmp_path):
    """It is granted to each run, since one sees nothing else under /tmp."""
    return tmp_path / "outer"


def test_a_project_that_only_lies_inside_another_has_its_own_settings(outer):
    write(outer, {"pytest.ini": "[pytest]\naddopts = --unknown", "conftest.py": "import absent"})
    commit(outer)
    s = bonsai.Session(write(outer / "vendor" / "calc", INNER), PYTEST, read=[outer])
    assert s.root.result.failing == ["tests/test_calc.py::test_add"]


def test_a_package_of_a_repository_keeps_the_repositorys_settings(outer):
    write(outer, {"pytest.ini": "[pytest]\naddopts = -k add"})
    inner = write(outer / "packages" / "calc", INNER)
    commit(outer)
    s = bonsai.Session(inner, PYTEST, read=[outer])
    assert s.root.result.tests == {"tests/test_calc.py::test_add": "failed"}
